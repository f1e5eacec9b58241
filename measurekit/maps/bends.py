"""Cut a smooth step into stretches on which it rises or falls, and invert it on each."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.asymptotics import limit
from measurekit.analysis.branches import Monotone, monotone_pieces
from measurekit.analysis.floats import inner_points
from measurekit.analysis.kernel import same, surely
from measurekit.analysis.monomials import expression as expression_of
from measurekit.analysis.monomials import multiplied_through, tidy
from measurekit.analysis.ranges import bounds, decide
from measurekit.analysis.solve import affine_in, depends, invert
from measurekit.analysis.switches import is_switch
from measurekit.errors import UnsupportedError
from measurekit.expr import (
    Expr,
    Primitive,
    Program,
    Value,
    Variable,
    derivative,
    expand_stable,
    implicit,
    is_traced,
    log_of,
    rewrite,
    substitute,
    walk,
)
from measurekit.expr import primitives as p
from measurekit.maps.steps import Step
from measurekit.numerics.inversion import Inverse
from measurekit.numerics.roots import first_reaching
from measurekit.pieces.curve import Bend
from measurekit.pieces.formula import Formula
from measurekit.pieces.levels import Level


class NeedsNumbersError(UnsupportedError):
    """The shape of a map differs with its parameters, so each member of a batch must be mapped alone."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "Where this map rises and falls depends on its parameters in a way that cannot be followed. "
            "Narrow their priors, or over=, so that it is monotone, or give them a short finite prior."
        )


def cells_of(step: Step) -> list[Monotone]:
    """The monotone pieces over the range of the step's variable, which hold for all values of its slots."""
    t = step.variable
    op = step.value.op
    if (isinstance(op, Level) or op.direction and not step.slots) and step.value.args[0] is t:
        lo, hi = np.clip(op.domain, t.lo, t.hi).tolist()
        cells = (t.lo, lo, None), (lo, hi, op.direction), (hi, t.hi, None)
        return [Monotone(a, b, step.value, direction) for a, b, direction in cells if a < b]
    if not step.slots:
        return monotone_pieces(step.value, t, t.lo, t.hi)
    if direction := _direction(step):
        return [Monotone(t.lo, t.hi, step.value, direction)]
    if t.lo < 0 < t.hi:
        # Products such as t * sinh(t) show their sign only on each side of 0.
        left, right = _direction(step.between(t.lo, 0.0)), _direction(step.between(0.0, t.hi))
        if left and left == right and _is_finite(step):
            return [Monotone(t.lo, t.hi, step.value, left)]
    raise NeedsNumbersError


def _direction(step: Step) -> int:
    """1 or -1 if it rises or falls throughout for all values of its slots, and 0 if that is unknown."""
    slope = derivative(expand_stable(step.value), step.variable)
    if slope is not None and not any(map(is_switch, walk(step.value))) and _is_finite(step):
        for spelling in (slope, expression_of(multiplied_through(slope)), _ratio_slope(step)):
            for direction in (1, -1):
                if spelling is not None and decide(direction * spelling > 0):
                    return direction
    return 0


def _is_finite(step: Step) -> bool:
    """Whether it surely has no pole, and is defined throughout."""
    for node in walk(expand_stable(step.value)):
        args = [arg if arg.variables else arg.attr for arg in node.args]
        edges = [*(node.op.edges(*args) if node.op.edges else ())]
        if not depends(node, step.variable):
            continue
        if not all(surely(each > 0) or surely(each < 0) and node.op is p.DIVIDE for each in edges):
            return False
        if node.op.direction and not surely(node.op.domain[0] <= args[0], args[0] <= node.op.domain[1]):
            return False
    return True


def _ratio_lines(value: Value, t: Variable) -> Any:
    """The two intercepts and slopes, if `value` is one affine function over another."""
    lines = [affine_in(arg, t) for arg in value.args] if value.op is p.DIVIDE else [None]
    return lines if all(lines) else None


def _ratio_slope(step: Step) -> Value:
    """Something with the sign of the slope of a ratio of lines."""
    if (lines := _ratio_lines(step.value, step.variable)) is None:
        return None
    (a, b), (c, d) = lines
    return tidy(b * c - a * d)


def quadratic(value: Value, t: Variable) -> tuple[Value, Value, Value] | None:
    """The coefficients of 1, t and t**2, if `value` has no others and the last is not 0."""
    is_polynomial = all(
        node.op in (p.ADD, p.SUBTRACT, p.NEGATIVE, p.MULTIPLY)
        or node.op is p.DIVIDE
        and not depends(node.args[1], t)
        or node.op is p.POWER
        and same(node.args[1].attr, 2.0)
        for node in walk(value)
        if node.args and depends(node, t)
    )
    line = affine_in(derivative(value, t), t) if is_polynomial else None
    if line is None or not surely(np.abs(line[1]) > 0):
        return None
    return substitute(value, {t: 0.0}), line[0], line[1] / 2


def bend_of(step: Step, cell: Monotone) -> Bend:
    """For a cell on which the step rises or falls."""
    assert cell.direction
    step = step.spelt(cell.value)
    if step.is_primitive and not step.value.op.is_routine:
        return primitive_bend(step.value.op, cell.lo, cell.hi)
    return _bend(step.between(cell.lo, cell.hi), cell.direction)


@functools.lru_cache(maxsize=256)
def primitive_bend(op: Primitive, lo: float, hi: float) -> Bend:
    t = Variable("x", (), lo, hi)
    return _bend(Step(op(t), t, {}), op.direction)


