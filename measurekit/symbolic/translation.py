"""Traced expressions as SymPy expressions."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from measurekit.errors import UnsupportedError
from measurekit.expr import Expr, Primitive, Value, Variable, expand_stable, lift, structure, walk
from measurekit.expr.primitives import BY_UFUNC
from measurekit.expr.symbols import Symbol, SymbolsFound, is_sympy
from measurekit.symbolic import vocabulary
from measurekit.symbolic.constants import exact

Names = Mapping[Any, Any]
"""The SymPy expression for each scalar variable."""

MOST_ENTRIES = 2000


_MATRIX_FORMS: dict[str, Callable[[Any], Any]] = {
    "inv": lambda matrix: matrix.adjugate() / matrix.det(),
    "det": lambda matrix: matrix.det(),
    "cholesky": lambda matrix: matrix.cholesky(hermitian=False),
    "_log_abs_determinant": lambda matrix: sp.log(sp.Abs(matrix.det())),
}


def to_sympy(value: Value, names: Names | None = None) -> Any:
    """One SymPy expression, or a NumPy array of them."""
    if is_sympy(value) and not value.is_Matrix:
        return value
    root = lift(expand_stable(lift(value)))
    done: dict[Expr, Any] = {}
    for node in walk(root):
        if node.size > MOST_ENTRIES:
            raise UnsupportedError(f"A symbolic answer takes arrays of up to {MOST_ENTRIES:,} numbers.")
        done[node] = _translated(node, [done[arg] for arg in node.args], names or {})
    return done[root]


def each_of(function: Callable[..., Any], *arrays: Any) -> Any:
    if not any(isinstance(each, np.ndarray) for each in arrays):
        return function(*arrays)
    return np.frompyfunc(function, len(arrays), 1)(*[np.asarray(each, object) for each in arrays])


def _constant(value: Any) -> Any:
    return (sp.true if value else sp.false) if isinstance(value, bool | np.bool_) else exact(float(value))


def _no_form(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"This rests on a numerical routine ({name}) that has no SymPy form. Ask with numbers, or build the "
        "measure from SymPy numbers, such as sympy.Integer(1), so that it stays symbolic throughout."
    )


def _translated(node: Expr, args: list[Any], names: Names) -> Any:
    if isinstance(node, Symbol):
        return node.expression
    if isinstance(node, Variable):
        if node not in names:
            raise SymbolsFound  # a numeric trace is running, and must be taken over as a whole
        return names[node]
    if not node.args:
        return each_of(_constant, node.attr[()])
    if not node.op.elementwise:
        return np.asarray(_structural(node, [np.asarray(arg, object) for arg in args]), object)[()]
    return each_of(_form_of(node.op), *args)


def _form_of(op: Primitive) -> Callable[..., Any]:
    if op.sympy is None:
        raise _no_form(op.name)
    return (
        getattr(vocabulary, op.sympy)
        if isinstance(op.sympy, str)
        else functools.partial(op.sympy, vocabulary)
    )


def _structural(node: Expr, args: list[np.ndarray]) -> Any:
    first = args[0]
    if node.op is structure.JOIN:
        return np.concatenate([each.ravel() for each in args])
    if node.op is structure.GATHER:
        return first.ravel()[node.attr]
    if node.op is structure.MATMUL:
        return first @ args[1]
    if node.op is structure.TAKE:
        return each_of(functools.partial(_chosen, list(first)), args[1])
    if node.op is structure.MATRIX and first.ndim == 2 and node.attr.__name__ in _MATRIX_FORMS:
        result = _MATRIX_FORMS[node.attr.__name__](sp.Matrix(first))
        return result.tolist() if node.shape else result
    if node.op in (structure.REDUCE, structure.ACCUMULATE):
        return getattr(np.frompyfunc(_form_of(BY_UFUNC[node.attr]), 2, 1), node.op.name)(first, axis=-1)
    raise _no_form(getattr(node.attr, "__name__", node.op.name))


def _chosen(table: list[Any], index: Any) -> Any:
    return sp.Piecewise(*[(each, index <= i) for i, each in enumerate(table[:-1])], (table[-1], True))
