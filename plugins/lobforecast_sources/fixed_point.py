"""Prices that vendors store as whole numbers."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def unscaled(whole: "pl.Expr", decimals: int) -> "pl.Expr":
    # polars divides by multiplying with the reciprocal, which turns 223.95 into 223.95000000000002.
    return (whole / 10**decimals).round(decimals)
