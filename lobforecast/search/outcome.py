"""What a finished study found."""

from dataclasses import dataclass

import numpy as np

from lobforecast.evaluate.metrics import Scores, score
from lobforecast.evaluate.task import Task
from lobforecast.evaluate.verdict import Verdict, judge
from lobforecast.plugin import Details, Matrix, Vector
from lobforecast.search.bench import FinalResult
from lobforecast.search.ensemble import blended
from lobforecast.search.finish import Finished
from lobforecast.search.ledger import Ledger
from lobforecast.search.trial import Trial


@dataclass(frozen=True)
class Member:
    trial: Trial
    weight: float
    details: Details
    """From the fit that forecast the holdout."""


@dataclass(frozen=True)
class Outcome:
    task: Task
    metric: str
    seed: int
    trials: list[Trial]
    baseline: Trial
    winner: list[Member]
    gated: bool
    validation: Scores
    holdout: Scores
    verdict: Verdict
    forecast: Matrix
    """Origins x steps, like `actual` and `reference`, which is the baseline's forecast."""
    actual: Matrix
    reference: Matrix
    next_forecast: Vector
    """From the last row, for each step."""
    notes: list[str]


def conclude(ledger: Ledger, finished: Finished) -> Outcome:
    task, baseline = ledger.task, ledger.baseline
    steps = task.problem.steps
    notes = list(ledger.notes)
    weights = dict(finished.choice.weights)
    for trial, why in finished.lost.items():
        weights[baseline] = weights.get(baseline, 0.0) + weights.pop(trial)
        notes.append(f"The baseline stands in for {trial.label} on the holdout: {why}.")

    def blend(results: dict[Trial, FinalResult], rows: slice | np.ndarray) -> Matrix:
        base = results[baseline].forecasts[rows]
        forecast = blended(base, weights, {t: results[t].forecasts[rows] for t in weights})
        if broken := int((~np.isfinite(forecast)).sum()):
            notes.append(f"{broken:,} forecasts were not finite; the baseline's stand in for them.")
        return np.where(np.isfinite(forecast), forecast, base)

    rows, origins = task.rows[task.split - 1 :], task.origins - (task.split - 1)
    forecast = blend(finished.holdout, origins)
    reference = finished.holdout[baseline].forecasts[origins]
    actual = rows.future(steps, within=rows.day)[origins]
    clean = rows.later(steps[-1:])[origins, 0] >= 0
    if not clean.all():
        notes.append(
            f"The verdict leaves out {(~clean).sum():,} of {len(clean):,} forecasts, which span a "
            "likely split or bad print. The holdout's error measures include them."
        )
    contenders = ledger.contenders
    return Outcome(
        task=task,
        metric=ledger.metric,
        seed=ledger.seed,
        trials=ledger.trials,
        baseline=baseline,
        winner=[Member(t, weight, finished.holdout[t].details) for t, weight in weights.items()],
        gated=finished.choice.gated,
        validation=score(contenders.blend(weights), ledger.actual, contenders.forecasts[baseline]),
        holdout=score(forecast, actual, reference),
        verdict=judge(forecast[clean], actual[clean], reference[clean], steps[-1]),
        forecast=forecast,
        actual=actual,
        reference=reference,
        next_forecast=blend(finished.refits, slice(-1, None))[0],
        notes=notes,
    )
