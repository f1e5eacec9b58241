"""The law of the sum of two independent variables on the line."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.kernel import same
from measurekit.arithmetic.atoms import MOST_PAIRS, each_atom, paired
from measurekit.arithmetic.central import Central, Smeared, Summands
from measurekit.arithmetic.closed import closed_sum
from measurekit.arithmetic.deferred import DeferredSum
from measurekit.arithmetic.lattices import lattice_sum
from measurekit.arithmetic.normal_exponential import NormalExponential
from measurekit.arithmetic.operands import density_of
from measurekit.arithmetic.shifted import Shifted, shifted
from measurekit.arithmetic.tabulated import TABLE_ERROR, Tabulated, connected, have_gaps, pooled
from measurekit.arithmetic.terms import TwoTerms
from measurekit.errors import UnsupportedError
from measurekit.expr import is_traced
from measurekit.numerics.convolution.convolved import convolved
from measurekit.numerics.convolution.densities import Density
from measurekit.numerics.convolution.depth import Depth
from measurekit.numerics.convolution.fourier import Middle
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.cumulative import total
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.quantiles import bulk_of_run, span
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import Weight
from measurekit.sets import WHOLE_NUMBERS

FEW_PIECES = 16
MOST_PIECES = 500
_SHORT_RUN = 100_000


class SumOfDensities(TwoTerms, Central):
    def __init__(self, first: Pieces, second: Pieces) -> None:
        super().__init__(*map(operator.add, span(first), span(second)))
        self.first, self.second = first, second

    def density(self, depth: Depth) -> Density:
        return convolved(density_of(self.first, depth), density_of(self.second, depth))

    @cached_property
    def summands(self) -> Summands | None:
        first, second = Summands.of(self.first), Summands.of(self.second)
        return first and second and first.plus(second)

    @cached_property
    def middle(self) -> Middle | Smeared | None:
        return self.summands and self.summands.middle()


def added(first: Pieces, second: Pieces) -> list[Piece]:
    """The convolution of two finite measures, each given as atoms, runs and stretches."""
    first, second = operand(first), operand(second)
    if not all(each.is_plain for each in (*first, *second)):
        return [part for own in first for other in second for part in _of_batches(own, other)]
    (own_points, own), (other_points, other) = by_kind(first), by_kind(second)
    if not (own_points or other_points):
        return kept_few(_of_densities(own, other))
    found = [part for a in own_points for b in other_points for part in _of_points(a, b)]
    stretches = _of_densities(own, other)
    stretches += [part for each in own_points for part in _shifts(each, other)]
    stretches += [part for each in other_points for part in _shifts(each, own)]
    return [*consolidated(found), *kept_few(stretches)]


def operand(pieces: Pieces) -> tuple[Piece, ...]:
    """The pieces that have mass, once they are known to be on the line and finite."""
    for piece in pieces:
        if not isinstance(piece, (Stretch, Atoms, Run)):
            raise UnsupportedError("Arithmetic needs measures on numbers. Take a marginal, or use a Joint.")
        is_infinite = not is_traced(log := piece.total.log) and log == np.inf
        if is_infinite is not False and np.count_nonzero(is_infinite):
            raise UnsupportedError(
                "Arithmetic needs measures of finite mass. Restrict or reweight them first."
            )
    return consolidated([each for each in pieces if not each.total.is_zero])


def by_kind(pieces: Pieces) -> tuple[list[Any], list[Any]]:
    """Those made of points, and the stretches."""
    return [each for each in pieces if not each.dimension], [each for each in pieces if each.dimension]


def kept_few(stretches: list[Piece]) -> list[Piece]:
    """Pooled where there are many, or where several would each need a table of their own."""
    if len(stretches) < 2:
        return stretches
    tables = sum(isinstance(each.law, Tabulated) for each in stretches)  # type: ignore[attr-defined]
    return pooled(stretches) if len(stretches) > (4 if tables else 4 * FEW_PIECES) else stretches


def moved_by(atoms: Atoms, piece: Piece) -> list[Piece]:
    return [
        part.weighted(weight)
        for point, weight in each_atom(atoms)
        for part in ([piece] if same(point, 0.0) else piece.moved(point, 1.0))
    ]


def _of_densities(first: Pieces, second: Pieces) -> list[Piece]:
    if len(first) * len(second) <= 4 * FEW_PIECES:
        closed = [closed_sum(own, other) for own in first for other in second]
        if None not in closed:
            return [part for parts in closed for part in parts or []]
    found: list[Piece] = []
    for own in connected(first):
        for other in connected(second):
            for one, rest in ((own, other), (other, own)):
                if len(one) == 1 and (parts := _unshifted(one[0])) is not None:
                    # The densities meet first, so that the many shifts never enter an integral.
                    found += _shifts(parts[0], _of_densities(parts[1], rest))
                    break
            else:
                law = SumOfDensities(own, other)
                found.append(law.piece(total(own) * total(other), have_gaps([*own, *other])))
    return found


def _unshifted(piece: Any) -> tuple[Any, list[Piece]] | None:
    """The shifts and the stretches behind a whole piece that is their sum."""
    if not isinstance(law := piece.law, Shifted) or any(piece.cut) or piece.is_bent:
        return None
    shifts, stretches = law.shifts.weighted(piece.weight), list(law.second)
    if piece.frame is WHOLE_NUMBERS:
        return shifts, stretches
    origin, step = piece.frame[:2]
    return shifts.moved(origin, step)[0], [part for each in stretches for part in each.moved(0.0, step)]


def _shifts(points: Atoms | Run, stretches: Pieces) -> list[Piece]:
    """Points plus densities."""
    if isinstance(points, Run) and points.count <= _SHORT_RUN:
        (points,) = points.listed()  # type: ignore[assignment]
    if isinstance(points, Atoms) and (points.count == 1 or points.count * len(stretches) <= FEW_PIECES):
        return [part for each in stretches for part in moved_by(points, each)]
    found: list[Piece] = []
    for group in connected(stretches):
        if len(group) == 1 and (parts := _unshifted(group[0])) is not None:
            found += [part for each in _of_points(points, parts[0]) for part in _shifts(each, parts[1])]  # type: ignore[arg-type]
        elif (
            (whole := shifted(points, group)).has_gaps
            and isinstance(points, Atoms)
            and points.count <= 4 * FEW_PIECES
        ):
            found += [part for each in group for part in moved_by(points, each)]
        else:
            found.append(whole)
    return found


def _of_points(first: Any, second: Any) -> list[Piece]:
    if (closed := closed_sum(first, second)) is not None:
        return closed
    first, second = sorted([first, second], key=lambda each: (isinstance(each, Run), each.count))
    if isinstance(second, Atoms):
        return paired(first, second, np.add)
    if isinstance(first, Atoms) and first.count == 1:
        return moved_by(first, second)
    if max(first.count, second.count) <= _SHORT_RUN and first.count * second.count <= MOST_PAIRS:
        return paired(first.listed()[0], second.listed()[0], np.add)
    if (run := lattice_sum(first, second)) is not None:
        return run
    if first.count <= MOST_PIECES:
        return moved_by(first.listed()[0], second)
    return paired(*[bulk_atoms(each) for each in (first, second)], np.add)  # type: ignore[call-arg]


def bulk_atoms(piece: Atoms | Run) -> Any:
    """Points that lie on no lattice are listed, without the tails of a mass that no float holds."""
    return piece if isinstance(piece, Atoms) else bulk_of_run(piece)[0]


def _of_batches(first: Any, second: Any) -> list[Piece]:
    """Two pieces, of which one at least is batched or traced."""
    if first.is_plain and second.is_plain:
        return added([first], [second])
    if (closed := closed_sum(first, second)) is not None:
        return closed
    first, second = sorted([first, second], key=lambda each: (each.dimension, getattr(each, "count", 0)))
    if not second.dimension and second.count <= MOST_PIECES:
        return [part for a in first.listed() for b in second.listed() for part in paired(a, b, np.add)]
    if not first.dimension and first.count <= (MOST_PIECES if isinstance(first, Atoms) else FEW_PIECES):
        return [part for atoms in first.listed() for part in moved_by(atoms, second)]
    kind = NormalExponential if NormalExponential.fits([first, second]) else DeferredSum
    law, mass = kind(added, first, second), first.total * second.total
    lo, hi = (a + b for a, b in zip(_ends(first), _ends(second), strict=True))
    if second.dimension:
        return [Stretch.of(law, law.parameters, lo, hi, mass * Weight(error=TABLE_ERROR))]
    if all(isinstance(each, Run) and _is_whole(each) for each in (first, second)):
        return [Run.of(law, law.parameters, lo, hi, mass)]
    raise UnsupportedError(
        "A batch of sums of long lattices needs them on the whole numbers. Index the batch, as in m[0]."
    )


def _ends(piece: Any) -> tuple[Any, Any]:
    if isinstance(piece, Atoms):
        return np.min(piece.points, axis=-1), np.max(piece.points, axis=-1)
    return piece.lo, piece.hi


def _is_whole(run: Run) -> bool:
    return not run.is_bent and not is_traced(*run.frame) and not any(np.any(each % 1) for each in run.frame)
