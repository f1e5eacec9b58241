"""Triangular factors of stacked symmetric matrices, which decide the surface that a matrix marks out.

Nothing here depends on the units of the coordinates, and nothing raises on a bad member of a stack.
"""

import functools
import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import scipy  # loads `linalg` at its first use

from measurekit.sets.matching import EPSILON

# A slope this small, between coordinates of unit spread, is the rounding error of a zero.
_LEAST_SLOPE = 1e-13
# Variances between this and its reciprocal need no scaling before they are factorised.
_LEAST_PLAIN = 1e-100
_MANY_VECTORS = 1024
# Up to here NumPy's wrappers cost more than the work. Past it, SciPy's BLAS threads would fight NumPy's.
_FEW_ROWS = 16

Found = TypeVar("Found")


def _remembered(function: Callable[[np.ndarray], Found]) -> Callable[[np.ndarray], Found]:
    """Worked out once for as long as a read-only matrix lives, as a law's parameter does."""
    known: dict[int, tuple[Found, object]] = {}

    @functools.wraps(function)
    def recall(matrix: np.ndarray) -> Found:
        if matrix.flags.writeable:
            return function(matrix)
        if (key := id(matrix)) not in known:
            known[key] = function(matrix), weakref.ref(matrix, lambda _: known.pop(key, None))
        return known[key][0]

    return recall


@functools.lru_cache(maxsize=4)
def below_diagonal(k: int) -> tuple[np.ndarray, np.ndarray]:
    return np.tril_indices(k, -1)


def diagonal(matrices: np.ndarray) -> np.ndarray:
    if isinstance(matrices, np.ndarray):
        return matrices.diagonal(0, -2, -1)
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def transposed(matrices: np.ndarray) -> np.ndarray:
    return np.swapaxes(matrices, -1, -2)


