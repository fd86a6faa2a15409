"""Every first-party plugin passes the checks that outside authors are given."""

import pytest

from lobforecast.registry import registry
from lobforecast.testing import assert_conforms

OURS = [plugin for plugin, package in registry().packages.items() if package == "lobforecast"]
PLUGINS = [plugin for plugin in OURS if plugin.role not in ("dataset", "experiment")]


def test_none_of_ours_is_skipped():
    assert [note for package, note in registry().faults if package == "lobforecast"] == []


@pytest.mark.parametrize("plugin", PLUGINS, ids=lambda plugin: f"{plugin.role}-{plugin.name}")
def test_it_conforms(plugin):
    assert_conforms(plugin)
