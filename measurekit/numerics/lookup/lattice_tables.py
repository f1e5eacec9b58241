"""Look-up tables for functions on the whole numbers, their quantiles and their draws."""

import math
from typing import Any

import numpy as np

from measurekit.errors import InvalidParameterError
from measurekit.numerics.blocks import BLOCK, Elementwise, blockwise, in_blocks, in_seeded_blocks
from measurekit.numerics.lookup.table_queries import SURVEYED, completed, survey

# Below this many queries, the fixed cost of a table is not repaid.
_FEWEST_QUERIES = 2 * SURVEYED
_QUERIES_PER_ENTRY = 4

# Beyond this, not every difference of whole floats is exact.
_LARGEST_WHOLE = 2.0**52

# With this many buckets a step, few queries share a bucket with a step.
_BUCKETS_PER_STEP = 256
_MOST_BUCKETS = 1 << 18

# A draw picks its bucket with 16 random bits.
_DRAW_BUCKETS = 1 << 16


def looked_up(function: Elementwise, k: Any, floor: bool = False) -> np.ndarray:
    """`function(k)`, calling `function` once for each whole number in the range of the bulk of `k`.

    With `floor`, the function is constant from each whole number up to the next, as a cdf is.
    """
    k = np.asarray(k, dtype=float)
    window = _window(k, floor) if k.size >= _FEWEST_QUERIES else None
    if window is None:
        return blockwise(function, k)
    first, last = window
    # Indices out of range are clipped onto the NaN at either end.
    entries = np.concatenate([[np.nan], blockwise(function, np.arange(first, last + 1)), [np.nan]])

    def table(block: np.ndarray) -> np.ndarray:
        whole = np.floor(block)
        between = None if floor else whole != block
        whole -= first - 1
        values = entries.take(whole.astype(np.intp), mode="clip", out=whole)
        if between is not None and between.any():
            values[between] = np.nan
        return values

    return completed(table, lambda rest: blockwise(function, rest), k)


def looked_up_whole(function: Elementwise, k: np.ndarray) -> np.ndarray | None:
    """`function(k)` for an array of integers, or None if their range is too wide for a table."""
    first, last, flat = int(k.min()), int(k.max()), k.reshape(-1)
    if last - first > k.size // _QUERIES_PER_ENTRY or max(-first, last) > _LARGEST_WHOLE:
        return None
    first = 0 if 0 <= first < SURVEYED else first
    entries = function(np.arange(first, last + 1.0))

    def write(block: slice, out: np.ndarray) -> None:
        entries.take(flat[block].astype(np.intp) - first if first else flat[block], mode="clip", out=out)

    return in_blocks(write, k.size).reshape(k.shape)


def _window(k: np.ndarray, floor: bool) -> tuple[float, float] | None:
    """The ends of the affordable range that holds most queries, or None if a table would serve too few."""
    seen = survey(k)
    whole = np.floor(seen)
    whole = whole[(np.abs(whole) < _LARGEST_WHOLE) & (floor | (whole == seen))]
    if whole.size < SURVEYED // 2:
        return None
    widest = k.size // _QUERIES_PER_ENTRY
    if whole[-1] - whole[0] <= widest:
        return whole[0], whole[-1]
    held = np.searchsorted(whole, whole + widest, side="right") - np.arange(whole.size)
    best = held.argmax()
    return (whole[best], whole[best + held[best] - 1]) if held[best] >= SURVEYED // 2 else None