def applied(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each matrix times each vector, in one matrix product where there is one matrix."""
    if matrices.ndim != 2:
        return (matrices @ vectors[..., None])[..., 0]
    if isinstance(vectors, np.ndarray) and vectors.ndim == 2 and len(vectors) >= _MANY_VECTORS:
        # With the entries along the slow axis, the work that follows has long inner loops.
        return (matrices @ vectors.T).T
    return vectors @ matrices.T


@_remembered
def cholesky(matrices: np.ndarray) -> np.ndarray:
    """The lower factor. It has NaN on its diagonal where a matrix is not positive definite."""
    if matrices.ndim == 2 and 0 < len(matrices) <= _FEW_ROWS:
        lower, failed = scipy.linalg.lapack.dpotrf(matrices, True)
        if not failed:
            return np.asarray(lower)
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        lower = np.zeros(matrices.shape)
    for j in range(matrices.shape[-1]):
        column = matrices[..., j:, j] - applied(lower[..., j:, :j], lower[..., j, :j])
        lower[..., j:, j] = column / np.sqrt(column[..., :1])
    return lower


def solve_lower(lower: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`inv(lower) @ right`, by substitution."""
    if lower.ndim == right.ndim == 2 and all(each > 0 for each in lower.diagonal().tolist()):
        if 0 < right.size <= _FEW_ROWS**2:
            return np.asarray(scipy.linalg.lapack.dtrtrs(lower, right, True)[0])
        # Reversed, the matrix is upper triangular, so LAPACK swaps no rows.
        return np.linalg.solve(lower[::-1, ::-1], right[::-1])[::-1]
    result = np.empty(np.broadcast_shapes(lower.shape, right.shape))
    for i in range(lower.shape[-1]):
        known = np.einsum("...j,...jk->...k", lower[..., i, :i], result[..., :i, :])
        result[..., i, :] = (right[..., i, :] - known) / lower[..., i, i, None]
    return result


def _correlations(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices scaled to a diagonal of ones and zeros, and the scales."""
    scale = np.sqrt(np.abs(diagonal(matrices)))
    scale = np.where(scale > 0, scale, 1.0)
    return matrices / scale[..., :, None] / scale[..., None, :], scale


def _least_eigenvalue(k: int) -> float:
    """Rounding can move an eigenvalue of a correlation matrix this far from zero."""
    return 8 * k * EPSILON


def is_semidefinite(matrices: np.ndarray) -> np.ndarray | np.bool_:
    if matrices.ndim == 2 and root_of(matrices).is_full:
        return np.True_
    scaled = _correlations(matrices)[0]
    is_constant = diagonal(matrices)[..., None] == 0
    usable = np.all(np.isfinite(scaled) & ~(is_constant & (matrices != 0)), axis=(-2, -1))
    least = np.linalg.eigvalsh(np.where(usable[..., None, None], scaled, 0.0))[..., 0]
    return usable & (least >= -_least_eigenvalue(matrices.shape[-1]))


class Root(NamedTuple):
    """A covariance, split into its first independent coordinates and the others, which follow from those."""

    free: np.ndarray
    """Which coordinates are independent."""
    lower: np.ndarray
    """The Cholesky factor of their covariance, with zeros in the other rows and columns."""
    whitener: np.ndarray
    """Its inverse, padded in the same way."""
    slopes: np.ndarray
    """Gives all the coordinates of a centred point from the free ones."""

    rank: Any
    log_determinant: Any
    """Of `lower`, over the free coordinates."""
    is_full: bool
    """Whether every coordinate of every member is free."""


@functools.lru_cache(maxsize=4)
def _identity(k: int) -> np.ndarray:
    return np.broadcast_to(np.eye(k), (k, k))


@np.errstate(all="ignore")
def _full_root(covariance: np.ndarray) -> Root | None:
    """The usual case in few steps: one matrix, of ordinary sizes and full rank."""
    k, variances = len(covariance), covariance.diagonal()
    sizes = variances.tolist()
    if not (k and min(sizes) > _LEAST_PLAIN and sum(sizes) < 1 / _LEAST_PLAIN):
        return None
    lower = cholesky(covariance)
    whitener = solve_lower(lower, _identity(k))
    if not sum((whitener * whitener).dot(variances).tolist()) * _least_eigenvalue(k) < 1:
        return None
    log_determinant = sum(map(math.log, lower.diagonal().tolist()))
    return Root(_all_free(k), lower, whitener, _identity(k), k, log_determinant, True)


@functools.lru_cache(maxsize=128)
def _all_free(k: int) -> np.ndarray:
    return np.broadcast_to(True, k)


@_remembered
def root_of(covariance: np.ndarray) -> Root:
    return covariance.ndim == 2 and _full_root(covariance) or _any_root(covariance)


@np.errstate(all="ignore")
def _any_root(covariance: np.ndarray) -> Root:
    scaled, scale = _correlations(covariance)
    k = scaled.shape[-1]
    lower, slopes = cholesky(scaled), np.broadcast_to(np.eye(k), scaled.shape)
    whitener = solve_lower(lower, np.eye(k))
    free = np.sum(whitener**2, axis=-1) * _least_eigenvalue(k) < 1
    if not free.all():
        free, lower, whitener, slopes = _skipping_dependent(scaled)
    rows, columns = scale[..., :, None], scale[..., None, :]
    lower, whitener, slopes = rows * lower, whitener / columns, rows * slopes / columns
    log_determinant = np.log(np.where(free, diagonal(lower), 1.0)).sum(axis=-1)
    return Root(free, lower, whitener, slopes, free.sum(axis=-1), log_determinant, bool(free.all()))


def _skipping_dependent(scaled: np.ndarray) -> tuple[np.ndarray, ...]:
    """Regress each coordinate on the free ones before it. It is free if more than rounding is left over."""
    k = scaled.shape[-1]
    free = np.zeros(scaled.shape[:-1], bool)
    lower, whitener, slopes = np.zeros((3, *scaled.shape))
    for j, unit in enumerate(np.eye(k)):
        loadings = applied(whitener, scaled[..., j, :])
        regression = applied(transposed(whitener), loadings)
        left = scaled[..., j, j, None] - np.sum(loadings**2, axis=-1, keepdims=True)
        size = 1 + np.sum(regression**2, axis=-1, keepdims=True)
        is_free = left > _least_eigenvalue(k) * size
        spread = np.sqrt(left)
        free[..., j] = is_free[..., 0]
        lower[..., j, :] = np.where(is_free, loadings + spread * unit, 0.0)
        whitener[..., j, :] = np.where(is_free, (unit - regression) / spread, 0.0)
        slopes[..., j, :] = np.where(is_free, unit, regression * (regression**2 > _LEAST_SLOPE**2 * size))
    return free, lower, whitener, slopes
