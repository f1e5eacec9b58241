"""Invert a smooth rising function at many points, by Newton's steps from a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.numerics.roots import first_reaching

_STEPS = 7
_SETTLED = 1e-9  # Newton's next step after one this small is below rounding
_ROUNDING = 4 * np.finfo(float).eps
# A target this near a limit, relative to it, has lost five digits of its distance.
_NEAR = 1e-5
_SETTLED_IN_LOGS = 1e-6
_GAUSS, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(6)
# The rule on (0, 1), and then its end.
_NODES, _WEIGHTS = np.append((_GAUSS + 1) / 2, 1.0)[:, None], _GAUSS_WEIGHTS / 2
_OFFSETS = np.concatenate(
    [np.geomspace(1e-30, 1e-3, 82), np.geomspace(1e-3, 1e3, 200), np.geomspace(1e3, 1e30, 82)]
)


class Inverse:
    """`with_slope(t)` gives the function and its slope, for t from `lo` to `hi`, where it has `limits`."""

    def __init__(
        self, with_slope: Callable[[np.ndarray], Any], lo: float, hi: float, limits: tuple[float, ...]
    ) -> None:
        self.with_slope, self.lo, self.hi, self.limits = with_slope, lo, hi, limits
        even = np.linspace(lo, hi, 129) if np.isfinite(hi - lo) else np.empty(0)
        t = np.unique(np.concatenate([even, lo + _OFFSETS, hi - _OFFSETS, _OFFSETS, -_OFFSETS]))
        t = t[(lo <= t) & (t <= hi) & np.isfinite(t)]
        values, slopes = with_slope(t)
        is_known = np.isfinite(values)
        self.knots, self.values = t[is_known], np.maximum.accumulate(values[is_known])
        # In each cell the first guess is Hermite's cubic, with slopes that keep it monotone.
        self.widths, self.rises, slopes = np.diff(self.knots), np.diff(self.values), slopes[is_known]
        self.bows = [
            np.fmax(np.fmin(self.rises / self.widths / each, 3.0), 0.0) - 1
            for each in (slopes[:-1], slopes[1:])
        ]

    def __call__(self, target: Any) -> Any:
        shape, target = np.shape(target), np.ravel(target)
        found = np.full(target.shape, np.nan)
        if self.knots.size > 1:
            places = np.flatnonzero((self.values[0] < target) & (target < self.values[-1]))
            found[places] = self._in_table(target[places])
        if (rest := np.isnan(found) & ~np.isnan(target)).any():
            found[rest] = self._searched(target[rest], self.lo, self.hi)
        for end, limit, side in zip((self.lo, self.hi), self.limits, (1, -1), strict=True):
            if abs(end) < np.inf and (is_near := np.abs(target - limit) < _NEAR * abs(limit)).any():
                found[is_near] = self._from_end(
                    found[is_near], side * (target[is_near] - limit), end, limit, side
                )
        return found.reshape(shape)[()]

    def _from_end(self, t: np.ndarray, rise: np.ndarray, end: float, limit: float, side: int) -> np.ndarray:
        """Next to a turning point the function's rise is lost in its rounding, but not the slope's integral.

        Newton's steps are taken in logs, where a power is a line. `t` stays where they go astray.
        """
        distance = np.maximum(np.abs(t - end), 1e-9 * (abs(end) or 1.0))
        for _ in range(_STEPS):
            slopes = self.with_slope(end + side * distance * _NODES)[1]
            mean = _WEIGHTS @ slopes[:-1]
            step = np.log(rise / (distance * mean)) * mean / slopes[-1]
            distance = distance * np.exp(step)
            if not (np.abs(step) > _SETTLED_IN_LOGS).any():
                break
        moved = end + side * distance
        miss = side * (self.with_slope(moved)[0] - limit) - rise
        is_sound = (np.abs(step) <= _SETTLED_IN_LOGS) & (np.abs(miss) <= 4 * _ROUNDING * abs(limit))
        return np.where(is_sound & (self.lo <= moved) & (moved <= self.hi), moved, t)

    def _searched(self, target: np.ndarray, lo: Any, hi: Any) -> np.ndarray:
        return first_reaching(lambda t: self.with_slope(t)[0], target, lo, hi)

    def _in_table(self, target: np.ndarray) -> np.ndarray:
        cell = self.values.searchsorted(target) - 1
        low, high, width = self.knots[cell], self.knots[1:][cell], self.widths[cell]
        share = (target - self.values[cell]) / self.rises[cell]
        rest = 1 - share
        t = low + width * share * (1 + rest * (rest * self.bows[0][cell] - share * self.bows[1][cell]))
        found, places = np.empty(t.shape), np.arange(t.size)
        for count in range(_STEPS):
            value, slope = self.with_slope(t)
            miss = value - target
            step = np.where(miss == 0, 0.0, miss / slope)
            t = np.minimum(np.maximum(t - step, low), high)
            if not count:
                continue
            # Next to a turning point, the rounding of the function keeps the steps from shrinking.
            is_settled = np.abs(step) <= _SETTLED * np.minimum(np.abs(t), width)
            is_settled |= (np.abs(miss) <= _ROUNDING * np.abs(target)) & (np.abs(step) < np.inf)
            found[places], going = t, np.flatnonzero(~is_settled)
            if not going.size:
                return found
            places, t, target, low, high, width = (
                each[going] for each in (places, t, target, low, high, width)
            )
        found[places] = self._searched(target, low, high)
        return found
