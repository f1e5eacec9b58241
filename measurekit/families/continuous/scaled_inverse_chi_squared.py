"""The scaled inverse chi-squared law."""

from typing import Any

from measurekit.expr import Value
from measurekit.families.continuous.inverse_gamma import InverseGamma
from measurekit.families.continuous.scaled import Scaled
from measurekit.families.continuous.special_case import SpecialCase
from measurekit.families.domains import POSITIVE, SPREAD


class ScaledInverseChiSquared(SpecialCase, Scaled):
    """`ScaledInverseChiSquared(df, variance)`: the law of df * variance / X for X ~ ChiSquared(df)."""

    domains = {"df": POSITIVE, "variance": SPREAD}
    example = (6.0, 1.0)
    wider = InverseGamma

    def __init__(self, df: Any, variance: Any) -> None:
        self._bind({"df": df, "variance": variance})

    @staticmethod
    def widened(df: Value, variance: Value) -> tuple[Value, Value]:
        return df / 2, df / 2 * variance
