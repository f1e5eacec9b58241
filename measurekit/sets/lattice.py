"""Evenly spaced points, and how several such sets overlap."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.expr import Value, is_traced, show
from measurekit.sets.matching import EPSILON, matches, move

MOST_RESIDUES = 2000


class Lattice(NamedTuple):
    """The points `origin + step * k` for whole k, with bounds on the rounding of `origin` and `step`."""

    origin: Value = 0.0
    step: Value = 1.0
    origin_error: Value = 0.0
    step_error: Value = 0.0

    def point(self, k: Value) -> tuple[Value, Value]:
        """The k-th point and its error bound."""
        if self is WHOLE_NUMBERS:
            return k, 0.0
        location, error = move(k, 0.0, self.origin, self.step)
        if is_traced(location):
            return location, error
        return location, error + self.origin_error + np.where(np.isinf(k), 0.0, np.abs(k) * self.step_error)

    def place(self, k: Value) -> Value:
        """`point` without the bound on its error, which costs more than the point."""
        is_quick = self is not WHOLE_NUMBERS and not is_traced(k, self.origin, self.step)
        return self.origin + self.step * k if is_quick else self.point(k)[0]

    def position(self, x: Value) -> Value:
        return x if self is WHOLE_NUMBERS else (x - self.origin) / self.step

    def reach(self, x: Value) -> Value:
        return self.position(x)

    @property
    def rises(self) -> Value:
        return self.step > 0

    def log_slope_at(self, x: Value) -> Value:
        return np.log(np.abs(self.step))

    def each(self, function: Callable[[Value, int], Value]) -> Lattice:
        return self if self is WHOLE_NUMBERS else Lattice(*[function(part, 0) for part in self])

    def nearest(self, x: Value, slack: Value = 0.0) -> tuple[Value, Value]:
        return nearest_index(self, x, slack)

    def indices(self, lo: Value, hi: Value, lo_closed: Value, hi_closed: Value) -> tuple[Value, Value]:
        return indices_within(self, lo, hi, lo_closed, hi_closed)

    def moved(self, shift: Value, scale: Value) -> Lattice:
        origin, origin_error = move(self.origin, self.origin_error, shift, scale)
        step, step_error = move(self.step, self.step_error, 0.0, scale)
        return Lattice(origin, step, origin_error, step_error)

    def every(self, stride: int, first: float) -> Lattice:
        """The sub-lattice of the indices `first + stride * j`."""
        origin, origin_error = self.point(first)
        step, step_error = move(self.step, self.step_error, 0.0, float(stride))
        return Lattice(origin, step, origin_error, step_error)

    def covers(self, other: Lattice) -> bool:
        ratio = _ratio(other, self)
        return ratio is not None and ratio.denominator == 1 and bool(self.nearest(*other.point(0.0))[1])

    def __repr__(self) -> str:
        scaled = "Integers" if abs(self.step) == 1 else f"{show(abs(self.step))} * Integers"
        if self.nearest(0.0)[1]:
            return scaled if abs(self.step) == 1 else f"({scaled})"
        return f"({show(self.origin)} + {scaled})"

    def __reduce__(self) -> str | tuple[type, tuple[Value, ...]]:
        return "WHOLE_NUMBERS" if self is WHOLE_NUMBERS else (Lattice, tuple(self))


WHOLE_NUMBERS = Lattice()


def nearest_index(frame: Any, x: Value, slack: Value = 0.0) -> tuple[Value, Value]:
    """The index of the frame's point nearest `x`, and whether `x` is that point."""
    k = np.rint(frame.reach(x))
    location, error = frame.point(k)
    return k, matches(x, location, error + slack)


def indices_within(
    frame: Any, lo: Value, hi: Value, lo_closed: Value, hi_closed: Value
) -> tuple[Value, Value]:
    """The least and greatest index of the points in a window. The first is greater if there are none."""
    rising, ends = frame.rises, []
    for end, closed, direction in ((lo, lo_closed, 1.0), (hi, hi_closed, -1.0)):
        k, on = frame.nearest(end)
        inward = np.where(rising, direction, -direction)
        passed = -inward * np.floor(-inward * frame.reach(end))
        ends.append(np.where(on, np.where(closed, k, k + inward), passed))
    return np.where(rising, ends[0], ends[1]), np.where(rising, ends[1], ends[0])


def _ratio(a: Lattice, b: Lattice) -> Fraction | None:
    """The ratio of the steps, if it is a simple fraction within rounding."""
    big, small = sorted([abs(float(a.step)), abs(float(b.step))], reverse=True)
    ratio = Fraction(big / small).limit_denominator(100_000)
    slack = 4 * EPSILON + a.step_error / abs(a.step) + b.step_error / abs(b.step)
    if abs(float(ratio) * small / big - 1) > slack:
        return None
    return ratio if abs(a.step) >= abs(b.step) else 1 / ratio


def separate(lattices: list[Lattice]) -> tuple[list[Lattice], np.ndarray]:
    """Lattices that cover the same points and are disjoint, but for the crossing points returned too."""
    groups: list[list[tuple[Lattice, Fraction]]] = []
    for lattice in lattices:
        for group in groups:
            if (ratio := _ratio(lattice, group[0][0])) is not None:
                group.append((lattice, ratio))
                break
        else:
            groups.append([(lattice, Fraction(1))])
    classes = [residue for group in groups for residue in _residues(group)]
    # Lattices with unrelated steps share at most one point, which lies near where they were built.
    crossings = []
    for place, group in enumerate(groups):
        for a, _ in group:
            points, errors = a.point(np.arange(-1000.0, 1001.0))
            errors = np.broadcast_to(errors, points.shape)
            for b, _ in (member for later in groups[:place] for member in later):
                shared = b.nearest(points, errors)[1]
                crossings += list(zip(points[shared], errors[shared], strict=True))
    return classes, np.reshape(crossings, (-1, 2))


def _residues(group: list[tuple[Lattice, Fraction]]) -> list[Lattice]:
    ratios = [ratio for _, ratio in group]
    period = Fraction(math.lcm(*[r.numerator for r in ratios]), math.gcd(*[r.denominator for r in ratios]))
    if sum(period / ratio for ratio in ratios) > MOST_RESIDUES:
        raise UnsupportedError(
            f"The lattices {[lattice for lattice, _ in group]} interleave in more than {MOST_RESIDUES} ways. "
            "Restrict them to a bounded set, or bring their steps closer."
        )
    classes: list[Lattice] = []
    for place, (lattice, ratio) in enumerate(group):
        stride = int(period / ratio)
        for first in range(stride):
            residue = lattice if stride == 1 else lattice.every(stride, float(first))
            if not any(earlier.covers(residue) for earlier, _ in group[:place]):
                classes.append(residue)
    return classes
