"""Bases for models that map a row's features to its scaled change."""

from abc import abstractmethod
from typing import Any

import numpy as np

from lobforecast.plugin.base import Model
from lobforecast.plugin.context import Context
from lobforecast.plugin.rows import Batch, Matrix, Vector

_MOST_FITS = 5
_STRETCH, _MOST_STRETCHES = 600, 64  # labels other than 0, enough to tell their size
_WILD = 8.0  # typical changes per root step, beyond which a period's label is clipped


def knots(steps: tuple[int, ...]) -> tuple[tuple[int, ...], Matrix]:
    """The few steps worth a fit of their own, and the matrix that interpolates all from them."""
    chosen = steps
    if len(steps) > _MOST_FITS:
        places = np.unique(np.geomspace(1, len(steps), _MOST_FITS).round().astype(int))
        chosen = tuple(steps[place - 1] for place in places)
    return chosen, np.array([np.interp(steps, chosen, unit) for unit in np.eye(len(chosen))])


def steadied(labels: Vector) -> Vector:
    """Weights, with a mean of 1, that give each stretch of rows the same say in a squared loss.

    Without them a book's first minutes, whose moves are several times larger, decide the fit.
    """
    moves = np.cumsum(labels != 0)
    if (stretches := min(_MOST_STRETCHES, moves[-1:].sum() // _STRETCH)) < 2:
        return np.ones(len(labels))
    stretch = (moves - 1).clip(0) * stretches // moves[-1]
    weights = (np.bincount(stretch) / np.bincount(stretch, labels**2))[stretch]
    return weights / weights.mean()


class Learner(Model):
    """Write `learn` and `predict`; labels, steps, scaling and mirroring are handled here."""

    uses_features = True
    mirrors = True
    clocked = True

    @abstractmethod
    def learn(self, x: Matrix, y: Vector, context: Context) -> Any:
        """Fit one step, and return what `predict` needs."""

    def predict(self, fitted: Any, x: Matrix) -> Vector:
        return fitted.predict(x)

    def fit(self, history: Batch, context: Context) -> Vector:
        steps, self.spread = knots(context.steps)
        self.fitted: list[Any] = []
        for step in steps:
            x, y = history.examples(step)
            if not context.problem.events:
                bound = _WILD * max(1, step * context.problem.reach / steps[-1]) ** 0.5
                y = y.clip(-bound, bound)
            # With no label that moved there is no information, which means no change.
            self.fitted.append(self.learn(x, y, context) if len(y) > 1 and y.any() else None)
        return self.forecast(history[-1:])[0]

    def forecast(self, new: Batch) -> Matrix:
        x = new.x if new.mirror is None else np.concatenate([new.x, new.mirror])
        changes = np.zeros((len(x), len(self.fitted)))
        for column, fitted in enumerate(self.fitted):
            if fitted is not None:
                changes[:, column] = self.predict(fitted, x)
        if new.mirror is not None:
            changes = (changes[: len(new)] + new.flip * changes[len(new) :]) / 2
        return new.levels(changes @ self.spread)


class SklearnModel(Learner):
    """Any scikit-learn regressor: write `estimator`."""

    @abstractmethod
    def estimator(self) -> Any:
        """A new, unfitted regressor. Its `random_state`, if it has one, is set for you."""

    def learn(self, x: Matrix, y: Vector, context: Context) -> Any:
        estimator = self.estimator()
        seeds = [name for name in estimator.get_params() if name.endswith("random_state")]
        return estimator.set_params(**dict.fromkeys(seeds, context.seed)).fit(x, y)
