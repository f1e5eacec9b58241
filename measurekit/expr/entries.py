"""Some entries of a long traced array without the others, and sums that take equal entries once."""

import math
from collections.abc import Iterator

import numpy as np

from measurekit.expr import structure
from measurekit.expr.node import CONSTANT, Expr, Value, lift, lower, topological

_FEWEST_MERGED = 257
_LARGEST_CODE = 1 << 31


def entries_at(array: Expr, index: np.ndarray) -> Value:
    """Its entries at flat places, picked before the steps that make them."""
    done: dict[Expr, Value] = {}
    for node, places in _steps(array, index):
        if places is not None:
            done[node] = _picked(node, places)
        else:
            done[node] = Expr.apply(node.op, *[done[arg] for arg in node.args]) if node.shape else node
    return lower(done[array])


def _steps(array: Expr, index: np.ndarray) -> Iterator[tuple[Expr, np.ndarray | None]]:
    """The elementwise steps that end in `array`. Each array that they start from has the places read."""

    def opens(node: Expr) -> bool:
        return node.shape == array.shape and node.op.elementwise and bool(node.args)

    for node in topological([array], opens):
        if opens(node) or not node.shape:
            yield node, None
        elif node.shape == array.shape:
            yield node, index
        else:
            yield node, np.broadcast_to(structure.places(node.shape), array.shape).ravel()[index]


def _design(node: Expr) -> np.ndarray | None:
    """The matrix of `X @ beta`."""
    is_linear = node.op is structure.MATMUL and node.shape[1:] == (1,) and node.args[0].op is CONSTANT
    return node.args[0].attr if is_linear else None


def _picked(node: Expr, index: np.ndarray) -> Value:
    if node.op is structure.GATHER and index.size <= node.args[0].size:
        return entries_at(node.args[0], node.attr.ravel()[index])
    if (matrix := _design(node)) is not None and index.size < node.size:
        return np.reshape(structure.matmul(lift(matrix[index.ravel()]), node.args[1]), index.shape)
    return structure.gather(node, index)


def _keys(array: Expr, index: np.ndarray) -> Iterator[np.ndarray]:
    """Entries that agree in all of these are the same function of the variables."""
    for node, places in _steps(array, index):
        if places is None:
            continue
        if node.op is CONSTANT:
            yield np.unique(node.attr.ravel()[places], return_inverse=True)[1]
        elif node.op is structure.GATHER:
            yield from _keys(node.args[0], node.attr.ravel()[places])
        elif (matrix := _design(node)) is not None:
            yield from (np.unique(column[places], return_inverse=True)[1] for column in matrix.T)
        else:
            yield places


def _cells(array: Expr, index: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The first of each lot of equal entries, and each entry's lot. None for more than `most` lots."""
    codes = np.zeros(len(index), np.int64)
    for key in _keys(array, index):
        codes = codes * (key.max() + 1) + key
        if key.max() >= most and len(np.unique(key)) > most:
            return None
        if codes.max() >= _LARGEST_CODE:
            codes = np.unique(codes, return_inverse=True)[1]
    _, firsts, cells = np.unique(codes, return_index=True, return_inverse=True)
    return (firsts, cells) if len(firsts) <= most else None


def some_places(size: int, count: int) -> np.ndarray:
    """In order, and always the same. Evenly spaced ones would fall in step with a design's pattern."""
    return np.sort(np.random.default_rng(0).choice(size, count, replace=False))


def merged(terms: Value, weights: np.ndarray) -> tuple[Value, np.ndarray]:
    """A vector and weights with the same weighted sum. Equal entries become one, if that halves them."""
    size = len(weights)
    if size < _FEWEST_MERGED or not isinstance(terms, Expr) or terms.shape != weights.shape:
        return terms, weights
    # If half the entries repeat others, a sample of this size holds sixteen equal pairs or more.
    sample = some_places(size, 8 * math.isqrt(size))
    if not _cells(terms, sample, len(sample) - 3) or not (found := _cells(terms, np.arange(size), size // 2)):
        return terms, weights
    firsts, cells = found
    order = np.argsort(firsts)
    return entries_at(terms, firsts[order]), np.bincount(cells, weights)[order]
