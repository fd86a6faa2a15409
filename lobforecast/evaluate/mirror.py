"""The book seen from the other side: bids and asks swapped, prices negated."""

import re
from dataclasses import replace

from lobforecast.plugin import Rows

_OTHER_SIDE = {"bid": "ask", "ask": "bid"}
_NEGATED = re.compile(r"(bid|ask)(_\d+)?|message_(price|side)")


def mirrored(rows: Rows, flip: float) -> Rows:
    columns = {}
    for name in rows.columns:
        twin = _OTHER_SIDE.get(name[:3], name[:3]) + name[3:]
        column = rows[twin if twin in rows else name]
        columns[name] = -column if _NEGATED.fullmatch(name) else column
    return replace(rows, columns=columns, target=flip * rows.target)
