"""The search itself, on forecasts and actual values that the tests make up."""

import math
from collections import Counter
from functools import cache
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobforecast.plugin import InputError
from lobforecast_evolve import Breeding, Scale, Unusable, load_grammar, parse_formula, search
from lobforecast_evolve.breeding import select
from lobforecast_evolve.evolution import Scorer
from lobforecast_evolve.grammar import parse_grammar
from lobforecast_evolve.mapping import express
from lobforecast_evolve.variation import cross, mutate, viable

GRAMMAR = parse_grammar(
    """
    <e> ::= <e> + <e> | 0.<d>*y[t-<d>] | 0.<d>*ses(0.<d>)
    <d> ::= 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9
    """
)
PLANTED = "(5*ses(0.7) + 3*y[t-2] + 2*y[t-6]) / 10"
SCALE = Scale()


@cache
def lookup(leaf):
    return np.random.default_rng(list(str(leaf).encode())).normal(size=(200, 1))


ACTUAL = parse_formula(PLANTED).evaluate(lookup, SCALE)


@pytest.mark.parametrize("selection", ["roulette", "rank", "tournament"])
def test_it_recovers_a_planted_formula_under_noise(selection):
    noisy = ACTUAL + np.random.default_rng(0).normal(0, 0.02, ACTUAL.shape)
    found = search(GRAMMAR, lookup, noisy, SCALE, Breeding(generations=40, selection=selection))
    shares = {str(leaf): w / found.formula.total_weight() for leaf, w in found.formula.parts}
    planted = dict.fromkeys(shares, 0) | {"ses(0.7)": 0.5, "y[t-2]": 0.3, "y[t-6]": 0.2}
    assert shares == pytest.approx(planted, abs=0.025)


def test_it_recovers_a_short_planted_formula_exactly():
    planted = "(7*y[t-4] + 2*ses(0.3)) / 9"
    actual = parse_formula(planted).evaluate(lookup, SCALE)
    assert str(search(GRAMMAR, lookup, actual, SCALE).formula) == planted


@pytest.mark.parametrize("seed", range(5))
def test_it_beats_random_search_at_the_same_number_of_evaluations(seed):
    found = search(GRAMMAR, lookup, ACTUAL, SCALE, seed=seed)
    # Random search, too, is spared from spending an evaluation on a repeat.
    scorer, rng = Scorer(GRAMMAR, lookup, ACTUAL, SCALE), Random(seed)
    while scorer.evaluations < found.evaluations:
        if scorer.is_new(sentence := viable(GRAMMAR, (), rng).sentence):
            scorer.error(sentence)
    assert found.evaluations == 50 * 21
    assert found.rmse < scorer.best


def test_a_seed_repeats_and_each_leaf_is_looked_up_once():
    asked = []
    first = search(GRAMMAR, lambda leaf: asked.append(leaf) or lookup(leaf), ACTUAL, SCALE)
    assert first == search(GRAMMAR, lookup, ACTUAL, SCALE)
    assert len(asked) == len(set(asked)) == 18


@pytest.mark.parametrize(("elite", "steady"), [(None, True), (1, True), (0, False)])
def test_an_elite_keeps_the_best_from_getting_worse(elite, steady):
    curve = search(GRAMMAR, lookup, ACTUAL, SCALE, Breeding(10, 30, elite=elite)).best_by_generation
    assert len(curve) == 31
    assert (curve == sorted(curve, reverse=True)) == steady


def test_without_crossover_and_mutation_nothing_improves():
    found = search(GRAMMAR, lookup, ACTUAL, SCALE, Breeding(crossover=0, mutation=0))
    assert len(set(found.best_by_generation)) == 1


@pytest.mark.parametrize(
    ("how", "shares"),
    [
        ("roulette", [2 / 7, 4 / 7, 1 / 7, 0]),  # as 1/2 : 1/1 : 1/4 : 0
        ("rank", [0.3, 0.4, 0.2, 0.1]),
        ("tournament", [19 / 64, 37 / 64, 7 / 64, 1 / 64]),  # (k³ - (k-1)³) / 4³ for three draws
    ],
)
def test_selection_draws_parents_with_the_right_chances(how, shares):
    drawn = Counter(select([2.0, 1.0, 4.0, math.inf], 20_000, how, Random(0)))
    assert [drawn[index] / 20_000 for index in range(4)] == pytest.approx(shares, abs=0.01)


@given(st.integers(0, 10_000))
def test_crossover_and_mutation_give_whole_genomes(seed):
    grammar, rng = load_grammar("paper"), Random(seed)
    a, b = viable(grammar, (), rng), viable(grammar, (), rng)
    children = cross(a, b, rng)
    assert Counter([*children[0], *children[1]]) == Counter(a.genome + b.genome)
    for genome in (*children, mutate(grammar, a, rng)):
        assert express(grammar, genome).genome == genome


@pytest.mark.filterwarnings("error")
def test_exploding_failing_and_weightless_formulas_lose_quietly():
    def troubled(leaf):
        if str(leaf) == "ses(0.1)":
            raise Unusable("it could not be fitted")
        return lookup(leaf) * {"y[t-2]": 1e300, "y[t-3]": np.nan}.get(str(leaf), 1)

    grammar = parse_grammar(
        "<e> ::= y[t-0] | y[t-1] | y[t-2] | y[t-3] | ses(0.1) | y[t-1] - y[t-4] | y[t-1]/0"
    )
    found = search(grammar, troubled, ACTUAL, SCALE, Breeding(20, 2))
    assert [str(formula) for formula, _ in found.ranking] == ["y[t-1]"]


def test_unknown_actual_values_are_left_out_of_the_rmse():
    grammar, actual = parse_grammar("<e> ::= y[t-1]"), np.array([[4.0, np.nan, 8.0]])
    assert search(grammar, lambda _: np.ones((1, 1)), actual, Scale(0, 50)).rmse == pytest.approx(
        math.sqrt((3**2 + 7**2) / 2)
    )


def test_a_grammar_without_any_usable_formula_says_why():
    with pytest.raises(InputError, match="weights sum to zero"):
        search(parse_grammar("<e> ::= y[t-1] - y[t-2]"), lookup, ACTUAL, SCALE)


def test_past_its_deadline_it_settles_for_the_first_usable_formula():
    assert search(GRAMMAR, lookup, ACTUAL, SCALE, deadline=0).evaluations == 1
