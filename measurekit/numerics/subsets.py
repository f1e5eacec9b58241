"""Many small least-squares problems that are sums of the same few matrices, as a regression's subsets are."""

from typing import Any, NamedTuple

import numpy as np

from measurekit.numerics.least_squares import DEPENDENT, ROUNDING, sorted_triangles

_ENTRIES_AT_ONCE = 1 << 19
_UNSEEN = 1e-13


class Entries(NamedTuple):
    """Problem n is the sum of squares of `sum(multipliers[n, i] * matrices[i]) @ [*x, 1]`.

    Its rows may be of two kinds, each with a weight that is not yet known.
    """

    multipliers: np.ndarray
    matrices: np.ndarray
    is_second: np.ndarray


class Fits(NamedTuple):
    """At `x = centres[n] + roots[n] @ u`, the rows of kind j of problem n add up to

        residuals[n, j] + sum(shares[n, j] * (u - optima[n, j])**2).

    `log_determinants` are those of the roots: inf where some direction of x is flat. With one kind of row,
    the shares are 1 and the optima 0, and both are left empty.
    """

    centres: np.ndarray
    roots: np.ndarray
    log_determinants: np.ndarray
    residuals: np.ndarray
    shares: np.ndarray
    optima: np.ndarray

    def coordinates(self, rows: np.ndarray, first: Any, second: Any) -> tuple[np.ndarray, np.ndarray]:
        """The best u at these weights, and the curvature in each of its entries."""
        weights = np.stack(np.broadcast_arrays(first, second, rows)[:2], axis=-1)[..., None]
        pulls = weights * self.shares[rows]
        curvatures = pulls.sum(axis=1)
        return np.sum(pulls * self.optima[rows], axis=1) / curvatures, curvatures


class LogIntegral:
    """The log integral of exp(-sum of squares) for some of the problems, at weights for two kinds of row."""

    def __init__(self, fits: Fits) -> None:
        first, second = fits.shares.transpose(1, 2, 0)
        conflicts = (fits.optima[:, 0] - fits.optima[:, 1]).T ** 2 * first * second
        self._fits, self._columns = fits, np.array([first, second, conflicts])

    def __call__(self, problem: Any, first: Any, second: Any) -> Any:
        rows, first, second = np.broadcast_arrays(np.asarray(problem, np.intp), first, second)
        is_all = np.array_equal(rows, np.arange(self._columns.shape[-1]))
        fits, columns = self._fits, self._columns if is_all else self._columns[..., rows]
        log = fits.log_determinants[rows] - first * fits.residuals[rows, 0] - second * fits.residuals[rows, 1]
        for own, other, conflict in zip(*columns, strict=True):
            curvature = first * own + second * other
            log = log - np.log(curvature / np.pi) / 2 - conflict * first * (second / curvature)
        return log


_LATEST: list[tuple[Entries, Fits]] = []


def fitted(entries: Entries) -> Fits:
    """The latest large answer is kept, since each question about a posterior meets the same problems."""
    for known, fits in _LATEST[:]:
        if all(map(np.array_equal, known, entries)):
            return fits
    count, (_, height, width) = len(entries.multipliers), entries.matrices.shape
    padded = np.pad(entries.matrices, [(0, 0), (0, max(width - height, 0)), (0, 0)])
    is_second, step = np.resize(entries.is_second, padded.shape[1]), _ENTRIES_AT_ONCE // padded[0].size + 1
    parts = [
        _fits(np.tensordot(entries.multipliers[start : start + step], padded, 1), is_second)
        for start in range(0, count, step)
    ]
    fits = Fits(*map(np.concatenate, zip(*parts, strict=True)))
    if count > 1:
        _LATEST[:] = [(entries, fits)]
    return fits


def _fits(matrices: np.ndarray, is_second: np.ndarray) -> Fits:
    triangles = sorted_triangles(matrices)
    pivots, sizes = np.abs(np.einsum("nii->ni", triangles)), np.hypot.reduce(triangles, axis=1)
    is_flat = np.any(pivots[:, :-1] <= DEPENDENT * sizes[:, :-1], axis=1)
    squares = triangles[:, :-1, :-1]
    squares[is_flat] = np.eye(squares.shape[1])
    roots = np.linalg.inv(squares)
    centres = -np.einsum("nij,nj->ni", roots, triangles[:, :-1, -1])
    logs = np.where(is_flat, np.inf, -np.log(pivots[:, :-1]).sum(axis=1))
    if not is_second.any():
        residuals = np.where(pivots[:, -1:] <= ROUNDING * sizes[:, -1:], 0.0, pivots[:, -1:] ** 2)
        return Fits(centres, roots, logs, residuals, *np.empty((2, len(roots), 0)))
    # The two kinds' squares add up to the identity in u, so one rotation makes both diagonal.
    second = matrices[:, is_second, :-1] @ roots
    roots = roots @ np.linalg.eigh(second.swapaxes(1, 2) @ second)[1]
    kinds = [_diagonal(matrices[:, rows], centres, roots) for rows in (~is_second, is_second)]
    return Fits(centres, roots, logs, *[np.stack(each, axis=1) for each in zip(*kinds, strict=True)])


def _diagonal(matrices: np.ndarray, centres: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, ...]:
    slopes = matrices[..., :-1] @ roots
    misses = np.einsum("nij,nj->ni", matrices[..., :-1], centres) + matrices[..., -1]
    shares = np.sum(slopes**2, axis=1)
    shares[shares < _UNSEEN] = 0.0
    optima = -np.einsum("nij,ni->nj", slopes, misses) / np.where(shares > 0, shares, np.inf)
    whole = np.sum(misses**2, axis=1)
    residuals = whole - np.sum(shares * optima**2, axis=1)
    # Rounding left in a perfect fit would hide an infinite mass.
    noise = _UNSEEN * whole + ROUNDING**2 * np.sum(matrices[..., -1] ** 2, axis=1)
    return np.where(residuals <= noise, 0.0, residuals), shares, optima


def mean_of(column: Any, log_shares: np.ndarray) -> float:
    """A share that underflows still makes an infinite mean infinite."""
    terms = np.where(np.isinf(column), column, np.exp(log_shares) * column)
    return float(np.sum(terms[log_shares > -np.inf]))
