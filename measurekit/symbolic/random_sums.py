"""The sum of a random number of terms, from a family that is closed under sums."""

from dataclasses import replace
from typing import Any

import sympy as sp

from measurekit.errors import InvalidParameterError, UnsupportedError
from measurekit.families.continuous import ChiSquared, Exponential, Gamma, Normal
from measurekit.families.discrete import Bernoulli, Binomial, Geometric, NegativeBinomial, Poisson
from measurekit.symbolic.conversion import form_of, form_of_law
from measurekit.symbolic.form import Form
from measurekit.symbolic.laws import Law
from measurekit.symbolic.measure import wrapped
from measurekit.symbolic.naming import law_of
from measurekit.symbolic.parts import POINT
from measurekit.symbolic.relations import is_ever_negative


def _sum_of(law: Law | None, n: Any) -> Law:
    """For a positive `n`."""
    own = law.arguments if law else {}
    family = law and law.family
    if family in (Exponential, Gamma):
        return Law.spelt(Gamma, {"shape": n * own.get("shape", 1), "rate": own["rate"]})
    if family in (Bernoulli, Binomial):
        return Law.spelt(Binomial, {"n": n * own.get("n", 1), "p": own["p"]})
    if family in (Geometric, NegativeBinomial):
        return Law.spelt(NegativeBinomial, {"r": n * own.get("r", 1), "p": own["p"]})
    if family is Normal:
        return Law.spelt(Normal, {"mean": n * own["mean"], "var": n * own["var"]})
    if family in (Poisson, ChiSquared):
        return Law.spelt(family, {name: n * value for name, value in own.items()})
    raise UnsupportedError(
        "In symbols, the severity must be gamma, normal, Poisson, binomial or negative binomial. "
        "Ask with numbers."
    )


def random_sum(count: Form, severity: Law | None) -> Form:
    parts = []
    for part in count.parts:
        n = part.outputs[POINT]
        if not (isinstance(n, sp.Expr) and n.is_integer) or is_ever_negative(n, part, count.facts):
            raise InvalidParameterError("compound's count must live on the whole numbers from 0.")
        parts.append(part.times(where=[n <= 0]).with_outputs({POINT: sp.S.Zero}))
        if (some := n >= 1) is not sp.false:
            terms = form_of_law(_sum_of(severity, n), count.facts | [some])
            parts += [part.times(where=[some]) * each for each in terms.parts]
    return count.of(parts)


def compound(count: Any, severity: Any) -> Any:
    own, term = form_of(count), form_of(severity)
    own.require_probability()
    term.require_probability()
    form = random_sum(replace(own, facts=own.facts | term.facts), law_of(term))
    return wrapped(replace(form, is_probability=True), f"compound({count!r}, {severity!r})")
