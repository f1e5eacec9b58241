import contextlib
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special as sp

from measurekit.engines.line import LineDensity
from measurekit.errors import NotConvergedError, UndefinedError, UnsupportedError
from measurekit.expr import Variable, implicit, log_of

x = Variable("x")
inf = math.inf
log = np.log
ROOT_TAU = math.sqrt(math.tau)


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def line(log_density, lo=-inf, hi=inf):
    return LineDensity(log_density, x, lo, hi)


def lattice(log_density, lo=0, hi=inf):
    return LineDensity(log_density, x, lo, hi, discrete=True)


def opaque(function):
    return implicit("opaque", function, x)


NORMAL, CAUCHY, POISSON = -(x**2) / 2, -np.log1p(x**2), x * math.log(3) - sp.gammaln(x + 1)


@pytest.mark.parametrize(
    ("density", "total"),
    [
        (line(NORMAL), ROOT_TAU),
        (line(0.0, 1, 3), 2),
        (line(0.0, 1, 1), 0),
        (line(-1.001 * log(x), 1), 1000),
        (line(-0.5 * log(np.abs(x - 1)), 0, 2), 4),
        (line(opaque(lambda y: -np.log1p(y * y))), math.pi),
        (line(-np.sum((x - np.zeros(200)) ** 2) / 400), ROOT_TAU),
        (lattice(POISSON), math.exp(3)),
        (lattice(-2 * log(x), 1), math.pi**2 / 6),
        (lattice(x * log(x), 0, 2), 6),
        (lattice(0.0, 3, 3), 1),
    ],
)
def test_totals(density, total):
    assert density.divergences == ()
    assert math.exp(density.log_total) == pytest.approx(total, rel=1e-10)


@pytest.mark.parametrize(
    ("density", "points"),
    [
        (line(-log(x), 0), (0, inf)),
        (line(0.0), (-inf, inf)),
        (line(NORMAL - log(np.abs(x**2 - 2))), (-math.sqrt(2), math.sqrt(2))),
        (line(opaque(lambda y: -np.log(y)), 0, 1), (0,)),
        (lattice(-log(x)), (0, inf)),
    ],
)
def test_divergences(density, points):
    assert density.divergences == pytest.approx(points)
    assert density.log_total == inf


def test_windows_of_an_infinite_measure():
    masses = np.exp(line(-log(x), 0).log_between([1, 0, 1, 1e-200, 2], [2, 1, inf, 1e200, 2]))
    assert masses == pytest.approx([math.log(2), inf, inf, 400 * math.log(10), 0], rel=1e-10)
    one_sided = line(np.where(x > 0, -log(x), 0.0), -1, 1)
    assert np.exp(one_sided.log_between([-1, -1], [0, 0.1])) == pytest.approx([1, inf])
    assert np.exp(lattice(-log(x)).log_between([0, 1, 2], [1, 3, 2])) == pytest.approx([inf, 11 / 6, 0.5])
    assert line(x).log_between([0, 0], [1, 1e9]) == pytest.approx([math.log(math.e - 1), 1e9], rel=1e-11)


def test_what_cannot_be_answered_is_refused():
    with pytest.raises(UnsupportedError, match="could not be decided"):
        _ = line(opaque(lambda y: -np.log(y) - np.log(np.log(y))), 2).log_total
    with pytest.raises(UndefinedError, match="NaN"):
        _ = line(log(x) + NORMAL).log_total
    with pytest.raises(UndefinedError, match="NaN"):
        line(log(x) + NORMAL).log_density(-1.0)
    with pytest.raises(UndefinedError, match="infinite"):
        line(0.0).average(x)


@pytest.mark.parametrize(
    ("density", "f", "expected"),
    [
        (line(NORMAL), sp.i0(30 * x), math.exp(450) * sp.i0e(225)),
        (line(NORMAL), np.exp(x**2 / 2) / (1 + x**2), math.pi / ROOT_TAU),
        (line(NORMAL + (x**2 / 2 - 2 * np.log1p(x**2))), x**2, 1),
        (line(-x, 0), np.exp(x) / (1 + x) ** 3, 0.5),
        (lattice(sp.gammaln(x + 1) - sp.gammaln(x + 4)), x == 0, 2 / 3),
    ],
)
def test_overflow_and_cancellation_give_the_answer_or_a_refusal(density, f, expected):
    with contextlib.suppress(NotConvergedError, UnsupportedError):
        assert density.average(f) == pytest.approx(expected, rel=1e-8)


def test_gaps_are_filled_by_limits():
    found = line(log(np.sin(x) / x), -1, 1).log_density([[0.0, 2.0], [np.nan, 1.0]])
    np.testing.assert_allclose(found, [[0, -inf], [np.nan, math.log(math.sin(1))]])
    assert line(log(x) - x, 0).log_density(inf) == -inf
    assert line(-2 * log(x) - 1 / x, 0).log_density(0.0) == -inf
    assert line(np.abs(x) / x, -1, 1).log_density(0.0) == 1
    assert line(np.abs(x) / x, -1, 0).log_density(0.0) == -1


