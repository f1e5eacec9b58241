"""Maximum likelihood, and proportional likelihoods."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import measurekit as mk
from tests.compare import close

RNG = np.random.default_rng(0)
X = np.column_stack([np.ones(200), RNG.normal(1e4, 1, 200), RNG.normal(0, 1e-4, 200)])
Y = X @ [1, 2, 3e4] + RNG.normal(size=200)


def test_a_badly_scaled_regression_is_least_squares():
    fit = mk.likelihood(lambda beta, sd: mk.Normal(X @ beta, sd), Y).mle()
    beta, (squares,) = np.linalg.lstsq(X, Y)[:2]
    root = np.linalg.inv(np.linalg.qr(X)[1])
    se = np.linalg.norm(root, axis=1) * np.sqrt(squares / 200)
    close((fit.estimate["beta"] - beta) / se, 0, atol=1e-6)
    close(fit.se["beta"], se, 1e-6)
    close([fit.estimate["sd"], fit.se["sd"]], np.sqrt(squares / 200) * np.array([1, 400**-0.5]), 1e-6)


def test_a_logit_solves_its_score_equations():
    x = np.column_stack([np.ones(50), np.linspace(-2, 2, 50)])
    y = np.random.default_rng(1).random(50) < special.expit(x @ [0.3, 1])
    fit = mk.likelihood(lambda b: mk.Bernoulli(logit=x @ b), y).mle()
    p = special.expit(x @ fit.estimate["b"])
    close(x.T @ (y - p), 0, atol=1e-8)
    close(fit.cov, np.linalg.inv(x.T @ (x * (p * (1 - p))[:, None])), 1e-6)


def test_the_highest_of_several_peaks():
    y = np.array([-10, -9.5, 0, 20, 20.1, 20.3])
    want = optimize.brentq(lambda m: np.sum((y - m) / (1 + (y - m) ** 2)), 19.5, 20.5)
    close(mk.likelihood(lambda m: mk.Cauchy(m, 1), y).mle().estimate["m"], want)


def test_a_mixture_does_not_collapse_on_a_row():
    rng = np.random.default_rng(0)
    y = np.r_[rng.normal(0, 1, 100), rng.normal(40, 0.5, 60)]
    fit = mk.likelihood(lambda q, a, b, s, t: q * mk.Normal(a, s) + (1 - q) * mk.Normal(b, t), y)
    got = fit.mle(q=0.5, a=0, b=40, s=1, t=1).estimate
    close(list(got.values()), [100 / 160, y[:100].mean(), y[100:].mean(), y[:100].std(), y[100:].std()], 1e-7)


def test_shares_listed_values_and_matrices():
    fit = mk.likelihood(lambda p: mk.Categorical(p), [0, 1, 1, 2, 2, 2]).mle(p=[0.3, 0.3, 0.4])
    p = np.array([1, 2, 3]) / 6
    close(fit.estimate["p"], p)
    close(fit.cov, (np.diag(p) - np.outer(p, p)) / 6, 1e-6)
    fit = mk.likelihood(lambda n, p: mk.Binomial(n, p), [3, 4, 5, 4], over={"n": [5, 6, 20]}).mle()
    close(
        [*fit.estimate.values(), fit.log_likelihood], [5, 0.8, stats.binom(5, 0.8).logpmf([3, 4, 5, 4]).sum()]
    )
    y = np.random.default_rng(0).normal(size=(30, 2))
    fit = mk.likelihood(lambda m, S: mk.MultivariateNormal(m, S), y, over={"S": mk.PositiveDefinite(2)}).mle()
    close(fit.estimate["S"], np.cov(y.T, ddof=0), 1e-6)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (lambda t: mk.Uniform(0, t), [1, 3]),
        (lambda p: mk.Binomial(12, p), [0]),
        (lambda a, b: mk.Bernoulli(logit=a + b * np.array([-2, -1, 1, 2])), [0, 0, 1, 1]),
        (lambda a, b: mk.Normal(a + b, 1), [0, 1]),
        (lambda m: mk.Laplace(m, 1), [0, 0.3, 1]),
    ],
)
def test_a_maximum_with_no_curvature_is_refused(model, data):
    with pytest.raises(mk.NotRegularError):
        mk.likelihood(model, data).mle()


def test_proportional_likelihoods():
    flips = mk.likelihood(lambda p: mk.Binomial(12, p), [9])
    assert flips.proportional_to(mk.likelihood(lambda q: mk.Bernoulli(q), [1] * 9 + [0] * 3))
    assert not flips.proportional_to(mk.likelihood(lambda p: mk.Binomial(12, p), [8]))
    edge = mk.likelihood(lambda t: mk.Uniform(0, t), [1, 3])
    assert edge.proportional_to(mk.likelihood(lambda t: mk.Uniform(0, t), [2, 3]))
    assert not edge.proportional_to(mk.likelihood(lambda t: mk.Uniform(0, t), [2, 3.0001]))
    normal = mk.likelihood(lambda m, s: mk.Normal(m, s), [0, 3, 3])
    assert normal.proportional_to(mk.likelihood(lambda s, m: mk.Normal(m, s), [1, 1, 4]))


def test_a_log_link_puts_no_condition_on_each_row():
    x = np.column_stack([np.ones(300), np.linspace(-1, 1, 300)])
    y = np.random.default_rng(2).poisson(np.exp(x @ [1, 0.5]))
    likelihood = mk.likelihood(lambda b: mk.Poisson(np.exp(x @ b)), y)
    assert not likelihood._surfaces()[0].chart.constraints
    fit = likelihood.mle()
    rate = np.exp(x @ fit.estimate["b"])
    close(x.T @ (y - rate), 0, atol=1e-7)
    close(fit.cov, np.linalg.inv(x.T @ (x * rate[:, None])), 1e-6)


@pytest.mark.parametrize("rows", [3, 12, 1000])
def test_standard_errors_converge_with_the_estimate(rows):
    y = np.random.default_rng(1).gamma(2.4, 1.5, rows)
    fit = mk.likelihood(lambda m, s: mk.Normal(m, s), y).mle()
    close(list(fit.se.values()), y.std() / np.sqrt([rows, 2 * rows]), 5e-8)


def test_many_rows_that_reduce_are_not_sorted(monkeypatch):
    y = np.random.default_rng(3).gamma(2.4, 1.5, 150_000)
    y[::7] = y[0]
    monkeypatch.delattr("measurekit.bayes.data.Data.distinct")
    gap = np.log(y.mean()) - np.log(y).mean()
    k = optimize.brentq(lambda k: np.log(k) - special.digamma(k) - gap, 1, 9, xtol=1e-14)
    fit = mk.likelihood(lambda k, s: mk.Gamma(k, scale=s), y).mle()
    close(list(fit.estimate.values()), [k, y.mean() / k], 1e-9)
    post = mk.posterior(mk.Gamma(2, rate=1), lambda rate: mk.Exponential(rate=rate), y)
    close(post.mean(), (2 + len(y)) / (1 + y.sum()))


def test_an_impossible_row_among_many_is_named():
    y = np.random.default_rng(3).gamma(2.4, 1.5, 150_000)
    y[77] = -1
    with pytest.raises(mk.ImpossibleDataError, match="row 77 "):
        mk.likelihood(lambda k, s: mk.Gamma(k, scale=s), y)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rate_with_exposures(sign):
    exposure = np.linspace(0.5, 3, 40)
    y = np.random.default_rng(4).poisson(2 * exposure)
    likelihood = mk.likelihood(lambda rate: mk.Poisson(rate * (sign * exposure)), y)
    fit = likelihood.mle()
    close([sign * fit.estimate["rate"], fit.se["rate"]], [y.sum(), y.sum() ** 0.5] / exposure.sum(), 1e-7)
    assert sign < 0 or len(likelihood._surfaces()[0].chart.constraints) == 1
    with pytest.raises(mk.InvalidParameterError):
        likelihood.log(rate=-sign)
