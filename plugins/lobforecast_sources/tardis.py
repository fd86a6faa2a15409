"""Tardis.dev's quotes, book snapshots and trades."""

from lobforecast.plugin import File, InputError, Raw, Reader, ReadOptions


class Tardis(Reader):
    """Tardis.dev's quotes, book snapshots of any depth, and trades."""

    name = "tardis"

    @classmethod
    def claims(cls, file: File) -> bool:
        return {"exchange", "symbol", "timestamp", "local_timestamp"} <= set(
            map(str.lower, file.columns)
        )

    @classmethod
    def read(cls, file: File, options: ReadOptions) -> Raw:
        frame = file.frame.rename(str.lower)
        if "is_snapshot" in frame:
            raise InputError(
                "It holds changes to a book (incremental_book_L2), not the book. Download Tardis's "
                "quotes or book_snapshot_25 instead."
            )
        if frame["exchange"].drop_nulls().n_unique() > 1:
            frame = frame.with_columns(symbol=frame["exchange"] + " " + frame["symbol"])
        names = {"local_timestamp": "sequence", "amount": "volume"}
        return Raw(frame.drop("exchange", "side", strict=False).rename(names, strict=False))
