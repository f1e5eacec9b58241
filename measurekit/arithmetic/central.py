"""Probabilities away from the tails of a sum or product of named laws, without its table."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from measurekit.arithmetic.operands import is_named
from measurekit.arithmetic.tabulated import Tabulated
from measurekit.expr import Value, implicit, is_traced
from measurekit.numerics.convolution.fourier import LEFT_OUT, RELATIVE_ERROR, Middle, Term, middle_of_sum
from measurekit.pieces.piece import Pieces
from measurekit.pieces.stretch import Stretch
from measurekit.sets import Lattice
from measurekit.sets.matching import EPSILON

_LEVELS = np.array([LEFT_OUT, 0.16])
_SHORTFALL_ERROR = 16 * EPSILON
_WIDEST_TAIL = 3e-3
_LEAST_KEPT = 0.2
"""A law cut to less of its mass has a spread that its own quantiles do not show."""


class Named(NamedTuple):
    """The law of `step * u`, where a named law keeps the share `mass` from `start` to `stop`."""

    law: Any
    parameters: tuple[float, ...]
    start: float
    stop: float
    mass: float
    step: float

    @staticmethod
    def of(piece: Stretch) -> Named | None:
        """Leaves out the piece's shift."""
        law = piece.law
        if not (is_named(piece) and hasattr(law, "exact_quantile") and isinstance(piece.frame, Lattice)):
            return None
        if (mass := float(piece.unweighted_total().value) if any(piece.cut) else 1.0) < _LEAST_KEPT:
            return None
        numbers = piece.start, piece.stop, mass, piece.frame.step
        return Named(law, tuple(map(float, piece.parameters)), *map(float, numbers))

    def _marks(self) -> np.ndarray:
        """In order: an end, two points with most of the mass between them, and the other end."""
        low, high = (
            each(_LEVELS, *self.parameters) for each in (self.law.exact_quantile, self.law.exact_isf)
        )
        u = np.minimum(np.maximum([*low, *high[::-1]], self.start), self.stop)
        return np.sort(self.step * u)

    def _log_density(self, x: np.ndarray) -> np.ndarray:
        return self.law.log_density(x / self.step, *self.parameters) - np.log(abs(self.step) * self.mass)

    def term(self, copies: int) -> Term:
        lo, low, high, hi = self._marks().tolist()
        return Term(self._log_density, lo, hi, (high - low) / 2, copies)

    def log_term(self, power: float) -> Term:
        """The log of a positive variable to the power 1 or -1."""
        lo, low, high, hi = np.sort(power * np.log(self._marks())).tolist()
        return Term(lambda y: self._log_density(np.exp(power * y)) + power * y, lo, hi, (high - low) / 2)


class Smeared(NamedTuple):
    """A law plus a uniform one. Its cdf is a difference of the law's `exact_shortfall`, E max(x - X, 0).

    In the law's own units the uniform one has this `width`, and rounding is that of numbers of this `size`.
    """

    named: Named
    start: float
    width: float
    size: float

    @staticmethod
    def of(named: Named, flat: Named, shift: float, size: float) -> Smeared | None:
        law, step = named.law, named.step
        if not (hasattr(law, "exact_shortfall") and named.mass == 1 and hasattr(flat.law, "is_flat")):
            return None
        ends = sorted([flat.step * flat.start, flat.step * flat.stop], reverse=step < 0)
        width = abs(flat.step * (flat.stop - flat.start) / step)
        mean, sd = float(law.exact_mean(*named.parameters)), float(law.exact_var(*named.parameters)) ** 0.5
        size = (size + abs(ends[0])) / abs(step) + abs(mean) + sd + width
        is_sharp = _SHORTFALL_ERROR * size < RELATIVE_ERROR * _WIDEST_TAIL * width
        return Smeared(named, shift + ends[0], width, size) if is_sharp else None

    def tail(self, x: np.ndarray, upper: bool) -> np.ndarray:
        """The mass on one side of each point, or NaN where either side has too little."""
        law, parameters, lo, _, _, step = self.named
        u = x - self.start if step == 1 else (x - self.start) / step
        both = np.concatenate([u, u - self.width])
        both = law.exact_shortfall(both if lo == -np.inf else np.maximum(both, lo), *parameters)
        below = (both[: len(u)] - both[len(u) :]) / self.width
        share = _SHORTFALL_ERROR / RELATIVE_ERROR / self.width
        values = below if upper == (step < 0) else 1 - below
        values[np.abs(below - 0.5) + share * np.abs(u) >= 0.5 - share * self.size] = np.nan
        return values


def lone(pieces: Pieces) -> Stretch | None:
    return pieces[0] if len(pieces) == 1 and isinstance(pieces[0], Stretch) else None


class Summands(NamedTuple):
    """`shift` plus independent named laws, each with its number of copies."""

    shift: float
    size: float
    """Of the numbers that were added to give `shift`."""
    copies: dict[Named, int]

    @staticmethod
    def of(pieces: Pieces) -> Summands | None:
        if (piece := lone(pieces)) is None or not isinstance(piece.frame, Lattice):
            return None
        origin, step = float(piece.frame.origin), float(piece.frame.step)
        if (named := Named.of(piece)) is not None:
            return Summands(origin, abs(origin), {named: 1})
        if any(piece.cut) or (inner := getattr(piece.law, "summands", None)) is None:
            return None
        moved = _counted((each._replace(step=step * each.step), n) for each, n in inner.copies.items())
        return Summands(origin + step * inner.shift, abs(origin) + abs(step) * inner.size, moved)

    def plus(self, other: Summands) -> Summands:
        copies = _counted([*self.copies.items(), *other.copies.items()])
        return Summands(self.shift + other.shift, self.size + other.size, copies)

    def middle(self) -> Middle | Smeared | None:
        if list(self.copies.values()) == [1, 1]:
            for law, flat in itertools.permutations(self.copies):
                if (smeared := Smeared.of(law, flat, self.shift, self.size)) is not None:
                    return smeared
        return middle_of_sum([each.term(n) for each, n in self.copies.items()], self.shift, self.size)


def _counted(pairs: Iterable[tuple[Named, int]]) -> dict[Named, int]:
    copies: dict[Named, int] = {}
    for each, count in pairs:
        copies[each] = copies.get(each, 0) + count
    return copies


class Central(Tabulated):
    """The route depends on the point alone, so that an answer never depends on what was asked before."""

    @property
    def middle(self) -> Middle | Smeared | None:
        raise NotImplementedError

    def middle_tail(self, middle: Middle | Smeared, x: np.ndarray, upper: bool) -> np.ndarray:
        return middle.tail(x, upper)

    def exact_cdf(self, x: Value) -> Value:
        return self._tail(False, x) if not is_traced(x) else implicit("cdf", partial(self._tail, False), x)

    def exact_sf(self, x: Value) -> Value:
        return self._tail(True, x) if not is_traced(x) else implicit("sf", partial(self._tail, True), x)

    def _tail(self, upper: bool, x: Any) -> Any:
        exact = self.exact_logsf if upper else self.exact_logcdf
        if self.middle is None:
            return np.exp(exact(x))
        x = np.asarray(x)
        flat = x.ravel()
        values = self.middle_tail(self.middle, flat, upper)
        if np.count_nonzero(rest := np.isnan(values)):
            values[rest] = np.exp(exact(flat[rest]))
        return values.reshape(x.shape)[()]
