"""Maps through cdfs and quantiles, and through other steps that run into 0 or 1."""

import pickle

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, log_ndtr, logit, ndtr, ndtri, ndtri_exp, polygamma

import measurekit as mk
from tests.compare import close

GAMMA, REFERENCE = mk.Gamma(2, rate=3), stats.gamma(2, scale=1 / 3)
NORMAL, MOVED, UNIT = mk.Normal(0, 1), mk.Normal(0.5, 1), mk.Uniform(0, 1)


def to_gamma(z):
    return GAMMA.quantile(ndtr(z))


def test_a_copula_margin_keeps_both_tails():
    law, y = pickle.loads(pickle.dumps(MOVED.map(to_gamma))), np.array([1e-3, 1, 20])
    z = -ndtri(REFERENCE.sf(y))
    close(law.sf(y), ndtr(0.5 - z))
    close(law.pdf(y), np.exp(z / 2 - 0.125) * REFERENCE.pdf(y))
    mean = integrate.quad(lambda z: REFERENCE.isf(ndtr(-z)) * stats.norm.pdf(z, 0.5), -12, 12)[0]
    close(law.mean(), mean)


def test_a_count_serves_as_a_copula_margin():
    def model(mu):
        return mk.Normal(mu, 1).map(lambda z: mk.Poisson(3).quantile(ndtr(z)))

    k = np.arange(60)
    masses = -np.diff(ndtr(0.5 + ndtri(stats.poisson.sf(np.arange(-1, 60), 3))))
    law = pickle.loads(pickle.dumps(model(0.5)))
    close(law.pdf(k), masses)
    close([law.mean(), law.sf(40)], [k @ masses, ndtr(0.5 + ndtri(stats.poisson.sf(40, 3)))])
    close(mk.likelihood(model, [0, 3, 30]).log(mu=0.5), np.log(masses[[0, 3, 30]]).sum())


def test_the_upper_quantiles_of_a_count_fall():
    close(mk.Beta(2, 1).map(mk.Poisson(3).isf).sf([0, 4]), stats.poisson.sf([0, 4], 3) ** 2)


def test_the_moments_of_logs_whose_source_underflows():
    close(mk.Gamma(1e-3, rate=1e-3).map(np.log).var(), polygamma(1, 1e-3), 1e-8)
    close(mk.Beta(1e-3, 1e-3).map(logit).var(), 2 * polygamma(1, 1e-3), 1e-8)


def test_a_cdf_is_flat_off_its_support():
    close(MOVED.map(GAMMA.cdf).cdf([0, 0.5]), ndtr(np.array([0, REFERENCE.median()]) - 0.5))


def test_a_mixture_is_uniform_under_its_own_cdf():
    mixture = 0.5 * NORMAL + 0.5 * mk.Normal(3, 1)
    close(mixture.map(mixture.cdf).pdf([0.1, 0.7]), [1, 1])


def test_cdfs_and_quantiles_serve_in_predicates():
    close(NORMAL.prob(lambda x: GAMMA.cdf(x) > 0.5), ndtr(-REFERENCE.median()))
    close(UNIT.prob(lambda u: GAMMA.quantile(u) > 1), REFERENCE.sf(1))


def test_quantiles_serve_in_models():
    y = np.array([0.2, 2.0])
    by_shape = mk.likelihood(lambda a: UNIT.map(mk.Gamma(a, rate=3).quantile), y)
    by_mean = mk.likelihood(lambda mu: mk.Normal(mu, 1).map(to_gamma), y)
    close(by_shape.log(a=2), REFERENCE.logpdf(y).sum())
    close(by_mean.log(mu=1), np.sum(REFERENCE.logpdf(y) + ndtri(REFERENCE.cdf(y)) - 0.5))


@pytest.mark.parametrize(
    ("source", "f"),
    [
        (NORMAL, GAMMA.quantile),
        (NORMAL, mk.Poisson(3).quantile),
        (mk.Beta(2, 1), NORMAL.censor(0).quantile),
        (UNIT, lambda u: mk.Exponential(rate=1 + u).quantile(u)),
    ],
)
def test_quantiles_that_cannot_be_followed_are_refused(source, f):
    with pytest.raises(mk.MeasureError):
        source.map(f)


@pytest.mark.parametrize(
    ("source", "f", "y", "above"),
    [
        (NORMAL, lambda x: logit(ndtr(x)), 50, expit(-50)),
        (mk.Normal(0, 100), lambda x: logit(ndtr(x)), -log_ndtr(-100), ndtr(-1)),
        (mk.Normal(0, 100), lambda x: -np.log(ndtr(x)), -log_ndtr(-100), ndtr(-1)),
        (MOVED, lambda x: -np.log1p(-ndtr(x)), 50, ndtr(ndtri(np.exp(-50)) + 0.5)),
        (MOVED.map(ndtr), lambda x: x - 1, -1e-20, ndtr(ndtri(1e-20) + 0.5)),
        (MOVED, lambda x: np.tanh(x) - 1, -1e-20, ndtr(0.5 - np.log(2e20) / 2)),
        (MOVED, lambda x: ndtri(expit(x)), 8, ndtr(0.5 + logit(ndtr(-8)))),
        (GAMMA, lambda x: logit(1 - np.exp(-x)), 50, REFERENCE.sf(50)),
        (mk.Exponential(rate=1e-3), lambda x: ndtri(GAMMA.cdf(x)), -ndtri_exp(np.log(3001) - 3000), 1 / np.e),
    ],
)
def test_a_step_that_saturates_costs_no_tail(source, f, y, above):
    close(source.map(f).sf(y), above)


def test_moments_pass_through_a_step_that_underflows():
    close(NORMAL.map(lambda x: logit(ndtr(x))).var(), np.pi**2 / 3)
