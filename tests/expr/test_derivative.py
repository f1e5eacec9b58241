import mpmath
import numpy as np
import pytest
from scipy import special

from measurekit.expr import Program, Variable, derivative, implicit, primitives, twin

X, Y = Variable("x"), Variable("y")
ROWS = np.array([0.5, -1.0, 2.0])
SMOOTH = [p for p in primitives.BY_UFUNC.values() if (p.partials or p.textbook) and not p.boolean]
COMPOSITES = {
    "where": lambda x: np.where(x > 0, np.log(x), x**2),
    "clip": lambda x: np.clip(3 * x, -1, 1) + np.maximum(x, x**2),
    "sum": lambda x: np.sum(np.exp(ROWS * x)),
    "broadcast": lambda x: x + ROWS,
    "product": lambda x: np.prod(ROWS + x),
    "product through 0": lambda x: np.prod(np.stack([x - 0.7, x, x + 1])),
    "maximum": lambda x: np.max(ROWS * x) + np.min(ROWS * x),
    "log sum": lambda x: np.logaddexp.reduce(ROWS * x),
    "cumsum": lambda x: np.cumsum(np.stack([x, 1.0, x**3]))[::-1],
    "matmul": lambda x: (ROWS * x) @ np.outer(ROWS + x, ROWS),
    "index": lambda x: (ROWS * x)[(x > 0) * 1],
    "remainder": lambda x: x**2 % 0.3,
    "twin": lambda x: twin(np.expm1(x), np.exp(x) - 1),
    "count": lambda x: x * np.sum(x > ROWS) + np.any(x > ROWS),
}


def difference(function, x, step=1e-3):
    near, far = (function(x + h) - function(x - h) for h in (step, 2 * step))
    return (8 * near - far) / (12 * step)


@pytest.mark.parametrize("primitive", SMOOTH, ids=lambda p: p.name)
def test_primitive(primitive):
    variables = [X, Y][: primitive.function.nin]
    point = [{primitives.ARCCOSH: 1.7, primitives.NDTRI_EXP: -0.4}.get(primitive, 0.4), 1.3][: len(variables)]
    for place, variable in enumerate(variables):
        slope = Program([derivative(primitive(*variables), variable)], variables).first(*point)
        expected = difference(lambda x, i=place: primitive(*point[:i], x, *point[i + 1 :]), point[place])
        assert slope == pytest.approx(expected, rel=1e-8, abs=1e-12)


@pytest.mark.parametrize("point", [-0.2, 0.7])
@pytest.mark.parametrize("name", COMPOSITES)
def test_composite(name, point):
    function = COMPOSITES[name]
    with np.errstate(all="ignore"):
        slope = Program([derivative(function(X), X)], [X]).first(point)
        expected = difference(function, np.float64(point))
    assert slope.shape == np.shape(expected)
    np.testing.assert_allclose(slope, expected, rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize("point", [-30.0, -2.0, 9.0])
def test_far_tail(point):
    with mpmath.workdps(60):
        expected = float(mpmath.npdf(point) / mpmath.ncdf(point))
    slope = Program([derivative(special.log_ndtr(X), X)], [X]).first(point)
    assert slope == pytest.approx(expected, rel=1e-12)


def test_powers_at_zero():
    assert Program([derivative(X ** np.arange(3), X)], [X]).first(0.0).tolist() == [0, 1, 0]


def test_constant():
    assert derivative(Y * ROWS, X).tolist() == [0, 0, 0]


def test_unknown_functions_have_none():
    assert derivative(special.i0(X), X) is None
    assert derivative(implicit("own", np.cos, X), X) is None
