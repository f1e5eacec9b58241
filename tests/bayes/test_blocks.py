"""Normal and Wishart blocks, against textbook linear algebra and sums on a grid."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import measurekit as mk
from measurekit.bayes.predictive import predictive
from measurekit.charts.elimination import reduced


def regression(beta, sigma, X):
    return mk.Normal(X @ beta, sigma)


def rows(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([np.ones(n), rng.normal(size=(n, p - 1))])
    return X, X @ rng.normal(size=p) + rng.normal(size=n)


def left_over(post):
    return [each.name for each in reduced(post.pieces[0].chart).chart.variables]


def on_grid(log_weights, values):
    return special.softmax(log_weights) @ np.asarray(values)


@pytest.mark.parametrize("n, p", [(12, 2), (40, 6), (3000, 40)])
def test_a_flat_prior_gives_least_squares_and_a_t_law(n, p):
    X, y = rows(n, p)
    prior = mk.Joint(beta=mk.Lebesgue().iid(p), sigma=mk.Lebesgue(mk.Positive).with_density(lambda s: 1 / s))
    post = mk.posterior(prior, regression, y, covariates={"X": X})
    fit, squares = np.linalg.lstsq(X, y)[:2]
    shape = np.linalg.inv(X.T @ X) * squares / (n - p)
    assert type(post["beta"].closed_form) is mk.MultivariateT
    assert_allclose(post["beta"].mean(), fit, rtol=1e-10)
    assert_allclose(
        post["beta"][1].quantile(0.1), stats.t(n - p, fit[1], shape[1, 1] ** 0.5).ppf(0.1), rtol=1e-10
    )
    new = predictive(post, regression, {"X": X[:2]})[0]
    spread = (squares[0] / (n - p) + X[0] @ shape @ X[0]) ** 0.5
    assert_allclose(new.pdf(1.0), stats.t(n - p, X[0] @ fit, spread).pdf(1.0), rtol=1e-10)


def test_a_conjugate_prior_with_weights():
    X, y = rows(30, 4)
    w = np.linspace(0.5, 3, 30)
    prior = mk.Joint(v=mk.InverseGamma(3, scale=2), beta=lambda v: mk.Normal(1, var=4 * v).iid(4))
    post = mk.posterior(prior, lambda beta, v: mk.Normal(X @ beta, var=v / w), y)
    marginal = stats.multivariate_t(X.sum(axis=1), (np.diag(1 / w) + 4 * X @ X.T) * 2 / 3, df=6)
    assert post.method == "closed form"
    assert_allclose(post.log_evidence, marginal.logpdf(y), rtol=1e-12)
    mean = np.linalg.solve(X.T * w @ X + np.eye(4) / 4, X.T @ (w * y) + 0.25)
    assert_allclose(post["beta"].mean(), mean, rtol=1e-12)


@pytest.mark.parametrize("n, p, repeated", [(25, 5, False), (25, 4, True), (5, 8, False)])
def test_a_normal_prior_leaves_only_the_spread(n, p, repeated):
    X, y = rows(n, p)
    X[:, -1] = X[:, 1] if repeated else X[:, -1]
    post = mk.posterior(
        mk.Joint(beta=mk.Normal(0.5, 2).iid(p), sigma=mk.Gamma(8, rate=6)), regression, y, {"X": X}
    )
    assert left_over(post) == ["sigma"]
    grid = np.exp(np.linspace(-5, 2.5, 300))
    logs = [stats.multivariate_normal.logpdf(y, X.sum(1) / 2, 4 * X @ X.T + s**2 * np.eye(n)) for s in grid]
    logs += stats.gamma.logpdf(grid, 8, scale=1 / 6) + np.log(grid)
    covs = np.linalg.inv(X.T @ X / grid[:, None, None] ** 2 + np.eye(p) / 4)
    means = np.einsum("gij,gj->gi", covs, X.T @ y / grid[:, None] ** 2 + 0.125)
    mean = on_grid(logs, means)
    assert_allclose(post.log_evidence, special.logsumexp(logs) + np.log(7.5 / 299), rtol=1e-9)
    assert_allclose(post["beta"].mean(), mean, rtol=1e-8)
    assert_allclose(
        post["beta"].var(), on_grid(logs, np.einsum("gii->gi", covs) + (means - mean) ** 2), rtol=1e-8
    )
    density = on_grid(logs, stats.norm.pdf(mean[1], means[:, 1], covs[:, 1, 1] ** 0.5))
    assert_allclose(post["beta"][1].pdf(mean[1]), density, rtol=1e-8)
    draws = post.sample(4000, rng=0)["beta"]
    assert np.all(np.abs(draws.mean(axis=0) - mean) < 5 * draws.std(axis=0) / 4000**0.5)


def test_badly_scaled_and_nearly_collinear_columns():
    rng = np.random.default_rng(1)
    t = 2000 + rng.uniform(0, 20, 40)
    X = np.column_stack([np.ones(40), t, t**2, 1e-9 * rng.normal(size=40)])
    y = 1e6 + 3 * t + 1e9 * X[:, 3] + rng.normal(size=40)
    post = mk.posterior(mk.Lebesgue().iid(4), lambda beta: mk.Normal(X @ beta, 1), y)
    with mpmath.workdps(60):
        design = mpmath.matrix(X.tolist())
        cov = (design.T * design) ** -1
        fit = cov * design.T * mpmath.matrix(y.tolist())
    assert_allclose(post.mean(), [float(each) for each in fit], rtol=1e-8)
    assert_allclose(post.var(), [float(cov[i, i]) for i in range(4)], rtol=1e-10)


def test_a_flat_direction_has_infinite_mass():
    X, y = rows(20, 3)
    X[:, 2] = 0.3 * X[:, 1] - 7
    with pytest.raises(mk.ImproperPosteriorError, match="beta"):
        mk.posterior(mk.Joint(beta=mk.Lebesgue().iid(3), sigma=mk.HalfNormal(1)), regression, y, {"X": X})


def test_a_hierarchy_leaves_only_its_spread():
    rng = np.random.default_rng(2)
    group = rng.integers(0, 12, 60)
    y = 3 * rng.normal(size=12)[group] + rng.normal(size=60)
    prior = mk.Joint(
        mu=mk.Normal(0, 5), tau=mk.HalfCauchy(5), theta=lambda mu, tau: mk.Normal(mu, tau).iid(12)
    )
    post = mk.posterior(prior, lambda theta: mk.Normal(theta[group], 1), y)
    assert left_over(post) == ["tau"]
    grid, member = np.exp(np.linspace(-2, 4.5, 200)), np.eye(12)[group]
    covs = [25 + tau**2 * member @ member.T + np.eye(60) for tau in grid]
    logs = [stats.multivariate_normal.logpdf(y, cov=cov) for cov in covs] + np.log(grid / (25 + grid**2))
    means = [(25 + tau**2 * member.T) @ np.linalg.solve(cov, y) for tau, cov in zip(grid, covs, strict=True)]
    assert_allclose(post["tau"].mean(), on_grid(logs, grid), rtol=1e-8)
    assert_allclose(post["theta"].mean(), on_grid(logs, means), rtol=1e-8)


@pytest.mark.parametrize("as_precision", [False, True])
def test_a_mean_and_a_matrix(as_precision):
    centre, scale = np.full(3, 1e6), np.eye(3) + 0.5
    y = centre + np.random.default_rng(0).normal(size=(30, 3))
    spelt = np.linalg.inv if as_precision else lambda matrix: matrix
    prior = mk.Joint(
        S=mk.Wishart(6, np.linalg.inv(scale)) if as_precision else mk.InverseWishart(6, scale),
        mu=lambda S: mk.MultivariateNormal(centre, spelt(S) / 2),
    )
    post = mk.posterior(prior, lambda mu, S: mk.MultivariateNormal(mu, spelt(S)), y)
    gap = (y - centre).mean(axis=0)
    scatter = scale + 29 * np.cov((y - centre).T) + 60 / 32 * np.outer(gap, gap)
    assert post.method == "closed form"
    assert_allclose(
        post["S"].mean(), 36 * np.linalg.inv(scatter) if as_precision else scatter / 32, rtol=1e-9
    )
    assert_allclose(post["mu"].mean(), centre + gap * 30 / 32, rtol=1e-14)
    assert_allclose(post["mu"].cov(), scatter / 32 / 32, rtol=1e-9)
    evidence = (
        special.multigammaln(18, 3) - special.multigammaln(3, 3) - 45 * np.log(np.pi) + 1.5 * np.log(1 / 16)
    )
    evidence += 3 * np.linalg.slogdet(scale)[1] - 18 * np.linalg.slogdet(scatter)[1]
    assert_allclose(post.log_evidence, evidence, rtol=1e-10)
    assert post.sample(5, rng=0)["S"].shape == (5, 3, 3)


def test_a_matrix_alone():
    y = np.random.default_rng(0).normal(size=(10, 2))
    post = mk.posterior(mk.InverseWishart(4, np.eye(2)), lambda S: mk.MultivariateNormal([1, 0], S), y)
    assert post.closed_form.params["df"] == 14
    assert_allclose(post.closed_form.params["scale"], np.eye(2) + (y - [1, 0]).T @ (y - [1, 0]), rtol=1e-12)


def test_an_entry_of_a_matrix_needs_no_simulation():
    y = np.random.default_rng(0).normal(size=(10, 3))
    prior = mk.Joint(S=mk.InverseWishart(5, np.eye(3)))
    post = mk.posterior(prior, lambda S: mk.MultivariateNormal(np.zeros(3), S), y)
    assert_allclose(post.expect(lambda S: S[0, 0]), (1 + y[:, 0] @ y[:, 0]) / 11, rtol=1e-9)


def test_a_prior_whose_covariance_is_a_multiple_of_a_known_one():
    X, y = rows(30, 5)
    known = 30 * np.linalg.inv(X.T @ X)
    prior = mk.Joint(
        v=mk.InverseGamma(3, scale=2), beta=lambda v: mk.MultivariateNormal(np.zeros(5), v * known)
    )
    post = mk.posterior(prior, lambda beta, v: mk.Normal(X @ beta, var=v), y)
    assert post.method == "closed form"
    assert_allclose(post["beta"].mean(), np.linalg.lstsq(X, y)[0] * 30 / 31, rtol=1e-12)


def test_fixed_and_random_effects():
    X, y = rows(40, 3)
    group = np.random.default_rng(3).integers(0, 10, 40)
    y = y + np.linspace(-3, 3, 10)[group]
    prior = mk.Joint(
        beta=mk.Normal(0, 5).iid(3),
        tau=mk.LogNormal(0.5, 0.3),
        sigma=mk.LogNormal(0, 0.3),
        theta=lambda tau: mk.Normal(0, tau).iid(10),
    )
    post = mk.posterior(prior, lambda beta, theta, sigma: mk.Normal(X @ beta + theta[group], sigma), y)
    assert left_over(post) == ["tau", "sigma"]
    a, b = (each.ravel() for each in np.meshgrid(np.linspace(-1.5, 2.5, 45), np.linspace(-1.2, 1.4, 45)))
    member = np.eye(10)[group]
    between, within = np.exp(2 * a)[:, None, None], np.exp(2 * b)[:, None, None]
    covs = 25 * X @ X.T + between * (member @ member.T) + within * np.eye(40)
    solved = np.linalg.solve(covs, y)
    logs = -(np.linalg.slogdet(covs)[1] + solved @ y + ((a - 0.5) ** 2 + b**2) / 0.09) / 2
    assert_allclose(post["beta"].mean(), on_grid(logs, 25 * solved @ X), rtol=1e-7)
    first = on_grid(logs, np.exp(2 * a) * (solved @ member[:, 0]))
    assert_allclose(post.expect(lambda theta: theta[0]), first, rtol=1e-7)
    draws = post.sample(2000, rng=0)["theta"][:, 0]
    assert abs(draws.mean() - first) < 5 * draws.std() / 2000**0.5


def test_a_non_centred_hierarchy_keeps_its_groups_apart():
    y, sd = np.arange(8.0), np.arange(1.0, 9.0)
    prior = mk.Joint(tau=mk.Gamma(4, rate=1), eta=mk.Normal(0, 1).iid(8))
    post = mk.posterior(prior, lambda tau, eta: mk.Normal(tau * eta, sd), y)
    assert left_over(post) == ["tau"]
    grid = np.exp(np.linspace(-7, 4, 300))
    logs = stats.norm.logpdf(y, 0, np.hypot(sd, grid[:, None])).sum(axis=1) + 4 * np.log(grid) - grid
    assert_allclose(post["tau"].mean(), on_grid(logs, grid), rtol=1e-8)
