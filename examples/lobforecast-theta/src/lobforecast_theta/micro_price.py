import numpy as np

from lobforecast.plugin import Ewma, Feature, Range, param, ratio


class MicroPrice(Feature):
    """The size-weighted mid less the mid, and how far that is from its recent mean."""

    name = "micro-price"
    needs = ("bid", "ask", "bid_size", "ask_size")
    default = False
    half_life: float = param(10.0, "In events.", search=Range(2.0, 500.0, log=True), gt=0)

    def setup(self):
        self.mean = Ewma(self.half_life)

    def transform(self, rows):
        pressure = ratio(rows["bid_size"], rows["bid_size"] + rows["ask_size"])
        offset = (pressure - 0.5) * (rows["ask"] - rows["bid"])
        return np.column_stack([offset, offset - self.mean.update(offset)[:, 0]])
