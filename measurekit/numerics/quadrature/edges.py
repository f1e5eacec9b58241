"""Where panels start out, and where to split those that are too rough."""

import numpy as np

from measurekit.numerics.quadrature.panel_fit import LEAST_REACH
from measurekit.numerics.quadrature.panels import (
    DEGREE,
    FARTHEST,
    NODES,
    TO_COEFFICIENTS,
    TO_VALUES,
    Flags,
    Floats,
    Indices,
    Panels,
    advance,
    cap_geometry,
    is_regular,
    length,
    resolution,
)
from measurekit.numerics.quadrature.scan import Scan

_WIDTHS = np.array([1, 2, 3.3, 5, 8, 24, 1e3, 1e6])
# Sixth differences between nodes, which are large only around a kink or a jump.
_HIGH_PASS = TO_COEFFICIENTS * NODES**3 @ TO_VALUES
_CUTS = 6


def first_edges(lo: float, hi: float, seen: Scan) -> tuple[Floats, Floats, Floats, Flags]:
    """Each knot takes half the gap on either side, graded from the width that the scan found there."""
    knots = seen.knots
    bounds = np.concatenate([[lo], knots[:-1] / 2 + knots[1:] / 2, [hi]])
    edges = [knots, bounds]
    for direction, limits in ((-1, bounds[:-1]), (1, bounds[1:])):
        room = np.minimum(np.abs(limits - knots), FARTHEST)[:, None]
        widths = _widths(seen, direction)
        widths = np.where(np.isinf(limits) & np.isinf(widths), np.maximum(np.abs(knots), 1), widths)
        offsets = np.minimum(widths, FARTHEST / 2)[:, None] * _WIDTHS
        edges.append((knots[:, None] + direction * offsets)[offsets < 0.7 * room])
    points = np.unique(np.concatenate(edges))
    left, right = points[:-1], points[1:]
    anchor = knots[np.searchsorted(bounds, left, side="right") - 1]
    return left, right, anchor, np.isinf(left) | np.isinf(right)


def _widths(seen: Scan, direction: int) -> Floats:
    """How far from each knot, on one side, the density first changes much; inf if not before the next."""
    knots = direction * seen.knots[::direction]
    x, y = direction * seen.x[::direction], seen.log_f[::direction]
    owner = np.searchsorted(knots, x, side="left") - 1
    # The nearest floats are passed over: a jump may be that far from its landmark.
    is_clear = (owner >= 0) & (x - knots[owner] > 16 * resolution(x))
    x, y, owner = x[is_clear], y[is_clear], owner[is_clear]
    distance = x - knots[owner]
    first = np.searchsorted(owner, owner)
    y = y - _local_power(np.log(distance), y, owner, first) * np.log(distance)
    change = np.abs(y - y[first])
    # Exact for a bell, but no nearer than the last point at which nothing had changed.
    previous = np.append(0, distance[:-1])
    guess = np.where(np.isfinite(change), np.maximum(distance / np.sqrt(change), previous), distance)
    widths = np.full(len(knots), np.inf)
    np.minimum.at(widths, owner[change > 1], guess[change > 1])
    return np.maximum(widths, 256 * resolution(knots))[::direction]


def _local_power(log_distance: Floats, y: Floats, owner: Indices, first: Indices) -> Floats:
    """The exponent of a pole or a zero at each point's knot, which has no width of its own; else 0."""
    keys = 2000 * owner + log_distance
    second = np.minimum(np.searchsorted(keys, keys[first] + 2), len(keys) - 1)
    third = np.minimum(np.searchsorted(keys, keys[second] + 2), len(keys) - 1)
    near = (y[second] - y[first]) / (log_distance[second] - log_distance[first])
    far = (y[third] - y[second]) / (log_distance[third] - log_distance[second])
    return np.where((owner[third] == owner) & (np.abs(near - far) < 0.1 * np.abs(far)), far, 0.0)


def choose_cuts(panels: Panels) -> tuple[Floats, Flags]:
    """Where to split each panel, and whether its part at the anchor or at infinity is to be a cap."""
    left, right, anchor, pivot = (
        a[:, None] for a in (panels.left, panels.right, panels.anchor, panels.pivot)
    )
    residual = np.abs(panels.values @ _HIGH_PASS)
    worst = residual.argmax(axis=1)
    is_local = residual.max(axis=1) > 20 * np.median(residual, axis=1)
    shares = _shares(panels, worst, is_local)
    cuts = advance(
        np.where(shares < 0.5, left, right), length(left, right, pivot) * (shares - (shares >= 0.5)), pivot
    )

    # Trouble at the anchor itself is a pole, a zero or something narrow: go there by orders of magnitude.
    at_left = panels.left == panels.anchor
    at_anchor = np.abs(np.where(at_left, panels.values[:, 0], panels.values[:, -1]))
    is_singular = (is_local & (np.where(at_left, worst, DEGREE - worst) <= 1)) | (at_anchor < 1e-6)
    floats = (panels.right - panels.left) / resolution(panels.anchor)
    is_singular &= np.isnan(panels.pivot) & (floats > np.where(panels.roughness > 1e-3, 200, 1e6))
    offsets = np.maximum(
        (right - left) * np.array([1e-8, 1e-5, 1e-3, 0.02, 0.15, 0.5]), 128 * resolution(anchor)
    )
    # Stop first where the drift of the exponent and the rounding of x are about equal.
    offsets[:, :1] = np.maximum(offsets[:, :1], np.sqrt(right - left) * np.sqrt(resolution(anchor)))
    cuts = np.where(is_singular[:, None], anchor + np.where(at_left, 1, -1)[:, None] * offsets, cuts)

    edge, direction, reach = (a[:, None] for a in cap_geometry(panels.left, panels.right, panels.anchor))
    is_far = (panels.roughness > 0.5) & (panels.log_error > panels.log_mass + 3) | (panels.rate < 0.3)
    steps = np.where(is_far[:, None], [3, 8, 20, 45, 90, 160], [1, 3, 8, 16, 16, 16])
    pushed = advance(edge, direction * np.minimum(steps, reach - LEAST_REACH), anchor)
    cuts = np.where(panels.is_cap[:, None], pushed, cuts)
    stays_cap = panels.is_cap & ~(is_regular(panels.rate, panels.left, panels.right) & (floats < 1e6))
    return cuts[(cuts > left) & (cuts < right)], stays_cap | is_singular


def _shares(panels: Panels, worst: Indices, is_local: Flags) -> Floats:
    """Cuts as shares of each panel's length; NaN for those not needed."""
    shares = np.full((len(panels), _CUTS), np.nan)
    shares[:, 0] = 0.5
    shares[(panels.roughness > 1e-6) & ~is_local, 1:3] = 0.25, 0.75
    shares[is_local, 3:5] = NODES[np.clip(worst[is_local, None] + [-1, 1], 1, DEGREE - 1)]
    # A steep fall from one edge is cut by depth.
    logs = np.log(np.abs(panels.values))
    from_right = logs[:, -1] > logs[:, 0]
    logs = np.where(from_right[:, None], logs[:, ::-1], logs)
    is_steep = (logs[:, 0] > -1e-3) & (logs[:, DEGREE // 2 :].max(axis=1) < -28)
    depth = NODES[(logs < -28).argmax(axis=1)] * np.clip(-28 / logs[:, 1], 1e-3, 1)
    steep = np.column_stack([np.outer(depth, [0.12, 0.3, 0.6, 1]), np.maximum(depth, NODES[1]), shares[:, 0]])
    return np.where(is_steep[:, None], np.where(from_right[:, None], 1 - steep, steep), shares)
