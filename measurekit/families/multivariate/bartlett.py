"""What the Wishart and inverse Wishart laws share.

A standard Wishart matrix is `T @ T.T` for a lower-triangular T with independent entries: standard normal
below the diagonal, and the root of a chi-squared variable on it. In those terms a large `df` loses no digits.
"""

import math
from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import Value, is_traced
from measurekit.families.domains import POSITIVE
from measurekit.families.family import Family
from measurekit.families.multivariate.on_surface import DEFINITE, SurfaceFamily
from measurekit.numerics.special.elementwise import SHORT, short_list
from measurekit.numerics.special.gamma_series import gamma_entropy
from measurekit.numerics.special.log_densities import log_gamma_density
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI
from measurekit.pieces.requirements import require
from measurekit.sets import PositiveDefinite, Surface
from measurekit.sets.factors import below_diagonal, diagonal, transposed
from measurekit.sets.matching import EPSILON
from measurekit.sets.surfaces import is_definite


class ConeFamily(SurfaceFamily):
    """A law of positive-definite matrices, with the parameters `df` and `scale`."""

    domains = {"df": POSITIVE, "scale": DEFINITE}

    def __init__(self, df: Any, scale: Any) -> None:
        self._bind({"df": df, "scale": scale})

    @classmethod
    def check(cls, df: Value, scale: Value) -> None:
        k = scale.shape[-1]
        message = f"{cls.__name__}'s df must be above {k - 1}, since scale is {k} by {k}, but is {{}}."
        require(df > k - 1, df, message, at_edge=df >= k - 1)

    @staticmethod
    def surface(df: Value, scale: Value) -> Surface:
        return PositiveDefinite(scale.shape[-1])

    @classmethod
    def exact_affine(cls, shift: Value, factor: Value, df: Value, scale: Value) -> Family | None:
        if is_traced(shift, factor) or np.any(shift) or not np.all(factor > 0):
            return None
        is_one_number = np.all(factor == np.atleast_2d(factor)[..., :1, :1])
        return cls.from_parameters(df, factor * scale) if is_one_number else None


def principal(places: np.ndarray, scale: np.ndarray) -> np.ndarray | None:
    """The part of `scale` at flat `places`, if they make a principal submatrix or one diagonal entry."""
    k, block = scale.shape[-1], places if places.ndim else places.reshape(1, 1)
    if block.ndim != 2 or not block.size:
        return None
    rows = block[:, 0] // k
    is_principal = np.unique(rows).size == rows.size and np.array_equal(block, k * rows[:, None] + rows)
    return scale[np.ix_(rows, rows)] if is_principal else None


def shapes(df: Value, k: int) -> Value:
    """The gamma shapes of the squares on T's diagonal."""
    return (np.expand_dims(df, -1) - np.arange(k)) / 2


def log_root_determinant(lower: np.ndarray) -> Value:
    roots = diagonal(lower)
    if (entries := short_list(roots)) and min(entries) > 0:
        return sum(map(math.log, entries))
    return np.log(roots).sum(axis=-1)


def squares_below(lower: np.ndarray) -> Value:
    if lower.ndim == 2 and len(lower) <= SHORT:
        return sum([each * each for i, row in enumerate(lower.tolist()) for each in row[:i]])
    rows, columns = below_diagonal(lower.shape[-1])
    return np.sum(lower[..., rows, columns] ** 2, axis=-1)


def standard_log_density(lower: np.ndarray, df: Value) -> Value:
    """The log-density of the standard Wishart law at `lower @ lower.T`."""
    k, roots = lower.shape[-1], diagonal(lower)
    # A square may underflow, so one of its factors goes into the rate.
    if isinstance(df, float) and (entries := short_list(roots)) and min(entries) > 0:
        along = sum(
            log_gamma_density(root, (df - i) / 2, root / 2) - (k - i) * math.log(root)
            for i, root in enumerate(entries)
        )
    else:
        along = (log_gamma_density(roots, shapes(df, k), roots / 2) - (k - np.arange(k)) * np.log(roots)).sum(
            -1
        )
    return along - 0.5 * squares_below(lower) - k * (k - 1) / 2 * HALF_LOG_TWO_PI


def textbook_log_density(df: Value, k: int, log_determinant: Value, trace: Value) -> Value:
    """For tracers: the log-density of W relative to the invariant measure `det(W) ** (-(k + 1) / 2) dW`."""
    log_gamma = np.sum(special.gammaln(shapes(df, k)), axis=-1) + k * (k - 1) / 4 * np.log(np.pi)
    return df / 2 * (log_determinant - k * np.log(2)) - trace / 2 - log_gamma


def mean_log_squares(df: Value, k: int) -> Value:
    return special.digamma(shapes(df, k)) + np.log(2)


def standard_entropy(df: Value, k: int) -> Value:
    squares = gamma_entropy(shapes(df, k)) + np.log(2) + np.arange(k)[::-1] / 2 * mean_log_squares(df, k)
    return squares.sum(axis=-1) + k * (k - 1) / 2 * (HALF_LOG_TWO_PI + 0.5)


def draw_triangles(rng: np.random.Generator, size: tuple[int, ...], df: Value, k: int) -> np.ndarray:
    lower, (rows, columns), along = np.zeros((*size, k, k)), below_diagonal(k), np.arange(k)
    lower[..., rows, columns] = rng.standard_normal((*size, rows.size))
    # The floor keeps a draw, and its inverse, within the floats.
    lower[..., along, along] = np.sqrt(np.maximum(2 * rng.standard_gamma(shapes(df, k), (*size, k)), 1e-290))
    return lower


def gram(factor: np.ndarray) -> np.ndarray:
    """`factor @ factor.T`, moved back into the cone where rounding makes it singular."""
    matrices, k = factor @ transposed(factor), factor.shape[-1]
    matrices[~is_definite(matrices)] *= 1 + 4 * k * k * EPSILON * np.eye(k)
    return matrices
