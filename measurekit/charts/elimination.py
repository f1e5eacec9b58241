"""Integrate variables out of a chart in closed form, where their kernels are known laws."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import is_foreign, kernel_of, same, surely
from measurekit.analysis.solve import affine_in
from measurekit.analysis.steadying import large_shapes, steadied
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.comparisons import conjuncts
from measurekit.charts.effects import effects_in
from measurekit.charts.gated_blocks import take_gated_block
from measurekit.charts.gated_gaussian import GatedGaussian
from measurekit.charts.gates import FEWEST_GATES, gates_in
from measurekit.charts.gaussian import Gaussian
from measurekit.charts.linear_laws import linear_law
from measurekit.charts.matrix_blocks import take_matrix
from measurekit.charts.normal_blocks import take_normal_block
from measurekit.charts.parts import simulated_in
from measurekit.charts.scale_laws import recognise_spread
from measurekit.expr import (
    Expr,
    Value,
    Variable,
    assembled,
    elements,
    is_traced,
    substitute,
    variables_of,
    walk,
)
from measurekit.expr import primitives as p
from measurekit.expr.structure import REDUCE
from measurekit.pieces.law import formula
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece
from measurekit.pieces.recognition import SIMPLEX_RECOGNISERS, recognise
from measurekit.pieces.weight import Weight
from measurekit.sets import Interval

_DEEPEST_POWERS = 16
_MOST_TIED = 12

Step = tuple[Chart, Conditional]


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
    while step := _take_known(chart, keep):
        chart = step[0]
        conditionals.append(step[1])
    spelt: dict[Value, m.Polynomial] = {}
    stable = Reduction(chart, conditionals.copy(), False)
    while True:
        step = _take_known(chart, keep)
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


def independent_law(chart: Chart, point: Value) -> Piece | None:
    """The law of a variable, or a vector of them, where elimination found one that needs no other."""
    rest, conditionals, _ = reduced(chart)
    for variables, own, law, _, scale in conditionals:
        if law.is_plain and not (is_traced(scale) or isinstance(law, Gaussian | GatedGaussian)):
            if own is point:
                return law
            if isinstance(point, Variable) and point in set(variables) and (entry := _entry(law, own, point)):
                return entry
    return linear_law(rest, conditionals, point)


def _entry(law: Any, array: Value, variable: Variable) -> Piece | None:
    """The law of one entry of an array, where its family knows that."""
    exact = formula(getattr(law, "law", None), "marginal")
    place = next((i for i, each in enumerate(elements(array)) if each is variable), None)
    found = None if exact is None or place is None else exact(np.asarray(place), *law.parameters)
    return found.pieces[0] if found is not None and len(found.pieces) == 1 else None


def _uses(factor: Factor) -> frozenset[Variable]:
    return variables_of(factor.log, factor.conditional.point if factor.conditional else None)


def limits(constraints: list[Value], variable: Variable) -> tuple[Value, Value] | None:
    """The interval of `variable` that the constraints leave, if each is a bound on it."""
    lo, hi = variable.lo, variable.hi
    for each in constraints:
        line = affine_in(each.args[1] - each.args[0], variable) if each.op in (p.LESS, p.LESS_EQUAL) else None
        if line is None or variable.integer and each.op is p.LESS:
            return None
        slope = m.tidy(line[1])
        bound = m.tidy(-line[0] / slope)
        if surely(slope > 0):
            lo = bound if surely(bound >= lo) else np.maximum(lo, bound)
        elif surely(slope < 0):
            hi = bound if surely(bound <= hi) else np.minimum(hi, bound)
        else:
            return None
    return lo, hi


def _split(chart: Chart, variables: tuple[Variable, ...]) -> tuple[Chart, list[Factor], list[Value]]:
    """The chart without the variables, and the factors and constraints that use them."""
    gone = set(variables)
    factors: list[Factor] = []
    others: list[Factor] = []
    for each in chart.factors:
        (others if gone.isdisjoint(_uses(each)) else factors).append(each)
    constraints = [each for each in chart.constraints if not gone.isdisjoint(each.variables)]
    rest = chart.changed(
        variables=tuple(each for each in chart.variables if each not in gone),
        factors=tuple(others),
        constraints=tuple(each for each in chart.constraints if gone.isdisjoint(each.variables)),
        simplices=tuple(group for group in chart.simplices if gone.isdisjoint(group)),
    )
    return rest, factors, constraints


def _without(rest: Chart, conditional: Conditional, where: list[Value]) -> Step:
    total = conditional.law.total
    if is_traced(total.log):
        conditions = [part for each in where for part in conjuncts(each) if not surely(part)]
        if all(is_traced(each) for each in conditions):
            return rest.times(total.log, where=conditions), conditional
        total = Weight(0.0)
    return rest.weighted(total), conditional


def known_law(factors: list[Factor], constraints: list[Value]) -> Piece | None:
    """The law of the variables that these factors and constraints are all about, if it came with them."""
    if len(factors) != 1 or factors[0].conditional is None:
        return None
    variables, point, law = factors[0].conditional[:3]
    if np.shape(point):
        return law if set(factors[0].conditional.support).issuperset(constraints) else None
    if (ends := limits(constraints, variables[0])) is None:
        return None
    lo, hi = ends
    if isinstance(law, Line):
        lo, hi = -np.inf if same(lo, law.lo) else lo, np.inf if same(hi, law.hi) else hi  # type: ignore[attr-defined]
    parts = law.restricted(Interval(lo, hi)) if is_traced(lo, hi) or lo > -np.inf or hi < np.inf else [law]
    return parts[0] if len(parts) == 1 else law.weighted(Weight(0.0)) if not parts else None


def _take_known(chart: Chart, keep: frozenset[Variable]) -> Step | None:
    for factor in reversed(chart.factors):
        if factor.conditional is not None and keep.isdisjoint(factor.conditional.variables):
            rest, factors, constraints = _split(chart, factor.conditional.variables)
            law = known_law(factors, constraints)
            # An infinite mass, or one that needs quadrature for each point, is left to the engine.
            if law is not None and (
                law.is_plain and law.total.log < np.inf or law.is_traced and _has_mass_by_formula(law)
            ):
                return _without(rest, factor.conditional._replace(law=law), [])
    return None


def _has_mass_by_formula(law: Piece) -> bool:
    """The error of a line's weight may be that of its table, which its mass does not need."""
    return not (law.unweighted_total() if isinstance(law, Line) else law.total).error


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
        and len(_split(chart, each.conditional.variables)[1]) == 1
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


