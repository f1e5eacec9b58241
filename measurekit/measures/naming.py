"""The named law that a measure equals."""

import numpy as np

from measurekit.charts import order
from measurekit.charts.charted import POINT, Charted
from measurekit.charts.projection import law_of
from measurekit.charts.vectors import Block, Product
from measurekit.expr import Value, Variable
from measurekit.maps.naming import image_family
from measurekit.measures.bases import Dirac, Discrete, base_of
from measurekit.measures.measure import Measure
from measurekit.measures.probability import MASS_TOLERANCE
from measurekit.measures.sums import Mixture
from measurekit.pieces import law as laws
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.recognition import recognise
from measurekit.pieces.stretch import Stretch


def _is_one(mass: Value, error: float = 0.0) -> bool:
    return bool(np.all(np.abs(np.subtract(mass, 1)) <= MASS_TOLERANCE + 10 * error))


def closed_form(measure: Measure) -> Measure | None:
    if measure._is_traced or not measure.pieces:
        return None
    pieces = order.live(measure.pieces)
    is_probability = _is_one(measure._total.value, measure._total.error)
    parts = [law for piece in pieces if is_probability and (law := named(piece)) is not None]
    if parts and len(parts) == len(pieces):
        if len(parts) == 1:
            return parts[0]
        shares = np.broadcast_arrays(*[(piece.total / measure._total).value for piece in pieces])
        return Mixture(parts, np.stack(shares, axis=-1))
    if len(pieces) == 1 and isinstance(atoms := pieces[0], Atoms) and atoms.is_plain:
        return Discrete(atoms.points, atoms.weight.value)
    if not is_flat(pieces) or measure.batch_shape:
        return None
    base = base_of(measure)
    return base if base == measure else None


def is_flat(pieces: Pieces) -> bool:
    """Whether the pieces are multiples of base measures."""
    return all(
        is_flat(each.members)
        if isinstance(each, Product)
        else isinstance(each, Atoms)
        or getattr(each, "law", None) is laws.Flat
        and not getattr(each, "is_bent", False)
        for each in pieces
    )


def named(piece: Piece) -> Measure | None:
    """The named probability measure that a piece of finite mass is a multiple of."""
    if isinstance(piece, Atoms):
        if piece.count == 1 and not piece.rank:
            return Dirac(piece.points[..., 0][()])
        return Discrete(piece.points, piece.shares) if np.ndim(piece.points) == piece.rank + 1 else None
    if isinstance(piece, Charted) and piece.is_plain and not piece.is_named:
        simplest = law_of(piece.chart, piece.chart.outputs[POINT])
        return named(simplest[0]) if len(simplest) == 1 and not isinstance(simplest[0], Charted) else None
    if isinstance(piece, Product):
        inner = closed_form(Measure(piece.members, "", (), piece.members[0].event_shape).normalize())
        if inner is None or piece.batch_shape:
            return None
        if inner.batch_shape == piece.shape:
            return inner.product()
        return inner.iid(piece.shape[0]) if len(piece.shape) == 1 and not inner.batch_shape else None
    if isinstance(piece, Line | Block) and (family := own_family(piece)) is not None:
        return family
    if isinstance(piece, Stretch) and piece.is_plain and not piece.has_gaps:
        x = Variable("x", (), float(piece.lo), float(piece.hi))
        found = recognise(piece.log_density(x), x, x.lo, x.hi)
        return None if found is None else own_family(found)
    return None


def own_family(piece: Line | Block, in_place: bool = True) -> Measure | None:
    """The named law behind a whole piece: where the piece lies or, if not `in_place`, before it was moved."""
    if not hasattr(piece.law, "from_parameters") or isinstance(piece, Line) and any(piece.cut):
        return None
    family: Measure = piece.law.from_parameters(*piece.parameters)
    if len(family.pieces) > 1 and not piece.batch_shape:
        return None
    if isinstance(piece, Block) or not in_place:
        return family
    if piece.is_bent:
        return image_family(piece)
    origin, step = piece.frame.origin, piece.frame.step
    if np.all((origin == 0) & (step == 1)):
        return family
    moved = piece.formula("affine")
    return moved and moved(origin, step)
