"""Give a raw frame a table's column names and types."""

import re
from dataclasses import dataclass

import polars as pl

from lobforecast.data.layout import counted, unique
from lobforecast.data.naming import BAR, BOOK, MESSAGE, Roles, assign, find
from lobforecast.data.numbers import to_numbers
from lobforecast.data.times import Stamps, holds_clock, join_clock, read_times, settle
from lobforecast.data.vocabulary import TIME_ROLES, role, tidy
from lobforecast.plugin import InputError, Kind, ReadOptions

SEQUENCE = "#sequence"  # no tidy name can clash with it
_DATED = (
    r"(?i)^\s*(?:\d{1,4}[-./ ]+\w{1,12}\.?[-./ ]+\d{2,4}|\d{4}-\d\d$|\p{L}{3,9}\.? \d\d?, \d{4})"
)
_SAMPLE = 50_000


@dataclass(frozen=True)
class Shaped:
    """One series' rows, typed but not yet cleaned."""

    frame: pl.DataFrame
    kind: Kind
    notes: tuple[str, ...]
    priced: bool
    """Whether its values are known to be prices, of which zero is not one."""


def shape(frame: pl.DataFrame, options: ReadOptions, keep: pl.Series | None = None) -> Shaped:
    """The rows under a table's names. `keep` is a column to carry along untouched."""
    roles = assign(frame, options)
    notes = list(roles.notes)
    timing = _timing(frame, roles, options)
    stamps = _stamps(frame, timing, options)
    carried = [] if keep is None else [keep]
    if stamps is not None:
        notes += stamps.notes
        carried.insert(0, stamps.time.alias("time"))
        if not stamps.time.count():
            raise InputError(
                f"Column '{timing[0]}' holds no dates. Name the one that does with --time-column."
            )
        if stamps.time.has_nulls():
            dated = stamps.time.is_not_null()
            written = pl.all().cast(pl.String).str.strip_chars().fill_null("") != ""
            if lost := frame.filter(~dated).select(pl.any_horizontal(written).sum()).item():
                notes.append(f"Dropped {counted(lost, 'row')} without a date, such as totals.")
            frame, carried = frame.filter(dated), [column.filter(dated) for column in carried]

    counter = roles.named.get("sequence") or (timing[0] if timing and stamps is None else None)
    unused = {*timing, *(roles.named.get(name) for name in (*TIME_ROLES, "id", "board"))} - {
        counter
    }
    candidates = [
        h for h in frame.columns if h in {*roles.named.values(), *roles.others, counter} - unused
    ]
    numbers, faults = to_numbers(_plain(frame, candidates), options.decimal)
    if counter in numbers and counter not in faults:
        carried.append(numbers[counter].alias(SEQUENCE))
    usable = [h for h in numbers.columns if h != counter and not _is_row_number(numbers[h])]
    names, kind, priced = _names(numbers, usable, roles, faults, options, notes)
    for header in names.values():
        if header in faults:
            raise faults[header]
    columns = {name: _floats(numbers[header]) for name, header in names.items()}
    _adjust(columns, names, options, notes)
    rest = [h for h in usable if h not in names.values() and role(h) != "adj_close"]
    extras = [h for h in rest if h not in faults and numbers[h].count()]
    taken = ["time", *BAR[3 if kind == "quotes" else 0 : 4], *columns]
    taken = list(dict.fromkeys(taken))
    for name, header in zip(
        unique([*taken, *map(tidy, extras)])[len(taken) :], extras, strict=True
    ):
        columns[tidy(name)] = _floats(numbers[header])
    if target := find(numbers, options.target or ""):
        if target in faults:
            raise faults[target]
        same = next((name for name, header in names.items() if header == target), None)
        if same:
            columns.setdefault(
                tidy(options.target or ""), columns.get(same, columns.get("close", numbers[target]))
            )
    if words := [header for header in rest if header in faults]:
        notes.append(f"Left out columns that are not plain numbers: {', '.join(words)}.")
    if stamps is None and kind != "quotes":
        notes.append("It has no dates, so its rows are taken to be oldest first.")
    shaped = pl.DataFrame([*carried, *(column.alias(name) for name, column in columns.items())])
    if keep is None and stamps is not None and options.id_column is None:
        _refuse_interleaved(shaped, _plain(numbers, rest), kind)
    return Shaped(shaped, kind, tuple(notes), priced)


