"""The highest point of a density of several variables."""

import functools

import numpy as np

from measurekit.engines.cells import Cells, Columns
from measurekit.engines.patches import Patches
from measurekit.engines.summed import Summed
from measurekit.numerics.cubature.climb import climb
from measurekit.numerics.quadrature.panels import Floats, Indices

_MOST_ROWS = 256
_CLOUD = 96
_CLOUD_ROUNDS = 150


def highest_point(cells: Cells, summed: Summed) -> tuple[Floats, float]:
    """The values of all the variables at the mode, and the log-density there."""
    logs = np.concatenate([batch.log_total for batch in summed.batches])
    rows = np.argsort(-logs, kind="stable")[: _MOST_ROWS if cells.levels else 1]
    given = [np.concatenate(parts)[rows] for parts in zip(*[b.given for b in summed.batches], strict=True)]
    if not cells.levels:
        return np.ravel(given), float(logs[rows[0]])
    patches = Patches(cells, given, len(rows))
    patch, peaks = patches.peaks()
    surface = functools.partial(_log_density, patches)
    position = climb(surface, patch, peaks.position).position
    position = climb(surface, patch, position, spacing=1e-4, gain=1e-13).position
    points = np.column_stack(
        [*[column[patches.row[patch]] for column in given], patches.values(patch, position)]
    )
    if not cells.is_exact:
        points = np.vstack([points, summed.highest()])
    point = points[_heights(cells, points).argmax()]
    if not (cells.is_exact and cells.is_smooth):
        point = _searched(cells, point)
    return _onto_edges(cells, point)


def _log_density(patches: Patches, patch: Indices, centres: Floats, offsets: Floats) -> Floats:
    columns, log_jacobian, _ = patches.locate(patch, centres, offsets)
    return np.where(log_jacobian > -np.inf, np.fmax(patches.cells.log_at(columns), -np.inf), -np.inf)


def _heights(cells: Cells, points: Floats) -> Floats:
    columns: Columns = list(points.T)
    pairs = zip(cells.variables, columns[len(cells.given) :], strict=True)
    is_inside = np.logical_and.reduce([(x >= variable.lo) & (x <= variable.hi) for variable, x in pairs])
    return np.where(is_inside, np.fmax(cells.log_at(columns), -np.inf), -np.inf)


def _searched(cells: Cells, point: Floats) -> Floats:
    """Improve a point by a shrinking cloud, which kinks and curved edges do not stop."""
    rng, free = np.random.default_rng(0), slice(len(cells.given), None)
    scales = 10.0 ** rng.uniform(-6, 0, (_CLOUD, 1)) * (np.abs(point[free]) + 1e-3)
    spread = scales * rng.standard_normal(scales.shape)
    for _ in range(_CLOUD_ROUNDS):
        cloud = np.tile(point, (_CLOUD + 1, 1))
        mixes = rng.standard_normal((_CLOUD, len(spread))) * np.exp(rng.uniform(-1, 1.5, (_CLOUD, 1)))
        cloud[1:, free] += mixes @ spread / np.sqrt(len(spread))
        best = cloud[np.argsort(-_heights(cells, cloud), kind="stable")[: _CLOUD // 6]]
        point, spread = best[0], best[:, free] - point[free]
    return point


def _onto_edges(cells: Cells, point: Floats) -> tuple[Floats, float]:
    """A climb only approaches the end of a range, so try the end itself."""
    height = _heights(cells, point[None])[0]
    for index, variable in enumerate(cells.variables, len(cells.given)):
        end = min((variable.lo, variable.hi), key=lambda end: abs(end - point[index]))
        trial = np.where(np.arange(len(point)) == index, end, point)
        there = _heights(cells, trial[None])[0]
        if abs(end - point[index]) < 1e-6 * max(1.0, abs(point[index])) and there >= height:
            point, height = trial, there
    return point, float(height)
