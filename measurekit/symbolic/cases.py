"""Sums and nests of `Piecewise` as one list of cases, in the order of the query point."""

import itertools
from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from measurekit.symbolic.facts import ORDERS, Facts, is_strict, is_zero
from measurekit.symbolic.tidying import tidy

_MOST_CASES = 12
_BOUND = (sp.Integral, sp.Sum, sp.Limit)


class _TooManyError(Exception):
    pass


def by_cases(value: Any, x: Any, facts: Facts) -> Any:
    """Left as it is where it is one list already, or the list would be long."""
    if not isinstance(x, sp.Expr) or not x.free_symbols:
        return value
    value = _with_floors(value)
    inner = [each.expr for each in value.args] if isinstance(value, sp.Piecewise) else [value]
    if not any(_tests(each, x) for each in inner):
        return value
    try:
        return sp.Piecewise(*_joined(_cases(_without_extremes(value, x), x, facts, _MOST_CASES), x, facts))
    except (_TooManyError, TypeError):  # SymPy refuses a comparison at a point where it has a pole.
        return value


def _joined(cases: list[tuple[Any, Any]], x: Any, facts: Facts) -> list[tuple[Any, Any]]:
    """Without the cases for a single point at which the next formula is right too."""
    kept = cases[:1]
    for (value, test), (after, then) in itertools.pairwise(cases[1:]):
        is_point = isinstance(test, sp.Le) and test.lhs == x and kept[-1][1] == sp.Lt(*test.args)
        at = {x: test.rhs} if is_point and x.is_Symbol else None
        if not (at and facts.decide(then.subs(at)) is sp.true and is_zero((value - after).subs(at))):
            kept.append((value, test))
    return kept + cases[1:][-1:]


def _without_extremes(value: Any, x: Any) -> Any:
    """With comparisons and cases for each minimum and maximum of `x`, outside integrals."""
    if isinstance(value, _BOUND) or not (value.has(sp.Min, sp.Max) and value.has(*x.free_symbols)):
        return value
    if isinstance(value, ORDERS):
        for side, demanding in ((value.gts, sp.Min), (value.lts, sp.Max)):
            if isinstance(side, sp.Min | sp.Max):
                each = [_without_extremes(value.xreplace({side: arg}), x) for arg in side.args]
                return (sp.And if isinstance(side, demanding) else sp.Or)(*each)
    args = [_without_extremes(each, x) for each in value.args]
    if isinstance(value, sp.Min | sp.Max):
        first, rest = args[0], _without_extremes(value.func(*args[1:]), x)
        return sp.Piecewise((first, first <= rest if value.func is sp.Min else first >= rest), (rest, True))
    return value.func(*args)


def _with_floors(value: Any) -> Any:
    """`-ceiling(-x)` as `floor(x)`, and `floor(x) >= n` as `x >= n`."""
    if not value.has(sp.floor, sp.ceiling):
        return value
    value = value.replace(
        sp.ceiling, lambda u: -sp.floor(-u) if u.could_extract_minus_sign() else sp.ceiling(u)
    )
    return value.xreplace({each: _unfloored(each) for each in value.atoms(*ORDERS)})


def _unfloored(order: Any) -> Any:
    gap = order.gts - order.lts - int(is_strict(order))
    for floor in gap.atoms(sp.floor):
        for sign in (1, -1):
            if not (rest := gap - sign * floor).has(floor) and rest.is_integer:
                return floor.args[0] >= -rest if sign > 0 else floor.args[0] < rest + 1
    return order


def _tests(value: Any, x: Any) -> set[Any]:
    """The innermost comparisons on which the value's formula turns."""
    if isinstance(value, _BOUND):
        return set()
    found = {test for each in value.args for test in _tests(each, x)}
    if isinstance(value, sp.Min | sp.Max) and value.has(*x.free_symbols):
        return found or {value.args[0] < value.args[1]}
    return found or ({value} if isinstance(value, Relational) else set())


def _cases(value: Any, x: Any, facts: Facts, most: int) -> list[tuple[Any, Any]]:
    value = _with_floors(facts.resolved(value))
    tests = [each for each in _tests(value, x) if facts.decide(each) not in (sp.true, sp.false)]
    if not tests:
        return [(tidy(value, facts), sp.true)]
    if most < 2:
        raise _TooManyError
    test = _from_below(min(tests, key=lambda each: (sp.count_ops(each), each.is_Equality, str(each))), x)
    first = _cases(value.subs(_pins(test)), x, facts | [test], most - 1)
    rest = _cases(value, x, facts | [~test], most - len(first))
    return [(each, own if _implies(own, test, facts) else own & test) for each, own in first] + rest


def _pins(condition: Any) -> list[tuple[Any, Any]]:
    """The symbols that it sets equal to something else."""
    equal = [each for each in sp.And.make_args(condition) if isinstance(each, sp.Eq)]
    return [each.args for each in equal if each.lhs.is_Symbol and not each.rhs.has(each.lhs)]


def _implies(first: Any, second: Any, facts: Facts) -> bool:
    return (facts | [first]).decide(second.subs(_pins(first))) is sp.true


def _from_below(test: Any, x: Any) -> Any:
    """The test or its opposite, so that low values of `x` come first."""
    if isinstance(test, sp.Eq | sp.Ne):
        return sp.Eq(*test.args[:: -1 if test.rhs == x else 1])
    order = ~test if test.gts.has(*x.free_symbols) and not test.lts.has(*x.free_symbols) else test
    return (sp.Lt if is_strict(order) else sp.Le)(order.lts, order.gts)
