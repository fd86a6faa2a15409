"""The `lobforecast` command. A subcommand parses its options, calls the Python API and prints."""

import sys
import time

STARTED = time.time()
"""`--time` counts from here, before any library loads."""


def main() -> None:
    from lobforecast.cli.app import app
    from lobforecast.plugin import InputError

    try:
        app(prog_name="lobforecast")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
