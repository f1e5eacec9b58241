"""Turn many scalar steps of one kind into one step on a vector.

A chart spells a vector of parameters entry by entry, which costs a NumPy call for each entry at each step.
"""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from measurekit.expr import primitives as p
from measurekit.expr import structure
from measurekit.expr.node import CONSTANT, Expr, Value, Variable, lift, topological
from measurekit.expr.rewrite import rebuild

_FEWEST = 8
_SIGNS = {p.ADD: (1.0, 1.0), p.SUBTRACT: (1.0, -1.0)}


def packed(value: Expr, variables: Sequence[Variable]) -> tuple[Expr, Variable]:
    """The same value, of one vector that holds the scalar `variables`."""
    vector = Variable("point", (len(variables),))
    places = _Places({each: (vector, i) for i, each in enumerate(variables)})
    sums = _long_sums(value)
    for group in _groups(value, sums):
        first = group[0]
        if first in sums:
            signs, terms = zip(*sums[first], strict=True)
            places.whole[first] = np.sum(np.array(signs) * places.vector(terms))
        elif first.op is structure.JOIN and not any(arg.shape for arg in first.args):
            places.whole[first] = places.vector(first.args)
        elif first.op is structure.GATHER and not first.shape:
            places.entries[first] = lift(places.value(first.args[0])), int(first.attr)
        elif len(group) < _FEWEST:
            places.whole.update({each: rebuild(each, list(map(places.value, each.args))) for each in group})
        else:
            columns = zip(*[each.args for each in group], strict=True)
            result = Expr.apply(first.op, *[places.operand(column) for column in columns])
            places.entries.update({each: (lift(result), i) for i, each in enumerate(group)})
    return lift(places.value(value)), vector


class _Places:
    """What became of each node: an entry of a vector, or a value of its own."""

    def __init__(self, entries: dict[Expr, tuple[Expr, int]]) -> None:
        self.entries = entries
        self.whole: dict[Expr, Value] = {}

    def value(self, old: Expr) -> Value:
        if old in self.entries:
            source, place = self.entries[old]
            return structure.gather(source, np.asarray(place))
        return self.whole.get(old, old)

    def operand(self, olds: Sequence[Expr]) -> Value:
        return self.value(olds[0]) if all(each is olds[0] for each in olds) else self.vector(olds)

    def vector(self, olds: Sequence[Expr]) -> Value:
        found = [self.entries.get(each) or (lift(self.value(each)), 0) for each in olds]
        sources = list(dict.fromkeys(source for source, _ in found))
        starts = dict(zip(sources, np.cumsum([0, *[each.size for each in sources]]), strict=False))
        pool = sources[0] if len(sources) == 1 else structure.join(sources)
        return structure.gather(pool, np.array([starts[source] + place for source, place in found]))


def _long_sums(value: Expr) -> dict[Expr, list[tuple[float, Expr]]]:
    """The signed terms of each long chain of additions whose partial sums have no other use."""
    nodes = topological([value])
    uses = collections.Counter(arg for each in nodes for arg in each.args)
    sums, inner = {}, set()
    for top in reversed(nodes):
        if top.op in _SIGNS and not top.shape and top not in inner:
            terms, pending = [], [(1.0, top)]
            while pending:
                sign, each = pending.pop()
                if each is top or each.op in _SIGNS and uses[each] == 1:
                    inner.add(each)
                    pending += [
                        (sign * own, arg) for own, arg in zip(_SIGNS[each.op], each.args, strict=True)
                    ]
                else:
                    terms.append((sign, each))
            if len(terms) >= _FEWEST:
                sums[top] = terms
    return sums


def _groups(value: Expr, sums: dict[Expr, list[tuple[float, Expr]]]) -> list[list[Expr]]:
    """The steps that can be taken together, each group after those that it needs."""
    needed, arguments = {value}, {}
    for each in reversed(topological([value])):
        if each in needed and each.args:
            arguments[each] = [term for _, term in sums[each]] if each in sums else list(each.args)
            needed.update(arguments[each])
    depths: dict[Expr, int] = {}
    groups: dict[Any, list[Expr]] = {}
    for each, args in reversed(arguments.items()):
        depths[each] = depth = 1 + max(depths.get(arg, 0) for arg in args)
        is_alone = each in sums or each.shape or not each.op.elementwise
        # A fixed exponent keeps NumPy's quick routes for squares and roots.
        exponent = args[1] if each.op is p.POWER and args[1].op is CONSTANT else None
        groups.setdefault((depth, each if is_alone else each.op, exponent), []).append(each)
    return sorted(groups.values(), key=lambda group: depths[group[0]])
