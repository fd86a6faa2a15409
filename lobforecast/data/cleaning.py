"""Order the rows, drop those that cannot be used, and say so.

What happens to a row depends on no later row's values.
"""

import re
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from functools import partial

import polars as pl

from lobforecast.data.jumps import Jumps
from lobforecast.data.layout import counted
from lobforecast.data.resampling import averages, by_year, resampled
from lobforecast.data.shaping import SEQUENCE, Shaped
from lobforecast.plugin import InputError, ReadOptions, Table

PRICE_COLUMN = re.compile(r"open|high|low|close|(bid|ask)(_\d+)?")
_NAMED_DATES = 8
_FAR = 2
_BAR_TOLERANCE = 1e-3  # vendors round a bar's prices differently


def clean(shaped: Shaped, name: str, options: ReadOptions) -> Table:
    frame, notes = shaped.frame, list(shaped.notes)
    steps: list[Callable[[pl.DataFrame, Shaped, list[str]], pl.DataFrame]] = [
        _ordered,
        lambda rows, *_: _within(rows, options),
        _zeros_as_missing,
        partial(_priced, open_end=options.open_end),
        partial(_without_repeats, options=options),
        _uncrossed,
        _consistent,
    ]
    for step in steps:
        frame = step(frame, shaped, notes)
        if frame.is_empty():
            raise InputError(" ".join([*notes[-1:], "No usable row is left. Check the file."]))
    frame = resampled(frame.drop(SEQUENCE, strict=False), shaped.kind, options, notes)
    return Table(frame, shaped.kind, name, (*notes, *_jumps(frame, shaped.kind == "quotes")))


def mended(bars: pl.DataFrame) -> pl.DataFrame:
    """The rules that mend a bar's values, and drop no row."""
    shaped = Shaped(bars, "bars", (), priced=True)
    return _consistent(_zeros_as_missing(bars, shaped, []), shaped, [])


def sound(bar: Mapping[str, float]) -> bool:
    """Whether `mended` is sure to leave this bar as it is, whatever came before."""
    close = bar["close"]
    zeros = any(
        not value for name, value in bar.items() if name == "volume" or PRICE_COLUMN.fullmatch(name)
    )
    return not zeros and close / _FAR <= bar["low"] <= bar["high"] <= _FAR * close


def moment(text: str, flag: str) -> date | datetime:
    """The value of --start or --end."""
    try:
        return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{flag} {text} is not a date. Write it as 2020-01-31 or 2020-01-31T09:30."
        ) from None


def _ordered(frame: pl.DataFrame, shaped: Shaped, notes: list[str]) -> pl.DataFrame:
    keys = [name for name in ("time", SEQUENCE) if name in frame]
    if not keys:
        return frame
    first = frame[keys[0]]
    if first.is_sorted():
        last = frame[keys[-1]]
        if len(keys) == 1 or not ((last < last.shift()) & (first == first.shift())).any():
            return frame
    elif first.is_sorted(descending=True):
        notes.append("Reversed the rows, which were newest first.")
        return frame.reverse().sort(keys, maintain_order=True)
    by = " and ".join("sequence number" if name == SEQUENCE else name for name in keys)
    notes.append(f"Sorted the rows by {by}.")
    return frame.sort(keys, maintain_order=True)


def _within(frame: pl.DataFrame, options: ReadOptions) -> pl.DataFrame:
    if options.start is None and options.end is None:
        return frame
    if "time" not in frame:
        raise InputError("It has no times, so --start and --end cannot apply. Leave them out.")
    time, kept = frame["time"], frame
    zoned = getattr(time.dtype, "time_zone", None)
    for text, flag in ((options.start, "--start"), (options.end, "--end")):
        if text is None:
            continue
        bound, column = moment(text, flag), pl.col("time")
        if not isinstance(bound, datetime) or time.dtype == pl.Date:
            bound, column = date(bound.year, bound.month, bound.day), column.dt.date()
        elif bound.tzinfo and zoned:
            bound = bound.replace(tzinfo=None) - (bound.utcoffset() or timedelta())
            column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        else:
            bound, column = bound.replace(tzinfo=None), column.dt.replace_time_zone(None)
        kept = kept.filter(column >= bound if flag == "--start" else column <= bound)
    if kept.is_empty():
        raise InputError(
            f"No row lies between {options.start or 'its start'} and {options.end or 'its end'}: "
            f"it runs from {time[0]} to {time[-1]}. Change --start or --end."
        )
    return kept


