"""Every root of an expression of one variable: by algebra as far as it goes, then by interval search."""

import contextlib
import math
from typing import Any

import numpy as np

from measurekit.analysis import polynomials
from measurekit.analysis.ranges import Enclosure
from measurekit.analysis.search import ROUNDING, Search, Stretch
from measurekit.analysis.solve import radical, undo
from measurekit.analysis.terms import factored, factors_of, rescalings, squared_out
from measurekit.errors import UnsupportedError
from measurekit.expr import Expr, Value, Variable, expand_stable, lift, lower, shape_of, show, spans, walk
from measurekit.expr import primitives as p

MOST_ROOTS = 10_000
_MOST_LEVELS = 200
_BOXES = 100_000
_BOXES_IN_PASSING = 3_000
# Past this, an expression whose steps overflow or underflow is taken to have no more roots.
_HORIZON = 1e30


class VanishesError(UnsupportedError):
    """The expression is 0 wherever it is defined."""


def roots(value: Value, variable: Variable, lo: float, hi: float) -> np.ndarray:
    """Every root of a scalar expression in [lo, hi], in order, a multiple root once.

    Poles, limits and underflow are no roots. `UnsupportedError` if there are more than 10,000, or if
    they cannot all be found with certainty.
    """
    return Solver(variable, lo, hi).solve(value)


def some_roots(value: Value, variable: Variable, lo: float, hi: float) -> np.ndarray:
    """The roots that a little work finds."""
    try:
        return Solver(variable, lo, hi, certain=False).solve(value)
    except UnsupportedError:
        return np.empty(0)


