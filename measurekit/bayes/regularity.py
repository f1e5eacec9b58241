"""Refuse a model whose score says too little: one with an edge, a jump or an atom that moves."""

import numpy as np

from measurekit.analysis.landmarks import landmarks
from measurekit.analysis.signs import JUMPS
from measurekit.bayes.domination import edges_of
from measurekit.errors import NotRegularError
from measurekit.expr import Value, Variable, derivative, is_traced, show, substitute, variables_of, walk
from measurekit.pieces.piece import Pieces
from measurekit.pieces.stretch import Stretch

_SINGULAR = 1e-10
_NUDGE = 1e-3


def require_regular(pieces: Pieces, parameters: list[Variable], at: dict[Variable, Value]) -> None:
    for each in parameters:
        if each.integer:
            raise NotRegularError(
                f"{each.name} takes whole numbers, so it has no score. Fix it in the model."
            )
        for edge in edges_of(pieces):
            if each in variables_of(edge) and not _stays(edge, each, at):
                raise NotRegularError(
                    f"The support has an edge or an atom at {show(edge)}, which moves with {each.name}, so "
                    "the Fisher information does not exist. Choose the prior by other means."
                )
        nudged = at | {each: at[each] * (1 + _NUDGE) or _NUDGE}
        for piece in pieces:
            if isinstance(piece, Stretch) and _may_jump(piece, each) and _jump_moves(piece, at, nudged):
                raise NotRegularError(
                    f"The density has a jump that moves with {each.name}, so the Fisher information does not "
                    "exist. Choose the prior by other means."
                )


def _stays(edge: Value, parameter: Variable, at: dict[Variable, Value]) -> bool:
    slope, place = derivative(edge, parameter), substitute(edge, at)
    return slope is not None and bool(np.all(np.isinf(place) | (not is_traced(slope) and slope == 0)))


def _may_jump(piece: Stretch, parameter: Variable) -> bool:
    y = Variable("y")
    return any(node.op in JUMPS and {y, parameter} <= node.variables for node in walk(piece.log_density(y)))


def _jump_moves(piece: Stretch, at: dict[Variable, Value], nudged: dict[Variable, Value]) -> bool:
    first = piece.member(piece.batch_shape, (0,) * len(piece.batch_shape)) if piece.batch_shape else piece
    before, after = (_jumps(first.substituted(dict(point))) for point in (at, nudged))
    return before.shape != after.shape or not np.allclose(before, after, rtol=1e-9, atol=0.0)


def _jumps(piece: Stretch) -> np.ndarray:
    y = Variable("y", (), float(piece.lo), float(piece.hi))
    marks = landmarks(piece.log_density(y), y, y.lo, y.hi)
    marks = marks[(y.lo < marks) & (marks < y.hi)]
    step = 1e-12 * np.maximum(np.abs(marks), 1e-100)
    left, right = (piece.log_density(marks + side) for side in (-step, step))
    return marks[np.abs(right - left) > 1e-6]


def require_full_rank(matrix: np.ndarray, parameters: list[Variable]) -> None:
    own = np.diag(matrix)
    if not np.all(np.isfinite(matrix)):
        raise NotRegularError("The Fisher information is infinite here. Move the parameters off their edge.")
    scale = np.sqrt(np.where(own > 0, own, 1.0))
    values, vectors = np.linalg.eigh(matrix / scale / scale[:, None])
    if values[0] < _SINGULAR:
        names = ", ".join(
            each.name for each, part in zip(parameters, vectors[:, 0], strict=True) if abs(part) > 1e-3
        )
        raise NotRegularError(
            f"The Fisher information is singular: the model does not change along a direction in {names}. "
            "Drop or fix a parameter."
        )
