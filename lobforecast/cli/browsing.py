"""`inspect`, `datasets` and `ui`: the commands that change nothing."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from typer import Argument, Option

import lobforecast
from lobforecast.cli import options as o
from lobforecast.plugin import InputError, ReadOptions


@o.with_options(ReadOptions)
def inspect(
    data: Annotated[list[str], Argument(metavar="FILE", help="A file, or a dataset's name.")],
    as_json: o.Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print the cleaned table.")] = False,
    **reading: Any,
) -> None:
    """Show how a file is read."""
    if as_json and as_csv:
        raise InputError("Give --json or --csv, not both.")
    table = lobforecast.read(o.source(None, data), **o.given(reading))
    found = lobforecast.inspect(table)
    if as_json:
        return print(json.dumps(found, indent=2))
    if as_csv:
        from lobforecast.data.writing import as_csv as csv_text

        sys.stdout.write(csv_text(table.frame))
    else:
        span = f", {found['first']} to {found['last']}" if found["first"] else ", without times"
        print(f"{found['name']}: {found['rows']:,} rows of {found['kind']}{span}")
        print(f"Columns: {', '.join(found['columns'])}")
    for note in found["notes"]:
        print(f"Note: {note}", file=sys.stderr if as_csv else sys.stdout)


def datasets(as_json: o.Json = False) -> None:
    """List the named datasets."""
    entries = lobforecast.datasets()
    if as_json:
        return print(json.dumps(entries, indent=2))
    print_table(["dataset", "summary"], [(entry["usage"], about(entry)) for entry in entries])


def ui(
    tracking_uri: o.TrackingUri = None,
    port: Annotated[int, Option(help="The port, on 127.0.0.1.")] = 5000,
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
) -> None:
    """Open the MLflow UI on loopback."""
    lobforecast.ui(tracking_uri, port, browser)


def about(entry: dict[str, Any]) -> str:
    settings = " ".join(f"{name}={each['default']}" for name, each in entry["parameters"].items())
    missing = entry["missing"] and f"Unavailable; it {entry['missing']}"
    return "\n".join(filter(None, [entry["summary"], settings, missing]))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console

    from lobforecast.report.grid import grid

    Console().print(grid(header, rows))
