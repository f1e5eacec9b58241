"""Look for a point at which a condition fails, where ranges alone do not prove that it holds."""

import numpy as np
from scipy import special

from measurekit.analysis.branches import where_true
from measurekit.analysis.ranges import decide
from measurekit.errors import UnsupportedError
from measurekit.expr import Program, Value, Variable, variables_of

PROBES = 512


def ordered(variables: frozenset[Variable]) -> list[Variable]:
    return sorted(variables, key=lambda each: each.serial)


def probes(variables: list[Variable], count: int = PROBES) -> dict[Variable, np.ndarray]:
    """Fixed points spread over the variables' open ranges, at scales from 1e-8 to 1e8 but mostly near 1."""
    rng = np.random.default_rng(0)
    reach = np.geomspace(0.5, 18, count)
    points = {}
    for each in variables:
        z = rng.uniform(-1, 1, (*each.shape, count)) * reach
        if np.isfinite(each.lo) and np.isfinite(each.hi):
            margin = 0.49 if each.integer else 0.0
            x = each.lo - margin + (each.hi - each.lo + 2 * margin) * special.expit(z)
        elif np.isfinite(each.lo) or np.isfinite(each.hi):
            x = each.lo + np.exp(z) if np.isfinite(each.lo) else each.hi - np.exp(z)
        else:
            x = np.sinh(z)
        points[each] = np.moveaxis(np.rint(x) if each.integer else x, -1, 0)
    return points


def inside(lo: float, hi: float) -> float:
    """A plain point of an interval."""
    if np.isfinite(lo) and np.isfinite(hi):
        return lo / 2 + hi / 2
    return lo + max(1.0, abs(lo)) if np.isfinite(lo) else hi - max(1.0, abs(hi)) if np.isfinite(hi) else 0.0


def counterexample(condition: Value) -> dict[Variable, np.ndarray] | None:
    """A point at which `condition` fails, from a set of such points that is not null.

    The search is complete for one number, and made at the `probes` otherwise.
    """
    if decide(condition):
        return None
    variables = ordered(variables_of(condition))
    points = probes(variables)
    if len(variables) == 1 and not condition.shape and not (x := variables[0]).shape:
        try:
            cuts, _, between = where_true(~condition, x, x.lo, x.hi)
        except UnsupportedError:
            pass
        else:
            edges = np.concatenate([[-np.inf], cuts, [np.inf]])
            found = np.array([inside(edges[i], edges[i + 1]) for i in np.flatnonzero(between)])
            whole = np.concatenate(
                [np.rint(found), np.floor(cuts), np.ceil(cuts), np.floor(cuts) + 1, np.ceil(cuts) - 1]
            )
            points = {x: whole[(x.lo <= whole) & (whole <= x.hi)] if x.integer else found}
    held = Program([np.all(condition)], variables).first(*points.values())
    return None if held.all() else {each: values[np.argmin(held)] for each, values in points.items()}
