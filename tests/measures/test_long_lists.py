"""Discrete laws on very many points."""

import tracemalloc

import numpy as np
import pytest

import measurekit as mk

COUNT = 400_000


@pytest.mark.parametrize("level", [0.0371, 0.9123])
def test_a_quantile_of_many_points_takes_little_memory(level):
    rng = np.random.default_rng(0)
    points, counts = rng.permutation(COUNT) * 0.5, rng.integers(1, 9, COUNT)
    weights = counts / counts.sum()
    mk.Discrete([0, 1], [0.5, 0.5]).quantile(level)
    tracemalloc.start()
    got = mk.Discrete(points, weights).quantile(level)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert got == 0.5 * np.searchsorted(np.cumsum(counts[points.argsort()]), level * counts.sum())
    assert peak < 4 * (points.nbytes + weights.nbytes)
