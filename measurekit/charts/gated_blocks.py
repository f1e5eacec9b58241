"""Integrate out a normal block whose squares depend on gates, for all patterns of the gates at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import surely
from measurekit.charts.cases import in_scalars
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.gated_gaussian import GatedGaussian
from measurekit.charts.gates import (
    FEWEST_GATES,
    MOST_GATES,
    at_rows,
    every_pattern,
    is_binary,
    pattern_number,
)
from measurekit.charts.squares import free_variables, terms_of
from measurekit.engines.simulation.target import unbounded_to_range
from measurekit.expr import Expr, Value, Variable, assembled, implicit, rewrite, variables_of
from measurekit.expr import primitives as p
from measurekit.expr.structure import take
from measurekit.numerics.subsets import Entries, LogIntegral, fitted
from measurekit.pieces.weight import ONE

_MOST_ENTRIES = 1 << 25
_WIDEST_RATIO = 60.0


def by_gates(monomial: m.Monomial, number: float, gates: frozenset[Variable]) -> tuple[Value, m.Monomial]:
    """A term as a function of the gates, times the other factors."""
    own = [each for each in monomial if each[0].variables <= gates]
    return m.product(own, number), tuple(each for each in monomial if not each[0].variables <= gates)


def gated_terms(value: Value, gates: frozenset[Variable]) -> dict[m.Monomial, Value]:
    """`value` as a polynomial in the other variables, whose coefficients are functions of the gates."""

    def as_sum(node: Expr, args: list[Value]) -> Value:
        if node.op is not p.WHERE or node.variables <= gates or not node.args[0].variables <= gates:
            return None
        return np.where(args[0], 1.0, 0.0) * args[1] + np.where(args[0], 0.0, 1.0) * args[2]

    found: dict[m.Monomial, Value] = {}
    pending = list(m.polynomial(rewrite(in_scalars(value), as_sum)).items())
    while pending:
        coefficient, rest = by_gates(*(term := pending.pop()), gates)
        if len(rest) == 1 and rest[0][1] == 1 and m.is_power_of_sum(*rest[0]):
            pending += (m.multiplied_out(*term, lambda node: not node.variables <= gates) or {}).items()
        else:
            found[rest] = found[rest] + coefficient if rest in found else coefficient
    return found


class _Square(NamedTuple):
    """The term `-weight * size * residual**2`, where `size` depends on gates alone."""

    weight: m.Monomial
    size: Value
    residual: dict[m.Monomial, Value]

    @property
    def gates(self) -> frozenset[Variable]:
        return variables_of(self.size, *self.residual.values())


def _square(
    term: tuple[m.Monomial, float], free: set[Variable], gates: frozenset[Variable]
) -> _Square | None:
    size, rest = by_gates(term[0], -term[1], gates)
    own = [each for each in rest if not free.isdisjoint(each[0].variables)]
    weight = tuple(each for each in rest if free.isdisjoint(each[0].variables))
    if len(own) != 1 or own[0][1] != 2 or not surely(m.product(weight) > 0):
        return None
    residual = gated_terms(own[0][0], gates)
    is_linear = all(not key or len(key) == 1 and key[0][1] == 1 and key[0][0] in free for key in residual)
    return _Square(weight, size, residual) if is_linear else None


def _read(chart: Chart, free: set[Variable], gates: frozenset[Variable]) -> Iterator[_Square | Factor]:
    for factor in chart.factors:
        if free.isdisjoint(variables_of(factor.log)):
            yield factor
            continue
        for term in terms_of(factor, free):
            yield _square(term, free, gates) or Factor(m.product(*term))


def take_gated_block(chart: Chart, keep: frozenset[Variable]) -> tuple[Chart, Conditional] | None:
    binary = frozenset(filter(is_binary, chart.variables))
    if not binary or len(free := free_variables(chart, keep)) < 2:
        return None
    # A variable in a weight, such as a log scale, is not the block's.
    free -= _in_weights(chart, free)
    parts = list(_read(chart, free, binary))
    squares = [each for each in parts if isinstance(each, _Square)]
    others = [each for each in parts if isinstance(each, Factor)]
    used = frozenset().union(*[each.gates for each in squares])
    gates = [each for each in chart.variables if each in used]
    block = [each for each in chart.variables if each in free]
    weights = list(dict.fromkeys(each.weight for each in squares))
    if not 0 < len(gates) <= MOST_GATES or not 0 < len(weights) <= 2 or len(block) < FEWEST_GATES:
        return None
    if len(block) ** 2 << len(gates) > _MOST_ENTRIES or free & variables_of(*[each.log for each in others]):
        return None
    if (entries := _entries(squares, block, gates)) is None:
        return None
    pattern, scales = pattern_number(gates), [m.product(each) for each in weights]
    if len(scales) == 1:
        fits = fitted(entries)
        logs = [
            len(block) / 2 * (np.log(np.pi) - np.log(scales[0])),
            take(fits.log_determinants, pattern),
            -scales[0] * take(fits.residuals[:, 0], pattern),
        ]
    elif (typical := _typical(entries, scales, others)) is not None:
        fits, scales = (
            fitted(_scaled(entries, typical)),
            [a / b for a, b in zip(scales, typical, strict=True)],
        )
        logs = [implicit("block", LogIntegral(fits), pattern, *scales)]
    else:
        return None
    variables = tuple(each for each in chart.variables if each not in free)
    law = GatedGaussian(ONE, fits, pattern, tuple(scales))
    rest = replace(chart, variables=variables, factors=tuple(others)).times(*logs)
    return rest, Conditional(tuple(block), assembled(block), law)


def _scaled(entries: Entries, weights: np.ndarray) -> Entries:
    return entries._replace(matrices=entries.matrices * np.sqrt(weights)[1 * entries.is_second, None])


def _typical(entries: Entries, weights: list[Value], others: list[Factor]) -> np.ndarray | None:
    """Two weights of one variable, near its peak with all gates open. Fits keep most digits about there."""
    if len(used := variables_of(*weights)) != 1 or (x := next(iter(used))).integer:
        return None
    sizes = np.sum(entries.matrices[..., :-1] ** 2, axis=(0, 2))
    even = 1 / np.bincount(entries.is_second, sizes)
    full = fitted(_scaled(entries._replace(multipliers=entries.multipliers[-1:]), even))
    at = {x: unbounded_to_range(np.arange(-100, 100, 0.25), x.lo, x.hi, False)[0]}
    columns = np.array(np.broadcast_arrays(*[at_rows(each, at) for each in weights]))
    logs = LogIntegral(full)(0, *(columns / even[:, None]))
    logs = logs + at_rows(sum(each.log for each in others if variables_of(each.log) == used), at)
    is_inside = 0 < (best := np.argmax(np.where(np.isfinite(logs), logs, -np.inf))) < len(logs) - 1
    # Where the density only levels off, its highest point says nothing.
    is_near = abs(np.diff(np.log(columns[:, best] / even))[0]) < _WIDEST_RATIO
    return columns[:, best] if is_inside and is_near else even


def _in_weights(chart: Chart, free: set[Variable]) -> frozenset[Variable]:
    terms = [term for factor in chart.factors for term, _ in terms_of(factor, free)]
    return variables_of(*[node for term in terms for node, power in term if power != 2 or node.op is p.EXP])


def _entries(squares: list[_Square], block: list[Variable], gates: list[Variable]) -> Entries | None:
    """The rows of the squares. Each entry is a number times one of a few functions of the gates."""
    columns: dict[m.Monomial, int] = {((each, 1.0),): i for i, each in enumerate(block)} | {(): len(block)}
    shape = len(squares), len(columns)
    matrices: dict[tuple[m.Monomial, m.Monomial], np.ndarray] = {}
    for row, square in enumerate(squares):
        ((size, number),) = m.polynomial(square.size).items()
        for key, coefficient in square.residual.items():
            for function, x in m.polynomial(coefficient).items():
                matrix = matrices.setdefault((size, function), np.zeros(shape))
                matrix[row, columns[key]] = np.sqrt(number) * x
    at = every_pattern(gates)
    multipliers = np.empty((1 << len(gates), len(matrices)))
    for place, (size, function) in enumerate(matrices):
        multipliers[:, place] = np.sqrt(at_rows(m.product(size), at)) * at_rows(m.product(function), at)
    entries = Entries(
        multipliers,
        np.array(list(matrices.values())),
        np.array([each.weight not in {squares[0].weight} for each in squares]),
    )
    return entries if all(np.isfinite(each).all() for each in entries) else None
