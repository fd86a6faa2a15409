"""The one scorer, and the folder that keeps its scores."""

import json
import math
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from contest.machine import Failure


@dataclass(frozen=True)
class Result:
    mse: float = math.nan
    no_change_mse: float = math.nan
    seconds: float = math.nan
    picked: list[str] = field(default_factory=list)
    trained: list[str] = field(default_factory=list)
    hardware: str = ""
    version: str = ""
    failure: str = ""

    @property
    def skill(self) -> float:
        return 1 - self.mse / self.no_change_mse

    @property
    def error(self) -> float:
        """RMSE over no-change RMSE."""
        return math.sqrt(self.mse / self.no_change_mse)


def score(forecasts: np.ndarray, actual: np.ndarray, last: np.ndarray) -> Result:
    """`last` holds the target at each origin."""
    if forecasts.shape != actual.shape or not np.isfinite(forecasts).all():
        raise Failure("not every origin has one finite forecast")
    return Result(float(np.mean((forecasts - actual) ** 2)), float(np.mean((last - actual) ** 2)))


@dataclass(frozen=True)
class Results:
    """One suite's results, a file for each contest and contestant."""

    folder: Path

    def path(self, contest: str, contestant: str) -> Path:
        return self.folder / re.sub(r"[ ,]+", "-", contest) / f"{contestant}.json"

    def get(self, contest: str, contestant: str) -> Result | None:
        path = self.path(contest, contestant)
        return Result(**json.loads(path.read_text())) if path.exists() else None

    def put(self, contest: str, contestant: str, result: Result) -> None:
        path = self.path(contest, contestant)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part")
        draft.write_text(json.dumps(asdict(result)))
        draft.replace(path)
