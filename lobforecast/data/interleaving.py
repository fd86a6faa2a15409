"""Notice several instruments in one table when the column that names them has an unknown header."""

import polars as pl

from lobforecast.plugin import InputError, Kind

_SAMPLE = 50_000


def refuse_interleaved(rows: pl.DataFrame, others: pl.DataFrame, kind: Kind) -> None:
    """Stop if another column tells repeated times apart, or explains the price's jumps."""
    events = kind == "quotes" and rows["time"].dtype != pl.Date
    labels = [c for c in others if c.dtype == pl.String or (c.dtype.is_integer() and not events)]
    if not labels:
        return
    rows = rows.select("time", price=pl.col("bid" if kind == "quotes" else "close"))
    repeats = not events and rows["time"].n_unique() < 0.75 * len(rows)
    move = pl.col("price").diff().abs()
    for label in labels:
        sample = rows.with_columns(label=label).gather_every(len(rows) // _SAMPLE + 1)
        if not (repeats or label.dtype == pl.String):
            continue
        if not 1 < sample["label"].n_unique() <= len(sample) / 3:
            continue
        sample = sample.sort("time", maintain_order=True)
        across, within = sample.select(move.mean(), within=move.over("label").mean()).row(0)
        distinct = repeats and sample.select("time", "label").n_unique() == len(sample)
        if distinct or (within and across > 5 * within):
            raise InputError(
                f"Column '{label.name}' seems to tell several series apart. Pass --id-column "
                f"'{label.name}' to take each by itself, or --id-column none if they are one."
            )
