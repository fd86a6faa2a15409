"""What plugins are given: rows of a table, and those rows with their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np
from numpy.typing import NDArray

from lobforecast.plugin.duration import Duration
from lobforecast.plugin.state import Stateful

Vector = NDArray[np.floating]
Matrix = NDArray[np.floating]
Index = NDArray[np.int64]
Times = NDArray[np.datetime64]


@dataclass(frozen=True)
class Rows(Stateful):
    """Consecutive rows. `rows["bid"]` is a column, `rows[10:20]` a block, `"bid" in rows` a test.

    Columns are float64, read-only, and NaN where a value is missing. The target never is missing.
    """

    columns: dict[str, Vector]
    target: Vector
    time: Times | None
    """In nanoseconds; UTC where the table has a time zone."""
    day: Index
    """Counts overnight breaks. Daily data has none."""
    segment: Index
    """Counts overnight breaks, likely splits and bad prints. No label reaches across one."""

    def __post_init__(self) -> None:
        # Trials share these arrays, so a plugin that wrote to one would corrupt the others.
        for array in (*self.columns.values(), self.target, self.time, self.day, self.segment):
            if array is not None:
                array.setflags(write=False)

    def __reduce__(self) -> tuple[type["Rows"], tuple[object, ...]]:
        return Rows, (self.columns, self.target, self.time, self.day, self.segment)

    def __len__(self) -> int:
        return len(self.target)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    @overload
    def __getitem__(self, key: str) -> Vector: ...
    @overload
    def __getitem__(self, key: slice | Index) -> "Rows": ...
    def __getitem__(self, key: str | slice | Index) -> "Vector | Rows":
        if isinstance(key, str):
            return self.target if key == "target" and key not in self else self.columns[key]
        return Rows(
            {name: column[key] for name, column in self.columns.items()},
            self.target[key],
            None if self.time is None else self.time[key],
            self.day[key],
            self.segment[key],
        )

    def joined(self, new: "Rows") -> "Rows":
        """These rows, then the new ones."""
        return Rows(
            {name: np.concatenate([old, new.columns[name]]) for name, old in self.columns.items()},
            np.concatenate([self.target, new.target]),
            None
            if self.time is None or new.time is None
            else np.concatenate([self.time, new.time]),
            np.concatenate([self.day, new.day]),
            np.concatenate([self.segment, new.segment]),
        )

    def later(self, steps: Sequence[int], within: Index | None = None) -> Index:
        """Rows x steps: the row that holds each label, or -1 where it is not among these rows.

        For a step in clock time that is the last row at or before the moment, once a row after the
        moment has come. A label must arrive in its origin's segment, or in its group of `within`.
        """
        groups = self.segment if within is None else within
        if self.time is not None and isinstance(steps[-1], Duration):
            clock = self.time.view(np.int64)
            later = np.searchsorted(clock, clock[:, None] + np.asarray(steps), "right") - 1
        else:
            later = np.arange(len(self))[:, None] + np.asarray(steps)
        arrival = self.arrival(steps, later)
        inside = arrival < len(self)
        return np.where(inside & (groups[arrival * inside] == groups[:, None]), later, -1)

    @staticmethod
    def arrival(steps: Sequence[int], later: Index) -> Index:
        """The row at which each label of `later` becomes known, or -1."""
        return later + (later >= 0) if isinstance(steps[-1], Duration) else later

    def settled(self, steps: Sequence[int]) -> int:
        """How many of the first rows await no label from rows to come."""
        if self.time is not None and isinstance(steps[-1], Duration):
            clock = self.time.view(np.int64)
            return int(np.searchsorted(clock, clock[-1] - steps[-1]))
        return max(0, len(self) - steps[-1])

    def future(self, steps: Sequence[int], within: Index | None = None) -> Matrix:
        """Rows x steps: the target at each `later` row, or NaN."""
        later = self.later(steps, within)
        return np.where(later >= 0, self.target[later], np.nan)

    def spliced(self) -> Vector:
        """The target without its jumps between segments, ending at its true last value."""
        jumps = np.diff(self.target, prepend=self.target[0])
        jumps[np.diff(self.segment, prepend=self.segment[0]) == 0] = 0
        return self.target + (jumps.sum() - jumps.cumsum())


@dataclass(frozen=True)
class Batch(Stateful):
    """Rows as a model sees them. There are no labels: a label is `y` at a later row."""

    rows: Rows
    x: Matrix
    """The features, float32, scaled, weighted and finite. No columns unless the model uses them."""
    anchor: Vector
    """The forecast without any information: the last price, or a recent mean of other targets."""
    scale: Vector
    """The size of a typical change of the target. It is 0 while the target has never moved."""
    mirror: Matrix | None = None
    """The features of the mirrored book, for a model that `mirrors`."""
    flip: float = 1.0
    """What mirroring multiplies the target by."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: slice | Index) -> "Batch":
        mirror = None if self.mirror is None else self.mirror[key]
        return Batch(
            self.rows[key], self.x[key], self.anchor[key], self.scale[key], mirror, self.flip
        )

    def joined(self, new: "Batch") -> "Batch":
        """These rows, then the new ones."""
        return Batch(
            self.rows.joined(new.rows),
            np.concatenate([self.x, new.x]),
            np.concatenate([self.anchor, new.anchor]),
            np.concatenate([self.scale, new.scale]),
            None
            if self.mirror is None or new.mirror is None
            else np.concatenate([self.mirror, new.mirror]),
            self.flip,
        )

    @property
    def y(self) -> Vector:
        """The target's value at each row."""
        return self.rows.target

    def changes(self, steps: Sequence[int]) -> Matrix:
        """Rows x steps: the scaled change from the anchor, which learners train on, or NaN."""
        scale = np.where(self.scale > 0, self.scale, np.nan)
        return (self.rows.future(steps) - self.anchor[:, None]) / scale[:, None]

    def levels(self, changes: Matrix) -> Matrix:
        """Scaled changes, rows x steps, as forecasts in the target's own units."""
        return self.anchor[:, None] + changes * self.scale[:, None]

    def examples(self, step: int) -> tuple[Matrix, Vector]:
        """Features and scaled changes of the rows that have a label, then their mirror images."""
        y = self.changes([step])[:, 0]
        known = np.isfinite(y)
        y = y[known]
        if self.mirror is None:
            return self.x[known], y
        x, rows = np.empty((2 * len(y), self.x.shape[1]), self.x.dtype), np.flatnonzero(known)
        for view, half in ((self.x, x[: len(y)]), (self.mirror, x[len(y) :])):
            view.take(rows, axis=0, out=half, mode="clip")  # the default mode makes a copy first
        return x, np.concatenate([y, self.flip * y])
