"""The density of a sum of two independent variables, by one integral for each point."""

from typing import Any

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.numerics.convolution.densities import Density, Moved, two_sum
from measurekit.numerics.convolution.depth import FARTHEST
from measurekit.numerics.convolution.integrals import add_by_row, log_integrals
from measurekit.numerics.convolution.knots import ROUNDING, Knots

_TINIEST = 1e-303
_MOST_ENTRIES = 40_000
_FEWEST_FLOATS = 16
# First panels, in the log of the distance: about a knot's scale, and back from the end of its range.
_ABOUT_SCALE = np.array([-120.0, -45, -16, -4, 1.6, 5, 14, 45, 150])
_FROM_END = np.array([-30.0, -8, -2])


def convolved(first: Density, second: Density) -> Density:
    """A term that is narrower than the floats at its place is added at 0, and the sum is moved there."""
    for own, other in ((first, second), (second, first)):
        if isinstance(own, Moved) and own.shift and not _is_resolved(own):
            return require_resolved(Moved(convolved(Moved(own.inner, 0.0, own.scale), other), own.shift, 1.0))
    return Convolved(first, second)


def _is_resolved(density: Density) -> bool:
    lo, hi = density.reach
    return bool(hi - lo > _FEWEST_FLOATS * np.spacing(max(abs(lo), abs(hi))))


def require_resolved(density: Density) -> Density:
    if not _is_resolved(density):
        raise too_narrow()
    return density


def too_narrow() -> UnsupportedError:
    return UnsupportedError(
        "A law in this sum or product is narrower than the floats at its place. Shift it to 0, work in "
        "other units, or write it as a Dirac."
    )


