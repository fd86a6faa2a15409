"""Reading grammars, and mapping codons through them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobforecast.plugin import InputError
from lobforecast_evolve import load_grammar
from lobforecast_evolve.grammar import parse_grammar
from lobforecast_evolve.mapping import MOST_CODONS, Span, express

PAPER = load_grammar("paper")
SUMS = parse_grammar("<e> ::= <e> + <e> | y[t-<n>]\n<n> ::= 1 | 2 | 3")


@pytest.mark.parametrize(
    ("genome", "sentence"),
    [
        # 8 % 6 = 2 is an ARIMA; 15, 12, 2 and 30 % 9 are the digits 7, 4, 3 and 4.
        ([8, 15, 12, 2, 30], "(0.7*ARIMA(1,4,3,4))"),
        # A sum; a lag whose constant is a digit (3), then 0; minus; Prophet with the digit 9.
        ([6, 7, 5, 11, 3, 1, 9, 8], "y[t-30] - (0.9*Prophet())"),
        ([4, 4, 6, 5], "(0.5*Holt(0.7,0.6))"),
        ([5, 1, 4, 0, 1, 1], "Fibonacci(5,0,2)"),
    ],
)
def test_codons_pick_choices_by_modulo_leftmost_first(genome, sentence):
    individual = express(PAPER, genome)
    assert (individual.sentence, individual.genome) == (sentence, tuple(genome))


def test_unread_codons_are_pruned():
    assert express(SUMS, [1, 2, 40, 41]).genome == (1, 2)


def test_a_genome_that_runs_out_is_duplicated():
    individual = express(PAPER, [2, 6])
    assert (individual.sentence, individual.genome) == ("(0.7*ARIMA(1,3,7,3))", (2, 6, 2, 6, 2))


def test_a_genome_that_never_ends_is_invalid():
    assert express(SUMS, [0]) is None


def test_duplication_stops_at_600_codons():
    def wide(count):
        return parse_grammar(f"<e> ::= {'+'.join(['<n>'] * count)}\n<n> ::= 1 | 2")

    assert len(express(wide(MOST_CODONS), [1]).genome) == 600
    assert express(wide(MOST_CODONS + 1), [1]) is None


def test_spans_mark_the_codons_of_each_rule():
    spans = [("<e>", 0, 5), ("<e>", 1, 3), ("<n>", 2, 3), ("<e>", 3, 5), ("<n>", 4, 5)]
    assert express(SUMS, [0, 1, 0, 1, 2]).spans == tuple(Span(*span) for span in spans)


@given(st.lists(st.integers(0, 255), min_size=1, max_size=30))
def test_a_pruned_genome_gives_the_same_individual(genome):
    if individual := express(PAPER, genome):
        assert express(PAPER, individual.genome) == individual


def test_comments_quotes_and_continued_lines_are_read():
    grammar = parse_grammar(
        '# Lags\r\n<e> ::= "y[t-" <n> "]"  # one\r\n  | ses(0.<n>)\r\n\r\n<n> ::=\r\n 1 |\r\n 2\r\n'
    )
    assert [express(grammar, [n]).sentence for n in (0, 1)] == ["y[t-1]", "ses(0.2)"]


@pytest.mark.parametrize("name", ["default", "paper"])
def test_each_shipped_grammar_has_a_transform(name):
    assert load_grammar(name, transform=True).rules != load_grammar(name).rules


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: there are no rules"),
        ("<e> ::= y[t-1]\n<n> = 1", "line 2: expected '<name> ::= choices'"),
        ("\n<e> ::= y[t-<n>]", "line 2: <n> is not defined"),
        ("<e> ::= y[t-1]\n\n<e> ::= y[t-2]", "line 3: <e> is defined twice"),
        ("<e> ::= y[t-1] | | y[t-2]", "line 1: a choice is empty"),
        ("<e> ::= <n>\n<n> ::=\n<m> ::= 1", "line 2: a choice is empty"),
        ("<e> ::= y[t-1]\n | y[t-<n]", "line 2: a stray <"),
        ("<e> ::= y[t-1] | <f>\n<f> ::= <f> + <f>", "line 2: <f> never ends"),
        ("<e> ::= <t> <op> <t>\n<t> ::= y[t-1]\n<op> ::= + | ^", "line 3: .* not a formula"),
        ("<e> ::= <t> + <t>\n<t> ::= y[t-1]\n | (ses(0.5)", r"line 3: .* a \( is never closed"),
        ("<e> ::= y[t-1]\n | arima(1,2)", r"line 2: .* arima takes \(p,d,q\)"),
        ("<e> ::= y[t-1]\n | __import__('os')", "line 2: .* not a formula"),
        ("<e> ::= evolve(grammar=mine.bnf)", "line 1: .* cannot name a grammar"),
        (
            "".join(f"<{n}> ::= <{n + 1}><{n + 1}>\n" for n in range(30)) + "<30> ::= 1",
            "grows past",
        ),
    ],
)
def test_a_malformed_grammar_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_grammar(text)


@pytest.mark.parametrize(
    ("content", "message"), [(None, "No grammar"), (b"#" * 40_000, "limit"), (b"\xff", "UTF-8")]
)
def test_a_missing_huge_or_binary_file_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "mine.bnf").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_grammar(str(tmp_path / "mine.bnf"))
