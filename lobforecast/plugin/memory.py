"""Small memories of earlier rows, which make a computation independent of block size."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from lobforecast.plugin.base import Feature
from lobforecast.plugin.rows import Matrix, Rows, Vector
from lobforecast.plugin.state import Stateful


class Window(Stateful):
    """The last `length` values at each row. The first value stands in for those before it."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.tail: Matrix | None = None

    def update(self, values: Matrix) -> Matrix:
        """A read-only view with one more axis than `values`, of `length`, oldest first."""
        if self.tail is None:
            self.tail = np.repeat(values[:1], self.length - 1, axis=0)
        joined = np.ascontiguousarray(np.concatenate([self.tail, values]))
        self.tail = joined[len(values) :].copy()
        # As `sliding_window_view`, whose checks cost more than a live row's whole feature.
        shape, strides = (*values.shape, self.length), (*joined.strides, joined.strides[0])
        joined.setflags(write=False)
        return np.ndarray(shape, joined.dtype, joined, 0, strides)


class Ewma(Stateful):
    """Exponentially weighted means of one column, which skip NaN."""

    def __init__(self, *half_lives: float) -> None:
        self.decay = 0.5 ** (1 / np.array(half_lives, dtype=float))
        self.mean = np.full(len(half_lives), np.nan)
        self.weight = np.zeros(len(half_lives))

    def update(self, values: Vector) -> Matrix:
        """Rows x half-lives, each row's own value included."""
        from lobforecast.plugin.kernels import ewma

        return ewma(np.array(values, dtype=float), self.decay, self.mean, self.weight)


class TypicalChange(Stateful):
    """The recent mean size of a column's change: the unit that makes a feature scale-free.

    One wild value barely moves it. It is 0 until the column first changes.
    """

    def __init__(self) -> None:
        self.last = np.full(1, np.nan)
        self.sizes = Ewma(15, 100)

    def update(self, values: Vector) -> Vector:
        from lobforecast.plugin.kernels import typical_change

        sizes = self.sizes
        values = np.array(values, dtype=float)
        return typical_change(values, self.last, sizes.decay, sizes.mean, sizes.weight)


def ratio(top: Matrix, bottom: Matrix) -> Matrix:
    """`top / bottom`, and NaN where `bottom` is 0."""
    return top / np.where(bottom == 0, np.nan, bottom)


class WindowFeature(Feature):
    """A feature of the last `lookback` rows of the columns in `reads`."""

    reads: ClassVar[Sequence[str]] = ("target",)
    lookback: int = 20

    def setup(self) -> None:
        self.windows = [Window(self.lookback) for _ in self.reads]

    def transform(self, rows: Rows) -> Matrix:
        pairs = zip(self.windows, self.reads, strict=True)
        output = self.compute(*(window.update(rows[name]) for window, name in pairs))
        return output.reshape(len(rows), -1)

    @abstractmethod
    def compute(self, *windows: Matrix) -> Matrix:
        """From one rows x lookback array per column read, oldest first, a value or more per row."""
