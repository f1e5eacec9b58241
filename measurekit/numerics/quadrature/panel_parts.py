"""The mass in part of a panel, and the point that cuts off a given mass, from the stored fit alone."""

import numpy as np
from numpy.polynomial import chebyshev, legendre

from measurekit.numerics.quadrature.panels import (
    DEGREE,
    NODES,
    TO_COEFFICIENTS,
    Floats,
    Indices,
    Panels,
    advance,
    cap_geometry,
    length,
)
from measurekit.numerics.special.logspace import log1mexp

_GAUSS_NODES, _GAUSS_WEIGHTS = legendre.leggauss(DEGREE // 2 + 1)
# Row k holds the coefficients of the k-th Chebyshev polynomial in powers of its argument.
_TO_POWERS = np.array(
    [np.pad(chebyshev.cheb2poly(row), (0, DEGREE - k)) for k, row in enumerate(np.eye(DEGREE + 1))]
)
# From values at NODES to the means from the panel's start up to each node. Mass is length times mean,
# which stays relatively accurate however short the length.
_TO_MEANS = TO_COEFFICIENTS @ np.einsum(
    "ngk,g->kn", chebyshev.chebvander(np.outer(NODES, _GAUSS_NODES + 1) - 1, DEGREE), _GAUSS_WEIGHTS / 2
)
_GUESSES = np.linspace(0, 1, 129)
_BLOCK = 1 << 14
_MOST_STEPS = 60


class PanelParts:
    """Queries inside panels. `rows` names the panel of each point."""

    def __init__(self, panels: Panels) -> None:
        self.panels = panels
        self.pivot = panels.pivot
        self.span = length(panels.left, panels.right, self.pivot)
        self.densities = _powers(panels.values)
        # Indexed by whether the mean runs from the right edge.
        self.means = [_powers(values @ _TO_MEANS) for values in (panels.values, panels.values[:, ::-1])]

    def log_from_edge(self, rows: Indices, x: Floats, from_right: bool) -> Floats:
        """The log mass between x and one edge."""
        edge = (self.panels.right if from_right else self.panels.left)[rows]
        lengths, span = length(edge, x, self.pivot[rows]), self.span[rows]
        mean = _horner(self.means[from_right], rows, lengths / span)
        logs = self.panels.log_scale[rows] + (np.log(lengths) - np.log(span) + np.log(np.maximum(mean, 0)))
        caps = self.panels.is_cap[rows]
        logs[caps] = self._log_in_cap(rows[caps], edge[caps], x[caps])
        return logs

    def log_within(self, rows: Indices, a: Floats, b: Floats) -> Floats:
        """The log mass between two points of one panel."""
        pivot, span = self.pivot[rows], self.span[rows]
        start, lengths = length(self.panels.left[rows], a, pivot) / span, length(a, b, pivot)
        mean = np.zeros(len(rows))
        for node, weight in zip(_GAUSS_NODES, _GAUSS_WEIGHTS, strict=True):
            mean += weight / 2 * _horner(self.densities, rows, start + lengths / span * (node + 1) / 2)
        logs = self.panels.log_scale[rows] + (np.log(lengths) - np.log(span) + np.log(np.maximum(mean, 0)))
        caps = self.panels.is_cap[rows]
        logs[caps] = self._log_in_cap(rows[caps], a[caps], b[caps])
        return logs

    def log_error(self, rows: Indices, log_mass: Floats) -> Floats:
        """The error of a part that has this mass."""
        pointwise = self.panels.pointwise_error
        relative = np.where(pointwise < 0.1, np.log(pointwise), np.nan)
        return np.fmin(self.panels.log_error[rows], log_mass + relative[rows])

    def invert(self, rows: Indices, log_mass: Floats, from_right: bool) -> Floats:
        """The point that has this mass between it and one edge."""
        panels = self.panels
        left, right = panels.left[rows], panels.right[rows]
        mass = np.exp(np.fmin(log_mass, panels.log_mass[rows]) - panels.log_scale[rows])
        shares = _solve(self.means[from_right], rows, np.nan_to_num(mass))
        steps = shares * self.span[rows]
        x = advance(right, -steps, self.pivot[rows]) if from_right else advance(left, steps, self.pivot[rows])
        caps = panels.is_cap[rows]
        x[caps] = self._invert_cap(rows[caps], log_mass[caps], from_right)
        return np.clip(x, left, right)

    def _log_in_cap(self, rows: Indices, a: Floats, b: Floats) -> Floats:
        panels = self.panels
        anchor, rate = panels.anchor[rows], panels.rate[rows]
        edge, direction, _ = cap_geometry(panels.left[rows], panels.right[rows], anchor)
        nearer = np.where(direction > 0, np.minimum(a, b), np.maximum(a, b))
        logs = (
            panels.log_mass[rows]
            - rate * length(edge, nearer, anchor)
            + log1mexp(-rate * length(a, b, anchor))
        )
        return np.where(a == b, -np.inf, logs)

    def _invert_cap(self, rows: Indices, log_mass: Floats, from_right: bool) -> Floats:
        panels = self.panels
        edge, direction, _ = cap_geometry(panels.left[rows], panels.right[rows], panels.anchor[rows])
        log_share = np.fmin(log_mass - panels.log_mass[rows], 0)
        log_beyond = np.where((direction > 0) == from_right, log_share, log1mexp(log_share))
        return advance(edge, -direction * log_beyond / panels.rate[rows], panels.anchor[rows])


def _powers(values: Floats) -> Floats:
    """Coefficients in powers of 2 * share - 1: a row for each power, a column for each panel."""
    return np.ascontiguousarray((values @ TO_COEFFICIENTS @ _TO_POWERS).T)


def _horner(powers: Floats, rows: Indices, shares: Floats) -> Floats:
    values = powers[-1].take(rows)
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        value, argument = values[block], 2 * shares[block] - 1
        for coefficients in powers[-2::-1]:
            value *= argument
            value += coefficients.take(rows[block])
    return values


def _solve(means: Floats, rows: Indices, mass: Floats) -> Floats:
    """The share s of each panel with s * mean(s) = mass: Newton's method, bracketed, from a table."""
    slopes = 2 * means[1:] * np.arange(1, DEGREE + 1)[:, None]
    is_used = np.bincount(rows, minlength=means.shape[1]) > 0
    if not is_used.any():
        return np.empty(0)
    table = _GUESSES * (means[:, is_used].T @ np.vander(2 * _GUESSES - 1, DEGREE + 1, increasing=True).T)
    # Masses are at most 1, so offsets of 2 let one sorted table serve all the panels.
    keys = np.maximum.accumulate(np.clip(table, 0, 1.5), axis=1) + 2 * np.arange(len(table))[:, None]
    offsets = 2 * (np.cumsum(is_used) - 1)
    shares = np.interp(mass + offsets[rows], keys.ravel(), np.tile(_GUESSES, len(table)))
    shares[mass >= table[offsets[rows] // 2, -1]] = 1
    active = np.flatnonzero((shares < 1) & (mass > 0))
    low, high = np.zeros(len(active)), np.ones(len(active))
    for _ in range(_MOST_STEPS):
        if not active.size:
            break
        share, row = shares[active], rows[active]
        mean = _horner(means, row, share)
        excess = share * mean - mass[active]
        low, high = np.where(excess < 0, share, low), np.where(excess < 0, high, share)
        step = excess / (mean + share * _horner(slopes, row, share))
        is_inside = (share - step >= low) & (share - step <= high)
        shares[active] = np.where(is_inside, share - step, (low + high) / 2)
        goes_on = ~(is_inside & (np.abs(step) <= 1e-7 * share))
        active, low, high = active[goes_on], low[goes_on], high[goes_on]
    return shares