def _timing(frame: pl.DataFrame, roles: Roles, options: ReadOptions) -> list[str]:
    """The header of the time column; or of a date and a time of day; or of year, month and day."""
    named = roles.named
    if "time" in named:
        return [named[name] for name in ("time", "time_of_day") if name in named]
    if (options.time_column or "").lower() == "none":
        return []
    clock = named.get("clock") or named.get("timestamp")
    day = named.get("date") or named.get("timestamp")
    if day and clock and day != clock and frame[clock].count() and holds_clock(frame[clock]):
        return [day, clock]
    whole = [named[name] for name in ("timestamp", "clock", "date", "epoch") if name in named]
    if whole := [header for header in whole if frame[header].count()] or whole:
        # Of several, the one that tells most rows apart; text before numbers, as it is local.
        return [
            max(
                whole,
                key=lambda h: (frame[h].head(1000).n_unique(), not frame[h].dtype.is_numeric()),
            )
        ]
    if "year" in named and "month" in named:
        return [named[name] for name in ("year", "month", "day") if name in named]
    for position, column in enumerate(frame.head(1000)):
        varied = position == 0 or column.n_unique() > len(column) / 20 + 1
        if (
            varied
            and column.name not in (named.get(n) for n in (*BAR, *BOOK))
            and _dated(column, position)
        ):
            return [column.name]
    return [named[name] for name in ("day", "month", "year") if name in named][:1]


def _dated(column: pl.Series, position: int) -> bool:
    if column.dtype == pl.Date or isinstance(column.dtype, pl.Datetime):
        return True
    if column.dtype != pl.String and not (position == 0 and column.dtype.is_integer()):
        return False
    text = column.drop_nulls().cast(pl.String)
    numeric = position == 0 and (
        role(column.name) == "ignored" or column.name.startswith("column_")
    )
    pattern = _DATED + (r"|^-?\d{8,19}$" if numeric else "")
    return text.str.contains(pattern).sum() > len(text) / 2


def _stamps(frame: pl.DataFrame, timing: list[str], options: ReadOptions) -> Stamps | None:
    if not timing:
        return None
    if [role(header) for header in timing[:2]] == ["year", "month"]:
        parts = [frame[h].cast(pl.String).str.strip_suffix(".0") for h in timing]
        stamps = read_times(pl.select(pl.concat_str(parts, separator="-")).to_series(), "ymd")
    else:
        stamps = read_times(frame[timing[0]], options.date_format)
        if stamps and len(timing) == 2:
            stamps = join_clock(stamps, frame[timing[1]])
    return stamps and settle(stamps)


def _plain(frame: pl.DataFrame, headers: list[str]) -> pl.DataFrame:
    """Those of the columns that are numbers or text."""
    columns = [frame[header] for header in headers]
    textual = (pl.Categorical, pl.Enum, pl.Null)
    columns = [c.cast(pl.String) if isinstance(c.dtype, textual) else c for c in columns]
    return pl.DataFrame(
        [c for c in columns if c.dtype.is_numeric() or c.dtype in (pl.String, pl.Boolean)]
    )


def _floats(column: pl.Series) -> pl.Series:
    values = column.cast(pl.Float64)
    if column.dtype.is_integer() or (finite := values.is_finite()).all():
        return values
    return values.set(~finite.fill_null(True), None)


def _is_row_number(column: pl.Series) -> bool:
    unnamed = re.fullmatch(r"column_\d+|Unnamed: \d+", column.name)
    return bool(unnamed) and column.dtype.is_integer() and (column.diff().abs() == 1).all()


