"""Follow the ridges of a density outwards, to see whether the mass across them ever falls."""

import numpy as np

from measurekit.engines.simulation.peaks import Peak, climb
from measurekit.engines.simulation.target import Target
from measurekit.numerics.quadrature.panels import Floats

_REACH = 6.0
_LEAST_FALL = 4.5
"""A normal density falls by 18 over `_REACH` standard deviations."""
_MOST_FOLLOWED = 4
_REAL_STOPS = 100.0 ** np.arange(1, 6)
"""In widths of the ridge."""
_LOG_STOPS = np.array([4.0, 10.0, 16.0, 22.0, 28.0])


def endless_ridge(target: Target, peak: Peak) -> str | None:
    """Where the mass is infinite along a ridge from the end of a climb, if it is."""
    spreads = np.linalg.norm(peak.frame, axis=1)
    # Row j is how the highest point moves with coordinate j.
    tangents = (peak.frame / spreads[:, None] ** 2) @ peak.frame.T
    steps = _REACH * spreads[:, None] * tangents
    falls = peak.height - target.height(peak.point + np.vstack([steps, -steps]))
    suspects = [i for i in np.argsort(falls) if falls[i] < _LEAST_FALL]
    if not peak.converged:
        looseness = spreads / _widths(peak)
        suspects = [int(looseness.argmax()), int(looseness.argmax()) + len(spreads), *suspects]
    for i in suspects[:_MOST_FOLLOWED]:
        side, axis = divmod(i, len(spreads))
        # The way back out of a funnel's neck rises for longer than it is followed.
        is_inward = not target.is_real[axis] and (1 - 2 * side) * peak.point[axis] < -_LOG_STOPS[0]
        if target.variables[axis].integer or is_inward and not peak.converged:
            continue
        if (moving := _followed(target, peak, axis, (1 - 2 * side) * tangents[axis])) is not None:
            names = [each.name for each, moves in zip(target.variables, moving, strict=True) if moves]
            return f"along a ridge in {', '.join(names)} on which the density does not fall"
    return None


def _widths(peak: Peak) -> Floats:
    """The spread of each coordinate while the others are held."""
    spreads = np.linalg.norm(peak.frame, axis=1)
    return spreads / np.linalg.norm(np.linalg.pinv(peak.frame / spreads[:, None], rcond=0), axis=0)


def _followed(target: Target, peak: Peak, axis: int, direction: Floats) -> np.ndarray | None:
    """Which coordinates move along the ridge; None once Laplace's estimate of its mass starts to fall."""
    widths, is_real = _widths(peak), target.is_real[axis]
    point, reached, before = peak.point, 0.0, -np.inf
    for distance in widths[axis] * _REAL_STOPS if is_real else _LOG_STOPS:
        start = point + (distance - reached) * direction
        if (top := _across(target, start, axis)) is None:
            return None
        if not top.converged and not (
            is_real and abs(top.height - peak.height) < 0.5 and not target.is_far_out(peak.point)
        ):
            return None
        mass = (top.log_mass if top.converged else top.height) + (np.log(distance) if is_real else 0.0)
        if top.converged and mass < before - 1e-3:
            return None
        arrived = np.insert(top.point, axis, start[axis])
        direction, point = (arrived - point) / (distance - reached), arrived
        reached, before = distance, mass if top.converged else -np.inf
    moves = np.abs(point - peak.point) / widths
    return moves > 1e-3 * moves[axis]


def _across(target: Target, start: Floats, axis: int) -> Peak | None:
    """The peak of the slice through `start` on which one coordinate is held."""

    def height(points: Floats) -> Floats:
        return target.height(np.insert(points, axis, start[axis], axis=-1))

    def slope(points: Floats) -> tuple[Floats, Floats]:
        values, slopes = target.slope(np.insert(points, axis, start[axis], axis=-1))
        return values, np.delete(slopes, axis, axis=-1)

    inner = np.delete(start, axis)[None]
    if len(start) == 1 or not height(inner)[0] > -np.inf:
        return None
    return climb(height, slope, inner, tolerance=1e-3, spacing=1e-2, most_steps=30)[0]
