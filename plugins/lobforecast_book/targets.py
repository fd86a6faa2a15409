"""What there is to forecast in a quote."""

from lobforecast.plugin import Rows, Target, Vector


class Mid(Target):
    """The mid price, (bid + ask) / 2."""

    name = "mid"
    needs = ("bid", "ask")
    price = True
    flip = -1.0

    def transform(self, rows: Rows) -> Vector:
        return (rows["bid"] + rows["ask"]) / 2


class Spread(Target):
    """The quoted spread, ask - bid."""

    name = "spread"
    needs = ("bid", "ask")
    nonnegative = True
    flip = 1.0

    def transform(self, rows: Rows) -> Vector:
        return rows["ask"] - rows["bid"]
