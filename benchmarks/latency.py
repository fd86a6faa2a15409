"""One event through a live model, beside FLAML's `predict` on one row.

    pip install flaml
    python benchmarks/latency.py BOOK_FILE [--time 60]

Both tune on the first 80% of the file. Their calls then alternate over the events that follow, so
that both meet the same machine. Ours starts from a dict of the raw quote and includes features,
learning and the interval; FLAML is handed its finished features.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from contest.design import book_states, examples
from contest.question import TARGETS
from flaml import AutoML

import lobforecast

EVENTS = 5_000
TURN = 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book")
    parser.add_argument("--time", type=float, default=60)
    arguments = parser.parse_args()
    frame = lobforecast.read(arguments.book).frame
    cut = int(0.8 * frame.height)

    x, mid = book_states(frame), TARGETS["mid"](frame).to_numpy()
    peer = AutoML()
    settings = {"task": "regression", "split_type": "time", "verbose": 0}
    peer.fit(*examples(x, mid, cut, 1), time_budget=arguments.time, **settings)
    calls = {f"FLAML ({peer.best_estimator})": lambda row: peer.predict(x[row : row + 1])}
    events = dict(enumerate(frame[cut : cut + EVENTS].iter_rows(named=True), cut))

    with tempfile.TemporaryDirectory() as scratch:
        common = {"tracking_uri": f"sqlite:///{scratch}/mlflow.db", "quiet": True}
        past, out = frame[:cut], Path(scratch)
        small = {"depth": 2, "epochs": 1}
        studies = {
            "alpe 8 x 64": lobforecast.backtest(past, "alpe", out=out / "a", **common),
            "alpe 2 x 64": lobforecast.backtest(past, "alpe", small, out=out / "b", **common),
            "tuned": lobforecast.tune(past, time=arguments.time, out=out / "c", **common),
        }
        for name, study in studies.items():
            model = lobforecast.load(study.path)
            members = "+".join(member["model"] for member in model.study["winner"])
            label = f"tuned ({members})" if name == "tuned" else name
            calls[label] = lambda row, model=model: model.update(events[row])

    spent = {name: [] for name in calls}
    for first in range(cut, cut + len(events) - TURN + 1, TURN):
        for name, call in calls.items():
            for row in range(first, first + TURN):
                began = time.perf_counter()
                call(row)
                spent[name].append(time.perf_counter() - began)
    reference = np.median(next(iter(spent.values())))
    print(
        "| one event | median, µs | 99th percentile, µs | median over FLAML's |\n|---|---|---|---|"
    )
    for name, seconds in spent.items():
        median, tail = 1e6 * np.percentile(seconds[TURN:], [50, 99])
        print(f"| {name} | {median:.0f} | {tail:.0f} | {median / 1e6 / reference:.2f} |")


if __name__ == "__main__":
    main()
