import inspect

import numpy as np
import pytest
from hypothesis import given

import measurekit as mk
from measurekit import testing
from tests.strategies import PROBES, described_sets

sets = testing.sets()


@given(described_sets)
def test_membership_agrees_with_brute_force(described):
    assert described.region.contains(PROBES).tolist() == [described.has(x) for x in PROBES]


@given(sets, sets)
def test_de_morgan(a, b):
    assert ~(a | b) == ~a & ~b


@given(sets, sets, sets)
def test_intersection_distributes_over_union(a, b, c):
    assert a & (b | c) == (a & b) | (a & c)


@given(sets)
def test_a_set_and_its_complement_fill_the_line(a):
    assert a | ~a == mk.Reals


@given(sets)
def test_the_text_rebuilds_the_set(a):
    assert eval(repr(a), dict(inspect.getmembers(mk), inf=np.inf)) == a


def test_touching_intervals_join():
    assert (mk.Interval(0, 1, "left") | mk.Interval(1, 2)).intervals == [(0, 2)]


def test_no_set_holds_nan_or_infinity():
    assert not mk.Reals.contains([np.nan, np.inf, -np.inf]).any()


def test_array_ends_make_a_batch():
    assert (~mk.Interval([0, 2], 3)).contains(1).tolist() == [False, True]


def test_labels():
    assert mk.Points(["a", "b"]) - mk.Points(["b"]) == mk.Points(["a"])


def test_reversed_ends_are_refused():
    with pytest.raises(mk.InvalidParameterError, match="lo <= hi"):
        mk.Interval(1, 0)
