"""Solve conditions for one variable, by undoing one monotone step at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import sympy as sp

from measurekit.symbolic.facts import ORDERS, Facts, above, is_strict

Cases = list[list[Any]]
"""Disjoint alternatives, each a list of conditions that hold together."""

_MOST_REWRITES = 3
_MOST_TURNS = 5
# A rising function's inverse, and the ends of its range.
_RISING: dict[Any, tuple[Callable[[Any], Any], Any, Any]] = {
    sp.exp: (sp.log, sp.S.Zero, sp.oo),
    sp.log: (sp.exp, -sp.oo, sp.oo),
    sp.sinh: (sp.asinh, -sp.oo, sp.oo),
    sp.asinh: (sp.sinh, -sp.oo, sp.oo),
    sp.tanh: (sp.atanh, sp.S.NegativeOne, sp.S.One),
    sp.atanh: (sp.tanh, -sp.oo, sp.oo),
    sp.atan: (sp.tan, -sp.pi / 2, sp.pi / 2),
    sp.asin: (sp.sin, -sp.pi / 2, sp.pi / 2),
    sp.acosh: (sp.cosh, sp.S.Zero, sp.oo),
    sp.erf: (sp.erfinv, sp.S.NegativeOne, sp.S.One),
    sp.erfinv: (sp.erf, -sp.oo, sp.oo),
}


class _Branch(NamedTuple):
    """Where a function rises or falls through the values from `lo` to `hi`."""

    inverse: Callable[[Any], Any]
    lo: Any
    hi: Any
    direction: int = 1
    where: Any = sp.true


def _branches(g: Any, facts: Facts) -> list[_Branch] | None:
    """None for a function that is not known, or that has too many."""
    if g.func in _RISING:
        return [_Branch(*_RISING[g.func])]
    if g.func is sp.cosh:
        rising = _Branch(sp.acosh, sp.S.One, sp.oo, 1, g.args[0] >= 0)
        return [rising, _Branch(lambda t: -sp.acosh(t), sp.S.One, sp.oo, -1, g.args[0] < 0)]
    if g.func not in (sp.sin, sp.cos, sp.tan):
        return None
    # The branch k is half a turn about k pi, with the cosine as a sine that is a quarter turn ahead.
    ahead = sp.pi / 2 if g.func is sp.cos else 0
    gaps = {k: g.args[0] + ahead - (k - sp.S.Half) * sp.pi for k in range(-_MOST_TURNS, _MOST_TURNS + 1)}
    passed, unreached = ([k for k, gap in gaps.items() if facts.sign(gap) == sign] for sign in (1, -1))
    if not (passed and unreached):
        return None

    def branch(k: int) -> _Branch:
        sign, inverse, top = (1, sp.atan, sp.oo) if g.func is sp.tan else (1 - k % 2 * 2, sp.asin, sp.S.One)
        where = (gaps[k] >= 0) & (gaps[k + 1] < 0)
        return _Branch(lambda t: k * sp.pi - ahead + sign * inverse(t), -top, top, sign, where)

    return [branch(k) for k in range(max(passed), min(unreached))]


def disjoint(condition: Any) -> Cases:
    """A Boolean combination as alternatives of plain comparisons."""
    if isinstance(condition, sp.Not | sp.ITE):
        condition = condition.to_nnf(simplify=False)
    if isinstance(condition, sp.And):
        cases: Cases = [[]]
        for each in condition.args:
            cases = [case + more for case in cases for more in disjoint(each)]
        return cases
    if isinstance(condition, sp.Or):
        first, *rest = condition.args
        return disjoint(first) + disjoint(sp.And(sp.Not(first), sp.Or(*rest)))
    return [] if condition is sp.false else [[] if condition is sp.true else [condition]]


def bound(condition: Any, v: Any) -> tuple[int, Any] | None:
    """1 for a lower bound on `v` and -1 for an upper one, with the bound."""
    if isinstance(condition, ORDERS):
        for side, own, other in ((1, condition.gts, condition.lts), (-1, condition.lts, condition.gts)):
            if own == v and not other.has(v):
                return side, other
    return None


def solved(condition: Any, v: Any, facts: Facts) -> Cases:
    """In which each condition on `v` is a bound on it, except those that could not be solved."""
    if not isinstance(condition, ORDERS) or not condition.has(v) or bound(condition, v):
        return [[condition]]
    solver = _Solver(v, is_strict(condition))
    return solver.beyond(condition.gts - condition.lts, sp.S.Zero, 1, facts, _MOST_REWRITES)


def _always(facts: Facts) -> Cases:
    return [[]]


def _never(facts: Facts) -> Cases:
    return []


class _Solver:
    def __init__(self, v: Any, strict: bool) -> None:
        self.v, self.strict = v, strict

    def _compared(self, g: Any, t: Any, side: int) -> Any:
        return above(g, t, self.strict) if side > 0 else above(t, g, self.strict)

    def _split(self, facts: Facts, *branches: tuple[Any, Callable[[Facts], Cases]]) -> Cases:
        cases = []
        for test, then in branches:
            if (left := facts.decide(test)) is not sp.false:
                ways: Cases = [[]]
                for each in sp.And.make_args(left) if left is not sp.true else ():
                    ways = [way + more for way in ways for more in solved(each, self.v, facts)]
                cases += [way + case for case in then(facts | [left]) for way in ways]
        return cases

    def beyond(self, g: Any, t: Any, side: int, facts: Facts, rewrites: int) -> Cases:
        """Where `g` is above `t` or, for the side -1, below it."""
        v = self.v
        if not g.has(v) or g == v:
            return [[self._compared(g, t, side)]]

        def then(inner: Any, target: Any, way: int = side) -> Callable[[Facts], Cases]:
            return lambda known: self.beyond(inner, target, way, known, rewrites)

        offset, g = g.as_independent(v, as_Add=True)
        slope, g = g.as_independent(v, as_Add=False)
        if offset != 0 or slope != 1:
            t = t - offset
            if slope.is_positive or slope.is_negative:
                return then(g, t / slope, side if slope.is_positive else -side)(facts)
            flat = (sp.Eq(slope, 0), then(sp.S.Zero, t))
            return self._split(
                facts, (slope > 0, then(g, t / slope)), (slope < 0, then(g, t / slope, -side)), flat
            )
        if (branches := _branches(g, facts)) is not None:
            ways = [(each.where, self._on_branch(g.args[0], each, t, side, rewrites)) for each in branches]
            return self._split(facts, *ways)
        if g.is_Pow and not g.base.has(v):
            return then(sp.exp(g.exp * sp.log(g.base), evaluate=False), t)(facts)
        if g.is_Pow and not g.exp.has(v):
            return self._power(g.base, g.exp, t, side, facts, rewrites)
        other = self._rewritten(g - t, facts) if rewrites else None
        if other is not None:
            return self.beyond(other, sp.S.Zero, side, facts, rewrites - 1)
        squared = self._squared(g - t, side, facts, rewrites - 1) if rewrites else None
        return [[self._compared(g, t, side)]] if squared is None else squared

    def _squared(self, gap: Any, side: int, facts: Facts, rewrites: int) -> Cases | None:
        """For a rational function plus the square root of one, which is how a quadratic's roots are spelt."""
        surds = [each for each in sp.Add.make_args(gap) if not each.is_rational_function(self.v)]
        if len(surds) != 1 or not (square := surds[0] ** 2).is_rational_function(self.v):
            return None
        unsigned = [each for each in sp.Mul.make_args(surds[0]) if not facts.sign(each)]
        if len(unsigned) > 1 or not all(each.is_Pow and each.exp is sp.S.Half for each in unsigned):
            return None
        sign = sp.prod(facts.sign(each) or 1 for each in sp.Mul.make_args(surds[0]))
        level, way = sign * (surds[0] - gap), side * sign
        excess = sp.expand(square - level**2)
        return self._split(
            facts,
            (level >= 0, lambda known: self.beyond(excess, sp.S.Zero, way, known, rewrites)),
            (level < 0, _always if way > 0 else _never),
        )

    def _on_branch(self, u: Any, own: _Branch, t: Any, side: int, rewrites: int) -> Callable[[Facts], Cases]:
        low, high = (_always, _never)[::side]

        def inverted(known: Facts) -> Cases:
            return self.beyond(u, own.inverse(t), side * own.direction, known, rewrites)

        def inside(known: Facts) -> Cases:
            return self._split(known, (above(own.hi, t, True), inverted), (above(t, own.hi, False), high))

        return lambda known: self._split(
            known, (above(own.lo, t, False), low), (above(t, own.lo, True), inside)
        )

    def _power(self, base: Any, k: Any, t: Any, side: int, facts: Facts, rewrites: int) -> Cases:
        def half(sign: int, target: Any, way: int) -> Callable[[Facts], Cases]:
            def root(direction: int) -> Callable[[Facts], Cases]:
                return lambda known: self.beyond(sign * base, target ** (1 / k), direction, known, rewrites)

            def reached(known: Facts) -> Cases:
                return self._split(known, (k > 0, root(way)), (k < 0, root(-way)))

            is_reached = above(target, 0, k.is_positive is not True)
            beneath = (sp.Not(is_reached), _always if way > 0 else _never)
            return lambda known: self._split(known, (is_reached, reached), beneath)

        if not k.is_Integer:
            return half(1, t, side)(facts)
        flip = 1 if k.is_even else -1
        return self._split(facts, (base >= 0, half(1, t, side)), (base < 0, half(-1, flip * t, flip * side)))

    def _rewritten(self, gap: Any, facts: Facts) -> Any:
        """Something of the same sign in which the variable occurs fewer times."""
        v = self.v
        if sum(each.has(v) for each in gap.atoms(sp.log)) > 1:
            offset, logs = gap.as_independent(v, as_Add=True)
            joined = sp.logcombine(logs, force=True)
            return offset + joined if isinstance(joined, sp.log) else None
        top, bottom = sp.together(gap).as_numer_denom()
        if (sign := facts.sign(bottom)) is None:
            return None
        top = sp.expand_mul(sp.expand_multinomial(sign * top))
        steps = (
            {v} if top.is_polynomial(v) else {each for each in top.atoms(sp.Function, sp.Pow) if each.has(v)}
        )
        for step in sorted(steps, key=sp.count_ops):
            w = sp.Dummy(real=True)
            if (
                not (outer := top.subs(step, w)).has(v)
                and outer.is_polynomial(w)
                and sp.degree(outer, w) <= 2
            ):
                a, b, c = ([0, 0] + sp.Poly(outer, w).all_coeffs())[-3:]
                if a == 0:
                    return sp.Mul(b, step, evaluate=not step.is_Add) + c
                if facts.is_positive(a) or facts.is_positive(-a):
                    return a * (step + b / (2 * a)) ** 2 + (c - b**2 / (4 * a))
        return None


def roots(g: Any, t: Any, v: Any, facts: Facts) -> list[tuple[Any, list[Any]]] | None:
    """The values of `v` at which `g` equals the symbol `t`, each with the conditions for it to be one.

    They are the ends of the set where g <= t that move with t. None if that set could not be found.
    """
    cases = _Solver(v, False).beyond(g, t, -1, facts, _MOST_REWRITES)
    ends = [(end, case) for case in cases for end in case if end.has(v)]
    if not all(bound(end, v) for end, _ in ends):
        return None
    # Where two cases meet, the set goes on. Only one of the two holds the seam.
    seams = {end.lts if end.gts == v else end.gts for end, _ in ends if is_strict(end)}
    moving = [(end.lts if end.gts == v else end.gts, end, case) for end, case in ends if end.has(t)]
    return [
        (root, [each for each in case if each is not end]) for root, end, case in moving if root not in seams
    ]
