"""Lebesgue's decomposition and the canonical base measure, for plain pieces of any kind."""

import functools
import math
from dataclasses import replace

import numpy as np

from measurekit.charts.charted import Charted
from measurekit.charts.evaluation import local_parts, reference_charts
from measurekit.charts.gates import output_gates
from measurekit.charts.remainder import Remainder
from measurekit.charts.solution import has_mass
from measurekit.charts.ungating import all_shut
from measurekit.charts.vectors import Block, Product, Structured, charts_of
from measurekit.errors import UnsupportedError
from measurekit.pieces import density
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.law import Flat
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, Pieces, batch_shape_of
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import Points, Reals, Set, Surface, set_of, union
from measurekit.sets.counts import Counts
from measurekit.sets.flats import Space

Parts = tuple[list[Piece], list[Piece]]


def live(pieces: Pieces) -> list[Piece]:
    """The plain pieces that have mass."""
    return [each for each in consolidated(pieces) if not isinstance(each, Line) or each.is_occupied]


def apart(pieces: Pieces) -> list[Piece]:
    """With a piece for each pattern of gates."""
    return [part for each in pieces for part in (each.by_pattern() if isinstance(each, Charted) else [each])]


def carrier(pieces: Pieces, dimension: int | None = None) -> Set:
    return union(each.carrier() for each in pieces if dimension is None or each.dimension == dimension)


def is_on_line(pieces: Pieces) -> bool:
    return all(isinstance(each, Line) or isinstance(each, Atoms) and not each.rank for each in pieces)


def has_one_support(piece: Piece) -> bool:
    """Whether all members of a batched piece live on the same set."""
    if not piece.batch_shape:
        return True
    if isinstance(piece, Line):
        stays = not any(map(np.ndim, (piece.start, piece.stop, *piece.frame)))
    else:
        stays = isinstance(piece, Block) and not piece.surface.batch_shape
    return stays and bool(np.all(piece.weight.log > -np.inf))


def _are_alike(members: Pieces) -> bool:
    return all(map(has_one_support, members))


def lebesgue(region: Set) -> list[Piece]:
    if isinstance(region, Space):
        return [Product(ONE, tuple(lebesgue(Reals)), region.event_shape)]
    if isinstance(region, Surface):
        return [Block(ONE, Flat, (), region)]
    return Stretch.of(Flat, (), -np.inf, np.inf).restricted(region)


def counting(region: Set) -> list[Piece]:
    """For a countable set."""
    if isinstance(region, Surface):
        return [Block(ONE, Flat, (), region)]
    if isinstance(region, Points) and region.cells is None:
        atoms = Atoms.of(region.points, ONE, region.errors, len(region.event_shape))
        return [
            replace(each, weight=Weight(np.ones(each.count), np.zeros(each.count)))
            if isinstance(each, Atoms) and each.is_plain
            else each
            for each in atoms
        ]
    cells = region.cells
    assert cells is not None
    pieces: list[Piece] = []
    rest = cells.at.copy()
    for lattice, _ in cells.lattices:
        on_lattice = replace(
            cells, at=rest, lattices=tuple(each for each in cells.lattices if each[0] is lattice)
        )
        pieces += replace(Run.of(Flat, (), -np.inf, np.inf), frame=lattice).restricted(set_of(on_lattice))
        rest = rest & ~lattice.nearest(cells.cuts, cells.errors)[1]
    return pieces + Atoms.of(cells.cuts[rest], ONE, cells.errors[rest])


def decompose(pieces: Pieces, reference: Pieces) -> Parts:
    """The parts of `pieces` that `reference` dominates, and that are singular to it."""
    pieces, reference = apart(live(pieces)), apart(live(reference))
    on_line = is_on_line([*pieces, *reference])
    dominated, singular = [], []
    sets = (
        {each: carrier(reference, each) for each in {piece.dimension for piece in pieces}} if on_line else {}
    )
    for piece in pieces:
        if on_line:
            region = sets[piece.dimension]
            parts = (
                (piece.restricted(region), piece.restricted(~region))
                if isinstance(piece, Atoms) or not (isinstance(region, Points) and region.cells is None)
                else ([], [piece])
            )
        else:
            parts = _decompose_vector(piece, reference)
        dominated += parts[0]
        singular += parts[1]
    return dominated, singular


