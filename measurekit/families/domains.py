"""The values that a family's parameter may take."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit.charts.definedness import count_poles
from measurekit.errors import InvalidParameterError
from measurekit.expr import ShapeError, Value, as_value, is_traced, shape_of
from measurekit.numerics.special.elementwise import SHORT, short_list
from measurekit.pieces.requirements import require
from measurekit.sets import Integers, Interval, Naturals, Points, Set
from measurekit.sets.surfaces import SURFACE_TOLERANCE


@dataclass(frozen=True)
class Domain:
    """Finite numbers from `lo` to `hi`, in arrays whose last `rank` axes make one parameter."""

    text: str
    lo: float = -np.inf
    hi: float = np.inf
    lo_open: bool = False
    hi_open: bool = False
    integer: bool = False
    rank: int = 0
    also: Callable[[Value], Value] | None = None
    """A further condition on a whole parameter."""
    advice: str = ""
    shape: tuple[int, ...] = ()
    """The lengths of those axes, where they are fixed."""

    @staticmethod
    def of(domain: Domain | Set) -> Domain:
        if isinstance(domain, Domain):
            return domain
        text = f"in {domain!r}"
        if domain in (Naturals, Integers):
            return Domain(text, lo=0.0 if domain == Naturals else -np.inf, integer=True)
        if domain.cells is not None and len(stretches := domain.cells.stretches()) == 1:
            lo, hi = map(float, stretches[0])
            # Stated ends let a prior touch an edge that is left out.
            if domain - Points([end for end in (lo, hi) if np.isfinite(end)]) == Interval(lo, hi, "neither"):
                return Domain(text, lo, hi, lo not in domain, hi not in domain)
        return Domain(text, rank=len(domain.event_shape), also=domain.holds, shape=domain.event_shape)

    def holds(self, value: Value, with_edges: bool = False) -> Value:
        inside: Value = True if is_traced(value) else np.isfinite(value)
        if self.lo > -np.inf:
            inside = inside & (value > self.lo if self.lo_open and not with_edges else value >= self.lo)
        if self.hi < np.inf:
            inside = inside & (value < self.hi if self.hi_open and not with_edges else value <= self.hi)
        return inside & (np.floor(value) == value) if self.integer else inside

    def _plainly_holds(self, value: Value) -> bool:
        """A quick proof that a batch of numbers, or one small vector or matrix, lies inside."""
        if type(value) is np.ndarray and value.size and not (self.rank or self.integer or self.also):
            return bool(self.lo < np.minimum.reduce(value, None) and np.maximum.reduce(value, None) < self.hi)
        if type(value) is not np.ndarray or value.ndim != self.rank or self.shape or self.integer:
            return False
        entries = value.ravel().tolist() if value.size <= SHORT**2 else []
        # Entries of ordinary size, so that `also` cannot overflow.
        if not (entries and math.hypot(*entries) < 1e100):
            return False
        if self.lo > -math.inf and min(entries) <= self.lo or self.hi < math.inf and max(entries) >= self.hi:
            return False
        return self.also is None or bool(self.also(value))

    def read(self, value: Any, name: str, owner: str) -> Value:
        """The argument as a number, array or expression, checked."""
        is_number = type(value) is int and -1e308 < value < 1e308
        is_number = is_number or type(value) is float and not self.integer
        if is_number and self.lo < value < self.hi and not (self.rank or self.also):
            return float(value)
        value = as_value(value, f"{owner}'s {name}")
        if self._plainly_holds(value):
            return value
        for pole in count_poles(value):
            # Analysis takes traced values to be finite, so it would skip a comparison with inf.
            overflows = ~(np.abs(value) < 1e308)
            require(~(pole & overflows), value, f"{owner}'s {name} must be finite, but is {{}}.")
        if len(shape_of(value)) < self.rank or self.shape and shape_of(value)[-self.rank :] != self.shape:
            message = f"{owner}'s {name} must be {self.text}, but has the shape {shape_of(value)}."
            length = self.shape[-1] if self.shape else 2
            raise ShapeError(message, value, length) if is_traced(value) else InvalidParameterError(message)
        message = (
            f"{owner}'s {name} must be {self.text}, but {'has' if self.rank else 'is'} {{}}.{self.advice}"
        )
        with np.errstate(all="ignore"):
            require(self.holds(value), value, message, at_edge=self.holds(value, with_edges=True))
            if self.also is not None:
                require(self.also(value), value, message)
        return value


def _adds_to_one(shares: Value) -> Value:
    total = sum(short_list(shares)) or np.sum(shares, axis=-1)
    return np.abs(total - 1) <= SURFACE_TOLERANCE


REAL = Domain("a finite number")
SPREAD = Domain("a finite number, 0 or more", lo=0.0)
"""For a scale, at whose zero the law is a point mass."""
POSITIVE = Domain(
    "a finite positive number",
    lo=0.0,
    lo_open=True,
    advice=" For the improper limit at 0, write Lebesgue(...).with_density(...).",
)
PROBABILITY = Domain("between 0 and 1", lo=0.0, hi=1.0)
WHOLE = Domain("a whole number", integer=True)
COUNT = Domain("a whole number, 0 or more", lo=0.0, integer=True)
POSITIVE_VECTOR = replace(POSITIVE, text="a vector of finite positive numbers", rank=1)
SHARES = Domain("a vector of probabilities that add up to 1", lo=0.0, hi=1.0, rank=1, also=_adds_to_one)
