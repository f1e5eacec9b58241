"""The named law that a symbolic probability measure is."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp

from measurekit.families.continuous import Exponential, Gamma
from measurekit.families.discrete import (
    Bernoulli,
    BetaBinomial,
    Binomial,
    Geometric,
    NegativeBinomial,
    Poisson,
)
from measurekit.families.multivariate import Dirichlet, InverseWishart, MultivariateNormal, Wishart
from measurekit.symbolic.densities import density, general_point, is_stretch, local, stretches
from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.form import Form
from measurekit.symbolic.kernels import is_whole, match, shape_of
from measurekit.symbolic.laws import Law, entries, frozen
from measurekit.symbolic.parts import POINT, Part, between, smooth, variable
from measurekit.symbolic.ranges import ranges
from measurekit.symbolic.tidying import log_of, powers_of, tidy
from measurekit.symbolic.windows import degree_of

_OPAQUE = (sp.Integral, sp.Sum, sp.Piecewise, sp.DiracDelta)


def law_of(form: Form) -> Law | None:
    """For a probability measure on numbers or arrays."""
    values = [each.outputs[POINT] for each in form.parts]
    if form.law is not None or not values or not all(isinstance(each, sp.Basic) for each in values):
        return form.law
    part, value = form.parts[0], values[0]
    if isinstance(value, sp.NDimArray):
        if len(values) > 1:
            return None
        return (
            _wishart(part, form.facts) if value.rank() > 1 else _dirichlet(part, form.facts) or _normal(form)
        )
    if len(values) == len(part.variables) == 1 and part.density == 1 and value in part.laws:
        return part.laws[value]
    if all(map(is_stretch, form.parts)):
        return _of_density(form)
    return _of_counts(form) if all(each.is_integer for each in values) else None


def _of_density(form: Form) -> Law | None:
    if len(found := stretches(form)) != 1:
        return None
    x, value, lo, hi = found[0]
    inside = Part(variables=(x,), conditions=between(x, lo, hi)).known(form.facts)
    own = value.as_independent(x, as_Add=False)[1]
    shape = None if own.has(*_OPAQUE) else shape_of(own, x, inside)
    law = shape and match(shape, lo, hi, form.facts)
    if not (law and is_whole(law, lo, hi) and law.origin == 0 and law.step == 1):
        return None
    is_exponential = law.law.family is Gamma and (given := law.law.arguments)["shape"] == 1
    return Law.spelt(Exponential, {"rate": given["rate"]}) if is_exponential else law.law


def _of_counts(form: Form) -> Law | None:
    """A law that has the same masses on its own support leaves no mass for elsewhere."""
    if not any(each.own(each.outputs[POINT]) for each in form.parts):
        is_trial = {each.outputs[POINT] for each in form.parts} == {0, 1}
        return (
            Law.spelt(Bernoulli, {"p": tidy(density(form, {POINT: sp.S.One}), form.facts)})
            if is_trial
            else None
        )
    k = variable("k", 0, integer=True)
    mass, top = density(form, {POINT: k}), sp.oo
    if isinstance(mass, sp.Piecewise) and len(mass.args) == 2:
        mass, test = mass.args[0]
        ways = smooth(Part(variables=(k,), conditions=(test,)), form.facts)
        if len(cases := [each for way in ways for each in ranges(way, k, form.facts)]) != 1:
            return None
        if cases[0].lo != 0 or cases[0].unsolved or cases[0].part.conditions:
            return None
        top = cases[0].hi
    if mass.has(*_OPAQUE):
        return None
    facts, mass = form.facts | between(k, 0, top), sp.factor_terms(sp.expand(mass)) if mass.is_Add else mass
    ratio = tidy(mass.xreplace({k: k + 1}) / mass * (k + 1), facts | between(k + 1, 0, top))
    if not ratio.is_rational_function(k):
        return None
    for family, arguments in _counts_with(sp.cancel(ratio), k, top):
        law = Law.spelt(family, {name: tidy(each, facts) for name, each in arguments.items()})
        # With the same ratios on the same support, the masses are a multiple of the law's.
        if not (first := tidy((mass / law.density(k)).subs(k, 0), facts)).has(sp.nan, sp.zoo) and _is_one(
            first, facts
        ):
            return law
    return None


def _is_one(value: Any, facts: Facts) -> bool:
    powers = powers_of(value, facts, sp.factor)
    return is_zero(tidy(sp.Mul(*[base**power for base, power in powers.items()]), facts) - 1)


def _counts_with(ratio: Any, k: Any, top: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The families in which (k + 1) P(k + 1) / P(k) is this ratio."""
    if degree_of(ratio, k) <= 1:
        slope, start = ratio.diff(k), ratio.subs(k, 0)
        if top is not sp.oo:
            if is_zero(sp.expand(start + slope * top)):
                p = sp.cancel(slope / (slope - 1))
                yield (Bernoulli, {"p": p}) if top == 1 else (Binomial, {"n": top, "p": p})
        elif slope == 0:
            yield Poisson, {"rate": start}
        elif (r := sp.cancel(start / slope)) == 1:
            yield Geometric, {"p": 1 - slope}
        else:
            yield NegativeBinomial, {"r": r, "p": 1 - slope}
    elif top is not sp.oo:
        above, below = sp.cancel(ratio / (top - k)).as_numer_denom()
        if degree_of(above, k) == degree_of(below, k) == 1 and is_zero(above.diff(k) + below.diff(k)):
            a, rest = (sp.cancel(each.subs(k, 0) / above.diff(k)) for each in (above, below))
            yield BetaBinomial, {"n": top, "a": a, "b": rest - top + 1}


