"""Finished runs, written straight into the tables of MLflow's SQLite store in one transaction.

MLflow has no call that adds several runs. Through its client one run takes four transactions and
more CPU than all the rest of a cheap trial. The rows are those that the client would write, and
whatever is out of the ordinary, in a run or in the tables, is left to the client.
"""

import math
import re
import sqlite3
import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_METRIC = "run_uuid key value timestamp step is_nan"
_COLUMNS = {
    "runs": "run_uuid name status start_time end_time artifact_uri experiment_id lifecycle_stage "
    "user_id source_type source_name source_version entry_point_name deleted_time",
    "params": "run_uuid key value",
    "tags": "run_uuid key value",
    "metrics": _METRIC,
    "latest_metrics": _METRIC,
}
_UNTOLD = ("active", "unknown", "UNKNOWN", "", "", "", None)  # from lifecycle_stage on
_PLAIN_NAME = re.compile(r"\w[\w.\- ]*")
_BUSY_SECONDS = 20  # as MLflow waits


@dataclass(frozen=True)
class Whole:
    """A run that has ended. Times are milliseconds since 1970."""

    name: str
    status: str
    started: int
    ended: int
    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[str, list[float]]
    """A value for each step."""

    @property
    def ordinary(self) -> bool:
        names = (*self.params, *self.tags, *self.metrics)
        finite = all(all(map(math.isfinite, values)) for values in self.metrics.values())
        return finite and all(map(_PLAIN_NAME.fullmatch, names))


def insert(file: Path, experiment: str, runs: Sequence[Whole]) -> list[str]:
    """The ids of all the runs; or none, with nothing written, if the tables are unfamiliar."""
    address = f"{file.as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, _BUSY_SECONDS, uri=True)) as store, store:
        for table, columns in _COLUMNS.items():
            found = store.execute("SELECT name FROM pragma_table_info(?)", [table])
            if {name for (name,) in found} != set(columns.split()):
                return []
        folder = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
        (artifacts,) = store.execute(folder, [experiment]).fetchone()
        ids = [uuid.uuid4().hex for _ in runs]
        for id_, run in zip(ids, runs, strict=True):
            for table, rows in _rows(run, experiment, f"{artifacts}/{id_}/artifacts").items():
                names = _COLUMNS[table].split()
                slots = f"({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
                store.executemany(f"INSERT INTO {table} {slots}", [(id_, *row) for row in rows])
    return ids


def _rows(run: Whole, experiment: str, artifacts: str) -> dict[str, list[tuple[Any, ...]]]:
    """By table, without the run's id."""
    curves = [
        [(name, value, run.ended, step, False) for step, value in enumerate(values)]
        for name, values in run.metrics.items()
    ]
    return {
        "runs": [(run.name, run.status, run.started, run.ended, artifacts, experiment, *_UNTOLD)],
        "params": list(run.params.items()),
        "tags": list((run.tags | {"mlflow.runName": run.name}).items()),
        "metrics": [point for curve in curves for point in curve],
        "latest_metrics": [curve[-1] for curve in curves if curve],
    }
