"""A constrained log-density, moved to coordinates that range over all of space."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from measurekit._threads import cached_property
from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import surely
from measurekit.analysis.solve import affine_in
from measurekit.engines.simulation.peaks import Height
from measurekit.engines.simulation.rows import fused, streamlined, thinned
from measurekit.expr import Program, Value, Variable, is_traced, lift, substitute, walk
from measurekit.expr import primitives as p
from measurekit.expr.gradient import Gradient
from measurekit.expr.packing import packed
from measurekit.numerics.quadrature.panels import Floats

Points = dict[Variable, np.ndarray]

_MOST_IMPLIED = 16
_MANY_PEAKED = (p.LOGADDEXP, p.SIN, p.COS, p.TAN)
_CHEAP = 1500
_FAR_OUT = 12.0
_ROUNDING = 32.0


class Target:
    """The density in free coordinates, one for each variable, with its Jacobian.

    A constraint that bounds one variable given the earlier ones becomes part of that variable's range;
    any other bars points. A whole number k stands for the interval from k to k + 1.
    """

    spreads: tuple[int, ...] = ()
    """The places of the variables that are known to set the spread of others."""

    def __init__(
        self, log_density: Value, variables: Sequence[Variable], constraints: Sequence[Value]
    ) -> None:
        self.variables, self.problem = tuple(variables), (log_density, variables, constraints)
        self.coordinates = [Variable(each.name) for each in variables]
        ends, barriers = _ranges(self.variables, constraints)
        exact: dict[Variable, Value] = {}
        self._smooth: dict[Variable, Value] = {}
        self.log_jacobian: Value = 0.0
        self.is_real = np.array([not any(map(_is_bound, ends[each])) for each in variables])
        self._rounds = np.array(
            [[is_traced(end) or 0 < abs(end) < np.inf for end in ends[each]] for each in variables]
        )
        self._is_between = np.array([all(map(_is_bound, ends[each])) for each in variables])
        for place, variable in enumerate(variables):
            u, log_scale = self._free(place, exact)
            lo, hi = (substitute(end, exact) for end in ends[variable])
            x, log_slope = unbounded_to_range(u, lo, hi, variable.integer)
            exact[variable] = np.minimum(np.floor(x), variable.hi) if variable.integer else x
            self._smooth[variable] = np.clip(x - 0.5, variable.lo, variable.hi) if variable.integer else x
            self.log_jacobian = self.log_jacobian + log_slope + log_scale
        self._ends, self._values = ends, exact
        self._body = streamlined(log_density)
        allowed = substitute(functools.reduce(np.logical_and, barriers, True), exact)
        self.barrier = functools.reduce(np.logical_and, self._resolved(), allowed)
        self._log = substitute(self._body, exact) + self.log_jacobian
        self._place = Program(list(exact.values()), self.coordinates)
        self._exact = Program([self._log, self.barrier], self.coordinates)
        self.is_counted = any(each.integer for each in variables)

    def _free(self, place: int, exact: dict[Variable, Value]) -> tuple[Value, Value]:
        """What `unbounded_to_range` takes for one variable, given the earlier, and the log of its slope."""
        return self.coordinates[place], 0.0

    def _resolved(self) -> list[Value]:
        """The conditions for floats to follow `_free`."""
        return []

    def has_endless_neck(self, height: Height, point: Floats) -> bool:
        """Whether `height` is seen to grow without bound in a funnel that the coordinates have hidden."""
        return False

    def has_own_ends(self, variable: Variable) -> bool:
        """Whether no constraint has narrowed its range."""
        return not is_traced(*self._ends[variable]) and self._ends[variable] == (variable.lo, variable.hi)

    def in_coordinates(self, value: Value) -> Value:
        return substitute(streamlined(value), self._values)

    def placed(self, points: Floats) -> Points:
        return dict(zip(self.variables, self._place(*points.T), strict=True))

    def log_density(self, points: Floats) -> Floats:
        if self.spreads:
            return _cleaned(self._packed_weighing.first(points), True)
        return _cleaned(*self._weighing(*points.T))

    @cached_property
    def _packed_weighing(self) -> Program:
        """A hierarchy takes the same steps for each of its effects."""
        log, vector = packed(lift(np.where(self.barrier, fused(self._log), -np.inf)), self.coordinates)
        return Program([log], [vector])

    @cached_property
    def _weighing(self) -> Program:
        log = fused(self._log)
        return self._exact if log is self._log else Program([log, self.barrier], self.coordinates)

    @cached_property
    def smooth_log(self) -> Value:
        """With whole numbers free to lie between their values."""
        return substitute(self._body, self._smooth) + self.log_jacobian if self.is_counted else self._log

    @cached_property
    def _relaxed(self) -> Program:
        return Program([self.smooth_log, self.barrier], self.coordinates) if self.is_counted else self._exact

    def height(self, points: Floats) -> Floats:
        return _cleaned(*self._relaxed(*points.T))

    def is_at_rounding(self, points: Floats) -> np.ndarray:
        """Whether each point lies within about a hundred floats of an end other than 0."""
        lower, upper = self._rounds.T
        towards_upper = np.where(self._is_between, points, -points)
        return np.any(lower & (points < -_ROUNDING) | upper & (towards_upper > _ROUNDING), axis=1)

    def is_far_out(self, point: Floats) -> bool:
        """Whether a log or a logit is extreme, as where a climb has run down the neck of a funnel."""
        is_log = ~self.is_real & [not each.integer for each in self.variables]
        return bool(np.any(np.abs(point[is_log]) > _FAR_OUT))

    def allows(self, point: Floats) -> bool:
        return not is_traced(self.barrier) or bool(self._allowed.first(*point))

    @cached_property
    def _allowed(self) -> Program:
        return Program([self.barrier], self.coordinates)

    def unbarred_height(self, points: Floats) -> Floats:
        return _cleaned(self._relaxed(*points.T)[0], True)

    @cached_property
    def slope(self) -> Gradient:
        return Gradient(self.smooth_log, self.coordinates)

    def sketch(self) -> tuple[Height, Gradient] | None:
        """Like `height` and `slope`, from a sample of the rows. None unless those are many."""
        if (log := thinned(self.smooth_log)) is self.smooth_log:
            return None
        program = Program([log, self.barrier], self.coordinates)
        return lambda points: _cleaned(*program(*points.T)), Gradient(log, self.coordinates)

    @property
    def deserves_wide_search(self) -> bool:
        """Whether many starts are cheap, or the density is of a kind that often has several peaks."""
        nodes = [each for each in walk(self._log) if each.args]
        mixes = any(each.op in _MANY_PEAKED or each.attr is np.logaddexp for each in nodes)
        return self.is_counted or mixes or sum(each.size for each in nodes) < _CHEAP


def _cleaned(logs: Floats, allowed: Any) -> Floats:
    """NaN and inf come from points so far out that floats fail."""
    return np.where(allowed & (logs < np.inf), logs, -np.inf)


def _is_bound(end: Value) -> bool:
    return is_traced(end) or bool(np.isfinite(end))


def unbounded_to_range(u: Value, lo: Value, hi: Value, is_whole: bool) -> tuple[Value, Value]:
    """The point of (lo, hi) that `u` stands for, and the log of its slope."""
    if _is_bound(lo) and _is_bound(hi):
        width = hi - lo
        x = np.where(u < 0, lo + width * special.expit(u), hi - width * special.expit(-u))
        return x, np.log(width) + 2 * special.log_expit(u) - u
    if _is_bound(lo) or _is_bound(hi):
        # A count has no scale below 1, so its logarithm would only bend the density.
        gap, log_slope = (np.logaddexp(u, 0.0), special.log_expit(u)) if is_whole else (np.exp(u), u)
        return lo + gap if _is_bound(lo) else hi - gap, log_slope
    return u, 0.0


def _ranges(
    variables: tuple[Variable, ...], constraints: Sequence[Value]
) -> tuple[dict[Variable, tuple[Value, Value]], list[Value]]:
    """Each variable's ends given those before it (Fourier-Motzkin), and the constraints left over."""
    pending, barriers, ends = dict.fromkeys(each for each in constraints if is_traced(each)), [], {}
    for variable in reversed(variables):
        lows, highs = [variable.lo], [variable.hi + variable.integer]
        for each in [each for each in pending if variable in each.variables]:
            del pending[each]
            is_order = each.op in (p.LESS, p.LESS_EQUAL) and not (variable.integer or each.shape)
            line = affine_in(each.args[1] - each.args[0], variable) if is_order else None
            slope = m.tidy(line[1]) if line else 0.0
            if line and ((rises := surely(slope > 0)) or surely(slope < 0)):
                (lows if rises else highs).append(m.tidy(-line[0] / slope))
            else:
                barriers.append(np.all(each) if each.shape else each)
        lows, highs = [end for end in lows if _is_bound(end)], [end for end in highs if _is_bound(end)]
        for lo, hi in itertools.islice(itertools.product(lows, highs), _MOST_IMPLIED):
            if is_traced(room := m.tidy(hi - lo)) and not surely(room >= 0):
                pending[room > 0] = None
        ends[variable] = (
            functools.reduce(np.maximum, lows or [-np.inf]),
            functools.reduce(np.minimum, highs or [np.inf]),
        )
    return ends, barriers
