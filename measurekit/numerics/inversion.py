"""Invert a smooth rising function at many points, by Newton's steps from a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.numerics.roots import first_reaching

_STEPS = 7
_SETTLED = 1e-9  # Newton's next step after one this small is below rounding
_ROUNDING = 4 * np.finfo(float).eps
_OFFSETS = np.concatenate(
    [np.geomspace(1e-30, 1e-3, 82), np.geomspace(1e-3, 1e3, 200), np.geomspace(1e3, 1e30, 82)]
)


class Inverse:
    """`with_slope(t)` gives the function and its derivative, for t from `lo` to `hi`."""

    def __init__(self, with_slope: Callable[[np.ndarray], Any], lo: float, hi: float) -> None:
        self.with_slope, self.lo, self.hi = with_slope, lo, hi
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
        return found.reshape(shape)[()]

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
