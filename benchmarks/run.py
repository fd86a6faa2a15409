"""Run lobforecast beside FLAML, AutoGluon-TimeSeries and statsforecast, and print the tables.

Finished results are kept, so a second run does only what is missing. It needs Linux, which can pin
a process to cores.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from contest.referee import Match, Referee
from contest.results import Results
from contest.suites import SUITES, Suite
from contest.tables import section

HERE = Path(__file__).resolve().parent
SCRIPTS = ("overhead", "commands")


def parse() -> argparse.Namespace:
    names = [*SUITES, *SCRIPTS]
    contestants = sorted({each.name for suite in SUITES.values() for each in suite.contestants})
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument

    def folder(flag: str, default: object, text: str) -> None:
        add(flag, type=lambda at: Path(at).resolve(), default=default, metavar="FOLDER", help=text)

    add("suites", nargs="*", default=names, metavar="SUITE", help=", ".join(names))
    folder("--data", os.environ.get("LOBFORECAST_DATA"), "default: $LOBFORECAST_DATA")
    folder("--peers", HERE.parent / ".venv-peers", "their environment; default: .venv-peers")
    folder("--results", HERE.parent / "runs" / "benchmark", "default: runs/benchmark")
    add("--only", action="append", choices=contestants, help="run this contestant; repeatable")
    add("--contest", action="append", metavar="TEXT", help="run those so named; repeatable")
    add("--redo", action="store_true", help="forget the selected results first")
    add("--tables", action="store_true", help="run nothing; print the results that are kept")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(names):
        parser.error(f"no suite {', '.join(unknown)}; choose from {', '.join(names)}")
    if options.tables:
        return options
    if options.data is None:
        parser.error("give --data FOLDER, or set LOBFORECAST_DATA")
    suites = [SUITES[name] for name in options.suites if name in SUITES]
    matches = [match for suite in suites for match in selected(suite, options)]
    if suites and not matches:
        parser.error("--only and --contest select nothing in these suites")
    for contest, _ in matches:
        if not (options.data / contest.file).exists():
            parser.error(f"{options.data} has no {contest.file}")
    return options


def selected(suite: Suite, options: argparse.Namespace) -> list[Match]:
    return [
        (contest, contestant)
        for contest in suite.contests
        for contestant in suite.contestants
        if any(text.lower() in contest.name.lower() for text in options.contest or [""])
        and contestant.name in (options.only or [contestant.name])
    ]


def complete(suite: Suite, results: Results, options: argparse.Namespace) -> None:
    pending = []
    for contest, contestant in selected(suite, options):
        kept = results.path(contest.name, contestant.name)
        if options.redo:
            kept.unlink(missing_ok=True)
        if not kept.exists():
            pending.append((contest, contestant))
    if pending:
        Referee(suite, results, options.data, options.peers).hold(pending)


def main() -> None:
    options = parse()
    for name in options.suites:
        if name in SUITES:
            results = Results(options.results / name)
            if not options.tables:
                complete(SUITES[name], results, options)
            print(section(SUITES[name], results), flush=True)
        elif not (options.tables or options.only or options.contest):
            print(f"## {name}\n", flush=True)
            variables = os.environ | {"LOBFORECAST_DATA": str(options.data)}
            subprocess.run([sys.executable, HERE / f"{name}.py"], env=variables, check=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run it again, without --redo, to go on.")
