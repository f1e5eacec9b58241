"""What an expression does as its variable approaches a point: its asymptotic series, and its limit."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from measurekit.analysis import scales
from measurekit.analysis.scales import ONE, Unknown
from measurekit.analysis.series import Series
from measurekit.analysis.series_rules import apply_smooth, log_add_exp
from measurekit.expr import Expr, Primitive, Value, Variable, elements, lift, structure, walk
from measurekit.expr import primitives as p
from measurekit.expr.node import CONSTANT, topological

Germ: TypeAlias = Series | float | None
"""A series; a number, perhaps infinite, for what is constant in the end; or None for what is unknown."""

_LARGEST_OPENED = 64
_DEEPEST = 100
"""Functions nested further, as in a long recursion, are left to be judged from their values."""


def limit(value: Value, variable: Variable, point: float, side: int) -> float | None:
    """The limit at `point` from above (`side` 1) or below (-1); None if it is unknown or there is none."""
    root = in_scalars(value)
    germ = germs(root, variable, point, side)[root]
    if isinstance(germ, Series):
        try:
            return germ.limit()
        except Unknown:
            return None
    return germ


def in_scalars(value: Value) -> Expr:
    """A scalar value with the small arrays inside it opened."""
    root = lift(value)
    has_arrays = any(each.shape and each.variables for each in walk(root))
    return lift(elements(root, _LARGEST_OPENED)[0]) if has_arrays else root


def germs(
    root: Expr, variable: Variable, point: float, side: int, known: dict[Expr, Germ] | None = None
) -> dict[Expr, Germ]:
    """Each scalar node under `root` as t → ∞, where the variable is ±t, or `point` + `side` / t.

    `known` is an earlier result for the same approach.
    """
    if math.isinf(point):
        start = Series.of(math.copysign(1.0, point), scales.T)
    else:
        start = Series.of(float(side), scales.power(scales.T, -1)) + float(point)
    found: dict[Expr, Germ] = {variable: start, **(known or {})}
    return _evaluate(topological([root], lambda each: not each.shape), found)


def _evaluate(nodes: list[Expr], found: dict[Expr, Germ]) -> dict[Expr, Germ]:
    nesting: dict[Expr, int] = {}
    for each in nodes:
        germ: Germ = None
        nesting[each] = max([nesting.get(arg, 0) for arg in each.args], default=0) + _is_dear(each)
        if each in found:
            continue
        if each.shape or nesting[each] > _DEEPEST:
            germ = None
        elif each.op is CONSTANT:
            germ = _number(each.attr)
        elif each.op.elementwise and each.args:
            germ = apply_to_germs(each.op, *[found[arg] for arg in each.args])
        elif each.op is structure.TAKE:
            table, index = each.args[0], found[each.args[1]]
            if table.op is CONSTANT and isinstance(index, float) and 0 <= index < table.size:
                germ = _number(table.attr[int(index)])
        found[each] = germ
    return found


def _is_dear(at: Expr) -> bool:
    """Whether it takes a Taylor series or a product of series."""
    if at.op in (p.ADD, p.SUBTRACT, p.NEGATIVE, p.LOGADDEXP) or at.op in _PARTIAL or not at.args:
        return False
    return at.op is not p.MULTIPLY or all(arg.variables for arg in at.args)


def _number(value: Any) -> float | None:
    number = float(value)
    return None if math.isnan(number) else number


def apply_to_germs(op: Primitive, *args: Germ) -> Germ:
    """An elementwise primitive applied to germs."""
    try:
        germ = _apply(op, args)
    except (Unknown, OverflowError):
        return None
    if isinstance(germ, Series) and germ.remainder is None and len(germ.terms) < 2:
        scale, coefficient, _ = germ.leading()
        return coefficient if scale == ONE else germ
    return germ


def _apply(op: Primitive, args: tuple[Any, ...]) -> Germ:
    if all(type(arg) is float for arg in args):
        return _number(op.function(*map(np.float64, args)))
    if op in _PARTIAL:
        return _PARTIAL[op](*args)
    if op.textbook is not None:
        stand_ins, nodes, root = _textbook(op, len(args))
        return _evaluate(nodes, dict(zip(stand_ins, args, strict=True)))[root]
    if None in args:
        return None
    if op in _BINARY:
        if math.inf in args or -math.inf in args:
            return _with_infinity(op, *args)
        return _BINARY[op](Series.of(args[0]), args[1])
    if op in _STEPS:
        return _STEPS[op](*args)
    return apply_smooth(op, args[0]) if len(args) == 1 else None


@functools.lru_cache(maxsize=256)
def _textbook(op: Primitive, count: int) -> tuple[list[Variable], list[Expr], Expr]:
    assert op.textbook is not None
    stand_ins = [Variable("argument") for _ in range(count)]
    root = lift(op.textbook(*stand_ins))
    return stand_ins, topological([root]), root


def _with_infinity(op: Primitive, a: Any, b: Any) -> Germ:
    """One argument is a series and the other is infinite, so at most the sign of the series matters."""
    if op is p.POWER:
        return None
    needs_sign = op in (p.MULTIPLY, p.DIVIDE)
    numbers = [(arg.sign() if needs_sign else 0.0) if isinstance(arg, Series) else arg for arg in (a, b)]
    result = _number(op.function(*numbers))
    if result == 0 and op in (p.MAXIMUM, p.MINIMUM, p.LOGADDEXP):
        return a if isinstance(a, Series) else b
    return result


def _power(base: Series, exponent: Any) -> Germ:
    if not isinstance(exponent, Series):
        return base**exponent if exponent else 1.0
    if base.scale is None:
        return 0.0 if exponent.sign() > 0 else math.inf
    return (exponent * base.log()).exp()


def _maximum(a: Series, b: Any) -> Series:
    gap = a - b
    try:
        return a if gap.sign() >= 0 else Series.of(b)
    except Unknown:
        return a + abs(gap)


def _floor(x: Series) -> Germ:
    scale, _, spread = x.leading()
    if scale > ONE or scale == ONE and spread:
        return x + Series.between(-1.0, 0.0)
    nearest = float(round(x.limit()))
    return nearest if (x - nearest).sign() >= 0 else nearest - 1


def _where(test: Germ, yes: Germ, no: Germ) -> Germ:
    if isinstance(test, float):
        return yes if test else no
    if yes is None or no is None:
        return None
    return yes if yes == no else abs(Series.of(no) - yes) * Series.between(-1.0, 1.0) + yes


_BINARY: dict[Primitive, Callable[[Series, Any], Germ]] = {
    p.ADD: operator.add,
    p.SUBTRACT: operator.sub,
    p.MULTIPLY: operator.mul,
    p.DIVIDE: lambda a, b: a / b if b else a.sign() * math.inf,
    p.POWER: _power,
    p.MAXIMUM: _maximum,
    p.MINIMUM: lambda a, b: -_maximum(-a, -b),
    p.LOGADDEXP: lambda a, b: log_add_exp(a, Series.of(b)),
    p.LESS: lambda a, b: float((a - b).sign() < 0),
    p.LESS_EQUAL: lambda a, b: float((a - b).sign() <= 0),
    p.EQUAL: lambda a, b: float((a - b).sign() == 0),
}

_STEPS: dict[Primitive, Callable[[Series], Germ]] = {
    p.SIGN: Series.sign,
    p.FLOOR: _floor,
    p.RINT: lambda x: _floor(x + 0.5),
}

# These may have an answer although an argument is unknown.
_PARTIAL: dict[Primitive, Callable[..., Germ]] = {
    p.WHERE: _where,
    p.AND: lambda a, b: 0.0 if 0.0 in (a, b) else None,
    p.OR: lambda a, b: 1.0 if 1.0 in (a, b) else None,
    p.INDICATOR: lambda test: Series.between(0.0, 1.0),
}
