"""Time reading a clean quote file, side by side with a bare polars.read_csv.

Usage: python benchmarks/reading.py [ROWS ...]
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from lobforecast.data import read

REPEATS = 7


def write_quotes(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    cents = 50_000 + rng.integers(-1, 2, rows).cumsum()
    gaps = rng.integers(1, 40_000, rows).cumsum().astype("timedelta64[us]")
    quotes = {
        "time": np.datetime64("2024-01-02T09:30") + gaps,
        "bid": cents / 100,
        "bid_size": rng.integers(1, 50, rows) * 100,
        "ask": (cents + rng.integers(1, 4, rows)) / 100,
        "ask_size": rng.integers(1, 50, rows) * 100,
    }
    pl.DataFrame(quotes).write_csv(path)


def median_seconds(*calls: Callable[[], object]) -> list[float]:
    """The calls take turns, so that all meet the same load. The first round only warms up."""
    rounds = []
    for _ in range(REPEATS + 1):
        seconds = []
        for call in calls:
            started = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - started)
        rounds.append(seconds)
    return [statistics.median(each) for each in zip(*rounds[1:], strict=True)]


def main(sizes: list[int]) -> None:
    print(f"{'rows':>12} {'polars s':>9} {'read s':>9} {'ratio':>6}")
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "quotes.csv"
            write_quotes(path, rows)
            bare, ours = median_seconds(
                partial(pl.read_csv, path, try_parse_dates=True), partial(read, path)
            )
        print(f"{rows:>12,} {bare:>9.3f} {ours:>9.3f} {ours / bare:>6.2f}")


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [1_000_000, 10_000_000])
