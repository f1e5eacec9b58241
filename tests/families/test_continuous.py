"""What the accuracy table leaves out: moments, edges, draws, tracing, normal forms and recognition."""

import math

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import measurekit as mk
from measurekit.expr import Variable, expand_stable, substitute

# Each law beside SciPy's.
PEERS = [
    (mk.Normal(1.5, 2), stats.norm(1.5, 2)),
    (mk.LogNormal(0.3, 0.4), stats.lognorm(0.4, scale=math.exp(0.3))),
    (mk.StudentT(9.5, 1, 2), stats.t(9.5, 1, 2)),
    (mk.Cauchy(1, 2), stats.cauchy(1, 2)),
    (mk.Laplace(1, 2), stats.laplace(1, 2)),
    (mk.Logistic(1, 2), stats.logistic(1, 2)),
    (mk.Gumbel(1, 2), stats.gumbel_r(1, 2)),
    (mk.HalfNormal(2), stats.halfnorm(scale=2)),
    (mk.HalfCauchy(2), stats.halfcauchy(scale=2)),
    (mk.LogitNormal(0.4, 0.8), stats.johnsonsb(-0.5, 1.25)),
    (mk.Exponential(rate=2), stats.expon(scale=0.5)),
    (mk.Gamma(2.5, rate=2), stats.gamma(2.5, scale=0.5)),
    (mk.InverseGamma(9.5, scale=2), stats.invgamma(9.5, scale=2)),
    (mk.ChiSquared(5), stats.chi2(5)),
    (mk.ScaledInverseChiSquared(20, 3), stats.invgamma(10, scale=30)),
    (mk.F(5, 19), stats.f(5, 19)),
    (mk.Weibull(1.7, scale=2), stats.weibull_min(1.7, scale=2)),
    (mk.InverseGaussian(2, 5), stats.invgauss(0.4, scale=5)),
    (mk.Pareto(9.5, scale=2), stats.pareto(9.5, scale=2)),
    (mk.Lomax(9.5, scale=2), stats.lomax(9.5, scale=2)),
    (mk.GeneralizedPareto(0.1, 1, 2), stats.genpareto(0.1, 1, 2)),
    (mk.GeneralizedPareto(-0.4, 1, 2), stats.genpareto(-0.4, 1, 2)),
    (mk.GeneralizedExtremeValue(0.09, 1, 2), stats.genextreme(-0.09, 1, 2)),
    (mk.GeneralizedExtremeValue(-0.4, 1, 2), stats.genextreme(0.4, 1, 2)),
    (mk.Uniform(1, 4), stats.uniform(1, 3)),
    (mk.Triangular(1, 2, 5), stats.triang(0.25, 1, 4)),
    (mk.Beta(2.5, 4), stats.beta(2.5, 4)),
    (mk.BetaPrime(2.5, 9.5), stats.betaprime(2.5, 9.5)),
]
LAWS = [law for law, _ in PEERS]
LEVELS = np.array([0.01, 0.2, 0.55, 0.9, 0.999])


def over(cases):
    return pytest.mark.parametrize(("law", "expected"), cases, ids=[repr(law) for law, _ in cases])


each_law = pytest.mark.parametrize("law", LAWS, ids=repr)


@over([pair for pair in PEERS if not isinstance(pair[0], mk.Cauchy | mk.HalfCauchy)])
def test_moments(law, expected):
    assert_allclose([law.mean(), law.var()], expected.stats(), rtol=1e-8)
    assert_allclose([law.moment(k) for k in (2, 3, 4)], [expected.moment(k) for k in (2, 3, 4)], rtol=1e-7)


@over([pair for pair in PEERS if pair[1].support()[0] >= 0])
def test_fractional_moments(law, expected):
    assert_allclose(law.moment(0.4), expected.expect(lambda x: x**0.4), rtol=1e-7)


@over([pair for pair in PEERS if hasattr(pair[0], "exact_entropy")])
def test_entropy(law, expected):
    assert_allclose(law.exact_entropy(*law.parameters), expected.entropy(), rtol=1e-7)


@over(PEERS)
def test_no_point_is_higher_than_the_mode(law, expected):
    highest = expected.logpdf(expected.ppf(np.linspace(0.001, 0.999, 999))).max()
    assert law.logpdf(law.mode()) >= highest - 1e-12


