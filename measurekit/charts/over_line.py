"""Laws that follow from a part of a chart that elimination left on one line, and whose work they share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from measurekit._threads import cached_property
from measurekit.analysis.ranges import bounds
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.comparisons import has_switches
from measurekit.charts.elimination import reduced
from measurekit.charts.gaussian import Gaussian
from measurekit.charts.solution import evaluate, origin_of, solved
from measurekit.engines.line import LineDensity
from measurekit.engines.region import Region
from measurekit.errors import NotConvergedError
from measurekit.expr import (
    Expr,
    Value,
    Variable,
    assembled,
    derivative,
    is_traced,
    lift,
    substitute,
    variables_of,
)
from measurekit.expr import primitives as p
from measurekit.numerics.quadrature.mesh import TOLERANCE
from measurekit.numerics.quadrature.panels import WEIGHTS, Floats
from measurekit.numerics.quadrature.rule import Rule
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI
from measurekit.pieces.cumulative import side_of
from measurekit.pieces.recognition import NAMED
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import WHOLE_NUMBERS, Window

_MOST_LEVELS = 32  # for more, it is quicker to tabulate the marginal density
_LEAST_SHARE = 1e-10  # less may come from where there are no nodes
_FARTHEST_TAIL = np.log(_LEAST_SHARE)
_MOST_STEPS = 24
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
    laws: dict[int, tuple[Stretch, Stretch] | None]
    """What `_on_rules` has worked out."""
    orders: dict[Expr, Any]
    """For `growth`, shared by all the mixtures over this line."""

    @staticmethod
    def of(chart: Chart, variable: Variable) -> Mixture | None:
        if ("mixture", variable) not in chart.memory:
            given = None if origin_of(chart) else _whole_law(chart, variable)
            outer = variables_of(*given.parameters, given.frame.origin, given.frame.step) if given else ()
            line = line_of(chart, *outer) if len(outer) == 1 else None
            orders = chart.memory.setdefault(("orders", line), {})
            chart.memory["mixture", variable] = given and line and Mixture(variable, given, line, {}, orders)
        return chart.memory["mixture", variable]

    @property
    def is_blunt(self) -> bool:
        """Whether its members cannot narrow to a point, so that their mixture is easy to integrate."""
        return _is_normal(self.given) and bool(bounds(self.given.parameters[1])[0] > 0)

    @property
    def joint(self) -> Chart:
        """Of both variables, with the mass of `line`."""
        logs = self.line.formula.value, self.given.log_density(self.variable)
        return Chart((self.line.variable, self.variable), tuple(map(Factor, logs)))

    def _on_rules(self) -> Iterator[tuple[Rule, Stretch, Stretch]]:
        """Ever finer rules, each with the laws at its nodes and those outside them."""
        for place, rule in enumerate(self.line.rules()):
            if place not in self.laws:
                self.laws[place] = self._laws_on(rule)
            if (laws := self.laws[place]) is None:
                return
            yield rule, *laws

    def _laws_on(self, rule: Rule) -> tuple[Stretch, Stretch] | None:
        leaves = [leaf for leaf, _ in self.given.leaves if is_traced(leaf)]
        values = evaluate(leaves, {self.line.variable: rule.points})
        parts = dict(zip(leaves, map(rule.split, values), strict=True))
        law = self.given.each(lambda leaf, _: parts[leaf][0] if is_traced(leaf) else leaf)
        outside = self.given.each(lambda leaf, _: parts[leaf][1] if is_traced(leaf) else leaf)
        variance = law.variance()
        return (law, outside) if np.all((variance > 0) & np.isfinite(law.mean() + variance)) else None

    def moments(self) -> tuple[float, float] | None:
        """The mean and the variance, if the line's nodes can vouch for both."""
        centre = self.given.mean()
        if not self.line.is_gentle(centre**2 + _variance_of(self.given), self.orders):
            return None
        for rule, *laws in self._on_rules():
            mean = rule.average(*[law.mean() for law in laws]) if is_traced(centre) else centre
            variance = rule.average(*[law.variance() + (law.mean() - mean) ** 2 for law in laws])
            if not np.isnan(variance):
                return float(mean), float(variance)
        return None

    def between(self, lo: Floats, hi: Floats) -> Floats | None:
        """The probabilities of windows, if the line's nodes can vouch for them all."""
        for rule, law, _ in self._on_rules():
            shares = rule.average(law.between(Window(lo[..., None, None], hi[..., None, None])).value)
            if not np.isnan(shares).any():
                return shares if np.all(shares > _LEAST_SHARE) else None
        return None

    def locate(self, log_below: Floats, log_above: Floats) -> Floats:
        """The points with these shares on their sides, or NaN where the line's nodes cannot vouch for one."""
        x, tails = np.full(log_below.shape, np.nan), np.minimum(log_below, log_above)
        for rule, law, _ in self._on_rules():
            if (chosen := np.isnan(x) & (tails > _FARTHEST_TAIL)).any():
                x[chosen] = _by_newton(
                    rule, law, special.ndtri_exp(tails[chosen]), (log_above < log_below)[chosen]
                )
            if not np.isnan(x[tails > _FARTHEST_TAIL]).any():
                break
        return x


