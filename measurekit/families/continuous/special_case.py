"""Families that are another family under other parameters."""

from collections.abc import Callable
from typing import Any, ClassVar

from measurekit.expr import Value
from measurekit.families.family import Family

_EXACT = (
    "logcdf",
    "logsf",
    "cdf",
    "sf",
    "quantile",
    "isf",
    "mean",
    "var",
    "moment",
    "mode",
    "entropy",
    "sample",
)
_FORMULAS = ("log_density", *(f"exact_{name}" for name in _EXACT))


class SpecialCase(Family):
    """Takes each formula that it does not state from the family `wider`."""

    wider: ClassVar[type[Family]]
    widened: ClassVar[Any]
    """Static: the parameters of `wider`, from this family's."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in _FORMULAS:
            if hasattr(cls.wider, name) and not hasattr(cls, name):
                setattr(cls, name, _borrowed(getattr(cls.wider, name), len(cls.domains), cls.widened))

    @classmethod
    def canonical(cls, *parameters: Value) -> Family | None:
        return cls.wider.from_parameters(*cls.widened(*parameters))


def _borrowed(formula: Callable[..., Value], count: int, widened: Callable[..., Value]) -> Any:
    return staticmethod(lambda *arguments: formula(*arguments[:-count], *widened(*arguments[-count:])))
