"""A frame as text."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

import polars as pl

_FORMULA = r"^([=+\-@\t\r])"


def as_csv(frame: pl.DataFrame, header: bool = True) -> str:
    """Times in ISO 8601, and text guarded so that a spreadsheet does not take it for a formula."""
    if pl.String in frame.dtypes:
        frame = frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}"))
    return frame.write_csv(include_header=header, datetime_format=_iso(frame))


def as_csv_line(cells: Iterable[Any]) -> str:
    """One row of text and numbers, guarded likewise, for a fiftieth of what a frame costs."""
    guarded = (re.sub(_FORMULA, r"'\1", cell) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(line := io.StringIO()).writerow(guarded)
    return line.getvalue().removesuffix("\r\n") + "\n"


def iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    """For JSON, with times spelt as `as_csv` spells them."""
    return frame.with_columns(pl.selectors.datetime().dt.to_string(_iso(frame)))


def _iso(frame: pl.DataFrame) -> str:
    zoned = any(getattr(dtype, "time_zone", None) for dtype in frame.dtypes)
    return "%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if zoned else "")
