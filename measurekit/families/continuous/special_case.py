"""Families that are another family under other parameters."""

from collections.abc import Callable
from typing import Any, ClassVar

from measurekit.expr import Value
from measurekit.families.family import Family

# How many arguments each formula takes before the parameters.
_LEADING = {
    "log_density": 1,
    **{f"exact_{name}": 1 for name in ("logcdf", "logsf", "cdf", "sf", "quantile", "isf", "moment")},
    **{f"exact_{name}": 0 for name in ("mean", "var", "mode", "entropy")},
    "exact_sample": 2,
}


class SpecialCase(Family):
    """Takes each formula that it does not state from the family `wider`."""

    wider: ClassVar[type[Family]]
    widened: ClassVar[Any]
    """Static: the parameters of `wider`, from this family's."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, leading in _LEADING.items():
            if hasattr(cls.wider, name) and not hasattr(cls, name):
                setattr(cls, name, _borrowed(getattr(cls.wider, name), leading, cls.widened))

    @classmethod
    def canonical(cls, *parameters: Value) -> Family:
        return cls.wider.from_parameters(*cls.widened(*parameters))


def _borrowed(formula: Callable[..., Value], leading: int, widened: Callable[..., Value]) -> Any:
    return staticmethod(lambda *arguments: formula(*arguments[:leading], *widened(*arguments[leading:])))
