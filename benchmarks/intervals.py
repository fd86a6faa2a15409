"""Coverage and width of the 90% intervals, beside intervals from the baseline's errors.

    python benchmarks/intervals.py FILE... [--target T] [--start DATE] [--trials N]

The baseline gets the same calibration through `backtest`. Its half-widths are then scaled by the
one factor that gives it exactly the winner's coverage on the holdout, and the mean widths compared.
The last column does the same for a constant half-width.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import lobforecast


def compare(table, target, trials, scratch):
    common = {"target": target, "quiet": True, "tracking_uri": f"sqlite:///{scratch}/mlflow.db"}
    out = Path(scratch, table.name)
    study = lobforecast.tune(table, trials=trials, out=out / "tuned", **common)
    base = lobforecast.backtest(
        table, study.summary["baseline"], out=out / "base", **common
    ).holdout
    ours = study.holdout
    coverage = study.summary["interval"]["coverage"]
    half = (base["upper"] - base["forecast"]).to_numpy()
    errors = (base["actual"] - base["forecast"]).abs().to_numpy()
    factor = np.quantile(errors / np.maximum(half, 1e-300), coverage, method="inverted_cdf")
    constant = np.quantile(errors, coverage, method="inverted_cdf")
    width = (ours["upper"] - ours["forecast"]).mean()
    with np.errstate(all="ignore"):
        return coverage, width / (factor * half.mean()), width / constant


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--target")
    parser.add_argument("--start")
    parser.add_argument("--trials", type=int, default=6)
    arguments = parser.parse_args()
    print("| data | coverage | width over the baseline's | over a constant's |\n|---|---|---|---|")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for file in arguments.files:
            table = lobforecast.read(file, start=arguments.start)
            rows.append(compare(table, arguments.target, arguments.trials, scratch))
            print("| {} | {:.1%} | {:.3f} | {:.3f} |".format(table.name, *rows[-1]), flush=True)
    print("| mean | {:.1%} | {:.3f} | {:.3f} |".format(*np.nanmean(rows, axis=0)))


if __name__ == "__main__":
    main()
