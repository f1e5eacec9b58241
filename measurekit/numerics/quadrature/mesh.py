"""Cover an interval with panels, and split them until they are as accurate as is asked."""

from collections.abc import Callable

import numpy as np

from measurekit.errors import NotConvergedError
from measurekit.numerics.quadrature.edges import choose_cuts, first_edges
from measurekit.numerics.quadrature.panel_fit import LEVEL, Integrand, fit
from measurekit.numerics.quadrature.panels import (
    Flags,
    Floats,
    Indices,
    Panels,
    cap_geometry,
    length,
)
from measurekit.numerics.quadrature.scan import Scan
from measurekit.numerics.special.logspace import log_sum_exp

TOLERANCE = 1e-11
ERROR_LIMIT = 1e-8
_MOST_ROUNDS = 100
_MOST_SPLITS = 20_000


def cover(
    integrand: Integrand, lo: float, hi: float, seen: Scan, limit: float = ERROR_LIMIT
) -> tuple[Panels, float, float]:
    """Panels over (lo, hi), the log integral of the absolute value, and its relative error."""

    def is_wanting(panels: Panels) -> Flags:
        floor = log_sum_exp(panels.log_mass, axis=0) - np.log(max(len(panels), 1e3))
        return panels.log_error > np.log(TOLERANCE / 2) + np.logaddexp(panels.log_mass, floor)

    panels = refine(integrand, fit(integrand, *first_edges(lo, hi, seen)), is_wanting)
    log_total = float(log_sum_exp(panels.log_mass, axis=0))
    log_errors = np.maximum(panels.log_error, _lost_to_nan(panels))
    log_error = float(log_sum_exp(log_errors, axis=0))
    error = 0.0 if log_error == -np.inf else float(np.exp(log_error - log_total))
    if not error <= limit:
        worst = np.argmax(log_errors)
        raise not_converged(error, panels.left[worst], panels.right[worst])
    return panels, log_total, error


def _lost_to_nan(panels: Panels) -> Floats:
    """The log mass that each panel's height suggests for a stretch of NaN beside it."""
    lost = np.full(len(panels), -np.inf)
    if not panels.is_void.any():
        return lost
    sound = panels[~panels.is_void]
    edges = np.column_stack([sound.left, sound.right])
    gaps = np.append(sound.left, panels.right[-1]) - np.append(panels.left[0], sound.right)
    # An endless stretch is taken to be of the size of its start.
    scales = np.maximum(np.abs(edges), (sound.right - sound.left)[:, None])
    widths = np.minimum(np.column_stack([gaps[:-1], gaps[1:]]), scales)
    spans = np.where(sound.is_cap, 1 / sound.rate, length(sound.left, sound.right, sound.pivot))
    # The panel in which the NaN starts is rough, and zero at that edge: its greatest value stands in.
    at_edges = np.where(sound.roughness[:, None] > 1e-4, 1.0, np.abs(sound.values[:, [0, -1]]))
    heights = (sound.log_scale - np.log(spans))[:, None] + np.log(at_edges)
    open_edges = cap_geometry(sound.left, sound.right, sound.anchor)[0]
    distances = np.abs(np.where(sound.is_cap[:, None], open_edges[:, None], edges) - sound.pivot[:, None])
    heights -= np.nan_to_num(np.log(distances))
    lost[~panels.is_void] = np.fmax(heights + np.log(widths), -np.inf).max(axis=1)
    return lost


def not_converged(error: float, left: float, right: float) -> NotConvergedError:
    return NotConvergedError(
        f"The integral reached a relative error of {error:.1e}, not {ERROR_LIMIT:.0e}, between "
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
        cuts, wants_cap = choose_cuts(parents)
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
