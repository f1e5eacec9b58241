"""Factorings of sums of squares that keep their digits when columns are badly scaled or nearly collinear."""

from collections.abc import Callable
from typing import Any

import numpy as np

_CHUNK_ENTRIES = 1 << 16
DEPENDENT = 1e-13
ROUNDING = 2e-14


def lengths(matrix: np.ndarray) -> np.ndarray:
    """Of the columns, without overflow."""
    return np.hypot.reduce(matrix, axis=0, initial=0.0)


def compressed(rows_at: Callable[[slice], np.ndarray], weights: np.ndarray, width: int) -> np.ndarray:
    """Few rows with the weighted sums of squares and products of many. Centring keeps an offset out."""
    step = max(_CHUNK_ENTRIES // width, 4 * width)
    chunks = [slice(start, start + step) for start in range(0, len(weights), step)]
    whole, origin = np.sum(weights), rows_at(slice(0, 1))[0]
    gap = sum(weights[chunk] @ (rows_at(chunk) - origin) for chunk in chunks) / whole
    triangle: Any = np.empty((0, width))
    for chunk in chunks:
        centred = np.sqrt(weights[chunk])[:, None] * (rows_at(chunk) - origin - gap)
        triangle = np.linalg.qr(np.vstack([triangle, centred]), mode="r")
    return np.vstack([np.sqrt(whole) * (origin + gap), _without_rounding(triangle, lengths(triangle))])


def triangle_of(matrix: np.ndarray) -> np.ndarray:
    """No more rows than columns, with the same sums of squares and products."""
    triangle: Any = np.linalg.qr(matrix, mode="r")
    return _without_rounding(triangle, lengths(matrix))


def sorted_triangles(matrices: np.ndarray) -> np.ndarray:
    """The R of each of a stack of tall matrices. With the largest rows first, each keeps its own accuracy."""
    order = np.argsort(-np.abs(matrices).max(axis=-1), axis=-1)
    triangles: Any = np.linalg.qr(np.take_along_axis(matrices, order[..., None], axis=-2), mode="r")
    return triangles


def _without_rounding(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Rounding left in a row that should vanish would hide a flat direction or a perfect fit."""
    return np.where(np.abs(rows) <= ROUNDING * sizes, 0.0, rows)


def independent_columns(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """A largest set of columns that are independent in any units, and how far from dependent they are."""
    from scipy.linalg import qr

    sizes = lengths(matrix)
    triangle, order = qr(matrix / np.where(sizes > 0, sizes, 1.0), mode="r", pivoting=True)
    pivots = np.abs(np.diagonal(triangle))
    rank = int(np.sum(pivots > DEPENDENT))
    return np.sort(order[:rank]), float(pivots[rank - 1]) if rank else 0.0


def separated(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same sum of squares as `[[square, beside], [0, rest]]`, with `count` columns in `square`."""
    from scipy.linalg import qr

    padded = np.vstack([matrix, np.zeros((max(count - len(matrix), 0), matrix.shape[1]))])
    # With the largest rows and columns first, each row keeps its own accuracy.
    padded = padded[np.argsort(-np.abs(padded[:, :count]).max(axis=1), kind="stable")]
    rotation, triangle, order = qr(padded[:, :count], pivoting=True)
    others = rotation.T @ padded[:, count:]
    rest = others[count:]
    if len(rest) > rest.shape[1]:
        rest = np.linalg.qr(rest, mode="r")
    square = triangle[:count, np.argsort(order)]
    return square, others[:count], _without_rounding(rest, lengths(matrix[:, count:]))


def singular_values(square: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`left * values @ right.T`, by Jacobi's method, which keeps the digits of small values."""
    from scipy.linalg.lapack import dgejsv

    values, left, right, scales, _, failed = dgejsv(square, joba=2, jobu=1, jobv=0, jobr=0, jobt=1, jobp=0)
    if failed:
        left, values, right = np.linalg.svd(square)
        return left, values, right.T
    return left, values * (scales[0] / scales[1]), right