def _bend(step: Step, direction: int) -> Bend:
    value, t, slots = step.value, step.variable, step.slots
    limits = _limit(step, t.lo, 1), _limit(step, t.hi, -1)
    low, high = limits[::direction]
    y = Variable("y", (), float(bounds(low)[0]), float(bounds(high)[1]))
    root = _closed_inverse(value, t, y, direction)
    if root is None or (slope := derivative(root, y)) is None:
        own_slope: Value = derivative(expand_stable(value), t)
        rising = Program([rewrite(direction * each, _multiplied) for each in (value, own_slope)], [t, *slots])
        root = implicit(
            "root",
            _Search(rising, t.lo, t.hi, (direction * y.lo, direction * y.hi)[::direction]),
            direction * y,
            *slots,
        )
        log_slope = log_of(own_slope)
    else:
        log_slope = -log_of(slope)
    return Bend(
        Formula(t, slots, value),
        Formula(y, slots, root),
        Formula(y, (t, *slots), log_slope),
        tuple(step.filling[each] for each in slots),
        t.lo,
        t.hi,
        (step.filled(limits[0]), step.filled(limits[1])),
        direction,
    )


def _multiplied(node: Expr, args: list[Value]) -> Value:
    """A cube or a fourth power as a product, which is many times quicker than `np.power`."""
    if node.op is p.POWER and not is_traced(args[1]) and not np.ndim(args[1]) and args[1] in (3, 4):
        return args[0] ** 2 * (args[0] if args[1] == 3 else args[0] ** 2)
    return None


def _limit(step: Step, end: float, side: int) -> Value:
    value, t = step.value, step.variable
    if step.slots:
        if math.isfinite(end):
            return substitute(value, {t: end})
        if lines := _ratio_lines(value, t):
            return lines[0][1] / lines[1][1]
        at_probes = {
            limit(substitute(value, {each: _inside(each)[i] for each in step.slots}), t, end, side)
            for i in range(2)
        }
        if len(at_probes) > 1 or None in at_probes:
            raise NeedsNumbersError
        return at_probes.pop()
    plain = float(substitute(value, {t: end}))
    if value.op is p.TAN and abs(plain) > 1e13:
        return -side * math.inf
    if value.op.direction or math.isfinite(plain) and math.isfinite(end) and not _has_pole(value, t, end):
        return plain
    if (found := limit(value, t, end, side)) is not None:
        return found
    if math.isnan(plain) or math.isinf(plain) or math.isfinite(end):
        inside = float(substitute(value, {t: np.nextafter(end, side * math.inf)}))
        if not abs(inside) > 1e13:
            raise UnsupportedError(f"The limit of {value} at {end:g} is unknown. Restrict the measure.")
        return math.copysign(math.inf, inside)
    return plain


def _has_pole(value: Value, t: Variable, at: float) -> bool:
    """Whether a step inside `value` is infinite there, so that its plain value may be the other side's."""
    nodes = [node for node in walk(value) if node.args and not node.shape]
    return not np.all(np.isfinite(Program(nodes, [t])(at)))


def _inside(slot: Variable) -> np.ndarray:
    points = inner_points(np.array([slot.lo]), np.array([slot.hi]))[:, 0]
    return np.full(2, slot.lo) if slot.lo == slot.hi else points


def _closed_inverse(value: Value, t: Variable, y: Variable, direction: int) -> Value:
    if (root := invert(value, t, y)) is not None:
        return root
    if value.args[0] is t and value.op.period:
        return _on_branch(value, t, y)
    if lines := _ratio_lines(value, t):
        (a, b), (c, d) = lines
        return (c * y - a) / (b - d * y)
    if (terms := quadratic(value, t)) is not None and not is_traced(*terms):
        c, b, a = terms
        turn, vertex = t.lo if direction * a > 0 else t.hi, y.lo if a > 0 else y.hi
        # Measured from the vertex as it was rounded, a point keeps its distance from the pole there.
        is_turn = math.isclose(turn, -b / (2 * a), rel_tol=1e-14)
        slope = direction * (4 * a * (y - vertex) if is_turn else b * b + 4 * a * (y - c)) ** 0.5
        # Of the two forms of the root, the one that does not cancel.
        return 2 * (y - c) / (b + slope) if direction * b > 0 else (slope - b) / (2 * a)
    return None


def _on_branch(value: Value, t: Variable, y: Variable) -> Value:
    """The preimage under a periodic primitive that lies in the range of `t`."""
    middle = t.lo / 2 + t.hi / 2
    level = substitute(value, {t: middle})
    for root in value.op.preimages(y):
        turns = (middle - substitute(root, {y: level})) / value.op.period
        if abs(turns - round(turns)) < 1e-6:
            return root + round(turns) * value.op.period
    return None


@dataclass(frozen=True)
class _Search:
    """The numerical inverse. `rising` gives a value and its slope."""

    rising: Program
    lo: float
    hi: float
    limits: tuple[float, ...]

    @cached_property
    def _inverse(self) -> Inverse:
        return Inverse(self.rising, self.lo, self.hi, self.limits)

    def __call__(self, target: Any, *parameters: Any) -> Any:
        if not parameters:
            return self._inverse(target)
        target = np.broadcast_arrays(target, *parameters)[0]
        return first_reaching(lambda t: self.rising.first(t, *parameters), target, self.lo, self.hi)
