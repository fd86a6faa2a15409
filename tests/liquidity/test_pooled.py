import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markets import bars, pipeline_of, task_of

import lobforecast
from lobforecast.evaluate.options import TaskOptions
from lobforecast.evaluate.task import make_task
from lobforecast.plugin import export_state, restore_state
from lobforecast_liquidity import pooled
from lobforecast_liquidity.bars import BarTerms

PRICES = ("open", "high", "low", "close")


def forecasts(frame, target="range", **settings):
    task = task_of(frame, target=target, steps=[1, 3])
    return pipeline_of(task, "harx", **settings).run(task.rows, task.split)


def with_holidays(frame):
    """Every seventh bar repeats the close before it, without trades."""
    shut = pl.int_range(pl.len()) % 7 == 6
    flat = {n: pl.when(shut).then(pl.col("close").shift()).otherwise(n) for n in PRICES}
    return frame.with_columns(**flat, volume=pl.when(shut).then(0.0).otherwise("volume"))


def test_the_usual_range_of_like_bars_is_theirs_whatever_the_holidays():
    frame = bars(60).with_columns(open=100.0, high=101.0, low=99.0, close=100.0)
    usual, _ = BarTerms().update(task_of(with_holidays(frame), target="range").rows)
    np.testing.assert_allclose(usual, 100 * np.log(101 / 99))


def test_a_saved_model_goes_on_row_by_row_as_it_would_have_at_once(monkeypatch):
    frame = with_holidays(bars(200))
    whole = forecasts(frame)
    task = task_of(frame, target="range", steps=[1, 3])
    pipeline = pipeline_of(task, "harx")
    found = [pipeline.fit(task.search)]
    monkeypatch.setattr(pooled, "_weights", None)  # a later version may ship others
    for row in range(task.split, len(task.rows)):
        pipeline = restore_state(export_state(pipeline))
        found.append(pipeline.forecast(task.rows[row : row + 1])[0])
    np.testing.assert_allclose(found, whole, rtol=1e-6)


def test_forecasts_are_free_of_units():
    frame = bars(200)
    scaled = frame.with_columns(pl.exclude("time") / 1_024)
    np.testing.assert_allclose(1_024 * forecasts(scaled), forecasts(frame), rtol=1e-5)


def test_the_network_needs_no_open_and_no_volume():
    frame = bars(600).drop("open", "volume")
    assert forecasts(frame).mean() == pytest.approx(
        (frame["high"] - frame["low"])[480:].mean(), rel=0.1
    )


@pytest.mark.parametrize(
    ("change", "target", "used"),
    [
        ({}, "range", True),
        ({}, "volume", False),
        ({"range": pl.col("volume")}, "range", False),
        ({"time": pl.from_epoch(pl.int_range(200) * 3_600)}, "range", False),
        ({"time": pl.from_epoch(pl.int_range(200) * 7, "d")}, "range", False),
    ],
)
def test_only_daily_ranges_start_from_the_network(change, target, used):
    frame = bars(200).with_columns(**change)
    same = np.array_equal(forecasts(frame, target), forecasts(frame, target, pooled=False))
    assert same != used


def test_bars_without_a_range_are_forecast_to_have_none():
    assert not forecasts(bars(200).with_columns(high="close", low="close")).any()


@given(
    st.lists(
        st.tuples(st.sampled_from([-5.0, 0.0, 0.01, 100.0, 101.0]), st.sampled_from([0, 1, 1e4])),
        min_size=20,
        max_size=60,
    )
)
def test_any_bars_give_finite_forecasts(drawn):
    close, half = np.array(drawn).T
    frame = bars(len(close)).with_columns(close=close, high=close + half, low=close - half)
    task = task_of(frame, target="range")
    assert np.isfinite(pipeline_of(task, "harx").run(task.rows, 10)).all()


@pytest.mark.parametrize("file", ["idx/BBCA.JK.json", "exports/nasdaq/HistoricalData_MSFT.csv"])
def test_the_network_helps_on_stocks_that_it_was_not_fitted_on(shared, file):
    """Fails too if the terms have changed since the weights were fitted."""
    task = make_task(lobforecast.read(shared / file), TaskOptions(target="range"))
    actual = task.rows[499:].future([1])
    errors = [
        np.nanmean((pipeline_of(task, "harx", pooled=each).run(task.rows, 500) - actual) ** 2)
        for each in (True, False)
    ]
    assert errors[0] < 0.98 * errors[1]
