"""Moments and quantiles that reuse one line's nodes, and the quick spellings of sums over rows."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import measurekit as mk
from measurekit.analysis.growth import growth
from measurekit.engines.line import LineDensity
from measurekit.engines.simulation.rows import fused, streamlined
from measurekit.expr import Program, Variable
from measurekit.numerics.special.row_totals import total_log_expit, total_log_ndtr

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


@pytest.fixture(scope="module")
def schools():
    prior = mk.Joint(
        mu=mk.Normal(0, 5), tau=mk.HalfCauchy(5), theta=lambda mu, tau: mk.Normal(mu, tau).iid(8)
    )
    return mk.posterior(prior, lambda theta: mk.Normal(theta, ERRORS), EFFECTS)


def over_tau(function):
    """The posterior average of a function of the first school's conditional mean and sd."""

    def terms(tau):
        prior = 25 + tau**2 * np.eye(8)
        gain = np.linalg.solve(prior + np.diag(ERRORS**2), prior[0])
        weight = stats.multivariate_normal.pdf(EFFECTS, cov=prior + np.diag(ERRORS**2)) / (25 + tau**2)
        return 1e15 * weight * np.array([1, function(gain @ EFFECTS, ERRORS[0] * np.sqrt(gain[0]))])

    mass, total = integrate.quad_vec(terms, 0, 1e4, points=[10, 30, 100, 1000], epsrel=1e-12)[0]
    return total / mass


def test_moments_of_a_school(schools):
    mean = over_tau(lambda m, s: m)
    assert schools["theta"].mean()[0] == pytest.approx(mean, rel=1e-10)
    assert schools["theta"][0].var() == pytest.approx(
        over_tau(lambda m, s: s**2 + (m - mean) ** 2), rel=1e-10
    )


@pytest.mark.parametrize("level", [1e-8, 1e-5, 0.025, 0.5, 0.975])
def test_quantiles_of_a_school(schools, level):
    x = schools["theta"][0].quantile(level)
    assert over_tau(lambda m, s: special.ndtr((x - m) / s) / level) == pytest.approx(1, rel=1e-8)


def test_a_cut_or_tilted_marginal_leaves_the_shared_nodes(schools):
    law = schools["theta"][0]
    x = law.restrict(mk.Positive).normalize().quantile(0.5)
    above = over_tau(lambda m, s: special.ndtr((m - x) / s)) / over_tau(lambda m, s: special.ndtr(m / s))
    assert above == pytest.approx(0.5, rel=1e-8)
    assert law.pdf(3.0) == pytest.approx(over_tau(lambda m, s: stats.norm.pdf(3, m, s)), rel=1e-8)


def averaged(log_weight, function):
    """Over a positive variable, by the trapezoid rule in its logarithm."""
    x = np.exp(np.arange(-45, 25, 0.01))
    weights = x * np.exp(log_weight(x))
    return weights @ function(x) / weights.sum()


@pytest.mark.parametrize("count", [1, 40])
def test_the_overall_mean_under_flat_priors(count):
    prior = mk.Joint(
        mu=mk.Lebesgue(), tau=mk.Lebesgue(mk.Positive), theta=lambda mu, tau: mk.Normal(mu, tau).iid(8)
    )
    law = mk.posterior(prior, lambda theta: mk.Normal(theta, ERRORS), EFFECTS)["mu"]
    x = law.quantile(np.full(count, 0.1))[0]

    def given(tau):
        precisions = 1 / (ERRORS[:, None] ** 2 + tau**2)
        total = precisions.sum(axis=0)
        centre = EFFECTS @ precisions / total
        terms = np.log(precisions) - precisions * (EFFECTS[:, None] - centre) ** 2
        return (terms.sum(axis=0) - np.log(total)) / 2, special.ndtr((x - centre) * np.sqrt(total))

    assert averaged(lambda tau: given(tau)[0], lambda tau: given(tau)[1]) == pytest.approx(0.1, rel=1e-9)
    assert law.cdf(np.full(count, x)) == pytest.approx(0.1, rel=1e-9)


@pytest.mark.parametrize("count", [1, 40])
def test_a_horseshoe_whose_members_narrow_to_a_point(count):
    prior = mk.Joint(t=mk.HalfCauchy(1), b=lambda t: mk.Normal(0, t))
    x = mk.posterior(prior, lambda b: mk.Normal(b, 1), [1.5])["b"].quantile(np.full(count, 0.3))[0]
    level = averaged(
        lambda t: stats.norm.logpdf(1.5, 0, np.hypot(1, t)) - np.log1p(t**2),
        lambda t: stats.norm.cdf(x, 1.5 * t**2 / (1 + t**2), t / np.hypot(1, t)),
    )
    assert level == pytest.approx(0.3, rel=1e-9)


