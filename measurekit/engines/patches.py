"""Every cell of a region at every value of its given variables, in unbounded coordinates, with its peaks."""

import functools
import itertools

import numpy as np

from measurekit.engines.cells import Cells, Columns
from measurekit.numerics.cubature.climb import Peaks, climb
from measurekit.numerics.cubature.groups import max_by
from measurekit.numerics.cubature.unbounded import coordinate, is_vast, place
from measurekit.numerics.quadrature.panels import Floats, Indices

_CLIMBS = 4
_RESTARTS = 3
_DISTINCT = 3.0
"""Peaks fewer widths apart than this are one."""


class Patches:
    """Patch i lies in row `row[i]` of `given`, and takes segment `segment[i, level]` of each variable."""

    def __init__(self, cells: Cells, given: Columns, count: int) -> None:
        self.cells, self.given, self.count = cells, given, count
        self.dimension = len(cells.levels)
        indices = np.indices([count] + [level.count for level in cells.levels]).reshape(
            self.dimension + 1, -1
        )
        self.row, self.segment = indices[0], indices[1:].T

    def locate(
        self, patches: Indices, centres: Floats, offsets: Floats
    ) -> tuple[Columns, Floats, list[Columns]]:
        """The points at (n, d) centres plus (n, m, d) offsets, the log of the Jacobian, and their limits."""
        columns = [column[self.row[patches], None] for column in self.given]
        log_jacobian, limits = np.zeros(offsets.shape[:2]), []
        for index, level in enumerate(self.cells.levels):
            ends = self._limits(index, patches, columns, offsets.shape[:2])
            x, log_slope = place(ends[0], ends[1], centres[:, index, None], offsets[..., index])
            columns.append(x)
            limits.append(ends)
            log_jacobian += np.where(ends[0] < ends[1], log_slope, -np.inf) if level.count > 1 else log_slope
        return columns, log_jacobian, limits

    def heights(self, patches: Indices, centres: Floats, offsets: Floats) -> Floats:
        """The log-density per unit of the unbounded coordinates."""
        columns, log_jacobian, _ = self.locate(patches, centres, offsets)
        return np.fmax(self.cells.log_at(columns) + log_jacobian, -np.inf)

    def values(self, patches: Indices, positions: Floats) -> Floats:
        """The (n, d) values of the variables at these coordinates."""
        columns = self.locate(patches, positions, np.zeros((len(patches), 1, self.dimension)))[0]
        return np.hstack(columns[len(self.given) :])

    def vast_rows(self) -> Indices:
        """The rows with a cell whose coordinates could miss mass at modest values."""
        origin = np.zeros((len(self.row), self.dimension))
        _, log_jacobian, limits = self.locate(np.arange(len(self.row)), origin, origin[:, None])
        is_wide = functools.reduce(np.logical_or, [is_vast(lo, hi) for lo, hi in limits])
        return self.row[(is_wide & (log_jacobian > -np.inf))[:, 0]]

    def peaks(self) -> tuple[Indices, Peaks]:
        """The distinct peaks of every patch that has mass, and the patch of each.

        A climb that did not end at a peak is kept only where it got higher than those that did.
        """
        patches = np.arange(len(self.row))
        origin = np.zeros((len(patches), self.dimension))
        starts = np.broadcast_to(_starts(self.dimension), (len(patches), *_starts(self.dimension).shape))
        if self.cells.hints.size:
            hints = np.broadcast_to(self.cells.hints, (len(patches), *self.cells.hints.shape))
            starts = np.hstack([starts, self.coordinates(patches, hints)])
        heights = self.heights(patches, origin, starts)
        patches, starts = _best(
            patches, starts, np.where(heights < np.inf, heights, -np.inf), _CLIMBS + len(self.cells.hints)
        )
        patches, peaks = _distinct(patches, climb(self.heights, patches, starts))
        for _ in range(_RESTARTS):
            more, starts = self._images(patches, peaks)
            if not more.size:
                break
            known = np.sort(peaks.height)
            found = climb(self.heights, more, starts)
            joined = Peaks(*[np.concatenate(pair) for pair in zip(peaks, found, strict=True)])
            patches, peaks = _distinct(np.concatenate([patches, more]), joined)
            if len(patches) == len(known) and (np.sort(peaks.height) < known + 1).all():
                break
        return patches, peaks

    def coordinates(self, patches: Indices, values: Floats) -> Floats:
        """The inverse of `values`, for (n, m, d) points; NaN for one outside its patch."""
        columns = [column[self.row[patches], None] for column in self.given]
        found = np.empty(values.shape)
        for index in range(self.dimension):
            lo, hi = self._limits(index, patches, columns, values.shape[:2])
            found[..., index] = coordinate(lo, hi, values[..., index])
            columns.append(values[..., index])
        return found

    def _limits(self, index: int, patches: Indices, columns: Columns, shape: tuple[int, ...]) -> list:
        level = self.cells.levels[index]
        if level.count == 1:
            return [level.variable.lo, level.variable.hi]
        edges, segment = level.edges(columns, shape), self.segment[patches, index, None, None]
        return [np.take_along_axis(edges, segment + side, axis=2)[..., 0] for side in (0, 1)]

    def _images(self, patches: Indices, peaks: Peaks) -> tuple[Indices, Floats]:
        """Promising starts made by swapping, copying and reflecting a peak's values, as labels switch."""
        patches, peaks = patches[peaks.is_found], _only(peaks, peaks.is_found)
        values = self.values(patches, peaks.position)
        sums = np.array([variable.lo + variable.hi for variable in self.cells.variables])
        sources = np.hstack([values, np.where(np.isfinite(sums), sums, 0.0) - values])
        picks = np.array(list(itertools.product(range(2 * self.dimension), repeat=self.dimension)))
        images = self.coordinates(patches, sources[:, picks])
        offsets = images - peaks.position[:, None]
        heights = self.heights(patches, peaks.position, offsets) - peaks.height[:, None]
        distances = np.linalg.norm(offsets @ whitener(peaks.frame).mT, axis=2)
        # A height that the peak's own slopes explain is no sign of another.
        explained = np.where(distances > _DISTINCT, -(distances**2) / 8, 0.3 - distances**2 / 2)
        is_promising = heights > np.maximum(-40, explained)
        return _best(patches, images, np.where(is_promising, heights, -np.inf), _CLIMBS)


