"""The pluggy hook through which every plugin registers, first-party ones included."""

from collections.abc import Iterable

import pluggy

from lobforecast.plugin.base import Plugin

API_VERSION = 1
"""Goes up when a change would break existing plugins. A package states its own beside its hook."""

hookspec = pluggy.HookspecMarker("lobforecast")
hookimpl = pluggy.HookimplMarker("lobforecast")


@hookspec
def lobforecast_register() -> Iterable[type[Plugin]]:  # type: ignore[empty-body]
    """Return your models, features, selectors, targets, readers and datasets, as classes."""
