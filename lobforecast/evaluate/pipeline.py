"""A whole pipeline: rows in, forecasts out."""

import math

import numpy as np

from lobforecast.evaluate.head import Head
from lobforecast.evaluate.inputs import Inputs
from lobforecast.evaluate.spec import Spec
from lobforecast.plugin import Details, Matrix, Problem, Rows, Stateful, Vector

_CHUNK = 50_000  # rows whose features are in memory at once
_WARM_UP = 5_000  # rows before a window that its features still see


class Pipeline(Stateful):
    def __init__(self, spec: Spec, problem: Problem, seed: int = 0) -> None:
        self.inputs = Inputs(spec, problem)
        self.head = Head(spec, problem, seed)

    def fit(self, history: Rows, deadline: float = math.inf) -> Vector:
        """Learn from the history, once, and forecast from its last row."""
        if window := self.head.spec.window:
            history = history[-window - _WARM_UP :]
        return self.head.fit(self.inputs.transform(history), deadline)

    def forecast(self, rows: Rows) -> Matrix:
        """Rows x steps, for the rows that follow those seen so far."""
        if not len(rows):
            return np.empty((0, len(self.head.problem.steps)))
        if len(rows) <= _CHUNK:
            return self.head.forecast(self.inputs.transform(rows))
        starts = range(0, len(rows), _CHUNK)
        return np.vstack([self.forecast(rows[start : start + _CHUNK]) for start in starts])

    def run(self, rows: Rows, cut: int, deadline: float = math.inf) -> Matrix:
        """Fit on the first `cut` rows, and forecast from the last of those onward."""
        return np.vstack([self.fit(rows[:cut], deadline), self.forecast(rows[cut:])])

    def details(self) -> Details:
        return self.head.model.details()
