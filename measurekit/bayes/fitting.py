"""The maximum of a likelihood, and standard errors from its curvature there."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from measurekit.bayes.surfaces import Surface
from measurekit.charts.chart import Chart
from measurekit.charts.checking import where_text
from measurekit.charts.evaluation import is_label
from measurekit.charts.settling import count_of, enumerated
from measurekit.engines.simulation.peaks import Peak, climb
from measurekit.engines.simulation.search import all_peaks, first_peaks
from measurekit.engines.simulation.target import Target
from measurekit.errors import ImpossibleDataError, NotRegularError, UnsupportedError
from measurekit.expr import Program, Value, Variable, derivative, elements, is_traced, shape_of, substitute
from measurekit.expr import primitives as p
from measurekit.expr.gradient import Gradient
from measurekit.measures.arguments import answer
from measurekit.pieces.user_function import MOST_BY_VALUE

_CONVERGED = 1e-6
"""In standard errors."""
_NEAR = 1.0
"""The longest of Newton's steps, in standard errors, that is trusted to stay on one peak."""
_SPACING = 1e-2
_MOST_SEARCHES = 3
_LOG = ("log-likelihood",)


@dataclass(frozen=True, eq=False)
class Fit:
    """A maximum-likelihood fit: `estimate` and `se` by name, and `log_likelihood` at the maximum.

    `cov` is the inverse of the observed information, over the entries in the model's order of arguments.

    """

    estimate: dict[str, Any]
    se: dict[str, Any]
    cov: np.ndarray
    log_likelihood: float


class _Summit(NamedTuple):
    """`frame @ frame.T` is the covariance of the chart's variables; None where the peak is not regular."""

    height: float
    chart: Chart
    point: dict[Variable, float]
    frame: np.ndarray | None


def fit(surfaces: list[Surface], start: Mapping[str, Any]) -> Fit:
    names = surfaces[0].names
    charts = [
        part
        for surface in surfaces
        for chart, log in surface.parts()
        for part in _smooth(chart.with_outputs({name: chart.outputs[name] for name in names} | {_LOG: log}))
    ]
    summits = [summit for chart in charts for summit in _summits(chart, start) if summit.height > -np.inf]
    if not summits:
        raise ImpossibleDataError("No parameters explain all the rows together. Widen the model.")
    regular = [each for each in summits if each.frame is not None]
    # A density that collapses on one row rises without bound, and is no fit.
    rivals = [each for each in summits if each.frame is None and not (regular and _has_collapsed(each))]
    top = max(each.height for each in regular + rivals)
    for summit in regular:
        if summit.height >= top - 1e-9 * max(1.0, abs(top)):
            return _reported(summit, names)
    best = max(rivals, key=lambda each: each.height)
    raise NotRegularError(
        f"The likelihood is highest at or towards {where_text(best.chart, best.point)}, on an edge, a kink "
        "or a flat ridge, where it has no curvature to give standard errors. Check for separation or a "
        "redundant parameter, or use posterior with a proper prior."
    )


def _smooth(chart: Chart) -> list[Chart]:
    """Charts of continuous variables alone, in which the support is a constraint."""
    log = chart.outputs[_LOG]
    if is_traced(log) and log.op is p.WHERE and not log.args[2].variables and log.args[2].attr == -np.inf:
        chart = chart.with_outputs(chart.outputs | {_LOG: log.args[1]}).times(where=[log.args[0]])
    counted = [each for each in chart.variables if each.integer]
    if np.prod([count_of(each) for each in counted]) > MOST_BY_VALUE:
        raise UnsupportedError(f"{counted[0].name} takes whole numbers. List those to try in over=.")
    return enumerated(chart.freed(group[0] for group in chart.simplices), counted)


