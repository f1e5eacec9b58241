"""The sum of a density and a variable with many atoms, as one law."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.arithmetic.lattices import centres_of, listing, summed_over, unit
from measurekit.arithmetic.operands import density_of
from measurekit.arithmetic.tabulated import Tabulated, have_gaps
from measurekit.arithmetic.terms import TwoTerms
from measurekit.numerics.convolution.densities import Density, Repeated
from measurekit.numerics.convolution.depth import BULK, Depth, deepening, needing
from measurekit.numerics.roots import first_reaching
from measurekit.pieces import density as densities
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.cumulative import share, total
from measurekit.pieces.piece import Pieces
from measurekit.pieces.quantiles import quantile, span
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE


class Shifted(TwoTerms, Tabulated):
    """Queries add up the shifted copies directly. Only a further operation needs the table."""

    def __init__(self, shifts: Atoms | Run, stretches: Pieces) -> None:
        super().__init__(*np.add(span([shifts]), span(stretches)))
        self.shifts: Atoms | Run = unit(shifts)
        self.first, self.second = [self.shifts], [each.weighted(ONE / total(stretches)) for each in stretches]

    @cached_property
    def _bulk(self) -> Atoms:
        return listing(self.shifts, BULK)

    def density(self, depth: Depth) -> Density:
        atoms = listing(self.shifts, depth)
        return Repeated(density_of(self.second, depth), atoms.points, atoms.weight.log)

    def _summed(
        self, term: Any, depth: Depth, x: np.ndarray, log_unit: float
    ) -> tuple[np.ndarray, np.ndarray]:
        is_finite = np.isfinite(x)
        logs = np.empty(x.size)
        logs[~is_finite] = term(x[~is_finite])
        if is_finite.any():
            shifts, centres = (
                (self._bulk, np.empty(0)) if depth is BULK else (self.shifts, centres_of(self.second))
            )
            with needing(depth.trusted):
                logs[is_finite] = summed_over(shifts, term, x[is_finite], centres)
        is_sure = (logs + log_unit > depth.trusted) | (x < self.lo) | (x > self.hi)
        return logs, is_sure | ~is_finite

    @cached_property
    def _log_spread(self) -> float:
        return float(np.log(np.ptp(quantile(self.second, np.array([0.25, 0.75])))))

    def _log_density(self, depth: Depth, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from_right = np.array(True)

        def term(rest: np.ndarray) -> np.ndarray:
            return densities.local(self.second, rest, from_right)[1] + np.zeros(rest.shape)

        logs, is_sure = self._summed(term, depth, x, self._log_spread)
        if (is_end := (logs == -np.inf) & (x <= self.hi) & np.isfinite(span(self.second)[1])).any():
            from_right = np.array(False)
            logs[is_end], is_sure[is_end] = self._summed(term, depth, x[is_end], self._log_spread)
        return logs, is_sure

    def _log_tail(self, upper: bool, depth: Depth, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs, is_sure = self._summed(lambda rest: share(self.second, rest, upper).log, depth, x, 0.0)
        return np.minimum(logs, 0.0), is_sure | (x == self.lo) | (x == self.hi)

    def _quantile(self, upper: bool, depth: Depth, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sign, tail = -1.0 if upper else 1.0, functools.partial(self._log_tail, upper)
        # The sum passes a pair of quantiles if both terms do, and only if one of them does.
        with needing(np.log(np.min(p, where=p > 0, initial=1.0)) - 1):
            near, far = (
                quantile(self.first, level, upper) + quantile(self.second, level, upper)
                for level in (np.minimum(np.sqrt(p) * 1.01, 1.0), p / 4)
            )
            lo, hi = np.minimum(near, far), np.maximum(near, far)
            x = first_reaching(lambda x: sign * deepening(tail, x), sign * np.log(p), lo, hi)
        return x, np.ones(p.size, bool)


def shifted(shifts: Atoms | Run, stretches: Any) -> Stretch:
    """For plain stretches that cover one interval."""
    width = np.ptp(span(stretches))
    if isinstance(shifts, Atoms):
        has_gaps = np.diff(shifts.points).max(initial=0.0) > width
    else:
        has_gaps = width < np.inf and (shifts.is_bent or shifts.has_gaps or abs(shifts.frame.step) > width)
    law = Shifted(shifts, stretches)
    return law.piece(shifts.total * total(stretches), bool(has_gaps) or have_gaps(stretches), error=0.0)
