"""Queries on images with turning points, poles and endless branches."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import measurekit as mk
from tests.compare import close

NORMAL, BETA, SIGNED = mk.Normal(0, 1), mk.Beta(0.5, 0.7), mk.Uniform(-1, 1)
NEAR_0, NEAR_1 = special.betainc(0.5, 0.7, 1e-20), special.betainc(0.7, 0.5, 1e-20)


@pytest.mark.parametrize(
    ("source", "f", "y", "below"),
    [
        (BETA, lambda x: x * (1 - x), 1e-20, NEAR_0 + NEAR_1),
        (BETA, lambda x: x - x * x, 1e-20, NEAR_0 + NEAR_1),
        (
            BETA,
            lambda x: -x * np.log(x) - (1 - x) * np.log1p(-x),
            1e-20 * np.log(1e20 * np.e),
            NEAR_0 + NEAR_1,
        ),
        (BETA, lambda x: x * x / (x - 1), -1e20, NEAR_1),
        (BETA, lambda x: 1 - x**2, 2e-20, NEAR_1),
        (BETA, np.arccos, np.sqrt(2e-20), NEAR_1),
        (SIGNED, lambda x: -np.arctanh(x), -30, special.expit(-60)),
    ],
)
def test_mass_next_to_1_keeps_its_digits(source, f, y, below):
    close(source.map(f).cdf(y), below)


def test_the_entropy_of_a_monotone_image():
    close(NORMAL.map(special.erf).entropy(), stats.norm.entropy() + np.log(2 / np.sqrt(np.pi)) - 1)


def test_the_entropy_of_branches_that_overlap():
    folded = stats.foldnorm(0.3).pdf
    want = integrate.quad(lambda t: -folded(t) * np.log(folded(t) / (2 * t)), 0, 20, epsabs=1e-12)[0]
    close(mk.Normal(0.3, 1).map(lambda x: x * x + 100).entropy(), want)


def test_the_entropy_of_branches_with_no_closed_inverse():
    def term(x):
        """Each point below 1/e has one twin above."""
        twin = np.exp(special.lambertw(x * np.log(x)).real)
        slopes = np.abs(np.log([x, twin]) + 1)
        return slopes[0] * special.entr(np.sum(1 / slopes))

    want = integrate.quad(term, 0, 1 / np.e, epsabs=1e-10, limit=200)[0]
    close(mk.Uniform(0, 1).map(lambda x: x * np.log(x)).entropy(), want, 1e-8)


def test_a_remote_branch_counts_only_if_it_diverges():
    close(mk.Normal(1e6, 1).map(np.square).var(), 4e12 + 2)
    assert (
        mk.Normal(1e6, 1).given(mk.Interval(-np.inf, 1e6 + 9)).map(lambda x: np.exp(-(x**3))).mean() == np.inf
    )


def test_a_periodic_event_under_a_heavy_tail():
    close(mk.Cauchy(0, 1).prob(lambda x: np.cos(x) > 0), 2 / np.pi * np.arctan(1 / np.tanh(0.5)))


def test_a_narrow_event_in_each_of_many_periods():
    close(mk.Uniform(0, 1e5).prob(lambda x: x % 1 < 0.001), 0.001, 1e-8)


def test_the_moments_of_a_rounded_heavy_tail():
    law = mk.Pareto(1.5, scale=1).map(np.floor)
    close(law.mean(), special.zeta(1.5), 1e-8)
    assert law.var() == np.inf


def test_draws_of_a_wrapped_law():
    draws = mk.Cauchy(0, 1).map(np.cos).sample(20_000, rng=0)
    close([draws.mean(), np.mean(draws**2)], [np.exp(-1), (1 + np.exp(-2)) / 2], atol=0.02)


def test_over_settles_the_shape_of_a_map():
    def skewed(z, g, h):
        return np.expm1(g * z) / g * np.exp(h * z * z / 2)

    def model(g, h):
        return NORMAL.map(lambda z: skewed(z, g, h))

    z = optimize.brentq(lambda z: skewed(z, 1, 0.1) - 2, 0, 5, xtol=1e-15)
    slope = np.exp(z + 0.05 * z * z) + 0.2 * z
    found = mk.likelihood(model, [2.0], over={"g": mk.Positive, "h": mk.Positive})
    close(found.log(g=1, h=0.1), stats.norm.logpdf(z) - np.log(slope))
    with pytest.raises(mk.InvalidParameterError):
        found.log(g=1, h=-1)
