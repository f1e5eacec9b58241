"""Rounded rows under a moving atom, against sums over the cells between the windows' ends."""

import numpy as np
import pytest
from scipy import stats

import measurekit as mk

ROWS = np.r_[np.linspace(-1.9, 2.3, 22).round(1), [0.5] * 9]


def by_cells(h):
    """The cells' edges, nodes of q and m, and the mass at each (cell, q, m)."""
    edges = np.unique(np.clip(np.r_[0, 1, ROWS - h, ROWS + h], 0, 1))
    x, weights = np.polynomial.legendre.leggauss(80)
    q, m, w = (x[:, None] + 1) / 2, 3 * x, (edges[:-1] + edges[1:])[:, None, None] / 2
    masses = np.diff(edges)[:, None, None] * np.outer(weights / 2, 3 * weights) * stats.norm.pdf(m)
    for y in ROWS:
        spread = stats.norm.cdf(y + h, m) - stats.norm.cdf(y - h, m)
        masses = masses * (q * (abs(w - y) < h) + (1 - q) * spread)
    return edges, q, m, masses


@pytest.mark.parametrize("h", [0.005, 0.27])
def test_windows_apart_or_overlapping(h):
    prior = mk.Joint(w=mk.Uniform(0, 1), q=mk.Beta(1, 1), m=mk.Normal(0, 1))
    post = mk.posterior(
        prior, lambda w, q, m: q * mk.Dirac(w) + (1 - q) * mk.Normal(m, 1), mk.Between(ROWS - h, ROWS + h)
    )
    edges, q, m, masses = by_cells(h)
    shares = masses / masses.sum()
    assert post.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-8)
    assert post["q"].mean() == pytest.approx(np.sum(shares * q), rel=1e-8)
    assert post["w"].cdf(edges[1:]) == pytest.approx(shares.sum(axis=(1, 2)).cumsum(), rel=1e-7, abs=0)
    density = np.polynomial.Legendre.fit(
        m, shares.sum(axis=(0, 1)) / np.polynomial.legendre.leggauss(80)[1], 79
    )
    assert density.integ(lbnd=-3)(post["m"].median()) / 3 == pytest.approx(0.5, rel=1e-6)
