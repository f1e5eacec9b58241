"""One piece of a measure of several variables."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from measurekit._threads import cached_property
from measurekit.engines.simulation.draws import Effort
from measurekit.expr import Value, Variable, is_traced, substitute, variables_of
from measurekit.pieces.piece import Piece, Record
from measurekit.pieces.weight import ONE, Weight


class Conditional(NamedTuple):
    """The law of `point`, which is made of `variables`, given the other variables."""

    variables: tuple[Variable, ...]
    point: Value
    law: Piece
    support: tuple[Value, ...] = ()
    """For a vector, the chart's constraints that merely mark out the law's own carrier."""
    scale: Value = 1.0
    """What a draw from `law` is multiplied by."""


class Factor(NamedTuple):
    """A term of the log-density. Where it is known to be a conditional law's, that law comes with it."""

    log: Value
    conditional: Conditional | None = None

    def substituted(self, replacements: Mapping[Any, Value]) -> Factor:
        log = substitute(self.log, replacements)
        if self.conditional is None:
            return Factor(log)
        variables, point, law, support, _ = self.conditional
        renamed = tuple(replacements.get(each, each) for each in variables)
        # The law of a number can be cut to a narrower range later; that of a vector cannot.
        for new, old in zip(renamed, variables, strict=True):
            if not isinstance(new, Variable) or np.shape(point) and (new.lo, new.hi) != (old.lo, old.hi):
                return Factor(log)
        support = tuple(substitute(each, replacements) for each in support)
        return Factor(
            log,
            Conditional(
                renamed, substitute(point, replacements), law.substituted(dict(replacements)), support
            ),
        )


@dataclass(frozen=True, eq=False)
class Chart(Record):
    """The image under `outputs` of the density `weight * exp(sum of factors)`.

    The density is relative to Lebesgue measure, or counting for whole-number variables, on the variables'
    ranges where all `constraints` hold. An atom is an output with no variable in it.
    """

    variables: tuple[Variable, ...] = ()
    factors: tuple[Factor, ...] = ()
    constraints: tuple[Value, ...] = ()
    outputs: dict[Hashable, Value] = field(default_factory=dict)
    weight: Weight = ONE
    simplices: tuple[tuple[Variable, ...], ...] = ()
    """Groups of variables that add up to 1. The measure is Lebesgue on all but one of each group."""
    edges: tuple[Value, ...] = ()
    """Conditions that fail only on null sets, where a neighbouring chart gives the density."""
    effort: Effort | None = None
    """How any simulation of it is run, where that was asked for."""

    @property
    def log_density(self) -> Value:
        return functools.reduce(np.add, [factor.log for factor in self.factors], 0.0)

    @property
    def is_point(self) -> bool:
        """Whether it is its weight and outputs alone, and so leaves nothing to analyse."""
        return not (self.variables or self.factors or self.constraints or self.edges)

    @property
    def continuous(self) -> list[Variable]:
        return [each for each in self.variables if not each.integer]

    def own(self, *values: Value) -> list[Variable]:
        """Its variables that occur in `values`."""
        used = variables_of(*values)
        return [each for each in self.variables if each in used]

    def __mul__(self, other: Chart) -> Chart:
        return Chart(
            self.variables + other.variables,
            self.factors + other.factors,
            self.constraints + other.constraints,
            self.outputs | other.outputs,
            self.weight * other.weight,
            self.simplices + other.simplices,
            self.edges + other.edges,
            self.effort or other.effort,
        )

    def weighted(self, weight: Weight) -> Chart:
        return self.changed(weight=self.weight * weight)

    def times(self, *logs: Value, where: Iterable[Value] = ()) -> Chart:
        """With more factors and constraints."""
        return self.changed(
            factors=(*self.factors, *map(Factor, logs)), constraints=(*self.constraints, *where)
        )

    def with_outputs(self, outputs: Mapping[Any, Value]) -> Chart:
        chart = self.changed(outputs=dict(outputs))
        chart.__dict__["memory"] = self.memory
        return chart

    def substituted(self, replacements: Mapping[Any, Value]) -> Chart:
        """With variables replaced, and no Jacobian. A variable replaced by another gives it its place."""
        renamed = [replacements.get(each, each) for each in self.variables]
        return Chart(
            tuple(dict.fromkeys(each for each in renamed if isinstance(each, Variable))),
            tuple(factor.substituted(replacements) for factor in self.factors),
            tuple(substitute(each, replacements) for each in self.constraints),
            {name: substitute(value, replacements) for name, value in self.outputs.items()},
            self.weight.each(lambda part: substitute(part, replacements)),
            tuple(tuple(replacements.get(each, each) for each in group) for group in self.simplices),
            tuple(substitute(each, replacements) for each in self.edges),
            self.effort,
        )

    def refreshed(self) -> Chart:
        """A copy with variables of its own, so that it can be independent of the original."""
        new = {each: Variable(each.name, (), each.lo, each.hi, each.integer) for each in self.variables}
        return self.substituted(new)

    def solved(self, variable: Variable, value: Value) -> Chart:
        """With `variable` no longer free, but equal to `value`."""
        return self.solved_all({variable: value})

    def solved_all(self, values: Mapping[Variable, Value]) -> Chart:
        rest = tuple(each for each in self.variables if each not in values)
        unlinked = tuple(
            Factor(factor.log)
            if factor.conditional and not variables_of(factor.conditional.point).isdisjoint(values)
            else factor
            for factor in self.factors
        )
        return self.changed(variables=rest, factors=unlinked).substituted(values)

    def freed(self, variables: Iterable[Variable]) -> Chart:
        """With each simplex that holds one of `variables` spelt in all but one of its shares."""
        chart, wanted = self, set(variables)
        for group in self.simplices:
            if not wanted.isdisjoint(group):
                last = next((each for each in reversed(group) if each not in wanted), group[-1])
                rest: Value = 1 - sum(each for each in group if each is not last)
                others = tuple(each for each in chart.simplices if each is not group)
                chart = (
                    chart.changed(simplices=others)
                    .solved(last, rest)
                    .times(where=[rest >= 0] if len(group) > 2 else [])
                )
        return chart

    @cached_property
    def output_memory(self) -> dict[Any, Any]:
        """What has been worked out about the outputs."""
        return {}

    @cached_property
    def memory(self) -> dict[Any, Any]:
        """What has been worked out about the density. Charts that differ only in outputs share it."""
        return {}


def in_range(variable: Variable, value: Value) -> list[Value]:
    """The conditions for `value` to be a value of `variable`."""
    conditions = [value >= variable.lo] if variable.lo > -np.inf else []
    conditions += [value <= variable.hi] if variable.hi < np.inf else []
    return conditions if conditions or is_traced(value) else [np.isfinite(value)]
