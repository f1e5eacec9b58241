"""The trapezoid rule in several dimensions, on a lattice that spreads out from a peak of unit width."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from measurekit.numerics.quadrature.panels import Flags, Floats, Indices

Field = Callable[[Indices, Floats], Floats]
"""`(rows, points)` of shapes (n,) and (n, d) to the n log-densities; never NaN."""

_FIRST_STEP = 1.3
_FINEST_STEP = _FIRST_STEP / 33
_FIRST_REACH = 4
_CORE = 3.0
"""The nodes are even within about this many widths of the peak, and spread geometrically past it."""
_FARTHEST = 32 * _CORE
_CREDIT = 1 / 8
_GAIN = 2.5
"""The highest power to which a halving is believed to raise the error of a smooth field."""
_FEW_NODES = 2000
_MOST_NODES = 3_000_000
_MOST_WHEN_NEAR = 12_000_000


@dataclass(frozen=True)
class Grid:
    """Log-densities `logs[i, *index]` of `rows[i]` at (index - origin) * step; NaN where none was needed.

    `origin` is even, so the even indices make the rule of twice the step.
    """

    rows: Indices
    logs: Floats
    origin: Indices
    step: Floats
    """For each axis."""
    depth: Floats
    """How far below each row's highest node one still matters."""
    credit: float = 1.0
    """The share of its difference from the rule of twice the step that is taken for its error."""

    @property
    def log_volume(self) -> float:
        return float(np.log(self.step).sum())

    @property
    def matters(self) -> Flags:
        flat = self.logs.reshape(len(self.rows), -1)
        return (flat > (np.fmax.reduce(flat, axis=1) - self.depth)[:, None]).reshape(self.logs.shape)

    def only(self, chosen: Flags | slice) -> "Grid":
        return replace(self, rows=self.rows[chosen], logs=self.logs[chosen], depth=self.depth[chosen])

    def log_totals(self) -> tuple[Floats, Floats]:
        """The log integrals, and how the rules of twice the step differ from them, by parity on each axis."""
        logs, dimension = np.fmax(self.logs, -np.inf), len(self.origin)
        axes = tuple(range(1, dimension + 1))
        peaks = logs.max(axis=axes, keepdims=True)
        values = np.exp(logs - peaks)
        cosets = itertools.product((slice(0, None, 2), slice(1, None, 2)), repeat=dimension)
        parts = np.array([values[:, *coset].sum(axis=axes) for coset in cosets])
        gaps = (parts / parts.mean(axis=0) - 1).T.reshape(-1, *[2] * dimension)
        return np.log(parts.sum(axis=0)) + peaks.ravel() + self.log_volume, gaps

    def points(self, indices: Floats | Indices) -> tuple[Floats, Floats]:
        """The points at (n, d) indices, whole or not, and the log of the stretch there."""
        angles = (indices - self.origin) * (self.step / _CORE)
        return _CORE * np.sinh(angles), np.log(np.cosh(angles).prod(axis=1))


