"""Evaluate on a grid, where neighbouring points differ only in the last variable."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from measurekit.expr.node import Expr, Value, Variable
from measurekit.expr.program import Program
from measurekit.expr.rewrite import rewrite, walk

_DEAR = 2000
"""Entries for each point, from which looking for repeats costs next to nothing."""


def cheapest(value: Value, variables: Sequence[Variable]) -> Variable | None:
    """The variable that nearly all the work of a dear `value` does not depend on, if there is one."""
    nodes = [each for each in walk(value) if each.args]
    if len(variables) < 2 or (whole := sum(each.size for each in nodes)) < _DEAR:
        return None
    work = {v: sum(each.size for each in nodes if v in each.variables) for v in variables}
    variable = min(variables, key=work.__getitem__)
    is_scalar = not any(arg.shape for arg in _shared(value, variable))
    return variable if is_scalar and 0 < 4 * work[variable] < whole else None


def _shared(value: Value, last: Variable) -> list[Expr]:
    """The largest parts that do not depend on `last`."""
    args = [arg for each in walk(value) if last in each.variables for arg in each.args]
    return list(dict.fromkeys(arg for arg in args if arg.variables and last not in arg.variables))


class Staged:
    """As `Program([value], inputs)`, for scalar inputs of which the last is the `cheapest`."""

    def __init__(self, value: Value, inputs: Sequence[Variable]) -> None:
        *leading, last = inputs
        shared = {each: Variable("shared") for each in _shared(value, last)}
        spelt = {each: new > 0 if each.op.boolean else new for each, new in shared.items()}
        self._early = Program(list(shared), leading)
        self._late = Program([rewrite(value, lambda old, args: spelt.get(old))], [*shared.values(), last])

    def first(self, *values: Any) -> np.ndarray:
        *leading, last = np.broadcast_arrays(*values)
        leading = [each.ravel() for each in leading]
        is_new = np.ones(last.size, bool)
        is_new[1:] = np.logical_or.reduce([each[1:] != each[:-1] for each in leading])
        runs = np.cumsum(is_new) - 1
        shared = self._early(*[each[is_new] for each in leading])
        return self._late.first(*[each[runs] for each in shared], last.ravel()).reshape(last.shape)
