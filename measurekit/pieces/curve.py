"""A strictly monotone map from a law's own coordinate to the line, where a piece is not merely moved."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from measurekit._threads import cached_property
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, is_traced, substitute, walk
from measurekit.expr.node import PRIMITIVES
from measurekit.pieces.formula import Formula
from measurekit.pieces.piece import LeafMap
from measurekit.sets import WHOLE_NUMBERS, Lattice, Set
from measurekit.sets.lattice import indices_within, nearest_index
from measurekit.sets.matching import EPSILON, LARGEST_WHOLE, move


@dataclass(frozen=True, eq=False)
class Bend:
    """`forward` on the stretch from `first` to `last`, where it has the limits `limits`."""

    forward: Formula
    backward: Formula
    log_slope: Formula
    """Of `forward`, as a function of its result. The first slot is its argument."""
    parameters: tuple[Value, ...]
    first: float
    last: float
    limits: tuple[Value, Value]
    direction: int

    def each(self, function: LeafMap) -> Bend:
        parameters = tuple(function(each, 0) for each in self.parameters)
        limits = function(self.limits[0], 0), function(self.limits[1], 0)
        return replace(self, parameters=parameters, limits=limits)

    def end(self, t: Value) -> Value:
        """The image of a point that may lie on an end of the stretch, or past it."""
        value = self.forward.at(t, *self.parameters)
        for passes, edge, limit in zip(
            (np.less_equal, np.greater_equal), (self.first, self.last), self.limits, strict=True
        ):
            passed = passes(t, edge)
            if np.isfinite(edge) if is_traced(t) else np.count_nonzero(passed):
                value = np.where(passed, limit, value)
        return value[()]

    def place(self, t: Value) -> Value:
        return self.forward.at(t, *self.parameters) if is_traced(t) else self.end(t)

    def point(self, t: Value, error: Value) -> tuple[Value, Value]:
        value = self.place(t)
        if is_traced(value):
            return value, 0.0
        is_exact = (np.floor(value) == value) & (np.abs(value) <= LARGEST_WHOLE)
        bound = np.where(is_exact, 0.0, 4 * EPSILON * np.abs(value))
        if np.any(error):
            bound = bound + np.fmax(*[np.abs(self.end(t + side) - value) for side in (-error, error)])
        return value, np.where(bound < np.inf, bound, 0.0)[()]

    def position(self, x: Value) -> Value:
        return self.backward.at(x, *self.parameters)

    def reach(self, x: Value) -> Value:
        """`position`, and an infinity on the side that `x` lies on where it is never reached."""
        if not is_traced(x) and np.all(np.isinf(x)):
            return self.direction * x
        attained = self._attained(x)
        return self._to_the_ends(x, attained, self.position(attained))

    def undone(self, x: Value) -> tuple[Value, Value]:
        """The nearest point of the stretch to the preimage of `x`, and the log of the slope there."""
        attained = self._attained(x)
        t = self.position(attained)
        log_slope = self.log_slope.at(attained, t, *self.parameters)
        if is_traced(x):
            return t, log_slope
        t = self._to_the_ends(x, attained, t)
        return t if attained is x and not is_traced(t) else np.clip(t, self.first, self.last), log_slope

    def _to_the_ends(self, x: Value, attained: Value, t: Value) -> Value:
        """The positions `t` of the points that are `attained`, with those of the other `x` filled in."""
        if not is_traced(t):
            t = np.minimum(np.maximum(t, self.first), self.last)
            if attained is x and not is_traced(*self.limits):
                return t
        for side, edge, limit in zip((-1, 1), (self.first, self.last), self.limits, strict=True):
            if not is_traced(limit) and np.all(np.isinf(limit)):
                t = t if is_traced(x) else np.where(x == limit, side * np.inf, t)
            else:
                beyond = x > limit if side == self.direction else x < limit
                t = np.where(beyond, side * np.inf, np.where(x == limit, edge, t))
        return t[()]

    def _attained(self, x: Value) -> Value:
        """With NaN for the points that it never reaches, on which a search would spend most."""
        if is_traced(x, *self.limits):
            return x
        low, high = self.limits[:: self.direction]
        is_inside = np.logical_and(low < x, x < high)
        return x if is_inside.all() else np.where(is_inside, x, np.nan)[()]

    def is_undone_by(self, value: Value, t: Value) -> bool:
        """Whether the function `value` of `t` is spelt as the inverse."""
        return not self.parameters and substitute(self.backward.body, {self.backward.variable: t}) is value


Stage = Lattice | Bend


@dataclass(frozen=True, eq=False)
class Curve:
    """Affine maps and bends, one after another. It stands in for a `Lattice` as the frame of a piece."""

    stages: tuple[Stage, ...]

    @staticmethod
    def of(*frames: Stage | Curve) -> Lattice | Curve:
        """The frames in turn, with neighbouring affine ones joined."""
        stages: list[Stage] = []
        for frame in frames:
            for stage in frame.stages if isinstance(frame, Curve) else [frame]:
                if isinstance(stage, Lattice) and stages and isinstance(before := stages[-1], Lattice):
                    stage = before.moved(stage.origin, stage.step)
                    stages.pop()
                if not _is_identity(stage):
                    stages.append(stage)
        if len(stages) == 1 and isinstance(stages[0], Lattice):
            return stages[0]
        return Curve(tuple(stages)) if stages else WHOLE_NUMBERS

    def each(self, function: LeafMap) -> Curve:
        return Curve(tuple(stage.each(function) for stage in self.stages))

    def __iter__(self) -> Iterator[Value]:
        """Its numeric fields."""
        for stage in self.stages:
            yield from stage if isinstance(stage, Lattice) else (*stage.parameters, *stage.limits)

    @cached_property
    def has_formulas(self) -> bool:
        """Whether every bend has a closed inverse."""
        inverses = [stage.backward.body for stage in self.stages if isinstance(stage, Bend)]
        return all(PRIMITIVES.get(node.op.name) is node.op for node in walk(*inverses))

    @property
    def rises(self) -> Value:
        sign: Value = 1.0
        for stage in self.stages:
            sign = sign * (np.sign(stage.step) if isinstance(stage, Lattice) else stage.direction)
        return sign > 0

    def point(self, u: Value) -> tuple[Value, Value]:
        error: Value = 0.0
        for stage in self.stages:
            u, error = _advanced(stage, u, error)
        return u, error

    def place(self, u: Value) -> Value:
        for stage in self.stages:
            u = stage.place(u)
        return u

    def position(self, x: Value) -> Value:
        if not is_traced(x):
            return self.reach(x)
        for stage in reversed(self.stages):
            x = stage.position(x)
        return x

    def reach(self, x: Value) -> Value:
        for stage in reversed(self.stages):
            x = stage.reach(x)
        return x

    def undone(self, x: Value) -> tuple[Value, Value]:
        """The u of the point `x`, and log|dx/du| there, which may be NaN on an end."""
        total: Value = 0.0
        for stage in reversed(self.stages):
            x, log_slope = undone(stage, x)
            total = total + log_slope
        return x, total

    def log_slope_at(self, x: Value) -> Value:
        return self.undone(x)[1]

    def nearest(self, x: Value, slack: Value = 0.0) -> tuple[Value, Value]:
        k, on = nearest_index(self, x, slack)
        return k, on & (np.abs(k) < np.inf)  # a limit of the points is not one of them

    def indices(self, lo: Value, hi: Value, lo_closed: Value, hi_closed: Value) -> tuple[Value, Value]:
        return indices_within(self, lo, hi, lo_closed, hi_closed)

    def moved(self, shift: Value, scale: Value) -> Lattice | Curve:
        return Curve.of(self, WHOLE_NUMBERS.moved(shift, scale))

    @property
    def origin(self) -> Value:
        raise uneven()

    step = origin


def undone(frame: Stage | Curve, x: Value) -> tuple[Value, Value]:
    """The position of `x` in any frame, and the log of the frame's slope there."""
    return (frame.position(x), frame.log_slope_at(x)) if isinstance(frame, Lattice) else frame.undone(x)


