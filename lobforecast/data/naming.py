"""Decide which column plays which role."""

import re
from dataclasses import dataclass

import polars as pl

from lobforecast.data.times import holds_clock
from lobforecast.data.vocabulary import TIME_ROLES, key, lookup, role, tidy
from lobforecast.plugin import InputError, ReadOptions, unknown

BOOK = ("bid", "bid_size", "ask", "ask_size")
BAR = ("open", "high", "low", "close", "volume")
MESSAGE = ("message_type", "message_size", "message_price", "message_side")
_BY_HAND = (*BAR, "adj_close", *BOOK, *MESSAGE, "time", "sequence")
_LEVEL = re.compile(r"(?:l|level)?(\D*)(\d+)(\D*)")
_PAIR = re.compile(r"\('(.*)', '(.*)'\)")
_UNNAMED = re.compile(r"column_\d+|\d+")


@dataclass(frozen=True)
class Roles:
    """Headers by what they are for."""

    named: dict[str, str]
    """From a table's name for a column, or a role in the vocabulary, to its header."""
    others: tuple[str, ...]
    notes: tuple[str, ...]


def find(frame: pl.DataFrame, wanted: str) -> str | None:
    """The header that a user means: as written, in any case, or by its number from 1."""
    for same in (str.strip, tidy, key):
        for header in frame.columns:
            if same(header) == same(wanted) != "":
                return header
    number = int(wanted) if wanted.isdecimal() else 0
    return frame.columns[number - 1] if 0 < number <= frame.width else None


def require(frame: pl.DataFrame, wanted: str) -> str:
    if header := find(frame, wanted):
        return header
    raise unknown("column", wanted, frame.columns[:50])


def by_hand(options: ReadOptions) -> dict[str, str]:
    pairs = {}
    for pair in (pair for each in options.columns for pair in re.split(r",(?=\s*\w+=)", each)):
        name, equals, header = (part.strip() for part in pair.partition("="))
        if not equals or not header:
            raise InputError(f"--columns takes NAME=HEADER, as in bid=Geld; '{pair}' is not that.")
        if name.lower() not in _BY_HAND and not re.fullmatch(
            r"(bid|ask)(_size)?_\d+", name.lower()
        ):
            raise unknown("name in --columns", name, _BY_HAND)
        pairs[name.lower()] = header
    given = {"time": options.time_column, "close": options.value_column}
    return pairs | {name: header for name, header in given.items() if header}


def assign(frame: pl.DataFrame, options: ReadOptions) -> Roles:
    hand = by_hand(options)
    named: dict[str, str] = {}
    time = hand.pop("time", None)
    if time and time.lower() != "none":
        parts = [time] if find(frame, time) else time.split(",", 1)
        named |= zip(("time", "time_of_day"), (require(frame, p) for p in parts), strict=False)
    named |= {name: require(frame, header) for name, header in hand.items()}
    if role(named.get("close", "")) == "adj_close":
        named["adj_close"] = named.pop("close")
    free = [header for header in frame.columns if header not in named.values()]
    for header in sorted(free, key=lambda header: lookup(header)[1]):
        name = tidy(header) if tidy(header) in MESSAGE else role(header)
        if name and name != "ignored" and not (time and name in TIME_ROLES):
            if name == "close" and (twin := _twin(frame, header)):
                raise InputError(
                    f"It has two columns called '{header}', so it may hold several series. Name "
                    f"one by its position, as in --value-column {frame.columns.index(twin) + 1}."
                )
            named.setdefault(name, header)
    for name, header in _levels(free).items():
        named.setdefault(name, header)
    notes: tuple[str, ...] = ()
    if all(map(_UNNAMED.fullmatch, frame.columns)) and not hand and frame.width > 1:
        guessed = _by_position(frame)
        named = guessed | named
        listed = ", ".join(name for name in guessed if name != "time_of_day")
        notes = (f"It has no header; took its columns as {listed}.",) if guessed else ()
    skipped = (*TIME_ROLES, "ignored", "sequence", "id", "adj_close")
    others = [h for h in free if h not in named.values() and role(h) not in skipped]
    return Roles(named, tuple(h for h in others if not _is_adjusted(h)), notes)


