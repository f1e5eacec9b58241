import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import exp, floor, inf, log, pi, sin, sqrt
from scipy import special

from measurekit.analysis.branches import branches, monotone_pieces, where_true
from measurekit.errors import UnsupportedError
from measurekit.expr import Program, Variable

X = Variable("x")
ROWS = np.array([1.0, 2.0, 5.0])
ROOT_2 = math.sqrt(2)
GRID = np.linspace(-4, 4, 801) + 1e-4 * ROOT_2

_leaves = st.builds(lambda a, b: a * X + b, st.sampled_from([-2, -1, 0.5, 1]), st.integers(-2, 2))
PIECEWISE = st.recursive(
    _leaves,
    lambda inner: st.one_of(
        st.builds(lambda f, a: f(a), st.sampled_from([np.abs, np.sign, np.square, floor]), inner),
        st.builds(lambda f, a, b: f(a, b), st.sampled_from([np.add, np.multiply, np.maximum]), inner, inner),
        st.builds(lambda a, b, c: np.where(a < 1, b, c), inner, inner, inner),
    ),
    max_leaves=4,
)


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def evaluate(value, points):
    return Program([value], [X]).first(points)


def spelt(cuts, at, between):
    """The set as (lo, hi, brackets), a lone point having lo == hi."""
    ends, closed = [-inf, *cuts, inf], [False, *at, False]
    parts = [
        (ends[i], ends[i + 1], "(["[int(closed[i])] + ")]"[int(closed[i + 1])])
        for i in np.flatnonzero(between)
    ]
    return sorted(parts + [(cut, cut, "[]") for cut in cuts[at & ~between[:-1] & ~between[1:]]])


@given(PIECEWISE)
def test_branches_equal_the_value(value):
    for branch in branches(value, X, -4, 4):
        inside = GRID[(branch.lo < GRID) & (branch.hi > GRID)]
        np.testing.assert_allclose(evaluate(branch.value, inside), evaluate(value, inside), rtol=1e-12)


@given(PIECEWISE)
def test_pieces_move_in_their_direction(value):
    for piece in monotone_pieces(value, X, -4, 4):
        inside = GRID[(piece.lo < GRID) & (piece.hi > GRID)]
        steps = np.diff(evaluate(value, inside))
        assert np.all(np.sign(steps) == piece.direction) or np.all(np.abs(steps) < 1e-13)


@given(PIECEWISE, st.integers(-2, 2))
def test_where_true_agrees_with_evaluation(value, level):
    cuts, at, between = where_true(value <= level, X, -5, 5)
    assert np.array_equal(between[np.searchsorted(cuts, GRID)], evaluate(value <= level, GRID))
    is_exact = cuts * 8 % 1 == 0
    assert np.array_equal(at[is_exact], evaluate(value <= level, cuts[is_exact]))


def test_constant_branches_are_numbers():
    found = branches(np.where((X > 0) & (X < 2), floor(X), -inf), X, -inf, inf)
    assert found == [(-inf, 0, -inf), (0, 1, 0), (1, 2, 1), (2, inf, -inf)]


def test_equal_neighbours_merge():
    first, second = branches(np.where((X > 0) | (X > 1), exp(X), 0), X, -inf, inf)
    assert first == (-inf, 0, 0) and second.value is exp(X)


@pytest.mark.parametrize("value", [floor(X), np.sum(np.abs(ROWS - X)), np.abs(sin(X))], ids=str)
def test_unresolved_switches_stay(value):
    (only,) = branches(value, X, -inf, inf)
    assert only.value is value


@pytest.mark.parametrize(
    ("value", "cuts", "directions"),
    [
        (X**3, [], [1]),
        (X**3 - 3 * X, [-1, 1], [1, -1, 1]),
        (1 / X, [0], [-1, -1]),
        (log(X), [0], [None, 1]),
        (log(X / (1 - X)), [0, 1], [None, 1, None]),
        (sqrt(1 - X**2), [-1, 0, 1], [None, 1, -1, None]),
        (np.clip(X, 0, 1), [0, 1], [0, 1, 0]),
        (X**2 * exp(-(X**2)), [-1, 0, 1], [1, -1, 1, -1]),
        (X / sqrt(1 + X**2), [], [1]),
        (X + sqrt(1 + X**2), [], [1]),
        (exp(X) / (1 + exp(X)), [], [1]),
        (X + sin(X), [], [1]),
        (X - X, [], [0]),
        (np.clip(X, 0, 2) % 1, [0, 1, 2], [0, 1, 1, 0]),
        (np.sum(np.abs(ROWS - X)), [1, 2, 5], [-1, -1, 1, 1]),
    ],
    ids=str,
)
def test_monotone_pieces(value, cuts, directions):
    pieces = monotone_pieces(value, X, -inf, inf)
    assert [piece.hi for piece in pieces[:-1]] == cuts
    assert [piece.direction for piece in pieces] == directions


@pytest.mark.parametrize("value", [sin(X), floor(X), special.j0(X)], ids=str)
def test_monotone_pieces_refused(value):
    with pytest.raises(UnsupportedError):
        monotone_pieces(value, X, -inf, inf)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ((X > 0) & (X**2 < 4), [(0, 2, "()")]),
        (X == 3, [(3, 3, "[]")]),
        (X != 3, [(-inf, 3, "()"), (3, inf, "()")]),
        (X**2 <= 2, [(-ROOT_2, ROOT_2, "[]")]),
        (X**2 < 2, [(-ROOT_2, ROOT_2, "()")]),
        ((X**2 == 2) & (X**2 >= 2) & (X > 0), [(ROOT_2, ROOT_2, "[]")]),
        ((X > 1) & (X <= 1 + 2.0**-52), [(1, 1 + 2.0**-52, "(]")]),
        (floor(X) == 2, [(2, 3, "[)")]),
        (floor(X) == 1e9, [(1e9, 1e9 + 1, "[)")]),
        (np.ceil(X) <= 2, [(-inf, 2, "(]")]),
        (np.rint(X) == 3, [(2.5, 3.5, "()")]),
        (sqrt(X) < 2, [(0, 4, "[)")]),
        (~(sqrt(X) >= 2), [(-inf, 4, "()")]),
        (exp(-(X**2)) > 0, [(-inf, inf, "()")]),
        (np.abs(X) == X, [(0, inf, "[)")]),
        (np.all(X > ROWS), [(5, inf, "()")]),
        ((sin(X) >= 0) & (X > 1) & (X < 7), [(1, pi, "(]"), (2 * pi, 7, "[)")]),
        (False, []),
    ],
    ids=str,
)
def test_where_true(condition, expected):
    assert spelt(*where_true(condition, X, -inf, inf)) == expected


def test_where_true_stays_in_the_range():
    assert spelt(*where_true(X > 1, X, 0, 5)) == [(1, 5, "(]")]
    assert spelt(*where_true(X > 0, X, 1, 1)) == [(1, 1, "[]")]


@pytest.mark.parametrize("condition", [sin(X) > 0, X % 2 == 0], ids=str)
def test_infinitely_many_cells_are_refused(condition):
    with pytest.raises(UnsupportedError):
        where_true(condition, X, -inf, inf)
