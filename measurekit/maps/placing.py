"""Cut a piece to a window, and put it through one affine or monotone step."""

from dataclasses import replace
from typing import Any

import numpy as np

from measurekit.analysis.kernel import surely
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, is_traced
from measurekit.maps.atoms import atom_at
from measurekit.maps.steps import Step
from measurekit.numerics.special.elementwise import any_true
from measurekit.pieces.curve import Bend, Curve
from measurekit.pieces.moved_end import MovedEnd
from measurekit.pieces.piece import Piece
from measurekit.pieces.requirements import require
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch, swapped_unless
from measurekit.pieces.weight import ONE
from measurekit.sets import Lattice, Window


def inside(piece: Stretch | Run, window: Window) -> list[Stretch | Run]:
    """The part in a window, unless it is known to be empty."""
    part: Any
    if isinstance(piece, Run):
        part = piece.narrowed(*piece.frame.indices(*window))
    elif window.lo is window.hi:
        return []
    else:
        if MovedEnd.of(piece, window.lo, window.hi):
            return piece.in_windows([window[:2]])  # type: ignore[return-value]
        part = piece.within(window.lo, window.hi)
        if is_traced(part.lo, part.hi) and surely(part.lo >= part.hi):
            return []
    for end, beyond in ((window.lo, np.inf), (window.hi, -np.inf)):
        if not is_traced(end) and any_true(end == beyond):
            part = part.weighted(ONE.where(end != beyond))
    return [part] if any_true(part.is_occupied) and not part.weight.is_zero else []


def moved(piece: Stretch | Run, shift: Value, scale: Value) -> list[Piece]:
    """The image under an affine map, which is an atom where the slope is 0."""
    if is_traced(scale):
        message = "A slope of {} that depends on a parameter must be given by a short finite prior."
        require(scale != 0, scale, message, UnsupportedError, at_edge=True)
    elif any_true(is_flat := np.equal(scale, 0)):
        atoms = atom_at(shift, piece.total.where(is_flat), [])
        rest = piece.weighted(ONE.where(~is_flat))
        return atoms if np.all(is_flat) else atoms + rest.moved(shift, np.where(is_flat, 1.0, scale))
    return piece.moved(shift, scale)


def bent(piece: Stretch | Run, bend: Bend) -> Stretch | Run:
    frame = Curve.of(piece.frame, bend)
    if isinstance(piece, Run):
        return replace(piece, frame=frame)
    ends = [
        (bend.end(t), 0.0) if is_traced(t) else bend.point(t, error)
        for t, error in zip((piece.lo, piece.hi), piece.end_errors, strict=True)
    ]
    (lo, below), (hi, above) = ends[:: bend.direction]
    if not is_traced(lo, hi, *bend.limits) and any_true(squeezed := (lo >= hi) & piece.is_occupied):
        if np.any(squeezed & np.isinf(lo)):
            raise UnsupportedError("This map takes the measure beyond the range of floats. Work in logs.")
        # A density keeps one float of room, so that it stays in every window that holds it.
        is_top = hi >= bend.limits[:: bend.direction][1]
        room: Any = np.where(squeezed & is_top & (hi != 0), np.nextafter(hi, -np.inf), lo)
        lo, hi = room[()], np.maximum(hi, np.where(squeezed, np.nextafter(room, np.inf), hi))
    return piece.placed(frame, lo, hi, (below, above))


def unbent(piece: Stretch | Run, step: Step) -> Stretch | Run | None:
    """The piece before its last bend, if the step undoes that."""
    if not isinstance(piece.frame, Curve):
        return None
    *before, last = piece.frame.stages
    if not (isinstance(last, Bend) and last.is_undone_by(step.value, step.variable)):
        return None
    return without_last_bend(piece, Curve.of(*before))


def without_last_bend(piece: Stretch | Run, frame: Lattice | Curve) -> Stretch | Run:
    """The piece on `frame`, which is what came before that bend."""
    if isinstance(piece, Run):
        return replace(piece, frame=frame)
    (lo, below), (hi, above) = frame.point(piece.start), frame.point(piece.stop)
    (lo, hi), errors = swapped_unless(frame.rises, lo, hi), swapped_unless(frame.rises, below, above)
    return replace(piece, frame=frame, lo=lo, hi=hi, end_errors=(0.0, 0.0) if is_traced(*errors) else errors)
