"""The chi-squared law."""

from typing import Any

from measurekit.expr import Value
from measurekit.families.continuous.gamma import Gamma
from measurekit.families.continuous.special_case import SpecialCase
from measurekit.families.domains import POSITIVE
from measurekit.families.family import Family
from measurekit.measures.bases import Lebesgue
from measurekit.sets import Positive


class ChiSquared(SpecialCase):
    """`ChiSquared(df)`, which is `Gamma(df / 2, scale=2)`: a sum of df squared standard normals."""

    domains = {"df": POSITIVE}
    reference = Lebesgue(Positive)
    wider = Gamma

    def __init__(self, df: Any) -> None:
        self._bind({"df": df})

    @staticmethod
    def widened(df: Value) -> tuple[Value, Value]:
        return df / 2, 0.5

    @classmethod
    def exact_affine(cls, shift: Value, scale: Value, df: Value) -> Family | None:
        return Gamma.exact_affine(shift, scale, *cls.widened(df))
