"""Totals of log-probabilities down the rows of a matrix, to an absolute error of about 1e-13 a row."""

import functools

import numpy as np
from scipy import special

from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI

_FACTORS = 16
_REACH, _CELLS_A_UNIT = 12, 256


def vector_log_expit(x: np.ndarray) -> np.ndarray:
    """Several times quicker than SciPy's, since NumPy's exp and log1p use vector instructions."""
    return np.minimum(x, 0.0) - np.log1p(np.exp(-np.abs(x)))


def total_log_expit(x: np.ndarray) -> np.ndarray:
    """With one logarithm for a product of several rows."""
    odds = np.negative(x.T, order="C")
    np.exp(odds, out=odds)
    odds += 1.0
    whole = len(x) - len(x) % _FACTORS
    products = odds[:, :whole].reshape(len(odds), _FACTORS, -1).prod(axis=1)
    totals = -np.log(products).sum(axis=1) - np.log(odds[:, whole:]).sum(axis=1)
    if (overflows := totals == -np.inf).any():
        totals[overflows] = vector_log_expit(x[:, overflows]).sum(axis=0)
    return totals


def total_log_ndtr(x: np.ndarray) -> np.ndarray:
    """From a table of cubics."""
    place = np.multiply(x.T, _CELLS_A_UNIT, order="C")
    place += _REACH * _CELLS_A_UNIT
    # Past the table's upper end the function is 0, to this accuracy.
    np.minimum(place, 2 * _REACH * _CELLS_A_UNIT, out=place)
    is_tabled = place >= 0
    cells = place.astype(np.intp)
    place -= cells
    highest, *lower = _cubics()
    logs, scratch = highest.take(cells, mode="clip"), np.empty_like(place)
    for coefficients in lower:
        logs *= place
        logs += coefficients.take(cells, mode="clip", out=scratch)
    if not is_tabled.all():
        logs[~is_tabled] = special.log_ndtr(x.T[~is_tabled])
    return logs.sum(axis=1)


@functools.cache
def _cubics() -> np.ndarray:
    """Hermite's, in each cell's own coordinate, with the highest power first."""
    x = np.arange(2 * _REACH * _CELLS_A_UNIT + 2) / _CELLS_A_UNIT - _REACH
    logs = special.log_ndtr(x)
    slopes = np.exp(-(x**2) / 2 - HALF_LOG_TWO_PI - logs) / _CELLS_A_UNIT
    rise, first, last = np.diff(logs), slopes[:-1], slopes[1:]
    return np.array([first + last - 2 * rise, 3 * rise - 2 * first - last, first, logs[:-1]])
