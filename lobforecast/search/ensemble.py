"""Choosing: a blend of the best trials, shrunk toward the baseline as the evidence weakens."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist

from lobforecast.evaluate.metrics import Loss
from lobforecast.evaluate.predictor import blended
from lobforecast.evaluate.verdict import LEVEL, chance
from lobforecast.plugin import Matrix, Problem
from lobforecast.search.trial import Trial

_KEPT = 8
_ROUNDS = 16
_MOST_MEMBERS = 4


@dataclass(frozen=True)
class Choice:
    weights: dict[Trial, float]
    """Heaviest first, the baseline included; they sum to 1."""
    gated: bool = False
    """Whether a candidate led on validation, but by no more than luck explains."""


class Contenders:
    """The out-of-fold forecasts of the best few trials, and of each model's best."""

    def __init__(self, problem: Problem, actual: Matrix, loss: Loss) -> None:
        self.problem = problem
        self.actual = actual
        self.loss = loss
        self.forecasts: dict[Trial, Matrix] = {}
        self.baseline: Trial

    def add(self, trial: Trial, forecasts: Matrix) -> bool:
        """Whether it is kept."""
        self.forecasts[trial] = forecasts
        ranked = sorted(self.forecasts, key=lambda each: each.score)
        leaders = {each.spec.model.name: each for each in reversed(ranked)}.values()
        for each in ranked[_KEPT:]:
            if each not in leaders and each is not self.baseline:
                del self.forecasts[each]
        return trial in self.forecasts

    def blend(self, weights: dict[Trial, float]) -> Matrix:
        members = [self.forecasts[trial] for trial in weights]
        return blended(self.forecasts[self.baseline], list(weights.values()), members)

    def choose(self, tried: int, affordable: Callable[[Iterable[Trial]], bool]) -> Choice:
        """`tried` counts every candidate that had its chance to be lucky."""
        weights = self._greedy(affordable)
        if not weights:
            return Choice({self.baseline: 1.0})
        luck = min(self._chance(self.forecasts[trial]) for trial in weights)
        if self.problem.price and luck * tried >= LEVEL:
            return Choice({self.baseline: 1.0}, gated=True)
        p_value = min(max(self._chance(self.blend(weights)), 1e-300), 0.5)
        evidence = NormalDist().inv_cdf(p_value) ** 2
        # The best of n lucky scores grows as log n, on the scale of a squared z.
        trust = evidence / (evidence + math.log(1 + tried))
        weights = {trial: trust * weight for trial, weight in weights.items() if trust}
        weights[self.baseline] = 1 - sum(weights.values())
        return Choice(dict(sorted(weights.items(), key=lambda item: -item[1])))

    def _greedy(self, affordable: Callable[[Iterable[Trial]], bool]) -> dict[Trial, float]:
        """Caruana's (2004) selection with replacement; the weights of all but the baseline."""
        base = self.forecasts[self.baseline]
        departures = {trial: forecasts - base for trial, forecasts in self.forecasts.items()}
        best, found = self.loss(base, self.actual), {}
        picks: Counter[Trial] = Counter()
        total = departures[self.baseline]
        for size in range(1, _ROUNDS + 1):
            members = set(picks) - {self.baseline}
            losses = {
                trial: self.loss(base + (total + departure) / size, self.actual)
                for trial, departure in departures.items()
                if trial in members
                or trial is self.baseline
                or (len(members) < _MOST_MEMBERS and affordable({*members, trial}))
            }
            pick = min(losses, key=losses.__getitem__)
            picks[pick] += 1
            total = total + departures[pick]
            if losses[pick] < best * (1 - 1e-9):
                best = losses[pick]
                found = {t: count / size for t, count in picks.items() if t is not self.baseline}
        return found

    def _chance(self, forecasts: Matrix) -> float:
        """Clark and West's (2007) test: does leaving the baseline point toward its error?"""
        base = self.forecasts[self.baseline]
        agreement = ((forecasts - base) * (self.actual - base)).mean(axis=1)
        return chance(agreement, self.problem.reach)
