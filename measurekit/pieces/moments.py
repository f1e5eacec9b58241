"""Means and variances of a sum of pieces. NaN stands for one that does not exist."""

import math
from collections.abc import Callable

import numpy as np

from measurekit.expr import Value, is_traced
from measurekit.pieces import cut_moments
from measurekit.pieces.cumulative import total
from measurekit.pieces.piece import Piece, Pieces


def _average(pieces: Pieces, value_of: Callable[[Piece], Value], rank: int) -> Value:
    if len(pieces) == 1:
        return value_of(pieces[0])
    whole = total(pieces)
    result: Value = 0.0
    for piece in pieces:
        if piece.total.is_zero:
            continue
        share = piece.total / whole
        if rank:
            share = share.each(lambda part: np.expand_dims(part, tuple(range(-rank, 0))))
        value = value_of(piece)
        term = share.value * value
        if not (is_traced(term) or isinstance(term, float) and math.isfinite(term)):
            # A share that underflows still makes an infinite moment infinite.
            term = np.where(share.log > -np.inf, np.where(np.isinf(value), value, term), 0.0)
        result = result + term
    return result


def mean(pieces: Pieces) -> Value:
    return _average(pieces, cut_moments.mean, len(pieces[0].event_shape))


def variance(pieces: Pieces) -> Value:
    if len(pieces) == 1:
        return cut_moments.variance(pieces[0])
    centre = mean(pieces)
    spread = _average(
        pieces,
        lambda piece: cut_moments.variance(piece) + (cut_moments.mean(piece) - centre) ** 2,
        len(pieces[0].event_shape),
    )
    return spread if is_traced(centre) else np.where(np.isinf(centre), np.inf, spread)


def covariance(pieces: Pieces) -> Value:
    if len(pieces) == 1:
        return pieces[0].covariance()
    centre = mean(pieces)

    def about_centre(piece: Piece) -> Value:
        offset = piece.mean() - centre
        return piece.covariance() + offset[..., :, None] * offset[..., None, :]

    return _average(pieces, about_centre, 2)
