"""A study's findings in plain sentences."""

import math
from typing import Any

import numpy as np


def model_name(name: str) -> str:
    return {"naive": "no-change", "har": "HAR"}.get(name, name)


def figure(value: float | None, digits: int = 5) -> str:
    """Rounded to significant digits, without an exponent at ordinary sizes."""
    if value is None or not math.isfinite(value):
        return "-"
    if value and not 1e-5 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    digits = max(digits, len(f"{abs(value):.0f}"))
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def level(value: float, error: float | None) -> str:
    """A forecast, to the digits that matter beside its typical error."""
    if not value or not error:
        return figure(value, 8)
    return figure(value, min(12, max(3, math.ceil(math.log10(abs(value) / error)) + 3)))


def verdict_sentence(summary: dict[str, Any]) -> str:
    baseline, p_value = model_name(summary["baseline"]), summary["p_value"]
    skill, origins = summary["holdout"]["skill"], summary["origins"]
    if skill == 0 and [member["model"] for member in summary["winner"]] == [summary["baseline"]]:
        if summary.get("command") == "tune":
            return (
                f"No evidence. Nothing beat {baseline} by more than luck, so that is the forecast."
            )
        return f"No evidence. The model is the baseline, {baseline}."
    change = (
        "differs from"
        if skill is None
        else f"is {figure(100 * abs(skill), 3 if abs(skill) >= 0.1 else 2)}% "
        + ("below" if skill >= 0 else "above")
    )
    noun = "nowcast" if summary["nowcast"] else "forecast"
    count = f"{origins:,} unseen {noun}{'s' * (origins != 1)}"
    finding = f"Over {count}, the squared error {change} that of {baseline}"
    if p_value is None:
        return f"No evidence. {finding}, but that is too few to test."
    if summary["verdict"] == "no evidence":
        return f"No evidence. {finding}, which may be luck ({_p(p_value)})."
    chance = _p(p_value if summary["verdict"] == "better" else 1 - p_value)
    return f"{summary['verdict'].capitalize()} than {baseline}. {finding} ({chance})."


def worth_sentence(worth: dict[str, Any]) -> str:
    """Whether one step's edge exceeds the cost of acting on it."""
    late = "" if worth["latency"] == "0" else f", acted on {worth['latency']} late,"
    which = f"At step {worth['step']}, the largest fifth of the forecasts{late}"
    edge = f"{which} gained {figure(worth['edge'], 3)} bp each"
    if worth["half_spread"] is None and not worth["fee"]:
        luck = ", which may be luck" if worth["covers"] == "nothing" else ""
        return f"{edge} before costs{luck}; give --fee to weigh that against them."
    parts = {"half-spread": worth["half_spread"], "fee": worth["fee"]}
    cost = sum(value or 0 for value in parts.values())
    named = " and ".join(name for name, value in parts.items() if value) or "half-spread"
    finding = {
        "nothing": "does not exceed the cost"
        if worth["edge"] <= cost
        else "is within luck of the cost",
        "entry": "exceeds the cost of getting in, but not of getting out again",
        "round trip": "exceeds the cost of getting in and out",
    }[worth["covers"]]
    return f"{edge}, and one trade costs {figure(cost, 3)} bp in {named}: the edge {finding}."


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
