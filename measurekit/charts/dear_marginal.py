"""A marginal whose density is dear at each point, with quicker routes wherever they are accurate."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import special

from measurekit.charts.marginal_table import LEAST_SHARE, MarginalTable
from measurekit.charts.marginal_tails import Tail
from measurekit.errors import NotConvergedError
from measurekit.expr import Value, is_traced
from measurekit.numerics.cubature.unbounded import coordinate, place
from measurekit.numerics.log_panels import interpolated
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE, Weight

_MOST_POINTS = 5
_FARTHEST_LEVEL = np.log(1e-3)
_FAINTEST = -1e6
_LEAST_KEPT = 1e-3
_MOST_STEPS = 14
_SHORT = 1e-4
# In normal scores: the greatest miss from which a last step is trusted, and the miss that it may leave.
_NEAR, _SETTLED = 1e-5, 5e-9


@dataclass(frozen=True, eq=False)
class DearMarginal(Stretch):
    """While it keeps the law `first`, it answers from `source`."""

    first: Any = None
    source: Any = None

    def _is_first(self, *values: Value) -> bool:
        return self.source.is_dear and self.law is self.first and self.is_plain and not is_traced(*values)

    @property
    def has_dear_tails(self) -> bool:
        return self._is_first()

    def _is_quick(self, *values: Value) -> bool:
        return self._is_first(*values) and np.broadcast(*values).size <= _MOST_POINTS

    def _table(self, *values: Value) -> MarginalTable | None:
        """Unless the request is small and there is a cheaper route."""
        if not self._is_first(*values):
            return None
        if not self._is_quick(*values):
            return self.source.table
        return self.source.prompt_table if self.source.given is None else None

    def law_density(self, u: Value) -> Value:
        if not self._is_first(u) or np.size(u) <= _MOST_POINTS:
            return super().law_density(u)
        x, table = np.ravel(u).astype(float), self.source.sliced_table
        logs = table.where_sure(x) if table else np.full(len(x), np.nan)
        is_far = np.isnan(logs) & (self.ends[0] < x) & (x < self.ends[1])
        # Where the table has vouched for the mass, no peak can hide between the nodes of a tail.
        if table and not self.source.has_jumps:
            for side in (is_far & (x < table.middle), is_far & (x >= table.middle)):
                if side.any():
                    logs[side] = interpolated(
                        super().law_density, *self.ends, x[side], self.source.accuracy / 8
                    )
        if (rest := np.isnan(logs)).any():
            logs[rest] = super().law_density(x[rest])
        return logs.reshape(np.shape(u))

    def unweighted_total(self) -> Weight:
        return ONE if self.law is self.first and not any(self.cut) else super().unweighted_total()

    def _share_in_table(self) -> float:
        if (
            not (self.law is self.first and self.is_plain)
            or self.is_bent
            or (table := self.source.table) is None
        ):
            return 0.0
        return float(np.exp(table.profile.log_between(self.start, self.stop)))

    def in_bulk(self) -> Stretch:
        if self._share_in_table() < _LEAST_KEPT:
            return self
        own = {each.name: getattr(self, each.name) for each in fields(Stretch)}
        return Stretch(**own | {"law": self.source.table.law})

    def for_moments(self, gain: float = 1.0) -> Stretch:
        if (share := self._share_in_table()) < _LEAST_KEPT:
            return self
        is_light = self.source.table.tail_of_variance * gain < self.source.accuracy * share
        variance = (
            found[1] if (found := self.source.moments) else getattr(self.law, "exact_var", lambda: np.inf)()
        )
        return self.in_bulk() if is_light and variance < np.inf else self

    def _log_share(self, lo: float, hi: float) -> float:
        """NaN where the density must be followed instead."""
        if not lo < hi:
            return -np.inf
        try:
            log = self.source.log_share(
                lo if lo > self.ends[0] else -np.inf, hi if hi < self.ends[1] else np.inf
            )
        except NotConvergedError:
            return np.nan
        return min(log, 0.0) if log > _FAINTEST else np.nan

    def _tail(self, side: int) -> Tail | None:
        if side not in self.source.tails:
            table = None if self.source.has_jumps else self.source.table
            self.source.tails[side] = table and Tail(
                table, self.source.log_density, self._log_share, self.ends, side, self.source.accuracy
            )
        return self.source.tails[side]

    def law_mass(self, start: Value, stop: Value, cut: tuple[bool, bool] = (True, True)) -> Weight:
        if np.size(start) + np.size(stop) > 2 and (table := self._table(start, stop)):
            lo, hi = np.broadcast_arrays(start, stop)
            logs = np.minimum(table.profile.log_between(lo, hi) - table.profile.log_total, 0.0)
            logs[(logs < np.log(LEAST_SHARE)) & (lo < hi)] = np.nan
            for side in (-1, 1):
                if np.count_nonzero(rest := np.isnan(logs)) > _MOST_POINTS and (tail := self._tail(side)):
                    logs[rest] = tail.log_between(lo[rest], hi[rest])
            if (rest := np.isnan(logs)).any():
                logs[rest] = self._beyond_table(lo[rest], hi[rest], cut).log
            return Weight(1.0, logs, self.source.accuracy / 2)
        return self._beyond_table(start, stop, cut)

    def _beyond_table(self, start: Value, stop: Value, cut: tuple[bool, bool]) -> Weight:
        if self._is_quick(start, stop):
            logs = np.vectorize(self._log_share, otypes=[float])(start, stop)
            if not np.isnan(logs).any():
                return Weight(1.0, logs[()], self.source.error)
        return super().law_mass(start, stop, cut)

    def locate(self, log_below: Value, log_above: Value) -> Value:
        if not self._is_first(log_below, log_above) or any(self.cut):
            return super().locate(log_below, log_above)
        least = np.min(np.minimum(log_below, log_above), initial=0.0)
        is_far = least < _FARTHEST_LEVEL
        if table := self.source.table if is_far else self._table(log_below, log_above):
            below, above = np.broadcast_arrays(log_below, log_above)
            x = np.array(
                table.profile.locate(below + table.profile.log_total, above + table.profile.log_total)
            )
            for side, logs in ((-1, below), (1, above)):
                if (is_faint := logs < np.log(LEAST_SHARE)).any():
                    x[is_faint] = self.ends[side > 0]
                    if (is_faint := is_faint & (logs > -np.inf)).any():
                        x[is_faint] = tail.locate(logs[is_faint]) if (tail := self._tail(side)) else np.nan
            if not np.isnan(x).any():
                return x[()]
        # Newton's method would be lost among jumps.
        if self._is_quick(log_below, log_above) and not is_far and not self.source.has_jumps:
            starts = np.quantile(self.source.pilot, np.exp(log_below))
            found = np.vectorize(self._remembered, otypes=[float])(starts, log_below, log_above)
            if not np.isnan(found).any():
                return found[()]
        return super().locate(log_below, log_above)

    def _remembered(self, start: float, log_below: float, log_above: float) -> float:
        if (key := (log_below, log_above)) not in self.source.quantiles:
            self.source.quantiles[key] = self._by_newton(start, *key)
        return self.source.quantiles[key]

    def _by_newton(self, x: float, log_below: float, log_above: float) -> float:
        """In normal scores against the unbounded coordinate, a tail is nearly a straight line."""
        side, score = 1.0 if log_below < log_above else -1.0, special.ndtri_exp(min(log_below, log_above))
        last = None
        for _ in range(_MOST_STEPS):
            reached = special.ndtri_exp(
                self._log_share(-np.inf, x) if side > 0 else self._log_share(x, np.inf)
            )
            u = coordinate(*self.ends, np.asarray(x))
            log_slope = place(*self.ends, u, np.zeros(()))[1]
            if last is None:
                slope = np.sqrt(2 * np.pi) * np.exp(self.law.log_density(x) + log_slope + reached**2 / 2)
            else:
                slope = side * (reached - last[1]) / last[0]
            step = side * (score - reached) / slope
            # Next to a pole, a step cuts the miss by no more than the one before it did.
            miss = abs(score - reached)
            left = miss if last is None else miss * miss / abs(score - last[1])
            last = step, reached
            # A short step is taken from x itself, which has more digits than its coordinate.
            x = float(x + step * np.exp(log_slope) if abs(step) < _SHORT else place(*self.ends, u, step)[0])
            if not self.start < x < self.stop:
                break
            if miss < _NEAR and left < _SETTLED:
                return x
        return np.nan

    @property
    def _moments(self) -> tuple[float, float] | None:
        return self.source.moments if self._is_quick(0.0) and not (any(self.cut) or self.is_bent) else None

    def mean(self) -> Value:
        return self.point(found[0]) if (found := self._moments) else super().mean()

    def variance(self) -> Value:
        return self.frame.step**2 * found[1] if (found := self._moments) else super().variance()
