import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special as sp

from measurekit.analysis.tails import converges
from measurekit.expr import Variable, log_of

x = Variable("x")
inf = math.inf
log = np.log
LOGNORMAL = -(log(x) ** 2) / 2 - log(x)


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(
    ("log_density", "point", "side", "expected"),
    [
        (0.0, inf, -1, False),
        (0.0, 0, 1, True),
        (-log(x), inf, -1, False),
        (-log(x), 0, 1, False),
        (log_of(1 / (x * log(x))), inf, -1, False),
        (log_of(1 / (x * log(x) ** 2)), inf, -1, True),
        (log_of(1 / (x * log(x) ** 2)), 0, 1, True),
        (log_of(x**-1.001), inf, -1, True),
        (log_of(x ** -(1 + 1e-12)), inf, -1, True),
        (-log(x) - np.sqrt(log(x)), inf, -1, True),
        (-1.5 * np.log1p(x**2 / 2) + log_of(x**2), -inf, 1, False),
        (LOGNORMAL + 0.001 * x, inf, -1, False),
        (LOGNORMAL + 50 * log(x), inf, -1, True),
        (-0.5 * (x / 3) ** 2 + x**2 / 18, inf, -1, False),
        (x * log(3) - sp.gammaln(x + 1) + 5 * log(x), inf, -1, True),
        (sp.betaln(x + 1.3, 2.0) + log(x), inf, -1, False),
        (sp.betaln(x + 1.3, 2.1) + log(x), inf, -1, True),
        (log_of(x**-1 * (1 - x) ** 6), 0, 1, False),
        (log_of(x**-1 * (1 - x) ** 6), 1, -1, True),
        (-log(np.abs(x**2 - 2)), math.sqrt(2), 1, False),
        (-x - np.exp(-x), -inf, 1, True),
        (1000 - x - np.exp(1000 - x), inf, -1, True),
        (sp.log_ndtr(x) + x**2 / 2, -inf, 1, False),
        (sp.log_ndtr(x) + sp.log_expit(-x), inf, -1, True),
        (np.logaddexp(-((x - 100) ** 2), -np.log1p(x**2)) + log(x), inf, -1, False),
        (log(2 + np.sin(x)) - log(x), inf, -1, False),
        (log_of(np.sin(x) ** 2 / x**2), inf, -1, True),
        (log_of(np.sin(x) ** 2 / x), inf, -1, None),
        (np.where(x % 2 == 0, -x, -inf), inf, -1, True),
        (np.where(x > 0, -log(x), -inf), 0, -1, True),
        (np.floor(x) * log(0.5), inf, -1, True),
        (-np.sum(np.log1p((x - np.arange(3.0)) ** 2)) + 5 * log(x), inf, -1, False),
        (-np.sum(np.log1p((x - np.arange(3000.0)) ** 2)), inf, -1, None),
    ],
    ids=lambda v: str(v)[:40],
)
def test_known_tails(log_density, point, side, expected):
    assert converges(log_density, x, point, side) is expected


@given(st.floats(0.1, 1000), st.floats(0.1, 50), st.sampled_from([-1e-6, 0.0, 1e-6]))
def test_a_beta_prime_has_moments_just_below_its_second_shape(a, b, excess):
    log_density = (a - 1) * log(x) - (a + b) * np.log1p(x) + (b + excess) * log(x)
    assert converges(log_density, x, inf, -1) is (excess < 0)


@given(st.floats(-3, 1), st.floats(-3, 1))
def test_inversion_swaps_zero_and_infinity(a, b):
    def log_density(y):
        return a * log(y) + b * log(log(y))

    far = converges(log_density(x), x, inf, -1)
    assert far is not None
    assert converges(log_density(1 / x) - 2 * log(x), x, 0, 1) is far
