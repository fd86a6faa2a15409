"""Ridge regression."""

from typing import Any

import numpy as np

from lobforecast.plugin import Context, Learner, Matrix, Problem, Range, Vector, param


class Ridge(Learner):
    """Linear regression with coefficients shrunk toward no change."""

    name = "ridge"
    cost = 0.01
    requires = ("sklearn",)
    alpha: float = param(
        300.0, "The penalty on squared coefficients.", search=Range(1.0, 1e5, log=True), gt=0
    )

    @classmethod
    def starts(cls, problem: Problem) -> list[dict[str, Any]]:
        if problem.events:
            return [{}]
        return [{"features": "lags", "lags.count": 2, "alpha": 30.0}, {}, {"alpha": 5_000.0}]

    def learn(self, x: Matrix, y: Vector, context: Context) -> Vector:
        from sklearn.linear_model import ridge_regression

        # A price gets no intercept: a past drift is too noisy to be worth carrying forward.
        intercept = 0.0 if context.problem.price else y.mean()
        slopes = ridge_regression(x.astype(float), y - intercept, self.alpha, solver="cholesky")
        return np.append(slopes, intercept)

    def predict(self, fitted: Vector, x: Matrix) -> Vector:
        return x @ fitted[:-1] + fitted[-1]
