"""Databento's book, trade and bar schemas, as DBN or exported to CSV, JSON or Parquet."""

import io
import re
from typing import TYPE_CHECKING

from lobforecast.plugin import File, InputError, Raw, Reader, ReadOptions
from lobforecast_sources.fixed_point import unscaled

if TYPE_CHECKING:
    import polars as pl

_DECIMALS = 9
_UNDEFINED = 9e18  # the largest int64, after any rounding
_LEVEL = re.compile(r"(?:levels\.(\d+)\.)?(bid|ask)_(px|sz)(?:_(\d\d))?")
_ACTIONS = {"A": 1, "M": 2, "C": 3, "T": 4, "F": 4}  # to LOBSTER's message types


class Databento(Reader):
    """Databento's MBP, BBO, trade and OHLCV records, as DBN, CSV, JSON or Parquet."""

    name = "databento"
    requires = ("databento_dbn",)

    @classmethod
    def claims(cls, file: File) -> bool:
        if _is_dbn(file):
            return True
        headers = {_plain(header) for header in file.columns}
        return bool(headers & {"ts_event", "ts_recv"} and headers & {"rtype", "bid_px_00"})

    @classmethod
    def read(cls, file: File, options: ReadOptions) -> Raw:
        import polars as pl

        records = _decode(file) if _is_dbn(file) else file.frame.rename(_plain)
        # Its JSON quotes 64-bit integers.
        texts = (column for column in records if column.dtype == pl.String)
        wholes = (c.cast(pl.Int64, strict=False) for c in texts if c.str.contains(r"^-?\d+$").all())
        records = records.with_columns(c for c in wholes if c.name != "symbol")
        if "order_id" in records:
            raise InputError(
                "It holds single orders (MBO), not the book. Ask Databento for mbp-1 or mbp-10."
            )
        # Databento orders records by when it received them; a snapshot's ts_event can be days old.
        clock = "ts_recv" if "ts_recv" in records else "ts_event"
        columns = {"time": pl.col(clock)}
        if records[clock].dtype.is_integer():
            columns["time"] = columns["time"].cast(pl.Datetime("ns", "UTC"), strict=False)
        for header in ("instrument_id", "symbol"):
            if header in records and records[header].count():
                columns["symbol"] = pl.col(header).cast(pl.String)
        prices: dict[str, str] = {}
        for header in records.columns:
            if match := _LEVEL.fullmatch(header):
                level = int(match[1] or match[4] or 0) + 1
                name = (
                    match[2] + ("_size" if match[3] == "sz" else "") + (f"_{level}" * (level > 1))
                )
                columns[name] = pl.col(header)
                prices |= {name: header} if match[3] == "px" else {}
        if not prices:
            prices = {
                name: name for name in ("open", "high", "low", "close", "price") if name in records
            }
            if "size" in records or "volume" in records:
                columns["volume"] = pl.col("size" if "size" in records else "volume")
        elif {"action", "side", "price", "size"} <= set(records.columns):
            prices["message_price"] = "price"
            columns |= _messages()
        columns |= _in_units(records, prices)
        return Raw(records.select(**columns), notes=(f"Times are '{clock}'.",))


def _plain(header: str) -> str:
    return "_".join(header.lower().split()).removeprefix("hd.")


def _is_dbn(file: File) -> bool:
    return re.match(rb"DBN[\x01-\x08]", file.content) is not None


def _decode(file: File) -> "pl.DataFrame":
    import databento_dbn as dbn
    import polars as pl

    text = io.BytesIO()
    try:
        plain = dbn.Encoding("csv"), dbn.Compression("none")
        transcoder = dbn.Transcoder(text, *plain, pretty_px=False, pretty_ts=False)
        transcoder.write(file.content)
        transcoder.flush()
    except (dbn.DBNError, ValueError) as error:
        raise InputError(f"It is not readable DBN ({error}). Download it again.") from error
    if transcoder.buffer():
        raise InputError("It ends in the middle of a DBN record. Download it again.")
    if text.getvalue().count(b"\n") < 2:
        raise InputError("It holds no DBN record. Ask Databento for a period with trading.")
    # Undefined times are the largest uint64, which the inferred int64 cannot hold.
    return pl.read_csv(text.getvalue(), infer_schema_length=1000, null_values=str(2**64 - 1))


def _messages() -> dict[str, "pl.Expr"]:
    import polars as pl

    side = (
        pl.col("side")
        .cast(pl.String)
        .str.strip_chars()
        .replace_strict({"B": 1, "A": -1}, default=0)
    )
    action = pl.col("action").cast(pl.String).str.strip_chars()
    return {
        "message_type": action.replace_strict(_ACTIONS, default=0),
        "message_size": pl.col("size"),
        # A trade names the aggressor's side; ours, like LOBSTER's, is the resting order's.
        "message_side": pl.when(action == "T").then(-side).otherwise(side),
    }


def _in_units(records: "pl.DataFrame", prices: dict[str, str]) -> dict[str, "pl.Expr"]:
    """Prices are whole billionths, unless they were exported as decimals."""
    import polars as pl

    columns = {name: pl.col(header) for name, header in prices.items()}
    defined: dict[str, pl.Expr] = {
        name: pl.when(columns[name] < _UNDEFINED).then(columns[name])
        for name, header in prices.items()
        if records[header].dtype.is_numeric()
    }
    firsts = records.select(
        **{n: price.abs().replace(0, None).drop_nulls().first() for n, price in defined.items()}
    )
    if defined and (firsts.max_horizontal().item() or 0) >= 1e6:
        defined = {name: unscaled(price, _DECIMALS) for name, price in defined.items()}
    return columns | defined
