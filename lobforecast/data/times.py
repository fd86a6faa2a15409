"""A time column from text, epoch numbers, spreadsheet serials or a frame's own types."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import cast

import polars as pl

from lobforecast.data.dates import ORDERS, read_dates
from lobforecast.data.numbers import Numerals, present
from lobforecast.data.vocabulary import names_year, role
from lobforecast.plugin import InputError

DATE_FORMATS = (*ORDERS, "serial", "seconds")
_NS = pl.Datetime("ns")
_SECOND, _DAY = 10**9, 86_400 * 10**9
_ISO = re.compile(r"(?:19|20)\d\d-\d\d-\d\d([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?")
_ISO_DATE = re.compile(r"(?:19|20)\d\d-\d\d-\d\d")
_CLOCK = (
    r"(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,:](?<fraction>\d{1,9})\d*)?)?"
    r"\s*(?<half>[ap]m)?\s*(?<utc>z|utc|gmt)?(?:(?<sign>[+-])(?<ahead>\d\d?):?(?<extra>\d\d)?)?"
    r"(?:\s+[a-z]{2,4}|\s*\[.*\]|\s*\(.*\))?$"
)
_COMPACT = r"^((?:19|20)\d{6})[t ]?(\d\d)(\d\d)(\d\d)?\.?(\d*)(z?)$"
_NUMBER = r"^(?:-?\d+(?:[.,]\d+)?(?:e\+?\d+)?|\d{1,3}(?:[., ]\d{3}){3,})$"
_SERIAL_1970 = 25_569  # spreadsheets count days from 1899-12-30
_FOOTER_ROWS = 5


@dataclass(frozen=True)
class Stamps:
    """Times, null in rows that have none."""

    time: pl.Series
    local: pl.Series | None = None
    """The wall clock, where the text had offsets and `time` is in UTC."""
    notes: tuple[str, ...] = ()


def read_times(column: pl.Series, date_format: str | None) -> Stamps | None:
    """The column's times; None if it only counts rows."""
    if column.dtype == pl.Date or isinstance(column.dtype, pl.Datetime):
        return Stamps(column)
    if isinstance(column.dtype, pl.Duration):
        return Stamps(column.dt.total_nanoseconds().cast(_NS))
    if date_format and "%" in date_format:
        return _by_pattern(_as_text(column), date_format)
    if column.dtype.is_numeric():
        return _from_numbers(column, date_format)
    text = column.cast(pl.String)
    head = text.head(200)
    quick = _iso_dates(head) if date_format in (None, "ymd") else None
    if (quick := iso_events(head) if quick is None else quick) is not None:
        with suppress(pl.exceptions.PolarsError):
            return Stamps(text.to_frame().select(quick).to_series())
    cells = present(text)
    cells = cells.set(~cells.str.contains(r"\d").fill_null(True), None)
    if cells.str.contains(_NUMBER).all() and cells.count():
        return _from_numbers(Numerals.of(cells).values("."), date_format)
    return _from_text(cells, date_format)


def holds_clock(column: pl.Series) -> bool:
    """Whether a column holds times of day, as opposed to whole timestamps."""
    sample = column.drop_nulls().head(20)
    if sample.dtype.is_numeric():
        return bool(sample.is_between(0, 235_959_999).all())
    # A spreadsheet keeps a time of day as a moment on its day zero.
    clock = rf"^(?:1899-12-3[01] )?(?:{_CLOCK}|\d{{1,6}}$)"
    return present(sample.cast(pl.String)).str.contains(clock).sum() > len(sample) / 2


def join_clock(dates: Stamps, clock: pl.Series) -> Stamps:
    text = present(_as_text(clock))
    if text.str.contains(r"^\d+(\.\d+)?$").all():
        since, unit = _after_midnight(text.cast(pl.Float64))
        time = dates.time.cast(pl.Date).cast(_NS) + since.cast(pl.Duration("ns"))
        return Stamps(time, notes=(*dates.notes, f"Read '{clock.name}' as {unit}."))
    joined = (dates.time.cast(pl.Date).cast(pl.String) + " " + text).alias(clock.name)
    return replace(_from_text(joined.str.replace(r" 1899-12-3.", ""), "ymd"), notes=dates.notes)


def _after_midnight(number: pl.Series) -> tuple[pl.Series, str]:
    """Times of day in nanoseconds, and how the numbers were understood."""
    top = cast(float, number.max() or 0)
    digits = number * (100 if top < 2400 else 0.001 if top >= 240_000 else 1)
    hours, minutes, seconds = digits // 10_000, digits // 100 % 100, digits % 100
    if 0 < top < 1:
        seconds, unit = (number * 86_400).round(3), "shares of a day"
    elif (minutes < 60).all() and (seconds < 60).all():
        seconds, unit = 3600 * hours + 60 * minutes + seconds, "a clock's digits"
    elif top > 86_400:
        seconds, unit = number / 1000, "milliseconds after midnight"
    else:
        seconds, unit = number, "seconds after midnight"
    return (seconds * _SECOND).round().cast(pl.Int64, strict=False), unit


