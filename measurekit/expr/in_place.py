"""Evaluate a short elementwise expression of one variable with no temporaries but a few reused ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from measurekit.expr import primitives as p
from measurekit.expr.node import Expr, Value, Variable, topological

_ARITHMETIC = (p.ADD, p.SUBTRACT, p.MULTIPLY, p.DIVIDE, p.NEGATIVE, p.ABS, p.MAXIMUM, p.MINIMUM)
_QUICK_POWERS = {2.0: np.square, 0.5: np.sqrt, -1.0: np.reciprocal}


def _call(node: Expr) -> tuple[Any, tuple[Expr, ...]]:
    if node.op is p.POWER and not node.args[1].variables and float(node.args[1].attr) in _QUICK_POWERS:
        return _QUICK_POWERS[float(node.args[1].attr)], node.args[:1]
    return node.op.function, node.args


class InPlace:
    """Register 0 is the input, 1 the output, and the rest scratch."""

    def __init__(self, value: Expr, variable: Variable) -> None:
        nodes = [node for node in topological([value]) if node.args]
        last_use = {arg: node for node in nodes for arg in node.args}
        register: dict[Expr, int] = {variable: 0}
        free, self._count = [1], 2
        self._steps = []
        for node in nodes:
            function, args = _call(node)
            free += {register[arg] for arg in args if arg.args and last_use[arg] is node}
            if not free:
                free, self._count = [self._count], self._count + 1
            free.sort(reverse=True)
            register[node] = 1 if node is value else free.pop()
            self._steps.append((function, [register.get(arg, arg.attr) for arg in args], register[node]))
        self.costly_steps = [n.op for n in nodes if n.op not in _ARITHMETIC and _call(n)[0] is n.op.function]

    @staticmethod
    def of(value: Value, variable: Variable) -> InPlace | None:
        """None unless every step is a ufunc from numbers to a number."""
        if not isinstance(value, Expr) or not value.args:
            return None
        steps = [node for node in topological([value]) if node.args]
        fits = all(isinstance(n.op.function, np.ufunc) and not (n.op.boolean or n.shape) for n in steps)
        return InPlace(value, variable) if fits else None

    def __call__(self, x: np.ndarray, out: np.ndarray) -> np.ndarray:
        registers = [x, out, *np.empty((self._count - 2, *x.shape))]
        for function, args, target in self._steps:
            function(
                *[registers[each] if type(each) is int else each for each in args], out=registers[target]
            )
        return out
