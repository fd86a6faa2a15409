"""Tune the daily range of each stock in a folder, and compare the holdout's RMSE with HAR's.

Usage: python benchmarks/liquidity.py FOLDER [--seconds 60] [--only ACES,ASII] [--start DATE]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import lobforecast


def compare(file: Path, start: str, seconds: float, runs: Path) -> float:
    common = {
        "target": "range",
        "start": start,
        "tracking_uri": f"sqlite:///{runs / 'mlflow.db'}",
        "quiet": True,
    }
    tuned = lobforecast.tune(file, time=seconds, out=runs / file.stem, **common)
    har = lobforecast.backtest(file, "har", out=runs / f"{file.stem}-har", **common)
    ratio = tuned.summary["holdout"]["rmse"] / har.summary["holdout"]["rmse"]
    winner = " + ".join(f"{each['weight']:.2f} {each['model']}" for each in tuned.summary["winner"])
    print(f"{file.stem:<10} {ratio:10.3f} {tuned.trials.height:7d}  {winner}", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="one file of daily bars for each stock")
    parser.add_argument("--seconds", type=float, default=60, help="for each study")
    parser.add_argument("--only", default="", help="comma-separated beginnings of file names")
    parser.add_argument("--start", default="2020-01-01", help="the first date")
    options = parser.parse_args()
    wanted = tuple(options.only.split(","))
    files = [file for file in sorted(options.folder.glob("*.*")) if file.name.startswith(wanted)]
    if not files:
        parser.error(f"no such files in {options.folder}")

    print(f"{'stock':<10} {'RMSE / HAR':>10} {'trials':>7}  winner")
    with tempfile.TemporaryDirectory() as runs:
        ratios = [compare(file, options.start, options.seconds, Path(runs)) for file in files]
    print(f"geometric mean {statistics.geometric_mean(ratios):.4f}, worst {max(ratios):.4f}")


if __name__ == "__main__":
    main()
