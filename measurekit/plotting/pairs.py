"""The numbers behind the picture of two variables: mass on points, on lines and spread over the plane."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from measurekit._threads import cached_property
from measurekit.charts import solution
from measurekit.charts.charted import Charted
from measurekit.charts.elimination import reduced
from measurekit.charts.evaluation import is_label
from measurekit.charts.weighted_draws import draws_of
from measurekit.errors import MeasureError
from measurekit.expr import Value, derivative, is_traced
from measurekit.joint.joint import Joint
from measurekit.plotting.view import View

SHARES = (0.95, 0.8, 0.5)
"""How much of the spread-out mass each contour holds."""
_DRAWS = 20_000
_FEWEST = 200
_CELLS = 120
_DIRECTIONS = 4
_MOST_APART = {"points": 1000, "upright": 60, "level": 60}


class Entry(NamedTuple):
    """One number or label of a `Joint`."""

    name: str
    place: tuple[int, ...]

    def __str__(self) -> str:
        return self.name + (str(list(self.place)) if self.place else "")

    def of(self, whole: Any) -> Any:
        return whole[self.name][self.place] if self.place else whole[self.name]


@dataclass
class Cloud:
    """Weighted draws of one piece of a `Joint`. They show where its mass lies, and in how many dimensions."""

    piece: Charted
    share: float

    def __post_init__(self) -> None:
        chart, self.rng = self.piece.chart, np.random.default_rng(0)
        if self.piece.total.is_simulated and chart.variables:
            draws = draws_of(chart)
            self.at, self.weights = draws.at, self.share * draws.shares
        else:
            count = max(_FEWEST, round(_DRAWS * self.share)) if chart.variables else 1
            self.at = solution.draw_variables(chart, self.rng, count)
            self.weights = np.full(count, self.share / count)
        self._slopes: dict[Entry, np.ndarray] = {}

    def _evaluated(self, value: Value) -> np.ndarray:
        found = solution.evaluate([value], self.at)[0] if is_traced(value) else value
        return np.broadcast_to(np.asarray(found, dtype=float), self.weights.shape)

    def values(self, entry: Entry, categories: list[Any]) -> np.ndarray:
        """A label stands for its place among `categories`."""
        value = entry.of(self.piece.chart.outputs)
        if is_label(value):
            return self._evaluated(categories.index(value))
        found = self._evaluated(value)
        return np.array([categories.index(x) for x in found], dtype=float) if categories else found

    @cached_property
    def _partners(self) -> np.ndarray:
        return self.rng.integers(len(self.weights), size=(_DIRECTIONS, len(self.weights)))

    def slopes(self, entry: Entry) -> np.ndarray:
        """How the entry changes from each draw towards a few others, which keeps to any simplex."""
        if entry not in self._slopes:
            value, total = entry.of(self.piece.chart.outputs), np.zeros(self._partners.shape)
            for each in self.piece.chart.own(value) if is_traced(value) else []:
                if not each.integer:
                    column = self.at[each]
                    total += self._evaluated(derivative(value, each)) * (column[self._partners] - column)
            self._slopes[entry] = total
        return self._slopes[entry]


def clouds_of(joint: Joint) -> list[Cloud]:
    shares = [(each, float((each.total / joint._total).value)) for each in joint._charted]
    return [Cloud(piece, share) for piece, share in shares if share > 1e-6]


class Part(NamedTuple):
    """Draws of one kind of mass. `is_exact` says that their weights add up to its true share."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    is_exact: bool

    def scattered(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Equally weighted points: `count` of them for a part that has all the mass."""
        reached = np.cumsum(self.weights)
        chosen = np.searchsorted(reached, np.arange(0.5 / count, reached[-1], 1 / count))
        return self.x[chosen], self.y[chosen]


class Pair:
    """The law of two entries, sorted into points, upright and level lines, other curves, and the plane."""

    def __init__(
        self, clouds: list[Cloud], entries: tuple[Entry, Entry], categories: list[list[Any]]
    ) -> None:
        self.clouds, self.entries = clouds, entries
        x, y = (
            np.concatenate([each.values(entry, own) for each in clouds])
            for entry, own in zip(entries, categories, strict=True)
        )
        self._x, self._y = x, y
        self._weights = np.concatenate([each.weights for each in clouds])
        self._owners = np.repeat(np.arange(len(clouds)), [len(each.weights) for each in clouds])
        dx, dy = (np.hstack([each.slopes(entry) for each in clouds]) for entry in entries)
        still_x, still_y = ~dx.any(axis=0), ~dy.any(axis=0)
        first, second = dx[:, None] * dy, dy[:, None] * dx
        is_thin = np.all(np.abs(first - second) <= 1e-9 * np.abs(first), axis=(0, 1))
        self._kinds = {
            "points": still_x & still_y,
            "upright": still_x & ~still_y,
            "level": ~still_x & still_y,
            "curves": is_thin & ~still_x & ~still_y,
            "plane": ~is_thin,
            "specks": np.zeros(len(x), dtype=bool),
        }
        for kind, most in _MOST_APART.items():
            chosen, which, masses = self._grouped(kind)
            # Where there are too many to draw one by one, the light ones are left to a scatter of draws.
            if np.sort(masses)[-most:].sum() < 0.995 * masses.sum():
                light = chosen[masses[which] < 0.05]
                self._kinds[kind][light], self._kinds["specks"][light] = False, True

    def _grouped(self, kind: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The draws of a kind, the point or line that each lies on, and the masses of those."""
        chosen = np.flatnonzero(self._kinds[kind])
        keys = self._x * (kind != "level") + 1j * self._y * (kind != "upright")
        which = np.unique(keys[chosen], return_inverse=True)[1]
        return chosen, which, np.bincount(which, self._weights[chosen])

    def _part(self, chosen: np.ndarray) -> Part:
        owners, counts = np.unique(self._owners[chosen], return_counts=True)
        is_exact = all(
            len(self.clouds[i].weights) == n and not self.clouds[i].piece.total.is_simulated
            for i, n in zip(owners, counts, strict=True)
        )
        return Part(self._x[chosen], self._y[chosen], self._weights[chosen], is_exact)

    def whole(self, kind: str) -> Part:
        return self._part(np.flatnonzero(self._kinds[kind]))

    def each(self, kind: str) -> Iterator[Part]:
        """The points, or the upright or level lines, but for those too light to see."""
        chosen, which, masses = self._grouped(kind)
        for i in np.argsort(-masses)[: _MOST_APART[kind]]:
            if masses[i] > 0.004 * masses.max():
                yield self._part(chosen[which == i])

    def _formulas(self) -> list[Charted] | None:
        """The pieces that cover the plane, if their densities need no numerical integral."""
        pieces = []
        for i in np.unique(self._owners[self._kinds["plane"]]):
            piece = self.clouds[i].piece
            outputs = {
                key: entry.of(piece.chart.outputs) for key, entry in zip("xy", self.entries, strict=True)
            }
            if (
                piece.total.is_simulated
                or piece.is_gated
                or len(own := piece.chart.own(*outputs.values())) > 2
            ):
                return None
            rest = reduced(piece.chart, frozenset(own)).chart
            linked = [
                part for part in solution.components(rest)[1] if not set(own).isdisjoint(part.variables)
            ]
            if sum(map(solution.dimension_of, linked)) > 2:
                return None
            pieces.append(piece.changed(chart=piece.chart.with_outputs(outputs)))
        return pieces

    def surface(self, views: tuple[View, View]) -> Surface | None:
        """The density of the part that covers the plane, up to a factor."""
        part = self.whole("plane")
        if part.weights.sum() < 0.005 or len(part.x) < _FEWEST / 2:
            return None
        u, v = views[0].forward(part.x), views[1].forward(part.y)
        # A narrow ridge needs a grid that leans with it.
        inside = views[0].holds(part.x) & views[1].holds(part.y)
        if inside.sum() < _FEWEST / 2:
            return None
        scaled = [each[inside] / np.ptp(each[inside]) for each in (u, v)]
        leans = abs(np.corrcoef(*scaled)[0, 1]) > 0.9
        slope = (
            np.polyfit(scaled[0], scaled[1], 1)[0] * np.ptp(v[inside]) / np.ptp(u[inside]) if leans else 0.0
        )
        columns = [u, v - slope * u]
        ranges = [(each[inside].min(), each[inside].max()) for each in columns]
        across, up = np.meshgrid(*[np.linspace(*each, _CELLS) for each in ranges], indexing="ij")
        x, y = views[0].inverse(across), views[1].inverse(up + slope * across)
        if not leans:  # rounding must not push the outermost cells off the support
            x, y = np.clip(x, part.x.min(), part.x.max()), np.clip(y, part.y.min(), part.y.max())
        try:
            if (pieces := self._formulas()) is not None:
                heights, at_draws = _density(pieces, x, y), _density(pieces, part.x, part.y)
        except MeasureError:  # the entries could not be solved for the variables
            pieces = None
        if pieces is None:
            heights = smoothed(columns, part.weights, ranges)
            places = [
                (each - lo) / (hi - lo) * (_CELLS - 1) for each, (lo, hi) in zip(columns, ranges, strict=True)
            ]
            at_draws = map_coordinates(heights, places, order=1)
        levels = np.quantile(at_draws, 1 - np.array(SHARES), weights=part.weights, method="inverted_cdf")
        return Surface(x, y, heights, levels, pieces is None)


class Surface(NamedTuple):
    """Heights on a grid, the heights of the contours, and whether they were smoothed from draws."""

    x: np.ndarray
    y: np.ndarray
    heights: np.ndarray
    levels: np.ndarray
    is_smoothed: bool


def _density(pieces: list[Charted], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    parts = [each.local({"x": x, "y": y}) for each in pieces]
    return sum((np.where(dimension == 2, np.exp(log), 0.0) for dimension, log in parts), np.zeros(x.shape))


def smoothed(columns: list[np.ndarray], weights: np.ndarray, ranges: list[tuple[float, float]]) -> np.ndarray:
    """A kernel estimate of the mass in each cell. It is reflected at the ends, which may be the support's."""
    counts = np.histogramdd(columns, _CELLS, ranges, weights=weights)[0]
    rate = (weights.sum() ** 2 / (weights @ weights)) ** (-1 / (4 + len(columns)))
    spreads = [
        np.ptp(np.quantile(each, [0.25, 0.75], weights=weights, method="inverted_cdf")) / 1.35 / (hi - lo)
        for each, (lo, hi) in zip(columns, ranges, strict=True)
    ]
    return gaussian_filter(counts, 1.25 * rate * np.minimum(spreads, 0.16) * _CELLS, mode="reflect")
