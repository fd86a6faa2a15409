"""The installed plugins, by role and name."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import TypeVar, cast

import pluggy

from lobforecast.plugin import InputError, Plugin, hooks, unknown

ROLES = ("model", "feature", "selector", "target", "reader", "dataset")
P = TypeVar("P", bound=Plugin)


@dataclass
class Registry:
    plugins: dict[str, dict[str, type[Plugin]]] = field(
        default_factory=lambda: {role: {} for role in ROLES}
    )
    packages: dict[type[Plugin], str] = field(default_factory=dict)
    """The distribution that each plugin came from."""
    skipped: list[str] = field(default_factory=list)
    """What could not be loaded, and why."""

    def all(self, base: type[P]) -> dict[str, type[P]]:
        """Every plugin in the role of `base`, sorted by name."""
        return cast(dict[str, type[P]], dict(sorted(self.plugins[base.role].items())))

    def get(self, base: type[P], name: str | type[P]) -> type[P]:
        """The plugin called `name`, in any letter case; a class stands for itself."""
        if isinstance(name, type) and issubclass(name, base):
            return name
        known = self.all(base)
        found = known.get(str(name)) or known.get(str(name).strip().lower())
        if found is None:
            raise unknown(base.role, str(name), known)
        if reason := found.unavailable():
            raise InputError(f"The {base.role} '{found.name}' {reason}")
        return found

    def add(self, plugin: type[Plugin], package: str) -> None:
        taken = self.plugins[plugin.role].setdefault(plugin.name, plugin)
        if taken is plugin:
            self.packages[plugin] = package
        else:
            self.skipped.append(
                f"Skipped the {plugin.role} '{plugin.name}' of {package}: "
                f"{self.packages[taken]} already has one of that name."
            )


@cache
def registry() -> Registry:
    """Load the entry points one by one, ours first, so that a broken one costs only itself."""
    found = Registry()
    points = [(p.dist.name if p.dist else p.name, p) for p in entry_points(group="lobforecast")]
    for package, point in sorted(points, key=lambda p: (p[0] != "lobforecast", p[0], p[1].name)):
        manager = pluggy.PluginManager("lobforecast")
        manager.add_hookspecs(hooks)
        try:
            manager.register(point.load())
            manager.check_pending()
            for plugins in manager.hook.lobforecast_register():
                for plugin in plugins:
                    found.add(plugin, package)
        except Exception as error:
            found.skipped.append(f"Skipped '{point.value}' of {package}: {error!r}")
    return found
