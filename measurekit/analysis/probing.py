"""Look for a point at which a condition fails, where ranges alone do not prove that it holds."""

import functools
import math

import numpy as np
from scipy import special

from measurekit.analysis.branches import where_true
from measurekit.analysis.ranges import decide
from measurekit.errors import UnsupportedError
from measurekit.expr import Program, Value, Variable, variables_of

PROBES = 512
_MOST_KEPT = 32


def ordered(variables: frozenset[Variable]) -> list[Variable]:
    return sorted(variables, key=lambda each: each.serial)


def _scores(rows: int, count: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, (rows, count)) * np.geomspace(0.5, 18, count)


_kept_scores = functools.lru_cache(maxsize=8)(_scores)


def probes(variables: list[Variable], count: int = PROBES) -> dict[Variable, np.ndarray]:
    """Fixed points spread over the variables' open ranges, at scales from 1e-8 to 1e8 but mostly near 1."""
    total = sum(each.size for each in variables)
    scores = _scores(total, count) if total > _MOST_KEPT else _kept_scores(_MOST_KEPT, count)
    points = {}
    for each in variables:
        z, scores = scores[: each.size].reshape(*each.shape, count), scores[each.size :]
        if math.isfinite(each.lo) and math.isfinite(each.hi):
            margin = 0.49 if each.integer else 0.0
            x = each.lo - margin + (each.hi - each.lo + 2 * margin) * special.expit(z)
        elif math.isfinite(each.lo) or math.isfinite(each.hi):
            x = each.lo + np.exp(z) if math.isfinite(each.lo) else each.hi - np.exp(z)
        else:
            x = np.sinh(z)
        x = np.rint(x) if each.integer else x
        points[each] = np.moveaxis(x, -1, 0) if each.shape else x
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
