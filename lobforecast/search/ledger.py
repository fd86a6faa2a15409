"""All that a study has learnt from its folds: the trials, the baseline and the contenders."""

import math
import time
from collections.abc import Callable
from typing import Literal

import numpy as np

from lobforecast.evaluate.audit import Leak
from lobforecast.evaluate.folds import make_folds
from lobforecast.evaluate.metrics import LOSSES, score
from lobforecast.evaluate.spec import Spec, make_spec
from lobforecast.evaluate.task import Task
from lobforecast.plugin import InputError, Matrix, unknown
from lobforecast.search.bench import Bench, FoldResult
from lobforecast.search.ensemble import Contenders
from lobforecast.search.trial import Trial


class Ledger:
    def __init__(self, task: Task, metric: str, seed: int) -> None:
        if metric not in LOSSES:
            raise unknown("metric", metric, LOSSES)
        if not 0 <= seed < 2**31:
            raise InputError(f"--seed must be between 0 and {2**31 - 1}.")
        self.task = task
        self.metric = metric
        self.seed = seed
        self.loss = LOSSES[metric]
        self.folds = make_folds(task.search, task.problem.steps)
        self.actual = np.vstack([fold.actual for fold in self.folds])
        if math.isnan(self.loss(self.actual, self.actual)):
            raise InputError(f"{metric} is undefined for a target that is 0. Use --metric rmse.")
        self.contenders = Contenders(task.problem, self.actual, self.loss)
        self.trials: list[Trial] = []
        self.notes: list[str] = []
        self.leaks: set[tuple[str, str]] = set()
        self.listeners: list[Callable[[Trial], None]] = []
        """Each is called with every trial that ends."""
        self.changed = False
        """Whether the contenders changed since this was last cleared."""
        self._forecasts: dict[Trial, list[Matrix]] = {}

    @property
    def baseline(self) -> Trial:
        return self.contenders.baseline

    def bench(self) -> Bench:
        return Bench(self.task.search, self.task.problem, self.seed, self.task.options.refit_every)

    def run_baselines(self) -> None:
        """Score them here and now, so that there is a result whatever becomes of the workers."""
        problem, bench = self.task.problem, self.bench()
        for name in ("naive",) if problem.price else ("naive", "har"):
            trial = self.begin(make_spec(name, {}, problem))
            for fold in self.folds:
                trial.score = self.add_fold(trial, bench.fold(trial.spec, fold))
        self.contenders.baseline = best = min(self.trials, key=lambda trial: trial.score)
        self.contenders.forecasts[best] = np.vstack(self._forecasts[best])
        for trial in self.trials:
            self.end(trial, "complete")

    def begin(self, spec: Spec) -> Trial:
        trial = Trial(len(self.trials), spec)
        self.trials.append(trial)
        self._forecasts[trial] = []
        return trial

    def add_fold(self, trial: Trial, result: FoldResult) -> float:
        """Record a trial's next fold, and return its score over its folds so far."""
        fold = self.folds[len(trial.fold_scores)]
        trial.pace, trial.details = result.pace, result.details
        self._forecasts[trial].append(result.forecasts)
        forecasts = np.vstack(self._forecasts[trial])
        with np.errstate(over="ignore"):  # an exploding forecast just loses
            trial.fold_scores.append(self.loss(result.forecasts, fold.actual))
            return self.loss(forecasts, self.actual[: len(forecasts)])

    def baseline_score(self, folds: int) -> float:
        origins = sum(len(fold.scored) for fold in self.folds[:folds])
        return self.loss(self.contenders.forecasts[self.baseline][:origins], self.actual[:origins])

    def end(
        self, trial: Trial, state: Literal["complete", "pruned", "failed"], reason: str = ""
    ) -> None:
        blocks = self._forecasts.pop(trial)
        if trial.spec.plugins & self.leaks and state == "complete":
            state, reason = "failed", "it uses a plugin that looks ahead"
        trial.state, trial.reason, trial.seconds = state, reason, time.time() - trial.started
        if state == "complete":
            forecasts = np.vstack(blocks)
            scores = score(forecasts, self.actual, self.contenders.forecasts[self.baseline])
            trial.score, trial.skill = getattr(scores, self.metric), scores.skill
            self.changed |= self.contenders.add(trial, forecasts)
        for listener in self.listeners:
            listener(trial)

    def drop(self, leak: Leak) -> None:
        """Void every score that the leaking plugin had a part in."""
        if (leak.role, leak.name) not in self.leaks:
            self.leaks.add((leak.role, leak.name))
            self.notes.append(f"Dropped by the leak audit: {leak}.")
        for trial in self.trials:
            if trial.state == "complete" and trial.spec.plugins & self.leaks:
                self.void(trial, str(leak))

    def void(self, trial: Trial, reason: str) -> None:
        """Turn a complete trial into a failed one. The listeners hear of it again."""
        trial.state, trial.reason, trial.score, trial.skill = "failed", reason, math.nan, math.nan
        self.contenders.forecasts.pop(trial, None)
        self.changed = True
        for listener in self.listeners:
            listener(trial)
