"""The last stage: audit the chosen members, score them once on the holdout, and refit them."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any

from lobforecast.evaluate.audit import Leak
from lobforecast.search.bench import Bench, FinalResult
from lobforecast.search.budget import Budget
from lobforecast.search.ensemble import Choice
from lobforecast.search.ledger import Ledger
from lobforecast.search.trial import Trial
from lobforecast.search.workers import Failure, Worker, reason

_Job = tuple[Callable[..., Any], Trial]


@dataclass(frozen=True)
class Finished:
    choice: Choice
    holdout: dict[Trial, FinalResult]
    """For the baseline and each member that made it."""
    refits: dict[Trial, FinalResult]
    lost: dict[Trial, str]
    """Why each other member could not forecast the holdout."""


def finish(
    ledger: Ledger, choose: Callable[[], Choice], budget: Budget, workers: Sequence[Worker]
) -> Finished:
    """The choice is settled, audit included, before any worker is given the holdout."""
    choice = _audited(ledger, choose, budget, workers)
    members = [trial for trial in choice.weights if trial is not ledger.baseline]
    members.sort(key=lambda trial: -budget.final_seconds([trial], ledger.task))
    sealed = ledger.task.holdout
    jobs: list[_Job] = [(job, trial) for job in (Bench.holdout, Bench.refit) for trial in members]
    results = _run(jobs, (sealed,), budget, workers)

    bench, baseline = ledger.bench(), ledger.baseline
    holdout = {baseline: bench.holdout(baseline.spec, sealed, budget.deadline)}
    refits = {baseline: bench.refit(baseline.spec, sealed, budget.deadline)}
    lost = {}
    for trial in members:
        scored, refit = results[Bench.holdout, trial], results[Bench.refit, trial]
        if isinstance(scored, BaseException):
            lost[trial] = _why(scored)
        elif isinstance(refit, BaseException):
            ledger.notes.append(f"{trial.label} was not refitted on the holdout: {_why(refit)}.")
            holdout[trial] = refits[trial] = scored
        else:
            holdout[trial], refits[trial] = scored, refit
    return Finished(choice, holdout, refits, lost)


def _audited(
    ledger: Ledger, choose: Callable[[], Choice], budget: Budget, workers: Sequence[Worker]
) -> Choice:
    passed = {ledger.baseline}
    while not passed.issuperset((choice := choose()).weights):
        pending = [trial for trial in choice.weights if trial not in passed]
        results = _run([(Bench.audit, trial) for trial in pending], (), budget, workers)
        for (_, trial), error in results.items():
            if error is None:
                passed.add(trial)
            elif isinstance(error, Leak):
                ledger.drop(error)
            elif trial.state == "complete":
                why = f"it could not be audited: {_why(error)}"
                ledger.notes.append(f"Dropped {trial.label}: {why}.")
                ledger.void(trial, why)
    return choice


def _why(error: BaseException) -> str:
    return "the time ran out" if isinstance(error, TimeoutError) else reason(error)


def _run(
    jobs: list[_Job], arguments: tuple[Any, ...], budget: Budget, workers: Sequence[Worker]
) -> dict[_Job, Any]:
    """Each job's result or exception. Fits are asked to settle a little before they are killed."""
    settle, stop = budget.deadline + budget.slack / 2, budget.deadline + budget.slack
    results: dict[_Job, Any] = dict.fromkeys(jobs, TimeoutError())
    waiting, idle = deque(jobs), list(workers)
    running: dict[Future[Any], tuple[Worker, _Job]] = {}
    while (waiting or running) and time.time() < stop:
        while waiting and idle:
            worker, (method, trial) = idle.pop(), waiting.popleft()
            running[worker.submit(method, trial.spec, *arguments, settle)] = worker, (method, trial)
        for future in wait(running, 0.1, FIRST_COMPLETED).done:
            worker, job = running.pop(future)
            error = future.exception()
            results[job] = error or future.result()
            if error and not isinstance(error, Failure | Leak):
                worker.kill()
            idle.append(worker)
    for worker, _ in running.values():
        worker.kill()
    return results
