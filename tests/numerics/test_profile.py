import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import inf, log
from numpy.testing import assert_allclose
from scipy import special

from measurekit.errors import NotConvergedError
from measurekit.numerics.quadrature.profile import Profile
from tests.numerics.counting import Counted


@pytest.fixture(autouse=True, scope="module")
def quiet():
    with np.errstate(all="ignore"):
        yield


def normal(x, mean=0.0, sd=1.0):
    return -0.5 * ((x - mean) / sd) ** 2 - log(sd) - 0.5 * log(2 * np.pi)


def assert_logs(actual, expected):
    assert_allclose(actual, expected, rtol=1e-14, atol=1e-10)


TOTALS = {
    "tiny scale": (lambda x: normal(x, 0, 1e-300), -inf, inf, (), 0),
    "huge scale": (lambda x: normal(x, 0, 1e300), -inf, inf, (), 0),
    "narrow peak": (lambda x: normal(x, 1e4, 1e-9), -inf, inf, [1e4], 0),
    "unmarked narrow peak": (lambda x: normal(x, 12345.678, 1e-9), -inf, inf, (), 0),
    "two peaks": (lambda x: np.logaddexp(normal(x), normal(x, 1e3, 0.01)), -inf, inf, (), log(2)),
    "two scales": (lambda x: np.logaddexp(-x, -x / 1e100 - log(1e104)), 0, inf, (), log(1.0001)),
    "unnormalised": (lambda x: normal(x, 2) - 1e6, -inf, inf, (), -1e6),
    "heavy tail": (lambda x: -1.01 * log(x), 1, inf, (), log(100)),
    "tail that overflows": (lambda x: -0.51 * np.log1p(x * x), -inf, inf, (), special.betaln(0.5, 0.01)),
    "NaN far out": (lambda x: log(x**2 * np.exp(-x)), 0, inf, (), log(2)),
    "pole at 0": (lambda x: -0.999 * log(x) - x, 0, inf, (), special.gammaln(0.001)),
    "pole at 1": (lambda x: 400 * log(x) - 0.9 * log(1 - x), 0, 1, (), special.betaln(401, 0.1)),
    "pole that rounds": (lambda x: -0.5 * log(1 - (x / 3) ** 2), -3, 3, (), log(3 * np.pi)),
    "unmarked pole": (lambda x: -0.5 * log(abs(x - 0.3)), 0, 1, (), log(2 * 0.3**0.5 + 2 * 0.7**0.5)),
    "pole marked twice": (lambda x: -0.5 * log(x - 0.3), 0.3, 1.3, [0.1 + 0.2], log(2)),
    "logarithmic pole": (lambda x: log(-log(x)), 0, 1, (), 0),
    "unmarked kink": (lambda x: -abs(x - 1.234), -inf, inf, (), log(2)),
    "unmarked jumps": (lambda x: np.where((x > 2) & (x < 5.1), 0, -inf), -inf, inf, (), log(3.1)),
    "many jumps": (lambda x: log(1 + np.floor(x) % 3), 0, 3000, np.arange(3000), log(6000)),
    "no mass": (lambda x: np.full(x.shape, -inf), 0, inf, (), -inf),
    "no room": (normal, 1, 1, (), -inf),
}


@pytest.mark.parametrize("name", TOTALS)
def test_total(name):
    *arguments, expected = TOTALS[name]
    assert_logs(Profile(*arguments).log_total, expected)


@pytest.mark.parametrize(
    "log_f",
    [
        lambda x: -log(x),
        lambda x: -log(x) - 2 * log(log(x)),
        lambda x: np.where(x > 4, np.nan, -x),
        lambda x: np.full(x.shape, np.nan),
        lambda x: -x - 1e12,
    ],
)
def test_refuses_what_it_cannot_reach(log_f):
    with pytest.raises(NotConvergedError):
        Profile(log_f, 3, inf)


@pytest.mark.parametrize("noise", [0, 1e-11, 1e-9])
def test_a_bell_takes_few_calls_even_with_noise(noise):
    rng = np.random.default_rng(0)
    log_f = Counted(lambda x: normal(x, 3, 0.5) + noise * rng.normal(size=x.shape))
    profile = Profile(log_f, -inf, inf)
    assert abs(profile.log_total) < 1e-12 + noise
    assert log_f.calls <= 8 and log_f.points < 2000


def test_the_bulk_needs_no_more_calls():
    log_f = Counted(normal)
    profile = Profile(log_f, -inf, inf)
    calls, x = log_f.calls, np.linspace(-3, 3, 50_001)
    assert_logs(profile.log_between(-inf, x), special.log_ndtr(x))
    assert_allclose(profile.locate(special.log_ndtr(x), special.log_ndtr(-x)), x, atol=1e-11)
    assert log_f.calls == calls


def test_far_tails():
    x = np.append(np.linspace(-200, 40, 3001), [-1e3, -1e6, -1e10, -1e100])
    assert_logs(Profile(normal, -inf, inf).log_between(-inf, x), special.log_ndtr(x))


