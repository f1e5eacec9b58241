import numpy as np
import pytest
from numpy import exp, log
from scipy import special

import measurekit as mk
from measurekit.analysis.plainness import is_mild, is_plain
from measurekit.expr import Variable

x = Variable("x")
BELL = -(x**2) / 2


@pytest.mark.parametrize(
    ("log_density", "expected"),
    [
        (3 * log(x) - x / 2, True),
        (-log(x) - (log(x) - 1) ** 2, True),
        (special.gammaln(x + 6.5) - special.gammaln(x + 1) - 0.1 * x, True),
        (np.logaddexp(BELL, -((x - 5) ** 2)) - 1, True),
        (np.logaddexp(BELL, -((x - 5) ** 2)) - x**2, False),
        (-log(1e-6 + (x - 1000) ** 2), False),
        (-exp(x - 1000) - exp(2000 - 2 * x), False),
        (-((log(x) - 7) ** 2) * (log(x) - 7.1) ** 2, False),
        (-(x**4) + 4.2 * x**3 - 6.61 * x**2 + 4.62 * x, False),
    ],
)
def test_plain(log_density, expected):
    assert is_plain(log_density) == expected


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (x * np.cos(3 * x) + log(x) ** 3, True),
        (BELL * x, True),
        (exp(40 * x), False),
        (1 / (1e-9 + (x - 1) ** 2), False),
        ((np.cos(x) ** 8) ** 8, False),
    ],
)
def test_mild(f, expected):
    assert is_mild(f, BELL) == expected


@pytest.mark.parametrize(("shape", "rate"), [(9e6, 1e-6), (5e6, 7e3), (1e6, 9e6), (30.0, 2e-7)])
def test_a_lone_narrow_peak_is_climbed(shape, rate):
    m = mk.Lebesgue(mk.Positive).with_log_density(lambda x: (shape - 1) * log(x) - rate * x)
    assert m.log_mass() == pytest.approx(special.gammaln(shape) - shape * log(rate), rel=1e-13)
    assert m.normalize().expect(log) == pytest.approx(special.digamma(shape) - log(rate), rel=1e-9)


def test_the_entropy_of_narrow_distant_parts():
    sds = np.array([1.0, 1e-3, 1e-2])
    m = mk.Mixture(list(map(mk.Normal, [0.0, 1234.5, -5e4], sds)), weights := np.array([0.5, 0.3, 0.2]))
    assert m.entropy() == pytest.approx(weights @ log(sds * np.sqrt(2 * np.pi * np.e) / weights), rel=1e-8)


def test_the_entropy_of_a_density_with_a_huge_mass():
    a = 28940.0
    m = mk.Lebesgue(mk.Reals).with_log_density(lambda x: a * x - exp(x)).normalize()
    # The log of a gamma variable, by Stirling's series.
    assert m.entropy() == pytest.approx(log(2 * np.pi * np.e / a) / 2 + 1 / (6 * a), rel=1e-8)
