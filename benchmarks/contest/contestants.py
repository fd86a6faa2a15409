"""Each contestant, as a function from a question to forecasts for its origins."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib.metadata import version

import numpy as np
import polars as pl

from contest.design import book_states, examples, har_terms, our_features
from contest.machine import PEERS, Failure, Seat, pinned
from contest.question import Question


@dataclass(frozen=True)
class Answer:
    forecasts: np.ndarray
    seconds: float
    picked: list[str] = field(default_factory=list)
    trained: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Contestant:
    name: str
    title: str
    version: str
    answer: Callable[[Question, Seat], Answer]
    side: str = "peer"
    """Ours, a peer in the other environment, or a plain formula."""


def tune(question: Question, seat: Seat, *limit: object) -> float:
    contest = question.contest
    options = contest.reading | {
        "data": question.path,
        "target": contest.target,
        "steps": contest.step,
        "out": seat.scratch / "study",
        "tracking-uri": f"sqlite:///{seat.scratch / 'mlflow.db'}",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    return seat.run(sys.executable, "-m", "lobforecast", "tune", *flags, *limit)


def _ours(question: Question, seat: Seat, seconds: float | None = None) -> Answer:
    spent = tune(question, seat, "--time", seconds or question.contest.seconds)
    study = seat.scratch / "study"
    holdout = pl.read_csv(study / "holdout.csv", infer_schema_length=None)
    if not np.array_equal(holdout["row"], question.origins):
        raise Failure("holdout.csv has other origins than the contest")
    if not np.allclose(holdout["actual"], question.actual, rtol=1e-12, atol=0):
        raise Failure("holdout.csv has other actual values than the contest")
    winner = json.loads((study / "summary.json").read_text())["winner"]
    return Answer(holdout["forecast"].to_numpy(), spent, sorted({m["model"] for m in winner}))


def _peer(name: str, question: Question, seat: Seat, **arrays: object) -> Answer:
    np.savez(seat.scratch / "question.npz", **arrays)
    script = seat.peers / "bin" / "python", PEERS / f"with_{name}.py"
    spent = seat.run(*script, seat.scratch, question.contest.seconds, len(seat.cores))
    answer = json.loads((seat.scratch / "answer.json").read_text())
    return Answer(np.array(answer["forecasts"]), spent, answer["picked"], answer["trained"])


def _flaml(features: np.ndarray, question: Question, seat: Seat) -> Answer:
    x, y = examples(features, question.series, question.split, question.contest.step)
    changes = _peer("flaml", question, seat, x=x, y=y, later=features[question.origins])
    return replace(changes, forecasts=question.series[question.origins] + changes.forecasts)


def _univariate(name: str, question: Question, seat: Seat) -> Answer:
    return _peer(name, question, seat, series=question.series[:-1], split=question.split)


def _har(question: Question, seat: Seat) -> Answer:
    began, series = time.perf_counter(), question.series
    terms = har_terms(series)
    rows = np.flatnonzero(np.isfinite(terms[: question.split - 1]).all(axis=1))
    coefficients = np.linalg.lstsq(terms[rows], series[rows + 1])[0]
    return Answer(terms[question.origins] @ coefficients, time.perf_counter() - began)


_VERSION = f"lobforecast {version('lobforecast')}"
OURS = Contestant("lobforecast", "lobforecast", _VERSION, _ours, "ours")
OURS_QUICK = Contestant(
    "lobforecast-15", "lobforecast, 15 s", _VERSION, lambda *place: _ours(*place, 15), "ours"
)
FLAML = Contestant(
    "flaml",
    "FLAML",
    pinned("FLAML"),
    lambda question, seat: _flaml(book_states(question.table.frame), question, seat),
)
FLAML_FED = Contestant(
    "flaml-features",
    "FLAML, our features",
    pinned("FLAML"),
    lambda question, seat: _flaml(our_features(question), question, seat),
)
AUTOGLUON = Contestant(
    "autogluon",
    "AutoGluon",
    pinned("autogluon.timeseries"),
    lambda *place: _univariate("autogluon", *place),
)
AUTOARIMA = Contestant(
    "autoarima",
    "AutoARIMA",
    pinned("statsforecast"),
    lambda *place: _univariate("autoarima", *place),
)
HAR = Contestant("har", "HAR", "", _har, "formula")
