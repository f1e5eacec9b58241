"""Find where an integral over many variables is infinite.

A small box is stretched again and again, by one factor in some variables. The images do not overlap, so
if their masses never fall the integral diverges. Finding no such box proves nothing.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from measurekit.engines.simulation.rows import streamlined, thinned
from measurekit.engines.simulation.target import Points
from measurekit.expr import Program, Value, Variable, log_of

_FACTORS = 1e4, 1e6, 1e8, 1e34, 1e60
_NEAR_END = 1e2, 1e4, 1e6, 1e8, 1e10
"""Floats cannot come closer than this to an end that is not 0."""

_LARGEST_LOG = 1e15
"""Beside a larger log-density, the stretch is lost to rounding."""

Move = dict[Variable, float]
"""The variables that are stretched, and the end that each goes towards."""


def _moves(variables: Sequence[Variable]) -> list[Move]:
    real = {each: np.inf for each in variables if each.lo == -np.inf and each.hi == np.inf}
    ends = [(each, end) for each in variables if each not in real for end in (each.lo, each.hi)]
    singles = [{each: end} for each, end in [*real.items(), *ends] if np.isinf(end) or not each.integer]
    whole = real | {each: end for each, end in ends if np.isinf(end)}
    return [*singles, *[real | move for move in singles[len(real) :] if real], *filter(None, [real, whole])]


def _screened(log: Value, variables: list[Variable]) -> Callable[..., np.ndarray]:
    """Its values. Where a sample of the rows is past the floats already, the others are not read."""
    whole = Program([log], variables).first
    if (rough := thinned(log)) is log:
        return whole
    sketch = Program([rough], variables).first

    def values(*points: np.ndarray) -> np.ndarray:
        logs = sketch(*points)
        is_open = np.isfinite(logs)
        logs[is_open] = whole(*[each[is_open] for each in points])
        return logs

    return values


class Tails:
    """The log masses of boxes about a few generic `points`, at several stretches by each move."""

    def __init__(self, log_density: Value, constraints: Sequence[Value], points: Points) -> None:
        self.variables, self.moves = list(points), _moves(list(points))
        shape = len(self.moves), len(_FACTORS), len(points[self.variables[0]])
        self.at = {each: np.broadcast_to(column, shape).astype(float) for each, column in points.items()}
        volumes = np.zeros(shape)
        for i, move in enumerate(self.moves):
            is_coarse = any(0 < abs(end) < np.inf for end in move.values())
            factors = np.array(_NEAR_END if is_coarse else _FACTORS)[:, None]
            for each, end in move.items():
                anchor = end if np.isfinite(end) else np.clip(0.0, each.lo, each.hi)
                factor = 1 / factors if np.isfinite(end) else factors
                gap = points[each] - anchor + each.integer * np.copysign(0.5, end)
                self.at[each][i] = anchor + gap * factor
                volumes[i] += np.log(factor)
        inside = functools.reduce(np.logical_and, constraints, True)
        log = _screened(np.where(inside, streamlined(log_density), -np.inf), self.variables)
        # A box that is lost at the first stretch never counts as growing, and its rows may be many.
        first = log(*[each[:, :1] for each in self.at.values()])
        self.logs, is_live = first + volumes, np.broadcast_to(np.isfinite(first), shape).copy()
        is_live[:, 0] = False
        self.logs[is_live] = log(*[each[is_live] for each in self.at.values()]) + volumes[is_live]

    def _values(self, value: Value) -> np.ndarray:
        return Program([value], self.variables).first(*self.at.values())

    def _growing(self, logs: np.ndarray) -> np.ndarray:
        """For each move and point. Growth that slows, as under a wide lognormal, will turn to decay.

        Growth that shows only far out is the rounding of terms that cancel.
        """
        _, early, middle, late = np.moveaxis(np.diff(logs, axis=1), 1, 0)
        is_steady = late > middle - 0.05 - 1e-3 * np.abs(middle)
        is_resolved = np.isfinite(logs).all(axis=1) & (np.abs(logs[:, 0]) < _LARGEST_LOG)
        return is_resolved & (early > -0.02) & (late > -1e-3) & is_steady

    def _growing_while_floats_last(self, logs: np.ndarray) -> np.ndarray:
        """For a finite mass. Where the density is plainly lost far out, a power law before that decides."""
        is_lost = ~(self.logs[:, -1] < self.logs[:, 2])
        first, second = np.moveaxis(np.diff(logs[:, :3], axis=1), 1, 0)
        return np.where(is_lost, (second > -0.02) & (np.abs(second - first) < 0.1), self._growing(logs))

    def divergence(self) -> str | None:
        """Where the mass itself is infinite."""
        for move, growing in zip(self.moves, self._growing(self.logs), strict=True):
            if growing.sum() >= 2:
                return "as " + " and ".join(_approach(each, end) for each, end in move.items())
        return None

    def infinite_average(self, value: Value) -> float | None:
        """inf or -inf, NaN where both parts of `value` are infinite, and None where neither is seen to be."""
        growing = self._growing_while_floats_last(self.logs + self._values(log_of(value)))
        if not growing.any():
            return None
        signs = np.sign(self._values(value)[:, 2] * 1.0)[growing]
        return np.nan if signs.min() < signs.max() else float(signs[0] * np.inf)


def _approach(variable: Variable, end: float) -> str:
    if variable.lo == -np.inf and variable.hi == np.inf:
        return f"|{variable.name}| → ∞"
    return f"{variable.name} → {end:g}".replace("inf", "∞")
