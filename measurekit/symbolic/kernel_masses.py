"""The integral of a kernel of known shape over an interval."""

from typing import Any

import sympy as sp

from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.kernels import Shape, is_whole, match
from measurekit.symbolic.windows import window_mass

Value = tuple[Any, tuple[Any, ...]] | None
"""An integral, and the conditions under which it is right."""


def elementary(shape: Shape, lo: Any, hi: Any, facts: Facts) -> Value:
    """One power or one exponential. It also settles which kernels diverge at an end."""
    if diverges(shape, lo, hi, facts):
        return infinite(shape, facts), ()
    if shape.quadratics or shape.log_square:
        return None
    if lo.is_infinite or hi.is_infinite or len(shape.roots) + len(shape.powers) != 1:
        return None
    if (rate := shape.powers.get(1)) is not None:
        value = (sp.exp(rate * hi) - sp.exp(rate * lo)) / rate
        return shape.constant * sp.Piecewise((value, facts.decide(sp.Ne(rate, 0))), (hi - lo, True)), ()
    if not shape.roots:
        return None
    ((power, root),) = shape.roots
    side = 1 if facts.sign(lo - root) == 1 else -1 if facts.sign(root - hi) == 1 else 0
    near, far = (side * (end - root) for end in (lo, hi)[:: side or 1])
    if not side or is_zero(near):
        return None
    if power == -1:
        return shape.constant * sp.log(far / near), ()
    value = (far ** (power + 1) - near ** (power + 1)) / (power + 1)
    return shape.constant * sp.Piecewise(
        (value, facts.decide(sp.Ne(power, -1))), (sp.log(far / near), True)
    ), ()


def diverges(shape: Shape, lo: Any, hi: Any, facts: Facts) -> bool:
    if shape.log_square or not all(k.is_Integer for k in shape.powers):
        return False
    for power, root in shape.roots:
        is_damped = root == 0 and any(k < 0 for k in shape.powers)
        if (
            facts.sign(root - lo) == facts.sign(hi - root) == 1
            and not is_damped
            and facts.is_positive(-power - 1, strict=False)
        ):
            return True
    top = max(shape.powers, default=0)
    growth = sp.Add(1, *[each[0] for each in shape.roots], *[2 * each[0] for each in shape.quadratics])
    for end in (lo, hi):
        if end.is_infinite and top > 0 and facts.is_positive(shape.powers[top] * sp.sign(end) ** top):
            return True
        if end.is_infinite and top <= 0 and facts.sign(growth) == 1:
            return True
    return False


def by_family(shape: Shape, lo: Any, hi: Any, facts: Facts) -> Value:
    for sign in (1, -1):
        ends = (lo, hi) if sign > 0 else (-hi, -lo)
        if (found := match(shape if sign > 0 else _mirrored(shape), *ends, facts)) is not None:
            if is_whole(found, *ends):
                return found.mass, found.conditions
            own, window = ([(x - found.origin) / found.step for x in each] for each in (found.ends, ends))
            share = window_mass(found.law, (own[0], own[1]), window[0], window[1], 0, facts)
            return None if share is None else (found.mass * share, found.conditions)
        if shape.log_square or not all(k.is_Integer for k in shape.powers):
            break
    return None


def _mirrored(shape: Shape) -> Shape:
    return Shape(
        shape.constant,
        {k: c * (-1) ** k for k, c in shape.powers.items()},
        [(power, -root) for power, root in shape.roots],
        [(power, -centre, width) for power, centre, width in shape.quadratics],
    )


def in_a_power(shape: Shape, lo: Any, hi: Any, facts: Facts) -> Value:
    """By the substitution t = v**k, which makes a gamma kernel."""
    is_plain = not (shape.quadratics or shape.log_square) and all(root == 0 for _, root in shape.roots)
    if not (is_plain and len(shape.powers) == 1 and facts.sign(lo) == 1):
        return None
    ((k, rate),) = shape.powers.items()
    if k == 1 or (sign := facts.sign(k)) is None:
        return None
    power = sp.expand((sum(each for each, _ in shape.roots) + 1) / k - 1)
    moved = Shape(shape.constant / (sign * k), {sp.S.One: rate}, [(power, sp.S.Zero)] * (power != 0), [])
    limits = {sp.S.Zero: sp.S.Zero, sp.oo: sp.oo} if sign > 0 else {sp.S.Zero: sp.oo, sp.oo: sp.S.Zero}
    start, stop = [limits.get(end, end**k) for end in (lo, hi)][::sign]
    return elementary(moved, start, stop, facts) or by_family(moved, start, stop, facts)


def infinite(shape: Shape, facts: Facts) -> Any:
    return (facts.sign(shape.constant) or shape.constant) * sp.oo
