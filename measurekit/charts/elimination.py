"""Integrate variables out of a chart in closed form, where their kernels are known laws."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import is_foreign
from measurekit.analysis.steadying import large_shapes, steadied
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.effects import effects_in
from measurekit.charts.gated_blocks import take_gated_block
from measurekit.charts.gated_gaussian import GatedGaussian
from measurekit.charts.gates import FEWEST_GATES, gates_in
from measurekit.charts.gaussian import Gaussian
from measurekit.charts.known_laws import Step, limits, split_off, step_without, summed_log, take_known
from measurekit.charts.matrix_blocks import take_matrix
from measurekit.charts.normal_blocks import take_normal_block
from measurekit.charts.parts import simulated_in
from measurekit.charts.scale_laws import recognise_spread
from measurekit.charts.simplex_blocks import take_shares
from measurekit.expr import (
    Expr,
    Value,
    Variable,
    elements,
    variables_of,
    walk,
)
from measurekit.expr import primitives as p
from measurekit.expr.structure import REDUCE
from measurekit.pieces.piece import Piece
from measurekit.pieces.recognition import recognise
from measurekit.pieces.weight import Weight

_DEEPEST_POWERS = 16
_MOST_TIED = 12


class Reduction(NamedTuple):
    """What is left of a chart, and the laws of the variables that were taken out, in the order taken."""

    chart: Chart
    conditionals: list[Conditional]
    recognised: bool
    """Whether textbook forms went into it, which lose digits when counts are huge."""


def reduced(chart: Chart, keep: frozenset[Variable] = frozenset()) -> Reduction:
    if ("reduced", keep) not in chart.memory:
        bare = chart.changed(outputs={})
        reduction = _reduce(bare, keep)
        chart.memory["reduced", keep] = reduction if keep else _with_whole_hierarchy(bare, reduction)
    return chart.memory["reduced", keep]


def hangs_on_simulation(chart: Chart, value: Value) -> bool:
    """Whether `value`, or the law of a variable in it, and so on, uses a variable that is simulated."""
    rest, conditionals, _ = reduced(chart)
    if "simulated" not in chart.memory:
        chart.memory["simulated"] = {each for part in simulated_in(rest) for each in part.variables}
    used = variables_of(value)
    for each in conditionals if chart.memory["simulated"] else ():
        if not used.isdisjoint(each.variables):
            used |= variables_of(each.scale, *[leaf for leaf, _ in each.law.leaves])
    return not used.isdisjoint(chart.memory["simulated"])


def _with_whole_hierarchy(chart: Chart, reduction: Reduction) -> Reduction:
    """Effects that must be simulated keep their laws and their parents, by which they are standardised."""
    if not (reduction.recognised and (parts := simulated_in(reduction.chart))):
        return reduction
    simulated = {each for part in parts if part.continuous == list(part.variables) for each in part.variables}
    laws: list[Factor] = []
    others: list[Factor] = []
    keep: frozenset[Variable] = frozenset()
    for factor, effects in reversed(list(zip(chart.factors, effects_in(chart), strict=True))):
        if any(each.variable in simulated or each.variable in keep for each in effects):
            laws.insert(0, factor)
            keep |= variables_of(*[value for each in effects for value in each])
        else:
            others.insert(0, factor)
    if not keep:
        return reduction
    found = _reduce(chart.changed(factors=tuple(others)), keep)
    return found._replace(chart=found.chart.changed(factors=(*found.chart.factors, *laws)))


def _reduce(chart: Chart, keep: frozenset[Variable]) -> Reduction:
    conditionals: list[Conditional] = []
    while step := take_known(chart, keep):
        chart = step[0]
        conditionals.append(step[1])
    spelt: dict[Value, m.Polynomial] = {}
    stable = Reduction(chart, conditionals.copy(), False)
    while True:
        step = take_known(chart, keep)
        if step is None and (found := take_matrix(chart, keep)):
            chart, conditionals = found[0], conditionals + found[1]
            continue
        if step is None and chart.continuous and not _is_deep(chart):
            chart = _opened(chart, spelt, keep)
            follows_block = any(_is_mixed_block(each.law) for each in conditionals)
            # The cdf that a cut law leaves is hard on the engine, with a block's terms for its argument.
            may_cut = len(chart.continuous) > 2 or not follows_block
            step = take_gated_block(chart, keep) or _take_spread(chart, keep, conditionals)
            # One variable at a time, the formulas would double in size with each gate.
            if step is None and len(gates_in(*[each.log for each in chart.factors])) >= FEWEST_GATES:
                break
            step = (
                step
                or take_normal_block(chart, keep, follows_block)
                or _take_recognised(chart, keep, may_cut, spelt)
            )
        if step is None:
            break
        chart = step[0]
        conditionals.append(step[1])
    if (
        chart is stable.chart
        or len(conditionals) == len(stable.conditionals)
        and _cancels(chart, stable.chart)
    ):
        return stable
    return Reduction(_steadied(chart), conditionals, True)


def _steadied(chart: Chart) -> Chart:
    loose = [each for each in chart.factors if not each.conditional]
    if not large_shapes(*[each.log for each in loose]):
        return chart
    terms = m.add(m.polynomial(each.log) for each in loose)
    if (steady := steadied(terms)) is terms:
        return chart
    constant = Weight(1.0, steady.pop((), 0.0))
    factors = [each for each in chart.factors if each.conditional]
    factors += [Factor(m.product(*term)) for term in steady.items()]
    return replace(chart, factors=tuple(factors)).weighted(constant)


def _is_deep(chart: Chart) -> bool:
    """A long recurrence is no known kernel, and spelling it out takes quadratic time."""
    depth: dict[Expr, int] = {}
    for node in walk(*[each.log for each in chart.factors]):
        depth[node] = max([0, *map(depth.__getitem__, node.args)]) + (node.op is p.POWER)
    return max(depth.values(), default=0) > _DEEPEST_POWERS


def _cancels(opened: Chart, stable: Chart) -> bool:
    """Whether the textbook form has terms so large that quadrature needs the stable one."""
    has_stable_form = any(node.op.textbook for node in walk(stable.log_density))
    return (
        has_stable_form
        and len(stable.continuous) <= 2
        and bool(np.all(np.abs((opened.weight / stable.weight).log) > 1e6))
    )


def _hides_parents(conditional: Conditional, keep: frozenset[Variable]) -> bool:
    """Whether it is the law of a kept vector, whose sums would hide the kernels of its parameters."""
    is_kept = not keep.isdisjoint(conditional.variables)
    return is_kept and bool(np.shape(conditional.point)) and conditional.law.is_traced


def _opened(chart: Chart, spelt: dict[Value, m.Polynomial], keep: frozenset[Variable]) -> Chart:
    """With a factor for each term of the textbook form. A known law that nothing else touches stays whole.

    `spelt` remembers the terms from one call to the next.
    """
    whole = [
        each
        for each in chart.factors
        if each.conditional
        and len(split_off(chart, each.conditional.variables)[1]) == 1
        and not _hides_parents(each.conditional, keep)
    ]
    others = [each for each in chart.factors if not any(each is kept for kept in whole)]

    def spelling(node: Expr) -> Value:
        # Sums over the entries of a vector are spelt out, and those over rows of data are not.
        limit = 2 * len(chart.variables)
        if node.op is REDUCE and node.attr is np.add and not node.shape and node.args[0].size <= limit:
            return elements(m.textbook(node.args[0]), limit)
        other = m.textbook(node)
        return elements(node, limit)[0] if other is node else other

    terms = m.add(spelt.get(each.log) or m.polynomial(each.log, spelling) for each in others)
    constant = Weight(1.0, terms.pop((), 0.0))
    known = {next(iter(each.items())): log for log, each in spelt.items()}
    logs = [known[term] if term in known else m.product(*term) for term in terms.items()]
    spelt.update({log: dict([term]) for log, term in zip(logs, terms.items(), strict=True)})
    return replace(chart, factors=(*whole, *map(Factor, logs))).weighted(constant)


def _is_mixed_block(law: Piece) -> bool:
    return isinstance(law, Gaussian) and law.is_traced and not law.is_spherical


def _ties_many(terms: list[m.Polynomial], variable: Variable) -> bool:
    """The common mean of many others, once integrated out, would put each of them in every square."""
    nodes = [node for term in terms for monomial in term for node, _ in monomial]
    tied = variables_of(*[node for node in nodes if variable in node.variables])
    return sum(not each.integer for each in tied) > _MOST_TIED


def _take_recognised(
    chart: Chart, keep: frozenset[Variable], may_cut: bool, spelt: dict[Value, m.Polynomial]
) -> Step | None:
    for group in chart.simplices:
        if step := take_shares(chart, group, keep, spelt):
            return step
    shares = {each for group in chart.simplices for each in group}
    cut_steps = []
    for variable in reversed(chart.continuous):
        if variable in keep or variable in shares:
            continue
        rest, factors, constraints = split_off(chart, (variable,))
        terms = [spelt.get(each.log, {}) for each in factors]
        if any(is_foreign(each, variable) for each in terms) or not keep and _ties_many(terms, variable):
            continue
        ends = limits(constraints, variable)
        if ends is not None and (law := recognise(summed_log(factors), variable, *ends)) is not None:
            step = step_without(rest, Conditional((variable,), variable, law), [ends[0] < ends[1]])
            if not any(law.cut):
                return step
            cut_steps.append(step)
    # A truncated law leaves a cdf behind, which no other variable could then be recognised through.
    return cut_steps[0] if cut_steps and may_cut else None


def _take_spread(chart: Chart, keep: frozenset[Variable], earlier: list[Conditional]) -> Step | None:
    """The standard deviation of a gated block, which would else need a quadrature for each pattern."""
    variances = [each.law.variance_factor for each in earlier if isinstance(each.law, GatedGaussian)]
    for variable in chart.own(*variances):
        rest, factors, constraints = split_off(chart, (variable,))
        if (
            variable not in keep
            and not constraints
            and (law := recognise_spread(summed_log(factors), variable))
        ):
            return step_without(rest, Conditional((variable,), variable, law), [])
    return None