def _twin(frame: pl.DataFrame, header: str) -> str | None:
    twins = (other for other in frame.columns if other.startswith(f"{header} #"))
    return next((other for other in twins if not frame[other].equals(frame[header])), None)


def _is_adjusted(header: str) -> bool:
    """Adjustment factors come from later splits and dividends, so they would leak the future."""
    return bool(re.search(r"(^|_)(adj|cfac)", tidy(header)))


def _levels(headers: list[str]) -> dict[str, str]:
    """Columns such as bid_price_2 or L2-BidSize, renumbered so that the best level is the first."""
    found = {}
    for header in headers:
        if (match := _LEVEL.fullmatch(key(header))) and (
            name := role(re.sub(r"^(bid|ask)s(?!iz|z)", r"\1", match[1] + match[3]))
        ) in BOOK:
            found[name, int(match[2])] = header
    plain = any(role(header) == "bid" for header in headers)
    best = min((level for _, level in found), default=1)
    best = min(best, 1) if not plain else 1
    return {
        name if level == best else f"{name}_{level - best + 1}": header
        for (name, level), header in sorted(found.items(), key=lambda item: item[0][1])
        if level >= best
    }


def _by_position(frame: pl.DataFrame) -> dict[str, str]:
    """The layouts without a header that MetaTrader, HistData, TrueFX and Kraken export."""
    rest, named = frame.head(1000).get_columns(), {}
    if rest[0].dtype == pl.String and not rest[0].str.contains(r"^\d|\d\d$").any():
        named["id"] = rest.pop(0).name
    if rest[0].dtype.is_numeric() and not rest[0].is_between(1.7e7, 9e18).all():
        return {}
    named["time"] = rest.pop(0).name
    if rest and not rest[0].dtype.is_numeric() and holds_clock(rest[0]):
        named["time_of_day"] = rest.pop(0).name
    numbers = [column for column in rest if column.dtype.is_numeric()]

    def mostly(holds: pl.Series) -> bool:
        return holds.sum() >= 0.95 * len(holds)

    names: tuple[str, ...] = ()
    if len(numbers) >= 4 and all(
        mostly(numbers[i].is_between(numbers[2], numbers[1])) for i in (0, 3)
    ):
        names = BAR
    elif len(numbers) in (2, 3) and mostly((numbers[1] / numbers[0]).is_between(1, 1.02)):
        names = ("bid", "ask")
    return named | {name: column.name for name, column in zip(names, numbers, strict=False)}


def stack_tickers(frame: pl.DataFrame) -> pl.DataFrame:
    """Columns such as ('Close', 'AAPL') or AAPL.Close as a long table with a symbol column."""
    if any(role(header) in ("close", "last", "bid") for header in frame.columns):
        return frame
    tickers: dict[str, dict[str, str]] = {}
    for header in frame.columns:
        if pair := _field_and_ticker(header):
            tickers.setdefault(pair[1], {})[header] = pair[0]
    priced = [
        t
        for t, fields in tickers.items()
        if {"close", "adj_close"} & set(map(role, fields.values()))
    ]
    if not priced or any(tidy(ticker) in ("prev", "previous", "bid", "ask") for ticker in priced):
        return frame
    shared = [h for h in frame.columns if not any(h in fields for fields in tickers.values())]
    return pl.concat(
        [
            pl.DataFrame(
                [frame[h] for h in shared if h != "symbol"]
                + [frame[h].alias(field) for h, field in tickers[ticker].items()]
            ).with_columns(symbol=pl.lit(ticker))
            for ticker in priced
        ],
        how="diagonal_relaxed",
    )


def _field_and_ticker(header: str) -> tuple[str, str] | None:
    fields = (*BAR, "adj_close")
    if pair := _PAIR.fullmatch(header):
        return (pair[2], pair[1]) if role(pair[2]) in fields else (pair[1], pair[2])
    if role(header):
        return None
    cuts = [(header[: m.start()], header[m.end() :]) for m in re.finditer(r"[._ ]", header)]
    splits = [(a, b) for left, right in cuts for a, b in ((left, right), (right, left))]
    fitting = [(a, b) for a, b in splits if role(a) in fields and b.isupper()]
    return max(fitting, key=lambda split: len(split[0]), default=None)
