"""The formulas behind a piece on the line, and the masses that follow from them.

A law is any object with `log_density(x, *parameters)`. It may also have the `exact_...` formulas that
`Family` lists; what it lacks is found by quadrature. One that `picks_its_tail` has quantile formulas that
are accurate at every level, and one that `has_sharp_logs` has log tails that are accurate next to 0.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from measurekit.expr import Value, is_traced, stable
from measurekit.expr.node import Primitive, register
from measurekit.numerics.quadrature.integral import log_window
from measurekit.numerics.special.elementwise import any_true, patch, select
from measurekit.numerics.special.logspace import log_diff_exp, log_sum_exp
from measurekit.pieces.piece import common_shape
from measurekit.pieces.slices import in_slices, is_large
from measurekit.sets.matching import EPSILON

_FLOATS = frozenset([float, np.float64])
_LONGEST_DIRECT_SUM = 64
_FEWEST_TO_SORT = 512
_FAIR = 0.05
_NARROW = 1e-5  # here the difference and the midpoint rule are both good to about 1e-11


class Flat:
    """Density 1: Lebesgue measure, or counting measure on a lattice."""

    @staticmethod
    def log_density(x: Value) -> Value:
        return np.zeros(np.shape(x))[()]


def formula(law: Any, name: str) -> Callable[..., Any] | None:
    return getattr(law, f"exact_{name}", None)


def tail(law: Any, parameters: Sequence[Value], x: Value, upper: bool) -> Value:
    """The mass up to `x`, or above it, for `x` inside the support."""
    if quick := getattr(law, "exact_sf" if upper else "exact_cdf", None):
        return quick(x, *parameters)
    return np.exp((law.exact_logsf if upper else law.exact_logcdf)(x, *parameters))


def log_tail(
    law: Any, parameters: tuple[Value, ...], ends: tuple[Value, Value], x: Value, upper: bool
) -> Value:
    """The log mass up to `x`, or above it. `ends` are the points where those masses reach 0 and 1."""
    below, above = (0.0, -np.inf) if upper else (-np.inf, 0.0)
    inside = (law.exact_logsf if upper else law.exact_logcdf)(x, *parameters)
    if _are_floats(x, inside, *ends):
        return np.float64(above if x >= ends[1] else below if x <= ends[0] else inside)
    if is_traced(x):
        ends_reached = [
            x <= ends[0] if _finite(ends[0]) else False,
            x >= ends[1] if _finite(ends[1]) else False,
        ]
    else:
        ends_reached = [(x == -np.inf) | (x <= ends[0]), (x == np.inf) | (x >= ends[1])]
    return np.where(ends_reached[1], above, np.where(ends_reached[0], below, inside))


def _are_floats(*values: Value) -> bool:
    return _FLOATS.issuperset(map(type, values))


def _finite(end: Value) -> bool:
    return is_traced(end) or bool(np.any(np.isfinite(end)))


def log_window_mass(whole: Any, part: Any, midpoint: Any) -> Any:
    """The difference of two log tails or, where that would cancel, the midpoint rule's value."""
    is_narrow = (whole - part < _NARROW) & np.isfinite(midpoint)
    return np.where(is_narrow, midpoint, log_diff_exp(whole, part))


_log_window = stable(log_window_mass, sympy=lambda s, whole, part, _: s.log(s.exp_of(whole) - s.exp_of(part)))
_is_nearer = register(Primitive("is_nearer", np.less, boolean=True))
"""Picks one of two routes to the same value, so unlike a comparison it marks no kink."""


def log_between(
    law: Any, parameters: tuple[Value, ...], ends: tuple[Value, Value], lo: Value, hi: Value, discrete: bool
) -> Value:
    """The log mass of (lo, hi], from the nearer tail, and directly where the difference would cancel."""
    values = (*parameters, *ends, lo, hi)
    shapes = [each.shape for each in values if type(each) is np.ndarray]
    if not shapes or is_traced(*values) or any(getattr(law, "ranks", None) or ()):
        return _from_nearer_tail(law, parameters, ends, lo, hi, discrete)

    def carefully(*each: Value) -> Value:
        return _from_nearer_tail(law, each[:-4], (each[-4], each[-3]), each[-2], each[-1], discrete)

    def quickly(*each: Value) -> Value:
        """Two tails do, where the window holds a fair share of the larger."""
        whole, part = (log_tail(law, each[:-4], (each[-4], each[-3]), x, False) for x in each[:-3:-1])
        log = np.array(np.broadcast_to(log_diff_exp(whole, part), np.broadcast(*each).shape))
        is_slight = ~(whole - part > _FAIR * np.maximum(1.0, -whole))
        return patch(log, is_slight & (each[-2] < each[-1]), carefully, *each)

    if math.prod(shape := common_shape(shapes)) < _FEWEST_TO_SORT:
        return carefully(*values)
    return (
        in_slices(lambda part: quickly(*map(part.of, values)), shape) if is_large(shape) else quickly(*values)
    )


def _from_nearer_tail(
    law: Any, parameters: tuple[Value, ...], ends: tuple[Value, Value], lo: Value, hi: Value, discrete: bool
) -> Value:
    lower, upper = ([log_tail(law, parameters, ends, x, side) for x in (lo, hi)] for side in (False, True))
    from_below = _is_nearer(lower[1], upper[0])
    choose: Any = select if type(from_below) is np.bool_ else np.where
    whole, part = choose(from_below, lower[1], upper[0]), choose(from_below, lower[0], upper[1])
    if is_traced(whole, part):
        midpoint = -np.inf if discrete else np.log(hi - lo) + law.log_density(lo / 2 + hi / 2, *parameters)
        return np.where(part < whole if discrete else lo < hi, _log_window(whole, part, midpoint), -np.inf)
    difference = log_diff_exp(whole, part)
    size = np.maximum(1.0, np.abs(whole))
    narrow = (whole - part < np.minimum(1e-2 * size, 4.0)) & (lo < hi)
    if not any_true(narrow):
        return difference
    lo, hi = np.broadcast_arrays(lo, hi, narrow)[:2]
    if discrete:
        k = lo + np.arange(1.0, _LONGEST_DIRECT_SUM + 1).reshape(-1, *[1] * lo.ndim)
        direct = log_sum_exp(
            np.where(k <= hi, law.log_density(np.minimum(k, hi), *parameters), -np.inf), axis=0
        )
        return np.where(narrow & (hi - lo <= _LONGEST_DIRECT_SUM), direct, difference)
    direct = log_window(lambda x: law.log_density(x, *parameters), lo, hi)
    # A kink or a pole nearby can spoil the fixed rule, which then leaves the difference's error bound.
    agrees = np.abs(np.exp(direct - whole) - np.exp(difference - whole)) <= 1024 * EPSILON * size
    return np.where(narrow & agrees, direct, difference)