def _has_collapsed(summit: _Summit) -> bool:
    """Whether it is still rising by as much for each step nearer to an edge, or has run to where floats
    fail.
    """
    if not np.all(np.abs(list(summit.point.values())) < 1e50):
        return True
    for each, x in summit.point.items():
        if 0 <= x - each.lo < 1e-10:
            further = summit.point | {each: each.lo + max(1e3 * (x - each.lo), 1e-12)}
            return bool(summit.height - substitute(summit.chart.outputs[_LOG], further) > 1)
    return False


def _summits(chart: Chart, start: Mapping[str, Any]) -> list[_Summit]:
    log, variables = chart.outputs[_LOG], chart.variables
    if not variables:
        return [_Summit(float(substitute(log, {})), chart, {}, np.empty((0, 0)))]
    surface, found = _Natural(chart), []
    if (given := _given(chart, start)) is not None and surface.height(given[None])[0] > -np.inf:
        found.append(
            surface.polished(climb(surface.height, surface.slope, given[None], tolerance=1e-4)[0].point)
        )
    # With the Jacobian of free coordinates, peaks stay off the edges, which makes them good starts.
    tilted = Target(log, variables, chart.constraints)
    untilted = functools.cache(lambda: _Untilted(log, variables, chart.constraints))
    rng = np.random.default_rng(0)
    for _ in range(_MOST_SEARCHES):
        peaks = first_peaks(tilted, rng)
        far = []
        for peak in {id(each): each for each in (*all_peaks(tilted, peaks, rng), *peaks)}.values():
            # With many rows the Jacobian moves a peak so little that no second climb is needed.
            point, frame = _in_parameters(tilted, peak)
            if frame is not None and (summit := surface.by_newton(point, frame)):
                found.append(summit)
            else:
                far.append(peak)
        if far:
            plain, starts = untilted(), np.array([peak.point for peak in far])
            frames = np.array([peak.frame if peak.converged else np.eye(len(variables)) for peak in far])
            ends = climb(plain.height, plain.slope, starts, tolerance=1e-4, most_steps=200, frames=frames)
            found += [surface.polished(*_in_parameters(plain, peak)) for peak in ends]
        if any(each.frame is not None for each in found):
            break
    return found


def _in_parameters(target: Target, peak: Peak) -> tuple[np.ndarray, np.ndarray | None]:
    """The point of a peak in free coordinates, and its frame if that is sound."""
    steps = np.vstack([0 * peak.point, _SPACING * peak.frame.T])
    point, *beside = np.column_stack(list(target.placed(peak.point + steps).values()))
    frame = (np.array(beside) - point).T / _SPACING
    return point, frame if peak.converged and np.isfinite(np.linalg.slogdet(frame)[1]) else None


def _given(chart: Chart, start: Mapping[str, Any]) -> np.ndarray | None:
    values: dict[Value, float] = {}
    for name, value in start.items():
        if is_traced(point := chart.outputs[name]):
            values |= dict(zip(elements(point), np.ravel(value), strict=True))
    is_whole = all(each in values for each in chart.variables)
    return np.array([values[each] for each in chart.variables]) if is_whole else None