def law_given_the_rest(chart: Chart, variable: Variable) -> Stretch | None:
    """Where elimination took the variable out, and its law has a cdf. The weight may be any."""
    conditionals = reduced(chart).conditionals
    law = next((each.law for each in conditionals if variable in set(each.variables)), None)
    if _is_normal(law):
        return _normal_given_the_rest(conditionals, variable)
    return law if isinstance(law, Stretch) and law.has_tails else None


def _whole_law(chart: Chart, variable: Variable) -> Stretch | None:
    if (law := law_given_the_rest(chart, variable)) is None or is_traced(law.lo, law.hi):
        return None
    has_formulas = law.formula("mean") and law.formula("var")
    return (
        replace(law, weight=ONE) if has_formulas and (law.lo, law.hi) == (variable.lo, variable.hi) else None
    )


def _is_normal(law: Any) -> bool:
    is_scalar = isinstance(law, Stretch) and law.law is NAMED["normal"].entry and law.formula("var")
    return isinstance(law, Gaussian) or bool(is_scalar)


def _variance_of(law: Stretch) -> Value:
    """Without the root that a normal law's sd took of it, through which `growth` cannot see."""
    if (
        _is_normal(law)
        and is_traced(sd := law.parameters[1])
        and sd.op is p.POWER
        and sd.args[1] is lift(0.5)
    ):
        return law.frame.step**2 * sd.args[0]
    return law.variance()


def _normal_given_the_rest(conditionals: list[Conditional], variable: Variable) -> Stretch | None:
    """Its centre may be linear in normal variables that were taken out later."""
    mean: Value = variable
    variance: Value = 0.0
    for conditional in conditionals:
        variables, law = conditional.variables, cast("Any", conditional.law)
        used = [i for i, each in enumerate(variables) if each in variables_of(mean, variance)]
        if not used:
            continue
        slopes: list[Any] = [derivative(mean, variables[i]) if is_traced(mean) else 0.0 for i in used]
        if not _is_normal(law) or has_switches(mean) or any(each is None for each in slopes):
            return None
        if not variables_of(variance, *slopes).isdisjoint(variables):
            return None
        if isinstance(law, Gaussian):
            row = assembled(slopes) @ law.root[used]
            centres, spread = {variables[i]: law.entry_mean(i) for i in used}, law.covariance_of(row, row)
        else:
            centres, spread = {variables[0]: law.mean()}, slopes[0] ** 2 * law.variance()
        mean, variance = substitute(mean, centres), variance + spread
    return Stretch.of(NAMED["normal"].entry, (mean, variance**0.5), -np.inf, np.inf)