def _names(
    numbers: pl.DataFrame,
    usable: list[str],
    roles: Roles,
    faults: dict[str, InputError],
    options: ReadOptions,
    notes: list[str],
) -> tuple[dict[str, str], Kind, bool]:
    """The header behind each of the table's own columns, its kind, and whether it holds prices."""
    named = {name: header for name, header in roles.named.items() if header in numbers}
    book = {n: named[n] for n in (*BOOK, *MESSAGE) if n in named}
    book |= {n: h for n, h in named.items() if re.fullmatch(r"(bid|ask)(_size)?_\d+", n)}
    bar = "high" in named and "low" in named
    if "bid" in book and "ask" in book and not ("close" in named or (bar and "last" in named)):
        return book, "quotes", True
    close = next((named[n] for n in ("close", "last", "adj_close") if n in named), None)
    priced = close is not None and role(close) in ("close", "last", "adj_close")
    close = close or named.get("value") or _only_value(numbers, usable, faults, options)
    if tidy(close) != "close":
        notes.append(f"Read '{close}' as the close.")
    names = {n: close if n == "close" else named[n] for n in BAR if n == "close" or n in named}
    if close == named.get("adj_close"):
        names = {n: h for n, h in names.items() if n in ("close", "volume")}  # the rest are plain
    names |= book | ({"adj_close": named["adj_close"]} if "adj_close" in named else {})
    names = {n: h for n, h in names.items() if n == "close" or h in faults or numbers[h].count()}
    return names, "bars" if "high" in names and "low" in names else "series", priced


def _only_value(
    numbers: pl.DataFrame, usable: list[str], faults: dict[str, InputError], options: ReadOptions
) -> str:
    if target := find(numbers, options.target or ""):
        return target
    numeric = [header for header in usable if header not in faults and numbers[header].count()]
    doubtful = [
        h
        for h in usable
        if h in faults and numbers[h].str.contains(r"^\W*\d").sum() > len(numbers) / 2
    ]
    choices = numeric + doubtful or usable
    if len(choices) == 1 and role(choices[0]) not in ("volume", "bid_size", "ask_size"):
        return choices[0]
    if not numeric + doubtful:
        raise InputError(
            "It has no numeric column. Give a table with a date and a price in each row."
        )
    raise InputError(
        f"No column is named like a price (close, or bid and ask). Its numeric columns are "
        f"{', '.join(choices[:20])}. Choose one with --value-column or --target, or name them with "
        "--columns, as in bid=HEADER,ask=HEADER."
    )


def _adjust(
    columns: dict[str, pl.Series], names: dict[str, str], options: ReadOptions, notes: list[str]
) -> None:
    """Keep one close: the ratio of the two would tell a model of splits and dividends to come."""
    adjusted = columns.pop("adj_close", None)
    chosen = "adj_close" in (role(options.value_column or ""), role(options.target or ""))
    if adjusted is None:
        if options.adjusted:
            raise InputError(
                "It has no adjusted close. Leave out --adjusted, or name the column with "
                "--columns adj_close=HEADER."
            )
    elif names["adj_close"] == names["close"]:
        notes.append("Prices are adjusted: it has no other close.")
    elif options.adjusted or chosen:
        factor = adjusted / columns["close"].replace(0, None)
        for name in {"open", "high", "low", "bid", "ask"} & set(columns):
            columns[name] = columns[name] * factor
        columns["close"] = adjusted
        notes.append(f"Prices are adjusted: the close is '{names['adj_close']}'.")
    else:
        notes.append(f"The price is '{names['close']}'; --adjusted takes '{names['adj_close']}'.")


def _refuse_interleaved(shaped: pl.DataFrame, others: pl.DataFrame, kind: Kind) -> None:
    """Stop if a column of unknown name turns out to tell instruments apart."""
    labels = [
        c for c in others if c.dtype == pl.String or (c.dtype.is_integer() and kind != "quotes")
    ]
    if not labels:
        return
    rows = shaped.select("time", price=pl.col("bid" if kind == "quotes" else "close"))
    repeats = kind != "quotes" and rows["time"].n_unique() < 0.75 * len(rows)
    move = pl.col("price").diff().abs()
    for label in labels:
        sample = rows.with_columns(label=label).gather_every(len(rows) // _SAMPLE + 1)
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
