"""A study from start to outcome: a search, or one fixed pipeline."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from lobforecast.evaluate.intervals import Intervals
from lobforecast.evaluate.spec import Spec
from lobforecast.plugin import InputError
from lobforecast.search.batch import Call, run_all
from lobforecast.search.bench import Bench
from lobforecast.search.budget import Budget
from lobforecast.search.ensemble import Choice
from lobforecast.search.finish import finish
from lobforecast.search.job import reason
from lobforecast.search.ledger import Ledger
from lobforecast.search.outcome import Outcome, conclude
from lobforecast.search.space import Space
from lobforecast.search.trial import Trial
from lobforecast.search.workers import InlinePool, Pool


def run_search(
    ledger: Ledger, space: Space, pool: Pool, budget: Budget, meanwhile: Callable[[], None]
) -> Outcome:
    pool.load(ledger.bench())
    from lobforecast.search.loop import Search, choose  # Optuna loads while the workers start

    ledger.run_baselines()

    def warm_up() -> None:
        """Load and compile now what the last stage needs, when its seconds are not yet short."""
        steps = ledger.task.problem.steps
        Intervals(ledger.task.problem, 0.9).update(ledger.task.rows[:1], np.zeros((1, len(steps))))
        meanwhile()

    Search(ledger, space, budget, pool).run(warm_up)
    budget = replace(budget, jobs=len(pool.workers()))
    allowance = budget.final_allowance()
    finished = finish(ledger, lambda: choose(ledger, budget), budget, pool)
    ledger.notes += _sacrifices(ledger, finished.choice, budget, allowance)
    return conclude(ledger, finished)


def _sacrifices(ledger: Ledger, choice: Choice, budget: Budget, allowance: float) -> Iterator[str]:
    """What the winner gave up in order to keep to the time."""
    for trial in choice.weights:
        if (window := trial.spec.window) != trial.asked_window:
            yield f"To keep to --time, {trial.label} learns from the last {window:,} rows only."
    best = min(ledger.contenders.forecasts, key=lambda trial: trial.score)
    needed = budget.final_seconds([best], ledger.task)
    if best is not ledger.baseline and best not in choice.weights and needed > allowance:
        yield (
            f"{best.label} led on validation, but needs about {math.ceil(needed):,} s for the "
            "holdout, which --time did not leave. --resume with a longer --time lets it compete."
        )


def run_fixed(ledger: Ledger, spec: Spec, budget: Budget, pool: Pool | None = None) -> Outcome:
    """The pipeline is the winner whatever it scores, unless it fails or looks ahead."""
    pool = pool or InlinePool()
    pool.load(ledger.bench())
    ledger.run_baselines()
    trial = ledger.find(spec) or _validated(ledger, spec, budget, pool)

    def refused(why: str) -> InputError:
        return InputError(f"Cannot backtest {spec.model.name}: {why.rstrip('.')}.")

    def choose() -> Choice:
        if why := ledger.aside.get(trial, trial.reason):
            raise refused(why)
        return Choice({trial: 1.0})

    finished = finish(ledger, choose, budget, pool)
    if trial in finished.lost:
        raise refused(finished.lost[trial])
    return conclude(ledger, finished)


def _validated(ledger: Ledger, spec: Spec, budget: Budget, pool: Pool) -> Trial:
    trial = ledger.begin(spec)
    calls = [Call(Bench.fold, (spec, fold, budget.deadline), math.inf) for fold in ledger.folds]
    for result in run_all(calls, pool, math.inf):
        if isinstance(result, BaseException):
            ledger.end(trial, "failed", reason(result))
            return trial
        ledger.add_fold(trial, result)
    ledger.end(trial, "complete")
    return trial
