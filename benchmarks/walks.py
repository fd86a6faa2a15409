"""Is a study fooled by random walks, and does it find a planted pattern?

Usage: python benchmarks/walks.py [--seconds 10]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import lobforecast

ROWS = 1_000


def walk(name, seed, autocorrelation):
    returns = np.random.default_rng(seed).normal(0, 0.01, ROWS)
    for row in range(1, ROWS):
        returns[row] += autocorrelation * returns[row - 1]
    days = np.busday_offset("2020-01-01", np.arange(ROWS))
    return pl.DataFrame({"ticker": name, "date": days, "close": 100 * np.exp(returns.cumsum())})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for each series")
    seconds = parser.parse_args().seconds
    frames = [walk(f"walk {seed}", seed, 0) for seed in range(10)] + [walk("planted", 10, 0.4)]
    with tempfile.TemporaryDirectory() as scratch:
        studies = lobforecast.tune(
            pl.concat(frames),
            time=seconds * len(frames),
            out=Path(scratch, "studies"),
            tracking_uri=f"sqlite:///{scratch}/mlflow.db",
            quiet=True,
        )
    ratios = {
        name: (1 - s.summary["holdout"]["skill"]) ** 0.5 for name, s in studies.series.items()
    }
    for name, study in studies.series.items():
        print(f"{name:<8} {study.trials.height:5} trials  {ratios[name]:.4f}  {study.verdict}")
    ratios.pop("planted")
    print(f"mean RMSE over no-change's on the walks: {np.mean(list(ratios.values())):.4f}")


if __name__ == "__main__":
    main()
