"""One piece of a symbolic measure, and what can be done to it without integrating."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from measurekit.errors import UnsupportedError
from measurekit.symbolic.facts import ORDERS, Facts, above, is_strict
from measurekit.symbolic.laws import Law
from measurekit.symbolic.solving import disjoint, roots

POINT = None
"""The name of the output of a measure that is no `Joint`."""

MOST_PARTS = 512
_SWITCHES = (sp.Piecewise, sp.Abs, sp.sign, sp.Max, sp.Min, sp.floor)


def replaced(value: Any, replacements: Mapping[Any, Any]) -> Any:
    """Labels pass through."""
    return (
        sp.S(value.xreplace({k: x for k, x in replacements.items() if k != x}))
        if isinstance(value, sp.Basic)
        else value
    )


def _condition_with(condition: Any, replacements: Mapping[Any, Any]) -> Any:
    """An order on a sum is left for `Facts.decide`, which would go over it again."""
    if isinstance(condition, ORDERS):
        larger, smaller = (replaced(each, replacements) for each in (condition.gts, condition.lts))
        if any(each.has(sp.exp) and each.has(sp.Add) for each in (larger, smaller)):
            return above(larger, smaller, is_strict(condition))
    return replaced(condition, replacements)


@dataclass(frozen=True)
class Part:
    """The image under `outputs` of a density over `variables`, where the `conditions` hold.

    The density is `density` times that of each variable's law in `laws`. A whole-number variable is counted.
    """

    density: Any = sp.S.One
    variables: tuple[Any, ...] = ()
    conditions: tuple[Any, ...] = ()
    outputs: Mapping[Any, Any] = field(default_factory=dict)
    laws: Mapping[Any, Law] = field(default_factory=dict)
    dimension: int = 0
    """How many of the values that it has been pinned to are explained by a density."""

    def __mul__(self, other: Part) -> Part:
        return Part(
            self.density * other.density,
            self.variables + other.variables,
            self.conditions + other.conditions,
            {**self.outputs, **other.outputs},
            {**self.laws, **other.laws},
            self.dimension + other.dimension,
        )

    def times(self, factor: Any = 1, where: Iterable[Any] = ()) -> Part:
        return replace(self, density=self.density * factor, conditions=(*self.conditions, *where))

    def with_outputs(self, outputs: Mapping[Any, Any]) -> Part:
        return replace(self, outputs=outputs)

    def replaced(self, replacements: dict[Any, Any]) -> Part:
        return replace(
            self,
            density=replaced(self.density, replacements),
            variables=tuple(replacements.get(each, each) for each in self.variables),
            conditions=tuple(_condition_with(each, replacements) for each in self.conditions),
            outputs={name: replaced(value, replacements) for name, value in self.outputs.items()},
            laws={replacements.get(v, v): law.replaced(replacements) for v, law in self.laws.items()},
        )

    def refreshed(self) -> Part:
        """An independent copy."""
        return self.replaced({each: sp.Dummy(each.name, **each.assumptions0) for each in self.variables})

    def opened(self, variables: Iterable[Any] | None = None) -> Part:
        """With the laws of these variables multiplied into the density."""
        chosen = [each for each in (self.laws if variables is None else variables) if each in self.laws]
        density = sp.Mul(self.density, *[self.laws[each].density(each) for each in chosen])
        return replace(
            self, density=density, laws={v: law for v, law in self.laws.items() if v not in chosen}
        )

    def without(self, v: Any) -> Part:
        return replace(self, variables=tuple(each for each in self.variables if each != v))

    def at(self, v: Any, value: Any) -> Part:
        """With `v` no longer free. What its symbol assumed becomes a condition."""
        assumed = [sp.Ge(value, 0)] if v.is_nonnegative else []
        assumed += [sp.Eq(sp.floor(value), value)] if v.is_integer else []
        rest = replace(self.without(v), laws={k: law for k, law in self.laws.items() if k != v})
        own = self.laws[v].density(value) if v in self.laws else 1
        return rest.replaced({v: value}).times(own, where=assumed)

    def has(self, symbol: Any) -> bool:
        values = self.density, *self.conditions, *self.outputs.values()
        in_laws = any(law.has(symbol) for law in self.laws.values())
        return in_laws or any(isinstance(each, sp.Basic) and each.has(symbol) for each in values)

    def own(self, value: Any) -> list[Any]:
        used = value.free_symbols if isinstance(value, sp.Basic) else set()
        return [each for each in self.variables if each in used]

    def is_spread(self, value: Any) -> bool:
        return any(not each.is_integer for each in self.own(value))

    def known(self, facts: Facts) -> Facts:
        """What holds almost everywhere on it."""
        return facts | [
            sp.Gt(each.gts, each.lts) if self._is_loose(each) else each for each in self.conditions
        ]

    def _is_loose(self, condition: Any) -> bool:
        return isinstance(condition, ORDERS) and not is_strict(condition) and self.is_spread(condition)


def variable(name: str, lo: Any = -sp.oo, integer: bool = False) -> Any:
    """A fresh variable whose symbol carries its sign, which lets SymPy simplify powers and logarithms."""
    sign = "real" if not sp.S(lo).is_nonnegative else "nonnegative" if integer else "positive"
    return sp.Dummy(name, **{sign: True}, **({"integer": True} if integer else {}))


def between(v: Any, lo: Any, hi: Any) -> tuple[Any, ...]:
    return tuple(
        each for each in (lo is -sp.oo or v >= lo, hi is sp.oo or v <= hi) if each not in (True, sp.true)
    )


def capped(parts: Iterable[Part]) -> list[Part]:
    found = []
    for each in parts:
        found.append(each)
        if len(found) > MOST_PARTS:
            raise UnsupportedError(f"The symbolic answer has more than {MOST_PARTS} cases. Ask with numbers.")
    return found


def _switch(part: Part) -> Any:
    """An innermost branch point that moves with a variable."""
    for value in (part.density, *part.conditions, *part.outputs.values()):
        if isinstance(value, sp.Basic) and value.has(*_SWITCHES) and not value.has(sp.Integral, sp.Sum):
            for node in sp.postorder_traversal(value):
                if isinstance(node, _SWITCHES):
                    moving = [test for _, test in node.args] if isinstance(node, sp.Piecewise) else node.args
                    if any(
                        part.is_spread(each) or part.own(each) and node.func is not sp.floor
                        for each in moving
                    ):
                        return node
    return None


def _branches(part: Part, node: Any) -> list[Part]:
    if isinstance(node, sp.floor):
        k = variable("k", integer=True)
        counted = (Part(variables=(k,)) * part).replaced({node: k})
        return [counted.times(where=[k <= node.args[0], node.args[0] < k + 1])]
    first = node.args[0]
    if isinstance(node, sp.Piecewise):
        choices = [
            (first[0], first[1]),
            (sp.Piecewise(*node.args[1:]) if node.args[1:] else sp.nan, ~first[1]),
        ]
    elif isinstance(node, sp.Abs):
        choices = [(first, first >= 0), (-first, first < 0)]
    elif isinstance(node, sp.sign):
        choices = [(sp.S.One, first > 0), (sp.S.NegativeOne, first < 0), (sp.S.Zero, sp.Eq(first, 0))]
    else:
        rest = node.func(*node.args[1:])
        wins = first >= rest if isinstance(node, sp.Max) else first <= rest
        choices = [(first, wins), (rest, ~wins)]
    return [part.replaced({node: value}).times(where=[test]) for value, test in choices]


def smooth(part: Part, facts: Facts) -> list[Part]:
    """Cut at its branch points, with plain comparisons for conditions, and without impossible cases."""
    done: list[Part] = []
    pending = [part]
    while pending:
        part = pending.pop()
        if len(pending) + len(done) > MOST_PARTS:
            capped(pending + done)
        if part.density == 0:
            continue
        compound = next((each for each in part.conditions if not each.is_Relational), None)
        if compound is not None:
            rest = replace(part, conditions=tuple(each for each in part.conditions if each is not compound))
            pending += [rest.times(where=case) for case in reversed(disjoint(compound))]
        elif (node := _switch(part)) is not None:
            pending += reversed(_branches(part, node))
        elif (equal := _counted_equality(part)) is not None:
            orders = [equal.lhs <= equal.rhs, equal.lhs >= equal.rhs]
            rest = replace(part, conditions=tuple(each for each in part.conditions if each is not equal))
            ways = [orders] if isinstance(equal, sp.Eq) else [[~each] for each in orders]
            pending += [rest.times(where=way) for way in ways]
        elif (kept := _decided(part, facts)) is not None:
            done.append(kept)
    return done


def _counted_equality(part: Part) -> Any:
    equalities = [
        each for each in part.conditions if isinstance(each, sp.Eq | sp.Ne) and not each.has(sp.floor)
    ]
    return next((each for each in equalities if part.own(each) and not part.is_spread(each)), None)


def _decided(part: Part, facts: Facts) -> Part | None:
    kept: list[Any] = []
    for condition in part.conditions:
        if isinstance(condition, sp.Eq | sp.Ne) and part.is_spread(condition.lhs - condition.rhs):
            condition = sp.S(isinstance(condition, sp.Ne))
        left = replace(part, conditions=tuple(kept)).known(facts).decide(condition)
        if left is sp.false:
            return None
        kept += [] if left is sp.true else [left]
    return replace(part, conditions=tuple(kept))


def pinned(part: Part, name: Any, target: Any, facts: Facts) -> list[Part]:
    """The ways in which a scalar output of a smooth part can equal `target`, each with its Jacobian."""
    value = part.outputs[name]
    before, part = part, part.with_outputs({**part.outputs, name: target})
    if not (isinstance(value, sp.Basic) and isinstance(target, sp.Basic)):
        return [part] if value == target else []
    own = part.own(value)
    spread = [each for each in own if not each.is_integer]
    is_free = target.is_Symbol and target.is_real and not before.has(target) and not facts.has(target)
    t = target if is_free and not target.is_integer else sp.Dummy("t", real=True)
    for v in reversed(spread or own):
        found = [(t, [])] if value == v else roots(value, t, v, part.known(facts))
        if found is not None:
            ways = [_at_root(part, v, t, target, *each) for each in found]
            return [each for way in ways for each in smooth(way, facts)]
    if spread:
        return [replace(part.times(sp.DiracDelta(value - target)), dimension=part.dimension + 1)]
    return smooth(part.times(where=[sp.Eq(value, target)]), facts)


def _at_root(part: Part, v: Any, t: Any, target: Any, root: Any, conditions: list[Any]) -> Part:
    placed = part.times(where=[replaced(each, {t: target}) for each in conditions])
    placed = placed.at(v, replaced(root, {t: target}))
    if v.is_integer:
        return placed
    return replace(placed.times(_size(replaced(_slope(root, t), {t: target}))), dimension=part.dimension + 1)


def _slope(root: Any, t: Any) -> Any:
    top, bottom = sp.fraction(root)
    if not bottom.has(t):
        return sp.together(slope) if (slope := root.diff(t)).is_Add else slope
    return sp.expand_mul(top.diff(t) * bottom - top * bottom.diff(t)) / bottom**2


def _size(value: Any) -> Any:
    number, rest = value.as_coeff_Mul()
    return abs(number) * rest if rest.is_nonnegative else sp.Abs(value)


def merged(parts: Iterable[Part]) -> list[Part]:
    """Parts that differ in density alone are added."""
    groups: dict[Any, list[Part]] = {}
    for each in parts:
        key = (
            each.variables,
            frozenset(each.conditions),
            (*each.outputs.items(),),
            (*each.laws.items(),),
            each.dimension,
        )
        groups.setdefault(key, []).append(each)
    return [
        functools.reduce(lambda a, b: replace(a, density=sp.factor_terms(a.density + b.density)), group)
        for group in groups.values()
    ]
