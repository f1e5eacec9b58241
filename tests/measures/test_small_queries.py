"""Queries at a few points, which take the shortest routes, against mpmath and brute force."""

import mpmath as mp
import numpy as np
import pytest

import measurekit as mk


def gamma_mass(shape, lo, hi):
    with mp.workdps(80):
        return mp.gammainc(shape, lo, hi, regularized=True)


@pytest.mark.parametrize("x", [1e-30, 0.3, 4.0, 11.0, 90.0])
def test_log_tails_of_a_family_keep_their_digits_on_both_sides(x):
    law = mk.Gamma(4.3, rate=1)
    below, above = gamma_mass(4.3, 0, x), gamma_mass(4.3, x, mp.inf)
    for query, own, other in ((law.logcdf, below, above), (law.logsf, above, below)):
        want = float(mp.log(own) if own < 0.5 else mp.log1p(-other))
        assert [query(x), query([x, 1.0])[0]] == pytest.approx([want, want], rel=1e-12, abs=0)


@pytest.mark.parametrize("ends", [(0.9, 2.5), (-1, 1e-9), (50, 60), (50, np.inf), (3, 3 + 1e-9), (2, 2)])
def test_probability_of_an_interval(ends):
    want = float(gamma_mass(4.3, max(ends[0], 0), ends[1]))
    assert mk.Gamma(4.3, rate=1).prob(mk.Interval(*ends)) == pytest.approx(want, rel=1e-12, abs=0)


@pytest.mark.parametrize("closed", ["both", "left", "right", "neither"])
@pytest.mark.parametrize("ends", [(0, 3), (-2, 0), (0.5, 2.5), (2, 2), (2, 3), (7, 9), (8, 20), (-1, 12)])
def test_probability_of_an_interval_of_counts(ends, closed):
    window = mk.Interval(*ends, closed=closed)
    want = sum(mp.binomial(9, k) * 0.25**k * 0.75 ** (9 - k) for k in range(10) if k in window)
    assert mk.Binomial(9, 0.25).prob(window) == pytest.approx(float(want), rel=1e-12, abs=0)
