"""Laws of pushforwards, over random measures and random compositions of primitives."""

import functools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.compare import close
from tests.strategies import finite_measures, probability_measures

STEPS = {
    "line": lambda x: 0.5 - 1.5 * x,
    "square": np.square,
    "abs": np.abs,
    "arctan": np.arctan,
    "softplus": lambda x: np.logaddexp(0, x),
    "clip": lambda x: np.clip(x, -1, 1.5),
    "floor": np.floor,
    "bump": lambda x: x / (1 + x * x),
    "kinked": lambda x: np.where(x < 0.7, x**3, 2 - x),
    "root": lambda x: np.sqrt(np.abs(x)),
}
BIJECTIONS = [
    (np.sinh, np.arcsinh),
    (np.cbrt, lambda y: y**3),
    (lambda x: np.exp(x / 4), lambda y: 4 * np.log(y)),
]
# Off every coarse grid, so that no atom sits on one but for rounding.
PLACES = np.array([-2.137, -0.731, 0.1193, 0.4571, 1.3137, 3.771])

chains = st.lists(st.sampled_from(sorted(STEPS)), min_size=1, max_size=2)


def composed(names):
    return lambda x: functools.reduce(lambda value, name: STEPS[name](value), names, x)


@given(finite_measures, chains)
def test_mass_is_kept(m, names):
    close(m.map(composed(names)).mass(), m.mass(), 1e-10)


@given(probability_measures, chains, chains)
def test_two_maps_are_the_map_of_the_composition(m, first, second):
    both = m.map(composed(first + second))
    close(m.map(composed(first)).map(composed(second)).cdf(PLACES), both.cdf(PLACES), atol=1e-12)


@given(probability_measures, chains)
def test_an_average_pulls_back(m, names):
    f = composed(names)
    close(m.map(f).expect(lambda y: 2 + np.arctan(y)), m.expect(lambda x: 2 + np.arctan(f(x))))


@given(probability_measures, chains)
def test_mapped_samples_fit_the_mapped_law(m, names):
    f = composed(names)
    shares = np.mean(f(1.0 * m.sample(20_000, rng=0))[:, None] <= PLACES, axis=0)
    close(m.map(f).cdf(PLACES), shares, atol=0.02)  # by the DKW bound, a chance of 2e-7


@given(probability_measures, st.sampled_from(BIJECTIONS))
def test_a_round_trip_changes_nothing(m, pair):
    x = np.append(PLACES, m.sample(5, rng=0))
    close(m.map(pair[0]).map(pair[1]).logpdf(x), m.logpdf(x), atol=1e-9)
