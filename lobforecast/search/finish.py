"""The last stage: audit the chosen members, score them once on the holdout, and refit them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lobforecast.evaluate.audit import Leak
from lobforecast.search.batch import Call, run_all
from lobforecast.search.bench import Bench, FinalResult
from lobforecast.search.budget import Budget
from lobforecast.search.ensemble import Choice
from lobforecast.search.job import Mishap, reason
from lobforecast.search.ledger import Ledger
from lobforecast.search.trial import Trial
from lobforecast.search.workers import Pool

_Job = tuple[Callable[..., Any], Trial]
_OVERRUN = 10  # times its estimate that a job may take, beyond a fold's limit, before it is hung


@dataclass(frozen=True)
class Finished:
    choice: Choice
    holdout: dict[Trial, FinalResult]
    """For the baseline and each member that made it."""
    refits: dict[Trial, FinalResult]
    lost: dict[Trial, str]
    """Why each other member could not forecast the holdout."""


def finish(ledger: Ledger, choose: Callable[[], Choice], budget: Budget, pool: Pool) -> Finished:
    """The choice is settled, audit included, before any worker is given the holdout."""
    choice = _audited(ledger, choose, budget, pool)
    members = [trial for trial in choice.weights if trial is not ledger.baseline]
    members.sort(key=lambda trial: -budget.final_seconds([trial], ledger.task))
    sealed = ledger.task.holdout
    jobs: list[_Job] = [(job, trial) for job in (Bench.holdout, Bench.refit) for trial in members]
    results = _run(jobs, (pool.share(sealed),), ledger, budget, pool) if jobs else {}

    bench, baseline = ledger.bench(), ledger.baseline
    holdout = {baseline: bench.holdout(baseline.spec, sealed, budget.deadline)}
    refits = {baseline: bench.refit(baseline.spec, sealed, budget.deadline)}
    lost = {}
    for trial in members:
        scored, refit = results[Bench.holdout, trial], results[Bench.refit, trial]
        if isinstance(scored, BaseException):
            lost[trial] = reason(scored)
        elif isinstance(refit, BaseException):
            ledger.notes.append(f"{trial.label} was not refitted on the holdout: {reason(refit)}.")
            holdout[trial] = refits[trial] = scored
        else:
            holdout[trial], refits[trial] = scored, refit
    return Finished(choice, holdout, refits, lost)


def _audited(ledger: Ledger, choose: Callable[[], Choice], budget: Budget, pool: Pool) -> Choice:
    passed, choice = {ledger.baseline}, choose()
    while not passed.issuperset(choice.weights):
        pending: list[_Job] = [(Bench.audit, each) for each in choice.weights if each not in passed]
        for (_, trial), error in _run(pending, (), ledger, budget, pool).items():
            if error is None:
                passed.add(trial)
            elif isinstance(error, Leak):
                ledger.drop(error)
            elif trial.state == "complete":
                why = f"it could not be audited: {reason(error)}"
                ledger.notes.append(f"Dropped {trial.label}: {why}.")
                if isinstance(error, TimeoutError | Mishap):
                    ledger.set_aside(trial, why)
                else:
                    ledger.void(trial, why)
        # Only if one fell: the audit has used up time, so the same choice would now seem too slow.
        if not ledger.aside.keys().isdisjoint(choice.weights):
            choice = choose()
    return choice


def _run(
    jobs: list[_Job], arguments: tuple[Any, ...], ledger: Ledger, budget: Budget, pool: Pool
) -> dict[_Job, Any]:
    """Each job's result or exception. Fits are asked to settle a little before they are killed."""
    task, settle = ledger.task, budget.deadline + budget.slack / 2
    calls = [
        Call(
            method,
            (trial.spec, *arguments, settle),
            budget.patience(trial.spec, task) + _OVERRUN * budget.final_seconds([trial], task),
        )
        for method, trial in jobs
    ]
    return dict(zip(jobs, run_all(calls, pool, budget.deadline + budget.slack), strict=True))
