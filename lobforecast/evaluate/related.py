"""Other series as inputs, joined backward in time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lobforecast.data.vocabulary import tidy
from lobforecast.evaluate.block import DAILY, Block
from lobforecast.plugin import InputError, Stateful, Table, Vector
from lobforecast.plugin.rows import Times

_DAY = 86_400.0
_PERIODS = (366, 92, 31, 7, 1)  # the longest that a year, quarter, month, week and day can be


@dataclass(frozen=True)
class Join(Stateful):
    """Gives each row the last price of each related series that was public when the row was."""

    names: tuple[str, ...] = ()
    """The columns that it adds."""
    period: int = 0
    """Nanoseconds from a row's time to its end."""
    lag: int = 0
    zoned: bool = False

    def sources(self, tables: Sequence[Table]) -> list[tuple[Times, Vector]]:
        """For each related series, when each of its prices became public, and the prices."""
        if len(tables) != len(self.names):
            raise InputError(
                f"The model was tuned with {len(self.names)} related series "
                f"({', '.join(self.names) or 'none'}) and is given {len(tables)}. Pass the same "
                "ones with --with, in the same order."
            )
        sources = []
        for table in tables:
            block = Block.of(table.frame)
            if block.time is None:
                raise InputError(f"{table.name} has no times, so --with cannot join it.")
            length = period(table)
            if max(length, self.period) < DAILY * 1e9 and is_zoned(table) != self.zoned:
                raise InputError(
                    f"Of the data and {table.name}, one has a time zone and the other has none, so "
                    "--with cannot tell which rows came first. Give both a zone, or neither."
                )
            if length >= DAILY * 1e9 and self.zoned and self.period < DAILY * 1e9:
                length += 12 * 3_600 * 10**9  # a date without a zone ends last at UTC-12
            sources.append((block.time + np.timedelta64(length + self.lag, "ns"), block.price))
        return sources

    def added(self, block: Block, sources: Sequence[tuple[Times, Vector]]) -> Block:
        if not self.names or block.time is None:
            return block
        columns = dict(block.columns)
        for name, (public, prices) in zip(self.names, sources, strict=True):
            last = (
                np.searchsorted(public, block.time + np.timedelta64(self.period, "ns"), "right") - 1
            )
            columns[name] = np.where(last >= 0, prices[last], np.nan)
        return Block(columns, block.time)


def make_join(table: Table, related: Sequence[Table], lag: int) -> Join:
    if not related:
        return Join()
    if "time" not in table.frame.columns:
        raise InputError(f"{table.name} has no times, so --with has nothing to join on.")
    names = [f"with_{tidy(each.name)}" for each in related]
    names = [f"{n}_{i + 1}" if names.count(n) > 1 else n for i, n in enumerate(names)]
    return Join(tuple(names), period(table), lag, is_zoned(table))


def period(table: Table) -> int:
    """Nanoseconds that a row covers. Vendors stamp a bar with its start; a quote is an instant."""
    spacing = Block.of(table.frame.head(200)).spacing or 0.0
    if spacing >= DAILY:
        days = min(_PERIODS, key=lambda days: abs(np.log(days * _DAY / spacing)))
        return int(days * _DAY * 1e9)
    return 0 if table.kind == "quotes" else int(spacing * 1e9)


def is_zoned(table: Table) -> bool:
    return getattr(table.frame["time"].dtype, "time_zone", None) is not None
