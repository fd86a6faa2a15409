"""`plugins`, `plugins new` and `plugins check`."""

import json
import sys
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

import lobforecast
from lobforecast.cli import options as o
from lobforecast.cli.browsing import about, print_table

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def plugins(
    context: Context,
    as_json: o.Json = False,
    plugin: Annotated[
        list[str] | None, Option(metavar="FILE", help="Include the plugins of a Python file.")
    ] = None,
) -> None:
    """List the installed plugins, start a new one, or check one."""
    from lobforecast.registry import load_files, registry

    load_files(plugin)
    if context.invoked_subcommand:
        return
    listing = lobforecast.plugins()
    if as_json:
        print(json.dumps(listing, indent=2, default=str))
    else:
        for role, entries in listing.items():
            rows = [(entry["usage"], entry["package"], about(entry)) for entry in entries]
            print_table([role, "package", "summary"], rows)
            print()
    for note in registry().skipped:
        print(f"Note: {note}", file=sys.stderr)


@app.command()
def new(name: Annotated[str, Argument(help="The package's name, as in my-ideas.")]) -> None:
    """Write a working plugin package into ./NAME."""
    from lobforecast.authoring.scaffold import write_package

    folder = write_package(name)
    print(
        f"Wrote a model, a feature and a selector into {folder}/src. Next:\n"
        f"  pip install -e ./{folder}\n"
        f"  lobforecast plugins check {name}\n"
        "  lobforecast tune --dataset sp500"
    )


@app.command()
def check(
    name: Annotated[str, Argument(help="A plugin, an installed distribution, or a Python file.")],
) -> None:
    """Check plugins for leaks and other faults. Exits 1 if it finds any."""
    from lobforecast import testing

    failed = False
    for plugin in testing.plugins_of(name):
        print(report := testing.check(plugin), flush=True)
        failed |= bool(report.failures)
    raise Exit(int(failed))
