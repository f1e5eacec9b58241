"""Predictive laws, against textbook formulas and direct integrals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import measurekit as mk
from measurekit.bayes.predictive import predictive

NORMAL_GAMMA = mk.Joint(tau=mk.Gamma(3, rate=2), mu=lambda tau: mk.Normal(1, precision=2 * tau))
SHAPE = np.array([[2.0, 0.5], [0.5, 1.0]])

NAMED = {
    "beta-binomial": (mk.Beta(2.5, 3), lambda p: mk.Binomial(10, p), mk.BetaBinomial(10, 2.5, 3)),
    "flat-binomial": (mk.Uniform(0, 1), lambda p: mk.Binomial(10, p), mk.BetaBinomial(10, 1, 1)),
    "huge counts": (mk.Beta(2e7, 3e7), lambda p: mk.Binomial(40, p), mk.BetaBinomial(40, 2e7, 3e7)),
    "gamma-Poisson": (mk.Gamma(2.5, rate=3), lambda a: mk.Poisson(2 * a), mk.NegativeBinomial(2.5, 0.6)),
    "vague": (mk.Gamma(2, rate=1e-6), lambda a: mk.Poisson(a), mk.NegativeBinomial(2, mean=2e6)),
    "geometric": (mk.Exponential(rate=3), lambda a: mk.Poisson(a), mk.NegativeBinomial(1, 0.75)),
    "Lomax": (mk.Gamma(3, rate=2), lambda a: mk.Exponential(rate=a), mk.Lomax(3, scale=2)),
    "beta prime": (mk.Gamma(3, rate=1), lambda a: mk.Gamma(2.5, rate=a), mk.BetaPrime(2.5, 3)),
    "normal": (mk.Normal(1, 3), lambda mu: mk.Normal(2 * mu, 8), mk.Normal(2, 10)),
    "normal-gamma": (NORMAL_GAMMA, lambda mu, tau: mk.Normal(mu, precision=tau), mk.StudentT(6, 1, 1)),
    "inverse chi-squared": (
        mk.Joint(v=mk.ScaledInverseChiSquared(5, 3), mu=lambda v: mk.Normal(1e6, var=v / 3)),
        lambda mu, v: mk.Normal(mu, var=v),
        mk.StudentT(5, 1e6, 2),
    ),
    "Dirichlet": (
        mk.Dirichlet([1, 2.5, 3]),
        lambda p: mk.Multinomial(9, p),
        mk.DirichletMultinomial(9, [1, 2.5, 3]),
    ),
    "vector normal": (
        mk.MultivariateNormal([1, 2], SHAPE),
        lambda mu: mk.MultivariateNormal(mu, np.eye(2)),
        mk.MultivariateNormal([1, 2], SHAPE + np.eye(2)),
    ),
    "rows": (
        NORMAL_GAMMA,
        lambda mu, tau: mk.Normal(mu, precision=tau).iid(2),
        mk.MultivariateT(6, [1, 1], (np.eye(2) + 0.5) * 2 / 3),
    ),
    "inverse Wishart": (
        mk.Joint(cov=mk.InverseWishart(6, SHAPE), mu=lambda cov: mk.MultivariateNormal([1, 2], cov / 2)),
        lambda mu, cov: mk.MultivariateNormal(mu, cov),
        mk.MultivariateT(5, [1, 2], SHAPE * 1.5 / 5),
    ),
}


@pytest.mark.parametrize("name", NAMED)
def test_closed_forms_survive(name):
    prior, model, expected = NAMED[name]
    law = predictive(prior, model)
    assert law.method == "closed form"
    assert type(law.closed_form) is type(expected)
    for found, value in zip(law.closed_form.parameters, expected.parameters, strict=True):
        assert_allclose(found, value, rtol=1e-12)
    x = expected.sample(3, rng=0)
    assert_allclose(law.logpdf(x), expected.logpdf(x), rtol=1e-12)


def test_a_student_kernel_is_recognised():
    law = mk.Lebesgue().with_density(lambda x: (7 + 2 * x + x**2) ** -2).normalize()
    assert type(law.closed_form) is mk.StudentT
    assert_allclose(law.cdf(1), stats.t(3, -1, 2**0.5).cdf(1), rtol=1e-12)


def test_a_fixed_atom_has_the_averaged_mass():
    prior = mk.Joint(p=mk.Beta(2, 3), a=mk.Gamma(3, rate=2))
    law = predictive(prior, lambda p, a: p * mk.Dirac(0) + (1 - p) * mk.Exponential(rate=a))
    assert_allclose([law.pdf(0), law.sf(1)], [0.4, 0.6 * 1.5**-3], rtol=1e-12)


def test_a_moving_atom_becomes_a_density():
    law = predictive(
        mk.Exponential(rate=1), lambda w: 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=1).shift(w)
    )
    assert law.atoms.mass() == 0
    assert_allclose(law.pdf(2), (0.3 + 0.7 * 2) * np.exp(-2), rtol=1e-8)


def test_a_censored_model_keeps_its_atom():
    law = predictive(mk.Normal(1, 2), lambda mu: mk.Normal(mu, 1).censor(lower=0))
    wider = stats.norm(1, 5**0.5)
    assert_allclose(
        [law.pdf(0), law.pdf(1.5), law.cdf(2)], [wider.cdf(0), wider.pdf(1.5), wider.cdf(2)], rtol=1e-8
    )


def test_priors_with_atoms_and_any_finite_mass():
    law = predictive(3 * mk.Dirac(0.5) + mk.Uniform(0, 1), lambda p: mk.Binomial(4, p))
    assert_allclose(law.pdf(2), 0.75 * 6 / 16 + 0.25 / 5, rtol=1e-12)
    law = predictive(mk.Poisson(3), lambda n: mk.Binomial(n, 0.5))
    assert_allclose(law.pdf(2), stats.poisson(1.5).pmf(2), rtol=1e-8)


def test_by_quadrature():
    law = predictive(mk.Normal(0, 1), lambda a: mk.Poisson(np.exp(a)))
    expected = integrate.quad(lambda a: stats.norm.pdf(a) * stats.poisson.pmf(2, np.exp(a)), -9, 9)[0]
    assert_allclose(law.pdf(2), expected, rtol=1e-8)


def test_rows_share_one_draw_of_the_parameters():
    x = np.array([1.0, -2.0, 3.0])
    law = predictive(mk.Normal(1, 2), lambda b, x: mk.Normal(b * x, 1), covariates={"x": x})
    assert_allclose(law.cov(), 4 * np.outer(x, x) + np.eye(3), rtol=1e-12)
    assert_allclose(law[1].cdf(0), special.ndtr(2 / 17**0.5), rtol=1e-12)
    assert predictive(mk.Normal(1, 2), lambda b, x: mk.Normal(b * x, 1), {"x": x[:1]}).event_shape == (1,)


def test_a_posterior_serves_as_the_prior():
    post = mk.posterior(mk.Beta(20, 20), lambda p: mk.Binomial(100, p), 60)
    assert predictive(post, lambda p: mk.Binomial(10, p)).closed_form == mk.BetaBinomial(10, 80, 60)


def test_refusals():
    with pytest.raises(mk.UndefinedError, match="improper"):
        predictive(mk.Lebesgue(), lambda mu: mk.Normal(mu, 1))
    with pytest.raises(mk.InvalidParameterError):
        predictive(mk.Normal(0, 1), lambda a: mk.Poisson(a))
    with pytest.raises(mk.NotNormalizedError):
        predictive(mk.Normal(0, 1), lambda mu: 2 * mk.Normal(mu, 1))


@pytest.mark.parametrize("size", [6, 21])
@pytest.mark.parametrize("counts", [(0, 0), (11_617, 317_697)])
def test_heaps_get_the_means_of_their_shares(size, counts):
    alpha = np.arange(1.0, size + 1)
    prior = mk.Joint(q=mk.Dirichlet(alpha), a=mk.Gamma(3, rate=1))

    def heaped(q, a):
        return mk.Discrete(np.arange(1, size), q[:-1]) + q[-1] * mk.Exponential(rate=a)

    law = mk.posterior(prior, heaped, np.repeat([2, 0.5], counts)).predictive()
    seen = alpha + np.bincount([1, size - 1], counts)
    shares = seen / seen.sum()
    assert law.method == "closed form"
    assert_allclose(law.atoms.masses, shares[:-1], rtol=1e-12)
    shape, scale = 3 + counts[1], 1 + counts[1] / 2
    rest = shares[-1] * shape / scale * np.exp(-(shape + 1) * np.log1p(0.7 / scale))
    assert_allclose(law.pdf(0.7), rest, rtol=1e-12)


def test_a_categorical_gets_the_means_of_a_dirichlet():
    law = predictive(mk.Dirichlet([1, 2, 3, 4, 5, 6]), lambda q: mk.Categorical(q))
    assert law.method == "closed form"
    assert_allclose(law.pdf(np.arange(6)), np.arange(1, 7) / 21, rtol=1e-12)


def test_chances_that_are_not_linear_are_not_taken_at_the_mean():
    def genotype(p):
        return mk.Discrete([0, 1, 2], np.stack([p**2, 2 * p * (1 - p), (1 - p) ** 2]))

    assert_allclose(predictive(mk.Beta(2, 3), genotype).pdf([0, 1, 2]), [0.2, 0.4, 0.4], rtol=1e-8)


def test_the_next_trial_keeps_its_digits_after_many():
    chances = mk.predictive(mk.Beta(11_618, 317_698), lambda q: mk.Bernoulli(q)).pdf([1, 0])
    assert chances == pytest.approx(np.array([11_618, 317_698]) / 329_316, rel=1e-13)


@pytest.mark.parametrize(("shape", "inverse_rate"), [(3.0, 1.0), (0.8, np.inf)])
def test_the_mean_of_a_shifted_exponential_with_a_random_rate(shape, inverse_rate):
    prior = mk.Joint(w=mk.Gamma(3, rate=1), a=mk.Gamma(shape, rate=2))
    new = predictive(prior, lambda w, a: mk.Exponential(rate=a).shift(w))
    assert_allclose(new.mean(), 3 + inverse_rate, rtol=1e-8)
