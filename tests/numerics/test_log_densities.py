from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from measurekit.numerics.special import log_densities as densities
from measurekit.numerics.special import vector_densities
from tests.numerics import special_references as reference
from tests.numerics.special_checks import (
    COUNTS,
    SCORES,
    SHAPES,
    assert_elementwise,
    assert_matches,
    beta_point,
    gamma_point,
    quiet,  # noqa: F401
)
from tests.numerics.special_references import lgamma, log_error, mp

FRACTIONS = (0.0, 1e-4, 0.3, 0.30002, 1.0)
CASES = {
    "log_poisson": [(k, gamma_point(k + 1, z)) for k, z in product((-0.9, *COUNTS, *SHAPES), SCORES)],
    "log_gamma_density": [
        *((gamma_point(a, z) / rate, a, rate) for a, z, rate in product(SHAPES, SCORES, (1e-30, 0.7, 1e30))),
        *((x, a, 1e-200) for x, a in product((1e-200, 1e-120), SHAPES)),
    ],
    "log_beta_density": [(*beta_point(a, b, z), a, b) for a, b, z in product(SHAPES, SHAPES, SCORES)],
    "log_binomial": [(k, k + m, *beta_point(k + 1, m + 1, z)) for k, m, z in product(COUNTS, COUNTS, SCORES)],
    "log_negative_binomial": [
        (k, r, *beta_point(r, k + 1, z)) for k, r, z in product(COUNTS, SHAPES, SCORES)
    ],
    "log_beta_binomial": [
        (round(f * n), n, 0.3 * a, 0.7 * b)
        for f, n, a, b in product(FRACTIONS, COUNTS, SHAPES[::3], SHAPES[::3])
    ],
    "log_hypergeometric": [
        (round(f * good), good, bad, round(f * good) + round(0.3 * bad))
        for f, good, bad in product(FRACTIONS, COUNTS, COUNTS)
    ],
}

SOME_SHAPES = [1e-3, 1, 2.5, 1e9, np.nan]
SOME_COUNTS = [-1, 0, 7, 1000, np.inf, np.nan]
TRIALS = [0, 7, 1000, np.nan]
PAIRS = [(0, 1), (5e-324, 1), (0.3, 0.7), (1, 1e-300), (1, 0), (np.nan, np.nan)]
GRIDS = {
    "log_poisson": (SOME_COUNTS, [0, 1e-300, 1000, np.inf, np.nan]),
    "log_gamma_density": ([-1, 0, 1e-300, 1, 1e300, np.inf, np.nan], SOME_SHAPES, [1e-300, 1, 1e300]),
    "log_beta_density": ([*PAIRS, (-1, 2), (2, -1)], SOME_SHAPES, SOME_SHAPES),
    "log_binomial": (SOME_COUNTS, TRIALS, PAIRS),
    "log_negative_binomial": (SOME_COUNTS, SOME_SHAPES, PAIRS),
    "log_beta_binomial": (SOME_COUNTS, TRIALS, SOME_SHAPES, SOME_SHAPES),
    "log_hypergeometric": (SOME_COUNTS, [(0, 0, 0), (7, 0, 7), (1000, 7, 1007), (7, 1e9, 1000)]),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_mpmath(name):
    assert_matches(getattr(densities, name), getattr(reference, name), CASES[name])


@pytest.mark.parametrize("name", GRIDS)
def test_edges_broadcast(name):
    assert_elementwise(getattr(densities, name), *GRIDS[name])


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("log_poisson", (0, 0.0), 0.0),
        ("log_poisson", (0, 1e-300), -1e-300),
        ("log_poisson", (2, 0.0), -np.inf),
        ("log_gamma_density", (0.0, 0.5, 2.0), np.inf),
        ("log_gamma_density", (0.0, 1.0, 2.0), np.log(2)),
        ("log_gamma_density", (0.0, 1.5, 2.0), -np.inf),
        ("log_gamma_density", (-1.0, 1.0, 2.0), -np.inf),
        ("log_gamma_density", (1e200, 3.0, 1e200), -np.inf),
        ("log_beta_density", (0.0, 1.0, 1.0, 1e9), np.log(1e9)),
        ("log_beta_density", (1.0, 0.0, 2.0, 0.5), np.inf),
        ("log_binomial", (0, 1e9, 1e-300, 1.0), -1e-291),
        ("log_binomial", (1000, 1000, 1.0, 0.0), 0.0),
        ("log_binomial", (6, 5, 1.0, 0.0), -np.inf),
        ("log_negative_binomial", (0, 3.0, 1.0, 0.0), 0.0),
        ("log_beta_binomial", (6, 5, 0.5, 0.5), -np.inf),
        ("log_hypergeometric", (1, 1000, 3, 5), -np.inf),
        ("log_dirichlet", ([0, 0.5, 0.5], [1, 1, 1]), np.log(2)),
        ("log_dirichlet", ([0, 0, 1], [0.5, 2, 1]), -np.inf),
        ("log_multinomial", ([0, 1000], [0, 1]), 0.0),
        ("log_multinomial", ([1, 1000], [0, 1]), -np.inf),
        ("log_dirichlet_multinomial", ([0, 0], [1, 2]), 0.0),
    ],
)
def test_limits(name, arguments, expected):
    assert (getattr(densities, name, None) or getattr(vector_densities, name))(*arguments) == pytest.approx(
        expected, rel=1e-14, abs=0
    )


@pytest.mark.parametrize(("size", "tilt"), list(product((1e-3, 5.0, 190.0, 1e4, 1e9), (0.0, 1e-5, 0.1))))
def test_vector_laws_match_mpmath(size, tilt):
    # Multiples of a power of two, so that the point lies exactly on the simplex.
    x = np.round(np.array([0.2 + tilt, 0.3 - tilt, 0.0]) * 2**40) / 2**40
    x[2] = 1 - x.sum()
    alpha = size * np.array([0.2, 0.3, 0.5])
    k = np.ceil(alpha)
    xs, alphas, ks = ([mp.mpf(value) for value in vector] for vector in (x, alpha, k))

    def log_beta(shapes):
        return mp.fsum(map(lgamma, shapes)) - lgamma(mp.fsum(shapes))

    ways = lgamma(mp.fsum(ks) + 1) - mp.fsum(lgamma(count + 1) for count in ks)
    logs = [mp.log(value) for value in xs]
    dirichlet = mp.fdot([a - 1 for a in alphas], logs) - log_beta(alphas)
    mixed = ways + log_beta([a + count for a, count in zip(alphas, ks, strict=True)]) - log_beta(alphas)
    assert log_error(vector_densities.log_dirichlet([x, x], alpha)[1], dirichlet) < 1e-12
    assert log_error(vector_densities.log_multinomial(k, [x, x])[1], ways + mp.fdot(ks, logs)) < 1e-12
    assert log_error(vector_densities.log_dirichlet_multinomial(k, alpha), mixed) < 1e-12


@given(st.integers(0, 2000), st.floats(1e-3, 1e9), st.floats(1e-3, 1e9))
def test_beta_binomial_masses_add_up_to_one(n, a, b):
    masses = np.exp(densities.log_beta_binomial(np.arange(n + 1), n, a, b))
    assert masses.sum() == pytest.approx(1, abs=1e-12)