class Convolved(Density):
    """The line is cut at the knots of both terms, and each half of a gap is measured from its own knot."""

    def __init__(self, first: Density, second: Density) -> None:
        self.first, self.second = require_resolved(first), require_resolved(second)
        self.lo, self.hi = first.lo + second.lo, first.hi + second.hi
        reach = np.clip(np.add(first.reach, second.reach), -FARTHEST, FARTHEST)
        self.reach = float(reach[0]), float(reach[1])
        self.knots = first.knots.plus(second.knots, self.lo, self.hi)
        self._stops = _with_reach(first), _with_reach(second)
        if any(each.place.size < 2 for each in self._stops):
            raise too_narrow()

    def log_at(self, base: Any, offset: np.ndarray) -> np.ndarray:
        bases, offsets = np.broadcast_to(base, offset.shape).reshape(-1, 1), offset.reshape(-1, 1)
        step = max(_MOST_ENTRIES // sum(each.place.size for each in self._stops), 1)
        parts = [
            self._integrals(bases[start : start + step], offsets[start : start + step])
            for start in range(0, offset.size, step)
        ]
        return np.concatenate(parts or [offsets]).reshape(offset.shape)

    def _meetings(self, base: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """For each point and knot: the base and offset of the first term, and then those of the second."""
        own, other = self._stops
        (x, x_lost, miss), (y, y_lost, _) = _remainders(base, other, own), _remainders(base, own, other)
        found, count = np.zeros((4, len(base), own.place.size + other.place.size)), own.place.size
        # A point that is a sum of two breaks but for rounding is taken to be that sum, at every knot.
        found[0, :, :count], found[2, :, :count] = own.place, y
        found[3, :, :count] = offset + np.where(np.isnan(y_lost), 0.0, y_lost - miss)
        found[0, :, count:], found[2, :, count:] = x, other.place
        found[1, :, count:] = offset + np.where(np.isnan(x_lost), 0.0, x_lost - miss)
        return found

    def _integrals(self, base: np.ndarray, offset: np.ndarray) -> np.ndarray:
        own, other = self._stops
        meetings, count = self._meetings(base, offset), own.place.size
        ranks = np.lexsort(two_sum(meetings[0], meetings[1])[::-1], axis=1)
        meetings = meetings[:, np.arange(len(base))[:, None], ranks]
        is_own = ranks < count
        passed, others_passed = np.cumsum(is_own, axis=1)[:, :-1], np.cumsum(~is_own, axis=1)[:, :-1]
        steps = np.diff(meetings, axis=2)
        # Each gap is measured on the term that has the smaller numbers there.
        sizes = np.abs(meetings[:, :, 1:]) + np.abs(meetings[:, :, :-1])
        rounding = sizes[1::2] + np.abs(steps[::2])
        gaps = np.where(rounding[0] <= rounding[1], steps[0] + steps[1], -(steps[2] + steps[3]))
        is_live = (passed % count > 0) & (others_passed % other.place.size > 0) & (gaps > 0)
        scale = np.append(own.scale, other.scale)[ranks]
        order = np.append(own.order, other.order)[ranks]
        is_rough = np.append(own.is_rough, other.is_rough)[ranks]
        is_stop = scale == np.inf
        scale = _narrowed(scale, is_rough, np.abs(gaps))

        rows, left = np.nonzero(is_live)
        stops = is_stop[rows, left], is_stop[rows, left + 1]
        share = np.where(stops[0] == stops[1], 0.5, 1.0 * stops[1])
        length = np.tile(gaps[rows, left], 2) * np.append(share, 1 - share)
        sign, kept = np.repeat([1.0, -1.0], rows.size), length > 0
        rows, column = np.tile(rows, 2)[kept], np.append(left, left + 1)[kept]
        length, sign, starts = length[kept], sign[kept], meetings[:, rows, column]
        scale = np.minimum(scale[rows, column], length)
        depth = np.where(is_rough[rows, column], 27 / np.minimum(order[rows, column], 3.0), 0.0)
        pad = np.maximum(scale * np.exp(-np.minimum(depth, 690)), np.minimum(_TINIEST, scale))
        pad = np.maximum(pad, length * 1e-305)
        is_capped = (pad <= _TINIEST) & (depth > 0)

        def at(owners: np.ndarray, distance: np.ndarray) -> np.ndarray:
            (x, x_offset, y, y_offset), step = starts[:, owners, None], sign[owners, None] * distance
            return self.first.log_at(x, x_offset + step) + self.second.log_at(y, y_offset - step)

        def terms(owners: np.ndarray, t: np.ndarray) -> np.ndarray:
            unit = pad[owners, None]
            return at(owners, unit * (np.expm1(t) + is_capped[owners, None])) + (t + np.log(unit))

        totals = np.full(len(base), -np.inf)
        if (capped := np.flatnonzero(is_capped)).size:
            # Nearer to a pole than floats can get, the integrand is a power of the distance.
            logs = at(capped, pad[capped, None] * np.array([1.0, 1e-4]))
            power = 1 + (logs[:, 0] - logs[:, 1]) / np.log(1e4)
            caps = np.where(power > 0, logs[:, 0] + np.log(pad[capped] / power), -np.inf)
            totals = add_by_row(totals, rows[capped], caps)
        end = np.log1p(length / pad - is_capped)
        return log_integrals(terms, rows, first_panels(np.log(scale / pad), end), totals)


def first_panels(middle: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Panels from 0 to each `end`, which grow with their distance from `middle` and from the end."""
    about, back, last = middle[:, None] + _ABOUT_SCALE, end[:, None] + _FROM_END, end[:, None]
    about = np.where((about > 1) & (about < last - 1), about, 0.0)
    back = np.where(back > middle[:, None] + 7, back, 0.0)
    edges = np.sort(np.concatenate([0 * last, about, back, last], axis=1), axis=1)
    owners, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
    return owners, edges[owners, column], edges[owners, column + 1]


def _with_reach(density: Density) -> Knots:
    """The knots within reach, between stops of infinite scale where the reach ends on no knot."""
    (lo, hi), knots = density.reach, density.knots
    knots = knots.at((lo <= knots.place) & (knots.place <= hi))
    ends = [Knots.of([] if end in knots.place else [end], np.inf) for end in (lo, hi)]
    return Knots(*map(np.concatenate, zip(ends[0], knots, ends[1], strict=True)))


def _remainders(base: np.ndarray, taken: Knots, onto: Knots) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`base` less each knot of `taken`, and what rounding lost: NaN where the remainder was put on a break
    of `onto`. Last comes the distance by which each row was moved for that."""
    rest, lost = two_sum(base, -taken.place)
    index, away = onto.nearest(rest, lost)
    is_on = np.abs(away) <= 2 * ROUNDING * (np.abs(rest) + np.abs(taken.place))
    is_on &= (onto.order[index] < np.inf) & (taken.order < np.inf)
    miss = np.where(is_on, away, 0.0)[np.arange(len(base)), is_on.argmax(axis=1), None]
    is_on &= np.abs(away - miss) < 1e-3 * np.diff(onto.place).min()
    return np.where(is_on, onto.place[index], rest), np.where(is_on, np.nan, lost), miss


def _narrowed(scale: np.ndarray, is_rough: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """A knot's scale is at most its distance from a pole or a narrow turn next door."""
    own, scale = np.where(is_rough, 0.0, scale), scale.copy()
    gaps = np.maximum(gaps, _TINIEST)
    scale[:, 1:] = np.minimum(scale[:, 1:], gaps + own[:, :-1])
    scale[:, :-1] = np.minimum(scale[:, :-1], gaps + own[:, 1:])
    return scale
