"""A frame as text."""

import polars as pl


def as_csv(frame: pl.DataFrame, header: bool = True) -> str:
    """Times in ISO 8601, and text guarded so that a spreadsheet does not take it for a formula."""
    if pl.String in frame.dtypes:
        frame = frame.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'${1}"))
    return frame.write_csv(include_header=header, datetime_format=_iso(frame))


def iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    """For JSON, with times spelt as `as_csv` spells them."""
    return frame.with_columns(pl.selectors.datetime().dt.to_string(_iso(frame)))


def _iso(frame: pl.DataFrame) -> str:
    zoned = any(getattr(dtype, "time_zone", None) for dtype in frame.dtypes)
    return "%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if zoned else "")
