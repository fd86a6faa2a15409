"""Whether a forecast beats its baseline by more than luck."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lobforecast.plugin import Matrix, Vector

LEVEL = 0.05
_FEWEST_ORIGINS = 10
_FEWEST_SPANS = 3  # of the largest step, since overlapping forecasts share their errors


@dataclass(frozen=True)
class Verdict:
    word: Literal["better", "worse", "no evidence"]
    p_value: float | None
    """One-sided, against "no better than the baseline". None with too few origins to test."""


def judge(forecast: Matrix, actual: Matrix, baseline: Matrix, step: int) -> Verdict:
    """Diebold and Mariano's (1995) test on squared errors, averaged over each origin's steps."""
    if len(actual) < max(_FEWEST_ORIGINS, _FEWEST_SPANS * step):
        return Verdict("no evidence", None)
    gains = ((baseline - actual) ** 2 - (forecast - actual) ** 2).mean(axis=1)
    if not gains.any():
        return Verdict("no evidence", 1.0)
    p_value = chance(gains, step)
    if p_value < LEVEL:
        return Verdict("better", p_value)
    return Verdict("worse" if p_value > 1 - LEVEL else "no evidence", p_value)


def corrected(verdicts: Sequence[Verdict]) -> list[str]:
    """Holm's (1979) correction: at most a 5% chance of even one false `better`, or `worse`."""
    words = ["no evidence"] * len(verdicts)
    for word in ("better", "worse"):
        tails = sorted(
            (each.p_value if word == "better" else 1 - each.p_value, index)
            for index, each in enumerate(verdicts)
            if each.word == word and each.p_value is not None
        )
        for rank, (tail, index) in enumerate(tails):
            if tail >= LEVEL / (len(verdicts) - rank):
                break
            words[index] = word
    return words


def chance(values: Vector, step: int) -> float:
    """The one-sided p-value of a positive mean, with a degree of freedom for each whole step."""
    from scipy.special import stdtr

    return float(stdtr(max(1.0, len(values) / step - 1), -t_statistic(values, step)))


def t_statistic(values: Vector, step: int) -> float:
    """A mean over its standard error, for a series from forecasts that overlap by `step - 1` rows.

    The variance is Newey and West's (1987), over twice the overlap or their 1994 rule for the lags,
    whichever is more; the small-sample factor is Harvey, Leybourne and Newbold's (1997).
    """
    n = len(values)
    if n <= step or not values.any():
        return 0.0
    values = values / np.abs(values).max()
    centred = values - values.mean()
    lags = min(n - 1, max(2 * (step - 1), int(4 * (n / 100) ** (2 / 9))))
    # Bartlett's weights are those of a squared moving sum, which takes one pass at any lag.
    sums = np.cumsum(np.pad(centred, (lags + 1, lags)))
    variance = np.sum((sums[lags + 1 :] - sums[: -lags - 1]) ** 2) / ((lags + 1) * n)
    if variance == 0:
        return math.copysign(math.inf, values.mean())
    correction = (n + 1 - 2 * step + step * (step - 1) / n) / n
    return float(values.mean() * math.sqrt(n * correction / variance))
