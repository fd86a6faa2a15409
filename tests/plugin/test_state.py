import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor

from lobforecast.plugin import InputError, State, export_state, restore_state

PLAIN = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary(),
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=10,
)


def round_trip(value):
    state = export_state(value)
    return restore_state(State(json.loads(json.dumps(state.tree, allow_nan=False)), state.arrays))


@given(PLAIN)
def test_plain_values_survive(value):
    assert round_trip(value) == value


def test_a_generator_goes_on_with_the_same_numbers():
    generator = np.random.default_rng(3)
    generator.random(5)
    assert round_trip(generator).random() == generator.random()


def test_a_scikit_learn_estimator_survives():
    x = np.random.default_rng(0).normal(size=(30, 2))
    forest = RandomForestRegressor(3).fit(x, x[:, 0])
    np.testing.assert_array_equal(round_trip(forest).predict(x), forest.predict(x))


def test_what_cannot_be_exported_says_what_to_do():
    with pytest.raises(TypeError, match="__getstate__"):
        export_state({"callback": lambda: None})


def test_restoring_builds_only_stateful_classes():
    with pytest.raises(InputError, match=r"subprocess\.Popen"):
        restore_state(State({"object": ["subprocess.Popen", {"dict": []}]}, {}))
