"""The one rule, held against every registered feature, model and target."""

import copy
import json
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markets import bars, pipeline_of, quotes, task_of

from lobforecast.evaluate.audit import audit, check
from lobforecast.plugin import Feature, Model, State, Target, export_state, restore_state
from lobforecast.registry import registry

ROWS = 300
CUTS = st.sets(st.integers(1, 59), max_size=5).map(lambda cuts: [0, *sorted(cuts), 60])


@cache
def task(kind):
    if kind == "quotes":
        return task_of(quotes(ROWS, days=2), steps=[1, 3])
    extra = np.random.default_rng(0).normal(size=ROWS)
    return task_of(bars(ROWS, autocorrelation=0.4).with_columns(extra=extra), steps=[1, 3])


def cases(base):
    """Each plugin on each kind of data that it suits, or else on the first that it can run on."""
    for name, plugin in registry().all(base).items():
        kinds = [k for k in ("bars", "quotes") if set(plugin.needs) <= set(task(k).problem.columns)]
        skip = pytest.mark.skipif(bool(plugin.unavailable()), reason=plugin.unavailable())
        for kind in [k for k in kinds if plugin.suits(task(k).problem)] or kinds[:1]:
            yield pytest.param(plugin, kind, id=f"{name}-{kind}", marks=skip)


def through_json(value):
    state = export_state(value)
    return restore_state(State(json.loads(json.dumps(state.tree, allow_nan=False)), state.arrays))


@cache
def fitted(model, kind):
    start = model.starts(task(kind).problem)[0]
    pipeline = pipeline_of(task(kind), model, **start)
    pipeline.fit(task(kind).search)
    return pipeline, copy.deepcopy(pipeline).forecast(task(kind).holdout)


def assert_same_forecasts(got, expected, kind):
    tick = np.diff(task(kind).rows.target).std()
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-4 * tick)


@pytest.mark.parametrize(("plugin", "kind"), [*cases(Feature), *cases(Target)])
class TestTransforms:
    @settings(max_examples=8)
    @given(cuts=CUTS)
    def test_block_size_does_not_change_the_output(self, plugin, kind, cuts):
        rows, running = task(kind).rows, plugin()
        edges = [*cuts, 151, 152, ROWS]
        blocks = [running.transform(rows[start:end]) for start, end in pairwise(edges)]
        np.testing.assert_allclose(np.concatenate(blocks), plugin().transform(rows), 1e-6, 1e-9)

    def test_exported_state_goes_on_where_it_stopped(self, plugin, kind):
        rows, running = task(kind).rows, plugin()
        running.transform(rows[:100])
        restored = through_json(running)
        np.testing.assert_array_equal(restored.transform(rows[100:]), running.transform(rows[100:]))

    def test_it_passes_the_audit_and_says_something(self, plugin, kind):
        check(plugin, lambda rows: plugin().transform(rows), task(kind).rows)
        assert np.nanstd(plugin().transform(task(kind).rows)) > 0


@pytest.mark.parametrize(("model", "kind"), list(cases(Model)))
class TestModels:
    @settings(max_examples=4)
    @given(cuts=CUTS)
    def test_block_size_does_not_change_the_forecasts(self, model, kind, cuts):
        pipeline, expected = fitted(model, kind)
        running, rows = copy.deepcopy(pipeline), task(kind).holdout
        blocks = [running.forecast(rows[start:end]) for start, end in pairwise(cuts)]
        assert np.isfinite(expected).all()
        assert_same_forecasts(np.vstack(blocks), expected, kind)

    def test_exported_state_goes_on_where_it_stopped(self, model, kind):
        pipeline, expected = fitted(model, kind)
        running, rows = through_json(pipeline), task(kind).holdout
        first = running.forecast(rows[:1])
        rest = through_json(running).forecast(rows[1:])
        assert_same_forecasts(np.vstack([first, rest]), expected, kind)

    def test_it_passes_the_audit(self, model, kind):
        audit(fitted(model, kind)[0].head.spec, task(kind).problem, task(kind).search, seed=0)
