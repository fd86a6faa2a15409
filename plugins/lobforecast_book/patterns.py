"""What the book has been doing lately, and what it did next when it did so before."""

import numpy as np

from lobforecast.plugin import Feature, Matrix, Problem, Rows
from lobforecast_book.packing import LEVEL, MESSAGE, packed


class Patterns(Feature):
    """Recent ranges and event rates, flows in clock time, and what followed the same events."""

    name = "patterns"
    needs = ("bid", "ask")

    @classmethod
    def suits(cls, problem: Problem) -> bool:
        return problem.events

    def setup(self) -> None:
        self.memory: tuple[np.ndarray, ...] = ()

    def transform(self, rows: Rows) -> Matrix:
        import lobforecast_book.tempo as tempo

        if not self.memory:
            self.times = rows.time is not None
            self.trades = self.times and all(name in rows for name in MESSAGE)
            self.width = len(self.labels())
            self.memory = tempo.new_memory()
        out = np.empty((len(rows), self.width), np.float32)
        book = packed(rows, (*LEVEL, *MESSAGE))
        tempo.describe(*book, self.times, self.trades, out, *self.memory)
        return out

    def labels(self) -> list[str]:
        from lobforecast_book.labels import pattern_labels

        return pattern_labels(self.times, self.trades)
