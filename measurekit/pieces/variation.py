"""The integral of |f - g| over a segment, from the masses between the densities' crossings."""

from typing import Any

import numpy as np

from measurekit.errors import NotConvergedError
from measurekit.numerics.convolution.depth import BULK
from measurekit.pieces.depths import needing_of
from measurekit.pieces.level_sets import LevelSets
from measurekit.pieces.overlay import Segment

_NEGLIGIBLE = 1e-12
_TOLERANCE = 1e-9
# Two ways to set the rims apart: by a count of floats, and next to 0 or infinity by a size.
_RIMS = (2.0**8, 1e300), (2.0**12, 1e250)


def crossings(segment: Segment) -> tuple[np.ndarray, np.ndarray]:
    """The starts and stops of the parts of a segment on which one of two densities stays above the other."""
    if not all(segment.sides):
        return np.array([segment.lo]), np.array([segment.hi])
    with needing_of([*segment.sides[0], *segment.sides[1]], BULK.trusted):
        return LevelSets(segment, segment.log_density(0) - segment.log_density(1), level=0.0).split(0.0)[:2]


def _mass(segment: Segment, side: int, lo: Any, hi: Any) -> Any:
    with needing_of(segment.sides[side], BULK.trusted):
        return segment.mass(side, lo, hi)


def variation(segment: Segment) -> float:
    starts, stops = crossings(segment)
    if segment.discrete or not all(segment.sides):
        return _between(segment, starts, stops)
    values = []
    for floats, size in _RIMS:
        (lo, below), (hi, above) = (_rim(segment, upper, floats, size) for upper in (False, True))
        values.append(below + above + _between(segment, np.clip(starts, lo, hi), np.clip(stops, lo, hi)))
        if (lo, hi) == (segment.lo, segment.hi):
            return values[0]
    if not abs(values[0] - values[1]) <= _TOLERANCE:
        raise NotConvergedError(
            "The densities may cross beyond the last float at an end of their support. "
            "Compare the laws of the log of the distance from that end."
        )
    return values[0]


def _between(segment: Segment, starts: np.ndarray, stops: np.ndarray) -> float:
    return float(np.sum(np.abs(_mass(segment, 0, starts, stops) - _mass(segment, 1, starts, stops))))


def _rim(segment: Segment, upper: bool, floats: float, size: float) -> tuple[float, float]:
    """A point close to an end, and the integral beyond it, where both masses are taken for power laws."""
    end, inward = (segment.hi, -1.0) if upper else (segment.lo, 1.0)
    reach = size if np.isinf(end) else max(floats * np.spacing(abs(end)), 1 / size)
    x = -inward * size if np.isinf(end) else end + inward * reach
    if not (segment.lo < x < segment.hi and reach < (segment.hi - segment.lo) / 2):
        return end, 0.0
    masses = np.array([_mass(segment, side, *sorted((x, end))) for side in (0, 1)])
    if masses.min() < _NEGLIGIBLE:
        return end, 0.0
    logs = np.array([np.logaddexp.reduce([each.log_density(x) for each in side]) for side in segment.sides])
    powers = np.exp(logs + np.log(reach)) / masses
    # The log of the share of the reach at which the densities meet.
    depth = (logs[1] - logs[0]) / (powers[0] - powers[1])
    hidden = np.subtract(*(masses * np.exp(powers * depth))) if depth < 0 else 0.0
    return x, float(abs(hidden) + abs(masses[0] - masses[1] - hidden))
