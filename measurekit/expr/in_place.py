"""Evaluate a short elementwise expression of one variable with no temporaries but a few reused ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from measurekit.expr import primitives as p
from measurekit.expr.node import Expr, Value, Variable, lift, topological
from measurekit.expr.program import Program, call_of

_ARITHMETIC = (p.ADD, p.SUBTRACT, p.MULTIPLY, p.DIVIDE, p.NEGATIVE, p.ABS, p.MAXIMUM, p.MINIMUM)


def _steps_of(value: Expr, variable: Variable) -> list[Expr]:
    def varies(node: Expr) -> bool:
        return variable in node.variables

    return [node for node in topological([value], varies) if node.args and varies(node)]


class InPlace:
    """Register 0 is the input, 1 the output, and the next ones scratch. The last ones hold the numbers."""

    def __init__(self, value: Expr, variable: Variable, parameters: Sequence[Variable] = ()) -> None:
        nodes = _steps_of(value, variable)
        last_use = {arg: node for node in nodes for arg in node.args}
        numbers = [arg for arg in last_use or [value] if variable not in arg.variables]
        register: dict[Expr, int] = {variable: 0} | {each: i - len(numbers) for i, each in enumerate(numbers)}
        free, self._count = [1], 2
        self._numbers = Program(numbers, parameters)
        self._steps = []
        for node in nodes:
            function, args = call_of(node)
            free += {register[arg] for arg in args if register[arg] > 0 and last_use[arg] is node}
            if not free:
                free, self._count = [self._count], self._count + 1
            free.sort(reverse=True)
            register[node] = 1 if node is value else free.pop()
            self._steps.append((function, [register[arg] for arg in args], register[node]))
        self.costly_steps = [
            n.op for n in nodes if n.op not in _ARITHMETIC and call_of(n)[0] is n.op.function
        ]
        self.takes_log = any(node.op is p.LOG and node.args[0] is variable for node in nodes)
        """Whether an input of 0 or less raises a floating-point flag."""

    @staticmethod
    def of(value: Value, variable: Variable, parameters: Sequence[Variable] = ()) -> InPlace | None:
        """None unless every step that depends on the variable is a ufunc from numbers to a number."""
        if value is None or value is variable:
            return None
        steps = _steps_of(value := lift(value), variable)
        fits = all(isinstance(n.op.function, np.ufunc) and not (n.op.boolean or n.shape) for n in steps)
        fits = fits and (not parameters or all(not each.shape for each in topological([value])))
        return InPlace(value, variable, parameters) if fits and not value.shape else None

    def given(self, *parameters: float) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """The function `(x, out)`, with all that depends on the parameters alone worked out."""
        values: list[Any] = [np.float64(each) for each in parameters]
        numbers = self._numbers.run(values)

        def run(x: np.ndarray, out: np.ndarray) -> np.ndarray:
            registers = [x, out, *np.empty((self._count - 2, *x.shape)), *numbers]
            for function, args, target in self._steps:
                function(*[registers[each] for each in args], out=registers[target])
            if not self._steps:
                out[...] = numbers[0]
            return out

        return run
