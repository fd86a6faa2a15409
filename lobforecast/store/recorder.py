"""The calls to MLflow. They run in a process of their own, which `tracking` starts."""

import logging
import re
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from lobforecast.store.pyfunc import log_winner

EXPERIMENT = "lobforecast"
_LONGEST_VALUE = 6_000


@dataclass(frozen=True)
class Entry:
    """What to add to a run, which is created if its `key` is new."""

    uri: str
    key: str
    name: str
    started: float
    parent: str | None = None
    """The parent's key."""
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float | list[float]] = field(default_factory=dict)
    tags: dict[str, Any] = field(default_factory=dict)
    folder: Path | None = None
    """A finished study's, whose report and model become artifacts."""
    status: str | None = None
    ended: float | None = None


_run_ids: dict[str, str] = {}


def record(entry: Entry) -> tuple[str, float]:
    """The run's id, and the seconds that recording took."""
    from mlflow.entities import Metric, Param, RunTag

    client, experiment = _connect(entry.uri)
    began = time.perf_counter()
    tags = _texts(entry.tags)
    if entry.key not in _run_ids:
        if entry.parent is not None:
            tags["mlflow.parentRunId"] = _run_ids[entry.parent]
        run = client.create_run(experiment, int(entry.started * 1000), tags, entry.name)
        _run_ids[entry.key], tags = run.info.run_id, {}
    run_id, ended = _run_ids[entry.key], int((entry.ended or time.time()) * 1000)
    client.log_batch(
        run_id,
        metrics=[
            Metric(_key(name), float(value), ended, step)
            for name, values in entry.metrics.items()
            for step, value in enumerate(values if isinstance(values, list) else [values])
        ],
        params=[Param(*pair) for pair in _texts(entry.params).items()],
        tags=[RunTag(*pair) for pair in tags.items()],
    )
    if entry.folder:
        for name in ("report.html", "trials.csv"):
            client.log_artifact(run_id, str(entry.folder / name))
        if (entry.folder / "model").exists():
            log_winner(client, run_id, entry.folder / "model")
    if entry.status:
        client.set_terminated(run_id, entry.status, ended)
    return run_id, time.perf_counter() - began


def database(uri: str) -> Path | None:
    """The file behind a SQLite URI."""
    return Path(uri.removeprefix("sqlite:///")) if uri.startswith("sqlite:///") else None


@cache
def _connect(uri: str) -> tuple[Any, str]:
    from filelock import FileLock
    from mlflow import MlflowClient

    logging.disable(logging.WARNING)  # schema creation narrates itself
    if (file := database(uri)) is None:
        client = MlflowClient(uri)
        return client, _experiment(client, None)
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{file}.lock"):  # MLflow does not lock the creation of its schema
        client = MlflowClient(uri)
        return client, _experiment(client, (file.parent / "artifacts").as_uri())


def _experiment(client: Any, artifacts: str | None) -> str:
    found = client.get_experiment_by_name(EXPERIMENT)
    if found is None:
        return client.create_experiment(EXPERIMENT, artifacts)
    if found.lifecycle_stage == "deleted":
        client.restore_experiment(found.experiment_id)
    return found.experiment_id


def _texts(values: dict[str, Any]) -> dict[str, str]:
    return {_key(name): str(value)[:_LONGEST_VALUE] for name, value in values.items()}


def _key(name: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", name)[:250]
