import math

import bidask
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markets import bars, quotes, task_of

from lobforecast.plugin import Rows
from lobforecast_liquidity.targets import (
    ESTIMATORS,
    AbdiRanaldo,
    Amihud,
    CorwinSchultz,
    Edge,
    HighLow,
    Roll,
    Volatility,
)


def rows_of(segment=None, **columns):
    columns = {name: np.array(values, dtype=float) for name, values in columns.items()}
    zeros = np.zeros(len(next(iter(columns.values()))), int)
    return Rows(columns, zeros * 1.0, None, zeros, zeros if segment is None else np.array(segment))


def logs(segment=None, **columns):
    """Rows whose log prices are the given hundredths."""
    return rows_of(segment, **{k: np.exp(np.array(v) / 100) for k, v in columns.items()})


def estimate(target, rows):
    return target(window=len(rows)).transform(rows)[-1]


def test_the_range_is_high_minus_low():
    assert HighLow().transform(rows_of(high=[12, 7], low=[9.5, 7])).tolist() == [2.5, 0]


def test_volatility_on_bars_is_parkinsons():
    rows = logs(close=[0] * 4, high=[1, 2, 3, 4], low=[0] * 4)
    # The mean square of 1, 2, 3, 4 is 7.5, and 7.5 / (4 ln 2) = 2.705053.
    assert estimate(Volatility, rows) == pytest.approx(math.sqrt(2.705053) / 100)


def test_volatility_on_quotes_is_realised():
    rows = logs(bid=[0, 1, -1, 1], ask=[0, 1, -1, 1])
    assert estimate(Volatility, rows) == pytest.approx(math.sqrt((1 + 4 + 4) / 3) / 100)


def test_a_return_across_a_night_or_a_split_is_left_out():
    rows = logs([0, 0, 1, 1], close=[0, 3, -70, -66])
    assert estimate(Volatility, rows) == pytest.approx(math.sqrt((9 + 16) / 2) / 100)


def test_roll():
    # Returns 1, -1, 2, -2. The pairs' deviations are (1, -5, 4) / 3 and (-2, 7, -5) / 3.
    covariance = (-2 - 35 - 20) / 9 / 2
    assert estimate(Roll, logs(close=[0, 1, 0, 2, 0])) == pytest.approx(
        2 * math.sqrt(-covariance) / 100
    )
    assert estimate(Roll, logs(close=[0, 1, 3, 6, 10])) == 0


def test_corwin_schultz():
    # Two equal bars give alpha = ln(H / L), so a spread of 2 (H - L) / (H + L) = 0.02.
    # The last pair lies apart, gives a negative spread and counts as 0.
    rows = rows_of(high=[101, 101, 101, 111], low=[99, 99, 99, 109])
    assert estimate(CorwinSchultz, rows) == pytest.approx(0.04 / 3)
    # Log ranges of 3 and 4 inside one of 4: alpha = (5 - 4) / (sqrt(2) - 1) hundredths.
    rows = logs(high=[3, 4, 3, 4], low=[0] * 4)
    assert estimate(CorwinSchultz, rows) == pytest.approx(0.02414096, rel=1e-6)


def test_abdi_ranaldo():
    # Mid-ranges 0, 1, 0, 1. Products: (2 - 0)(2 - 1), (-1 - 1)(-1 - 0), (2 - 0)(2 - 1).
    rows = logs(high=[2, 3, 2, 3], low=[-2, -1, -2, -1], close=[2, -1, 2, 0])
    assert estimate(AbdiRanaldo, rows) == pytest.approx(2 * math.sqrt(2) / 100)
    rising = logs(high=[2, 4, 6, 8], low=[0, 2, 4, 6], close=[2, 4, 6, 8])
    assert estimate(AbdiRanaldo, rising) == 0


def test_amihud_skips_days_without_trades():
    rows = rows_of(close=[100, 110, 110, 88], volume=[5, 10, 0, 25])
    assert estimate(Amihud, rows) == pytest.approx((0.1 / 1_100 + 0.2 / 2_200) / 2)


def test_edge_by_hand():
    # The mid stands still, and each open and close is at the bid or the ask, so po = pc = 1.
    # The first moment is 4 open^2 + 4 close'^2 = 8 in every pair. Having no variance, it takes
    # all the weight.
    rows = logs(open=[1, 1, -1, 1, -1], high=[1] * 5, low=[-1] * 5, close=[1, -1, -1, 1, 1])
    assert estimate(Edge, rows) == pytest.approx(math.sqrt(8) / 100)


@given(st.integers(0, 100))
def test_edge_is_bidasks_on_each_window(seed):
    frame = bars(30, seed).drop("time")
    found = Edge().transform(rows_of(**frame.to_dict()))
    expected = [bidask.edge(*frame[at : at + 21].select(Edge.needs)) for at in range(10)]
    np.testing.assert_allclose(found[20:], expected, rtol=1e-6)


@pytest.mark.parametrize("target", ESTIMATORS)
def test_an_estimate_reads_its_own_window_and_no_other_row(target):
    task = task_of(bars(120), target=target.name)
    assert task.problem.steps == (21,)
    assert len(task.rows) == 100
    alone = target().transform(task.rows[30:51])
    assert np.isnan(alone[:-1]).all()
    assert alone[-1] == pytest.approx(task.rows.target[50], abs=1e-15)


@pytest.mark.parametrize("target", [Edge, Roll, CorwinSchultz, AbdiRanaldo, Amihud])
def test_a_split_is_not_taken_for_illiquidity(target):
    frame = bars(200, autocorrelation=-0.5)
    halved = pl.col("open", "high", "low", "close") / np.where(np.arange(200) < 120, 1, 2)
    split = frame.with_columns(halved, pl.col("volume") * np.where(np.arange(200) < 120, 1, 2))
    plain, found = (task_of(each, target=target.name).rows.target for each in (frame, split))
    assert found.max() < 1.3 * plain.max()


@pytest.mark.parametrize("name", ["volatility", "roll"])
def test_quotes_have_the_estimators_that_need_only_a_price(name):
    task = task_of(quotes(300), target=name)
    assert len(task.rows) == 280
    assert task.problem.flip == 1
