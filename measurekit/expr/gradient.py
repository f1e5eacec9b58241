"""Reverse-mode gradients of a traced scalar, at many points at once."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from measurekit.expr import primitives as p
from measurekit.expr import structure
from measurekit.expr.derivative import _partials, _products_of_others
from measurekit.expr.long_sums import with_short_sums
from measurekit.expr.node import Expr, Value, Variable, lift, lower, topological
from measurekit.expr.packing import packed
from measurekit.expr.program import Program

_BLOCK_ENTRIES = 1 << 21  # the backward pass keeps every node's value
_FEWEST_PACKED = 16
_STEP = 6e-6  # balances rounding against curvature in a central difference

Pull = Callable[..., Any]
"""Takes a node's adjoint and some values from the forward pass, and gives what one argument receives."""


class Gradient:
    """`Gradient(value, variables)(points)` gives the value and its gradient.

    The last axis of `points`, and of the gradient, runs over the flattened entries of the variables.
    """

    def __init__(self, value: Value, variables: Sequence[Variable]) -> None:
        self.value, self.variables = lift(value), list(variables)
        if len(variables) >= _FEWEST_PACKED and not any(each.shape for each in variables):
            self.value, vector = packed(self.value, variables)
            self.variables = [vector]
        self._root = lift(with_short_sums(self.value, Program, only_quick=True))
        nodes = topological([self._root], lambda each: not each.op.boolean)
        needed: dict[Expr, int] = {self._root: 0}
        self._steps = []
        for each in reversed(nodes):
            if each.args and not each.op.boolean:
                pulls = [
                    (arg, pull, [needed.setdefault(lift(use), len(needed)) for use in uses])
                    for arg, pull, uses in (_elementwise(each) if each.op.elementwise else _structural(each))
                ]
                self._steps.append((each, pulls))
        self._forward = Program(list(needed), self.variables)
        self._block = max(_BLOCK_ENTRIES // sum(each.size for each in needed), 1)
        ends = np.cumsum([each.size for each in self.variables]).tolist()
        self._parts = [
            (slice(end - each.size, end), each.shape) for each, end in zip(self.variables, ends, strict=True)
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return Gradient, (self.value, self.variables)

    def __call__(self, points: Any) -> tuple[np.ndarray, np.ndarray]:
        points = np.asarray(points, dtype=float)
        rows = points.reshape(-1, points.shape[-1])
        values, gradients = np.empty(len(rows)), np.empty(rows.shape)
        with np.errstate(all="ignore"):
            for start in range(0, len(rows), self._block):
                block = slice(start, start + self._block)
                values[block], gradients[block] = self._run(np.ascontiguousarray(rows[block].T))
        return values.reshape(points.shape[:-1]), gradients.reshape(points.shape)

    def _run(self, columns: np.ndarray) -> tuple[Any, np.ndarray]:
        count = columns.shape[1]
        known = self._forward.run([columns[part].reshape(*shape, count) for part, shape in self._parts])
        adjoints: dict[Expr, np.ndarray] = {self._root: np.ones(count)}
        for each, pulls in self._steps:
            if (adjoint := adjoints.pop(each, None)) is not None:
                for arg, pull, uses in pulls:
                    share = _summed_to(pull(adjoint, *[known[use] for use in uses]), arg.shape)
                    adjoints[arg] = adjoints[arg] + share if arg in adjoints else share
        rows = [
            adjoints[each].reshape(-1, count) if each in adjoints else np.zeros((each.size, count))
            for each in self.variables
        ]
        return known[0], np.concatenate(rows).T


def _summed_to(share: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undo broadcasting."""
    if share.shape[:-1] == shape:
        return share
    share = share.sum(axis=tuple(range(share.ndim - 1 - len(shape))))
    return share.sum(axis=tuple(i for i, length in enumerate(shape) if length == 1), keepdims=True)


def _times(adjoint: np.ndarray, partial: Any) -> np.ndarray:
    """A branch that is not taken has adjoint 0, and may have any partial, NaN included."""
    product = adjoint * partial
    return np.where(adjoint == 0, 0.0, product) if np.isnan(product).any() else product


def _passed(adjoint: np.ndarray) -> np.ndarray:
    return adjoint


def _chosen(adjoint: np.ndarray, test: Any) -> np.ndarray:
    return np.where(test, adjoint, 0.0)


def _by_difference(function: Any, place: int, adjoint: np.ndarray, *args: Any) -> np.ndarray:
    x = args[place]
    step = _STEP * np.where(x == 0, 1.0, np.maximum(np.abs(x), 1e-3))
    above, below = (function(*args[:place], x + h, *args[place + 1 :]) for h in (step, -step))
    return _times(adjoint, (above - below) / (2 * step))


def _elementwise(at: Expr) -> list[tuple[Expr, Pull, list[Value]]]:
    args = [lower(arg) for arg in at.args]
    moving = [(place, arg) for place, arg in enumerate(at.args) if arg.variables and not arg.op.boolean]
    if at.op is p.WHERE:
        return [(arg, _chosen, [args[0] if i == 1 else np.logical_not(args[0])]) for i, arg in moving if i]
    if at.op in (p.MAXIMUM, p.MINIMUM):
        first = args[0] >= args[1] if at.op is p.MAXIMUM else args[0] < args[1]
        return [(arg, _chosen, [np.logical_not(first) if i else first]) for i, arg in moving]
    partials = _partials(at, args)
    if partials is None:
        return [(arg, functools.partial(_by_difference, at.op.function, i), args) for i, arg in moving]
    pulls: list[tuple[Expr, Pull, list[Value]]] = []
    for place, arg in moving:
        if type(partials[place]) is not float or partials[place] not in (0.0, 1.0):
            pulls.append((arg, _times, [partials[place]]))
        elif partials[place]:
            pulls.append((arg, _passed, []))
    return pulls


def _structural(at: Expr) -> list[tuple[Expr, Pull, list[Value]]]:
    source = at.args[0]
    pulls: list[tuple[Expr, Pull, list[Value]]]
    if at.op is structure.JOIN:
        starts = zip(at.args, at.attr, strict=True)
        pulls = [(arg, functools.partial(_part, start, arg), []) for arg, start in starts]
    elif at.op is structure.GATHER:
        pull = (
            functools.partial(_part, 0)
            if structure.is_reshape(at)
            else functools.partial(_scattered, index=at.attr[..., None])
        )
        pulls = [(source, functools.partial(pull, source), [])]
    elif at.op is structure.TAKE:
        pulls = [(source, functools.partial(_taken, source), [at.args[1]])]
    elif at.op is structure.MATMUL:
        pulls = [(source, _left_factor, [at.args[1]]), (at.args[1], _right_factor, [source])]
    elif at.op is structure.REDUCE:
        pulls = [(source, functools.partial(_spread, source.shape), _shares(at))]
    elif at.op is structure.ACCUMULATE:
        pulls = [(source, functools.partial(_unwound, at.attr), [source, at])]
    else:
        pulls = [(source, functools.partial(_through_matrix, at), [source])]
    return [each for each in pulls if each[0].variables]


def _part(start: int, arg: Expr, adjoint: np.ndarray) -> np.ndarray:
    return adjoint.reshape(-1, adjoint.shape[-1])[start : start + arg.size].reshape(*arg.shape, -1)


def _scattered(source: Expr, adjoint: np.ndarray, index: np.ndarray) -> np.ndarray:
    count = adjoint.shape[-1]
    cells = index if count == 1 else index * count + np.arange(count)
    return np.bincount(cells.ravel(), adjoint.ravel(), source.size * count).reshape(*source.shape, count)


def _taken(source: Expr, adjoint: np.ndarray, index: Any) -> np.ndarray:
    rows = np.clip(np.asarray(index).astype(np.intp), 0, source.size - 1)
    return _scattered(source, adjoint, np.broadcast_to(rows, adjoint.shape))


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if left.shape[-1] == 1 and left.ndim == right.ndim == 3:
        return (left[..., 0] @ right.reshape(len(right), -1)).reshape(len(left), *right.shape[1:])
    return np.moveaxis(np.moveaxis(left, -1, -3) @ np.moveaxis(right, -1, -3), -3, -1)


def _left_factor(adjoint: np.ndarray, right: np.ndarray) -> np.ndarray:
    return _product(adjoint, np.swapaxes(right, -2, -3))


def _right_factor(adjoint: np.ndarray, left: np.ndarray) -> np.ndarray:
    return _product(np.swapaxes(left, -2, -3), adjoint)


def _shares(at: Expr) -> list[Value]:
    """The derivative of a reduction in each of its terms; nothing for a sum."""
    terms = at.args[0]
    if at.attr is np.add:
        return []
    if at.attr is np.multiply:
        return [_products_of_others(terms)]
    if at.attr is np.logaddexp:
        return [np.exp(terms - at[..., None])]
    reached = 1.0 * (terms == at[..., None])
    return [reached / np.sum(reached, axis=-1, keepdims=True)]


def _spread(shape: tuple[int, ...], adjoint: np.ndarray, shares: Any = None) -> np.ndarray:
    spread = np.broadcast_to(adjoint[..., None, :], (*shape, adjoint.shape[-1]))
    return spread if shares is None else _times(spread, shares)


def _unwound(ufunc: np.ufunc, adjoint: np.ndarray, terms: np.ndarray, running: np.ndarray) -> np.ndarray:
    """Through a running sum or product."""
    if ufunc is np.add:
        return np.flip(np.cumsum(np.flip(adjoint, -2), axis=-2), -2)
    shares = adjoint.copy()
    for i in range(adjoint.shape[-2] - 1, 0, -1):
        shares[..., i - 1, :] += _times(shares[..., i, :], terms[..., i, :])
        shares[..., i, :] = _times(shares[..., i, :], running[..., i - 1, :])
    return shares


def _through_matrix(at: Expr, adjoint: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """By differences, each entry on the scale of its row's and column's diagonal."""
    sizes = np.sqrt(np.abs(np.einsum("...iip->...ip", matrices)))
    sizes = np.maximum(sizes[..., :, None, :] * sizes[..., None, :, :], np.abs(matrices))
    steps = _STEP * np.where(sizes > 0, sizes, 1.0)
    shares = np.empty(matrices.shape)
    for i, j in np.ndindex(matrices.shape[-3:-1]):
        shift = np.zeros(matrices.shape)
        shift[..., i, j, :] = steps[..., i, j, :]
        change = _times(adjoint, at.op.function(at, matrices + shift) - at.op.function(at, matrices - shift))
        change = change.sum(axis=(-2, -3)) if change.ndim == matrices.ndim else change
        shares[..., i, j, :] = change / (2 * steps[..., i, j, :])
    return shares
