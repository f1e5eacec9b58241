"""Fit polynomials to a log-density, on panels in the log of the distance from the nearest knot."""

from typing import NamedTuple

import numpy as np

from measurekit.errors import NotConvergedError, UnsupportedError
from measurekit.numerics.convolution.densities import Density
from measurekit.numerics.convolution.depth import NEAREST, WHOLE, Depth
from measurekit.numerics.convolution.integrals import split
from measurekit.numerics.convolution.knots import Knots

TERMS = 18
NODES = -np.cos(np.pi * (np.arange(TERMS) + 0.5) / TERMS)
TO_SERIES = np.linalg.inv(np.polynomial.chebyshev.chebvander(NODES, TERMS - 1)).T
FAR_UNIT = 1e3
"""At the whole depth, asinh(log / FAR_UNIT) is fitted, which is nearly straight in any tail."""

_TOLERANCE = 3e-11
_NOISE = 2e-9
_MOST_ROUNDS = 40
_MOST_PANELS = 40_000
_EDGES = np.array([-510.0, -250, -110, -45, -18, -7, -2.5, -0.6, 1, 2, 3.2, 5, 9, 18, 40, 100, 300])


class Panels(NamedTuple):
    """Each lies on the side `sign` of a knot, where `log((distance + pad) / unit)` runs from `lo` to `hi`."""

    knot: np.ndarray
    sign: np.ndarray
    pad: np.ndarray
    unit: np.ndarray
    lo: np.ndarray
    hi: np.ndarray

    def at(self, key: np.ndarray) -> "Panels":
        return Panels(*[each[key] for each in self])

    def distance(self, t: np.ndarray) -> np.ndarray:
        """For a row of `t` in each panel."""
        return self.unit[:, None] * np.where(self.pad[:, None] > 0, np.expm1(t), np.exp(t))


def _first_panels(density: Density, knots: Knots, depth: Depth) -> Panels:
    halves, count = np.diff(knots.place) / 2, knots.place.size
    first, last = density.reach
    length = np.concatenate([[knots.place[0] - first], halves, halves, [last - knots.place[-1]]])
    knot, sign = np.tile(np.arange(count), 2), np.repeat([-1.0, 1.0], count)
    knot, sign, length = knot[length > 0], sign[length > 0], length[length > 0]
    # A steep knot is approached in the log of the distance itself, down to where its mass is dropped.
    is_steep = knots.is_rough | knots.is_edge & (knots.order != 1)
    is_steep |= (knots.place == density.lo) | (knots.place == density.hi)
    gaps = np.concatenate([[np.inf], 2 * halves, [np.inf]])
    unit = np.minimum(np.minimum(knots.scale, np.minimum(gaps[1:], gaps[:-1]))[knot], length)
    order = np.minimum(knots.order, np.where(knots.is_rough, 1.0, 4.0))[knot]
    least = np.minimum(np.maximum(depth.dropped / order - 2, np.log(NEAREST) - np.log(unit)), -1.0)
    is_steep = is_steep[knot]
    lo = np.where(is_steep, np.maximum(least, -700), 0.0)[:, None]
    hi = np.minimum(np.where(is_steep, np.log(length / unit), np.log1p(length / unit)), 705)[:, None]
    inner = np.where((lo + 0.4 < _EDGES) & (hi - 0.4 > _EDGES), _EDGES, lo)
    edges = np.sort(np.concatenate([lo, inner, hi], axis=1), axis=1)
    side, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
    pad = np.where(is_steep, 0.0, unit)
    return Panels(knot[side], sign[side], pad[side], unit[side], edges[side, column], edges[side, column + 1])


def fitted(density: Density, knots: Knots, depth: Depth) -> tuple[Panels, np.ndarray]:
    """The panels whose mass is not dropped, and the Chebyshev series on each."""
    panels, kept = _first_panels(density, knots, depth), []
    before = np.full(panels.lo.size, np.inf)
    for round_ in range(_MOST_ROUNDS):
        if panels.lo.size > _MOST_PANELS:
            raise UnsupportedError(
                f"This law has so many breaks or peaks that it needs over {_MOST_PANELS:,} panels. "
                "Round the atoms to a coarser lattice, or use sample."
            )
        half = (panels.hi - panels.lo) / 2
        t = (panels.lo + half)[:, None] + half[:, None] * NODES
        logs = density.log_at(knots.place[panels.knot, None], panels.sign[:, None] * panels.distance(t))
        if not np.all(logs < np.inf):
            break
        masses = logs + t + np.log(panels.unit)[:, None]
        is_live, heaviest = masses > max(depth.dropped, -1e250), masses.max(axis=1)
        series = (np.arcsinh(logs / FAR_UNIT) if depth is WHOLE else logs) @ TO_SERIES
        error = np.nan_to_num(np.abs(series[:, -2:]).sum(axis=1), nan=np.inf)
        if depth is WHOLE:
            slack = np.full(error.size, 3.0)
        else:
            slack = np.maximum(1.0, np.abs(series[:, 0]) / 100)
            slack = np.maximum(slack, np.exp(np.minimum(depth.trusted - heaviest, 22)))
        # An error that halving no longer lowers is noise in the values.
        is_good = (error <= _TOLERANCE * slack) | (error <= _NOISE * slack) & (error > before / 3)
        is_good &= np.isfinite(series[:, 0])
        is_occupied = is_live.any(axis=1)
        kept.append((*panels.at(is_good & is_occupied), series[is_good & is_occupied]))
        # What is still ragged on the brink of being dropped is dropped.
        is_open = is_occupied & ~is_good & (heaviest > max(depth.dropped + 6, -1e100))
        if not is_open.any():
            *fields, series = map(np.concatenate, zip(*kept, strict=True))
            return Panels(*fields), series
        bounds = np.column_stack([panels.lo, t, panels.hi])[is_open]
        is_live, rows = is_live[is_open], np.arange(len(bounds))
        lo, hi = bounds[rows, is_live.argmax(axis=1)], bounds[rows, -1 - is_live[:, ::-1].argmax(axis=1)]
        is_far_off = ~(error < 1e5 * _TOLERANCE * slack)[is_open]
        source, lo, hi = split(lo, hi, np.where(is_far_off, 3 + (round_ > 1), 2))
        panels, before = panels.at(is_open).at(source)._replace(lo=lo, hi=hi), error[is_open][source]
    raise NotConvergedError(
        "The density of this sum or product could not be tabulated to 1e-8: it is too rough, or too narrow "
        "for the floats where it lies. Shift the terms towards 0, or use sample."
    )
