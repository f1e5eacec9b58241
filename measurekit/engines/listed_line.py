"""Listed values of whole-number variables, each with a trapezoid rule of its own in a continuous one."""

from collections.abc import Sequence

import numpy as np

from measurekit.engines.listed import Listing, Rows
from measurekit.engines.simulation.target import unbounded_to_range
from measurekit.expr import Program, Value, Variable
from measurekit.numerics.lookup.lattice_tables import draw_indices
from measurekit.numerics.special.logspace import log_sum_exp

_SCAN = np.arange(-100.0, 101.0, 4.0)
_GOLDEN = (np.sqrt(5) - 1) / 2
_REACH, _BEND = 14.0, 3.0
_MOST_NODES = 1 << 22
_COARSE_ERROR = 2e-5
"""Of the rule on every second node. Halving the step squares it."""
_FAINT, _DEEPEST = 24.0, 60.0
_OVERSHOOT = 0.2


class ListedLine(Listing):
    """Its nodes are even in u. A sinh takes u to t, about each row's peak, and t is the variable made
    unbounded. Nothing else may be asked unless it `has_converged`, which needs tails that decay.
    """

    def __init__(
        self, log_density: Value, at: dict[Variable, np.ndarray], constraints: Sequence[Value], x: Variable
    ) -> None:
        self.variable, t = x, Variable("t")
        log_density = self.constrained(log_density, constraints)
        self._density, self._place = (
            Program([log_density], [*at, x]),
            Program(unbounded_to_range(t, x.lo, x.hi, False), [t]),
        )
        self.at, self._every = at, np.arange(len(next(iter(at.values()))))
        scan = np.array([self._log(self._every, t) for t in _SCAN])
        decays = [
            (scan[end] < scan[inner] - 0.1) | (scan[end] == -np.inf) for end, inner in ((0, 1), (-1, -2))
        ]
        self.has_converged = bool(np.all(decays) and -np.inf < scan.max() < np.inf) and self._integrated(scan)

    def _log(self, rows: np.ndarray, t: np.ndarray) -> np.ndarray:
        """NaN comes from points so far out that floats fail."""
        x, log_slope = self._place(t)
        return np.fmax(
            self._density.first(*[each[rows] for each in self.at.values()], x) + log_slope, -np.inf
        )

    def _spread(self, rows: np.ndarray, u: np.ndarray) -> np.ndarray:
        return self._peaks[rows] + self._widths[rows] * _BEND * np.sinh(u / _BEND)

    def _log_in_u(self, rows: np.ndarray, u: np.ndarray) -> np.ndarray:
        return self._log(rows, self._spread(rows, u)) + np.log(self._widths[rows] * np.cosh(u / _BEND))

    def _find_peaks(self, start: np.ndarray) -> None:
        """By golden sections. `near` is the best point so far, and lies nearer to `behind` than to `far`."""
        far, behind = start + 4.0, start - 4.0
        near = behind + (1 - _GOLDEN) * (far - behind)
        best = self._log(self._every, near)
        for _ in range(22):
            new = near + (1 - _GOLDEN) * (far - near)
            gains = (log := self._log(self._every, new)) > best
            far, behind = np.where(gains, far, behind), np.where(gains, near, new)
            near, best = np.where(gains, new, near), np.maximum(best, log)
        curvature = (
            2 * best - self._log(self._every, near - 0.01) - self._log(self._every, near + 0.01)
        ) * 1e4
        self._peaks, self._widths = near, np.clip(np.fmax(curvature, 0.0), 1.0, 1e12) ** -0.5

    def _integrated(self, scan: np.ndarray) -> bool:
        self._find_peaks(_SCAN[scan.argmax(axis=0)])
        self._step, u = 1.0, np.arange(-_REACH, _REACH + 1)
        table = np.array([self._log_in_u(self._every, each) for each in u])
        while 2 * table.size <= _MOST_NODES and self._step > 1 / 64:
            coarse = log_sum_exp(table, axis=0) + np.log(self._step)
            self._step /= 2
            middles = [self._log_in_u(self._every, each) for each in u[1:] - self._step]
            table = np.insert(table, np.arange(1, len(u)), middles, axis=0)
            u = np.linspace(-_REACH, _REACH, len(table))
            self.logs = log_sum_exp(table, axis=0) + np.log(self._step)
            self.log_total = float(log_sum_exp(self.logs))
            error = np.abs(np.exp(coarse - self.log_total) - np.exp(self.logs - self.log_total)).sum()
            if error < _COARSE_ERROR:
                self._table, self._u, self.error = table, u, 1e-9
                is_beyond = (
                    np.abs(_SCAN[:, None] - self._peaks) > self._spread(self._every, u[-1]) - self._peaks
                )
                outside = max(table[[0, -1]].max(), scan[is_beyond].max(initial=-np.inf))
                return bool(outside < self.log_total - _FAINT)
        return False

    def rows(self) -> Rows:
        """The heavier a listed value, the further its nodes go into its tails."""
        logs = self._table + np.log(self._step)
        depth = np.clip(_DEEPEST - 3 * (self.logs.max() - self.logs), _FAINT, _DEEPEST)
        kept = logs > self.logs - depth
        padded = np.pad(kept, [(1, 1), (0, 0)])
        nodes, rows = np.nonzero(kept)
        at = {each: column.astype(np.int8)[rows] for each, column in self.at.items()}
        at[self.variable] = self._place.first(self._spread(rows, self._u[nodes]))
        return Rows(at, logs[kept] - self.log_total, ~(padded[2:] & padded[:-2])[kept])

    def log_marginal(self, x: np.ndarray) -> np.ndarray:
        """The normalised log-density of the continuous variable."""
        logs = [log_sum_exp(self._density.first(*self.at.values(), each)) for each in np.ravel(x)]
        return np.reshape(logs, np.shape(x))[()] - self.log_total

    def sample(self, size: int, rng: np.random.Generator) -> dict[Variable, np.ndarray]:
        """By rejection. The rule has converged, so between two nodes the density barely tops them."""
        envelope = np.maximum(self._table[1:], self._table[:-1]) + _OVERSHOOT
        shares = np.exp(envelope - log_sum_exp(envelope)).ravel()
        rows, u = np.empty(0, np.intp), np.empty(0)
        while len(rows) < size:
            count = 2 * (size - len(rows)) + 16
            cells, own = np.divmod(draw_indices(shares, (count,), rng).astype(np.intp), envelope.shape[1])
            tried = self._u[cells] + self._step * rng.random(count)
            kept = self._log_in_u(own, tried) > envelope[cells, own] - rng.standard_exponential(count)
            rows, u = np.append(rows, own[kept])[:size], np.append(u, tried[kept])[:size]
        draws = {each: column[rows] for each, column in self.at.items()}
        return draws | {self.variable: self._place.first(self._spread(rows, u))}
