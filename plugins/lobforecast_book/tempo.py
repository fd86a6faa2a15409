"""The compiled loop behind `patterns`. Imported late, since numba is slow to load.

As in `queue`, asks are negated, and each part writes into `row` from `j` on and returns the next j.
"""

import numpy as np

from lobforecast.plugin import Index, Matrix, Vector
from lobforecast_book import habits
from lobforecast_book.habits import ASK, BID, BID_SIZE, EXACT, GAP, KEPT, KIND, SIZED, mixed
from lobforecast_book.kernels import (
    EXECUTION,
    HIDDEN_EXECUTION,
    ORDER_PRICE,
    ORDER_SIZE,
    SIDE,
    TYPE,
)
from lobforecast_book.queue import compiled

WINDOWS = (4, 16, KEPT)  # events
BACK = (2, 4, 8, 16)  # events
SHARES = (1.0, 0.3, 0.08)  # of the newest event in a rate
SECONDS = (0.002, 0.05, 1.0, 10.0)  # in which a sum in clock time falls to 1/e
# Lines of a side's `past`. The first four are the rates of retreats, cuts, additions and advances.
_LAGGED, _FLOW, _BUSY, _TRADES, _VOLUME, _TRADE, _FADE = range(4, 11)
_EVENTS, _DAY, _CLOCK = range(3)  # entries of `marks`


def new_memory() -> tuple[np.ndarray, ...]:
    own = np.zeros((KEPT, habits.FACTS)), np.zeros((2, _FADE + 1, 4)), np.zeros(3, np.int64)
    return *own, *habits.new_memory()


@compiled
def describe(
    book: Matrix,
    clock: Index,
    day: Index,
    times: bool,
    trades: bool,
    out: Matrix,
    ring: Matrix,
    past: Matrix,
    marks: Index,
    slots: Matrix,
    keys: Index,
) -> None:
    """Fill a row of `out` for each column of `book`, whose lines are as in `kernels`."""
    for i in range(len(clock)):
        if marks[_EVENTS] == 0 or day[i] != marks[_DAY]:
            marks[_EVENTS], marks[_DAY], marks[_CLOCK] = 0, day[i], clock[i]
            past.fill(0.0)
        event, row, j = marks[_EVENTS], out[i], np.int64(0)
        gap = max(clock[i] - marks[_CLOCK], 0) * 1e-9
        marks[_EVENTS], marks[_CLOCK] = event + 1, clock[i]
        now, before = ring[event % KEPT], ring[(event - 1) % KEPT]
        for side in range(2):
            size = book[BID_SIZE + side, i]
            now[side] = (1 - 2 * side) * book[side, i]
            now[BID_SIZE + side] = size if size > 0 else 0.0
        now[KIND], now[SIZED], now[EXACT], now[GAP] = 1, 1, 1, np.log10(gap + 1e-6) // 1.5
        if event == 0:  # as if the book had stood like this all along
            for back in range(1, KEPT):
                for line in range(habits.FACTS):
                    ring[back, line] = now[line]
        for side in range(2):
            move, size, old = now[side] - before[side], now[2 + side], before[2 + side]
            flow = size if move > 0 else -old if move < 0 else size - old
            kind = 2 * np.sign(move) if move else np.sign(flow)
            now[KIND] = mixed(now[KIND], kind)
            # In float32, differences that are equal on paper are equal.
            now[SIZED] = mixed(mixed(now[SIZED], kind), np.float64(np.float32(flow)))
            now[EXACT] = mixed(mixed(now[EXACT], now[SIZED]), np.float64(np.float32(move)))
            j = _in_events(row, j, ring, event, side, past[side], kind)
            if times:
                j = _in_time(row, j, past[side], gap, move, kind)
            if trades:
                j = _trades(row, j, past[side], gap, book, i, side)
        half = j // 2
        for k in range(half):  # trees cannot subtract
            if k < 2 * len(WINDOWS) or 0 <= k - 2 * len(WINDOWS) - 4 * len(SHARES) < 8:
                row[j] = row[k] - row[half + k]
                j += 1
        for back in BACK:
            then = ring[(event - back) % KEPT]
            row[j] = (now[BID] - then[BID] - (now[ASK] - then[ASK])) / 2
            j += 1
        habits.recall(row, j, ring, event, slots, keys)


@compiled
def _in_events(
    row: Vector, j: int, ring: Matrix, event: int, side: int, past: Matrix, kind: float
) -> int:
    price = low = high = ring[event % KEPT, side]
    back = 1
    for window in WINDOWS:
        while back < window:
            earlier = ring[(event - back) % KEPT, side]
            low, high, back = min(low, earlier), max(high, earlier), back + 1
        row[j], row[j + 1] = price - low, high - price
        j += 2
    for line, wanted in enumerate((-2.0, -1.0, 1.0, 2.0)):
        for k in range(len(SHARES)):
            row[j] = past[line, k] = _faded(past[line, k], 1 - SHARES[k]) + SHARES[k] * (
                kind == wanted
            )
            j += 1
    return j


@compiled
def _in_time(row: Vector, j: int, past: Matrix, gap: float, move: float, kind: float) -> int:
    for k in range(4):
        past[_FADE, k] = fade = np.exp(-min(gap / SECONDS[k], 50.0))
        row[j + k] = past[_LAGGED, k] = _faded(past[_LAGGED, k], fade) + move
        past[_FLOW, k] = _faded(past[_FLOW, k], fade) + np.sign(kind)
        past[_BUSY, k] = _faded(past[_BUSY, k], fade) + (kind != 0)
        row[j + 4 + k] = _tamed(past[_FLOW, k])
        if k < 3:
            row[j + 8 + k] = _tamed(past[_BUSY, k])
    return j + 11


@compiled
def _trades(row: Vector, j: int, past: Matrix, gap: float, book: Matrix, i: int, side: int) -> int:
    """Those against this side's orders. `_TRADE` holds the last one's price and age."""
    sign = 1 - 2 * side
    traded = book[TYPE, i] in (EXECUTION, HIDDEN_EXECUTION) and sign * book[SIDE, i] > 0
    traded = traded and np.isfinite(book[ORDER_PRICE, i]) and book[ORDER_SIZE, i] > 0
    past[_TRADE, 1] += gap
    if traded:
        past[_TRADE, 0], past[_TRADE, 1] = book[ORDER_PRICE, i], 0.0
    for k in range(4):
        past[_TRADES, k] = _faded(past[_TRADES, k], past[_FADE, k]) + traded
        row[j + k] = _tamed(past[_TRADES, k])
    past[_VOLUME, 0] = _faded(past[_VOLUME, 0], past[_FADE, 2])
    past[_VOLUME, 0] += book[ORDER_SIZE, i] if traded else 0.0
    row[j + 4], row[j + 5] = np.log1p(past[_VOLUME, 0]), np.log(past[_TRADE, 1] + 1e-6)
    row[j + 6] = sign * (past[_TRADE, 0] - book[side, i]) if past[_TRADE, 0] else 0.0
    return j + 7


@compiled
def _faded(value: float, fade: float) -> float:
    return value * fade if abs(value) > 1e-12 else 0.0  # denormal numbers are slow


@compiled
def _tamed(count: float) -> float:
    """About itself near 0, and its root far from it."""
    return count / np.sqrt(1 + abs(count))
