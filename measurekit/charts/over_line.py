"""Laws that follow from a part of a chart that elimination left on one line, and whose work they share."""

from __future__ import annotations

import functools
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from measurekit.charts.chart import Chart, Factor
from measurekit.charts.elimination import reduced
from measurekit.charts.gaussian import Gaussian
from measurekit.charts.solution import origin_of, solved, values_at
from measurekit.engines.line import LineDensity
from measurekit.engines.region import Region
from measurekit.expr import Value, Variable, is_traced, variables_of
from measurekit.numerics.quadrature.panels import WEIGHTS, Floats
from measurekit.numerics.quadrature.rule import Rule
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI
from measurekit.pieces.recognition import NAMED
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE
from measurekit.sets import Window

_MOST_LEVELS = 32  # for more, it is quicker to tabulate the marginal density
_FARTHEST_TAIL = np.log(1e-6)
_MOST_STEPS = 16
_SETTLED = 1e-7  # in normal scores: Newton's next step after one this small is below rounding


def line_of(chart: Chart, variable: Variable) -> LineDensity | None:
    """The engine that gave the chart its mass, where that has the variable's whole range to itself."""
    for region, _ in () if origin_of(chart) else solved(chart)[1]:
        if isinstance(region, Region) and set(region.variables) == {variable}:
            return region.line
    return None


class Mixture(NamedTuple):
    """A variable with a named law given one other, which has the density `line`."""

    variable: Variable
    given: Stretch
    line: LineDensity

    @staticmethod
    def of(chart: Chart, variable: Variable) -> Mixture | None:
        if ("mixture", variable) not in chart.memory:
            given = None if origin_of(chart) else _law_given_the_rest(chart, variable)
            outer = variables_of(*given.parameters, given.frame.origin, given.frame.step) if given else ()
            line = line_of(chart, *outer) if len(outer) == 1 else None
            chart.memory["mixture", variable] = given and line and Mixture(variable, given, line)
        return chart.memory["mixture", variable]

    @property
    def joint(self) -> Chart:
        """Of both variables, with the mass of `line`."""
        logs = self.line.formula.value, self.given.log_density(self.variable)
        return Chart((self.line.variable, self.variable), tuple(map(Factor, logs)))

    def locate(self, log_below: Floats, log_above: Floats) -> Floats:
        """The points with these shares on their sides, or NaN where the line's nodes cannot vouch for one."""
        x, tails = np.full(log_below.shape, np.nan), np.minimum(log_below, log_above)
        for rule in self.line.rules():
            law = self.given.each(functools.partial(values_at, {self.line.variable: rule.x}))
            for upper in (False, True):
                chosen = np.isnan(x) & ((log_above < log_below) == upper) & (tails > _FARTHEST_TAIL)
                if chosen.any():
                    x[chosen] = _by_newton(rule, law, special.ndtri_exp(tails[chosen]), upper)
            if not np.isnan(x[tails > _FARTHEST_TAIL]).any():
                break
        return x


def _law_given_the_rest(chart: Chart, variable: Variable) -> Stretch | None:
    for variables, _, law, _, _ in reduced(chart).conditionals:
        place = next((i for i, each in enumerate(variables) if each is variable), None)
        if place is not None and isinstance(law, Gaussian):
            sd = law.covariance_of(law.root[place], law.root[place]) ** 0.5
            return Stretch.of(NAMED["normal"].entry, (law.entry_mean(place), sd), -np.inf, np.inf)
        if place is not None and isinstance(law, Stretch) and not is_traced(law.lo, law.hi):
            is_whole = (law.lo, law.hi) == (variable.lo, variable.hi)
            has_formulas = law.has_tails and law.formula("mean") and law.formula("var")
            return replace(law, weight=ONE) if is_whole and has_formulas else None
    return None


def _by_newton(rule: Rule, law: Stretch, scores: Floats, upper: bool) -> Floats:
    """`law` has a member for each node. In normal scores, a mixture's tail is nearly a straight line."""
    weights, side = rule.heights * WEIGHTS, -1.0 if upper else 1.0
    x = np.full(len(scores), centre := np.sum(weights * law.mean()))
    step = side * scores * np.sqrt(np.sum(weights * (law.variance() + (law.mean() - centre) ** 2)))
    for _ in range(_MOST_STEPS):
        x = np.fmin(np.fmax(x + step, x - 0.9 * (x - law.lo)), x + 0.9 * (law.hi - x))
        if not np.isfinite(x).all():
            break
        at = x[:, None, None]
        tails = law.between(Window(at, np.inf) if upper else Window(-np.inf, at)).value
        reached = special.ndtri(np.sum(weights * tails, axis=(1, 2)))
        density = np.sum(weights * np.exp(law.log_density(at)), axis=(1, 2))
        step = side * (scores - reached) * np.exp(-(reached**2) / 2 - HALF_LOG_TWO_PI) / density
        if np.all(np.abs(scores - reached) < _SETTLED):
            return np.where(np.isnan(rule.average(tails)) | ~np.isfinite(step), np.nan, x + step)
    return np.full(len(scores), np.nan)


@dataclass(frozen=True, eq=False)
class OverLine(Stretch):
    """While it keeps the law `first` whole, it answers from `source`: its own engine, or its mixture."""

    first: Any = None
    source: LineDensity | Mixture | None = None

    @staticmethod
    def sharing(piece: Stretch, source: LineDensity | Mixture) -> OverLine:
        own = {each.name: getattr(piece, each.name) for each in fields(piece)}
        return OverLine(**own, first=piece.law, source=source)

    @property
    def _source(self) -> LineDensity | Mixture | None:
        return self.source if self.law is self.first and not any(self.cut) else None

    @functools.cached_property
    def engine(self) -> LineDensity:
        return self._source if isinstance(self._source, LineDensity) else super().engine

    def locate(self, log_below: Value, log_above: Value) -> Value:
        is_quick = (
            self.is_plain and not is_traced(log_below, log_above) and np.size(log_below) <= _MOST_LEVELS
        )
        if not (is_quick and isinstance(self._source, Mixture)):
            return super().locate(log_below, log_above)
        below, above = np.broadcast_arrays(log_below, log_above)
        x = self._source.locate(below.ravel(), above.ravel()).reshape(below.shape)
        if (rest := np.isnan(x)).any():
            x[rest] = super().locate(below[rest], above[rest])
        return x
