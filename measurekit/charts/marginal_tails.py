"""The tails of a dear marginal, beyond its table and only as far out as they are asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from measurekit.charts.marginal_table import LEAST_SHARE, MarginalTable, in_coordinate
from measurekit.errors import MeasureError
from measurekit.numerics.cubature.unbounded import coordinate, place
from measurekit.numerics.log_panels import Bulk, Loose, offset_at, probed, steps_to
from measurekit.numerics.quadrature.panels import Floats
from measurekit.numerics.quadrature.profile import Profile
from measurekit.numerics.special.logspace import log_diff_exp

_FIRST_SHARE = 2 * LEAST_SHARE


class _Held(NamedTuple):
    """The density up to the point `outer`, and the log mass past that."""

    profile: Profile
    outer: float
    log_beyond: float


class Tail:
    """The lower (`side` -1) or upper (1) tail of a law on (lo, hi), from a point `inner` in its table.

    `log_share(a, b)` is one quadrature for the log mass of a window, or NaN. The tail is believed only if its
    mass is what the table gives it. Its answers are NaN where it cannot be held.
    """

    def __init__(
        self,
        table: MarginalTable,
        log_density: Loose,
        log_share: Callable[[float, float], float],
        ends: tuple[float, float],
        side: int,
        accuracy: float,
    ) -> None:
        self._ends, self._side, self._log_share, self._accuracy = ends, side, log_share, accuracy
        self._log_f = functools.partial(in_coordinate, log_density, *ends, None)
        shares = np.array([_FIRST_SHARE, 0.5])
        self.inner, middle = table.profile.locate(*(np.log(shares), np.log1p(-shares))[::-side])
        self._centre, first = coordinate(*ends, np.array([self.inner, middle]))
        self._width = abs(self._centre - first) / 4
        self._held: _Held | None = None

    def log_between(self, lo: Floats, hi: Floats) -> Floats:
        near, far = (lo, hi)[:: self._side]
        found, end = np.full(len(lo), np.nan), self._ends[self._side > 0]
        is_own = (self._side * (near - self.inner) > 0) & (self._side * (near - end) < 0)
        is_whole = self._side * far >= self._side * end
        points = np.r_[near[is_own], far[is_own & ~is_whole]]
        if points.size and (held := self._reaching(self._side * np.max(self._side * points))):
            beyond = np.where(is_whole[is_own], held.log_beyond, -np.inf)
            found[is_own] = np.logaddexp(held.profile.log_between(lo[is_own], hi[is_own]), beyond)
        return found

    def locate(self, logs: Floats) -> Floats:
        """The points with these log masses beyond them."""
        held = self._held
        if not (held and held.log_beyond < logs.min()):
            steps = probed(self._log_f, self._centre, self._width, self._side, 1.0)
            t = next((t for t, level in steps if not level > logs.min() - 2), np.nan)
            held = self._reaching(float(place(*self._ends, self._centre, offset_at(self._width, t))[0]))
        if not (held and held.log_beyond < logs.min()):
            return np.full(len(logs), np.nan)
        outwards = log_diff_exp(logs, held.log_beyond)
        return held.profile.locate(
            *(outwards, log_diff_exp(held.profile.log_total, outwards))[:: -self._side]
        )

    def _reaching(self, outer: float) -> _Held | None:
        if (held := self._held) and self._side * (held.outer - outer) >= 0:
            return held
        try:
            held = self._fitted(outer) if np.isfinite(outer) else None
        except MeasureError:
            return None
        self._held = held or self._held
        return held

    def _fitted(self, outer: float) -> _Held | None:
        if np.isnan(log_beyond := self._log_share(*(outer, self._side * np.inf)[:: self._side])):
            return None
        reach = steps_to(self._width, coordinate(*self._ends, np.array(outer)) - self._centre)
        edges = np.sort([0.0, reach])
        bulk = Bulk.between(self._log_f, *self._ends, self._centre, self._width, self._accuracy / 8, edges)
        if bulk is None:
            return None
        lo, hi = sorted([self.inner, outer])
        profile = Profile(functools.partial(_log_density, bulk), lo, hi, bulk.points[1:-1])
        gap = np.logaddexp(profile.log_total, log_beyond) - np.log(_FIRST_SHARE)
        return _Held(profile, outer, log_beyond) if abs(gap) < self._accuracy else None


def _log_density(bulk: Bulk, x: Floats) -> Floats:
    return bulk.logs(np.asarray(x, dtype=float))[0]