@over([*PEERS, (mk.StudentT(0.05), stats.t(0.05)), (mk.InverseGaussian(1e12, 1), stats.levy())])
def test_draws(law, expected):
    assert stats.kstest(law.sample(20_000, rng=1), expected.cdf).pvalue > 1e-4


def test_draws_of_odds_with_small_shapes_are_never_zero_over_zero():
    draws = mk.BetaPrime(1e-3, 3e-3).sample(20_000, rng=1)
    assert not np.isnan(draws).any()
    assert abs(np.mean(draws < 1) - stats.beta(1e-3, 3e-3).cdf(0.5)) < 0.01


@over(PEERS)
def test_tail_formulas(law, expected):
    x = expected.ppf(LEVELS)
    tails = {"cdf": LEVELS, "sf": 1 - LEVELS, "logcdf": np.log(LEVELS), "logsf": np.log1p(-LEVELS)}
    for name, values in tails.items():
        if formula := getattr(law, f"exact_{name}", None):
            with np.errstate(all="ignore"):
                assert_allclose(formula(x, *law.parameters), values, rtol=1e-9)


@each_law
@pytest.mark.parametrize(("shift", "scale"), [(0.0, 2.5), (1.0, -1.0), (-2.0, 0.5)])
def test_affine_formula_moves_the_quantiles(law, shift, scale):
    if (
        hasattr(law, "exact_affine")
        and (moved := law.exact_affine(shift, scale, *law.parameters)) is not None
    ):
        expected = shift + scale * law.quantile([0.2, 0.5, 0.8])
        assert_allclose(moved.quantile([0.2, 0.5, 0.8]), np.sort(expected), rtol=1e-12, atol=1e-15)


@each_law
@pytest.mark.parametrize("spelling", [lambda value: value, expand_stable], ids=["stable", "textbook"])
def test_formulas_trace(law, spelling):
    x = float(law.quantile(0.7))
    inputs = [Variable(f"v{place}") for place in range(len(law.parameters) + 1)]
    values = dict(zip(inputs, (x, *law.parameters), strict=True))
    cases = [(law.log_density, inputs, law.logpdf(x))]
    cases += [(law.exact_logcdf, inputs, math.log(0.7)), (law.exact_logsf, inputs, math.log(0.3))]
    if hasattr(law, "exact_mean") and not isinstance(law, mk.Cauchy):
        cases += [(law.exact_mean, inputs[1:], law.mean()), (law.exact_var, inputs[1:], law.var())]
    for formula, arguments, expected in cases:
        with np.errstate(all="ignore"):
            assert_allclose(substitute(spelling(formula(*arguments)), values), expected, rtol=1e-12)


@each_law
def test_extreme_points_give_numbers(law):
    points = [-np.inf, -1e308, -1e200, -1e7, -1.0, -1e-7, 0.0, 5e-324, 1.0, 1e200, 1e308, np.inf]
    for query in (law.logpdf, law.logcdf, law.logsf):
        together = query(points)
        assert not np.isnan(together).any()
        assert_allclose([query(x) for x in points], together, rtol=1e-12)
        assert np.isnan(query(np.nan))
    with np.errstate(all="ignore"):
        for formula in (law.log_density, law.exact_logcdf, law.exact_logsf):
            for x in points:
                formula(x, *law.parameters)  # raises nothing on a Python float


@each_law
def test_a_batch_agrees_with_its_members(law):
    other = tuple(1.5 * value for value in law.parameters)
    batch = law.from_parameters(*np.array([law.parameters, other]).T)
    members = law, law.from_parameters(*other)
    x = law.quantile(LEVELS)
    for query, at in (("logpdf", x), ("logcdf", x), ("logsf", x), ("quantile", LEVELS), ("isf", LEVELS)):
        expected = np.transpose([getattr(member, query)(at) for member in members])
        assert_allclose(getattr(batch, query)(at[:, None]), expected, rtol=1e-12)
    assert_allclose(batch.mode(), [member.mode() for member in members], rtol=1e-12)
    assert batch.sample(3, rng=0).shape == (3, 2)


