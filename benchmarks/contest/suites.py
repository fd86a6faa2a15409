"""The contests, and who takes part in them."""

from dataclasses import dataclass, replace

from contest.contestants import (
    AUTOARIMA,
    AUTOGLUON,
    FLAML,
    FLAML_FED,
    HAR,
    OURS,
    OURS_QUICK,
    Contestant,
)
from contest.question import Contest


@dataclass(frozen=True)
class Suite:
    name: str
    method: str
    cores: int
    contests: list[Contest]
    contestants: list[Contestant]
    warm_up: Contest
    pairs: list[tuple[Contestant, Contestant]]
    """The comparisons that the table makes."""
    measure: str


_AMZN, _AAPL = (
    f"lobster/{stock}_2012-06-21_34200000_57600000_orderbook_1.csv" for stock in ("AMZN", "AAPL")
)
_MORNING = Contest("AMZN", _AMZN, reading={"end": "2012-06-21 10:30:00"})
_SKILL = (
    "Skill is 1 - MSE / no-change MSE for the mid. FLAML forecasts the mid's change from the last "
    "ten best quotes and any deeper levels of the latest, with prices relative to the mid, and "
    "validates in time order."
)
_STOCKS = (
    *("ACES", "AKRA", "ASII", "BBRI", "BMRI", "BTPS", "CTRA", "EXCL", "HMSP", "INCO"),
    *("INKP", "ITMG", "JSMR", "LPPF", "MIKA", "PGAS", "PTPP", "SMGR", "TLKM", "UNTR"),
)

_BOOKS = Suite(
    name="books",
    method=f"{_SKILL} Only lobforecast and its features read AMZN's messages. Each contestant has "
    "60 s unless its column says otherwise.",
    cores=2,
    contests=[
        Contest(f"{name}, step {step}", file, step=step)
        for name, file in (
            ("AMZN", _AMZN),
            ("AAPL", _AAPL),
            ("IBM 2013-10-07", "quotes/lean/ibm/20131007_quote.zip"),
        )
        for step in (1, 10)
    ],
    contestants=[OURS, OURS_QUICK, FLAML, FLAML_FED],
    warm_up=_MORNING,
    pairs=[(OURS, FLAML), (OURS_QUICK, FLAML), (OURS, FLAML_FED)],
    measure="skill ratio",
)
_OTHER_BOOKS = Suite(
    name="other-books",
    method=f"{_SKILL} One step ahead, in 60 s, or 15 s for the files of under 10,000 rows.",
    cores=2,
    contests=[
        Contest("BAC 2013-10-07", "quotes/lean/bac/20131007_quote.zip"),
        Contest("IBM 2013-10-09", "quotes/lean/ibm/20131009_quote.zip"),
        Contest("Binance spot", "quotes/binance_ws/spot/btcusdt_20240809.gz"),
        Contest("Binance USD-M", "quotes/binance_ws/usdm/btcusdt_20240808.gz"),
        Contest(
            "Binance bookTicker",
            "quotes/binance/BTCUSDT-bookTicker-2023-10-02-short.csv",
            seconds=15,
        ),
        Contest("Databento MBP-10", "quotes/databento/first_25000_rows.csv", seconds=15),
        Contest(
            "Databento MBP-1",
            "quotes/databento/futures_mbp-1_2024-07-01T23-58_2024-07-02T00-02.dbn.zst",
            seconds=15,
        ),
    ],
    contestants=[OURS, FLAML],
    warm_up=_MORNING,
    pairs=[(OURS, FLAML)],
    measure="skill difference",  # skills near or below zero have no useful ratio
)


def _daily(target: str) -> Suite:
    contests = [
        Contest(stock, f"panel_idx_yahoo/{stock}.JK.json", target, reading={"start": "2020-01-01"})
        for stock in _STOCKS
    ]
    return Suite(
        name=f"{target}s",
        method=f"RMSE over no-change RMSE for the next day's {target}, from 2020 on, in 60 s. The "
        "peers read the target's history alone: each is fitted once, and forecasts each day from "
        "the true past. AutoGluon is given Naive, AutoETS, its two tabular models and Chronos-2, "
        "with 20 validation windows. HAR is least squares on the means of 1, 5 and 22 days.",
        cores=1,
        contests=contests,
        contestants=[OURS, AUTOGLUON, AUTOARIMA, HAR],
        warm_up=replace(contests[0], reading={"start": "2020-01-01", "end": "2023-12-31"}),
        pairs=[(OURS, peer) for peer in (AUTOGLUON, AUTOARIMA, HAR)],
        measure="error ratio",
    )


SUITES = {suite.name: suite for suite in (_BOOKS, _OTHER_BOOKS, _daily("close"), _daily("range"))}
