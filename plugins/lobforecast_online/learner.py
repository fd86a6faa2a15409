"""The base of models that forecast each row, and learn each label once it has arrived."""

from abc import abstractmethod
from typing import Any

import numpy as np

from lobforecast.plugin import Batch, Context, Index, Matrix, Model, Problem, Rows, Vector, knots

_CHUNK = 5_000  # rows of history between two looks at the clock
_WILD = 4.0  # typical moves, beyond which an error teaches no more


class OnlineLearner(Model):
    """Write `begin` and `run` for one step; labels, breaks and the deadline are handled here."""

    uses_features = True
    mirrors = True
    clocked = True
    pending: Batch
    """The last rows, which still await a label."""
    issued: Matrix
    """Their forecasts, as scaled changes."""

    @classmethod
    def suits(cls, problem: Problem) -> bool:
        return problem.events

    @abstractmethod
    def begin(self, history: Batch, labels: Vector, context: Context) -> Any:
        """One step's state before the history's first row. `labels` are those in the history."""

    @abstractmethod
    def run(
        self, state: Any, seen: Batch, first: int, labels: Vector, due: Index, out: Vector
    ) -> None:
        """At each row from `first` on, learn what is due there, then write its scaled change.

        `due` is the row at which each row's label arrives, or -1; it never decreases otherwise.
        For the rows before `first`, `out` holds what an earlier call wrote.
        """

    def fit(self, history: Batch, context: Context) -> Vector:
        self.steps, self.spread = knots(context.steps)
        columns = history.changes(self.steps).T
        self.states = [self.begin(history, y[np.isfinite(y)], context) for y in columns]
        self._forget_pending(history)
        last = max(0, len(history) - _CHUNK)
        for start in range(0, last, _CHUNK):
            if context.seconds_left < 0:  # skip to the newest rows
                self._forget_pending(history)
                break
            self.forecast(history[start : min(start + _CHUNK, last)])
        return self.forecast(history[last:])[-1]

    def forecast(self, new: Batch) -> Matrix:
        import lobforecast_online.lessons as lessons

        first = len(self.issued)
        seen = self.pending.joined(new)
        rows = seen.rows
        later = rows.later(self.steps)
        arrival = rows.arrival(self.steps, later)
        shape = later.shape[::-1]
        labels, due, out = np.empty(shape), np.empty(shape, np.int64), np.empty(shape)
        oldest = lessons.timetable(
            later, arrival, rows.target, seen.anchor, seen.scale, rows.segment, labels, due
        )
        changes = out.T
        changes[:first] = self.issued
        for step, state in enumerate(self.states):
            self.run(state, seen, first, labels[step], due[step], out[step])
        # A slice is quick but keeps the whole block alive, so a long block is copied from instead.
        waiting = slice(oldest, None) if oldest < 16 else np.arange(oldest, len(later))
        self.pending, self.issued = seen[waiting], changes[waiting]
        return new.levels(changes[first:].dot(self.spread))

    def _forget_pending(self, history: Batch) -> None:
        none = history[np.arange(0)]
        # Labels need no columns, and joining a dozen of them would cost more than learning does.
        rows = Rows({}, none.y, none.rows.time, none.rows.day, none.rows.segment)
        self.pending = Batch(rows, none.x, none.anchor, none.scale, none.mirror, none.flip)
        self.issued = np.empty((0, len(self.steps)))


def size(labels: Vector) -> float:
    """The labels' root mean square, or 1 where none has moved."""
    return float(np.sqrt(np.mean(labels**2))) if labels.any() else 1.0


def wild(labels: Vector) -> float:
    """The error to clip at. Zeros are left out: on a large-tick book they are nearly all."""
    return _WILD * size(labels[labels != 0])
