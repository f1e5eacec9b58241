import numpy as np
import pytest
from scipy import special

from measurekit.analysis.solve import affine_in, invert
from measurekit.expr import Variable, primitives, substitute

X, T = Variable("x"), Variable("t", lo=0)
NEGATIVE = Variable("m", hi=0)
ROWS = np.array([1.0, -2.0, 5.0])


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(
    "value",
    [
        T * (X + 1) - X / 2,
        np.exp(T),
        np.sum(ROWS * (X - T)),
        ROWS @ np.stack([X, T, 1.0]),
        np.cumsum(ROWS - X)[1:],
        np.where(T > 1, X, 2 * X + 1),
    ],
    ids=str,
)
def test_affine(value):
    intercept, slope = (substitute(part, {T: 0.7}) for part in affine_in(value, X))
    np.testing.assert_allclose(intercept + slope * 1.9, substitute(value, {X: 1.9, T: 0.7}), rtol=1e-14)


@pytest.mark.parametrize("value", [X * X, 1 / X, np.abs(X), np.where(X > 0, X, 0), np.max(ROWS * X)], ids=str)
def test_not_affine(value):
    assert affine_in(value, X) is None


@pytest.mark.parametrize(
    "primitive", [p for p in primitives.BY_UFUNC.values() if p.direction], ids=lambda p: p.name
)
def test_every_monotone_primitive_inverts(primitive):
    point = 1.6 if primitive is primitives.ARCCOSH else -0.6 if primitive is primitives.NDTRI_EXP else 0.6
    assert invert(primitive(X), X, primitive(point)) == pytest.approx(point, rel=1e-14)


@pytest.mark.parametrize(
    ("value", "variable", "point"),
    [
        (np.exp(2 * X + X / 3 + T), X, -0.4),
        (special.expit(ROWS * X), X, 0.3),
        (X**3, X, -2.0),
        (X**5, X, -2.0),
        (2.0**X, X, 3.0),
        (np.logaddexp(X, 1), X, 0.5),
        (3 / T**2, T, 0.7),
        (NEGATIVE**2, NEGATIVE, -3.0),
        (np.abs(NEGATIVE), NEGATIVE, -3.0),
        (np.sqrt(X), X, 2.0),
    ],
    ids=str,
)
def test_invert(value, variable, point):
    target = substitute(value, {variable: point})
    np.testing.assert_allclose(substitute(invert(value, variable, target), {T: 0.7}), point, rtol=1e-14)


@pytest.mark.parametrize(
    "value", [X**2, np.abs(X), 1 / X, np.sin(X), X + np.exp(X), 0 * X, X - X, T], ids=str
)
def test_no_inverse(value):
    assert invert(value, X, 1.0) is None
