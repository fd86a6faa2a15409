"""`tune` and `backtest`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import lobforecast
from lobforecast.cli import STARTED
from lobforecast.cli import options as o
from lobforecast.evaluate.options import TaskOptions
from lobforecast.plugin import InputError, ReadOptions

if TYPE_CHECKING:
    from lobforecast.api.result import Studies, Study

_Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]
_Plugin = Annotated[
    list[str] | None,
    Option(metavar="FILE.py", help="Use the plugins in this file too; repeat it for several."),
]


@o.with_options(TaskOptions, ReadOptions)
def tune(
    dataset: o.Dataset = None,
    data: o.Data = None,
    time: Annotated[
        float | None, Option(metavar="S", help="Seconds for the whole command. Default: 60.")
    ] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="A trial count; given alone, there is no time limit.")
    ] = None,
    models: Annotated[str | None, Option(metavar="NAMES", help="Comma-separated models.")] = None,
    features: o.Features = None,
    selectors: Annotated[
        str | None, Option(metavar="NAMES", help="Comma-separated selectors.")
    ] = None,
    metric: o.Metric = "rmse",
    jobs: Annotated[int | None, Option(metavar="N", help="Workers. Default: all cores.")] = None,
    cluster: _Cluster = None,
    trial_timeout: Annotated[
        float | None, Option(metavar="S", help="Kill a trial whose fold runs longer than this.")
    ] = None,
    trial_memory: Annotated[
        float | None, Option(metavar="GB", help="Kill a trial whose process grows beyond this.")
    ] = None,
    seed: o.Seed = 0,
    plugin: _Plugin = None,
    out: o.Out = None,
    resume: Annotated[
        bool, Option("--resume", help="Continue the study in --out, up to --trials in all.")
    ] = False,
    tracking_uri: o.TrackingUri = None,
    quiet: o.Quiet = False,
    **options: Any,
) -> None:
    """Search for the best forecaster, and judge it against a baseline."""
    result = lobforecast.tune(
        o.source(dataset, data),
        time=time,
        trials=trials,
        models=models,
        features=features,
        selectors=selectors,
        metric=metric,
        jobs=jobs,
        cluster=cluster,
        trial_timeout=trial_timeout,
        trial_memory=trial_memory,
        resume=resume,
        seed=seed,
        plugin=plugin or (),
        out=out,
        tracking_uri=tracking_uri,
        quiet=quiet,
        started=STARTED,
        **o.given(options),
    )
    _show(result)


@o.with_options(TaskOptions, ReadOptions)
def backtest(
    model: Annotated[str, Option(help="The model; see lobforecast plugins.")],
    dataset: o.Dataset = None,
    data: o.Data = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="K=V", help="A parameter, as in alpha=0.6 or lags.count=10."),
    ] = None,
    features: o.Features = None,
    selector: Annotated[
        str | None, Option("--selector", "--selectors", metavar="NAME", help="The selector.")
    ] = None,
    metric: o.Metric = "rmse",
    cluster: _Cluster = None,
    seed: o.Seed = 0,
    plugin: _Plugin = None,
    out: o.Out = None,
    tracking_uri: o.TrackingUri = None,
    quiet: o.Quiet = False,
    **options: Any,
) -> None:
    """Run one fixed pipeline, with the same outputs as tune."""
    result = lobforecast.backtest(
        o.source(dataset, data),
        model,
        dict(map(_pair, settings or ())),
        features=features,
        selector=selector,
        metric=metric,
        cluster=cluster,
        seed=seed,
        plugin=plugin or (),
        out=out,
        tracking_uri=tracking_uri,
        quiet=quiet,
        started=STARTED,
        **o.given(options),
    )
    _show(result)


def _pair(setting: str) -> tuple[str, str]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f"--set {setting} has no value. Write it as --set {setting}=VALUE.")
    return name.strip(), value.strip()


def _show(result: "Study | Studies") -> None:
    from rich.console import Console

    from lobforecast.api.result import Study
    from lobforecast.report.terminal import show_many, show_study

    console = Console(highlight=False)
    if isinstance(result, Study):
        show_study(result.summary, result.trials, result.path, console)
    else:
        summaries = {
            name: str(study) if isinstance(study, InputError) else study.summary
            for name, study in result.series.items()
        }
        show_many(summaries, result.verdicts, result.path, console)