def _zeros_as_missing(frame: pl.DataFrame, shaped: Shaped, notes: list[str]) -> pl.DataFrame:
    """A price of zero is missing, unless the series has shown that it can go below zero."""
    main = pl.col("bid" if shaped.kind == "quotes" else "close")
    positive = ~(main < 0).fill_null(False).cum_max()
    if shaped.kind == "series":
        positive &= (main > 0).fill_null(False).cum_max()
    prices = [name for name in frame.columns if PRICE_COLUMN.fullmatch(name) and shaped.priced]
    missing = {name: (pl.col(name) == 0) & positive for name in prices if (frame[name] == 0).any()}
    if shaped.kind == "bars" and "volume" in frame:
        moved = (pl.col("high") > pl.col("low")) & (pl.col("low") != 0)
        missing["volume"] = (pl.col("volume") == 0) & moved
    counts = {name: n for name, test in missing.items() if (n := frame.select(test.sum()).item())}
    if counts:
        listed = ", ".join(f"{name} ({count:,})" for name, count in counts.items())
        notes.append(f"Took zeros as missing in {listed}.")
    return frame.with_columns(
        pl.when(missing[name]).then(None).otherwise(pl.col(name)).alias(name) for name in counts
    )


def _priced(frame: pl.DataFrame, shaped: Shaped, notes: list[str], open_end: bool) -> pl.DataFrame:
    quotes = shaped.kind == "quotes"
    prices = ["bid", "ask"] if quotes else ["close"]
    kept, last = frame.drop_nulls(prices), frame.tail(1)
    known = {column.name for column in last if column.count()} - {"time", SEQUENCE}
    if open_end and known and not known.issuperset(prices):
        notes.append("The last row has no price yet, so it is the one to nowcast.")
        kept = pl.concat([kept, last])
    if lost := len(frame) - len(kept):
        notes.append(
            f"Dropped {counted(lost, 'row')} without {'a bid or an ask' if quotes else 'a price'}."
        )
    return kept


def _without_repeats(
    frame: pl.DataFrame, shaped: Shaped, notes: list[str], options: ReadOptions
) -> pl.DataFrame:
    """Periods come once each. Events, and rows to average, may repeat in time and every value."""
    if "time" not in frame or averages(frame, shaped.kind, options):
        return frame
    daily = frame["time"].dtype == pl.Date
    if not (daily or shaped.kind == "bars") or frame["time"].n_unique() == len(frame):
        return frame
    kept = frame.unique(
        [c for c in frame.columns if c != SEQUENCE], keep="first", maintain_order=True
    )
    clashes = kept["time"].filter(kept["time"].is_duplicated())
    if daily and shaped.kind == "quotes" and len(clashes) > len(kept) / 2:
        notes.append("Its quotes have dates but no times, so they keep the file's order.")
        return frame.with_columns(pl.col("time").cast(pl.Datetime("ns")))
    if len(clashes) and shaped.kind == "series" and by_year(clashes):
        raise InputError(
            f"It has several rows for {clashes[0].year}. Average them with --every year; or, if it "
            "holds several series, name the column that tells them apart with --id-column."
        )
    if len(clashes) > (0 if daily else len(kept) / 2):
        raise InputError(
            f"It has different rows for {clashes[0]} ({counted(clashes.n_unique(), 'such time')} "
            "in all). Remove the wrong ones; or, if it holds several series, name the column that "
            "tells them apart with --id-column."
        )
    if lost := len(frame) - len(kept):
        notes.append(f"Dropped {counted(lost, 'exact repeat')} of a row.")
    if len(clashes):
        notes.append(f"Kept different bars of the same time, first at {clashes[0]}.")
    return kept


