import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import cos, exp, inf, log, sin, sqrt
from scipy import special

from measurekit.analysis.roots import roots
from measurekit.errors import UnsupportedError
from measurekit.expr import Variable

X = Variable("x")


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (X - 0.1, [0.1]),
        (X**2 - 4, [-2, 2]),
        (X**2, [0]),
        (X**3 - 1000, [10]),
        (X * X - 2 * X + 1, [1]),
        (X * X - 0.2 * X + 0.01, [0.1]),
        (X**4 - 4 * X**2 + 4, [-math.sqrt(2), math.sqrt(2)]),
        (X * X * X - 1e200 * X + 1, [-1e100, 1e-200, 1e100]),
        ((X - 1) ** 2 - 1e-20, [1 - 1e-10, 1 + 1e-10]),
        (np.abs(np.abs(X) - 2) - 1, [-3, -1, 1, 3]),
        (X + 1 / X - 2, [1]),
        ((X - 1000) * exp(X), [1000]),
        (X * log(X), [1]),
        (exp(X) - 1 - X, [0]),
        (X - sin(X), [0]),
        (log(X) - X + 1, [1]),
        (sqrt(X) - X, [0, 1]),
        (sqrt(X) + X - 6, [4]),
        (exp(-(X**2)) - exp(-((X - 100) ** 2)), [50]),
        (exp(X) - exp(2 * X - 1000), [1000]),
        (np.floor(X) + X - 2.5, [1.5]),
        *[(value, []) for value in (1 / X, exp(-(X**2)), np.tanh(X) - 1, np.arctan(X) - 2, X * X + 1, 3.0)],
        *[(value, []) for value in (np.floor(X) + X - 3.5, (X**2 - 2) / (X**2 - 2), X + sqrt(1 + X**2))],
    ],
    ids=str,
)
def test_exact(value, expected):
    assert roots(value, X, -inf, inf).tolist() == expected


@pytest.mark.parametrize(
    ("function", "lo", "hi", "guesses"),
    [
        (lambda m, x: m.exp(x) - x - 2, -inf, inf, [-2, 1]),
        (lambda m, x: m.exp(x) - x**2, -inf, inf, [-0.7]),
        (lambda m, x: m.cos(x) - x, -inf, inf, [0.7]),
        (lambda m, x: x * m.exp(-x) - 0.1, -inf, inf, [0.1, 3.5]),
        (lambda m, x: m.sqrt(x * x + 1) - x - 0.1, -inf, inf, [5]),
        (lambda m, x: m.exp(2 * x) - 5 * m.exp(x) + 6, -inf, inf, [0.7, 1.1]),
        (lambda m, x: m.tan(x) - x, 1, 8, [4.49, 7.72]),
        (lambda m, x: m.sin(x) / x, -4, 4, [-3, 3]),
        (lambda m, x: m.sin(x) * m.tan(x + math.pi / 2), 1, 4, [1.5]),
        (lambda m, x: m.sin(2 * x) - 0.5, 0, 4, [0.3, 1.3, 3.4]),
    ],
)
def test_against_mpmath(function, lo, hi, guesses):
    with mpmath.workdps(40):
        expected = [float(mpmath.findroot(lambda x: function(mpmath, x), (g, g + 1e-3))) for g in guesses]
    np.testing.assert_allclose(roots(function(np, X), X, lo, hi), expected, rtol=1e-15)


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=7), st.integers(-60, 60))
def test_expanded_polynomials_give_back_their_roots(whole, power):
    points = np.array(whole) * 2.0**power
    assert np.array_equal(roots(np.polyval(np.poly(points), X), X, -inf, inf), np.unique(points))


@given(st.floats(0.5, 20), st.floats(-1, 1), st.floats(0.01, 1))
def test_every_sign_change_on_a_grid_holds_a_root(frequency, level, slope):
    grid = np.linspace(-3, 3, 5001)
    values = sin(frequency * grid) + slope * grid - level
    found = roots(sin(frequency * X) + slope * X - level, X, -3, 3)
    changes = np.flatnonzero(values[:-1] * values[1:] < -1e-20)
    assert np.all(np.searchsorted(found, grid[changes]) < np.searchsorted(found, grid[changes + 1], "right"))
    assert np.all(np.abs(sin(frequency * found) + slope * found - level) < 1e-13)


def test_a_whole_number_variable_counts_as_real():
    n = Variable("n", integer=True)
    assert roots(cos(n) - n, n, -inf, inf) == pytest.approx([0.7390851332151607], rel=1e-15)


def test_ends_are_included():
    assert roots(X * X - X, X, 0, 1).tolist() == [0, 1]
    assert roots(exp(X) - 1 + X, X, 0, 1).tolist() == [0]


@pytest.mark.parametrize(
    "value",
    [sin(X), sin(1 / X), sin(X) - 1 / X, np.maximum(X, 0), X - X, 0.0, special.j0(X), X + Variable("y")],
    ids=str,
)
def test_refused(value):
    with pytest.raises(UnsupportedError):
        roots(value, X, -inf, inf)


def test_roots_denser_than_floats_are_refused():
    with pytest.raises(UnsupportedError):
        roots(sin(X) - 1 / X, X, 1e17, 1.001e17)
