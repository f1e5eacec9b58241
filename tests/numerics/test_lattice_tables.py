import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from measurekit.errors import InvalidParameterError
from measurekit.numerics.lookup.lattice_tables import draw_indices, looked_up, step_quantile

SIZE = 50_000
RNG = np.random.default_rng(0)
ODD = [np.nan, np.inf, -np.inf, 2.5, -0.5, 1e-20, -1e-20, 1e300, -1e300, 2.0**63, -3, 1]
QUERIES = {
    "narrow": (RNG.poisson(20, SIZE) - 15, 0.01),
    "far": (RNG.poisson(20, SIZE) + 1e15, 0.01),
    "heavy tail": (RNG.zipf(1.5, SIZE), 0.3),
    "wide": (RNG.integers(10**9, size=SIZE), 1),
    "beyond whole floats": (RNG.poisson(20, SIZE) + 2.0**53, 1),
    "fractions": (RNG.normal(size=SIZE), 1),
    "few": (np.arange(4), 1),
}


@pytest.mark.parametrize("floor", [False, True])
@pytest.mark.parametrize(("k", "share"), QUERIES.values(), ids=QUERIES)
def test_look_up_equals_the_function(k, share, floor):
    k = np.append(k, ODD).reshape(2, -1).T
    function = np.floor if floor else np.negative
    sizes = []
    with np.errstate(all="ignore"):
        result = looked_up(lambda k: sizes.append(k.size) or function(k), k, floor=floor)
    np.testing.assert_array_equal(result, function(k), strict=True)
    assert sum(sizes) <= share * k.size


@given(st.lists(st.floats(-0.1, 1.1) | st.sampled_from([0, 0.25, 0.5, 1]), min_size=1), st.integers(0, 9000))
def test_step_quantile_is_the_least_index(levels, extra):
    cumulative = np.sort(np.append(levels, np.random.default_rng(extra).random(extra) ** 8))
    near = [np.nextafter(cumulative, -1), cumulative, np.nextafter(cumulative, 2)]
    p = np.concatenate([np.linspace(0, 1, 2**14 + 1), *near, ODD])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(step_quantile(cumulative, p), np.searchsorted(cumulative, p))


@pytest.mark.parametrize("size", [5000, 20_000, 1_000_001])
@pytest.mark.parametrize("length", [7, 10_000, 20_000])
def test_draws_follow_the_weights(size, length):
    weights = np.arange(length) % 3 * 1.7
    counts = np.bincount(draw_indices(weights, size, np.random.default_rng(2)), minlength=length)
    assert counts.size == length and not counts[weights == 0].any()
    expected = size * weights[weights > 0] / weights.sum()
    statistic = ((counts[weights > 0] - expected) ** 2 / expected).sum()
    assert 1e-4 < special.chdtrc(expected.size - 1, statistic) < 1 - 1e-4


def test_weights_finer_than_a_bucket_are_drawn_at_their_rate():
    weights = np.append(np.tile([1e-6, 4e-6], 2000), 0.99)
    draws = draw_indices(weights, 1_000_000, np.random.default_rng(3))
    counts = np.bincount(draws[draws < 4000] % 2)
    assert (np.abs(counts - [2000, 8000]) < 4 * np.sqrt([2000, 8000])).all()


@pytest.mark.parametrize(
    ("size", "shape"), [(None, ()), (0, (0,)), ((2, 3), (2, 3)), ((300, 200), (300, 200))]
)
def test_draws_have_the_shape_asked_for_and_repeat(size, shape):
    first, second = (draw_indices(np.array([0.2, 0.8]), size, np.random.default_rng(4)) for _ in range(2))
    assert np.shape(first) == shape
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("weights", [[], [0, 0], [1, np.nan], [1, np.inf], [2, -1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InvalidParameterError):
        draw_indices(np.array(weights), 3, RNG)


@pytest.mark.parametrize(("length", "first"), [(1, 3), (20, 1), (7, -3), (13_108, 60_000)])
def test_equal_weights_are_drawn_evenly(length, first):
    draws = draw_indices(np.full(length, 0.3), 400_000, np.random.default_rng(0), first) - first
    counts = np.bincount(draws, minlength=length)
    assert len(counts) == length
    assert length == 1 or stats.chisquare(counts).pvalue > 1e-4
