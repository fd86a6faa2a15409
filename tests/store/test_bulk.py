"""Trials that are written straight into SQLite, beside those that MLflow's client writes."""

import logging
import math
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from lobforecast.store import recorder
from lobforecast.store.recorder import Entry

TRIAL = Entry(
    "trial",
    "ridge #3 on 'a'; close",
    1_700_000_000.25,
    params={"alpha": 0.5, "lags.count": 3, "grammar": "x" * 7_000, "odd/name": None},
    metrics={"score": 1.5, "fold_rmse": [2.0, -1.0, 1.25], "labels": 7, "none": []},
    tags={"kind": "trial", "reason": "it's naïve"},
    status="KILLED",
    ended=1_700_000_001.5,
)


@pytest.fixture
def store(tmp_path):
    uri = f"sqlite:///{tmp_path / 'a #1' / 'mlflow.db'}"
    parent = recorder.survey(uri, Entry("study", "study", 1.0), [], [])["study"]
    with closing(sqlite3.connect(recorder.database(uri), isolation_level=None)) as connection:
        yield uri, parent, connection
    logging.disable(logging.NOTSET)  # the recorder expects a process of its own


def rows_of(connection, run):
    """Each row of any table that mentions the run, without its id."""
    lines = (line for line in connection.iterdump() if run.id in line)
    return sorted(line.replace(run.id, "RUN") for line in lines)


def test_the_rows_are_those_that_the_client_writes(store):
    uri, parent, connection = store
    (first, second), _ = recorder.record(uri, [TRIAL, TRIAL], None, parent)
    reference = recorder._record(uri, TRIAL, None, parent)
    assert len(rows_of(connection, reference)) == 1 + 4 + 5 + 5 + 3
    assert rows_of(connection, first) == rows_of(connection, reference)
    assert first.id != second.id and first.status == reference.status


def test_an_unusual_trial_or_table_is_left_to_the_client(store):
    uri, parent, connection = store
    diverged = replace(TRIAL, metrics={"loss": [1.0, math.nan]})
    assert len(recorder.record(uri, [TRIAL, TRIAL, diverged, TRIAL], None, parent)[0]) == 2
    (run,), _ = recorder.record(uri, [diverged, TRIAL], None, parent)
    latest = "SELECT is_nan FROM latest_metrics WHERE run_uuid = ?"
    assert connection.execute(latest, [run.id]).fetchall() == [(1,)]

    connection.execute("ALTER TABLE params ADD COLUMN novelty TEXT")
    (run,), _ = recorder.record(uri, [TRIAL, TRIAL], None, parent)
    assert len(rows_of(connection, run)) == 18
