"""What a finished study found."""

import copy
from dataclasses import dataclass

import numpy as np

from lobforecast.evaluate.assessment import Assessment, assess
from lobforecast.evaluate.block import Block
from lobforecast.evaluate.intervals import Intervals
from lobforecast.evaluate.metrics import Scores, score
from lobforecast.evaluate.predictor import Predictor, blended
from lobforecast.evaluate.task import Task
from lobforecast.evaluate.timetable import Timetable
from lobforecast.plugin import Details, Matrix, State
from lobforecast.search.bench import FinalResult
from lobforecast.search.finish import Finished
from lobforecast.search.ledger import Ledger
from lobforecast.search.trial import Trial


@dataclass(frozen=True)
class Member:
    trial: Trial
    weight: float
    details: Details
    """From the fit that forecast the holdout."""
    importance: dict[str, float]
    """Each feature column's share, largest first; empty where the model cannot tell."""


@dataclass(frozen=True)
class Outcome:
    task: Task
    metric: str
    seed: int
    trials: list[Trial]
    baseline: Trial
    winner: list[Member]
    validation: Scores
    holdout: Assessment
    predictor: Predictor
    """Stands after the last row. Its pipelines are in `states`, so that the driver builds none."""
    states: list[State] | None
    """None if one of them cannot be exported."""
    notes: list[str]


def conclude(ledger: Ledger, finished: Finished) -> Outcome:
    task, baseline, contenders = ledger.task, ledger.baseline, ledger.contenders
    notes, scored = list(ledger.notes), finished.holdout
    weights = dict(finished.choice.weights)
    for trial, why in finished.lost.items():
        weights[baseline] = weights.get(baseline, 0.0) + weights.pop(trial)
        notes.append(f"The baseline stands in for {trial.label} on the holdout: {why}.")
    members = [trial for trial in weights if trial is not baseline]
    validation = contenders.blend(weights)
    predictor = _predictor(ledger, validation, [weights[trial] for trial in members])

    def blend(results: dict[Trial, FinalResult], rows: slice) -> tuple[Matrix, Matrix]:
        base, *others = (results[trial].forecasts[rows] for trial in (baseline, *members))
        if broken := sum(int((~np.isfinite(each)).sum()) for each in others):
            notes.append(f"{broken:,} forecasts were not finite; the baseline's stand in for them.")
        return blended(base, predictor.weights, others), base

    taken = task.taken[task.split - 1 : task.settled]
    forecast, base = blend(scored, slice(None))
    if task.settled == len(task.rows):  # then the last row's forecast is not scored, but the next
        forecast[-1:], base[-1:] = blend(finished.refits, slice(-1, None))
    issued = predictor.issue(
        taken, forecast, base, predictor.intervals.update(taken.rows, forecast)
    )
    holdout = assess(task.problem, task.taken[task.split - 1 :], issued)

    states = [finished.refits[trial].state for trial in (baseline, *members)]
    notes += [f"The model is not saved. {state}" for state in states if isinstance(state, str)]
    exported = [state for state in states if isinstance(state, State)]
    return Outcome(
        task=task,
        metric=ledger.metric,
        seed=ledger.seed,
        trials=ledger.trials,
        baseline=baseline,
        winner=[Member(t, w, scored[t].details, scored[t].importance) for t, w in weights.items()],
        validation=score(validation, ledger.actual, contenders.forecasts[baseline]),
        holdout=holdout,
        predictor=predictor,
        states=exported if len(exported) == len(states) else None,
        notes=[*notes, *holdout.notes],
    )


def _predictor(ledger: Ledger, validation: Matrix, weights: list[float]) -> Predictor:
    """With intervals calibrated on the validation errors, up to the holdout's first origin."""
    task, first = ledger.task, ledger.folds[0].cut - 1
    rows = task.search[first:-1]
    forecasts = np.full((len(rows), len(task.problem.steps)), np.nan)
    forecasts[np.concatenate([f.cut - 1 - first + f.scored for f in ledger.folds])] = validation
    intervals = Intervals(task.problem, task.options.level)
    intervals.update(rows, forecasts)
    frame = task.table.frame
    last = Block.of(frame.tail(2))
    return Predictor(
        problem=task.problem,
        reads=task.reads,
        join=task.join,
        intake=copy.deepcopy(task.intake),
        intervals=intervals,
        timetable=Timetable(task.rows, task.problem, frame.schema.get("time")),
        weights=weights,
        pipelines=[],
        last_time=None if last.time is None else last.time[np.isfinite(last.price)][-1],
    )
