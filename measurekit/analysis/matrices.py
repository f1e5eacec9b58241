"""Quadratic forms, traces and determinants of a traced matrix: one spelling, and how to read it back."""

from typing import NamedTuple

import numpy as np

from measurekit.expr import Expr, Value, is_traced, lower, walk
from measurekit.expr import primitives as p
from measurekit.expr.structure import GATHER, MATRIX, REDUCE
from measurekit.sets.factors import applied
from measurekit.sets.surfaces import is_definite


class Power(NamedTuple):
    """The matrix `factor * base ** sign`."""

    base: Expr
    factor: float
    sign: int


def form(offset: Value, matrix: Value) -> Value:
    """`offset @ inv(matrix) @ offset`."""
    return np.sum(offset * applied(np.linalg.inv(matrix), offset), axis=-1)


def trace(first: Value, second: Value) -> Value:
    """Of the product of two symmetric matrices."""
    return np.sum(first * second, axis=(-2, -1))


def _is_inverse(node: Value) -> bool:
    return node.op is MATRIX and node.ndim == 2 and node is np.linalg.inv(node.args[0])


def _summed_product(node: Expr) -> list[Value]:
    if node.op is not REDUCE or node.shape:
        return []
    inner = node.args[0].args[0] if node.args[0].op is GATHER else node.args[0]
    return [lower(each) for each in inner.args] if inner.op is p.MULTIPLY else []


def form_parts(node: Expr) -> tuple[Value, Value] | None:
    """The offset and the matrix. Nodes are interned, so building the form again confirms a guess."""
    offsets = [each for each in _summed_product(node) if np.ndim(each) == 1]
    for inverse in filter(_is_inverse, walk(*offsets)):
        for offset in offsets:
            if inverse.shape[0] == offset.shape[0] and form(offset, inverse.args[0]) is node:
                return offset, inverse.args[0]
    return None


def trace_parts(node: Expr) -> tuple[Expr, np.ndarray] | None:
    """The traced matrix and the known one."""
    parts = _summed_product(node)
    if not parts or np.shape(parts[0]) != np.shape(parts[1]) or np.ndim(parts[0]) != 2:
        return None
    if all(map(is_traced, parts)) or trace(*parts) is not node:
        return None
    traced, known = parts if is_traced(parts[0]) else parts[::-1]
    return traced, known / 2 + known.T / 2


def determinant_part(node: Value) -> Expr | None:
    """The matrix of which `node` is the log-determinant."""
    if node.op is p.LOG and node.args[0].op is MATRIX:
        matrix = node.args[0].args[0]
        return matrix if node.args[0] is np.linalg.det(matrix) else None
    is_found = node.op is MATRIX and not node.shape and node is np.linalg.slogdet(node.args[0])[1]
    return node.args[0] if is_found else None


def power_of(matrix: Expr) -> Power:
    if _is_inverse(matrix):
        base, factor, sign = power_of(matrix.args[0])
        return Power(base, 1 / factor, -sign)
    if matrix.op in (p.MULTIPLY, p.DIVIDE):
        args = [lower(each) for each in matrix.args]
        inner, number = args[::-1] if matrix.op is p.MULTIPLY and is_traced(args[1]) else args
        if not is_traced(number) and not np.ndim(number) and number > 0:
            base, factor, sign = power_of(inner)
            return Power(base, factor * number if matrix.op is p.MULTIPLY else factor / number, sign)
    return Power(matrix, 1.0, 1)


def as_multiple(matrix: Value) -> tuple[Value, np.ndarray] | None:
    """A traced number and a known matrix, where `matrix` is their product."""
    if not is_traced(matrix):
        return (1.0, matrix) if np.ndim(matrix) == 2 else None
    if _is_inverse(matrix) and (inner := as_multiple(matrix.args[0])) and is_definite(inner[1]):
        return 1 / inner[0], np.linalg.inv(inner[1])
    if matrix.op not in (p.MULTIPLY, p.DIVIDE):
        return None
    first, second = map(lower, matrix.args)
    if matrix.op is p.MULTIPLY and not np.ndim(first):
        first, second = second, first
    inner = None if np.ndim(second) else as_multiple(first)
    return inner and (matrix.op(inner[0], second), inner[1])
