"""The next bar's range, by small networks that were fitted once on many markets.

Markets move together, so a network fitted on a date would flatter any backtest of that date. Each
is therefore fitted without the years that it serves.
"""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lobforecast.plugin import Index, Matrix, Problem, Rows, Stateful, Vector
from lobforecast_liquidity.bars import BarTerms
from lobforecast_liquidity.targets import HighLow

WEIGHTS = Path(__file__).with_name("pooled.toml")
WILD = 8.0
"""Usual ranges, beyond which the network's labels and forecasts are clipped."""
FOLDS = 4
END = np.datetime64("2024-05-29")
"""No network was fitted on a later label, so later origins get the mean of all."""
REACH = 30
"""The largest step, in rows, whose label stays within the gap left after a network's years."""


def fold(times: NDArray[np.datetime64]) -> Index:
    """Which network serves each time's calendar year."""
    return (1970 + times.astype("datetime64[Y]").astype(np.int64)) % FOLDS


class PooledRange(Stateful):
    """Holds its own copy of the weights, so that a saved model outlives a change to them."""

    def __init__(self) -> None:
        self.terms = BarTerms()
        self.networks = _weights()

    @staticmethod
    def covers(problem: Problem) -> bool:
        """Whether the target is the range of daily bars, not a column so named, within `REACH`."""
        bars = "close" in problem.columns and HighLow.name not in problem.columns
        daily = not problem.intraday and round((problem.spacing or 0) / 86_400) == 1
        return problem.target == HighLow.name and bars and daily and problem.reach <= REACH

    def update(self, rows: Rows) -> Vector:
        """In the price's units; NaN until the price has moved, and where it is not positive."""
        usual, terms = self.terms.update(rows)
        if rows.time is None:  # any network may have been fitted on these rows
            return np.full(len(rows), np.nan)
        logs = np.array([_forward(terms, *network) for network in self.networks])
        days = rows.time.astype("datetime64[D]")
        chosen = np.where(days > END, logs.mean(axis=0), np.choose(fold(days), logs))
        return usual * np.exp(np.minimum(chosen, np.log(WILD)))


def _forward(terms: Matrix, hidden: Matrix, output: Vector) -> Vector:
    return output[0] + np.maximum(0, hidden[0] + terms @ hidden[1:]) @ output[1:]


@cache
def _weights() -> list[tuple[Matrix, Vector]]:
    """Each fold's two layers: their biases, then their weights."""
    networks = tomllib.loads(WEIGHTS.read_text())["network"]
    return [(np.array(each["hidden"]), np.array(each["output"])) for each in networks]
