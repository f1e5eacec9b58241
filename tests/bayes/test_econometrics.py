"""Models that applied work brings, against sums over Gauss-Legendre grids."""

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from tests.compare import grid

FLAT, POSITIVE = mk.Lebesgue(), mk.Lebesgue(mk.Positive)
RECIPROCAL = POSITIVE.with_density(lambda s: 1 / s)


def overdispersed(rows):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(rows), rng.normal(size=(rows, 3))])
    return X, rng.negative_binomial(1, special.expit(-X @ [2, 0.3, 0, 0]))


@pytest.mark.parametrize(("prior", "size"), [(RECIPROCAL, lambda k: k), (FLAT, np.exp)])
def test_a_vague_dispersion_is_improper_however_badly_the_poisson_fits(prior, size):
    y = overdispersed(600)[1]
    with pytest.raises(mk.ImproperPosteriorError, match="k → ∞"):
        mk.posterior(
            mk.Joint(m=mk.Gamma(2, rate=1), k=prior), lambda m, k: mk.NegativeBinomial(size(k), mean=m), y
        )


def test_a_vague_dispersion_is_improper_in_a_regression():
    X, y = overdispersed(300)

    def model(b, k):
        return mk.NegativeBinomial(k, mean=np.exp(X @ b))

    with pytest.raises(mk.ImproperPosteriorError, match="k → ∞"):
        mk.posterior(mk.Joint(b=FLAT.iid(4), k=RECIPROCAL), model, y, ess=500)
    decaying = POSITIVE.with_density(lambda k: 1 / (k * (1 + k) ** 0.01))
    post = mk.posterior(mk.Joint(b=FLAT.iid(4), k=decaying), model, y, ess=500)
    assert post["k"].median() == pytest.approx(1, abs=0.25)


def test_a_reciprocal_prior_on_the_spread_between_groups_is_improper():
    group = np.repeat(np.arange(5), 40)
    y = np.random.default_rng(0).poisson(np.exp(np.array([0, 1, 2, 3, 1.5])[group]))

    def fit(tau):
        prior = mk.Joint(mu=mk.Normal(0, 3), tau=tau, z=lambda mu, tau: mk.Normal(mu, tau).iid(5))
        return mk.posterior(prior, lambda z: mk.Poisson(np.exp(z[group])), y, ess=500)

    with pytest.raises(mk.ImproperPosteriorError, match="tau → 0"):
        fit(RECIPROCAL)
    assert fit(POSITIVE)["z"][3].mean() == pytest.approx(np.log(y[group == 3].mean()), abs=0.01)


def test_a_gamma_under_jeffreys_prior():
    y = np.array([1.2, 3.4, 2.2, 2.9, 7, 1.5])
    k, weights = grid([0, 0.1, 1, 3, 10, 60])
    log = special.gammaln(6 * k) - 6 * special.gammaln(k) + k * np.log(y / y.sum()).sum()
    weights *= np.exp(log) * np.sqrt(k * special.polygamma(1, k) - 1)

    def model(k, rate):
        return mk.Gamma(k, rate=rate)

    post = mk.posterior(mk.jeffreys(model), model, y)
    assert post["k"].mean() == pytest.approx(np.average(k, weights=weights), rel=1e-8)


def test_jeffreys_prior_cures_separation():
    x = np.array([-2, -1, -0.5, 0.5, 1, 2])
    a, b, weights = grid(np.linspace(-90, 90, 31), np.linspace(-12, 120, 23), order=20)
    index = a[..., None] + b[..., None] * x
    w = special.expit(index) * special.expit(-index)
    by_pairs = np.einsum("...i,ij,...j", w, np.subtract.outer(x, x) ** 2, w)
    weights *= np.sqrt(by_pairs) * special.expit(np.sign(x) * index).prod(axis=-1)

    def model(a, b):
        return mk.Bernoulli(logit=a + b * x)

    post = mk.posterior(mk.jeffreys(model), model, x > 0)
    assert post["b"].mean() == pytest.approx(np.average(b, weights=weights), rel=1e-8)


