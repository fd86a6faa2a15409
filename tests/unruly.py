"""Cheap models for trying a study's processes. The file also serves as a `--plugin`."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from lobforecast.plugin import Model, Range, param


class Momentum(Model):
    """Carries on a share of the last change. It hangs once the file named by $GATE exists."""

    name = "momentum"
    share: float = param(0.2, search=Range(-1.0, 1.0))

    @classmethod
    def suits(cls, problem):
        return False

    def fit(self, history, context):
        if (gate := os.environ.get("GATE")) and Path(gate).exists():
            hang(Path(gate))
        self.last = float(history.y[-2])
        return self.forecast(history[-1:])[0]

    def forecast(self, new):
        change = np.diff(new.y, prepend=self.last)
        self.last = float(new.y[-1])
        return (new.y + self.share * change)[:, None]


class Twin(Momentum):
    name = "twin"


class Waits(Momentum):
    """After five trials, waits until the file named by $GO exists."""

    name = "waits"

    def fit(self, history, context):
        go = Path(os.environ["GO"])
        while (go.parent / "study" / "trials.csv").read_text().count("waits") >= 5:
            if go.exists():
                break
            time.sleep(0.01)
        return super().fit(history, context)


class Stuck(Momentum):
    name = "stuck"

    @classmethod
    def space(cls, problem):
        return {}

    def fit(self, history, context):
        hang(Path(os.environ["GATE"]))


class Greedy(Stuck):
    name = "greedy"

    def fit(self, history, context):
        self.hoard = np.ones(75_000_000)  # 0.6 GB
        time.sleep(600)


class Segfaults(Momentum):
    name = "segfaults"

    def fit(self, history, context):
        leave_a_child(Path(os.environ["GATE"]))
        os.kill(os.getpid(), signal.SIGSEGV)


def leave_a_child(gate):
    """Starts a process in a session of its own, and lists both beside the gate."""
    sleep = [sys.executable, "-Sc", "import time; time.sleep(600)"]
    child = subprocess.Popen(sleep, start_new_session=sys.platform == "linux")
    for pid in (child.pid, os.getpid()):
        gate.with_name(f"{pid}.pid").touch()


def hang(gate):
    leave_a_child(gate)
    time.sleep(600)
