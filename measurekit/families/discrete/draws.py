"""Draws of counts too large for NumPy's generators, which first lose accuracy and then refuse."""

from typing import Any

import numpy as np

from measurekit.expr import Value
from measurekit.sets.matching import LARGEST_WHOLE

LARGE = 1e9
"""NumPy's generators serve for counts below this."""


def draw_log_concave(law: Any, rng: np.random.Generator, size: Any, *parameters: Value) -> Any:
    """From a family with log-concave masses, as floats."""
    mode = law.exact_mode(*parameters)
    columns = [
        np.broadcast_to(each, size).ravel()
        for each in (mode, law.log_density(mode, *parameters), *parameters)
    ]
    draws = np.full(len(columns[0]), np.inf)  # stays where a parameter has overflowed
    # Where floats skip whole numbers, they cannot tell the law from a normal one.
    coarse = (columns[0] > LARGEST_WHOLE) & (columns[0] < np.inf)
    own = [each[coarse] for each in columns[2:]]
    draws[coarse] = np.rint(rng.normal(law.exact_mean(*own), np.sqrt(law.exact_var(*own))))
    pending = np.flatnonzero((columns[0] <= LARGEST_WHOLE) & ~np.isnan(columns[1]))
    while pending.size:
        draws[pending], kept = _propose(law, rng, *[each[pending] for each in columns])
        pending = pending[~kept]
    return draws.reshape(size)


def _propose(
    law: Any, rng: np.random.Generator, mode: Any, log_top: Any, *parameters: Any
) -> tuple[Any, Any]:
    """Devroye's rejection: j steps from the mode, a mass is at most top * min(1, exp(1 - top * j))."""
    top = np.exp(log_top)
    flat = 1 + top / 2
    reach = rng.random(top.size) * (flat + 1)
    fall = np.where(reach > flat, rng.standard_exponential(top.size), 0.0)
    k = mode + rng.choice([-1.0, 1.0], top.size) * np.rint((np.minimum(reach, flat) + fall) / top)
    return k, law.log_density(k, *parameters) - log_top + fall > -rng.standard_exponential(top.size)
