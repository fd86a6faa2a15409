"""The record of one candidate's walk through the folds."""

import math
import time
from dataclasses import dataclass, field
from typing import Literal

from lobforecast.evaluate.spec import Spec
from lobforecast.plugin import Details
from lobforecast.search.bench import Pace


@dataclass(eq=False)
class Trial:
    number: int
    spec: Spec
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    score: float = math.nan
    """The metric over all folds; NaN unless complete."""
    skill: float = math.nan
    fold_scores: list[float] = field(default_factory=list)
    reason: str = ""
    """Why it was pruned or failed."""
    started: float = field(default_factory=time.time)
    seconds: float = 0.0
    pace: Pace | None = None
    details: Details = field(default_factory=dict)

    @property
    def label(self) -> str:
        return f"{self.spec.model.name} (trial {self.number})"
