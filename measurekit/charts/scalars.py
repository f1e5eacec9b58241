"""Atoms, densities and lattices as charts."""

from dataclasses import replace
from typing import Any

import numpy as np

from measurekit.analysis.ranges import bounds
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.expr import Value, Variable, is_traced
from measurekit.expr.structure import take
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.density import holds_right
from measurekit.pieces.piece import Pieces
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight
from measurekit.sets import WHOLE_NUMBERS
from measurekit.sets.point_lists import is_labels


def scalar_charts(pieces: Pieces, name: str, key: Any) -> list[Chart]:
    charts, continued = [], _continued_ends(pieces)
    for piece in pieces:
        if isinstance(piece, Atoms):
            charts += _of_atoms(piece, name, key)
        elif isinstance(piece, Stretch) and piece.is_bent and not piece.is_traced:
            # The law's own coordinate keeps the digits that a curve may squeeze out of the floats.
            own = replace(piece, frame=WHOLE_NUMBERS, lo=piece.start, hi=piece.stop, end_errors=(0.0, 0.0))
            chart = _of_line(own, name, key)
            charts.append(chart.with_outputs({key: piece.point(chart.variables[0])}))
        elif isinstance(piece, Stretch):
            chart = _of_line(piece, name, key)
            passes_on = not is_traced(piece.hi) and float(piece.hi) in continued
            charts.append(replace(chart, edges=(chart.variables[0] != piece.hi,)) if passes_on else chart)
        elif isinstance(piece, Run):
            chart = _of_line(replace(piece, frame=WHOLE_NUMBERS), name, key)
            charts.append(chart.with_outputs({key: piece.point(chart.variables[0])}))
    return charts


def _continued_ends(pieces: Pieces) -> set[float]:
    """The upper ends to the right of which another density is known to go on."""
    stretches = [each for each in pieces if isinstance(each, Stretch)]
    if len(stretches) < 2:
        return set()
    ends = np.unique([float(each.hi) for each in stretches if not is_traced(each.hi)])
    rightward = holds_right(stretches, ends)
    return set() if is_traced(rightward) else set(ends[rightward].tolist())


def _point(weight: Weight, outputs: dict[Any, Value]) -> Chart:
    if is_traced(weight.factor, weight.exponent):
        return Chart(factors=(Factor(weight.log),), outputs=outputs)
    return Chart(outputs=outputs, weight=weight)


def _of_line(piece: Stretch | Run, name: str, key: Any) -> Chart:
    lo, hi = (piece.start, piece.stop) if isinstance(piece, Run) else (piece.lo, piece.hi)
    least, most = bounds(lo)[0], bounds(hi)[1]
    least, most = (np.ceil(least), np.floor(most)) if piece.discrete else (least, most)
    x = Variable(name, (), float(least), float(most), piece.discrete)
    # The weight stays with the law, since the two cancel exactly in a normalised truncation.
    log = piece.log_density(x) if isinstance(piece, Stretch) else piece.law_density(x) + piece.weight.log
    constraints = [lo <= x] * is_traced(lo) + [x <= hi] * is_traced(hi)
    return Chart((x,), (Factor(log, Conditional((x,), x, piece)),), tuple(constraints), {key: x})


def _of_atoms(atoms: Atoms, name: str, key: Any) -> list[Chart]:
    points: Value = atoms.points
    if atoms.count == 1 or is_labels(points) or is_traced(points) or atoms.rank:
        each = [(points[i], atoms.weight.each(lambda part, i=i: part[i])) for i in range(atoms.count)]  # type: ignore[misc]
        return [_point(weight, {key: point}) for point, weight in each]
    k = Variable(name, (), 0.0, atoms.count - 1.0, integer=True)
    (law,) = Atoms.of(np.arange(float(atoms.count)), atoms.weight)
    return [
        Chart(
            (k,), (Factor(take(atoms.weight.log, k), Conditional((k,), k, law)),), (), {key: take(points, k)}
        )
    ]
