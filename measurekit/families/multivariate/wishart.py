"""The Wishart law."""

from typing import Any

import numpy as np

from measurekit.errors import UndefinedError
from measurekit.expr import Value, is_traced
from measurekit.families.continuous.gamma import Gamma
from measurekit.families.family import Family
from measurekit.families.multivariate import bartlett
from measurekit.numerics.special.divergence_terms import gamma_divergence, ratio_deviance
from measurekit.sets.factors import cholesky, diagonal, root_of, solve_lower


class Wishart(bartlett.ConeFamily):
    """`Wishart(df, scale)`, with mean `df * scale`, on the positive-definite cone in its lower triangle."""

    @staticmethod
    def log_density(x: Value, df: Value, scale: Value) -> Value:
        k = scale.shape[-1]
        if is_traced(x, df, scale):
            own, unit = np.linalg.slogdet(x)[1], np.linalg.slogdet(scale)[1]
            trace = np.sum(np.linalg.inv(scale) * x, axis=(-2, -1))
            return bartlett.textbook_log_density(df, k, own - unit, trace) - (k + 1) / 2 * own
        if scale.ndim == 2 and (known := root_of(scale)).is_full:
            standard = bartlett.standard_log_density(known.whitener @ cholesky(x), df)
            return standard - (k + 1) * known.log_determinant
        root = cholesky(scale)
        standard = bartlett.standard_log_density(solve_lower(root, cholesky(x)), df)
        return standard - (k + 1) * bartlett.log_root_determinant(root)

    @staticmethod
    def exact_mean(df: Value, scale: Value) -> Value:
        return np.expand_dims(df, (-2, -1)) * scale

    @staticmethod
    def exact_var(df: Value, scale: Value) -> Value:
        own = diagonal(scale)
        return np.expand_dims(df, (-2, -1)) * (scale**2 + own[..., :, None] * own[..., None, :])

    @staticmethod
    def exact_mode(df: Value, scale: Value) -> Value:
        k = scale.shape[-1]
        if k > 1 and np.any(df < k + 1):
            raise UndefinedError(
                f"With df below {k + 1}, this Wishart density is infinite at every singular matrix, so it "
                "has no single mode. Use the mean."
            )
        return np.expand_dims(np.maximum(df - k - 1, 0.0), (-2, -1)) * scale

    @staticmethod
    def exact_entropy(df: Value, scale: Value) -> Value:
        k = scale.shape[-1]
        return bartlett.standard_entropy(df, k) + (k + 1) * bartlett.log_root_determinant(cholesky(scale))

    @staticmethod
    def exact_kl(df: Value, scale: Value, other_df: Value, other_scale: Value) -> Value:
        k, ratio = scale.shape[-1], solve_lower(cholesky(other_scale), cholesky(scale))
        own, other, squares = bartlett.shapes(df, k), bartlett.shapes(other_df, k), diagonal(ratio) ** 2
        terms = gamma_divergence(own, other, squares * own / other)
        terms = terms + np.arange(k) / 2 * ratio_deviance(squares)
        return terms.sum(axis=-1) + df / 2 * bartlett.squares_below(ratio)

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, df: Value, scale: Value) -> Any:
        return bartlett.gram(cholesky(scale) @ bartlett.draw_triangles(rng, size, df, scale.shape[-1]))

    @classmethod
    def exact_marginal(cls, places: np.ndarray, df: Value, scale: Value) -> Family | None:
        if (part := bartlett.principal(places, scale)) is None:
            return None
        return cls(df, part) if places.ndim else Gamma(df / 2, scale=2 * part.item())