def test_a_quantile_deep_in_a_pole():
    prior = mk.Joint(a=mk.LogNormal(0, 1), p=lambda a: mk.Beta(a, 2))
    x = mk.posterior(prior, lambda p: mk.Binomial(5, p), [0])["p"].quantile(1e-5)
    level = averaged(
        lambda a: stats.lognorm.logpdf(a, 1) + special.betaln(a, 7) - special.betaln(a, 2),
        lambda a: special.betainc(a, 7, x),
    )
    assert level == pytest.approx(1e-5, rel=1e-8, abs=0)


def test_marginals_survive_pickling(schools):
    for law in (schools["tau"], schools["mu"]):
        copy = pickle.loads(pickle.dumps(law))
        assert [copy.mean(), copy.quantile(0.3)] == pytest.approx([law.mean(), law.quantile(0.3)], rel=1e-9)


@given(st.floats(0.3, 40), st.floats(-12, 12), st.sampled_from([0.5, 1, 2, 3, 4]))
def test_moments_of_a_power_tail_are_right_or_infinite(shape, log_scale, order):
    x, scale = Variable("x", lo=0.0), np.exp(log_scale)
    with np.errstate(all="ignore"):
        if abs(shape - order) > 0.05:
            found = LineDensity(-(shape + 1) * np.log1p(x / scale), x, 0, np.inf).average(x**order)
            exact = scale**order * shape * special.beta(order + 1, shape - order) if shape > order else np.inf
            assert found == pytest.approx(exact, rel=1e-9, abs=0)


def test_a_faint_far_peak_counts_in_a_moment():
    x = Variable("x")
    log = np.logaddexp(-(x**2) / 2, -80 - ((x - 1e20) / 1e17) ** 2 / 2 - np.log(1e17))
    with np.errstate(all="ignore"):
        found = LineDensity(log, x, -np.inf, np.inf).average(x**2)
    assert found == pytest.approx(1 + np.exp(-80) * (1e40 + 1e34), rel=1e-9)


def test_growth_is_known_only_without_poles_and_spikes():
    x = Variable("x", lo=0.0)
    assert [growth(f, x, True) for f in ((x - 3) ** 2, 1 / (2 + 5 / x**2), np.sqrt(x + 1))] == [2, 0, 0.5]
    for f in (1 / x, 1 / (x - 1), 1 / (1e-20 + (x - 1) ** 2), np.exp(-x), x**50, x > 1):
        assert growth(f, x, True) is None
    assert growth(1 / (1 + x), x, False) is None


@given(st.integers(1, 70), st.sampled_from([0.1, 3, 30, 1e3, 1e200]), st.integers(0, 100))
def test_totals_of_rows_match_scipy(rows, spread, seed):
    x = np.random.default_rng(seed).normal(0, spread, (rows, 3))
    with np.errstate(all="ignore"):
        for total, each in ((total_log_expit, special.log_expit), (total_log_ndtr, special.log_ndtr)):
            np.testing.assert_allclose(total(x), each(x).sum(axis=0), rtol=1e-13, atol=3e-13 * rows)


@pytest.mark.parametrize("rows", [40, 300, 9000])
def test_quick_spellings_keep_the_value(rows):
    rng = np.random.default_rng(rows)
    X, offset, chosen = rng.normal(size=(rows, 3)), rng.normal(size=rows), rng.random(rows) < 0.8

    def log(beta, sigma):
        score = (offset - X @ beta) / sigma
        picked = np.flatnonzero(chosen)
        return np.sum(special.log_ndtr(score)[picked]) + np.sum(
            np.ones(rows) * special.log_expit(score[::-1])
        )

    beta, sigma = Variable("beta", (3,)), Variable("sigma")
    points = rng.normal(size=(25, 3)), rng.random(25) + 0.1
    found = Program([fused(streamlined(log(beta, sigma)))], [beta, sigma]).first(*points)
    np.testing.assert_allclose(found, [log(*point) for point in zip(*points, strict=True)], rtol=1e-12)


def test_a_multiple_of_a_known_covariance_must_be_positive():
    known = np.array([[2, 0.5], [0.5, 1]])
    with pytest.raises(mk.InvalidParameterError):
        mk.Joint(v=mk.Uniform(-1, 3), b=lambda v: mk.MultivariateNormal([0, 0], v * known))
    joint = mk.Joint(v=mk.Uniform(1, 2), b=lambda v: mk.MultivariateNormal([0, 0], v * known))
    assert joint["b"].var() == pytest.approx([3, 1.5])
