"""Interval arithmetic for the primitives that are not elementwise. Fields have a trailing axis of boxes."""

import math
from typing import Any

import numpy as np

from measurekit.expr import Expr, spans, structure
from measurekit.expr.spans import Span

_LARGEST_MASK = 1 << 20


def structural_span(at: Expr, args: list[Span]) -> Span:
    args = [_filled(span, arg.shape) for span, arg in zip(args, at.args, strict=True)]
    if at.op in (structure.GATHER, structure.JOIN):
        return Span(*[at.op.function(at, *fields) for fields in zip(*args, strict=True)])
    if at.op in (structure.REDUCE, structure.ACCUMULATE):
        return _folded(at.attr, at.op.name, args[0])
    if at.op is structure.TAKE:
        return _taken(*args)
    if structure.is_tall_product(at) and _is_anything(at, args[1]):
        return spans.between(-math.inf, math.inf, 0, args[1].flaw.max(axis=(0, 1)))
    if at.op is structure.MATMUL:
        left = Span(*[field[..., :, None, :, :] for field in args[0]])
        right = Span(*[np.swapaxes(field, -2, -3)[..., None, :, :, :] for field in args[1]])
        terms = spans.multiply(left, right)._replace(flaw=np.maximum(left.flaw, right.flaw))
        return _folded(np.add, "reduce", terms)
    return spans.UNKNOWN


def _is_anything(product: Expr, vector: Span) -> bool:
    """Whether each row of `X @ beta` takes every value, which needs no product of ranges to tell."""
    is_free = np.all((vector.lo == -math.inf) & (vector.hi == math.inf))
    matrix = product.args[0]
    return bool(
        is_free and not matrix.variables and np.isfinite(matrix.attr).all() and matrix.attr.any(axis=1).all()
    )


def _filled(span: Span, shape: tuple[int, ...]) -> Span:
    return Span(*np.broadcast_arrays(*span, np.empty((*shape, 1), bool))[:-1])


def _folded(ufunc: np.ufunc, method: str, x: Span) -> Span:
    def fold(operation: np.ufunc, field: Any) -> Any:
        return getattr(operation, method)(field, axis=-2)

    if ufunc in (np.logical_and, np.logical_or):
        return spans.truth(fold(ufunc, x.lo > 0), ~fold(ufunc, x.hi > 0))
    flaw = fold(np.maximum, x.flaw)
    if ufunc is np.multiply:
        most = fold(ufunc, spans.absolute(x).hi)
        lo = np.where(fold(np.logical_and, x.lo >= 0), np.fmax(fold(ufunc, x.lo), 0.0), -most)
        return spans.between(lo, most, fold(ufunc, x.sign), flaw)
    if ufunc not in (np.add, np.maximum, np.minimum, np.logaddexp):
        return spans.UNKNOWN
    least, most = fold(np.minimum, x.sign), fold(np.maximum, x.sign)
    sign = 0 if ufunc is np.logaddexp else least * (least == most)
    return spans.between(fold(ufunc, x.lo), fold(ufunc, x.hi), sign, flaw)


def _taken(table: Span, index: Span) -> Span:
    count = len(table.lo)
    first, last = (np.floor(np.clip(end, 0, count - 1)) for end in (index.lo, index.hi))
    is_one_run = first.size == 1 and bool(first <= last)
    if is_one_run:
        table = Span(*[field[int(first.item()) : int(last.item()) + 1] for field in table])
    flaw = np.maximum(np.minimum(table.flaw.max(axis=0), spans.MAY_BE_UNDEFINED), first < last)
    least = table.sign.min(axis=0)
    sign = least * (least == table.sign.max(axis=0))
    if is_one_run or count * first.size > _LARGEST_MASK:
        return spans.between(table.lo.min(axis=0), table.hi.max(axis=0), sign, flaw)
    rows = np.arange(count)[:, None]
    reached = (first[..., None, :] <= rows) & (rows <= last[..., None, :])
    lo, hi = np.where(reached, table.lo, math.inf), np.where(reached, table.hi, -math.inf)
    return spans.between(lo.min(axis=-2), hi.max(axis=-2), sign, flaw)
