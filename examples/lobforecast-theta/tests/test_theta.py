from types import SimpleNamespace

import numpy as np
import pytest
from lobforecast_theta import MicroPrice, MutualInformation, Theta, lobforecast_register
from statsmodels.tsa.forecasting.theta import ThetaModel

from lobforecast.plugin import Batch, Rows
from lobforecast.testing import assert_conforms


def rows_of(target, **columns):
    zeros = np.zeros(len(target), int)
    columns = {name: np.array(values, float) for name, values in columns.items()}
    return Rows(columns, np.array(target, float), None, zeros, zeros)


@pytest.mark.parametrize("plugin", lobforecast_register())
def test_it_keeps_the_rules(plugin):
    assert_conforms(plugin)


def test_theta_forecasts_as_statsmodels_does():
    rng = np.random.default_rng(0)
    y = 100 + rng.normal(0.2, 1, 300).cumsum() + rng.normal(0, 1, 300)
    reference = ThetaModel(y, deseasonalize=False).fit()
    history = Batch(rows_of(y), np.empty((300, 0)), y, np.ones(300))
    model = Theta(alpha=reference.params["alpha"], theta=3)
    forecast = model.fit(history, SimpleNamespace(steps=(1, 2, 3)))
    np.testing.assert_allclose(forecast, reference.forecast(3, theta=3), rtol=1e-9)


def test_the_micro_price_leans_toward_the_thinner_side():
    rows = rows_of([10.02], bid=[10.0], ask=[10.04], bid_size=[300], ask_size=[100])
    # (10.00 * 100 + 10.04 * 300) / 400 = 10.03
    assert MicroPrice().transform(rows)[0] == pytest.approx([0.01, 0])


def test_mutual_information_finds_what_correlation_misses():
    x = np.random.default_rng(0).normal(size=(500, 4))
    assert MutualInformation(keep=1).weigh(x, x[:, 2] ** 2).tolist() == [0, 0, 1, 0]
