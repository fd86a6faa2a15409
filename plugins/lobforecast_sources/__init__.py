"""Readers for vendors' formats, and the named datasets."""

from lobforecast.plugin import Plugin, hookimpl
from lobforecast_sources.embedded import Nasdaq, Sp500, Wti
from lobforecast_sources.lean import Lean
from lobforecast_sources.lobster import Lobster
from lobforecast_sources.simulated import SimulatedBook
from lobforecast_sources.yahoo import Bbca, Pwon, Smar, Towr, Yahoo


@hookimpl
def lobforecast_register() -> list[type[Plugin]]:
    readers: list[type[Plugin]] = [Lean, Lobster]
    return [*readers, Bbca, Nasdaq, Pwon, SimulatedBook, Smar, Sp500, Towr, Wti, Yahoo]
