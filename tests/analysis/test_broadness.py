import numpy as np
import pytest

from measurekit.analysis.broadness import is_broad
from measurekit.expr import Variable

x = Variable("x", lo=0.0)


def test_a_hierarchical_spread_is_broad():
    assert is_broad(-np.log1p(x**2 / 25) - 0.5 * np.log(100 + x**2) - 30 / (100 + x**2), x)


@pytest.mark.parametrize(
    "log",
    [
        -np.log(1e-6 + (x - 1000) ** 2),
        1e5 * np.log(x) - 2e5 * np.log1p(x),
        1 / (1e-6 + (1 / (1 + x) - 0.5) ** 2),
        np.log((1 / (1 + x) - 0.5) ** 2),
        -np.abs(x - 1) / (1 + x),
    ],
)
def test_spikes_poles_and_kinks_are_not(log):
    assert not is_broad(log, x)
