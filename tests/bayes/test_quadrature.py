"""Posteriors with no closed form, against sums and SciPy's quadrature."""

import mpmath
import numpy as np
import pytest
from scipy import integrate, special, stats

import measurekit as mk
from tests.compare import close


def test_zero_inflated_counts():
    y = np.array([0, 0, 0, 1, 4, 3])

    def joint(r, q):
        rows = q * (y == 0) + (1 - q) * np.exp(-r) * r**y / special.factorial(y)
        return r * np.exp(-r) * rows.prod()

    evidence = integrate.dblquad(joint, 0, 1, 0, 40, epsrel=1e-11, epsabs=0)[0]
    mean = integrate.dblquad(lambda r, q: q * joint(r, q), 0, 1, 0, 40, epsrel=1e-11, epsabs=0)[0] / evidence
    prior = mk.Joint(q=mk.Uniform(0, 1), r=mk.Gamma(2, rate=1))
    post = mk.posterior(prior, lambda q, r: q * mk.Dirac(0) + (1 - q) * mk.Poisson(r), y)
    close([np.exp(post.log_evidence), post["q"].mean()], [evidence, mean], 1e-8)
    assert (post.method, post.evidence_dimension) == ("quadrature", 0)


def test_a_hurdle_whose_density_has_a_pole_at_the_atom():
    y = np.array([1.2, 4.0, 3.0])

    def shape_density(k):
        """With the rate integrated out."""
        log = np.log(k) - k + (k - 1) * np.log(y).sum() - 3 * special.gammaln(k)
        return np.exp(log + special.gammaln(3 * k + 2) - (3 * k + 2) * np.log(1 + y.sum()))

    mass, first = (integrate.quad(lambda k, p=p: k**p * shape_density(k), 0, 80, epsabs=0)[0] for p in (0, 1))
    prior = mk.Joint(q=mk.Uniform(0, 1), k=mk.Gamma(2, rate=1), r=mk.Gamma(2, rate=1))
    post = mk.posterior(prior, lambda q, k, r: q * mk.Dirac(0) + (1 - q) * mk.Gamma(k, rate=r), [0, 0, *y])
    assert post["q"].closed_form == mk.Beta(3, 4)
    close(post["k"].mean(), first / mass, 1e-8)


def test_a_long_discrete_parameter():
    n = np.arange(256, 10_001)
    post = mk.posterior(mk.DiscreteUniform(1, 10_000), lambda n: mk.DiscreteUniform(1, n), [10, 256, 202])
    close(post.mean(), np.sum(n**-2.0) / np.sum(n**-3.0))


def test_an_unbounded_discrete_parameter():
    n = np.arange(200)
    weights = stats.poisson.pmf(n, 20) * stats.binom.pmf(3, n, 0.5) * stats.binom.pmf(9, n, 0.5)
    close(
        mk.posterior(mk.Poisson(20), lambda n: mk.Binomial(n, 0.5), [3, 9]).mean(),
        n @ weights / weights.sum(),
    )


def test_a_parameter_that_cannot_be_traced_is_passed_by_value():
    sds = {k: 0.1 * k for k in range(1, 41)}
    post = mk.posterior(mk.Counting(list(sds)), lambda k: mk.Normal(0, sds[k]), [0.3, -1.0])
    weights = np.prod(stats.norm.pdf([[0.3], [-1.0]], 0, list(sds.values())), axis=0)
    close(post.masses, weights / weights.sum())


def test_rounded_rows():
    edges = np.array([[0.5, 1.5], [1.5, 2.5], [3.0, np.inf]])

    def joint(m):
        return stats.norm.pdf(m, 0, 2) * np.diff(stats.norm.cdf(edges, m)).prod()

    post = mk.posterior(mk.Normal(0, 2), lambda m: mk.Normal(m, 1), mk.Between(*edges.T))
    close(np.exp(post.log_evidence), integrate.quad(joint, -10, 12, epsabs=0)[0])


