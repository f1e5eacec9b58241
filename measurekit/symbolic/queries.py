"""The densities, masses, tails and quantiles of a symbolic measure."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from measurekit.errors import NotNormalizedError, UndefinedError, UnsupportedError
from measurekit.measures.core import LocalDensity
from measurekit.sets.point_lists import label_array
from measurekit.symbolic import densities, quantiles, relations
from measurekit.symbolic.calling import holds, read
from measurekit.symbolic.carriers import support
from measurekit.symbolic.cases import by_cases
from measurekit.symbolic.conversion import form_of
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import total
from measurekit.symbolic.laws import as_answer, entries, thawed
from measurekit.symbolic.parts import POINT
from measurekit.symbolic.tidying import log_of, named, tidy
from measurekit.symbolic.translation import each_of


class Queries:
    _form: Form
    _has_names: bool
    event_shape: Any

    def _delivered_form(self, value: Any) -> Any:
        return as_answer(each_of(lambda each: named(tidy(sp.S(each), self._form.facts)), thawed(value)))

    def _over(self, query: Callable[[Any], Any], points: Any) -> Any:
        """A list of points gives an array of answers."""
        points = read(points) if not self._is_on_labels else points

        def answer(x: Any) -> Any:
            return named(by_cases(query(x), x, self._form.facts))

        is_one = self.event_shape or not isinstance(points, sp.NDimArray)
        return answer(points) if is_one else each_of(answer, thawed(points))

    @property
    def _is_on_labels(self) -> bool:
        return not all(isinstance(each.outputs.get(POINT, sp.S.One), sp.Basic) for each in self._form.parts)

    @property
    def _has_unit_mass(self) -> bool:
        try:
            self._form.require_probability()
        except NotNormalizedError:
            return False
        return True

    def _at_point(self, query: Callable[[Form, Any], Any], x: Any, names: dict[str, Any]) -> Any:
        form = self._form
        if not self._has_names:
            x = names.pop("x", x)
            return self._over(lambda each: query(form, {POINT: each}), x)
        given = read({**(x or {}), **names})
        if not set(form.names) - form.derived <= set(given) <= set(form.names):
            raise TypeError(
                f"This Joint needs a value for every name. Its names are {', '.join(form.names)}."
            )
        return named(query(form, {name: given[name] for name in form.names if name in given}))

    def pdf(self, x: Any = None, /, wrt: Any = None, **names: Any) -> Any:
        if wrt is None:
            return self._at_point(densities.density, x, names)
        base = form_of(wrt)
        relations.require_dominated(self._form, base)
        return self._at_point(lambda form, point: densities.relative_density(form, base, point), x, names)

    def logpdf(self, x: Any = None, /, wrt: Any = None, **names: Any) -> Any:
        return each_of(lambda each: log_of(each, self._form.facts), self.pdf(x, wrt, **names))

    def local_density(self, x: Any = None, /, **names: Any) -> LocalDensity:
        def dimension(form: Form, point: Any) -> Any:
            levels = densities.local(form, point)
            return sp.Piecewise(
                *[(d, test & densities.where_positive(value)) for d, value, test in levels], (sp.oo, True)
            )

        return LocalDensity(self._at_point(dimension, x, names), self.logpdf(x, **names))

    def _cut(self, event: Any) -> Form:
        return self._form.of(
            [each.times(where=[holds(event, each)]) for each in self._form.parts], is_probability=False
        )

    def mass(self, S: Any = None) -> Any:
        return named((self._form if S is None else self._cut(S)).mass)

    def log_mass(self, S: Any = None) -> Any:
        return log_of(self.mass(S), self._form.facts)

    def prob(self, S: Any) -> Any:
        self._form.require_probability()
        return self.mass(S)

    @property
    def _ordered_form(self) -> Form:
        if self._has_names or self.event_shape or self._is_on_labels:
            raise UnsupportedError("This needs a measure on numbers, which have an order. Take a marginal.")
        self._form.require_probability()
        return self._form

    def _tail(self, x: Any, compare: Any) -> Any:
        form = self._ordered_form
        return total([each.times(where=[compare(each.outputs[POINT], x)]) for each in form.parts], form.facts)

    def _orthant(self, x: Any) -> Any:
        """The probability that every entry is at or below its entry of `x`."""
        (form := self._form).require_probability()
        if np.shape(thawed(x)) != self.event_shape:
            raise TypeError(f"The point must have the shape {self.event_shape}, but is {x}.")
        parts = [
            each.times(where=map(sp.Le, entries(each.outputs[POINT]), entries(x))) for each in form.parts
        ]
        return total(parts, form.facts)

    def cdf(self, x: Any) -> Any:
        return self._over(self._orthant if self.event_shape else lambda each: self._tail(each, sp.Le), x)

    def sf(self, x: Any) -> Any:
        return self._over(lambda each: self._tail(each, sp.Gt), x)

    def logcdf(self, x: Any) -> Any:
        return each_of(lambda each: log_of(each, self._form.facts), self.cdf(x))

    def logsf(self, x: Any) -> Any:
        return each_of(lambda each: log_of(each, self._form.facts), self.sf(x))

    def quantile(self, p: Any) -> Any:
        return self._over(lambda each: quantiles.quantile(self._ordered_form, each), p)

    def isf(self, p: Any) -> Any:
        return self._over(lambda each: quantiles.quantile(self._ordered_form, 1 - each), p)

    def median(self) -> Any:
        return self.quantile(sp.S.Half)

    def interval(self, level: Any) -> tuple[Any, Any]:
        tail = (1 - read(level)) / 2
        return self.quantile(tail), self.isf(tail)

    @property
    def support(self) -> Any:
        return support(self._form)

    def __lshift__(self, other: Any) -> bool:
        base = form_of(other)
        return relations.is_null(relations.decomposed(self._form, base)[1], self._form.facts | base.facts)

    def _atoms_alone(self) -> Mapping[Any, Any]:
        if self._has_names or any(each.own(each.outputs[POINT]) for each in self._form.parts):
            raise UndefinedError(
                "This measure is not made of a list of atoms. Write m.atoms.points, or ask pdf."
            )
        atoms = densities.atoms_of(self._form)
        are_numbers = all(isinstance(each, sp.Expr) and each.is_number for each in atoms)
        return dict(sorted(atoms.items(), key=lambda each: each[0])) if are_numbers else atoms

    @property
    def points(self) -> np.ndarray:
        return label_array(self._atoms_alone())

    @property
    def masses(self) -> np.ndarray:
        return label_array(map(named, self._atoms_alone().values()))

    @property
    def method(self) -> str:
        return "closed form"

    @property
    def error(self) -> float:
        return 0.0

    def mcse(self, f: Any) -> float:
        return 0.0
