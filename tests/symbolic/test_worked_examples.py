"""The classroom examples, against their formulas."""

import numpy as np
import pytest
import sympy as sp
from scipy import special

import measurekit as mk
from tests.symbolic.substitution import agrees, same
from tests.symbolic.symbols import a, b, c, d, k, mu, n, p, s, t, v, x, y, y1, y2

HALF = sp.S.Half


def normal(mu, tau):
    return mk.Normal(mu, precision=tau)


def wages(w, a):
    return 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w)


def test_a_gamma_rate():
    for prior, rate in ((mk.Exponential(rate=b), b), (mk.Lebesgue(mk.Positive), 0)):
        post = mk.posterior(prior, lambda a: mk.Gamma(2, rate=a), [y1, y2])
        assert post.closed_form == mk.Gamma(5, rate=rate + y1 + y2)
        same(post.expect(lambda a: 2 / a), (rate + y1 + y2) / 2)


def test_a_census_count_stays_exact():
    post = mk.posterior(mk.Uniform(0, 1), lambda p: mk.Binomial(sp.Integer(329_509), p), [598])
    assert post.mean() == sp.Rational(599, 329_511)
    assert post.mode() == sp.Rational(598, 329_509)
    assert post.log_evidence == -sp.log(329_510)


def test_two_models():
    models = {"exponential": mk.Exponential(rate=a), "lomax": mk.Lomax(1, scale=1 / b)}
    post = mk.posterior(mk.Discrete(dict.fromkeys(models, HALF)), lambda name: models[name], [y])
    same(post.pdf("exponential") / post.pdf("lomax"), a * sp.exp(-a * y) * (1 + b * y) ** 2 / b)


def test_heaped_wages():
    def heaped(q, rate):
        return mk.Discrete([1, 2], q[:2]) + q[2] * mk.Exponential(rate=rate)

    prior = mk.Joint(q=mk.Dirichlet([a, b, c]), rate=mk.Exponential(rate=1))
    post = mk.posterior(prior, heaped, [1, 1, 2, 3 + y])
    assert post["q"].closed_form == mk.Dirichlet([a + 2, b + 1, c + 1])
    assert post["rate"].closed_form == mk.Gamma(2, rate=y + 4)


def test_a_minimum_wage():
    prior = mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Exponential(rate=1))
    post = mk.posterior(prior, wages, [y, y + d])
    w, q = post["w"], sp.Rational(3, 10)
    atom = q * (1 - q) * y * sp.exp(-y) / (1 + d) ** 2
    density = (1 - q) ** 2 * (y / 2) * sp.exp(-y / 2) * 2 / (1 + d + y) ** 3
    same(sp.factor(w.pdf(y) / w.pdf(y / 2)), atom / density)
    agrees(w.cdf(v), {y: 1.5, d: 2, v: 1}, mk.posterior(prior, wages, [1.5, 3.5])["w"].cdf(1))
    assert post.update([y])["w"].closed_form == mk.Dirac(y)
    with pytest.raises(mk.UnsupportedError, match="whether"):
        mk.posterior(prior, wages, [y1, y2])


def test_the_likelihood_principle():
    flips = mk.likelihood(lambda p: mk.Binomial(12, p), [9]).log(p=p)
    tails = mk.likelihood(lambda p: mk.NegativeBinomial(3, 1 - p), [9]).log(p=p)
    same(flips - tails, sp.log(4))


def test_change_of_variables():
    same(mk.Uniform(0, 1).map(special.logit).pdf(v), sp.exp(v) / (1 + sp.exp(v)) ** 2)
    assert mk.Bernoulli(p).scale(a).pdf(a) == p
    assert mk.Normal(mu, s).map(np.exp).closed_form == mk.LogNormal(mu, s)


def test_a_nuisance_parameter():
    joint = mk.Joint(tau=mk.Gamma(a, rate=a), mu=lambda tau: normal(t, tau))
    assert joint["mu"].closed_form == mk.StudentT(2 * a, t, 1)


def test_a_normal_mean():
    rows = mk.NormalSummary(n=n, mean=t, var=s)
    post = mk.posterior(normal(mu, c), lambda mean: normal(mean, b), rows)
    same(post.mean(), (c * mu + n * b * t) / (c + n * b))
    same(post.var(), 1 / (c + n * b))


