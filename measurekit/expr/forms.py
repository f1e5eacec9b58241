"""Functions that stay one node when traced, and the forms of an expression that keep its accuracy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import primitives as p
from measurekit.expr import structure
from measurekit.expr.node import Expr, Primitive, SympyForm, Value, is_traced, lower, register
from measurekit.expr.rewrite import rewrite, walk


def stable(
    function: Callable[..., Any], textbook: Callable[..., Value] | None = None, sympy: SympyForm | None = None
) -> Primitive:
    """Make a module-level elementwise function traceable. Call it once, at import.

    Numbers come from `function`. Statistics, conjugacy, derivatives and tails come from `textbook`,
    the same function in plain NumPy, which may lose digits to cancellation. Without one, give a `sympy` form.
    """
    return register(Primitive(function.__name__, function, textbook=textbook, sympy=sympy))


def implicit(name: str, function: Callable[..., Any], *args: Value) -> Value:
    """`function(*args)`, put off until traced arguments have values.

    `function` is elementwise over broadcast arrays, and picklable.
    """
    return Primitive(name, function)(*args) if is_traced(*args) else function(*args)


def _first(exact: Any, textbook: Any) -> Any:
    return exact


twin = register(
    Primitive("twin", _first, lambda y, exact, textbook: (0.0, 1.0), lambda exact, textbook: textbook)
)
"""`twin(exact, textbook)`: two spellings of one value, the first for numbers and the second for analysis."""


def expand_stable(value: Value) -> Value:
    """`value` with every stable form spelt as in the textbook."""

    def rule(old: Expr, args: list[Value]) -> Value:
        return None if old.op.textbook is None else lower(expand_stable(old.op.textbook(*args)))

    return rewrite(value, rule) if any(each.op.textbook for each in walk(value)) else lower(value)


_LOG_FORMS: dict[Primitive, Callable[..., Value]] = {
    p.EXP: lambda x: x,
    p.NDTR: special.log_ndtr,
    p.EXPIT: special.log_expit,
    p.GAMMA: special.gammaln,
    p.COSH: lambda x: np.logaddexp(x, -x) - np.log(2),
    p.INDICATOR: lambda test: np.where(test, 0.0, -np.inf),
}


def log_of(value: Value, depth: int = 24) -> Value:
    """log|value|, with products and exponentials opened so that it neither overflows nor underflows."""
    if not isinstance(value, Expr):
        with np.errstate(divide="ignore"):
            return np.log(np.abs(np.asarray(value, dtype=float)))[()]
    op, args = value.op, [lower(arg) for arg in value.args]
    if op.boolean:
        return _LOG_FORMS[p.INDICATOR](value)
    if op in _LOG_FORMS:
        return _LOG_FORMS[op](*args)
    if depth:
        if op in (p.NEGATIVE, p.ABS):
            return log_of(args[0], depth - 1)
        if op is p.MULTIPLY:
            for test, other in (args, args[::-1]):
                if isinstance(test, Expr) and test.op is p.INDICATOR:
                    return p.WHERE(test.args[0], log_of(other, depth - 1), -np.inf)
            return log_of(args[0], depth - 1) + log_of(args[1], depth - 1)
        if op is p.DIVIDE:
            return log_of(args[0], depth - 1) - log_of(args[1], depth - 1)
        if op is p.POWER:
            return _log_power(args[0], args[1], depth - 1)
        if op is p.WHERE:
            return np.where(args[0], log_of(args[1], depth - 1), log_of(args[2], depth - 1))
        if op is structure.REDUCE and value.attr is np.multiply:
            return np.sum(log_of(args[0], depth - 1), axis=-1)
        if op is p.ADD and all(never_negative(arg, depth) for arg in args) and not _is_affine(value):
            return np.logaddexp(log_of(args[0], depth - 1), log_of(args[1], depth - 1))
    return np.log(value if never_negative(value, 4) else np.abs(value))


def times_log(exponent: Any, log: Any) -> Any:
    """The log of a power, which keeps 0**0 at 1."""
    return exponent * np.where(exponent == 0, 0.0, log)


TIMES_LOG = stable(times_log, np.multiply)


def _log_power(base: Value, exponent: Value, depth: int) -> Value:
    if not isinstance(exponent, Expr):
        return np.where(exponent == 0, 0.0, exponent * log_of(base, depth))
    if not isinstance(base, Expr):
        return special.xlogy(exponent, np.abs(base))
    return TIMES_LOG(exponent, log_of(base, depth))


def _is_affine(value: Expr) -> bool:
    """Whether a sum has terms too plain to overflow, so that its log is best left as it is."""
    return all(
        not each.args or each.op in (p.MULTIPLY, p.DIVIDE) and not each.args[0].args and not each.args[1].args
        for each in value.args
    )


def never_negative(value: Value, depth: int) -> bool:
    """True only where the spelling shows it."""
    if not isinstance(value, Expr):
        return value >= 0 if type(value) is float else bool(np.all(value >= 0))
    if not value.args:
        return getattr(value, "lo", -1) >= 0
    op, args = value.op, [lower(arg) for arg in value.args]
    if op in (p.EXP, p.ABS, p.NDTR, p.EXPIT, p.COSH, p.INDICATOR):
        return True
    if not depth:
        return False
    if op is p.POWER:
        even = not isinstance(args[1], Expr) and bool(np.all(args[1] % 2 != 1))
        return even or never_negative(args[0], depth - 1)
    return op in (p.ADD, p.MULTIPLY, p.DIVIDE) and all(never_negative(arg, depth - 1) for arg in args)
