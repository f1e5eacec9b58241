"""Sum the integrals of a region over its whole-number variables, visiting only the values that matter."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from measurekit._threads import cached_property
from measurekit.engines.batch import Batch
from measurekit.engines.cells import Cells, Columns, Point
from measurekit.engines.islands import Islands
from measurekit.engines.overflow import widened
from measurekit.engines.progress import quadrature
from measurekit.engines.region_line import approaching
from measurekit.engines.terms import NEGLIGIBLE, SMOOTH_FROM, Terms
from measurekit.errors import UnsupportedError
from measurekit.expr import Expr, Value, Variable, twin, walk
from measurekit.expr.structure import TAKE
from measurekit.numerics.cubature.groups import best_by, max_by, pooled
from measurekit.numerics.cubature.segment_panels import integrate_segments
from measurekit.numerics.cubature.segment_survey import Segments
from measurekit.numerics.quadrature.panels import Floats, Indices

_SHORT = 128
_LONGEST_TABLE = 1 << 22
_PROBES = np.r_[np.arange(8.0), 2.0 ** np.arange(3, 12), 4.0 ** np.arange(6, 21)]
_ROWS_AT_ONCE = 1024
_EXTREME = 1e12
_VANISHING = -1e8
_LOST = 1e-3
_UNDERFLOW = -750.0
_PATCHES_AT_ONCE = (1 << 20, 8192, 1024, 128)


class Integrand:
    """A constrained log-density, ready to be totalled over `variables` at values of `outer`."""

    def __init__(
        self,
        log_density: Value,
        variables: Sequence[Variable],
        constraints: Sequence[Value],
        outer: Sequence[Variable] = (),
        hints: Sequence[Point] = (),
    ) -> None:
        continuous = continuous_among(variables)
        self.outer = list(outer)
        self.whole = sorted((v for v in variables if v.integer), key=lambda v: v.lo - v.hi)
        self.cells = Cells(log_density, constraints, self.outer + self.whole, continuous, hints)
        self.is_index = [is_index(variable, log_density, *constraints) for variable in self.whole]
        self.islands = Islands(log_density, constraints, self.whole, self.cells.given)
        self._relaxed = self.islands.envelope, variables, self.islands.others, outer, hints
        self._arguments = log_density, (variables, constraints, outer, hints)

    @cached_property
    def wider(self) -> "Integrand | None":
        """The same with its sums in logs, if one can overflow, which looks like divergence."""
        log, rest = self._arguments
        wide = log if isinstance(log, Expr) and log.op is twin else widened(log, is_log=True)
        return None if wide is log else Integrand(twin(wide, log), *rest)

    @cached_property
    def _envelope(self) -> "Integrand":
        return Integrand(*self._relaxed)

    def log_bounds(self, columns: Columns) -> Floats:
        """Rough totals without the conditions on whole numbers."""
        return np.fmax(Summed(self._envelope, columns, len(columns[0]), 1e-2).log_total, -np.inf)

    @quadrature
    def log_totals(self, columns: Columns, tolerance: float) -> Floats:
        """The log total over the variables after those in `columns`; NaN where floats cannot give it."""
        logs, sizes = np.full(len(columns[0]), np.nan), np.abs(columns)
        is_extreme = np.asarray(((sizes > _EXTREME) | (sizes > 0) & (sizes < 1 / _EXTREME)).any(axis=0))
        # Scans visit many extreme points. Nesting is too dear for those of vanishing density.
        rough = _VANISHING if len(self.cells.levels) > 1 else -np.inf
        for chosen, floor in ((~is_extreme, -np.inf), (is_extreme, rough)):
            rows = np.flatnonzero(chosen & np.isfinite(columns).all(axis=0))
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                part = rows[start : start + _ROWS_AT_ONCE]
                found = Summed(self, [c[part] for c in columns], len(part), tolerance, floor)
                # A spike that has grown narrower than the floats can pass for a tail that never decays.
                is_lost = is_extreme[part] & (found.error > _LOST) & (found.log_total > _UNDERFLOW)
                logs[part] = np.where(is_lost, np.nan, found.log_total)
        if (again := (logs == np.inf) & ~is_extreme).any() and self.wider:
            logs[again] = self.wider.log_totals([column[again] for column in columns], tolerance)
        # At extreme values a density may outgrow the floats, which looks like divergence.
        return np.where(is_extreme & (logs == np.inf), np.nan, logs)


def is_index(variable: Variable, *values: Value) -> bool:
    """Whether the variable picks entries of a table in any of `values`."""
    return any(each.op is TAKE and variable in each.args[1].variables for each in walk(*values))


def continuous_among(variables: Sequence[Variable]) -> list[Variable]:
    continuous = [variable for variable in variables if not variable.integer]
    if len(continuous) > 3:
        raise UnsupportedError(
            "Quadrature takes at most three continuous variables, and "
            f"{', '.join(variable.name for variable in continuous)} "
            f"are {len(continuous)}. Fix some of them, or use a simulated answer."
        )
    return continuous


class Summed:
    """`log_total` and `error` at each of `count` values of the leading variables, over all the rest.

    `batches` are the terms. Where `has_tail`, a slowly decaying tail was integrated and is not among them.
    A term that the fast rule cannot give is left as a mere estimate if that lies below `floor`.
    """

    @quadrature
    def __init__(
        self, integrand: Integrand, columns: Columns, count: int, tolerance: float, floor: float = -math.inf
    ) -> None:
        self.integrand, self.tolerance, self._floor = integrand, tolerance, floor
        self.batches: list[Batch] = []
        self.has_tail, self._diverging_end = False, ""
        self._best = np.full(count, -np.inf)
        self.log_total, self.error = self._total(columns, np.arange(count))

    def divergence(self) -> str:
        """Where an infinite total diverges."""
        for batch in self.batches if not self._diverging_end else []:
            for row in np.flatnonzero(batch.log_total == np.inf):
                return batch.divergence(int(row))
        return self._diverging_end

    def _total(self, columns: Columns, groups: Indices) -> tuple[Floats, Floats]:
        cells = self.integrand.cells
        if len(columns) < len(cells.given):
            return self._sum(columns, groups)
        size = max(1, _PATCHES_AT_ONCE[len(cells.levels)] // math.prod(level.count for level in cells.levels))
        batches = []
        for start in range(0, len(groups), size):
            part = slice(start, start + size)
            batch = Batch(
                cells, [column[part] for column in columns], self.tolerance, groups[part], self._best
            )
            batch.complete(self._floor)
            np.fmax.at(self._best, groups[part], batch.log_total)
            batches.append(batch)
        self.batches += batches
        return np.concatenate([b.log_total for b in batches]), np.concatenate([b.error for b in batches])

    def _sum(self, columns: Columns, groups: Indices) -> tuple[Floats, Floats]:
        """The sum over the next whole-number variable."""
        index, count = len(columns) - len(self.integrand.outer), len(groups)
        variable, is_table = self.integrand.whole[index], self.integrand.is_index[index]
        lo, hi = np.ceil(variable.lo), np.floor(variable.hi)
        is_cheap = not self.integrand.cells.levels and (is_table or (hi - lo) * count < _LONGEST_TABLE)
        is_short = hi - lo < (_LONGEST_TABLE if is_cheap else _SHORT)
        first = np.arange(lo, hi + 1) if is_short else _first_values(lo, hi)
        terms = Terms(columns, groups, self._total, self.integrand.islands, self.integrand.log_bounds)
        terms.add(np.repeat(np.arange(count), len(first)), np.tile(first, count))
        if is_short:
            return terms.pooled()
        # The shores of what constraints leave come first, since they say where a smooth tail can start.
        while self.integrand.islands.tests and terms.add(*terms.inside(terms.unexplored())):
            terms.require_few(variable)
        window, tails = np.tile([lo, hi], (count, 1)), []
        for side, end in enumerate((lo, hi)):
            if np.isinf(end):
                tails.append(self._tail(terms, variable, window, side))
        terms.keep((terms.values >= window[terms.rows, 0]) & (terms.values <= window[terms.rows, 1]))
        is_settled = np.logical_or.reduce([np.zeros(count, bool)] + [logs == np.inf for logs, _ in tails])
        while terms.add(*terms.gaps(is_settled)) or is_table and self._screen(terms, lo, hi):
            terms.require_few(variable)
        logs, errors = zip(terms.pooled(), *tails, strict=True)
        return pooled(
            np.tile(np.arange(count), len(logs)), np.concatenate(logs), np.concatenate(errors), count
        )

    def _tail(self, terms: Terms, variable: Variable, window: Floats, side: int) -> tuple[Floats, Floats]:
        """Integrate the rows' tails that decay too slowly to be summed, and take them out of `window`."""
        count, sign = len(window), 2 * side - 1
        anchor = next((end for end in (variable.lo, variable.hi) if np.isfinite(end)), 0.0)
        distances = sign * (terms.values - np.round(anchor))
        masses = terms.logs + np.log(np.maximum(distances, 1))
        peaks = best_by(terms.rows, np.where(terms.logs < np.inf, terms.logs, -np.inf))
        starts = np.clip(
            4 * distances[peaks], SMOOTH_FROM, np.where(distances[peaks] < _PROBES[-1], np.inf, SMOOTH_FROM)
        )
        if self.integrand.islands.tests:
            last = max_by(terms.rows, np.where(terms.logs > -np.inf, distances, -np.inf), count)
            is_hole = (terms.logs == -np.inf) & (distances < last[terms.rows])
            hole = max_by(terms.rows, np.where(is_hole, distances, -np.inf), count)
            starts = np.maximum(starts, hole + SMOOTH_FROM)
        far, farther = (
            max_by(terms.rows, np.where(distances == p, masses, -np.inf), count) for p in _PROBES[-4::3]
        )
        beyond = max_by(terms.rows, np.where(distances >= 4 * starts[terms.rows], masses, -np.inf), count)
        rows = np.flatnonzero((beyond > terms.logs[peaks] - NEGLIGIBLE) | (farther > far - 0.1))
        logs, errors = np.full(count, -np.inf), np.zeros(count)
        if rows.size:
            self.has_tail = True
            window[rows, side] = np.round(anchor) + sign * starts[rows]
            terms.add(rows, window[rows, side], only_new=True)
            ends = np.sort([window[rows, side] + sign / 2, np.full(len(rows), sign * np.inf)], axis=0)
            segments = Segments(functools.partial(self._interpolated, terms.columns), rows, *ends)
            found = integrate_segments(
                segments, np.empty((count, 0)), np.empty((count, 0)), self.tolerance, 28, False
            )
            logs, errors = found.log_total, found.error
            if (logs == np.inf).any():
                self._diverging_end = approaching(variable.name, sign * np.inf)
        return logs, errors

    def _interpolated(
        self, columns: Columns, rows: Indices, x: Floats, tolerance: float
    ) -> tuple[Floats, Floats]:
        """The terms as a function of a real number: their logarithms joined by straight lines."""
        below = np.floor(x)
        given = [np.tile(column[rows], 2) for column in columns] + [np.r_[below, below + 1]]
        found = Summed(self.integrand, given, 2 * len(rows), tolerance)
        first, second = found.log_total.reshape(2, -1)
        nearest, step = np.where(x - below < 0.5, first, second), second - first
        return np.where(np.isfinite(step), first + (x - below) * step, nearest), found.error[: len(x)]

    def _screen(self, terms: Terms, lo: float, hi: float) -> bool:
        """Tables need not be smooth, so try every index with the other variables where the mass is so far."""
        if hi - lo >= _LONGEST_TABLE:
            return False
        values, is_new = np.arange(lo, hi + 1), False
        for term in best_by(terms.rows, terms.logs):
            row, index = terms.rows[term], len(terms.columns)
            given = [column[row : row + 1] for column in terms.columns] + [terms.values[term : term + 1]]
            if terms.screened.get(row) == terms.values[term]:
                continue
            terms.screened[row] = terms.values[term]
            point = Summed(self.integrand, given, 1, 1e-2).highest()
            logs = np.fmax(
                self.integrand.cells.log_at([*point[:index], values, *point[index + 1 :]]), -np.inf
            )
            chosen = np.flatnonzero(logs > logs.max() - 1.5 * NEGLIGIBLE)
            is_new |= terms.add(np.full(len(chosen), row), values[chosen], only_new=True)
        return is_new

    def highest(self) -> list:
        """The values of all variables at a point in the bulk of the largest term."""
        batch = max(self.batches, key=lambda batch: batch.log_total.max())
        row = int(batch.log_total.argmax())
        return [column[row] for column in batch.given] + list(batch.highest(row))


def occupied(
    log_density: Value, variables: Sequence[Variable], constraints: Sequence[Value], variable: Variable
) -> Floats:
    """The least, the likeliest and the greatest value of a whole-number variable whose terms matter."""
    integrand = Integrand(log_density, variables, constraints)
    batches, place = (
        Summed(integrand, [], 1, 1e-2).batches,
        [each is variable for each in integrand.whole].index(True),
    )
    values = np.concatenate([batch.given[place] for batch in batches])
    logs = np.fmax(np.concatenate([batch.log_total for batch in batches]), -np.inf)
    kept = values[logs >= logs.max() - NEGLIGIBLE]
    return np.unique([kept.min(), values[logs.argmax()], kept.max()])


def _first_values(lo: float, hi: float) -> Floats:
    """Values that crowd towards the finite ends, or else 0, and cover a finite range evenly."""
    anchors = [end for end in (lo, hi) if np.isfinite(end)] or [0.0]
    values = np.add.outer(anchors, np.r_[_PROBES, -_PROBES]).ravel()
    if np.isfinite(hi - lo):
        values = np.r_[values, np.round(np.linspace(lo, hi, 32))]
    return np.unique(values[(values >= lo) & (values <= hi)])
