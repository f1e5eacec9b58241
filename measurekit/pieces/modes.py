"""The mode of a sum of pieces: the heaviest atom, or else the highest density."""

import itertools
from typing import Any

import numpy as np

from measurekit.engines.line import LineDensity
from measurekit.errors import UnsupportedError
from measurekit.expr import Variable
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.density import add_logs, local
from measurekit.pieces.piece import Pieces
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import MOST_BY_VALUE


def segments(stretches: list[Stretch]) -> list[LineDensity]:
    """The summed density of plain pieces, on each interval over which the same pieces overlap."""
    cuts = sorted({float(end) for each in stretches for end in (each.lo, each.hi)})
    found = []
    for lo, hi in itertools.pairwise(cuts):
        x, log = Variable("x", lo=lo, hi=hi), -np.inf
        for each in stretches:
            if each.lo <= lo and hi <= each.hi:
                log = add_logs(log, each.log_density(x))
        if np.ndim(log) or not isinstance(log, float) or log > -np.inf:
            found.append(LineDensity(log, x, lo, hi))
    return found


def mode(pieces: Pieces) -> Any:
    """For plain pieces. The least of several equal modes."""
    pieces = [piece for piece in consolidated(pieces) if not piece.total.is_zero]
    dimensions = [piece.dimension for piece in pieces if piece.dimension is not None]
    if len(dimensions) == len(pieces):
        pieces = [piece for piece in pieces if piece.dimension == min(dimensions)]
    if len(pieces) == 1:
        return pieces[0].mode()
    if all(isinstance(piece, Stretch) for piece in pieces):
        x, logs = np.transpose(
            [each.mode() for each in segments([p for p in pieces if isinstance(p, Stretch)])]
        )
    elif all(isinstance(piece, Atoms | Run) for piece in pieces):
        x = np.sort(np.concatenate([_candidates(piece, pieces) for piece in pieces]))
        logs = local(pieces, x)[1]
    else:
        raise UnsupportedError(
            "The mode of a sum of laws on vectors is not available. Ask a marginal for its mode."
        )
    return x[np.argmax(logs >= logs.max() - 1e-14)]


def _candidates(piece: Any, pieces: Pieces) -> np.ndarray:
    if isinstance(piece, Atoms):
        return piece.points
    if piece.count <= MOST_BY_VALUE:
        return piece.point(piece.start + np.arange(piece.count))
    if piece.is_bent:
        return np.array([piece.mode()])
    k = piece.variable()
    lattices = [
        each
        for each in pieces
        if isinstance(each, Run) and not each.is_bent and each.lattice.covers(piece.lattice)
    ]
    log = -np.inf
    for each in lattices:
        first, stride = each.frame.nearest(piece.frame.origin)[0], np.rint(piece.frame.step / each.frame.step)
        log = add_logs(log, each.log_mass(first + stride * k))
    return np.array([piece.point(LineDensity(log, k, k.lo, k.hi, discrete=True).mode()[0])])
