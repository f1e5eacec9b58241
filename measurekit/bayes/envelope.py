"""A measure that covers a dominated model's laws for all its parameters."""

from dataclasses import replace

import numpy as np

from measurekit.analysis.branches import branches
from measurekit.analysis.ranges import bounds
from measurekit.analysis.solve import affine_in
from measurekit.bayes.claims import singles
from measurekit.charts.chart import Chart
from measurekit.charts.settling import MOST_ENUMERATED, count_of, values_of
from measurekit.charts.solution import evaluate
from measurekit.charts.vectors import Block, Product
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, Variable, elements, is_traced, rewrite, show
from measurekit.expr import primitives as p
from measurekit.measures.measure import Measure
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.law import Flat
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE, Weight


def envelope(chart: Chart, measure: Measure) -> Measure:
    """Its `base` is the model's common base measure on this chart."""
    pieces = _covering(chart, measure.pieces)
    return Measure(pieces, "the model", (), measure.event_shape)


def _covering(chart: Chart, pieces: Pieces) -> list[Piece]:
    found: list[Piece] = []
    for piece in pieces:
        present = Weight(1.0 * (bounds(piece.weight.log)[1] > -np.inf))
        if not piece.is_traced:
            found.append(piece)
        elif isinstance(piece, Stretch):
            found.append(Stretch.of(Flat, (), bounds(piece.lo)[0], bounds(piece.hi)[1], present))
        elif isinstance(piece, Run) and not is_traced(*piece.frame):
            ends = np.ceil(bounds(piece.start)[0]), np.floor(bounds(piece.stop)[1])
            found.append(replace(Run.of(Flat, (), *ends, present), frame=piece.frame))
        elif isinstance(piece, Atoms) and not is_traced(piece.points):
            found += Atoms.of(piece.points, present, piece.errors, piece.rank)
        elif isinstance(piece, Atoms) and not piece.rank:
            found += [
                each for atom in singles(piece) for place in elements(atom.points) for each in _image(place)
            ]
        elif isinstance(piece, Product):
            found.append(Product(ONE, tuple(_covering(chart, piece.members)), piece.shape))
        elif isinstance(piece, Block):
            found.append(Block(ONE, Flat, (), piece.surface))
        else:
            raise _unknown(piece.lo if isinstance(piece, Run) else "a vector")
    return found


def _unknown(place: Value) -> UnsupportedError:
    return UnsupportedError(
        f"The model is dominated, but the countable set of places of its atoms at {show(place)} could not "
        "be found. Give the parameter a finite prior, or list its values in over=."
    )


def _image(place: Value) -> list[Piece]:
    """Counting measure on a countable set that holds every value of `place`."""
    if not is_traced(place):
        return Atoms.single(place, ONE)
    place = rewrite(place, _whole_number)
    variables = list(place.variables)
    if np.prod([count_of(each) for each in variables]) <= MOST_ENUMERATED:
        grid = dict(zip(variables, map(np.ravel, np.meshgrid(*map(values_of, variables))), strict=True))
        return Atoms.of(evaluate([place], grid)[0] * 1.0, ONE)
    k, *others = variables
    if not others and k.integer and (line := affine_in(place, k)) is not None:
        return Run.of(Flat, (), k.lo, k.hi).moved(*line)
    if not others and not k.integer:
        values = [branch.value for branch in branches(place, k, k.lo, k.hi)]
        if not is_traced(*values):
            return Atoms.of(np.array(values, dtype=float), ONE)
    raise _unknown(place)


def _whole_number(node: Value, args: list[Value]) -> Value:
    if node.op not in (p.FLOOR, p.RINT):
        return None
    lo, hi = bounds(node)
    return Variable("k", (), float(lo), float(hi), integer=True)
