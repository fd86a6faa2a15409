"""What a user may say about the task. The commands' options are made from these fields."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


def _option(text: str, typed: Any, metavar: str, default: Any = None, **more: str) -> Any:
    return field(
        default=default, metadata={"help": text, "type": typed, "metavar": metavar, **more}
    )


@dataclass(frozen=True)
class TaskOptions:
    target: str | None = _option(
        "A column or a registered target. Default: mid for quotes, else close.", str, "NAME"
    )
    horizon: int | None = _option("Forecast all steps 1..H. Default: 1.", int, "H")
    steps: Sequence[int | str] | str | None = _option(
        "Forecast only these steps: rows, as in 1,10, or times, as in 500ms,5s.", str, "STEPS"
    )
    holdout: float | None = _option(
        "The share or number of rows to seal at the end. Default: 0.2.", float, "N"
    )
    holdout_from: Any = _option("Seal the rows from this date or time on.", str, "DATE")
    known: Sequence[str] | str = _option(
        "Columns that are known before the same row's target is: a nowcast.", str, "COLUMNS", ()
    )
    related: Any = _option(
        "Another series to use as an input, joined backward in time; repeat it for several.",
        list[str],
        "FILE",
        (),
        flag="--with",
    )
    lag: str | None = _option("How late the --with series are published, as in 1d.", str, "TIME")
    trust: Sequence[str] | str = _option(
        "Keep these columns even if they seem to give the future away.", str, "COLUMNS", ()
    )
    resampled: bool = field(default=False, metadata={"internal": True})
    level: float = _option("The prediction intervals' coverage. Default: 0.9.", float, "P", 0.9)
    refit_every: int | None = _option(
        "Retrain the winner after each so many rows of the holdout.", int, "N"
    )
    fee: float = _option("The fee for one trade, in basis points.", float, "BP", 0.0)
    latency: str | None = _option("How late a forecast is acted on, as in 5ms.", str, "TIME")
