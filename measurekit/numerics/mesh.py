"""Cover an interval with panels, and split them until they are as accurate as is asked."""

from collections.abc import Callable

import numpy as np

from measurekit.errors import NotConvergedError
from measurekit.numerics.logspace import log_sum_exp
from measurekit.numerics.panel_fit import LEAST_REACH, LEVEL, Integrand, fit
from measurekit.numerics.panels import (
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
    length,
    resolution,
)
from measurekit.numerics.scan import Scan

TOLERANCE = 1e-11
ERROR_LIMIT = 1e-8
_MOST_ROUNDS = 100
_MOST_SPLITS = 20_000
_WIDTHS = np.array([1, 2, 3.3, 5, 8, 24, 1e3, 1e6])
# Sixth differences between nodes, which are large only around a kink or a jump.
_HIGH_PASS = TO_COEFFICIENTS * NODES**3 @ TO_VALUES
_CUTS = 6


def cover(integrand: Integrand, lo: float, hi: float, seen: Scan) -> tuple[Panels, float, float]:
    """Panels over (lo, hi), the log integral of the absolute value, and its relative error."""

    def is_wanting(panels: Panels) -> Flags:
        floor = log_sum_exp(panels.log_mass, axis=0) - np.log(max(len(panels), 1e3))
        return panels.log_error > np.log(TOLERANCE / 2) + np.logaddexp(panels.log_mass, floor)

    panels = refine(integrand, fit(integrand, *_first_edges(lo, hi, seen)), is_wanting)
    log_total = float(log_sum_exp(panels.log_mass, axis=0))
    log_errors = np.maximum(panels.log_error, _lost_to_nan(panels))
    log_error = float(log_sum_exp(log_errors, axis=0))
    error = 0.0 if log_error == -np.inf else float(np.exp(log_error - log_total))
    if not error <= ERROR_LIMIT:
        worst = np.argmax(log_errors)
        raise not_converged(error, panels.left[worst], panels.right[worst])
    return panels, log_total, error


def _lost_to_nan(panels: Panels) -> Floats:
    """For each panel on which the integrand is NaN, the log mass that its neighbours' heights suggest."""
    heights = panels.log_scale[:, None] + np.log(np.abs(panels.values[:, [0, -1]]))
    beside = np.maximum(np.append(heights[1:, 0], -np.inf), np.append(-np.inf, heights[:-1, 1]))
    return np.where(panels.is_void, beside, -np.inf)


def not_converged(error: float, left: float, right: float) -> NotConvergedError:
    return NotConvergedError(
        f"The integral reached a relative error of {error:.1e}, not {ERROR_LIMIT:.0e}; the trouble is between "
        f"{left:.17g} and {right:.17g}. The density may diverge, oscillate, be NaN or lose digits there. "
        "Write it in a stabler form, or shift it so that its pole or narrow peak is at 0."
    )


def refine(integrand: Integrand, panels: Panels, is_wanting: Callable[[Panels], Flags]) -> Panels:
    """Split the panels that are wanting until none is, or splitting stops helping."""
    budget = _MOST_SPLITS + 20 * len(panels)
    for _ in range(_MOST_ROUNDS):
        chosen = is_wanting(panels) & ~panels.is_settled
        budget -= int(chosen.sum())
        if not chosen.any() or budget < 0:
            break
        parents = panels[chosen]
        cuts, wants_cap = _cuts(parents)
        children, family = _divide(integrand, parents, cuts, wants_cap)
        children.is_settled |= _has_stalled(children, parents, family)
        panels = panels[~chosen].merged(children)
    return panels


def cut(integrand: Integrand, panels: Panels, points: Floats) -> Panels:
    """The same cover, with edges at `points` too."""
    rows = np.searchsorted(panels.left, points, side="right") - 1
    is_inside = (points > panels.left[rows]) & (points < panels.right[rows])
    chosen = np.isin(np.arange(len(panels)), rows[is_inside])
    if not chosen.any():
        return panels
    parents = panels[chosen]
    return panels[~chosen].merged(_divide(integrand, parents, points[is_inside], parents.is_cap)[0])


def _divide(integrand: Integrand, parents: Panels, cuts: Floats, wants_cap: Flags) -> tuple[Panels, Indices]:
    """The parts of `parents` between `cuts`, and the parent of each."""
    left = np.union1d(parents.left, cuts)
    family = np.searchsorted(parents.left, left, side="right") - 1
    right = np.minimum(np.append(left[1:], np.inf), parents.right[family])
    anchor = parents.anchor[family]
    is_cap = wants_cap[family] & ((left == anchor) | (right == anchor) | np.isinf(left) | np.isinf(right))
    return fit(integrand, left, right, anchor, is_cap), family


def _has_stalled(children: Panels, parents: Panels, family: Indices) -> Flags:
    """Noise leaves all the parts as rough as their parent, while a kink or a jump is in only one."""
    roughness = children.roughness
    is_rough = (roughness > parents.roughness[family] / 5) & (roughness < 1e-6) & ~children.is_cap
    sizes = np.bincount(family)
    is_noise = np.bincount(family, is_rough) >= np.maximum(2, sizes - 1)
    is_level = children.pointwise_error * LEVEL < roughness
    return (is_noise[family] & is_rough & is_level) | (sizes[family] == 1)


def _first_edges(lo: float, hi: float, seen: Scan) -> tuple[Floats, Floats, Floats, Flags]:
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
    change = np.abs(y - y[np.searchsorted(owner, owner)])
    distance = x - knots[owner]
    # Exact for a bell, but no nearer than the last point at which nothing had changed.
    previous = np.append(0, distance[:-1])
    guess = np.where(np.isfinite(change), np.maximum(distance / np.sqrt(change), previous), distance)
    widths = np.full(len(knots), np.inf)
    np.minimum.at(widths, owner[change > 1], guess[change > 1])
    # Where it changes over the very first step it is singular, and has no width of its own.
    is_second = np.arange(len(x)) - np.searchsorted(owner, owner) == 1
    singular = owner[is_second & (change > 1) & (distance < 1e-200)]
    widths[singular] = np.inf
    return np.maximum(widths, 256 * resolution(knots))[::direction]


def _cuts(panels: Panels) -> tuple[Floats, Flags]:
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
    is_singular &= np.isnan(panels.pivot) & (panels.right - panels.left > 1e6 * resolution(panels.anchor))
    offsets = np.maximum(
        (right - left) * np.array([1e-8, 1e-5, 1e-3, 0.02, 0.15, 0.5]), 1e3 * resolution(anchor)
    )
    cuts = np.where(is_singular[:, None], anchor + np.where(at_left, 1, -1)[:, None] * offsets, cuts)

    edge, direction, reach = (a[:, None] for a in cap_geometry(panels.left, panels.right, panels.anchor))
    is_far = (panels.roughness > 0.5) & (panels.log_error > panels.log_mass + 3) | (panels.rate < 0.3)
    steps = np.where(is_far[:, None], [3, 8, 20, 45, 90, 160], [1, 3, 8, 16, 16, 16])
    pushed = advance(edge, direction * np.minimum(steps, reach - LEAST_REACH), anchor)
    cuts = np.where(panels.is_cap[:, None], pushed, cuts)
    return cuts[(cuts > left) & (cuts < right)], panels.is_cap | is_singular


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
