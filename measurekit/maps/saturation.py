"""Keep the digits that a step loses as it nears a level other than 0, as `ndtr` does near 1."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from measurekit.analysis.solve import affine_in
from measurekit.expr import Expr, Primitive, Value, is_traced, rewrite, substitute
from measurekit.expr import primitives as p
from measurekit.maps.bends import quadratic
from measurekit.maps.placing import without_last_bend
from measurekit.maps.steps import Step
from measurekit.pieces.curve import Bend, Curve
from measurekit.pieces.levels import Level
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.sets import Lattice

Spelling = Callable[[Value], Value]

# Each primitive less a level, without cancellation.
_LESS_LEVEL: dict[tuple[Primitive, float], Spelling] = {
    (p.NDTR, 1): lambda t: -special.ndtr(-t),
    (p.EXPIT, 1): lambda t: -special.expit(-t),
    (p.EXP, 1): np.expm1,
    (p.EXPM1, -1): np.exp,
    (p.TANH, 1): lambda t: -2 * special.expit(-2 * t),
    (p.TANH, -1): lambda t: 2 * special.expit(2 * t),
    (p.ERF, 1): lambda t: -2 * special.ndtr(-math.sqrt(2) * t),
    (p.ERF, -1): lambda t: 2 * special.ndtr(math.sqrt(2) * t),
}

# An end of each primitive's domain, and the primitive in terms of the distance from it.
_FROM_END: dict[Primitive, tuple[float, Spelling]] = {
    p.LOGIT: (1.0, lambda v: -special.logit(v)),
    p.NDTRI: (1.0, lambda v: -special.ndtri(v)),
    p.LOG: (1.0, lambda v: np.log1p(-v)),
    p.ARCCOS: (1.0, lambda v: 2 * np.arcsin((v / 2) ** 0.5)),
    p.ARCTANH: (1.0, lambda v: -special.logit(v / 2) / 2),
    p.LOG1P: (-1.0, np.log),
}

# The log of each primitive, and each primitive of an exponential.
_IN_LOGS: dict[Primitive, Spelling] = {
    p.NDTR: special.log_ndtr,
    p.EXPIT: special.log_expit,
    p.EXP: np.positive,
}
_OF_LOG: dict[Primitive, Spelling] = {
    p.LOG: np.positive,
    p.NDTRI: special.ndtri_exp,
    p.LOGIT: lambda log: log - np.log(-np.expm1(log)),
}


def _level(op: Primitive, is_quantile: bool) -> Level | None:
    return op if isinstance(op, Level) and op.is_quantile == is_quantile and not op.is_log else None


def from_end(step: Step) -> tuple[float, Spelling] | None:
    """1 or -1, if the step magnifies the distance from there, and the step in terms of that distance."""
    value, t = step.value, step.variable
    if value.args[0] is t and len(value.args) == 1:
        return (1.0, level.mirror) if (level := _level(value.op, True)) else _FROM_END.get(value.op)
    if step.slots or t.hi != 1 or 0 < abs(substitute(value, {t: 1.0})) < np.inf:
        return None

    def rule(node: Expr, args: list[Value]) -> Value:
        if line := affine_in(node, t):
            return (line[0] + line[1]) - line[1] * t if line[0] + line[1] else -line[1] * t
        if node.op in (p.LOG, p.LOG1P) and (line := affine_in(node.args[0], t)):
            start = line[0] + line[1] + (node.op is p.LOG1P)
            return {0: np.log(-line[1] * t), 1: np.log1p(-line[1] * t)}.get(start)
        return None

    if terms := quadratic(value, t):
        return 1.0, lambda v: terms[2] * v**2 - (terms[1] + 2 * terms[2]) * v
    turned = step.spelt(rewrite(value, rule, lambda node: t in node.variables))
    # A first step of 1 - v would only lead back here.
    return None if turned.chain()[0].line() else (1.0, lambda _: turned.value)


def in_logs(piece: Stretch, step: Step) -> tuple[Stretch | Run, list[Step]] | None:
    """If its last bend may underflow and the step magnifies that: the piece before it, and steps in logs."""
    if not isinstance(piece.frame, Curve) or not isinstance(bend := piece.frame.stages[-1], Bend):
        return None
    body, op, t = bend.forward.body, step.value.op, step.variable
    first = level.in_logs if (level := _level(body.op, False)) else _IN_LOGS.get(body.op)
    second = level.in_logs if (level := _level(op, True)) else _OF_LOG.get(op)
    if not (first and second and body.args[0] is bend.forward.variable and step.value.args[0] is t):
        return None
    source = without_last_bend(piece, Curve.of(*piece.frame.stages[:-1]))
    return source, Step(second(first(body.args[0])), body.args[0], {}).chain()


def desaturated(piece: Stretch | Run) -> tuple[Stretch | Run, list[Step]] | None:
    """If its last shift takes the level of its last bend to 0: the piece before both, and steps for them."""
    if not isinstance(piece.frame, Curve):
        return None
    *before, bend, line = piece.frame.stages if len(piece.frame.stages) > 1 else (None, None)
    if not (isinstance(bend, Bend) and isinstance(line, Lattice)):
        return None
    body, t = bend.forward.body, bend.forward.variable
    if is_traced(*line) or any(map(np.ndim, line)) or body.args[0] is not t:
        return None
    op, level = body.op, -line.origin / line.step
    if level == 1 and (tail := _level(op, False)):
        rest = -tail.mirror(t)
    elif level == 1 and op is p.POWER and (t.lo, t.hi) == (0, 1) and not bend.parameters:
        rest = np.expm1(body.args[1] * np.log(t))
    elif (op, level) in _LESS_LEVEL:
        rest = _LESS_LEVEL[op, level](t)
    else:
        return None
    return without_last_bend(piece, Curve.of(*before)), Step(line.step * rest, t, {}).chain()
