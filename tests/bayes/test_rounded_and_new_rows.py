"""Rounded moving atoms and predictions, against sums over Gauss-Legendre grids."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from tests.compare import grid

FLAT = mk.Lebesgue()
RECIPROCAL = mk.Lebesgue(mk.Positive).with_density(lambda s: 1 / s)
ROUNDED = np.array([2.041, 2.041, 0.418, -0.568, -0.453, -0.216])


def heaped(w, s, q, m=0.0):
    return q * mk.Dirac(w) + (1 - q) * mk.Normal(w + m, s)


def test_a_rounded_atom_that_also_moves_the_density():
    y, h = ROUNDED, 5e-4
    w, s, q, weights = grid(np.unique([-1, 3, *(y - h), *(y + h)]), [1, 2], [0, 1], order=14)
    for each in y:
        spread = stats.norm.cdf(each + h, w, s) - stats.norm.cdf(each - h, w, s)
        weights = weights * (q * (np.abs(w - each) < h) + (1 - q) * spread)
    prior = mk.Joint(w=mk.Uniform(-1, 3), s=mk.Uniform(1, 2), q=mk.Uniform(0, 1))
    post = mk.posterior(prior, heaped, mk.Between(y - h, y + h))
    assert post.log_evidence == pytest.approx(np.log(weights.sum() / 4), abs=1e-6)
    assert post["w"].mean() == pytest.approx(np.average(w, weights=weights), rel=1e-6)


def test_a_spike_that_no_draw_reaches_is_refused():
    y = np.append(ROUNDED, np.linspace(-1, 1, 8))
    prior = mk.Joint(w=mk.Uniform(-4, 4), s=mk.Uniform(0.5, 3), q=mk.Beta(2, 2), m=mk.Normal(0, 0.001))
    with pytest.raises(mk.NotConvergedError, match="narrow spike at w"):
        mk.posterior(prior, heaped, mk.Between(y - 1e-7, y + 1e-7))


def test_the_predictive_of_a_tobit():
    y = np.maximum(np.random.default_rng(0).normal(0.5, 2, 30), 0)
    m, s, weights = grid([-12, -3, -1, 1, 3, 8], [0.3, 1, 2, 4, 8, 20])
    weights *= stats.norm.pdf(y[y > 0], m[..., None], s[..., None]).prod(axis=-1) / s
    weights *= special.ndtr(-m / s) ** np.sum(y == 0)
    law = mk.posterior(mk.Joint(m=FLAT, s=RECIPROCAL), lambda m, s: mk.Normal(m, s).censor(lower=0), y)
    law = law.predictive()
    mean = m * special.ndtr(m / s) + s * stats.norm.pdf(m / s)
    assert law.mean() == pytest.approx(np.average(mean, weights=weights), rel=1e-6)
    assert np.average(stats.norm.sf(law.quantile(0.9), m, s), weights=weights) == pytest.approx(0.1, rel=1e-7)


def test_one_rate_of_a_gamma_poisson_hierarchy():
    k, t = np.array([5, 1, 5, 14, 3, 19]), np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4])
    a, b, weights = grid([0, 0.1, 0.5, 2, 6, 20], [0, 1e-3, 0.03, 0.3, 2, 8, 40])
    weights *= (
        b * np.exp(-a - b) * stats.nbinom.pmf(k, a[..., None], 1 / (1 + t / b[..., None])).prod(axis=-1)
    )
    prior = mk.Joint(
        a=mk.Exponential(rate=1), b=mk.Gamma(2, rate=1), r=lambda a, b: mk.Gamma(a, rate=b).iid(6)
    )
    law, given = (
        mk.posterior(prior, lambda r: mk.Poisson(r * t), k)["r"][0],
        stats.gamma(a + 5, 0, 1 / (b + 94.3)),
    )
    assert law.mean() == pytest.approx(np.average(given.mean(), weights=weights), rel=1e-8)
    assert law.var() + law.mean() ** 2 == pytest.approx(
        np.average(given.moment(2), weights=weights), rel=1e-8
    )
    below = [np.average(given.cdf(x), weights=weights) for x in pickle.loads(pickle.dumps(law)).interval(0.9)]
    assert below == pytest.approx([0.05, 0.95], rel=1e-8)


def test_a_simulated_predictive_mean_that_is_infinite():
    """Γ(1 + 1/k) outgrows any power of k at 0."""
    x, y = np.arange(12) % 2, np.random.default_rng(0).weibull(2, 12)

    def model(a, b, k, x):
        return mk.Weibull(k, scale=np.exp(a + b * x))

    prior = mk.Joint(a=mk.Normal(0, 1), b=mk.Normal(0, 1), k=mk.Gamma(2, rate=1))
    post = mk.posterior(prior, model, y, covariates={"x": x})
    assert post.predictive(covariates={"x": [0.0]})[0].mean() == np.inf


def test_a_lambda_survives_pickling():
    post = mk.posterior(mk.Normal(0, 1), lambda b, x: mk.Normal(b * x, 1), [1.0], covariates={"x": [1.0]})
    assert pickle.loads(pickle.dumps(post)).predictive(covariates={"x": [4.0]})[0].mean() == pytest.approx(2)


def test_a_covariate_may_be_infinite_as_a_bound_only():
    rows = {"data": [1.0, 2.0, 5.0], "covariates": {"x": [3.0, 2.0, np.inf]}}
    post = mk.posterior(mk.Gamma(1, rate=1), lambda r, x: mk.Exponential(rate=r).censor(upper=x), **rows)
    assert [post.mean(), post.var()] == pytest.approx([3 / 9, 3 / 81], rel=1e-9)
    with pytest.raises(mk.InvalidDataError, match="infinite: row 2"):
        mk.posterior(mk.Normal(0, 1), lambda b, x: mk.Normal(b * x, 1), **rows)


def test_an_average_that_overflows_before_it_diverges():
    """The posterior of s falls as a power, which exp(s² / 2) outgrows."""
    y = np.random.default_rng(0).lognormal(0, 1, 30)
    post = mk.posterior(mk.Joint(m=mk.Cauchy(0, 1), s=RECIPROCAL), lambda m, s: mk.LogNormal(m, s), y)
    assert post.expect(lambda m, s: np.exp(m + s**2 / 2)) == post.predictive().mean() == np.inf
