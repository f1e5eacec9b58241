"""Where a smooth expression of one variable is positive, negative or undefined."""

import math
from collections.abc import Iterator

import numpy as np

from measurekit.analysis import floats
from measurekit.analysis.ranges import Box, Enclosure
from measurekit.analysis.roots import VanishesError, roots
from measurekit.analysis.search import ROUNDING
from measurekit.errors import UnsupportedError
from measurekit.expr import Expr, Program, Value, Variable, expand_stable, lower, spans, structure, walk
from measurekit.expr import primitives as p

_FEW_EDGES = 8
JUMPS = (p.SIGN, p.FLOOR, p.RINT, p.LESS, p.LESS_EQUAL, p.EQUAL)


def edges_of(at: Expr) -> Iterator[Value]:
    """Values that vanish where the node has a pole or stops being defined."""
    args = [lower(arg) for arg in at.args]
    if at.op.edges is not None:
        yield from at.op.edges(*args)
    yield from (args[0] - edge for edge in at.op.domain if math.isfinite(edge))


def refuse_jumps(value: Value, variable: Variable) -> None:
    for each in walk(expand_stable(value)):
        if each.op in JUMPS or each.op is structure.TAKE and each.args[1].variables:
            raise UnsupportedError(
                f"The jumps of {each} in {variable.name} are too many, or cannot be located. "
                "Restrict the range, or simplify the expression."
            )


def breaks(value: Value, variable: Variable, lo: float, hi: float) -> np.ndarray:
    """The poles in [lo, hi], and the edges of where `value` is defined."""
    found = [np.empty(0)]
    edges = [edge for each in walk(expand_stable(value)) for edge in edges_of(each) if isinstance(edge, Expr)]
    for edge in _may_vanish(list(dict.fromkeys(edges)), {variable: (lo, hi)}):
        entries = edge.ravel() if edge.shape else [edge]
        found += [isolated_roots(entry, variable, lo, hi) for entry in entries]
    return np.unique(np.concatenate(found))


def _may_vanish(values: list[Value], box: Box) -> list[Expr]:
    """Many are judged in one pass first, since the steps of a recursion share all that came before."""
    if len(values) > _FEW_EDGES and not any(each.shape for each in values):
        signs = Enclosure(np.stack(values))(box).sign
        values = [each for each, sign in zip(values, signs, strict=True) if not sign]
    return [each for each in values if not np.all(Enclosure(each)(box).sign)]


def isolated_roots(value: Value, variable: Variable, lo: float, hi: float) -> np.ndarray:
    """`roots`, with none for a value that is 0 throughout."""
    try:
        return roots(value, variable, lo, hi)
    except VanishesError:
        return np.empty(0)


def with_ends(cuts: np.ndarray, lo: float, hi: float) -> np.ndarray:
    return np.concatenate([[lo], np.unique(cuts[(lo < cuts) & (cuts < hi)]), [hi]])


def cell_signs(value: Value, variable: Variable, knots: np.ndarray) -> np.ndarray:
    """The sign between each two knots, where it is known to be constant; NaN where undefined."""
    points = floats.inner_points(knots[:-1], knots[1:])
    span = Enclosure(value, ROUNDING)({variable: (points, points)})
    signs, flaws = np.broadcast_to(span.sign, points.shape), np.broadcast_to(span.flaw, points.shape)
    signs = signs * (flaws < spans.MAY_BE_UNDEFINED)
    clearest = signs[np.argmax(signs != 0, axis=0), np.arange(signs.shape[1])]
    if not clearest.all():
        # In a cell a few floats wide, rounding hides the sign and the plain value must serve.
        clearest = np.where(clearest == 0, np.sign(Program([value], [variable]).first(points[0])), clearest)
    return np.where(flaws[0] == spans.UNDEFINED, np.nan, clearest)


def sign_chart(value: Value, variable: Variable, lo: float, hi: float) -> tuple[np.ndarray, ...]:
    """The knots from lo to hi at which the sign may change, the sign between them, and the roots."""
    refuse_jumps(value, variable)
    cuts = breaks(value, variable, lo, hi)
    try:
        zeros, scale = roots(value, variable, lo, hi), 1.0
    except VanishesError:
        zeros, scale = np.empty(0), 0.0
    knots = with_ends(np.concatenate([cuts, zeros]), lo, hi)
    return knots, scale * cell_signs(value, variable, knots), zeros
