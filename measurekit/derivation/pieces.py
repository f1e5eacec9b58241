"""The pieces that a numeric measure is held as: its atoms, and each branch with its inverse and Jacobian."""

from typing import Any

import numpy as np
import sympy as sp

from measurekit.charts.charted import Charted
from measurekit.charts.vectors import Product
from measurekit.derivation import charts
from measurekit.derivation.formulas import amount, exponential, formula, interval, names_for, spelt, symbol
from measurekit.derivation.steps import MOST_LISTED, Line, Step, and_more, counted, joined
from measurekit.derivation.typesetting import EQUALS, FOLLOWS, GAP
from measurekit.expr import Variable
from measurekit.measures.measure import Measure
from measurekit.pieces import line
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.formula import Formula
from measurekit.pieces.law import Flat
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch
from measurekit.sets import WHOLE_NUMBERS


def jacobian_of(x: Any, y: Any) -> Any:
    return sp.Abs(sp.Derivative(x, y, evaluate=False), evaluate=False)


def _atoms(atoms: Atoms) -> Step:
    lines: list[Line] = [
        ["mass ", amount(atoms.weight.each(lambda part, i=i: np.broadcast_to(part, atoms.count)[i]))]  # type: ignore[misc]
        + [" at ", spelt(atoms.points[i], {})]
        for i in range(min(atoms.count, MOST_LISTED))
    ]
    first = f", of which these are the first {MOST_LISTED}" * (atoms.count > MOST_LISTED)
    return Step([f"{counted(atoms.count, 'atom')}{first}."], lines)


def _law(piece: line.Line, u: Variable, names: dict[Any, Any]) -> Line:
    if (name := charts.law_name(piece, names)) is not None:
        return [names[u], FOLLOWS, *name]
    if piece.law is Flat:
        return [names[u], FOLLOWS, "counting measure" if piece.discrete else "Lebesgue measure"]
    value = (
        exponential([piece.law.log_density(u, *piece.parameters)], names)
        if isinstance(piece.law, Formula)
        else None
    )
    return (
        [names[u], " has a law that is held numerically"]
        if value is None
        else [sp.Function("p")(names[u]), EQUALS, value]
    )


def _branch(piece: Stretch, u: Variable, names: dict[Any, Any]) -> list[Line]:
    y = Variable("y", (), float(piece.lo), float(piece.hi))
    names = names | names_for([y])
    inverse = formula(piece.frame.position(y), names)
    if inverse is None:
        return [["The inverse is found numerically."]]
    slope = exponential([-piece.frame.log_slope_at(y)], names)
    lines: list[Line] = [
        [
            names[u],
            EQUALS,
            inverse,
            *([] if slope is None else [GAP, jacobian_of(names[u], names[y]), EQUALS, slope]),
        ]
    ]
    if hasattr(piece.law, "from_parameters") or isinstance(piece.law, Formula) or piece.law is Flat:
        value = exponential([piece.log_density(y)], names)
        span = interval(names[y], spelt(piece.lo, {}), spelt(piece.hi, {}))
        lines += [] if value is None else [joined([["density", EQUALS, value], *[span] * bool(span)], GAP)]
    return lines


def _line(piece: line.Line, letter: str) -> Step:
    u = piece.variable(letter)
    names = names_for([u])
    window = interval(names[u], spelt(piece.start, {}), spelt(piece.stop, {}), piece.discrete)
    weight = [["times ", amount(piece.weight)]] * bool(abs(piece.weight.log) > 1e-12)
    lines = [joined([_law(piece, u, names), *[window] * bool(window), *weight], GAP)]
    if piece.frame is WHOLE_NUMBERS:
        return Step(["Atoms on whole numbers." if piece.discrete else "A density."], lines)
    image = [symbol("y"), EQUALS, spelt(piece.point(u), names)]
    if not isinstance(piece, Stretch):
        return Step(["Atoms move to ", *image, " with their masses, and get no Jacobian."], lines)
    return Step(["A branch on which ", *image, " is monotone: invert it."], lines + _branch(piece, u, names))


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


def piece_steps(measure: Measure, letter: str = "x") -> list[Step]:
    if measure.batch_shape:
        return [
            Step([f"This is a batch of shape {measure.batch_shape}. For one member's pieces, derive m[i]."])
        ]
    steps = [_piece(each, letter) for each in measure.pieces[:MOST_LISTED]]
    return steps + and_more(len(measure.pieces), "piece")
