"""Recognise a SymPy density as a named law, through the families' own `from_kernel`."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from measurekit.analysis.kernel import Kernel, judged_by
from measurekit.expr import Value
from measurekit.pieces.recognition import RECOGNISERS
from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.laws import Law, Slots
from measurekit.symbolic.tidying import powers_of, tidy
from measurekit.symbolic.translation import to_sympy
from measurekit.symbolic.vocabulary import exp_of


@dataclass(frozen=True)
class Shape:
    """`constant * exp(sum of c * v**k)` times powers of distances from roots and of positive quadratics."""

    constant: Any
    powers: dict[Any, Any]
    roots: list[tuple[Any, Any]]
    """Each an exponent and a root."""
    quadratics: list[tuple[Any, Any, Any]]
    """Each an exponent, a centre and a width."""
    log_square: tuple[Any, Any] | None = None
    """The coefficient and the centre of a square of log v."""


@dataclass(frozen=True)
class Match:
    """The density is `mass` times that of `origin + step * X`, for X of `law`, if the conditions hold."""

    mass: Any
    law: Law
    origin: Any
    step: Any
    ends: tuple[Any, Any]
    conditions: tuple[Any, ...]


def shape_of(density: Any, v: Any, facts: Facts) -> Shape | None:
    """`facts` hold on the range of `v`."""
    constant, own = density.as_independent(v, as_Add=False)
    exponent, roots, quadratics = sp.S.Zero, [], []
    for base, power in powers_of(own, facts, lambda base: _factored(base, v)).items():
        if not base.has(v):
            outer, inner = sp.Add(*_terms(power, v)).as_independent(v, as_Add=True)
            constant, exponent = constant * base**outer, exponent + inner * sp.log(base)
        elif power.has(v) or not base.is_polynomial(v) or sp.degree(base, v) > 2:
            return None
        elif len(terms := sp.Poly(base, v).all_coeffs()) == 2:
            sign = facts.sign(base) or (1 if not power.is_Integer or power.is_even else None)
            if sign is None:
                return None
            constant *= facts.resolved(sp.Abs(terms[0])) ** power * (sign**power if power.is_Integer else 1)
            roots.append((power, tidy(-terms[1] / terms[0], facts)))
        else:
            centre = tidy(-terms[1] / (2 * terms[0]), facts)
            least = tidy(sp.expand(base.xreplace({v: centre})), facts)
            if facts.is_positive(-terms[0]) and facts.is_positive(least) and not power.is_Integer:
                # The base of a fractional power is positive, so the variable lies between its roots.
                reach = sp.sqrt(tidy(-least / terms[0], facts))
                constant *= (-terms[0]) ** power
                roots += [(power, centre - reach), (power, centre + reach)]
                continue
            if not (facts.sign(terms[0]) == 1 and facts.sign(least) != -1):
                return None
            constant *= least**power
            quadratics.append((power, centre, tidy(least / terms[0], facts)))
    return _with_exponent(constant, exponent, roots, quadratics, v, facts)


def _factored(base: Any, v: Any) -> Any:
    if not base.has(v) or base.is_polynomial(v) and sp.degree(base, v) == 1:
        return base
    joined = sp.factor_terms(sp.together(base))
    is_small = joined.is_Add and joined.is_polynomial() and sp.count_ops(joined) < 30
    return sp.factor(joined) if is_small else joined


def _terms(value: Any, v: Any) -> list[Any]:
    """Multiplied out in `v` alone, so that the coefficients keep the forms that show their signs."""
    masks = {each: sp.Dummy(real=True) for each in value.atoms(sp.Add) if not each.has(v)}
    opened = sp.expand(value.xreplace(masks), power_exp=False)
    return [each.xreplace({mask: own for own, mask in masks.items()}) for each in sp.Add.make_args(opened)]


def _with_exponent(
    constant: Any, exponent: Any, roots: list[Any], quadratics: list[Any], v: Any, facts: Facts
) -> Shape | None:
    powers: dict[Any, Any] = {}
    logs = {1: sp.S.Zero, 2: sp.S.Zero}
    for term in _terms(exponent, v):
        number, own = term.as_independent(v, as_Add=False)
        base, k = sp.powsimp(own).as_base_exp()
        if own == 1 or number == 0:
            constant *= sp.exp(term)
        elif base == v and not k.has(v):
            powers[k] = powers.get(k, 0) + number
        elif base == sp.log(v) and k in logs:
            logs[k] += number
        else:
            return None
    square = None
    if logs[2] != 0:
        square = logs[2], tidy(-logs[1] / (2 * logs[2]), facts)
        constant *= sp.exp(-logs[2] * square[1] ** 2)
    elif logs[1] != 0:
        roots = [*roots, (logs[1], sp.S.Zero)]
    distinct: list[tuple[Any, Any]] = []
    for power, root in roots:
        same = next((i for i, (_, other) in enumerate(distinct) if is_zero(root - other)), len(distinct))
        distinct[same : same + 1] = [
            (sp.expand_mul(power + sum(c for c, _ in distinct[same : same + 1])), root)
        ]
    powers = {k: tidy(c, facts) for k, c in powers.items() if not is_zero(c)}
    return Shape(constant, powers, [each for each in distinct if each[0] != 0], quadratics, square)


class _Places(Slots):
    """Ends and roots that are equal get one variable, and numbers stay numbers, so that they compare."""

    def place(self, value: Any) -> Value:
        if value in (0, 1, sp.oo, -sp.oo):
            return float(value)
        same = [key for key, other in self.items() if key.name == "place" and is_zero(value - other)]
        return same[0] if same else self.of(value, "place")


def match(shape: Shape, lo: Any, hi: Any, facts: Facts) -> Match | None:
    """A law that needs no cut and no condition is preferred."""
    if not set(shape.powers) <= {1, -1, 2}:
        return None
    slots = _Places()
    kernel = Kernel(slots.place(lo), slots.place(hi))
    kernel.powers = {float(k): slots.of(c) for k, c in shape.powers.items() if k != 2}
    kernel.squares = [(slots.of(c), 0.0) for k, c in shape.powers.items() if k == 2]
    kernel.logs = [(slots.of(c), slots.place(root)) for c, root in shape.roots]
    kernel.log_quadratics = [tuple(map(slots.of, each)) for each in shape.quadratics]
    kernel.log_squares = [tuple(map(slots.of, shape.log_square))] if shape.log_square else []
    found = [
        each for recogniser in RECOGNISERS if (each := _attempt(recogniser, kernel, slots, shape, facts))
    ]
    return min(found, key=lambda each: (len(each.conditions), not is_whole(each, lo, hi)), default=None)


def is_whole(found: Match, lo: Any, hi: Any) -> bool:
    return all(a == b or is_zero(a - b) for a, b in zip(found.ends, (lo, hi), strict=True))


def _attempt(recogniser: Any, kernel: Kernel, slots: Slots, shape: Shape, facts: Facts) -> Match | None:
    assumed = []

    def judge(condition: Value) -> bool:
        left = facts.decide(to_sympy(condition, slots))
        if left not in (sp.true, sp.false):
            assumed.append(left)
        return left is not sp.false

    with judged_by(judge):
        if not (found := recogniser(kernel)):
            return None
    piece, known = found[0].pieces[0], facts | assumed
    origin, step, log, *rest = (
        known.resolved(to_sympy(each, slots))
        for each in (piece.frame.origin, piece.frame.step, found[1], *piece.ends, *piece.parameters)
    )
    law = Law(piece.law, tuple(tidy(each, known) for each in rest[2:]))
    lo, hi = (end if end.is_infinite else origin + step * end for end in rest[:2])
    return Match(shape.constant * exp_of(log), law, origin, step, (lo, hi), tuple(assumed))
