"""Compiled recursions of the classical models. Imported late, since numba is slow to load."""

import numpy as np
from numba import njit

from lobforecast.plugin import Index, Matrix, Vector


@njit(cache=True)
def smooth(
    y: Vector, gains: Vector, state: Vector, seasons: Vector, steps: Index, reach: Vector
) -> Matrix:
    """Additive Holt-Winters. `state` (level, trend) and `seasons` (next first) move on in place."""
    alpha, beta, gamma, damping = gains[0], gains[1], gains[2], gains[3]
    period = len(seasons)
    out = np.empty((len(y), len(steps)))
    for i in range(len(y)):
        expected, season = state[0] + damping * state[1], seasons[0]
        level = alpha * (y[i] - season) + (1 - alpha) * expected
        state[1] = beta * (level - state[0]) + (1 - beta) * damping * state[1]
        state[0] = level
        for k in range(period - 1):
            seasons[k] = seasons[k + 1]
        seasons[period - 1] = gamma * (y[i] - expected) + (1 - gamma) * season
        for k in range(len(steps)):
            out[i, k] = level + reach[k] * state[1] + seasons[(steps[k] - 1) % period]
    return out


@njit(cache=True, error_model="numpy")
def kalman(y: Vector, ar: Vector, ma: Vector, state: Vector, covariance: Matrix) -> Matrix:
    """An ARMA process's predicted state after each value. `state` and `covariance` move on."""
    size = len(state)
    out = np.empty((len(y), size))
    gain = np.zeros(size + 1)
    for i in range(len(y)):
        # The state's first entry is observed exactly, which leaves only a shift of the others.
        error, variance = y[i] - state[0], covariance[0, 0]
        for a in range(size):
            gain[a] = covariance[a, 0] / variance
        for a in range(size):
            carried = state[a + 1] + gain[a + 1] * error if a + 1 < size else 0.0
            out[i, a] = state[a] = ar[a] * y[i] + carried
            for b in range(size):
                inner = covariance[a + 1, b + 1] if max(a, b) + 1 < size else 0.0
                covariance[a, b] = inner - gain[a + 1] * gain[b + 1] * variance + ma[a] * ma[b]
    return out
