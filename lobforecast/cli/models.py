"""`predict`, `stream`, `score` and `refit`: the commands that use a saved model."""

import json
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import lobforecast
from lobforecast.cli import options as o
from lobforecast.evaluate.options import TaskOptions
from lobforecast.plugin import ReadOptions

if TYPE_CHECKING:
    from lobforecast.api.live import LiveModel

Model = Annotated[
    Path, Argument(metavar="MODEL_DIR", help="A study's model/ folder, or the study.")
]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", help="A Python file that the model's plugins are in."),
]


class Format(StrEnum):
    csv = "csv"
    json = "json"


@o.with_options(TaskOptions, ReadOptions, only=("level", "related"))
def predict(
    model: Model,
    dataset: o.Dataset = None,
    data: o.Data = None,
    plugin: Plugins = None,
    **options: Any,
) -> None:
    """Print the forecast after the model's last row, or one for each new row, as CSV."""
    from lobforecast.data.writing import as_csv

    options = o.given(options | {"plugin": plugin})
    live = _load(model, options)
    sys.stdout.write(
        as_csv(live.predict(o.source(dataset, data) if dataset or data else None, **options))
    )
    _report_skipped(live)


@o.with_options(TaskOptions, only=("level", "related"))
def stream(
    model: Model,
    output: Annotated[
        Format | None, Option("--format", help="The output's format. Default: the input's.")
    ] = None,
    checkpoint: Annotated[
        Path | None,
        Option(metavar="DIR", help="Save the model here now and then, and at the end."),
    ] = None,
    checkpoint_seconds: Annotated[
        float, Option(metavar="S", help="Seconds between checkpoints.")
    ] = 60.0,
    plugin: Plugins = None,
    **options: Any,
) -> None:
    """Forecast after each line of CSV or JSON on standard input."""
    live = _load(model, o.given(options | {"plugin": plugin}))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    lobforecast.stream(
        live,
        sys.stdin.buffer,
        sys.stdout,
        as_json=None if output is None else output is Format.json,
        checkpoint=checkpoint,
        checkpoint_seconds=checkpoint_seconds,
    )
    _report_skipped(live)


@o.with_options(TaskOptions, ReadOptions, only=("related", "fee", "latency"))
def score(
    model: Model,
    dataset: o.Dataset = None,
    data: o.Data = None,
    as_json: o.Json = False,
    plugin: Plugins = None,
    **options: Any,
) -> None:
    """Check a saved model on new rows, against what its study promised."""
    from rich.console import Console

    from lobforecast.report.terminal import show_score

    found = lobforecast.score(model, o.source(dataset, data), plugin=plugin, **o.given(options))
    if as_json:
        return print(json.dumps(found, indent=2))
    _notes(found["notes"])
    show_score(found, Console(highlight=False))


@o.with_options(TaskOptions, ReadOptions, only=("related",))
def refit(
    model: Model,
    dataset: o.Dataset = None,
    data: o.Data = None,
    out: o.Out = None,
    plugin: Plugins = None,
    **options: Any,
) -> None:
    """Retrain a saved model on newer data, without a search, into a new folder."""
    path = lobforecast.refit(
        model, o.source(dataset, data), out=out, plugin=plugin, **o.given(options)
    )
    print(f"The refitted model is in {path}")


def _load(model: Path, options: dict[str, Any]) -> "LiveModel":
    from lobforecast.api.live import load_with

    live = load_with(model, options)
    if known := live.study["known"]:
        _notes([f"These are nowcasts: each is given {', '.join(known)} of the row it predicts."])
    return live


def _report_skipped(live: "LiveModel") -> None:
    skipped = f"Skipped {live.skipped:,} rows that are not later than the model's last."
    _notes([*live.notes, *([skipped] if live.skipped else [])])


def _notes(notes: list[str]) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
