"""The arrays that ALPE's kernel works on, for one step ahead."""

from itertools import pairwise
from typing import Any

import numpy as np

from lobforecast.plugin import Index, Matrix, Stateful, Vector

_LANE = 16  # float32 values in a cache line


class Brain(Stateful):
    """A new network, whose output is 0 for any input. `network.py` describes the layout."""

    def __init__(self, sizes: Index, slots: int, settings: Vector, rng: np.random.Generator):
        import lobforecast_online.network as network

        inputs, width = sizes[:2]
        parts = [np.ones(width), np.zeros(width)]
        for before, after in pairwise(sizes[:-1]):
            parts += [rng.normal(0, np.sqrt(0.5 / before), after * before), np.zeros(after)]
        weights = np.concatenate([*parts, np.zeros(width + 1)])
        self.theta = _aligned(np.zeros((5, len(weights))))
        self.theta[[network.WEIGHTS, network.AVERAGE], : len(weights)] = weights
        self.norm = np.zeros((4, width), np.float32)
        self.norm[[network.VARIANCE, network.GAIN]] = 1
        self.values = _aligned(np.zeros((len(sizes), sizes.max())))
        self.slopes = _aligned(self.values)
        self.memory = np.zeros((slots, 2 * inputs + 1), np.float32)
        self.sizes = sizes
        self.settings = settings
        self.counts = np.zeros(3, np.int64)

    def __setstate__(self, state: dict[str, Any]) -> None:
        aligned = {name: _aligned(state[name]) for name in ("theta", "values", "slopes")}
        vars(self).update(state | aligned)


def _aligned(lines: Matrix) -> Matrix:
    """A float32 copy, padded so that each line starts a cache line, which saves a fifth."""
    count, length = lines.shape
    padded = -(-length // _LANE) * _LANE
    room = np.zeros(count * padded + _LANE, np.float32)
    skip = -room.ctypes.data // room.itemsize % _LANE
    copy = room[skip : skip + count * padded].reshape(count, padded)
    copy[:, :length] = lines
    return copy