@pytest.mark.parametrize(
    ("law", "x", "density"),
    [
        (mk.LogNormal(0, 1), 0, 0),
        (mk.LogitNormal(0, 1), 0, 0),
        (mk.LogitNormal(0, 1), 1, 0),
        (mk.InverseGamma(2, scale=1), 0, 0),
        (mk.InverseGaussian(2, 1), 0, 0),
        (mk.Weibull(0.5, scale=2), 0, np.inf),
        (mk.Weibull(1, scale=2), 0, 0.5),
        (mk.Weibull(2, scale=2), 0, 0),
        (mk.F(1, 5), 0, np.inf),
        (mk.F(2, 5), 0, 1),
        (mk.BetaPrime(3, 5), 0, 0),
        (mk.Pareto(3, scale=2), 2, 1.5),
        (mk.Triangular(0, 0, 4), 0, 0.5),
        (mk.Triangular(0, 4, 4), 4, 0.5),
        (mk.Triangular(0, 1, 4), 4, 0),
        (mk.GeneralizedPareto(-1, 0, 2), 2, 0.5),
        (mk.GeneralizedPareto(-0.9, 100.1, 0.7), 100.1 + 0.7 / 0.9, 0),
        (mk.GeneralizedPareto(-3, 100.1, 0.7), 100.1 + 0.7 / 3, np.inf),
        (mk.GeneralizedExtremeValue(-1, 0, 2), 2, 0.5),
        (mk.GeneralizedExtremeValue(0.5), -2, 0),
    ],
    ids=repr,
)
def test_an_edge_takes_the_limit_from_inside(law, x, density):
    with np.errstate(all="ignore"):
        assert_allclose([law.pdf(x), np.exp(law.log_density(float(x), *law.parameters))], density, rtol=1e-14)


@over(
    [
        *[(family(3, 0), 3) for family in (mk.Normal, mk.Cauchy, mk.Laplace, mk.Logistic, mk.Gumbel)],
        *[
            (family(0.5, 3, 0), 3)
            for family in (mk.StudentT, mk.GeneralizedPareto, mk.GeneralizedExtremeValue)
        ],
        *[(family(2, scale=0), 0) for family in (mk.InverseGamma, mk.Weibull, mk.Pareto, mk.Lomax)],
        *[(family(0), 0) for family in (mk.HalfNormal, mk.HalfCauchy)],
        (mk.ScaledInverseChiSquared(2, 0), 0),
        (mk.LogitNormal(0, 0), 0.5),
        (mk.Triangular(3, 3, 3), 3),
    ]
)
def test_zero_spread_is_a_point_mass(law, expected):
    assert (law.prob(mk.Points([expected])), law.mean(), law.var()) == (1, expected, 0)


@over(
    [
        (mk.StudentT(2), 2),
        (mk.StudentT(4, 1, 2), 4),
        (mk.Pareto(2, scale=1), 2),
        (mk.InverseGamma(1, scale=1), 1),
        (mk.F(3, 4), 2),
        (mk.HalfCauchy(1), 1),
        (mk.GeneralizedPareto(0.5, -3), 2),
        (mk.GeneralizedExtremeValue(1), 1),
        (mk.GeneralizedExtremeValue(0.4), 3),
    ]
)
def test_a_divergent_moment_is_infinite(law, expected):
    assert law.moment(expected) == np.inf
    assert (law.var() == np.inf) == (expected <= 2)


@pytest.mark.parametrize("law", [mk.Cauchy(1, 2), mk.StudentT(1), mk.StudentT(0.5)], ids=repr)
def test_a_moment_with_two_divergent_sides_does_not_exist(law):
    for query in (law.mean, law.var, lambda: law.moment(3)):
        with pytest.raises(mk.UndefinedError):
            query()
    assert law.moment(2) == np.inf


