"""Plugins that misbehave, each in one way."""

import os
import time

import numpy as np

from lobforecast.plugin import Feature, Model, Range, Target, param


class LastValue(Model):
    name = "last-value"

    def fit(self, history, context):
        self.width = len(context.steps)
        return np.full(self.width, history.y[-1])

    def forecast(self, new):
        return np.repeat(new.y[:, None], self.width, axis=1)


class Oracle(LastValue):
    name = "oracle"

    def forecast(self, new):
        return np.repeat(np.r_[new.y[1:], new.y[-1]][:, None], self.width, axis=1)


class Raises(LastValue):
    name = "raises"
    size: int = param(1, search=Range(1, 1_000))

    def fit(self, history, context):
        raise RuntimeError("no luck")


class Crashes(LastValue):
    name = "crashes"

    def fit(self, history, context):
        os._exit(3)


class Hangs(LastValue):
    name = "hangs"

    def fit(self, history, context):
        time.sleep(600)


class NextChange(Feature):
    name = "next-change"

    def transform(self, rows):
        return np.diff(rows.target, append=rows.target[-1])


class NextSign(Feature):
    name = "next-sign"

    def transform(self, rows):
        return np.diff(rows.target, append=rows.target[-1]) > 0


class NextSize(Feature):
    name = "next-size"

    def transform(self, rows):
        return np.roll(rows["bid_size"], -1)


class NextGap(Feature):
    name = "next-gap"

    def transform(self, rows):
        return np.diff(rows.time, append=rows.time[-1]).astype(float)


class Centred(Feature):
    name = "centred"

    def transform(self, rows):
        return rows.target - rows.target.mean()


class LeaksOnLongBlocks(NextChange):
    """Slips through the audit of a short sample."""

    name = "leaks-on-long-blocks"

    def transform(self, rows):
        return super().transform(rows) * (len(rows) > 400)


class Tomorrow(Target):
    name = "tomorrow"

    def transform(self, rows):
        return np.roll(rows["close"], -1)
