"""`report.html`: one file that works offline."""

from html import escape
from typing import Any

from lobforecast.report.words import verdict_sentence
from lobforecast.search.outcome import Outcome


def prepare() -> None:
    """Load what `render` needs. It is called early, while the workers are starting."""


def render(outcome: Outcome, summary: dict[str, Any]) -> str:
    return f"<!doctype html><meta charset=utf-8><h1>{escape(verdict_sentence(summary))}</h1>"
