"""Integrands that a scan alone would get wrong."""

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from tests.compare import close

NORMAL = mk.Normal(0, 1)


def test_a_residue_class_of_a_wide_lattice():
    close(mk.Geometric(1e-4).prob(lambda k: k % 365 == 0), 1e-4 / -np.expm1(365 * np.log1p(-1e-4)))
    close(mk.Poisson(1e6).prob(lambda k: k % 2 == 0), 0.5)
    close(mk.DiscreteUniform(1, 10**6).expect(lambda k: k % 1000 == 7), 0.001)


@pytest.mark.parametrize(
    "f",
    [
        lambda k: k % 365,
        lambda k: np.maximum(1 - k % 365, 0),
        lambda k: 1 - np.sign(k % 365),
        lambda k: k % 365 // 364,
        lambda k: k // 365 * 365 == k,
        lambda k: k // 365 * 365 >= k,
        lambda k: k // 365 - (k - 1) // 365,
        lambda k: np.round(k / 365) == k / 365,
        lambda k: np.ceil(k / 365) == np.floor(k / 365),
    ],
)
def test_a_period_on_a_lattice_however_it_is_spelt(f):
    k = np.arange(50_000.0)
    close(mk.Geometric(1e-3).expect(f), np.sum(f(k) * 1e-3 * np.exp(k * np.log1p(-1e-3))))


@pytest.mark.parametrize("f", [lambda k: k % 1, lambda k: 1 / (1 + k - k // 2), lambda k: -k - k // 2])
def test_stairs_that_hide_nothing_are_not_refused(f):
    k = np.arange(100)
    close(mk.Poisson(3).expect(f), np.sum(f(k) * stats.poisson.pmf(k, 3)))


def test_a_few_steps_in_a_plane_are_not_refused():
    box = mk.Joint(x=mk.Uniform(0, 2), y=mk.Uniform(0, 1))
    close(box.prob(lambda x, y: np.floor(x + y) < x), 0.5, 1e-7)


def test_a_law_on_the_even_numbers_keeps_its_tails():
    even, k = mk.Poisson(3).given(lambda k: k % 2 == 0), np.arange(402, 600, 2)
    close([even.mean(), even.cdf(1000)], [3 * np.tanh(3), 1])
    close(even.logsf(400), special.logsumexp(stats.poisson.logpmf(k, 3)) - np.log(np.exp(-3) * np.cosh(3)))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sin(x) > 1 - 1e-6,
        lambda x: np.floor(np.sin(x) + 1e-6) == 1,
        lambda x: (1 + np.sign(np.sin(x) - 1 + 1e-6)) / 2,
    ],
)
def test_narrow_periodic_windows(f):
    centres, half = np.pi / 2 + 2 * np.pi * np.arange(-3, 3), np.arccos(1 - 1e-6)
    want = np.sum(special.ndtr(centres + half) - special.ndtr(centres - half))
    close([NORMAL.prob(lambda x: f(x) > 0), NORMAL.expect(f)], want, 1e-8)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: mk.Uniform(0, 1e5).prob(lambda x: x < np.floor(x) + 0.001),
        lambda: mk.Uniform(0, 1e5).expect(lambda x: np.maximum(0.001 - x % 1, 0)),
        lambda: mk.Joint(x=NORMAL, y=NORMAL).expect(lambda x, y: np.maximum(np.sin(x * y) - 1 + 1e-6, 0)),
        lambda: mk.Counting(mk.Naturals).with_density(lambda k: (k % 1000 == 7) / (k + 1) ** 2).mass(),
        lambda: mk.Joint(x=NORMAL, y=NORMAL).prob(lambda x, y: np.sin(x * y) > 1 - 1e-8),
    ],
)
def test_too_many_periods_are_refused(ask):
    with pytest.raises(mk.UnsupportedError, match="switches too often"):
        ask()


@pytest.mark.parametrize(("b", "x"), [(200, 100.0), (3, 1e200)])
def test_a_formula_that_overflows_inside(b, x):
    law = mk.Lebesgue(mk.Positive).with_log_density(
        lambda x: np.log(b) + (b - 1) * np.log(x) - 2 * np.log(1 + x**b)
    )
    close([law.logpdf(x), law.logsf(x)], [np.log(b) - (b + 1) * np.log(x), -b * np.log(x)])


def test_a_family_whose_formula_overflows_inside():
    class LogLogistic(mk.Family):
        domains = {"b": mk.Positive}  # noqa: RUF012
        reference = mk.Lebesgue(mk.Positive)

        @staticmethod
        def log_density(x, b):
            return np.log(b) + (b - 1) * np.log(x) - 2 * np.log(1 + x**b)

    close(LogLogistic(200).logsf(100), -200 * np.log(100))
    close(LogLogistic(3).logpdf(np.array([1e200])), [np.log(3) - 4 * np.log(1e200)])


def test_a_count_near_the_largest_float():
    assert (mk.Poisson(1e3).cdf(1e308), mk.Poisson(1e9).sf(1e308)) == (1, 0)


def test_a_pole_times_a_logarithm():
    close(mk.Beta(2, 0.2).expect(lambda x: np.log1p(-x)), special.digamma(0.2) - special.digamma(2.2))
    close(mk.Gamma(1e-3, rate=1).expect(np.log), special.digamma(1e-3))


def test_a_moment_of_a_law_with_a_pole_at_its_top():
    want = (1 - 2 * special.gamma(2.1) + special.gamma(3.2)) / 1.21
    close(mk.GeneralizedExtremeValue(-1.1).expect(np.square), want, 1e-8)