@pytest.mark.parametrize(
    ("density", "f", "expected"),
    [
        (line(NORMAL), 2.5, 2.5),
        (line(NORMAL), 0.0, 0),
        (line(NORMAL), x, 0),
        (line(NORMAL - 1e6), x**2, 1),
        (line(NORMAL), np.exp(30 * x), math.exp(450)),
        (line(NORMAL), np.exp(10 * x) - 1, math.expm1(50)),
        (line(NORMAL), np.exp(30 * x) - x, math.exp(450)),
        (line(-((x - 1000) ** 2) / 2), np.log1p(np.exp(x)), 1000),
        (line(NORMAL), x > 20, sp.ndtr(-20)),
        (line(NORMAL), np.maximum(x - 1, 0), math.exp(-0.5) / ROOT_TAU - sp.ndtr(-1)),
        (line(NORMAL), np.cos(x), math.exp(-0.5)),
        (line(NORMAL), log(np.abs(x)), -(np.euler_gamma + math.log(2)) / 2),
        (line(NORMAL), -1 / x**2, -inf),
        (line(NORMAL), np.where(x > 1, inf, x), inf),
        (line(CAUCHY), x**2, inf),
        (line(CAUCHY), np.minimum(x, 0), -inf),
        (line(np.where(x > 0, -x, -inf)), log(x), -np.euler_gamma),
        (line(np.where(x > 0, -x, -inf)), np.sqrt(x), math.sqrt(math.pi) / 2),
        (line(-x, 0), np.floor(x), 1 / (math.e - 1)),
        (line(-(log(x) ** 2) / 2, 0), np.exp(0.001 * x), inf),
        (lattice(POISSON), x**2, 12),
        (lattice(POISSON), (-1.0) ** x, math.exp(-6)),
        (lattice(POISSON), x == 2, 4.5 * math.exp(-3)),
        (lattice(POISSON), log(x), -inf),
        (lattice(-2 * log(x), 1), x, inf),
        (lattice(0.0, -2, 3), x**3, 4.5),
        (lattice(0.0, 0, 2), x * log(x), 2 * math.log(2) / 3),
    ],
)
def test_averages(density, f, expected):
    assert density.average(f) == pytest.approx(expected, rel=1e-9, abs=0 if expected else 1e-13)


@pytest.mark.parametrize(
    ("density", "f"),
    [
        (line(CAUCHY), x),
        (line(NORMAL), 1 / x),
        (line(NORMAL), log(x)),
        (line(NORMAL), np.sqrt(x + 5)),
        (lattice(POISSON), np.sqrt(x - 2)),
        (lattice(-2 * log(x), 1), x * (-1.0) ** x),
    ],
)
def test_averages_that_do_not_exist(density, f):
    with pytest.raises(UndefinedError):
        density.average(f)


def test_integrals_against_an_infinite_measure():
    assert line(0.0).average(np.exp(NORMAL), divide=False) == pytest.approx(ROOT_TAU, rel=1e-11)
    assert line(-log(x), 0).average((x > 1) & (x < 2), divide=False) == pytest.approx(math.log(2), rel=1e-11)


@pytest.mark.parametrize(
    ("density", "place", "height"),
    [
        (line(NORMAL), 0, 0),
        (line(-((x - 1e-9) ** 2), 0), 1e-9, 0),
        (line(2 * log(x) - x, 0), 2, 2 * math.log(2) - 2),
        (line(-x, 0), 0, 0),
        (line(x, 0, 1), 1, 1),
        (line(x), inf, inf),
        (line(sp.log_expit(x)), inf, 0),
        (line(0.0, 1, 3), 1, 0),
        (line(-np.abs(x - 0.3)), 0.3, 0),
        (line(-((x**2 - 2) ** 2)), -math.sqrt(2), 0),
        (line(np.where(x < 1, x, -x)), 1, 1),
        (line(np.minimum(1 - np.abs(x), 0)), -1, 0),
        (line(log_of((x * (1 - x)) ** -0.5), 0, 1), 0, inf),
        (line(-0.1 * log(np.abs(x**2 - 2)), 0, 2), math.sqrt(2), inf),
        (line(opaque(lambda y: 2 * np.log(y) - y), 0), 2, 2 * math.log(2) - 2),
        (line(opaque(lambda y: -y), 1), 1, -1),
        (lattice(POISSON), 2, math.log(4.5)),
        (lattice(-np.abs(x - 70000.5)), 70000, -0.5),
        (lattice(x, 0, 5), 5, 5),
    ],
)
def test_modes(density, place, height):
    assert density.mode() == pytest.approx((place, height), rel=1e-10, abs=1e-14)


@given(st.floats(0.2, 50), st.floats(1e-3, 1e3))
def test_the_mean_of_a_gamma(shape, rate):
    assert line((shape - 1) * log(x) - rate * x, 0).average(x) == pytest.approx(shape / rate, rel=1e-10)


def test_quantiles_survive_pickling():
    density = line(NORMAL)
    below, above = density.log_total + log(0.1), density.log_total + log(0.9)
    copy = pickle.loads(pickle.dumps(density))
    assert copy.locate(below, above) == pytest.approx(sp.ndtri(0.1), rel=1e-10)
    assert copy.average(copy.variable**2) == pytest.approx(1, rel=1e-10)
