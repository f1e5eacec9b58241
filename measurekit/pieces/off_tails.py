"""Masses and quantiles from a law's `central_cdf` and `central_quantile`, which fail in its tails."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from measurekit.pieces.line import Line

# Such a formula has an absolute error, so a smaller share has too few digits.
_LEAST_SHARE = 1e-3
_MISFIT = 1e-11
# Some integrate afresh for each point, so on many points our own quadrature is quicker.
_MOST_POINTS = 128


def _applies(line: Line, name: str, *arrays: Any) -> bool:
    is_offered = hasattr(line.law, name) and line.is_plain
    return is_offered and np.broadcast(*arrays).size <= _MOST_POINTS


def log_between(line: Line, start: Any, stop: Any) -> Any:
    """The law's log masses of windows, or None unless all are large enough."""
    if not _applies(line, "central_cdf", start, stop):
        return None
    below, up_to = line.law.central_cdf(np.array(np.broadcast_arrays(start, stop)), *line.parameters)
    return np.log(up_to - below) if np.all(up_to - below > _LEAST_SHARE) else None


def locate(line: Line, log_below: Any, log_above: Any) -> Any:
    """The points with these shares on their sides, or None unless the cdf confirms them all."""
    if any(line.cut) or not _applies(line, "central_quantile", log_below, log_above):
        return None
    level, tail = np.exp(log_below), np.exp(np.minimum(log_below, log_above))
    if not np.all(tail > _LEAST_SHARE):
        return None
    u = line.law.central_quantile(level, *line.parameters)
    return u if np.all(np.abs(line.law.central_cdf(u, *line.parameters) - level) < _MISFIT * tail) else None
