"""Traced NumPy expressions: build, evaluate, differentiate and print."""

from measurekit.expr import array_functions as _array_functions  # noqa: F401  (fills the tracer's NumPy tables)
from measurekit.expr.derivative import derivative
from measurekit.expr.forms import expand_stable, implicit, log_of, stable, twin
from measurekit.expr.node import (
    Expr,
    Primitive,
    ShapeError,
    Value,
    Variable,
    is_traced,
    lift,
    lower,
    shape_of,
    variables_of,
)
from measurekit.expr.printing import show, show_function
from measurekit.expr.program import Program
from measurekit.expr.rewrite import assembled, elements, rewrite, substitute, walk
from measurekit.expr.tracing import argument_names, as_value, call_traced

__all__ = [
    "Expr",
    "Primitive",
    "Program",
    "ShapeError",
    "Value",
    "Variable",
    "argument_names",
    "as_value",
    "assembled",
    "call_traced",
    "derivative",
    "elements",
    "expand_stable",
    "implicit",
    "is_traced",
    "lift",
    "log_of",
    "lower",
    "rewrite",
    "shape_of",
    "show",
    "show_function",
    "stable",
    "substitute",
    "twin",
    "variables_of",
    "walk",
]
