"""One model's out-of-sample forecasts, for another model to build on."""

import copy
import hashlib
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from cachetools import LRUCache

from lobforecast.evaluate.pipeline import Pipeline
from lobforecast.evaluate.spec import make_spec
from lobforecast.plugin import Matrix, Problem, Rows


@dataclass(frozen=True)
class Walk:
    forecasts: Matrix
    pipeline: Pipeline

    def continued(self) -> Pipeline:
        return copy.deepcopy(self.pipeline)


_PIPELINE_BYTES = 100_000  # an allowance for the fitted model beside its forecasts
_CACHE: LRUCache[tuple[object, ...], Walk] = LRUCache(
    400_000_000, getsizeof=lambda walk: walk.forecasts.nbytes + _PIPELINE_BYTES
)


@dataclass
class Walks:
    """`Context.walk_forward` for one history. Results are shared by all trials in the process."""

    rows: Rows
    problem: Problem
    seed: int
    deadline: float

    def __call__(
        self, model: str, params: dict[str, Any] | None = None, *, fits: tuple[int, ...] = ()
    ) -> Walk:
        spec = make_spec(model, params or {}, self.problem)
        cuts = sorted(set(fits)) or [max(1, len(self.rows) // 2)]
        if cuts[0] < 1 or cuts[-1] > len(self.rows):
            raise ValueError(f"fits must lie between 1 and the history's {len(self.rows)} rows")
        key = (spec.key, tuple(cuts), self.problem, self.seed, self._fingerprint)
        if (walk := _CACHE.get(key)) is not None:
            return walk

        forecasts = np.full((len(self.rows), len(self.problem.steps)), np.nan)
        for cut, end in zip(cuts, [*(cut - 1 for cut in cuts[1:]), len(self.rows)], strict=True):
            pipeline = Pipeline(spec, self.problem, self.seed)
            forecasts[cut - 1 : end] = pipeline.run(self.rows[:end], cut, self.deadline)
        forecasts.setflags(write=False)
        walk = Walk(forecasts, pipeline)
        if time.time() < self.deadline:  # else the fit may have been cut short
            _CACHE[key] = walk
        return walk

    @cached_property
    def _fingerprint(self) -> bytes:
        rows, digest = self.rows, hashlib.sha256()
        for array in (rows.target, rows.time, rows.segment, *rows.columns.values()):
            if array is not None:
                digest.update(array.tobytes())
        return digest.digest()
