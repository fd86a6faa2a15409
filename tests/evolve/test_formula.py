"""Parsing, simplifying, printing and evaluating formulas."""

from random import Random

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from lobforecast_evolve import Lag, Scale, Unusable, load_grammar, parse_formula
from lobforecast_evolve.terms import Malformed
from lobforecast_evolve.variation import viable

UNSCALED = Scale()


def value(text, scale=UNSCALED):
    """With y[t-n] at 10n."""
    return parse_formula(text).evaluate(lambda lag: np.array(10.0 * lag.back), scale)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.2*y[t-1] + 0.6*y[t-2]", (2 + 12) / 0.8),
        ("y[t-3] - 0.5*y[t-1]", (30 - 5) / 0.5),
        ("0.2*y[t-1] - y[t-2]", (2 - 20) / -0.8),
        ("y[t-1] + 0.5*(y[t-1] - y[t-2])", 5),
    ],
)
def test_a_weighted_sum_is_divided_by_its_signed_weights(text, expected):
    assert value(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y[t-1] + y[t-2]*y[t-3] - 1", 1 + 2 * 3 - 1),
        ("y[t-8]/y[t-2]/y[t-2]", 2),
        ("-sqrt(y[t-4])*3 + abs(1 - y[t-5])", -6 + 4),
        ("sin(y[t-1]) + cos(0) + tan(y[t-2])", np.sin(1) + 1 + np.tan(2)),
    ],
)
def test_any_other_formula_is_taken_as_written_on_scaled_values(text, expected):
    assert value(text, Scale(low=0, span=10)) == pytest.approx(10 * expected)


def test_scaling_is_undone():
    assert value("y[t-2]*y[t-3]", Scale(low=10, span=40)) == pytest.approx(10 + 40 * 0.25 * 0.5)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        (
            "((0.7*ARIMA(1,4,3,4)) + ((0.5*Holt(0.7,0.6)) + (0.1*ARIMA(1,6,3,2))))/1.3",
            "(7*arima(4,3,4) + 5*holt(0.7,0.6) + arima(6,3,2)) / 13",
        ),
        ("0.1*Prophet + y[t-2] + 0.2*prophet() - 0.3*Prophet()", "y[t-2]"),
        ("0.3*ses(alpha=0.5) + 0.3*SES(0.5)", "ses(0.5)"),
        ("Fibonacci(30,8,5)", "fibonacci(30,61.8,5)"),
        ("holt-winters(period=7) - y[t-1] + y[t-2]", "holt-winters(period=7) + y[t-2] - y[t-1]"),
        ("ridge(features='lags,rolling')", "ridge(features='lags,rolling')"),
        ("2*3*sin(y[t-1] + y[t-1]) + sqrt(4)", "6*sin(2*y[t-1]) + 2"),
    ],
)
def test_formulas_print_simplified(text, printed):
    assert str(parse_formula(text)) == printed


@given(st.integers(0, 10_000), st.booleans())
def test_a_printed_formula_reads_back_as_the_same_one(seed, transform):
    def lookup(leaf):
        return np.array(Random(str(leaf)).uniform(1, 2))

    rng = Random(seed)
    grammar = load_grammar("paper", transform=transform)
    text = " + ".join(viable(grammar, (), rng).sentence for _ in range(3))
    try:
        expected = parse_formula(text).evaluate(lookup, UNSCALED)
    except Unusable:
        assume(False)
    again = parse_formula(str(parse_formula(text))).evaluate(lookup, UNSCALED)
    np.testing.assert_allclose(again, expected, rtol=1e-6)


def test_arima_terms_use_the_quick_estimator_unless_they_name_another():
    quick, slow = parse_formula("arima(1,1,1) + arima(1,1,1,estimator=likelihood)").leaves
    assert quick.settings == {"p": 1, "d": 1, "q": 1, "estimator": "hannan-rissanen"}
    assert slow.settings["estimator"] == "likelihood"


def test_leaves_are_found_inside_operations():
    assert parse_formula("y[t-1] + sin(y[t-2]/y[t-1])").leaves == [Lag(1), Lag(2)]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("y[t-0]", "the value being forecast"),
        ("y[t-5000]", "further back"),
        ("y[t-1] - y[t-2]", "sum to zero"),
        ("0.1*y[t-1] + 0.2*y[t-2] - 0.3*y[t-3]", "sum to zero"),
        ("y[t-1]/0", "not finite"),
        ("1e999*y[t-1]", "not finite"),
        ("Fibonacci(0,1,1)", "lookback"),
        ("(" * 500 + "y[t-1]" + ")" * 500, "nested deeper"),
        ("y[t-1]" + "*y[t-1]" * 500, "nested deeper"),
        ("y[t-1]" + " + y[t-1]" * 500, "longer than"),
    ],
)
def test_what_cannot_forecast_is_unusable(text, why):
    with pytest.raises(Unusable, match=why):
        value(text)


@pytest.mark.parametrize(
    "text", ["", "y[t+1]", "y[t-1] y[t-2]", "y[t-1]**2", "sin", "ses(0.5,alpha=1)", "open('a').b"]
)
def test_other_text_is_malformed(text):
    with pytest.raises(Malformed):
        parse_formula(text)


@given(st.lists(st.sampled_from([*"()+-*/,.=' 019²", "y[t-1]", "sin", "ses"]), max_size=12))
def test_no_text_raises_anything_else(pieces):
    try:
        assert str(parse_formula("".join(pieces)))
    except (Malformed, Unusable) as error:
        assert str(error)
