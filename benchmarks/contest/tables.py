"""A suite's results as Markdown."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from contest.contestants import FLAML
from contest.results import Result, Results
from contest.suites import Suite

Cell = float | str  # a figure, or why there is none
Column = list[Result | None]


def _geometric(values: list[float]) -> Cell:
    return statistics.geometric_mean(values) if min(values) > 0 else "undefined"


def _ratio(ours: float, theirs: float) -> Cell:
    return ours / theirs if theirs > 0 else "undefined"


@dataclass(frozen=True)
class Measure:
    figure: str
    sign: str
    compare: Callable[[float, float], Cell]
    mean_name: str
    mean: Callable[[list[float]], Cell]
    worst: Callable[[list[float]], float]
    digits: int = 3


MEASURES = {
    "skill ratio": Measure("skill", "/", _ratio, "geometric mean", _geometric, min),
    "skill difference": Measure("skill", "-", lambda a, b: a - b, "mean", statistics.fmean, min),
    "error ratio": Measure("error", "/", _ratio, "geometric mean", _geometric, max, 4),
}


def section(suite: Suite, results: Results) -> str:
    columns = {
        each.title: [results.get(contest.name, each.name) for contest in suite.contests]
        for each in suite.contestants
    }
    found = [result for column in columns.values() for result in column if result]
    if not found:
        return f"## {suite.name}\n\nNot run.\n"
    versions = {result.version for result in found} - {""}
    setting = "; ".join([*sorted({result.hardware for result in found}), *sorted(versions)])
    method = (
        f"{suite.method} The last 20% of the rows are held out. Each contestant is pinned to "
        f"{suite.cores} core{'s' * (suite.cores > 1)} ({setting}). lobforecast's "
        "limit covers its whole command, after an untimed study has filled numba's cache. A "
        "peer's covers its fit alone, and its wall time adds imports and forecasts."
    )
    return f"## {suite.name}\n\n{method}\n\n{_accuracy(suite, columns)}\n\n{_effort(columns)}\n"


def _accuracy(suite: Suite, columns: dict[str, Column]) -> str:
    measure = MEASURES[suite.measure]
    figures = {title: [_figure(r, measure) for r in column] for title, column in columns.items()}
    wins = dict.fromkeys(figures, "")
    for ours, theirs in suite.pairs:
        title = f"{ours.title} {measure.sign} {theirs.title}"
        pairs = list(zip(figures[ours.title], figures[theirs.title], strict=True))
        figures[title] = [_compared(*pair, measure) for pair in pairs]
        both = [(a, b) for a, b in pairs if not isinstance(a, str) and not isinstance(b, str)]
        wins[title] = f"{sum(measure.worst([a, b]) != a for a, b in both)} of {len(both)}"

    names = [contest.name for contest in suite.contests]
    table = {"": [*names, f"**{measure.mean_name}**", "**worst**", "**ahead on**"]}
    for title, cells in figures.items():
        summaries = [_summary(cells, how, measure) for how in (measure.mean, measure.worst)]
        table[title] = [*(_text(cell, measure) for cell in cells), *summaries, wins[title]]
    blank = [""] * 3
    if FLAML.title in columns:
        table["FLAML picked"] = [" ".join(r.picked) if r else "" for r in columns[FLAML.title]]
        table["FLAML picked"] += blank
    else:
        table["no-change RMSE"] = [*map(_no_change, zip(*columns.values(), strict=True)), *blank]
    return _markdown(list(table), zip(*table.values(), strict=True))


def _effort(columns: dict[str, Column]) -> str:
    rows = []
    for title, column in columns.items():
        scored = [result for result in column if result and not result.failure]
        seconds = [result.seconds for result in scored]
        rows.append(
            [
                title,
                f"{len(scored)} of {len(column)}",
                *(f"{how(seconds):.0f}" if seconds else "" for how in (statistics.median, max)),
                _counted(name for result in scored for name in result.picked),
                _counted(name for result in scored for name in result.trained),
            ]
        )
    head = ["", "scored", "median wall time, s", "longest, s", "picked (times)", "trained (times)"]
    return _markdown(head, rows)


def _figure(result: Result | None, measure: Measure) -> Cell:
    if result is None:
        return "not run"
    return "failed" if result.failure else getattr(result, measure.figure)


def _compared(ours: Cell, theirs: Cell, measure: Measure) -> Cell:
    return "" if isinstance(ours, str) or isinstance(theirs, str) else measure.compare(ours, theirs)


def _summary(cells: list[Cell], how: Callable[[list[float]], Cell], measure: Measure) -> str:
    """It says so where it stands for only some of the contests."""
    values = [cell for cell in cells if not isinstance(cell, str)]
    if not values:
        return ""
    part = f" ({len(values)} of {len(cells)})" if len(values) < len(cells) else ""
    return _text(how(values), measure) + part


def _text(cell: Cell, measure: Measure) -> str:
    return cell if isinstance(cell, str) else f"{cell:.{measure.digits}f}"


def _no_change(row: Iterable[Result | None]) -> str:
    return next((f"{math.sqrt(r.no_change_mse):.2f}" for r in row if r and not r.failure), "")


def _counted(names: Iterable[str]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in Counter(names).most_common())


def _markdown(head: list[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))
