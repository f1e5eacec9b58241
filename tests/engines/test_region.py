"""Totals, averages, draws and modes of regions, against closed forms."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from measurekit.engines.region import Region, log_integral, outer_landmarks
from measurekit.errors import NotConvergedError, UndefinedError, UnsupportedError
from measurekit.expr import Program
from measurekit.numerics.cubature.segment_panels import integrate_segments
from measurekit.numerics.cubature.segment_survey import Segments
from tests.engines.region_cases import (
    FINITE,
    INFINITE,
    a,
    b,
    beta,
    cauchy,
    gamma,
    k,
    n,
    normal,
    p,
    q,
    x,
    y,
    z,
)


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def region(name):
    return Region(*FINITE[name][:3])


@pytest.mark.parametrize("name", FINITE)
def test_total(name):
    found = region(name)
    assert found.log_total == pytest.approx(FINITE[name].log_total, rel=0, abs=1e-8)
    assert found.divergence is None


@pytest.mark.parametrize("name", INFINITE)
def test_divergence_is_found_and_placed(name):
    log_density, variables, place = INFINITE[name]
    found = Region(log_density, variables)
    assert found.log_total == math.inf
    assert place in found.divergence
    with pytest.raises(UndefinedError, match="infinite"):
        found.average([variables[0]])


@given(st.floats(-1e3, 1e3), st.floats(-3, 3), st.floats(-3, 3), st.floats(-5, 5))
def test_a_normal_pair_has_mass_one_at_any_place_and_scale(mean, first, second, slope):
    log_density = normal(x, mean, 10**first) + normal(y, slope * x, 10**second)
    assert Region(log_density, [x, y]).log_total == pytest.approx(0, abs=1e-8)


@given(st.floats(-3, 3), st.floats(-2, 2))
def test_an_event_and_its_complement_share_the_mass(level, slope):
    event = x + slope * a < level
    assert sum(region("normal and gamma").average([event, ~event])) == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "f", "expected"),
    [
        ("normal and gamma", x, 1),
        ("normal and gamma", (x - 1) ** 2, 0.5),
        ("normal and gamma", np.log(a), special.digamma(5) - math.log(2)),
        ("normal and gamma", np.exp(1.9 * a), 20**5),
        ("normal and gamma", np.exp(3 * a), math.inf),
        ("normal and gamma", -(a**-5), -math.inf),
        ("normal and gamma", a > 40, special.gammaincc(5, 80)),
        ("normal and gamma", 7.0, 7),
        ("heavy tails", np.abs(x) ** 0.5, 2**0.5),
        ("funnel", a, 0.6),
        ("two labels", x, 0.5),
        ("triangle", np.maximum(p, q), 0.5),
        ("Dirichlet", p * q, 1 / 15),
        ("three ordered", b, 5 / 6),
        ("Poisson index", (x - 900) ** 2, 901),
        ("heavy index", n, math.inf),
        ("one variable", x**2, 1 + stats.norm.pdf(1) / stats.norm.sf(1)),
    ],
)
def test_average(name, f, expected):
    assert region(name).average([f]) == [pytest.approx(expected, rel=1e-8, abs=0)]


def test_an_average_infinite_in_both_signs_is_refused():
    with pytest.raises(UndefinedError, match="both infinite"):
        Region(cauchy(x) + normal(y), [x, y]).average([x])


@pytest.mark.parametrize(
    ("name", "statistic", "cdf"),
    [
        ("normal and gamma", lambda d: (d[x] - 1) * d[a] ** 0.5, stats.norm.cdf),
        ("normal and gamma", lambda d: d[a], stats.gamma(5, scale=0.5).cdf),
        (
            "two labels",
            lambda d: d[x],
            lambda v: (stats.norm.cdf(v, -3, 0.1) + stats.norm.cdf(v, 4, 0.2)) / 2,
        ),
        ("three ordered", lambda d: 2 * (d[b] - d[a]), stats.expon.cdf),
        ("Dirichlet", lambda d: d[p], stats.beta(0.5, 1).cdf),
        ("banana", lambda d: 100 * (d[y] - d[x] ** 2), stats.norm.cdf),
        ("funnel", lambda d: d[x], stats.t(1.2, scale=0.6**-0.5).cdf),
        ("Poisson index", lambda d: d[x] - d[n], stats.norm.cdf),
        ("heavy index", lambda d: d[x] / (d[n] + 1), stats.norm.cdf),
        ("one variable", lambda d: np.abs(d[x]), stats.truncnorm(1, np.inf).cdf),
    ],
)
def test_draws_follow_the_law(name, statistic, cdf):
    draws = region(name).sample(20_000, np.random.default_rng(0))
    assert stats.kstest(statistic(draws), cdf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("log_density", "constraints", "expected"),
    [
        (gamma(a, 5, 2) + normal(x, 1, a**-0.5), [], {x: 1, a: 2.25}),
        (normal(x, 3) - a, [], {x: 3, a: 0}),
        (normal(x) + normal(y), [x + y > 2], {x: 1, y: 1}),
        (-np.abs(x - y) + normal(y, 2), [], {x: 2, y: 2}),
        (n * math.log(7.5) - special.gammaln(n + 1) + normal(x, n), [], {n: 7, x: 7}),
        (p + q, [p * np.exp(p) + q * np.exp(q) < math.exp(0.5)], {p: 0.5, q: 0.5}),
    ],
)
def test_mode(log_density, constraints, expected):
    point, height = Region(log_density, list(expected), constraints).mode()
    assert list(point.values()) == pytest.approx(list(expected.values()), abs=1e-6)
    assert height == pytest.approx(Program([log_density], list(expected)).first(*expected.values()), abs=1e-9)


def test_draws_reach_past_the_last_panel():
    draws = Region(beta(p, 1, 0.1) + normal(x), [p, x]).sample(20_000, np.random.default_rng(0))
    assert np.mean(1 - draws[p] < 1e-12) == pytest.approx(1e-12**0.1, abs=0.007)


def test_a_marginal_keeps_its_digits_where_rounding_swamps_the_peak():
    scales = np.geomspace(1e-100, 1e-4, 25)
    marginal = Program([log_integral(normal(x, 1, a) + normal(x, 4, a), [x])], [a])
    np.testing.assert_allclose(marginal.first(scales), normal(3.0, 0, 2**0.5 * scales), rtol=1e-12)


def test_both_labellings_of_a_mixture_are_found_under_vague_priors():
    rng = np.random.default_rng(0)
    rows = np.r_[rng.normal(1000, 1, 30), rng.normal(1006, 1, 20)]
    log_density = np.sum(np.logaddexp(normal(rows, x), normal(rows, y))) - (x**2 + y**2) / 2e6
    axis = np.linspace(997, 1009, 121)
    logs = Program([log_density], [x, y]).first(axis[:, None], axis)
    found = Region(log_density, [x, y])
    assert found.log_total == pytest.approx(special.logsumexp(logs) + math.log(0.01), rel=0, abs=1e-8)
    mean = special.softmax(logs).sum(axis=1) @ axis
    assert found.average([x, x < y, np.abs(x)]) == pytest.approx([mean, 0.5, mean], rel=1e-8)


def test_constant_parts_are_allowed():
    assert Region(1.5, []).log_total == 1.5
    assert Region(1.5, [p, q], [True]).log_total == pytest.approx(1.5)
    assert Region(1.5, [p, q], [False]).log_total == -math.inf


def test_limits_are_named():
    with pytest.raises(UnsupportedError, match="at most three"):
        Region(0.0, [x, y, z, a])
    with pytest.raises(UndefinedError, match="mass is 0"):
        region("empty").sample(1, np.random.default_rng(0))
    with pytest.raises(NotConvergedError, match="relative error"):
        Region(np.sin(1e6 * p) + k, [p, k]).log_total  # noqa: B018


def test_a_region_and_a_marginal_survive_pickling():
    found = region("hyperbola")
    assert pickle.loads(pickle.dumps(found)).log_total == found.log_total
    marginal = Program([log_integral(normal(x, y) + normal(y), [y])], [x])
    assert pickle.loads(pickle.dumps(marginal)).first(1.0) == marginal.first(1.0)


LINE, POSITIVE = np.r_[-np.geomspace(1e-3, 1e3, 60), np.geomspace(1e-3, 1e3, 60)], np.geomspace(1e-6, 1e3, 90)
MARGINALS = {
    "t": (gamma(a, 2, 2) + normal(x, 0, a**-0.5), [a], [], x, LINE * 1e3, stats.t(4).logpdf),
    "scale": (gamma(a, 2) + cauchy(x / a) - np.log(a), [x], [], a, POSITIVE, stats.gamma(2).logpdf),
    "moving edge": (-a - b, [b], [b < a], a, POSITIVE, lambda v: np.log(-np.expm1(-v)) - v),
    "kinks": (-np.abs(y) - np.abs(x - y), [y], [], x, LINE, lambda v: np.log1p(abs(v)) - abs(v)),
    "two inner": (normal(y) + normal(z, y) + normal(x, z), [y, z], [], x, LINE, stats.norm(0, 3**0.5).logpdf),
    "pole": (beta(p, 0.5, 0.5) + a * np.log(p), [p], [], a, POSITIVE,
             lambda v: special.betaln(v + 0.5, 0.5) - math.log(math.pi)),
    "sum": (n * np.log(a) - special.gammaln(n + 1), [n], [], a, POSITIVE, lambda v: v),
    "infinite": (-a * np.log1p(b), [b], [], a, np.array([0.5, 1, 1.01, 3]),
                 lambda v: np.where(v > 1, -np.log(v - 1), np.inf)),
    "empty": (0.0, [y], [x**2 + y**2 < 1], x, LINE, lambda v: np.log(2 * np.fmax(1 - v**2, 0) ** 0.5)),
}  # fmt: skip


@pytest.mark.parametrize("name", MARGINALS)
def test_marginal(name):
    log_density, inner, constraints, outer, points, expected = MARGINALS[name]
    marginal = Program([log_integral(log_density, inner, constraints)], [outer])
    np.testing.assert_allclose(marginal.first(points), expected(points), rtol=1e-14, atol=2e-10)
    absurd = np.array([1e-300, 1e-100, 1e30, 1e100, 1e300, np.inf, np.nan])
    assert not (marginal.first(absurd) == np.inf).any()


def test_a_marginal_can_be_integrated_again():
    marginal = Region(log_integral(gamma(a, 2, 2) + normal(x, 0, a**-0.5), [a]), [x])
    assert marginal.log_total == pytest.approx(0, abs=1e-8)
    assert marginal.average([x**2, x > 3]) == pytest.approx([2, stats.t(4).sf(3)], rel=1e-8)


def test_outer_landmarks_are_where_limits_cross():
    assert outer_landmarks([p < x, x - 1 < p], [p], x) == pytest.approx([0, 1, 2])
    assert outer_landmarks([x**2 + y**2 < 4], [y], x) == pytest.approx([-2, 2])


def test_a_segment_seen_only_through_noise_has_an_error_and_not_a_mass_of_zero():
    def density(rows, x, tolerance):
        return -(x**2) / 2, np.full(len(x), 0.05)

    segments = Segments(density, np.zeros(1, np.intp), np.zeros(1), np.ones(1))
    with np.errstate(all="ignore"):
        found = integrate_segments(segments, np.empty((1, 0)), np.empty((1, 0)), 1e-8, 40, False)
    assert np.exp(found.log_total[0]) == pytest.approx(0.855624, rel=0.05)
    assert found.error[0] > 0.04
