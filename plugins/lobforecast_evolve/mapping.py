"""From a genome of integer codons to a sentence of the grammar."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lobforecast_evolve.grammar import MOST_DEPTH, MOST_SYMBOLS, Grammar

MOST_CODONS = 600


class Span(NamedTuple):
    """The codons from `start` up to `end` spell out one use of `rule`."""

    rule: str
    start: int
    end: int


@dataclass(frozen=True)
class Individual:
    genome: tuple[int, ...]
    """Exactly the codons that were read."""
    sentence: str
    spans: tuple[Span, ...]
    """One for each codon, which begins it."""

    def codons(self, span: Span) -> tuple[int, ...]:
        return self.genome[span.start : span.end]

    def spliced(self, span: Span, codons: Sequence[int]) -> tuple[int, ...]:
        return (*self.genome[: span.start], *codons, *self.genome[span.end :])


def express(grammar: Grammar, genome: Sequence[int], start: str = "") -> Individual | None:
    """Expand the leftmost rule by its choice number `codon % choices`, until only text is left.

    A rule with one choice reads no codon. A genome that runs out is duplicated, and unread codons
    are pruned. None if the sentence is unfinished at the limit of codons, depth or size.
    """
    rules = grammar.rules
    text: list[str] = []
    read: list[int] = []
    spans: dict[int, Span] = {}

    def expand(rule: str, depth: int) -> bool:
        choices, first, codon = rules[rule], len(read), 0
        if len(choices) > 1:
            codon = genome[first % len(genome)]
            read.append(codon)
        if depth > MOST_DEPTH or len(read) > MOST_CODONS or len(text) > MOST_SYMBOLS:
            return False
        for symbol in choices[codon % len(choices)].symbols:
            if symbol not in rules:
                text.append(symbol)
            elif not expand(symbol, depth + 1):
                return False
        if len(choices) > 1:
            spans[first] = Span(rule, first, len(read))
        return True

    if not expand(start or grammar.start, 1):
        return None
    return Individual(tuple(read), "".join(text), tuple(map(spans.__getitem__, range(len(read)))))
