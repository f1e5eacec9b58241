"""Random sums, against closed forms and sums over the count."""

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk

# A mixture of two copies hides the family, and with it the closed form.
GAMMA = 0.5 * mk.Gamma(2, rate=1) + 0.5 * mk.Gamma(2, rate=1)
LAYER = mk.Uniform(-1, 3).censor(lower=0, upper=1)


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-9)


def test_closed_forms_survive():
    assert isinstance(mk.compound(mk.Poisson(3), mk.Exponential(rate=2)).closed_form, mk.Tweedie)
    assert mk.compound(mk.Poisson(8), mk.Bernoulli(0.25)).closed_form == mk.Poisson(2)


@pytest.mark.parametrize("rate", [0.1, 1e4])
def test_quantile_and_tail_mean(rate):
    total, n = mk.compound(mk.Poisson(rate), GAMMA), np.arange(1, 12_000)
    x, masses = total.quantile(0.99), stats.poisson(rate).pmf(n)
    close(masses @ special.gammaincc(2 * n, x), 0.01)
    close(total.tail_mean(0.99), masses @ (2 * n * special.gammaincc(2 * n + 1, x)) / 0.01)


def test_a_geometric_sum_of_exponentials():
    total = mk.compound(mk.Geometric(0.2), mk.Exponential(rate=1))
    close(total.sf([0, 3, 60]), 0.8 * np.exp(-0.2 * np.array([0, 3, 60])))
    close([total.mean(), total.var()], [4, 24])


@pytest.mark.parametrize("count", [mk.Poisson(2), mk.NegativeBinomial(3, 0.7), mk.Binomial(4, 0.5)])
def test_a_layer_has_atoms_at_multiples_of_its_limit(count):
    total, n = mk.compound(count, LAYER), np.arange(60)
    close(total.pdf(2), count.pdf(n) @ (special.comb(n, 2) * 0.5**2 * 0.25 ** (n - 2.0)))
    # Below the limit, m uniform terms add up to at most x with chance x^m / m!.
    m = n[:, None]
    close(total.cdf(0.5), np.sum(count.pdf(n) * 0.25**n * special.comb(n, m) * 0.5**m / special.factorial(m)))
    close(total.mean(), count.mean() * LAYER.mean())


def test_a_lattice_severity():
    total, n = mk.compound(0.3 * mk.Dirac(0) + 0.7 * mk.Poisson(4), mk.Poisson(2)), np.arange(1, 200)
    for k in (1, 7, 150):
        close(total.pdf(k), 0.7 * stats.poisson(4).pmf(n) @ stats.poisson(2 * n).pmf(k))


def test_draws_fit_the_law():
    total = mk.compound(mk.Poisson(50), GAMMA)
    assert stats.kstest(total.sample(2000, rng=0), total.cdf).pvalue > 1e-4


def test_a_count_must_be_whole():
    with pytest.raises(mk.InvalidParameterError, match="count"):
        mk.compound(mk.Normal(0, 1), mk.Poisson(1))


def test_values_on_no_lattice():
    total = mk.compound(mk.Poisson(2), mk.Discrete([1, np.pi], [0.5, 0.5]))
    close(total.pdf(2 + np.pi), np.exp(-2) / 2)


def test_tail_mean_of_claims_that_all_exhaust_a_large_limit():
    k = np.arange(60)
    weights = np.diff(np.maximum(stats.poisson.cdf(k, 1.26), 0.99), prepend=0.99) / 0.01
    close(mk.compound(mk.Poisson(1.26), mk.Dirac(1e6)).tail_mean(0.99), 1e6 * weights @ k)


def test_three_claim_sizes_on_a_very_fine_lattice():
    total = mk.compound(mk.Poisson(2), mk.Discrete([1000.5, 25000, 1e6], [0.7, 0.2, 0.1]))
    close(total.cdf(25000), np.exp(-0.6) * stats.poisson.cdf(24, 1.4) + 0.4 * np.exp(-2))


def test_an_average_that_diverges_for_one_term_diverges_for_the_sum():
    total = mk.compound(mk.Poisson(2.5), mk.LogNormal(0, 0.6))
    assert total.expect(lambda x: np.exp(0.01 * x)) == np.inf
    assert total.scale(-2).expect(lambda x: -np.exp(-0.01 * x)) == -np.inf
    assert total.map(np.exp).mean() == total.map(np.exp).var() == np.inf
