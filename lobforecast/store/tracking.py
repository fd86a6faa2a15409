"""A study in MLflow: one run, with a nested run for every trial.

A thread works through an outbox and tries again after a failure, so the search never waits for
MLflow, and each trial reaches it once.
"""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from lobforecast.plugin import InputError
from lobforecast.search.job import reason
from lobforecast.search.process import Process, in_background
from lobforecast.search.trial import Trial
from lobforecast.store import recorder
from lobforecast.store.entries import Entries
from lobforecast.store.folder import RUNS
from lobforecast.store.recorder import Entry, Run, database
from lobforecast.store.repeat import without_password

T = TypeVar("T")
QUIET_MLFLOW = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
# MLflow's own retry of a request that timed out would create the run a second time.
_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_PATIENCE = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
_PAUSE = 1.0  # seconds after a failure
_LAST_ATTEMPTS = 2
_SERVER_SECONDS = 3.0  # the most that a search gives up for a server to catch up
_recorders: dict[tuple[str, ...], Process] = {}
_starting = threading.Lock()


def resolve_uri(given: str | None, earlier: str | None = None) -> str:
    """The option, else `MLFLOW_TRACKING_URI`, else a resumed study's, else SQLite in `runs/`."""
    uri = given or os.environ.get("MLFLOW_TRACKING_URI") or earlier
    uri = uri or f"sqlite:///{RUNS / 'mlflow.db'}"
    if file := database(uri):
        return f"sqlite:///{file.expanduser().resolve().as_posix()}"
    if not uri.startswith("databricks") and ("://" not in uri or uri.startswith("file:")):
        raise InputError(
            f"MLflow cannot record to '{uri}'. Give --tracking-uri a database, as in "
            "sqlite:///runs/mlflow.db, or a server, as in http://127.0.0.1:5000."
        )
    if uri == earlier and "***" in uri:
        raise InputError(f"The study records to {uri}. Give --tracking-uri with its password.")
    return uri


class Tracker:
    def __init__(self, uri: str, entries: Entries, earlier: list[Trial]) -> None:
        """Of the `earlier` trials, only those that MLflow lacks are sent."""
        self.uri = uri
        self.entries = entries
        self._settings = {k: v for k, v in sorted(os.environ.items()) if k.startswith("MLFLOW_")}
        self._earlier = [entries.trial(trial) for trial in earlier]
        self._outbox = deque([entries.update(status="RUNNING")])
        self._keys = {entry.key for entry in self._earlier}
        self._runs: dict[str, Run] = {}
        self._change = threading.Condition()
        self._surveyed = self._closed = False
        self._counting = True
        self._others = 0
        self._failures = 0
        self._error = self._refusal = ""
        self._suspect: Entry | None = None
        self._seconds_each = 0.02
        in_background(self._work)

    @property
    def run_id(self) -> str | None:
        run = self._runs.get(self.entries.study.key)
        return run.id if run else None

    def add_trial(self, trial: Trial) -> None:
        self.send(self.entries.trial(trial))

    def send(self, entry: Entry) -> None:
        with self._change:
            self._outbox.append(entry)
            self._keys.add(entry.key)
            self._change.notify_all()

    def other_scorings(self, own: int, deadline: float) -> int:
        """Those of other studies on this holdout; as last heard, if MLflow does not answer now."""
        self.send(self.entries.scoring(own))
        with self._change:
            self._counting = True
        if not self._error:
            self._wait(lambda: not self._counting, min(deadline, time.time() + 20), attempts=1)
        return self._others

    def finish(self, summary: dict[str, Any], scorings: int, folder: Path) -> None:
        self.send(self.entries.outcome(summary, scorings))
        self.send(self.entries.curves(summary))
        self.send(self.entries.update(status="FINISHED"))
        self.send(self.entries.update(folder=folder.resolve()))

    def abandon(self, status: str) -> None:
        """Mark the run, if that takes only a moment. Trials not yet sent wait for a resume."""
        with self._change:
            self._earlier, self._outbox = [], deque([self.entries.update(status=status)])
            self._change.notify_all()
            self._change.wait_for(lambda: not self._outbox, 1.0 if self._surveyed else 0)

    def backlog(self) -> float:
        """The seconds that a search should leave for what is in the outbox."""
        seconds = 0.0 if self._error else 1.3 * self._seconds_each * len(self._outbox)
        return seconds if database(self.uri) else min(seconds, _SERVER_SECONDS)

    def flush(self, deadline: float) -> str:
        """Wait until MLflow has everything, or say why it has not."""
        if self._wait(lambda: not self._outbox, deadline, _LAST_ATTEMPTS):
            return self._refusal
        return self._error or "it did not answer in time"

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify_all()

    def _wait(self, done: Callable[[], bool], deadline: float, attempts: int) -> bool:
        """A local database is waited for beyond the deadline: it is only slow to start."""
        patient = database(self.uri) or math.isinf(deadline)
        with self._change:
            enough = self._failures + attempts
            self._change.wait_for(
                lambda: done() or self._failures >= enough,
                None if patient else max(0.0, deadline - time.time()),
            )
            return done()

    def _work(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._outbox or self._counting or self._closed)
                if self._closed:
                    return
            try:
                self._step()
            except Exception as error:
                with self._change:
                    self._surveyed, self._error = False, _said(error)
                    self._failures += 1
                    self._change.notify_all()
                    self._change.wait_for(lambda: self._closed, _PAUSE)
            with self._change:
                self._change.notify_all()

    def _step(self) -> None:
        if not self._surveyed:
            self._survey()
        elif self._counting:
            try:
                self._others = self._call(recorder.other_scorings, self.entries.study)
            finally:
                self._counting = False
        else:
            outbox = self._outbox
            self._deliver(outbox[0])
            self._error = ""
            outbox.popleft()

    def _survey(self) -> None:
        with self._change:
            keys, known = set(self._keys), [run.id for run in self._runs.values()]
        self._runs = self._call(recorder.survey, self.entries.study, keys, known)
        with self._change:
            lacking = [entry for entry in self._earlier if not self._has(entry)]
            self._outbox.extendleft(reversed(lacking))
            self._earlier, self._surveyed = [], True

    def _has(self, entry: Entry) -> bool:
        """A trial's status is the last thing that is set, so it vouches for the rest."""
        run = self._runs.get(entry.key)
        return (
            entry.key != self.entries.study.key and run is not None and run.status == entry.status
        )

    def _deliver(self, entry: Entry) -> None:
        if self._has(entry):
            return
        run, parent = self._runs.get(entry.key), self._runs[self.entries.study.key]
        try:
            self._runs[entry.key], seconds = self._call(recorder.record, entry, run, parent)
            self._seconds_each += (min(seconds, 5 * self._seconds_each) - self._seconds_each) / 10
        except Exception as error:
            if entry is not self._suspect:
                self._suspect = entry
                raise
            # Twice, though a survey worked in between: it must not hold up those behind it.
            self._refusal = _said(error)
            self._failures -= 1  # the first was the entry's fault too, not the store's

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        # The process is kept for later studies, since MLflow takes seconds to load.
        key = (self.uri * (not database(self.uri)), repr(self._settings))
        with _starting:
            if key not in _recorders or not _recorders[key].alive:
                settings = _PATIENCE | self._settings | _SETTINGS | QUIET_MLFLOW
                _recorders[key] = Process(recorder.__name__, settings)
        return _recorders[key].call(function, self.uri, *arguments)


def _said(error: Exception) -> str:
    return without_password(reason(error))[:300].rstrip(".")
