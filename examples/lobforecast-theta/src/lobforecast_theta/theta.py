import numpy as np

from lobforecast.plugin import Ewma, Model, Range, param


class Theta(Model):
    """The Theta method: exponential smoothing plus a share of the long-run trend."""

    name = "theta"
    cost = 0.001
    alpha: float = param(0.9, "The newest row's weight.", search=Range(0.02, 0.99), gt=0, lt=1)
    theta: float = param(2.0, "Keeps 1 - 1/theta of the trend.", search=Range(1.0, 4.0), ge=1)

    def fit(self, history, context):
        y = history.rows.spliced()  # an overnight jump or a split is no trend
        slope = np.polyfit(np.arange(len(y)), y, 1)[0] if len(y) > 1 else 0.0
        ahead = np.array(context.steps) - 1 + 1 / self.alpha  # the level lags 1/alpha - 1 rows
        self.drift = (1 - 1 / self.theta) * slope * ahead
        self.level = Ewma(np.log(0.5) / np.log(1 - self.alpha))
        return self.level.update(y)[-1] + self.drift

    def forecast(self, new):
        return self.level.update(new.y) + self.drift
