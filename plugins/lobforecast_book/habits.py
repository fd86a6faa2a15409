"""What prices did next when the book was last in the same situation. Compiled.

Algorithms repeat themselves. A situation is a hash of a few facts about the latest events. Its slot
holds running means of the moves that followed it, which start anew if another situation takes it.
"""

import numpy as np
from numpy import uint64

from lobforecast.plugin import Matrix, Vector
from lobforecast_book.queue import compiled

KEPT = 64  # events in the ring of recent ones
# An event in that ring. The asks are negated. Then come three hashes: of the directions of
# both sides' changes; of those and the sizes; of those and the moves; and the time gap's order.
BID, ASK, BID_SIZE, ASK_SIZE, KIND, SIZED, EXACT, GAP = range(8)
FACTS = 8
MID = 2  # beside BID and ASK, as the price that a habit follows
LATER = 5  # events ahead, for a habit's second mean

# Name; the price followed; a line of the ring, and for how many events; a further line, or -1.
HABITS = (
    ("kind of event", MID, KIND, 1, -1),
    ("2 kinds of event", MID, KIND, 2, -1),
    ("3 kinds of event", MID, KIND, 3, -1),
    ("5 kinds of event", MID, KIND, 5, -1),
    ("2 kinds of event at this pace", MID, KIND, 2, GAP),
    ("order", MID, SIZED, 1, -1),
    ("2 orders", MID, SIZED, 2, -1),
    ("3 orders", MID, SIZED, 3, -1),
    ("order and move", MID, EXACT, 1, -1),
    ("2 orders and moves", MID, EXACT, 2, -1),
    ("4 orders and moves", MID, EXACT, 4, -1),
    ("prices", MID, BID, 1, ASK),
    ("bid and size", BID, BID, 1, BID_SIZE),
    ("ask and size", ASK, ASK, 1, ASK_SIZE),
    ("bid", BID, BID, 1, -1),
    ("ask", ASK, ASK, 1, -1),
    ("bid size", BID, BID_SIZE, 1, -1),
    ("ask size", ASK, ASK_SIZE, 1, -1),
    ("event at this bid size", MID, KIND, 1, BID_SIZE),
    ("event at this ask size", MID, KIND, 1, ASK_SIZE),
)
_RULES = np.array([habit[1:] for habit in HABITS])
_SLOTS = 2_048
_KEY, _NEXT, _NEXT_COUNT, _LATER, _LATER_COUNT = range(5)
_SPANS = (4.0, 8.0)  # outcomes that the two means span


def new_memory() -> tuple[Matrix, np.ndarray]:
    """The slots, and for each recent event the keys of its situations."""
    return np.zeros((len(HABITS), _SLOTS, 5), np.float32), np.zeros((KEPT, len(HABITS)), np.int64)


@compiled
def mixed(key: float, fact: float) -> float:
    """A hash of both, as a whole number that a float holds exactly."""
    bits = (uint64(key) ^ np.float64(fact + 0.0).view(np.uint64)) * uint64(0x9E3779B97F4A7C15)
    return float(((bits ^ (bits >> uint64(32))) * uint64(0xBF58476D1CE4E5B9)) >> uint64(12))


@compiled
def recall(row: Vector, j: int, ring: Matrix, event: int, slots: Matrix, keys: np.ndarray) -> int:
    """Learn from the ring's newest event, number `event` of its day; then describe it."""
    now = event % KEPT
    for k in range(len(_RULES)):
        price, line, count, further = _RULES[k, 0], _RULES[k, 1], _RULES[k, 2], _RULES[k, 3]
        for mean in range(2):
            ahead, at = 1 + mean * (LATER - 1), _NEXT + 2 * mean
            then = (event - ahead) % KEPT
            slot = keys[then, k] % _SLOTS
            if event >= ahead and slots[k, slot, _KEY] == keys[then, k] >> 28:
                bid, ask = ring[now, BID] - ring[then, BID], ring[then, ASK] - ring[now, ASK]
                move = bid if price == BID else ask if price == ASK else (bid + ask) / 2
                slots[k, slot, at + 1] += 1
                share = 1 / min(slots[k, slot, at + 1], _SPANS[mean])
                learnt = slots[k, slot, at] + share * (move - slots[k, slot, at])
                slots[k, slot, at] = learnt if abs(learnt) > 1e-30 else 0.0
        key = mixed(1.0, ring[now, further] if further >= 0 else 0.0)
        for back in range(count):
            key = mixed(key, ring[(event - back) % KEPT, line])
        keys[now, k] = np.int64(key)
        slot = keys[now, k] % _SLOTS
        if slots[k, slot, _KEY] != keys[now, k] >> 28:
            for field in range(5):
                slots[k, slot, field] = 0.0
            slots[k, slot, _KEY] = keys[now, k] >> 28  # 24 bits, which float32 holds
        for at in (_NEXT, _LATER):
            seen = slots[k, slot, at + 1]
            row[j] = slots[k, slot, at] * seen / (seen + 2)
            j += 1
    return j
