"""A law that is held as a table of its log-density, and the piece that carries it."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from measurekit.arithmetic.operands import density_of
from measurekit.arithmetic.tabled import Tabled
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, implicit
from measurekit.numerics.convolution.convolved import Convolved
from measurekit.numerics.convolution.densities import Density, Given
from measurekit.numerics.convolution.depth import (
    BULK,
    FARTHEST,
    TAILS,
    WHOLE,
    Depth,
    beyond_floats,
    deepening,
)
from measurekit.numerics.convolution.knots import Knots
from measurekit.numerics.convolution.table import Table
from measurekit.numerics.roots import first_reaching
from measurekit.pieces import moments, sampling
from measurekit.pieces.cumulative import total
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.quantiles import span
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight

TABLE_ERROR = 1e-11
"""What one table is stated to add to the relative error."""


class Tabulated:
    """A law of mass 1 from `lo` to `hi`, with no parameters. A subclass gives its density at each depth,
    and its exact mean, variance and draws. Nothing is tabulated until it is asked for."""

    deepens = True

    def __init__(self, lo: float, hi: float) -> None:
        self.lo, self.hi = float(lo), float(hi)
        self._tables: dict[Depth, Table] = {}

    def density(self, depth: Depth) -> Density:
        raise NotImplementedError

    def exact_mean(self) -> Value:
        raise NotImplementedError

    def piece(self, mass: Weight, has_gaps: bool = False, error: float = TABLE_ERROR) -> Stretch:
        weight, ends = Weight(mass.factor, mass.exponent, mass.error + error), (self.lo, self.hi)
        piece = Tabled(weight, self, (), ends, *ends, has_gaps=has_gaps, lo=self.lo, hi=self.hi)
        return piece.noting_if_plain(weight.factor, weight.exponent)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_tables": {}}

    def table(self, depth: Depth) -> Table:
        if depth not in self._tables:
            density = self.density(depth)
            self._tables[depth] = density if isinstance(density, Table) else Table(density, depth)
        return self._tables[depth]

    @staticmethod
    def depth_for(log_mass: float) -> Depth:
        """The depth of the table from which a part of this mass can be cut."""
        if log_mass < TAILS.trusted - BULK.dropped:
            raise UnsupportedError("This part of a sum is too far in its tail to convolve. Cut it nearer.")
        return TAILS

    def log_density(self, x: Value) -> Value:
        return implicit("tabulated", functools.partial(deepening, self._log_density), x)

    def exact_logcdf(self, x: Value) -> Value:
        return implicit("logcdf", functools.partial(deepening, functools.partial(self._log_tail, False)), x)

    def exact_logsf(self, x: Value) -> Value:
        return implicit("logsf", functools.partial(deepening, functools.partial(self._log_tail, True)), x)

    def exact_quantile(self, p: Any) -> Any:
        return deepening(functools.partial(self._quantile, False), p)

    def exact_isf(self, p: Any) -> Any:
        return deepening(functools.partial(self._quantile, True), p)

    def _log_density(self, depth: Depth, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table, is_outside = self.table(depth), (x < self.lo) | (x > self.hi) | np.isinf(x)
        panel, v = table.located(x, 0.0)
        logs, slope = table.log_in(panel, v), table.powers[1, panel]
        is_cap, is_steady = table.cap[panel] != 0, table.is_steady[panel]
        is_on_knot = (table.cap[panel] < 0) & (x == table.place[panel])
        logs = np.where(is_on_knot & (slope != 0), -np.sign(slope) * np.inf, logs)
        is_limit = is_on_knot & ((np.abs(slope) > 0.1) | is_steady | (depth is not BULK))
        if depth is WHOLE:
            logs = np.where(is_cap & ~is_limit, np.nan, logs)
            return np.where(is_outside, -np.inf, logs), np.ones(x.size, bool)
        is_heavy = logs + np.log(table.middle[panel]) > depth.trusted
        is_sure = np.where(is_cap, is_limit | is_steady & (depth is TAILS), is_heavy)
        return np.where(is_outside, -np.inf, logs), is_sure | is_outside

    def _log_tail(self, upper: bool, depth: Depth, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_inside = (self.lo < x) & (x < self.hi)
        logs = np.where((x >= self.hi) == upper, -np.inf, 0.0)
        if not is_inside.any():
            return logs, ~is_inside
        table, x = self.table(depth), x[is_inside]
        if depth is WHOLE:
            is_cut_off = table.reach[upper] * (1 if upper else -1) >= FARTHEST
            is_on_cap = table.cap[table.located(x, 0.0)[0]] != 0
            is_held = ~is_on_cap & ~(is_cut_off & (np.abs(x) > 1e-20 * FARTHEST))
            logs[is_inside] = np.nan
            is_inside[is_inside], x = is_held, np.clip(x[is_held], -FARTHEST, FARTHEST)
            ends = (-np.inf, 0.0) if upper else (0.0, np.inf)
            step = Given(np.zeros_like, ends, [], Knots.of([0.0], 1e200), depth, False)
            logs[is_inside] = Convolved(table, step).log_at(x, np.zeros(x.size))
            return logs, np.ones(logs.size, bool)
        logs[is_inside] = np.minimum(table.log_tail(x, upper), 0.0)
        return logs, ~is_inside | (logs > table.trusted)

    def _quantile(self, upper: bool, depth: Depth, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if depth is WHOLE:
            raise beyond_floats()
        table, sign, target = self.table(depth), -1.0 if upper else 1.0, np.log(p)
        masses = -table.above if upper else table.below
        cell = np.clip(np.searchsorted(masses, sign * target) - 1, 0, masses.size - 2)
        panel, lo, hi = (each[cell] for each in table.cells)
        lo, hi = (np.clip(table.point(panel, v), self.lo, self.hi) for v in (lo, hi))
        x = first_reaching(lambda x: sign * table.log_tail(x, upper), sign * target, lo, hi)
        return np.where(p == 0, self.hi if upper else self.lo, x), (target > table.trusted) | (p == 0)

    def first_moment(self, start: float, stop: float, about: float) -> float | None:
        """The integral of x - `about` over a window, or None if its tails are too heavy for a table."""
        for depth in (BULK, TAILS):
            table = self.table(depth)
            moment, doubt = table.first_moment(start, stop, about)
            if doubt < 1e-10:
                return moment
            if stop == self.hi and np.isfinite(self.lo):
                # A heavy tail holds what the rest leaves of the exact mean.
                rest, doubt = table.first_moment(self.lo, start, about) if start > self.lo else (0.0, 0.0)
                moment = self.exact_mean() - about - rest
                if doubt < 1e-12 and abs(moment) > 1e-4 * abs(rest):
                    return moment
        return None


class Pooled(Tabulated):
    """Several stretches as one, so that a chain of operations does not multiply the pieces."""

    def __init__(self, parts: Pieces) -> None:
        super().__init__(*span(parts))
        self.parts = parts

    def density(self, depth: Depth) -> Density:
        return density_of(self.parts, depth)

    def exact_mean(self) -> Value:
        return moments.mean(self.parts)

    def exact_var(self) -> Value:
        return moments.variance(self.parts)

    def exact_sample(self, rng: np.random.Generator, size: Any) -> Any:
        return sampling.draw(self.parts, rng, size)


def connected(stretches: Pieces) -> list[list[Piece]]:
    """Plain stretches in groups, each of which covers one interval."""
    groups: list[list[Piece]] = []
    end = -np.inf
    for piece in sorted(stretches, key=lambda each: each.lo):  # type: ignore[attr-defined]
        assert isinstance(piece, Stretch)
        if not groups or piece.lo > end:
            groups.append([])
        groups[-1].append(piece)
        end = max(end, piece.hi)
    return groups


def have_gaps(pieces: Pieces) -> bool:
    return any(getattr(each, "has_gaps", False) for each in pieces)


def pooled(stretches: Pieces) -> list[Piece]:
    return [
        Pooled(group).piece(total(group), have_gaps(group)) if len(group) > 1 else group[0]
        for group in connected(stretches)
    ]
