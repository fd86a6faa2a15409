"""The memories that the estimators share: the row before, and means over a trailing window."""

import numpy as np

from lobforecast.plugin import Rows, Stateful, Vector, Window, ratio


def price(rows: Rows) -> Vector:
    """The close, or else the mid, which a mirrored book has negated."""
    return rows["close"] if "close" in rows else np.abs(rows["bid"] + rows["ask"]) / 2


def log(values: Vector) -> Vector:
    """The logarithm, and NaN where there is none."""
    return np.log(np.where(values > 0, values, np.nan))


class Previous(Stateful):
    """Each row's predecessor: NaN at the first row, and across a night, split or bad print."""

    def __init__(self) -> None:
        self.last = np.full(2, np.nan)

    def update(self, rows: Rows, values: Vector) -> Vector:
        earlier, segments = np.r_[self.last[0], values], np.r_[self.last[1], rows.segment]
        self.last = np.array([earlier[-1], segments[-1]])
        return np.where(segments[:-1] == rows.segment, earlier[:-1], np.nan)


class Returns(Stateful):
    """The log return into each row, or NaN where it has no `Previous`."""

    def __init__(self) -> None:
        self.previous = Previous()

    def update(self, rows: Rows) -> Vector:
        now = log(price(rows))
        return now - self.previous.update(rows, now)


class Trailing(Stateful):
    """The mean of the known values among the last `length`."""

    def __init__(self, length: int) -> None:
        self.values, self.known = Window(length), Window(length)

    def update(self, values: Vector) -> tuple[Vector, Vector]:
        """The mean at each row, and how many values it is of."""
        known = np.isfinite(values)
        count = self.known.update(known * 1.0).sum(axis=1)
        return ratio(self.values.update(np.where(known, values, 0)).sum(axis=1), count), count

    def mean(self, values: Vector) -> Vector:
        return self.update(values)[0]
