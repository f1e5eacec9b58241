"""Traced evaluation equals NumPy's, at one point and at many."""

import numpy as np
import pytest
from scipy import special

from measurekit.expr import Program, Variable, elements, primitives, substitute
from measurekit.expr.spellings import SPELLINGS

RNG = np.random.default_rng(0)
MATRIX, TABLE = RNG.normal(size=(4, 3)), np.array([2.0, -1.0, 7.0])
NUMBERS = np.array([-2.5, -1.0, -0.3, 0.0, 0.25, 0.5, 1.0, 1.5, 3.0])
UFUNCS = [f for f in (*primitives.BY_UFUNC, *SPELLINGS, special.i0) if isinstance(f, np.ufunc)]
ON_BOOLEANS = (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert)

# Each takes a vector of three and a 3 by 3 matrix.
FUNCTIONS = {
    "index": lambda v, m: v[1] + m[0, 2] + m[-1][1],
    "slices": lambda v, m: m[1:, ::2] * v[:2],
    "fancy index": lambda v, m: v[[2, 0, 0, 1]],
    "mask": lambda v, m: v[np.array([True, False, True])],
    "new axis": lambda v, m: v[:, None] - v,
    "traced index": lambda v, m: v[(v[0] > 0) * 2],
    "negative traced index": lambda v, m: v[(v[0] > 0) * 2 - 2],
    "choose": lambda v, m: np.choose((v > 0) * 1 + (v > 1), TABLE),
    "choose traced": lambda v, m: np.choose((v[0] > 0) * 1, [v[1], 3.0]),
    "choose vectors": lambda v, m: np.choose((v > 0) * 1, [m[0], m[1]]),
    "unpack": lambda v, m: sum(a * b for a, b in zip(v, m[0], strict=True)),
    "reshape": lambda v, m: m.reshape(9, 1) + m.T.ravel(),
    "axes": lambda v, m: np.swapaxes(m, 0, 1) + np.moveaxis(m, 0, 1) + np.transpose(m),
    "broadcast": lambda v, m: np.broadcast_to(v, (2, 3)) + np.broadcast_arrays(v[0], v)[0],
    "squeeze": lambda v, m: np.squeeze(np.expand_dims(v, 0)) + np.atleast_2d(v) + np.atleast_1d(v[0]),
    "take": lambda v, m: np.take(v, [2, 1]) + np.delete(v, 0),
    "repeat": lambda v, m: np.repeat(v, 2) + np.tile(v, 2),
    "flip": lambda v, m: np.flip(m, 0) + np.roll(v, 1) + np.split(v, 3)[1],
    "stack": lambda v, m: np.stack([v, TABLE, m[0]], axis=1),
    "stack scalars": lambda v, m: np.stack([v[0], 1.0, v[2] ** 2]),
    "stack booleans": lambda v, m: np.stack([v[0] > 0, v[1] > 0]).sum(),
    "stack mixed": lambda v, m: np.stack([v[0] > 0, v[1]]) * 2,
    "concatenate": lambda v, m: np.concatenate([v, [1.0]]) + np.append(v, 2) + np.hstack([v[0], v]),
    "rows": lambda v, m: np.vstack([v, m]) + np.column_stack([m, v]).T,
    "like": lambda v, m: np.zeros_like(v) + np.ones_like(m) + np.full_like(v, 2.0) * v,
    "sizes": lambda v, m: v * np.size(m) + np.ndim(m) + np.shape(m)[0] + len(v),
    "where": lambda v, m: np.where(v > 0, m, -1),
    "where on booleans": lambda v, m: np.where(v > 0, m > 0, False),
    "select": lambda v, m: np.select([v > 1, v > 0], [v, 2.0], -1.0),
    "clip": lambda v, m: np.clip(m, -0.5, v + 9) + v.clip(0, None),
    "round": lambda v, m: np.round(v, 1) + v.round(),
    "astype": lambda v, m: (3 * v).astype(int) - (v > 0).astype(float) + v.astype(bool),
    "polyval": lambda v, m: np.polyval(TABLE, v) + np.polyval(v, 0.5),
    "sum": lambda v, m: m.sum() + np.sum(m, axis=0) + np.sum(m, axis=1, keepdims=True),
    "count": lambda v, m: np.sum(v > 0) - np.mean(m > 0),
    "prod": lambda v, m: np.prod(m, axis=0) + v.prod(),
    "extremes": lambda v, m: m.max(axis=0) - np.min(v),
    "all and any": lambda v, m: np.all(m > -1, axis=0) | np.any(v > 1),
    "moments": lambda v, m: m.mean(axis=0) + np.var(v, ddof=1) + m.std(axis=1),
    "ufunc reduce": lambda v, m: np.logaddexp.reduce(m) + np.add.reduce(m, axis=1),
    "cumulative": lambda v, m: np.cumsum(m, axis=0) + np.cumprod(v) + m.cumsum()[:3],
    "cumulative count": lambda v, m: np.cumsum(v > 0),
    "diff": lambda v, m: np.diff(m),
    "matmul": lambda v, m: MATRIX @ v + (MATRIX @ m @ v) + v @ v + v @ MATRIX.T,
    "matmul of booleans": lambda v, m: (m > 0) @ v,
    "batched matmul": lambda v, m: np.stack([m, 2 * m]) @ MATRIX.T,
    "dot": lambda v, m: np.dot(m, v) + v.dot(TABLE) + np.dot(2.0, v),
    "outer": lambda v, m: np.outer(v, TABLE) + np.diag(v) + np.diag(m) + np.trace(m),
    "norm": lambda v, m: np.linalg.norm(v) + np.linalg.norm(m, axis=0),
    "inverse": lambda v, m: np.linalg.inv(m + 5 * np.eye(3)) + np.linalg.solve(m + 5 * np.eye(3), v),
    "cholesky": lambda v, m: np.linalg.cholesky(m @ m.T + np.eye(3)),
    "determinant": lambda v, m: np.linalg.det(m) + np.linalg.slogdet(m)[0] * np.linalg.slogdet(m)[1],
    "operators": lambda v, m: (2 - v) / (3 + abs(v)) + 2**v + v // 0.3 + v % 0.7 + -(+v),
    "logic": lambda v, m: ((v > 0) ^ (m <= 0)) & ~(v == m) | (v != v),
    "reduction of a scalar": lambda v, m: np.sum(v[0]) + np.max(v[1]) + np.all(v[0] > 0),
    "empty sum": lambda v, m: np.sum(v[:0]) + v[0],
}
V, M = Variable("v", (3,)), Variable("m", (3, 3))


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda f: f.__name__)
def test_ufunc(ufunc):
    variables = [Variable("a"), Variable("b")][: ufunc.nin]
    points = np.meshgrid(*[NUMBERS] * ufunc.nin)
    prepare = (lambda a: a > 0) if ufunc in ON_BOOLEANS else (lambda a: a)
    with np.errstate(all="ignore"):
        expected = ufunc(*map(prepare, points))
        found = Program([ufunc(*map(prepare, variables))], variables).first(*points)
    is_real = points[0] > 0 if ufunc in (special.loggamma, special.beta) else ~np.isnan(expected)
    is_real &= points[-1] > 0 if ufunc is special.beta else True
    np.testing.assert_allclose(found[is_real], expected[is_real], rtol=1e-14)


