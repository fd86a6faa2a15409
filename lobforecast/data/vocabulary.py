"""Look up headers and month names in vocabulary.toml."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files

WORDS = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text(encoding="utf-8"))
TIME_ROLES = ("timestamp", "date", "clock", "epoch", "year", "month", "day")


def tidy(header: str) -> str:
    """The name that a column with no special role has in a table: `Change %` gives `change_pct`."""
    plain = unicodedata.normalize("NFKD", header.lower().replace("ł", "l").replace("%", " pct "))
    return "_".join(re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", plain)))


def key(header: str) -> str:
    """What is left of a header without case, accents, punctuation, units and numbering."""
    bare = re.sub(r"^\d\w?\. |(?<=\S)\s*(\(.*\)|\[[^\d]*\])\s*$", "", header.strip())
    return tidy(bare).replace("_", "")


def _spellings(word: str) -> tuple[str, str]:
    # Without their accented letters, words still match after a trip through the wrong code page.
    return key(word), key(word.encode("ascii", "ignore").decode())


@cache
def _roles() -> dict[str, tuple[str, int]]:
    return {
        spelling: (role, rank)
        for role, names in WORDS["columns"].items()
        for rank, name in enumerate(names)
        for spelling in _spellings(name)
    }


@cache
def lookup(header: str) -> tuple[str, int]:
    """A header's role and its rank among that role's names; ("", 0) for an unknown one."""
    return next((_roles()[each] for each in _spellings(header) if each in _roles()), ("", 0))


def role(header: str) -> str:
    return lookup(header)[0]


def names_year(header: str) -> bool:
    """Whether one of the header's words means a year, as in `completion_year`."""
    return "year" in map(role, tidy(header).split("_"))


@cache
def month(word: str) -> int | None:
    for form, spelling in enumerate(_spellings(word)):
        found = {
            int(number)
            for number, names in WORDS["months"].items()
            if any(_spellings(name)[form].startswith(spelling) for name in names)
        }
        if len(word) >= 3 and spelling and len(found) == 1:
            return found.pop()
    return None
