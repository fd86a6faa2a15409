"""A study's folder, which is claimed once and never overwritten."""

import json
import os
import re
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from lobforecast.data.writing import as_csv
from lobforecast.plugin import InputError
from lobforecast.search.trial import Trial
from lobforecast.store.summary import trials_frame

RUNS = Path("runs")


def slug(name: str) -> str:
    """A name that is safe as a folder's."""
    return re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "study"


def claim(out: Path | None, name: str, marker: str = "trials.csv") -> Path:
    """Create `marker` in `out`, which must be new or empty, or in a new folder under `runs/`."""
    try:
        if out is not None:
            _claim(out, marker)
            return out
        stem = f"{datetime.now():%Y%m%d-%H%M%S}-{slug(name)}"
        RUNS.mkdir(exist_ok=True)
        for copy in count(1):
            path = RUNS / (stem if copy == 1 else f"{stem}-{copy}")
            try:
                _claim(path, marker)
                break
            except InputError:
                continue
        return path
    except OSError as error:
        raise InputError(
            f"Cannot write the study to {out or RUNS}: {error.strerror}. Give another --out."
        ) from None


def _claim(path: Path, marker: str) -> None:
    taken = InputError(
        f"{path} already exists, and a study is never overwritten. Give a new --out."
    )
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise taken
    path.mkdir(parents=True, exist_ok=True)
    try:
        (path / marker).touch(exist_ok=False)  # of two commands, only one gets here
    except FileExistsError:
        raise taken from None


class Folder:
    def __init__(self, out: Path | None, name: str) -> None:
        self.path = claim(out, name)
        self._trials = self.path / "trials.csv"
        self._trials.write_text(as_csv(trials_frame([])), encoding="utf-8")

    def add_trial(self, trial: Trial) -> None:
        """Append it at once, so that a study that dies still shows what it had tried."""
        with self._trials.open("a", encoding="utf-8") as file:
            file.write(as_csv(trials_frame([trial]), header=False))

    def write(self, name: str, content: pl.DataFrame | dict[str, Any] | str) -> None:
        write(self.path / name, content)

    def release(self) -> None:
        """Give the folder up after a user's mistake, so that the same `--out` can be used again."""
        self._trials.unlink()
        self.path.rmdir()


def write(path: Path, content: pl.DataFrame | dict[str, Any] | str | bytes) -> None:
    """A frame as CSV and a dict as JSON; whole or not at all."""
    if isinstance(content, dict):
        content = (
            json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False, default=str) + "\n"
        )
    elif isinstance(content, pl.DataFrame):
        content = as_csv(content)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
