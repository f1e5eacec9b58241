"""A function of one number as a chain of steps, each of which sees only the result of the one before."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from measurekit.analysis.kernel import same
from measurekit.analysis.ranges import bounds
from measurekit.analysis.solve import affine_in, depends
from measurekit.expr import Expr, Value, Variable, elements, is_traced, lower, rewrite, substitute
from measurekit.expr import primitives as p
from measurekit.expr.node import topological
from measurekit.pieces.formula import Formula


class Step(NamedTuple):
    """The scalar `value` of `variable`. Its other variables are slots, which stand for the `filling`."""

    value: Value
    variable: Variable
    filling: Mapping[Variable, Value]

    @staticmethod
    def of(value: Value, variable: Variable) -> Step:
        """With a slot for each batched or traced part, whose range is that of the part."""
        if (step := Step(value, variable, {})).is_primitive:
            return step
        formula, parts = Formula.of(value, variable)
        slots = [Variable("parameter", (), *range_of(part)) for part in parts]
        body = substitute(lower(formula.body), dict(zip(formula.slots, slots, strict=True)))
        return Step(elements(body)[0], variable, dict(zip(slots, parts, strict=True)))

    @property
    def slots(self) -> tuple[Variable, ...]:
        return tuple(each for each in self.filling if depends(self.value, each))

    @property
    def is_primitive(self) -> bool:
        """Whether it is one function of the variable itself, which rises or falls and is no line."""
        value = self.value
        return (
            is_traced(value)
            and value.op.inverse is not None
            and value.args[0] is self.variable
            and value.op is not p.NEGATIVE
        )

    def filled(self, value: Value) -> Value:
        return substitute(value, self.filling)

    def spelt(self, value: Value) -> Step:
        return self._replace(value=value)

    def between(self, lo: float, hi: float) -> Step:
        """With a variable of this range."""
        if (lo, hi) == (self.variable.lo, self.variable.hi) and not self.variable.integer:
            return self
        t = Variable(self.variable.name, (), float(lo), float(hi))
        return Step(substitute(self.value, {self.variable: t}), t, self.filling)

    def reach(self) -> tuple[float, float]:
        """Bounds on its value."""
        return range_of(self.value)

    def line(self) -> tuple[Value, Value] | None:
        """The intercept and slope, if it is affine. An infinite coefficient makes it no line."""
        found = None if self.is_primitive else affine_in(self.value, self.variable)
        if found is None or not all(is_traced(each) or np.isfinite(each) for each in found):
            return None
        return self.filled(found[0]), self.filled(found[1])

    def chain(self) -> list[Step]:
        """The shortest steps that make it up, with neighbouring affine ones joined."""
        if self.is_primitive:
            return [self]
        t, value = self.variable, _respelt(self.value, self.variable)
        if not depends(value, t):
            return [self.spelt(value)]
        steps: list[Step] = []
        before: Expr = t
        for node in _bottlenecks(value, t):
            step = self.spelt(rewrite(node, _replacing(before, t), lambda each: t in each.variables))
            if steps and step.line() and steps[-1].line():
                step = self.spelt(substitute(step.value, {t: steps.pop().value}))
            steps.append(step)
            before = node
        return steps


def range_of(value: Value) -> tuple[float, float]:
    if isinstance(value, float):
        return float(value), float(value)
    lo, hi = bounds(value) if is_traced(value) else (value, value)
    return float(np.min(lo, initial=np.inf)), float(np.max(hi, initial=-np.inf))


def _replacing(old: Expr, new: Value) -> Value:
    return lambda node, args: new if node is old else None


def _bottlenecks(value: Expr, t: Variable) -> list[Expr]:
    """The scalar nodes that every path from `t` to `value` passes through, in order."""
    nodes = [each for each in topological([value], lambda each: t in each.variables) if t in each.variables]
    last_use = {arg: place for place, each in enumerate(nodes) for arg in each.args}
    found, needed_until = [], 0
    for place, each in enumerate(nodes):
        if place >= needed_until and each is not t and not each.shape:
            found.append(each)
        needed_until = max(needed_until, last_use.get(each, 0))
    return found


def _respelt(value: Value, t: Variable) -> Value:
    """In primitives that keep their digits, and with parameters outside what is not affine."""

    def rule(node: Expr, args: list[Value]) -> Value:
        if node.op.boolean or not node.op.elementwise or not node.args:
            return None
        if node.op is p.FLOOR_DIVIDE:
            return np.floor(args[0] / args[1])
        if node.op is p.FMOD:
            return np.where(args[0] < 0, -(-args[0] % abs(args[1])), args[0] % abs(args[1]))
        if node.op is p.MULTIPLY and args[0] is args[1]:
            return args[0] ** 2
        accurate = _accurate(node, args)
        return _parameters_apart(node, args, t) if accurate is None else accurate

    return rewrite(value, rule, lambda node: t in node.variables)


def _is(value: Value, op: object) -> bool:
    return is_traced(value) and value.op is op


def _less_one(value: Value) -> Value:
    """The other term, if `value` is 1 plus something."""
    for one, other in (value.args, value.args[::-1]) if _is(value, p.ADD) else ():
        if same(lower(one), 1.0):
            return other
    return None


def _accurate(node: Expr, args: list[Value]) -> Value:
    first, last = args[0], args[-1]
    if node.op is p.POWER and same(last, 0.5) and _is(first, p.POWER) and same(lower(first.args[1]), 2.0):
        return np.abs(first.args[0])
    if node.op is p.LOG and _is(first, p.DIVIDE) and same(lower(first.args[1]), 1 - lower(first.args[0])):
        return special.logit(first.args[0])
    if node.op in (p.LOG, p.LOG1P) and is_traced(small := first if node.op is p.LOG1P else _less_one(first)):
        return np.logaddexp(0.0, small.args[0]) if _is(small, p.EXP) else np.log1p(small)
    if node.op is p.DIVIDE and _is(power := _less_one(last), p.EXP):
        if first is power:
            return special.expit(power.args[0])
        return None if is_traced(first) else first * special.expit(-power.args[0])
    if node.op is p.SUBTRACT:
        if _is(first, p.EXP) and same(last, 1.0):
            return np.expm1(first.args[0])
        if same(first, 1.0) and _is(last, p.EXP):
            return -np.expm1(last.args[0])
        if same(first, 1.0) and (_is(last, p.EXPIT) or _is(last, p.NDTR)):
            return last.op(-last.args[0])
        if _is(first, p.LOG) and (last is np.log(1 - first.args[0]) or last is np.log1p(-first.args[0])):
            return special.logit(first.args[0])
    return None


def _parameters_apart(node: Expr, args: list[Value], t: Variable) -> Value:
    if len(args) != 2 or not is_traced(args[0]) or not is_traced(args[1]):
        return None
    first, second = (depends(arg, t) for arg in args)
    if node.op is p.DIVIDE and not first:
        return args[0] * (1 / args[1])
    if node.op is p.POWER and not first and bounds(args[0])[0] >= 0:
        return np.exp(np.log(args[0]) * args[1])
    if node.op is p.LOGADDEXP and first != second:
        own, other = args if first else args[::-1]
        return other + np.logaddexp(0.0, own - other)
    if node.op is p.REMAINDER and not second:
        return args[1] * ((args[0] / args[1]) % 1.0)
    return None
