"""Where contestants run: their cores, and the peers' own environment."""

import os
import platform
import subprocess
import sys
import time
import venv
from dataclasses import dataclass
from pathlib import Path

PEERS = Path(__file__).parents[1] / "peers"
REQUIREMENTS = PEERS / "requirements.txt"
_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_PATIENCE = 900  # seconds, after which a contestant has failed


class Failure(Exception):
    """A contestant gave no forecasts that can be scored."""


@dataclass(frozen=True)
class Seat:
    """One contestant's place in one contest."""

    cores: tuple[int, ...]
    scratch: Path
    peers: Path

    def run(self, *command: object) -> float:
        """Run the command on these cores alone, and return its wall time."""
        pinned = ["taskset", "-c", ",".join(map(str, self.cores)), *map(str, command)]
        variables = os.environ | dict.fromkeys(_THREADS, str(len(self.cores)))
        log, began = self.scratch / "log.txt", time.perf_counter()
        with log.open("w") as output:
            code = subprocess.call(
                pinned,
                cwd=self.scratch,
                env=variables,
                stdout=output,
                stderr=output,
                timeout=_PATIENCE,
            )
        if code:
            raise Failure(f"exit status {code}: {log.read_text().strip()[-2_000:]}")
        return time.perf_counter() - began


def lanes(cores: int) -> list[tuple[int, ...]]:
    """This process's cores, in groups of so many."""
    mine = sorted(os.sched_getaffinity(0))
    return list(zip(*(mine[first::cores] for first in range(cores)), strict=False))


def install_peers(folder: Path) -> None:
    installed, python = folder / REQUIREMENTS.name, folder / "bin" / "python"
    if installed.exists() and installed.read_text() == REQUIREMENTS.read_text():
        return
    print(f"Installing the peers into {folder}", file=sys.stderr)
    if not python.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "-r", REQUIREMENTS], check=True)
    installed.write_text(REQUIREMENTS.read_text())


def pinned(package: str) -> str:
    pins = dict(line.split("==") for line in REQUIREMENTS.read_text().splitlines() if "==" in line)
    return f"{package} {pins[package]}"


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, Python {platform.python_version()}"
