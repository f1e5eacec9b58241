"""Exact draws from a density that has been tabulated on a lattice, by rejection box by box."""

import numpy as np

from measurekit.numerics.cubature.groups import draw_by
from measurekit.numerics.cubature.trapezoid import Field, Grid
from measurekit.numerics.quadrature.panels import Floats, Indices

_BLOCK = 1 << 16
_HARMLESS_EXCESS = 1e-5


def draw_from_grid(field: Field, grid: Grid, members: Indices, rng: np.random.Generator) -> Floats:
    """One point for each entry of `members`, which are places in `grid.rows`."""
    dimension = len(grid.origin)
    ceilings = np.fmax(grid.logs, -np.inf)
    for axis in range(1, dimension + 1):
        along = ceilings.swapaxes(0, axis)
        ceilings = np.maximum(along[1:], along[:-1]).swapaxes(0, axis)
    owners, *indices = np.nonzero(ceilings > -np.inf)
    # Inside a box the density may bulge above its corners.
    ceilings = ceilings[owners, *indices] + 0.05 + dimension * grid.step**2 / 4
    corners = np.array(indices, dtype=float).T
    points, pending, missed = np.empty((len(members), dimension)), np.arange(len(members)), 0.0
    while pending.size:
        boxes = draw_by(owners, ceilings, members[pending], rng)
        excess = np.empty(len(pending))
        for start in range(0, len(pending), _BLOCK):
            part = slice(start, start + _BLOCK)
            chosen = boxes[part]
            trials, log_stretch = grid.points(corners[chosen] + rng.random((len(chosen), dimension)))
            excess[part] = field(grid.rows[owners[chosen]], trials) + log_stretch - ceilings[chosen]
            points[pending[part]] = trials
        is_over = excess > 0
        missed += np.expm1(excess[is_over]).sum()
        np.maximum.at(ceilings, boxes[is_over], ceilings[boxes[is_over]] + excess[is_over] + 0.3)
        pending = pending[excess < -rng.standard_exponential(len(pending))]
        if missed > _HARMLESS_EXCESS * len(members) + 1:
            pending, missed = np.arange(len(members)), 0.0
    return points
