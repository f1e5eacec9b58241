"""Kernels are recognised from their statistics, however the model is spelt."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from tests.compare import close

Y = np.array([0.4, 1.9, 2.6])
K = np.array([0, 3, 1, 3])
GAMMA = mk.Gamma(2, rate=1)


@pytest.mark.parametrize(
    ("prior", "model", "data", "want"),
    [
        (GAMMA, lambda r: mk.Poisson(r), K, mk.Gamma(9, rate=5)),
        (GAMMA, mk.Poisson, K, mk.Gamma(9, rate=5)),
        (GAMMA, lambda r: mk.Poisson(r * np.array([1, 2, 3, 4])), K, mk.Gamma(9, rate=11)),
        (GAMMA, lambda r: mk.Poisson(r).iid(2), K.reshape(2, 2), mk.Gamma(9, rate=5)),
        (GAMMA, lambda r: mk.Exponential(scale=1 / r), Y, mk.Gamma(5, rate=5.9)),
        (GAMMA, lambda r: mk.Exponential(rate=1).scale(1 / r), Y, mk.Gamma(5, rate=5.9)),
        (GAMMA, lambda t: mk.Normal(1, precision=t), Y, mk.Gamma(3.5, rate=1 + np.sum((Y - 1) ** 2) / 2)),
        (GAMMA, lambda t: mk.Normal(1, 1 / np.sqrt(t)), Y, mk.Gamma(3.5, rate=1 + np.sum((Y - 1) ** 2) / 2)),
        (GAMMA, lambda a: mk.Lomax(a, scale=2), Y, mk.Gamma(5, rate=1 + np.log1p(Y / 2).sum())),
        (GAMMA, lambda a: mk.Exponential(rate=a), mk.Between([1, 2, 3], [1, np.inf, 3]), mk.Gamma(4, rate=7)),
        (mk.Beta(2, 3), lambda p: mk.Binomial(5, p), K, mk.Beta(9, 16)),
        (mk.Beta(2, 3), lambda p: mk.Binomial(5, 1 - p), K, mk.Beta(15, 10)),
        (mk.Beta(2, 3), lambda p: p * mk.Dirac(0) + (1 - p) * mk.Normal(0, 1), K, mk.Beta(3, 6)),
        (mk.Beta(2, 3), lambda p: mk.Discrete({"a": p, "b": 1 - p}), ["a", "b", "a"], mk.Beta(4, 4)),
        (mk.Normal(0, 1), lambda m: mk.Normal(m, 2), Y, mk.Normal(Y.sum() / 7, var=4 / 7)),
        (mk.Normal(0, 1), lambda m: mk.LogNormal(m, 1), Y, mk.Normal(np.log(Y).sum() / 4, 0.5)),
        (mk.Lebesgue(), lambda m: mk.Normal(0, 1).shift(2 * m), Y, mk.Normal(Y.mean() / 2, var=1 / 12)),
        (mk.Dirichlet([1, 1, 1]), lambda p: mk.Discrete([0, 1, 3], p), K, mk.Dirichlet([2, 2, 3])),
        (mk.Dirichlet([1, 2, 3]), lambda p: mk.Multinomial(10, p), [2, 3, 5], mk.Dirichlet([3, 5, 8])),
        (mk.Pareto(2, scale=1), lambda u: mk.Uniform(0, u), Y, mk.Pareto(5, scale=2.6)),
    ],
)
def test_the_posterior_is_named(prior, model, data, want):
    post = mk.posterior(prior, model, data)
    assert post.closed_form == want
    assert post.method == "closed form"


def test_covariates_fill_the_other_arguments():
    post = mk.posterior(GAMMA, lambda r, years: mk.Poisson(r * years), K, covariates={"years": [1, 2, 3, 4]})
    assert post.closed_form == mk.Gamma(9, rate=11)


def test_a_large_offset_costs_no_digits():
    y = 1e9 + np.array([0.25, -0.5, 1.0])
    prior = mk.Joint(mu=mk.Lebesgue(), tau=mk.Gamma(2, rate=1))
    post = mk.posterior(prior, lambda mu, tau: mk.Normal(mu, precision=tau), y)
    assert post["tau"].closed_form == mk.Gamma(3, rate=1 + 1.125 / 2)


def test_the_evidence_of_huge_counts_keeps_its_digits():
    n, k = 10**9, 400_012_345
    post = mk.posterior(mk.Beta(3, 2), lambda p: mk.Binomial(n, p), k)
    with mpmath.workdps(40):
        want = mpmath.log(mpmath.binomial(n, k) * mpmath.beta(k + 3, n - k + 2) / mpmath.beta(3, 2))
    close(post.log_evidence, float(want), 1e-12)


def test_a_conditional_block_is_integrated_out():
    prior = mk.Joint(tau=mk.Gamma(3, rate=2), mu=lambda tau: mk.Normal(1, precision=2 * tau))
    post = mk.posterior(prior, lambda mu, tau: mk.Normal(mu, precision=tau), Y)
    centre, rate = (2 + Y.sum()) / 5, 2 + (3 * Y.var() + 6 / 5 * (Y.mean() - 1) ** 2) / 2
    assert post["tau"].closed_form == mk.Gamma(4.5, rate=rate)
    close(post["mu"].cdf(2), stats.t(9, centre, (rate / 4.5 / 5) ** 0.5).cdf(2))


def test_a_truncated_prior_gives_a_truncated_conjugate():
    post = mk.posterior(mk.Uniform(0, 2), lambda r: mk.Poisson(r), K)
    close(post.cdf(1), special.gammainc(8, 4) / special.gammainc(8, 8), 1e-12)
    assert post.method == "closed form"


def test_a_point_null_keeps_its_atom():
    post = mk.posterior(0.5 * mk.Dirac(0.5) + 0.5 * mk.Uniform(0, 1), lambda p: mk.Binomial(20, p), 13)
    null = stats.binom.pmf(13, 20, 0.5)
    close(post.pdf(0.5), null / (null + 1 / 21), 1e-12)


@pytest.mark.parametrize(("limit", "events"), [([5, 2, 5], 2), ([1, 2, np.inf], 1), ([1, 2, 3], 0)])
@pytest.mark.parametrize("lower", [None, 0.5])
def test_a_censoring_limit_for_each_row_keeps_conjugacy(limit, events, lower):
    def watched(a, limit):
        return mk.Exponential(rate=a).censor(lower=lower, upper=limit)

    law = mk.posterior(GAMMA, watched, [1, 2, 3], covariates={"limit": limit}).closed_form
    assert law == mk.Gamma(2 + events, rate=7)
