"""Error measures over origins x steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lobforecast.plugin import Matrix, Vector

Loss = Callable[[Matrix, Matrix], float]


def rmse(forecast: Matrix, actual: Matrix) -> float:
    return math.sqrt(np.mean((forecast - actual) ** 2))


def mae(forecast: Matrix, actual: Matrix) -> float:
    return float(np.mean(np.abs(forecast - actual)))


def mape(forecast: Matrix, actual: Matrix) -> float:
    """As a fraction, over the actual values that are not 0."""
    errors = _relative(forecast, actual)
    return float(np.mean(np.abs(errors))) if len(errors) else math.nan


def rrmse(forecast: Matrix, actual: Matrix) -> float:
    """The RMSE of each error over its actual value, where that is not 0."""
    errors = _relative(forecast, actual)
    return math.sqrt(np.mean(errors**2)) if len(errors) else math.nan


def _relative(forecast: Matrix, actual: Matrix) -> Vector:
    defined = actual != 0
    return (forecast - actual)[defined] / actual[defined]


LOSSES: dict[str, Loss] = {"rmse": rmse, "mae": mae, "mape": mape, "rrmse": rrmse}


@dataclass(frozen=True)
class Scores:
    """NaN where a measure is undefined."""

    rmse: float
    mae: float
    mape: float
    r2: float
    rrmse: float
    skill: float
    """1 - MSE / the baseline's MSE."""


def score(forecast: Matrix, actual: Matrix, baseline: Matrix) -> Scores:
    losses = {name: loss(forecast, actual) for name, loss in LOSSES.items()}
    r2 = _gain(losses["rmse"], float(actual.std())) if np.ptp(actual) else math.nan
    return Scores(**losses, r2=r2, skill=_gain(losses["rmse"], rmse(baseline, actual)))


def _gain(error: float, reference: float) -> float:
    if error == reference:
        return 0.0
    return 1 - (error / reference) ** 2 if reference else math.nan
