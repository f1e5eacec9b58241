"""The pieces that a numeric measure is held as: its atoms, and each branch with its inverse and Jacobian."""

import numpy as np

from measurekit.charts.charted import Charted
from measurekit.charts.vectors import Product
from measurekit.derivation import charts
from measurekit.derivation.formulas import (
    amount,
    exponential,
    interval,
    names_for,
    number,
    spelt,
    symbol,
)
from measurekit.derivation.steps import MOST_LISTED, Line, Step, and_more, counted, joined
from measurekit.derivation.typesetting import EQUALS, FOLLOWS, GAP
from measurekit.expr import Variable
from measurekit.measures.measure import Measure
from measurekit.pieces import line
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.cumulative import total
from measurekit.pieces.formula import Formula
from measurekit.pieces.law import Flat
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.sets import WHOLE_NUMBERS


def _atoms(atoms: Atoms) -> Step:
    lines: list[Line] = [
        ["mass ", amount(atoms.weight.each(lambda part, i=i: np.broadcast_to(part, atoms.count)[i]))]  # type: ignore[misc]
        + [" at ", spelt(atoms.points[i], {})]
        for i in range(min(atoms.count, MOST_LISTED))
    ]
    first = f", of which these are the first {MOST_LISTED}" * (atoms.count > MOST_LISTED)
    return Step([f"{counted(atoms.count, 'atom')}{first}."], lines)


def has_formula(piece: line.Line) -> bool:
    return hasattr(piece.law, "from_parameters") or type(piece.law) is Formula or piece.law is Flat


def _density(piece: line.Line, letter: str) -> list[Line]:
    if not has_formula(piece):
        return []
    if isinstance(piece, Stretch):
        y = Variable(letter, (), float(piece.lo), float(piece.hi))
        log, lead = piece.log_density(y), "density"
    else:
        y = piece.variable(letter if piece.frame is WHOLE_NUMBERS else "k")
        log, lead = piece.law.log_density(y, *piece.parameters), "mass"
    value = exponential([log + piece.weight.log * piece.discrete], names_for([y]))
    return [] if value is None else [[lead, EQUALS, value]]


def _line(piece: line.Line, letter: str) -> Step:
    is_moved = piece.frame is not WHOLE_NUMBERS
    u, y = piece.variable(("k" if piece.discrete else "u") if is_moved else letter), symbol(letter)
    names = names_for([u])
    name = charts.law_name(piece, names)
    window = interval(names[u], number(piece.start), number(piece.stop), piece.discrete)
    said: list[Line] = [[y, EQUALS, spelt(piece.point(u), names)]] * is_moved
    said += [] if name is None else [[names[u], FOLLOWS, *name]]
    if isinstance(piece, Stretch):
        span = interval(y, number(piece.lo), number(piece.hi))
        words = ["A density", *([" on ", *span] if span else [])]
        said += [["cut to ", *window]] * bool(window and name and any(piece.cut))
    else:
        where = "at the images of whole numbers" if piece.is_bent else "on a lattice"
        words = [f"Atoms {where if is_moved else 'on whole numbers'}"]
        said += [window] * bool(window)
    lines = _density(piece, letter)
    held = ", held numerically" * (name is None and not lines)
    return Step(
        [*words, ", of mass ", amount(piece.total), f"{held}."], [joined(said, GAP)] * bool(said) + lines
    )


def _piece(piece: Piece, letter: str) -> Step:
    if isinstance(piece, Atoms):
        return _atoms(piece)
    if isinstance(piece, line.Line):
        return _line(piece, letter)
    if isinstance(piece, Charted):
        count = counted(len(piece.chart.variables), "variable")
        lines = charts.density(piece.chart, names_for(piece.chart.variables))
        return Step([f"The image of a law of {count}."], lines)
    if isinstance(piece, Product):
        return Step([f"A product of {counted(int(np.prod(piece.shape)), 'independent member')}."])
    name = charts.law_name(piece, {})
    return Step([f"A law of arrays of shape {piece.event_shape}."], [name] if name else [])


def piece_steps(measure: Measure, letter: str, pools_branches: bool) -> list[Step]:
    """A map's branches have been shown by now, so their images may be pooled."""
    if measure.batch_shape:
        return [
            Step([f"This is a batch of shape {measure.batch_shape}. For one member's pieces, derive m[i]."])
        ]
    bent = [each for each in measure.pieces if pools_branches and isinstance(each, Stretch) and each.is_bent]
    rest = [each for each in measure.pieces if each not in bent]
    steps = [_piece(each, letter) for each in rest[:MOST_LISTED]] + and_more(len(rest), "piece")
    if bent:
        lo, hi = min(float(each.lo) for each in bent), max(float(each.hi) for each in bent)
        span = interval(symbol(letter), number(lo), number(hi))
        where = [" within ", *span] if span else []
        steps.append(Step(["The density of the branches", *where, ", of mass ", amount(total(bent)), "."]))
    return steps
