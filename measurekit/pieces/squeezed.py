"""A density on a curve, where the curve squeezes points so near an end that u cannot tell them apart.

The log of a gamma variable is the plainest case: below -745 its inverse underflows. There the density is
spelt in the point itself, with logs and exponentials cancelled on paper, and masses are its integrals.
"""

from typing import Any

import numpy as np

from measurekit.analysis.asymptotics import limit
from measurekit.analysis.monomials import expression, polynomial, textbook
from measurekit.engines.line import LineDensity
from measurekit.errors import NotConvergedError, UndefinedError
from measurekit.expr import Value, Variable, is_traced
from measurekit.pieces.piece import Pieces, by_member

_LEAST = 1e-290
_BLURRED = 1e-5


def is_squeezed(piece: Any, u: Value) -> Any:
    """Whether `u` has lost digits that its point, near 0 or far out, still has."""
    found: Any = np.False_
    if not piece.frame.has_formulas:
        return found
    rises = piece.frame.rises
    for end, rising_end, falling_end in ((piece.start, piece.lo, piece.hi), (piece.stop, piece.hi, piece.lo)):
        place = np.where(rises, rising_end, falling_end)
        if np.count_nonzero(has_digits := (place == 0) | np.isinf(place)):
            reach = np.maximum(_BLURRED * np.abs(end), _LEAST)
            found = found | has_digits & ((u == end) | (np.abs(u - end) < reach) & np.isfinite(end))
    return found


def _is_inside(piece: Any, x: Value) -> Any:
    return (piece.lo < x) & (x < piece.hi)


def _is_clear(piece: Any, x: Value, u: Value) -> bool:
    """Whether all these points of a plain piece lie inside it, and none is squeezed."""
    x, u = np.asarray(x), np.asarray(u)
    return (
        piece.lo < x.min()
        and x.max() < piece.hi
        and not is_squeezed(piece, np.array([u.min(), u.max()])).any()
    )


def _is_lost(piece: Any, x: Value) -> Any:
    if not np.count_nonzero(is_inside := _is_inside(piece, x)):
        return is_inside
    return is_inside & is_squeezed(piece, np.clip(piece.frame.reach(x), piece.start, piece.stop))


def mended_density(piece: Any, x: Value, u: Value, log: Value) -> Value:
    """`log`, but for squeezed points, and for ends at which the law's density and the slope may cancel."""
    if piece.is_plain and np.size(x) and _is_clear(piece, x, u) and not np.isnan(np.sum(log)):
        return log
    log = np.where(np.isinf(x) & np.isnan(log), -np.inf, log)[()]
    # Within its rounding, a point outside an end is that end.
    below, above = piece.end_errors
    x = np.where((piece.lo - below <= x) & (x <= piece.hi + above), np.clip(x, piece.lo, piece.hi), x)[()]
    is_end = ((x == piece.lo) | (x == piece.hi)) & np.isfinite(x)
    is_open = (is_end | _is_inside(piece, x) & (is_squeezed(piece, u) | np.isnan(log))) & piece.is_occupied
    if not np.any(is_open):
        return log
    return np.where(
        is_open, by_member(_density, [piece], np.where(is_open, x, np.nan)) + piece.weight.log, log
    )


def mended_mass(piece: Any, lo: Value, hi: Value) -> tuple[Any, Any] | None:
    """Which windows have a squeezed end, and their log masses. None if there are none."""
    if piece.is_traced or is_traced(lo, hi) or not piece.frame.has_formulas:
        return None
    is_open = (_is_lost(piece, lo) | _is_lost(piece, hi)) & (piece.unweighted_total().log < np.inf)
    if not np.any(is_open):
        return None
    return is_open, by_member(_mass, [piece], np.where(is_open, lo, np.nan), hi) + piece.weight.log


def engine_in_points(pieces: Pieces) -> LineDensity:
    piece: Any = pieces[0]
    if "_in_points" not in piece.__dict__:
        x = Variable("x", lo=float(piece.lo), hi=float(piece.hi))
        u, log_slope = piece.frame.undone(x)
        log = piece.law.log_density(u, *piece.parameters) - log_slope
        piece.__dict__["_in_points"] = LineDensity(expression(polynomial(log, textbook)), x, x.lo, x.hi)
    return piece.__dict__["_in_points"]


def _mass(pieces: Pieces, lo: Any, hi: Any) -> Any:
    if np.all(np.isnan(lo)):
        return np.nan
    try:
        return engine_in_points(pieces).log_between(lo, hi)
    except UndefinedError:
        # The law and the map are both defined, so a NaN can only come from rounding.
        raise lost_digits("This far into the tail") from None


def lost_digits(where: str) -> NotConvergedError:
    return NotConvergedError(
        f"{where}, a step of the map rounds away digits that the answer needs. Ask at a less "
        "extreme point, or write the map without the cancellation: a law's quantile of a cdf, np.log1p "
        "and np.expm1 keep their digits."
    )


def _density(pieces: Pieces, x: Any) -> Any:
    x = np.asarray(x)
    if np.all(np.isnan(x)):
        return x
    engine = engine_in_points(pieces)
    found = np.array(np.broadcast_to(engine.formula(x), x.shape))
    for end, side in ((engine.lo, 1), (engine.hi, -1)):
        if (
            np.any(x == end)
            and (value := limit(engine.formula.value, engine.variable, end, side)) is not None
        ):
            found[x == end] = value
    if np.any(lost := np.isnan(found) & ~np.isnan(x)):
        found[lost] = _nearby(pieces[0], engine, x[lost])
    return found


def _nearby(piece: Any, engine: LineDensity, x: np.ndarray) -> np.ndarray:
    """From how the log-density runs a little further inside."""
    centre = piece.quantile(-np.log(2), -np.log(2))
    centre = centre if np.isfinite(centre) else np.clip(0.0, piece.lo, piece.hi)
    further, nearer = (engine.formula(x + share * (centre - x)) for share in (1e-9, 1e-11))
    return np.where(np.abs(nearer - further) < 1e-4, nearer, np.where(nearer > further, np.inf, -np.inf))
