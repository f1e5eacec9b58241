"""A mass, held so that 0.3 stays 0.3 and exp(-655000) does not underflow."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from measurekit._threads import cached_property
from measurekit.expr import Value, is_traced, log_of

_LARGEST_FACTOR = 1e150
_LEAST_FACTOR = 1 / _LARGEST_FACTOR
_FEW = 8


class SimulationError(float):
    """An error estimate that came from simulation. Sums and multiples of it say so too."""

    def __add__(self, other: float) -> SimulationError:
        return SimulationError(float(self) + float(other))

    def __mul__(self, other: float) -> SimulationError:
        return SimulationError(float(self) * float(other))

    __radd__, __rmul__ = __add__, __mul__


def largest_error(errors: Iterable[float]) -> float:
    errors = list(errors)
    return SimulationError(max(errors)) if SimulationError in map(type, errors) else max(errors)


def _are_ordinary(factors: Value) -> bool:
    if not isinstance(factors, np.ndarray) or factors.ndim != 1 or not 0 < len(factors) <= _FEW:
        return False
    numbers = factors.tolist()
    return min(numbers) >= _LEAST_FACTOR and sum(numbers) <= _LARGEST_FACTOR


@dataclass(frozen=True, eq=False, init=False)
class Weight:
    """The non-negative number `factor * exp(exponent)`, or a batch of them.

    `error` estimates its relative error, and is 0 unless quadrature or simulation went into it.
    """

    factor: Value
    exponent: Value
    error: float
    is_number: bool = field(init=False, repr=False)
    """Whether it is one known number, for which NumPy's reductions would cost more than the work."""
    _is_ordinary: bool = field(init=False, repr=False)
    """Whether the factor is known at a glance to be positive and far from the ends of the floats."""

    def __init__(self, factor: Value = 1.0, exponent: Value = 0.0, error: float = 0.0) -> None:
        fields = self.__dict__  # quicker than the setters of a frozen class
        fields["factor"], fields["exponent"], fields["error"] = factor, exponent, error
        if isinstance(factor, float):
            fields["is_number"] = isinstance(exponent, float)
            fields["_is_ordinary"] = _LEAST_FACTOR <= factor <= _LARGEST_FACTOR
        else:
            fields["is_number"], fields["_is_ordinary"] = False, _are_ordinary(factor)

    @property
    def is_simulated(self) -> bool:
        return isinstance(self.error, SimulationError)

    @property
    def log(self) -> Value:
        if type(self.factor) is float and self.factor == 1:
            return self.exponent
        if self._is_ordinary and not is_traced(self.exponent):
            return self._ordinary_log
        return np.where(self._vanishes, -np.inf, log_of(self.factor) + self.exponent)[()]

    @cached_property
    def _ordinary_log(self) -> Value:
        return np.log(self.factor) + self.exponent

    @property
    def value(self) -> Value:
        if type(self.exponent) is float and self.exponent == 0:
            return self.factor
        if is_traced(self.factor, self.exponent):
            return self.factor * np.exp(self.exponent)
        product = self.factor * np.exp(self.exponent)
        if self.is_number and self._is_ordinary and abs(self.exponent) < 300:
            return product
        return np.where((np.abs(self.exponent) < 300) & ~self._vanishes, product, np.exp(self.log))[()]

    @property
    def _vanishes(self) -> Value:
        """Where it is known to be zero. A traced part is taken to be positive."""
        by_factor = np.False_ if self._is_ordinary or is_traced(self.factor) else np.equal(self.factor, 0)
        return by_factor if is_traced(self.exponent) else by_factor | (self.exponent == -np.inf)

    @property
    def is_zero(self) -> bool:
        if self.is_number:
            return bool(self.factor == 0 or self.exponent == -np.inf)
        vanishes = self._vanishes
        return bool(np.count_nonzero(vanishes) == vanishes.size)

    def each(self, function: Callable[[Value], Value]) -> Weight:
        return Weight(function(self.factor), function(self.exponent), self.error)

    def where(self, condition: Value) -> Weight:
        """Zero where `condition` fails."""
        if is_traced(condition):
            return Weight(self.factor, np.where(condition, self.exponent, -np.inf), self.error)
        return self if np.all(condition) and not np.ndim(condition) else self * Weight(1.0 * condition)

    def _tame(self) -> Weight:
        """With a factor that products cannot push out of range."""
        if self._is_ordinary or is_traced(self.factor):
            return self
        wild = (self.factor > _LARGEST_FACTOR) | (self.factor < 1 / _LARGEST_FACTOR) & (self.factor > 0)
        if wild is False or not np.count_nonzero(wild):
            return self
        return Weight(np.where(wild, 1.0, self.factor), np.where(wild, self.log, self.exponent), self.error)

    def __mul__(self, other: Weight) -> Weight:
        """Zero times an infinite mass is zero."""
        if other is ONE and self._is_ordinary:
            return self
        is_factor = other.is_number and not other.exponent and type(other.error) is float and not other.error
        if is_factor and self._is_ordinary and other._is_ordinary:
            return Weight(self.factor * other.factor, self.exponent, self.error)
        a, b = self._tame(), other._tame()
        exponent = a.exponent + b.exponent
        is_lost = not is_traced(exponent) and exponent != exponent
        if is_lost is not False and np.count_nonzero(is_lost):
            exponent = np.where(a._vanishes | b._vanishes, -np.inf, exponent)
        return Weight(
            a.factor * b.factor, exponent, b.error + a.error if b.is_simulated else a.error + b.error
        )

    def __truediv__(self, other: Weight) -> Weight:
        a, b = self._tame(), other._tame()
        factor = (
            np.float64(a.factor) / b.factor if a.is_number and b.is_number else np.divide(a.factor, b.factor)
        )
        return Weight(factor, a.exponent - b.exponent, largest_error([a.error, b.error]))

    def reduce(self, axis: int = -1) -> Weight:
        """The sum along an axis."""
        if is_traced(self.factor, self.exponent):
            if not is_traced(self.exponent) and not np.any(self.exponent):
                return Weight(np.sum(self.factor + self.exponent, axis=axis), 0.0, self.error)
            return Weight(1.0, np.logaddexp.reduce(self.log, axis=axis), self.error)
        if not np.count_nonzero(self.exponent):
            total = np.add.reduce(self.factor + self.exponent, axis=axis)
            if np.count_nonzero(total < np.inf) == total.size:
                return Weight(total, 0.0, self.error)
        tame = self._tame()
        exponent = np.where(tame._vanishes, -np.inf, tame.exponent)
        top = np.max(exponent, axis=axis, keepdims=True, initial=-np.inf)
        shares = np.where(exponent == top, 1.0, np.exp(exponent - top))
        return Weight(np.sum(tame.factor * shares, axis=axis), np.squeeze(top, axis)[()], self.error)


