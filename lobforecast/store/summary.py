"""A study's outcome as the contents of its three files."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from lobforecast.evaluate.metrics import score
from lobforecast.plugin import Table
from lobforecast.search.outcome import Member, Outcome
from lobforecast.search.trial import Trial

FORMAT = 1
_TRIAL_COLUMNS = {
    "number": pl.Int64,
    "state": pl.String,
    "model": pl.String,
    "features": pl.String,
    "selector": pl.String,
    "score": pl.Float64,
    "seconds": pl.Float64,
    "reason": pl.String,
}


def fingerprint(table: Table) -> str:
    """The same for the same cleaned values, whatever file or frame they came from."""
    digest = hashlib.sha256()
    for name in sorted(table.frame.columns):
        values = table.frame[name].to_numpy()
        digest.update(name.encode())
        digest.update(values.astype("datetime64[ns]" if name == "time" else float).tobytes())
    return digest.hexdigest()[:32]


def summarise(outcome: Outcome, digest: str) -> dict[str, Any]:
    task, problem = outcome.task, outcome.task.problem
    by_step = zip(
        problem.steps, outcome.forecast.T, outcome.actual.T, outcome.reference.T, strict=True
    )
    states = [trial.state for trial in outcome.trials]
    summary = {
        "format": FORMAT,
        "data": {"name": task.table.name, "kind": task.table.kind, "fingerprint": digest},
        "rows": task.table.frame.height,
        "holdout_rows": len(task.rows) - task.split,
        "origins": len(outcome.actual),
        "target": problem.target,
        "steps": list(problem.steps),
        "metric": outcome.metric,
        "seed": outcome.seed,
        "baseline": outcome.baseline.spec.model.name,
        "winner": [_member(member) for member in outcome.winner],
        "validation": asdict(outcome.validation),
        "holdout": asdict(outcome.holdout),
        "holdout_by_step": [{"step": step, **asdict(score(*sides))} for step, *sides in by_step],
        "verdict": outcome.verdict.word,
        "p_value": outcome.verdict.p_value,
        "last_value": float(task.rows.target[-1]),
        "next_forecast": outcome.next_forecast.tolist(),
        "trials": {state: states.count(state) for state in ("complete", "pruned", "failed")},
        "notes": [*task.table.notes, *task.notes, *outcome.notes],
    }
    return _without_nan(summary)


def holdout_frame(outcome: Outcome) -> pl.DataFrame:
    task = outcome.task
    steps = task.problem.steps
    rows = np.repeat(task.positions[task.origins], len(steps))
    frame = task.table.frame
    return pl.DataFrame(
        {
            "row": rows,
            "time": frame["time"].gather(rows) if "time" in frame.columns else None,
            "step": np.tile(steps, len(outcome.actual)),
            "forecast": outcome.forecast.ravel(),
            "actual": outcome.actual.ravel(),
            "baseline": outcome.reference.ravel(),
        }
    )


def trials_frame(trials: Iterable[Trial]) -> pl.DataFrame:
    rows = [
        (
            trial.number,
            trial.state,
            trial.spec.model.name,
            ",".join(trial.spec.feature_names) or None,
            trial.spec.selector_name,
            _without_nan(trial.score),
            round(trial.seconds, 4),
            trial.reason or None,
        )
        for trial in trials
    ]
    return pl.DataFrame(rows, schema=_TRIAL_COLUMNS, orient="row")


def _member(member: Member) -> dict[str, Any]:
    spec = member.trial.spec
    found = {name: value for name, value in member.details.items() if not isinstance(value, list)}
    return found | {
        "model": spec.model.name,
        "features": spec.feature_names,
        "selector": spec.selector_name,
        "params": spec.params,
        "weight": member.weight,
        "trial": member.trial.number,
    }


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_nan(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
