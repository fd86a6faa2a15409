"""Running state as JSON and arrays, so that restoring it runs no code from the state."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lobforecast.plugin.duration import Duration
from lobforecast.plugin.errors import InputError

# What skops may build beyond the scikit-learn types that it trusts by itself.
_TRUSTED = [
    "sklearn.tree._tree.Tree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
]


class Stateful:
    """An object whose attributes are its whole state.

    Attributes may hold numbers, text, bytes, arrays, lists, tuples, dicts, NumPy generators,
    scikit-learn estimators and other `Stateful` objects or classes. To keep anything else, turn it
    into those in `__getstate__` and back in `__setstate__`.
    """

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


@dataclass(frozen=True)
class State:
    """A JSON value, and the arrays that it refers to by name."""

    tree: Any
    arrays: dict[str, np.ndarray]


def export_state(value: object) -> State:
    """A copy of `value` as plain data."""
    arrays: dict[str, np.ndarray] = {}

    def keep(array: np.ndarray) -> str:
        name = str(len(arrays))
        arrays[name] = np.array(array, order="C")
        return name

    def encode(item: Any) -> Any:
        match item:
            case np.ndarray() if not item.dtype.hasobject:
                return {"array": keep(item)}
            case np.generic():
                return {"scalar": keep(np.asarray(item))}
            case float() if not math.isfinite(item):
                return {"float": str(item)}
            case Duration():
                return {"duration": int(item)}
            case None | bool() | int() | float() | str():
                return item
            case bytes() | bytearray():
                return {"bytes": keep(np.frombuffer(item, np.uint8))}
            case list():
                return [encode(each) for each in item]
            case tuple():
                return {"tuple": [encode(each) for each in item]}
            case dict():
                return {"dict": [[encode(key), encode(each)] for key, each in item.items()]}
            case np.random.Generator():
                return {"generator": item.bit_generator.state}
            case type() if issubclass(item, Stateful):
                return {"class": label_of(item)}
            case Stateful():
                return {"object": [label_of(type(item)), encode(item.__getstate__())]}
        if hasattr(item, "get_params"):
            import skops.io

            return {"estimator": keep(np.frombuffer(skops.io.dumps(item), np.uint8))}
        raise TypeError(
            f"A {type(item).__name__} cannot be exported. Turn it into arrays, text or bytes in "
            "__getstate__, and back in __setstate__."
        )

    return State(encode(value), arrays)


def restore_state(state: State) -> Any:
    """The value that `export_state` was given. Only classes already imported can be built."""
    classes = {label_of(cls): cls for cls in _descendants(Stateful)}

    def find(label: str) -> type[Stateful]:
        if label not in classes:
            raise InputError(f"This state needs '{label}'. Install the package that provides it.")
        return classes[label]

    def decode(item: Any) -> Any:
        match item:
            case list():
                return [decode(each) for each in item]
            case {"array": name}:
                return state.arrays[name].copy()
            case {"scalar": name}:
                return state.arrays[name][()]
            case {"float": text}:
                return float(text)
            case {"duration": nanoseconds}:
                return Duration(nanoseconds)
            case {"bytes": name}:
                return state.arrays[name].tobytes()
            case {"tuple": items}:
                return tuple(decode(each) for each in items)
            case {"dict": pairs}:
                return {decode(key): decode(each) for key, each in pairs}
            case {"generator": position}:
                generator = np.random.default_rng()
                generator.bit_generator.state = position
                return generator
            case {"class": label}:
                return find(label)
            case {"object": [label, attributes]}:
                built = object.__new__(find(label))
                built.__setstate__(decode(attributes))
                return built
            case {"estimator": name}:
                import skops.io

                return skops.io.loads(state.arrays[name].tobytes(), trusted=_TRUSTED)
        return item

    return decode(state.tree)


def label_of(cls: type) -> str:
    # No module path, so that a class can move inside its package and old states still open.
    return f"{cls.__module__.partition('.')[0]}.{cls.__qualname__}"


def _descendants(cls: type[Stateful]) -> Iterator[type[Stateful]]:
    for child in cls.__subclasses__():
        yield child
        yield from _descendants(child)
