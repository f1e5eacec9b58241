"""The marginal density of one variable, on slices through the peaks that gave a region its mass.

No peak is searched for again, and the terms of a sum that are too faint to show are never visited.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from measurekit.engines.peak_rule import PeakRule, triangular
from measurekit.expr import Variable, variables_of
from measurekit.numerics.cubature.climb import climb
from measurekit.numerics.cubature.groups import pooled
from measurekit.numerics.cubature.trapezoid import trapezoid
from measurekit.numerics.log_panels import DEPTH
from measurekit.numerics.quadrature.panels import Floats, Indices
from measurekit.numerics.special.logspace import log_sum_exp

_FAINT = 45.0
_SPARE = 8.0
_LOOSEST = 1e-2
_MOST_AT_ONCE = 256
_NEAR = 3.0
_WORTH_MOVING = 1.0
_UPRIGHT = 0.95
"""The least part of a variable's spread that must be its own, for slices to differ in it alone."""


class _Peak(NamedTuple):
    """In the peak's own coordinates, the slice at u is `(u - centre) * axes[0] + y @ axes[1:]`."""

    rule: PeakRule
    member: int
    log_share: float
    centre: float
    width: float
    axes: Floats
    log_scale: float


class Slices:
    """Of the peaks at which the variable ranges over (lo, hi), in that interval's unbounded coordinate."""

    def __init__(self, lo: float, hi: float, peaks: list[_Peak], tolerance: float) -> None:
        self.lo, self.hi, self._tolerance = lo, hi, tolerance
        self._rules = list(dict.fromkeys(each.rule for each in peaks))
        self._owners = np.array([self._rules.index(each.rule) for each in peaks])
        self._members, logs, self._centres, self._widths, self._axes, self._log_scales = (
            np.array(column) for column in list(zip(*peaks, strict=True))[1:]
        )
        self.log_share = float(log_sum_exp(logs))
        shares = np.exp(logs - self.log_share)
        self.centre = float(shares @ self._centres)
        self.width = float(np.sqrt(shares @ (self._widths**2 + (self._centres - self.centre) ** 2)))

    def log_density(self, u: Floats, slack: Floats) -> Floats:
        """Normalised by the region's mass; NaN where the rule missed `slack` times the tolerance."""
        tolerance = self._tolerance * slack
        rows, peaks = np.indices((len(u), len(self._members))).reshape(2, -1)
        dimension = self._axes.shape[1] - 1
        heights = self._field(u[rows], peaks, np.zeros((len(rows), dimension)))
        deficits = np.nan_to_num(heights.reshape(len(u), -1).max(axis=1)[rows] - heights)
        kept = np.flatnonzero(deficits < _SPARE - np.log(tolerance[rows]))
        allowed = np.minimum(tolerance[rows] * np.exp(np.maximum(deficits - 4, 0)), _LOOSEST)
        logs, errors = np.full(len(rows), -np.inf), np.zeros(len(rows))
        for part in np.array_split(kept, -(-len(kept) // _MOST_AT_ONCE)):
            logs[part], errors[part] = self._integrals(
                u[rows[part]], peaks[part], heights[part], allowed[part]
            )
        total, error = pooled(rows[kept], logs[kept], errors[kept], len(u))
        error[rows[errors == np.inf]] = np.inf
        return np.where(np.isfinite(total) & (error <= 2 * tolerance), total, np.nan)

    def _integrals(
        self, u: Floats, peaks: Indices, heights: Floats, allowed: Floats
    ) -> tuple[Floats, Floats]:
        dimension = self._axes.shape[1] - 1

        def surface(at: Indices, centres: Floats, offsets: Floats) -> Floats:
            each, y = np.repeat(at, offsets.shape[1]), (centres[:, None] + offsets).reshape(-1, dimension)
            return (self._field(u[each], peaks[each], y) - heights[each]).reshape(offsets.shape[:2])

        # Far out, a slice's own peak leaves the straight line, and a lattice about that would be too coarse.
        centres, frames = np.zeros((len(u), dimension)), np.tile(np.eye(dimension), (len(u), 1, 1))
        far = np.flatnonzero(
            (np.abs(u - self._centres[peaks]) > _NEAR * self._widths[peaks]) & (dimension > 1)
        )
        if far.size:
            found = climb(surface, far, centres[far])
            lower, is_regular = triangular(found.frame)
            moves = found.is_found & is_regular & (found.height > _WORTH_MOVING)
            centres[far[moves]], frames[far[moves]] = found.position[moves], lower[moves]

        def field(at: Indices, y: Floats) -> Floats:
            y = centres[at] + np.einsum("nij,nj->ni", frames[at], y) if far.size else y
            return self._field(u[at], peaks[at], y) - heights[at]

        logs, errors, _ = trapezoid(field, dimension, allowed, True)
        return logs + heights + np.linalg.slogdet(frames)[1], errors

    def _field(self, u: Floats, peaks: Indices, y: Floats) -> Floats:
        points = np.einsum("ni,nij->nj", np.column_stack([u - self._centres[peaks], y]), self._axes[peaks])
        # Points that differ in the last variable alone share their sums over rows, if they are neighbours.
        order = np.lexsort((*points.T[-2::-1], peaks))
        logs = np.empty(len(u))
        for index, rule in enumerate(self._rules):
            if (own := order[self._owners[peaks[order]] == index]).size:
                logs[own] = rule.field(self._members[peaks[own]], points[own])
        return logs + self._log_scales[peaks]


def slices_of(
    rules: Sequence[PeakRule], variable: Variable, log_total: float, tolerance: float
) -> list[Slices] | None:
    """One for each of the variable's segments with mass, in order. None if others move or overlap them."""
    groups: dict[tuple[float, float], list[_Peak]] = defaultdict(list)
    for rule in rules:
        cells = rule.patches.cells
        axis = [each is variable for each in cells.variables].index(True)
        if not (cells.is_smooth and variables_of(*cells.levels[axis].cuts).isdisjoint(cells.variables)):
            return None
        for member, (log_mass, centre, frame, ends) in enumerate(rule.integrated(axis)):
            if log_mass > log_total - _FAINT:
                axes = _axes(frame[axis])
                log_scale = np.linalg.slogdet(axes)[1] + np.linalg.slogdet(frame)[1] - log_total
                width = float(np.linalg.norm(frame[axis]))
                groups[ends].append(_Peak(rule, member, log_mass - log_total, centre, width, axes, log_scale))
    if any(second[0] < first[1] for first, second in itertools.pairwise(sorted(groups))):
        return None
    found = [Slices(*ends, groups[ends], tolerance) for ends in sorted(groups)]
    return [each for each in found if each.log_share > -DEPTH]


def _axes(slopes: Floats) -> Floats:
    """A step that moves `slopes @ point` by 1, and then steps of about unit width that keep it."""
    axes, length = np.eye(len(slopes)), np.linalg.norm(slopes)
    if abs(slopes[-1]) > _UPRIGHT * length:
        axes[:-1, -1] = -slopes[:-1] / slopes[-1]
        return np.vstack([axes[-1] / slopes[-1], axes[:-1]])
    used = np.flatnonzero(slopes)[-1] + 1
    axes[:used, :used] = np.linalg.qr(slopes[:used, None], mode="complete").Q.T
    axes[0] = slopes / length**2
    return axes
