"""The numbers behind the picture of one measure on the line."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from scipy.integrate import cumulative_trapezoid

from measurekit._threads import cached_property
from measurekit.charts import order
from measurekit.charts.dear_marginal import DearMarginal
from measurekit.errors import UnsupportedError
from measurekit.measures.measure import Measure
from measurekit.numerics.convolution.depth import BULK
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.depths import needing_of
from measurekit.pieces.line import Line
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE, Weight
from measurekit.plotting.costly import Function, interpolated, pilot_draws
from measurekit.plotting.tracing import Trace, traced
from measurekit.plotting.view import LEVELS, Span, View, hull, spans_of, width
from measurekit.sets import Window

MOST_STEMS = 1000
_GRID = 240
_FEW = 30
_FAINT = 1e-3
"""A part with a smaller share of the mass does not widen the view."""


class Outline:
    """A single measure on numbers."""

    def __init__(self, measure: Measure) -> None:
        self.measure = measure
        pieces = order.live(measure.pieces)
        self.stretches = [each for each in pieces if isinstance(each, Stretch)]
        self.runs = [each for each in pieces if isinstance(each, Run)]
        self.listed = [each.merged() for each in pieces if isinstance(each, Atoms)]
        self._lines: list[Stretch | Run] = [*self.stretches, *self.runs]
        if len(self._lines) + len(self.listed) < len(pieces):
            raise UnsupportedError(
                f"{measure!r:.80} has no density on the line to draw. Restrict it to a set of finite mass."
            )
        self.is_improper = bool(measure._total.log == np.inf)

    @cached_property
    def _pilots(self) -> dict[Any, np.ndarray]:
        return {each: draws for each in self.stretches if (draws := pilot_draws(each)) is not None}

    @cached_property
    def _quantiles(self) -> dict[Line, np.ndarray]:
        return {
            each: np.quantile(self._pilots[each], LEVELS)
            if each in self._pilots
            else np.asarray(quantile([each], LEVELS), dtype=float)
            for each in self._lines
            if each.total.log < np.inf
        }

    @cached_property
    def spans(self) -> list[Span]:
        """Where its parts of finite mass lie."""
        logs = [each.total.log for each in (*self._quantiles, *self.listed)]
        least = np.logaddexp.reduce([-np.inf, *logs]) + np.log(_FAINT / max(len(logs), 1))
        spans = []
        for each in self._lines:
            if each in self._quantiles and each.total.log > least:
                spans += spans_of(self._quantiles[each], float(each.lo), float(each.hi))
        for atoms in self.listed:
            is_few = atoms.count <= _FEW
            if not is_few and atoms.total.log > least:
                spans += spans_of(np.asarray(quantile([atoms], LEVELS)), atoms.points[0], atoms.points[-1])
            heavy = atoms.weight.log > least + np.log(1e-6 if is_few else 10 * len(logs))
            spans += [(x, x) for x in atoms.points[heavy].tolist()]
        return spans

    @property
    def has_scale(self) -> bool:
        """False if it is improper, or spread over so many decades that no linear axis suits it."""
        if self.is_improper or len(self._lines) != 1 or not self.stretches:
            return not self.is_improper
        (quantiles,) = self._quantiles.values()
        low, first, third, high = quantiles[np.searchsorted(LEVELS, [0.05, 0.25, 0.75, 0.95])]
        return bool(high - low < 1e4 * (third - first))

    @property
    def own_spans(self) -> list[Span]:
        """What to show of it when nothing else sets the scale."""
        ends = [float(end) for each in self._lines for end in (each.lo, each.hi)]
        if not self.is_improper:
            return self.spans or [(0.0, 0.0)]
        lo, hi = hull([*self.spans, *[(end, end) for end in ends if np.isfinite(end)]] or [(0.0, 0.0)])
        steps = [abs(float(each.point(1.0) - each.point(0.0))) for each in self.runs if not each.is_bent]
        reach = max([hi - lo, abs(lo) / 2, *[10 * step for step in steps]]) or 5.0
        return [(lo - reach * (-np.inf in ends), hi + reach * (np.inf in ends))]

    @property
    def positive_points(self) -> np.ndarray:
        """Those that a logarithmic axis should hold."""
        x = np.concatenate([[], *self._quantiles.values(), *[each.points for each in self.listed]])
        return x[(x > 0) & (x < np.inf)]

    def beyond(self, view: View) -> tuple[float, float]:
        """The shares of the mass to the left of the view and to its right."""
        if self.is_improper or not self.measure.pieces:
            return 0.0, 0.0
        lo, hi = view.limits
        return self._share(-np.inf, lo), self._share(hi, np.inf)

    def _share(self, lo: float, hi: float) -> float:
        """To the nearest per cent."""
        masses = [
            each.total * Weight(np.mean((lo < self._pilots[each]) & (self._pilots[each] < hi)))
            if each in self._pilots
            else each.between(Window(lo, hi))
            for each in self.measure.pieces
        ]
        return sum(float((mass / self.measure._total).value) for mass in masses)

    def atoms(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The points and masses in view. Of more than a screen can part, the tallest in each place."""
        found = [each.points for each in self.listed]
        for run, (lo, hi) in itertools.product(self.runs, view.spans):
            part = run.narrowed(*run.frame.indices(*Window(lo, hi)))
            if part.is_occupied:
                found.append(run.point(_indices(float(part.start), float(part.stop))))
        if not found:
            return np.empty(0), np.empty(0)
        points = np.concatenate(found).astype(float)
        points = Atoms.of(points, ONE)[0].points if self.runs else np.unique(points)  # type: ignore[attr-defined]
        points = points[view.holds(points)]
        masses = np.asarray(self.measure.atoms.pdf(points), dtype=float)
        points, masses = points[masses > 0], masses[masses > 0]
        if len(points) > MOST_STEMS:
            places = np.floor(view.share(points) * MOST_STEMS)
            tallest = np.lexsort((-masses, places))
            kept = tallest[np.unique(places[tallest], return_index=True)[1]]
            points, masses = points[kept], masses[kept]
        return points, masses

    def _grid(self, view: View) -> np.ndarray:
        lo, hi = view.limits
        even = [np.linspace(a, b, _GRID // len(view.spans)) for a, b in view.spans]
        even += [np.geomspace(lo, hi, _GRID)] if 0 < 100 * lo < hi else []
        # A narrow part needs points of its own, out to its feet.
        narrow = [(a, b) for a, b in self.spans if 0 < b - a < width(view.spans) / 10]
        own = [np.linspace(2 * a - b, 2 * b - a, 40) for a, b in narrow[:_FEW]]
        quantiles = [self._quantiles[each][::4] for each in self.stretches if each in self._quantiles]
        ends = [np.array([each.lo, each.hi], dtype=float) for each in self.stretches]
        x = np.unique(np.concatenate([*even, *own, *quantiles, *ends]))
        return x[(lo <= x) & (x <= hi)]

    def _log_density(self, piece: Stretch, view: View) -> Function:
        lo, hi = max(piece.lo, view.limits[0]), min(piece.hi, view.limits[1])
        if piece not in self._pilots or not lo < hi:
            return piece.log_density
        even = view.inverse(np.linspace(view.forward(lo), view.forward(hi), 8))
        x = np.clip(np.concatenate([[lo, hi], even[1:-1], self._quantiles[piece][4::13]]), lo, hi)
        return interpolated(piece.log_density, np.unique(x))

    def density(self, view: View) -> Trace:
        """The density of the part without atoms, where it has any support."""
        grid = self._grid(view)
        ends = np.array([[each.lo, each.hi] for each in self.stretches], dtype=float)
        cuts = np.unique(np.clip(ends, *view.limits))
        cells = [
            grid[(lo <= grid) & (grid <= hi)]
            for lo, hi in itertools.pairwise(cuts)
            if np.any((ends[:, 0] <= lo) & (hi <= ends[:, 1]))
        ]
        functions = {each: self._log_density(each, view) for each in self.stretches}

        def density(x: np.ndarray, inside: np.ndarray) -> np.ndarray:
            """At each `x`, the limit from the side of the point `inside`."""
            total = np.zeros(len(x))
            for each, log_density in functions.items():
                if (held := (each.lo < inside) & (inside < each.hi)).any():
                    with needing_of([each], BULK.trusted):
                        total[held] += np.exp(log_density(x[held]))
            return total

        return traced(density, cells, width(self.spans or view.spans))

    def _integrated(self, view: View) -> Trace | None:
        """The cdf from the density, where that is cheaper and agrees with the cdf at the ends."""
        if not any(isinstance(each, DearMarginal) and each.source.is_dear for each in self.stretches):
            return None
        x, y = self.density(view)
        if not (len(x) and np.isfinite(y).all()):
            return None
        first, last = self.measure.cdf(x[[0, -1]])
        rise = cumulative_trapezoid(y, x, initial=0.0)
        if abs(first + rise[-1] - last) > 1e-3:
            return None
        return Trace(np.r_[view.limits[0], x, view.limits[1]], np.r_[first, first + rise, last])

    def cdf(self, view: View) -> tuple[Trace, np.ndarray, np.ndarray, np.ndarray]:
        """The curve, and for each jump its place and the values before it and at it."""
        points, masses = self.atoms(view)
        after = np.asarray(self.measure.cdf(points), dtype=float)
        before = np.maximum(after - masses, 0.0)
        grid = self._grid(view) if self.stretches else np.array(view.limits)
        if self.stretches and not len(points):
            curve = self._integrated(view) or traced(
                lambda x, _: self.measure.cdf(x), [grid], width(view.spans), may_jump=False
            )
        else:
            curve = Trace(grid, self.measure.cdf(grid))
        free = ~np.isin(curve.x, points)
        x = np.concatenate([curve.x[free], points, points, points])
        y = np.concatenate([curve.y[free], before, np.full(len(points), np.nan), after])
        in_order = np.argsort(x, kind="stable")
        return Trace(x[in_order], y[in_order]), points, before, after


def _indices(start: float, stop: float) -> np.ndarray:
    """The whole numbers between two ends, or a selection that is close at the ends and even between."""
    if stop - start < 100 * MOST_STEMS:
        return np.arange(start, stop + 1)
    start, stop = max(start, min(stop, 0.0) - 2.0**53), min(stop, max(start, 0.0) + 2.0**53)
    near = np.arange(MOST_STEMS)
    return np.concatenate([start + near, np.rint(np.linspace(start, stop, 4 * MOST_STEMS)), stop - near])
