"""An expression of one variable as a function of arrays, with its removable gaps filled."""

import math

import numpy as np
from numpy.typing import ArrayLike

from measurekit._threads import cached_property
from measurekit.analysis.asymptotics import Germ, limit
from measurekit.analysis.ranges import bounds
from measurekit.analysis.tails import converges
from measurekit.engines.overflow import widened
from measurekit.engines.progress import evaluated
from measurekit.expr import Expr, Program, Value, Variable, walk
from measurekit.expr import primitives as p
from measurekit.numerics.convolution.depth import OutOfReachError, scanning
from measurekit.numerics.quadrature.panels import Flags, Floats

# More distinct gaps than this in one call are a stretch, which has no limits to find.
_MOST_GAPS = 256
_PLAIN = (p.ADD, p.SUBTRACT, p.NEGATIVE, p.MULTIPLY, p.DIVIDE, p.POWER, p.LOG, p.LOG1P)


def beside(x: ArrayLike, side: ArrayLike) -> Floats:
    """Two points on one side of each x, along a new first axis: one very near it, and one less so."""
    x = np.asarray(x, dtype=float)
    step = np.abs(np.spacing(x))
    return x + np.multiply(side, [np.maximum(16 * step, 1e-150), np.maximum(16384 * step, 1e-75)])


def _is_special(at: Expr) -> bool:
    return at.op is p.GAMMA or isinstance(at.op.function, np.ufunc) and at.op.function not in p.BY_UFUNC


class Formula:
    """`value` as a function of `variable`, on a range that ends at `hi`."""

    def __init__(self, value: Value, variable: Variable, hi: float) -> None:
        self.value, self.variable, self._hi = value, variable, hi
        self._program = Program([value], [variable])
        self._far_germs: dict[float, dict[Expr, Germ]] = {math.inf: {}, -math.inf: {}}

    def converges(self, point: float, side: int, power: int = 0) -> bool | None:
        """Whether its exponential times |x|**power has finite mass on that side of the point."""
        log = self.value + power * np.log(np.abs(self.variable)) if power else self.value
        return converges(log, self.variable, point, side, self._far_germs.get(point))

    def is_bounded_near(self, points: Floats) -> Flags:
        """Whether its ranges show that it is bounded above on both sides of each point."""
        if any(node.shape for node in walk(self.value)):
            return np.zeros(points.shape, bool)
        box = {self.variable: (beside(points, -1)[1], beside(points, 1)[1])}
        return np.broadcast_to(bounds(self.value, box)[1] < np.inf, points.shape)

    def __call__(self, x: ArrayLike) -> Floats:
        """The values as floating point gives them, and NaN where a tabulated law ends."""
        try:
            return np.asarray(self._program.first(x), dtype=float)
        except OutOfReachError:
            with scanning():
                return np.asarray(self._program.first(x), dtype=float)

    def reaches(self, point: float) -> bool:
        """Whether each tabulated law in it is worked out as far as `point`."""
        try:
            self._program.first(point)
        except OutOfReachError:
            return False
        return True

    def filled(self, x: ArrayLike) -> Floats:
        """The values, with limits from the right (from the left at `hi`) in place of isolated NaNs."""
        x = np.asarray(x, dtype=float)
        values = self(x)
        is_gap = np.isnan(values)
        if is_gap.any():
            is_gap &= ~np.isnan(x)
            points, places = np.unique(x[is_gap], return_inverse=True)
            if len(points) <= _MOST_GAPS:
                values[is_gap] = np.array([self._limit(point) for point in points.tolist()])[places]
        return values

    def is_out_of_range(self, point: float) -> bool:
        """Whether a step overflows or underflows, so that a NaN or an infinity at `point` proves nothing."""
        if not self.reaches(point):
            return True
        try:
            with np.errstate(over="raise", under="raise"):
                self(point)
        except FloatingPointError:
            return True
        # Special functions overflow without telling NumPy. Their poles are at 0 and below.
        silent = [each for each in walk(self.value) if _is_special(each)]
        return any(
            np.any((result == np.inf) & (argument != np.minimum(np.round(argument), 0)))
            for result, argument in (Program([at, at.args[-1]], [self.variable])(point) for at in silent)
        )

    def _limit(self, point: float) -> float:
        side = -1 if point >= self._hi else 1
        if math.isfinite(point) and self.is_out_of_range(point):
            return math.nan
        found = limit(self.value, self.variable, point, side)
        if found is not None:
            return found
        near, far = self(beside(point, side) if math.isfinite(point) else np.copysign([1e150, 1e75], point))
        return float(np.copysign(np.inf, near - far) if abs(near - far) > 1 else near)


class LogDensity(Formula):
    """A formula that is worked again in logs wherever an overflow inside it gives -inf or NaN."""

    def __call__(self, x: ArrayLike) -> Floats:
        values = super().__call__(x)
        evaluated(values.size)
        if (is_lost := ~(values > -np.inf)).any() and self._is_plain:
            # Where long floats have a wider range, they spare the second formula.
            (longer,) = self._program.run([np.asarray(x, np.longdouble)[is_lost]])
            if np.isfinite(longer).all():
                values[is_lost] = longer
                return values
        if is_lost.any() and self._wide is not None:
            again = self._wide.first(np.asarray(x)[is_lost])
            values[is_lost] = np.where(np.isfinite(again), again, values[is_lost])
        return values

    @cached_property
    def _is_plain(self) -> bool:
        return all(not node.shape and (not node.args or node.op in _PLAIN) for node in walk(self.value))

    @cached_property
    def _wide(self) -> Program | None:
        if not any(node.op in (p.LOG, p.LOG1P) and node.args[0].args for node in walk(self.value)):
            return None
        wide = widened(self.value, high_power=1, is_log=True)
        return None if wide is self.value else Program([wide], [self.variable])
