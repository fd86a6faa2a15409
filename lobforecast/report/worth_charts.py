"""The report's charts of what a price forecast is worth after costs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lobforecast.report.charts import BLUE, INK, RED, Chart, Figure, axis, bars, line, percent


def worth_charts(worths: list[dict[str, Any]]) -> Iterator[Chart]:
    by_step = {f"Step {worth['step']}": worth for worth in worths}
    if not by_step:
        return
    caption = "The forecasts in ten equal groups, from the lowest to the highest."
    if _cost(worths[0]).any():
        caption += " A trade pays only where a bar passes a dashed line."
    deciles = {label: _deciles(worth) for label, worth in by_step.items()}
    yield Chart("deciles", "The move that followed, by forecast decile", caption, deciles)
    if decay := {label: _decay(each["decay"]) for label, each in by_step.items() if each["decay"]}:
        caption = "What is left when the forecast is acted on late, and part of the move has gone."
        yield Chart("decay", "Skill by latency", caption, decay)


def _column(rows: list[dict[str, Any]], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], dtype=float)


def _cost(worth: dict[str, Any]) -> np.ndarray:
    return np.nan_to_num(_column(worth["deciles"], "half_spread")) + worth["fee"]


def _deciles(worth: dict[str, Any]) -> Figure:
    traces = [
        bars("actual move", _column(worth["deciles"], "realised"), BLUE),
        line("forecast", _column(worth["deciles"], "forecast"), RED),
    ]
    if (cost := _cost(worth)).any():
        parts = {"half-spread": worth["half_spread"], "fee": worth["fee"]}
        name = " + ".join(name for name, value in parts.items() if value)
        style = {"mode": "lines", "legendgroup": "cost"}
        traces += [
            line(name, sign * cost, INK, 1, dash="dash") | style | {"showlegend": sign > 0}
            for sign in (1, -1)
        ]
    return Figure(traces, list(range(1, 11)), axis("decile", dtick=1), axis("basis points"), 0)


def _decay(delays: list[dict[str, Any]]) -> Figure:
    return Figure(
        [line("skill", _column(delays, "skill"), BLUE, 2)],
        [each["latency"] for each in delays],
        axis("latency", type="category"),
        percent("skill"),
        0,
    )
