"""The categorical law."""

from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import Value, is_traced
from measurekit.families.domains import SHARES
from measurekit.families.family import Family
from measurekit.measures.bases import Counting
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece
from measurekit.pieces.weight import Weight
from measurekit.sets import Naturals

_ROUNDING = 1e-14


def _places(p: Value) -> np.ndarray:
    return np.arange(float(p.shape[-1]))


class Categorical(Family):
    """`Categorical(p)`, on 0, 1, ..., len(p) - 1. A place whose chance is 0 is outside the support."""

    domains = {"p": SHARES}
    reference = Counting(Naturals)

    def __init__(self, p: Any) -> None:
        self._bind({"p": p})

    @staticmethod
    def to_parameters(p: Value) -> tuple[Value, ...]:
        if is_traced(p):
            return (p,)
        total = np.sum(p, axis=-1, keepdims=True)
        return (np.where(np.abs(total - 1) > _ROUNDING, p / total, p),)

    @staticmethod
    def ends(p: Value) -> tuple[Value, Value]:
        return 0.0, p.shape[-1] - 1.0

    @classmethod
    def spread_pieces(cls, *parameters: Value) -> list[Piece]:
        (p,) = parameters
        # A traced law keeps its log-density, whose sum over rows reduces to counts.
        return super().spread_pieces(p) if is_traced(p) else Atoms.of(_places(p), Weight(p))

    @staticmethod
    def log_density(k: Value, p: Value) -> Value:
        if is_traced(k) and p.ndim > 1:
            # One k may stand for a column of data, which only elementwise steps keep beside its rows.
            return sum(special.xlogy(1.0 * (k == place), p[..., int(place)]) for place in _places(p))
        return np.sum(special.xlogy(1.0 * (np.expand_dims(k, -1) == _places(p)), p), axis=-1)

    @staticmethod
    def exact_logcdf(k: Value, p: Value) -> Value:
        return np.log(np.sum(p * (_places(p) <= np.expand_dims(k, -1)), axis=-1))

    @staticmethod
    def exact_logsf(k: Value, p: Value) -> Value:
        return np.log(np.sum(p * (_places(p) > np.expand_dims(k, -1)), axis=-1))

    @staticmethod
    def exact_mean(p: Value) -> Value:
        return np.sum(p * _places(p), axis=-1)

    @staticmethod
    def exact_var(p: Value) -> Value:
        return np.sum(p * (_places(p) - np.expand_dims(Categorical.exact_mean(p), -1)) ** 2, axis=-1)

    @staticmethod
    def exact_entropy(p: Value) -> Value:
        return -np.sum(special.xlogy(p, p), axis=-1)
