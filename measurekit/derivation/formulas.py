"""Traced expressions as formulas to read. One that is large, or has no SymPy form, is None."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import sympy as sp

from measurekit.derivation.steps import Line, code
from measurekit.derivation.typesetting import AT_MOST, EQUALS, GAP, LESS, Code
from measurekit.errors import MeasureError
from measurekit.expr import (
    Expr,
    Value,
    Variable,
    assembled,
    expand_stable,
    is_traced,
    lift,
    rewrite,
    show,
    walk,
)
from measurekit.expr.rewrite import rebuild
from measurekit.pieces.weight import Weight
from measurekit.symbolic.facts import Facts
from measurekit.symbolic.laws import as_answer
from measurekit.symbolic.tidying import tidy
from measurekit.symbolic.translation import Names, to_sympy
from measurekit.symbolic.vocabulary import exp_of

_MOST_NODES = 250
_MOST_ENTRIES = 12
_MOST_OPERATIONS = 70
_LARGEST_EXACT = 1000


def symbol(name: str, lo: Any = -np.inf) -> Any:
    name = name.replace("[", "_").replace(", ", "_").removesuffix("]")
    return (
        sp.Symbol(name, positive=True)
        if not is_traced(lo) and np.all(lo >= 0)
        else sp.Symbol(name, real=True)
    )


def free_letter(wanted: str, taken: Iterable[str]) -> str:
    """`wanted`, unless the user has given that name to something else."""
    used = set(taken)
    return next(each for each in (wanted, "z", wanted + "'") if each not in used)


def names_for(variables: Iterable[Variable]) -> dict[Any, Any]:
    names: dict[Any, Any] = {}
    taken: set[str] = set()
    for each in variables:
        name = each.name
        while name in taken:
            name += "'"
        taken.add(name)
        names[each] = symbol(name, each.lo)
        if each.integer and each.lo == 0:  # a density may leave out 0, but a count has mass there
            names[each] = sp.Symbol(names[each].name, nonnegative=True)
    return names


def _decimal(value: Any) -> Any:
    """Data read better as decimals, and a large exact power would take long to work out."""
    long = [each for each in value.atoms(sp.Rational) if each.q > 4 or abs(each.p) > _LARGEST_EXACT]
    return value.xreplace({each: each.evalf() for each in long})


def _is_small(value: Value) -> bool:
    """Also when spelt as a tree, in which shared parts repeat."""
    sizes: dict[Any, int] = {}
    for node in walk(lift(value)):
        sizes[node] = 1 + sum(sizes[arg] for arg in node.args)
        if sizes[node] > _MOST_NODES or node.size > _MOST_ENTRIES:
            return False
    return True


def _without_large_numbers(value: Value) -> tuple[Value, dict[Any, Any]]:
    """With variables that stand for them as decimals. SymPy would work out a large factorial exactly."""
    value = expand_stable(lift(value))
    large: dict[Any, Any] = {}

    def stand_in(entry: float) -> Value:
        if not _LARGEST_EXACT < abs(entry) < np.inf:
            return entry
        large[variable := Variable("large")] = sp.Float(entry)
        return variable

    def rule(node: Expr, args: list[Value]) -> Value | None:
        if not any(not is_traced(arg) and np.any(np.abs(arg) > _LARGEST_EXACT) for arg in args):
            return None
        spelt = [x if is_traced(x) else assembled([*map(stand_in, np.ravel(x))], np.shape(x)) for x in args]
        return rebuild(node, spelt)

    return rewrite(value, rule), large


def formula(value: Value, names: Names) -> Any:
    if not _is_small(value):
        return None
    try:
        value, large = _without_large_numbers(value)
        found = as_answer(to_sympy(value, {**names, **large}))
    except (MeasureError, TypeError):  # SymPy refuses to compare what it cannot show to be real
        return None
    return brief(_decimal(found)) if isinstance(found, sp.Basic) else None


def tidied(value: Any) -> Any:
    value = value.replace(lambda x: x.is_Pow and x.base.func is sp.sign and x.exp.is_even, lambda _: sp.S.One)
    return _decimal(min(tidy(value, Facts()), value, key=sp.count_ops))


def brief(value: Any) -> Any:
    return value if sp.count_ops(value) <= _MOST_OPERATIONS and not value.has(sp.nan, sp.zoo) else None


def exponential(logs: Iterable[Value], names: Names, up_to_a_constant: bool = False) -> Any:
    terms = []
    for each in logs:
        if (term := formula(each, names)) is None:
            return None
        terms.append(term)
    if brief(log := sp.Add(*terms)) is None:
        return None
    if not up_to_a_constant:
        return brief(_decimal(sp.powsimp(exp_of(log), combine="exp")))
    log = sp.Add(*[each for each in sp.Add.make_args(sp.expand_mul(log, deep=False)) if each.free_symbols])
    value = sp.powsimp(exp_of(log), combine="exp")
    return brief(_decimal(sp.Mul(*[each for each in sp.Mul.make_args(value) if each.free_symbols])))


def spelt(value: Any, names: Names) -> Any:
    """As a formula where it has one, and otherwise as shortened Python."""
    if not is_traced(value) and np.asarray(value).dtype.kind not in "biuf":
        return code(show(value))
    if not is_traced(value) and not np.ndim(value):
        return number(value)
    found = formula(value, names)
    return code(show(value)) if found is None else found


def number(value: Any) -> Any:
    return sp.Integer(int(value)) if abs(value) < 1e10 and value == int(value) else sp.Float(float(value))


def amount(weight: Weight) -> Any:
    """In logs where it would leave the floats."""
    if np.isfinite(weight.log) and abs(weight.log) > 600:
        return sp.exp(number(weight.log), evaluate=False)
    return number(weight.value)


def interval(x: Any, lo: Any, hi: Any, is_whole: bool = False) -> Line:
    """Empty where there is no bound."""
    sign = AT_MOST if is_whole else LESS
    if lo == hi:
        return [x, EQUALS, lo]
    before, after = [lo, sign] * (lo != -sp.oo), [sign, hi] * (hi != sp.oo)
    return [*before, x, *after] if before or after else []


def inverse_line(x: Any, y: Any, inverse: Any, jacobian: Any) -> Line:
    slope = sp.Abs(sp.Derivative(x, y, evaluate=False), evaluate=False)
    return [x, EQUALS, inverse, *([] if jacobian is None else [GAP, slope, EQUALS, jacobian])]


def family(law: Any, arguments: dict[str, Any]) -> Line:
    """As it is spelt in Python, with formulas for its arguments."""
    line: list[Any] = [Code(f"{law.__name__}(")]
    for place, name in enumerate(each for each in arguments if each not in law.replacements):
        if lead := ", " * bool(place) + f"{name}=" * (name in law.keywords):
            line.append(Code(lead))
        line.append(arguments[name])
    return [*line, Code(")")]
