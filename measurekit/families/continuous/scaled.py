"""Families on the positive numbers whose last parameter is a scale."""

from typing import Any, Never

from measurekit.analysis.kernel import same, surely
from measurekit.expr import Value
from measurekit.families.domains import POSITIVE, SPREAD
from measurekit.families.family import Family
from measurekit.measures.bases import Lebesgue
from measurekit.sets import Positive


class Scaled(Family):
    """The point mass at 0 when the scale is 0, and closed under multiplication by a positive number."""

    reference = Lebesgue(Positive)

    @staticmethod
    def point_mass(*parameters: Value) -> tuple[Value, Value]:
        return parameters[-1] == 0, 0.0

    @classmethod
    def exact_affine(cls, shift: Value, factor: Value, *parameters: Value) -> Family | None:
        *shapes, scale = parameters
        return (
            cls.from_parameters(*shapes, scale * factor) if same(shift, 0.0) and surely(factor > 0) else None
        )


class ShapeAndScale(Scaled):
    """A family that is spelt `(shape, scale=)`."""

    domains = {"shape": POSITIVE, "scale": SPREAD}
    keywords = ("scale",)
    example = (3.0, 1.0)

    def __init__(self, shape: Any, *unnamed: Never, scale: Any = None) -> None:
        self._bind({"shape": shape}, unnamed, scale=scale)
