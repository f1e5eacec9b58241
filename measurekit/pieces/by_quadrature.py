"""Queries on one plain density or lattice that has no formula for them, as `by_member` calls them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from measurekit.errors import NotConvergedError, UndefinedError, UnsupportedError
from measurekit.expr import Value, Variable
from measurekit.pieces import law as laws
from measurekit.pieces import named_averages
from measurekit.pieces.formula import Formula
from measurekit.pieces.piece import Pieces
from measurekit.pieces.squeezed import engine_in_points

if TYPE_CHECKING:
    from measurekit.pieces.curve import Curve
    from measurekit.pieces.line import Line
    from measurekit.pieces.stretch import Stretch

_REMOTE = -1e6


def density(pieces: Pieces, u: Any) -> Any:
    return _line(pieces).engine.log_density(u) if _line(pieces).is_occupied else -np.inf


def _line(pieces: Pieces) -> Line:
    return cast("Line", pieces[0])


def between(pieces: Pieces, start: Any, stop: Any) -> Any:
    line = _line(pieces)
    occupied = start <= stop if line.discrete else start < stop
    if not (line.is_occupied and np.any(occupied)):
        return np.full(np.shape(occupied), -np.inf)[()]
    start, stop = np.where(occupied, start, line.start), np.where(occupied, stop, line.stop)
    return np.where(occupied, line.engine.log_between(start, stop), -np.inf)[()]


def _has_mass(line: Line) -> bool:
    return bool(line.is_occupied) and not line.weight.is_zero


def locate(pieces: Pieces, log_below: Any, log_above: Any) -> Any:
    if not _line(pieces).is_occupied:
        return np.nan
    engine = _line(pieces).engine
    return engine.locate(log_below + engine.log_total, log_above + engine.log_total)


def integral(integrand: Formula, pieces: Pieces, *parameters: Any) -> Any:
    line = _line(pieces)
    if not _has_mass(line) or line.total.is_zero:
        return 0.0
    finite = bool(line.total.log < np.inf)
    scale = (line.total if finite else line.weight).value

    def one(*values: float) -> float:
        average = _average(line, integrand.at(line.engine.variable, *values), finite)
        return average if np.isinf(average) else float(scale * average)

    return np.vectorize(one, otypes=[float])(*parameters)[()] if parameters else one()


def average_of(line: Line, value: Value) -> float:
    """Of an expression of the engine's variable, under the law scaled to mass 1."""
    if (quick := named_averages.average(line, value)) is not None:
        return quick
    return line.engine.mean_log() if value is line.engine.formula.value else line.engine.average(value)


def _average(line: Line, value: Value, divide: bool = True) -> float:
    is_remote = line.total.log < _REMOTE
    try:
        # All that counts of so small a part is whether it diverges, and that needs no mass.
        return average_of(line, value) if divide and not is_remote else line.engine.average(value, False)
    except (NotConvergedError, UnsupportedError) as error:
        # A bounded part whose mass no float holds adds nothing, however steep it is.
        is_finite = is_remote and isinstance(error, NotConvergedError) or np.isfinite(line.stop - line.start)
        if line.total.value > 0 or not is_finite:
            raise
        return 0.0


def _for_moments(line: Line) -> Line:
    """With a quicker law of the same mean and variance, where its own offers one."""
    if not line.discrete and (quick := cast("Stretch", line).for_moments()) is not line:
        return quick
    if any(line.cut) or not hasattr(line.law, "for_moments"):
        return line
    law = line.law.for_moments(*line.parameters)
    return line if law is line.law else replace(line, law=law)


def mean_of(pieces: Pieces) -> float:
    line = _for_moments(_line(pieces))
    if not _has_mass(line):
        return np.nan
    if line.law is laws.Flat:
        return float(line.start / 2 + line.stop / 2)
    try:
        # From the nearer end, the quadrature's error is a share of the spread and not of the distance.
        anchor = float(np.clip(0.0, line.start, line.stop))
        return anchor + average_of(line, line.engine.variable - anchor)
    except UndefinedError:
        line.engine.log_total  # noqa: B018  (an undefined density is an error, unlike an undefined mean)
        return np.nan


def _of_points(line: Line, function: Callable[[Value], Value]) -> float:
    """An average over a curve, taken in the point itself where much of the mass has no float of its own."""
    try:
        return _average(line, function(line.point(line.engine.variable)))
    except NotConvergedError:
        if line.discrete or not cast("Curve", line.frame).has_formulas:
            raise
        engine = engine_in_points([line])
        if not abs(engine.log_total - line.unweighted_total().log) < 1e-9:
            raise
        return engine.average(function(engine.variable))


def bent_mean(pieces: Pieces) -> float:
    line = _line(pieces)
    if not _has_mass(line) or line.total.is_zero:
        return np.nan
    try:
        return _of_points(line, lambda x: x)
    except UndefinedError:
        return np.nan


def bent_variance(pieces: Pieces) -> float:
    mean, line = bent_mean(pieces), _line(pieces)
    if not np.isfinite(mean):
        return abs(mean)
    return _of_points(line, lambda x: (x - mean) ** 2)


def _from_start(line: Line) -> Line | None:
    """The law of the distance from its start, if a window holds too few floats to integrate over."""
    width = line.stop - line.start
    is_inside = line.ends[0] < line.start - 1e3 * width and line.stop + 1e3 * width < line.ends[1]
    if line.discrete or not (is_inside and 0 < width < 1e-6 * abs(line.start)):
        return None
    distance = Variable("x", lo=0.0, hi=float(width))
    law, parameters = Formula.of(line.law.log_density(line.start + distance, *line.parameters), distance)
    return replace(line, law=law, parameters=parameters, ends=(0.0, width), start=0.0, stop=width)


def variance_of(pieces: Pieces) -> float:
    pieces = [_for_moments(_line(pieces))]
    if (narrow := _from_start(_line(pieces))) is not None:
        return variance_of([narrow])
    mean = mean_of(pieces)
    if not np.isfinite(mean):
        return abs(mean)
    line = _line(pieces)
    # The rounded mean of a narrow window far from 0 is off by a fair share of its width.
    spread = average_of(line, (line.engine.variable - mean) ** 2)
    is_narrow = line.stop - line.start < 1e-6 * abs(mean)
    return spread - average_of(line, line.engine.variable - mean) ** 2 if is_narrow else spread