@given(st.floats(1, 1e4))
def test_an_exponential_tail_is_not_taken_for_a_power(x):
    assert_logs(Profile(np.negative, 0, inf).log_between(x, inf), -x)


def test_narrow_windows():
    a = np.array([0, 1e-8, 1, -30])
    b = a + [1e-20, 1e-20, 1e-15, 1e-13]
    assert_logs(Profile(normal, -inf, inf).log_between(a, b), normal((a + b) / 2) + log(b - a))


@pytest.mark.parametrize("power", [-0.9, 2])
def test_windows_next_to_poles_and_zeros(power):
    profile = Profile(lambda x: power * log(x * (1 - x)), 0, 1)
    gaps = 2.0 ** np.array([-5, -20, -40])
    expected = log(special.betainc(power + 1, power + 1, gaps)) + special.betaln(power + 1, power + 1)
    assert_logs(profile.log_between(0, gaps), expected)
    assert_logs(profile.log_between(1 - gaps, 1), expected)
    assert_logs(profile.log_between(0, 1e-200), (power + 1) * log(1e-200) - log(power + 1))


def test_windows_broadcast_and_may_be_empty_or_nan():
    logs = Profile(np.negative, 0, inf).log_between([[-1], [2], [np.nan]], [1, inf])
    assert_logs(logs, [[log(1 - np.exp(-1)), 0], [-inf, -2], [np.nan, np.nan]])


@given(st.floats(-1, 3), st.floats(-200, 200), st.floats(-60, -0.31))
def test_locate_gives_gamma_quantiles(log_shape, log_scale, log_tail):
    shape, scale, tail = 10**log_shape, 10**log_scale, 10**log_tail
    profile = Profile(lambda x: (shape - 1) * log(x / scale) - x / scale, 0, inf)
    logs = profile.log_total + np.array([log(tail), np.log1p(-tail)])
    expected = scale * np.array([special.gammaincinv(shape, tail), special.gammainccinv(shape, tail)])
    assert_allclose(profile.locate(logs, logs[::-1]), expected, rtol=1e-9, atol=1e-290 * max(scale, 1))


def test_locate_in_the_farthest_tails():
    assert_allclose(Profile(normal, -inf, inf).locate(log(1e-300), 0), special.ndtri(1e-300), rtol=1e-12)
    assert_allclose(Profile(lambda x: -2 * log(x), 1, inf).locate(0, log(1e-300)), 1e300, rtol=1e-10)


def test_locate_takes_the_near_side_of_a_gap():
    profile = Profile(lambda x: np.where(np.floor(x) % 2 == 0, 0, -inf), 0, 6, np.arange(6))
    below = np.array([0, 0.5, 1, 1.5, 2, 3])
    assert_allclose(profile.locate(log(below), log(3 - below)), [0, 0.5, 1, 2.5, 3, 5], atol=1e-12)


def test_peak():
    assert Profile(lambda x: 2 * log(x) - x, 0, inf).peak() == pytest.approx(2, rel=1e-7)
    assert Profile(lambda x: -abs(x - 1.234), -inf, inf).peak() == pytest.approx(1.234, rel=1e-14)
    assert Profile(np.negative, 1, inf).peak() == 1


def test_pickles():
    assert_logs(pickle.loads(pickle.dumps(Profile(normal, -inf, inf))).log_between(0, inf), log(0.5))


@pytest.mark.parametrize("floats", [1, 2, 5, 300])
def test_an_interval_a_few_floats_wide(floats):
    width = floats * np.spacing(1.0)
    assert_logs(Profile(np.zeros_like, 1, 1 + width).log_total, log(width))


@pytest.mark.parametrize("landmarks", [(), [1e4]])
def test_a_narrow_peak_with_heavy_tails_is_not_taken_for_a_pole(landmarks):
    profile = Profile(lambda x: -np.log1p(((x - 1e4) / 1e-9) ** 2), -inf, inf, landmarks)
    assert_logs(profile.log_total, log(np.pi * 1e-9))


def test_a_tail_is_known_past_where_the_density_overflows():
    profile, x = Profile(lambda x: -0.55 * np.log1p((x - 3) ** 2), 5, inf), np.array([1e30, 1e153, 1e200])
    assert_logs(profile.log_between(x, inf), log(10) - 0.1 * log(x))
    assert_allclose(profile.locate(profile.log_total, log(10) - 0.1 * log(x)), x, rtol=1e-9)


@pytest.mark.parametrize("sd", [1e-9, 1e-5, 1])
def test_a_marked_spike_on_a_wide_background(sd):
    profile = Profile(lambda x: np.logaddexp(normal(x, 0, 1e4), normal(x, 1e4, sd)), -inf, inf, [1e4])
    assert_logs(profile.log_total, log(2))


@pytest.mark.parametrize("power", [4, 10])
@pytest.mark.parametrize("x", [np.array([1e4]), np.array([1e12]), np.geomspace(1e5, 1e25, 40)])
def test_a_tail_whose_log_rounds_by_more_than_one(power, x):
    found = Profile(lambda u: -(u**power), -inf, inf).log_between(x, inf)
    assert_allclose(found, -(x**power) - log(power * x ** (power - 1)), rtol=1e-12)
