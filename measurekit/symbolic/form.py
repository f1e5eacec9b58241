"""A symbolic measure as data, and the operations that need no integral."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from measurekit._threads import cached_property
from measurekit.errors import NotNormalizedError, UndefinedError
from measurekit.symbolic.definite import assuming_finite
from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.integration import total
from measurekit.symbolic.laws import Law, frozen, thawed
from measurekit.symbolic.parts import POINT, Part, capped, smooth
from measurekit.symbolic.ranges import is_possible, ranges


@dataclass(frozen=True)
class Form:
    """A sum of parts. `facts` say that the symbols lie in their domains."""

    parts: tuple[Part, ...]
    facts: Facts = Facts()
    names: tuple[Any, ...] = (POINT,)
    is_probability: bool = False
    """True where that is known without integrating."""
    law: Law | None = None
    """The family that it is."""
    derived: frozenset[str] = frozenset()

    def of(self, parts: Iterable[Part], facts: Iterable[Any] | Facts = (), **changes: Any) -> Form:
        known = self.facts | facts
        kept = capped(each for part in parts for each in smooth(part, known) if is_possible(each, known))
        return replace(replace(self, parts=tuple(kept), facts=known, law=None), **changes)

    def times(self, factor: Any, facts: Iterable[Any] = ()) -> Form:
        return self.of([each.times(factor) for each in self.parts], facts, is_probability=False)

    def __add__(self, other: Form) -> Form:
        return self.of(self.parts + other.parts, other.facts, is_probability=False)

    def renamed(self, name: Any) -> Form:
        """A measure on numbers or arrays as a `Joint` of one name, whose variables take that name."""
        parts = []
        for part in self.parts:
            prefixed = {
                v: sp.Dummy(f"{name}{v.name[1:]}", **v.assumptions0)
                for v in part.variables
                if v.name[0] == "x"
            }
            part = part.refreshed() if len(prefixed) < len(part.variables) else part.replaced(prefixed)
            parts.append(part.with_outputs({name: part.outputs[POINT]}))
        return replace(self, parts=tuple(parts), names=(name,), law=None)

    def with_outputs(self, outputs: Callable[[Part], Mapping[Any, Any]], names: Iterable[Any]) -> Form:
        parts = [each.with_outputs(outputs(each)) for each in self.parts]
        return self.of(parts, names=tuple(names), derived=frozenset())

    def listed(self, most: int) -> Form:
        """With a part for each value of each variable that takes only a few."""
        parts = list(self.parts)
        for v in {v for part in parts for v in part.variables if v.is_integer}:
            parts = capped(each for part in parts for each in _by_value(part, v, most, self.facts))
        return self.of(parts)

    @cached_property
    def mass(self) -> Any:
        return sp.S.One if self.is_probability else total(self.parts, self.facts)

    def require_probability(self, what: str = "This needs a probability measure, but the mass") -> None:
        if not (is_zero(self.mass - 1) or self.mass.has(sp.Integral, sp.Sum) or _rounds_to_one(self.mass)):
            raise NotNormalizedError(
                f"{what} is {self.mass}. Write m.normalize() to make it 1. For a random variable, c X is "
                "m.scale(c) and X + Y is convolve(m, n)."
            )

    def normalized(self, if_zero: Exception, if_infinite: Exception) -> tuple[Form, Any]:
        """With its mass. That this is finite and positive is assumed where the symbols leave it open."""
        with assuming_finite() as assumed:
            mass = total(self.parts, self.facts)
        while isinstance(mass, sp.Piecewise) and len(mass.args) == 2 and mass.args[1].expr == 0:
            assumed.append(mass.args[0].cond)
            mass = mass.args[0].expr
        if mass == 0:
            raise if_zero
        if any(
            each.has(sp.oo) and not each.has(sp.Integral, sp.Sum, sp.Piecewise)
            for each in sp.Add.make_args(mass)
        ):
            raise if_infinite
        scaled = self.of([each.times(1 / mass) for each in self.parts], assumed, is_probability=True)
        return scaled, mass


def _by_value(part: Part, v: Any, most: int, facts: Facts) -> list[Part]:
    cases = ranges(part, v, facts) if v in part.variables else []
    if not cases or not all((count := each.hi - each.lo).is_Integer and count < most for each in cases):
        return [part]
    return [
        case.part.times(where=case.unsolved).at(v, case.lo + i)
        for case in cases
        for i in range(case.hi - case.lo + 1)
    ]


def _rounds_to_one(mass: Any) -> bool:
    return bool(mass.is_number and mass.has(sp.Float) and abs(mass - 1) < 1e-10)


def normalized(form: Form, if_zero: str) -> Form:
    infinite = (
        "The mass is infinite, so it cannot be scaled to 1. Restrict the measure to a set of finite mass."
    )
    return form.normalized(UndefinedError(if_zero), UndefinedError(infinite))[0]


def independent(forms: Mapping[Any, Form]) -> Form:
    """The product of measures on numbers or arrays, each under its name."""
    result = Form((Part(),), names=(), is_probability=True)
    for name, form in forms.items():
        own = form.renamed(name)
        result = result.of(
            [a * b for a in result.parts for b in own.parts],
            own.facts,
            names=(*result.names, name),
            is_probability=result.is_probability and own.is_probability,
        )
    return result


def combined(forms: list[Form], function: Callable[[list[Any]], Any]) -> Form:
    """The law of a function of independent variables."""
    product = independent({f"x_{i + 1}": each for i, each in enumerate(forms)})

    def outputs(part: Part) -> dict[Any, Any]:
        value = function([thawed(each) for each in part.outputs.values()])
        return {POINT: frozen(np.array(value, object)[()])}

    return product.with_outputs(outputs, [POINT])
