"""All that `booknet` is taught about a row.

The target's change is mostly noise, and a network soon learns it by heart. Which side acts next,
and how, is far easier to foresee, and the hidden units that do so serve the target too.
"""

import numpy as np

from lobforecast.plugin import Batch, Matrix, Stateful

AHEAD = (1, 2, 3, 5, 10)  # events, for the target's other changes
_SIDES_AHEAD = (1, 3, 10)
_WILD = 3.0


class Syllabus(Stateful):
    def __init__(self, history: Batch, steps: tuple[int, ...]) -> None:
        self.steps = steps
        raw = self._raw(history)
        known = np.isfinite(raw)
        raw, count = np.where(known, raw, 0), known.sum(axis=(0, 1)).clip(1)
        # Zeros are left out of the typical size, since on a large-tick book they are nearly all.
        typical = np.sqrt((raw**2).sum(axis=(0, 1)) / (raw != 0).sum(axis=(0, 1)).clip(1))
        self.mean = raw.sum(axis=(0, 1)) / count
        self.mean[: len(steps)] = 0  # so that an untaught network forecasts no change
        self.size = np.sqrt((known * (raw - self.mean) ** 2).sum(axis=(0, 1)) / count)
        self.wild = _WILD * typical / np.where(self.size > 0, self.size, 1)
        """For each lesson, the standardised error beyond which it teaches no more."""

    def labels(self, seen: Batch) -> np.ndarray:
        """Views x rows x lessons, standardised, NaN where unknown. The steps' own come first."""
        size = np.where(self.size > 0, self.size, np.nan)
        return ((self._raw(seen) - self.mean) / size).astype(np.float32)

    def changes(self, outputs: Matrix) -> Matrix:
        """The scaled changes that the steps' own outputs stand for."""
        return outputs * self.size[: len(self.steps)]

    def _raw(self, seen: Batch) -> np.ndarray:
        rows = seen.rows
        target = np.hstack([seen.changes(self.steps), seen.changes(AHEAD)])
        later = rows.later(_SIDES_AHEAD)
        sides = []
        for side, sign in (("bid", 1), ("ask", -1)):
            price = sign * rows[side]
            size = rows.columns.get(f"{side}_size", np.ones(len(rows)))
            move, growth = price[later] - price[:, None], size[later[:, 0]] - size
            still = move[:, 0] == 0
            acts = move[:, 0] > 0, move[:, 0] < 0, still & (growth > 0), still & (growth < 0)
            sides.append(np.where(later[:, -1:] >= 0, np.column_stack([move, *acts]), np.nan))
        views = [np.hstack([target, *sides])]
        if seen.mirror is not None:
            views.append(np.hstack([seen.flip * target, *sides[::-1]]))
        return np.stack(views, dtype=np.float32)
