"""Fixed nodes and weights for a density, so that many smooth averages share one evaluation of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from measurekit.numerics.quadrature.panel_fit import polynomial_nodes
from measurekit.numerics.quadrature.panels import (
    TO_COEFFICIENTS,
    WEIGHTS,
    Floats,
    Function,
    Panels,
    advance,
    evaluate,
    length,
)
from measurekit.numerics.quadrature.scan import Scan

_DEPTH = 55.0  # shares of the mass below exp(-_DEPTH) get no nodes
_LONG = 2.5  # the mean log-length of pieces, between whose nodes nothing like a low power can hide
_MOST_PIECES = 150
_GROWTH = 2.5  # a tail is followed far enough for a function that grows like this power
_SLOWEST_FALL = 1e-2


class Rule(NamedTuple):
    """`heights @ WEIGHTS` is the share of the mass on each row of `x`."""

    x: Floats
    heights: Floats
    outside: Floats
    """Points at every scale where there are no nodes."""
    log_outside: Floats
    """The log share per unit of log|x| at each."""
    tolerance: float

    @staticmethod
    def of(
        log_f: Function, panels: Panels, seen: Scan, log_total: float, tolerance: float, parts: int
    ) -> Rule | None:
        """With each panel cut in `parts` or more. None where the density is too wild or too widely spread."""
        left, right, pivot = _bulk(panels, log_total)
        spans = length(left, right, pivot)
        counts = np.where(np.isnan(pivot), parts, np.maximum(np.ceil(spans / _LONG * parts**0.5), parts))
        if not (len(counts) and np.isfinite(spans).all() and counts.sum() <= _MOST_PIECES * parts):
            return None
        owner = np.repeat(np.arange(len(counts)), counts.astype(int))
        place, pivots = np.arange(len(owner)) - np.searchsorted(owner, owner), pivot[owner]
        # A long panel has its mass at one end, so the pieces are shortest at the ends.
        steps = spans[owner] * np.sin(np.pi / 2 * place / counts[owner]) ** 2
        starts = np.where(place, advance(left[owner], steps, pivots), left[owner])
        stops = np.where(place + 1 < counts[owner], np.roll(starts, -1), right[owner])
        x = polynomial_nodes(starts, stops, pivots)
        slopes = length(starts, stops, pivots)[:, None] * np.where(
            np.isnan(pivots)[:, None], 1.0, np.abs(x - pivots[:, None])
        )
        logs = evaluate(log_f, x) - log_total
        heights = np.exp(logs) * slopes
        mass = np.sum(heights @ WEIGHTS)
        if not abs(mass - 1) <= tolerance:
            return None
        is_out = np.searchsorted(left, seen.x, side="right") == np.searchsorted(right, seen.x)
        # The ends of the bulk stand for what lies just beyond them.
        is_end = np.column_stack([starts != np.roll(stops, 1), stops != np.roll(starts, -1)])
        is_end &= np.column_stack([starts > panels.left[0], stops < panels.right[-1]])
        outside = np.append(seen.x[is_out], x[:, [0, -1]][is_end])
        log_outside = np.append(seen.log_f[is_out] - log_total, logs[:, [0, -1]][is_end])
        return Rule(x, heights / mass, outside, log_outside + np.log(np.abs(outside)), tolerance)

    @property
    def points(self) -> Floats:
        """`x` and then `outside`, as one vector."""
        return np.concatenate([self.x.ravel(), self.outside])

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """Values at the `points`, as those at `x` and those `outside`."""
        return values[: self.x.size].reshape(self.x.shape), values[self.x.size :]

    def average(self, values: Floats, outside: Floats | None = None) -> Floats:
        """Of functions given at `x`, and at `outside` unless they are bounded. NaN where it is in doubt."""
        terms = values * self.heights
        error = np.abs(terms @ TO_COEFFICIENTS[:, -3:]).max(axis=-1).sum(axis=-1)
        if outside is not None:
            # Where a function overflows, its integral is known to converge, and nearer points show how fast.
            logs = self.log_outside + np.log(np.abs(outside))
            error = error + np.exp(np.max(logs, initial=-np.inf, where=logs < np.inf)) / _SLOWEST_FALL
        size = (np.abs(terms) @ WEIGHTS).sum(axis=-1)
        is_sure = (error <= self.tolerance * size) & (size > 1e-280) & (size < np.inf)
        return np.where(is_sure, (terms @ WEIGHTS).sum(axis=-1), np.nan)


def _bulk(panels: Panels, log_total: float) -> tuple[Floats, Floats, Floats]:
    """The edges and pivots of the panels that hold mass, cut short of 0 and of infinity."""
    depth = np.maximum(panels.log_mass, panels.log_error) - log_total + _DEPTH
    kept, depth = panels[depth > 0], depth[depth > 0]
    left, right, anchor = kept.left, kept.right, kept.anchor
    # Where a formula overflows next to 0, it leaves an anchor that stands for 0.
    is_zero = np.abs(anchor) < 1e-30 * np.minimum(right - left, 1e30)
    left, right = (np.where(is_zero & (edge == anchor), 0.0, edge) for edge in (left, right))
    anchor = np.where(is_zero, 0.0, anchor)
    rate = np.where(kept.is_cap, kept.rate, 1.0)
    inward, outward = np.exp(-depth / rate), np.exp(depth / np.maximum(rate - _GROWTH, rate / 4))
    pivot = np.where((left == anchor) | (right == anchor), np.where(anchor == 0, 0.0, np.nan), anchor)
    edges = [
        np.where(
            np.isinf(edge),
            anchor + (other - anchor) * outward,
            np.where((edge == 0) & (anchor == 0), other * inward, edge),
        )
        for edge, other in ((left, right), (right, left))
    ]
    return edges[0], edges[1], pivot
