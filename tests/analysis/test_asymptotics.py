import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special as sp

from measurekit.analysis.asymptotics import limit
from measurekit.expr import Variable, implicit, twin

x = Variable("x")
inf = math.inf


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


LIMITS = [
    (3.0, 0, 1, 3),
    (np.sin(x) / x, 0, 1, 1),
    (x * np.log(x), 0, 1, 0),
    (x**x, 0, 1, 1),
    (1 / x, 0, -1, -inf),
    ((1 - np.cos(x)) / x**2, 0, -1, 0.5),
    ((np.tan(x) - x) / x**3, 0, 1, 1 / 3),
    (np.tan(x), math.pi / 2, -1, inf),
    ((1 + 2 / x) ** x, inf, -1, math.exp(2)),
    (np.sqrt(x**2 + x) - x, inf, -1, 0.5),
    (np.sqrt(x**2 + x) + x, -inf, 1, -0.5),
    ((x**2 - 2) / (x - math.sqrt(2)), math.sqrt(2), 1, 2 * math.sqrt(2)),
    (x**0.1 * x**0.2 - x**0.3, inf, -1, 0),
    (x**100 * np.exp(-(x**0.01)), inf, -1, 0),
    (np.exp(x + np.exp(-x)) - np.exp(x), inf, -1, 1),
    (np.exp(np.exp(x)) / np.exp(x**9), inf, -1, inf),
    (np.exp(-x) / np.exp(-(x**2)), inf, -1, inf),
    (np.sin(x) / x, inf, -1, 0),
    (x * (2 + np.sin(x)), inf, -1, inf),
    (np.floor(x) / x, inf, -1, 1),
    (np.floor(3 * x), 1 / 3, -1, 0),
    (np.floor(3 * x), 1 / 3, 1, 1),
    (np.abs(x) / x, 0, -1, -1),
    (np.where((x > 0) & (x < 1), x + 1, np.log(-x)), 0, 1, 1),
    (np.maximum(x, x**2) / x, 0, 1, 1),
    (x > 1, 1, 1, 1),
    (sp.gammaln(x + 0.5) - sp.gammaln(x) - np.log(x) / 2, inf, -1, 0),
    (sp.gammaln(x) + np.log(x), 0, 1, 0),
    (sp.gamma(x) * (x + 1), -1, 1, -1),
    (sp.gamma(x + 1) / (x**x * np.exp(-x) * x**0.5), inf, -1, math.sqrt(math.tau)),
    (x * (sp.digamma(x) - np.log(x)), inf, -1, -0.5),
    (x * sp.digamma(x), 0, 1, -1),
    (sp.ndtr(-x) * x * np.exp(x**2 / 2), inf, -1, 1 / math.sqrt(math.tau)),
    (sp.log_ndtr(x) / sp.ndtr(-x), inf, -1, -1),
    (sp.ndtri(x) ** 2 / np.log(x), 0, 1, -2),
    (sp.erf(x), -inf, 1, -1),
    ((1 - sp.expit(x)) * np.exp(x), inf, -1, 1),
    (sp.log_expit(x) - x, -inf, 1, 0),
    (np.logaddexp(x, x + 1) - x, inf, -1, math.log(1 + math.e)),
    ((1 - np.tanh(x)) * np.exp(2 * x), inf, -1, 2),
    (x * (math.pi / 2 - np.arctan(x)), inf, -1, 1),
    (np.arccos(x) / np.sqrt(1 - x), 1, -1, math.sqrt(2)),
    (np.arcsin(x), -1, 1, -math.pi / 2),
    (np.arcsinh(x) + np.log(-x), -inf, 1, -math.log(2)),
    (sp.xlogy(x, x), 0, 1, 0),
    (np.sum(np.array([1.0, 2.0]) * np.sin(x * np.array([3.0, 4.0]))) / x, 0, 1, 11),
    (twin(implicit("opaque", np.exp, x), np.exp(x)), -inf, 1, 0),
]


@pytest.mark.parametrize(("value", "point", "side", "expected"), LIMITS, ids=lambda v: str(v)[:40])
def test_known_limits(value, point, side, expected):
    assert limit(value, x, point, side) == pytest.approx(expected, rel=1e-13, abs=1e-14)


@pytest.mark.parametrize(
    "value",
    [
        np.sin(x),
        x * (1 + np.sin(x)),
        x % 1,
        np.log(-x),
        sp.i0(x),
        x + Variable("other"),
        (np.exp(1 / x) - sum(x**-n / math.factorial(n) for n in range(12))) * x**12,
    ],
    ids=lambda v: str(v)[:40],
)
def test_no_limit_or_too_much_cancellation_is_unknown(value):
    assert limit(value, x, inf, -1) is None


SMOOTH = [np.exp, np.sin, np.tanh, np.arctan, np.log1p, sp.ndtr, sp.log_ndtr, sp.expit, sp.gammaln, np.cbrt]


@given(st.sampled_from(SMOOTH), st.floats(0.1, 3), st.sampled_from([1, -1]))
def test_a_difference_quotient_tends_to_the_slope(function, point, side):
    slope = (function(point + 1e-6) - function(point - 1e-6)) / 2e-6
    quotient = (function(x) - function(point)) / (x - point)
    assert limit(quotient, x, point, side) == pytest.approx(slope, rel=1e-7, abs=1e-8)
