"""A density on an interval."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.branches import branches
from measurekit.analysis.kernel import same
from measurekit.analysis.monomials import constant_term
from measurekit.analysis.ranges import decide
from measurekit.engines.line import LineDensity
from measurekit.engines.periodic import periodic_tests
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import Value, Variable, is_traced, shape_of, show, variables_of
from measurekit.numerics.special.elementwise import any_true
from measurekit.pieces import law as laws
from measurekit.pieces.curve import Curve, undone
from measurekit.pieces.cut_law import CutLaw
from measurekit.pieces.fine_windows import mass_in_points, resolved
from measurekit.pieces.formula import Formula
from measurekit.pieces.line import Line
from measurekit.pieces.moved_end import MovedEnd, split_near_end
from measurekit.pieces.piece import LeafMap, Piece, Shape
from measurekit.pieces.recognition import recognise
from measurekit.pieces.squeezed import is_squeezed, mended_density
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import WHOLE_NUMBERS, Cells, Interval, Lattice, Set, Window, set_of
from measurekit.sets.matching import move


@dataclass(frozen=True, eq=False)
class Stretch(Line):
    """`lo` and `hi` are the window's ends as points, moved forward so that no rounding shuts them out."""

    lo: Value = -np.inf
    hi: Value = np.inf
    end_errors: tuple[Value, Value] = (0.0, 0.0)

    discrete: ClassVar[bool] = False

    @staticmethod
    def of(law: Any, parameters: tuple[Value, ...], lo: Value, hi: Value, weight: Weight = ONE) -> Stretch:
        piece = _BLANK.changed(
            weight=weight, law=law, parameters=parameters, ends=(lo, hi), start=lo, stop=hi, lo=lo, hi=hi
        )
        return piece.noting_if_plain(weight.factor, weight.exponent, lo, hi, *parameters)

    @staticmethod
    def of_density(log_density: Value, variable: Variable, lo: Value, hi: Value) -> Stretch:
        """As a named law where its kernel is one, and by quadrature otherwise."""
        known = recognise(log_density, variable, lo, hi)
        return known or Stretch.of(*Formula.of(log_density, variable), lo, hi)

    def each(self, function: LeafMap) -> Self:
        lo, hi, *errors = [function(part, 0) for part in (self.lo, self.hi, *self.end_errors)]
        return super().each(function).changed(lo=lo, hi=hi, end_errors=(errors[0], errors[1]))

    def carrier(self) -> Set:
        if self.has_gaps:
            raise UnsupportedError(
                "The set on which this density vanishes could not be found. Give it to restrict as a set."
            )
        return set_of(Cells.of_window(Window(self.lo, self.hi), self.end_errors))

    def log_density(self, x: Value) -> Value:
        """For `x` between `lo` and `hi`."""
        u, log_slope = undone(self.frame, x)
        if not is_traced(u, self.start, self.stop):
            u = np.minimum(np.maximum(u, self.start), self.stop)
            if self.frame is not WHOLE_NUMBERS and _may_meet(x, self.lo, self.hi):
                first, last = self._oriented(self.start, self.stop)
                u = np.where(x <= self.lo, first, np.where(x >= self.hi, last, u))
        if self.frame is not WHOLE_NUMBERS and (end := MovedEnd.of(self, x)):
            return end.log_density(x, self.law_density(u) - log_slope) + self.weight.log
        log = self.law_density(u) + (self.weight.log - log_slope)
        return mended_density(self, x, u, log) if self.is_bent and not is_traced(log) else log

    def sides(self, x: Value) -> tuple[Value, Value]:
        """Whether the piece holds the points just left of `x`, and just right of it."""
        live = self.is_occupied & (is_traced(self.weight.log) or self.weight.log > -np.inf)
        lo, hi = self.lo, self.hi
        if is_traced(x, lo, hi):
            return _less(lo, x) & _less(x, hi, True) & live, _less(lo, x, True) & _less(x, hi) & live
        below, above = self.end_errors
        return (lo + below < x) & (x <= hi + above) & live, (lo - below <= x) & (x < hi - above) & live

    def local(self, x: Value) -> tuple[Value, Value]:
        held = np.logical_or(*self.sides(x))
        return np.where(held, 1.0, np.inf), np.where(held, self.log_density(x), -np.inf)

    def _oriented(self, first: Value, last: Value) -> tuple[Value, Value]:
        return swapped_unless(self.frame.rises, first, last)

    def within(self, lo: Value, hi: Value) -> Stretch:
        """Kept to the points from `lo` to `hi`."""
        if type(lo) is type(hi) is float and self.is_as_it_stands:
            cut = (self.cut[0] or bool(lo > self.lo), self.cut[1] or bool(hi < self.hi))
            lo, hi = np.float64(max(self.lo, lo)), np.float64(min(self.hi, hi))
            part = self.changed(start=lo, stop=hi, lo=lo, hi=hi, cut=cut)
            return part.noting_if_plain(lo, hi)
        lo, hi = self._opening(lo, hi)
        cuts = []
        for end, own, outside, beyond in (
            (lo, self.lo, np.less_equal, -np.inf),
            (hi, self.hi, np.greater_equal, np.inf),
        ):
            idle = outside(end, own)
            idle = same(end, own) or decide(idle) is True if is_traced(idle) else idle
            cuts.append(np.where(idle, beyond, end)[()])
        start, stop = self._oriented(*[self.frame.reach(cut) for cut in self._shutting(*cuts)])
        errors = [
            e if is_traced(c) else np.where(np.isinf(c), e, 0.0)[()]
            for c, e in zip(cuts, self.end_errors, strict=True)
        ]
        lo, hi = np.maximum(self.lo, cuts[0]), np.minimum(self.hi, cuts[1])
        return replace(self.narrowed(start, stop), lo=lo, hi=hi, end_errors=(errors[0], errors[1]))

    @property
    def is_as_it_stands(self) -> bool:
        """Whether it is plain, and each u is exactly its own point."""
        is_unmoved = self.frame is WHOLE_NUMBERS and self.is_plain
        return is_unmoved and (self.lo, self.hi, *self.end_errors) == (self.start, self.stop, 0, 0)

    def _opening(self, lo: Value, hi: Value) -> tuple[Value, Value]:
        """A cut that meets its own end within its rounding removes nothing: the mirror of `_shutting`."""
        below, above = self.end_errors
        if is_traced(lo, hi, self.lo, self.hi, below, above) or not (np.any(below) or np.any(above)):
            return lo, hi
        first, last = self.lo + below, self.hi - above
        lo = np.where((lo <= first) & (lo < last), -np.inf, lo)
        return lo[()], np.where((hi >= last) & (hi > first), np.inf, hi)[()]

    def _shutting(self, lo: Value, hi: Value) -> tuple[Value, Value]:
        """A cut that meets the far end within its rounding is moved past it, so that no sliver is left."""
        if self.frame is WHOLE_NUMBERS or is_traced(lo, hi, self.lo, self.hi):
            return lo, hi
        below, above = self.end_errors
        lo, hi = np.where(lo >= self.hi - above, np.inf, lo), np.where(hi <= self.lo + below, -np.inf, hi)
        return lo[()], hi[()]

    def between(self, window: Window) -> Weight:
        is_whole = self.frame is WHOLE_NUMBERS and self.has_tails and self.is_plain and not any(self.cut)
        for upper, x, beyond in ((False, window.hi, window.lo), (True, window.lo, window.hi)):
            if (
                is_whole
                and type(beyond) is float
                and beyond == (np.inf if upper else -np.inf)
                and not is_traced(x)
            ):
                log = laws.log_tail(self.law, self.parameters, self.ends, np.clip(x, *self.ends), upper)
                return Weight(self.weight.factor, self.weight.exponent + log, self.weight.error)
        part = self.within(window.lo, window.hi)
        if part.cut == self.cut == (False, False):
            shape = np.broadcast_shapes(shape_of(window.lo), shape_of(window.hi))
            return mass_in_points(self, window, part, self.total * Weight(np.ones(shape)))
        mass = self.law_mass(part.start, part.stop, part.cut)
        mass = (self.weight * mass).where(True if is_traced(part.lo, part.hi) else part.lo < part.hi)
        return mass_in_points(self, window, part, mass)

    def restricted(self, region: Set) -> list[Piece]:
        if type(region) is Interval or region.cells is None:
            ends = [window[:2] for window in region.windows()]
        else:
            ends = (
                region.cells.snapped_to([self.lo, self.hi]) if self.is_plain else region.cells
            ).stretches()
        return self.in_windows(ends)

    def in_windows(self, ends: list[tuple[Value, Value]]) -> list[Piece]:
        if self.frame is not WHOLE_NUMBERS and self.is_plain:
            ends = [each for window in ends for each in split_near_end(self, *window)]
        parts = [resolved(self, lo, hi) for lo, hi in ends if lo is not hi]
        return [part for part in parts if any_true(part.is_occupied)]

    def moved(self, shift: Value, scale: Value) -> list[Piece]:
        (lo, below), (hi, above) = (
            move(*end, shift, scale) for end in zip((self.lo, self.hi), self.end_errors, strict=True)
        )
        rising = scale > 0
        if not is_traced(self.lo) and np.all(self.lo == -np.inf):
            lo = np.where(rising, -np.inf, np.inf)[()]
        if not is_traced(self.hi) and np.all(self.hi == np.inf):
            hi = np.where(rising, np.inf, -np.inf)[()]
        errors = (0.0, 0.0) if is_traced(rising) else swapped_unless(rising, below, above)
        is_whole_line = not is_traced(self.lo, self.hi) and np.all((self.lo == -np.inf) & (self.hi == np.inf))
        lo, hi = (self.lo, self.hi) if is_whole_line and is_traced(rising) else swapped_unless(rising, lo, hi)
        return [self.placed(self.moved_frame(shift, scale), lo, hi, errors)]

    def placed(self, frame: Lattice | Curve, lo: Value, hi: Value, errors: tuple[Value, Value]) -> Self:
        """On another frame, which puts its ends at `lo` and `hi`."""
        piece = self.changed(frame=frame, lo=lo, hi=hi, end_errors=errors)
        return piece.noting_if_plain(lo, hi, *errors, *frame) if self.is_plain else piece

    def seen_from(self, origin: float) -> Stretch:
        """A plain piece as a measure of the distance from `origin`."""
        if not origin:
            return self
        if self.is_bent:
            return replace(
                self, frame=self.frame.moved(-origin, 1.0), lo=self.lo - origin, hi=self.hi - origin
            )
        frame = Lattice(self.frame.origin - origin, self.frame.step)
        lo, hi = sorted(frame.point(u)[0] for u in (self.start, self.stop))
        return replace(self, frame=frame, lo=lo, hi=hi, end_errors=(0.0, 0.0))

    def tilted(self, log_factor: UserFunction) -> list[Piece]:
        u = self.variable(log_factor.argument)
        tilt = log_factor(self.point(u))
        if shape_of(tilt) or variables_of(tilt) != {u}:
            return (
                [self._times(tilt, u, may_vanish=decide(tilt > -np.inf) is not True)]
                if is_traced(tilt)
                else self._scaled(tilt)
            )
        parts: list[Piece] = []
        for lo, hi, value in branches(tilt, u, u.lo, u.hi):
            if constant_term(value) != -np.inf:
                ends = self.point(-np.inf if lo == u.lo else lo), self.point(np.inf if hi == u.hi else hi)
                part = self.within(*self._oriented(*ends))
                parts += (
                    [part._times(value, u, bool(periodic_tests(value)))]
                    if is_traced(value)
                    else part._scaled(value)
                )
        return parts

    def _scaled(self, log: Value) -> list[Piece]:
        if not np.all(log < np.inf):
            raise UndefinedError(
                f"The density is infinite or undefined from {show(self.lo)} to {show(self.hi)}. "
                "Restrict the measure."
            )
        return [self.weighted(Weight(1.0, log))]

    def _times(self, tilt: Value, u: Variable, may_vanish: bool = False) -> Stretch:
        log_density = self.law.log_density(u, *self.parameters) + tilt
        on_u = Stretch.of_density(log_density, u, self.start, self.stop)
        frame = on_u.frame if self.frame is WHOLE_NUMBERS else Curve.of(on_u.frame, self.frame)
        placed = replace(on_u, frame=frame, lo=self.lo, hi=self.hi, end_errors=self.end_errors)
        return replace(placed, weight=on_u.weight * self.weight, has_gaps=self.has_gaps or may_vanish)

    def in_bulk(self) -> Stretch:
        """A quicker stand-in, if there is one. It may lack tails of a mass below 1e-12."""
        return self

    def for_moments(self, gain: float = 1.0) -> Stretch:
        """As `in_bulk`, if those tails would not show in a variance even with `gain` times their mass."""
        return self

    def mode(self) -> Value:
        if not self.is_bent:
            return super().mode()
        x = Variable("x", lo=float(self.lo), hi=float(self.hi))
        return LineDensity(self.log_density(x), x, x.lo, x.hi).mode()[0]

    def locate(self, log_below: Value, log_above: Value) -> Value:
        if self.law is laws.Flat:
            width = self.stop - self.start
            return np.where(
                log_below < log_above,
                self.start + width * np.exp(log_below),
                self.stop - width * np.exp(log_above),
            )
        if not (self.has_tails and laws.formula(self.law, "quantile")):
            return super().locate(log_below, log_above)
        return CutLaw(self).locate(np.exp(log_below), np.exp(log_above), self.parameters)

    def quantile(self, log_below: Value, log_above: Value) -> Value:
        u = self.locate(*self._oriented(log_below, log_above))
        u = np.where(is_squeezed(self, u), np.nan, u) if self.is_bent else u
        x = np.clip(self.point(u), self.lo, self.hi)
        end = MovedEnd.of(self, x, counts_zero=True)
        return end.quantile(x, log_below, log_above) if end else x

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        return self.draw_by_quantile(rng, size) if self.loses_draws else super().draw(rng, size)

    @cached_property
    def loses_draws(self) -> bool:
        """Whether draws of u could round to an end that a curve takes to infinity."""
        if not (isinstance(self.frame, Curve) and self.frame.has_formulas):
            return False
        if not np.any(np.isinf(self.hi - self.lo)):
            return False
        tails = [self.locate(*shares) for shares in ((-30.0, 0.0), (0.0, -30.0))]
        return any(np.any((u == end) | (np.abs(u) < 1e-290)) for u, end in zip(tails, self.ends, strict=True))


_BLANK = Stretch(ONE, None, (), (0.0, 0.0), 0.0, 0.0)
"""A copy of it costs a third as much as the setters of a frozen class."""


def swapped_unless(kept: Value, first: Value, last: Value) -> tuple[Value, Value]:
    if kept is True:
        return first, last
    ordered: list[Value] = [np.where(kept, first, last), np.where(kept, last, first)]
    return ordered[0][()], ordered[1][()]


def _may_meet(x: Value, lo: Value, hi: Value) -> bool:
    meets = (x <= lo) | (x >= hi)
    return is_traced(meets) or bool(np.count_nonzero(meets))


def _less(a: Value, b: Value, or_equal: bool = False) -> Value:
    """A traced comparison that leaves out infinite ends."""
    if not is_traced(a) and np.all(a == -np.inf) or not is_traced(b) and np.all(b == np.inf):
        return np.True_
    return np.less_equal(a, b) if or_equal else np.less(a, b)
