"""A finished study on the terminal."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl
from rich.console import Console

from lobforecast.report.grid import grid
from lobforecast.report.words import figure, level, model_name, verdict_sentence

_LEADERS = 6
_STEPS_SHOWN = 5
_MEMBER = ("model", "features", "selector", "params", "weight", "trial")


def show_study(summary: dict[str, Any], trials: pl.DataFrame, path: Path, console: Console) -> None:
    def say(label: str, text: str, style: str = "") -> None:
        console.print(f"{label:<10}", style="bold", end="")
        console.print(text, style=style, markup=False, soft_wrap=True)

    counts = ", ".join(f"{n:,} {state}" for state, n in summary["trials"].items() if n)
    console.print(f"\nBest trial of each model on validation ({counts})", style="bold")
    header = ["model", "features", "selector", f">{summary['metric']}", ">vs baseline"]
    console.print(grid(header, _leaders(summary, trials)))
    console.print()
    members = summary["winner"]
    say("Winner", " + ".join(_member(member, len(members) > 1) for member in members))
    for member in members:
        for name, value in member.items():
            if name not in _MEMBER and isinstance(value, str):
                say("", f"{member['model']} {name}: {value}")
    holdout = summary["holdout"]
    scores = ", ".join(f"{name} {figure(holdout[name])}" for name in ("rmse", "mae"))
    say("Holdout", f"{scores}, skill {_skill(holdout['skill'])}")
    colour = {"better": "green", "worse": "red"}.get(summary["verdict"], "yellow")
    say("Verdict", verdict_sentence(summary), colour)
    say("Next", _next(summary))
    say("Files", str(path))
    if summary["mlflow"]["run_id"]:
        say("MLflow", f"{summary['mlflow']['tracking_uri']} (open it with: lobforecast ui)")


def show_many(summaries: Mapping[str, dict[str, Any] | str], path: Path, console: Console) -> None:
    """One line for each series: its summary, or why it has none."""
    rows = [
        (
            name,
            f"{summary['rows']:,}",
            model_name(summary["winner"][0]["model"]),
            figure(summary["holdout"]["rmse"]),
            _skill(summary["holdout"]["skill"]),
            summary["verdict"],
            level(summary["next_forecast"][0], summary["holdout"]["rmse"]),
        )
        for name, summary in summaries.items()
        if not isinstance(summary, str)
    ]
    header = ["series", ">rows", "winner", ">rmse", ">skill", "verdict", ">next"]
    console.print(grid(header, rows))
    for name, summary in summaries.items():
        if isinstance(summary, str):
            console.print(f"{name} failed: {summary}", style="red", markup=False, soft_wrap=True)
    console.print(f"Files: {path}", markup=False, soft_wrap=True)


def _leaders(summary: dict[str, Any], trials: pl.DataFrame) -> Iterable[tuple[str, ...]]:
    complete = trials.filter(state="complete")
    reference = complete.filter(model=summary["baseline"]).row(0, named=True)
    best = complete.sort("score", "number").unique("model", keep="first", maintain_order=True)
    rows = best.head(_LEADERS).to_dicts()
    for row in rows if reference in rows else [*rows, reference]:
        change = f"{row['score'] / reference['score'] - 1:+.1%}" if reference["score"] else "-"
        yield (
            row["model"],
            (row["features"] or "-").replace(",", ", "),
            row["selector"] if row["features"] else "-",
            figure(row["score"]),
            "baseline" if row == reference else change,
        )


def _member(member: dict[str, Any], weighted: bool) -> str:
    name = "no-change" if member["model"] == "naive" else member["model"]
    return f"{member['weight']:.1%} {name}" if weighted else name


def _skill(value: float | None) -> str:
    return "-" if value is None else f"{value:+.3f}"


def _next(summary: dict[str, Any]) -> str:
    steps = list(zip(summary["holdout_by_step"], summary["next_forecast"], strict=True))
    shown = steps if len(steps) <= _STEPS_SHOWN else [*steps[:2], steps[-1]]
    error = summary["holdout"]["rmse"]
    values = ", ".join(f"{level(value, error)} at step {at['step']}" for at, value in shown)
    return f"{summary['target']} {values} (last: {level(summary['last_value'], error)})"
