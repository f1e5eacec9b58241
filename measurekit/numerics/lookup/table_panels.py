"""The first stage of a table: polynomials of high degree on wide panels, checked against the function.

High degree needs few exact values, and sixteen checks a panel tell noise and kinks from smoothness.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from measurekit.numerics.blocks import Elementwise
from measurekit.numerics.lookup.table_bands import Bands

TOLERANCE = 2e-13
DEGREE = 16
EPSILON = 2.0**-52

# On [0, 1]. The even nodes, both ends among them, define the polynomial; the odd ones check it.
NODES = (1 - np.cos(np.linspace(0, np.pi, 2 * DEGREE + 1))) / 2
_NODE_SHARES = np.gradient(NODES) / np.gradient(NODES).sum()
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * NODES[::2] - 1, DEGREE))

# The worst error on a panel, as a multiple of the worst one seen: 2 for a jump, up to 4 for noise.
_SAFETY = 4.0

# Below this, products of coefficients lose digits to underflow.
_UNDERFLOW = 1e-305

# The pieces that a panel is cut into at each further call of the function.
_SPLITS = (4, 8)

# A call is allowed more panels for more queries, between these limits.
_PANELS_A_CALL = (80, 320)
_QUERIES_PER_ALLOWED_PANEL = 4000

# A panel costs about as much as the exact route for this many queries.
_QUERIES_PER_PANEL = 4 * NODES.size


def interpolation_matrix(points: np.ndarray, derivative: int = 0) -> np.ndarray:
    """The matrix that takes a row of values at the even nodes to a derivative at `points` in [0, 1]."""
    series = chebyshev.chebder(_TO_CHEBYSHEV, derivative, scl=2)
    return (chebyshev.chebvander(2 * points - 1, DEGREE - derivative) @ series).T


_TO_CHECKS = interpolation_matrix(NODES[1::2])
_TO_SLOPES = interpolation_matrix(NODES, 1)


class Panels(NamedTuple):
    """A row for each panel. Where there are columns, they are the nodes."""

    place: np.ndarray  # the band's key, plus the fraction of the band before the panel
    share: np.ndarray  # of the band: a power of two
    values: np.ndarray
    sizes: np.ndarray  # the greatest magnitude at a node and its neighbours
    errors: np.ndarray  # a bound on the absolute error near a node

    def rows(self, chosen: np.ndarray) -> "Panels":
        return Panels(*(column[chosen] for column in self))

    def failing(self) -> np.ndarray:
        """About what fraction of each panel misses the tolerance."""
        return ~(self.errors <= 0.8 * TOLERANCE * np.abs(self.values)) @ _NODE_SHARES


def fit_panels(
    function: Elementwise, bands: Bands, places: np.ndarray, weight: float, lo: float, hi: float
) -> Panels | None:
    """Panels over the surveyed `places`, each worth `weight` queries. None if no panel would pay."""
    most = int(np.clip(weight * places.size / _QUERIES_PER_ALLOWED_PANEL, *_PANELS_A_CALL))

    def queries(place: np.ndarray, share: np.ndarray) -> np.ndarray:
        return weight * (np.searchsorted(places, place + share) - np.searchsorted(places, place))

    keys, counts = np.unique(np.floor(places), return_counts=True)
    place, share = _split(keys, np.ones(keys.size), np.where(counts > places.size / 16, 4, 2))
    chosen = _best(queries(place, share), _QUERIES_PER_PANEL, most)
    if not chosen.size:
        return None
    panels = _fit(function, bands, place[chosen], share[chosen], lo, hi)
    for pieces in _SPLITS:
        lost = queries(panels.place, panels.share) * panels.failing()
        chosen = _best(lost, pieces * _QUERIES_PER_PANEL, most // pieces)
        if not chosen.size:
            break
        place, share = _split(panels.place[chosen], panels.share[chosen], np.full(chosen.size, pieces))
        kept = panels.rows(np.delete(np.arange(lost.size), chosen))
        finer = _fit(function, bands, place, share, lo, hi)
        panels = Panels(*(np.concatenate(pair) for pair in zip(kept, finer, strict=True)))
    return panels


def _best(gains: np.ndarray, least: float, most: int) -> np.ndarray:
    """The indices of up to `most` of the greatest gains above `least`."""
    order = np.argsort(-gains, kind="stable")[:most]
    return order[gains[order] > least]


def _split(place: np.ndarray, share: np.ndarray, pieces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ranks = np.arange(pieces.sum()) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    share = np.repeat(share / pieces, pieces)
    return np.repeat(place, pieces) + ranks * share, share


def _fit(
    function: Elementwise, bands: Bands, place: np.ndarray, share: np.ndarray, lo: float, hi: float
) -> Panels:
    keys = place.astype(np.int64)
    starts, widths = bands.extents(keys)
    left, width = ((starts + (place - keys)) * widths)[:, None], (share * widths)[:, None]
    anchors = bands.anchors(keys)[:, None]
    offsets = left + width * NODES
    x = anchors + offsets
    inside = ((x > lo) & (x < hi)).all(axis=1)
    values = np.full(x.shape, np.nan)
    if inside.any():
        values[inside] = np.reshape(function(x[inside].ravel()), (-1, NODES.size))
    # Far from 0 the nodes round by much of a narrow panel, so move the values back to where they belong.
    # The second pass has slopes that the rounding no longer disturbs.
    exact, drifts = values, ((x - anchors) - left) / width - NODES
    for _ in range(2):
        slopes = (values[:, ::2] - values[:, :1]) @ _TO_SLOPES
        values = exact - slopes * drifts
    sizes = _widened(np.abs(values))
    # A query's own offset may round too.
    errors = _fit_errors(values, sizes) + EPSILON / 2 * np.abs(slopes * (offsets / width))
    return Panels(place, share, values, sizes, errors)


def _widened(sizes: np.ndarray) -> np.ndarray:
    wide = sizes.copy()
    np.maximum(wide[:, 1:], sizes[:, :-1], out=wide[:, 1:])
    np.maximum(wide[:, :-1], sizes[:, 1:], out=wide[:, :-1])
    return wide


def _fit_errors(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The worst relative misfit at the checks, and rounding. A constant has neither; NaN stays NaN."""
    rises = values - values[:, :1]
    misfits = np.abs(rises[:, ::2] @ _TO_CHECKS - rises[:, 1::2]) / (sizes[:, 1::2] + _UNDERFLOW)
    relative = _SAFETY * misfits.max(axis=1, keepdims=True) + EPSILON
    span = np.abs(rises).max(axis=1, keepdims=True)
    return np.where(span == 0, 0.0, relative * sizes + 4 * EPSILON * span + _UNDERFLOW)