def step_quantile(
    cumulative: np.ndarray, p: Any, values: np.ndarray | None = None, otherwise: Elementwise | None = None
) -> np.ndarray:
    """The least index with `cumulative[index] >= p`, or the length where there is none (NaN included).

    `cumulative` never decreases. The route is fast for `p` in [0, 1], and right for any.
    With `values`, the answer is their entry at that index, or `otherwise(p)` where that entry is NaN.
    """
    p = np.asarray(p, dtype=float)
    cumulative = np.asarray(cumulative, dtype=float)

    def searched(levels: np.ndarray) -> np.ndarray:
        places = np.searchsorted(cumulative, levels)
        found = places if values is None else values[places]
        if otherwise is not None and (rest := np.isnan(found)).any():
            found[rest] = otherwise(levels[rest])
        return found

    if p.size < _FEWEST_QUERIES or not 0 < cumulative.size <= p.size:
        return searched(p)
    wanted = min(_BUCKETS_PER_STEP * cumulative.size, p.size // _QUERIES_PER_ENTRY, _MOST_BUCKETS)
    # A power of two, so that scaling by it rounds nothing.
    buckets = 1 << (wanted - 1).bit_length()
    guide = _guide(cumulative, buckets)

    if values is not None:
        # NaN sends a level to the search, which also settles those whose value is NaN.
        direct = np.where(guide < 0, np.nan, values.take(guide, mode="clip"))

        def table(block: np.ndarray) -> np.ndarray:
            scaled = block * buckets
            return direct.take(scaled.astype(np.intp), mode="clip", out=scaled)

        return completed(table, searched, p)

    def indices(block: np.ndarray) -> np.ndarray:
        flat = block.reshape(-1)
        found = guide.take((flat * buckets).astype(np.intp), mode="clip")
        unsettled = np.flatnonzero(found < 0)
        found[unsettled] = _search_from(~found[unsettled], cumulative, flat[unsettled])
        return found.reshape(block.shape)

    return blockwise(indices, p)


def _guide(cumulative: np.ndarray, buckets: int) -> np.ndarray:
    """For each bucket [b, b + 1) / buckets, its one answer, or the complement (~) of its least answer."""
    homes = np.clip(cumulative * buckets, 0, buckets).astype(np.intp)
    guide = np.repeat(np.arange(homes.size + 1), np.diff(homes, prepend=-1, append=buckets))
    # The outer buckets also receive whatever lies outside [0, 1).
    unsettled = np.append(homes, [0, buckets])
    guide[unsettled] = ~guide[unsettled]
    return guide


def _search_from(start: np.ndarray, cumulative: np.ndarray, p: np.ndarray) -> np.ndarray:
    """`searchsorted`, given lower bounds that are mostly right or one short."""
    found = start + (cumulative.take(start, mode="clip") < p)
    further = np.flatnonzero(~(cumulative.take(found, mode="clip") >= p))
    found[further] = np.searchsorted(cumulative, p[further])
    return found


def draw_indices(
    probabilities: np.ndarray, size: int | tuple[int, ...] | None, rng: np.random.Generator, first: int = 0
) -> np.ndarray:
    """Independent indices from `first`, in proportion to the entries, to the rounding of their sum."""
    cumulative = np.cumsum(probabilities, dtype=float)
    if not (cumulative.size and 0 < cumulative[-1] < np.inf and np.min(probabilities) >= 0):
        raise InvalidParameterError("To draw from a table, give finite weights, none negative and not all 0.")
    cumulative /= cumulative[-1]
    shape = () if size is None else size
    count = math.prod(shape) if isinstance(shape, tuple | list) else shape
    if count < _DRAW_BUCKETS // 2 or cumulative.size > _DRAW_BUCKETS // 4:
        # A level in (0, 1] never lands on an entry of weight 0.
        return step_quantile(cumulative, 1 - rng.random(size)) + first
    guide = None if np.ptp(probabilities) == 0 else _guide(cumulative, _DRAW_BUCKETS).astype(np.int16)

    def write(generator: np.random.Generator, out: np.ndarray) -> None:
        # Four draws share a random word.
        buckets = generator.bit_generator.random_raw((out.size + 3) // 4).view(np.uint16)[: out.size]
        if guide is None:
            found = _evenly(buckets, cumulative.size, generator)
        else:
            found = _guided(buckets, guide, cumulative, generator)
        is_short = abs(first) < _DRAW_BUCKETS // 4
        out[:] = found + np.int16(first) if first and is_short else found
        if not is_short:
            out += first

    return in_seeded_blocks(write, rng, count, 4 * BLOCK, np.intp).reshape(shape)


def _guided(
    buckets: np.ndarray, guide: np.ndarray, cumulative: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Only the draws whose bucket holds a step need more digits."""
    found = guide.take(buckets, mode="clip")
    unsettled = np.flatnonzero(found < 0)
    levels = (buckets[unsettled] + (1 - rng.random(unsettled.size))) / _DRAW_BUCKETS
    found[unsettled] = _search_from(~found[unsettled], cumulative, levels)
    return found


def _evenly(buckets: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each of `count` indices takes as many buckets, and a draw in one of those left over is made again."""
    indices = np.floor_divide(buckets, (_DRAW_BUCKETS - 1) // count, out=buckets)
    spare = np.flatnonzero(indices >= count)
    indices[spare] = rng.integers(count, size=spare.size)
    return indices.view(np.int16)
