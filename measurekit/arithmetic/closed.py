"""Sums and products that stay within a named family, through the family's own formulas."""

from typing import Any

from measurekit.analysis.kernel import same
from measurekit.expr import Value
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece
from measurekit.sets import WHOLE_NUMBERS, Lattice


def spelling(piece: Piece, hook: str) -> tuple[Any, tuple[Value, ...], Value, Value] | None:
    """A family with that formula and its parameters, and the shift and scale that give the whole piece."""
    if not isinstance(piece, Line) or any(piece.cut) or not isinstance(frame := piece.frame, Lattice):
        return None
    law, parameters = piece.law, piece.parameters
    while not hasattr(law, hook):
        if (wider := getattr(law, "canonical", None) and law.canonical(*parameters)) is None:
            return None
        law, parameters = type(wider), wider.parameters
    shift, scale = frame.origin, frame.step
    if frame is not WHOLE_NUMBERS and hasattr(law, "exact_affine"):
        for own_shift, sign in ((shift, 1.0), (0.0, 1.0), (0.0, -1.0)):
            if (moved := law.exact_affine(own_shift, sign * scale, *parameters)) is not None:
                return type(moved), moved.parameters, shift if own_shift is not shift else 0.0, sign
    return law, parameters, shift, scale


def _pieces(family: Any, first: Piece, second: Piece, shift: Value, scale: Value) -> list[Piece]:
    pieces = [each.weighted(first.weight * second.weight) for each in family.pieces]
    if same(shift, 0.0) and same(scale, 1.0):
        return pieces
    return [moved for each in pieces for moved in each.moved(shift, scale)]


def closed_sum(first: Piece, second: Piece) -> list[Piece] | None:
    own, other = spelling(first, "exact_convolve"), spelling(second, "exact_convolve")
    if not (own and other and own[0] is other[0] and same(own[3], other[3])):
        return None
    family = own[0].exact_convolve(own[1], other[1])
    return None if family is None else _pieces(family, first, second, own[2] + other[2], own[3])


def closed_product(first: Piece, second: Piece, power: float) -> list[Piece] | None:
    """Of the first and the second to the power 1 or -1."""
    own, other = spelling(first, "exact_product"), spelling(second, "exact_product")
    if not (own and other and own[0] is other[0] and same(own[2], 0.0) and same(other[2], 0.0)):
        return None
    family = own[0].exact_product(own[1], other[1], power)
    return None if family is None else _pieces(family, first, second, 0.0, own[3] * other[3] ** power)
