"""Call users' functions on the outputs of a part."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from measurekit.errors import UntraceableError
from measurekit.expr import call_traced, lift
from measurekit.expr.symbols import leaf
from measurekit.measures.arguments import read_set
from measurekit.measures.measure import Measure
from measurekit.pieces.user_function import UserFunction
from measurekit.symbolic.laws import entries, frozen, thawed
from measurekit.symbolic.parts import POINT, Part
from measurekit.symbolic.tidying import nested
from measurekit.symbolic.translation import to_sympy
from measurekit.symbolic.vocabulary import indicator


def traced(value: Any) -> Any:
    """What a user's function sees in place of a SymPy expression."""
    if isinstance(value, sp.NDimArray):
        return lift(thawed(value))
    return leaf(value) if isinstance(value, sp.Basic) else value


def _by_value(value: Any) -> Any:
    if isinstance(value, sp.Basic) and value.is_number:
        return int(value) if value.is_Integer else float(value)
    return traced(value)


@nested()
def called_with(function: Callable[..., Any], values: Mapping[Any, Any]) -> Any:
    def call(read: Callable[[Any], Any]) -> Any:
        if POINT in values:
            return call_traced(function, read(values[POINT]))
        return call_traced(function, **{name: read(value) for name, value in values.items()})

    try:
        return call(traced)
    except UntraceableError:
        return call(_by_value)


def called(function: Callable[..., Any], part: Part) -> Any:
    """A measure, a label, an expression, or a dict of them."""
    names = [POINT] if POINT in part.outputs else UserFunction(function).names_among(list(part.outputs))
    return read(called_with(UserFunction(function).function, {name: part.outputs[name] for name in names}))


def read(result: Any) -> Any:
    if isinstance(result, Mapping):
        return {name: read(each) for name, each in result.items()}
    if isinstance(result, Measure | str | sp.logic.boolalg.BooleanFunction | sp.Rel):
        return result
    return frozen(to_sympy(np.stack(result) if isinstance(result, tuple) else result))


def _is_truth(value: Any) -> bool:
    return isinstance(value, sp.logic.boolalg.Boolean) and not isinstance(value, sp.Expr)


def number(value: Any) -> Any:
    if isinstance(value, str | dict | Measure):
        raise TypeError(f"The function must give a number, not {value!r:.80}.")
    return indicator(value) if _is_truth(value) else value


def point(value: Any) -> Any:
    return indicator(value) if _is_truth(value) else value


def holds(event: Any, part: Part) -> Any:
    """The condition under which the part's point lies in a set, or satisfies a predicate."""
    if callable(event):
        result = called(event, part)
    elif POINT not in part.outputs:
        raise TypeError("A Joint's events are predicates of its names, such as lambda x, y: x < y.")
    elif isinstance(value := part.outputs[POINT], sp.Basic):
        result = read(read_set(event).holds(traced(value)))
    else:
        return sp.S(value in read_set(event))
    return sp.And(*[each if _is_truth(each) else sp.Ne(each, 0) for each in entries(result)])
