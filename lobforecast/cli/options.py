"""Options that several subcommands share."""

import inspect
from collections.abc import Callable, Container
from dataclasses import Field, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lobforecast.plugin import InputError

Command = Callable[..., None]

Data = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="A file, folder or glob; repeat it for several."),
]
Dataset = Annotated[
    str | None, Option(metavar="NAME", help="A named dataset; see lobforecast datasets.")
]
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


def with_options(*groups: Any, only: Container[str] | None = None) -> Callable[[Command], Command]:
    """Give a command that takes `**options` an option for each field of these dataclasses.

    `only` narrows the first group.
    """

    def extend(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        parameters += [
            _parameter(field)
            for group in groups
            for field in fields(group)
            if not field.metadata.get("internal")
            and (only is None or group is not groups[0] or field.name in only)
        ]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return extend


def _parameter(field: Field[Any]) -> inspect.Parameter:
    about = field.metadata
    flag = about.get("flag", f"--{field.name.replace('_', '-')}")
    kind = about.get("type", list[str] if field.default == () else field.type)
    option = Option(flag, help=about["help"], metavar=about.get("metavar"))
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind if kind is bool else kind | None, option],
    )


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that the user set."""
    return {
        k: tuple(v) if isinstance(v, list) else v
        for k, v in options.items()
        if v is not None and v is not False
    }
