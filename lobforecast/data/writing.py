"""A frame as CSV text."""

import polars as pl


def as_csv(frame: pl.DataFrame, header: bool = True) -> str:
    """Times in ISO 8601, and text guarded so that a spreadsheet does not take it for a formula."""
    zoned = any(getattr(dtype, "time_zone", None) for dtype in frame.dtypes)
    guarded = frame.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'${1}"))
    times = "%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if zoned else "")
    return guarded.write_csv(include_header=header, datetime_format=times)
