"""Exact draws from a density that has been tabulated on a lattice, by rejection box by box."""

import itertools

import numpy as np

from measurekit.numerics.cubature.groups import draw_by
from measurekit.numerics.cubature.trapezoid import Field, Grid
from measurekit.numerics.quadrature.panels import Floats, Indices

_BLOCK = 1 << 16
_HARMLESS_EXCESS = 1e-5
_LEAST_MARGIN = 2e-3
_WIDEST_MARGIN = 0.5


def draw_from_grid(
    field: Field, grid: Grid, members: Indices, rng: np.random.Generator, squeezes: bool = False
) -> Floats:
    """One point for each entry of `members`, which are places in `grid.rows`.

    A smooth, dear field may be squeezed: it is then evaluated only for trials that the nodes leave in doubt.
    """
    dimension = len(grid.origin)
    ceilings = _over_corners(np.maximum, np.fmax(grid.logs, -np.inf))
    owners, *indices = boxes = np.nonzero(ceilings > -np.inf)
    # Inside a box the density may bulge above its corners.
    ceilings = ceilings[boxes] + 0.05 + np.sum(grid.step**2) / 4
    corners = np.array(indices, dtype=float).T
    squeeze = _Squeeze(grid.logs, boxes) if squeezes else None
    points, pending, missed = np.empty((len(members), dimension)), np.arange(len(members)), 0.0
    while pending.size:
        drawn = draw_by(owners, ceilings, members[pending], rng)
        within = rng.random((len(pending), dimension))
        needed = -rng.standard_exponential(len(pending))
        excess, is_misled = np.empty(len(pending)), False
        for start in range(0, len(pending), _BLOCK):
            part = slice(start, start + _BLOCK)
            chosen, unsure = drawn[part], np.ones(len(needed[part]), bool)
            trials, log_stretch = grid.points(corners[chosen] + within[part])
            logs, tops = np.empty(len(chosen)), ceilings[chosen]
            if squeeze:
                logs, margins = squeeze.at(chosen, within[part])
                unsure = ~((np.abs(logs - tops - needed[part]) > margins) & (logs + margins < tops))
            if unsure.any():
                found = field(grid.rows[owners[chosen[unsure]]], trials[unsure]) + log_stretch[unsure]
                is_misled |= bool(squeeze and np.any(np.abs(found - logs[unsure]) > margins[unsure]))
                logs[unsure] = found
            excess[part], points[pending[part]] = logs - tops, trials
        is_over = excess > 0
        missed += np.expm1(excess[is_over]).sum()
        np.maximum.at(ceilings, drawn[is_over], ceilings[drawn[is_over]] + excess[is_over] + 0.3)
        pending = pending[excess < needed]
        if is_misled or missed > _HARMLESS_EXCESS * len(members) + 1:
            pending, missed, squeeze = np.arange(len(members)), 0.0, None if is_misled else squeeze
    return points


def _over_corners(pick: np.ufunc, values: Floats) -> Floats:
    for axis in range(1, values.ndim):
        along = values.swapaxes(0, axis)
        values = pick(along[1:], along[:-1]).swapaxes(0, axis)
    return values


class _Squeeze:
    """Bounds in each box: the multilinear interpolant, bent by the second differences at its corners."""

    def __init__(self, logs: Floats, boxes: tuple[Indices, ...]) -> None:
        self._logs, self._first = logs.ravel(), np.ravel_multi_index(boxes, logs.shape)
        corners = itertools.product([0], *[(0, 1)] * (logs.ndim - 1))
        self._offsets = np.ravel_multi_index(tuple(np.array(list(corners)).T), logs.shape)
        self._bends, margins = [], np.full(len(self._first), _LEAST_MARGIN)
        for axis in range(1, logs.ndim):
            second = np.diff(logs, 2, axis, prepend=np.nan, append=np.nan)
            least, most = (_over_corners(pick, second)[boxes] for pick in (np.minimum, np.maximum))
            self._bends.append((least + most) / 4)
            # Four times what a curvature between those at the corners could add.
            margins += (most - least) / 4
        self._margins = np.where(margins < _WIDEST_MARGIN, margins, np.inf)

    def at(self, boxes: Indices, within: Floats) -> tuple[Floats, Floats]:
        """Estimates at the (n, d) places within boxes, and the most by which they err."""
        values = self._logs[self._first[boxes] + self._offsets[:, None]]
        bulge = np.zeros(len(boxes))
        for t, bend in zip(np.ascontiguousarray(within.T), self._bends, strict=True):
            low, high = np.split(values, 2)
            values = low + t * (high - low)
            bulge += t * (t - 1) * bend[boxes]
        return values[0] + bulge, self._margins[boxes]
