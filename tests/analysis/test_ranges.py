import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from measurekit.analysis.ranges import bounds, decide
from measurekit.expr import Program, Variable, primitives

X, Y = Variable("x"), Variable("y")
POSITIVE, UNIT = Variable("t", lo=0), Variable("u", lo=0, hi=1)
COUNT = Variable("n", lo=0, integer=True)
ROWS = np.array([1.0, -2.0, 5.0])
ENDS = np.array([-np.inf, -1e200, -7, -2, -1, -0.3, 0, 1e-200, 0.4, 1, 1.3, 2, 4, 900, np.inf])
VALUES = {
    p.name: p(*[X, Y][: getattr(p.function, "nin", 1)])
    for p in primitives.BY_UFUNC.values()
    if p is not primitives.WHERE
} | {
    "where": np.where(X > 0, np.log(X), Y),
    "powers": X ** np.array([-3, -2, -0.5, 0, 0.5, 2, 3]),
    "even powers": X ** np.array([2, 4]),
    "odd power": X**3,
    "fourth power": X**4,
    "sum": np.sum((ROWS - X) ** 2 * Y),
    "product": np.prod(ROWS + X),
    "cumulative": np.cumsum(np.stack([X, 2.0, Y])),
    "extremes": np.max(ROWS * X) - np.logaddexp.reduce(ROWS * Y),
    "all": np.all(ROWS < X),
    "take": np.choose(np.floor(X), [1.0, Y, -3.0]),
    "matmul": np.outer([1.0, -2.0, 4.0], [1.0, -1.0]) @ np.stack([X, Y]),
    "opaque": special.i0(X),
}


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("name", VALUES)
def test_bounds_hold_the_values(name):
    rng = np.random.default_rng(0)
    ends = np.sort(rng.choice(ENDS, (2, 2, 400)), axis=1)
    lo, hi = bounds(VALUES[name], {X: tuple(ends[0]), Y: tuple(ends[1])})
    points = np.clip(rng.standard_cauchy((2, 30, 400)), ends[:, :1], ends[:, 1:])
    values = Program([VALUES[name]], [X, Y]).first(*points)
    # At a pole itself NumPy picks one of the two infinities.
    is_judged = np.isfinite(values) & np.isfinite(points).all(axis=0).reshape(30, 400, *[1] * (lo.ndim - 1))
    # A stable form is bounded through its textbook spelling, which rounds differently.
    margin = 1e-13 * np.abs(values) if name in ("betaln", "xlog1py") else 0
    assert np.all((lo <= values + margin) & (values - margin <= hi) | ~is_judged)


@given(st.floats(-50, 50), st.floats(0, 50))
def test_bounds_of_a_single_use_are_tight(lo, width):
    values = np.cosh(np.append(np.linspace(lo, lo + width, 9), np.clip(0, lo, lo + width)))
    assert bounds(np.cosh(X), {X: (lo, lo + width)}) == (values.min(), values.max())


def test_bounds_default_to_the_variables_own():
    assert bounds(2 * UNIT + 1 / (1 + POSITIVE)) == (0, 3)
    assert bounds(X % 2) == (0, 2)
    assert bounds(3.0) == (3, 3)
    assert bounds(special.i0(UNIT)) == (-np.inf, np.inf)
    assert bounds(COUNT, {COUNT: (0.5, 3.5)}) == (1, 3)


def test_bounds_of_a_vector_variable():
    v = Variable("v", (3,), lo=0, hi=1)
    assert bounds(ROWS @ v) == (-2, 6)
    assert np.array_equal(bounds(v, {v: (ROWS, ROWS + 1)}), [ROWS, ROWS + 1])


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        (POSITIVE > 0, True),
        (POSITIVE <= 0, False),
        (1 / X**2 > 0, True),
        (np.exp(X) > 0, True),
        (UNIT * (1 - UNIT) > 0, True),
        (special.expit(X) < 1, True),
        (np.abs(X - Y) > 0, True),
        (np.isfinite(X), True),
        (POSITIVE * np.abs(ROWS) > 0, True),
        (POSITIVE * ROWS > 0, False),
        (X == Y, False),
        (X <= X, True),
        (X > 0, None),
        (COUNT > 0, None),
        (COUNT >= 0, True),
        (COUNT * POSITIVE > 0, None),
        (np.maximum(X, 0) > 0, None),
        (np.floor(UNIT) == 1, None),
        (np.log(X) < np.inf, None),
        (np.sqrt(-1 - POSITIVE) >= 0, False),
        (special.expit(50 + UNIT) > 1, None),
        (True, True),
    ],
    ids=str,
)
def test_decide(condition, verdict):
    assert decide(condition) is verdict


def test_a_variable_against_a_number():
    assert decide(X <= 0) is None
    assert decide(UNIT > 0.5) is None
    assert decide(UNIT < 1) is True
    assert decide(Variable("n", lo=0.2, integer=True) > 0.5) is True
