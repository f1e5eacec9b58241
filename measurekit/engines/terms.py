"""The terms of sums over one whole-number variable, and the gaps between them that still matter."""

from collections.abc import Callable

import numpy as np

from measurekit.engines.cells import Columns
from measurekit.engines.islands import Islands
from measurekit.errors import NotConvergedError
from measurekit.expr import Variable
from measurekit.numerics.cubature.groups import best_by, max_by, pooled
from measurekit.numerics.quadrature.panels import Flags, Floats, Indices

NEGLIGIBLE = 40.0
SMOOTH_FROM = 2048.0
_UNDERFLOW = 800.0
_MOST_TERMS = 1 << 24
_FILLS = 16


class Terms:
    """The terms of many sums over one variable that have been computed so far.

    `total` gives terms with their errors, and `bound` their envelope.
    """

    def __init__(
        self,
        columns: Columns,
        groups: Indices,
        total: Callable[[Columns, Indices], tuple[Floats, Floats]],
        islands: Islands,
        bound: Callable[[Columns], Floats],
    ) -> None:
        self.columns, self.groups = columns, groups
        self.total, self.islands, self.bound = total, islands, bound
        self.rows, self.values, self.logs, self.errors = (
            np.empty(0, np.intp),
            np.empty(0),
            np.empty(0),
            np.empty(0),
        )
        self.bounds = np.empty(0)
        self.screened: dict[int, float] = {}

    def add(self, rows: Indices, values: Floats, only_new: bool = False) -> bool:
        """Compute more terms, and say whether there were any."""
        if only_new:
            is_new = ~np.isin(rows + 1j * values, self.rows + 1j * self.values)
            rows, values = rows[is_new], values[is_new]
        if rows.size:
            logs, errors = self.total([c[rows] for c in self.columns] + [values], self.groups[rows])
            self.rows, self.values = np.r_[self.rows, rows], np.r_[self.values, values]
            self.logs, self.errors = np.r_[self.logs, logs], np.r_[self.errors, errors]
            self.bounds = np.r_[self.bounds, np.full(rows.size, np.nan)]
        return bool(rows.size)

    def keep(self, chosen: Indices | Flags) -> None:
        self.rows, self.values = self.rows[chosen], self.values[chosen]
        self.logs, self.errors = self.logs[chosen], self.errors[chosen]
        self.bounds = self.bounds[chosen]

    def require_few(self, variable: Variable) -> None:
        if len(self.rows) > _MOST_TERMS:
            raise NotConvergedError(
                f"More than {_MOST_TERMS} values of {variable.name} matter to the sum. "
                "Narrow its range, or make it continuous."
            )

    def pooled(self) -> tuple[Floats, Floats]:
        return pooled(self.rows, self.logs, self.errors, len(self.groups))

    def gaps(self, is_settled: Flags) -> tuple[Indices, Floats]:
        """Values spread over every gap that lies next to a term that matters."""
        unexplored = self.unexplored()
        floors = self._floors()
        # Far out, rounding ties a faint row's peak with millions of terms. One of them is enough.
        matters = self.logs > np.nextafter(floors, np.inf)
        peaks = best_by(self.rows, self.logs)
        matters[peaks] |= self.logs[peaks] > floors[peaks]
        is_open = unexplored | (matters[1:] | matters[:-1]) & self._is_gap()
        return self.inside(is_open & ~is_settled[self.rows[1:]])

    def _floors(self) -> Floats:
        """The least term that matters in its row. Of a row far below its group, the peak is enough."""
        tops = max_by(self.rows, self.logs, len(self.groups))
        is_faint = tops < max_by(self.groups, tops, self.groups.max() + 1)[self.groups] - _UNDERFLOW
        return np.where(is_faint, np.nextafter(tops, -np.inf), tops - NEGLIGIBLE)[self.rows]

    def _is_gap(self) -> Flags:
        return (np.diff(self.rows) == 0) & (np.diff(self.values) > 1)

    def unexplored(self) -> Flags:
        """Sort the terms, and mark the gaps beside a zero in which there may be mass that matters."""
        self.keep(np.lexsort((self.values, self.rows)))
        is_zero = (self.logs == -np.inf) | self.islands.is_comb
        is_open = self._is_gap() & (is_zero[1:] | is_zero[:-1]) & bool(self.islands.tests)
        if (gaps := np.flatnonzero(is_open)).size:
            given = [column[self.rows[gaps]] for column in self.columns]
            ends = self.values[gaps] + 1, self.values[gaps + 1] - 1
            is_open[gaps] = self.islands.may_lie(given, *ends)
        if not is_open.any():
            return is_open
        is_end = np.r_[is_open, False] | np.r_[False, is_open]
        if (new := np.flatnonzero(is_end & np.isnan(self.bounds))).size:
            given = [*[column[self.rows[new]] for column in self.columns], self.values[new]]
            self.bounds[new] = self.bound(given)
        bounds = np.where(is_end & np.isfinite(self.bounds), self.bounds, -np.inf)
        floors, highest = self._floors(), max_by(self.rows, bounds, len(self.groups))[self.rows]
        # Until something is found, only the likeliest gaps are opened.
        matters = bounds > np.where(floors > -np.inf, floors, highest - NEGLIGIBLE)
        if len(self.columns) + 1 < len(self.islands.given):
            # Ranges cannot rule out a value while later ones are open, so this search ends with the floats.
            top = max_by(self.rows, np.where(self.bounds < np.inf, self.bounds, -np.inf), len(self.groups))
            matters &= bounds > top[self.rows] - _UNDERFLOW
        # Where the constraints are all that keeps the density finite, its envelope is of no use.
        matters |= (highest == -np.inf) & (np.abs(self.values) <= SMOOTH_FROM)
        return is_open & (matters[1:] | matters[:-1])

    def inside(self, is_open: Flags) -> tuple[Indices, Floats]:
        """Values spread over some gaps between the sorted terms."""
        widths, gaps = np.diff(self.values), np.flatnonzero(is_open)
        parts = np.minimum(widths[gaps], _FILLS)
        members, steps = np.nonzero(np.arange(1, _FILLS) < parts[:, None])
        gaps = gaps[members]
        return self.rows[gaps], self.values[gaps] + np.floor(widths[gaps] * (steps + 1) / parts[members])
