"""How far into its tails a law is worked out. Each depth is built only when a query needs it."""

import contextlib
import contextvars
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from measurekit._threads import setting
from measurekit.errors import UnsupportedError

NEAREST, FARTHEST = 1e-280, 1e280
"""The distances from a knot that a table can cover."""


class Depth(NamedTuple):
    """Masses below exp(`dropped`) are left out, so that those above exp(`trusted`) keep their digits."""

    dropped: float
    trusted: float


BULK, TAILS, WHOLE = Depth(-60.0, -28.0), Depth(-800.0, -750.0), Depth(-np.inf, -np.inf)

Query = Callable[[Depth, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""It gives values, and where it is sure of them. At the whole depth, NaN is a value out of reach."""

_LEAST_NEEDED = contextvars.ContextVar("least_needed", default=-np.inf)
_IS_SCANNING = contextvars.ContextVar("is_scanning", default=False)


class OutOfReachError(UnsupportedError):
    """A value lies deeper in a tail than any table goes."""


def beyond_floats() -> OutOfReachError:
    return OutOfReachError(
        "This point is nearer to an end of the law, or farther out, than its table reaches (1e±260). "
        "Ask at a less extreme point, or work with the logarithm of the variable."
    )


def scanning() -> setting[Any]:
    """Within it, a value out of reach is NaN. Quadrature treats that as it does a formula's overflow."""
    return setting(_IS_SCANNING, True)


def needing(log: float) -> setting[Any]:
    """Within it, values below exp(`log`) need be right only on the scale of that number."""
    return setting(_LEAST_NEEDED, log)


def refuse_unless_scanning(reason: str) -> None:
    if not _IS_SCANNING.get():
        raise OutOfReachError(reason)


def deepening(query: Query, x: Any) -> Any:
    """Each value from the first depth that is sure of it."""
    flat = np.ravel(np.asarray(x, dtype=float))
    values, pending = np.full(flat.size, np.nan), np.flatnonzero(flat == flat)
    for depth in (BULK, TAILS):
        if pending.size:
            values[pending], is_sure = query(depth, flat[pending])
            pending = pending[~is_sure if depth.trusted > _LEAST_NEEDED.get() else slice(0)]
    if pending.size:
        values[pending] = _deepest(query, flat[pending])
    return values.reshape(np.shape(x))[()]


def _deepest(query: Query, x: np.ndarray) -> np.ndarray:
    values = np.full(x.size, np.nan)
    excused = (OutOfReachError,) if _IS_SCANNING.get() else ()
    # A table that is built now is kept, so it must have no gaps.
    with contextlib.suppress(*excused), setting(_IS_SCANNING, False):
        values = query(WHOLE, x)[0]
        if np.isnan(values).any():
            raise beyond_floats()
    return values