def uneven() -> UnsupportedError:
    return UnsupportedError(
        "This needs evenly spaced atoms, and a map has spread these unevenly. Restrict the measure to a "
        "bounded set before the map."
    )


def _is_identity(stage: Stage) -> bool:
    if isinstance(stage, Bend) or is_traced(*stage) or any(map(np.ndim, stage)):
        return False
    return bool(stage.origin == 0 and stage.step == 1)


def _advanced(stage: Stage, t: Value, error: Value) -> tuple[Value, Value]:
    if isinstance(stage, Bend):
        return stage.point(t, error)
    return move(t, error, stage.origin, stage.step)


class Scattered(Set):
    """The points of a curve at the whole numbers from `start` to `stop`."""

    def __init__(self, curve: Curve, start: float, stop: float) -> None:
        self.curve, self.start, self.stop = curve, start, stop

    def holds(self, x: Value, error: Value = 0.0) -> Value:
        k, on = self.curve.nearest(x, error)
        return on & (self.start <= k) & (k <= self.stop)

    def __repr__(self) -> str:
        first = np.clip(0.0, self.start, self.stop)
        k = np.clip(first + np.arange(3.0) * (1 if first < self.stop else -1), self.start, self.stop)
        return f"<the points {', '.join(f'{x:g}' for x in self.curve.point(k)[0])}, ...>"
