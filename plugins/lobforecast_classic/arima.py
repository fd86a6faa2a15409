"""ARIMA: statsmodels estimates it, and a compiled Kalman filter runs it."""

import warnings
from typing import Any

import numpy as np

from lobforecast.plugin import Batch, Context, Matrix, Model, Problem, Range, Vector, Window, param

_MOST_ROWS = 3_000  # to estimate from


class Arima(Model):
    """ARIMA(p, d, q), with a mean when it is not differenced."""

    name = "arima"
    cost = 0.1
    requires = ("statsmodels",)
    p: int = param(1, "Autoregressive order.", search=Range(0, 4), ge=0, le=50)
    d: int = param(1, "How often it is differenced.", search=Range(0, 1), ge=0, le=9)
    q: int = param(1, "Moving-average order.", search=Range(0, 3), ge=0, le=50)
    interval: int = param(1, "The lag of each difference.", ge=1, le=400)

    @classmethod
    def suits(cls, problem: Problem) -> bool:
        return not problem.events

    @classmethod
    def starts(cls, problem: Problem) -> list[dict[str, Any]]:
        if problem.price:
            return [{"p": 1, "d": 1, "q": 0}, {"p": 1, "d": 1, "q": 1}]
        return [{"p": 1, "d": 0, "q": 1}, {"p": 1, "d": 1, "q": 1}]

    def fit(self, history: Batch, context: Context) -> Vector:
        from scipy.linalg import solve_discrete_lyapunov

        y = history.rows.spliced()[-_MOST_ROWS:]
        self.centre = y.mean()
        self.difference = np.ones(1)
        for _ in range(self.d):
            once = np.r_[1, np.zeros(self.interval - 1), -1]
            self.difference = np.convolve(self.difference, once)
        lost = len(self.difference) - 1
        if len(y) <= lost + self.p + self.q + 1:
            raise ValueError(f"{len(y)} rows are too few for ARIMA{self.p, self.d, self.q}")
        ar, ma = self._estimate(np.convolve(y - self.centre, self.difference, mode="valid"))

        # Harvey's state-space form, started from its stationary distribution.
        size = max(self.p, self.q + 1)
        self.ar = np.r_[ar, np.zeros(size - self.p)]
        self.ma = np.r_[1, ma, np.zeros(size - self.q - 1)]
        transition = np.eye(size, k=1)
        transition[:, 0] = self.ar
        self.state = np.zeros(size)
        covariance = solve_discrete_lyapunov(transition, np.outer(self.ma, self.ma))
        self.covariance = np.ascontiguousarray(covariance)
        self.response = self._response(transition, context.steps)
        self.recent = Window(lost + 1)
        if lost:
            self.recent.update(y[:lost] - self.centre)
        return self.centre + self._filter(y[lost:])[-1] @ self.response

    def forecast(self, new: Batch) -> Matrix:
        return self.centre + self._filter(new.y) @ self.response

    def _estimate(self, changes: Vector) -> tuple[Vector, Vector]:
        """The AR and MA coefficients of the differenced series."""
        if not (self.p or self.q) or not changes.any():
            return np.zeros(self.p), np.zeros(self.q)
        from statsmodels.tsa.arima.model import ARIMA

        z = changes / np.sqrt(np.mean(changes**2))
        model = ARIMA(z, order=(self.p, 0, self.q), trend="n", concentrate_scale=True)
        with warnings.catch_warnings(action="ignore"):  # a poor fit shows in its score
            found = model.fit(return_params=True)
        return found[: self.p], found[self.p :]

    def _filter(self, y: Vector) -> Matrix:
        """At each row, all that the forecast depends on: recent values, then the next state."""
        from lobforecast_classic.kernels import kalman

        recent = self.recent.update(y - self.centre)
        changes = recent @ self.difference[::-1]
        states = kalman(changes, self.ar, self.ma, self.state, self.covariance)
        return np.hstack([recent, states])

    def _response(self, transition: Matrix, steps: tuple[int, ...]) -> Matrix:
        """How each step's forecast responds to each column of `_filter`."""
        known = len(self.difference)
        y = np.zeros((known + steps[-1], known + len(transition)))
        y[:known, :known] = np.eye(known)
        reading = np.eye(len(transition))[0]
        for row in range(known, len(y)):
            y[row] = -self.difference[:0:-1] @ y[row - known + 1 : row]
            y[row, known:] += reading
            reading = reading @ transition
        return y[known - 1 + np.array(steps)].T
