"""Fisher information and Jeffreys' prior, against textbook formulas."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import measurekit as mk
from tests.compare import close

X = np.array([[1, 2], [1, 3], [1, -5.0]])
EULER = 1 - np.euler_gamma


@pytest.mark.parametrize(
    ("model", "params", "want"),
    [
        (lambda p: mk.Binomial(10, p), {"p": 0.2}, [[62.5]]),
        (lambda mu, sd: mk.Normal(mu, sd), {"sd": 2, "mu": 1}, [[0.25, 0], [0, 0.5]]),
        (
            lambda a, r: mk.Gamma(a, rate=r),
            {"a": 2, "r": 3},
            [[special.polygamma(1, 2), -1 / 3], [-1 / 3, 2 / 9]],
        ),
        (lambda a: mk.Gamma(np.exp(a), rate=1), {"a": 1}, [[np.e**2 * special.polygamma(1, np.e)]]),
        (lambda m, s: mk.Laplace(m, s), {"m": 0, "s": 2}, np.eye(2) / 4),
        (lambda m, s: mk.Cauchy(m, s), {"m": 1e9, "s": 2}, np.eye(2) / 8),
        (lambda m, s: mk.Gumbel(m, s), {"m": 1, "s": 1}, [[1, -EULER], [-EULER, EULER**2 + np.pi**2 / 6]]),
        (lambda m: mk.StudentT(3, m, 1), {"m": 0}, [[4 / 6]]),
        (lambda k: mk.Weibull(k, scale=1), {"k": 2}, [[(EULER**2 + np.pi**2 / 6) / 4]]),
        (lambda b: mk.Normal(X @ b, 2), {"b": [0, 1]}, X.T @ X / 4),
        (lambda r: mk.Poisson(r).iid(5), {"r": 2}, [[2.5]]),
        (lambda a: mk.Exponential(rate=a).censor(upper=1), {"a": 1}, [[1 - np.exp(-1)]]),
        (
            lambda q, r: q * mk.Dirac(0) + (1 - q) * mk.Exponential(rate=r),
            {"q": 0.2, "r": 2},
            [[6.25, 0], [0, 0.2]],
        ),
        (lambda q: mk.Discrete({"a": q, "b": 1 - q}), {"q": 0.5}, [[4]]),
        (lambda r: mk.MultivariateNormal([0, 0], np.array([[1, r], [r, 1]])), {"r": 0.5}, [[1.25 / 0.75**2]]),
        (lambda p: mk.Multinomial(10, np.stack([p, p, 1 - 2 * p])), {"p": 0.2}, [[10 * (2 / 0.2 + 4 / 0.6)]]),
    ],
)
def test_information(model, params, want):
    close(mk.fisher_information(model, **params), want, atol=1e-12)


def test_overlapping_densities_share_one_score():
    one, other = stats.norm(0, 1).pdf, stats.norm(2, 1).pdf
    want = integrate.quad(lambda y: 2 * (one(y) - other(y)) ** 2 / (one(y) + other(y)), -15, 15)[0]
    close(mk.fisher_information(lambda q: q * mk.Normal(0, 1) + (1 - q) * mk.Normal(2, 1), q=0.5), [[want]])


def test_a_tobit():
    z = X @ [0, 0.3]
    phi, cdf = stats.norm.pdf(z), stats.norm.cdf(z)
    weights = cdf - z * phi + phi**2 / (1 - cdf)
    got = mk.fisher_information(lambda b: mk.Normal(X @ b, 1).censor(lower=0), b=[0, 0.3])
    close(got, X.T @ (weights[:, None] * X))


@pytest.mark.parametrize(
    "model",
    [
        lambda t: mk.Uniform(0, t),
        lambda t: 0.5 * mk.Dirac(t) + 0.5 * mk.Normal(0, 1),
        lambda t: mk.Normal(0, 1).with_density(lambda y: np.where(y < t, 2, 1)).normalize(),
        lambda t: mk.Normal(0 * t, 1),
    ],
)
def test_an_irregular_model_is_refused(model):
    with pytest.raises(mk.NotRegularError):
        mk.fisher_information(model, t=1)


def test_a_flat_direction_is_refused():
    with pytest.raises(mk.NotRegularError, match="a, b"):
        mk.jeffreys(lambda a, b: mk.Normal(a + b, 1))


def test_proper_priors_are_named():
    assert mk.jeffreys(lambda p: mk.Binomial(10, p)).closed_form == mk.Beta(0.5, 0.5)
    assert mk.jeffreys(lambda m: mk.Normal(m, 1), over={"m": mk.Interval(0, 2)}).closed_form == mk.Uniform(
        0, 2
    )
    shares = mk.jeffreys(lambda p: mk.Multinomial(5, p), over={"p": mk.Simplex(3)})
    assert shares.closed_form == mk.Dirichlet([0.5, 0.5, 0.5])


def test_the_prior_is_invariant():
    p = special.expit(1.3)
    close(mk.jeffreys(lambda v: mk.Bernoulli(logit=v)).pdf(1.3), np.sqrt(p * (1 - p)) / np.pi)


def test_improper_priors():
    close(mk.jeffreys(lambda m, s: mk.Cauchy(m, s)).pdf(m=0, s=[1, 2]), [1 / 2, 1 / 8])
    close(mk.jeffreys(lambda a: mk.Exponential(rate=a).censor(upper=1)).pdf(2), np.sqrt(1 - np.exp(-2)) / 2)
    assert mk.posterior(mk.jeffreys(mk.Poisson), mk.Poisson, [1, 2]).closed_form == mk.Gamma(3.5, rate=2)


def test_a_summary_stands_for_its_rows():
    y, more = np.array([4.1, 5.3, 6.2, 4.8, 5.5]), [3.0, 4.1]
    prior = mk.Joint(mu=mk.Normal(0, 3), sd=mk.HalfCauchy(2))
    rows, summed = (
        mk.posterior(prior, lambda mu, sd: mk.Normal(mu, sd), data).update(more)
        for data in (y, mk.NormalSummary(n=5, mean=y.mean(), var=y.var(ddof=1)))
    )
    close([summed.log_evidence, summed["mu"].mean()], [rows.log_evidence, rows["mu"].mean()])
    assert summed.evidence_dimension == 7


def test_a_summary_needs_a_normal_model():
    with pytest.raises(mk.InvalidDataError, match="normal"):
        mk.posterior(mk.Normal(0, 1), lambda mu: mk.Laplace(mu, 1), mk.NormalSummary(n=5, mean=1, var=2))


def test_a_score_that_cancels_is_refused():
    df = 100
    want = (special.polygamma(1, df / 2) - special.polygamma(1, (df + 1) / 2)) / 4
    want -= (df + 5) / (2 * df * (df + 1) * (df + 3))
    assert mk.fisher_information(lambda df: mk.StudentT(df), df=df)[0, 0] == pytest.approx(want, rel=1e-8)
    with pytest.raises(mk.NotConvergedError, match="cancel"):
        mk.fisher_information(lambda df: mk.StudentT(df), df=1e7)