def test_an_ordered_probit():
    rng = np.random.default_rng(0)
    x = rng.normal(size=80)
    y = np.digitize(x + rng.normal(size=80), [-0.5, 0.7])

    def model(b, c, d):
        low, high = special.ndtr(c - b * x), special.ndtr(d - b * x)
        return mk.Categorical(np.stack([low, high - low, 1 - high], axis=-1))

    fit = mk.likelihood(model, y).mle()

    def log(b, c, d):
        cuts = np.array([-np.inf, c, d, np.inf])
        return np.log(special.ndtr(cuts[y + 1] - b * x) - special.ndtr(cuts[y] - b * x)).sum()

    top = np.array(list(fit.estimate.values()))
    assert fit.log_likelihood == pytest.approx(log(*top), rel=1e-12)
    assert all(log(*top + step) < log(*top) for step in 1e-5 * np.vstack([np.eye(3), -np.eye(3)]))


def test_a_conditional_logit_under_a_flat_prior():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3, 2))
    y = (X @ [1, -1] + rng.gumbel(size=(60, 3))).argmax(axis=1)

    def model(b):
        odds = np.exp(X @ b)
        return mk.Categorical(odds / odds.sum(axis=-1, keepdims=True))

    a, b, weights = grid([-1, 1, 4], [-4, -1, 1])
    logs = special.log_softmax(np.einsum("nkj,jab->nkab", X, np.stack([a, b])), axis=1)
    weights *= np.exp(logs[np.arange(60), y].sum(axis=0))
    assert mk.posterior(FLAT.iid(2), model, y)[0].mean() == pytest.approx(np.average(a, weights=weights))
    with pytest.raises(mk.ImproperPosteriorError):
        mk.posterior(FLAT.iid(2), model, X[..., 0].argmax(axis=1))


def test_a_number_of_trials_is_whole():
    y, sizes = [3, 4, 5], np.arange(5, 30)
    with pytest.raises(mk.UnsupportedError, match="whole numbers"):
        mk.likelihood(lambda n: mk.Binomial(n, 0.3), y).mle()
    fit = mk.likelihood(lambda n: mk.Binomial(n, 0.3), y, over={"n": list(sizes)}).mle()
    assert fit.estimate["n"] == sizes[stats.binom.logpmf(y, sizes[:, None], 0.3).sum(axis=1).argmax()]


def test_bunching_with_rows_that_nearly_tie():
    y = np.array([31.0987, 40.2427, 60.5047, 48.2846, 31.1091, 18.6994])
    law, places = stats.lognorm(0.5, scale=np.exp(3.5)), np.sort(y[(y > 20) & (y < 60)])

    def densities(kink, cut):
        kept = 1 - cut[..., None]
        return np.where(y < np.expand_dims(kink, -1), law.pdf(y), law.pdf(y / kept) / kept)

    kink, cut, weights = grid([20, *places, 60], [0, 0.3, 1])
    masses = [np.sum(weights * stats.beta.pdf(cut, 2, 10) * densities(kink, cut).prod(axis=-1))]
    cut, weights = grid([0, 0.3, 1])
    for x in places:
        others = densities(x, cut)[:, y != x].prod(axis=-1)
        masses.append(weights * stats.beta.pdf(cut, 2, 10) * (law.cdf(x / (1 - cut)) - law.cdf(x)) @ others)

    def incomes(kink, cut):
        return mk.LogNormal(3.5, 0.5).map(lambda z: np.where(z < kink, z, np.maximum((1 - cut) * z, kink)))

    post = mk.posterior(mk.Joint(kink=mk.Uniform(20, 60), cut=mk.Beta(2, 10)), incomes, y)
    assert post["kink"].atoms.masses == pytest.approx(np.array(masses[1:]) / sum(masses), rel=1e-8)


