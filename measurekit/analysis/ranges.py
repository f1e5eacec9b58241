"""Where an expression's values lie, by interval arithmetic over many boxes at once."""

import functools
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from measurekit.analysis.array_ranges import structural_span
from measurekit.analysis.floats import LARGEST, SMALLEST
from measurekit.expr import Expr, Value, Variable, lift, lower, rewrite, spans, structure, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.expr.spans import Span

Box: TypeAlias = Mapping[Variable, tuple[Any, Any]]

_COMPARISONS = (p.LESS, p.LESS_EQUAL, p.EQUAL)
_EXACT = (p.NEGATIVE, p.ABS, p.SIGN, p.FLOOR, p.RINT, p.MAXIMUM, p.MINIMUM, p.WHERE, p.INDICATOR)


def bounds(value: Value, box: Box | None = None) -> tuple[Any, Any]:
    """The least and greatest that each entry can be where it is defined, or bounds on them.

    A variable lies in `box[variable]`, or else in its own range. The ends may have leading axes of boxes,
    which then lead the results.
    """
    span = Enclosure(value)(_completed(box, value))
    return span.lo[()], span.hi[()]


def decide(condition: Value, box: Box | None = None) -> bool | None:
    """Whether every entry holds almost everywhere in the open box, or some entry fails; None if unknown."""
    if not isinstance(condition, Expr):
        return bool(np.all(condition))
    if box is None and _holds_by_declaration(condition):
        return True
    if box is None and _splits_a_range(condition):
        return None
    box = _completed(box, condition)
    span = _AlmostEverywhere(condition, box)(box)
    return True if np.all(span.lo > 0) else False if np.any(span.hi == 0) else None


def _holds_by_declaration(condition: Expr) -> bool:
    """A lower bound on entries of variables, which their own ranges meet."""
    while condition.op is p.NOT and condition.args[0].op is p.NOT:
        condition = condition.args[0].args[0]
    if condition.op is p.LESS and condition.args[0] is lift(0.0):
        return _is_positive(condition.args[1], 6)
    if condition.op is not p.LESS_EQUAL or (bound := condition.args[0]).variables or bound.shape:
        return False
    return all(
        each.lo >= bound.attr if isinstance(each, Variable) else each.op in (structure.GATHER, structure.JOIN)
        for each in walk(condition.args[1])
    )


def _splits_a_range(condition: Expr) -> bool:
    """A variable compared with a number that it has room on both sides of."""
    if condition.op not in (p.LESS, p.LESS_EQUAL) or condition.shape:
        return False
    x, bound = condition.args if condition.args[0].variables else condition.args[::-1]
    return (
        isinstance(x, Variable) and not bound.variables and x.lo + x.integer < bound.attr < x.hi - x.integer
    )


def _is_positive(at: Expr, depth: int) -> bool:
    """True only where the spelling shows it, for almost every value of the variables."""
    if isinstance(at, Variable):
        return at.lo > 0 or at.lo == 0 < at.hi and not at.integer
    if not at.variables:
        return not at.shape and bool(0 < at.attr < np.inf)
    is_power = (
        at.op is p.POWER
        and not at.args[1].variables
        and not at.args[1].shape
        and abs(at.args[1].attr) < np.inf
    )
    if not depth or not (is_power or at.op in (p.ADD, p.MULTIPLY, p.DIVIDE)):
        return False
    return all(_is_positive(arg, depth - 1) for arg in (at.args[:1] if is_power else at.args))


def _completed(box: Box | None, value: Value) -> Box:
    ends = {each: (box or {}).get(each, (each.lo, each.hi)) for each in variables_of(value)}
    return {
        each: (np.ceil(lo), np.floor(hi)) if each.integer else (lo, hi) for each, (lo, hi) in ends.items()
    }


class Enclosure:
    """`Enclosure(value)(box)` is the `Span` of the value over each box, with every variable real.

    It holds what NumPy would compute, but for the rounding of long sums and of stable forms.
    With `slack`, each step is widened by that share of itself and past
    underflow and overflow, so that it holds the exact values too.
    """

    def __init__(self, value: Value, slack: float | None = None) -> None:
        self.nodes = list(walk(lift(value)))
        if any(map(_needs_spelling, self.nodes)):
            self.nodes = list(walk(lift(rewrite(value, _spelt))))
        self.value, self.slack = self.nodes[-1], slack
        self._constants = {each: _constant(each) for each in self.nodes if not each.variables}
        self._last_use = {arg: each for each in self.nodes for arg in each.args}

    def __call__(self, box: Box) -> Span:
        ends = {each: box[each] for each in self.value.variables}
        leading = [np.shape(end)[: max(np.ndim(end) - each.ndim, 0)] for each in ends for end in ends[each]]
        boxes = np.broadcast_shapes(*leading)
        done = dict(self._constants)
        for each in self.nodes:
            if isinstance(each, Variable):
                done[each] = self._refined(each, _variable(each, ends[each], boxes))
            elif each.args:
                done[each] = self._refined(each, self._step(each, [done[arg] for arg in each.args]))
                for arg in each.args:
                    if arg.shape and self._last_use[arg] is each and arg.variables:
                        done[arg] = spans.UNKNOWN  # frees the arrays
        return Span(*[_boxes_first(field, self.value.shape, boxes) for field in done[self.value]])

    def at(self, variable: Variable, points: Any) -> Span:
        return self({variable: (points, points)})

    def _step(self, at: Expr, args: list[Span]) -> Span:
        op = at.op
        if not op.elementwise:
            return structural_span(at, args)
        if op.span is not None:
            span = op.span(*args)
        elif op.direction:
            span = spans.monotone(op.function, op.direction, op.domain, args[0])
        else:
            span = spans.UNKNOWN
        if op.boolean or op is p.WHERE:
            return span
        return span._replace(flaw=functools.reduce(np.maximum, [arg.flaw for arg in args], span.flaw))

    def _refined(self, at: Expr, span: Span) -> Span:
        if self.slack is None or not at.args or at.op.boolean or at.op in _EXACT:
            return span
        lo = np.minimum(span.lo, np.where(span.sign < 0, -SMALLEST, LARGEST))
        hi = np.maximum(span.hi, np.where(span.sign > 0, SMALLEST, -LARGEST))
        if self.slack:
            lo, hi = lo - self.slack * np.abs(lo), hi + self.slack * np.abs(hi)
        return Span(lo, hi, span.sign, span.flaw)


