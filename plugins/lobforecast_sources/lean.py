"""QuantConnect Lean's data files: ticks, and bars of trades or quotes."""

import re
from datetime import datetime
from typing import TYPE_CHECKING

from lobforecast.plugin import File, InputError, Raw, Reader, ReadOptions
from lobforecast_sources.fixed_point import unscaled

if TYPE_CHECKING:
    import polars as pl

_NAME = re.compile(
    r"(\d{8})_(?:(.+?)_)??(?:(?:tick|second|minute)_)?(quote|trade)(?:[_.]|$)", re.IGNORECASE
)
_DECIMALS = 4
_OPEN, _CLOSE, _DAY = 34_200_000, 57_600_000, 86_400_000  # ms after midnight
_QUOTE = ("bid", "bid_size", "ask", "ask_size")
# For each kind of file and number of columns, where our columns lie. A quote bar gives its close.
_LAYOUTS: dict[tuple[str, int], dict[str, int]] = {
    ("quote", 3): {"bid": 1, "ask": 2},
    **{("quote", n): dict(zip(_QUOTE, (1, 2, 3, 4), strict=True)) for n in (5, 6, 7, 8)},
    ("quote", 11): dict(zip(_QUOTE, (4, 5, 9, 10), strict=True)),
    ("trade", 6): {"open": 1, "high": 2, "low": 3, "close": 4, "volume": 5},
    **{("trade tick", n): {"close": 1, "volume": 2} for n in (3, 4, 5, 6)},
}


class Lean(Reader):
    """QuantConnect Lean quotes and trades, in regular hours unless told otherwise."""

    name = "lean"

    @classmethod
    def claims(cls, file: File) -> bool:
        if file.columns[:1] != ["column_1"] or not file.frame.dtypes[0].is_numeric():
            return False
        first = file.frame.row(0)
        one_sided = len(first) == 8 and isinstance(first[5], str) and 0 in (first[1], first[3])
        return first[0] is not None and first[0] < _DAY and bool(_named(file) or one_sided)

    @classmethod
    def read(cls, file: File, options: ReadOptions) -> Raw:
        import polars as pl

        cells, notes = file.frame, []
        if named := _named(file):
            day, ticker, kind = named[1], named[2] or file.path.parent.name, named[3].lower()
        else:
            day, ticker, kind = "19700101", "", "quote"
            notes.append("The file's name holds no date, so its times are put on 1970-01-01.")
        if kind == "trade" and (cells.width < 6 or "tick" in file.name.lower()):
            kind = "trade tick"
        if (layout := _LAYOUTS.get((kind, cells.width))) is None:
            raise InputError(
                f"No Lean {kind} file has {cells.width} columns. Give the file a header."
            )
        flagged = (kind, cells.width) in (("quote", 8), ("trade tick", 6))
        suspicious = pl.nth(-1).cast(pl.String).is_in(["1", "true"]) if flagged else pl.lit(False)
        frame = cells.select(
            ms=pl.nth(0),
            suspicious=suspicious.fill_null(False),
            **{name: pl.nth(at) for name, at in layout.items()},
        )
        if count := frame["suspicious"].sum():
            frame = frame.filter(~pl.col("suspicious"))
            notes.append(f"Dropped {count:,} row{'s' * (count > 1)} marked as suspicious.")
        if kind == "quote" and cells.width != 11:
            frame = _both_sides(frame)
        prices = [name for name in layout if not name.endswith(("size", "volume"))]
        if _is_equity(file, frame.select(prices)):
            frame = frame.with_columns(unscaled(pl.col(prices), _DECIMALS))
            regular = frame.filter(pl.col("ms").is_between(_OPEN, _CLOSE, closed="left"))
            if not options.extended_hours and len(regular) < len(frame):
                if regular.is_empty():
                    raise InputError("No row lies within 09:30 to 16:00. Add --extended-hours.")
                notes.append(
                    f"Dropped {len(frame) - len(regular):,} rows outside 09:30 to 16:00; "
                    "--extended-hours keeps them."
                )
                frame = regular
        elapsed = pl.duration(microseconds=(pl.col("ms") * 1000).round().cast(pl.Int64))
        time = pl.lit(datetime.strptime(day, "%Y%m%d")) + elapsed
        return Raw(frame.select(time.alias("time"), *layout), ticker.upper(), tuple(notes))


def _named(file: File) -> re.Match[str] | None:
    return _NAME.match(file.name) or _NAME.match(file.path.name)


def _is_equity(file: File, prices: "pl.DataFrame") -> bool:
    """Only equities and their options are scaled to whole numbers and have a 09:30 open."""
    other = {"forex", "cfd", "crypto", "cryptofuture", "future", "futureoption", "index"}
    if other & set(file.path.resolve().parts[-5:-3]):
        return False
    return all((column % 1 == 0).all() for column in prices)


def _both_sides(ticks: "pl.DataFrame") -> "pl.DataFrame":
    """One row for each update. Lean writes an update as its bid, then its ask at the same time.

    Between the two the book is half old and half new, a state that never existed.
    """
    import polars as pl

    bid, ask = pl.col("bid").fill_null(0) > 0, pl.col("ask").fill_null(0) > 0
    paired = (ask & ~bid).shift(-1) & (pl.col("ms") == pl.col("ms").shift(-1))
    carried = [
        pl.when(bid if name.startswith("bid") else ask).then(pl.col(name)).forward_fill()
        for name in _QUOTE
        if name in ticks.columns
    ]
    half = (bid & ~ask & paired).fill_null(False)
    return ticks.with_columns(*carried, half=half).filter(~pl.col("half"))
