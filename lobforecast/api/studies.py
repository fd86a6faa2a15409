"""`tune` and `backtest`."""

import math
import time as clock
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

from lobforecast import registry
from lobforecast.api.many import conduct_all
from lobforecast.api.result import Studies, Study
from lobforecast.api.session import Plan
from lobforecast.api.tasks import read_tasks
from lobforecast.evaluate.spec import make_spec
from lobforecast.plugin import Feature, InputError, Model, Selector, Table
from lobforecast.search.budget import Budget
from lobforecast.search.ledger import Ledger
from lobforecast.search.space import make_space
from lobforecast.search.study import run_fixed, run_search
from lobforecast.search.workers import cores, local_workers
from lobforecast.store.repeat import repeat

_DEFAULT_SECONDS = 60.0
_MOST_JOBS = 512


def tune(
    data: Any,
    *,
    time: float | None = None,
    trials: int | None = None,
    models: Sequence[str | type[Model]] | str | None = None,
    features: Sequence[str | type[Feature]] | str | None = None,
    selectors: Sequence[str | type[Selector]] | str | None = None,
    metric: str = "rmse",
    jobs: int | None = None,
    seed: int = 0,
    plugin: Sequence[str | Path] | str | Path = (),
    out: str | Path | None = None,
    tracking_uri: str | None = None,
    quiet: bool = False,
    started: float | None = None,
    **options: Any,
) -> Study | Studies:
    """Search for the best forecaster, and judge it against a baseline on a sealed holdout.

    `data` is a path, a dataset's name, or a pandas or polars frame. The keywords are the options of
    `lobforecast tune`. `time` counts from `started`, a `time.time()` that defaults to now. Data
    that holds several series gives `Studies`.
    """
    again = _repeat(tune, locals())
    started = started or clock.time()
    _load(plugin)
    jobs = cores() if jobs is None else jobs
    _require(time is None or time > 0, "--time must be a number of seconds above 0.")
    _require(trials is None or trials >= 1, "--trials must be at least 1.")
    _require(1 <= jobs <= _MOST_JOBS, f"--jobs must be between 1 and {_MOST_JOBS}.")
    seconds = time or (math.inf if trials else _DEFAULT_SECONDS)
    _require(bool(trials) or math.isfinite(seconds), "Without --trials, --time must be finite.")
    # --time holds to within a tenth or 5 s; part of that may go to finishing the holdout.
    slack = 0.6 * max(seconds / 10, 5) if math.isfinite(seconds) else 0.0
    budget = Budget(started, seconds, trials or math.inf, jobs, slack=slack)
    tables, task_of, reading = read_tasks(data, options)

    with local_workers(jobs) as workers:

        def plan(table: Table) -> Plan:
            ledger = Ledger(task_of(table), metric, seed)
            space = make_space(ledger.task.problem, models, features, selectors)
            return Plan(ledger, reading, again, partial(run_search, ledger, space, workers))

        return conduct_all("tune", tables, plan, budget, out, tracking_uri, quiet)


def backtest(
    data: Any,
    model: str | type[Model],
    params: Mapping[str, Any] | None = None,
    *,
    features: Sequence[str | type[Feature]] | str | None = None,
    selector: str | type[Selector] | None = None,
    metric: str = "rmse",
    seed: int = 0,
    plugin: Sequence[str | Path] | str | Path = (),
    out: str | Path | None = None,
    tracking_uri: str | None = None,
    quiet: bool = False,
    started: float | None = None,
    **options: Any,
) -> Study | Studies:
    """Run one fixed pipeline through the same folds, audit and holdout as `tune`.

    `params` are the pairs of `--set`, as a member of a study's `winner` lists them.
    """
    again = _repeat(backtest, locals())
    budget = Budget(started or clock.time())
    _load(plugin)
    settings = {"features": features, "selector": selector, **(params or {})}

    def plan(table: Table) -> Plan:
        ledger = Ledger(task_of(table), metric, seed)
        spec = make_spec(model, settings, ledger.task.problem)
        return Plan(ledger, reading, again, lambda share, _: run_fixed(ledger, spec, share))

    tables, task_of, reading = read_tasks(data, options)
    return conduct_all("backtest", tables, plan, budget, out, tracking_uri, quiet)


def _repeat(function: Callable[..., Any], scope: dict[str, Any]) -> str:
    named = {name: scope[name] for name in signature(function).parameters}
    options = named.pop("options")
    return repeat(function, named | options)


def _load(plugin: Sequence[str | Path] | str | Path) -> None:
    if plugin:
        registry.load_files([plugin] if isinstance(plugin, str | Path) else plugin)


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise InputError(message)
