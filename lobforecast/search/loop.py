"""The search: keep every worker on a fold until the budget has only the last stage left."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace

from lobforecast.evaluate.audit import Leak
from lobforecast.evaluate.folds import LARGE
from lobforecast.search.bench import Bench, FoldResult
from lobforecast.search.budget import Budget
from lobforecast.search.ensemble import Choice
from lobforecast.search.family import Family
from lobforecast.search.ledger import Ledger
from lobforecast.search.schedule import Schedule
from lobforecast.search.space import Space
from lobforecast.search.trial import Trial
from lobforecast.search.workers import Failure, Worker, reason

_HOPELESS = 1.5  # times the baseline's score
_POLL = 0.1
_OUT_OF_TIME = "out of time"


@dataclass(frozen=True)
class _Running:
    worker: Worker
    trial: Trial
    family: Family
    key: str
    """Of the spec as it was proposed, before any window was set on it."""


def choose(ledger: Ledger, budget: Budget) -> Choice:
    """The best blend that there is still time to finish."""
    allowance = budget.final_allowance()

    def affordable(members: Iterable[Trial]) -> bool:
        return budget.final_seconds(members, ledger.task) <= allowance

    return ledger.contenders.choose(max(1, len(ledger.trials) - 1), affordable)


class Search:
    def __init__(
        self, ledger: Ledger, space: Space, budget: Budget, workers: Sequence[Worker]
    ) -> None:
        self.ledger = ledger
        self.budget = budget
        self.schedule = Schedule(space, ledger.seed, budget.timed, [t.spec for t in ledger.trials])
        self._idle = list(workers)
        self._running: dict[Future[FoldResult], _Running] = {}
        self._reserve = 0.0
        self._reserve_stands_until = 0.0

    def run(self, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` is called once the workers have their first folds."""
        try:
            self._hand_out()
            meanwhile()
            self._run()
            why = _OUT_OF_TIME
        except KeyboardInterrupt:
            why = "interrupted"
            self.ledger.notes.append("The search was interrupted; this is the best so far.")
        for running in self._running.values():
            running.worker.kill()
        for trial in self.ledger.trials:
            if trial.state == "running":
                self.ledger.end(trial, "pruned", why)
        self.ledger.notes += self.schedule.notes

    def _run(self) -> None:
        while True:
            self._hand_out()
            # A running fold gets a moment to end, since a killed worker is slow to replace.
            if not self._running or self._seconds_left() < -self.budget.slack / 4:
                return
            for future in wait(self._running, _POLL, FIRST_COMPLETED).done:
                self._collect(future)

    def _hand_out(self) -> None:
        while self._idle and len(self.ledger.trials) < self.budget.trials:
            left = self._seconds_left()
            candidate = self.schedule.next(left) if left > 0 else None
            if candidate is None:
                return
            family, spec = candidate
            self._submit(_Running(self._idle.pop(), self.ledger.begin(spec), family, spec.key))

    def _submit(self, running: _Running) -> None:
        trial = running.trial
        fold = self.ledger.folds[len(trial.fold_scores)]
        deadline = time.time() + self._seconds_left()
        self._running[running.worker.submit(Bench.trial_fold, trial.spec, fold, deadline)] = running

    def _collect(self, future: Future[FoldResult]) -> None:
        running = self._running.pop(future)
        trial, ledger = running.trial, self.ledger
        if error := future.exception():
            if isinstance(error, Leak):
                ledger.drop(error)
                self.schedule.ban(error.role, error.name)
            elif not isinstance(error, Failure):
                running.worker.kill()
            ledger.end(trial, "failed", reason(error))
        elif future.result().late:
            ledger.end(trial, "pruned", _OUT_OF_TIME)
        else:
            score = ledger.add_fold(trial, future.result())
            if len(trial.fold_scores) == len(ledger.folds):
                ledger.end(trial, "complete")
            elif why := self._why_prune(running, score):
                ledger.end(trial, "pruned", why)
            else:
                return self._submit(running)
        self.schedule.tell(running.family, running.key, trial)
        self._idle.append(running.worker)

    def _why_prune(self, running: _Running, score: float) -> str:
        trial = running.trial
        done = len(trial.fold_scores)
        if running.family.prunes(running.key, done - 1, score):
            return f"behind the median of its model after fold {done}"
        if running.family.trials and score > _HOPELESS * self.ledger.baseline_score(done):
            return f"far behind the baseline after fold {done}"
        return "" if self._fit_into_time(trial) else _OUT_OF_TIME

    def _fit_into_time(self, trial: Trial) -> bool:
        """Whether its next fold can finish; on large data, by fitting on recent rows only."""
        if not self.budget.timed or trial.pace is None:
            return True
        fold, pace = self.ledger.folds[len(trial.fold_scores)], trial.pace
        left = self._seconds_left() - pace.forecast * (fold.end - fold.cut)
        if self.ledger.task.problem.rows >= LARGE:
            affordable = int(self.budget.longest_fit / pace.fit)
            if affordable < trial.spec.fitted_rows(fold.cut):
                trial.spec = replace(trial.spec, window=max(affordable, LARGE // 2))
        return pace.fit * trial.spec.fitted_rows(fold.cut) < left

    def _seconds_left(self) -> float:
        """Until the search must stop for the present choice to be finished in time."""
        budget, began = self.budget, time.time()
        if budget.timed and self.ledger.changed and began > self._reserve_stands_until:
            self.ledger.changed = False
            members = choose(self.ledger, budget).weights
            self._reserve = budget.final_seconds(members, self.ledger.task)
            self._reserve_stands_until = began + 20 * (time.time() - began)  # 5% of the driver
        backlog = min(budget.backlog(), budget.seconds / 4)
        return budget.deadline - max(self._reserve, backlog) - time.time()
