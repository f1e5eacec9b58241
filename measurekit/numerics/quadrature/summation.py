"""Lay out a sum over whole numbers as terms to add and smooth stretches to integrate."""

from typing import NamedTuple

import numpy as np

from measurekit.errors import NotConvergedError
from measurekit.numerics.quadrature.panel_fit import Integrand
from measurekit.numerics.quadrature.panels import EPSILON, Flags, Floats, Function, evaluate
from measurekit.numerics.quadrature.scan import Scan

# Terms this far below the greatest, in logs, are left out.
DEPTH = 760.0
_MOST_TERMS = 3_000_000
_PADDING = 64
_MARGIN = 1 << 15
_SHIFTS = np.arange(-2.0, 3.0)
_SECOND, _FOURTH = np.array([0, 1, -2, 1, 0]), np.array([1, -4, 6, -4, 1])


class Layout(NamedTuple):
    points: Floats  # sorted
    log_terms: Floats
    starts: Floats  # of the smooth stretches, which lie between the points
    stops: Floats  # inclusive
    log_floor: float = -np.inf  # less mass than this is left out

    def is_smooth(self, x: Floats) -> Flags:
        stretch = np.searchsorted(self.starts - 0.5, x, side="right") - 1
        return (stretch >= 0) & (x <= self.stops[stretch] + 0.5)


def whole_numbers(starts: Floats, counts: Floats) -> Floats:
    """The runs of `counts` whole numbers from `starts`, end to end."""
    sizes = counts.astype(np.intp)
    return np.repeat(starts, sizes) + (np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes))


def lay_out(log_f: Function, lo: float, hi: float, seen: Scan, every_term: bool = False) -> Layout:
    """List every term that matters if they are few enough, and else those near the knots."""
    if every_term or hi - lo < _MARGIN:
        return _listed(log_f, np.array([lo]), np.array([hi]), lo, hi)
    x, y = np.concatenate([[lo], seen.x, [hi]]), np.concatenate([[-np.inf], seen.log_f, [-np.inf]])
    heights = np.maximum(y[1:], y[:-1])
    top = y[y < np.inf].max()
    log_floor = top - DEPTH - 64 * EPSILON * abs(top)
    matters = (heights + np.log(np.clip(np.diff(x), 1, 1e308)) >= log_floor) & (heights > -np.inf)
    lefts, rights = x[:-1][matters], x[1:][matters]
    if lefts.size and rights[-1] - lefts[0] < _MOST_TERMS:
        first, last = np.maximum(lefts[:1] - _PADDING, lo), np.minimum(rights[-1:] + _PADDING, hi)
        return _listed(log_f, first, last, lo, hi)

    margin = min(_MARGIN, max(_MOST_TERMS // (2 * len(seen.knots)), _PADDING))
    first, last = np.maximum(seen.knots - margin, lo), np.minimum(seen.knots + margin, hi)
    is_apart = first[1:] > last[:-1] + _PADDING
    first, last = first[np.append(True, is_apart)], last[np.append(is_apart, True)]
    starts, stops = np.append(lo, last + 1), np.append(first - 1, hi)
    is_wanted = np.searchsorted(lefts, stops, side="left") > np.searchsorted(rights, starts, side="right")
    is_wanted &= starts <= stops
    points = whole_numbers(first, last - first + 1)
    return Layout(points, _terms(log_f, points), starts[is_wanted], stops[is_wanted], log_floor)


def _listed(log_f: Function, first: Floats, last: Floats, lo: float, hi: float) -> Layout:
    points = whole_numbers(first, last - first + 1)
    terms = _terms(log_f, points)
    for edge, is_open in ((terms[:_PADDING], first[0] > lo), (terms[-_PADDING:], last[0] < hi)):
        if is_open and edge.max() > terms.max() - 40 + 8 * EPSILON * abs(terms.max()):
            raise _irregular(first[0])
    return Layout(points, terms, np.empty(0), np.empty(0))


def _terms(log_f: Function, points: Floats) -> Floats:
    """The log terms; those that are NaN count as zero only where their neighbours are negligible."""
    terms = evaluate(log_f, points)
    is_broken = ~(terms < np.inf)
    if not is_broken.any():
        return terms
    mended = np.where(is_broken, -np.inf, terms)
    beside = np.maximum(np.append(mended[1:], -np.inf), np.append(-np.inf, mended[:-1]))
    for worst in np.flatnonzero(is_broken & (beside > mended.max() - 40))[:1]:
        raise NotConvergedError(f"The mass at {points[worst]:.17g} is {terms[worst]}. Check its formula.")
    return mended


def check_smooth(integrand: Integrand, layout: Layout, seen: Scan) -> None:
    """Refuse unless, where it matters, the function between whole numbers is what they imply."""
    weight = seen.log_f + np.log(np.maximum(np.gradient(seen.x), 1))
    k = seen.x[(weight > weight.max() - 40) & layout.is_smooth(seen.x) & (np.abs(seen.x) < 2.0**50)]
    stencil = k[:, None] + np.array([-1, 0, 1, 2, 0.375])
    logs = evaluate(integrand.log_abs, stencil)
    values = np.exp(logs - logs.max(axis=1, keepdims=True)) * integrand.signs(stencil)
    misfit = np.abs(values[:, :4] @ np.array([-65, 715, 429, -55]) / 1024 - values[:, 4])
    for worst in np.flatnonzero(~(misfit < 1e-8 + 16 * EPSILON * np.abs(logs[:, 1])))[:1]:
        raise _irregular(k[worst])


def spread(integrand: Integrand, layout: Layout, x: Floats, signed: bool = False) -> Floats:
    """The log size, or the sign, of the function whose integral over k ± 1/2 is the term at k.

    This is the Euler-Maclaurin series in central differences. It is NaN where the terms change too
    fast for that, and zero outside the smooth stretches.
    """
    is_smooth = layout.is_smooth(x)
    stencil = x[is_smooth, None] + _SHIFTS
    logs = evaluate(integrand.log_abs, stencil)
    top = logs.max(axis=1)
    values = np.exp(logs - top[:, None]) * integrand.signs(stencil)
    fourth = values @ _FOURTH
    value = values[:, 2] - values @ _SECOND / 24 + 3 * fourth / 640
    value[np.abs(fourth) > 1e-5 + 32 * EPSILON * np.abs(top)] = np.nan
    value[top + np.log1p(np.abs(stencil[:, 2])) <= layout.log_floor] = 0
    result = np.full(len(x), 1.0 if signed else -np.inf)
    result[is_smooth] = np.sign(value) if signed else top + np.log(np.abs(value))
    return result


def _irregular(near: float) -> NotConvergedError:
    return NotConvergedError(
        f"The masses matter at too many points to add one by one, and near {near:.17g} they are not smooth "
        "enough to integrate. Restrict the range, or write them with functions that are smooth between "
        "whole numbers, such as gammaln."
    )
