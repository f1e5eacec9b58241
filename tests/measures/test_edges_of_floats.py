"""Answers that depend on mass, digits or growth past what floats hold."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from measurekit.errors import NotConvergedError, UnsupportedError


def close(expected, rel=1e-8):
    return pytest.approx(expected, rel=rel, abs=0)


def test_many_levels_of_a_mixture_with_mass_below_the_floats():
    prior = mk.Joint(a=mk.LogNormal(0, 1), p=lambda a: mk.Beta(a, 2))
    law = mk.posterior(prior, lambda p: mk.Binomial(5, p), [0])["p"]
    z = np.linspace(-12, 12, 4801)
    a = np.exp(z)
    weights = special.softmax(-(z**2) / 2 + special.betaln(a, 7) - special.betaln(a, 2))
    levels = np.geomspace(1e-5, 0.9, 40)
    x = law.quantile(levels)
    assert special.betainc(a, 7, x[:, None]) @ weights == close(levels)
    assert law.cdf(x) == close(levels)


@pytest.mark.parametrize("hurdle", [0.0, 0.3])
def test_a_lognormal_regression_predicts_an_infinite_mean(hurdle):
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(400), rng.normal(size=400)]
    scale = mk.Lebesgue(mk.Positive).with_density(lambda s: 1 / s)
    post = mk.posterior(
        mk.Joint(b=mk.Lebesgue().iid(2), s=scale),
        lambda b, s, X: hurdle * mk.Dirac(0) + (1 - hurdle) * mk.LogNormal(X @ b, s),
        rng.lognormal(X @ [1, 0.5]),
        covariates={"X": X},
    )
    assert post.predictive(covariates={"X": X[:1]})[0].mean() == np.inf


def test_a_light_prior_on_the_spread_leaves_the_mean_finite_but_not_the_variance():
    law = mk.predictive(mk.Joint(m=mk.Normal(0, 1), s=mk.HalfNormal(0.6)), lambda m, s: mk.LogNormal(m, s))
    assert law.mean() == close(np.exp(0.5) / 0.8)
    assert law.var() == np.inf


TANGENT = mk.Normal(0.5, 1).map(lambda x: np.tan(np.pi * (special.ndtr(x) - 0.5)))


@pytest.mark.parametrize(
    "query",
    [
        lambda m: m.sf(1e12),
        lambda m: m.cdf([0, -1e12]),
        lambda m: m.logsf(1e12),
        lambda m: m.logcdf(1e12),
        lambda m: m.pdf(1e12),
        lambda m: m.isf(1e-11),
        lambda m: m.prob(lambda x: x > 1e12),
    ],
)
def test_an_answer_that_a_step_rounds_away_is_refused(query):
    with pytest.raises(NotConvergedError, match="rounds away"):
        query(TANGENT)


def test_the_answers_that_rounding_spares_are_given():
    x = np.array([-1e6, -3, 0, 1e-30, 1e6])
    assert TANGENT.sf(x) == close(special.ndtr(0.5 - stats.norm.isf(stats.cauchy.sf(x))))
    assert TANGENT.cdf(1e12) == close(1 - 1.0977e-11, 1e-14)


def test_a_model_with_normal_and_exponential_errors_at_any_scale():
    def model(m, s, u):
        return mk.convolve(mk.Normal(m, s), mk.Exponential(scale=u).scale(-1))

    y = np.array([0.1, 0.2])
    log = mk.likelihood(model, y).log
    assert log(m=1, s=[1e-320, 1e-200, 1e-30], u=1) == close([-1.7] * 3, 1e-12)
    assert log(m=1, s=2, u=[1e-200, 0]) == close([stats.norm.logpdf(y, 1, 2).sum()] * 2, 1e-12)
    for m in (-3, 0.15, 4):
        assert log(m=m, s=0.3, u=0.6) == close(stats.exponnorm.logpdf(-y, 2, -m, 0.3).sum(), 1e-12)


@pytest.mark.parametrize("width", [1e-15, 1e-16, 1e-17, 1e-18, 1e-30, 1e-200])
def test_a_term_narrower_than_the_floats_at_its_place(width):
    assert mk.convolve(mk.Logistic(1, width), mk.Gamma(2, rate=1)).logpdf(2) == close(-1)


def test_a_sum_narrower_than_the_floats_at_its_place_is_refused():
    with pytest.raises(UnsupportedError, match="narrower than the floats"):
        mk.convolve(mk.Logistic(1e30, 1), mk.Gamma(2, rate=1)).logpdf(1e30)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_a_model_of_a_sum_refuses_scales_beyond_its_table(scale):
    log = mk.likelihood(lambda u: mk.convolve(mk.Logistic(1, 1), mk.Gamma(2, scale=u)), [1.5, 2.0]).log
    with pytest.raises(mk.MeasureError, match="units"):
        log(u=scale)


@pytest.mark.parametrize("n", [5, 100_000])
def test_nearly_certain_counts_keep_their_digits(n):
    assert mk.Multinomial(n, [1 - 1e-12, 1e-12]).logpdf([n, 0]) == close(n * np.log1p(-1e-12), 1e-12)
    with mpmath.workdps(50):
        expected = float(mpmath.log(mpmath.rf(2, n) / mpmath.rf(2 + 2 * mpmath.mpf(1e-12), n)))
    assert mk.DirichletMultinomial(n, [1e-12, 2, 1e-12]).logpdf([[0, n, 0]]) == close([expected], 1e-12)


def test_a_single_outcome_is_certain():
    assert mk.DirichletMultinomial(3, [1.0]).logpdf([3]) == 0


def test_the_remote_tails_of_a_marginal_that_an_order_statistic_scans():
    y = np.array([0.3, 1.2, -0.4, 2.2, 0.9])
    prior = mk.Joint(s=mk.LogNormal(0, 0.5), m=mk.Normal(0, 1))
    law = mk.posterior(prior, lambda m, s: mk.Logistic(m, s), y)["m"]
    # The prior's square outweighs all else.
    assert law.logsf(4205549.1671083895) == close(-(4205549.1671083895**2) / 2, 1e-9)
    assert law.logcdf(-(10**8.5)) == close(-1e17 / 2, 1e-11)


def test_a_comparison_of_laws_whose_poles_meet():
    same = mk.Joint(x=mk.Beta(0.2, 0.2), y=mk.Beta(0.2, 0.2))
    assert same.prob(lambda x, y: x > y) == close(0.5)
    # The logs of 1 - x and 1 - y are exponential.
    other = mk.Joint(x=mk.Beta(1, 0.1), y=mk.Beta(1, 0.2))
    assert other.prob(lambda x, y: x > y) == close(2 / 3)
    assert other.prob(lambda x, y: ~(x > y)) == close(1 / 3)


def test_the_mean_of_a_map_that_overflows_where_no_mass_is():
    law = mk.Normal(0.5, 1).map(lambda z: mk.StudentT(3).quantile(special.ndtr(z)))
    z = np.linspace(-14, 14, 1401)
    values = -np.sign(z) * stats.t.ppf(special.ndtr(-np.abs(z)), 3)
    assert law.mean() == close(np.trapezoid(values * stats.norm.pdf(z, 0.5), z))
