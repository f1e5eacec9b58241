"""Quantities whose tails are found as events, and NumPy's functions that put a vector in order."""

import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

import measurekit as mk
from measurekit.expr import Variable, substitute
from tests.compare import close

UNIT = mk.Uniform(0, 1)


def test_a_map_with_no_closed_root():
    law = mk.Joint(x=UNIT, y=UNIT).map(lambda x, y: x * np.exp(x * y) + y)
    wanted = integrate.quad(lambda y: special.lambertw(y * (1 - y)).real / y, 0, 1)[0]
    close([law.cdf(1), pickle.loads(pickle.dumps(law)).sf(1)], [wanted, 1 - wanted], 1e-8)


def test_the_range_of_three_uniforms():
    law = UNIT.iid(3).map(np.ptp)
    close([law.cdf(0.3), law.mean()], [stats.beta.cdf(0.3, 2, 2), 0.5], 1e-6)
    close(law.quantile([0, 1]), [0, 1])


def test_the_largest_share_beside_poles():
    law = mk.Dirichlet([0.5] * 3).map(np.max)
    close([law.sf(0.6), law.quantile(0)], [3 * stats.beta.sf(0.6, 0.5, 1), 1 / 3], 1e-8)


def test_the_density_of_sorted_uniforms():
    close(UNIT.iid(3).map(np.sort).pdf([[0.1, 0.2, 0.3], [0.2, 0.1, 0.3]]), [6, 0])


@pytest.mark.parametrize("function", [np.sort, np.median, np.ptp, np.argmax, np.argmin])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_traced_rankings_agree_with_numpy(function, axis):
    values, x = np.random.default_rng(0).integers(4, size=(3, 4)) * 1.0, Variable("x", (3, 4))
    close(substitute(function(x, axis=axis), {x: values}), function(values, axis=axis))
