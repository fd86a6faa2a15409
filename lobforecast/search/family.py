"""One model's share of the search, explored by its own Optuna study.

TPE learns from the best tenth of a study's trials. In a joint study those would all belong to the
leading model, and the others' parameters would be drawn at random for ever.
"""

import math
import zlib
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from lobforecast.evaluate.spec import Spec
from lobforecast.plugin import Model, Range, Search
from lobforecast.search.space import Space
from lobforecast.search.trial import Trial

_RANDOM_TRIALS = 6  # before TPE takes over
_REPEATS = 20  # proposals in a row that were tried before, after which the space counts as spent


class Family:
    def __init__(self, model: type[Model], space: Space, seed: int) -> None:
        self.model = model
        self.space = space
        self.trials: list[Trial] = []
        self.best = math.inf
        self.since_best = 0
        self.spent = 0.0
        self.closed = False
        self._distributions = {
            name: _distribution(search) for name, search in space.dimensions(model).items()
        }
        self._asked: dict[str, optuna.Trial] = {}
        self._tried: set[str] = set()
        self._leader: Spec | None = None
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(
                seed=zlib.crc32(f"{seed} {model.name}".encode()), n_startup_trials=_RANDOM_TRIALS
            ),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
        )
        optuna.logging.set_verbosity(verbosity)

    @property
    def dimensions(self) -> int:
        return len(self._distributions)

    def start(self, settings: dict[str, Any]) -> Spec | None:
        """A starting configuration, unless it was tried. Optuna learns from it if it can."""
        spec = self.space.spec(self.model, settings)
        if spec.key in self._tried:
            return None
        self._tried.add(spec.key)
        point = {k: v for k, v in self.space.point(spec).items() if k in self._distributions}
        if all(_contains(self._distributions[name], value) for name, value in point.items()):
            self._study.enqueue_trial(point)
            self._asked[spec.key] = self._study.ask(self._distributions)
        return spec

    def propose(self) -> Spec | None:
        """TPE's next pipeline; None once it has nothing new."""
        for attempt in range(_REPEATS if self._distributions else 0):
            if attempt == 0 and self._leader and len(self.trials) < _RANDOM_TRIALS:
                self._study.enqueue_trial(self._inputs_of(self._leader))
            asked = self._study.ask(self._distributions)
            spec = self.space.spec(self.model, asked.params)
            if spec.key not in self._tried:
                self._tried.add(spec.key)
                self._asked[spec.key] = asked
                return spec
            self._study.tell(asked, state=TrialState.PRUNED)
        self.closed = True
        return None

    def prunes(self, key: str, fold: int, score: float) -> bool:
        """Whether a candidate, with this score over its folds so far, is not worth another."""
        if key not in self._asked:
            return False
        self._asked[key].report(score, fold)
        return self._asked[key].should_prune()

    def tell(self, key: str, trial: Trial, cost: float) -> None:
        self.trials.append(trial)
        self.spent += cost
        self.since_best += 1
        if trial.state == "complete" and trial.score < self.best:
            self.best, self.since_best, self._leader = trial.score, 0, trial.spec
        if asked := self._asked.pop(key, None):
            # TPE ignores failed trials and would propose them again, so they count as pruned.
            if trial.state == "complete":
                self._study.tell(asked, trial.score)
            else:
                self._study.tell(asked, state=TrialState.PRUNED)

    def _inputs_of(self, spec: Spec) -> dict[str, Any]:
        """Its features and selector: random ones would drown what the model's parameters do."""
        point = self.space.point(spec)
        return {k: point[k] for k in self._distributions if k == "selector" or k.startswith("use ")}


def _distribution(search: Search) -> BaseDistribution:
    if not isinstance(search, Range):
        return CategoricalDistribution(list(search))
    if isinstance(search.low, int) and isinstance(search.high, int):
        return IntDistribution(search.low, search.high, log=search.log)
    return FloatDistribution(search.low, search.high, log=search.log)


def _contains(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    return value is not None and distribution.low <= value <= distribution.high
