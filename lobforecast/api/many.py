"""A study for each series that the data holds, under one budget."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from lobforecast.api.result import Studies, Study
from lobforecast.api.session import Plan, conduct
from lobforecast.plugin import InputError, Table
from lobforecast.registry import registry
from lobforecast.report.progress import show_notes
from lobforecast.search.budget import Budget
from lobforecast.store.folder import claim, slug, write
from lobforecast.store.tracking import resolve_uri

_START_UP = 5.0  # seconds that the first series gets on top, while the workers and MLflow load


def conduct_all(
    command: str,
    tables: dict[str, Table | InputError],
    plan: Callable[[Table], Plan],
    budget: Budget,
    out: str | Path | None,
    tracking_uri: str | None,
    quiet: bool,
) -> Study | Studies:
    uri, path = resolve_uri(tracking_uri), None if out is None else Path(out).expanduser()
    console = Console(stderr=True, quiet=quiet, highlight=False)
    show_notes(registry().skipped, console)
    if len(tables) == 1:
        (table,) = tables.values()
        if isinstance(table, InputError):
            raise table
        return conduct(command, plan(table), budget, path, uri, console)

    results: dict[str, Study | InputError] = {}
    plans = {}
    for name, table in tables.items():
        try:
            if isinstance(table, InputError):
                raise table
            plans[name] = plan(table)
        except InputError as error:
            results[name] = error
    if not plans:
        name, first = next(iter(results.items()))
        raise InputError(f"None of the {len(tables)} series can be studied. {name}: {first}")

    path = claim(path, f"{len(tables)}-series", marker="series.csv")
    extra = min(_START_UP, budget.seconds / 4)
    for name in list(plans):
        now = time.time()
        left = max(0.0, budget.deadline - now - extra) / len(plans) + extra
        share, extra = replace(budget, started=now, seconds=max(left, 1e-3)), 0.0
        folder = path / slug(name)
        if folder.exists():  # two names with one safe spelling
            folder = path / f"{slug(name)}-{len(results)}"
        try:
            results[name] = conduct(command, plans.pop(name), share, folder, uri, console)
        except InputError as error:
            results[name] = error
        studies = Studies(path, {name: results[name] for name in tables if name in results})
        write(path / "series.csv", studies.table)
    return studies
