"""Invert a smooth rising function at many points, by Newton's steps from a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.numerics.roots import first_reaching

_STEPS = 7
_SETTLED = 1e-9  # Newton's next step after one this small is below rounding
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
        values = with_slope(t)[0]
        is_known = np.isfinite(values)
        self.knots, self.values = t[is_known], np.maximum.accumulate(values[is_known])

    def __call__(self, target: Any) -> Any:
        shape, target = np.shape(target), np.ravel(target)
        found = np.full(target.shape, np.nan)
        if self.knots.size > 1:
            places = np.flatnonzero((self.values[0] < target) & (target < self.values[-1]))
            found[places] = self._by_newton(target[places])
        if np.any(rest := np.isnan(found) & ~np.isnan(target)):
            found[rest] = first_reaching(lambda t: self.with_slope(t)[0], target[rest], self.lo, self.hi)
        return found.reshape(shape)[()]

    def _by_newton(self, target: np.ndarray) -> np.ndarray:
        """NaN where it does not settle."""
        above = np.searchsorted(self.values, target)
        low, high = self.knots[above - 1], self.knots[above]
        t = np.interp(target, self.values, self.knots)
        is_settled = np.zeros(t.shape, bool)
        for _ in range(_STEPS):
            if is_settled.all():
                break
            value, slope = self.with_slope(t)
            step = (value - target) / slope
            is_settled = (np.abs(step) <= _SETTLED * np.minimum(np.abs(t), high - low)) | (value == target)
            t = np.where(value == target, t, np.clip(t - step, low, high))
        return np.where(is_settled, t, np.nan)