def whitener(frames: Floats) -> Floats:
    """The inverses of frames, without failing on one that has collapsed."""
    scales = np.abs(frames).max(axis=2, keepdims=True)
    balanced = frames / scales
    is_regular = np.abs(np.linalg.det(balanced)) > 0
    return np.linalg.inv(np.where(is_regular[:, None, None], balanced, np.eye(frames.shape[1]))) / scales.mT


def log_volume(peaks: Peaks) -> Floats:
    """Laplace's estimate of the log mass at each peak."""
    return peaks.height + np.linalg.slogdet(peaks.frame)[1] + peaks.frame.shape[1] * np.log(2 * np.pi) / 2


def _only(peaks: Peaks, chosen: np.ndarray) -> Peaks:
    return Peaks(*[field[chosen] for field in peaks])


def _best(patches: Indices, starts: Floats, heights: Floats, most: int) -> tuple[Indices, Floats]:
    """The highest few of each patch's starts that have mass."""
    order = np.argsort(-heights, axis=1)[:, :most]
    members, ranks = np.nonzero(np.take_along_axis(heights, order, axis=1) > -np.inf)
    return patches[members], starts[members, order[members, ranks]]


def _distinct(patches: Indices, peaks: Peaks) -> tuple[Indices, Peaks]:
    """Sorted by patch, and within one by height."""
    count = patches.max(initial=0) + 1
    found = max_by(patches, np.where(peaks.is_found, peaks.height, -np.inf), count)[patches]
    highest = max_by(patches, peaks.height, count)[patches]
    kept = np.flatnonzero(peaks.is_found | (peaks.height == highest) & (highest > found + 0.5))
    kept = kept[np.lexsort((-peaks.height[kept], patches[kept]))]
    patches, peaks = patches[kept], _only(peaks, kept)
    inverse, is_new = whitener(peaks.frame), np.ones(len(patches), bool)
    for lag in range(1, np.bincount(patches, minlength=1).max()):
        gaps = inverse[:-lag] @ (peaks.position[lag:] - peaks.position[:-lag])[..., None]
        is_far = np.linalg.norm(gaps[..., 0], axis=1) > _DISTINCT
        is_new[lag:] &= (patches[lag:] != patches[:-lag]) | is_far & peaks.is_found[lag:]
    return patches[is_new], _only(peaks, is_new)


@functools.lru_cache(maxsize=128)
def _starts(dimension: int) -> Floats:
    """Points of several scales, spread evenly and without symmetry by an additive recurrence."""
    steps = np.arange(1, 8 * dimension + 5)[:, None]
    spread = 2 * (steps * np.array([0.618034, 0.414214, 0.732051])[:dimension] % 1) - 1
    return spread * np.array([1.0, 2.0, 4.0, 9.0])[steps % 4]
