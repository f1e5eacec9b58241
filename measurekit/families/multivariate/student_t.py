"""Student's t law of a vector."""

from typing import Any

import numpy as np

from measurekit.expr import Value, is_traced
from measurekit.families.continuous.student_t import StudentT
from measurekit.families.domains import POSITIVE
from measurekit.families.multivariate.elliptical import Elliptical, draw_about, squared_distance
from measurekit.families.multivariate.on_surface import SEMIDEFINITE, VECTOR
from measurekit.families.special import log_rising
from measurekit.numerics.special.elementwise import any_true
from measurekit.numerics.special.gamma_series import digamma_gap
from measurekit.sets.factors import diagonal


def _log_peak(df: Value, rank: Value, log_spread: Value) -> Value:
    return log_rising(df / 2, rank / 2) - rank / 2 * np.log(np.pi * df) - log_spread


def _far_log_ratio(offset: np.ndarray, df: Value, shape: np.ndarray) -> Value:
    """log(square / df), where the square overflows."""
    size = np.abs(offset).max(axis=-1)
    return 2 * np.log(size) + np.log(squared_distance(offset / size[..., None], shape)[0]) - np.log(df)


class MultivariateT(Elliptical):
    """`MultivariateT(df, loc, shape)`, with covariance `shape * df / (df - 2)`. `shape` may be singular."""

    domains = {"df": POSITIVE, "loc": VECTOR, "shape": SEMIDEFINITE}
    entry = staticmethod(StudentT)

    def __init__(self, df: Any, loc: Any, shape: Any) -> None:
        self._bind({"df": df, "loc": loc, "shape": shape})

    @staticmethod
    def log_density(x: Value, df: Value, loc: Value, shape: Value) -> Value:
        square, rank, log_spread = squared_distance(x - loc, shape)
        log_ratio = np.log1p(square / df)
        if not is_traced(log_ratio) and any_true(far := log_ratio == np.inf):
            log_ratio = np.where(far, _far_log_ratio(x - loc, df, shape), log_ratio)
        return _log_peak(df, rank, log_spread) - (df + rank) / 2 * log_ratio

    @staticmethod
    def exact_mean(df: Value, loc: Value, shape: Value) -> Value:
        return np.where((np.expand_dims(df, -1) > 1) | (diagonal(shape) == 0), loc, np.nan)

    @classmethod
    def exact_var(cls, df: Value, loc: Value, shape: Value) -> Value:
        return diagonal(cls.exact_cov(df, loc, shape))

    @staticmethod
    def exact_cov(df: Value, loc: Value, shape: Value) -> Value:
        df, spread = np.expand_dims(df, (-2, -1)), np.sqrt(diagonal(shape))
        most = spread[..., :, None] * spread[..., None, :]
        # A product of two entries is unbounded on both sides, unless one is a multiple of the other.
        has_one_sign = np.abs(shape) >= most * (1 - 1e-15)
        heavy = np.where(has_one_sign & (df > 1), np.where(shape > 0, np.inf, -np.inf), np.nan)
        return np.where(df > 2, shape * (df / (df - 2)), np.where(most == 0, 0.0, heavy))

    @staticmethod
    def exact_entropy(df: Value, loc: Value, shape: Value) -> Value:
        _, rank, log_spread = squared_distance(np.zeros(shape.shape[-1]), shape)
        mean_log_ratio = np.log1p(rank / df) + (digamma_gap(df / 2) - digamma_gap((df + rank) / 2))
        return (df + rank) / 2 * mean_log_ratio - _log_peak(df, rank, log_spread)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, df: Value, loc: Value, shape: Value) -> Any:
        precision = np.maximum(rng.chisquare(df, size) / df, np.finfo(float).tiny)
        white = rng.standard_normal((*size, shape.shape[-1]))
        return draw_about(loc, shape, white / np.sqrt(precision)[..., None])
