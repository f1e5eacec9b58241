"""Integrate, average and sample a traced log-density over several scalar variables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.analysis.ranges import bounds
from measurekit.analysis.roots import roots
from measurekit.engines.cells import Point
from measurekit.engines.choice import MOST_BY_QUADRATURE, Engine, Problem
from measurekit.engines.line import LineDensity
from measurekit.engines.periodic import periodic_tests, recurs, refusal
from measurekit.engines.progress import quadrature
from measurekit.engines.region_line import LineRegion
from measurekit.engines.region_space import SpaceRegion
from measurekit.engines.slices import Slices
from measurekit.engines.summed import Integrand, continuous_among, is_index
from measurekit.errors import MeasureError, NotConvergedError, UndefinedError
from measurekit.expr import Expr, Value, Variable, implicit, log_of, lower, substitute, variables_of
from measurekit.expr.structure import take
from measurekit.numerics.quadrature.panels import EPSILON, Floats

_ACCURACY = (1e-8, 1e-8, 1e-8, 1e-6)
"""By the number of continuous variables."""
_MARGINAL_TOLERANCE = (1e-10, 1e-10, 1e-9, 1e-7)
_LEAST_IN_BULK = 1e-3
_LEAST_AVERAGE = 1e-290


class Region(Engine):
    """The unnormalised density exp(log_density) where all the `constraints` hold.

    Each variable ranges over (lo, hi), or over the whole numbers lo..hi. Up to three may be continuous.
    `hints` give the continuous variables near any known peaks, for the search to start from.
    Nothing is computed until it is asked for, and then only once.
    """

    rank = 1

    def __init__(
        self,
        log_density: Value,
        variables: Sequence[Variable],
        constraints: Sequence[Value] = (),
        hints: Sequence[Point] = (),
    ) -> None:
        self.hints = tuple(hints)
        self._given: dict[Variable, Integrand] = {}
        self.log_density, self.variables, self.constraints = log_density, tuple(variables), tuple(constraints)
        self.accuracy = _ACCURACY[len(continuous_among(self.variables))]

    @classmethod
    def taking(cls, problem: Problem) -> Engine | None:
        return cls(*problem[:3]) if problem.dimension <= MOST_BY_QUADRATURE else None

    def words(self) -> tuple[str, str]:
        if not (continuous := continuous_among(self.variables)):
            return "Sum over ", ""
        sums = ", summing over whole numbers" if len(continuous) < len(self.variables) else ""
        return "Integrate over ", f" by quadrature{sums}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Region, (self.log_density, self.variables, self.constraints, self.hints)

    @property
    def log_total(self) -> float:
        """The log of the mass: -inf where there is none, and inf where the integral diverges."""
        engine = self._engine
        # A logarithm cannot be better than its own rounding.
        if not engine.error <= self.accuracy + 16 * EPSILON * abs(engine.log_total):
            raise NotConvergedError(
                f"The integral over {', '.join(v.name for v in self.variables)} reached a relative error of "
                f"{engine.error:.1g}, not {self.accuracy:g}. Centre and scale the variables, or write the "
                "density's jumps and kinks with comparisons, np.abs or np.maximum so that they can be found."
            )
        if engine.log_total == math.inf and isinstance(engine, SpaceRegion):
            engine.confirm_divergence()
        return engine.log_total

    @property
    def error(self) -> float:
        """The estimated relative error of the mass."""
        return self._engine.error if math.isfinite(self.log_total) else 0.0

    @cached_property
    def divergence(self) -> str | None:
        """Where the mass is infinite, such as "as a → 0"; None if it is finite."""
        return self._engine.divergence() if self.log_total == math.inf else None

    @property
    def line(self) -> LineDensity | None:
        """Its engine, if it is the whole range of one continuous variable, with a finite, positive mass."""
        if len(self.variables) > 1 or self.variables[0].integer or self.constraints:
            return None
        engine = self._engine
        return engine.lines[0] if isinstance(engine, LineRegion) and math.isfinite(engine.log_total) else None

    def slices(self, variable: Variable) -> list[Slices] | None:
        """The marginal density of a continuous variable, where the peaks already found can give it."""
        self._check_proper("marginals")
        return self._engine.slices(variable) if isinstance(self._engine, SpaceRegion) else None

    def log_marginal(self, variable: Variable, x: Floats, tolerance: float) -> Floats:
        """The normalised log-density of one of several variables."""
        if variable not in self._given:
            others = [each for each in self.variables if each is not variable]
            self._given[variable] = Integrand(self.log_density, others, self.constraints, [variable])
        return self._given[variable].log_totals([x], tolerance) - self.log_total

    @quadrature
    def average(self, fs: Sequence[Value]) -> list[float]:
        """The expectations of scalar values under the normalised density. One that diverges is ±inf."""
        self._check_proper("averages")
        fs = [lower(f) for f in fs]
        traced = [f for f in fs if isinstance(f, Expr)]
        self._refuse_periodic(*traced)
        found = dict(zip(traced, self._engine.averages(traced), strict=True))
        found |= {f: self._by_sign(f) for f, value in found.items() if value is None}
        averages = [float(found[f] if isinstance(f, Expr) else f) for f in fs]  # type: ignore[arg-type]
        for f, average in zip(fs, averages, strict=True):
            if math.isnan(average):
                raise UndefinedError(
                    f"The average of {f} does not exist: its positive and negative parts are both infinite. "
                    "Ask for a quantile, or for the average of a bounded function."
                )
        return averages

    @quadrature
    def log_average(self, log: Value) -> float:
        """The log of the average of exp(log), which may be too small for a float."""
        average = self.average([np.exp(log)])[0]
        return math.log(average) if average > _LEAST_AVERAGE else self._log_share(log, [])

    @quadrature
    def log_probability(self, event: Value) -> float:
        """Of an event, which may be too rare for a float."""
        if not isinstance(event := lower(event), Expr):
            return 0.0 if event else -math.inf
        share = self._share_in_bulk(event)
        return math.log(share) if share else self._log_share(0.0, [event])

    def _log_share(self, log_factor: Value, constraints: list[Value]) -> float:
        engine, cut = self._engine, variables_of(*constraints)
        # A cut variable is measured on a log scale, on which a straight ridge would curve.
        shear = engine.ridge(*cut) if isinstance(engine, SpaceRegion) and len(cut) == 1 else {}
        log, *conditions = (
            substitute(x, shear) for x in (self.log_density + log_factor, *self.constraints, *constraints)
        )
        peaks = [
            peak | {each: 2 * peak[each] - float(substitute(moved, peak)) for each, moved in shear.items()}
            for peak in engine.peaks()
        ]
        part = Region(log, self.variables, conditions, peaks)
        return part.log_total - self.log_total

    @quadrature
    def sample(self, size: int, rng: np.random.Generator) -> dict[Variable, Floats]:
        """`size` independent draws of each variable."""
        self._check_proper("draws")
        draws = self._engine.sample(size, rng) if size else {v: np.empty(0) for v in self.variables}
        return {variable: draws[variable] for variable in self.variables}

    def mode(self) -> tuple[Point, float]:
        """The highest point, and the log-density there."""
        point, height = self._mode
        return {variable: point[variable] for variable in self.variables}, height

    @cached_property
    def _mode(self) -> tuple[Point, float]:
        if self._engine.log_total == -math.inf:
            self._check_proper("modes")
        return self._engine.mode()

    @cached_property
    def _engine(self) -> LineRegion | SpaceRegion:
        # An index into tables has no smoothness for a line density to rely on.
        if len(self.variables) == 1 and not is_index(self.variables[0], self.log_density, *self.constraints):
            return LineRegion(self.log_density, self.variables[0], self.constraints)
        self._refuse_periodic(self.log_density, *self.constraints)
        integrand = Integrand(self.log_density, self.variables, self.constraints, hints=self.hints)
        engine = SpaceRegion(integrand, self.accuracy)
        wider = integrand.wider if engine.log_total == math.inf else None
        return SpaceRegion(wider, self.accuracy) if wider else engine

    def _refuse_periodic(self, *values: Value) -> None:
        """Only a line can locate periodic tests, and only a short sum can do without."""
        for test in periodic_tests(*values) if len(self.variables) > 1 else ():
            if recurs(test) and not all(each.integer and each.hi - each.lo < 4096 for each in test.variables):
                raise refusal(test)

    def _check_proper(self, wanted: str) -> None:
        if self.log_total == -math.inf:
            raise UndefinedError(f"The mass is 0, so there are no {wanted}. Check the density's support.")
        if self.log_total == math.inf:
            raise UndefinedError(
                f"The mass is infinite {self.divergence}, so there are no {wanted}. "
                "Restrict the density to a range of finite mass."
            )

    def _by_sign(self, f: Expr) -> float:
        """An average as the difference of two masses, each with its own peak, kinks and tails."""
        if f.op.boolean:
            return math.exp(min(self.log_probability(f), 0.0))
        lo, hi = bounds(f)
        if lo < 0 < hi and math.isfinite(hi - lo) and periodic_tests(f > 0):
            # A wave changes its sign too often to be cut there, so it is lifted clear of 0.
            lift = hi / 2 - 1.5 * lo
            return self._share(np.log(f + lift), []) - lift
        positive = self._share(log_of(f), [] if lo >= 0 else [f > 0]) if hi > 0 else 0.0
        negative = self._share(log_of(f), [] if hi <= 0 else [f < 0]) if lo < 0 else 0.0
        if positive == np.inf > hi or negative == np.inf > -lo:
            raise NotConvergedError(
                f"{f} is bounded, but rounding makes its average seem to diverge. Write it so that no "
                "large terms cancel."
            )
        return positive - negative

    def _share_in_bulk(self, event: Expr) -> float | None:
        """A probability too large for the faint terms of a sum to show in it, from the others alone."""
        engine, spared = self._engine, self.accuracy * _LEAST_IN_BULK / 10
        if not isinstance(engine, SpaceRegion) or (kept := engine.bulk(spared)) is None:
            return None
        index = Variable("term", (), 0.0, len(kept) - 1.0, integer=True)
        chosen = {engine.variables[0]: take(kept, index)}
        log, *constraints = (substitute(x, chosen) for x in (self.log_density, *self.constraints, event))
        part = Region(log, [index, *continuous_among(self.variables)], constraints, engine.peaks())
        share = float(np.exp(part.log_total - self.log_total))
        return share if share > _LEAST_IN_BULK else None

    def _share(self, log_factor: Value, constraints: list[Value]) -> float:
        return float(np.exp(self._log_share(log_factor, constraints)))


def log_integral(
    log_density: Value, variables: Sequence[Variable], constraints: Sequence[Value] = ()
) -> Value:
    """The log integral over `variables`, as an expression of the other variables that occur.

    It is inf where the integral diverges, and NaN at outer points so extreme that floats fail.
    """
    outer = sorted(variables_of(log_density, *constraints).difference(variables), key=lambda v: v.serial)
    if not outer:
        return Region(log_density, variables, constraints).log_total
    return implicit("log_integral", _Marginal(log_density, variables, constraints, outer), *outer)


class _Marginal:
    """The function behind `log_integral`."""

    def __init__(
        self,
        log_density: Value,
        variables: Sequence[Variable],
        constraints: Sequence[Value],
        outer: list[Variable],
    ) -> None:
        self.arguments = log_density, tuple(variables), tuple(constraints), outer
        self.tolerance = _MARGINAL_TOLERANCE[len(continuous_among(variables))]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Marginal, self.arguments

    @cached_property
    def _integrand(self) -> Integrand:
        return Integrand(*self.arguments)

    def __call__(self, *values: Any) -> Floats:
        arrays = np.broadcast_arrays(*[np.asarray(value, dtype=float) for value in values])
        logs = self._integrand.log_totals([array.ravel() for array in arrays], self.tolerance)
        return logs.reshape(arrays[0].shape)[()]


def outer_landmarks(constraints: Sequence[Value], variables: Sequence[Variable], outer: Variable) -> Floats:
    """The sorted values of `outer` at which the limits of `variables` cross, as far as they can be found.

    A log-density may be listed among the constraints, to add the crossings of its own kinks.
    """
    found = [np.empty(0)]
    for switch in dict.fromkeys(Integrand(0.0, variables, constraints, [outer]).cells.leftover):
        if switch.variables == {outer}:
            try:
                found.append(roots(switch, outer, outer.lo, outer.hi))
            except MeasureError:
                continue
    return np.unique(np.concatenate(found))
