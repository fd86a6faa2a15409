"""A task: what to forecast, how far ahead, and which rows stay sealed until the end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from lobforecast.evaluate.audit import audit_target
from lobforecast.evaluate.intake import Intake, times
from lobforecast.evaluate.spec import names
from lobforecast.plugin import PRICES, Index, InputError, Problem, Rows, Table, Target, unknown
from lobforecast.registry import registry

MOST_ROWS = 400_000
"""No fit looks further back than this, which bounds a worker's memory."""
MOST_STEPS = 1_000
MOST_FORECASTS = 50_000_000
_FEWEST_ROWS = 8  # beyond the largest step, before the holdout


@dataclass(frozen=True)
class Task:
    table: Table
    problem: Problem
    rows: Rows
    positions: Index
    """Each row's index in the table."""
    split: int
    """The first row of the holdout."""
    intake: Intake
    """Stands after the last row."""
    notes: tuple[str, ...]

    @property
    def search(self) -> Rows:
        """All that a choice may see."""
        return self.rows[max(0, self.split - MOST_ROWS) : self.split]

    @property
    def holdout(self) -> Rows:
        return self.rows[self.split :]

    @property
    def origins(self) -> Index:
        """The rows that the holdout is forecast from."""
        rows = self.rows[self.split - 1 :]
        reached = rows.later(self.problem.steps[-1:], within=rows.day)[:, 0] >= 0
        return self.split - 1 + np.flatnonzero(reached)


def make_task(
    table: Table,
    target: str | None = None,
    horizon: int | None = None,
    steps: Sequence[int] | str | None = None,
    holdout: float = 0.2,
) -> Task:
    name, source = _target(table, target)
    ahead = _steps(horizon, steps, 1 if isinstance(source, str) else source.default_step())
    sealed = _holdout_rows(holdout, table.frame.height)
    boundary = table.frame.height - sealed
    _check_size(table.frame.height, boundary, sealed, ahead)

    time = times(table.frame[max(0, boundary - MOST_ROWS) : boundary])
    spacing = None if time is None else float(np.median(np.diff(time) / np.timedelta64(1, "s")))
    intake = Intake(source, spacing)
    rows, positions = intake.take(table.frame)
    split = int(np.searchsorted(positions, boundary))
    notes = []
    if missing := table.frame.height - len(rows):
        notes.append(f"Left out {missing:,} rows that have no {name}.")
        _check_size(len(rows), split, len(rows) - split, ahead, f" with a value for {name}")
    if split > MOST_ROWS:
        notes.append(
            f"Models learn from the last {MOST_ROWS:,} rows before they forecast, at most."
        )

    if isinstance(source, str):
        price, flip = name in PRICES, None
        nonnegative = not price and bool((rows.target[:split] >= 0).all())
    else:
        price, nonnegative = source.price, source.nonnegative
        flip = source.flip if table.kind == "quotes" else None
        audit_target(type(source), rows[max(0, split - 1_000) : split])
    problem = Problem(
        kind=table.kind,
        columns=tuple(rows.columns),
        target=name,
        steps=ahead,
        rows=min(split, MOST_ROWS),
        spacing=spacing,
        price=price,
        nonnegative=nonnegative,
        flip=flip,
    )
    task = Task(table, problem, rows, positions, split, intake, tuple(notes))
    if not len(task.origins):
        raise InputError(
            f"Every forecast {ahead[-1]} rows ahead would cross an overnight break. "
            "Use a shorter --horizon or --steps."
        )
    return task


def _target(table: Table, asked: str | None) -> tuple[str, Target | str]:
    columns = [column for column in table.frame.columns if column != "time"]
    name = "_".join((asked or ("mid" if table.kind == "quotes" else "close")).lower().split())
    targets = registry().all(Target)
    if name in columns and not (name == "mid" and table.kind == "quotes"):
        return name, name
    if name not in targets:
        usable = [n for n, each in targets.items() if set(each.needs) <= set(columns)]
        raise unknown("target", asked or name, [*columns, *usable])
    plugin = registry().get(Target, name)
    if missing := [column for column in plugin.needs if column not in columns]:
        raise InputError(
            f"The target '{name}' needs the columns {', '.join(missing)}, and {table.name} has "
            f"only {', '.join(columns)}. Choose another --target."
        )
    return name, plugin()


def _steps(horizon: int | None, steps: Sequence[int] | str | None, default: int) -> tuple[int, ...]:
    if horizon is not None and steps is not None:
        raise InputError("Give --horizon or --steps, not both.")
    if steps is None:
        steps = [default] if horizon is None else range(1, horizon + 1)
    elif isinstance(steps, str | int):
        steps = [int(step) if step.isdecimal() else 0 for step in names(str(steps))]
    if len(steps) > MOST_STEPS:
        raise InputError(
            f"{len(steps):,} steps are more than the limit of {MOST_STEPS:,}. "
            "Name the ones you need with --steps."
        )
    if not len(steps) or any(step != int(step) or step < 1 for step in steps):
        raise InputError("--horizon and --steps count rows ahead: give whole numbers from 1 up.")
    return tuple(sorted({int(step) for step in steps}))


def _holdout_rows(holdout: float, rows: int) -> int:
    if 0 < holdout < 1:
        # Through the decimal spelling, since 0.07 * 100 is just above 7 in floating point.
        return math.ceil(Fraction(str(holdout)) * rows)
    if holdout >= 1 and float(holdout).is_integer():
        return int(holdout)
    raise InputError(f"--holdout {holdout:g} is neither a share between 0 and 1 nor a row count.")


def _check_size(
    rows: int, search: int, sealed: int, steps: tuple[int, ...], which: str = ""
) -> None:
    step = steps[-1]
    if search < step + _FEWEST_ROWS:
        raise InputError(
            f"Too few rows: the data has {rows:,}{which}, which leaves {max(search, 0):,} before "
            f"the holdout, and forecasting {step:,} ahead needs at least {step + _FEWEST_ROWS:,}. "
            "Give more rows, a shorter --horizon or a smaller --holdout."
        )
    if sealed < step:
        raise InputError(
            f"Too few rows for the horizon: the holdout has {sealed:,}{which}, and cannot score a "
            f"forecast {step:,} rows ahead. Give a shorter --horizon, or --holdout {step} or more."
        )
    if rows * len(steps) > MOST_FORECASTS:
        raise InputError(
            f"{rows:,} rows times {len(steps):,} steps is more than the limit of "
            f"{MOST_FORECASTS:,} forecasts. Name fewer steps with --steps."
        )
