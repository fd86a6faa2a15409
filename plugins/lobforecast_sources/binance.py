"""Binance's klines and bookTicker files, and recordings of its websocket streams."""

import re
from typing import TYPE_CHECKING

from lobforecast.plugin import File, InputError, Raw, Reader, ReadOptions

if TYPE_CHECKING:
    import polars as pl

_KLINE = ["time", "open", "high", "low", "close", "volume", "close_time", "quote_volume", "count"]
_KLINE += ["taker_buy_volume", "taker_buy_quote_volume", "ignore"]
_BOOK = ["sequence", "bid", "bid_size", "ask", "ask_size", "time"]
_TRADES = ["sequence", "price", "volume", "quote_volume", "time"]
_AGGREGATED = ["sequence", "price", "volume", "ignore", "id", "time"]
_FIELDS = {"s": "symbol", "u": "sequence", "b": "bid", "B": "bid_size", "a": "ask", "A": "ask_size"}
_STREAM = re.compile(rb'\s*(\d{10,19}:? +)?\{.*"(stream|e|u)": ?')


class Binance(Reader):
    """Binance's klines, bookTicker and trade files, with or without a header."""

    name = "binance"

    @classmethod
    def claims(cls, file: File) -> bool:
        return bool(_names(file))

    @classmethod
    def read(cls, file: File, options: ReadOptions) -> Raw:
        import polars as pl

        names = _names(file)
        return Raw(pl.DataFrame([c.alias(n) for c, n in zip(file.frame, names, strict=False)]))


class BinanceStream(Reader):
    """The bookTicker events in a recording of Binance's websocket streams."""

    name = "binance-stream"

    @classmethod
    def claims(cls, file: File) -> bool:
        head = file.content[:65_536]
        binance = b'"stream"' in head or all(b'"%c"' % field in head for field in b"subB")
        return binance and any(_STREAM.match(line) for line in head.splitlines()[:5])

    @classmethod
    def read(cls, file: File, options: ReadOptions) -> Raw:
        import polars as pl

        lines = pl.Series(file.content.decode(errors="replace").splitlines())
        events = lines.filter(lines.str.contains(r'"B": ?"') & ~lines.str.contains('"24hrTicker"'))
        complete = events.filter(events.str.strip_chars().str.ends_with("}"))
        if complete.is_empty():
            raise InputError("It holds no bookTicker event. Record the stream <symbol>@bookTicker.")

        def field(name: str) -> "pl.Series":
            return complete.str.extract(rf'"{name}": ?"?([^",}}]+)')

        frame = pl.DataFrame({ours: field(theirs) for theirs, ours in _FIELDS.items()})
        frame = frame.with_columns(
            pl.col("sequence").cast(pl.Int64, strict=False),
            pl.col("bid", "bid_size", "ask", "ask_size").cast(pl.Float64, strict=False),
        )
        notes = [f"Took {len(complete):,} bookTicker events from {len(lines):,} lines."]
        # Spot events carry no time of their own.
        clocks = {"exchange's": field("T"), "recorder's": complete.str.extract(r"^\s*(\d+)")}
        for whose, clock in clocks.items():
            if not clock.has_nulls():
                notes.append(f"Times are the {whose}.")
                return Raw(frame.with_columns(time=clock.cast(pl.Int64)), notes=tuple(notes))
        return Raw(frame, notes=tuple(notes))


def _names(file: File) -> list[str]:
    """Our names for the file's columns; none if it is not Binance's."""
    headers = [header.lower() for header in file.columns]
    if headers[:2] == ["update_id", "best_bid_price"] and headers[5:] == [
        "transaction_time",
        "event_time",
    ]:
        return _BOOK
    if headers[:1] != ["column_1"]:
        return []

    def epoch(position: int) -> bool:
        column = file.frame.to_series(position).head(100)
        return column.dtype.is_numeric() and column.is_between(1e12, 1e16).all()

    if len(headers) == 12 and epoch(0) and epoch(6):
        return _KLINE
    if len(headers) == 7 and epoch(5) and epoch(6):
        return _BOOK
    flags = file.frame.row(0)[5:]
    if any(str(flag).lower() in ("true", "false") for flag in flags):
        if len(headers) in (6, 7) and epoch(4):
            return _TRADES
        if len(headers) in (7, 8) and epoch(5):
            return _AGGREGATED
    return []
