"""A family's own formulas, in SymPy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from measurekit.expr import Value, Variable
from measurekit.symbolic.translation import each_of, to_sympy
from measurekit.symbolic.vocabulary import exp_of


def frozen(value: Any) -> Any:
    """A NumPy array of expressions as a SymPy array, which can be hashed and substituted in."""
    return sp.ImmutableDenseNDimArray(value.tolist()) if isinstance(value, np.ndarray) else value


def thawed(value: Any) -> Any:
    return np.array(value.tolist(), object) if isinstance(value, sp.NDimArray) else value


class Slots(dict[Any, Any]):
    """Plain variables that stand in for SymPy expressions while the numeric code is traced."""

    def of(self, value: Any, name: str = "parameter") -> Value:
        value = thawed(value)
        variable = Variable(name, np.shape(value))
        self[variable] = value
        return variable


@dataclass(frozen=True)
class Law:
    """A family, with the parameters that its formulas take."""

    family: Any
    parameters: tuple[Any, ...]

    @staticmethod
    def spelt(family: Any, arguments: dict[str, Any]) -> Law:
        slots = Slots()
        parameters = family.to_parameters(**{name: slots.of(value) for name, value in arguments.items()})
        return Law(family, tuple(frozen(to_sympy(each, slots)) for each in parameters))

    @staticmethod
    def of_numbers(family: Any, parameters: Sequence[Any]) -> Law:
        """Parameters that follow from the others, such as 1 - p, are worked out again exactly."""
        spellings = family.spellings(*parameters)
        return Law.spelt(
            family, {k: to_sympy(v) for k, v in spellings.items() if k not in family.replacements}
        )

    def traced(self, function: Any, *arguments: Any) -> Any:
        """`function(*arguments, *parameters)`. A Python number among the arguments is passed as it is."""
        slots = Slots()
        values = [
            each if isinstance(each, float) else slots.of(each) for each in (*arguments, *self.parameters)
        ]
        result = function(*values)
        if isinstance(result, dict):
            return {name: to_sympy(each, slots) for name, each in result.items()}
        if isinstance(result, tuple):
            return tuple(to_sympy(each, slots) for each in result)
        return None if result is None else to_sympy(result, slots)

    def formula(self, name: str, *arguments: Any) -> Any:
        """None where the family has none, or one that works on numbers alone or holds rounded constants."""
        try:
            function = getattr(self.family, f"exact_{name}", None)
            value = function and self.traced(function, *arguments)
        except (ValueError, TypeError):
            return None
        is_exact = not any(
            isinstance(x, sp.Basic) and x.has(sp.Float) for x in (*self.parameters, *arguments)
        )
        return None if is_exact and isinstance(value, sp.Basic) and value.has(sp.Float) else value

    def density(self, x: Any) -> Any:
        return exp_of(self.traced(self.family.log_density, x))

    def tail(self, x: Any, upper: bool) -> Any:
        """The mass up to a point of the support, or above it."""
        log = self.formula("logsf" if upper else "logcdf", x)
        return None if log is None else exp_of(log)

    @property
    def arguments(self) -> dict[str, Any]:
        """Every spelling."""
        return dict(self.traced(self.family.spellings))

    def replaced(self, replacements: dict[Any, Any]) -> Law:
        return Law(self.family, tuple(each.xreplace(replacements) for each in self.parameters))

    def has(self, *symbols: Any) -> bool:
        return any(each.has(*symbols) for each in self.parameters)


def as_answer(value: Any) -> Any:
    """A vector or a matrix as SymPy's own."""
    return sp.ImmutableMatrix(value.tolist()) if isinstance(value, np.ndarray) and value.ndim < 3 else value


def entries(value: Any) -> list[Any]:
    value = thawed(value)
    return list(value.flat) if isinstance(value, np.ndarray) else [value]


def mapped(function: Any, value: Any) -> Any:
    return frozen(each_of(function, thawed(value)))
