"""A density held as polynomials, whose cost to read does not depend on how it was made."""

from typing import Any

import numpy as np

from measurekit.errors import NotConvergedError, UnsupportedError
from measurekit.numerics.convolution.densities import Density
from measurekit.numerics.convolution.depth import FARTHEST, WHOLE, Depth
from measurekit.numerics.convolution.fitting import FAR_UNIT, NODES, TERMS, TO_SERIES, Panels, fitted
from measurekit.numerics.convolution.integrals import split
from measurekit.numerics.convolution.knots import Knots
from measurekit.numerics.special.logspace import log_sum_exp

_TO_POWERS = np.array(
    [
        np.pad(np.polynomial.chebyshev.cheb2poly(row), (0, TERMS - 1 - k))
        for k, row in enumerate(np.eye(TERMS))
    ]
)
_GAUSS, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(10)
_RISE_IN_CELL = 4.0
_MASS_ERROR = 3e-9
_FEW_SOFT_KNOTS = 3


def _key(knot: np.ndarray, sign: Any, distance: np.ndarray) -> np.ndarray:
    """Rises along the line, and tells apart any two distances from one knot."""
    return 4000.0 * knot + sign * (np.log(np.maximum(distance, 5e-324)) + 750)


class Table(Density):
    """Of a density with mass 1. Panels are in order along the line, each with a coordinate v from -1 to 1.

    Next to a steep knot, and where the floats end, a cap continues the last panel as a power of the distance.
    """

    def __init__(self, density: Density, depth: Depth) -> None:
        self.lo, self.hi, self.depth = density.lo, density.hi, depth
        place = density.knots.place
        self.anchors = density.knots.at((density.reach[0] <= place) & (place <= density.reach[1]))
        if not self.anchors.place.size:
            self.anchors = Knots.of([sum(density.reach) / 2], np.ptp(density.reach) / 8)
        panels, series = fitted(density, self.anchors, depth)
        if not series.size:
            raise UnsupportedError(
                "This sum or product has a term of a scale beyond its table (1e±260). Work in other units."
            )
        self._arrange(panels, series @ _TO_POWERS)
        if depth is not WHOLE:
            self._add_up()
        self.knots = self._coarsened(self.anchors)

    def _arrange(self, panels: Panels, powers: np.ndarray) -> None:
        half = (panels.hi - panels.lo) / 2
        near, far = panels.distance(np.column_stack([panels.lo, panels.hi])).T
        side = 2 * panels.knot + (panels.sign > 0)
        least = np.full(2 * self.anchors.place.size, np.inf)
        np.minimum.at(least, side, near)
        inward = np.flatnonzero((panels.pad == 0) & (near == least[side]))
        outward = np.flatnonzero(far > 0.999 * FARTHEST)
        capped, v = np.append(inward, outward), np.repeat([-1.0, 1.0], [inward.size, outward.size])
        degrees = np.arange(TERMS)
        terms = powers[capped] * v[:, None] ** degrees
        caps = np.zeros((capped.size, TERMS))
        caps[:, 0], caps[:, 1] = terms.sum(axis=1), v * (terms @ degrees) / half[capped]
        # The slope is steady if the chord over the half panel has it too.
        chord = v * (caps[:, 0] - powers[capped, 0]) / half[capped]
        is_steady = np.abs(chord - caps[:, 1]) < 1e-9
        caps[:, 1] = np.where(
            np.abs(chord) + np.abs(caps[:, 1]) < 1e-9, 0.0, np.where(is_steady, chord, caps[:, 1])
        )
        # A cap is kept only where the mass falls away along it.
        falls = v * (caps[:, 1] + (self.depth is not WHOLE)) < (0 if self.depth is not WHOLE else np.inf)
        capped, v, caps, is_steady = capped[falls], v[falls], caps[falls], is_steady[falls]
        edge = np.where(v < 0, near[capped], far[capped])

        source = np.append(np.arange(half.size), capped)
        near, far = np.append(near, np.where(v < 0, 0.0, edge)), np.append(far, np.where(v < 0, edge, np.inf))
        knot, sign = panels.knot[source], panels.sign[source]
        keys = _key(knot, sign, np.where(sign > 0, near, far).clip(max=1e308))
        ranks = np.argsort(keys)
        self.keys, self.sign, self.place = keys[ranks], sign[ranks], self.anchors.place[knot[ranks]]
        self.pad, self.half = panels.pad[source[ranks]], np.append(half, np.ones(v.size))[ranks]
        self.middle = np.append(panels.unit * np.exp(panels.lo + half), edge)[ranks]
        self.powers = np.ascontiguousarray(np.concatenate([powers, caps])[ranks].T)
        self.cap = np.append(np.zeros(half.size), v)[ranks]
        self.is_steady = np.append(np.ones(half.size, bool), is_steady)[ranks]
        self.limit = np.where(self.cap == 0, 1.001, np.inf)
        ends = self.place + self.sign * np.array([near[ranks], far[ranks]])
        self.reach = max(ends.min(), self.lo, -FARTHEST), min(ends.max(), self.hi, FARTHEST)

    def _polynomial(self, panel: np.ndarray, v: np.ndarray) -> np.ndarray:
        values = self.powers[-1].take(panel) * v
        for row in self.powers[-2:0:-1]:
            values += row.take(panel)
            values *= v
        return values + self.powers[0].take(panel)

    def located(self, base: Any, offset: Any) -> tuple[np.ndarray, np.ndarray]:
        """The last panel that starts before each point, and the point's v there."""
        knot, away = self.anchors.nearest(base, offset)
        sign = np.where((away < 0) | (away == 0) & (base >= self.hi), -1.0, 1.0)
        key = _key(knot, sign, np.abs(away))
        panel = np.maximum(np.searchsorted(self.keys, key, "right") - 1, 0)
        distance = self.sign[panel] * ((base - self.place[panel]) + offset)
        v = np.log(np.maximum(distance + self.pad[panel], 5e-324) / self.middle[panel]) / self.half[panel]
        return panel, np.maximum(v, -1e300)

    def log_in(self, panel: np.ndarray, v: np.ndarray) -> np.ndarray:
        values = self._polynomial(panel, v)
        values = FAR_UNIT * np.sinh(values) if self.depth is WHOLE else values
        is_held = (np.abs(v) <= self.limit[panel]) & (self.cap[panel] * v >= -1e-3)
        return np.where(is_held, values, -np.inf)

    def log_at(self, base: Any, offset: np.ndarray) -> np.ndarray:
        return self.log_in(*self.located(base, offset))

    def point(self, panel: np.ndarray, v: np.ndarray) -> np.ndarray:
        distance = self.middle[panel] * np.exp(self.half[panel] * v) - self.pad[panel]
        return self.place[panel] + self.sign[panel] * distance

    def gauss_terms(self, panel: np.ndarray, lo: np.ndarray, hi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The v of a Gauss rule's nodes between two v of each panel, and the log masses that they carry."""
        half = (hi - lo) / 2
        v = (lo + half) + half * _GAUSS[:, None]
        unit = np.log(self.middle[panel]) + np.log(self.half[panel] * np.abs(half))
        return v, self._polynomial(panel, v) + self.half[panel] * v + unit + np.log(_GAUSS_WEIGHTS)[:, None]

    def log_mass(self, panel: np.ndarray, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        """Between two v that lie in one cell, in either order."""
        logs = np.asarray(log_sum_exp(self.gauss_terms(panel, lo, hi)[1], axis=0))
        if (caps := np.flatnonzero(self.cap[panel])).size:
            panel, lo, hi = panel[caps], lo[caps], hi[caps]
            rate = self.powers[1, panel] + 1
            top = self.powers[0, panel] + np.log(self.middle[panel]) + np.maximum(rate * lo, rate * hi)
            logs[caps] = top + np.log(-np.expm1(-np.abs(rate * (hi - lo))) / np.abs(rate))
        return logs

    def _add_up(self) -> None:
        """Cut the panels into cells that one Gauss rule integrates, and scale the mass to 1."""
        rise = np.arange(TERMS) @ np.abs(self.powers) + self.half
        parts = np.where(self.cap == 0, np.clip(np.ceil(2 * rise / _RISE_IN_CELL), 3, 2000), 1).astype(int)
        panel, lo, hi = split(-self.sign, self.sign, parts)
        is_cap, cap = self.cap[panel] != 0, self.cap[panel]
        lo, hi = (np.where(is_cap, np.where(end == cap, cap * 1e300, 0.0), end) for end in (lo, hi))
        masses = self.log_mass(panel, lo, hi)
        total = float(log_sum_exp(masses))
        if not abs(total) < _MASS_ERROR:
            raise NotConvergedError(
                f"The table of this sum or product has the mass {np.exp(total):.10g}, not 1, so it has "
                "missed a narrow peak or mass beyond the floats. Give each peak as a term of a mixture, "
                "or use sample."
            )
        self.powers[0] -= total
        masses -= total
        self.cells, self.cell_counts, self.first_cells = (panel, lo, hi), parts, np.cumsum(parts) - parts
        self.below = np.append(-np.inf, np.logaddexp.accumulate(masses))
        self.above = np.append(np.logaddexp.accumulate(masses[::-1])[::-1], -np.inf)
        unsure = masses[~self.is_steady[panel]].max(initial=-np.inf)
        self.trusted = max(self.depth.trusted, min(unsure + 20, -20))

    def log_tail(self, x: np.ndarray, upper: bool) -> np.ndarray:
        panel, v = self.located(x, 0.0)
        count = self.cell_counts[panel]
        rank = np.clip((self.sign[panel] * v + 1) / 2 * count, 0, count - 1).astype(int)
        cell = self.first_cells[panel] + rank
        lo, hi = self.cells[1][cell], self.cells[2][cell]
        v = np.clip(v, np.minimum(lo, hi), np.maximum(lo, hi))
        if upper:
            return np.logaddexp(self.above[cell + 1], self.log_mass(panel, v, hi))
        return np.logaddexp(self.below[cell], self.log_mass(panel, lo, v))

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The points of a rule for smooth functions, which leaves out the caps, and their log masses."""
        panel, lo, hi = (each[self.cap[self.cells[0]] == 0] for each in self.cells)
        v, logs = self.gauss_terms(panel, lo, hi)
        return self.point(panel, v).ravel(), logs.ravel()

    def first_moment(self, start: float, stop: float, about: float) -> tuple[float, float]:
        """The integral of x - `about` over a window, and the share of it that untrusted mass could be."""
        panel, lo, hi = self.cells
        is_cap, first, last = self.cap[panel] != 0, self.point(panel, lo), self.point(panel, hi)
        window = np.clip([start, stop], -FARTHEST, FARTHEST)
        (start_panel, stop_panel), (start_v, stop_v) = self.located(window, 0.0)
        ends = np.minimum(lo, hi), np.maximum(lo, hi)
        lo = np.where((panel == start_panel) & (first < start), np.clip(start_v, *ends), lo)
        hi = np.where((panel == stop_panel) & (last > stop), np.clip(stop_v, *ends), hi)
        held = (last >= start) & (first <= stop) & (panel >= start_panel) & (panel <= stop_panel)
        masses = self.log_mass(panel[held], lo[held], hi[held])
        v, logs = self.gauss_terms(panel[held], lo[held], hi[held])
        terms = (self.point(panel[held], v) - about) * np.exp(logs)
        edges = self.point(panel[held], np.zeros(masses.size)) - about
        terms = np.where(is_cap[held], edges * np.exp(masses), terms.sum(axis=0))
        is_faint = (masses < self.depth.dropped + 15) | (np.abs(edges) > 1e-20 * FARTHEST)
        faint = np.abs(edges * np.exp(np.maximum(masses, self.depth.dropped + 8)))[is_faint].sum()
        is_light = masses.max(initial=-np.inf) < self.trusted
        return float(terms.sum()), np.inf if is_light else float(faint / np.abs(terms).sum())

    def _coarsened(self, knots: Knots) -> Knots:
        """With the scales of soft knots widened to what the density shows, so that they do not pile up."""
        is_within = (self.reach[0] <= knots.place) & (knots.place <= self.reach[1])
        knots = (
            knots.at(is_within)
            if is_within.any()
            else Knots.of([sum(self.reach) / 2], np.ptp(self.reach) / 8)
        )
        soft = np.flatnonzero(knots.order == np.inf)
        if soft.size <= _FEW_SOFT_KNOTS:
            return knots
        place, scale = knots.place[soft, None, None], knots.scale[soft, None, None]
        widths, probes = scale * 2.0 ** np.arange(1, 25)[:, None], np.array([-1.0, 0.0, 1.0])
        series = self.log_at(place, widths * NODES) @ TO_SERIES
        seen = self.log_at(place, scale * probes)
        basis = np.polynomial.chebyshev.chebvander(scale * probes / widths, TERMS - 1)
        error = np.abs((basis @ series[..., None])[..., 0] - seen).max(axis=2) + np.abs(series[..., -2:]).sum(
            axis=2
        )
        slack = np.exp(np.clip(self.depth.trusted - seen[..., 1] - np.log(scale[..., 0]), 0, 15))
        doublings = np.cumprod(error < 1e-8 * slack, axis=1).sum(axis=1)
        scales = knots.scale.copy()
        scales[soft] *= 2.0 ** np.maximum(doublings - 0.5, 0)
        return knots._replace(scale=scales).merged()
