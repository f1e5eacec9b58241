"""Newton's method for many peaks at once, on function values alone."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from measurekit.numerics.quadrature.panels import EPSILON, Flags, Floats, Indices

Surface = Callable[[Indices, Floats, Floats], Floats]
"""`(rows, centres, offsets)` of shapes (n,), (n, d) and (n, m, d) to the (n, m) heights; never NaN."""

_STRIDES = np.array([1.0, 0.4, 0.1, 0.005, 3.0, 12.0, 100.0])
_MOST_STEPS = 60
_MOST_STALLS = 12


class Peaks(NamedTuple):
    """Where climbs ended. Near a peak the height falls by |z|**2 / 2 at position + frame @ z."""

    position: Floats
    height: Floats
    frame: Floats
    is_found: Flags


def climb(
    surface: Surface, rows: Indices, starts: Floats, spacing: float = 0.25, gain: float = 0.02
) -> Peaks:
    """Climb from each start until less than `gain` is left to win.

    Differences are taken `spacing` apart in the frame of the step before, so they suit any scale.
    """
    count, dimension = starts.shape
    position, height = starts.copy(), np.full(count, -np.inf)
    frames = np.eye(dimension) * np.maximum(1.0, 1e-6 * np.abs(starts))[:, None, :]
    is_found, stalls, active = np.zeros(count, bool), np.zeros(count), np.arange(count)
    stencil, differences = _stencil(dimension)
    for _ in range(_MOST_STEPS):
        if not active.size:
            break
        here, frame = position[active], frames[active]
        noise = EPSILON * np.abs(np.where(height[active] > -np.inf, height[active], 0.0))
        reach = np.maximum(spacing, np.sqrt(1e3 * noise))[:, None]
        values = surface(rows[active], here, reach[..., None] * (stencil @ frame.mT))
        level = values[:, 0]
        slopes = (values - level[:, None]) @ differences / reach
        is_usable = np.isfinite(slopes.sum(axis=1))
        slopes[~is_usable] = 0.0
        bends, axes = np.linalg.eigh((slopes[:, dimension:] / -reach).reshape(-1, dimension, dimension))
        scales = np.where(is_usable[:, None], np.clip(np.abs(bends), 1 / 64, 1e12), 256.0) ** -0.5
        step = (slopes[:, None, :dimension] @ axes)[:, 0] * scales
        frame = frame @ axes * scales[:, None, :]
        left = (step**2).sum(axis=1) / 2
        # At a saddle the slope vanishes, and the way on is along the axis that bends upwards.
        step[:, 0] += np.copysign(bends[:, 0] < -0.25, step[:, 0])
        moves = _STRIDES[:, None] * (frame @ step[..., None]).mT
        trials = surface(rows[active], here, moves)
        best = np.arange(len(active)), trials.argmax(axis=1)
        improves = trials[best] > level
        position[active] = np.where(improves[:, None], here + moves[best], here)
        height[active] = np.maximum(height[active], np.maximum(trials[best], level))
        stalls[active] = np.where(improves, 0, stalls[active] + is_usable)
        frames[active] = frame
        is_round = (bends[:, 0] > 0.3) & (bends[:, -1] < 3)
        is_found[active] = is_round & ((left < gain + 16 * noise) | ~improves & (left < 1))
        is_lost = (
            ~np.isfinite(level) | (stalls[active] > _MOST_STALLS) | ~(np.abs(frame).max(axis=(1, 2)) < 1e150)
        )
        active = active[~(is_found[active] | is_lost)]
    return Peaks(position, height, frames, is_found)


@functools.lru_cache(maxsize=128)
def _stencil(dimension: int) -> tuple[Floats, Floats]:
    """Points about the origin, and the matrix from heights there to the gradient and the flat Hessian."""
    unit = np.eye(dimension)
    pairs = list(itertools.combinations(range(dimension), 2))
    arms = np.array([*unit, *[unit[i] + unit[j] for i, j in pairs]])
    gradient = np.eye(len(arms), dimension) / 2
    hessian = np.zeros((len(arms), dimension, dimension))
    hessian[np.diag_indices(dimension, 3)] = 1.0
    for arm, (i, j) in enumerate(pairs, dimension):
        hessian[[arm, i, j], i, j] = hessian[[arm, i, j], j, i] = 0.5, -0.5, -0.5
    flat = hessian.reshape(len(arms), -1)
    matrix = np.block([[np.zeros((1, dimension + dimension**2))], [gradient, flat], [-gradient, flat]])
    return np.vstack([np.zeros(dimension), arms, -arms]), matrix
