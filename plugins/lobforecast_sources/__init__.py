"""Readers for vendors' formats, and the named datasets."""

from lobforecast.plugin import Plugin, hookimpl
from lobforecast_sources.binance import Binance, BinanceStream
from lobforecast_sources.databento import Databento
from lobforecast_sources.embedded import Nasdaq, Sp500, Wti
from lobforecast_sources.lean import Lean
from lobforecast_sources.lobster import Lobster
from lobforecast_sources.metatrader import MetaTraderTicks
from lobforecast_sources.simulated import SimulatedBook
from lobforecast_sources.tardis import Tardis
from lobforecast_sources.yahoo import Bbca, Pwon, Smar, Towr, Yahoo
from lobforecast_sources.yahoo_chart import YahooChart

READERS = (Binance, BinanceStream, Databento, Lean, Lobster, MetaTraderTicks, Tardis, YahooChart)
DATASETS = (Bbca, Nasdaq, Pwon, SimulatedBook, Smar, Sp500, Towr, Wti, Yahoo)


@hookimpl
def lobforecast_register() -> list[type[Plugin]]:
    return [*READERS, *DATASETS]