ONE, ZERO = Weight(), Weight(0.0)


def running_sums(terms: np.ndarray) -> np.ndarray:
    """With each addition's rounding put back, so that a million terms stay within one rounding."""
    sums = np.cumsum(terms)
    before, after = sums[:-1], sums[1:]
    lost = np.maximum(before, terms[1:])
    lost -= after
    lost += np.minimum(before, terms[1:])
    np.add(after, np.cumsum(lost, out=lost), out=after, where=after < np.inf)
    return sums


def total_of(weights: Iterable[Weight]) -> Weight:
    """The sum, with the largest relative error of the parts."""
    parts = list(weights)
    if len(parts) < 2:
        return parts[0] if parts else ZERO
    error = largest_error([each.error for each in parts])
    are_numbers = all(each.is_number for each in parts)
    live = [each for each in parts if each.factor] if are_numbers else []
    if 0 < len(live) < _FEW and all(each._is_ordinary for each in live):
        top = max([each.exponent for each in live])
        if abs(top) < np.inf:
            shares = [
                each.factor * (1 if each.exponent == top else np.exp(each.exponent - top)) for each in live
            ]
            return Weight(np.float64(sum(shares)), top or 0.0, error)
    fields = [each.factor for each in parts] + [each.exponent for each in parts]
    columns, stack = (fields, np.array) if are_numbers else (np.broadcast_arrays(*fields), np.stack)
    total = Weight(stack(columns[: len(parts)]), stack(columns[len(parts) :])).reduce(axis=0)
    return Weight(total.factor, total.exponent, error)
