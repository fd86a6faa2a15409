"""Text to formula, by recursive descent. Nothing in the text is ever run."""

import re
from functools import lru_cache

from lobforecast_evolve.formula import FUNCTIONS, Formula
from lobforecast_evolve.terms import Lag, Leaf, Malformed, Unusable, parse_term

MOST_CHARACTERS = 4_000
_MOST_NESTING = 50
_TOKEN = re.compile(
    rf"""(?P<lag>y\s*\[\s*t\s*-\s*(?P<back>\d+)\s*\])
    | (?P<function>{"|".join(FUNCTIONS)})\b
    | (?P<term>(?P<name>[a-z]\w*(?:-\w+)*)(?:\s*\((?P<arguments>[^()]*)\)|(?![\w-]*\s*[(\[])))
    | (?P<number>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)
    | (?P<sign>\S)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_STAND_IN = Formula.of(Lag(1))


@lru_cache(maxsize=20_000)
def parse_formula(text: str) -> Formula:
    """Raises `Malformed` for bad syntax, and else `Unusable` for what cannot forecast."""
    if len(text) > MOST_CHARACTERS:
        raise Unusable(f"it is longer than the limit of {MOST_CHARACTERS:,} characters")
    return _Parser(text).whole()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(_TOKEN.finditer(text))[::-1]
        self.unusable: Unusable | None = None
        """Held back until the end, so that it hides no syntax error further on."""

    def whole(self) -> Formula:
        formula = self.sum(0)
        if self.tokens:
            raise self.expected("+, -, * or /")
        if self.unusable:
            raise self.unusable
        return formula

    def sum(self, depth: int) -> Formula:
        signed = [(1.0, self.product(depth))]
        while sign := self.take("+", "-"):
            signed.append((1.0 if sign == "+" else -1.0, self.product(depth)))
        return Formula.sum(signed) if len(signed) > 1 else signed[0][1]

    def product(self, depth: int) -> Formula:
        formula = self.factor(depth)
        while sign := self.take("*", "/"):
            depth += 1
            formula = self.applied(sign, formula, self.factor(depth))
        return formula

    def factor(self, depth: int) -> Formula:
        if depth > _MOST_NESTING:
            raise Unusable(f"it is nested deeper than the limit of {_MOST_NESTING}")
        if self.take("-"):
            return Formula.sum([(-1.0, self.factor(depth + 1))])
        if self.tokens and self.tokens[-1][0] == "(":
            return self.bracketed(depth)
        if not self.tokens or self.tokens[-1].lastgroup == "sign":
            raise self.expected("a number, a lag such as y[t-1], or a term such as ses(0.5)")
        token = self.tokens.pop()
        if token["function"]:
            return self.applied(token[0].lower(), self.bracketed(depth))
        if token["number"]:
            return Formula.sum([(float(token[0]), Formula(constant=1.0))])
        try:
            return Formula.of(_leaf(token))
        except Malformed as error:
            raise Malformed(str(error), token.start()) from None
        except Unusable as error:
            return self.postponed(error)

    def bracketed(self, depth: int) -> Formula:
        opened = self.tokens[-1].start() if self.tokens else 0
        if not self.take("("):
            raise self.expected("(")
        formula = self.sum(depth + 1)
        if not self.take(")"):
            raise self.expected(")") if self.tokens else Malformed("a ( is never closed", opened)
        return formula

    def applied(self, name: str, *operands: Formula) -> Formula:
        try:
            return Formula.apply(name, *operands)
        except Unusable as error:
            return self.postponed(error)

    def postponed(self, error: Unusable) -> Formula:
        self.unusable = self.unusable or error
        return _STAND_IN

    def take(self, *signs: str) -> str:
        return self.tokens.pop()[0] if self.tokens and self.tokens[-1][0] in signs else ""

    def expected(self, what: str) -> Malformed:
        if not self.tokens:
            return Malformed(f"expected {what} at the end", len(self.text.rstrip()) - 1)
        at = self.tokens[-1].start()
        return Malformed(f"expected {what} at '{self.text[at : at + 20]}'", at)


def _leaf(token: re.Match[str]) -> Leaf:
    if token["lag"]:
        return Lag(int(token["back"]))
    return parse_term(token["name"], token["arguments"] or "")
