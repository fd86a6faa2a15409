"""A study in MLflow: one run, with a nested run for every trial."""

import math
import os
import time
import uuid
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lobforecast.plugin import Details, InputError
from lobforecast.search.ledger import Ledger
from lobforecast.search.outcome import Outcome
from lobforecast.search.process import Process
from lobforecast.search.trial import Trial
from lobforecast.store.folder import RUNS
from lobforecast.store.recorder import Entry, database, record

QUIET_MLFLOW = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
_STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}


def resolve_uri(given: str | None) -> str:
    """The option, else `MLFLOW_TRACKING_URI`, else SQLite in `runs/`; files by absolute path."""
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{RUNS / 'mlflow.db'}"
    if file := database(uri):
        return f"sqlite:///{file.expanduser().resolve().as_posix()}"
    if not uri.startswith("databricks") and ("://" not in uri or uri.startswith("file:")):
        raise InputError(
            f"MLflow cannot record to '{uri}'. Give --tracking-uri a database, as in "
            "sqlite:///runs/mlflow.db, or a server, as in http://127.0.0.1:5000."
        )
    return uri


def without_password(uri: str) -> str:
    password = urlsplit(uri).password
    return uri.replace(f":{password}@", ":***@", 1) if password else uri


@cache
def _recorder(settings: tuple[tuple[str, str], ...]) -> Process:
    # Kept for later studies, since MLflow takes seconds to load.
    return Process({"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", **dict(settings), **QUIET_MLFLOW})


class Tracker:
    """Records in the background; the search never waits for it."""

    def __init__(self, uri: str, ledger: Ledger, digest: str, params: dict[str, Any]) -> None:
        self.uri = uri
        settings = tuple(
            item for item in sorted(os.environ.items()) if item[0].startswith("MLFLOW_")
        )
        self._process = _recorder(settings)
        self._calls: list[Future[tuple[str, float]]] = []
        self._done = 0
        self._seconds_each = 0.02
        self._metric = ledger.metric
        task = ledger.task
        steps = task.problem.steps
        self._task = {
            "data": task.table.name,
            "data_fingerprint": digest,
            "target": task.problem.target,
            "steps": f"1..{len(steps)}"
            if steps[-1] == len(steps) > 1
            else ",".join(map(str, steps)),
            "nowcast": bool(task.intake.known),
            "metric": ledger.metric,
            "seed": ledger.seed,
        }
        self._study = Entry(
            uri, uuid.uuid4().hex, f"{task.table.name} {task.problem.target}", time.time()
        )
        self._send(replace(self._study, params=self._task | params, tags={"kind": "study"}))

    def add_trial(self, trial: Trial) -> None:
        spec = trial.spec
        parts = {
            "model": spec.model.name,
            "features": ",".join(spec.feature_names) or "none",
            "selector": spec.selector_name,
        }
        scores = {"score": trial.score, "validation_skill": trial.skill, "seconds": trial.seconds}
        entry = Entry(
            self.uri,
            f"{self._study.key} {trial.number}",
            f"{trial.number} {spec.model.name}",
            trial.started,
            parent=self._study.key,
            params=spec.params | self._task | parts | {"number": trial.number},
            metrics=_numbers(
                {**trial.details, **scores, f"fold_{self._metric}": trial.fold_scores}
            ),
            tags={"kind": "trial", "state": trial.state}
            | _words({**trial.details, "reason": trial.reason}),
            status=_STATUS[trial.state],
            ended=trial.started + trial.seconds,
        )
        self._send(entry)

    def add_outcome(self, outcome: Outcome) -> None:
        found: Details = {}
        for member in reversed(outcome.winner):
            found |= member.details
        for part, scores in (
            ("validation", outcome.validation),
            ("holdout", outcome.holdout.scores),
        ):
            found |= {f"{part}_{name}": value for name, value in vars(scores).items()}
        verdict = outcome.holdout.verdict
        found |= {
            "p_value": math.nan if verdict.p_value is None else verdict.p_value,
            "interval_coverage": outcome.holdout.coverage.share,
            "verdict": verdict.word,
            "baseline": outcome.baseline.spec.model.name,
            "winner": " + ".join(f"{m.weight:.2f} {m.trial.label}" for m in outcome.winner),
        }
        self._send(replace(self._study, metrics=_numbers(found), tags=_words(found)))

    def end(self, status: str, folder: Path | None = None) -> None:
        self._send(replace(self._study, status=status, folder=folder))

    def backlog(self) -> float:
        """The seconds that what is queued will take."""
        while self._done < len(self._calls) and (call := self._calls[self._done]).done():
            self._done += 1
            if not call.exception():
                self._seconds_each += (call.result()[1] - self._seconds_each) / 10
        return 1.3 * self._seconds_each * (len(self._calls) - self._done)

    def flush(self, deadline: float) -> str:
        """Wait for what is queued, a server's only until the deadline. Says what went wrong."""
        patient = database(self.uri) is not None or math.isinf(deadline)
        pending = wait(self._calls, None if patient else max(0, deadline - time.time())).not_done
        errors = [error for call in self._calls if call.done() and (error := call.exception())]
        if not pending and not errors:
            return ""
        self._process.kill()
        why = " ".join(str(errors[0]).split())[:300] if errors else "it did not answer in time"
        why = why.replace(self.uri, without_password(self.uri))
        return f"MLflow at {without_password(self.uri)} is missing part of this study: {why}"

    @property
    def run_id(self) -> str | None:
        first = self._calls[0]
        return first.result()[0] if first.done() and not first.exception() else None

    def _send(self, entry: Entry) -> None:
        self._calls.append(self._process.submit(record, entry))


def _numbers(found: Details) -> dict[str, float | list[float]]:
    return {
        name: value
        for name, value in found.items()
        if isinstance(value, list) or (not isinstance(value, str) and math.isfinite(value))
    }


def _words(found: Details) -> dict[str, str]:
    return {name: value for name, value in found.items() if isinstance(value, str) and value}
