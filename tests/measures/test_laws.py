import pickle

import numpy as np
from hypothesis import assume, given, settings
from pytest import approx

import measurekit as mk
from measurekit import testing
from measurekit.measures.distances import kl, total_variation, wasserstein
from tests.strategies import PROBES, levels, places, scales

few = settings(max_examples=6)
sets, finite_measures = testing.sets(), testing.measures(finite=True)
probability_measures, light_tailed = (
    testing.probability_measures(),
    testing.probability_measures(heavy_tails=False),
)


@given(testing.measures(), sets)
def test_mass_is_additive(m, region):
    assert m.mass(region) + m.mass(~region) == approx(m.mass(), rel=1e-8)


@few
@given(finite_measures)
def test_a_density_integrates_against_its_base_to_the_mass(m):
    assert m.base.integrate(lambda x: m.pdf(x)) == approx(m.mass(), rel=1e-8)


@few
@given(finite_measures, finite_measures, finite_measures)
def test_the_chain_rule(m, a, b):
    n, r, x = m + a, m + a + b, np.append(PROBES + 0.013, m.normalize().sample(5, rng=0))
    assert m.pdf(x, wrt=n) * n.pdf(x, wrt=r) == approx(m.pdf(x, wrt=r), rel=1e-10, abs=0)


@given(finite_measures, finite_measures, sets)
def test_the_parts_of_a_decomposition_add_up(m, n, region):
    assert sum(part.mass(region) for part in m.decompose(n)) == approx(m.mass(region), rel=1e-8)


@given(probability_measures, levels)
def test_a_quantile_is_the_first_point_to_reach_its_level(m, level):
    x = m.quantile(level)
    assert m.cdf(x - 1e-9) < level <= m.cdf(x) + 1e-12


@given(probability_measures, scales, places)
def test_moving_there_and_back_changes_nothing(m, scale, shift):
    back = m.scale(scale).shift(shift).shift(-shift).scale(1 / scale)
    x = np.append(PROBES + 0.013, m.sample(5, rng=0))
    assert back.cdf(x) == approx(m.cdf(x), abs=1e-7)


@given(finite_measures, sets)
def test_cutting_and_adding_changes_nothing(m, region):
    x = np.append(PROBES + 0.013, m.normalize().sample(5, rng=0))
    assert (m.restrict(region) + m.restrict(~region)).pdf(x) == approx(m.pdf(x), rel=1e-10, abs=0)


@given(finite_measures)
def test_pickling_keeps_a_normal_form(m):
    assume(".map(" not in repr(m))
    assert pickle.loads(pickle.dumps(m)) == m


@few
@given(probability_measures, levels)
def test_the_hdi_holds_its_level(m, level):
    held = m.prob(m.hdi(level))
    assert held == approx(level, rel=1e-8) if level > m.atoms.mass() else held >= level - 1e-12


@few
@given(light_tailed, levels)
def test_the_two_tail_means_average_to_the_mean(m, level):
    both = (1 - level) * m.tail_mean(level) - level * m.scale(-1).tail_mean(1 - level)
    assert both == approx(m.mean(), abs=1e-8)


@few
@given(probability_measures, scales)
def test_scaling_adds_to_the_entropy_of_the_density_alone(m, scale):
    assert m.scale(scale).entropy() == approx(
        m.entropy() + m.continuous.mass() * np.log(abs(scale)), abs=1e-8
    )


@few
@given(probability_measures, probability_measures)
def test_mixing_scales_total_variation(m, n):
    assert total_variation(m, 0.75 * m + 0.25 * n) == approx(total_variation(n, m) / 4, rel=1e-8)


@few
@given(light_tailed, light_tailed)
def test_mixing_scales_wasserstein(m, n):
    assert wasserstein(m, 0.75 * m + 0.25 * n) == approx(wasserstein(n, m) / 4, rel=1e-8)


@few
@given(probability_measures, probability_measures)
def test_kl_from_an_even_mixture_lies_between_pinskers_bound_and_log_2(m, n):
    mixed = mk.Mixture([m, n], [0.5, 0.5])
    assert 2 * total_variation(m, mixed) ** 2 - 1e-12 <= kl(m, mixed) <= np.log(2) + 1e-8
