"""The plugins that supply data: readers and named datasets."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lobforecast.plugin.base import Plugin
from lobforecast.plugin.context import Kind

if TYPE_CHECKING:
    import polars as pl

PRICES = ("open", "high", "low", "close", "adj_close", "bid", "ask")


@dataclass(frozen=True)
class Table:
    """Cleaned rows, oldest first.

    `time` is a Date or a Datetime, and optional for quotes. All other columns are Float64, null
    where missing. A series has `close`; bars add `open`, `high`, `low` and `volume`. Quotes have
    `bid` and `ask`, and may have `bid_size` and `ask_size`, deeper levels (`bid_2`, `bid_size_2`,
    ...) and the message behind each row: `message_type` (LOBSTER's codes), `message_size`,
    `message_price` and `message_side` (1 for the bid, -1 for the ask).
    """

    frame: "pl.DataFrame"
    kind: Kind
    name: str
    notes: tuple[str, ...] = ()


class Reader(Plugin):
    role = "reader"

    @abstractmethod
    def claims(self, path: Path) -> bool:
        """Whether the file is in this reader's format."""


class Dataset(Plugin):
    role = "dataset"
