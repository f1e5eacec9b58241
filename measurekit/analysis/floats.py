"""Divide stretches of the line by the ordering of floats, which treats every scale alike."""

import sys

import numpy as np

LARGEST = sys.float_info.max
SMALLEST = 5e-324
EPSILON = sys.float_info.epsilon

_SCALES = np.array([1e-300, 1e-100, 1e-30, 1e-8, 1e-3, 0.125, 0.5, 1, 2, 4, 16, 128, 1e4, 1e8, 1e30, 1e100])
_GRID = np.concatenate([-_SCALES[::-1], [0.0], _SCALES])


def first_boxes(lo: float, hi: float) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends of boxes that cover the floats of [lo, hi]. None has 0 inside it."""
    lo, hi = max(lo, -LARGEST), min(hi, LARGEST)
    edges = np.concatenate([[lo], _GRID[(lo < _GRID) & (hi > _GRID)], [hi]])
    return edges[:-1], edges[1:]


def split(starts: np.ndarray, ends: np.ndarray, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut each box, which lies on one side of 0, into at most `parts` that hold equally many floats."""
    first, last = np.abs(starts).view(np.int64)[:, None], np.abs(ends).view(np.int64)[:, None]
    whole, rest = np.divmod(last - first, parts)
    steps = np.arange(parts + 1)
    edges = (first + whole * steps + rest * steps // parts).view(np.float64)
    edges = np.where(starts[:, None] < 0, -edges, edges) + 0.0
    is_box = edges[:, :-1] < edges[:, 1:]
    return edges[:, :-1][is_box], edges[:, 1:][is_box]


def is_indivisible(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.nextafter(starts, np.inf) >= ends


def merged(starts: np.ndarray, ends: np.ndarray) -> list[tuple[float, float]]:
    """The runs of boxes that touch, in order. Boxes may be points, but do not overlap."""
    if not starts.size:
        return []
    starts, ends = np.sort(starts), np.sort(ends)
    gap = starts[1:] > ends[:-1]
    return list(zip(starts[np.r_[True, gap]].tolist(), ends[np.r_[gap, True]].tolist(), strict=True))


def inner_points(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A few rows of points inside the open cells, those least prone to overflow and cancellation first."""
    starts, ends = np.maximum(starts, -LARGEST), np.minimum(ends, LARGEST)
    home = np.clip(0.0, starts, ends)
    reach = np.maximum(np.abs(home), 1.0)
    near, far = np.maximum(starts, home - reach), np.minimum(ends, home + reach)
    share = np.array([[0.5377], [0.13], [0.91], [1e-3], [0.999]])
    points = np.vstack([near * (1 - share) + far * share, starts * (1 - share) + ends * share])
    return np.clip(points, np.nextafter(starts, ends), np.nextafter(ends, starts))
