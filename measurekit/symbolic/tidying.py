"""Bring answers into a form fit for a handout, in bounded time."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import sympy as sp

from measurekit.symbolic.constants import LargeGamma
from measurekit.symbolic.facts import ORDERS, Facts, above, is_strict

_MOST_CALLS = 1_000_000
_LARGEST_FACTORED = 150
_LARGEST_CANCELLED = 12
_LONGEST_RISE = 16
_is_nested = ContextVar("is_nested", default=False)


class _Exhausted(BaseException):
    """Not an `Exception`, which SymPy would catch."""


def within_budget(work: Callable[[], Any]) -> Any:
    """The result, or None if SymPy gives up or takes too many steps. Unlike a timer, this suits threads."""
    left, before = _MOST_CALLS, sys.getprofile()

    def count(frame: Any, event: str, argument: Any) -> None:
        nonlocal left
        left -= 1
        # An exception in a generator or a finaliser may be swallowed, and Python then drops the hook.
        if left < 0 and event == "call" and frame.f_code.co_name == "__new__":
            raise _Exhausted

    sys.setprofile(count)
    try:
        return work()
    except (_Exhausted, Exception):
        return None
    finally:
        sys.setprofile(before if callable(before) else None)


def tidy(value: Any, facts: Facts) -> Any:
    value = facts.resolved(value)
    if isinstance(value, sp.Piecewise):
        *branches, (last, otherwise) = [
            (tidy(_pinned(each, test), facts | [test]), test) for each, test in value.args
        ]
        is_chained = isinstance(last, sp.Piecewise) and otherwise is sp.true
        return sp.Piecewise(*branches, *last.args if is_chained else [(last, otherwise)])
    cases = [each for each in value.args if each.has(sp.Piecewise)] if value.is_Mul else []
    if len(cases) == 1 and isinstance(cases[0], sp.Piecewise):
        rest = sp.Mul(*[each for each in value.args if each is not cases[0]])
        return tidy(
            sp.Piecewise(*[(_scaled(each, rest, facts), test) for each, test in cases[0].args]), facts
        )
    if value.is_Atom or value.has(sp.Piecewise, sp.Integral, sp.Sum):
        return value.func(*[tidy(each, facts) for each in value.args]) if value.is_Add else value
    there = facts.stand_ins(value)
    inner = Facts() | [each.xreplace(there) for each in facts.conditions]
    return _tidied(value.xreplace(there), inner).xreplace({new: old for old, new in there.items()})


def _scaled(value: Any, factor: Any, facts: Facts) -> Any:
    return value * (facts.sign(factor) or factor if value.is_infinite else factor)


def _pinned(value: Any, test: Any) -> Any:
    """A branch for one value of a symbol, with that value put in."""
    is_pin = isinstance(test, sp.Eq) and test.lhs.is_Symbol and test.rhs.is_number
    return value.subs(*test.args) if is_pin and not value.has(sp.Integral, sp.Sum) else value


def _tidied(value: Any, facts: Facts) -> Any:
    if not value.is_Add:
        product = _product(value, facts)
        if not product.is_Mul or sum(each.is_Add for each in product.args) != 1:
            return product
        (terms,) = [each for each in product.args if each.is_Add]
        spread = sp.Add(*[each * product / terms for each in terms.args])
        return spread if sp.count_ops(spread) < sp.count_ops(product) - 1 else product
    plain = sp.Add(*[_product(each, facts) for each in value.args])
    return _shortest(plain, lambda joined: _product(joined, facts))


def _are_unlike(terms: tuple[Any, ...]) -> bool:
    """Whether joining the terms is pointless: each is a plain product, or has an exponential of its own."""
    kinds = [frozenset(each.atoms(sp.exp)) for each in terms]
    has_sums = any(
        each.has(sp.Add) or any(f.is_Pow and f.exp.is_negative for f in sp.Mul.make_args(each))
        for each in terms
    )
    is_own = all(kinds) and len(frozenset().union(*kinds)) == sum(map(len, kinds))
    return (
        is_own or len(terms) == 2 and not has_sums and terms[0].free_symbols.isdisjoint(terms[1].free_symbols)
    )


def _shortest(value: Any, finish: Callable[[Any], Any] = lambda value: value) -> Any:
    if (
        not value.is_Add
        or _are_unlike(value.args)
        or not 3 <= (size := sp.count_ops(value)) <= _LARGEST_FACTORED
    ):
        return value
    top, bottom = sp.together(value).as_numer_denom()
    opened = sp.expand_mul(sp.expand_multinomial(top)) if top.is_polynomial() else sp.expand_mul(top)
    joined = sp.factor(opened) if opened.is_polynomial() and size < 60 else sp.factor_terms(opened)
    candidates = [joined / bottom, sp.factor_terms(top) / bottom]
    if bottom.free_symbols and size > 15 and opened.is_polynomial() and bottom.is_polynomial():
        candidates.append(_by_linear_terms(opened, bottom))
    return min([value, *[each if each.is_Add else finish(each) for each in candidates]], key=sp.count_ops)


def _by_linear_terms(top: Any, bottom: Any) -> Any:
    """A quotient with a term for each symbol that enters linearly, as a prior's rate does."""
    terms = []
    for symbol in sorted(top.free_symbols - bottom.free_symbols, key=str):
        if sp.degree(top, symbol) == 1:
            terms.append(symbol * sp.factor(top.coeff(symbol) / bottom))
            top = top.coeff(symbol, 0)
    return sp.Add(*terms, sp.factor(top / bottom))


