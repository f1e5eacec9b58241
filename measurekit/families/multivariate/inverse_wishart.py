"""The inverse Wishart law."""

from typing import Any

import numpy as np

from measurekit.expr import Value, is_traced
from measurekit.families.continuous.inverse_gamma import InverseGamma
from measurekit.families.family import Family
from measurekit.families.multivariate import bartlett
from measurekit.families.multivariate.wishart import Wishart
from measurekit.sets.factors import cholesky, diagonal, root_of, solve_lower, transposed


def _excess(df: Value, scale: Value) -> Value:
    """The mean is finite where this is positive, and the variance where it is above 2."""
    return np.expand_dims(df, (-2, -1)) - (scale.shape[-1] + 1)


def _without_mean(scale: Value) -> np.ndarray:
    """An entry off the diagonal is heavy on both sides."""
    return np.where(np.eye(scale.shape[-1], dtype=bool), np.inf, np.nan)


class InverseWishart(bartlett.ConeFamily):
    """`InverseWishart(df, scale)`: the inverse of a `Wishart(df, inv(scale))` matrix."""

    @staticmethod
    def log_density(x: Value, df: Value, scale: Value) -> Value:
        k = scale.shape[-1]
        if is_traced(x, df, scale):
            own, unit = np.linalg.slogdet(x)[1], np.linalg.slogdet(scale)[1]
            inverse = np.linalg.inv(x) if is_traced(x) else _inverse(x)
            trace = np.sum(inverse * scale, axis=(-2, -1))
            return bartlett.textbook_log_density(df, k, unit - own, trace) - (k + 1) / 2 * own
        is_known = scale.ndim == 2 and root_of(scale).is_full
        root, lower = root_of(scale).lower if is_known else cholesky(scale), cholesky(x)
        log_stretch = bartlett.log_root_determinant(root) - 2 * bartlett.log_root_determinant(lower)
        return bartlett.standard_log_density(solve_lower(lower, root), df) + (k + 1) * log_stretch

    @staticmethod
    def exact_mean(df: Value, scale: Value) -> Value:
        excess = _excess(df, scale)
        return np.where(excess > 0, scale / excess, _without_mean(scale))

    @staticmethod
    def exact_var(df: Value, scale: Value) -> Value:
        excess, own = _excess(df, scale), diagonal(scale)
        spread = (excess + 2) * scale**2 + excess * own[..., :, None] * own[..., None, :]
        heavy = np.where(excess > 0, np.inf, _without_mean(scale))
        return np.where(excess > 2, spread / ((excess + 1) * excess**2 * (excess - 2)), heavy)

    @staticmethod
    def exact_mode(df: Value, scale: Value) -> Value:
        return scale / (np.expand_dims(df, (-2, -1)) + scale.shape[-1] + 1)

    @staticmethod
    def exact_entropy(df: Value, scale: Value) -> Value:
        k, log_root = scale.shape[-1], bartlett.log_root_determinant(cholesky(scale))
        log_stretch = log_root - bartlett.mean_log_squares(df, k).sum(axis=-1)
        return bartlett.standard_entropy(df, k) + (k + 1) * log_stretch

    @staticmethod
    def exact_kl(df: Value, scale: Value, other_df: Value, other_scale: Value) -> Value:
        """That of the inverses, whose scales are in the opposite ratio."""
        return Wishart.exact_kl(df, other_scale, other_df, scale)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, df: Value, scale: Value) -> Any:
        triangles = bartlett.draw_triangles(rng, size, df, scale.shape[-1])
        return bartlett.gram(transposed(solve_lower(triangles, transposed(cholesky(scale)))))

    @classmethod
    def exact_marginal(cls, places: np.ndarray, df: Value, scale: Value) -> Family | None:
        if (part := bartlett.principal(places, scale)) is None:
            return None
        df = df - (len(scale) - len(part))
        return cls(df, part) if places.ndim else InverseGamma(df / 2, scale=part.item() / 2)


def _inverse(x: np.ndarray) -> np.ndarray:
    """NaN, and no error, off the cone."""
    whitener = solve_lower(cholesky(x), np.eye(x.shape[-1]))
    return transposed(whitener) @ whitener