class _AlmostEverywhere(Enclosure):
    """Leaves out null sets: a diffuse value, which takes no one value on more, never sits on a bound."""

    def __init__(self, value: Value, box: Box) -> None:
        super().__init__(value)
        self._box = box
        self._diffuse: set[Expr] = set()
        self._nonzero: set[Expr] = set()

    def _step(self, at: Expr, args: list[Span]) -> Span:
        if at.op not in _COMPARISONS:
            return super()._step(at, args)
        (left, right), (a, b) = at.args, args
        flaw = np.maximum(a.flaw, b.flaw)
        if left is right:
            holds = at.op is not p.LESS
            return spans.truth(holds & (flaw < spans.MAY_BE_UNDEFINED), not holds)
        if left is lift(-np.inf) and np.all(flaw < spans.MAY_BE_UNDEFINED) and _is_finite(right, self._box):
            return spans.truth(at.op is not p.EQUAL, at.op is p.EQUAL)
        if at.op is p.EQUAL and self._shifts(left, right):
            return spans.truth(False, True)
        if at.op is p.EQUAL or self._diffuse.isdisjoint(at.args):
            return super()._step(at, args)
        always, never = spans.less_equal(a, b).lo > 0, spans.less(a, b).hi == 0
        # Both at once means that rounding has merged the two sides.
        return spans.truth(always & ~never, never & ~always)

    def _refined(self, at: Expr, span: Span) -> Span:
        if self._is_diffuse(at):
            self._diffuse.add(at)
            sign = np.where(span.sign == 0, 1 * (span.lo >= 0) - (span.hi <= 0), span.sign)
            span = span._replace(sign=sign)
        if at in self._diffuse or np.all(span.sign):
            self._nonzero.add(at)
        return span

    def _shifts(self, a: Expr, b: Expr) -> bool:
        return a.variables.isdisjoint(b.variables) and (a in self._diffuse or b in self._diffuse)

    def _is_nonzero(self, at: Expr) -> bool:
        return at in self._nonzero if at.variables else bool(np.all(np.isfinite(at.attr) & (at.attr != 0)))

    def _is_diffuse(self, at: Expr) -> bool:
        if isinstance(at, Variable):
            lo, hi = self._box[at]
            return not at.integer and bool(np.all(np.less(lo, hi)))
        if at.op in (p.ADD, p.SUBTRACT):
            return self._shifts(*at.args) and all(a.variables or np.isfinite(a.attr).all() for a in at.args)
        if at.op in (p.MULTIPLY, p.DIVIDE, p.POWER):
            is_one = at.op is p.POWER and at.args[0] not in self._diffuse and not _never_one(at.args[0])
            return self._shifts(*at.args) and all(map(self._is_nonzero, at.args)) and not is_one
        keeps = at.op.direction or at.op.preimages or at.op is structure.GATHER
        return bool(keeps) and at.args[0] in self._diffuse


def _is_finite(value: Expr, box: Box) -> bool:
    """Whether no step meets a pole or an end of its domain. An unbounded range cannot show that."""
    for at in walk(value):
        if not at.variables:
            if not np.isfinite(at.attr).all():
                return False
        elif at.args:
            args, (lo, hi) = [lower(arg) for arg in at.args], at.op.domain
            tests = [edge != 0 for edge in (at.op.edges(*args) if at.op.edges else ())]
            tests += [*([args[0] > lo] if lo > -np.inf else ()), *([args[0] < hi] if hi < np.inf else ())]
            if not (at.op.elementwise and all(decide(test, box) for test in tests)):
                return False
    return True


def _needs_spelling(at: Expr) -> bool:
    return at.op.textbook is not None and at.op.span is None


def _spelt(old: Expr, args: list[Value]) -> Value:
    return rewrite(old.op.textbook(*args), _spelt) if old.op.textbook and _needs_spelling(old) else None


def _never_one(at: Expr) -> bool:
    return not at.variables and bool(np.all(np.abs(at.attr) != 1))


def _constant(at: Expr) -> Span:
    value = np.asarray(at.attr, dtype=float)
    value = value[..., None] if at.shape else value[()]
    is_nan = np.isnan(value)
    if is_nan.any():
        return spans.between(value, value, 0, spans.UNDEFINED * is_nan)
    return Span(value, value, np.sign(value))


def _variable(at: Variable, ends: tuple[Any, Any], boxes: tuple[int, ...]) -> Span:
    lo, hi = (np.asarray(end, dtype=float) for end in ends)
    if at.shape or lo.shape != boxes or hi.shape != boxes:
        lo, hi = (np.broadcast_to(end, boxes + at.shape) for end in (lo, hi))
    lo, hi = (end.reshape(math.prod(boxes), at.size).T.reshape(*at.shape, -1) for end in (lo, hi))
    return spans.between(lo, hi)


def _boxes_first(field: Any, shape: tuple[int, ...], boxes: tuple[int, ...]) -> np.ndarray:
    full = np.empty((*shape, math.prod(boxes)))
    full[...] = field
    return (np.moveaxis(full, -1, 0) if shape else full).reshape(boxes + shape)
