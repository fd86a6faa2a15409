"""A chosen formula, going on over new rows."""

from dataclasses import astuple

import numpy as np

from lobforecast.plugin import Forecaster, Matrix, Rows, Stateful, Vector, Window
from lobforecast_evolve.formula import Scale
from lobforecast_evolve.parsing import parse_formula
from lobforecast_evolve.terms import Lag, Leaf


class Running(Stateful):
    """It keeps the formula as text, so that what is printed is exactly what runs."""

    def __init__(self, text: str, scale: Scale, terms: dict[str, Forecaster] | None = None) -> None:
        self.text = text
        self.scale = astuple(scale)
        self.terms = terms or {}
        lags = [leaf.back for leaf in parse_formula(text).leaves if isinstance(leaf, Lag)]
        self.recent = Window(max(lags, default=1))

    def forecast(self, rows: Rows) -> Matrix:
        with np.errstate(all="ignore"):
            paths = {name: term.forecast(rows) for name, term in self.terms.items()}
        return self.combine(rows.target, paths)

    def combine(self, y: Vector, paths: dict[str, Matrix]) -> Matrix:
        """Rows x steps, or x 1 without terms. No change stands in where it is not finite."""
        recent = self.recent.update(y)

        def lookup(leaf: Leaf) -> Matrix:
            return recent[:, -leaf.back, None] if isinstance(leaf, Lag) else paths[str(leaf)]

        values = parse_formula(self.text).evaluate(lookup, Scale(*self.scale))
        return np.where(np.isfinite(values), values, y[:, None])