def powers_of(value: Any, facts: Facts, simplify: Callable[[Any], Any] = _shortest) -> dict[Any, Any]:
    """The exponent of each base in a product. Quotients and powers of positive bases are opened."""
    powers: dict[Any, Any] = {}
    pending = [(value, sp.S.One, True)]
    while pending:
        factor, outer, is_new = pending.pop()
        base, exponent = factor.as_base_exp()
        if factor.is_Mul:
            signs = [1 if outer.is_Integer else facts.sign(each) for each in factor.args]
            if signs.count(None) <= 1:
                # The base of a fractional power is positive, which fixes the one sign left.
                last = sp.prod(each for each in signs if each)
                opened = [(s or last) * each for s, each in zip(signs, factor.args, strict=True)]
                if factor not in opened:
                    pending += [(each, outer, is_new) for each in opened]
                    continue
        elif exponent != 1 and (outer.is_Integer or base is sp.E or facts.sign(base) == 1):
            pending.append((base, outer * exponent, is_new))
            continue
        elif factor.is_Add and is_new and (other := simplify(factor)) != factor:
            pending.append((other, outer, False))
            continue
        powers[factor] = powers.get(factor, 0) + outer
    return powers


def _sum(value: Any, facts: Facts) -> Any:
    plain = value if value.is_polynomial() else sp.Add(*[_product(each, facts) for each in value.args])
    content, rest = (short := _shortest(plain)).primitive()
    return short if content == 1 else sp.Mul(content, rest, evaluate=False)


def _is_backwards(total: Any, facts: Facts) -> bool:
    sign = facts.sign(total)
    return sign == -1 or sign is None and all(each.as_coeff_Mul()[0] < 0 for each in total.args)


def _product(value: Any, facts: Facts) -> Any:
    """Where sums meet in it, their factors may cancel."""
    powers = powers_of(_with_gammas_cancelled(value), facts, lambda base: _sum(base, facts))
    plain = _multiplied(powers, facts)
    if sum(base.is_Add and _is_small_ratio(base) for base in powers) < 2:
        return plain
    factored = powers_of(plain, facts, lambda base: sp.factor(base) if _is_small_ratio(base) else base)
    return min(plain, _multiplied(factored, facts), key=sp.count_ops) if factored != powers else plain


def _is_small_ratio(value: Any) -> bool:
    are_low = all(each.exp.is_Integer and abs(each.exp) < 5 for each in value.atoms(sp.Pow))
    return are_low and not value.has(sp.exp) and sp.count_ops(value) < _LARGEST_CANCELLED


def _multiplied(powers: dict[Any, Any], facts: Facts) -> Any:
    factors = []
    for base, exponent in powers.items():
        if isinstance(base, sp.Function) and not isinstance(base, sp.Piecewise):
            base = base.func(*map(_shortest, base.args))
        elif base.is_Add and exponent.is_Integer and _is_backwards(base, facts):
            base = -base
            factors.append(sp.S.NegativeOne**exponent)
        factors.append(base ** _exponent(sp.S(exponent)))
    return sp.Mul(*factors)


