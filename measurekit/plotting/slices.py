"""What stands in for the marginals of an improper `Joint`, which has none."""

from __future__ import annotations

from measurekit.analysis.probing import inside
from measurekit.charts.variable_laws import log_marginal
from measurekit.errors import UnsupportedError
from measurekit.expr import Variable
from measurekit.joint.joint import Joint
from measurekit.measures.measure import Measure
from measurekit.pieces.formula import Formula
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.plotting.pairs import Entry


def slices_of(joint: Joint, entries: list[Entry], typical: dict[Entry, float]) -> list[Measure]:
    """Its density along each entry, with the others held at `typical` values, or else at any."""
    charts = [each.chart for each in joint._charted]
    variables = [entry.of(charts[0].outputs) for entry in entries]
    is_plain = all(isinstance(each, Variable) for each in variables)
    if len(charts) > 1 or not is_plain or sorted(map(id, variables)) != sorted(map(id, charts[0].variables)):
        raise UnsupportedError(
            "This measure has infinite mass, and so no marginals. Plot its members one by one, or restrict "
            "it to a bounded set."
        )
    held = {}
    for entry, each in zip(entries, variables, strict=True):
        value = typical.get(entry, inside(each.lo, each.hi))
        held[each] = float(round(value)) if each.integer else value
    slices = []
    for each in variables:
        log = log_marginal(charts[0].substituted({v: x for v, x in held.items() if v is not each}), [each])
        piece = (
            Run.of(*Formula.of(log, each), each.lo, each.hi)
            if each.integer
            else Stretch.of_density(log, each, each.lo, each.hi)
        )
        measure = Measure([piece], repr(joint))
        slices.append(measure.normalize() if 0 < measure.mass() < float("inf") else measure)
    return slices
