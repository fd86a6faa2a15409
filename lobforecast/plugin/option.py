"""A dataclass field that is also a keyword of the Python API and an option of the commands."""

from dataclasses import field
from typing import Any


def option(
    text: str,
    kind: type = str,
    metavar: str = "",
    default: Any = None,
    *,
    flag: str = "",
    internal: bool = False,
) -> Any:
    """`kind` converts a command's word, and `list` lets the option repeat. With a default of False
    it is a switch. `flag` replaces its name in a command, and an `internal` one is in no command.
    """
    about = {"help": text, "type": kind, "metavar": metavar, "flag": flag, "internal": internal}
    return field(default=default, metadata=about)
