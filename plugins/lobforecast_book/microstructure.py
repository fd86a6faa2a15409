"""The order book's recent life, event by event."""

import numpy as np

from lobforecast.plugin import Feature, Matrix, Problem, Rows
from lobforecast_book.packing import LEVEL, MESSAGE, packed

_MOST_LEVELS = 10


class Microstructure(Feature):
    """Spread, imbalance, order flow, quote ages and the displaced quotes behind each best price."""

    name = "microstructure"
    needs = ("bid", "ask")

    @classmethod
    def suits(cls, problem: Problem) -> bool:
        return problem.kind == "quotes"

    def setup(self) -> None:
        self.memory: tuple[np.ndarray, ...] = ()

    def transform(self, rows: Rows) -> Matrix:
        import lobforecast_book.kernels as kernels

        if not self.memory:
            self._begin(rows)
            self.memory = kernels.new_memory()
        return kernels.describe(*packed(rows, self.reads), self.has, *self.memory)

    def labels(self) -> list[str]:
        from lobforecast_book.labels import labels

        sizes, times, messages = self.has
        return labels(sizes, times, messages, levels=len(self.reads) // 4 - 1)

    def _begin(self, rows: Rows) -> None:
        self.reads = [*LEVEL, *MESSAGE]
        for level in range(2, _MOST_LEVELS + 1):
            if f"bid_{level}" in rows and f"ask_{level}" in rows:
                self.reads += [f"{name}_{level}" for name in LEVEL]
        sizes = "bid_size" in rows and "ask_size" in rows
        messages = all(name in rows for name in MESSAGE)
        self.has = np.array([sizes, rows.time is not None, messages])
