"""How long each command and each Python call takes, on a small input and on a large one.

    python benchmarks/commands.py [start-up] [reading] [commands] [calls]

The small input is 1,000 daily bars, and the large one 200,000 quotes. A model is tuned on the
first nine tenths, and the last tenth is its new data. CPU time includes child processes.
"""

import contextlib
import io
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import lobforecast

SIZES = ("small", "large")
# An installed package has its bytecode, so a checkout may write its own.
ENVIRONMENT = {name: v for name, v in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
COMMANDS = {
    "inspect": "inspect {0}.csv",
    "inspect --csv": "inspect {0}.csv --csv",
    "backtest, ridge": "backtest --data {0}-old.csv --model ridge --out {0}",
    "tune, 6 trials of ridge": "tune --data {0}-old.csv --models ridge --trials 6",
    "compare, naive and ridge": "compare --data {0}-old.csv --models naive,ridge --seeds 1",
    "predict": "predict {0}",
    "predict, new rows": "predict {0} --data {0}-new.csv",
    "stream, new rows": "stream {0} < {0}-new.csv",
    "score": "score {0} --data {0}-new.csv",
    "refit": "refit {0} --data {0}.csv",
}


def bars(rows):
    rng = np.random.default_rng(0)
    close = 100 * np.exp(rng.normal(0, 0.01, rows).cumsum())
    opening = close * np.exp(rng.normal(0, 0.005, rows))
    prices = {
        "open": opening,
        "high": np.maximum(opening, close) * (1 + rng.exponential(0.004, rows)),
        "low": np.minimum(opening, close) * (1 - rng.exponential(0.004, rows)),
        "close": close,
    }
    columns = {name: values.round(2) for name, values in prices.items()}
    days = np.busday_offset("2005-01-03", np.arange(rows))
    return pl.DataFrame({"date": days, **columns, "volume": rng.integers(10**5, 10**7, rows)})


def quotes(rows):
    """The price tends to move away from the longer queue, so that a search finds a winner."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 50, (2, rows)) * 100
    moves = np.clip((np.roll(sizes[0] - sizes[1], 1) / 8_000 + rng.normal(0, 0.5, rows)), -1, 1)
    cents = 50_000 + moves.round().cumsum()
    gaps = rng.integers(1, 40_000, rows).cumsum().astype("timedelta64[us]")
    book = {"bid": cents / 100, "bid_size": sizes[0], "ask": (cents + 2) / 100}
    return pl.DataFrame(
        {"time": np.datetime64("2024-01-02T09:30") + gaps, **book, "ask_size": sizes[1]}
    )


def timed(work):
    """Wall seconds, and the CPU seconds of the child processes that ended meanwhile."""

    def clocks():
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), used.ru_utime + used.ru_stime])

    began = clocks()
    work()
    return clocks() - began


def python(*arguments, feed=os.devnull):
    with Path(feed).open("rb") as lines:
        command = [sys.executable, *arguments]
        done = subprocess.run(command, stdin=lines, capture_output=True, env=ENVIRONMENT)
    if done.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{done.stderr.decode()}")


def command(line):
    words, _, feed = line.partition(" < ")
    python("-m", "lobforecast", *words.split(), feed=feed or os.devnull)


def in_turns(calls, rounds):
    """Each one's median wall seconds. All meet the same load, and the first round only warms up."""
    seconds = [[timed(call)[0] for call in calls] for _ in range(1 + rounds)]
    return [statistics.median(each) for each in zip(*seconds[1:], strict=True)]


def show(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def start_up():
    bars(5_000).write_csv("daily.csv")
    bars(5_000).write_json("daily.json")
    quotes(5_000).write_csv("book.csv")
    lines = ["--help", "plugins", "inspect daily.csv", "inspect daily.json", "inspect book.csv"]
    calls = [partial(python, "-c", "import polars"), *(partial(command, line) for line in lines)]
    seconds = in_turns(calls, 9)
    names = ['python -c "import polars"', *(f"lobforecast {line}" for line in lines)]
    show(
        ["start-up; files of 5,000 rows", "s", "ratio"],
        [
            [f"`{name}`", f"{own:.3f}", f"{own / seconds[0]:.2f}"]
            for name, own in zip(names, seconds, strict=True)
        ],
    )


def reading():
    book, rows = quotes(1_000_000), []
    spellings = {"ISO 8601": book, "microseconds since 1970": book.cast({"time": pl.Int64})}
    for spelling, frame in spellings.items():
        frame.write_csv("million.csv")
        readers = (partial(pl.read_csv, try_parse_dates=True), lobforecast.read)
        bare, own = in_turns([partial(reader, "million.csv") for reader in readers], 7)
        rows.append([spelling, f"{bare:.3f}", f"{own:.3f}", f"{own / bare:.2f}"])
    show(["a million quotes, timed in", "`polars.read_csv`, s", "`read`, s", "ratio"], rows)


def commands():
    for size in SIZES:  # compiles the kernels, and creates the MLflow store
        command(f"tune --data {size}-new.csv --models ridge --trials 6")
    rows = []
    for name, line in COMMANDS.items():
        spent = [timed(partial(command, line.format(size))) for size in SIZES]
        rows.append([name, *(f"{seconds:.2f}" for pair in spent for seconds in pair)])
    show(["command", *(f"{size}, {clock} s" for size in SIZES for clock in ("wall", "CPU"))], rows)


def calls_on(size):
    """By name, in an order in which each finds what it needs."""
    whole, old, new, model = f"{size}.csv", f"{size}-old.csv", f"{size}-new.csv", f"{size}-call"
    yield "read", partial(lobforecast.read, whole)
    yield "inspect", partial(lobforecast.inspect, whole)
    backtest = partial(lobforecast.backtest, old, "ridge", quiet=True)
    backtest(out=model)  # loads the libraries and MLflow
    yield "backtest, ridge", backtest
    search = partial(lobforecast.tune, old, models="ridge", trials=6, quiet=True)
    yield "tune, 6 trials of ridge", search
    contest = partial(lobforecast.compare, old, "naive,ridge", seeds=1, quiet=True)
    yield "compare, naive and ridge", contest
    yield "load", partial(lobforecast.load, model)
    yield "predict, new rows", partial(lobforecast.predict, model, new)
    lines = io.BytesIO(Path(new).read_bytes())
    live = lobforecast.load(model)
    yield "stream, new rows", partial(lobforecast.stream, live, lines, io.StringIO())
    live, events = lobforecast.load(model), pl.read_csv(new).head(100).to_dicts()
    yield "update, 100 rows one by one", lambda: [live.update(event) for event in events]
    yield "save", partial(live.save, f"{size}-saved")
    yield "score", partial(lobforecast.score, model, new)
    yield "refit", partial(lobforecast.refit, model, whole)


def calls():
    rows = {}
    for size in SIZES:
        for name, call in calls_on(size):
            rows.setdefault(name, [name]).append(f"{timed(call)[0]:.3f}")
    show(["Python call, in one session", *(f"{size}, s" for size in SIZES)], rows.values())


def main(asked):
    parts = {"start-up": start_up, "reading": reading, "commands": commands, "calls": calls}
    if set(asked) - set(parts):
        sys.exit(__doc__)
    for environment in (os.environ, ENVIRONMENT):
        environment.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for size, frame in zip(SIZES, (bars(1_000), quotes(200_000)), strict=True):
            cut = frame.height * 9 // 10
            for suffix, part in (("", frame), ("-old", frame[:cut]), ("-new", frame[cut:])):
                part.write_csv(f"{size}{suffix}.csv")
        for name in asked or parts:
            parts[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