@pytest.mark.parametrize("size", [1e-3, 0.7, 9.9, 10.1, 400.0, 1e5, 1e9])
def test_entropies_keep_their_digits(size):
    def beta(a, b):
        return mp.log(mp.beta(a, b)) - (a - 1) * psi(a) - (b - 1) * psi(b) + (a + b - 2) * psi(a + b)

    with mp.workdps(50):
        a, psi = mp.mpf(size), mp.digamma
        student = (a + 1) / 2 * (psi((a + 1) / 2) - psi(a / 2)) + mp.log(mp.sqrt(a) * mp.beta(a / 2, 0.5))
        cases = [
            (mk.Gamma(size, rate=1), a + mp.loggamma(a) + (1 - a) * psi(a)),
            (mk.InverseGamma(size, scale=1), a + mp.loggamma(a) - (1 + a) * psi(a)),
            (mk.Beta(size, size), beta(a, a)),
            (mk.Beta(2.5, size), beta(2.5, a)),
            (mk.StudentT(size), student),
            (
                mk.InverseGaussian(1, size),
                mp.log(2 * mp.pi * mp.e / a) / 2 - 1.5 * mp.exp(2 * a) * mp.e1(2 * a),
            ),
        ]
    for law, expected in cases:
        with np.errstate(all="ignore"):
            assert_allclose(law.exact_entropy(*law.parameters), float(expected), rtol=1e-12)


@pytest.mark.parametrize("shape", [-20, -0.3, -0.101, -0.099, -1e-5, -1e-14, 1e-9, 0.099, 0.101, 0.45])
def test_extreme_value_moments_keep_their_digits_near_shape_zero(shape):
    with mp.workdps(60):
        first, second = (mp.gamma(1 - k * mp.mpf(shape)) for k in (1, 2))
        mean, spread = float((first - 1) / shape), float(second - first**2)
    law = mk.GeneralizedExtremeValue(shape)
    assert_allclose([law.mean(), law.var()], [mean, spread / shape**2], rtol=1e-12)
    if shape < 0:
        assert_allclose(mk.Weibull(-1 / shape, scale=1).var(), spread, rtol=1e-12)


@over(
    [
        (mk.Cauchy(1, 2), mk.StudentT(1, 1, 2)),
        (mk.ChiSquared(2), mk.Exponential(rate=0.5)),
        (mk.ScaledInverseChiSquared(4, 3), mk.InverseGamma(2, scale=6)),
        (mk.Weibull(1, scale=2), mk.Gamma(1, scale=2)),
        (mk.F(2, 2), mk.Lomax(1, scale=1)),
        (mk.GeneralizedPareto(0, 0, 2), mk.Exponential(scale=2)),
        (mk.GeneralizedPareto(0.5, 0, 2), mk.Lomax(2, scale=4)),
        (mk.GeneralizedPareto(-1, 1, 2), mk.Uniform(1, 3)),
        (mk.GeneralizedExtremeValue(0, 1, 2), mk.Gumbel(1, 2)),
    ]
)
def test_special_cases_equal_their_wider_family(law, expected):
    assert law == expected
    assert_allclose(law.quantile(LEVELS), expected.quantile(LEVELS), rtol=1e-13)


@pytest.mark.parametrize(
    ("lo", "log_density", "mass", "expected"),
    [
        (0, lambda x: -4 * np.log(x) - 2 / x, 2 / 8, mk.InverseGamma(3, scale=2)),
        (2, lambda x: -4 * np.log(x), 1 / 24, mk.Pareto(3, scale=2)),
        (0, lambda x: np.log(x) - 5 * np.log1p(x), 1 / 12, mk.BetaPrime(2, 3)),
        (0, lambda x: np.log(x) - 5 * np.log(2 + x), 1 / 96, mk.BetaPrime(2, 3).scale(2)),
    ],
)
def test_kernels_are_recognised(lo, log_density, mass, expected):
    measure = mk.Lebesgue(mk.Interval(lo, np.inf)).with_log_density(log_density)
    assert measure.method == "closed form"
    assert_allclose(measure.mass(), mass, rtol=1e-14)
    assert_allclose(measure.normalize().quantile(LEVELS), expected.quantile(LEVELS), rtol=1e-13)


@pytest.mark.parametrize(
    "law", [mk.InverseGamma(3, scale=2), mk.Pareto(3, scale=2), mk.BetaPrime(2, 3), mk.F(4, 7)], ids=repr
)
def test_a_family_is_recognised_from_its_own_formula(law):
    tilted = law.with_density(lambda x: x**0.5)
    assert tilted.method == "closed form"
    assert_allclose(tilted.mass(), law.moment(0.5), rtol=1e-13)
