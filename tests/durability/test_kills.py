"""The command is killed, interrupted and starved of disk, as a process of its own."""

import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest
from studies import (
    FRAME,
    assert_each_trial_stands_once,
    descendants,
    gone,
    listed_pids,
    logged,
    running,
    tuning,
    until,
)
from unruly import Momentum

import lobforecast

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def resume(folder, trials):
    options = {"models": [Momentum], "jobs": 1, "quiet": True}
    return lobforecast.tune(FRAME, trials=trials, out=folder / "study", resume=True, **options)


def runs_in(folder):
    with suppress(sqlite3.Error):
        uri = f"file:{folder}/runs/mlflow.db?mode=ro"
        with closing(sqlite3.connect(uri, uri=True, timeout=0)) as database:
            return database.execute("SELECT count(*) FROM runs").fetchone()[0]
    return 0


def test_a_study_killed_at_random_moments_loses_and_repeats_nothing(tmp_path):
    draw, study, trials = random.Random(0), tmp_path / "study", 0
    moments = [
        lambda before: (study / "trials.jsonl").exists(),
        lambda before: len(logged(study)) > before[0],
        lambda before: (tmp_path / "runs" / "mlflow.db.lock").exists(),
        lambda before: len(logged(study)) > before[0] + 2,
        lambda before: runs_in(tmp_path) > before[1] + 2,
        lambda before: len(logged(study)) > before[0],
        lambda before: (study / "holdout.csv").exists(),
        lambda before: len(logged(study)) > before[0] + 4,
        lambda before: runs_in(tmp_path) > before[1] + 2,
    ]
    for turn, moment in enumerate(moments):
        kept, trials = logged(study), trials + 8
        before = len(kept), runs_in(tmp_path)
        with tuning(tmp_path, "--trials", trials, "--jobs", 2, "--resume", "--quiet") as process:
            until(lambda: moment(before) or process.poll() is not None)  # noqa: B023
            time.sleep(draw.uniform(0, 0.05))  # to land anywhere within a record
            family = [each.pid for each in descendants(process)] if process.poll() is None else []
            process.send_signal(signal.SIGTERM if turn % 4 == 3 else signal.SIGKILL)
            assert process.wait(60) in (0, -signal.SIGKILL, -signal.SIGTERM, 128 + signal.SIGTERM)
        until(lambda: gone(family))  # noqa: B023
        assert json.dumps(logged(study)[: len(kept)]) == json.dumps(kept)
    winner = resume(tmp_path, trials).summary["winner"]
    assert sum(each["weight"] for each in winner if each["model"] == "momentum") > 0.5
    assert_each_trial_stands_once(study, trials)


def stuck(tmp_path, process):
    """Let a few trials end, then hang the next."""
    until(lambda: len(logged(tmp_path / "study")) >= 5 or process.poll() is not None)
    (tmp_path / "gate").touch()
    until(lambda: len(listed_pids(tmp_path)) >= 2)
    return [each.pid for each in descendants(process)]


@pytest.fixture
def endless(tmp_path, shared_store):
    """A study in a process group of its own, as under a terminal."""
    environment = os.environ | {"GATE": str(tmp_path / "gate"), "TMPDIR": str(tmp_path)}
    arguments = ("--trials", 100_000, "--jobs", 1, "--tracking-uri", shared_store)
    ctrl_c_works = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    options = {"env": environment, "start_new_session": True, "preexec_fn": ctrl_c_works}
    with tuning(tmp_path, *arguments, **options, **PIPES) as process:
        yield process


@pytest.fixture
def shared_store():
    return f"sqlite:///{os.path.abspath('runs/mlflow.db')}"  # noqa: PTH100


def test_the_first_ctrl_c_delivers_the_best_so_far(tmp_path, endless):
    family = stuck(tmp_path, endless)
    (tmp_path / "gate").unlink()
    with pytest.raises(lobforecast.InputError, match="Another command is at work"):
        resume(tmp_path, 10)
    os.killpg(endless.pid, signal.SIGINT)
    out, err = endless.communicate(timeout=180)
    assert endless.returncode == 0 and gone(family)
    assert "momentum" in out and "interrupted" in err and "Traceback" not in err
    assert (tmp_path / "study" / "model" / "model.json").exists()
    assert_each_trial_stands_once(tmp_path / "study", len(logged(tmp_path / "study")))


def test_the_second_ctrl_c_quits_at_once(tmp_path, endless):
    stuck(tmp_path, endless)
    os.killpg(endless.pid, signal.SIGINT)
    until(lambda: len(listed_pids(tmp_path)) >= 4)  # now the last stage hangs
    family = [each.pid for each in descendants(endless)]
    os.killpg(endless.pid, signal.SIGINT)
    _, err = endless.communicate(timeout=60)
    assert endless.returncode == 130 and "Traceback" not in err
    assert gone(family) and not (tmp_path / "study" / "summary.json").exists()


def test_nothing_outlives_a_killed_command(tmp_path, endless):
    family = stuck(tmp_path, endless)
    assert set(listed_pids(tmp_path)) < set(family) and list(tmp_path.glob("lobforecast-*"))
    endless.kill()
    until(lambda: gone(family))
    assert not list(tmp_path.glob("lobforecast-*"))


def test_a_full_disk_stops_the_study_with_a_message_and_it_resumes(tmp_path, shared_store):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    arguments = ("--trials", 100, "--jobs", 1, "--tracking-uri", "sqlite:///lost.db", "--quiet")
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    with tuning(tmp_path, *arguments, preexec_fn=small_files, env=environment, **PIPES) as process:
        _, err = process.communicate(timeout=180)
    assert process.returncode == 2 and "Traceback" not in err
    assert "Cannot write" in err and "--resume" in err
    assert not (tmp_path / "study" / "trials.jsonl").read_bytes().endswith(b"\n")
    trials = len(logged(tmp_path / "study")) + 3
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", shared_store)
        resume(tmp_path, trials)
    assert_each_trial_stands_once(tmp_path / "study", trials)


def test_two_studies_share_a_store_from_its_creation(tmp_path):
    FRAME.write_csv(tmp_path / "prices.csv")
    command = ("lobforecast", "backtest", "--data", "prices.csv", "--model", "drift", "--quiet")
    with (
        running(*command, "--out", "a", cwd=tmp_path) as one,
        running(*command, "--out", "b", cwd=tmp_path) as other,
    ):
        assert (one.wait(180), other.wait(180)) == (0, 0)
    for name in "ab":
        assert_each_trial_stands_once(tmp_path / name, 2)
