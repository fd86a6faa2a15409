"""The list of subcommands."""

from importlib.metadata import version
from typing import Annotated

import typer

from lobforecast.cli import browsing, comparing, models, plugins, studies

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(studies.tune)
app.command()(studies.backtest)
app.command()(comparing.compare)
app.command()(comparing.reproduce)
app.command()(models.predict)
app.command()(models.stream)
app.command()(models.score)
app.command()(models.refit)
app.command()(browsing.inspect)
app.add_typer(plugins.app, name="plugins")
app.command()(browsing.datasets)
app.command()(browsing.ui)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("lobforecast"))
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find a forecaster for prices, liquidity or an order book, and learn whether to believe it."""
