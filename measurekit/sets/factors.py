"""Triangular factors of stacked symmetric matrices, which decide the surface that a matrix marks out.

Nothing here depends on the units of the coordinates, and nothing raises on a bad member of a stack.
"""

from typing import NamedTuple

import numpy as np

from measurekit.sets.matching import EPSILON

# A slope this small, between coordinates of unit spread, is the rounding error of a zero.
_LEAST_SLOPE = 1e-13


def diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def transposed(matrices: np.ndarray) -> np.ndarray:
    return np.swapaxes(matrices, -1, -2)


def applied(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each matrix times each vector, in one matrix product where there is one matrix."""
    return vectors @ transposed(matrices) if matrices.ndim == 2 else (matrices @ vectors[..., None])[..., 0]


def cholesky(matrices: np.ndarray) -> np.ndarray:
    """The lower factor. It has NaN on its diagonal where a matrix is not positive definite."""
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


def is_semidefinite(matrices: np.ndarray) -> np.ndarray:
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

    @property
    def rank(self) -> np.ndarray:
        return self.free.sum(axis=-1)

    @property
    def log_determinant(self) -> np.ndarray:
        """Of `lower`, over the free coordinates."""
        return np.log(np.where(self.free, diagonal(self.lower), 1.0)).sum(axis=-1)


@np.errstate(all="ignore")
def root_of(covariance: np.ndarray) -> Root:
    scaled, scale = _correlations(covariance)
    k = scaled.shape[-1]
    lower, slopes = cholesky(scaled), np.broadcast_to(np.eye(k), scaled.shape)
    whitener = solve_lower(lower, np.eye(k))
    free = np.sum(whitener**2, axis=-1) * _least_eigenvalue(k) < 1
    if not free.all():
        free, lower, whitener, slopes = _skipping_dependent(scaled)
    rows, columns = scale[..., :, None], scale[..., None, :]
    return Root(free, rows * lower, whitener / columns, rows * slopes / columns)


def _skipping_dependent(scaled: np.ndarray) -> Root:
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
    return Root(free, lower, whitener, slopes)
