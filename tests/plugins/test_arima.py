"""ARIMA's forecasts against statsmodels' own, and against exact arithmetic at high orders."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markets import pipeline_of, series, task_of, walk
from statsmodels.tsa.arima.estimators.hannan_rissanen import hannan_rissanen
from statsmodels.tsa.arima.model import ARIMA

from lobforecast_classic.arima import _stationary
from lobforecast_classic.kernels import kalman

HORIZON = 12
TASK = task_of(walk(400, autocorrelation=0.5), horizon=HORIZON)
QUICK = "hannan-rissanen"


def differenced(y, d, interval):
    for _ in range(d):
        y = y[interval:] - y[:-interval]
    return y


def summed(y, changes, d, interval):
    """The path after `y` whose differences are `changes`."""
    for order in reversed(range(d)):
        path = list(differenced(y, order, interval)[-interval:])
        for change in changes:
            path.append(path[-interval] + change)
        changes = path[interval:]
    return np.array(changes)


@pytest.mark.parametrize(
    ("estimator", "p", "d", "q", "interval"),
    [
        ("likelihood", 1, 1, 1, 1),
        ("likelihood", 2, 0, 1, 1),
        ("likelihood", 0, 2, 2, 1),
        ("likelihood", 1, 1, 0, 30),
        (QUICK, 2, 1, 0, 1),
        (QUICK, 1, 1, 2, 1),
        (QUICK, 4, 3, 4, 1),
        (QUICK, 2, 2, 1, 5),
    ],
)
def test_forecasts_equal_those_of_statsmodels(estimator, p, d, q, interval):
    pipeline = pipeline_of(TASK, "arima", p=p, d=d, q=q, interval=interval, estimator=estimator)
    forecasts = pipeline.run(TASK.rows, TASK.split)

    centre = TASK.search.target.mean()
    y = TASK.rows.target - centre
    changes = differenced(y[: TASK.split], d, interval)
    unit = np.sqrt(np.mean(changes**2))
    form = {"order": (p, 0, q), "trend": "n", "concentrate_scale": True}
    with warnings.catch_warnings(action="ignore"):
        if estimator == QUICK:
            found, _ = hannan_rissanen(changes / unit, p, q, demean=False, unbiased=False)
            params = found.params[:-1]
        else:
            params = ARIMA(changes / unit, **form).fit().params
    for later in (0, 1, 40):
        known = y[: TASK.split + later]
        model = ARIMA(differenced(known, d, interval) / unit, enforce_invertibility=False, **form)
        model.ssm.tolerance = 0  # else it freezes the filter's gain once that has nearly settled
        path = summed(known, unit * model.filter(params).forecast(HORIZON), d, interval)
        np.testing.assert_allclose(forecasts[later], centre + path, rtol=1e-6)


def test_the_default_is_an_integrated_model_fitted_by_maximum_likelihood():
    y = TASK.search.target
    with warnings.catch_warnings(action="ignore"):
        expected = ARIMA(y, order=(1, 1, 1)).fit().forecast(HORIZON)
    forecast = pipeline_of(TASK, "arima").fit(TASK.search)
    np.testing.assert_allclose(forecast, expected, atol=1e-3 * np.diff(y).std())


def test_nine_differences_over_a_long_path_agree_with_exact_arithmetic():
    task = task_of(walk(600), horizon=187, holdout=187)
    y = np.array([Fraction(value) for value in task.search.target])
    exact = summed(y, [Fraction(0)] * 187, 9, 1).astype(float)
    forecast = pipeline_of(task, "arima", p=0, d=9, q=0).fit(task.search)
    np.testing.assert_allclose(forecast, exact, rtol=1e-9)


@given(p=st.integers(0, 9), d=st.integers(0, 9), q=st.integers(0, 9))
def test_any_order_of_the_papers_grammar_gives_finite_forecasts_in_any_blocks(p, d, q):
    settings = {"p": p, "d": d, "q": q, "estimator": QUICK}
    whole = pipeline_of(TASK, "arima", **settings).run(TASK.rows, TASK.split)
    pipeline = pipeline_of(TASK, "arima", **settings)
    pipeline.run(TASK.rows[:-1], TASK.split)
    assert np.isfinite(whole).all()
    np.testing.assert_allclose(pipeline.forecast(TASK.rows[-1:]), whole[-1:], rtol=1e-6)


def test_the_filter_survives_a_start_whose_variances_span_sixteen_digits():
    ar = -np.poly([0.9999] * 4)[1:]
    y = np.random.default_rng(0).normal(size=50)
    root = np.linalg.qr(np.random.default_rng(1).normal(size=(4, 4)))[0] * [
        [1e8],
        [1e5],
        [1e2],
        [1],
    ]
    states = kalman(y, ar, np.eye(4)[0], np.zeros(4), np.ascontiguousarray(root))
    # Once it has seen four values, an AR(4) forecasts by its equation alone.
    np.testing.assert_allclose(states[3:, 0], np.convolve(y, ar, "valid"), atol=1e-6)


def test_explosive_roots_are_mirrored_and_the_others_kept():
    # 1 - 2.5B + B² has the roots 2 and 0.5; with 0.5 twice it is 1 - B + 0.25B².
    np.testing.assert_allclose(_stationary(np.array([2.5, -1.0])), [1.0, -0.25])
    np.testing.assert_array_equal(_stationary(np.array([0.5, 0.2])), [0.5, 0.2])


@pytest.mark.parametrize("estimator", ["likelihood", QUICK])
def test_a_constant_series_stays_constant(estimator):
    task = task_of(series([7.0] * 100), horizon=3)
    forecasts = pipeline_of(task, "arima", estimator=estimator).run(task.rows, task.split)
    np.testing.assert_allclose(forecasts, 7.0)
