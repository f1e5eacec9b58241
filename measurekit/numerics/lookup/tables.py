"""A costly, piecewise smooth function on a large array, through a table built for that array."""

import functools
from typing import Any

import numpy as np

from measurekit.numerics.blocks import Elementwise, blockwise
from measurekit.numerics.lookup.table_bands import choose_bands
from measurekit.numerics.lookup.table_cells import Cells
from measurekit.numerics.lookup.table_panels import fit_panels
from measurekit.numerics.lookup.table_queries import SURVEYED, completed, survey

# Rough costs in nanoseconds: a query of the table, and building it apart from the exact values it needs.
_QUERY_COST = 8.0
_BUILDING_COST = 2e6
_EXACT_VALUES = 8000


def tabulated(function: Elementwise, x: Any, lo: float, hi: float, cost: float = 50.0) -> np.ndarray:
    """`function(x)` to 2e-13 relative, where `cost` is about its nanoseconds a point.

    `function` may have singular ends, kinks, jumps and noise on (`lo`, `hi`): the table leaves to it the
    queries near them, and those outside. A bump that returns to its level between two nodes goes unseen,
    which cannot happen to a monotone function.
    """
    x = np.asarray(x, dtype=float)
    repays = x.size * (cost - _QUERY_COST) > _BUILDING_COST + _EXACT_VALUES * cost
    table = _build(function, x, float(lo), float(hi), cost) if repays else None
    exact = functools.partial(blockwise, function)
    return exact(x) if table is None else completed(table, exact, x)


def _build(function: Elementwise, x: np.ndarray, lo: float, hi: float, cost: float) -> Cells | None:
    """A table for the bulk of `x`, or None if it would spare less than its queries cost."""
    seen = survey(x)
    seen = seen[(seen > lo) & (seen < hi)]
    if seen.size * cost <= SURVEYED * _QUERY_COST:
        return None
    bands = choose_bands(seen, lo, hi)
    panels = fit_panels(function, bands, bands.places(seen), x.size / SURVEYED, lo, hi)
    if panels is None:
        return None
    table = Cells(bands, panels.rows(panels.failing() < 0.9))
    served = np.count_nonzero(~np.isnan(table(seen)))
    return table if served * cost > SURVEYED * _QUERY_COST else None
