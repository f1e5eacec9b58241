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


def is_regular(density: Any, x: Any, edge: Any) -> bool:
    """Whether the formula, and its logarithm, give the limit."""
    if edge.is_infinite or density.has(sp.Integral, sp.Sum, sp.Piecewise):
        return True
    return _at(density, x, edge) not in (None, 0)


def limit_at(density: Any, x: Any, edge: Any, side: int, facts: Facts) -> list[tuple[Any, Any]]:
    """Values with their conditions, for the limit from above or, with -1, from below."""
    h = sp.Dummy("h", positive=True)
    near = density.xreplace({x: edge + side * h})
    powers = powers_of(near, facts, lambda base: sp.factor_terms(sp.together(sp.expand_mul(base))))
    order = powers.pop(h, sp.S.Zero)
    if (rest := _at(sp.Mul(*[base**power for base, power in powers.items()]), h, sp.S.Zero)) not in (None, 0):
        flat = facts.decide(sp.Eq(order, 0))
        return [(sp.oo, facts.decide(order < 0)), (tidy(rest, facts), flat), (sp.S.Zero, sp.true)]
    there = facts.stand_ins(near)

    def limit(value: Any) -> Any:
        return within_budget(lambda: sp.limit(_in_logs(value).xreplace(there), h, 0))

    # An exponential that falls faster than any power settles it, and is far quicker to judge.
    is_plain = not any(each.has(h) for base in powers for each in base.atoms(sp.exp, sp.gamma))
    if is_plain and sp.E in powers and limit(powers[sp.E] / sp.log(h)) is sp.oo:
        return [(sp.S.Zero, sp.true)]
    if (value := limit(near)) is None or value.has(sp.Limit, sp.nan, sp.zoo, sp.sign, sp.AccumBounds):
        return [(sp.Limit(near, h, 0), sp.true)]
    return [(value.xreplace({new: old for old, new in there.items()}), sp.true)]


def _in_logs(value: Any) -> Any:
    """In the functions whose limits SymPy knows best."""
    return value.replace(sp.atanh, lambda u: (sp.log(1 + u) - sp.log(1 - u)) / 2)
