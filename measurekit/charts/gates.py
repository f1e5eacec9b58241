"""Gates: variables that are 0 or 1, and switch a continuous variable off or on.

An atom at 0 beside a density is `gate * slab`. So k such numbers make one chart, where there would be 2**k.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import same
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.scalars import scalar_charts
from measurekit.expr import Program, Value, Variable, elements, is_traced, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Pieces
from measurekit.pieces.recognition import NAMED
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE, Weight

FEWEST_GATES = 5
"""With fewer, a chart for each pattern is quick enough."""
MOST_GATES = 15


def is_binary(value: Value) -> bool:
    return isinstance(value, Variable) and value.integer and (value.lo, value.hi) == (0, 1)


def is_normal(piece: Any) -> bool:
    return isinstance(piece, Stretch) and piece.law is NAMED["normal"].entry and bool(piece.formula("var"))


def gated_chart(pieces: Pieces, name: str, key: Any) -> Chart | None:
    """One atom and a normal law as one chart."""
    if len(pieces) != 2:
        return None
    spike, slab = pieces if isinstance(pieces[0], Atoms) else pieces[::-1]
    if not (isinstance(spike, Atoms) and spike.count == 1 and is_normal(slab)):
        return None
    if spike.batch_shape or slab.batch_shape or is_traced(spike.points) or spike.points.dtype == object:
        return None
    place, off, on = float(spike.points[0]), spike.weight.each(lambda part: part[0]).value, slab.weight.value
    off, on = (elements(each)[0] for each in (off, on))
    if not all(is_traced(each) or 0 < each < np.inf for each in (off, on)):
        return None
    slab = replace(slab, weight=ONE)
    (chart,) = scalar_charts(slab.moved(-place, 1.0) if place else [slab], name, key)
    gate = on
    if not (is_binary(on) and same(off, 1 - on)):
        gate = Variable(f"gate of {name}", (), 0.0, 1.0, integer=True)
        (law,) = Atoms.of(np.arange(2.0), Weight(np.stack([off, on])))
        log = special.xlogy(gate, on) + special.xlogy(1 - gate, off)
        chart = Chart((gate,), (Factor(log, Conditional((gate,), gate, law)),)) * chart
    value = gate * chart.outputs[key]
    return chart.with_outputs({key: value + place if place else value})


def gates_in(*values: Any) -> list[Variable]:
    """The gates that switch a continuous variable in `values`, one for each such variable."""
    if not any(map(is_binary, variables_of(*values))):
        return []
    found: dict[Variable, Variable] = {}
    for node in walk(*values):
        if node.op in (p.MULTIPLY, p.WHERE) and len(node.variables) == 2 and not node.shape:
            slab, gate = sorted(node.variables, key=is_binary)
            if is_binary(gate) and not slab.integer:
                found.setdefault(slab, gate)
    return list(dict.fromkeys(found.values()))


def output_gates(chart: Chart) -> list[Variable]:
    if "gates" not in chart.output_memory:
        own = set(filter(is_binary, chart.variables))
        values = [each for each in chart.outputs.values() if not own.isdisjoint(variables_of(each))]
        gates = gates_in(*[entry for value in values for entry in elements(value)])
        chart.output_memory["gates"] = [each for each in gates if each in own]
    return chart.output_memory["gates"]


def is_gated(chart: Chart) -> bool:
    """Whether its outputs are atoms or densities by gates, of which it has too many to take apart lightly."""
    return sum(map(is_binary, chart.variables)) >= FEWEST_GATES and bool(output_gates(chart))


@functools.lru_cache(maxsize=128)
def _bits(count: int) -> np.ndarray:
    return 1.0 * (np.arange(1 << count) >> np.arange(count)[:, None] & 1)


def every_pattern(gates: Sequence[Variable]) -> dict[Variable, np.ndarray]:
    """A column for each gate, in the order of `pattern_number`."""
    return dict(zip(gates, _bits(len(gates)), strict=True))


def pattern_number(gates: Sequence[Variable]) -> Value:
    return sum(2.0**place * gate for place, gate in enumerate(gates))


def at_rows(value: Value, at: dict[Variable, np.ndarray]) -> Any:
    """A column of values. A constant stays as it is, and so does a value of other variables."""
    if isinstance(value, Variable) and value in at:
        return at[value]
    if not variables_of(value) <= at.keys():
        return value
    used = list(variables_of(value))
    return 1.0 * Program([value], used).first(*[at[each] for each in used]) if used else value
