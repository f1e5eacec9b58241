"""Expressions and arrays as Python text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from measurekit.expr import primitives as p
from measurekit.expr import structure
from measurekit.expr.node import CONSTANT, Expr, Value, Variable, topological

_LONGEST_TEXT = 400
_LONGEST_LIST = 24
_ATOM = 10
_INFIX = {
    p.LESS: ("<", 1),
    p.LESS_EQUAL: ("<=", 1),
    p.EQUAL: ("==", 1),
    p.OR: ("|", 2),
    p.AND: ("&", 3),
    p.ADD: ("+", 4),
    p.SUBTRACT: ("-", 4),
    p.MULTIPLY: ("*", 5),
    p.DIVIDE: ("/", 5),
    structure.MATMUL: ("@", 5),
    p.POWER: ("**", 7),
}
_PREFIX = {p.NEGATIVE: "-", p.NOT: "~"}


def show(value: Any) -> str:
    """A number, array, label or expression as it would be typed, shortened with ... where long."""
    if isinstance(value, (float, np.floating)):
        return repr(float(value) + 0.0).removesuffix(".0")
    if isinstance(value, Expr):
        texts: dict[Expr, tuple[str, int]] = {}
        for each in topological([value]):
            text, binding = _spell(each, [texts[arg] for arg in each.args])
            texts[each] = (text, binding) if len(text) <= _LONGEST_TEXT else ("...", _ATOM)
        return texts[value][0]
    if isinstance(value, (np.ndarray, list)):
        if isinstance(value, np.ndarray) and not value.ndim:
            return show(value.item())
        entries = value if len(value) <= _LONGEST_LIST else [*value[:3], ..., *value[-3:]]
        return "[" + ", ".join(["..." if entry is ... else show(entry) for entry in entries]) + "]"
    return repr(value.item() if isinstance(value, np.generic) else value)


def show_function(arguments: Sequence[Variable], body: Value) -> str:
    return f"lambda {', '.join(each.name for each in arguments)}: {show(body)}"


def _spell(at: Expr, args: list[tuple[str, int]]) -> tuple[str, int]:
    def bound(place: int, binding: int) -> str:
        return args[place][0] if args[place][1] >= binding else f"({args[place][0]})"

    if isinstance(at, Variable):
        return at.name or str(at), _ATOM
    if at.op is CONSTANT:
        text = show(at.attr)
        return text, 6 if text.startswith("-") else _ATOM
    if at.op in _INFIX:
        symbol, binding = _INFIX[at.op]
        left = bound(0, binding + (at.op is p.POWER or binding == 1))
        return f"{left} {symbol} {bound(1, binding + 1)}", binding
    if at.op in _PREFIX:
        return _PREFIX[at.op] + bound(0, 6), 6
    if at.op is p.INDICATOR:
        return args[0]
    if at.op is structure.GATHER:
        return f"{bound(0, _ATOM)}[{_places(at.attr)}]", _ATOM
    if at.op is structure.TAKE:
        return f"np.choose({args[1][0]}, {args[0][0]})", _ATOM
    listed = ", ".join(text for text, _ in args)
    if at.op is structure.JOIN:
        return f"np.hstack([{listed}])", _ATOM
    if at.op in (structure.REDUCE, structure.ACCUMULATE):
        name = (
            "np.sum"
            if at.op is structure.REDUCE and at.attr is np.add
            else f"np.{at.attr.__name__}.{at.op.name}"
        )
        return f"{name}({listed}, axis=-1)", _ATOM
    name = at.attr.__name__ if at.op is structure.MATRIX else at.op.name
    return f"{'np.' if hasattr(np, name) else ''}{name}({listed})", _ATOM


def _places(index: np.ndarray) -> str:
    if index.ndim == 1 and index.size > 1 and np.all(np.diff(index) == 1):
        return f"{index[0] or ''}:{index[-1] + 1}"
    return show(index)
