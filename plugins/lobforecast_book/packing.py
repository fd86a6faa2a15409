"""Rows as the arrays that the book's kernels take."""

from collections.abc import Sequence

import numpy as np

from lobforecast.plugin import Index, Matrix, Rows

LEVEL = ("bid", "ask", "bid_size", "ask_size")
MESSAGE = ("message_type", "message_size", "message_price", "message_side")


def packed(rows: Rows, names: Sequence[str]) -> tuple[Matrix, Index, Index]:
    """A line for each column, of ones where it is absent; the times in nanoseconds; the days."""
    absent = np.ones(len(rows))
    book = np.concatenate([rows.columns.get(name, absent) for name in names])
    clock = np.zeros(len(rows), np.int64) if rows.time is None else rows.time.view(np.int64).copy()
    return book.reshape(len(names), -1), clock, rows.day.copy()
