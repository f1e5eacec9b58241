from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from measurekit.numerics.lookup.tables import tabulated

SIZE = 100_000
LINE, HALF_LINE, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)
RNG = np.random.default_rng(0)
UNIFORM, NORMAL = np.sort(RNG.random(SIZE)), np.sort(RNG.normal(size=SIZE))


def mixture_cdf(x):
    return 0.3 * special.ndtr(2 * (x + 10)) + 0.5 * special.ndtr(x) + 0.2 * special.ndtr(10 * (x - 7))


# A rising function, sorted queries, its domain, and the share of queries that may take the exact route.
CASES = {
    "normal cdf": (special.ndtr, NORMAL, LINE, 0.03),
    "normal cdf, wide grid": (special.ndtr, np.linspace(-40, 40, SIZE), LINE, 0.5),
    "normal cdf, far from 0": (lambda x: special.ndtr(x - 1e8), NORMAL + 1e8, LINE, 0.03),
    "normal logcdf": (special.log_ndtr, np.linspace(-40, 6, SIZE), LINE, 0.05),
    "normal quantile": (special.ndtri, UNIFORM, UNIT, 0.03),
    "zero inside a band": (lambda p: special.ndtri(p) + 1, UNIFORM, UNIT, 0.03),
    "heavy tails": (lambda x: np.arctan2(1, -x), np.tan(np.pi * (UNIFORM - 0.5)), LINE, 0.04),
    "gamma cdf": (partial(special.gammainc, 0.5), NORMAL[SIZE // 2 :].repeat(2) ** 2, HALF_LINE, 0.04),
    "gamma quantile": (partial(special.gammaincinv, 2.5), UNIFORM, UNIT, 0.03),
    "beta cdf": (partial(special.betainc, 0.5, 0.5), np.sin(UNIFORM * np.pi / 2) ** 2, UNIT, 0.05),
    "sharp end": (lambda x: x**0.001, UNIFORM, UNIT, 0.03),
    "upper end only": (lambda x: -np.sqrt(2 - x), 2 + np.log(UNIFORM), (-np.inf, 2), 0.03),
    "past both ends": (lambda x: np.sqrt((x - 0.3) / (1.7 - x)), 2 * UNIFORM, (0.3, 1.7), 0.35),
    "mixture": (mixture_cdf, np.linspace(-13, 9, SIZE), LINE, 0.15),
    "jump and kinks": (lambda x: special.ndtr(x) + (x >= 0.37) + np.clip(x, 1, 1.3), NORMAL, LINE, 0.04),
    "all equal": (special.ndtr, np.full(SIZE, 0.3), LINE, 0.001),
    "all at an end": (special.ndtri, np.zeros(SIZE), UNIT, 1),
    "staircase": (np.floor, 1e6 * UNIFORM, HALF_LINE, 1.1),
    "every magnitude": (np.sqrt, np.logspace(-320, 308, SIZE), HALF_LINE, 1.1),
}
cases = pytest.mark.parametrize(("function", "x", "domain", "share"), CASES.values(), ids=CASES)


def checked(function, x, domain, exact=None):
    with np.errstate(all="ignore"):
        result = tabulated(function, x, *domain, cost=400)
        np.testing.assert_allclose(result, (exact or function)(x), rtol=2e-13, atol=0, strict=True)
    return result


@cases
def test_agrees_with_the_function_in_few_exact_values(function, x, domain, share):
    sizes = []
    checked(lambda x: sizes.append(x.size) or function(x), x, domain, exact=function)
    assert sum(sizes) <= share * x.size


@cases
def test_stays_monotone(function, x, domain, share):
    result = checked(function, x, domain)
    result = result[np.isfinite(result)]
    assert (result[1:] >= result[:-1]).all()


def test_a_cdf_neither_turns_back_nor_overshoots_as_it_flattens():
    result = checked(special.ndtr, np.linspace(5, 10, SIZE), LINE)
    assert (np.diff(result) >= 0).all() and result.max() == 1


@given(st.floats(-2, 2), st.floats(-14, 0), st.integers(0, 3))
def test_a_break_of_any_size_and_order_is_noticed(place, log_size, order):
    checked(lambda x: special.ndtr(x) + 10**log_size * (x > place) * (x - place) ** order, NORMAL, LINE)


@pytest.mark.parametrize("noise", [1e-14, 5e-14, 2e-13, 1e-12, 1e-9])
def test_noise_is_tolerated_or_left_to_the_function(noise):
    checked(lambda x: special.ndtr(x) * (1 + noise * np.sin(1e15 * x)), NORMAL, LINE)


@pytest.mark.parametrize("function_and_domain", [(special.ndtr, LINE), (special.ndtri, UNIT)])
@pytest.mark.parametrize("rows", [20, 4])
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_special_values_in_any_layout(function_and_domain, rows, axes):
    x = np.random.default_rng(1).random((rows, 50, 100))
    x[1, 2, :9] = [np.nan, np.inf, -np.inf, 0, -0.0, 1, -0.25, 1.25, 5e-324]
    x.flags.writeable = False
    function, domain = function_and_domain
    checked(function, x.transpose(axes), domain)


@pytest.mark.parametrize("x", [0.3, [], [0.1, 0.2], NORMAL[:1000]])
def test_small_input_takes_the_exact_route(x):
    np.testing.assert_array_equal(tabulated(special.ndtr, x, *LINE), special.ndtr(x))
