"""A traced function of one number, with its batched and traced parts drawn out as parameters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from measurekit._threads import cached_property
from measurekit.errors import UnsupportedError
from measurekit.expr import (
    Expr,
    Program,
    Value,
    Variable,
    elements,
    implicit,
    is_traced,
    lift,
    substitute,
    walk,
)
from measurekit.expr.node import topological
from measurekit.expr.rewrite import rebuild


@dataclass(frozen=True, eq=False)
class Formula:
    """The scalar `body` of `variable` and `slots`. It serves as the law of a piece with no closed forms."""

    variable: Variable
    slots: tuple[Variable, ...]
    body: Value

    @staticmethod
    def of(value: Value, variable: Variable) -> tuple[Formula, tuple[Value, ...]]:
        """The formula, and the values of its slots that give `value` back."""
        root = lift(value)
        slots: dict[Expr, Variable] = {}

        def slot(part: Value) -> Value:
            return slots.setdefault(part, Variable("parameter")) if is_traced(part) else part

        def depends(node: Expr) -> bool:
            return variable in node.variables

        # An array reached through elementwise steps alone is a batch; one under a reduction is not.
        batched = set(
            topological([root], lambda node: depends(node) and node.op.elementwise and bool(node.shape))
        )
        done: dict[tuple[Expr, bool], Value] = {}
        for node in topological([root], depends):
            for as_batch in {False, bool(node.shape) and node in batched}:
                if node is variable or not (node.variables or as_batch):
                    new: Value = node
                elif not depends(node):
                    whole = as_batch or not node.shape
                    new = (
                        slot(node)
                        if whole
                        else np.reshape(np.stack([slot(e) for e in elements(node)]), node.shape)
                    )
                elif as_batch and not node.op.elementwise:
                    raise UnsupportedError("The function must give one number for each point, not a vector.")
                else:
                    new = rebuild(node, [done[arg, as_batch and bool(arg.shape)] for arg in node.args])
                done[node, as_batch] = new
        body = lift(done[root, bool(root.shape)])
        used = {part: each for part, each in slots.items() if each in body.variables}
        parameters = tuple(part if part.variables else part.attr for part in used)
        return Formula(variable, tuple(used.values()), body), parameters

    @cached_property
    def _program(self) -> Program:
        return Program([self.body], [self.variable, *self.slots])

    def at(self, x: Value, *parameters: Value) -> Value:
        values = x, *parameters
        if not is_traced(*values):
            return self._program.first(*values)
        if any(np.shape(each) for each in values) and not all(
            node.op.elementwise for node in walk(self.body)
        ):
            return implicit("formula", self._program.first, *values)
        return substitute(self.body, dict(zip((self.variable, *self.slots), values, strict=True)))

    log_density = at
