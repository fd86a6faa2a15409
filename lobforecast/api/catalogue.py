"""`plugins` and `datasets`."""

from dataclasses import asdict
from typing import Any

from lobforecast.plugin import Plugin, Range, Search
from lobforecast.plugin.params import declared
from lobforecast.registry import registry


def plugins() -> dict[str, list[dict[str, Any]]]:
    """The installed models, features, selectors, targets, readers and datasets."""
    return {
        f"{role}s": [_describe(named[name]) for name in sorted(named)]
        for role, named in registry().plugins.items()
    }


def datasets() -> list[dict[str, Any]]:
    """The named datasets."""
    return plugins()["datasets"]


def _describe(plugin: type[Plugin]) -> dict[str, Any]:
    argument = getattr(plugin, "argument", "")
    missing = plugin.unavailable()
    return {
        "name": plugin.name,
        "usage": f"{plugin.name}:{argument}" if argument else plugin.name,
        "package": registry().origin(plugin),
        "summary": plugin.summary(),
        "parameters": {
            name: {"default": each.default, "doc": each.doc, "search": _searched(each.search)}
            for name, each in declared(plugin).items()
        },
        "available": not missing,
        "missing": missing,
    }


def _searched(search: Search | None) -> Any:
    return asdict(search) if isinstance(search, Range) else search and list(search)
