import numpy as np
import pytest
from numpy import inf, log
from numpy.testing import assert_allclose
from scipy import special

from measurekit.errors import NotConvergedError
from measurekit.numerics.quadrature.integral import diverges, integral, log_window


@pytest.fixture(autouse=True, scope="module")
def quiet():
    with np.errstate(all="ignore"):
        yield


def weighted(f, log_weight, lo, hi, discrete=False):
    result = integral(lambda x: log(abs(f(x))) + log_weight(x), lambda x: np.sign(f(x)), lo, hi, (), discrete)
    return result.value * np.exp(result.log_scale)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((np.cos, lambda x: -x * x / 2, -inf, inf), np.sqrt(2 * np.pi / np.e)),
        ((lambda x: np.cos(30 * x), np.negative, 0, inf), 1 / 901),
        ((lambda x: np.sign(x - 0.7), np.negative, 0, inf), 2 * np.exp(-0.7) - 1),
        ((lambda x: 3 - x, lambda x: -2.1 * log(x), 1, inf), 3 / 1.1 - 10),
        ((log, lambda x: -0.5 * log(x), 0, 1), -4),
        ((np.zeros_like, np.negative, 0, inf), 0),
        ((lambda k: (-1.0) ** k, lambda k: -special.gammaln(k + 1), 0, inf, True), np.exp(-1)),
        (
            (lambda k: 1e6 - k, lambda k: -2.5 * log(k), 1, inf, True),
            1e6 * special.zeta(2.5) - special.zeta(1.5),
        ),
    ],
)
def test_signed_integrals(arguments, expected):
    assert_allclose(weighted(*arguments), expected, rtol=1e-10)


def test_refuses_endless_oscillation():
    with pytest.raises(NotConvergedError):
        weighted(np.cos, lambda x: -np.log1p(x * x), 0, inf)


@pytest.mark.parametrize(
    ("log_f", "end", "inner", "expected"),
    [
        (lambda x: -log(x), inf, 1, True),
        (lambda x: -log(x), 0, 1, True),
        (lambda x: x - log(1 - x), 1, 0, True),
        (lambda x: log(x) - np.log1p(x * x), inf, 0, True),
        (lambda x: 1 / x, 0, 1, True),
        (np.zeros_like, -inf, 0, True),
        (np.zeros_like, 2, 0, False),
        (lambda x: -1.001 * log(x), inf, 1, False),
        (lambda x: -0.99 * log(1 - x), 1, 0, False),
        (lambda x: -x * x, -inf, 0, False),
        (lambda x: -np.exp(x), inf, 0, False),
        (lambda x: np.where(x < 1e6, 0, -inf), inf, 0, False),
        (lambda x: -log(x * log(x)), inf, 3, None),
    ],
)
def test_diverges(log_f, end, inner, expected):
    assert diverges(log_f, end, inner) is expected


def test_only_an_endless_sum_can_diverge():
    assert diverges(lambda k: -log(k), inf, 1, discrete=True) is True
    assert diverges(lambda k: -log(k), 0, 5, discrete=True) is False


def test_log_window_broadcasts_against_batched_parameters():
    rate, a, b = np.array([1.0, 50.0]), np.zeros(2), np.array([[1e-20], [1e-2], [0]])
    assert_allclose(log_window(lambda x: log(rate) - rate * x, a, b), log(-np.expm1(-rate * b)), rtol=1e-14)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("start", [23.6, *np.linspace(0.7, 31, 12)])
def test_nan_that_hides_mass_is_refused(start, side):
    def log_abs(t):
        return np.where(side * t < start, 30 * side * t - t * t / 2, np.nan)

    with pytest.raises(NotConvergedError):
        integral(log_abs, np.ones_like, -inf, inf)


def test_nan_past_all_the_mass_is_harmless():
    result = integral(lambda t: np.where(t < 23.6, -t * t / 2, np.nan), np.ones_like, -inf, inf)
    assert_allclose(result.value * np.exp(result.log_scale), np.sqrt(2 * np.pi), rtol=1e-10)
