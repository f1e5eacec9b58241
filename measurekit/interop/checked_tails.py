"""Hold SciPy's tails against its density, since some subtract from 1, underflow or approximate."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy import special

Method = Callable[..., Any]

_AGREEMENT = 1e-9
_ROUNDING = 1e-14
# A tail that was found by subtraction from 1 is 0 or above the first, and has enough digits above the second.
_SUBTRACTED = np.log([1e-17, 1e-6])
_UNDERFLOWN = np.log(1e-300)
_AT_ONCE = 256

_STEP = 1 / 16
_RUNGS = np.arange(-64, 89)[:, None] * _STEP
_REACHES = np.exp(np.pi / 2 * np.sinh(_RUNGS))
_LOG_WEIGHTS = np.log(_STEP * np.pi / 2 * np.cosh(_RUNGS) * _REACHES)
_NODES, _WEIGHTS = leggauss(6)


def confirmed_cdf(cdf: Method, log_density: Method, x: Any, *shapes: Any) -> Any:
    """NaN where the cdf does not grow by the density's integral over a short step towards the median."""
    level = cdf(x, *shapes)
    with np.errstate(all="ignore"):
        tail = np.minimum(level, 1 - level)
        step = np.copysign(np.minimum(tail / 20, 1e-3), 0.5 - level) / np.exp(log_density(x, *shapes))
        nodes = x + np.multiply.outer((_NODES + 1) / 2, step)
        mass = step * np.tensordot(_WEIGHTS / 2, np.exp(log_density(nodes, *shapes)), 1)
        agrees = np.abs(cdf(x + step, *shapes) - level - mass) <= _AGREEMENT * np.abs(mass) + _ROUNDING
    return np.where(agrees | (np.abs(tail) < _ROUNDING), level, np.nan)


def mended_log_tail(log_tail: Method, log_density: Method, side: float, x: Any, *shapes: Any) -> Any:
    """The log of the tail on this side, from the density where the formula has lost it to rounding."""
    logs = log_tail(x, *shapes)
    is_doubtful = (logs < _UNDERFLOWN) | (_SUBTRACTED[0] < logs) & (logs < _SUBTRACTED[1])
    if not (places := np.flatnonzero(is_doubtful)).size:
        return logs
    logs, columns = np.array(logs), np.broadcast_arrays(x, *shapes)
    with np.errstate(all="ignore"):
        places = places[np.isfinite(log_density(*[each.flat[places] for each in columns]))]
        for start in range(0, places.size, _AT_ONCE):
            block = places[start : start + _AT_ONCE]
            own, found = logs.flat[block], _beyond(log_density, side, *[each.flat[block] for each in columns])
            # A wider gap is not the formula's rounding, but mass that the nodes have missed.
            is_rounding = np.abs(np.exp(found) - np.exp(own)) < _ROUNDING
            logs.flat[block] = np.where(is_rounding & (np.abs(found - own) > _slack(found)), found, own)
    return logs[()]


def _slack(logs: Any) -> Any:
    return _AGREEMENT + _ROUNDING * np.abs(logs)


def _beyond(log_density: Method, side: float, x: Any, *shapes: Any) -> Any:
    """The log of a falling density's integral from x outwards. NaN unless every other node confirms it."""
    step = 1e-6 * np.abs(x)
    scale = step / (log_density(x, *shapes) - log_density(x + side * step, *shapes))
    terms = np.fmax(log_density(x + side * scale * _REACHES, *shapes), -np.inf) + _LOG_WEIGHTS
    fine, coarse = special.logsumexp(terms, axis=0), special.logsumexp(terms[::2], axis=0) + np.log(2)
    # The rule's error squares when its step is halved, but not at a kink.
    is_sure = (np.abs(fine - coarse) < 10 * _slack(fine)) & (terms[-1] <= fine + np.log(_ROUNDING))
    return np.where(is_sure, fine + np.log(scale), np.nan)
