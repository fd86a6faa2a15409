"""A study from start to outcome: a search, or one fixed pipeline."""

from collections.abc import Callable, Sequence

import numpy as np

from lobforecast.evaluate.intervals import Intervals
from lobforecast.evaluate.spec import Spec
from lobforecast.plugin import InputError
from lobforecast.search.bench import Bench
from lobforecast.search.budget import Budget
from lobforecast.search.ensemble import Choice
from lobforecast.search.finish import finish
from lobforecast.search.ledger import Ledger
from lobforecast.search.outcome import Outcome, conclude
from lobforecast.search.space import Space
from lobforecast.search.workers import InlineWorker, Worker, reason


def run_search(
    ledger: Ledger,
    space: Space,
    workers: Sequence[Worker],
    budget: Budget,
    meanwhile: Callable[[], None],
) -> Outcome:
    for worker in workers:
        worker.load(ledger.bench())
    from lobforecast.search.loop import Search, choose  # Optuna loads while the workers start

    ledger.run_baselines()

    def warm_up() -> None:
        """Load and compile now what the last stage needs, when its seconds are not yet short."""
        steps = ledger.task.problem.steps
        Intervals(ledger.task.problem, 0.9).update(ledger.task.rows[:1], np.zeros((1, len(steps))))
        meanwhile()

    Search(ledger, space, budget, workers).run(warm_up)
    return conclude(ledger, finish(ledger, lambda: choose(ledger, budget), budget, workers))


def run_fixed(ledger: Ledger, spec: Spec, budget: Budget) -> Outcome:
    """The pipeline is the winner whatever it scores, unless it fails or looks ahead."""
    worker = InlineWorker()
    worker.load(ledger.bench())
    ledger.run_baselines()
    trial = next((each for each in ledger.trials if each.spec.key == spec.key), None)
    if trial is None:
        trial = ledger.begin(spec)
        for fold in ledger.folds:
            future = worker.submit(Bench.fold, spec, fold, budget.deadline)
            if error := future.exception():
                ledger.end(trial, "failed", reason(error))
                break
            ledger.add_fold(trial, future.result())
        else:
            ledger.end(trial, "complete")

    def choose() -> Choice:
        if trial.state == "failed":
            raise InputError(f"Cannot backtest {spec.model.name}: {trial.reason.rstrip('.')}.")
        return Choice({trial: 1.0})

    finished = finish(ledger, choose, budget, [worker])
    if trial in finished.lost:
        raise InputError(f"Cannot backtest {spec.model.name}: {finished.lost[trial].rstrip('.')}.")
    return conclude(ledger, finished)
