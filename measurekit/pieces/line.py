"""What densities and lattices share: a law, cut to a window and put on the line by a frame."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.ranges import decide
from measurekit.engines.line import LineDensity
from measurekit.engines.region import log_integral
from measurekit.expr import Value, Variable, elements, is_traced, shape_of, substitute
from measurekit.numerics.special.elementwise import any_true
from measurekit.pieces import by_quadrature, off_tails
from measurekit.pieces import law as laws
from measurekit.pieces.curve import Curve
from measurekit.pieces.formula import Formula
from measurekit.pieces.piece import LeafMap, Piece, Shape, by_member
from measurekit.pieces.requirements import require_in_range
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import WHOLE_NUMBERS, Lattice
from measurekit.sets.matching import EPSILON

_QUADRATURE_ERROR = 1e-10  # stated for a batch, whose members' own estimates are not kept


@dataclass(frozen=True, eq=False)
class Line(Piece):
    """The law of u, which lives from `ends[0]` to `ends[1]`, kept from `start` to `stop` and put at
    `frame.point(u)`.

    All work is done on u, so a shift costs no accuracy next to a pole.
    """

    law: Any
    parameters: tuple[Value, ...]
    ends: tuple[Value, Value]
    start: Value
    stop: Value
    frame: Lattice | Curve = WHOLE_NUMBERS
    cut: tuple[bool, bool] = (False, False)
    """Whether `start` and `stop` may lie inside `ends`."""
    has_gaps: bool = False
    """Whether the density may vanish on stretches that could not be found."""

    discrete: ClassVar[bool]

    @property
    def dimension(self) -> int:
        return 0 if self.discrete else 1

    def each(self, function: LeafMap) -> Self:
        ranks = getattr(self.law, "ranks", None) or (0,) * len(self.parameters)
        return self.changed(
            weight=self.weight.each(lambda part: function(part, 0)),
            parameters=tuple(map(function, self.parameters, ranks)),
            ends=(function(self.ends[0], 0), function(self.ends[1], 0)),
            start=function(self.start, 0),
            stop=function(self.stop, 0),
            frame=self.frame.each(function),
        )

    def narrowed(self, start: Value, stop: Value) -> Self:
        """Kept to a window of u."""
        cut = [self.cut[0] or _possibly(start > self.start), self.cut[1] or _possibly(stop < self.stop)]
        start = np.maximum(self.start, start) if cut[0] else self.start
        stop = np.minimum(self.stop, stop) if cut[1] else self.stop
        return self.changed(start=start, stop=stop, cut=(cut[0], cut[1]))

    @property
    def is_occupied(self) -> Value:
        """False where the window is known to be empty."""
        if is_traced(self.start, self.stop):
            return True
        if not self.discrete:
            return self.start < self.stop
        return (self.start <= self.stop) & (self.start < np.inf) & (self.stop > -np.inf)

    @property
    def is_bent(self) -> bool:
        return isinstance(self.frame, Curve)

    def formula(self, name: str) -> Any:
        """The law's own formula, with its parameters filled in, while nothing is cut or bent."""
        applies = not any(self.cut) and (name == "sample" or not self.is_bent)
        found = laws.formula(self.law, name) if applies else None
        return found and (lambda *args: found(*args, *self.parameters))

    def variable(self, name: str = "x") -> Variable:
        """A fresh u, with the widest range that any member has."""
        lo = -np.inf if is_traced(self.start) else float(np.min(self.start))
        hi = np.inf if is_traced(self.stop) else float(np.max(self.stop))
        return Variable(name, lo=lo, hi=hi, integer=self.discrete)

    def point(self, u: Value) -> Value:
        return self.frame.place(u)

    def moved_frame(self, shift: Value, scale: Value) -> Lattice | Curve:
        frame = self.frame.moved(shift, scale)
        if isinstance(frame, Lattice):
            require_in_range(frame.origin, np.log(np.abs(frame.step)))
        return frame

    def law_density(self, u: Value) -> Value:
        """The law's log-density inside the window, with its limit where the formula gives NaN."""
        logs = self.law.log_density(u, *self.parameters)
        if is_traced(logs) or isinstance(logs, float) and logs > -np.inf:
            return logs
        # A user's formula may also reach -inf by overflowing inside.
        is_lost = (
            np.isnan(logs)
            if laws.formula(self.law, "mean") or self.has_tails
            else np.logical_not(logs > -np.inf)
        )
        if not np.count_nonzero(is_lost) or not np.any(gap := is_lost & ~np.isnan(u) & self.is_occupied):
            return logs
        return np.where(gap, by_member(by_quadrature.density, [self], u), logs)

    @cached_property
    def engine(self) -> LineDensity:
        u = self.variable()
        return LineDensity(self.law.log_density(u, *self.parameters), u, u.lo, u.hi, self.discrete)

    @property
    def has_tails(self) -> bool:
        return laws.formula(self.law, "logcdf") is not None

    def law_mass(self, start: Value, stop: Value, cut: tuple[bool, bool] = (True, True)) -> Weight:
        """The law's mass on a window inside ours. `cut` is false on a side that is known to be its end."""
        gap = 1.0 if self.discrete else 0.0
        if self.law is laws.Flat:
            return _length(start, stop, gap)
        if not self.has_tails and self.is_traced and not self.discrete and not any(r for _, r in self.leaves):
            return Weight(1.0, self._traced_mass(start, stop), _QUADRATURE_ERROR)
        if not self.has_tails:
            if (logs := off_tails.log_between(self, start, stop)) is not None:
                return Weight(1.0, logs, _QUADRATURE_ERROR)
            logs = by_member(by_quadrature.between, [self], start, stop)
            error = self.engine.error if self.is_plain and self.is_occupied else _QUADRATURE_ERROR
            return Weight(1.0, logs, max(error, EPSILON))
        ends = self.ends[0] - gap, self.ends[1]
        if all(cut):
            return Weight(
                1.0, laws.log_between(self.law, self.parameters, ends, start - gap, stop, self.discrete)
            )
        x = start - gap if cut[0] else stop
        return Weight(1.0, laws.log_tail(self.law, self.parameters, ends, x, upper=cut[0]))

    def _traced_mass(self, start: Value, stop: Value) -> Value:
        """One vectorised quadrature for all the values of the parameters, where `by_member` would loop."""
        u, values = self.variable(), (start, stop, *self.parameters)
        slots = [Variable("parameter") if is_traced(each) or shape_of(each) else each for each in values]
        window = [each for each in (slots[0] <= u, u <= slots[1]) if not decide(each)]
        log = log_integral(self.law.log_density(u, *slots[2:]), [u], window)
        return substitute(
            log, {slot: each for slot, each in zip(slots, values, strict=True) if is_traced(slot)}
        )

    def unweighted_total(self) -> Weight:
        # A law with no closed form at all is a user's, whose mass is checked rather than trusted.
        if not any(self.cut) and (self.has_tails or laws.formula(self.law, "mean")):
            return ONE
        return self._window_mass

    @cached_property
    def _window_mass(self) -> Weight:
        return self.law_mass(self.start, self.stop, self.cut)

    def weighted(self, weight: Weight) -> Self:
        piece = super().weighted(weight)
        for name in self.__dict__.keys() & {"_window_mass", "engine"}:
            piece.__dict__[name] = self.__dict__[name]
        return piece

    def integrate(self, function: UserFunction) -> Value:
        u = self.variable(function.argument)
        values = function(self.point(u))
        if self.batch_shape or not shape_of(values):
            return self._integral(values, u)
        return np.reshape(np.stack([self._integral(each, u) for each in elements(values)]), shape_of(values))

    def _integral(self, value: Value, u: Variable) -> Value:
        integrand, parameters = Formula.of(value, u)
        return by_member(functools.partial(by_quadrature.integral, integrand), [self], *parameters)

    def mean(self) -> Value:
        if self.is_bent:
            return by_member(by_quadrature.bent_mean, [self])
        if exact := self.formula("mean"):
            return self.point(exact())
        return self.point(by_member(by_quadrature.mean_of, [self]))

    def variance(self) -> Value:
        if self.is_bent:
            return by_member(by_quadrature.bent_variance, [self])
        exact = self.formula("var")
        variance = exact() if exact else by_member(by_quadrature.variance_of, [self])
        return self.frame.step * (self.frame.step * variance)

    def mode(self) -> Value:
        if exact := self.formula("mode"):
            return self.point(exact())
        return self.point(self.start if self.law is laws.Flat else self.engine.mode()[0])

    def draw(self, rng: np.random.Generator, size: Shape) -> Any:
        if exact := self.formula("sample"):
            return self.point(exact(rng, size))
        return self.draw_by_quantile(rng, size)

    def draw_by_quantile(self, rng: np.random.Generator, size: Shape) -> Any:
        from measurekit.pieces.quantiles import quantile

        return quantile([self], uniform_levels(rng, size))

    def locate(self, log_below: Value, log_above: Value) -> Value:
        """The u with these shares of the mass on its sides, or NaN where no quick route is accurate."""
        if (u := off_tails.locate(self, log_below, log_above)) is not None:
            return u
        if self.has_tails or self.law is laws.Flat:
            return np.full(np.broadcast_shapes(np.shape(log_below), self.batch_shape), np.nan)
        return by_member(by_quadrature.locate, [self], log_below, log_above)


def uniform_levels(rng: np.random.Generator, size: int | Shape) -> Any:
    """Uniform draws that are neither 0 nor 1."""
    return np.minimum(rng.random(size) + EPSILON / 4, 1 - EPSILON / 2)


def _length(start: Value, stop: Value, gap: float) -> Weight:
    length = np.where(start - gap < stop, stop - start + gap, 0.0)[()]
    if is_traced(length) or not np.any(overflows := (length == np.inf) & np.isfinite(stop / 2 - start / 2)):
        return Weight(length)
    return Weight(np.where(overflows, stop / 2 - start / 2, length)[()], np.log(2) * overflows)


def _possibly(condition: Value) -> bool:
    return is_traced(condition) or any_true(condition)
