"""Find where a density of one variable has infinite mass."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from measurekit.engines.formula import Formula, beside
from measurekit.errors import UnsupportedError
from measurekit.numerics.quadrature.integral import diverges
from measurekit.numerics.quadrature.panels import Floats, Function

# Up to this many edges are all analysed; of more, those at which the density is seen to climb.
_FEW_EDGES = 8
_MOST_TRIED = 64
_RELATIVE_RISE = 1e-10
# Irregular, so that they miss the special points of a formula.
_SHARES = np.array([0.0137, 0.3819, 0.6271, 0.9859])
_REACHES = np.array([0.3719, 2.113, 7.307, 41.23])
_DISTANCES = np.geomspace(1e-300, 1e300, 6001)
_NEGLIGIBLE_FALL = 100.0


class Divergence(NamedTuple):
    """Every window that overlaps (left, right) has infinite mass.

    It lies above (`side` 1) or below (-1) `point`; with `side` 0 the density is infinite at `point` itself.
    """

    point: float
    side: int
    left: float
    right: float


def probes(edges: Floats, discrete: bool) -> Floats:
    """A few points between each two of the sorted edges; on a lattice, the whole numbers at the edges too."""
    cuts = edges if np.isfinite(edges).any() else np.array([edges[0], 0.0, edges[-1]])
    left, right = cuts[:-1, None], cuts[1:, None]
    x = left * (1 - _SHARES) + right * _SHARES
    x = np.where(np.isinf(right), left + np.maximum(np.abs(left), 1) * _REACHES, x)
    x = np.where(np.isinf(left), right - np.maximum(np.abs(right), 1) * _REACHES, x)
    if discrete:
        x = np.unique(np.round(np.append(x, cuts)))
        return x[np.isfinite(x)]
    # Between edges that are a few floats apart there is no mass, and only rounding to be seen.
    return x[np.minimum(x - left, right - x) > 64 * np.abs(np.spacing(x))]


def first_proven(formula: Formula, suspects: Floats) -> float | None:
    """A suspect point at which the value of `formula` is not an accident of overflow."""
    tried = suspects[:: 1 + len(suspects) // _MOST_TRIED].tolist()
    return next((point for point in tried if not formula.is_out_of_range(point)), None)


def find_divergences(
    formula: Formula, log_f: Function, edges: Floats, x: Floats, logs: Floats, discrete: bool
) -> list[Divergence]:
    """The divergences of the log-density `formula`, which `log_f` evaluates and which is `logs` at `x`.

    `edges` are the ends and the landmarks between them, sorted, and `x` their probes.
    """
    found = []
    for point in x[logs == np.inf].tolist():
        if not formula.is_out_of_range(point):
            cell = np.searchsorted(edges, point)
            left, right = (point - 0.5, point + 0.5) if discrete else edges[cell - 1 : cell + 1].tolist()
            found.append(Divergence(point, 0, left, right))
    approaches = list(_approaches(log_f, edges, discrete))
    calm = np.array([edges[index] for index, _, is_suspect in approaches if not is_suspect])
    # One pass of interval arithmetic is cheaper than several series.
    bounded = calm[formula.is_bounded_near(calm)] if len(calm) > 2 else ()
    for index, side, is_suspect in approaches:
        if (point := float(edges[index])) in bounded:
            continue
        is_finite = formula.converges(point, side)
        if is_finite is None:
            is_finite = not is_suspect or not _judge(
                formula, log_f, point, float(edges[index + side]), discrete
            )
        if not is_finite:
            left, right = sorted([point, math.nextafter(point, side * math.inf)])
            found.append(Divergence(point, side, left, right))
    return sorted(found)


def _approaches(log_f: Function, edges: Floats, discrete: bool) -> Iterator[tuple[int, int, bool]]:
    """The edges and sides to analyse, and whether the values there leave room for a divergence."""
    for index, side in ((0, 1), (len(edges) - 1, -1)):
        if np.isinf(edges[index]):
            yield index, side, True
    finite = np.flatnonzero(np.isfinite(edges))
    if discrete or not finite.size:
        return
    points = edges[finite]
    at, *sides = log_f(np.concatenate([points[None], beside(points, 1), beside(points, -1)]))
    for side, end, near, far in ((1, len(edges) - 1, *sides[:2]), (-1, 0, *sides[2:])):
        # Far down a tail, the log-density's own ordinary slope is more than 1 between neighbouring floats.
        climbs = np.logical_or(near - far > 1 + _RELATIVE_RISE * np.abs(near), ~(near < np.inf))
        is_wanted = climbs | (at == np.inf) | (len(edges) <= _FEW_EDGES) | (finite == len(edges) - 1 - end)
        for place in np.flatnonzero(is_wanted & (finite != end)):
            yield int(finite[place]), side, bool(climbs[place])


def _judge(formula: Formula, log_f: Function, point: float, inner: float, discrete: bool) -> bool:
    last = math.copysign(1e300, point) if math.isinf(point) else math.nextafter(point, inner)
    if not formula.reaches(last) and _dies_away(log_f, point, inner, discrete):
        return False
    verdict = diverges(log_f, point, inner, discrete)
    if verdict and math.isinf(point):
        # A density that overflows, or whose table ends, this early may yet have turned down.
        far = np.array([math.copysign(1e6 * max(abs(inner), 1) if math.isfinite(inner) else 1e6, point)])
        is_seen = np.isfinite(log_f(far.round())).all() and formula.reaches(math.copysign(1e50, point))
        verdict = True if is_seen else None
    if verdict is None:
        raise UnsupportedError(
            f"Whether the mass near {point:g} is finite could not be decided, from the formula or from its "
            "values. Write the density with elementary functions, or restrict it to stay away from there."
        )
    return verdict


def _dies_away(log_f: Function, point: float, inner: float, discrete: bool) -> bool:
    """Whether the mass has become negligible, and still falls, where the values end on the way to `point`."""
    if math.isinf(point):
        origin = inner if math.isfinite(inner) else 0.0
        x = origin + np.copysign(_DISTANCES, point)
    else:
        origin = point
        x = point + np.copysign(_DISTANCES[abs(inner - point) > _DISTANCES], inner - point)[::-1]

    def masses(x: Floats) -> Floats:
        return log_f(x.round() if discrete else x) + np.log(np.abs(x - origin))

    seen = np.flatnonzero(np.isfinite(logs := masses(x)))
    if not seen.size or seen[-1] + 1 == x.size:
        return False
    near = masses(np.linspace(x[seen[-1]], x[seen[-1] + 1], 64))
    last = near[np.isfinite(near)][-1]
    return bool(last <= logs[seen[-2:]].min() and last < logs[seen].max() - _NEGLIGIBLE_FALL)
