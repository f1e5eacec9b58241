import pytest

import measurekit as mk


def test_spreads_that_a_vector_of_switches_sets_to_zero():
    joint = mk.Joint(g=mk.Bernoulli(0.3).iid(6), beta=lambda g: mk.Normal(0, 1.5 * g))
    first = joint["beta"][0]
    assert first.pdf(0) == pytest.approx(0.7, rel=1e-12)
    assert first.var() == pytest.approx(0.3 * 1.5**2, rel=1e-12)
    assert joint.prob(lambda g, beta: (g[1] == 1) & (beta[1] > 0)) == pytest.approx(0.15, rel=1e-12)