def _by_newton(rule: Rule, law: Stretch, scores: Floats, upper: np.ndarray) -> Floats:
    """`law` has a member for each node. In normal scores, a mixture's tail is nearly a straight line."""
    weights, side = rule.heights * WEIGHTS, np.where(upper, -1.0, 1.0)
    x = np.full(len(scores), centre := (weights * law.mean()).sum())
    step = side * scores * np.sqrt(np.sum(weights * (law.variance() + (law.mean() - centre) ** 2)))
    sides = [(chosen, _tail_of(law, each)) for each in (False, True) if (chosen := upper == each).any()]
    tails = np.empty((len(scores), *weights.shape))
    for _ in range(_MOST_STEPS):
        x = _towards(x, step, law.lo, law.hi)
        is_lost = ~np.isfinite(x)
        at = x[:, None, None]
        for chosen, tail in sides:
            tails[chosen] = tail(at[chosen])
        reached = special.ndtri((weights * tails).sum(axis=(1, 2)))
        density = (weights * np.exp(law.log_density(at))).sum(axis=(1, 2))
        step = side * (scores - reached) * np.exp(-(reached**2) / 2 - HALF_LOG_TWO_PI) / density
        if (is_settled := np.abs(scores - reached) < _SETTLED).all(where=~is_lost):
            break
    return np.where(is_settled & np.isfinite(rule.average(tails) + step), x + step, np.nan)


def _tail_of(law: Stretch, upper: bool) -> Callable[[Floats], Floats]:
    """Of a law of mass 1, at points inside its support."""
    exact = law.formula("sf" if upper else "cdf") if law.frame is WHOLE_NUMBERS else None
    return exact or (lambda x: law.between(side_of(x, upper)).value)


def _towards(x: Floats, step: Floats, lo: float, hi: float) -> Floats:
    """A step towards a finite end is taken in the log of the distance to it."""
    if lo == -np.inf and hi == np.inf:
        return x + step
    end = np.where(step < 0, lo, hi)
    return np.where(np.isinf(end), x + step, end + (x - end) * np.exp(step / (x - end)))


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

    @cached_property
    def engine(self) -> LineDensity:
        return self._source if isinstance(self._source, LineDensity) else super().engine

    def law_mass(self, start: Value, stop: Value, cut: tuple[bool, bool] = (True, True)) -> Weight:
        source = self.source if self.law is self.first and self.is_plain else None
        if not isinstance(source, Mixture) or is_traced(start, stop):
            return super().law_mass(start, stop, cut)
        lo, hi = np.broadcast_arrays(start, stop)
        error = max(source.line.error, TOLERANCE)
        if 0 < lo.size <= _MOST_LEVELS and (shares := source.between(lo, hi)) is not None:
            return Weight(np.minimum(shares, 1.0)[()], 0.0, error)
        try:
            return super().law_mass(start, stop, cut)
        except NotConvergedError:
            if lo.size <= _MOST_LEVELS:
                raise
        return Weight(1.0, _few_at_a_time(lambda a, b: self.law_mass(a, b, cut).log, lo, hi), error)

    def locate(self, log_below: Value, log_above: Value) -> Value:
        if not (self.is_plain and isinstance(self._source, Mixture)) or is_traced(log_below, log_above):
            return super().locate(log_below, log_above)
        below, above = np.broadcast_arrays(log_below, log_above)
        if below.size > _MOST_LEVELS:
            try:
                return super().locate(below, above)
            except NotConvergedError:
                return _few_at_a_time(self.locate, below, above)
        x = self._source.locate(below.ravel(), above.ravel()).reshape(below.shape)
        if (rest := np.isnan(x)).any():
            x[rest] = super().locate(below[rest], above[rest])
        return x


def _few_at_a_time(query: Callable[[Floats, Floats], Any], first: Floats, second: Floats) -> Floats:
    """For when the table fails: it misses mass that lies beyond the floats, and the mixture does not."""
    count = -(-first.size // _MOST_LEVELS)
    parts = map(query, np.array_split(first.ravel(), count), np.array_split(second.ravel(), count))
    return np.concatenate(list(parts)).reshape(first.shape)
