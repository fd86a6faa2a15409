"""Recursive least squares."""

from dataclasses import dataclass

import numpy as np

from lobforecast.plugin import (
    Batch,
    Context,
    Index,
    Matrix,
    Range,
    Stateful,
    Vector,
    param,
)
from lobforecast_online.learner import OnlineLearner, wild


@dataclass(frozen=True)
class Regression(Stateful):
    """The arrays that the kernel works on, for one step ahead. The last weight is the intercept."""

    weights: Vector
    inverse: Matrix
    work: Matrix
    settings: Vector


class Rls(OnlineLearner):
    """Recursive least squares: a ridge regression that is updated at every event, and forgets."""

    name = "rls"
    cost = 0.015
    half_life: float = param(
        10_000.0,
        "Labels after which one counts for half.",
        search=Range(1_000.0, 100_000.0, log=True),
        ge=10,
    )
    alpha: float = param(
        300.0, "The penalty on squared coefficients.", search=Range(10.0, 1e4, log=True), ge=1e-3
    )

    def begin(self, history: Batch, labels: Vector, context: Context) -> Regression:
        import lobforecast_online.recursion as recursion

        settings = np.zeros(recursion.TURN + 1)
        settings[recursion.FORGETTING] = 0.5 ** (1 / self.half_life)
        settings[recursion.ALPHA] = self.alpha
        settings[recursion.FLIP] = 1 if history.mirror is None else history.flip
        # A price gets no intercept: a past drift is too noisy to be worth carrying forward.
        settings[recursion.INTERCEPT] = not context.problem.price
        settings[recursion.CLIP] = wild(labels)
        count = history.x.shape[1] + 1
        return Regression(
            np.zeros(count), np.eye(count) / self.alpha, np.zeros((2, count)), settings
        )

    def run(
        self, state: Regression, seen: Batch, first: int, labels: Vector, due: Index, out: Vector
    ) -> None:
        import lobforecast_online.recursion as recursion

        recursion.run(
            seen.x,
            seen.x if seen.mirror is None else seen.mirror,
            first,
            labels,
            due,
            out,
            state.weights,
            state.inverse,
            state.work,
            state.settings,
        )