class Solver:
    """Passes the equation `node == target` down the graph, for many targets at once."""

    def __init__(self, variable: Variable, lo: float, hi: float, certain: bool = True) -> None:
        self.variable, self.lo, self.hi, self.certain = variable, float(lo), float(hi), certain

    def solve(self, value: Value, targets: Any = (0.0,)) -> np.ndarray:
        """The points at which `value` equals any of the targets."""
        value = lower(expand_stable(value))
        if shape_of(value) or isinstance(value, Expr) and value.variables != {self.variable}:
            raise self._refusal(value, "it is not one number that depends on that variable alone")
        if not isinstance(value, Expr):
            if value in targets:
                raise self._vanishing(value)
            return np.empty(0)
        at, levels = value, np.asarray(targets, dtype=float)
        while at is not self.variable and levels.size:
            at, levels = self._reduced(at, levels)
            levels = levels[np.isfinite(levels)]
        points = np.unique(levels[(self.lo <= levels) & (levels <= self.hi)]) + 0.0
        if points.size > MOST_ROOTS:
            raise self._too_many(value)
        return points

    def _reduced(self, at: Expr, levels: np.ndarray) -> tuple[Expr, np.ndarray]:
        """An equivalent equation for a node further down."""
        places = [place for place, arg in enumerate(at.args) if arg.variables]
        if len(places) == 1 and at.op.elementwise:
            inner = self._preimages(at, places[0], levels)
            if inner is not None:
                return at.args[places[0]], inner
        if levels.size > _MOST_LEVELS:
            raise self._too_many(at)
        rational = polynomials.as_rational(at)
        is_product = at.op is p.MULTIPLY or at.op is p.DIVIDE and rational is None
        if is_product and len(places) == 2 and not levels.any():
            return self.variable, self._factor_roots(at, factors_of(at))
        if rational is not None and rational.kernel is not at:
            solutions = [self._rational_roots(at, rational, level) for level in levels.tolist()]
            return rational.kernel, np.concatenate(solutions)
        factors = None if levels.any() else factored(at)
        if factors is not None:
            return self.variable, self._factor_roots(at, factors)
        return self.variable, np.concatenate([self._irrational_roots(at - level) for level in levels])

    def _irrational_roots(self, value: Expr) -> np.ndarray:
        parts = squared_out(value)
        if parts is not None:
            # Ranges cannot follow the cancellation of x + sqrt(1 + x**2), but its square shows it.
            squared, product = parts
            with contextlib.suppress(UnsupportedError):
                points = self.solve(squared)
                span = Enclosure(product, ROUNDING).at(self.variable, points)
                return points[(span.sign <= 0) & (span.flaw < spans.UNDEFINED) & np.isfinite(span.lo)]
        return self._searched(value)

    def _preimages(self, at: Expr, place: int, levels: np.ndarray) -> np.ndarray | None:
        op = at.op
        if op.preimages is not None:
            inner = np.concatenate(op.preimages(levels))
            return self._repeated(at, inner[np.isfinite(inner)]) if op.period else inner
        if op.direction:
            # An inverse such as tan takes values that the function never has.
            least, most = np.sort(op.function(np.array(op.domain)))
            is_reached = (least < levels) & (levels < most)
            for edge in filter(math.isfinite, op.domain):
                is_reached |= levels == op.function(edge)
            return undo(at, place, levels[is_reached])
        other = lower(at.args[place - 1])
        if op is p.DIVIDE and place and other != 0:
            return other / levels
        if op is p.POWER and not place and other != 0:
            if other % 2 == 1:
                return np.sign(levels) * radical(np.abs(levels), other)
            sizes = radical(levels[levels >= 0], other)
            return np.concatenate([-sizes, sizes]) if other % 2 == 0 else sizes
        return undo(at, place, levels)

    def _repeated(self, at: Expr, phases: np.ndarray) -> np.ndarray:
        if not phases.size:
            return phases
        period = at.op.period
        # One phase for a crest, or its two spellings could round apart.
        phases = phases[np.unique(phases % period, return_index=True)[1]]
        lo, hi = Enclosure(at.args[0])({self.variable: (self.lo, self.hi)})[:2]
        if not (hi - lo) / period * phases.size <= MOST_ROOTS + 2:
            raise self._too_many(at)
        turns = np.arange(np.floor(lo / period) - 1, np.ceil(hi / period) + 2)
        return ((phases[:, None] / math.pi + turns * (period / math.pi)) * math.pi).ravel()

    def _factor_roots(self, whole: Expr, factors: list[Value]) -> np.ndarray:
        """The roots of the factors of `whole`, where the rest of it is finite."""
        own = {factor: self.solve(factor) for factor in map(lift, factors)}
        points = np.unique(np.concatenate(list(own.values())))
        if points.size:
            points = points[np.all([self._is_finite(each, points, own[each]) for each in own], axis=0)]
        if points.size:
            points = points[Enclosure(whole, ROUNDING).at(self.variable, points).flaw < spans.UNDEFINED]
        return points

    def _is_finite(self, factor: Expr, points: np.ndarray, own_roots: np.ndarray) -> np.ndarray:
        # A pole that is no float shows only between the neighbouring floats.
        neighbours = np.nextafter(points, -np.inf), np.nextafter(points, np.inf)
        near = Enclosure(factor, ROUNDING)({self.variable: neighbours})
        here = Enclosure(factor).at(self.variable, points)
        is_pole = np.isinf(near.hi - near.lo) & (near.flaw == spans.MAY_JUMP) & (points != 0)
        return np.isin(points, own_roots) | (here.flaw == spans.CONTINUOUS) & ~is_pole

    def _rational_roots(self, at: Expr, rational: polynomials.Rational, level: float) -> np.ndarray:
        def touches(point: float) -> bool:
            if rational.kernel is not self.variable:
                return True
            span = Enclosure(at, ROUNDING).at(self.variable, point)
            return bool(span.lo <= level <= span.hi)

        terms = polynomials.level(rational, level)
        if not terms:
            raise self._vanishing(at - level)
        found = polynomials.real_roots(terms, touches)
        poles = polynomials.real_roots(rational.denominator, lambda point: False) if found else []
        return np.array([point for point in found if point not in poles])

    def _searched(self, value: Expr) -> np.ndarray:
        for each in walk(value):
            if each.args and each.op.elementwise and not (each.op.span or each.op.direction):
                raise self._refusal(value, f"nothing is known of the range of {each.op.name}")
        budget, horizon = (_BOXES, np.inf) if self.certain else (_BOXES_IN_PASSING, _HORIZON)
        found, lost, undecided = Search(value, self.variable, budget, horizon=horizon)(self.lo, self.hi)
        if not self.certain:
            return np.array(found)
        for rescaled in rescalings(value, self.variable) if _within_horizon(lost) and not undecided else ():
            if isinstance(rescaled, Expr):
                search = Search(rescaled, self.variable, budget // 8)
                results = [search(*stretch) for stretch in _within_horizon(lost)]
                found += [root for result in results for root in result.roots]
                lost = [each for result in results for each in result.out_of_range + result.undecided]
        undecided += _within_horizon(lost)
        if undecided:
            lo, hi = undecided[0]
            raise self._refusal(value, f"between {lo:.6g} and {hi:.6g} they are too many, or too blurred")
        return np.array(found)

    def _refusal(self, value: Value, reason: str) -> UnsupportedError:
        return UnsupportedError(
            f"The roots of {show(value)} for {self.variable.name} in [{self.lo:g}, {self.hi:g}] cannot all "
            f"be found: {reason}. Restrict the range, or simplify the expression."
        )

    def _too_many(self, value: Value) -> UnsupportedError:
        return self._refusal(value, f"there may be more than {MOST_ROOTS:,}")

    def _vanishing(self, value: Value) -> UnsupportedError:
        return VanishesError(*self._refusal(value, "it is 0 throughout").args)


def _within_horizon(stretches: list[Stretch]) -> list[Stretch]:
    clipped = [(max(lo, -_HORIZON), min(hi, _HORIZON)) for lo, hi in stretches]
    return [(lo, hi) for lo, hi in clipped if lo < hi and max(-lo, hi) > 1 / _HORIZON]