def _exponent(value: Any) -> Any:
    if not any(each.is_Add or each.is_Pow and each.exp == -1 for each in sp.Mul.make_args(value)):
        return value
    opened = _shortest(sp.expand_mul(value))
    if any(each.base.is_Add and each.base.has(sp.Pow) for each in opened.atoms(sp.Pow) if each.exp == -1):
        opened = sp.factor_terms(sp.together(opened))
    return min(value, opened, key=sp.count_ops)


def _with_gammas_cancelled(value: Any) -> Any:
    """Gamma functions whose arguments differ by a whole number are spelt in the least of them."""
    groups: dict[Any, list[tuple[Any, Any]]] = {}
    for each in value.atoms(sp.gamma, LargeGamma):
        offset, rest = sp.expand_mul(each.args[0]).as_coeff_Add()
        groups.setdefault((rest, offset % 1), []).append((offset, each))
    spelt = {}
    for (rest, _), group in groups.items():
        least = -sp.oo
        for offset, each in sorted(group, key=lambda each: each[0]):
            least = least if offset - least <= _LONGEST_RISE else offset
            rising = [rest + least + i for i in range(int(offset - least))]
            spelt[each] = LargeGamma(rest + least) * sp.Mul(*rising)
    return value.xreplace(spelt)


def _is_count(argument: Any) -> bool:
    return bool(argument.is_integer and argument.as_coeff_Add()[0] > 0)


def _plainly(order: Any) -> Any:
    """`a - b > 0` as `a > b`."""
    terms = sp.Add.make_args(order.gts - order.lts)
    minus = sp.Add(*[each for each in terms if each.as_coeff_Mul()[0] < 0])
    return above(sp.Add(*terms) - minus, -minus, is_strict(order)) if len(terms) > 1 else order


@contextlib.contextmanager
def nested() -> Iterator[None]:
    """Answers given inside a user's function keep their dummies, which the caller has yet to integrate."""
    token = _is_nested.set(True)
    try:
        yield
    finally:
        _is_nested.reset(token)


def named(value: Any, taken: frozenset[Any] = frozenset()) -> Any:
    """As it is shown: with factorials, and ordinary symbols for dummies, primed where the name is in use."""
    if _is_nested.get():
        return value
    spelt = {
        each: sp.factorial(each.args[0] - 1) for each in value.atoms(sp.gamma) if _is_count(each.args[0])
    }
    value = value.xreplace(spelt)
    value = value.xreplace({each: _plainly(each) for each in value.atoms(*ORDERS) if 0 in each.args})
    dummies = sorted(value.atoms(sp.Dummy), key=lambda each: each.dummy_index)
    used = {each.name for each in value.atoms(sp.Symbol) | taken if not isinstance(each, sp.Dummy)}
    symbols = {}
    for each in dummies:
        name = each.name
        while name in used:
            name += "'"
        used.add(name)
        symbols[each] = sp.Symbol(name, **each.assumptions0)
    return value.xreplace(symbols)


def log_of(value: Any, facts: Facts) -> Any:
    """The logarithm of a density, as a sum."""
    if isinstance(value, sp.Piecewise):
        return sp.Piecewise(*[(log_of(each, facts | [test]), test) for each, test in value.args])
    if value == 0:
        return -sp.oo
    if value.has(sp.Piecewise) and value.is_Add:
        return sp.Piecewise((sp.log(value), value > 0), (-sp.oo, True))
    powers = powers_of(value, facts)
    opened = {
        base: power for base, power in powers.items() if not power.is_Integer or _is_positive(base, facts)
    }
    rest = sp.Mul(*[base**power for base, power in powers.items() if base not in opened])
    return sp.Add(sp.log(rest), *[power * sp.log(base) for base, power in opened.items()])


def _is_positive(factor: Any, facts: Facts) -> bool:
    """A factorial in a density is positive wherever that formula holds."""
    return isinstance(factor, sp.gamma | sp.factorial) or facts.sign(factor) == 1
