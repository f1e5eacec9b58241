"""Climb to the peaks of a function by Newton's method, from several starts at once.

Curvature is measured in the frame that the previous step found round, so the steps do not depend on the
units of the coordinates or on how nearly collinear they are.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from measurekit.numerics.quadrature.panels import Floats

Height = Callable[[Floats], Floats]
Slope = Callable[[Floats], tuple[Floats, Floats]]

_LENGTHS = np.array([4.0, 1.0, 0.3]), 0.25 ** np.arange(2.0, 16.0)
"""Multiples of Newton's step. The second lot is tried only where the first gains nothing."""
_THINNEST = 1e-9
"""A ridge narrower than this share of its length is taken to be flat."""


class Peak(NamedTuple):
    """`frame @ frame.T` is the inverse of minus the Hessian at `point`, if the climb `converged`."""

    point: Floats
    height: float
    frame: Floats
    converged: bool

    @property
    def log_mass(self) -> float:
        """Laplace's estimate, up to a constant."""
        return self.height + float(np.linalg.slogdet(self.frame)[1])

    def squared_distances(self, points: Floats) -> Floats:
        """In standard deviations."""
        return np.sum(np.linalg.solve(self.frame, (points - self.point).T) ** 2, axis=0)

    def holds(self, points: Floats, heights: Floats) -> np.ndarray:
        """Whether points lie on this peak's own cap."""
        squares = self.squared_distances(points)
        return (squares < 4 + len(self.point)) & (
            np.abs(self.height - heights - squares / 2) < 0.5 + squares / 4
        )


def climb(
    height: Height,
    slope: Slope,
    starts: Floats,
    known: Sequence[Peak] = (),
    tolerance: float = 1e-6,
    spacing: float = 1e-3,
    most_steps: int = 100,
    frames: Floats | None = None,
) -> list[Peak]:
    """The distinct peaks that are not `known`, highest first. `height` is -inf where a point is barred.

    `tolerance` is the distance left to a peak and `spacing` that between differenced gradients, both in
    standard deviations. A wide spacing sees the curvature of a function with kinks. `frames` are those of
    an earlier climb: on the crest of a thin ridge, differences in any other frame are mostly rounding.
    """
    points = np.array(starts, dtype=float)
    heights = height(points)
    frames = np.tile(np.eye(points.shape[1]), (len(points), 1, 1)) if frames is None else frames
    stalls = np.zeros(len(points), dtype=int)
    found: list[Peak] = []
    for remaining in reversed(range(most_steps)):
        frames, pulls, is_round = _reframed(slope, points, frames, spacing)
        gains = _advance(height, points, heights, np.einsum("sij,sj->si", frames, pulls))
        stalls = np.where(gains > tolerance**2 / 8, 0, stalls + 1)
        converged = is_round & ((np.linalg.norm(pulls, axis=1) < tolerance) | (stalls > 1))
        is_lost = ~(np.abs(frames).max(axis=(1, 2)) < 1e100) | (np.abs(points).max(axis=1) > 1e100)
        if (is_slow := ~converged & (gains < 0.01)).any():
            shapes = _finite(frames / np.linalg.norm(frames, axis=2, keepdims=True))
            is_lost |= is_slow & (np.linalg.svd(shapes, compute_uv=False)[:, -1] < _THINNEST)
        live = ~(converged | (stalls > 8) | is_lost) & bool(remaining)
        for i in sorted(np.flatnonzero(~live), key=lambda i: -heights[i]):
            if not any(
                each.converged and each.holds(points[[i]], heights[[i]])[0] for each in (*known, *found)
            ):
                found.append(Peak(points[i].copy(), float(heights[i]), frames[i], bool(converged[i])))
        for each in (*known, *found):
            live &= ~each.holds(points, heights) if each.converged else True
        if not live.any():
            break
        points, heights, frames, stalls = points[live], heights[live], frames[live], stalls[live]
    return sorted(found, key=lambda each: -each.height)


def _reframed(
    slope: Slope, points: Floats, frames: Floats, spacing: float
) -> tuple[Floats, Floats, np.ndarray]:
    """New frames, the gradients in them, and whether the old frames were about right already."""
    size = points.shape[1]
    offsets = spacing * frames.swapaxes(1, 2)
    values, slopes = slope(points[:, None] + np.concatenate([0 * offsets[:, :1], offsets, -offsets], axis=1))
    slopes = np.where(np.isfinite(values)[..., None], slopes, np.nan) @ frames
    centre, ahead, behind = slopes[:, :1], slopes[:, 1 : size + 1], slopes[:, size + 1 :]
    # Next to an edge only one side is defined.
    bends = np.where(np.isfinite(ahead), behind - ahead, 2 * (behind - centre))
    bends = np.where(np.isfinite(behind), bends, 2 * (centre - ahead)) / (2 * spacing)
    overflows = np.logical_not(np.abs(bends).max(axis=2) < 1e150)
    bends = np.where(overflows[:, :, None] | overflows[:, None, :], 1e6 * np.eye(size), bends)
    scales = np.maximum(np.abs(bends.diagonal(0, 1, 2)), 1e-6) ** -0.5
    # Of two differences for one entry, that along the flatter axis has the less truncation error.
    bends = np.where(scales[:, :, None] > 30 * scales[:, None, :], bends, bends.swapaxes(1, 2))
    bends = (bends + bends.swapaxes(1, 2)) / 2
    curvatures, axes = np.linalg.eigh(bends * scales[:, :, None] * scales[:, None, :])
    change = (
        np.maximum(scales, 1e-4)[:, :, None] * axes / np.sqrt(np.maximum(np.abs(curvatures), 1e-6))[:, None]
    )
    is_round = (curvatures[:, 0] > 0.3) & (np.abs(np.log(scales)).max(axis=1) < 0.5)
    return frames @ change, _finite((centre @ change)[:, 0]), is_round


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)


def _advance(height: Height, points: Floats, heights: Floats, steps: Floats) -> Floats:
    """Move each point to the best of several places along its step, and give the heights gained."""
    gains = np.zeros(len(points))
    for lengths in _LENGTHS:
        if not (rows := np.flatnonzero(gains == 0)).size:
            break
        trials = points[rows, None] + lengths[:, None] * steps[rows, None]
        reached = height(trials.reshape(-1, points.shape[1])).reshape(len(rows), -1)
        best, top = reached.argmax(axis=1), reached.max(axis=1)
        better = top > heights[rows]
        rows = rows[better]
        gains[rows] = top[better] - heights[rows]
        points[rows], heights[rows] = trials[better, best[better]], top[better]
    return gains
