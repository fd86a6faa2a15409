"""`compare` and `reproduce`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lobforecast
from lobforecast.cli import options as o
from lobforecast.evaluate.options import TaskOptions
from lobforecast.plugin import InputError, ReadOptions

_Plugins = Annotated[
    list[str] | None,
    Option(metavar="FILE.py", help="Use the plugins in this file too; repeat it for several."),
]
_Out = Annotated[
    Path | None, Option(metavar="DIR", help="The results' folder. Default: a new one under runs/.")
]


@o.with_options(TaskOptions, ReadOptions)
def compare(
    models: Annotated[
        str, Option(metavar="NAMES", help="Comma-separated; LABEL=NAME enters one model twice.")
    ],
    dataset: Annotated[
        list[str] | None,
        Option("--dataset", "--datasets", metavar="NAMES", help="Comma-separated named datasets."),
    ] = None,
    data: o.Data = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="MODEL.K=V", help="As in arima.p=2 or ridge.features=lags."),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Runs of each model on each dataset.")] = 3,
    metric: Annotated[str, Option(help="What to rank by: rmse, mae, mape or rrmse.")] = "rmse",
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run side by side on this Dask scheduler.")
    ] = None,
    plugin: _Plugins = None,
    out: _Out = None,
    tracking_uri: o.TrackingUri = None,
    quiet: o.Quiet = False,
    **options: Any,
) -> None:
    """Backtest models x datasets x seeds, and test whether the models differ."""
    from rich.console import Console

    from lobforecast.report.comparison import show_comparison

    named = [o.source(name, None) for each in dataset or () for name in each.split(",") if name]
    found = lobforecast.compare(
        [*named, *(data or ())] or o.source(None, None),
        models,
        _by_model(settings or []),
        seeds=seeds,
        metric=metric,
        cluster=cluster,
        plugin=plugin or (),
        out=out,
        tracking_uri=tracking_uri,
        quiet=quiet,
        **o.given(options),
    )
    show_comparison(found.runs, found.scores, found.summary, found.path, Console(highlight=False))


@o.with_options(ReadOptions)
def reproduce(
    paper: Annotated[
        str | None, Argument(metavar="PAPER", help="An experiment; without it, they are listed.")
    ] = None,
    dataset: o.Dataset = None,
    data: o.Data = None,
    quick: Annotated[bool, Option("--quick", help="Run a small part, in seconds.")] = False,
    plugin: _Plugins = None,
    out: _Out = None,
    tracking_uri: o.TrackingUri = None,
    quiet: o.Quiet = False,
    **options: Any,
) -> None:
    """Rerun a paper's experiment, under its own protocol and under an honest one."""
    from rich.console import Console

    from lobforecast.report.grid import grid
    from lobforecast.report.reproduction import show_reproduction

    console = Console(highlight=False)
    if paper is None:
        rows = [(each["name"], each["summary"]) for each in lobforecast.plugins()["experiments"]]
        return console.print(grid(["paper", "summary"], rows))
    found = lobforecast.reproduce(
        paper,
        o.source(dataset, data) if dataset or data else None,
        quick=quick,
        plugin=plugin or (),
        out=out,
        tracking_uri=tracking_uri,
        quiet=quiet,
        **o.given(options),
    )
    show_reproduction(found.results, found.summary, found.path, console)


def _by_model(settings: list[str]) -> dict[str, dict[str, str]]:
    params: dict[str, dict[str, str]] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        model, _, name = key.strip().partition(".")
        if not (equals and name):
            raise InputError(f"Write --set {setting} as MODEL.NAME=VALUE, as in --set arima.p=2.")
        params.setdefault(model, {})[name] = value.strip()
    return params
