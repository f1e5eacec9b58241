"""The cdf of a vector is the probability that every entry is at or below the point's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import measurekit as mk


@pytest.mark.parametrize("k", [2, 3])
def test_a_normal_orthant_at_correlation_one_half(k):
    law = mk.MultivariateNormal(np.ones(k), 0.5 + 0.5 * np.eye(k))
    assert law.cdf(np.ones(k)) == pytest.approx(1 / (k + 1), rel=1e-6)


def test_points_broadcast_and_may_be_infinite_or_missing():
    x = [[0.3, np.inf], [-np.inf, 1.0], [np.nan, 0.0], [0.5, -1.0]]
    expected = stats.norm.cdf(x).prod(axis=1)
    assert_allclose(mk.Normal(0, 1).iid(2).cdf(x), expected, rtol=1e-8)
    assert_allclose(mk.MultivariateNormal([0, 0], np.eye(2)).cdf(x), expected, rtol=1e-8)


def test_counts_on_the_corner_are_included():
    assert mk.Multinomial(4, [0.5, 0.5]).cdf([2, 3]) == pytest.approx(10 / 16, rel=1e-12)


def test_a_far_corner_keeps_its_log():
    law = mk.MultivariateNormal([0, 0], np.eye(2))
    assert law.logcdf([-40, -30]) == pytest.approx(stats.norm.logcdf([-40, -30]).sum(), rel=1e-8)


def test_a_corner_with_nearly_all_the_mass_keeps_its_log():
    law = mk.MultivariateNormal([0, 0], np.eye(2))
    assert_allclose(law.logcdf([9, 8]), stats.norm.logcdf([9, 8]).sum(), rtol=1e-8)


@pytest.mark.parametrize(
    "law", [mk.Normal(0, 1).iid(3), mk.MultivariateNormal(np.zeros(3), np.eye(3))], ids=repr
)
def test_a_high_corner_in_three_dimensions(law):
    assert_allclose(law.logcdf([2, 3, np.inf]), stats.norm.logcdf([2, 3]).sum(), rtol=1e-6)
