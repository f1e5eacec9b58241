"""How far into its tails a law is worked out. Each depth is built only when a query needs it."""

import contextvars
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

NEAREST, FARTHEST = 1e-280, 1e280
"""The distances from a knot that a table can cover."""


class Depth(NamedTuple):
    """Masses below exp(`dropped`) are left out, so that those above exp(`trusted`) keep their digits."""

    dropped: float
    trusted: float


BULK, TAILS, WHOLE = Depth(-60.0, -28.0), Depth(-800.0, -750.0), Depth(-np.inf, -np.inf)

_LEAST_NEEDED = contextvars.ContextVar("least_needed", default=-np.inf)


class needing:
    """Within it, values below exp(`log`) need be right only on the scale of that number."""

    def __init__(self, log: float) -> None:
        self._log = log

    def __enter__(self) -> None:
        self._token = _LEAST_NEEDED.set(self._log)

    def __exit__(self, *error: object) -> None:
        _LEAST_NEEDED.reset(self._token)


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
