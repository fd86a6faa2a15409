"""Windows of rows, which are copied out only a batch at a time."""

from dataclasses import dataclass

import numpy as np

from lobforecast.plugin import Batch, Index, Matrix, Stateful, Window, ratio


@dataclass(frozen=True)
class Windows:
    """Views of the window that ends at each row of a batch."""

    batch: Batch
    path: Matrix
    features: Matrix
    mirror: Matrix | None

    @property
    def channels(self) -> int:
        return 1 + self.features.shape[1]

    def take(self, rows: Index) -> Matrix:
        """Windows x lookback x channels, oldest row first; then the same rows' mirror images.

        The first channel is the target, measured from the last row's anchor in typical changes.
        """
        batch = self.batch
        path = ratio(self.path[rows] - batch.anchor[rows, None], batch.scale[rows, None])
        path = np.nan_to_num(np.arcsinh(path))[:, None]
        views = [np.hstack([path, self.features[rows]])]
        if self.mirror is not None:
            views.append(np.hstack([batch.flip * path, self.mirror[rows]]))
        return np.ascontiguousarray(np.vstack(views).transpose(0, 2, 1), dtype=np.float32)


class Memory(Stateful):
    """The rows that the next windows reach back to."""

    def __init__(self, lookback: int) -> None:
        self.path, self.features, self.mirror = (Window(lookback) for _ in range(3))

    def update(self, batch: Batch) -> Windows:
        mirror = None if batch.mirror is None else self.mirror.update(batch.mirror)
        return Windows(batch, self.path.update(batch.y), self.features.update(batch.x), mirror)


@dataclass(frozen=True)
class Examples:
    """The rows to learn from, or to validate on. A label is NaN where that step has none."""

    windows: Windows
    labels: Matrix
    rows: Index

    @classmethod
    def split(
        cls, windows: Windows, labels: Matrix, share: float, gap: int
    ) -> tuple["Examples", "Examples"]:
        """The earlier rows and the last `share`; no earlier label lies past the first of those."""
        rows = np.flatnonzero(np.isfinite(labels).any(axis=1))
        late = rows[len(rows) - int(share * len(rows)) :]
        early = rows[rows + gap <= late[0]] if len(late) else rows
        if len(early) < len(late):
            early, late = rows, rows[:0]
        return cls(windows, labels, early), cls(windows, labels, late)

    def take(self, rows: Index) -> tuple[Matrix, Matrix]:
        labels = self.labels[rows].astype(np.float32)
        if self.windows.mirror is not None:
            labels = np.vstack([labels, self.windows.batch.flip * labels])
        return self.windows.take(rows), labels
