"""Which stretches of the line a picture shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from measurekit.errors import UnsupportedError

Span = tuple[float, float]

LEVELS = np.concatenate([[5e-4, 2e-3], np.arange(0.5, 96) / 96, [1 - 2e-3, 1 - 5e-4]])
_FENCE = 4.0
"""How many interquartile ranges of a heavy tail are shown past the quartile."""
_GAP = 25.0
"""A step between quantiles that is this many times its neighbours parts two modes."""
_SLIVER = 0.04
"""The share of the axis below which a shape cannot be made out."""
_MOST_BREAKS = 4
_MARGIN = 0.04


def spans_of(quantiles: np.ndarray, lo: float, hi: float) -> list[Span]:
    """A span for each mode of a law on [lo, hi], from its quantiles at `LEVELS`."""
    quantiles = quantiles[np.isfinite(quantiles)]
    if not quantiles.size:
        raise UnsupportedError("The law lies beyond the range of floats. Plot its log, or change the units.")
    steps = np.diff(quantiles)
    beside = np.maximum(steps[2:-4], steps[4:-2])
    modes = np.split(quantiles, 4 + np.flatnonzero((steps[3:-3] > _GAP * beside) & (beside > 0)))
    spans = []
    for i, mode in enumerate(modes):
        low, first, third, high = np.quantile(mode, [0.07, 0.25, 0.75, 0.93])
        reach = _FENCE * (third - first)
        start, stop = max(mode[0], min(first - reach, low)), min(mode[-1], max(third + reach, high))
        # The quantiles next to a gap stop well short of the mode's foot.
        start, stop = start - (i > 0) * reach / 4, stop + (i < len(modes) - 1) * reach / 4
        near = (stop - start) / 3
        spans.append((float(lo if start - lo <= near else start), float(hi if hi - stop <= near else stop)))
    return spans


def hull(spans: Sequence[Span]) -> Span:
    return min(lo for lo, _ in spans), max(hi for _, hi in spans)


def width(spans: Sequence[Span]) -> float:
    """Of their union."""
    return sum(hi - lo for lo, hi in _merged(spans))


def _merged(spans: Sequence[Span], slack: float = 0.0) -> list[Span]:
    merged: list[Span] = []
    for lo, hi in sorted(spans):
        if merged and lo <= merged[-1][1] + slack:
            merged[-1] = merged[-1][0], max(hi, merged[-1][1])
        else:
            merged.append((lo, hi))
    return merged


def _focused(groups: Sequence[Sequence[Span]]) -> list[Span]:
    """The spans of several measures. A vague one is cut down to the surroundings of a sharp one in it."""
    sharp = min((each for each in groups if width(each)), key=width, default=None)
    spans = [span for each in groups for span in each]
    if sharp is None:
        return spans
    (start, stop), size = hull(sharp), width(sharp)
    near = start - size, stop + size
    return [
        (max(lo, near[0]), min(hi, near[1]))
        if each is not sharp and lo < near[1] and near[0] < hi and size < 2 * _SLIVER * (hi - lo)
        else (lo, hi)
        for each in groups
        for lo, hi in each
    ]


@dataclass(frozen=True)
class View:
    """Disjoint spans in order. The axis is broken between them."""

    spans: tuple[Span, ...]

    @staticmethod
    def of(groups: Sequence[Sequence[Span]], may_break: bool = True) -> View:
        """For the spans of each of several measures."""
        spans = _focused(groups)
        lo, hi = hull(spans)
        size = width(spans)
        parts = _merged(spans, 2 * size)
        if may_break and 0 < size < 2 * _SLIVER * (hi - lo) and len(parts) <= _MOST_BREAKS + 1:
            pads = [max(_MARGIN * size, (size / 4 - (stop - start)) / 2) for start, stop in parts]
            return View(tuple((a - pad, b + pad) for (a, b), pad in zip(parts, pads, strict=True)))
        pad = _MARGIN * hi - _MARGIN * lo or max(1.0, abs(lo) / 100)
        return View(((lo - pad, hi + pad),))

    @property
    def limits(self) -> Span:
        return hull(self.spans)

    def holds(self, x: np.ndarray) -> np.ndarray:
        return np.any([(lo <= x) & (x <= hi) for lo, hi in self.spans], axis=0)

    def _knots(self) -> tuple[np.ndarray, np.ndarray]:
        ends = np.ravel(self.spans)
        steps = np.diff(ends)
        steps[1::2] = _MARGIN * steps[::2].sum()
        return ends, np.append(0.0, np.cumsum(steps))

    def forward(self, x: Any) -> np.ndarray:
        """The distance along the axis, on which the gaps are short."""
        return _through(x, *self._knots())

    def share(self, x: Any) -> np.ndarray:
        """The place on the axis, from 0 to 1."""
        return self.forward(x) / self.forward(self.limits[1])

    def inverse(self, distance: Any) -> np.ndarray:
        return _through(distance, *self._knots()[::-1])


def _through(x: Any, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Piecewise linear, with slope 1 outside the knots."""
    return np.interp(x, knots, values) + (x - np.clip(x, knots[0], knots[-1]))