def _decompose_vector(piece: Piece, reference: Pieces) -> Parts:
    if isinstance(piece, Atoms):
        held = density.local(reference, piece.points)[0] == 0
        parts = [
            Atoms.of(piece.points, piece.weight.where(side), piece.errors, piece.rank)
            for side in (held, ~held)
        ]
        return parts[0], parts[1]
    verdicts = [(each, _plain_verdict(each, piece)) for each in reference]
    if any(verdict for _, verdict in verdicts):
        return [piece], []
    rivals = [each for each, verdict in verdicts if verdict is None]
    if not rivals:
        return [], [piece]
    if isinstance(piece, Block) and piece.is_short:
        return decompose(piece.simpler, rivals)
    if (
        isinstance(piece, Product)
        and len(rivals) == 1
        and isinstance(rival := rivals[0], Product)
        and rival.shape == piece.shape
        and not batch_shape_of(piece.members)
        and _are_alike(rival.members)
    ):
        return _split_product(piece, decompose(piece.members, rival.member_at((0,) * len(rival.shape))))
    return _decompose_charts(piece, rivals)


def _split_product(piece: Product, members: Parts) -> Parts:
    """The part whose entries all lie in the first part of the members, and the rest."""
    kept, left = map(tuple, members)
    if not (kept and left):
        return ([piece], []) if kept else ([], [piece])
    return [replace(piece, members=kept)], [Remainder(piece.weight, kept, left, piece.shape)]


def _decompose_charts(piece: Piece, rivals: Pieces) -> Parts:
    charts = charts_of(rivals, "x")
    dominated: list[Piece] = []
    singular: list[Piece] = []
    for each in piece.charted if isinstance(piece, Structured) else [piece]:
        assert isinstance(each, Charted)
        if each.dimension is None:
            raise UnsupportedError(
                "This measure mixes dimensions within one piece. Split it with restrict first."
            )
        tests = [
            held
            for chart in charts
            for size, held, _ in local_parts(chart, each.chart.outputs)
            if size == each.dimension
        ]
        held = functools.reduce(np.logical_or, tests, np.False_)
        sides = [
            Charted.of(each.chart.times(where=[side]), each.is_named, each.weight)
            for side in (held, np.logical_not(held))
        ]
        inside, outside = (
            [part for part in side if isinstance(part, Charted) and has_mass(part.chart)] for side in sides
        )
        dominated += inside if outside else [each] if inside else []
        singular += outside if inside else [each] if outside else []
    return ([piece], []) if not singular else ([], [piece]) if not dominated else (dominated, singular)


def _plain_verdict(reference: Piece, piece: Piece) -> bool | None:
    """True if the structure shows that `reference` dominates `piece`, and False if that they are singular."""
    if None not in (piece.dimension, reference.dimension) and piece.dimension != reference.dimension:
        return False
    if isinstance(reference, Block) and isinstance(piece, Block):
        return reference.surface.covers(piece.surface)
    if isinstance(reference, Block) and isinstance(reference.surface, Space):
        (reference,) = lebesgue(reference.surface)
    if isinstance(piece, Block) and isinstance(piece.surface, Space):
        (piece,) = lebesgue(piece.surface)
    if isinstance(reference, Product) and isinstance(piece, Product) and reference.shape == piece.shape:
        return _verdict_by_entry(reference, piece)
    if isinstance(reference, Product) and isinstance(piece, Remainder) and reference.shape == piece.shape:
        if _verdict_by_entry(reference, Product(ONE, piece.kept + piece.left, piece.shape)):
            return True
        is_apart = _verdict_by_entry(reference, Product(ONE, piece.left, piece.shape)) is False
        return False if is_apart and _are_alike([*piece.left, *reference.members]) else None
    if (
        isinstance(reference, Product)
        and reference.shape == piece.event_shape
        and (line := _enclosing(piece))
    ):
        return _verdict_by_entry(reference, Product(ONE, (line,), reference.shape)) or None
    return reference is piece or None


