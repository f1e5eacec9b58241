"""How far into its tails a law is worked out. Each depth is built only when a query needs it."""

import contextvars
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from measurekit._threads import setting

NEAREST, FARTHEST = 1e-280, 1e280
"""The distances from a knot that a table can cover."""


class Depth(NamedTuple):
    """Masses below exp(`dropped`) are left out, so that those above exp(`trusted`) keep their digits."""

    dropped: float
    trusted: float


BULK, TAILS, WHOLE = Depth(-60.0, -28.0), Depth(-800.0, -750.0), Depth(-np.inf, -np.inf)

_LEAST_NEEDED = contextvars.ContextVar("least_needed", default=-np.inf)


def needing(log: float) -> setting[Any]:
    """Within it, values below exp(`log`) need be right only on the scale of that number."""
    return setting(_LEAST_NEEDED, log)


def deepening(query: Callable[[Depth, np.ndarray], tuple[np.ndarray, np.ndarray]], x: Any) -> Any:
    """Each value from the first depth that is sure of it. `query` gives values, and where it is sure."""
    flat = np.ravel(np.asarray(x, dtype=float))
    values, pending = np.full(flat.size, np.nan), np.flatnonzero(flat == flat)
    for depth in (BULK, TAILS, WHOLE):
        if not pending.size:
            break
        values[pending], is_sure = query(depth, flat[pending])
        pending = pending[~is_sure if depth.trusted > _LEAST_NEEDED.get() else slice(0)]
    return values.reshape(np.shape(x))[()]
