"""Sums of independent variables, against formulas and brute force."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import measurekit as mk

UNIT, NORMAL = mk.Uniform(0, 1), mk.Normal(0, 1)


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-9)


@pytest.mark.parametrize(
    ("terms", "law"),
    [
        ((mk.Normal(1, 3), mk.Normal(0, 2).scale(-2)), mk.Normal(1, 5)),
        ((mk.Exponential(rate=0.5), mk.ChiSquared(3), mk.Gamma(1, rate=1).scale(2)), mk.Gamma(3.5, rate=0.5)),
        ((mk.Cauchy(1, 2), mk.Cauchy(0, 1)), mk.Cauchy(1, 3)),
        ((mk.Poisson([1, 2, 3]),), mk.Poisson(6)),
        ((mk.Bernoulli(0.3), mk.Binomial(4, 0.3)), mk.Binomial(5, 0.3)),
        ((mk.Geometric(0.25), mk.Geometric(0.25)), mk.NegativeBinomial(2, 0.25)),
        ((mk.InverseGaussian(1, 2), mk.InverseGaussian(2, 8)), mk.InverseGaussian(3, 18)),
    ],
)
def test_closed_forms_survive(terms, law):
    assert mk.convolve(*terms).closed_form == law


def test_tails_are_right_at_every_depth():
    x = np.array([-3, -20, -100, -1e5])
    total = mk.convolve(NORMAL, UNIT)
    close(total.logpdf(x[1:]), special.log_ndtr(x[1:]))
    assert total.method == "quadrature"
    total = mk.convolve(mk.Exponential(rate=1), mk.Exponential(rate=2))
    close(total.logsf(-x), x + np.log(2 - np.exp(x)))
    close(total.quantile([1e-20, 0.5]), -np.log1p(-np.sqrt([1e-20, 0.5])))


def test_a_chain_of_kinks():
    total = mk.convolve(*[UNIT] * 10)
    close(total.cdf([0.01, 3]), np.array([1e-20, 3**10 - 10 * 2**10 + 45]) / math.factorial(10))
    close(pickle.loads(pickle.dumps(total)).var(), 10 / 12)


def test_poles_away_from_zero():
    # The difference of two arcsine variables has an elliptic integral for its density.
    arcsine, x = mk.Beta(0.5, 0.5), np.array([2.0**-30, 0.5, 0.999])
    close(mk.convolve(arcsine, arcsine).pdf(1 + x), 2 * special.ellipkm1(x**2) / np.pi**2)


def test_heavy_tails():
    total = mk.convolve(mk.Cauchy(0, 1), mk.StudentT(1))
    close(total.cdf([-1e30, 1]), stats.cauchy(0, 2).cdf([-1e30, 1]))
    with pytest.raises(mk.UndefinedError):
        total.mean()
    assert mk.convolve(mk.Pareto(0.5, scale=1), UNIT).mean() == np.inf


def test_a_narrow_law_far_from_zero():
    close(mk.convolve(mk.Normal(1e6, 1e-3), UNIT).pdf([1e6, 1e6 + 0.5]), [0.5, 1])


def test_lattices_stay_lattices():
    total = mk.convolve(mk.Poisson(3), mk.Poisson(2).scale(-1))
    close(total.logpdf([-4, 0, 30]), stats.skellam(3, 2).logpmf([-4, 0, 30]))
    far = mk.convolve(mk.Poisson(3), mk.Geometric(0.3)).logsf(5000)
    close(far, 5001 * np.log(0.7) + 3 / 0.7 - 3)


def test_a_lattice_plus_a_density_is_one_piece():
    total, k = mk.convolve(mk.Poisson(3), NORMAL), np.arange(2000)
    assert len(total.pieces) == 1
    for x in (1, 1000):
        close(total.logpdf(x), special.logsumexp(stats.poisson(3).logpmf(k) + stats.norm.logpdf(x - k)))


def test_atoms_merge_within_rounding():
    total = mk.convolve(mk.Discrete([0.1, 0.3], [0.5, 0.5]), mk.Discrete([0, 0.2], [0.5, 0.5]))
    close(total.masses, [0.25, 0.5, 0.25])


def test_batches_go_element_by_element():
    x = 1 - np.array([0.0, 2.0])
    close(mk.convolve(mk.Normal([0, 2], 1), UNIT).pdf(1), special.ndtr(x) - special.ndtr(x - 1))


def test_infinite_mass_is_refused():
    with pytest.raises(mk.UnsupportedError, match="finite mass"):
        mk.convolve(mk.Lebesgue(), UNIT)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(0.2, 5), st.floats(0.2, 5), st.floats(0.1, 3))
def test_a_gamma_cut_in_two_adds_like_the_whole(shape, other, cut):
    whole = mk.Gamma(shape, rate=1)
    halves = whole.restrict(mk.Interval(0, cut)) + whole.restrict(mk.Interval(cut, np.inf))
    x = np.array([0.01, 1, 20])
    close(mk.convolve(halves, mk.Gamma(other, rate=1)).pdf(x), stats.gamma(shape + other).pdf(x))


def test_peaks_far_apart():
    peaks = 0.5 * mk.Normal(-1e3, 0.01) + 0.5 * mk.Normal(1e3, 1)
    close(mk.convolve(peaks, UNIT).cdf([-999.5, 1000.5]), [0.25, 0.75])
    close(mk.convolve(NORMAL, UNIT).shift(1).cdf([-1e3, 1e300]), [0, 1])


def test_counts_of_failures_and_normal_vectors_keep_their_names():
    assert mk.convolve(*[mk.Geometric(0.3)] * 3) == mk.NegativeBinomial(3, 0.3)
    normal = mk.MultivariateNormal([1, 2], [[2, 1], [1, 2]])
    assert mk.convolve(normal, normal) == mk.MultivariateNormal([2, 4], [[4, 2], [2, 4]])
    thinned = mk.compound(mk.NegativeBinomial(2, mean=5), mk.Bernoulli(0.2))
    assert thinned.closed_form == mk.NegativeBinomial(2, mean=1)


@pytest.mark.parametrize("sigma", [3.7, 8])
def test_mass_nearer_to_an_end_than_floats_reach_may_fall_like_a_lognormal(sigma):
    x, z = np.array([-0.6, 0, 0.5, 1, 1.6]), np.arange(-10, 10, 0.005)
    wanted = special.ndtr((x[:, None] - special.expit(sigma * z)) / 0.2) @ stats.norm.pdf(z) * 0.005
    close(np.exp(mk.convolve(mk.LogitNormal(0, sigma), mk.Normal(0, 0.2)).logcdf(x)), wanted)


def test_sums_keep_the_breaks_of_wide_logit_normals():
    total = mk.convolve(*[mk.LogitNormal(0, 3.703)] * 3, mk.Normal(0, 7), mk.Laplace(0, 1))
    close(total.quantile(0.5), 1.5)


def test_a_sum_of_vectors_with_no_closed_form():
    total = mk.convolve(mk.MultivariateNormal([0, 0], np.eye(2)), mk.Uniform(0, 1).iid(2))
    np.testing.assert_allclose(total.pdf([0.5, 0.5]), (2 * stats.norm.cdf(0.5) - 1) ** 2, rtol=1e-8)
    np.testing.assert_allclose(total.var(), [13 / 12] * 2, rtol=1e-8)
