"""Input columns that all but give away a later value of the target."""

from collections.abc import Iterable

import numpy as np

from lobforecast.plugin import Duration, Rows, Vector

_CORRELATION = 0.9
_FEWEST_ROWS = 30
_MOST_ROWS = 2_000
_AHEAD = (1, 2, 3, 4, 5, 10, 15, 20, 21, 22, 30, 60)


def giveaways(rows: Rows, names: Iterable[str], steps: tuple[int, ...]) -> dict[str, str]:
    """For each column that does, what it tells.

    A column is tried as a later level, a later change, and the change of a later level, each
    against the target's change up to a later row and at it. Spearman's correlation is indifferent
    to scale and to logs; signs catch an up-or-down label.
    """
    names = list(names)
    if not names:
        return {}
    # Back to where the target had moved often enough: on a large-tick book it seldom does.
    moved = np.flatnonzero(np.diff(rows.target))[-_MOST_ROWS:]
    rows = rows[moved[0] if len(moved) else 0 :]
    y = rows.target
    counts = sorted({*_AHEAD, *(step for step in steps[-3:] if not isinstance(step, Duration))})
    changes = []
    for step in counts:
        before, then = rows.future([step - 1, step]).T
        ahead = f"{step} row{'s' * (step > 1)}"
        changes += [(ahead, then - y), *([(ahead, then - before)] if step > 1 else [])]
    changes += [(str(s), rows.future([s])[:, 0] - y) for s in steps[:3] if isinstance(s, Duration)]
    # What the target's own past says is no giveaway: a range is bound to fall back from a spike.
    past = np.column_stack([np.ones(len(y)), y, np.roll(y, 1), np.roll(y, 2)])
    found = {}
    for name in names:
        column = rows[name]
        forms = [column, column - y, np.diff(column, prepend=np.nan)]
        for ahead, change in changes:
            if any(_tells(form, change, past) for form in forms):
                found[name] = ahead
                break
    return found


def _tells(form: Vector, change: Vector, past: np.ndarray) -> bool:
    usable = np.flatnonzero(np.isfinite(form) & np.isfinite(change) & (change != 0))[2:][
        -_MOST_ROWS:
    ]
    if len(usable) < _FEWEST_ROWS:
        return False
    form, change = form[usable], change[usable]
    pair = np.column_stack([_ranks(form), _ranks(change)])
    signs = np.column_stack([form > np.mean([form.min(), form.max()]), change > 0]).astype(float)
    if max(_correlation(pair), _correlation(signs)) < _CORRELATION:
        return False
    both, known = np.column_stack([form, change]), past[usable] / np.abs(past).max(axis=0)
    beyond = both - known @ np.linalg.lstsq(known, both)[0]
    return beyond[:, 0].std() > 1e-6 * form.std() and _correlation(beyond) > 0.5


def _ranks(values: Vector) -> Vector:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[inverse]


def _correlation(pair: np.ndarray) -> float:
    return abs(np.corrcoef(pair.T)[0, 1]) if pair.std(axis=0).all() else 0.0
