"""scikit-learn estimators as bytes, through skops, which builds only the types listed here."""

import io
import json
import sys
import zipfile
from collections.abc import Iterator
from typing import Any

from lobforecast.plugin.errors import InputError

# What regressors hold beyond the scikit-learn types that skops trusts by itself.
_TRUSTED = {
    "collections": "OrderedDict",
    "lightgbm.basic": "Booster",
    "lightgbm.sklearn": "LGBMRegressor",
    "numpy": "dtype mean",
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy.interpolate._bsplines": "BSpline",
    "sklearn._loss.loss": "HalfTweedieLoss HalfTweedieLossIdentity",
    "sklearn.cluster._bisect_k_means": "_BisectingTree",
    "sklearn.cluster._kmeans": "_kmeans_single_lloyd",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "f_classif f_regression r_regression",
    "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct ExpSineSquared Exponentiation "
    "Matern Product RBF RationalQuadratic Sum WhiteKernel",
    "sklearn.metrics._dist_metrics": "ChebyshevDistance64 EuclideanDistance64 ManhattanDistance64 "
    "MinkowskiDistance64",
    "sklearn.metrics._regression": "mean_absolute_error mean_squared_error r2_score "
    "root_mean_squared_error",
    "sklearn.metrics._scorer": "_PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "KFold TimeSeriesSplit",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "xgboost.core": "Booster",
    "xgboost.sklearn": "XGBRegressor XGBRFRegressor",
}


def dump_estimator(estimator: Any) -> bytes:
    """Refuses now what `load_estimator` would refuse later."""
    import skops.io

    content = skops.io.dumps(estimator)
    own = {f"{cls.__module__}.{cls.__name__}" for cls in _own_estimators()}
    if refused := [name for name in _unlisted(content) if name not in own]:
        raise TypeError(
            f"A {type(estimator).__name__} that holds {', '.join(refused)} cannot be exported, "
            "since loading it could run code. Subclass Learner, and keep arrays in its place."
        )
    return content


def load_estimator(content: bytes) -> Any:
    import skops.io

    homes = {cls.__name__: cls.__module__ for cls in _own_estimators() if is_bound(cls)}
    own = [f"{module}.{name}" for name, module in homes.items()]
    content = _rehomed(content, homes) if homes else content
    try:
        return skops.io.loads(content, trusted=[*_listed(), *own])
    except skops.io.exceptions.UntrustedTypesFoundException:
        names = [name for name in _unlisted(content) if name not in own]
        if names[0].startswith("__main__."):
            raise undefined(names[0]) from None
        raise InputError(f"This model holds {names[0]}, which is not safe to load.") from None


def undefined(label: str) -> InputError:
    """The error for a class of the user's own that a saved model needs."""
    return InputError(
        f"This model uses the class {label.rpartition('.')[2]}, which came from a plugin file, a "
        "script or a notebook; a saved model holds no code. Give the file that defines it with "
        "--plugin FILE.py (plugin= in Python), or define the class before loading."
    )


def is_bound(cls: type) -> bool:
    """Whether its module still knows it by its name, as it does not after a cell is run again."""
    return getattr(sys.modules.get(cls.__module__), cls.__name__, None) is cls


def descendants(cls: type) -> Iterator[Any]:
    children: list[type] = cls.__subclasses__()
    for child in children:
        yield child
        yield from descendants(child)


def _rehomed(content: bytes, homes: dict[str, str]) -> bytes:
    """With the user's classes in their present modules: one may have left a notebook for a file."""

    def moved(node: dict[str, Any]) -> dict[str, Any]:
        if str(node.get("__module__")).startswith("__main__") and node.get("__class__") in homes:
            node["__module__"] = homes[node["__class__"]]
        return node

    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            member = old.read(name)
            if name == "schema.json":
                member = json.dumps(json.loads(member, object_hook=moved)).encode()
            new.writestr(name, member)
    return copy.getvalue()


def _listed() -> list[str]:
    return [f"{module}.{name}" for module, names in _TRUSTED.items() for name in names.split()]


def _unlisted(content: bytes) -> list[str]:
    import skops.io

    return sorted(set(skops.io.get_untrusted_types(data=content)) - set(_listed()))


def _own_estimators() -> list[type]:
    """Those that the user has defined in this process, in a script, notebook or plugin file."""
    from sklearn.base import BaseEstimator

    return [cls for cls in descendants(BaseEstimator) if cls.__module__.startswith("__main__")]
