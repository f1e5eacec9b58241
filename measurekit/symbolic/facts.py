"""What is known about the symbols, and the signs and conditions that follow from it."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from measurekit._threads import cached_property

_DEEPEST_PROOF = 3
_LARGEST_FACTORED = 60
ORDERS = (sp.StrictLessThan, sp.LessThan, sp.StrictGreaterThan, sp.GreaterThan)


def is_strict(order: Any) -> bool:
    return isinstance(order, sp.StrictLessThan | sp.StrictGreaterThan)


def above(larger: Any, smaller: Any, strict: bool) -> Any:
    """Left for `Facts.decide`, which knows more than SymPy would find here at the same cost."""
    larger, smaller = sp.S(larger), sp.S(smaller)
    return (sp.Gt if strict else sp.Ge)(larger, smaller, evaluate=larger.is_number and smaller.is_number)


@functools.lru_cache(maxsize=4096)
def _stand_in(symbol: Any, assumption: str) -> Any:
    return sp.Dummy(symbol.name, **({"integer": True} if symbol.is_integer else {}), **{assumption: True})


@dataclass(frozen=True)
class Facts:
    """Conditions that hold. A sign that they do not prove is unknown, and never guessed."""

    conditions: frozenset[Any] = frozenset()

    def __or__(self, more: Facts | Iterable[Any]) -> Facts:
        conditions = more.conditions if isinstance(more, Facts) else more
        parts = {part for each in conditions for part in sp.And.make_args(sp.S(each)) if part is not sp.true}
        return self if parts <= self.conditions else Facts(self.conditions | parts)

    @cached_property
    def _gaps(self) -> list[tuple[Any, bool]]:
        """Values that are positive, or not negative."""
        orders = sorted((each for each in self.conditions if isinstance(each, ORDERS)), key=hash)
        gaps = [(each.gts - each.lts, is_strict(each)) for each in orders if not each.has(sp.oo, -sp.oo)]
        # A product's sign is that of its factors that are not positive anyway.
        cores = [
            (sp.Mul(*[each for each in gap.args if not each.is_positive]), strict)
            for gap, strict in gaps
            if gap.is_Mul
        ]
        return list(dict.fromkeys(gaps + cores))

    @cached_property
    def _signs(self) -> dict[Any, str]:
        signs: dict[Any, str] = {}
        for gap, strict in self._gaps:
            offset, symbol = gap.as_coeff_Add()
            if symbol.is_Symbol and offset <= 0 and signs.get(symbol) != "positive":
                signs[symbol] = "positive" if strict or offset < 0 else "nonnegative"
        return signs

    def stand_ins(self, value: Any) -> dict[Any, Any]:
        """Symbols that carry the known signs as SymPy's own assumptions."""
        wanted = {each: self._signs.get(each, "real") for each in value.free_symbols}
        return {
            each: _stand_in(each, sign) for each, sign in wanted.items() if not getattr(each, f"is_{sign}")
        }

    def has(self, symbol: Any) -> bool:
        return any(each.has(symbol) for each in self.conditions)

    def is_positive(self, value: Any, strict: bool = True) -> bool:
        return _proves(self, value, strict, _DEEPEST_PROOF)

    def sign(self, value: Any) -> int | None:
        """1 for a value that is not negative and -1 for one that is not positive."""
        return 1 if self.is_positive(value, False) else -1 if self.is_positive(-value, False) else None

    def decide(self, condition: Any) -> Any:
        """`true`, `false`, or what is left of the condition."""
        condition = sp.S(condition)
        if condition in self.conditions:
            return sp.true
        if isinstance(condition, sp.Eq | sp.Ne):
            for own, verdict in (
                (condition.reversed, True),
                (~condition, False),
                (~condition.reversed, False),
            ):
                if own in self.conditions:
                    return sp.S(verdict)
        if isinstance(condition, sp.And | sp.Or | sp.Not | sp.ITE):
            return condition.func(*map(self.decide, condition.args))
        if isinstance(condition, ORDERS):
            gap, strict = self.resolved(condition.gts - condition.lts), is_strict(condition)
            if self.is_positive(gap, strict):
                return sp.true
            return sp.false if self.is_positive(-gap, not strict) else condition
        if isinstance(condition, sp.Eq | sp.Ne) and isinstance(condition.lhs, sp.Expr):
            gap = self.resolved(condition.lhs - condition.rhs)
            if self.is_positive(gap) or self.is_positive(-gap):
                return sp.S(isinstance(condition, sp.Ne))
            if is_zero(gap):
                return sp.S(isinstance(condition, sp.Eq))
        return condition

    def resolved(self, value: Any) -> Any:
        """With the branches, absolute values and extremes that the facts settle."""
        if not value.has(sp.Piecewise, sp.Abs, sp.sign, sp.Max, sp.Min) or isinstance(value, sp.Integral):
            return value
        if isinstance(value, sp.Piecewise):
            branches, facts = [], self
            for branch, test in value.args:
                if (test := facts.decide(test)) is not sp.false:
                    branches.append(((facts | [test]).resolved(branch), test))
                    if test is sp.true:
                        break
                    facts |= [sp.Not(test)]
            return sp.Piecewise(*branches)
        args = [self.resolved(each) for each in value.args]
        if isinstance(value, sp.Abs) and (sign := self.sign(args[0])):
            return sign * args[0]
        if isinstance(value, sp.sign) and (self.is_positive(args[0]) or self.is_positive(-args[0])):
            return sp.S(self.sign(args[0]))
        if isinstance(value, sp.Max | sp.Min):
            args = self.extremes(args, 1 if isinstance(value, sp.Max) else -1)
        return value.func(*args)

    def extremes(self, values: Iterable[Any], direction: int) -> list[Any]:
        """Those that may be the greatest, or with -1 the least."""
        kept: list[Any] = []
        for value in values:
            if not any(self.is_positive(direction * (other - value), False) for other in kept):
                kept = [other for other in kept if not self.is_positive(direction * (value - other), False)]
                kept.append(value)
        return kept