def _enclosing(piece: Piece) -> Piece | None:
    """A measure on numbers whose product dominates the piece."""
    if isinstance(piece, Block) and isinstance(piece.surface, Counts):
        return Run.of(Flat, (), 0.0, piece.surface.n)
    return lebesgue(Reals)[0] if piece.dimension == math.prod(piece.event_shape) else None


def _verdict_by_entry(reference: Product, piece: Product) -> bool | None:
    alike = _are_alike([*piece.members, *reference.members])
    verdict: bool | None = True
    for index in [(0,) * len(piece.shape)] if alike else np.ndindex(piece.shape):
        dominated, singular = map(live, decompose(piece.member_at(index), reference.member_at(index)))
        if not dominated:
            return False
        verdict = None if singular else verdict
    return verdict


def base(pieces: Pieces) -> list[Piece]:
    """Lebesgue or counting measure on each carrier, counted once where carriers overlap."""
    pieces = apart(live(pieces))
    if is_on_line(pieces):
        return lebesgue(carrier(pieces, 1)) + counting(carrier(pieces, 0))
    found: list[Piece] = []
    for piece in pieces:
        for each in _reference(piece):
            found += decompose([each], found)[1] if found else [each]
    return found


def _reference(piece: Piece) -> list[Piece]:
    if isinstance(piece, Atoms):
        return counting(piece.carrier())
    if isinstance(piece, Block):
        return lebesgue(piece.surface)
    if isinstance(piece, Product) and _are_alike(piece.members):
        return [Product(ONE, tuple(base(piece.member_at((0,) * len(piece.shape)))), piece.shape)]
    if isinstance(piece, Product) and len(piece.members) == 1 and (flat := _flattened(piece.members[0])):
        return [Product(ONE, (flat,), piece.shape)]
    charted = piece.charted if isinstance(piece, Structured) else [piece]
    return [
        part
        for each in charted
        if isinstance(each, Charted)
        for chart in reference_charts(each.chart)
        for part in Charted.of(chart, each.is_named)
    ]


def _flattened(piece: Piece) -> Piece | None:
    """The base measures of a whole batch of laws on the line, in one piece."""
    if not isinstance(piece, Stretch | Run) or piece.has_gaps:
        return None
    if isinstance(piece, Stretch):
        return Stretch.of(Flat, (), piece.lo, piece.hi)
    return replace(Run.of(Flat, (), piece.start, piece.stop), frame=piece.frame)


def split_atoms(pieces: Pieces) -> Parts:
    """The atomic part and the atomless rest."""
    atomic: list[Piece] = []
    rest: list[Piece] = []
    for piece in pieces:
        if piece.dimension is None and isinstance(piece, Product):
            parts = _split_product(piece, split_atoms(piece.members))
            atomic, rest = atomic + parts[0], rest + parts[1]
        elif isinstance(piece, Remainder) and all(each.dimension for each in piece.left):
            rest.append(piece)
        elif piece.dimension is None and isinstance(piece, Structured):
            parts = split_atoms(piece.charted)
            atomic, rest = atomic + parts[0], rest + parts[1]
        elif isinstance(piece, Charted) and piece.is_gated:
            parts = split_atoms([replace(piece, chart=each) for each in all_shut(piece.chart)])
            some_open = piece.chart.times(where=[sum(output_gates(piece.chart)) > 0])
            atomic, rest = atomic + parts[0], [*rest, *parts[1], replace(piece, chart=some_open)]
        elif piece.dimension is None:
            raise UnsupportedError(
                "This measure mixes dimensions within one piece. Split it with restrict first."
            )
        else:
            (rest if piece.dimension else atomic).append(piece)
    return atomic, rest
