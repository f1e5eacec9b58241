"""Integrals over two variables of functions that overflow far out, against lognormal moments."""

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk

PAIR = mk.Joint(a=mk.Normal(0, 1), b=mk.Normal(0, 1))
SQUARED_GAP = np.exp(2.5) - 4 * np.exp(0.625) + 4
CALL = np.e * special.ndtr((2 - np.log(2)) / 2**0.5) - 2 * special.ndtr(-np.log(2) / 2**0.5)
CASES = {
    "a square": (lambda a, b: (np.exp(a + b / 2) - 2) ** 2, SQUARED_GAP),
    "a call option": (lambda a, b: np.maximum(np.exp(a + b) - 2, 0), CALL),
    "no finite one": (lambda a, b: (np.exp(a * b) - 2) ** 2, np.inf),
}


@pytest.mark.parametrize("case", CASES)
def test_an_average(case):
    f, expected = CASES[case]
    assert PAIR.expect(f) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("case", CASES)
def test_a_mass(case):
    f, expected = CASES[case]
    assert PAIR.with_density(f).mass() == pytest.approx(expected, rel=1e-8)


def test_the_prior_predictive_of_a_count_with_two_parameters():
    counts = mk.predictive(PAIR, lambda a, b: mk.Poisson(np.exp(a + b / 2)))
    logs = np.linspace(-12, 12, 2401)
    above = special.softmax(-(logs**2) / 2.5) @ stats.poisson.sf(3, np.exp(logs))
    mean = np.exp(0.625)
    assert counts.sf(3) == pytest.approx(above, rel=1e-8)
    assert counts.mean() == pytest.approx(mean, rel=1e-8)
    assert counts.var() == pytest.approx(mean + np.exp(2.5) - mean**2, rel=1e-8)


def test_a_marginal_density():
    tilted = PAIR.with_density(CASES["a square"][0])
    expected = stats.norm.pdf(0) * (np.exp(2) - 4 * np.exp(0.5) + 4)
    assert tilted["b"].pdf(0) == pytest.approx(expected, rel=1e-8)
