"""Integrate out the shares of a simplex that enter only as powers."""

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.kernel import kernel_of, same
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.known_laws import Step, split_off, summed_log, used_by
from measurekit.expr import (
    Value,
    Variable,
    assembled,
    is_traced,
    substitute,
    variables_of,
)
from measurekit.expr import primitives as p
from measurekit.pieces.recognition import SIMPLEX_RECOGNISERS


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
    kernel = kernel_of(summed_log(factors), share, 0.0, 1.0)
    exponent = kernel.log_at(0.0) if kernel and kernel.has_only(logs=1) else None
    return None if kernel is None or exponent is None else (exponent, kernel.constant)


def take_shares(
    chart: Chart, group: tuple[Variable, ...], keep: frozenset[Variable], spelt: dict[Value, m.Polynomial]
) -> Step | None:
    """Merge the shares of a simplex that enter only as powers into one; all of them, if all do."""
    exponents, constants, shares = {}, [], set(group)
    users: dict[Variable, list[Factor]] = {share: [] for share in group}
    tied = keep | variables_of(*chart.constraints)
    for factor in chart.factors:
        used = used_by(factor) & shares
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
            rest = split_off(chart, merged)[0].times(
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
