"""Bases for models that map a row's features to its scaled change."""

from abc import abstractmethod
from typing import Any

import numpy as np

from lobforecast.plugin.base import Model
from lobforecast.plugin.context import Context
from lobforecast.plugin.errors import InputError
from lobforecast.plugin.rows import Batch, Matrix, Vector

_MOST_FITS = 5
_WILD = 8.0  # typical changes per root step, beyond which a period's label is clipped


def knots(steps: tuple[int, ...]) -> tuple[tuple[int, ...], Matrix]:
    """The few steps worth a fit of their own, and the matrix that interpolates all from them."""
    chosen = steps
    if len(steps) > _MOST_FITS:
        places = np.unique(np.geomspace(1, len(steps), _MOST_FITS).round().astype(int))
        chosen = tuple(steps[place - 1] for place in places)
    return chosen, np.array([np.interp(steps, chosen, unit) for unit in np.eye(len(chosen))])


class Learner(Model):
    """Write `learn` and `predict`; labels, steps, scaling and mirroring are handled here."""

    uses_features = True
    mirrors = True

    @abstractmethod
    def learn(self, x: Matrix, y: Vector, context: Context) -> Any:
        """Fit one step, and return what `predict` needs."""

    def predict(self, fitted: Any, x: Matrix) -> Vector:
        return fitted.predict(x)

    def fit(self, history: Batch, context: Context) -> Vector:
        steps, self.spread = knots(context.steps)
        self.fitted = []
        for step in steps:
            x, y = history.examples(step)
            if len(y) < 2:
                raise InputError(
                    f"{self.name} has nothing to learn {step} step(s) ahead: the target is "
                    "constant, or the history is too short."
                )
            if not context.problem.events:
                y = y.clip(-_WILD * step**0.5, _WILD * step**0.5)
            self.fitted.append(self.learn(x, y, context))
        return history.levels(self._changes(history, slice(-1, None)))[-1]

    def forecast(self, new: Batch) -> Matrix:
        return new.levels(self._changes(new, slice(None)))

    def _changes(self, batch: Batch, rows: slice) -> Matrix:
        x = (
            batch.x[rows]
            if batch.mirror is None
            else np.vstack([batch.x[rows], batch.mirror[rows]])
        )
        changes = np.column_stack([self.predict(fitted, x) for fitted in self.fitted])
        if batch.mirror is not None:
            half = len(x) // 2
            changes = (changes[:half] + batch.flip * changes[half:]) / 2
        return changes @ self.spread


class SklearnModel(Learner):
    """Any scikit-learn regressor: write `estimator`."""

    @abstractmethod
    def estimator(self) -> Any:
        """A new, unfitted regressor. Its `random_state`, if it has one, is set for you."""

    def learn(self, x: Matrix, y: Vector, context: Context) -> Any:
        estimator = self.estimator()
        seeds = [name for name in estimator.get_params() if name.endswith("random_state")]
        return estimator.set_params(**dict.fromkeys(seeds, context.seed)).fit(x, y)
