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
        tried = "Nothing beat" if summary["command"] == "tune" else "This is the baseline:"
        tail = " by more than luck, so that is the forecast" if summary["command"] == "tune" else ""
        return f"No evidence. {tried} {baseline}{tail}."
    change = (
        "differs from"
        if skill is None
        else f"is {abs(skill):.1%} " + ("below" if skill >= 0 else "above")
    )
    count = f"{origins:,} holdout forecast{'s' * (origins != 1)}"
    finding = f"Over {count}, the squared error {change} that of {baseline}"
    if p_value is None:
        return f"No evidence. {finding}, but that is too few to test."
    if summary["verdict"] == "no evidence":
        return f"No evidence. {finding}, which may be luck ({_p(p_value)})."
    chance = _p(p_value if summary["verdict"] == "better" else 1 - p_value)
    return f"{summary['verdict'].capitalize()} than {baseline}. {finding} ({chance})."


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
