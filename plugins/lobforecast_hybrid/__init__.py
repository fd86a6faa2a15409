"""Models that build on another model's out-of-sample forecasts."""

from lobforecast.plugin import Plugin, hookimpl
from lobforecast_hybrid.arima_em import ArimaEm
from lobforecast_hybrid.pairs import ArimaEmGru, ArimaEmXgBoost, Stack, XgBoostGru
from lobforecast_hybrid.stacking import Stacked, base_model

__all__ = ["Stacked", "base_model"]


@hookimpl
def lobforecast_register() -> list[type[Plugin]]:
    return [ArimaEm, Stack, ArimaEmXgBoost, ArimaEmGru, XgBoostGru]
