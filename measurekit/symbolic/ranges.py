"""The intervals over which a variable of a part runs."""

from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from measurekit.symbolic.facts import Facts, is_strict
from measurekit.symbolic.parts import Part, capped, smooth
from measurekit.symbolic.solving import bound, solved


@dataclass(frozen=True)
class Range:
    """A case in which a variable runs from `lo` to `hi`. The part no longer has conditions on it."""

    part: Part
    lo: Any
    hi: Any
    unsolved: tuple[Any, ...] = ()


def ranges(part: Part, v: Any, facts: Facts) -> list[Range]:
    rest = replace(part, conditions=tuple(each for each in part.conditions if not each.has(v)))
    own = sorted((each for each in part.conditions if each.has(v)), key=lambda each: bound(each, v) is None)
    cases = [rest]
    for condition in own:
        ways = [case.times(where=way) for case in cases for way in solved(condition, v, case.known(facts))]
        cases = capped(each for way in ways for each in smooth(way, facts))
    return [each for case in cases for each in _ends(case, v, facts)]


def _ends(part: Part, v: Any, facts: Facts) -> list[Range]:
    rest = replace(part, conditions=tuple(each for each in part.conditions if not each.has(v)))
    known, unsolved = rest.known(facts), []
    found: dict[int, list[Any]] = {1: [sp.S.Zero] * bool(v.is_nonnegative), -1: []}
    for condition in part.conditions:
        if (limit := bound(condition, v)) is not None:
            side, end = limit
            if v.is_integer:
                end = side * (sp.floor(side * end) + 1 if is_strict(condition) else sp.ceiling(side * end))
            found[side].append(end)
        elif condition.has(v):
            unsolved.append(condition)
    lo, hi = (
        (sp.Max if side > 0 else sp.Min)(*known.extremes(found[side], side) or [-side * sp.oo])
        for side in (1, -1)
    )
    is_occupied = sp.true if lo is -sp.oo or hi is sp.oo else lo <= hi if v.is_integer else lo < hi
    tagged = rest.times(where=[is_occupied]).with_outputs({**rest.outputs, Range: sp.Tuple(lo, hi)})
    return [
        Range(
            each.with_outputs({k: x for k, x in each.outputs.items() if k is not Range}),
            each.outputs[Range][0],
            each.outputs[Range][1],
            tuple(unsolved),
        )
        for each in smooth(tagged, facts)
    ]


def is_possible(part: Part, facts: Facts) -> bool:
    """False only where its conditions are known to leave it no mass."""
    if not part.variables:
        return True
    bare = Part(variables=part.variables, conditions=part.conditions)
    v = part.variables[-1]
    return any(is_possible(each.part.without(v), facts) for each in ranges(bare, v, facts))
