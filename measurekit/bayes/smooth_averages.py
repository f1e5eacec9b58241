"""Integrals of a smooth function against a batched or traced density, for all members at once.

They are taken over the probability level, where every member has the same range.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.engines.line import LineDensity
from measurekit.errors import MeasureError
from measurekit.expr import Program, Value, Variable, implicit, is_traced, rewrite, shape_of, substitute, walk
from measurekit.expr.rewrite import rebuild
from measurekit.maps.derived import Derived
from measurekit.pieces import law as laws
from measurekit.pieces.formula import Formula
from measurekit.pieces.level_rule import LEVELS, averaged, quantiles
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import ONE

_ORDINARY_DECADES, _SQUARABLE_DECADES = 12, 120
_BETWEEN_CUTS = "partial_moment"
_LEAST_LEVEL = 1e-280


def smooth_integral(piece: Piece, value: Value, y: Variable) -> Value:
    """The integral of `value`, a function of the point `y`."""
    has_levels = isinstance(piece, Stretch) and laws.formula(piece.law, "quantile") and not piece.is_plain
    if not (isinstance(piece, Stretch) and has_levels) or any(rank for _, rank in piece.leaves):
        return piece.integrate(UserFunction(lambda x: substitute(value, {y: x})))
    if (integral := _separated(piece, value, y)) is not None:
        return piece.weight.value * integral
    formula, parts = Formula.of(value, y)
    rule = _Rule(Derived(piece), formula)
    average = implicit("average", rule, *rule.law.parameters, *parts)
    return piece.total.value * average


def is_between_cuts(*values: Value) -> bool:
    """Whether they hold an integral over a cut law, whose terms may be of any size."""
    return any(node.op.name == _BETWEEN_CUTS for node in walk(*values))


def _separated(piece: Stretch, value: Value, y: Variable) -> Value:
    """Where the parameters factor out of each term, as those of a location and a scale do."""
    level, whole = Variable("p", (), 0.0, 0.5), replace(piece, cut=(False, False))
    halves = whole.formula("quantile"), whole.formula("isf")
    if None in halves or shape_of(value) or piece.batch_shape:
        return None
    try:
        values = [_tidied(substitute(value, {y: piece.point(half(level))})) for half in halves]
    except (TypeError, ValueError):
        return None
    if any(piece.cut):
        return _between_levels(piece, values, level)
    terms = m.add(map(m.multiplied_through, values))
    parts: dict[m.Monomial, list[float]] = {}
    for monomial, number in terms.items():
        own = m.product([each for each in monomial if level in each[0].variables])
        if is_traced(own) and own.variables != {level}:
            return None
        try:
            constant = LineDensity(0.0, level, 0.0, 0.5).average(own) / 2 if is_traced(own) else 0.5
        except MeasureError:
            return None
        shared = [each for each in monomial if level not in each[0].variables]
        parts.setdefault(tuple(shared), []).append(number * constant)
    # Terms that cancel by symmetry leave only the quadrature's error.
    return m.expression(
        {key: sum(each) for key, each in parts.items() if abs(sum(each)) > 1e-12 * max(map(abs, each))}
    )


def _between_levels(piece: Stretch, values: list[Value], level: Variable) -> Value:
    """For a cut law, each term's integral is a function of the levels at which the cuts lie."""
    if not piece.has_tails:
        return None
    total: Value = 0.0
    for upper, value in zip((False, True), values, strict=True):
        ends = [(piece.start, piece.cut[0], float(upper)), (piece.stop, piece.cut[1], float(not upper))]
        levels = [
            np.exp(laws.log_tail(piece.law, piece.parameters, piece.ends, u, upper)) if is_cut else whole
            for u, is_cut, whole in (ends[::-1] if upper else ends)
        ]
        for monomial, number in m.multiplied_through(value).items():
            own = m.product([each for each in monomial if level in each[0].variables])
            if is_traced(own) and own.variables != {level}:
                return None
            shared = m.product([each for each in monomial if level not in each[0].variables], number)
            total = total + shared * implicit(_BETWEEN_CUTS, _OverLevels(own, level), *levels)
    return total


@dataclass(frozen=True)
class _OverLevels:
    """The integral of `value` between two levels, as far as they lie below a half."""

    value: Value
    level: Variable

    def __call__(self, lo: Any, hi: Any) -> Any:
        windows = np.minimum(lo, 0.5) + 1j * np.minimum(hi, 0.5)
        distinct, owners = np.unique(np.ravel(windows), return_inverse=True)
        width = distinct.imag - distinct.real
        program = Program([self.value], [self.level])
        found, is_settled = averaged(program.first(distinct.real + width * LEVELS[:, None]))
        # On a narrow window the rule is exact, and only the rounding of the levels unsettles it.
        for place in np.flatnonzero(~is_settled & (width > _LEAST_LEVEL + 1e-3 * distinct.imag)):
            window = LineDensity(0.0, self.level, distinct[place].real, distinct[place].imag)
            found[place] = window.average(self.value)
        return np.where(width <= _LEAST_LEVEL, 0.0, found * width)[owners].reshape(np.shape(windows))[()]


def _tidied(value: Value) -> Value:
    """With like terms gathered inside every function too."""
    return rewrite(
        value, lambda node, args: None if node.op.boolean or not node.args else m.tidy(rebuild(node, args))
    )


@dataclass(frozen=True)
class _Rule:
    law: Derived
    formula: Formula

    def __call__(self, *values: Any) -> Any:
        columns, count = np.broadcast_arrays(*values), len(self.law.parameters)
        flat = [column.ravel() for column in columns]
        piece = self.law.filled(tuple(flat[:count]))
        x = piece.point(quantiles(piece))
        fine, is_settled = averaged(self.formula.at(x, *flat[count:]))
        # An engine scans absurd parameters too, and takes NaN there for overflow.
        sizes = np.abs(np.log10(np.abs(np.nan_to_num(np.array(flat), nan=1e300, posinf=1.0, neginf=1.0))))
        decades = np.max(np.where(np.isfinite(sizes), sizes, 0.0), axis=0) * self.law.source.is_traced
        is_absurd = decades > _ORDINARY_DECADES
        is_settled &= decades < _SQUARABLE_DECADES
        is_empty = piece.unweighted_total().value < 1e-280
        fine = np.where(is_settled, fine, np.where(is_absurd, np.nan, 0.0))
        for place in np.flatnonzero(~(is_settled | is_absurd | is_empty)):
            fine[place] = self._alone([column[place] for column in flat])
        return fine.reshape(columns[0].shape)[()]

    def _alone(self, numbers: list[Any]) -> float:
        count = len(self.law.parameters)
        piece = replace(self.law.filled(tuple(numbers[:count])), weight=ONE)
        function = UserFunction(lambda x: self.formula.at(x, *numbers[count:]))
        return float(piece.integrate(function) / piece.total.value)
