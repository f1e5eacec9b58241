import math
import pickle

import numpy as np
import pytest
from scipy import special

from measurekit.errors import UntraceableError
from measurekit.expr import (
    Program,
    Variable,
    call_traced,
    derivative,
    elements,
    expand_stable,
    implicit,
    log_of,
    show,
    substitute,
    twin,
)

X, Y = Variable("x"), Variable("y")


def evaluate(value, point):
    with np.errstate(all="ignore"):
        return Program([value], [X]).first(point)


def test_equal_expressions_are_one_node():
    assert np.exp(X) + 1 is np.exp(X) + 1.0
    assert X + 1 is not Variable("x") + 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.where(x > 0, special.gammaln(x), 1.0 * (x < -1)),
        lambda x: np.sum(np.arange(5000.0) * x) + np.stack([x, 2.0])[::-1] @ np.ones(2),
        lambda x: special.i0(x) + implicit("own", np.cos, x) + twin(x, x + 0 * x),
        lambda x: np.linalg.slogdet(x * np.eye(2))[1],
    ],
)
def test_pickling(function):
    value, variable = pickle.loads(pickle.dumps((function(X), X)))
    program = pickle.loads(pickle.dumps(Program([value], [variable])))
    assert program.first(1.5) == pytest.approx(function(np.float64(1.5)), rel=1e-14)


def test_long_chain():
    value, number, slope = X, 0.3, 1.0
    for _ in range(2500):
        value, number, slope = np.sin(value) + 1e-4, math.sin(number) + 1e-4, slope * math.cos(number)
    assert evaluate(value, 0.3) == pytest.approx(number, rel=1e-12)
    assert evaluate(derivative(value, X), 0.3) == pytest.approx(slope, rel=1e-10)
    assert substitute(value, {X: 0.3}) == pytest.approx(number, rel=1e-12)
    assert pickle.loads(pickle.dumps(Program([value], [X]))).first(0.3) == pytest.approx(number, rel=1e-12)
    assert elements(value)[0] is expand_stable(value) is value
    assert len(show(log_of(value))) <= 400


@pytest.mark.parametrize("size", [3, 5000])
def test_captured_arrays_are_safe_from_later_changes(size):
    rows, index = np.ones(size), np.zeros(size, int)
    value = np.sum(rows * X) + np.sum(np.stack([X, 0.0])[index])
    rows[:], index[:] = 7, 1
    assert evaluate(value, 1.0) == 2 * size


@pytest.mark.parametrize(
    ("function", "way_out"),
    [
        (lambda x: 1 if x > 0 else 0, "np.where"),
        (lambda x: 0 < x < 1, "&"),
        (lambda x: math.exp(x), "np.exp"),
        (lambda x: max(x, 0), "np.maximum"),
        (lambda x: {0: 1}[x], "np.choose"),
        (lambda x: [1, 2][x], "np."),
        (lambda x: np.unique(np.stack([x, 1.0])), "np.where"),
        (lambda x: x + "a", "not a number"),
    ],
)
def test_untraceable(function, way_out):
    with pytest.raises(UntraceableError, match=way_out):
        call_traced(function, X)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: -3 * x / (1 + x**2),
        lambda x: np.exp(x) + x**2,
        lambda x: x**3 + 1,
        lambda x: x**0,
        lambda x: 2.0**x * special.expit(x) * special.ndtr(x) * np.cosh(x),
        lambda x: (x > 0) * np.abs(x),
        lambda x: x > 0,
        lambda x: np.where(x > 0, x, 0.0),
        lambda x: np.prod(x + np.array([0.5, 3.0])),
        lambda x: special.gamma(x + 0.5),
        lambda x: np.abs(x) ** x,
        lambda x: 0.0 ** np.abs(x),
        lambda x: np.any(x > np.array([0.5, 3.0])),
    ],
)
def test_log_of(function):
    points = np.array([-2.0, 0.0, 0.7, 4.0])
    with np.errstate(all="ignore"):
        expected = [np.log(np.abs(function(point) * 1.0)) for point in points]
        np.testing.assert_allclose(evaluate(log_of(function(X)), points), expected, rtol=1e-13, atol=1e-15)


def test_log_of_survives_underflow():
    assert evaluate(log_of(X**2 * np.exp(-(X**2)) + np.exp(-2 * X**2)), 100.0) == 2 * math.log(100) - 1e4


def test_substitution_is_simultaneous():
    assert substitute(X - Y, {X: Y, Y: X}) is Y - X


def test_substitution_may_change_the_shape():
    assert substitute(X**2 + 1, {X: np.arange(3.0)}).tolist() == [1, 2, 5]


def test_elements_are_scalars():
    first, second = elements(np.exp(np.stack([X, Y])) * np.array([2.0, 3.0]))
    assert first is np.exp(X) * 2 and second is np.exp(Y) * 3


def test_show():
    assert show((X + 1) * -(Y**2) / (X - (Y - 2))) == "(x + 1) * -y ** 2 / (x - (y - 2))"
