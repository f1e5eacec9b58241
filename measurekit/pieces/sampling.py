"""Draws from a sum of pieces."""

import functools
import math
from itertools import pairwise
from typing import Any

import numpy as np

from measurekit.numerics.lookup.lattice_tables import draw_indices
from measurekit.pieces.cumulative import total
from measurekit.pieces.direct import direct_of_line
from measurekit.pieces.law import formula
from measurekit.pieces.line import uniform_levels
from measurekit.pieces.piece import Piece, Pieces, Shape, batch_shape_of
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.stretch import Stretch

_RARE = 1e-3
# With this share of a law's draws kept, rejection is quicker than a formula for quantiles.
_COMMON = 0.2
_MOST_WINDOWS = 32
_MOST_AT_ONCE = 1 << 20


def draw(pieces: Pieces, rng: np.random.Generator, size: Shape) -> Any:
    """An array of shape `size` + event, or a dict of them. `size` ends with the batch shape."""
    if len(pieces) == 1:
        return _drawn(pieces[0], rng, size)
    if (windows := _windows_of_one_law(pieces)) is not None:
        return _by_rejection(windows, rng, size)
    whole = total(pieces)
    shares = [(piece.total / whole).value for piece in pieces]
    if batch_shape_of(pieces):
        edges = np.cumsum(np.stack(np.broadcast_arrays(*shares), axis=-1), axis=-1)
        chosen = np.sum(rng.random((*size, 1)) >= edges[..., :-1], axis=-1)
    else:
        chosen = draw_indices(np.array(shares), size, rng)
    chosen = np.ravel(chosen).astype(np.min_scalar_type(len(pieces)))
    order, counts = chosen.argsort(kind="stable"), np.bincount(chosen, minlength=len(pieces))
    groups = [order[start:stop] for start, stop in pairwise([0, *counts.cumsum().tolist()])]
    taken = [(piece, places) for piece, places in zip(pieces, groups, strict=True) if places.size] or [
        (pieces[0], groups[0])
    ]
    parts = [
        _drawn(
            piece.at(size, np.unravel_index(places, size)) if piece.batch_shape else piece, rng, places.shape
        )
        for piece, places in taken
    ]
    if isinstance(parts[0], dict):
        return {name: _scattered([part[name] for part in parts], order, size) for name in parts[0]}
    return _scattered(parts, order, size)


def _drawn(piece: Piece, rng: np.random.Generator, size: Shape) -> Any:
    """By rejection for a cut density that has a sampler, unless its quantiles are quicker."""
    if isinstance(piece, Stretch) and any(piece.cut) and piece.is_plain and formula(piece.law, "sample"):
        least = _COMMON if formula(piece.law, "quantile") else _RARE
        if piece.unweighted_total().value > least and not piece.loses_draws:
            return _by_rejection([piece], rng, size)
        if (direct := direct_of_line(piece)) is not None:
            inverse = direct.on_arrays("quantile", functools.partial(quantile, [piece]))
            return inverse(uniform_levels(rng, math.prod(size))).reshape(size)
    return piece.draw(rng, size)


def _windows_of_one_law(pieces: Pieces) -> list[Stretch] | None:
    """The pieces in order, if they are disjoint windows on much of one law, as a map's branches are."""
    windows = [each for each in pieces if isinstance(each, Stretch) and any(each.cut) and each.is_plain]
    if len(windows) < len(pieces) or len(windows) > _MOST_WINDOWS or not formula(windows[0].law, "sample"):
        return None
    windows.sort(key=lambda each: each.start)
    for left, right in pairwise(windows):
        is_alike = left.law is right.law and left.weight.log == right.weight.log
        if not (
            is_alike
            and left.stop <= right.start
            and all(map(np.array_equal, left.parameters, right.parameters))
        ):
            return None
    is_sound = _share(windows) > _COMMON and not any(each.loses_draws for each in windows)
    return windows if is_sound else None


def _share(windows: list[Stretch]) -> float:
    """Of their law's mass."""
    return float((total(windows) / windows[0].weight).value)


def _by_rejection(windows: list[Stretch], rng: np.random.Generator, size: Shape) -> np.ndarray:
    """Draws of the law, each put in its place by the window that holds it."""
    first, count, share = windows[0], math.prod(size), _share(windows)
    kept = [np.empty(0)]
    while (missing := count - sum(map(len, kept))) > 0:
        tries = missing if share > 1 - 1e-9 else int(1.05 * missing / share) + 16
        u = first.law.exact_sample(rng, (min(tries, _MOST_AT_ONCE),), *first.parameters)
        if len(windows) == 1:
            kept.append(
                first.point(u.compress((first.start <= u) & (u <= first.stop))).clip(first.lo, first.hi)
            )
            continue
        x, is_held = np.empty(u.shape), np.zeros(u.shape, bool)
        for each in windows:
            places = np.flatnonzero((each.start <= u) & (u <= each.stop))
            x[places], is_held[places] = np.clip(each.point(u[places]), each.lo, each.hi), True
        kept.append(x[is_held])
    return np.concatenate(kept)[:count].reshape(size)


def _scattered(parts: list[np.ndarray], order: np.ndarray, size: Shape) -> np.ndarray:
    joined = np.concatenate(parts)
    result = np.empty_like(joined)
    result[order] = joined
    return result.reshape(size + joined.shape[1:])