def _total(factors: list[Factor]) -> Value:
    return functools.reduce(np.add, [each.log for each in factors], 0.0)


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
        if step := _take_shares(chart, group, keep, spelt):
            return step
    shares = {each for group in chart.simplices for each in group}
    cut_steps = []
    for variable in reversed(chart.continuous):
        if variable in keep or variable in shares:
            continue
        rest, factors, constraints = _split(chart, (variable,))
        terms = [spelt.get(each.log, {}) for each in factors]
        if any(is_foreign(each, variable) for each in terms) or not keep and _ties_many(terms, variable):
            continue
        ends = limits(constraints, variable)
        if ends is not None and (law := recognise(_total(factors), variable, *ends)) is not None:
            step = _without(rest, Conditional((variable,), variable, law), [ends[0] < ends[1]])
            if not any(law.cut):
                return step
            cut_steps.append(step)
    # A truncated law leaves a cdf behind, which no other variable could then be recognised through.
    return cut_steps[0] if cut_steps and may_cut else None


def _take_spread(chart: Chart, keep: frozenset[Variable], earlier: list[Conditional]) -> Step | None:
    """The standard deviation of a gated block, which would else need a quadrature for each pattern."""
    variances = [each.law.variance_factor for each in earlier if isinstance(each.law, GatedGaussian)]
    for variable in chart.own(*variances):
        rest, factors, constraints = _split(chart, (variable,))
        if variable not in keep and not constraints and (law := recognise_spread(_total(factors), variable)):
            return _without(rest, Conditional((variable,), variable, law), [])
    return None


def _in_slack(value: Value, constraints: tuple[Value, ...], slacks: dict[Variable, Value]) -> Value:
    """`value` in a new variable for the slack of a constraint, so that its range shows. `slacks` notes it."""
    for each in constraints if is_traced(value) else ():
        if each.op is p.LESS_EQUAL and not each.shape:
            gap = each.args[1] - each.args[0]
            if not is_traced(offset := m.tidy(value - gap)):
                slack = Variable("slack", lo=0.0)
                slacks[slack] = gap
                return slack + offset
    return value


def _power_of(
    share: Variable, factors: list[Factor], spelt: dict[Value, m.Polynomial]
) -> tuple[Value, Value] | None:
    """The exponent and the log constant, where the factors make a power of the share."""
    if not factors:
        return 0.0, 0.0
    terms = spelt.get(factors[0].log, {}) if len(factors) == 1 else {}
    if (number := terms.get(((np.log(share), 1.0),))) is not None:
        return number, 0.0
    kernel = kernel_of(_total(factors), share, 0.0, 1.0)
    exponent = kernel.log_at(0.0) if kernel and kernel.has_only(logs=1) else None
    return None if kernel is None or exponent is None else (exponent, kernel.constant)


def _take_shares(
    chart: Chart, group: tuple[Variable, ...], keep: frozenset[Variable], spelt: dict[Value, m.Polynomial]
) -> Step | None:
    """Merge the shares of a simplex that enter only as powers into one; all of them, if all do."""
    exponents, constants, shares = {}, [], set(group)
    users: dict[Variable, list[Factor]] = {share: [] for share in group}
    tied = keep | variables_of(*chart.constraints)
    for factor in chart.factors:
        used = _uses(factor) & shares
        tied = tied | used if len(used) > 1 else tied
        for share in used:
            users[share].append(factor)
    for share in group:
        if share not in tied and (found_power := _power_of(share, users[share], spelt)) is not None:
            exponents[share] = found_power[0]
            constants.append(found_power[1])
    merged = tuple(exponents)
    if len(merged) < min(2, len(group)):
        return None
    slacks: dict[Variable, Value] = {}
    stacked = np.stack([_in_slack(each, chart.constraints, slacks) for each in exponents.values()])
    for recogniser in SIMPLEX_RECOGNISERS:
        if found := recogniser(stacked):
            law, log_integral = found[0].pieces[0].substituted(slacks), substitute(found[1], slacks)
            rest = _split(chart, merged)[0].times(
                log_integral, *[each for each in constants if not same(each, 0.0)]
            )
            if len(merged) == len(group):
                return rest, Conditional(merged, assembled(merged), law)
            whole = Variable("rest", lo=0.0, hi=1.0)
            left = (*[each for each in group if each not in exponents], whole)
            pooled = Chart(
                (whole,),
                (Factor((sum(exponents.values()) + len(merged) - 1) * np.log(whole)),),
                simplices=(left,),
            )
            return rest * pooled, Conditional(merged, assembled(merged), law, scale=whole)
    return None
