"""Single events, as a live feed gives them: a mapping, a line of CSV or a line of JSON.

One line cannot show its column's number or date format, so only plain spellings are taken.
"""

import csv
import json
import math
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from lobforecast.data.naming import assign, find
from lobforecast.data.vocabulary import tidy
from lobforecast.plugin import InputError, ReadOptions

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_MISSING = ("", "null", "na", "n/a", ".")
_TIMES = ("time", "timestamp", "epoch", "date", "clock")
_CLOSES = ("close", "last", "value", "adj_close")


def headers_for(headers: Collection[str], options: ReadOptions) -> dict[str, str]:
    """The header behind each of a table's columns, and behind `time`, `id` and `adj_close`."""
    empty = pl.DataFrame(schema=dict.fromkeys(headers, pl.String))
    try:
        named = assign(empty, options).named
    except InputError:  # then it may be the cleaned table, under its tidy names
        named = assign(empty, ReadOptions(value_column=options.value_column and "close")).named
    if options.id_column and (header := find(empty, options.id_column)):
        named["id"] = header
    if "date" in named and "clock" in named:
        raise InputError("Its date and time are two columns. Join them into one, in ISO 8601.")
    found = {tidy(header): header for header in headers} | named
    for name, roles in (("time", _TIMES), ("close", _CLOSES)):
        if header := next((named[role] for role in roles if role in named), None):
            found[name] = header
    if "close" not in found and len(others := set(headers) - {found.get("time")}) == 1:
        found["close"] = others.pop()
    if "close" not in found and (target := found.get(tidy(options.target or ""))):
        found["close"] = target
    return found


def number(value: Any, name: str) -> float:
    try:
        parsed = float(value)
    except (TypeError, ValueError, OverflowError):
        if value is None or str(value).strip().lower() in _MISSING:
            return math.nan
        raise InputError(f"{name} is {str(value)[:40]!r}, which is not a plain number.") from None
    return parsed if math.isfinite(parsed) else math.nan


def instant(value: Any, zone: str | None, dates: bool) -> int:
    """Nanoseconds on a table's clock: UTC if the table has a `zone`, else its own wall clock."""
    if type(value) is datetime and not (zone or dates or value.tzinfo) and 1700 < value.year < 2250:
        return (value - _EPOCH) // _MICROSECOND * 1_000
    try:
        extra = getattr(value, "nanosecond", 0)
        if isinstance(value, np.datetime64):
            value = str(value)
        if isinstance(value, str):
            value, extra = _from_text(value.strip())
        if isinstance(value, int | float | np.number):
            # Seconds, or thousandths of the unit before: each is unmistakable from 1973 to 2286.
            unit = 10 ** (9 - 3 * min(3, max(0, (len(str(int(value))) - 9) // 3)))
            micros, extra = divmod(round(value * unit), 1_000)
            value = (_EPOCH + micros * _MICROSECOND).replace(tzinfo=UTC)
        if dates or not isinstance(value, datetime):
            value, extra = datetime(value.year, value.month, value.day), 0
        if zone:
            value = (value if value.tzinfo else value.replace(tzinfo=ZoneInfo(zone))).astimezone(
                UTC
            )
        nanoseconds = (value.replace(tzinfo=None) - _EPOCH) // _MICROSECOND * 1_000 + extra
        if abs(nanoseconds) >= 2**63:
            raise OverflowError
        return nanoseconds
    except (AttributeError, TypeError, ValueError, OverflowError):
        raise InputError(
            f"time is {str(value)[:40]!r}, which is neither ISO 8601 nor a count since 1970."
        ) from None


def _from_text(text: str) -> tuple[date | int | float, int]:
    if len(text) > 8 and text.replace(".", "", 1).isdecimal():
        return (float(text) if "." in text else int(text)), 0
    beyond = text.partition(".")[2][:9]  # Python stops at microseconds
    digits = len(beyond) - len(beyond.lstrip("0123456789"))
    return datetime.fromisoformat(text), int(beyond[6:digits].ljust(3, "0"))


class Lines:
    """Turns lines into mappings. The first line decides: a JSON object, or a CSV header."""

    def __init__(self) -> None:
        self.json = False
        self.header: list[str] | None = None
        self.delimiter = ","

    def parse(self, line: bytes) -> Mapping[str, Any] | None:
        """None for a header or an empty line."""
        text = line.decode("utf-8-sig", errors="replace").strip("\r\n")
        if not text.strip(" \t,;"):
            return None
        if self.header is None and not self.json:
            self.json = text.lstrip().startswith("{")
            self.delimiter = max(",;\t|", key=text.count)
        try:
            cells = (
                json.loads(text)
                if self.json
                else next(csv.reader([text], delimiter=self.delimiter))
            )
        except (ValueError, RecursionError, csv.Error) as error:
            raise InputError(f"It is not {'JSON' if self.json else 'CSV'} ({error}).") from None
        if self.json:
            if not isinstance(cells, dict):
                raise InputError("It is not a JSON object.")
            return cells
        if self.header is None or cells == self.header:
            self.header = cells
            return None
        if len(cells) != len(self.header):
            raise InputError(f"It has {len(cells)} fields, and the header has {len(self.header)}.")
        return dict(zip(self.header, cells, strict=True))
