"""The density of one named law under a map, branch by branch, with each exponential attached last.

SymPy searches for the sign of an exponent whenever it multiplies by it, which costs more than all the rest.
"""

import functools
from dataclasses import replace
from typing import Any

import sympy as sp

from measurekit.symbolic.facts import Facts
from measurekit.symbolic.form import Form
from measurekit.symbolic.parts import POINT, Part, between, pinned
from measurekit.symbolic.ranges import ranges
from measurekit.symbolic.tidying import tidy
from measurekit.symbolic.vocabulary import exp_parts

_ROOT = ("root",)
_AS_SYMPY_ORDERS = functools.cmp_to_key(sp.Basic.compare)


def image_of_law(form: Form, x: Any) -> tuple[Any, Any, Any] | None:
    """The density at the free symbol `x` and the ends of its range, if it has one smooth formula."""
    part = form.parts[0] if len(form.parts) == 1 else Part()
    if len(part.variables) != 1 or (v := part.variables[0]).is_integer or v not in part.laws:
        return None
    if not isinstance(value := part.outputs[POINT], sp.Expr) or value == v or not value.has(v):
        return None
    ways = pinned(replace(part, laws={}, outputs={POINT: value, _ROOT: v}), POINT, x, form.facts)
    if any(way.variables for way in ways):
        return None
    cases = [case for way in ways for case in ranges(replace(way, variables=(x,)), x, form.facts)]
    if len({(case.lo, case.hi) for case in cases}) != 1 or any(
        c.unsolved or c.part.conditions for c in cases
    ):
        return None
    law, lo, hi = part.laws[v], cases[0].lo, cases[0].hi
    logs = [law.traced(law.family.log_density, case.part.outputs[_ROOT]) for case in cases]
    if sp.Tuple(*logs).has(sp.Piecewise, sp.Abs, sp.sign, sp.Max, sp.Min):
        return None
    inside = Part(variables=(x,), conditions=between(x, lo, hi)).known(form.facts)
    terms = [_term(case.part.density, log, inside) for case, log in zip(cases, logs, strict=True)]
    density = sp.Add(*terms)
    return density if all(each.has(sp.exp) for each in terms) else tidy(density, inside), lo, hi


def _term(weight: Any, log: Any, facts: Facts) -> Any:
    powers, exponent = exp_parts(log)
    rest = weight * powers
    is_plain = exponent.is_Mul and not exponent.is_number and not any(each.is_Add for each in exponent.args)
    if not is_plain or sp.Tuple(rest, exponent).has(sp.exp):
        return tidy(rest * sp.exp(exponent), facts)
    number, others = tidy(rest, facts).as_coeff_Mul()
    factors = [each for each in sp.Mul.make_args(others) if each != 1]
    ordered = sorted([*factors, sp.exp(exponent, evaluate=False)], key=_AS_SYMPY_ORDERS)
    return sp.Mul(*[number] * (number != 1), *ordered, evaluate=False)
