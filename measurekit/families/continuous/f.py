"""The F law of a ratio of variances."""

from typing import Any

from measurekit.analysis.kernel import same
from measurekit.expr import Value
from measurekit.families.continuous.beta_prime import BetaPrime
from measurekit.families.continuous.special_case import SpecialCase
from measurekit.families.domains import POSITIVE
from measurekit.families.family import Family
from measurekit.measures.bases import Lebesgue
from measurekit.sets import Positive


class F(SpecialCase):
    """`F(df1, df2)`: `BetaPrime(df1 / 2, df2 / 2)` scaled by df2 / df1."""

    domains = {"df1": POSITIVE, "df2": POSITIVE}
    reference = Lebesgue(Positive)
    wider = BetaPrime

    def __init__(self, df1: Any, df2: Any) -> None:
        self._bind({"df1": df1, "df2": df2})

    @staticmethod
    def widened(df1: Value, df2: Value) -> tuple[Value, ...]:
        return df1 / 2, df2 / 2, df2 / df1

    @classmethod
    def canonical(cls, *df: Value) -> Family | None:
        return BetaPrime.from_parameters(df[0] / 2, df[1] / 2) if same(*df) else None
