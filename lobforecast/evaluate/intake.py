"""From a table's rows to the rows that plugins see."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lobforecast.data.jumps import Jumps
from lobforecast.plugin import Index, Rows, Stateful, Target
from lobforecast.plugin.rows import Times

if TYPE_CHECKING:
    import polars as pl

_NIGHT = 4 * 3600.0  # seconds; longer than any lunch break or maintenance pause
_DAILY = 20 * 3600.0


class Intake(Stateful):
    """Adds the target, the trading day and the segment. It goes on block by block."""

    def __init__(self, target: Target | str, spacing: float | None) -> None:
        self.target = target
        self.night = None if spacing is None or spacing >= _DAILY else max(_NIGHT, 3 * spacing)
        self.jumps = Jumps()
        self.last_time: Times | None = None
        self.day = 0
        self.segment = 0

    def take(self, frame: "pl.DataFrame") -> tuple[Rows, Index]:
        """The rows that have a target, and their positions in the frame."""
        columns = {name: frame[name].to_numpy() for name in frame.columns if name != "time"}
        time = times(frame)
        price = columns["close"] if "close" in columns else (columns["bid"] + columns["ask"]) / 2
        nights = self._nights(time, len(price))
        day = self.day + nights.cumsum()
        segment = self.segment + (nights | self.jumps.update(price)).cumsum()
        self.day, self.segment = int(day[-1]), int(segment[-1])

        rows = Rows(columns, price, time, day, segment)
        target = rows[self.target] if isinstance(self.target, str) else self.target.transform(rows)
        rows = replace(rows, target=np.asarray(target, dtype=float))
        kept = np.flatnonzero(np.isfinite(rows.target))
        return (rows if len(kept) == len(rows) else rows[kept]), kept

    def _nights(self, time: Times | None, count: int) -> np.ndarray:
        if time is None or self.night is None:
            return np.zeros(count, dtype=bool)
        gaps = np.diff(time, prepend=time[:1] if self.last_time is None else self.last_time)
        self.last_time = time[-1:].copy()
        return gaps / np.timedelta64(1, "s") > self.night


def times(frame: "pl.DataFrame") -> Times | None:
    if "time" not in frame.columns:
        return None
    return frame["time"].to_numpy().astype("datetime64[ns]", copy=False)
