"""Random genomes, crossover and mutation.

Genomes are cut only where a rule's codons begin and end. A cut anywhere else would shift the
meaning of every later codon, so that a child would share little with its parents.
"""

from collections.abc import Sequence
from random import Random

from lobforecast_evolve.grammar import Grammar
from lobforecast_evolve.mapping import Individual, Span, express

_FIRST_LENGTH = 100
_ATTEMPTS = 1_000
_GROWTH = 0.6  # the share of mutations that extend a formula, where the grammar lets them


def random_individual(
    grammar: Grammar, rng: Random, rule: str = "", first: Sequence[int] = ()
) -> Individual | None:
    """Of the start rule or of `rule`, with a genome that begins with `first`."""
    # Two bytes a codon, so that the modulo favours no choice.
    codons = memoryview(rng.randbytes(2 * _FIRST_LENGTH)).cast("H")
    return express(grammar, [*first, *codons], rule)


def viable(grammar: Grammar, genome: Sequence[int], rng: Random) -> Individual:
    """The genome's individual, or a random one in place of a genome that is empty or never ends."""
    if genome and (individual := express(grammar, genome)):
        return individual
    for _ in range(_ATTEMPTS):
        if individual := random_individual(grammar, rng):
            return individual
    why = f"none of {_ATTEMPTS:,} random genomes ends within the limits. Make it less recursive"
    raise grammar.fault(grammar.rules[grammar.start][0].line, why)


def cross(a: Individual, b: Individual, rng: Random) -> tuple[Sequence[int], Sequence[int]]:
    """Swap the codons of one use of a rule that both have."""
    shared = {span.rule for span in b.spans}
    ours = _pick([span for span in a.spans if span.rule in shared], rng)
    theirs = rng.choice([span for span in b.spans if span.rule == ours.rule])
    return a.spliced(ours, b.codons(theirs)), b.spliced(theirs, a.codons(ours))


def mutate(grammar: Grammar, parent: Individual, rng: Random) -> Sequence[int]:
    """Redraw one use of a rule, or extend it, as when a term becomes the sum of it and another."""
    extensible = [span for span in parent.spans if span.rule in grammar.recursions]
    if extensible and rng.random() < _GROWTH:
        span = rng.choice([each for each in extensible if each.rule == extensible[0].rule])
        outer = random_individual(
            grammar, rng, span.rule, [rng.choice(grammar.recursions[span.rule])]
        )
        if outer is None:
            return parent.genome
        inner = next(each for each in outer.spans[1:] if each.rule == span.rule)
        return parent.spliced(span, outer.spliced(inner, parent.codons(span)))
    span = _pick(parent.spans, rng)
    redrawn = random_individual(grammar, rng, span.rule)
    return parent.spliced(span, redrawn.genome) if redrawn else parent.genome


def _pick(spans: Sequence[Span], rng: Random) -> Span:
    """Each rule is as likely as another. Otherwise the many digits would take most turns."""
    rule = rng.choice(list(dict.fromkeys(span.rule for span in spans)))
    return rng.choice([span for span in spans if span.rule == rule])
