"""Options that several subcommands share."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lobforecast.plugin import InputError, ReadOptions

Data = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="A file, folder or glob; repeat it for several."),
]
Dataset = Annotated[
    str | None, Option(metavar="NAME", help="A named dataset; see lobforecast datasets.")
]
Target = Annotated[
    str | None, Option(help="A column or a registered target. Default: mid for quotes, else close.")
]
Horizon = Annotated[int | None, Option(metavar="H", help="Forecast all steps 1..H. Default: 1.")]
Steps = Annotated[str | None, Option(metavar="1,10", help="Forecast only these steps.")]
Holdout = Annotated[float, Option(help="The share or number of rows to seal at the end.")]
Features = Annotated[str | None, Option(metavar="NAMES", help="Comma-separated features.")]
Metric = Annotated[str, Option(help="What to minimise: rmse, mae, mape or rrmse.")]
Seed = Annotated[int, Option(help="With --trials and --jobs 1, a run repeats exactly.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The study's folder. Default: a new one under runs/.")
]
TrackingUri = Annotated[
    str | None,
    Option(metavar="URI", help="MLflow's store. Default: MLFLOW_TRACKING_URI, or SQLite in runs/."),
]
Quiet = Annotated[bool, Option("--quiet", help="Show no progress and no notes.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def source(dataset: str | None, data: list[str] | None) -> str | list[str]:
    if bool(dataset) == bool(data):
        raise InputError("Give either --dataset NAME or --data PATH. Try: --dataset sp500")
    if data:
        return data[0] if len(data) == 1 else data
    from lobforecast.plugin import Dataset as NamedDataset
    from lobforecast.registry import registry

    name, colon, argument = str(dataset).partition(":")
    return registry().get(NamedDataset, name).name + colon + argument


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes `**reading` an option for each field of `ReadOptions`."""
    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    for field in fields(ReadOptions):
        if field.metadata.get("internal"):
            continue
        option = Option(f"--{field.name.replace('_', '-')}", help=field.metadata["help"])
        kind: Any = list[str] | None if field.default == () else field.type
        parameters.append(
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default or (False if kind is bool else None),
                annotation=Annotated[kind, option],
            )
        )
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def given(reading: dict[str, Any]) -> dict[str, Any]:
    """The read options that the user set."""
    return {k: tuple(v) if isinstance(v, list) else v for k, v in reading.items() if v}
