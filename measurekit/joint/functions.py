"""A user's function of a `Joint`'s names, as an expression and as text."""

from collections.abc import Callable
from typing import Any

from measurekit.expr import Variable, show_function
from measurekit.pieces.piece import Shape
from measurekit.pieces.requirements import collecting
from measurekit.pieces.user_function import UserFunction


def text_of(function: Callable[..., Any], shapes: dict[str, Shape]) -> str:
    variables, body = traced(function, shapes)
    if body is None:
        return f"lambda {', '.join(each.name for each in variables)}: ..."
    return show_function(variables, body)


def traced(function: Callable[..., Any], shapes: dict[str, Shape]) -> tuple[list[Variable], Any]:
    """Its arguments, and its result if it can be traced."""
    variables = [Variable(name, shapes[name]) for name in UserFunction(function).names_among(list(shapes))]
    try:
        with collecting():
            return variables, function(**{each.name: each for each in variables})
    except Exception:  # A function of values that are passed by value may fail on a tracer in any way.
        return variables, None
