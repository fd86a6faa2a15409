"""The radial basis function network."""

import numpy as np
import pytest
from markets import holdout_skill, quotes, task_of

from lobforecast.plugin import Context
from lobforecast_online.rbfnn import Rbfnn

CONTEXT = Context(problem=None, seed=0, walk_forward=None)


def test_two_units_by_hand():
    # Centres at 1 and 11, each 1 from its rows. Half way, both units are off: exp(-25 / 2).
    x, y = np.array([[0.0], [2], [10], [12]]), np.array([1.0, 1, -1, -1])
    model = Rbfnn(centres=2, alpha=0)
    fitted = model.learn(x, y, CONTEXT)
    assert sorted(fitted[0].centres[:, 0]) == [1, 11]
    got = model.predict(fitted, np.array([[0.0], [1], [6], [11]]))
    np.testing.assert_allclose(got, [1, np.exp(0.5), 0, -np.exp(0.5)], atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("clusters", [2, 3, 6])
def test_the_silhouette_finds_the_number_of_clusters(clusters, seed):
    rng = np.random.default_rng(seed)
    x = np.repeat(20 * np.eye(clusters), 30, axis=0) + rng.normal(size=(30 * clusters, clusters))
    units, _ = Rbfnn().learn(x, x[:, 0], CONTEXT)
    assert len(units.centres) == clusters


@pytest.mark.parametrize("centres", [None, 8])
@pytest.mark.parametrize("x", [[0, 0], [0, 1], [1, 1, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 2, 2]])
def test_few_or_repeated_rows_give_a_forecast_within_the_labels(x, centres):
    x, y = np.array(x, np.float32)[:, None], np.linspace(-1, 1, len(x))
    model = Rbfnn(centres=centres)
    assert (np.abs(model.predict(model.learn(x, y, CONTEXT), x + 0.1)) <= 1).all()


def test_it_learns_from_the_imbalance():
    assert holdout_skill(task_of(quotes(3_000)), "rbfnn", features="lob-simple", centres=32) > 0.05
