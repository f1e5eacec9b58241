"""The Monte Carlo standard error of an expectation under a sum of pieces."""

from typing import Any

import numpy as np

from measurekit.charts.charted import Charted
from measurekit.charts.simulated import needs_simulation, simulated_estimate
from measurekit.charts.vectors import Structured
from measurekit.engines.simulation.record import recording
from measurekit.expr import elements, shape_of
from measurekit.pieces.cumulative import total
from measurekit.pieces.piece import Piece, Pieces, batch_shape_of
from measurekit.pieces.user_function import UserFunction


def standard_error(pieces: Pieces, function: UserFunction) -> Any:
    """Each piece's own error, and that of its share of the mass. Pieces may share draws, so errors add."""
    if not batch_shape_of(pieces):
        pieces = [
            part for each in pieces for part in (each.simpler if isinstance(each, Structured) else [each])
        ]
    whole = total(pieces)
    if not whole.is_simulated and not any(isinstance(each, Charted) for each in pieces):
        return 0.0
    live = [each for each in pieces if not each.total.is_zero]
    parts = [_of_piece(each, function) for each in live]
    shares = [(each.total / whole).value for each in live]
    centre = sum(share * mean for share, (mean, _) in zip(shares, parts, strict=True))
    within = sum(share * error for share, (_, error) in zip(shares, parts, strict=True))
    between = sum(
        (share * each.total.error * (mean - centre)) ** 2
        for each, share, (mean, _) in zip(live, shares, parts, strict=True)
        if each.total.is_simulated and len(live) > 1
    )
    return np.where(np.isfinite(centre), np.sqrt(within**2 + between), 0.0)


def _of_piece(piece: Piece, function: UserFunction) -> tuple[Any, Any]:
    """The mean under one piece, and its standard error."""
    with recording() as simulated:
        mean = piece.integrate(function) / piece.total.value
    if isinstance(piece, Charted):
        error: Any = 0.0
        for chart, value in piece.values_of(function) if simulated or piece.total.is_simulated else ():
            errors = [
                simulated_estimate(chart, each)[1] if needs_simulation(chart, each) else 0.0
                for each in elements(value)
            ]
            error = np.maximum(error, np.reshape(errors, shape_of(value)))
        return mean, error
    if not piece.total.is_simulated or not np.all(np.isfinite(mean)):
        return mean, 0.0
    # The error of a simulated law on the line is at least 1 / sqrt(ess).
    variance = piece.integrate(function.then(lambda value: (1.0 * value - mean) ** 2)) / piece.total.value
    return mean, np.sqrt(variance) * float(piece.total.error)