@pytest.mark.parametrize("points", [(), (1,), (5,), (3, 3)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name, points):
    function, rng = FUNCTIONS[name], np.random.default_rng(1)
    v, m = rng.normal(size=(*points, 3)), rng.normal(size=(*points, 3, 3))
    found = Program([function(V, M)], [V, M]).first(v, m)
    for place in np.ndindex(points):
        expected = function(v[place], m[place])
        assert np.shape(found[place]) == np.shape(expected)
        np.testing.assert_allclose(found[place], expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_substitution_and_elements_keep_the_value(name):
    function, rng = FUNCTIONS[name], np.random.default_rng(2)
    v, m = rng.normal(size=3), rng.normal(size=(3, 3))
    traced, expected = function(V, M), function(v, m)
    np.testing.assert_allclose(
        substitute(substitute(traced, {V: v}), {M: m}), expected, rtol=1e-12, atol=1e-14
    )
    entries = Program(elements(traced), [V, M])(v, m)
    np.testing.assert_allclose(entries, np.ravel(expected), rtol=1e-12, atol=1e-14)


def test_points_span_several_blocks():
    x, rows = Variable("x"), np.linspace(0, 1, 700)
    points = np.linspace(-1, 1, 1001)
    found = Program([np.sum((rows - x) ** 2)], [x]).first(points)
    np.testing.assert_allclose(found, ((rows - points[:, None]) ** 2).sum(axis=1), rtol=1e-13)


def test_no_points():
    assert Program([np.sum(V**2), V], [V])(np.empty((0, 3)))[1].shape == (0, 3)


def test_inputs_broadcast():
    a, b = Variable("a"), Variable("b")
    total, constant = Program([a + b, 2.0], [a, b])(NUMBERS[:, None], TABLE)
    assert np.array_equal(total, NUMBERS[:, None] + TABLE)
    assert np.array_equal(constant, np.full((9, 3), 2.0))
