"""Let the large terms of a textbook log-density cancel on paper, and not in floats.

As a shape k grows, gammaln(k + y) - gammaln(k) and k log(k) - k log(k + m) stay modest while their terms
do not. A wide prior has mass where the rounding of those terms would swamp the density.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy import special

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import in_gammas, surely
from measurekit.analysis.ranges import bounds
from measurekit.expr import Expr, Value, Variable, is_traced, stable, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.numerics.special import log_gamma

log_rising = stable(log_gamma.log_rising, lambda a, n: special.gammaln(a + n) - special.gammaln(a))

_HARMLESS = 1e4


def large_shapes(*values: Value) -> frozenset[Variable]:
    """The continuous variables that can make the argument of a log-gamma large."""
    nodes = [each for each in walk(*values) if each.op in (p.GAMMALN, p.BETALN, log_rising)]
    large = [arg for each in nodes for arg in each.args if np.max(bounds(arg)[1]) > _HARMLESS]
    return frozenset(each for each in variables_of(*large) if not each.integer)


def steadied(
    terms: m.Polynomial,
    is_data: Callable[[Value], bool] = lambda value: not is_traced(value),
    may_change: Callable[[Expr], bool] = lambda node: True,
) -> m.Polynomial:
    """The same sum, in rising factorials and log1p. Where nothing would cancel, it is `terms` itself."""
    heads = [node for monomial in terms for node, _ in monomial]
    shapes = frozenset(each for each in large_shapes(*heads) if not is_data(each))
    if not shapes:
        return terms
    opened = _spread(m.add(_in_gammas(term, shapes) for term in terms.items()), shapes)
    parts = {
        node: part
        for monomial in opened
        for node, _ in monomial
        if node.op is p.GAMMALN and not node.shape and (part := _base_and_step(node.args[0], is_data))
    }
    sharing = Counter(base for base, _ in parts.values())
    forms: dict[Expr, Value] = {
        node: special.gammaln(base) + (log_rising(base, step) if is_traced(step) or step else 0.0)
        for node, (base, step) in parts.items()
        if sharing[base] > 1 and not shapes.isdisjoint(base.variables)
        if may_change(node) or not (is_traced(step) or step)
    }
    changed = {}
    for monomial, number in opened.items():
        for node, power in monomial:
            rest = {tuple(each for each in monomial if each[0] is not node): number}
            form = forms.get(node)
            if node.op is p.LOG and may_change(node) and shapes & variables_of(m.expression(rest)):
                form = _about_its_rival(node, rest, opened)
            if power == 1 and form is not None and form is not node:
                changed[monomial] = m.multiply(rest, m.polynomial(form))
                break
    return m.add(changed.get(key, {key: number}) for key, number in opened.items()) if changed else terms


def _in_gammas(term: tuple[m.Monomial, float], shapes: frozenset[Variable]) -> m.Polynomial:
    if any(node.op is p.BETALN and node.variables & shapes for node, _ in term[0]):
        return m.polynomial(m.product(*term), in_gammas)
    return dict([term])


def _spread(terms: m.Polynomial, shapes: frozenset[Variable]) -> m.Polynomial:
    """With the products of shapes and logarithms multiplied out."""
    pending, done = list(terms.items()), []
    while pending:
        monomial, number = pending.pop()
        has_log = any(node.op is p.LOG for each, _ in monomial for node in walk(each))
        single = {node for node, power in monomial if power == 1 and node.variables & shapes}
        if has_log and single and (found := m.multiplied_out(monomial, number, single.__contains__)):
            pending += found.items()
        else:
            done.append({monomial: number})
    return m.add(done)


def _base_and_step(argument: Expr, is_data: Callable[[Value], bool]) -> tuple[Expr, Value] | None:
    terms = m.polynomial(argument)
    known = {term: number for term, number in terms.items() if is_data(m.product(term))}
    base, step = m.expression({t: n for t, n in terms.items() if t not in known}), m.expression(known)
    # A count such as n - y is never negative, though its range may not show that.
    return (base, step) if is_traced(base) and surely(base > 0) and (is_traced(step) or step >= 0) else None


def _about_its_rival(log: Expr, cofactor: m.Polynomial, terms: m.Polynomial) -> Value | None:
    """log(b + d) as log(b) + log1p(d / b), where the terms hold log(b) with the opposite cofactor."""
    summands = m.polynomial(log.args[0])
    for term, number in summands.items() if len(summands) > 1 else ():
        if not term or not surely((base := m.product(term, number)) > 0):
            continue
        own = {key: c for key, c in m.polynomial(np.log(base)).items() if key}
        if all(terms.get(key, 0.0) * c < 0 for key, c in m.multiply(cofactor, own).items()):
            others = m.expression({key: c for key, c in summands.items() if key is not term})
            return np.log(base) + np.log1p(others / base)
    return None