@pytest.mark.parametrize(
    ("prior", "model", "data", "where"),
    [
        (
            mk.Lebesgue(mk.Interval(0, 1)).with_density(lambda p: 1 / p),
            lambda p: mk.Binomial(9, p),
            0,
            "p → 0",
        ),
        (mk.Lebesgue(mk.Positive), lambda u: mk.Uniform(0, u), [1.0], "u → ∞"),
        (mk.Joint(a=mk.Lebesgue(), b=mk.Lebesgue()), lambda a, b: mk.Normal(a + b, 1), [1, 2], "∞"),
    ],
)
def test_an_infinite_normaliser_says_where(prior, model, data, where):
    with pytest.raises(mk.ImproperPosteriorError, match=where):
        mk.posterior(prior, model, data)


def test_an_improper_prior_has_no_evidence():
    post = mk.posterior(mk.Lebesgue(), lambda m: mk.Normal(m, 1), [1.0])
    with pytest.raises(mk.UndefinedError, match="improper"):
        mk.log_bayes_factor(post, post)


def test_a_prior_of_finite_mass_is_normalised_first():
    post = mk.posterior(7 * mk.Normal(0, 1), lambda m: mk.Normal(m, 1), [1.0])
    close(post.log_evidence, stats.norm.logpdf(1, 0, 2**0.5), 1e-12)


@pytest.mark.parametrize("size", [1e5, 1e9])
def test_huge_counts_keep_their_digits(size):
    k = np.random.default_rng(1).poisson(size, 1000)
    # A flat prior on the log of the rate makes the rate gamma.
    post = mk.posterior(mk.Lebesgue(), lambda log_rate: mk.Poisson(np.exp(log_rate)), k)
    close(post.var(), special.polygamma(1, k.sum()), 1e-8)
    with mpmath.workdps(40):
        total, rate = int(k.sum()) + 2, 1 / mpmath.mpf(size)
        want = mpmath.loggamma(total) + 2 * mpmath.log(rate) - total * mpmath.log(1000 + rate)
        want -= mpmath.fsum(mpmath.loggamma(int(each) + 1) for each in k)
    close(mk.posterior(mk.Gamma(2, scale=size), mk.Poisson, k).log_evidence, float(want), 1e-12)


def test_a_parameter_in_a_covariance():
    y = np.array([[1, 0.5], [0.2, -1]])
    post = mk.posterior(
        mk.InverseGamma(2, scale=1), lambda v: mk.MultivariateNormal([0, 0], v * np.eye(2)), y
    )
    close(post.mean(), (1 + np.sum(y**2) / 2) / 3, 1e-8)


def test_zero_inflated_counts_with_a_row_of_zero_exposure():
    def posterior(exposure, counts):
        return mk.posterior(
            mk.Gamma(2, rate=1), lambda r: 0.2 * mk.Dirac(0) + 0.8 * mk.Poisson(r * exposure), counts
        )

    close(posterior(np.array([0, 1, 2]), [0, 0, 3]).mean(), posterior(np.array([1, 2]), [0, 3]).mean())


@pytest.mark.parametrize("width", [2.0**-10, 2.0**-30, 2.0**-40])
def test_a_very_narrow_row(width):
    rows = mk.Between([0.5], [0.5 + width])
    with mpmath.workdps(40):
        want = mpmath.log(mpmath.ncdf(mpmath.mpf(0.5 + width) - 3) - mpmath.ncdf(-2.5))
    close(mk.likelihood(lambda m: mk.Normal(m, 1), rows).log(m=3), float(want), 1e-11)
    close(
        mk.posterior(mk.Normal(0, 2), lambda m: mk.Normal(m, 1), rows).mean(), 0.8 * (0.5 + width / 2), 1e-7
    )


def test_a_model_whose_normaliser_needs_quadrature():
    def skewed(t):
        return mk.Normal(t, 1).with_density(special.ndtr).normalize()

    def joint(t):
        return stats.norm.pdf(t) * stats.norm.pdf([1, 2], t).prod() / special.ndtr(t / 2**0.5) ** 2

    mass, first = (integrate.quad(lambda t, p=p: t**p * joint(t), -9, 9, epsabs=0)[0] for p in (0, 1))
    close(mk.posterior(mk.Normal(0, 1), skewed, [1, 2]).mean(), first / mass, 1e-8)
