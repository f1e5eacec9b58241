"""A law's cdf and quantiles at a traced point, as monotone primitives that a map can follow and invert."""

from __future__ import annotations

import contextvars
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from measurekit._threads import cached_property, setting
from measurekit.expr import Primitive, Value, Variable, derivative, is_traced, variables_of
from measurekit.numerics.roots import first_reaching
from measurekit.pieces import cumulative, density, quantiles
from measurekit.pieces.piece import Pieces
from measurekit.pieces.stretch import Stretch

_IN_MAP = contextvars.ContextVar("in_map", default=False)


def in_a_map() -> setting[object]:
    """Within it a cdf stays one step even where it has a formula, whose inverse would lose the upper tail."""
    return setting(_IN_MAP, True)


@dataclass(frozen=True, eq=False, kw_only=True)
class Level(Primitive):
    """A tail of the law of `levels`, or its inverse. It falls where the tail is the upper one."""

    levels: Levels
    is_quantile: bool
    is_log: bool

    @property
    def mirror(self) -> Level:
        """The same function with its probability counted from the other side."""
        return self.levels.primitive(self.is_quantile, self.direction > 0, self.is_log)

    @property
    def in_logs(self) -> Level:
        """The same function with its probability as a log."""
        return self.levels.primitive(self.is_quantile, self.direction < 0, True)

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels.primitive, (self.levels, self.is_quantile, self.direction < 0, self.is_log)


@dataclass(frozen=True, eq=False)
class Levels:
    """For the pieces of a probability measure on numbers."""

    pieces: Pieces

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels, (self.pieces,)

    def tail(self, x: Value, upper: bool) -> Value:
        if is_traced(x) and self.is_strict and (_IN_MAP.get() or not self._has_formula):
            return self.primitive(False, upper)(np.clip(x, *self._ends))
        return cumulative.tail(self.pieces, x, upper)

    def quantile(self, level: Value, upper: bool) -> Value:
        if is_traced(level) and self.is_strict:
            return self.primitive(True, upper)(level)
        found = quantiles.quantile(self.pieces, level, upper)
        if is_traced(level) and _IN_MAP.get() and not self._shares_variables(level):
            return Quantile("law.quantile", _first, pieces=self.pieces, upper=upper)(found, level)
        return found

    def _shares_variables(self, level: Value) -> bool:
        return any(variables_of(leaf) & level.variables for each in self.pieces for leaf, _ in each.leaves)

    @cached_property
    def is_strict(self) -> bool:
        """Whether it is a single law whose cdf has no jump, and no flat stretch inside its support."""
        parts = [each for each in self.pieces if isinstance(each, Stretch) and each.is_plain]
        if len(parts) < len(self.pieces) or any(each.has_gaps or each.total.is_zero for each in parts):
            return False
        lo, hi = np.array(sorted((each.lo, each.hi) for each in parts)).T
        return bool(np.all(lo[1:] <= np.maximum.accumulate(hi)[:-1]))

    @cached_property
    def _ends(self) -> tuple[float, float]:
        lo, hi = quantiles.span(self.pieces)
        return float(lo), float(hi)

    @cached_property
    def _has_formula(self) -> bool:
        x = Variable("x")
        return derivative(cumulative.tail(self.pieces, x, False), x) is not None

    def primitive(self, is_quantile: bool, upper: bool, is_log: bool = False) -> Level:
        return self._primitives[is_quantile, upper, is_log]

    @cached_property
    def _primitives(self) -> dict[tuple[bool, ...], Level]:
        return {kind: self._built(*kind) for kind in itertools.product((False, True), repeat=3)}

    def _built(self, is_quantile: bool, upper: bool, is_log: bool) -> Level:
        sign, (lo, hi) = -1 if upper else 1, (-np.inf, 0.0) if is_log else (0.0, 1.0)
        queries: Any = (cumulative.tail, cumulative.log_tail), (quantiles.quantile, _log_quantile)

        @np.errstate(all="ignore")
        def function(x: Any) -> Any:
            is_valid = (lo <= x) & (x <= hi) if is_quantile else ~np.isnan(x)
            found = queries[is_quantile][is_log](self.pieces, np.where(is_valid, x, 0.0)[()], upper)
            return np.where(is_valid, found, np.nan)[()]

        def partials(y: Value, x: Value) -> tuple[Value]:
            point, level = (y, x) if is_quantile else (x, y)
            log = self._log_density(point) - (level if is_log else 0.0)
            return (sign * np.exp(-log if is_quantile else log),)

        return Level(
            "law." + "log" * is_log + (("cdf", "sf"), ("quantile", "isf"))[is_quantile][upper],
            function,
            partials,
            domain=(lo, hi) if is_quantile else self._ends,
            direction=sign,
            inverse=lambda y: self.primitive(not is_quantile, upper, is_log)(y),
            levels=self,
            is_quantile=is_quantile,
            is_log=is_log,
        )

    def _log_density(self, x: Value) -> Value:
        first, *others = self.pieces
        assert isinstance(first, Stretch)
        return density.local(self.pieces, x)[1] if others else first.log_density(x)


def _log_quantile(pieces: Pieces, log: np.ndarray, upper: bool) -> np.ndarray:
    found, sign = np.array(quantiles.quantile(pieces, np.exp(log), upper)), -1 if upper else 1
    if np.any(is_faint := (log < np.log(quantiles.LEAST_SHARE)) & (log > -np.inf)):
        found[is_faint] = first_reaching(
            lambda x: sign * cumulative.log_tail(pieces, x, upper),
            sign * np.asarray(log)[is_faint],
            *quantiles.span(pieces),
        )
    return found


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantile(Primitive):
    """Marks its first argument as the quantile of `pieces` at its second, for laws that have no `Level`."""

    pieces: Pieces
    upper: bool


def _first(value: Any, level: Any) -> Any:
    return value
