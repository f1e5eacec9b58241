"""Evaluate expressions at many points at once."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from measurekit.expr import primitives as p
from measurekit.expr import structure
from measurekit.expr.long_sums import MANY_ROWS, with_short_sums
from measurekit.expr.node import CONSTANT, Expr, Value, Variable, lift, topological

_BLOCK_ENTRIES = 1 << 15  # temporaries of this size stay in the cache
_SHORTEST_BLOCK = 16  # below this NumPy's inner loop is faster along the rows, one point at a time
# Ranges count on these being correctly rounded, which `np.power` is not in early NumPy 2.
_QUICK_POWERS = {2.0: np.square, 0.5: np.sqrt, -1.0: np.reciprocal}


def call_of(node: Expr) -> tuple[Any, tuple[Expr, ...]]:
    """The function that computes a node, and its arguments."""
    is_fixed_power = node.op is p.POWER and node.args[1].op is CONSTANT and not node.args[1].shape
    if is_fixed_power and (quick := _QUICK_POWERS.get(float(node.args[1].attr))):
        return quick, node.args[:1]
    return node.op.function, node.args


class Program:
    """`Program(outputs, inputs)(*values)` gives a list with one array for each output.

    A value has its variable's shape after any leading axes of points, which broadcast and lead the results.
    """

    def __init__(self, outputs: Sequence[Value], inputs: Sequence[Variable]) -> None:
        self.outputs, self.inputs = [lift(output) for output in outputs], list(inputs)
        roots, nodes = self.outputs, topological([*self.outputs, *self.inputs])
        if (largest := _largest(nodes)) >= MANY_ROWS:
            roots = [lift(with_short_sums(each, Program)) for each in roots]
            largest = _largest(nodes := topological([*roots, *self.inputs]))
        slot = {each: i for i, each in enumerate(nodes)}
        last_use = {arg: each for each in nodes for arg in each.args}
        last_use |= {output: output for output in roots}
        self._start: list[Any] = [None] * len(nodes)
        self._steps = []
        for each in nodes:
            if each.op is CONSTANT:
                self._start[slot[each]] = each.attr[..., None] if each.shape else each.attr
            elif each.args:
                function, args = call_of(each)
                if not each.op.elementwise:
                    function = structure.reshaped if structure.is_reshape(each) else function
                    function = functools.partial(function, each)
                spent = {slot[arg] for arg in each.args if last_use[arg] is each}
                self._steps.append((slot[each], function, _picking([slot[arg] for arg in args]), spent))
        self._input_slots = [slot[each] for each in self.inputs]
        self._output_slots = [slot[each] for each in roots]
        self._is_on_numbers = len(self.inputs) == 1 and not (self.inputs[0].shape or roots and roots[0].shape)
        block = _BLOCK_ENTRIES // largest
        self._block = max(block, 1) if block >= _SHORTEST_BLOCK or all(map(_runs_along_rows, nodes)) else 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.outputs, self.inputs)

    def __call__(self, *values: Any) -> list[np.ndarray]:
        arrays = [np.asarray(value, dtype=float) for value in values]
        leading = [a.shape[: a.ndim - v.ndim] for a, v in zip(arrays, self.inputs, strict=True)]
        points = np.broadcast_shapes(*leading) if len(leading) != 1 else leading[0]
        count = math.prod(points)
        columns = [_points_last(a, points, v) for a, v in zip(arrays, self.inputs, strict=True)]
        results: list[np.ndarray] = []
        for start in range(0, max(count, 1), self._block):
            block = slice(start, start + self._block)
            parts = self.run([column[..., block] if column.shape[-1] > 1 else column for column in columns])
            if not results:
                results = [
                    np.empty((*output.shape, count), np.result_type(part))
                    for output, part in zip(self.outputs, parts, strict=True)
                ]
            for result, part in zip(results, parts, strict=True):
                result[..., block] = part
        return [
            (np.moveaxis(result, -1, 0) if output.shape else result).reshape(points + output.shape)
            for output, result in zip(self.outputs, results, strict=True)
        ]

    def first(self, *values: Any) -> np.ndarray:
        """The first output alone."""
        if not self._is_on_numbers or (x := np.asarray(values[0], dtype=float)).size > self._block:
            return self(*values)[0]
        part = self.run([x.reshape(-1)])[0]
        result = np.empty(x.size, np.result_type(part))
        result[:] = part
        return result.reshape(x.shape)

    def run(self, columns: list[np.ndarray]) -> list[Any]:
        """One block, with the points along the last axis of each input and output."""
        slots = self._start.copy()
        for place, column in zip(self._input_slots, columns, strict=True):
            slots[place] = column
        for place, function, pick, spent in self._steps:
            slots[place] = function(*pick(slots))
            for arg in spent:
                slots[arg] = None
        return [slots[place] for place in self._output_slots]


def _picking(places: list[int]) -> Any:
    """What takes these items of a list, as a sequence even if there is one."""
    return operator.itemgetter(*places if len(places) > 1 else [slice(places[0], places[0] + 1)])


def _largest(nodes: list[Expr]) -> int:
    return max([each.size for each in nodes if each.args and each.shape] + [1])


def _runs_along_rows(node: Expr) -> bool:
    """False for a step that lays out many rows with the points side by side in memory."""
    if node.size * _SHORTEST_BLOCK <= _BLOCK_ENTRIES or not node.variables or structure.is_tall_product(node):
        return True
    keeps_layout = node.op.elementwise or structure.is_reshape(node)
    return keeps_layout and any(arg.variables and arg.size == node.size for arg in node.args)


def _points_last(array: np.ndarray, points: tuple[int, ...], variable: Variable) -> np.ndarray:
    if array.size == variable.size:
        return array.reshape(*variable.shape, 1)
    if array.shape != points + variable.shape:
        array = np.broadcast_to(array, points + variable.shape)
    return np.moveaxis(array.reshape(-1, *variable.shape), 0, -1) if variable.shape else array.reshape(-1)
