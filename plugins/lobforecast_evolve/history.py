"""What lags and terms would have forecast from origins inside a history."""

from dataclasses import dataclass

import numpy as np

from lobforecast.plugin import Index, InputError, Matrix, Rows, Vector, Walker, WalkForward
from lobforecast_evolve.terms import Lag, Leaf, Term, Unusable

_MOST_SPAN = 1_500  # rows from the first origin to the last
_MOST_CELLS = 4_000  # origins x steps that score a formula
_FEWEST_ORIGINS = 20
_ENOUGH_TO_FIT = 50
_MOST_FIT_ROWS = 5_000


@dataclass(frozen=True)
class Forecasts:
    """A lookup of origins x steps. Terms are fitted once, on the rows up to the first origin."""

    walk_forward: Walker
    y: Vector
    origins: Index
    transformed: bool = False
    """Whether `y` differs from the target of the history."""

    def __call__(self, leaf: Leaf) -> Matrix:
        if isinstance(leaf, Lag):
            return lagged(self.y, self.origins, leaf)
        return self.walk(leaf).forecasts

    def walk(self, term: Term) -> WalkForward:
        try:
            with np.errstate(all="ignore"):
                return self.walk_forward(
                    term.model,
                    {"window": _MOST_FIT_ROWS, **term.settings},
                    fits=(int(self.origins[0]) + 1,),
                    origins=self.origins,
                    target=self.y if self.transformed else None,
                )
        except InputError:
            raise
        except (ValueError, ArithmeticError, RuntimeError, LookupError) as error:
            raise Unusable(f"{term} could not be fitted ({error})") from None


def lagged(y: Vector, origins: Index, lag: Lag) -> Matrix:
    """Origins x 1."""
    if lag.back > origins[0] + 1:
        raise Unusable(f"{lag} reaches back before the first row")
    return y[origins - lag.back + 1, None]


def scoring_origins(rows: Rows, steps: tuple[int, ...]) -> tuple[Index, Matrix]:
    """Origins spread over the later half of those that have a whole path, and their labels.

    A history too short for that has one origin, whose furthest labels are NaN.
    """
    last = len(rows) - 1 - steps[-1]
    first = max(last // 2, last - _MOST_SPAN, min(len(rows) // 2, _ENOUGH_TO_FIT) - 1)
    first = max(0, min(first, len(rows) - 1 - steps[0]))
    count = max(_FEWEST_ORIGINS, _MOST_CELLS // len(steps))
    origins = np.unique(np.linspace(first, max(first, last), count).round().astype(np.int64))
    return origins, rows[first:].future(steps)[origins - first]