class _Untilted(Target):
    """In free coordinates, but without their Jacobian."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._log = self._log - self.log_jacobian
        self._exact = Program([self._log, self.barrier], self.coordinates)


class _Natural:
    """The log-likelihood in the parameters themselves."""

    def __init__(self, chart: Chart) -> None:
        self.chart, log = chart, chart.outputs[_LOG]
        self._program = Program([log, *chart.constraints], chart.variables)
        self._conditions = Program(chart.constraints, chart.variables) if chart.constraints else None
        self._ends = np.array([(each.lo, each.hi) for each in chart.variables]).T
        self._gradient = Gradient(log, chart.variables)

    def _barred(self, points: np.ndarray, logs: np.ndarray, *conditions: np.ndarray) -> np.ndarray:
        is_inside = ((self._ends[0] < points) & (points < self._ends[1])).all(axis=-1)
        return np.where(
            functools.reduce(np.logical_and, conditions, is_inside & (logs < np.inf)), logs, -np.inf
        )

    def height(self, points: np.ndarray) -> np.ndarray:
        return self._barred(points, *self._program(*points.T))

    def slope(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs, slopes = self._gradient(points)
        conditions = self._conditions(*np.moveaxis(points, -1, 0)) if self._conditions else []
        return self._barred(points, logs, *conditions), slopes

    def _summit(self, height: float, point: np.ndarray, frame: np.ndarray | None) -> _Summit:
        return _Summit(float(height), self.chart, dict(zip(self.chart.variables, point, strict=True)), frame)

    def polished(self, point: np.ndarray, frame: np.ndarray | None = None) -> _Summit:
        if self.height(point[None])[0] == -np.inf:
            return self._summit(float(np.nan_to_num(self._program.first(*point), nan=-np.inf)), point, None)
        frames = None if frame is None else frame[None]
        (peak,) = climb(self.height, self.slope, point[None], tolerance=1e-4, most_steps=40, frames=frames)
        summit = self.by_newton(peak.point, peak.frame) if peak.converged else None
        return summit or self._summit(peak.height, peak.point, None)

    def by_newton(self, point: np.ndarray, frame: np.ndarray) -> _Summit | None:
        """A regular peak close by. Steps go by the gradient, as rounding hides the last gains."""
        length = np.inf
        for _ in range(8):
            offsets = _SPACING * np.array([1, -1, 2, -2])[:, None, None] * frame.T
            heights, slopes = self.slope(np.vstack([point, *(point + offsets)]))
            centre, slopes = slopes[0], slopes[1:].reshape(offsets.shape)
            near, far = (slopes[1] - slopes[0]) @ frame / 2, (slopes[3] - slopes[2]) @ frame / 4
            curvature = (4 * near - far) / (3 * _SPACING)
            curvature = (curvature + curvature.T) / 2
            is_smooth = (np.abs(near - far) < 0.05 * _SPACING).all() and (heights > -np.inf).all()
            if not (is_smooth and np.linalg.eigvalsh(curvature)[0] > 1e-3):
                break
            frame = frame @ np.linalg.inv(np.linalg.cholesky(curvature)).T
            pull = centre @ frame
            point, before, length = point + frame @ pull, length, float(np.linalg.norm(pull))
            enough = _CONVERGED + np.linalg.norm(np.linalg.solve(frame, np.spacing(point)))
            # The curvature is from before this step, so it has converged a step later than the point.
            if length < _CONVERGED / 100 or max(length, before) < enough:
                # Under separation the slope dies away too, but the height never falls on the far side.
                top, *around = self.height(np.vstack([point, point + frame.T, point - frame.T]))
                return self._summit(top, point, frame) if top - max(around) > 1e-3 else None
            if not length < _NEAR:
                break
        return None


def _reported(summit: _Summit, names: list[str]) -> Fit:
    chart, point = summit.chart, summit.point
    values = {name: chart.outputs[name] for name in names}
    numbers = {name: value for name, value in values.items() if not is_label(value)}
    entries = [entry for value in numbers.values() for entry in elements(value)]
    slopes: Any = [
        [
            float(entry is each) if isinstance(entry, Variable) else derivative(entry, each)
            for each in chart.variables
        ]
        for entry in entries
    ]
    root = np.reshape(slopes, (len(entries), len(point))).astype(float) @ summit.frame
    cuts = np.cumsum([int(np.prod(shape_of(value))) for value in numbers.values()])
    errors = zip(numbers.items(), np.split(np.linalg.norm(root, axis=1), cuts[:-1]), strict=False)
    return Fit(
        {
            name: value if is_label(value) else answer(substitute(value, point))
            for name, value in values.items()
        },
        {name: answer(each.reshape(shape_of(value))) for (name, value), each in errors if is_traced(value)},
        (root @ root.T)[np.ix_(*[[is_traced(entry) for entry in entries]] * 2)]
        if point
        else np.empty((0, 0)),
        summit.height,
    )
