"""The range, and estimators of volatility, the spread and price impact."""

import math
import warnings
from abc import abstractmethod

import numpy as np

from lobforecast.plugin import Matrix, Rows, Target, Vector, param, ratio
from lobforecast_liquidity.trailing import Previous, Returns, Trailing, log


class HighLow(Target):
    """The bar's range, high - low."""

    name = "range"
    needs = ("high", "low")
    nonnegative = True

    def transform(self, rows: Rows) -> Vector:
        return rows["high"] - rows["low"]


class Estimator(Target):
    """Reads the last `window` rows and no others, so labels that far apart share no row."""

    nonnegative = True
    window: int = param(21, "Rows in an estimate, and the default step.", ge=4, le=10_000)
    seen = 0

    def default_step(self) -> int:
        return self.window

    def transform(self, rows: Rows) -> Vector:
        full = self.seen + np.arange(1, len(rows) + 1) >= self.window
        self.seen += len(rows)
        return np.where(full, self.estimate(rows), np.nan)

    @abstractmethod
    def estimate(self, rows: Rows) -> Vector: ...


class Volatility(Estimator):
    """Volatility per row: Parkinson's (1980) on bars, realised on quotes and plain series."""

    name = "volatility"
    flip = 1.0

    def setup(self) -> None:
        self.returns = Returns()
        self.ranges, self.squares = Trailing(self.window), Trailing(self.window - 1)

    def estimate(self, rows: Rows) -> Vector:
        if "high" in rows and "low" in rows:
            squares = (log(rows["high"]) - log(rows["low"])) ** 2
            return np.sqrt(self.ranges.mean(squares) / (4 * math.log(2)))
        return np.sqrt(self.squares.mean(self.returns.update(rows) ** 2))


class Edge(Estimator):
    """The relative spread by Ardia, Guidotti and Kroencke's (2024) EDGE, from bidask."""

    name = "edge"
    needs = ("open", "high", "low", "close")
    requires = ("bidask",)

    def setup(self) -> None:
        self.previous = Previous()
        self.tail: Matrix = np.empty((0, len(self.needs)))

    def estimate(self, rows: Rows) -> Vector:
        import pandas as pd
        from bidask import edge_rolling

        prices = np.column_stack([rows[name] for name in self.needs])
        # bidask pairs each bar with the one before, so blanking a bar is how to skip a jump.
        jumped = np.isnan(self.previous.update(rows, np.zeros(len(rows))))
        jumped[0] &= len(self.tail) > 0
        prices[(prices <= 0) | jumped[:, None]] = np.nan
        joined = np.vstack([self.tail, prices])
        self.tail = joined[1 - self.window :].copy()
        frame = pd.DataFrame(joined, columns=list(self.needs))
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of pandas
            return edge_rolling(frame, self.window, min_periods=3).to_numpy()[-len(rows) :]


class Roll(Estimator):
    """Roll's (1984) relative spread, from the covariance of successive returns."""

    name = "roll"
    flip = 1.0

    def setup(self) -> None:
        self.returns, self.previous = Returns(), Previous()
        self.products, self.later, self.earlier = (Trailing(self.window - 2) for _ in range(3))

    def estimate(self, rows: Rows) -> Vector:
        later = self.returns.update(rows)
        earlier = self.previous.update(rows, later)
        unpaired = np.isnan(later + earlier)
        product, pairs = self.products.update(later * earlier)
        means = self.later.mean(np.where(unpaired, np.nan, later))
        means *= self.earlier.mean(np.where(unpaired, np.nan, earlier))
        return 2 * np.sqrt(np.maximum(0, (means - product) * ratio(pairs, pairs - 1)))


class CorwinSchultz(Estimator):
    """Corwin and Schultz's (2012) relative spread, from one-bar and two-bar ranges."""

    name = "corwin-schultz"
    needs = ("high", "low")

    def setup(self) -> None:
        self.highs, self.lows = Previous(), Previous()
        self.spreads = Trailing(self.window - 1)

    def estimate(self, rows: Rows) -> Vector:
        high, low = log(rows["high"]), log(rows["low"])
        last_high, last_low = self.highs.update(rows, high), self.lows.update(rows, low)
        beta = (high - low) ** 2 + (last_high - last_low) ** 2
        gamma = (np.maximum(high, last_high) - np.minimum(low, last_low)) ** 2
        k = 3 - 2 * math.sqrt(2)
        alpha = (np.sqrt(2 * beta) - np.sqrt(beta)) / k - np.sqrt(gamma / k)
        # 2 tanh(a / 2) is the paper's 2 (e^a - 1) / (1 + e^a).
        return self.spreads.mean(np.maximum(0, 2 * np.tanh(alpha / 2)))


class AbdiRanaldo(Estimator):
    """Abdi and Ranaldo's (2017) relative spread, from the close's gap to two mid-ranges."""

    name = "abdi-ranaldo"
    needs = ("high", "low", "close")

    def setup(self) -> None:
        self.closes, self.middles = Previous(), Previous()
        self.products = Trailing(self.window - 1)

    def estimate(self, rows: Rows) -> Vector:
        middle = (log(rows["high"]) + log(rows["low"])) / 2
        last_close = self.closes.update(rows, log(rows["close"]))
        products = (last_close - self.middles.update(rows, middle)) * (last_close - middle)
        return 2 * np.sqrt(np.maximum(0, self.products.mean(products)))


class Amihud(Estimator):
    """Amihud's (2002) illiquidity: the mean of |return| / (close x volume)."""

    name = "amihud"
    needs = ("close", "volume")

    def setup(self) -> None:
        self.returns = Returns()
        self.impacts = Trailing(self.window - 1)

    def estimate(self, rows: Rows) -> Vector:
        traded = np.where(rows["volume"] > 0, rows["close"] * rows["volume"], np.nan)
        return self.impacts.mean(ratio(np.abs(np.expm1(self.returns.update(rows))), traded))


ESTIMATORS: tuple[type[Estimator], ...] = (
    Volatility,
    Edge,
    Roll,
    CorwinSchultz,
    AbdiRanaldo,
    Amihud,
)
