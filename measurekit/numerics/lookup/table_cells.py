"""The second stage of a table: panels cut into narrow cells of low degree, which are quick to evaluate."""

from functools import lru_cache

import numpy as np

from measurekit.numerics.lookup.table_bands import KEYS, Bands, raw_keys
from measurekit.numerics.lookup.table_panels import DEGREE, NODES, TOLERANCE, Panels, interpolation_matrix

_DEGREE = 5
_MOST_CELLS_A_BAND = 2048

# The cell in which the function crosses 0 goes to the exact route, so it should be narrow.
_CELLS_A_BAND_AT_A_ZERO = 512

# A cell interpolates its panel at both ends and at these points. Its error peaks in the middle.
_INNER = (1 - np.cos(np.arange(1, _DEGREE) * np.pi / _DEGREE)) / 2
_POWERS = np.arange(1, _DEGREE + 1)
_TO_POWERS = np.linalg.inv(np.append(_INNER, 1)[:, None] ** _POWERS)

# That error is this multiple of the next derivative, in the cell's own coordinate.
_REMAINDER = abs(np.prod(0.5 - _INNER)) / 4 / np.prod(_POWERS + 1)
_TO_NEXT_DERIVATIVE = interpolation_matrix(NODES, _DEGREE + 1)


class Cells:
    """A piecewise polynomial that is within `TOLERANCE` of the function, or NaN."""

    def __init__(self, bands: Bands, panels: Panels) -> None:
        self._bands = bands
        keys, band = np.unique(panels.place.astype(np.int64), return_inverse=True)
        counts = np.ones(keys.size, np.intp)
        np.maximum.at(counts, band, _cells_a_band(panels))
        # Cell 0 stays NaN, and serves every band that has no cells.
        firsts = 1 + np.cumsum(counts) - counts
        self._coefficients = np.full((_DEGREE + 1, 1 + counts.sum()), np.nan)
        panel_firsts = firsts[band] + (panels.place % 1 * counts[band]).astype(np.intp)
        panel_counts = (panels.share * counts[band]).astype(np.intp)
        for count in set(panel_counts.tolist()):
            chosen = panel_counts == count
            cells = panel_firsts[chosen, None] + np.arange(count)
            self._coefficients[:, cells.ravel()] = _cut(panels.rows(chosen), count)

        starts, widths = bands.extents(keys)
        scales, shifts = np.zeros((2, KEYS))
        scales[keys], shifts[keys] = counts / widths, firsts - starts * counts
        merged = bands.merged(np.arange(KEYS))
        self._scales, self._shifts = scales[merged], shifts[merged]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        # Scales are powers of two and shifts are whole, so nothing rounds between the offset and the cell.
        position = self._bands.offsets(x)
        keys = raw_keys(position)
        scratch = self._scales.take(keys, mode="clip")
        position *= scratch
        whole = np.floor(position)
        position -= whole
        whole += self._shifts.take(keys, mode="clip", out=scratch)
        cells = keys
        np.copyto(cells, whole, casting="unsafe")
        result = self._coefficients[-1].take(cells, mode="clip", out=whole)
        for coefficients in self._coefficients[-2::-1]:
            result *= position
            result += coefficients.take(cells, mode="clip", out=scratch)
        return result


def _cells_a_band(panels: Panels) -> np.ndarray:
    """The power of two at which each panel's cells would add little to its error."""
    derivatives = (panels.values[:, ::2] - panels.values[:, :1]) @ _TO_NEXT_DERIVATIVE
    roughness = np.fmax.reduce(np.abs(derivatives) / panels.sizes, axis=1)
    cells = np.fmax((roughness * _REMAINDER / (TOLERANCE / 20)) ** (1 / (_DEGREE + 1)), 1)
    has_zero = np.ptp(np.sign(panels.values), axis=1) > 0
    least = np.where(has_zero, _CELLS_A_BAND_AT_A_ZERO, 1)
    return np.clip(2 ** np.ceil(np.log2(cells)) / panels.share, least, _MOST_CELLS_A_BAND).astype(np.intp)


@lru_cache(maxsize=16)
def _resampling(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The matrix from a panel to its cells' starts, middles and inner nodes; the node nearest each cell."""
    points = (np.array([0, 0.5, *_INNER])[:, None] + np.arange(count)) / count
    nearest = np.searchsorted((NODES[1:] + NODES[:-1]) / 2, points[1])
    return interpolation_matrix(points.ravel()), nearest


def _cut(panels: Panels, count: int) -> np.ndarray:
    """The coefficients of `count` cells a panel, a row for each power. Cells that fail are NaN."""
    matrix, nearest = _resampling(count)
    first, last = panels.values[:, :1], panels.values[:, -1:]
    heights = ((panels.values[:, ::2] - first) @ matrix).reshape(first.size, -1, count).swapaxes(0, 1)
    heights[0, :, 0] = 0
    starts, middles = heights[:2]
    ends = np.hstack([starts[:, 1:], last - first])
    rises = np.concatenate([heights[2:], ends[None]]) - starts
    powers = _TO_POWERS @ rises.reshape(_DEGREE, -1)
    misfits = np.abs((0.5**_POWERS @ powers).reshape(starts.shape) - (middles - starts))

    # Each cell ends on the very float at which the next begins, so a join never steps back.
    left = first + starts
    right = np.hstack([left[:, 1:], last])
    powers[0] += (right - left).ravel() - powers.sum(axis=0)

    errors = panels.errors[:, nearest]
    # No value in a cell is nearer 0 than this; the last term allows for a turning point.
    least = np.minimum(np.abs(left), np.abs(right)) * (np.sign(left) == np.sign(right))
    least -= np.abs(rises[-1] - 2 * (middles - starts))
    accurate = errors + 2 * misfits <= TOLERANCE * least
    # Where the slope drowns in the error, a polynomial could turn back or overshoot a limit such as 1.
    steady = np.abs(rises[-1]) * count >= DEGREE**2 * errors
    return np.vstack([np.where(accurate & steady, left, np.nan).ravel(), powers])
