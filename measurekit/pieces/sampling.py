"""Draws from a sum of pieces."""

import math
from typing import Any

import numpy as np

from measurekit.numerics.lookup.lattice_tables import draw_indices
from measurekit.pieces.cumulative import total
from measurekit.pieces.law import formula
from measurekit.pieces.piece import Piece, Pieces, Shape, batch_shape_of
from measurekit.pieces.stretch import Stretch

_RARE = 1e-3
_MOST_AT_ONCE = 1 << 20


def draw(pieces: Pieces, rng: np.random.Generator, size: Shape) -> Any:
    """An array of shape `size` + event, or a dict of them. `size` ends with the batch shape."""
    if len(pieces) == 1:
        return _drawn(pieces[0], rng, size)
    whole = total(pieces)
    shares = np.stack(np.broadcast_arrays(*[(piece.total / whole).value for piece in pieces]), axis=-1)
    if batch_shape_of(pieces):
        chosen = np.sum(rng.random((*size, 1)) >= np.cumsum(shares, axis=-1)[..., :-1], axis=-1)
    else:
        chosen = draw_indices(shares, size, rng)
    chosen = np.ravel(chosen).astype(np.min_scalar_type(len(pieces)))
    groups = np.split(
        np.argsort(chosen, kind="stable"), np.cumsum(np.bincount(chosen, minlength=len(pieces)))[:-1]
    )
    taken = [(piece, places) for piece, places in zip(pieces, groups, strict=True) if places.size] or [
        (pieces[0], groups[0])
    ]
    parts = [
        _drawn(
            piece.at(size, np.unravel_index(places, size)) if piece.batch_shape else piece, rng, places.shape
        )
        for piece, places in taken
    ]
    order = np.concatenate(groups)
    if isinstance(parts[0], dict):
        return {name: _scattered([part[name] for part in parts], order, size) for name in parts[0]}
    return _scattered(parts, order, size)


def _drawn(piece: Piece, rng: np.random.Generator, size: Shape) -> Any:
    """By rejection for a cut density that has a sampler but would have to search for each quantile."""
    if not (isinstance(piece, Stretch) and piece.is_plain and any(piece.cut)):
        return piece.draw(rng, size)
    sample, count = formula(piece.law, "sample"), math.prod(size)
    if not sample or formula(piece.law, "quantile") or not (share := piece.unweighted_total().value) > _RARE:
        return piece.draw(rng, size)
    kept = [np.empty(0)]
    while (missing := count - sum(map(len, kept))) > 0:
        u = sample(rng, (min(int(1.2 * missing / share) + 16, _MOST_AT_ONCE),), *piece.parameters)
        kept.append(u[(piece.start <= u) & (u <= piece.stop)])
    return np.clip(piece.point(np.concatenate(kept)[:count]), piece.lo, piece.hi).reshape(size)


def _scattered(parts: list[np.ndarray], order: np.ndarray, size: Shape) -> np.ndarray:
    joined = np.concatenate(parts)
    result = np.empty_like(joined)
    result[order] = joined
    return result.reshape(size + joined.shape[1:])