def trapezoid(
    field: Field, dimension: int, tolerance: Floats, is_smooth: bool, is_last_resort: bool = False
) -> tuple[Floats, Floats, list[Grid]]:
    """Each row's log integral and relative error, and the grids of the rows that met their tolerance.

    The error of the others is infinite. As a last resort, the finest grid's error is judged less warily.
    In three dimensions, a row that is about to converge gets a larger grid than others may have.
    """
    count = len(tolerance)
    log_totals, errors = np.full(count, -np.inf), np.full(count, np.inf)
    changes, depth = np.ones(count), 10 - np.log(tolerance)
    is_near, all_gaps = np.zeros(count, bool), np.ones((count, *[2] * dimension))
    start = np.full((count,) + (2 * _FIRST_REACH + 1,) * dimension, np.nan)
    origin, step = np.full(dimension, _FIRST_REACH), np.full(dimension, _FIRST_STEP)
    pending = [Grid(np.arange(count), start, origin, step, depth)]
    _evaluate(field, pending[0], np.isnan(start))
    finished = []
    while pending:
        grid = pending.pop()
        if grid.logs.size > _MOST_NODES and len(grid.rows) > 1:
            pending += [grid.only(slice(0, None, 2)), grid.only(slice(1, None, 2))]
            continue
        if not grid.rows.size or grid.logs.size > (_MOST_WHEN_NEAR if is_near[grid.rows[0]] else _MOST_NODES):
            continue
        matters = grid.matters
        wider = _widened(grid, matters)
        if wider is not grid:
            pending.append(wider)
        elif _evaluate(field, grid, _dilated(matters) & np.isnan(grid.logs)):
            pending.append(grid)
        else:
            rows = grid.rows
            log_totals[rows], gaps = grid.log_totals()
            change = _largest(gaps)
            # A change far below what the one before foretold is luck.
            error = np.maximum(change, changes[rows] ** _GAIN if is_smooth else changes[rows] / 4)
            is_quick = np.zeros(len(rows), bool)
            if is_last_resort and np.prod(2 * np.array(grid.logs.shape[1:]) - 1) > _MOST_NODES:
                # The change is the coarser rule's error, of which a quickly converging rule keeps a fraction.
                is_quick = change < changes[rows] / 100
                error = np.where(is_quick, error * _CREDIT, error)
            foretold = change * (change / changes[rows]) * (_CREDIT if is_last_resort else 1.0)
            is_near[rows] = (foretold < tolerance[rows]) & is_smooth & (dimension == 3)
            changes[rows] = np.minimum(change, 1.0)
            is_met = error <= tolerance[rows]
            errors[rows[is_met]] = error[is_met]
            if is_met.any():
                finished.append(replace(grid.only(is_met), credit=_CREDIT if is_quick[is_met].all() else 1.0))
            goes_on = ~is_met & np.isfinite(log_totals[rows])
            if grid.step.min() / 2 > _FINEST_STEP and goes_on.any():
                last_gaps, kept = all_gaps[rows[goes_on]], grid.only(goes_on)
                pending += _refined(kept, gaps[goes_on], last_gaps, is_smooth * tolerance[kept.rows] / 2)
            all_gaps[rows] = gaps
    return log_totals, errors, finished


def _evaluate(field: Field, grid: Grid, wanted: Flags) -> bool:
    members, *indices = np.nonzero(wanted)
    if members.size:
        points, log_stretch = grid.points(np.array(indices).T)
        grid.logs[wanted] = field(grid.rows[members], points) + log_stretch
    return bool(members.size)


def _dilated(flags: Flags) -> Flags:
    for axis in range(1, flags.ndim):
        source = flags.swapaxes(0, axis)
        flags = flags.copy()
        target = flags.swapaxes(0, axis)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return flags


def _widened(grid: Grid, matters: Flags) -> Grid:
    """The grid with room past every face that matters, less the rows whose mass runs out of reach."""
    margins = np.zeros((matters.ndim, 2), np.intp)
    for axis, origin in enumerate(grid.origin, 1):
        length = matters.shape[axis]
        for side, index in enumerate((0, length - 1)):
            face = matters.take(index, axis)
            if face.any():
                if abs(index - origin) * grid.step[axis - 1] > _FARTHEST:
                    return grid.only(face.reshape(len(grid.rows), -1).sum(axis=1) == 0)
                margins[axis, side] = 2 * (1 + length // 12)
    if not margins.any():
        return grid
    logs = np.full(matters.shape + margins.sum(axis=1), np.nan)
    logs[tuple(map(slice, margins[:, 0], margins[:, 0] + matters.shape))] = grid.logs
    return replace(grid, logs=logs, origin=grid.origin + margins[1:, 0])


def _largest(gaps: Floats) -> Floats:
    return np.abs(gaps).reshape(len(gaps), -1).max(axis=1)


def _refined(grid: Grid, gaps: Floats, last_gaps: Floats, allowed: Floats) -> Iterator[Grid]:
    """With each row's step halved on as few axes as leave less than the `allowed` change on the others."""
    axes, left = range(1, gaps.ndim), np.ones(len(allowed), bool)
    for count in axes[:-1] if allowed.any() and grid.logs.size > _FEW_NODES else ():
        for halved in itertools.combinations(axes, count):
            change, last = (_largest(each.mean(axis=halved)) for each in (gaps, last_gaps))
            if (own := left & (np.maximum(change, last**_GAIN) < allowed)).any():
                left &= ~own
                yield _halved(grid.only(own), halved)
    if left.any():
        yield _halved(grid.only(left), axes)


def _halved(grid: Grid, axes: Sequence[int]) -> Grid:
    factors = np.array([1 + (axis in axes) for axis in range(grid.logs.ndim)])
    logs = np.full(factors * (np.array(grid.logs.shape) - 1) + 1, np.nan)
    logs[tuple(slice(None, None, each) for each in factors)] = grid.logs
    return Grid(grid.rows, logs, factors[1:] * grid.origin, grid.step / factors[1:], grid.depth)
