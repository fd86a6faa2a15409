"""Grammars in Backus-Naur form, read from text and checked before any search."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from lobforecast.plugin import InputError
from lobforecast_evolve.parsing import parse_formula
from lobforecast_evolve.terms import Malformed, Unusable

SHIPPED = ("default", "paper")
MOST_DEPTH = 40
MOST_SYMBOLS = 2_000
"""In one derivation."""
_MOST_BYTES = 32_000
_RULE = re.compile(r"\s*(<[\w-]+>)\s*::=")
_SYMBOL = re.compile(r'<[\w-]+>|"[^"]*"|[^<>"|#]+|#.*|.')

_Sentence = list[tuple[str, int]]  # pieces of text, each with the line that gave it


@dataclass(frozen=True)
class Choice:
    symbols: tuple[str, ...]
    """Rules, in their angle brackets, and plain text."""
    line: int


@dataclass(frozen=True)
class Grammar:
    name: str
    rules: dict[str, list[Choice]]
    """The first is the start."""

    @property
    def start(self) -> str:
        return next(iter(self.rules))

    @cached_property
    def recursions(self) -> dict[str, list[int]]:
        """For each rule that names itself, the numbers of the choices that do."""
        return {
            rule: numbers
            for rule, choices in self.rules.items()
            if (numbers := [n for n, choice in enumerate(choices) if rule in choice.symbols])
        }

    def fault(self, line: int, why: str) -> InputError:
        return InputError(f"Grammar {self.name}, line {line}: {why.rstrip('.')}.")

    def line_of(self, model: str) -> int:
        """The first line that names a model, or else the first rule's."""
        choices = [choice for rule in self.rules.values() for choice in rule]
        name = re.compile(rf"(?<![\w<-]){re.escape(model)}(?![\w>-])", re.IGNORECASE)
        return next((c for c in choices if name.search("".join(c.symbols))), choices[0]).line


def load_grammar(source: str, *, transform: bool = False) -> Grammar:
    """`source` is `default`, `paper` or a file. Each shipped name also has a `transform`."""
    shipped = Path(__file__).with_name("default.bnf")
    if source in SHIPPED:
        path = shipped.with_stem(f"{source}-transform" if transform else source)
    elif not (path := Path(source).expanduser()).is_file():
        raise InputError(f"No grammar '{source}'. Give {', '.join(SHIPPED)} or a BNF file's path.")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(
            f"Grammar {source} is over the limit of {_MOST_BYTES:,} bytes. Shorten it."
        )
    try:
        return parse_grammar(path.read_text(encoding="utf-8-sig"), source)
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read grammar {source} as UTF-8 text: {error}.") from None


@lru_cache(maxsize=32)
def parse_grammar(text: str, name: str = "text") -> Grammar:
    """`<rule> ::= a | b`. A rule goes on over lines that begin with `|`, or follow one."""
    grammar = Grammar(name, {})
    rule, unfinished = None, 0
    for number, line in enumerate(text.split("\n"), 1):
        if not line.partition("#")[0].strip():
            continue
        if head := _RULE.match(line):
            if unfinished:
                break
            if head[1] in grammar.rules:
                raise grammar.fault(number, f"{head[1]} is defined twice. Join its choices with |")
            rule, line = grammar.rules.setdefault(head[1], []), line[head.end() :]
        elif rule is None or not (unfinished or line.lstrip().startswith("|")):
            raise grammar.fault(number, "expected '<name> ::= choices' or '| more choices'")
        else:
            line = line.lstrip().removeprefix("|")
        *choices, last = _choices(grammar, line, number)
        if not all(choice.symbols for choice in choices):
            raise grammar.fault(number, 'a choice is empty. Write "" if that is meant')
        rule += [*choices, last] if last.symbols else choices
        unfinished = 0 if last.symbols else number
    if unfinished:
        raise grammar.fault(unfinished, 'a choice is empty. Write "" if that is meant')
    if not grammar.rules:
        raise grammar.fault(1, "there are no rules. Begin with '<start> ::= ...'")
    _check_sentences(grammar, _shortest(grammar))
    return grammar


