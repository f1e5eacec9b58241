"""The explanations by an atom whose place differs from row to row, as `Dirac(X @ beta)` does.

Rows are pinned to the atom in order, each at the cost of one dimension. A further row that then lies on the
atom costs none.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.solve import affine_in, invert
from measurekit.bayes.account import Account
from measurekit.bayes.moving import MOST_PLACINGS, is_stepwise, too_many_placings
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import has_switches
from measurekit.charts.pinning import smooth_parts
from measurekit.charts.settling import settled
from measurekit.charts.solution import interior_points
from measurekit.errors import AmbiguousDataError, UnsupportedError
from measurekit.expr import Value, Variable, derivative, elements, is_traced, substitute
from measurekit.joint.disintegration import Explanation, at_value, require_regular
from measurekit.pieces.atoms import Atoms
from measurekit.sets.matching import EPSILON

_PLACE = ("row's place",)
_LIKELY_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class RowAtom:
    """`atom` moves, and `account` holds the model's other pieces. `explain` takes over once it is placed."""

    account: Account
    atom: Atoms
    explain: Callable[[Account], list[Explanation]]
    has_rivals: bool

    @cached_property
    def _places(self) -> Value:
        return np.broadcast_to(self.atom.points[..., 0], self.account.rows.values.shape)

    @cached_property
    def _each_place(self) -> list[Value]:
        return elements(self._places, limit=self._places.size)

    @cached_property
    def _slopes(self) -> list[Value]:
        return [derivative(self._places, each) for each in self.account.chart.own(self._places)]

    @cached_property
    def _tried(self) -> list[int]:
        return []

    def explanations(self) -> list[Explanation]:
        chart = self.account.chart
        is_counted = any(each.integer for each in chart.own(self._places)) or is_stepwise(chart, self._places)
        if is_counted or has_switches(self._places) or any(slope is None for slope in self._slopes):
            raise UnsupportedError(
                "An atom whose place differs between rows must be a smooth function of continuous "
                "parameters. Give the others a short finite prior."
            )
        none = np.zeros(self._places.size, bool)
        return list(self._from(self.account.tracking(), (), none))

    def _now(self, chart: Chart) -> dict[Variable, Value]:
        return {each: chart.outputs["was", each] for each in self.account.chart.variables}

    def _from(self, chart: Chart, pinned: tuple[int, ...], on: np.ndarray) -> Iterator[Explanation]:
        """With the rows `on` the atom, of which `pinned` put it there, and with any later row pinned too."""
        placed = self.account.on(chart, [*self.account.pieces, self._on_rows(on)], len(pinned))
        yield from self.explain(placed)
        places = substitute(self._places, self._now(chart))
        if not is_traced(places):
            return
        is_open = (self.account.dimensions > 0) & ~on & (np.arange(on.size) > max(pinned, default=-1))
        ties, doubt = self._most_ties(chart, places, is_open)
        least = placed.dimension + 1
        for count in np.unique(ties[is_open]):
            rows = np.flatnonzero(is_open & (ties == count))
            left = np.sum((self.account.dimensions > 0) & ~on) - count
            floor = least if self.has_rivals else least + int(max(left, 0))
            expand = functools.partial(self._pinning, chart, pinned, on, rows)
            yield Explanation(floor, expand=expand, doubt=doubt if count > 1 else None)

    def _on_rows(self, on: np.ndarray) -> Atoms:
        points = np.where(on, self.account.rows.values, np.inf)[:, None]
        return replace(self.atom, points=points, errors=np.zeros(points.shape))

    def _most_ties(self, chart: Chart, places: Value, is_open: np.ndarray) -> tuple[np.ndarray, Any]:
        """For each row, a bound on how many come onto the atom once it is pinned."""
        variable, roots = chart.own(places)[0], self._roots(chart, places)
        ties = np.full(is_open.size, is_open.size)
        if roots is None or self.account.atol:
            return ties, None
        ordered = np.sort(roots[is_open])
        reach = _LIKELY_TIE * max(1.0, np.max(self.account.rows.precision) / EPSILON * 1e-4) * np.abs(roots)
        ties = np.searchsorted(ordered, roots + reach, "right") - np.searchsorted(ordered, roots - reach)
        ties = np.where(np.isfinite(roots), ties, 0)
        exact = np.unique(np.float32(roots[is_open & (ties > 1)]))
        doubt = AmbiguousDataError(
            f"Rows agree on {exact.size} different values of {variable.name}, and only one can be the "
            "atom's. If the data are rounded to within h, pass Between(y - h, y + h); if they are exact, "
            "pass atol=0."
        )
        return ties, doubt if exact.size > 1 and self.account.atol is None and _are_exact(ordered) else None

    def _pinning(
        self, chart: Chart, pinned: tuple[int, ...], on: np.ndarray, rows: np.ndarray
    ) -> Iterator[Explanation]:
        y, now = self.account.rows.values, self._now(chart)
        seen, is_one_to_one = on.copy(), self._roots(chart, substitute(self._places, now)) is not None
        for row in rows:
            place = substitute(self._each_place[row], now)
            if not is_traced(place) or is_stepwise(chart, place) or seen[row] and is_one_to_one:
                continue
            self._tried.append(row)
            if len(self._tried) > MOST_PLACINGS:
                raise too_many_placings()
            for smooth in smooth_parts(chart.with_outputs(chart.outputs | {_PLACE: place}), _PLACE):
                for part in settled(at_value(smooth, _PLACE, y[row])):
                    if (landing := self._landing(part, (*pinned, row))) is None:
                        continue
                    landed, log_volume = landing
                    seen |= landed
                    # A tie is counted once, from its first row.
                    if not np.any((landed & ~on)[:row]):
                        regular = require_regular(part, place).times(log_volume)
                        yield from self._from(regular, (*pinned, row), landed)

    def _roots(self, chart: Chart, places: Value) -> np.ndarray | None:
        """The value of the one variable left that puts each row on the atom, if there is only one."""
        (variable, *others), y = chart.own(places), self.account.rows.values
        if others:
            return None
        line = affine_in(places, variable)
        return invert(places, variable, y) if line is None else (y - line[0]) / line[1]

    def _landing(self, chart: Chart, pinned: tuple[int, ...]) -> tuple[np.ndarray, float] | None:
        """The rows that are on the atom throughout a chart, and the log of the share of it that all allow."""
        points = interior_points(Chart(chart.variables), 8).points(2) if chart.variables else [{}]
        y, slack = self.account.rows.values, self.account.slack
        landed = self.account.dimensions > 0
        for point in points:
            at = {old: substitute(new, point) for old, new in self._now(chart).items()}
            slopes = np.stack(
                [np.broadcast_to(substitute(each, at), y.shape) for each in self._slopes], axis=1
            )
            if not np.all(np.isfinite(slopes)):
                return None
            loadings = slopes @ np.linalg.pinv(slopes[list(pinned)])
            values = np.abs([at[each] for each in self.account.chart.own(self._places)])
            room = slack + 4 * EPSILON * (np.abs(slopes) @ values)
            room = room + np.abs(loadings) @ room[list(pinned)]
            landed = landed & (np.abs(substitute(self._places, at) - y) <= room)
        landed[list(pinned)] = True
        return landed, _log_volume(loadings[landed])


def _are_exact(ordered: np.ndarray) -> bool:
    """Whether more than one value is repeated to the last digits."""
    is_tie = np.diff(ordered) <= 16 * EPSILON * np.abs(ordered[1:])
    return bool(np.sum(is_tie & ~np.append(False, is_tie[:-1])) > 1)


def _log_volume(loadings: np.ndarray) -> float:
    """Of the offsets u of the pinned rows, in units of the rounding, at which |loadings @ u| <= 1/2."""
    if np.max(np.sum(np.abs(loadings), axis=1)) <= 1 + 1e-12:
        return 0.0
    if loadings.shape[1] == 1:
        return -float(np.log(np.max(np.abs(loadings))))
    from scipy.spatial import ConvexHull

    # Each face of the hull of the loadings is a corner of the region.
    faces = ConvexHull(np.vstack([loadings, -loadings])).equations
    return float(np.log(ConvexHull(faces[:, :-1] / (-2 * faces[:, -1:])).volume))
