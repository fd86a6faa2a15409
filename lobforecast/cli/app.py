"""The list of subcommands."""

from typing import Any

import click

from lobforecast.cli import browsing, comparing, models, plugins, studies

_INTERRUPTED = 130  # as a shell reports SIGINT


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)


@click.group(
    cls=_Commands,
    commands=[
        *(studies.tune, studies.backtest, comparing.compare, comparing.reproduce),
        *(models.predict, models.stream, models.score, models.refit),
        *(browsing.inspect, plugins.plugins, browsing.datasets, browsing.ui),
    ],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "show_default": True,
    },
)
@click.version_option(package_name="lobforecast", message="%(version)s", help="Print the version.")
def app() -> None:
    """Find a forecaster for prices, liquidity or an order book, and learn whether to believe it."""
