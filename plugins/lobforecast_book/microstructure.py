"""The order book's recent life, event by event."""

import numpy as np

from lobforecast.plugin import Feature, Matrix, Problem, Rows

_MESSAGE = ("message_type", "message_size", "message_price", "message_side")
_LEVEL = ("bid", "ask", "bid_size", "ask_size")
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
        absent = np.ones(len(rows))
        book = np.concatenate([rows.columns.get(name, absent) for name in self.reads])
        clock = (
            np.zeros(len(rows), np.int64) if rows.time is None else rows.time.view(np.int64).copy()
        )
        return kernels.describe(
            book.reshape(len(self.reads), -1), clock, rows.day.copy(), self.has, *self.memory
        )

    def labels(self) -> list[str]:
        from lobforecast_book.labels import labels

        sizes, times, messages = self.has
        return labels(sizes, times, messages, levels=len(self.reads) // 4 - 1)

    def _begin(self, rows: Rows) -> None:
        self.reads = [*_LEVEL, *_MESSAGE]
        for level in range(2, _MOST_LEVELS + 1):
            if f"bid_{level}" in rows and f"ask_{level}" in rows:
                self.reads += [f"{name}_{level}" for name in _LEVEL]
        sizes = "bid_size" in rows and "ask_size" in rows
        messages = all(name in rows for name in _MESSAGE)
        self.has = np.array([sizes, rows.time is not None, messages])
