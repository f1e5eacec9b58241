"""Make the pieces of a sum agree on the atoms that they share but for rounding."""

from dataclasses import replace
from typing import TypeGuard

import numpy as np

from measurekit.expr import is_traced
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece
from measurekit.pieces.run import Run
from measurekit.sets import Lattice
from measurekit.sets.matching import EPSILON
from measurekit.sets.point_lists import is_labels


def sharing_atoms(pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    """With error bounds so wide that one piece's float for a shared atom is that atom in the others too."""
    if len(pieces) < 2:
        return pieces
    frames = [each.frame for each in pieces if isinstance(each, Run) and _is_fixed(each.frame)]
    if not frames:
        return pieces
    is_blurred = any(frame.origin_error or frame.step_error for frame in frames)
    shared = []
    for piece in pieces:
        if isinstance(piece, Atoms) and piece.is_merged and not is_labels(piece.points):
            for frame in frames:
                piece = _onto(piece, frame)
        elif is_blurred and isinstance(piece, Run) and _is_fixed(piece.frame) and not piece.frame.step_error:
            piece = replace(piece, frame=piece.frame._replace(step_error=4 * EPSILON * abs(piece.frame.step)))
        shared.append(piece)
    return tuple(shared)


def _is_fixed(frame: object) -> TypeGuard[Lattice]:
    return isinstance(frame, Lattice) and not any(is_traced(part) or np.ndim(part) for part in frame)


def _onto(atoms: Atoms, frame: Lattice) -> Atoms:
    k, on = frame.nearest(atoms.points, atoms.errors)
    points, errors = frame.point(k)
    reach = np.maximum(atoms.errors, errors) + np.abs(points - atoms.points)
    points = np.where(on & (errors < atoms.errors), points, atoms.points)
    return replace(atoms, points=points, errors=np.where(on, reach, atoms.errors))
