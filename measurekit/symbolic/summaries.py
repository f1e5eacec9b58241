"""The integrals, moments, entropy and mode of a symbolic measure."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from measurekit.errors import UndefinedError
from measurekit.symbolic import quantiles, relations
from measurekit.symbolic.calling import called, number, read
from measurekit.symbolic.form import Form
from measurekit.symbolic.integration import total
from measurekit.symbolic.laws import entries, thawed
from measurekit.symbolic.naming import law_of
from measurekit.symbolic.parts import POINT, Part, variable
from measurekit.symbolic.queries import Queries
from measurekit.symbolic.tidying import tidy
from measurekit.symbolic.translation import each_of


class Summaries(Queries):
    def _formula(self, name: str, *arguments: Any) -> Any:
        law = self._form.law
        return None if law is None else law.formula(name, *arguments)

    def _named_formula(self, name: str, *arguments: Any) -> Any:
        self._form.require_probability()
        law = None if self._has_names else law_of(self._form)
        return None if law is None else law.formula(name, *arguments)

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

    def entropy(self) -> Any:
        value = self._named_formula("entropy")
        return self._delivered_form(relations.entropy(self._form) if value is None else value)

    def mode(self) -> Any:
        value = self._named_formula("mode")
        return self._delivered_form(quantiles.mode(self._ordered_form) if value is None else value)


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
