"""Substituting numbers into a symbolic answer gives the numeric answer."""

import functools

import numpy as np
import pytest
import sympy as sp
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import special

import measurekit as mk
from tests.families.battery_cases import SPELLINGS, arguments
from tests.symbolic.substitution import agrees
from tests.symbolic.symbols import a, b, p, t, v

SCALAR = [
    each
    for each in {spelling.family: spelling for spelling in SPELLINGS}.values()
    if each.family is not mk.Tweedie and not any(each.domain(name).rank for name in each.names)
]
FEW = settings(max_examples=2, phases=[Phase.generate])
POINTS = st.integers(-8, 24).map(lambda step: step / 4)


@functools.cache
def family_in_symbols(spelling):
    """With no assumptions on them."""
    return spelling.family(**{name: sp.Symbol(name) for name in spelling.names})


@functools.cache
def family_answer(spelling, query, *point):
    return getattr(family_in_symbols(spelling), query)(*point)


def by_symbol(numbers):
    return {sp.Symbol(name): value for name, value in numbers.items()}


@pytest.mark.parametrize("spelling", SCALAR, ids=str)
@pytest.mark.parametrize("query", ["pdf", "cdf"])
@FEW
@given(st.data(), POINTS)
def test_families_at_points(spelling, query, data, drawn):
    numbers = data.draw(arguments(spelling))
    for point in {0, 1, drawn}:
        expected = getattr(spelling.family(**numbers), query)(point)
        agrees(family_answer(spelling, query, v), by_symbol(numbers) | {v: point}, expected)


@pytest.mark.parametrize("spelling", [each for each in SCALAR if "Cauchy" not in str(each)], ids=str)
@FEW
@given(st.data())
def test_means_of_families(spelling, data):
    numbers = data.draw(arguments(spelling))
    numbers |= {"df": numbers["df"] + 1} if "df" in numbers else {}
    agrees(family_answer(spelling, "mean"), by_symbol(numbers), spelling.family(**numbers).mean())


VECTORS = {
    "Categorical": lambda a, b, p, t: mk.Categorical([p, (1 - p) / 2, (1 - p) / 2]).pdf(2),
    "Dirichlet": lambda a, b, p, t: mk.Dirichlet([a, b, 2]).pdf([p / 2, p / 2, 1 - p]),
    "Multinomial": lambda a, b, p, t: mk.Multinomial(5, [p, 1 - p]).pdf([2, 3]),
    "DirichletMultinomial": lambda a, b, p, t: mk.DirichletMultinomial(5, [a, b]).pdf([2, 3]),
    "MultivariateNormal": lambda a, b, p, t: mk.MultivariateNormal([t, 0], [[a, 0], [0, b]]).pdf([1, p]),
    "MultivariateT": lambda a, b, p, t: mk.MultivariateT(a, [t, 0], [[2, 1], [1, 2]]).pdf([b, p]),
    "Wishart": lambda a, b, p, t: mk.Wishart(a + 1, [[b, 0], [0, 1]]).pdf([[2, 1], [1, 3]]),
    "InverseWishart": lambda a, b, p, t: mk.InverseWishart(a + 1, [[b, 0], [0, 1]]).pdf([[2, 1], [1, 3]]),
}
CONSTRUCTIONS = {
    "zeros": lambda a, b, p, t: p * mk.Dirac(0) + (1 - p) * mk.Exponential(rate=a),
    "zero counts": lambda a, b, p, t: p * mk.Dirac(0) + (1 - p) * mk.Poisson(a),
    "overlap": lambda a, b, p, t: mk.Mixture([mk.Uniform(0, a), mk.Uniform(0, 1)], [p, 1 - p]),
    "censored": lambda a, b, p, t: mk.Normal(t, a).censor(lower=0, upper=b),
    "truncated": lambda a, b, p, t: mk.Exponential(rate=a).given(mk.Interval(b, b + 1)),
    "square": lambda a, b, p, t: mk.Normal(t, a).map(np.square),
    "pole": lambda a, b, p, t: mk.Normal(t, a).map(lambda x: 1 / x),
    "log-odds": lambda a, b, p, t: mk.Beta(a, b).map(special.logit),
    "floor": lambda a, b, p, t: mk.Exponential(rate=a).map(np.floor),
    "sum": lambda a, b, p, t: mk.convolve(mk.Exponential(rate=a), mk.Exponential(rate=b)),
    "random sum": lambda a, b, p, t: mk.compound(mk.Binomial(2, p), mk.Exponential(rate=a)),
    "rank": lambda a, b, p, t: mk.order_statistic(mk.Exponential(rate=a), 2, 3),
    "posterior": lambda a, b, p, t: mk.posterior(mk.Gamma(a, rate=1), lambda r: mk.Exponential(rate=r), [b]),
    "predictive": lambda a, b, p, t: mk.predictive(mk.Gamma(a, rate=b), lambda r: mk.Poisson(r)),
}
NUMBERS = st.fixed_dictionaries(
    {
        a: st.integers(1, 12).map(lambda step: step / 4),
        b: st.integers(1, 12).map(lambda step: step / 4),
        p: st.integers(1, 7).map(lambda step: step / 8),
        t: st.integers(-4, 4).map(lambda step: step / 4),
    }
)


@functools.cache
def built_answer(name, query):
    return getattr(CONSTRUCTIONS[name](a, b, p, t), query)(v)


@pytest.mark.parametrize("name", VECTORS)
@FEW
@given(NUMBERS)
def test_families_of_vectors(name, numbers):
    agrees(VECTORS[name](a, b, p, t), numbers, VECTORS[name](*[numbers[each] for each in (a, b, p, t)]))


@pytest.mark.parametrize("name", CONSTRUCTIONS)
@pytest.mark.parametrize("query", ["pdf", "cdf"])
@FEW
@given(NUMBERS, POINTS)
def test_constructions(name, query, numbers, drawn):
    law = CONSTRUCTIONS[name](*[numbers[each] for each in (a, b, p, t)])
    for point in {0, numbers[b], drawn}:
        agrees(built_answer(name, query), numbers | {v: point}, getattr(law, query)(point))
