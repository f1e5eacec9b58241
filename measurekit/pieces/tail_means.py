"""Averages about a point, or over one tail, of a sum of plain pieces on the line."""

from typing import Any

import numpy as np

from measurekit.errors import NotConvergedError, UndefinedError, UnsupportedError
from measurekit.pieces import cumulative, moments
from measurekit.pieces.line import Line
from measurekit.pieces.overlay import as_probability
from measurekit.pieces.piece import Pieces
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.user_function import UserFunction
from measurekit.sets import Interval


def partial_moment(pieces: Pieces, x: float, upper: bool, about: float) -> float:
    """The integral of X - `about` over the points above `x`, or else below it."""
    side = Interval(x, np.inf, "neither") if upper else Interval(-np.inf, x, "neither")
    parts = [part for piece in pieces for part in piece.restricted(side)]
    centred = [moved for part in parts for moved in part.moved(-about, 1.0)]
    return float(sum(part.integrate(UserFunction(lambda x: x)) for part in centred))


def rescaled_std(pieces: Pieces, std: Any) -> Any:
    """`std` or, where the variance has left the range of floats, one found in the law's own units."""
    pieces = as_probability(pieces)
    unit = _spread(pieces)
    if 1e-140 < std < np.inf or 1e-130 < unit < 1e130 or not 0 < unit < np.inf:
        return std
    mean = float(moments.mean(pieces))
    if not np.isfinite(mean):
        return std
    if (law := _named_in_units(pieces, unit)) is not None:
        return unit * np.sqrt(moments.variance(law.pieces))
    square = UserFunction(lambda x: (x / unit - mean / unit) ** 2)
    return unit * np.sqrt(sum(piece.integrate(square) for piece in pieces))


def _spread(pieces: Pieces) -> float:
    """Half the width of nearly all the mass, or of less where floats cannot follow a tail that far."""
    try:
        ends = quantile(pieces, np.array([1e-9, 1 - 1e-9]))
    except (NotConvergedError, UnsupportedError):
        ends = quantile(pieces, np.array([0.01, 0.99]))
    return float(np.ptp(ends / 2))


def _named_in_units(pieces: Pieces, unit: float) -> Any:
    """The named law of X / `unit` up to a shift, if there is one."""
    only = pieces[0]
    if len(pieces) > 1 or not isinstance(only, Line) or only.is_bent or any(only.cut):
        return None
    affine = only.formula("affine")
    return affine(0.0, abs(only.frame.step) / unit) if affine else None


def tail_mean(pieces: Pieces, level: Any) -> Any:
    """The average of the quantiles above each level."""
    pieces = as_probability(pieces)
    return np.vectorize(lambda each: _tail_mean(pieces, each), otypes=[float])(level)[()]


def _tail_mean(pieces: Pieces, level: float) -> float:
    edge = float(quantile(pieces, level))
    if level == 1 or np.isnan(level) or edge == np.inf:
        return edge
    if level >= 0.5:
        return edge + partial_moment(pieces, edge, True, about=edge) / (1 - level)
    mean = float(moments.mean(pieces))
    if level == 0:
        if np.isnan(mean):
            raise UndefinedError("The mean does not exist, as both tails diverge. Give a level above 0.")
        return mean
    if np.isfinite(mean):
        return (mean - level * edge - partial_moment(pieces, edge, False, about=edge)) / (1 - level)
    on_edge = cumulative.tail(pieces, edge, upper=False) - level
    return float(partial_moment(pieces, edge, True, about=0.0) + edge * on_edge) / (1 - level)
