"""AutoML for prices, liquidity and limit order books."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lobforecast.api.catalogue import datasets, plugins
    from lobforecast.api.reading import inspect, read
    from lobforecast.api.result import Studies, Study
    from lobforecast.api.studies import backtest, tune
    from lobforecast.api.ui import ui
    from lobforecast.plugin import InputError

__all__ = [
    "InputError",
    "Studies",
    "Study",
    "backtest",
    "datasets",
    "inspect",
    "plugins",
    "read",
    "tune",
    "ui",
]

# Each name loads at its first use, so that plugins and light commands start quickly.
_HOMES = {
    "InputError": "plugin",
    "Studies": "api.result",
    "Study": "api.result",
    "backtest": "api.studies",
    "datasets": "api.catalogue",
    "inspect": "api.reading",
    "plugins": "api.catalogue",
    "read": "api.reading",
    "tune": "api.studies",
    "ui": "api.ui",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lobforecast' has no attribute '{name}'")
    return getattr(import_module(f"lobforecast.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
