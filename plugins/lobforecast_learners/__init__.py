"""Models that learn from features, and the selectors that weigh those features."""

from lobforecast.plugin import Plugin, hookimpl
from lobforecast_learners.boosting import LightGbm, XgBoost
from lobforecast_learners.ridge import Ridge
from lobforecast_learners.scikit import Knn, RandomForest, Svr
from lobforecast_learners.selectors import GradientDescent, Impurity, KeepAll

__all__ = ["Knn", "LightGbm", "RandomForest", "Ridge", "Svr", "XgBoost"]


@hookimpl
def lobforecast_register() -> list[type[Plugin]]:
    return [Ridge, LightGbm, XgBoost, RandomForest, Svr, Knn, KeepAll, Impurity, GradientDescent]