def test_a_normal_with_both_unknown():
    prior = mk.Joint(mu=mk.Lebesgue(), tau=mk.Lebesgue(mk.Positive).with_density(lambda tau: 1 / tau))
    post = mk.posterior(prior, normal, mk.NormalSummary(n=n, mean=t, var=s))
    assert post.map(lambda tau: (n - 1) * s * tau).closed_form == mk.Gamma((n - 1) / 2, rate=HALF)
    assert dict(post["mu"].closed_form.params) == {"df": n - 1, "loc": t, "scale": sp.sqrt(s / n)}


def test_its_conjugate_prior():
    prior = mk.Joint(tau=mk.Gamma(a / 2, rate=a * b / 2), mu=lambda tau: normal(mu, c * tau))
    post = mk.posterior(prior, normal, mk.NormalSummary(n=n, mean=t, var=s))
    squares = a * b + (n - 1) * s + c * n * (t - mu) ** 2 / (c + n)
    assert post["tau"].closed_form == mk.Gamma((a + n) / 2, rate=squares / 2)


def test_prediction():
    post = mk.posterior(mk.Beta(a, b), lambda p: mk.Binomial(n, p), [k])
    same(post.predictive(lambda p: mk.Bernoulli(p)).pdf(1), (a + k) / (a + b + n))
    ten = post.predictive(lambda p: mk.Binomial(10, p)).pdf(5).subs({a: 20, b: 20, n: 100, k: 60})
    assert ten == sp.binomial(10, 5) * sp.rf(80, 5) * sp.rf(60, 5) / sp.rf(140, 10)


def test_jeffreys_priors():
    same(mk.fisher_information(lambda p: mk.Binomial(n, p), p=p)[0, 0], n / (p * (1 - p)))
    assert mk.jeffreys(lambda p: mk.Binomial(n, p)).closed_form == mk.Beta(HALF, HALF)
    on_odds = mk.jeffreys(lambda odds: mk.Binomial(n, special.expit(odds)))
    same(on_odds.pdf(v), sp.exp(v / 2) / (sp.pi * (1 + sp.exp(v))))
    same(mk.jeffreys(lambda mu, sd: mk.Normal(mu, sd)).pdf(mu=mu, sd=x), sp.sqrt(2) / x**2)


def test_a_multinomial():
    post = mk.posterior(mk.Dirichlet([a, b, c]), lambda p: mk.Multinomial(n + k + 1, p), [[n, k, 1]])
    assert post.closed_form == mk.Dirichlet([a + n, b + k, c + 1])


def test_a_multivariate_normal():
    row = sp.Matrix([t, mu])
    prior = mk.Joint(
        cov=mk.InverseWishart(4, np.eye(2)), mean=lambda cov: mk.MultivariateNormal([0, 0], cov / c)
    )
    post = mk.posterior(prior, lambda mean, cov: mk.MultivariateNormal(mean, cov), [[t, mu]])
    assert post["cov"].closed_form == mk.InverseWishart(5, sp.eye(2) + c / (c + 1) * row * row.T)
    post = mk.posterior(
        mk.MultivariateNormal([0, 0], np.eye(2)), lambda m: mk.MultivariateNormal(m, np.eye(2)), [[t, mu]]
    )
    assert post.closed_form == mk.MultivariateNormal([t / 2, mu / 2], np.eye(2) / 2)


def test_a_marginal_moment_may_integrate_in_the_other_order():
    rate = sp.Symbol("rate", positive=True)
    law = mk.Joint(t=mk.Gamma(3, rate=rate), y=lambda t: mk.Normal(t, 1))["y"]
    assert law.mean() == 3 / rate
    assert sp.simplify(law.var() - 1 - 3 / rate**2) == 0


def test_a_constant_prior_gives_the_mean_two_more_degrees_of_freedom():
    size, spread = sp.Symbol("n", integer=True, positive=True), sp.Symbol("s", positive=True)
    prior = mk.Joint(mu=mk.Lebesgue(), tau=mk.Lebesgue(mk.Positive))
    rows = mk.NormalSummary(n=size, mean=0, var=spread**2)
    law = mk.posterior(prior, lambda mu, tau: mk.Normal(mu, precision=tau), rows)["mu"].closed_form
    assert law.params["df"] == size + 1
    assert sp.simplify(law.params["scale"] ** 2 - spread**2 * (size - 1) / (size * (size + 1))) == 0
