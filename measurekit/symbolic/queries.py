"""The questions that a symbolic measure answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from measurekit.errors import NotNormalizedError, UndefinedError, UnsupportedError
from measurekit.measures.core import LocalDensity
from measurekit.sets.point_lists import label_array
from measurekit.symbolic import densities, quantiles, relations
from measurekit.symbolic.calling import called, holds, number, read
from measurekit.symbolic.carriers import support
from measurekit.symbolic.cases import by_cases
from measurekit.symbolic.conversion import form_of
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import total
from measurekit.symbolic.laws import as_answer, entries, thawed
from measurekit.symbolic.naming import law_of
from measurekit.symbolic.parts import POINT, Part, variable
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
            raise UnsupportedError("Only a measure on numbers has a cdf and quantiles. Take a marginal.")
        self._form.require_probability()
        return self._form

    def _tail(self, x: Any, compare: Any) -> Any:
        form = self._ordered_form
        return total([each.times(where=[compare(each.outputs[POINT], x)]) for each in form.parts], form.facts)

    def cdf(self, x: Any) -> Any:
        return self._over(lambda each: self._tail(each, sp.Le), x)

    def sf(self, x: Any) -> Any:
        return self._over(lambda each: self._tail(each, sp.Gt), x)

    def logcdf(self, x: Any) -> Any:
        return each_of(lambda each: log_of(each, self._form.facts), self.cdf(x))

    def logsf(self, x: Any) -> Any:
        return each_of(lambda each: log_of(each, self._form.facts), self.sf(x))

    def _formula(self, name: str, *arguments: Any) -> Any:
        law = self._form.law
        return None if law is None else law.formula(name, *arguments)

    def _named_formula(self, name: str, *arguments: Any) -> Any:
        self._form.require_probability()
        law = None if self._has_names else law_of(self._form)
        return None if law is None else law.formula(name, *arguments)

    def quantile(self, p: Any) -> Any:
        return self._over(lambda each: quantiles.quantile(self._ordered_form, each), p)

    def isf(self, p: Any) -> Any:
        return self._over(lambda each: quantiles.quantile(self._ordered_form, 1 - each), p)

    def tail_mean(self, level: Any) -> Any:
        def above(p: Any) -> Any:
            if p in (0, 1):
                return self.quantile(p) if p else self.mean()
            form, start = self._ordered_form, quantiles.quantile(self._ordered_form, p)
            facts, x = form.facts | [p > 0, p < 1], variable("x")
            gaps = [(each, each.outputs[POINT] - x) for each in form.parts]
            excess = total([each.times(gap, where=[gap > 0]) for each, gap in gaps], facts)
            cases = start.args if isinstance(start, sp.Piecewise) else [(start, True)]
            return tidy(sp.Piecewise(*[(q + excess.subs(x, q) / (1 - p), test) for q, test in cases]), facts)

        return self._over(above, level)

    def median(self) -> Any:
        return self.quantile(sp.S.Half)

    def interval(self, level: Any) -> tuple[Any, Any]:
        tail = (1 - read(level)) / 2
        return self.quantile(tail), self.isf(tail)

    def _integral(self, function: Callable[[Part], Any], what: str) -> Any:
        """Where a marginal's density defeats it, the other order of integration may not."""
        value = self._integral_over(self._form, function, what)
        if _is_open(value) and (joint := self.__dict__.get("_unreduced")) not in (None, self._form):
            other = self._integral_over(joint, function, what)
            return value if _is_open(other) else other
        return value

    @staticmethod
    def _integral_over(form: Form, function: Callable[[Part], Any], what: str) -> Any:
        values = [thawed(number(function(each))) for each in form.parts]
        for part, value in zip(form.parts, values, strict=True):
            relations.require_real(value, part, form.facts)

        def entry(*column: Any) -> Any:
            value = total(
                [part.times(each) for part, each in zip(form.parts, column, strict=True)], form.facts
            )
            return _defined(value, what)

        return each_of(entry, *values)

    def integrate(self, f: Any) -> Any:
        return self._delivered_form(self._integral(lambda part: called(f, part), "The integral"))

    def expect(self, f: Any) -> Any:
        self._form.require_probability()
        return self.integrate(f)

    def _average(self, function: Callable[[Any], Any], what: str) -> Any:
        if self._is_on_labels:
            raise UndefinedError(
                "Labels have no order or arithmetic. Use pdf, prob, or expect of a function."
            )
        self._form.require_probability()
        return self._integral(lambda part: function(thawed(part.outputs[POINT])), what)

    def _summary(self, name: str, general: Callable[[], Any], *arguments: Any) -> Any:
        if self._has_names:
            return {each: getattr(self[each], name)(*arguments) for each in self._form.names}  # type: ignore[index]
        value = self._formula(name, *arguments)
        value = self._delivered_form(general() if value is None else value)
        return _defined(value, "The variance" if name == "var" else "The mean")

    def mean(self) -> Any:
        def general() -> Any:
            value = self._named_formula("mean")
            return self._average(lambda x: x, "The mean") if value is None else value

        return self._summary("mean", general)

    def var(self) -> Any:
        def general() -> Any:
            if (value := self._named_formula("var")) is not None:
                return value
            mean, square = (self._average(lambda x, k=k: x**k, "The variance") for k in (1, 2))  # type: ignore[misc]
            return each_of(_less_square, square, mean)

        return self._summary("var", general)

    def std(self) -> Any:
        variance = self.var()

        def root(value: Any) -> Any:
            return self._delivered_form(value.applyfunc(sp.sqrt) if value.is_Matrix else sp.sqrt(value))

        return {name: root(each) for name, each in variance.items()} if self._has_names else root(variance)

    def cov(self) -> Any:
        if not (self._has_names or self.event_shape):
            return self.var()
        if (value := self._named_formula("cov")) is not None:
            return self._delivered_form(value)
        self._form.require_probability()

        def flat(part: Part) -> Any:
            return np.array([x for name in self._form.names for x in entries(part.outputs[name])], object)

        mean = self._integral(flat, "The covariance")
        return self._delivered_form(
            self._integral(lambda p: np.outer(flat(p), flat(p)), "The covariance") - np.outer(mean, mean)
        )

    def moment(self, k: Any) -> Any:
        if self._has_names:
            return {name: self[name].moment(k) for name in self._form.names}  # type: ignore[index]
        power = read(k)
        return self._delivered_form(self._average(lambda x: x**power, "The moment"))

    def entropy(self) -> Any:
        value = self._named_formula("entropy")
        return self._delivered_form(relations.entropy(self._form) if value is None else value)

    def mode(self) -> Any:
        value = self._named_formula("mode")
        return self._delivered_form(quantiles.mode(self._ordered_form) if value is None else value)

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


def _is_open(value: Any) -> bool:
    return any(each.has(sp.Integral, sp.Sum) for each in entries(value))


def _less_square(square: Any, mean: Any) -> Any:
    """An infinite second moment makes the variance infinite, whatever the mean."""
    if isinstance(square, sp.Piecewise):
        return sp.Piecewise(*[(_less_square(value, mean), test) for value, test in square.args])
    return square if square is sp.oo else square - mean**2


def _defined(value: Any, what: str) -> Any:
    if value is sp.nan:
        raise UndefinedError(f"{what} does not exist: its positive and negative parts are both infinite.")
    return value
