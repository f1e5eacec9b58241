"""Test your own samplers against exact measures. Run with `python -m pytest examples/test_my_sampler.py`.

Each sampler comes in a right form and with a classic mistake. In your own tests, keep the first kind.
"""

import numpy as np
import pytest
from scipy import stats

import measurekit as mk
from measurekit.testing import check_posterior, check_sampler


def metropolis_gamma(size, rng, with_jacobian):
    """Gamma(3, rate=2) by random walks on u = log x. One chain for each draw keeps them independent."""

    def log_target(u):
        return 2 * u - 2 * np.exp(u) + (u if with_jacobian else 0)

    u = np.zeros(size)
    for _ in range(200):
        proposal = u + rng.normal(size=size)
        u = np.where(np.log(rng.random(size)) < log_target(proposal) - log_target(u), proposal, u)
    return np.exp(u)


def test_a_walk_on_the_log_scale_is_right_with_its_jacobian():
    check_sampler(metropolis_gamma(5000, np.random.default_rng(0), True), mk.Gamma(3, rate=2))


def test_a_dropped_jacobian_is_caught():
    with pytest.raises(AssertionError, match="draws follow the cdf"):
        check_sampler(metropolis_gamma(5000, np.random.default_rng(0), False), mk.Gamma(3, rate=2))


def spending(p):
    """Nothing with probability p, and otherwise an exponential amount."""
    return p * mk.Dirac(0) + (1 - p) * mk.Exponential(rate=2)


def grid_sampler(adds_mass_to_density):
    """The posterior of p under a flat prior, on a fine grid of cells."""

    def sampler(data, size, rng):
        cells = 2000
        p = (np.arange(cells)[:, None] + 0.5) / cells
        density = (1 - p) * stats.expon.pdf(data, scale=0.5)
        # At 0 the atom alone counts: beside a mass, a density is worth nothing.
        at_zero = p + density if adds_mass_to_density else p
        weights = np.where(data == 0, at_zero, density).prod(axis=1)
        return (rng.choice(cells, size, p=weights / weights.sum()) + rng.random(size)) / cells

    return sampler


def test_a_likelihood_that_keeps_masses_and_densities_apart_is_right():
    check_posterior(mk.Uniform(0, 1), spending, grid_sampler(False), rng=0)


def test_a_mass_added_to_a_density_is_caught():
    with pytest.raises(AssertionError, match="posterior given the data"):
        check_posterior(mk.Uniform(0, 1), spending, grid_sampler(True), rng=0)
