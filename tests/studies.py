"""Running a study as a process, watching it, and checking what it left."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import psutil
from markets import walk

FRAME = walk(300, autocorrelation=0.6)
PLUGINS = Path(__file__).with_name("unruly.py")
STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED"}


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


@contextmanager
def running(*arguments, **options):
    """A Python module as a process, which does not outlast the block."""
    process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options)
    try:
        yield process
    finally:
        end(process)


def end(process):
    if process.poll() is None:
        for each in [psutil.Process(process.pid), *descendants(process)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.communicate()


def tuning(folder, *more, **options):
    """`lobforecast tune` on the momentum model, with its data and study in `folder`."""
    FRAME.write_csv(folder / "prices.csv")
    command = ["tune", "--data", "prices.csv", "--plugin", PLUGINS, "--models", "momentum"]
    return running("lobforecast", *command, "--out", "study", *more, cwd=folder, **options)


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def listed_pids(folder):
    return [int(path.stem) for path in folder.glob("*.pid")]


def gone(pids):
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def logged(folder):
    """The trials in a study's log, as far as it is written."""
    path = folder / "trials.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [record for record in map(json.loads, lines) if record["kind"] == "trial"]


def assert_each_trial_stands_once(folder, count, uri=None):
    from mlflow import MlflowClient

    summary = json.loads((folder / "summary.json").read_text())
    trials = pl.read_csv(folder / "trials.csv")
    assert trials["number"].to_list() == list(range(count))
    assert sorted(record["number"] for record in logged(folder)) == list(range(count))
    settled = [str(record["parts"]) for record in logged(folder) if record["conclusive"]]
    assert len(set(settled)) == len(settled)

    client = MlflowClient(uri or summary["mlflow"]["tracking_uri"])
    parent = client.get_run(summary["mlflow"]["run_id"])
    key = parent.data.tags["lobforecast.key"]
    own = client.search_runs([parent.info.experiment_id], f"tags.`lobforecast.key` LIKE '{key}%'")
    children = [run for run in own if run.info.run_id != parent.info.run_id]
    assert parent.info.status == "FINISHED"
    assert {run.data.tags.get("mlflow.parentRunId") for run in children} == {parent.info.run_id}
    assert sorted((int(run.data.params["number"]), run.info.status) for run in children) == [
        (number, STATUS[state]) for number, state in trials.select("number", "state").rows()
    ]