def settle(stamps: Stamps) -> Stamps:
    """Dates for rows that are days or longer, each on its exchange's date; else nanoseconds."""
    time = stamps.time
    years = pl.Series([time.min(), time.max()]).drop_nulls()
    if len(years) and not years.dt.year().is_between(1700, 2250).all():
        raise InputError(
            f"Column '{time.name}' runs from {years[0]} to {years[1]}, beyond the years 1700 to "
            "2250. Correct it, or give its spelling with --date-format."
        )
    if time.dtype == pl.Date:
        return stamps
    local = time if stamps.local is None else stamps.local
    if not (_daily(local.head(1000)) and _daily(local)):
        return replace(stamps, time=time.dt.cast_time_unit("ns"))
    dates, notes = local.dt.date(), stamps.notes
    weekdays = set(dates.dt.weekday().drop_nulls())
    in_utc = getattr(local.dtype, "time_zone", None) == "UTC" or (
        stamps.local is not None and time.dt.replace_time_zone(None).equals(local)
    )
    if in_utc and weekdays == {7, 1, 2, 3, 4} and (local.dt.hour() >= 11).all():
        dates = dates + timedelta(days=1)
        notes += ("Its times are midnights east of Greenwich, so each row takes the next date.",)
    return Stamps(dates, notes=notes)


def _daily(local: pl.Series) -> bool:
    moments = local.drop_nulls().unique().sort().dt.replace_time_zone(None)
    if (moments.dt.truncate("1d") == moments).all():
        return True
    gap = cast(timedelta | None, moments.diff().median())
    alone = moments.dt.date().n_unique() == len(moments)
    return alone and gap is not None and gap >= timedelta(hours=20)


def _as_text(column: pl.Series) -> pl.Series:
    whole = column.dtype.is_float() and (column % 1 == 0).all()
    return (column.cast(pl.Int64, strict=False) if whole else column).cast(pl.String)


def _iso_dates(sample: pl.Series) -> pl.Expr | None:
    """As `iso_events`, for dates alone."""
    if not all(_ISO_DATE.fullmatch(cell or "") for cell in sample):
        return None
    # polars would take 24-01-02 as a date in the year 24.
    whole = pl.when(pl.first().str.len_bytes() != 10).then(pl.lit("?")).otherwise(pl.first())
    return whole.str.to_date("%Y-%m-%d", cache=False).alias(sample.name)


def iso_events(sample: pl.Series) -> pl.Expr | None:
    """The quick way to read a column that begins like the sample, if that is ISO 8601 times.

    It fails on any other spelling. Daily bars with offsets are left out: they need the local date.
    """
    cells = [cell for cell in sample.to_list() if cell]
    shapes = {shape and shape.groups() for shape in map(_ISO.fullmatch, cells)}
    if len(shapes) != 1 or not (shape := shapes.pop()):
        return None
    between, offset = shape
    if offset and len(set(cells)) < 4 * len({cell[:10] for cell in cells}):
        return None
    in_utc = offset in ("Z", "+00:00", "+0000")
    pattern = f"%Y-%m-%d{between}%H:%M:%S%.f" + (offset if in_utc else "%z" if offset else "")
    time = pl.col(sample.name).str.to_datetime(pattern, time_unit="ns", cache=False)
    return time.dt.replace_time_zone("UTC") if in_utc else time