def _uncrossed(frame: pl.DataFrame, shaped: Shaped, notes: list[str]) -> pl.DataFrame:
    if "bid" not in frame or "ask" not in frame:
        return frame
    crossed = (frame["bid"] > frame["ask"]).fill_null(False)
    if not (count := int(crossed.sum())):
        return frame
    if shaped.kind != "quotes":
        notes.append(f"Took {counted(count, 'crossed closing quote')} as missing.")
        return frame.with_columns(frame[name].set(crossed, None) for name in ("bid", "ask"))
    if count > len(frame) / 2:
        raise InputError(
            "The bid is above the ask in most rows. If the two are swapped, name them with "
            "--columns bid=HEADER,ask=HEADER."
        )
    notes.append(f"Dropped {counted(count, 'crossed quote')} (bid above ask).")
    return frame.filter(~crossed)


def _consistent(frame: pl.DataFrame, shaped: Shaped, notes: list[str]) -> pl.DataFrame:
    if shaped.kind != "bars":
        return frame
    high, low, close = frame["high"], frame["low"], frame["close"]
    slack = _BAR_TOLERANCE * close.abs()
    inverted = (high < low - slack).fill_null(False)
    outside = ((close > high + slack) | (close < low - slack)).fill_null(False) & ~inverted
    if outside.any():
        notes.append(f"The close lies outside the high and low {_when(frame, outside.arg_true())}.")
    broken = inverted | frame.select(_wild()).to_series()
    if not broken.any():
        return frame
    when = _when(frame, broken.arg_true())
    notes.append(f"Likely a bad print in the high or low {when}; kept only the close there.")
    return frame.with_columns(
        frame[n].set(broken, None) for n in ("open", "high", "low") if n in frame
    )


def _wild() -> pl.Expr:
    """A bar that reaches twice or half this close and the last, at ten times the usual width."""
    closes = (pl.col("close"), pl.col("close").shift())
    top, bottom, width = (
        pl.max_horizontal(closes),
        pl.min_horizontal(closes),
        pl.col("high") - pl.col("low"),
    )
    far = (pl.col("high") > _FAR * top) | (pl.col("low") < bottom / _FAR)
    usual = pl.when(width > 0).then(width).shift().rolling_median(60, min_samples=10)
    return (far & (bottom > 0) & (width > 10 * usual)).fill_null(False)


def _jumps(frame: pl.DataFrame, quotes: bool) -> list[str]:
    price = ((frame["bid"] + frame["ask"]) / 2 if quotes else frame["close"]).to_numpy()
    rows = Jumps().update(price).nonzero()[0].tolist()
    prints: list[int] = []
    splits = []
    while rows:
        row = rows.pop(0)
        if rows and rows[0] - row <= 5 and abs(price[rows[0]] / price[row - 1] - 1) < 0.2:
            prints += range(row, rows.pop(0))
        else:
            splits.append(row)
    notes = []
    if splits:
        factors = [f" (x{price[row] / price[row - 1]:.3g})" for row in splits]
        notes.append(f"Likely a split or another break {_when(frame, pl.Series(splits), factors)}.")
    if prints:
        notes.append(f"Likely a bad print {_when(frame, pl.Series(prints))}.")
    return notes


def _when(frame: pl.DataFrame, rows: pl.Series, remarks: list[str] | None = None) -> str:
    shown = rows.head(_NAMED_DATES)
    places = frame["time"].gather(shown) if "time" in frame else [f"row {row}" for row in shown]
    listed = ", ".join(f"{place}{remarks[i] if remarks else ''}" for i, place in enumerate(places))
    more = f" and {len(rows) - len(shown):,} more" if len(rows) > len(shown) else ""
    return f"on {listed}{more}"