def is_zero(value: Any) -> bool:
    if value == 0 or not value.is_Add or sp.count_ops(value) > 4 * _LARGEST_FACTORED:
        return bool(value == 0)
    return bool(sp.expand(sp.together(value).as_numer_denom()[0], power_exp=False, log=False) == 0)


@functools.lru_cache(maxsize=16_384)
def _proves(facts: Facts, value: Any, strict: bool, depth: int) -> bool:
    if value.has(sp.oo, -sp.oo) and not value.has(sp.Piecewise, sp.Integral, sp.Sum):
        return bool(value.as_coeff_Add()[0] is sp.oo or value is sp.oo)
    if value.is_Add and value.has(sp.exp) and depth and _has_quotient(value):
        # SymPy would search long for the sign of a difference of quotients, and not find it.
        top, bottom = value.as_numer_denom()
        if _proves(facts, bottom, True, depth - 1):
            return _proves(facts, sp.expand_mul(top), strict, depth - 1)
    signed = value.xreplace(facts.stand_ins(value))
    if (known := signed.is_positive if strict else signed.is_nonnegative) is not None or not depth:
        return bool(known)
    if (rest := value.as_coeff_Mul()[1]).is_Mul or rest.is_Pow:
        return _by_factors(facts, value, strict, depth)
    is_nested = value.is_Add and any(each.has(sp.Add) for each in value.args)
    if is_nested and all(_proves(facts, each, False, depth) for each in value.args):
        return not strict or any(_proves(facts, each, True, depth) for each in value.args)
    terms = (opened := sp.expand_mul(value)).as_coefficients_dict()
    for term, number in terms.items():
        if isinstance(term, sp.Max | sp.Min):
            test = any if isinstance(term, sp.Max) == bool(number > 0) else all
            return test(_proves(facts, opened + number * (each - term), strict, depth) for each in term.args)
    for gap, is_open in facts._gaps:
        for term, number in sp.expand_mul(gap).as_coefficients_dict().items():
            if term != 1 and (times := terms.get(term, 0) / number) > 0:
                if _proves(facts, sp.expand_mul(value - times * gap), strict and not is_open, depth - 1):
                    return True
                break
    if depth < _DEEPEST_PROOF - 1 or sp.count_ops(value) > _LARGEST_FACTORED:
        return False
    return any(_proves(facts, each, strict, depth - 1) for each in _of_one_sign(facts, value))


def _has_quotient(value: Any) -> bool:
    return any(each.base.is_Add and each.exp == -1 for each in value.atoms(sp.Pow))


def _by_factors(facts: Facts, value: Any, strict: bool, depth: int) -> bool:
    sign = 1
    for factor in sp.Mul.make_args(value):
        base, exponent = factor.as_base_exp()
        if _proves(facts, base, strict, depth) or exponent.is_even and not strict:
            continue
        if not (exponent.is_Integer and _proves(facts, -base, strict, depth)):
            return False
        sign *= (-1) ** abs(int(exponent))
    return sign > 0


def _of_one_sign(facts: Facts, value: Any) -> list[Any]:
    """Other expressions with the sign of a sum or a logarithm."""
    number, rest = value.as_coeff_Mul()
    if isinstance(rest, sp.log):
        return [number * (rest.args[0] - 1)]
    if not value.is_Add:
        return []
    found = [product] if not (product := sp.factor_terms(sp.together(value))).is_Add else []
    for plus, minus in (value.args, value.args[::-1]) if len(value.args) == 2 else ():
        if value.has(sp.exp) and all(_proves(facts, each, True, 0) for each in (plus, -minus)):
            found.append(sp.expand_log(sp.log(plus) - sp.log(-minus), force=True))
        has_root = any(each.as_base_exp()[1] is sp.S.Half for each in sp.Mul.make_args(plus * minus))
        if has_root and all(_proves(facts, each, False, 1) for each in (plus, -minus)):
            found.append(plus**2 - minus**2)
    return found
