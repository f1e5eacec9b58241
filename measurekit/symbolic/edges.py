"""A density's limit at an edge of its support, where its formula may not be defined."""

from typing import Any

import sympy as sp

from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.tidying import powers_of, tidy, within_budget

_UNDEFINED = (sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds)


def _at(value: Any, x: Any, edge: Any) -> Any:
    """None where the formula fails there, or may do so for some values of the symbols."""
    bases = [each.base for each in value.atoms(sp.Pow) if not each.exp.is_positive]
    bases += [each.args[0] for each in value.atoms(sp.log)]
    try:
        if any(each.has(x) and is_zero(sp.expand_mul(each.subs(x, edge))) for each in bases):
            return None
        there = value.subs(x, edge)
    except (TypeError, ValueError):  # SymPy compared something infinite or complex.
        return None
    return None if there.has(*_UNDEFINED) else there


def _is_by_cases(density: Any, x: Any) -> bool:
    return isinstance(density, sp.Piecewise) and not any(test.has(x) for _, test in density.args)


def is_regular(density: Any, x: Any, edge: Any) -> bool:
    """Whether the formula, and its logarithm, give the limit."""
    if _is_by_cases(density, x):
        return all(each == 0 or is_regular(each, x, edge) for each, _ in density.args)
    if edge.is_infinite or density.has(sp.Integral, sp.Sum, sp.Piecewise):
        return True
    return _at(density, x, edge) not in (None, 0)


def limit_at(density: Any, x: Any, edge: Any, side: int, facts: Facts) -> list[tuple[Any, Any]]:
    """Values with their conditions, for the limit from above or, with -1, from below."""
    if _is_by_cases(density, x):
        limits = [(limit_at(each, x, edge, side, facts | [test]), test) for each, test in density.args]
        return [(sp.Piecewise(*[(sp.Piecewise(*cases), test) for cases, test in limits]), sp.true)]
    h = sp.Dummy("h", positive=True)
    near = density.xreplace({x: edge + side * h})
    order, rest = _leading(near, h, facts)
    if rest is not None:
        flat = facts.decide(sp.Eq(order, 0))
        return [(sp.oo, facts.decide(order < 0)), (tidy(rest, facts), flat), (sp.S.Zero, sp.true)]
    if near == 0 or _is_damped(near, h, facts):
        return [(sp.S.Zero, sp.true)]
    there = facts.stand_ins(near)
    value = within_budget(lambda: sp.limit(near.xreplace(there), h, 0))
    if value is None or value.has(sp.Limit, sp.nan, sp.zoo, sp.sign, sp.AccumBounds):
        return [(sp.Limit(near, h, 0), sp.true)]
    return [(value.xreplace({new: old for old, new in there.items()}), sp.true)]


def _leading(value: Any, h: Any, facts: Facts) -> tuple[Any, Any]:
    """The order and the coefficient of the leading power of `h`. The second is None if there is none."""
    powers = powers_of(value, facts, lambda base: sp.factor_terms(sp.together(sp.expand_mul(base))))
    order = powers.pop(h, sp.S.Zero)
    there = facts.stand_ins(rest := sp.Mul(*[base**power for base, power in powers.items()]))
    if (at_zero := _at(rest.xreplace(there), h, sp.S.Zero)) in (None, 0):
        return order, None
    return order, at_zero.xreplace({new: old for old, new in there.items()})


def _is_damped(near: Any, h: Any, facts: Facts) -> bool:
    """Whether it holds an exponential that falls faster than any power."""
    powers = powers_of(near, facts)
    if sp.E not in powers or any(each.has(h) for base in powers for each in base.atoms(sp.exp, sp.gamma)):
        return False
    depth = sp.Dummy(positive=True)  # -log(h)

    def opened(u: Any) -> Any:
        order, rest = _leading(u, h, facts)
        return sp.log(u) if rest is None else sp.log(rest) - order * depth

    in_logs = powers[sp.E].replace(sp.atanh, lambda u: (sp.log(1 + u) - sp.log(1 - u)) / 2)
    order, rest = _leading(in_logs.replace(sp.log, opened), h, facts)
    if rest is None or not rest.is_polynomial(depth):
        return False
    is_fast = facts.is_positive(-order) or order == 0 and sp.degree(rest, depth) > 1
    return bool(is_fast) and facts.is_positive(-sp.LC(rest, depth))