def _by_pattern(text: pl.Series, pattern: str) -> Stamps:
    # Python's %f follows a point, which polars includes in its %.f.
    spelled, cells = pattern.replace(".%f", "%.f"), text.str.strip_chars()
    try:
        time = cells.str.to_datetime(spelled, time_unit="ns", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--date-format {pattern} is no usable pattern: {error}") from error
    _check(text, time)
    return Stamps(
        time, _from_text(present(text), "ymd").local if _ISO.match(cells[0] or "") else None
    )


def _from_text(cells: pl.Series, order: str | None) -> Stamps:
    cells = cells.str.replace(_COMPACT, "$1 $2:$3:$4.$5$6").str.replace(r":?\.(z?)$", "$1")
    parts = cells.str.extract_groups(rf"^(?<day>.*?)(?:(?:^|[t\s,_]+|-){_CLOCK}|$)").struct.unnest()
    days, notes = parts["day"].alias(cells.name), []
    if days.count() and (days == "").all():
        days = days.str.replace("^", "1970-01-01")
        notes.append(f"Column '{cells.name}' has no dates, so its times are put on 1970-01-01.")
    dates, more = read_dates(days, order if order in ORDERS else None)

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    hour = pl.coalesce(number("hour") % 12 + 12 * (pl.col("half") == "pm"), number("hour"))
    fraction = pl.col("fraction").str.pad_end(9, "0").cast(pl.Int64).fill_null(0)
    since = ((hour * 60 + number("minute")) * 60 + number("second")) * _SECOND + fraction
    valid = (since <= _DAY) & (number("minute") < 60) & (number("second") <= 60)
    ahead = (number("ahead") * 60 + number("extra")) * 60 * _SECOND
    clock = parts.select(
        since=pl.when(valid).then(since).cast(pl.Duration("ns")),
        ahead=pl.when(pl.col("sign") == "-").then(-ahead).otherwise(ahead).cast(pl.Duration("ns")),
        zoned=pl.col("sign").is_not_null() | pl.col("utc").is_not_null(),
    )
    local = dates.cast(_NS) + clock["since"]
    _check(cells, local)
    if not parts["hour"].count():
        return Stamps(dates, notes=(*notes, *more))
    if notes and not (local.drop_nulls().is_sorted() or local.is_sorted(descending=True)):
        raise InputError(
            f"Column '{cells.name}' has times of day that run backwards, and no dates. Name the "
            "column of dates too, as in --time-column DATE,TIME, or pass --time-column none."
        )
    if not clock["zoned"].any():
        return Stamps(local, notes=(*notes, *more))
    if (bare := cells.filter(~clock["zoned"] & local.is_not_null())).len() and not _daily(local):
        raise InputError(
            f"In column '{cells.name}' some times have a UTC offset but {bare[0]!r} has none. "
            "Give all of them one."
        )
    return Stamps((local - clock["ahead"]).dt.replace_time_zone("UTC"), local, (*notes, *more))


def _check(text: pl.Series, time: pl.Series) -> None:
    """Refuse what looks like a date but is none. Words, and a footer's sentences, are no rows."""
    failed = time.is_null() & text.str.contains(r"\d").fill_null(False)
    for row in failed.arg_true():
        footer = row >= len(text) - _FOOTER_ROWS and time.count() > 0 and time[row:].count() == 0
        if not (footer and re.match(r"\W*[^\W\d]{4}", text[row])):
            raise InputError(
                f"In column '{text.name}', {text[row][:40]!r} (data row {row + 1}) is not a date "
                "or time, or not spelled like the rest. Correct it, give the spelling with "
                "--date-format, or name another column with --time-column."
            )


def _from_numbers(column: pl.Series, date_format: str | None) -> Stamps | None:
    column = column.fill_nan(None) if column.dtype.is_float() else column
    if not column.count():
        return Stamps(column.cast(pl.Int64).cast(_NS))
    low, high = cast(float, column.min()), cast(float, column.max())
    if date_format == "seconds":
        return Stamps(_scaled(column, _SECOND))
    serial = low >= 10_000 and high < 80_000
    if date_format == "serial" and not 0 < low <= high < 130_000:
        raise InputError(
            f"Column '{column.name}' holds {high}, which is no serial date. Change --date-format."
        )
    if date_format == "serial" or (serial and (role(column.name) == "date" or _whole_days(column))):
        milliseconds = ((column.cast(pl.Float64) - _SERIAL_1970) * 86_400_000).round()
        note = f"Read '{column.name}' as a spreadsheet's serial dates."
        return Stamps(milliseconds.cast(pl.Int64).cast(pl.Datetime("ms")), notes=(note,))
    if serial:
        raise InputError(
            f"In column '{column.name}', {low} could be a spreadsheet's date or seconds after "
            "midnight. Say which with --date-format serial or --date-format seconds."
        )
    for digits in (4, 6, 8, 12, 14):
        if low >= 17 * 10 ** (digits - 2) and high < 21 * 10 ** (digits - 2):
            if digits == 4 and role(column.name) != "date" and not names_year(column.name):
                return None
            return _from_text(_as_text(column), None)
    if 1e6 < low <= high < 1e8 and (date_format in ORDERS or role(column.name) == "date"):
        return _from_text(_as_text(column).str.zfill(8), date_format)
    if max(high, -low) < 1e8:
        if column.is_sorted() or column.is_sorted(descending=True) or high - low < len(column):
            return None
        raise InputError(
            f"Column '{column.name}' holds neither dates nor a count of rows. Name the time with "
            "--time-column, or keep the file's order with --time-column none."
        )
    if low > 1e12 and high > 500 * low:
        # Binance changed from milliseconds to microseconds in 2025.
        return Stamps(_scaled(column, 10**3).zip_with(column > 1e14, _scaled(column, 10**6)))
    unit = next((10**power for power in (9, 6, 3) if max(high, -low) * 10**power < 9e18), 1)
    return Stamps(_scaled(column, unit))


def _whole_days(column: pl.Series) -> bool:
    """Whether the numbers are serial dates, as shown by their skipping every weekend."""
    return len(column) >= 20 and (column % 1 == 0).all() and (column % 7 > 1).all()


def _scaled(column: pl.Series, nanoseconds: int) -> pl.Series:
    if column.dtype.is_integer():
        return (column.cast(pl.Int64) * nanoseconds).cast(_NS)
    # A float holds an epoch to the microsecond at best.
    micro = (column.cast(pl.Float64) * (nanoseconds / 1000)).round().cast(pl.Int64, strict=False)
    return (micro * 1000).cast(_NS)
