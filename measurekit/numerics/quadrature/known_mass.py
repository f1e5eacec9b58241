"""Smooth averages over a density whose mass is known, which shows whether fixed nodes have seen it all."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from measurekit.numerics.quadrature.mesh import TOLERANCE
from measurekit.numerics.quadrature.panels import Floats, Function

_RUNGS = np.arange(-160, 161) / 4
_STRETCH = 2.0
_NEGLIGIBLE = 40.0
_NODES = 256, 2048
_MOST_TERMS = 1 << 18
_FARTHEST = 1e15

Averaged = Callable[[Floats, Floats], Floats]


class KnownMass(NamedTuple):
    """A density on (lo, hi), or masses on lo..hi, with its bulk within about `spread` of `centre`."""

    log_f: Function
    log_mass: float
    lo: float
    hi: float
    centre: float
    spread: float
    discrete: bool

    def average(self, f: Averaged) -> float | None:
        """Of f(x, log_f(x)), which must be smooth but for a pole at an end of 0. None if in doubt."""
        if not (math.isfinite(self.log_mass + self.centre) and 0 < self.spread < math.inf):
            return None
        if (reach := self._reach(f)) is None:
            return None
        if self.discrete:
            first, last = self._nodes(reach)[0]
            is_short = last - first < _MOST_TERMS
            return self._summed(f, np.arange(first, last + 1), 0.0) if is_short else None
        for count in _NODES:
            x, log_slopes = self._nodes(np.linspace(reach[0], reach[1], count + 1))
            if (found := self._summed(f, x, log_slopes + np.log((reach[1] - reach[0]) / count))) is not None:
                return found
        return None

    def _nodes(self, t: Floats) -> tuple[Floats, Floats]:
        """Points that run to the ends at a doubly exponential pace, and the logs of their slopes in t."""
        lo, hi, spread = self.lo, self.hi, self.spread
        s, log_slopes = _STRETCH * np.sinh(t / _STRETCH), np.log(np.cosh(t / _STRETCH))
        if self.discrete:
            x = np.clip(self.centre, lo, hi) + np.clip((spread + 1) * np.sinh(s), -_FARTHEST, _FARTHEST)
            x = np.clip(np.round(x), lo, hi)
            return x, np.log1p(np.abs(x - self.centre))
        if math.isinf(lo) and math.isinf(hi):
            return self.centre + spread * np.sinh(s), log_slopes + np.log(spread * np.cosh(s))
        margin = min(spread, hi - lo) / 2
        centre = min(max(self.centre, lo + margin), hi - margin)
        below, above = centre - lo, hi - centre
        pace = min(1.0, spread / np.float64(min(below, above)))
        s, log_slopes = pace * s, log_slopes + np.log(pace)
        if math.isinf(lo) or math.isinf(hi):
            distance = min(below, above) * np.exp(s)
            x, slopes = lo + distance if math.isinf(hi) else hi - distance, distance
        else:
            s = s + np.log(below) - np.log(above)
            distance = (hi - lo) * special.expit(-np.abs(s))
            x, slopes = np.where(s < 0, lo + distance, hi - distance), distance * special.expit(np.abs(s))
        return x.clip(math.nextafter(lo, hi), math.nextafter(hi, lo)), log_slopes + np.log(slopes)

    def _reach(self, f: Averaged) -> Floats | None:
        """The range of t outside which both the mass and the terms fall away to nothing."""
        x, log_slopes = self._nodes(_RUNGS)
        is_inside = np.abs(x - self.centre) < 1e30 * self.spread
        if not self.discrete:
            is_inside &= (self.lo + 1e-300 < x) & (x < self.hi - 1e-300)
        t, x, log_slopes = _RUNGS[is_inside], x[is_inside], log_slopes[is_inside]
        logs = self.log_f(x)
        masses = logs + log_slopes
        terms = np.where(logs == -np.inf, logs, masses + np.log(np.abs(f(x, logs))))
        # Where f overflows far out, the terms must have fallen before.
        is_seen = (terms != np.inf) | (np.abs(t) < 2)
        t, x, masses, terms = t[is_seen], x[is_seen], masses[is_seen], terms[is_seen]
        if len(t) < 4:
            return None
        depths = np.maximum(masses - masses.max(), terms - terms.max())
        if np.isnan(depths).any():
            return None
        for end, inner in ((0, np.argmax(x != x[0])), (-1, -1 - np.argmax(x[::-1] != x[-1]))):
            has_fallen = depths[end] < -_NEGLIGIBLE and (terms[end] < terms[inner] or terms[end] == -np.inf)
            if not (has_fallen or x[end] in (self.lo, self.hi)):
                return None
        first, last = np.flatnonzero(depths > -_NEGLIGIBLE)[[0, -1]]
        return t[[max(first - 1, 0), min(last + 1, len(t) - 1)]]

    def _summed(self, f: Averaged, x: Floats, log_weights: Floats | float) -> float | None:
        """The trapezoid rule, which every other node of it must confirm; or the plain sum."""
        logs = self.log_f(x)
        shares = np.exp(logs + (log_weights - self.log_mass))
        terms = np.where(shares > 0, shares * f(x, logs), 0.0)
        mass, total, size = shares.sum(), terms.sum(), np.abs(terms).sum()
        is_sure = abs(mass - 1) < TOLERANCE and 1e-280 < size < np.inf
        if not is_sure or not self.discrete and abs(2 * terms[::2].sum() - total) > TOLERANCE * size:
            return None
        return float(total / mass)