def _normal(form: Form) -> Law | None:
    x = entries(point := general_point(form, POINT))
    levels = local(form, {POINT: point}) if form.parts[0].is_spread(form.parts[0].outputs[POINT]) else []
    if [(each[0], each[2]) for each in levels] != [(len(x), sp.true)]:
        return None
    own = levels[0][1].as_independent(*x, as_Add=False)[1]
    if own.has(*_OPAQUE) or any(degree_of(log := log_of(own, form.facts), each) != 2 for each in x):
        return None
    precision = -sp.hessian(log, x).applyfunc(sp.cancel)
    if precision.has(*x):
        return None
    cov = precision.adjugate() / precision.det(method="berkowitz")
    mean = cov * sp.Matrix([log.diff(each) for each in x]).xreplace(dict.fromkeys(x, sp.S.Zero))
    return Law.spelt(MultivariateNormal, {"mean": _array(mean)[:, 0], "cov": _array(cov)})


def _array(matrix: Any) -> np.ndarray:
    return np.array(matrix.applyfunc(sp.factor).tolist(), object)


def _wishart(part: Part, facts: Facts) -> Law | None:
    """A power of the determinant, times the exponential of a linear function of the matrix or its inverse."""
    if part.outputs[POINT].rank() != 2:
        return None
    matrix, x = sp.Matrix(part.outputs[POINT].tolist()), part.variables
    if not matrix.is_symmetric() or set(matrix) != set(x) or 2 * len(x) != len(matrix) + (k := matrix.rows):
        return None
    minors = [matrix[:i, :i].det(method="berkowitz") for i in range(1, k + 1)]
    cone = facts | [each > 0 for each in (*minors, *matrix.diagonal())]
    own = part.opened().density.as_independent(*x, as_Add=False)[1]
    if own.has(*_OPAQUE) or any(cone.decide(each) is not sp.true for each in part.conditions):
        return None
    exponent = sp.Add(*[each.exp for each in sp.Mul.make_args(own) if isinstance(each, sp.exp)])
    rest = [each.as_base_exp() for each in sp.Mul.make_args(own) if not isinstance(each, sp.exp)]
    powers = {
        sp.cancel(sum(n * base.diff(v) / base for base, n in rest) * minors[-1] / minors[-1].diff(v))
        for v in x
    }
    if len(powers) > 1 or (power := powers.pop()).has(*x):
        return None
    inverted = dict(zip(matrix, matrix.adjugate() / minors[-1], strict=True))
    for family, linear in ((Wishart, exponent), (InverseWishart, exponent.xreplace(inverted))):
        linear = sp.cancel(linear)
        slopes = sp.Matrix(k, k, [-(1 + (i == j)) * linear.diff(matrix[i, j]) for i, j in np.ndindex(k, k)])
        if not slopes.has(*x):
            if family is Wishart:
                return Law.spelt(family, {"df": 2 * power + k + 1, "scale": _array(slopes.inv())})
            return Law.spelt(family, {"df": -2 * power - k - 1, "scale": _array(slopes)})
    return None


def _dirichlet(part: Part, facts: Facts) -> Law | None:
    shares = entries(part.outputs[POINT])
    if shares[:-1] != list(part.variables) or sp.expand(sum(shares)) != 1 or part.outputs[POINT].rank() != 1:
        return None
    simplex = Part(variables=part.variables, conditions=tuple(each >= 0 for each in shares)).known(facts)
    if any(simplex.decide(each) is not sp.true for each in part.conditions):
        return None
    alpha = [sp.S.One] * len(shares)
    for base, power in powers_of(part.opened().density, simplex, sp.expand_mul).items():
        if part.own(base) or part.own(power):
            place = next((i for i, share in enumerate(shares) if is_zero(share - base)), None)
            if place is None or part.own(power):
                return None
            alpha[place] += power
    return Law(Dirichlet, (frozen(np.array(alpha, object)),))
