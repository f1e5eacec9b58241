"""A smooth distribution function that stays within sampling error of weighted draws.

The normal score of the cdf is a monotone rational-quadratic spline, which has a closed inverse, of the
point's log or logit where the range has ends. A normal or lognormal law is a straight line there, so few
knots are needed, and more are added only where the draws demand them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from measurekit.errors import NotConvergedError
from measurekit.numerics.quadrature.panels import Floats

_FIRST_SCORES = np.array([-2.6, -1.7, -0.8, 0.0, 0.8, 1.7, 2.6])
_MOST_ROUNDS = 12


def _opened(x: Any, lo: float, hi: float) -> tuple[Any, Any]:
    """The point on the whole line, and the log of that map's slope."""
    x = np.clip(x, lo, hi)
    logs = [np.log(gap) for end, gap in ((lo, x - lo), (hi, hi - x)) if math.isfinite(end)]
    if len(logs) == 2:
        return logs[0] - logs[1], math.log(hi - lo) - logs[0] - logs[1]
    return (logs[0] if math.isfinite(lo) else -logs[0], -logs[0]) if logs else (x, 0.0)


@dataclass(frozen=True, eq=False)
class SmoothCdf:
    lo: float
    hi: float
    knots: Floats
    scores: Floats
    slopes: Floats

    @staticmethod
    def fitted(points: Floats, weights: Floats, lo: float, hi: float) -> SmoothCdf:
        with np.errstate(all="ignore"):
            inner = np.clip(points, np.nextafter(lo, hi), np.nextafter(hi, lo))
            opened, owners = np.unique(_opened(inner, lo, hi)[0], return_inverse=True)
        shares = np.bincount(owners, weights) / weights.sum()
        kept = shares > 1e-9 * shares.max()
        opened, shares = opened[kept], shares[kept]
        if len(opened) < 2:
            raise NotConvergedError("Too few distinct draws fell on this density to estimate it. Raise ess.")
        levels = np.cumsum(shares) - shares / 2
        scores, ess = special.ndtri(levels), 1 / (shares @ shares)
        # One standard error of the mass between two knots, if it is p, is about sqrt(p / ess).
        chosen = np.unique(np.searchsorted(scores, _FIRST_SCORES).clip(0, len(scores) - 1))
        chosen = chosen if len(chosen) > 1 else np.array([0, len(scores) - 1])
        for _ in range(_MOST_ROUNDS):
            curve = SmoothCdf._through(lo, hi, opened[chosen], scores[chosen])
            misses = np.abs(special.ndtr(curve._spline(opened)[0]) - levels)
            edges = np.unique(np.r_[0, chosen, len(levels) - 1])
            added = []
            for start, stop in zip(edges[:-1], edges[1:], strict=True):
                worst = start + int(misses[start : stop + 1].argmax())
                # Heavy draws make more noise than that, and a knot fitted to it is a spike in the density.
                own = shares[start : stop + 1]
                noise = math.sqrt(max((levels[stop] - levels[start]) / ess, own @ own))
                if misses[worst] > 1.5 * noise + max(1 / ess, own.max()):
                    added.append(worst)
            if not added:
                break
            chosen = np.union1d(chosen, added)
        return curve

    @staticmethod
    def _through(lo: float, hi: float, knots: Floats, scores: Floats) -> SmoothCdf:
        widths = np.diff(knots)
        chords = np.diff(scores) / widths
        share = widths[1:] / (widths[1:] + widths[:-1])
        # A weighted harmonic mean keeps the slope small beside a gap.
        inner = 1 / ((1 + share) / 3 / chords[:-1] + (2 - share) / 3 / chords[1:])
        return SmoothCdf(lo, hi, knots, scores, np.r_[chords[0], inner, chords[-1]])

    def _cell(self, edges: Floats, at: Any) -> tuple[Any, ...]:
        i = np.clip(np.searchsorted(edges, at) - 1, 0, len(edges) - 2)
        width, rise = self.knots[i + 1] - self.knots[i], self.scores[i + 1] - self.scores[i]
        return i, width, rise, self.slopes[i] * width / rise, self.slopes[i + 1] * width / rise

    def _spline(self, y: Any) -> tuple[Any, Any]:
        """The score and its slope. Past the last knots it is a straight line."""
        inside = np.clip(y, self.knots[0], self.knots[-1])
        i, width, rise, left, right = self._cell(self.knots, inside)
        t = (inside - self.knots[i]) / width
        below = 1 + (left + right - 2) * t * (1 - t)
        slope = rise / width * (right * t**2 + 2 * t * (1 - t) + left * (1 - t) ** 2) / below**2
        return self.scores[i] + rise * (t**2 + left * t * (1 - t)) / below + slope * (y - inside), slope

    def score(self, x: Any) -> Any:
        return self._spline(_opened(x, self.lo, self.hi)[0])[0]

    def log_density(self, x: Any) -> Any:
        """At an end of the range, its value at the outermost draws stands for the limit."""
        if math.isfinite(self.lo) or math.isfinite(self.hi):
            first, last = self.point(self.scores[[0, -1]])
            x = np.where(
                np.isfinite(x) & (x == self.lo), first, np.where(np.isfinite(x) & (x == self.hi), last, x)
            )
        y, log_slope = _opened(x, self.lo, self.hi)
        score, slope = self._spline(y)
        log = np.log(slope) + log_slope - (score**2 + math.log(math.tau)) / 2
        return np.where(np.isinf(y), -np.inf, log)[()]

    def point(self, score: Any) -> Any:
        inside = np.clip(score, self.scores[0], self.scores[-1])
        i, width, rise, left, right = self._cell(self.scores, inside)
        share = (inside - self.scores[i]) / rise
        linear = left - share * (left + right - 2)
        t = 2 * share / (linear + np.sqrt(np.maximum(linear**2 + 4 * (1 - linear) * share, 0.0)))
        y = (
            self.knots[i]
            + width * t
            + (score - inside) / np.where(score < inside, self.slopes[0], self.slopes[-1])
        )
        if math.isfinite(self.lo) and math.isfinite(self.hi):
            part = (self.hi - self.lo) * special.expit(-np.abs(y))
            return np.where(y < 0, self.lo + part, self.hi - part)[()]
        return (
            self.lo + np.exp(y)
            if math.isfinite(self.lo)
            else self.hi - np.exp(-y)
            if math.isfinite(self.hi)
            else y
        )
