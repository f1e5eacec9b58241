import pytest

import measurekit as mk

FAMILIES = [mk.Uniform, mk.DiscreteUniform, lambda lo, hi: mk.Triangular(lo, 0.0, hi)]


@pytest.mark.parametrize("family", FAMILIES)
def test_ends_further_apart_than_the_largest_float_are_refused(family):
    with pytest.raises(mk.UnsupportedError, match="other units"):
        family(-1e308, 1e308)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_widest_span_keeps_half_its_mass_below_its_centre(family):
    assert family(-8e307, 8e307).cdf(0.0) == pytest.approx(0.5, rel=1e-12)
