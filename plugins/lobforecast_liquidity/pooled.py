"""The next bar's range, by a small network that was fitted once on many markets."""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np

from lobforecast.plugin import Matrix, Problem, Rows, Stateful, Vector
from lobforecast_liquidity.bars import BarTerms
from lobforecast_liquidity.targets import HighLow

WEIGHTS = Path(__file__).with_name("pooled.toml")
WILD = 8.0
"""Usual ranges, beyond which the network's labels and forecasts are clipped."""


class PooledRange(Stateful):
    """Holds its own copy of the weights, so that a saved model outlives a change to them."""

    def __init__(self) -> None:
        self.terms = BarTerms()
        self.hidden, self.output = _weights()

    @staticmethod
    def covers(problem: Problem) -> bool:
        """Whether the target is the range of daily bars, and no column that shares its name."""
        bars = "close" in problem.columns and HighLow.name not in problem.columns
        daily = not problem.intraday and round((problem.spacing or 0) / 86_400) == 1
        return problem.target == HighLow.name and bars and daily

    def update(self, rows: Rows) -> Vector:
        """In the price's units; NaN until the price has moved, and where it is not positive."""
        usual, terms = self.terms.update(rows)
        units = np.maximum(0, self.hidden[0] + terms @ self.hidden[1:])
        return usual * np.exp(np.minimum(self.output[0] + units @ self.output[1:], np.log(WILD)))


@cache
def _weights() -> tuple[Matrix, Vector]:
    """Each layer's biases, then its weights."""
    layers = tomllib.loads(WEIGHTS.read_text())
    return np.array(layers["hidden"]), np.array(layers["output"])