def test_the_data_give_the_length_of_a_law_of_vectors():
    fit = mk.likelihood(lambda p: mk.Multinomial(6, p), [[1, 2, 3], [2, 1, 3]]).mle()
    assert fit.estimate["p"] == pytest.approx([0.25, 0.25, 0.5])


def log_rising(base, counts):
    return sum(np.log(base + step) for count in counts for step in range(count))


@pytest.mark.parametrize("is_logged", [False, True])
def test_a_wide_prior_on_a_dispersion_that_the_data_do_not_bound(is_logged):
    y = np.random.default_rng(0).poisson(3, 40)
    m, u, weights = grid([1, 2.5, 4, 7], [-3, 1, 4, 10, 40, 90])
    k = np.exp(u)
    log = log_rising(k, y) + y.sum() * np.log(m / (m + k)) - 40 * k * np.log1p(m / k)
    weights *= stats.gamma.pdf(m, 2) * np.exp(log - special.gammaln(y + 1).sum())
    weights *= stats.norm.pdf(u, 0, 10) if is_logged else stats.halfcauchy.pdf(k, 0, 5) * k
    prior = mk.Joint(m=mk.Gamma(2, rate=1), k=mk.Normal(0, 10) if is_logged else mk.HalfCauchy(5))
    post = mk.posterior(prior, lambda m, k: mk.NegativeBinomial(np.exp(k) if is_logged else k, mean=m), y)
    assert post.log_evidence == pytest.approx(np.log(weights.sum()), abs=1e-8)


def test_a_wide_prior_on_degrees_of_freedom():
    y = np.random.default_rng(0).normal(size=50)
    m, u, weights = grid([-1, 0, 1.2], [-3, 1, 4, 10, 40, 120])
    weights *= stats.norm.pdf(u, 0, 15) * stats.t.pdf(y, np.exp(u)[..., None], m[..., None]).prod(axis=-1)
    post = mk.posterior(mk.Joint(m=FLAT, u=mk.Normal(0, 15)), lambda m, u: mk.StudentT(np.exp(u), m, 1), y)
    assert post["u"].mean() == pytest.approx(np.average(u, weights=weights), rel=1e-8)


@pytest.mark.parametrize("has_chances", [False, True])
def test_a_beta_binomial_hierarchy_under_its_usual_vague_prior(has_chances):
    k, n = np.array([0, 1, 2, 5, 4, 9, 3]), np.array([20, 20, 19, 22, 18, 24, 20])
    mean, spread, weights = grid([0, 0.1, 0.3, 1], [0, 0.1, 0.3, 1, 3, 10, 100])
    size = spread**-2
    weights *= np.exp(log_rising(mean * size, k) + log_rising((1 - mean) * size, n - k) - log_rising(size, n))
    chances = {"q": lambda a, b: mk.Beta(a, b).iid(7)} if has_chances else {}
    prior = mk.Joint(a=POSITIVE, b=POSITIVE, **chances).with_density(lambda a, b: (a + b) ** -2.5)
    model = (lambda q: mk.Binomial(n, q)) if has_chances else (lambda a, b: mk.BetaBinomial(n, a, b))
    share = mk.posterior(prior, model, k).expect(lambda a, b: a / (a + b))
    assert share == pytest.approx(np.average(mean, weights=weights), rel=1e-8)


def test_a_cubic_in_calendar_years():
    year = np.arange(1950.0, 2020)
    X, y = np.vander(year, 4, increasing=True), np.random.default_rng(0).normal(0.01 * (year - 1980) ** 2)
    fit = mk.likelihood(lambda b, s: mk.Normal(X @ b, s), y).mle()
    centred = np.polynomial.Polynomial.fit(year, y, 3)
    assert np.all(np.abs(fit.estimate["b"] - centred.convert().coef) < 1e-6 * fit.se["b"])
    precision = np.linalg.qr(np.vander(year - 1985, 4, increasing=True)).R[3, 3]
    assert fit.se["b"][3] == pytest.approx(np.std(y - centred(year)) / abs(precision), rel=1e-5)
