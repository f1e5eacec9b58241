"""Integrals for a relative entropy, in each law's own coordinate, where a turning point is no pole."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from measurekit.expr import Program, Value, substitute
from measurekit.pieces import bent_entropy
from measurekit.pieces.by_quadrature import average_of
from measurekit.pieces.overlay import Segment

# What the points left out next to the ends may add, relative to the size of the integral.
_RIM = 1e-9


def has_turns(segment: Segment) -> bool:
    """Whether the first sum may have a pole that the floats next to an end cannot resolve."""
    bent = [each for each in segment.sides[0] if each.is_bent]
    return not segment.discrete and (len(bent) > 1 or any(not each.frame.has_formulas for each in bent))


def bounded_apart(segment: Segment) -> list[Segment]:
    """A half-line with a pole at its end, cut in two so that the pole is on a bounded part."""
    ends = np.array([segment.lo, segment.hi])
    if np.isinf(ends).sum() != 1 or len(segment.sides[0]) < 2:
        return [segment]
    middle = float(max(segment.sides[0], key=lambda each: each.total.log).quantile(-np.log(2), -np.log(2)))
    if not segment.lo < middle < segment.hi:
        return [segment]
    return [
        replace(
            segment,
            lo=lo,
            hi=hi,
            sides=tuple([each.within(lo, hi) for each in side] for side in segment.sides),
        )
        for lo, hi in ((segment.lo, middle), (middle, segment.hi))
    ]


def cross_entropy(segment: Segment) -> float:
    """The integral of minus the second sum's log-density, which is not on a curve, against the first."""
    log, total = segment.log_density(1), 0.0
    for piece in segment.sides[0]:
        value = substitute(log, {segment.variable: piece.point(piece.engine.variable)})
        total -= float(piece.total.value) * average_of(piece, value)
    return total


def integral(segment: Segment, value: Value, floor: float) -> float | None:
    """Of a function of the point against the first sum, or None if it is too steep next to an end.

    Its errors are judged against its size plus `floor`.
    """
    pieces, inner = segment.sides[0], bent_entropy.inner_ends(segment.lo, segment.hi)
    function = functools.partial(_inside, Program([value], [segment.variable]).first, inner)
    total = sum(bent_entropy.integral(piece, function, floor) for piece in pieces)
    ends = np.array([segment.lo, segment.hi])
    rims = np.array([segment.mass(0, ends[0], inner[0]), segment.mass(0, inner[1], ends[1])])
    changes = np.abs(function(inner) - function(inner + 2 * (inner - ends)))
    return total if np.nansum(rims * changes) <= _RIM * (abs(total) + floor * segment.mass(0)) else None


def _inside(function: Callable[[Any], Any], inner: np.ndarray, x: Any) -> Any:
    return function(np.clip(x, *inner))
