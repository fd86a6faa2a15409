"""A finished study on the terminal."""

import textwrap
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from rich.console import Console

from lobforecast.report.grid import grid
from lobforecast.report.words import figure, level, model_name, verdict_sentence, worth_sentence

_LEADERS = 6
_STEPS_SHOWN = 5
_PERIODS_SHOWN = 8
_MEMBER = ("model", "features", "selector", "params", "weight", "trial")


def show_study(summary: dict[str, Any], trials: pl.DataFrame, path: Path, console: Console) -> None:
    say = partial(_say, console)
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
    say("Holdout", f"{scores}, skill {_skill(holdout['skill'])}{_coverage(summary['interval'])}")
    _show_verdict(summary, console)
    for line, text in enumerate(_next(summary)):
        say("" if line else "Nowcast" if summary["nowcast"] else "Next", text)
    say("Files", str(path))
    if summary["mlflow"]["run_id"]:
        say("MLflow", f"{summary['mlflow']['tracking_uri']} (open it with: lobforecast ui)")


def show_score(found: dict[str, Any], console: Console) -> None:
    """A saved model's new rows beside its study's holdout."""
    columns = [
        (
            f"{each['origins']:,}",
            figure(each["holdout"]["rmse"]),
            _skill(each["holdout"]["skill"]),
            each["verdict"],
            "-" if each["interval"]["coverage"] is None else f"{each['interval']['coverage']:.1%}",
        )
        for each in (found["promised"], found)
    ]
    names = ("forecasts", "rmse", "skill", "verdict", f"{found['interval']['level']:.0%} coverage")
    console.print(grid(["", ">the study", ">new rows"], zip(names, *columns, strict=True)))
    console.print()
    _show_verdict(found, console)


def show_many(
    summaries: Mapping[str, dict[str, Any] | str],
    verdicts: Mapping[str, str],
    path: Path,
    console: Console,
) -> None:
    """One line for each series: its summary and corrected verdict, or why it has none."""
    rows = [
        (
            name,
            f"{summary['rows']:,}",
            model_name(summary["winner"][0]["model"]),
            figure(summary["holdout"]["rmse"]),
            _skill(summary["holdout"]["skill"]),
            verdicts[name],
            level(summary["next"][0]["forecast"], summary["holdout"]["rmse"]),
        )
        for name, summary in summaries.items()
        if not isinstance(summary, str)
    ]
    header = ["series", ">rows", "winner", ">rmse", ">skill", "verdict", ">next"]
    console.print(grid(header, rows))
    console.print(f"Verdicts are corrected for testing {len(rows)} series.", soft_wrap=True)
    for name, summary in summaries.items():
        if isinstance(summary, str):
            console.print(f"{name} failed: {summary}", style="red", markup=False, soft_wrap=True)
    console.print(f"Files: {path}", markup=False, soft_wrap=True)


def _say(console: Console, label: str, text: str, style: str = "") -> None:
    lines = text.splitlines() or [""]
    if console.is_terminal:
        lines = textwrap.wrap(
            text, max(40, console.width - 10), break_long_words=False, break_on_hyphens=False
        )
    console.print(f"{label:<10}", style="bold", end="")
    console.print(("\n" + " " * 10).join(lines), style=style, markup=False, soft_wrap=True)


def _show_verdict(summary: dict[str, Any], console: Console) -> None:
    colour = {"better": "green", "worse": "red"}.get(summary["verdict"], "yellow")
    _say(console, "Verdict", verdict_sentence(summary), colour)
    for period in ("day", "hour"):
        groups = summary["skill_by"].get(period, [])
        if 1 < len(groups) <= _PERIODS_SHOWN:
            listed = ", ".join(f"{g[period]}: {_skill(g['skill'])}" for g in groups)
            _say(console, f"By {period}", f"skill {listed}")
    for line, worth in enumerate(summary["worth"]):
        _say(console, "" if line else "Worth", worth_sentence(worth))
        if worth["decay"]:
            listed = ", ".join(f"{d['latency']}: {_skill(d['skill'])}" for d in worth["decay"])
            _say(console, "", f"Skill by latency, {listed}")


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


def _coverage(interval: dict[str, Any]) -> str:
    if interval["coverage"] is None:
        return ""
    return f"; {interval['level']:.0%} intervals covered {interval['coverage']:.1%}"


def _next(summary: dict[str, Any]) -> Iterable[str]:
    steps, error = summary["next"], summary["holdout"]["rmse"]
    for at in steps if len(steps) <= _STEPS_SHOWN else [*steps[:2], steps[-1]]:
        text = f"{summary['target']} {level(at['forecast'], error)}"
        if at["lower"] is not None:
            text += f" ({level(at['lower'], error)} to {level(at['upper'], error)})"
        text += f" at step {at['step']}" + (f", {at['time'][:23]}" if at["time"] else "")
        yield text + (
            f"; the last was {level(summary['last_value'], error)}" if at is steps[0] else ""
        )
