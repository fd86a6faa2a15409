"""Named datasets. Downloads meet a stand-in for yfinance's Ticker, never the network."""

import os
import time
from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yfinance
from yfinance import exceptions

from lobforecast.data import ReadOptions, read
from lobforecast.plugin import InputError

ZONE = "Asia/Jakarta"


@pytest.fixture
def yahoo(monkeypatch, tmp_path):
    """Like yfinance, it dates bars at local midnight, and hides errors unless told not to."""
    today = pd.Timestamp.now(ZONE).normalize()
    index = pd.DatetimeIndex(
        [pd.Timestamp(f"2024-02-{day}", tz=ZONE) for day in (13, 14, 15)] + [today]
    )
    prices = dict.fromkeys(["Open", "High", "Low", "Close"], (10.0, 11.0, 12.0, 13.0))
    reply = pd.DataFrame(prices | {"Adj Close": (5.0, 5.5, 12.0, 13.0), "Volume": 7}, index)
    service = SimpleNamespace(reply=reply, calls=0, cache=tmp_path / "cache")

    def history(self, period, auto_adjust=True, actions=True):
        service.calls += 1
        assert (period, auto_adjust) == ("max", False)
        if not isinstance(service.reply, Exception):
            return service.reply
        if yfinance.config.debug.hide_exceptions:
            return yfinance.utils.empty_df()
        raise service.reply

    monkeypatch.setattr(yfinance.Ticker, "history", history)
    monkeypatch.setenv("LOBFORECAST_CACHE", str(service.cache))
    return service


@pytest.mark.parametrize(
    ("name", "rows", "last"),
    [("sp500", 5031, 2506.850098), ("nasdaq", 5031, 6635.279785), ("wti", 8321, 46.92)],
)
def test_embedded_datasets_need_no_network(name, rows, last):
    found = read(name)
    assert (found.name, len(found.frame), found.frame["close"][-1]) == (name, rows, last)


def test_the_simulated_book_says_so_repeats_and_can_be_forecast():
    book = read("simulated-book")
    assert "Simulated" in book.notes[0]
    assert book.frame.equals(read("simulated-book").frame)
    bid, bid_size, ask, ask_size = book.frame["bid", "bid_size", "ask", "ask_size"].to_numpy().T
    imbalance = (bid_size - ask_size) / (bid_size + ask_size)
    assert (bid < ask).all()
    assert 0.1 < np.corrcoef(imbalance[:-1], np.diff(bid + ask))[0, 1] < 0.5


def test_a_download_keeps_local_dates_and_leaves_out_todays_bar(yahoo):
    found = read("yahoo:bbca.jk", ReadOptions(start="2024-02-14"))
    assert found.frame["time", "close"].rows() == [(date(2024, 2, 14), 11), (date(2024, 2, 15), 12)]
    adjusted = read("yahoo:BBCA.JK", ReadOptions(end="2024-02-14", adjusted=True))
    assert adjusted.frame["close"].to_list() == [5, 5.5]
    assert yahoo.calls == 1


def test_only_an_open_ended_download_goes_stale(yahoo):
    read("yahoo:A")
    (cached,) = yahoo.cache.rglob("*.parquet")
    os.utime(cached, (time.time() - 86_400,) * 2)
    read("yahoo:A", ReadOptions(end="2024-02-15"))
    assert yahoo.calls == 1
    read("yahoo:A")
    assert yahoo.calls == 2


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (exceptions.YFRateLimitError(), "rate limit"),
        (exceptions.YFTzMissingError("SMAR.JK"), "does not know the ticker SMAR.JK"),
        (exceptions.YFPricesMissingError("SMAR.JK", ""), "reply for SMAR.JK was empty"),
        (yfinance.utils.empty_df(), "reply for SMAR.JK was empty"),
        (OSError("Could not resolve host"), "Could not resolve host.*network"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_failure_has_its_message_and_leaves_no_cache(yahoo, reply, message):
    yahoo.reply = reply
    with pytest.raises(InputError, match=f"{message}.*SMAR.JK.csv.*LOBFORECAST_DATA"):
        read("smar")
    assert not list(yahoo.cache.rglob("*"))
    assert yfinance.config.debug.hide_exceptions


def test_a_supplied_file_comes_before_a_download(yahoo, save, monkeypatch, tmp_path):
    save("Date,Close\n2019-12-30,1\n2020-01-02,2\n", "mine/deep/SMAR.JK.csv")
    monkeypatch.setenv("LOBFORECAST_DATA", str(tmp_path / "mine"))
    assert (read("smar").frame["close"].to_list(), yahoo.calls) == ([2], 0)


def test_a_ticker_is_no_path(yahoo):
    with pytest.raises(InputError, match="not a Yahoo ticker"):
        read("yahoo:../A")