def _choices(grammar: Grammar, line: str, number: int) -> list[Choice]:
    choices: list[list[str]] = [[]]
    for symbol in _SYMBOL.findall(line):
        if symbol == "|":
            choices.append([])
        elif symbol in ("<", ">", '"') or re.match('".*[<>]', symbol):
            raise grammar.fault(number, f'a stray {symbol}. Write rules as <name>, text as "text"')
        elif not symbol.startswith("#"):
            choices[-1].append(symbol)
    found = []
    for symbols in choices:
        # Where text is quoted, as in classic BNF, the spaces between symbols are only layout.
        quoted = any(symbol.startswith('"') for symbol in symbols)
        kept = [s.strip() if quoted else s for s in symbols]
        if kept:
            kept[0] = kept[0].lstrip()
            kept[-1] = kept[-1].rstrip()
        found.append(Choice(tuple(symbol.strip('"') for symbol in kept if symbol), number))
    return found


def _shortest(grammar: Grammar) -> dict[str, _Sentence]:
    """A shallowest sentence for each rule, which shows that it can end."""
    for choices in grammar.rules.values():
        for choice in choices:
            for symbol in choice.symbols:
                if symbol.startswith("<") and symbol not in grammar.rules:
                    raise grammar.fault(choice.line, f"{symbol} is not defined. Add a rule for it")
    done: dict[str, _Sentence] = {}
    for _ in range(MOST_DEPTH):
        before = dict(done)
        for rule in (rule for rule in grammar.rules if rule not in before):
            for choice in grammar.rules[rule]:
                if all(s in before for s in choice.symbols if s in grammar.rules):
                    done[rule] = _spelled(grammar, choice.symbols, choice.line, before)
                    break
    # The last such rule is the likeliest cause, since earlier ones tend to be built from it.
    for rule in reversed(grammar.rules):
        if rule not in done:
            why = f"{rule} never ends within {MOST_DEPTH} levels. Give it a choice that does"
            raise grammar.fault(grammar.rules[rule][0].line, why)
    return done


def _spelled(
    grammar: Grammar, symbols: tuple[str, ...], line: int, shortest: dict[str, _Sentence]
) -> _Sentence:
    pieces = [shortest.get(symbol, [(symbol, line)]) for symbol in symbols]
    if sum(map(len, pieces)) > MOST_SYMBOLS:
        raise grammar.fault(line, f"a choice grows past {MOST_SYMBOLS:,} symbols. Shorten it")
    return [piece for each in pieces for piece in each]


def _check_sentences(grammar: Grammar, shortest: dict[str, _Sentence]) -> None:
    """Parse one short sentence through every choice that the start can reach."""
    around: dict[str, tuple[_Sentence, _Sentence]] = {grammar.start: ([], [])}
    reached = [grammar.start]
    for rule in reached:
        before, after = around[rule]
        for choice in grammar.rules[rule]:
            symbols, line = choice.symbols, choice.line
            _check(grammar, before + _spelled(grammar, symbols, line, shortest) + after)
            for at, symbol in enumerate(symbols):
                if symbol in grammar.rules and symbol not in around:
                    left = _spelled(grammar, symbols[:at], line, shortest)
                    right = _spelled(grammar, symbols[at + 1 :], line, shortest)
                    around[symbol] = before + left, right + after
                    reached.append(symbol)


def _check(grammar: Grammar, sentence: _Sentence) -> None:
    text = "".join(piece for piece, _ in sentence)
    try:
        parse_formula(text)
    except Unusable:
        pass  # other values in the same form may do
    except Malformed as error:
        lines = [line for piece, line in sentence for _ in piece] or [sentence[0][1]]
        why = f"it gives '{text[:200]}', which is not a formula: {error}"
        raise grammar.fault(lines[error.at], why) from None
