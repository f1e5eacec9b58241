"""The fast route over a region: a trapezoid rule about each peak, which says where it cannot be trusted."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from measurekit._threads import cached_property
from measurekit.engines.cells import Columns
from measurekit.engines.patches import Patches, log_volume, whitener
from measurekit.numerics.cubature.grid_draws import draw_from_grid
from measurekit.numerics.cubature.groups import best_by, draw_by, max_by, pooled
from measurekit.numerics.cubature.segment_ends import SWAMPED
from measurekit.numerics.cubature.trapezoid import Grid, trapezoid
from measurekit.numerics.cubature.unbounded import is_blurred
from measurekit.numerics.quadrature.panels import EPSILON, Flags, Floats, Indices
from measurekit.numerics.special.logspace import log_sum_exp

_LOOSEST = 1e-3
_NEGLIGIBLE = 45.0
_HOPELESS = 200.0
_MOST_PEAKS = 8
_HUGE = 1e13
_SHARING_POWER = 12.0
_RAY_DISTANCES = np.array([14.0, 24.0])


class Nodes(NamedTuple):
    """Points with log weights. The sum over them of weight * `doubt` * f bounds the error for f."""

    columns: Columns
    log_weights: Floats
    doubt: Floats
    is_frontier: Flags


class PeakRule:
    """`log_total` and `error` for each row; the error is infinite where another route must be taken.

    A row needs no accuracy if it is far below `best[groups]`, the largest term of the sum that it is part of.
    """

    def __init__(self, patches: Patches, tolerance: float, groups: Indices, best: Floats) -> None:
        self.patches, cells = patches, patches.cells
        self.patch, self.peaks = patches.peaks()
        self.row = patches.row[self.patch]
        self.values = patches.values(self.patch, self.peaks.position)
        self.volumes = np.fmax(log_volume(self.peaks), -np.inf)
        self._inverse = whitener(self.peaks.frame)
        self._frames, is_regular = triangular(self.peaks.frame)
        self._log_scales = np.log(np.abs(np.diagonal(self._frames, axis1=1, axis2=2))).sum(axis=1)
        is_found = self.peaks.is_found & is_regular
        sums = groups[self.row]
        deficit = np.fmax(max_by(sums, np.where(is_found, self.volumes, -np.inf), len(best)), best)[sums]
        deficit -= np.where(is_found, self.volumes, np.maximum(self.volumes, self.peaks.height))
        is_minor = deficit > np.where(is_found, _NEGLIGIBLE, _HOPELESS)
        # Rounding of so large a logarithm exceeds what Laplace's estimate leaves out.
        is_swamped = is_found & (np.abs(self.peaks.height) > _HUGE)
        is_minor |= is_swamped
        self._rays = self._cast_rays()
        is_doubtful = _fails_to_decay(self._rays[1]) | ~(is_found | is_minor)
        is_doubtful |= not (cells.is_exact and (cells.is_smooth or patches.dimension == 3))
        is_doubtful |= np.bincount(self.patch)[self.patch] > _MOST_PEAKS
        vast = patches.vast_rows()
        is_doubtful |= np.isin(self.row, vast)
        is_doubtful = (np.bincount(self.row, is_doubtful) > 0)[self.row]
        self._active = active = np.flatnonzero(~is_doubtful & ~is_minor)
        self.was_tried = bool(active.size)
        self._partners = _partners(self.patch[active])
        self._masses, errors = self.volumes.copy(), np.where(is_swamped, EPSILON * np.abs(self.volumes), 1.0)
        errors[is_doubtful] = np.inf
        self._grids: list[Grid] = []
        if active.size:
            allowed = np.maximum(tolerance * np.exp(np.maximum(deficit - 5, 0)), self._noise())
            self._masses[active], errors[active] = self._integrate(np.minimum(allowed[active], _LOOSEST))
        self.log_total, self.error = pooled(self.row, self._masses, errors, patches.count)
        self.error[self.row[errors == np.inf]] = self.error[vast] = np.inf
        if not (cells.is_exact and cells.is_smooth):
            self.error[self.log_total == -np.inf] = np.inf

    @cached_property
    def _densities(self) -> Floats:
        """The log-density at each peak."""
        return self.patches.cells.log_at([*[each[self.row] for each in self.patches.given], *self.values.T])

    def _noise(self) -> Floats:
        """The relative error that rounding alone leaves: that of the heights and that of the points."""
        beside = self.patches.locate(self.patch, self.peaks.position, 0.1 * self._frames.mT)[0]
        moved = [beside[len(self.patches.given) + axis][:, axis] for axis in range(self.patches.dimension)]
        coarseness = np.fmax.reduce(np.abs(self.values / (np.array(moved).T - self.values)), axis=1) / 10
        return EPSILON * np.fmax(np.abs(self.peaks.height), coarseness / 10)

    def _cast_rays(self) -> tuple[Columns, Floats]:
        """Points far out along axes and diagonals, and the log mass per unit of log-distance there."""
        dimension, position = self.patches.dimension, self.peaks.position
        limits = self.patches.locate(self.patch, position, np.zeros((len(position), 1, dimension)))[2]
        is_line = np.hstack(
            [np.broadcast_to(np.isinf(lo) & np.isinf(hi), (len(position), 1)) for lo, hi in limits]
        )
        widths = np.linalg.norm(self.peaks.frame, axis=2)[:, None, None]
        distances, rays = _RAY_DISTANCES[:, None], directions(dimension)[:, None]
        is_line = is_line[:, None, None]
        offsets = rays * np.where(is_line, widths * np.exp(distances), np.maximum(widths, 1) * distances)
        stretch = (np.abs(rays) * is_line * distances).sum(axis=3)
        columns, log_jacobian, _ = self.patches.locate(
            self.patch, position, offsets.reshape(len(position), 2 * len(rays), dimension)
        )
        return columns, (self.patches.cells.log_at(columns) + log_jacobian).reshape(stretch.shape) + stretch

    def _integrate(self, tolerance: Floats) -> tuple[Floats, Floats]:
        blurred = np.full(len(tolerance), -np.inf)
        field = functools.partial(self.field, blurred=blurred)
        cells = self.patches.cells
        # Nested panels in three variables would not get through many rows, or through their cells.
        is_dear = cells.has_rows and len(cells.levels) == 3 or any(level.steps.size for level in cells.levels)
        is_last_resort = cells.is_smooth and is_dear
        totals, errors, self._grids = trapezoid(
            field, self.patches.dimension, tolerance, cells.is_smooth, is_last_resort
        )
        # Mass where floats cannot tell a point from a pole, or from infinity, needs the careful route.
        errors[blurred - self.peaks.height[self._active] > np.log(tolerance) - 3] = np.inf
        return totals + self._log_scales[self._active], errors

    def _locate(self, members: Indices, points: Floats) -> tuple[Columns, Floats, list[Columns], Floats]:
        peaks = self._active[members]
        frames = self._frames[peaks] if len(self._active) > 1 else self._frames[self._active]
        offsets = (frames @ points[..., None]).mT if len(frames) > 1 else (points @ frames[0].T)[:, None]
        return *self.patches.locate(self.patch[peaks], self.peaks.position[peaks], offsets), offsets[:, 0]

    def field(self, members: Indices, points: Floats, blurred: Floats | None = None) -> Floats:
        """The log-density that belongs to integrated peaks, at points in their own frames."""
        columns, log_jacobian, limits, offsets = self._locate(members, points)
        logs = np.fmax(self.patches.cells.log_at(columns) + log_jacobian, -np.inf)[:, 0]
        if blurred is not None:
            own = zip(self.patches.cells.levels, limits, columns[len(self.patches.given) :], strict=True)
            for level, (lo, hi), x in own:
                flagged = is_blurred(lo, hi, x)[:, 0]
                if level.steps.size:
                    # Much of a narrow cell is near its ends, which does no harm unless a pole is there.
                    is_pole = logs - log_jacobian[:, 0] > self._densities[self._active[members]] + 3
                    flagged &= is_pole | np.isinf(hi - lo)[:, 0]
                np.maximum.at(blurred, members[flagged], logs[flagged])
        return logs + self._log_share(members, offsets) if self._partners.shape[1] > 1 else logs

    def _log_share(self, members: Indices, offsets: Floats) -> Floats:
        """A smooth division of a patch's density among its peaks."""
        partners = self._partners[members]
        own, others = self._active[members], self._active[partners]
        gaps = (self.peaks.position[own, None] - self.peaks.position[others]) + offsets[:, None]
        squares = (np.einsum("nkij,nkj->nki", self._inverse[others], gaps) ** 2).sum(axis=2)
        claims = self.peaks.height[others] - self.peaks.height[own, None]
        claims -= _SHARING_POWER * np.log1p(squares / (2 * _SHARING_POWER))
        shares = claims[partners == members[:, None]] - log_sum_exp(
            np.where(partners < 0, -np.inf, claims), 1
        )
        return np.fmax(shares, -np.inf)

    def hints(self, rows: Indices) -> Floats:
        """The (rows, k, d) values at each row's highest peaks, padded with NaN."""
        highest = max_by(self.row, self.peaks.height, self.patches.count)[self.row]
        kept = np.flatnonzero(self.peaks.is_found & (self.peaks.height > highest - _NEGLIGIBLE))
        ranks = np.arange(len(kept)) - np.searchsorted(self.row[kept], self.row[kept])
        hints = np.full((self.patches.count, ranks.max(initial=0) + 1, self.patches.dimension), np.nan)
        hints[self.row[kept], ranks] = self.values[kept]
        return hints[rows]

    def highest(self) -> Floats:
        """The (rows, d) values at each row's heaviest peak."""
        found, best = (
            np.full((self.patches.count, self.patches.dimension), np.nan),
            best_by(self.row, self.volumes),
        )
        found[self.row[best]] = self.values[best]
        return found

    def integrated(self, axis: int) -> Iterator[tuple[float, float, Floats, tuple[float, float]]]:
        """Each integrated peak's log mass, coordinate on one axis, frame, and limits on that axis."""
        count = len(self._active)
        if count:
            limits = self._locate(np.arange(count), np.zeros((count, self.patches.dimension)))[2][axis]
            ends = np.hstack([np.broadcast_to(end, (count, 1)) for end in limits]).tolist()
            for peak, (lo, hi) in zip(self._active, ends, strict=True):
                yield self._masses[peak], self.peaks.position[peak, axis], self._frames[peak], (lo, hi)

    def nodes(self) -> Iterator[Nodes]:
        """The rule's nodes. A peak too low to have been integrated is one node, on the frontier."""
        for grid in self._grids:
            members, *indices = np.nonzero(grid.logs > -np.inf)
            is_coarse = ~np.logical_or.reduce(np.array(indices) & 1)
            logs = grid.logs[members, *indices]
            columns = self._locate(grid.rows[members], grid.points(np.array(indices).T)[0])[0]
            log_weights = logs + grid.log_volume + self._log_scales[self._active[grid.rows[members]]]
            is_frontier = ~grid.matters[members, *indices]
            doubt = grid.credit * (1.0 - 2.0 ** len(indices) * is_coarse)
            yield Nodes([c[:, 0] for c in columns], log_weights, doubt, is_frontier)
        minor = np.setdiff1d(np.arange(len(self.row)), self._active)
        if minor.size:
            columns = [column[self.row[minor]] for column in self.patches.given] + list(self.values[minor].T)
            yield Nodes(columns, self.volumes[minor] + 5, np.zeros(len(minor)), np.ones(len(minor), bool))

    def may_diverge(self, log_size: Callable[[Columns], Floats]) -> bool:
        """Whether the density times exp(log_size(columns)) fails to decay along some ray."""
        columns, logs = self._rays
        logs = logs + log_size(columns).reshape(logs.shape)
        return bool(_fails_to_decay(logs).any() or (logs == np.inf).any())

    def draw(self, rows: Indices, rng: np.random.Generator) -> Floats:
        """The (n, d) values of one draw from each of `rows`."""
        wanted = draw_by(self.row[self._active], self._masses[self._active], rows, rng)
        points, cells = np.empty((len(rows), self.patches.dimension)), self.patches.cells
        for grid in self._grids:
            place = np.full(len(self._active), -1)
            place[grid.rows] = np.arange(len(grid.rows))
            chosen = np.flatnonzero(place[wanted] >= 0)
            if chosen.size:
                squeezes = cells.is_smooth and cells.has_rows and 20 * chosen.size > grid.logs.size
                points[chosen] = draw_from_grid(self.field, grid, place[wanted[chosen]], rng, squeezes)
        return np.hstack(self._locate(wanted, points)[0][len(self.patches.given) :])


def triangular(frames: Floats) -> tuple[Floats, Flags]:
    """Lower triangular frames of the same peaks, which keep heavy tails along the lattice's axes."""
    lower = np.linalg.qr(np.nan_to_num(frames.mT, posinf=0.0, neginf=0.0)).R.mT
    own = np.abs(np.diagonal(lower, axis1=1, axis2=2))
    return lower, (own > 1e-9 * np.abs(lower).max(axis=2)).all(axis=1)


def _fails_to_decay(logs: Floats) -> Flags:
    near, far = logs[..., 0], logs[..., 1]
    return np.asarray(((far > SWAMPED) & (far > near - 0.1)).any(axis=1))


def _partners(patches: Indices) -> Indices:
    """For each of the sorted patches' peaks, the places of all the peaks in its patch, padded with -1."""
    first, stop = np.searchsorted(patches, patches), np.searchsorted(patches, patches, side="right")
    places = first[:, None] + np.arange((stop - first).max(initial=0))
    return np.where(places < stop[:, None], places, -1)


@functools.lru_cache(maxsize=128)
def directions(dimension: int) -> Floats:
    return np.array([each for each in itertools.product((-1.0, 0.0, 1.0), repeat=dimension) if any(each)])
