"""One coordinate for each kind of interval, in which the interval is the whole line."""

from typing import Any

import numpy as np
from scipy.special import expit

from measurekit.numerics.quadrature.panels import Flags, Floats

_NEAR = 0.5
_SMALLEST = 1e-300


def place(lo: Any, hi: Any, centre: Any, offset: Floats) -> tuple[Floats, Floats]:
    """The point strictly inside (lo, hi) at the coordinate centre + offset, and the log of its slope.

    The coordinate is the point itself, its log-distance from the one finite end, or its log-odds.
    The offset is kept apart so that a narrow peak loses no digits to the rounding of the sum.
    """
    kinds = np.isfinite(lo) + 2 * np.isfinite(hi)
    first = kinds.flat[0] if kinds.size else 0
    if not kinds.ndim or (kinds == first).all():
        x, log_slope = _CHARTS[first](lo, hi, centre, offset)
    else:
        kinds, *arrays = np.broadcast_arrays(kinds, lo, hi, centre, offset)
        x, log_slope = np.empty(kinds.shape), np.empty(kinds.shape)
        for kind, chart in enumerate(_CHARTS):
            chosen = kinds == kind
            x[chosen], log_slope[chosen] = chart(*[array[chosen] for array in arrays])
    least, most = np.nextafter(lo + _SMALLEST, np.inf), np.nextafter(hi - _SMALLEST, -np.inf)
    return np.minimum(np.maximum(x, least), most), np.where(least <= most, log_slope, -np.inf)


def coordinate(lo: Any, hi: Any, x: Floats) -> Floats:
    """The inverse of `place`; NaN outside the interval."""
    has_lo, has_hi = np.isfinite(lo), np.isfinite(hi)
    logs = np.where(has_lo, np.log(x - lo), 0.0) - np.where(has_hi, np.log(hi - x), 0.0)
    return np.where(has_lo | has_hi, logs, x)


def is_blurred(lo: Any, hi: Any, x: Floats) -> Flags:
    """Whether x is so near an end, or so large, that a density there suffers rounding or overflow."""
    size = np.abs(x)
    return (np.minimum(x - lo, hi - x) < 1e-13 * size + 1e-290) | (size > 1e150)


def is_vast(lo: Any, hi: Any) -> Flags:
    """Whether a finite end lies so far off that the coordinate is too coarse for modest numbers."""
    size = np.maximum(*[np.where(np.isfinite(end), np.abs(end), 0.0) for end in (lo, hi)])
    return (size > 1e7) & (lo < 1e-7 * size) & (hi > -1e-7 * size)


def _line(lo: Any, hi: Any, centre: Any, offset: Floats) -> tuple[Floats, Floats]:
    x = centre + offset
    return x, np.zeros(x.shape)


def _above(lo: Any, hi: Any, centre: Any, offset: Floats) -> tuple[Floats, Floats]:
    distance, total = np.exp(centre), centre + offset
    near = (lo + distance) + distance * np.expm1(offset)
    return np.where(np.abs(offset) < _NEAR, near, lo + np.exp(total)), total


def _below(lo: Any, hi: Any, centre: Any, offset: Floats) -> tuple[Floats, Floats]:
    x, log_slope = _above(-hi, -lo, -centre, -offset)
    return -x, log_slope


def _between(lo: Any, hi: Any, centre: Any, offset: Floats) -> tuple[Floats, Floats]:
    width, total = hi - lo, centre + offset
    left, right, share = expit(centre), expit(-centre), expit(-np.abs(total))
    growth = left * np.expm1(offset)
    near = np.where(centre < 0, lo + width * left, hi - width * right) + width * right * growth / (1 + growth)
    far = np.where(total < 0, lo + width * share, hi - width * share)
    log_slope = np.log(width) - np.abs(total) + 2 * np.log1p(-share)
    return np.where(np.abs(offset) < _NEAR, near, far), log_slope


_CHARTS = (_line, _above, _below, _between)
