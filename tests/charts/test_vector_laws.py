"""The general operations on laws of vectors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import measurekit as mk

COV = np.array([[2.0, 0.6], [0.6, 1.0]])
NORMAL = mk.MultivariateNormal([0, 0], COV)
LINE = mk.MultivariateNormal([0, 0], [[1, 2], [2, 4]])
ATOM = mk.Dirac([1.0, 2.0]).product()
MIXED = 0.25 * mk.Dirac(0) + 0.75 * mk.Normal(0, 1)
laws = st.sampled_from(
    [
        NORMAL,
        LINE,
        LINE.shift([0, 1]),
        ATOM,
        mk.MultivariateT(3, [1, 0], COV),
        mk.Dirichlet([2, 3]),
        mk.Multinomial(3, [0.4, 0.6]),
        mk.Multinomial(3, [0, 1]),
        mk.Exponential(rate=1).iid(2),
        mk.Poisson([1, 2]).product(),
        MIXED.iid(2),
    ]
)


def close(got, wanted, rtol=1e-12):
    assert_allclose(got, wanted, rtol=rtol)


@given(laws, laws)
def test_the_parts_of_a_decomposition_add_up(m, n):
    close(sum(part.mass() for part in m.decompose(n)), 1, 1e-8)


@given(laws, laws)
def test_singularity_is_symmetric(m, n):
    assert mk.singular(m, n) == mk.singular(n, m)


@given(laws, laws)
def test_a_sum_dominates_its_terms(m, n):
    assert m << m + n


@given(laws)
def test_the_base_gives_the_density(m):
    x = m.sample(5, rng=0)
    close(m.pdf(x, wrt=m.base), m.pdf(x))


def test_densities_relative_to_stated_measures():
    assert NORMAL.base == mk.Lebesgue().iid(2)
    wide = mk.MultivariateNormal(np.zeros(50), np.eye(50))
    close(wide.logpdf(np.ones(50), wrt=mk.Lebesgue().iid(50)), 50 * stats.norm.logpdf(1))
    close(mk.Dirichlet([1, 2, 1]).pdf([0.2, 0.3, 0.5], wrt=mk.Lebesgue(mk.Simplex(3))), 1.8)
    counts = mk.Multinomial(300, [0.1] * 10)
    close(counts.pdf([30] * 10, wrt=mk.Counting(mk.Naturals).iid(10)), counts.pdf([30] * 10))
    close(mk.Uniform(0, [1, 2]).shift(3).product().base.mass(), 2)
    with pytest.raises(mk.NotAbsolutelyContinuousError):
        LINE.pdf([0, 0], wrt=NORMAL)


def test_lines_are_singular_unless_they_are_one_line():
    assert LINE << mk.MultivariateNormal([0.1, 0.2], [[0.3, 0.6], [0.6, 1.2]])
    assert mk.singular(LINE, LINE.shift([0, 1e-6]))
    assert mk.singular(LINE, LINE.scale([1, -1]))
    assert mk.Dirichlet([2, 3]) << mk.MultivariateNormal([1, 0], [[1, -1], [-1, 1]])


def test_zero_chances_shrink_the_support():
    narrow, wide = mk.Multinomial(4, [0.5, 0.5, 0]), mk.Multinomial(4, [0.2, 0.3, 0.5])
    assert narrow << wide
    close([part.mass() for part in wide.decompose(narrow)], [1 / 16, 15 / 16])
    assert mk.singular(wide, mk.Multinomial(5, [0.2, 0.3, 0.5]))
    close(wide.base.mass(), 15)


def test_the_lowest_dimension_wins_in_a_mixture():
    m = mk.Mixture([ATOM, LINE, NORMAL], [0.2, 0.3, 0.5])
    x = [[1, 2], [2, 4], [1, 1]]
    close(m.local_density(x).dimension, [0, 1, 2])
    close(m.pdf(x), [0.2, 0.3 * stats.norm.pdf(2), 0.5 * stats.multivariate_normal(cov=COV).pdf([1, 1])])
    close(m.pdf(x, wrt=m.base), m.pdf(x))
    close(m.mean(), [0.2, 0.4])
    close(m.atoms.points, [[1, 2]])


def test_predicates_and_expectations():
    quadrant = 0.25 + np.arcsin(0.6 / np.sqrt(2)) / (2 * np.pi)
    close(NORMAL.prob(lambda x: (x[0] > 0) & (x[1] > 0)), quadrant, 1e-8)
    close(NORMAL.expect(lambda x: x[0] * x[1]), 0.6, 1e-8)
    close(NORMAL.with_density(lambda x: np.exp(x[0])).mass(), np.e, 1e-8)
    close(LINE.given(lambda x: x[1] > 0).mean(), np.sqrt(2 / np.pi) * np.array([1, 2]), 1e-8)
    close(mk.Dirichlet([1, 1, 1]).prob(lambda x: x[0] > 0.5), 0.25, 1e-8)
    close(mk.Multinomial(3, [0.1] * 10).prob(lambda x: np.max(x) == 1), 0.72)


def test_what_does_not_reduce_is_simulated_and_says_so():
    law = mk.MultivariateT(3, np.zeros(5), np.eye(5))
    with pytest.warns(mk.MonteCarloWarning):
        share = law.prob(lambda x: np.sum(x**4) < 4)
    draws = stats.multivariate_t(np.zeros(5), df=3).rvs(200_000, random_state=0)
    assert abs(share - np.mean(np.sum(draws**4, axis=1) < 4)) < 4 * law.mcse(lambda x: np.sum(x**4) < 4)


def test_long_products():
    n = 10_000
    m, batch = MIXED.iid(n), mk.Normal(np.arange(n), 1).product()
    x = np.arange(n) % 2
    close(m.local_density(x), [n / 2, n / 2 * np.log(0.25 * 0.75 * stats.norm.pdf(1))])
    assert m << m.base and batch << m and not m << batch and not mk.singular(m, batch)
    assert batch.base == mk.Lebesgue().iid(n)
    close([m.atoms.log_mass(), m.continuous.mass()], [n * np.log(0.25), 1])
    close(m.continuous.local_density(x), m.local_density(x))
    close(batch[5:7].mean(), [5, 6])
    close(m.mode(), np.zeros(n))


def test_the_rest_of_a_product():
    rest = MIXED.iid(2).continuous
    close(rest.mass(), 15 / 16)
    close(rest.pdf([0, 1]), 0.25 * 0.75 * stats.norm.pdf(1))
    close(rest.local_density([0, 0]), [1, np.log(2 * 0.25 * 0.75 * stats.norm.pdf(0))])
    close(rest.normalize().var(), [0.8, 0.8])


def test_products_of_vectors_and_of_improper_measures():
    rows = mk.MultivariateNormal([[0, 0], [1, 2], [3, 4]], COV).product()
    assert rows[1] == mk.MultivariateNormal([1, 2], COV)
    assert rows[2, 1] == mk.Normal(4, 1)
    close(rows[1:].mean(), [[1, 2], [3, 4]])
    assert rows << NORMAL.iid(3)
    assert mk.Lebesgue().iid(3).mass() == np.inf
    assert (np.array([0, 1]) * mk.Lebesgue()).product().mass() == 0
    with pytest.raises(mk.UndefinedError):
        mk.Lebesgue().iid(3)[0]


def test_a_zero_scale_flattens_one_entry():
    close(mk.Normal(0, 1).iid(2).scale([0, 2]).local_density([0, 1]), [1, stats.norm(0, 2).logpdf(1)])
