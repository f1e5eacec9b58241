import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import inf
from numpy.testing import assert_array_equal
from scipy import special

from measurekit.numerics.roots import first_reaching
from tests.numerics.counting import Counted


@pytest.fixture(autouse=True, scope="module")
def quiet():
    with np.errstate(all="ignore"):
        yield


floats = st.floats(allow_nan=False)


@given(floats, st.none() | floats)
def test_finds_any_jump_exactly_in_bounded_calls(place, guess):
    f = Counted(lambda x: np.where(x >= place, 1.0, -inf))
    assert first_reaching(f, 0, -inf, inf, guess=guess) == place
    assert f.calls <= 75


@given(floats)
def test_finds_the_least_whole_number(target):
    assert first_reaching(lambda k: k, target, -inf, inf, integer=True) == np.ceil(target)


@pytest.mark.parametrize(("f", "target", "lo", "hi"), [(special.ndtr, 0.9, -inf, inf), (np.exp, 7, 0, 5)])
def test_smooth_functions_take_few_calls(f, target, lo, hi):
    counted = Counted(f)
    x = first_reaching(counted, target, lo, hi)
    assert f(np.nextafter(x, -inf)) < target <= f(x)
    assert counted.calls <= 15


def test_a_guess_saves_calls():
    plain, guided = Counted(np.sqrt), Counted(np.sqrt)
    assert first_reaching(plain, 1e50, 0, inf) == first_reaching(guided, 1e50, 0, inf, guess=1.01e100)
    assert guided.calls <= 12 < plain.calls


def test_ends_and_nan():
    assert_array_equal(first_reaching(np.floor, [-inf, 0, 2, 9, np.nan], 0.5, 4), [0.5, 0.5, 2, 4, np.nan])


def test_calls_have_the_full_shape():
    slope = np.array([1.0, 2.0, 4.0])
    f = Counted(lambda x: slope * x)
    assert_array_equal(first_reaching(f, [[1], [-3]], np.full(3, -inf), inf), [[1], [-3]] / slope)
    assert set(f.shapes) == {(2, 3)}
