"""A contest, and the rows and origins that all its contestants share."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import lobforecast
from lobforecast.plugin import Table

TARGETS = {
    "mid": lambda frame: (frame["bid"] + frame["ask"]) / 2,
    "close": lambda frame: frame["close"],
    "range": lambda frame: frame["high"] - frame["low"],
}


@dataclass(frozen=True)
class Contest:
    name: str
    file: str
    """Within the data folder."""
    target: str = "mid"
    step: int = 1
    seconds: float = 60
    reading: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    contest: Contest
    path: Path
    table: Table

    @property
    def series(self) -> np.ndarray:
        return TARGETS[self.contest.target](self.table.frame).to_numpy()

    @property
    def split(self) -> int:
        """The first row of the holdout, which is the last fifth."""
        rows = self.table.frame.height
        return rows - math.ceil(rows / 5)

    @property
    def origins(self) -> np.ndarray:
        return np.arange(self.split - 1, self.table.frame.height - self.contest.step)

    @property
    def actual(self) -> np.ndarray:
        return self.series[self.origins + self.contest.step]


def ask(contest: Contest, data: Path) -> Question:
    path = data / contest.file
    return Question(contest, path, lobforecast.read(path, **contest.reading))
