"""Laws of pushforwards, over random measures and random compositions of primitives."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from measurekit import testing
from tests.compare import close

BIJECTIONS = [
    (np.sinh, np.arcsinh),
    (np.cbrt, lambda y: y**3),
    (lambda x: np.exp(x / 4), lambda y: 4 * np.log(y)),
]
# Off every coarse grid, so that no atom sits on one but for rounding.
PLACES = np.array([-2.137, -0.731, 0.1193, 0.4571, 1.3137, 3.771])

maps, probability_measures = testing.maps(), testing.probability_measures()


@given(testing.measures(finite=True), maps)
def test_mass_is_kept(m, f):
    close(m.map(f).mass(), m.mass(), 1e-10)


@given(probability_measures, maps, maps)
def test_two_maps_are_the_map_of_the_composition(m, first, second):
    both = m.map(lambda x: second(first(x)))
    close(m.map(first).map(second).cdf(PLACES), both.cdf(PLACES), atol=1e-12)


@settings(max_examples=15)
@given(probability_measures, maps)
def test_an_average_pulls_back(m, f):
    close(m.map(f).expect(lambda y: 2 + np.arctan(y)), m.expect(lambda x: 2 + np.arctan(f(x))))


@given(probability_measures, maps)
def test_mapped_samples_fit_the_mapped_law(m, f):
    testing.check_sampler(f(1.0 * m.sample(20_000, rng=0)), m.map(f))


@given(testing.probability_measures(heavy_tails=False), st.sampled_from(BIJECTIONS))
def test_a_round_trip_changes_nothing(m, pair):
    x = np.append(PLACES, m.sample(5, rng=0))
    close(m.map(pair[0]).map(pair[1]).logpdf(x), m.logpdf(x), atol=1e-9)
