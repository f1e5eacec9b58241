"""Probabilities away from the tails of a sum or product of named laws, without its table."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from measurekit.arithmetic.operands import is_named
from measurekit.arithmetic.tabulated import Tabulated
from measurekit.expr import Value, implicit
from measurekit.numerics.convolution.fourier import LEFT_OUT, Middle, Term
from measurekit.pieces.piece import Pieces
from measurekit.pieces.stretch import Stretch
from measurekit.sets import Lattice

_LEVELS = np.array([LEFT_OUT, 0.16])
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
        if (mass := float(piece.unweighted_total().value)) < _LEAST_KEPT:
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


def lone(pieces: Pieces) -> Stretch | None:
    return pieces[0] if len(pieces) == 1 and isinstance(pieces[0], Stretch) else None


class Summands(NamedTuple):
    """`shift` plus independent named laws, each with its number of copies."""

    shift: float
    size: float
    """Of the numbers that were added to give `shift`."""
    copies: Counter[Named]

    @staticmethod
    def of(pieces: Pieces) -> Summands | None:
        if (piece := lone(pieces)) is None or not isinstance(piece.frame, Lattice):
            return None
        origin, step = float(piece.frame.origin), float(piece.frame.step)
        if (named := Named.of(piece)) is not None:
            return Summands(origin, abs(origin), Counter([named]))
        if any(piece.cut) or (inner := getattr(piece.law, "summands", None)) is None:
            return None
        moved: Counter[Named] = Counter()
        for each, count in inner.copies.items():
            moved[each._replace(step=step * each.step)] += count
        return Summands(origin + step * inner.shift, abs(origin) + abs(step) * inner.size, moved)

    def plus(self, other: Summands) -> Summands:
        return Summands(self.shift + other.shift, self.size + other.size, self.copies + other.copies)


class Central(Tabulated):
    """The route depends on the point alone, so that an answer never depends on what was asked before."""

    @property
    def middle(self) -> Middle | None:
        raise NotImplementedError

    def middle_tail(self, middle: Middle, x: np.ndarray, upper: bool) -> np.ndarray:
        return middle.tail(x, upper)

    def exact_cdf(self, x: Value) -> Value:
        return implicit("cdf", functools.partial(self._tail, False), x)

    def exact_sf(self, x: Value) -> Value:
        return implicit("sf", functools.partial(self._tail, True), x)

    def _tail(self, upper: bool, x: Any) -> Any:
        exact = self.exact_logsf if upper else self.exact_logcdf
        if self.middle is None:
            return np.exp(exact(x))
        flat = np.ravel(x)
        values = self.middle_tail(self.middle, flat, upper)
        if (rest := np.isnan(values)).any():
            values[rest] = np.exp(exact(flat[rest]))
        return values.reshape(np.shape(x))[()]
