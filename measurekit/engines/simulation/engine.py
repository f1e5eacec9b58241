"""`Simulation`: what `Region` does, for any number of variables."""

import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np

from measurekit._threads import cached_property
from measurekit.engines.cells import Point
from measurekit.engines.choice import Engine, Problem
from measurekit.engines.simulation import record
from measurekit.engines.simulation.chains import Chains
from measurekit.engines.simulation.cubic import weigher
from measurekit.engines.simulation.draws import Draws, Effort, gathered, unweighted
from measurekit.engines.simulation.hierarchy import Hierarchy, standardised
from measurekit.engines.simulation.peaks import Peak, climb
from measurekit.engines.simulation.proposal import Proposal, adapted
from measurekit.engines.simulation.ridges import endless_ridge
from measurekit.engines.simulation.search import all_peaks, confined, first_peaks
from measurekit.engines.simulation.tails import Tails
from measurekit.engines.simulation.target import Points, Target
from measurekit.engines.steps import require_no_unseen_spike
from measurekit.errors import NotConvergedError, UndefinedError, UnsupportedError
from measurekit.expr import Program, Value, Variable, is_traced, lower, substitute
from measurekit.expr.gradient import Gradient
from measurekit.numerics.quadrature.panels import Floats

_PROBES = 8
_MOST_AT_ROUNDING = 3e-3


class Importance:
    """Weighted draws of a target, from a proposal that is fitted to it."""

    def __init__(self, target: Target, peaks: list[Peak], effort: Effort) -> None:
        rng = effort.generator(1)
        self.target, self._weigh = target, weigher(target, peaks, effort)
        try:
            first = Proposal.about(peaks, target.spreads)
            self.proposal, points, logs = adapted(self._weigh, first, rng)
        except np.linalg.LinAlgError:
            raise NotConvergedError(
                "The density is too nearly flat in some direction for floats. Use a proper prior, or drop "
                "a parameter that the others determine."
            ) from None
        pilot = Draws.of(target.placed(points), logs, len(logs))
        if pilot.shares[target.is_at_rounding(points[logs > -np.inf])].sum() > _MOST_AT_ROUNDING:
            raise UnsupportedError(
                "So much mass lies within rounding of an edge that floats cannot simulate it. Use a prior "
                "with a weaker pole there, or make the distance from the edge a parameter."
            )
        self.draws = gathered(functools.partial(self.more, stratified=True), rng, effort.ess, pilot)
        self.log_total, self.error = self.draws.log_total, self.draws.error

    def more(self, rng: np.random.Generator, count: int, stratified: bool = False) -> Draws:
        points = self.proposal.draw(rng, count, stratified)
        logs = self._weigh(points) - self.proposal.log_density(points)
        return Draws.of(self.target.placed(points), logs, count)


class Simulation(Engine):
    """The unnormalised density exp(log_density) where all the `constraints` hold.

    Every answer follows from the seed in `effort`, so it repeats, in any thread and after pickling.
    """

    rank = 2
    _live: ClassVar[WeakValueDictionary[Any, Engine]] = WeakValueDictionary()
    """A predictive leaves the same problem as its posterior, and so shares its draws."""

    def __init__(
        self,
        log_density: Value,
        variables: Sequence[Variable],
        constraints: Sequence[Value] = (),
        effort: Effort | None = None,
        hierarchy: Hierarchy | None = None,
    ) -> None:
        self.log_density, self.variables, self.constraints = log_density, tuple(variables), tuple(constraints)
        self.effort, self.hierarchy = effort or Effort(), hierarchy or Hierarchy()

    @classmethod
    def taking(cls, problem: Problem) -> Engine:
        arguments = *problem[:4], problem.hierarchy()
        return cls._live.setdefault(arguments, cls(*arguments))

    def words(self) -> tuple[str, str]:
        method = "importance sampling" if isinstance(self.sampler, Importance) else "Markov chains"
        return "Simulate ", f" by {method}, to an effective sample of at least {self.effort.ess:,}"

    def __reduce__(self) -> tuple[Any, ...]:
        return Simulation, (self.log_density, self.variables, self.constraints, self.effort, self.hierarchy)

    @cached_property
    def _target(self) -> Target:
        plain = Target(self.log_density, self.variables, self.constraints)
        with np.errstate(all="ignore"):
            return standardised(plain, self.hierarchy, self.effort.generator(5))

    @cached_property
    def _first_peaks(self) -> list[Peak]:
        with np.errstate(all="ignore"):
            return first_peaks(self._target, self.effort.generator(0))

    @cached_property
    def _peaks(self) -> list[Peak]:
        peaks = all_peaks(self._target, self._first_peaks, self.effort.generator(2))
        return [confined(self._target, each) for each in peaks]

    @cached_property
    def divergence(self) -> str | None:
        """Where the mass is infinite, such as "as a → 0"; None if no such place is found."""
        target, rng, top = self._target, self.effort.generator(3), self._first_peaks[0]
        with np.errstate(all="ignore"):
            # A climb that ran away may have left the floats, so ordinary points are tried as well.
            near = np.where(target.is_real, top.point, np.clip(top.point, -8, 8))
            centres = [near] if top.converged else [near, np.zeros(len(near))]
            for centre in centres:
                points = centre + 1e-3 * (np.abs(centre) + 1e-3 * ~centre.astype(bool)) * rng.normal(
                    size=(2, len(near))
                )
                if text := Tails(self.log_density, self.constraints, target.placed(points)).divergence():
                    return text
            return endless_ridge(target, top)

    @cached_property
    def sampler(self) -> Importance | Chains:
        """Has the `draws` behind every answer, and gives `more`."""
        if self.divergence:
            raise UndefinedError(
                f"The mass is infinite {self.divergence}, so there are no averages or draws. "
                "Restrict the density to a range of finite mass."
            )
        with np.errstate(all="ignore"):
            found = self._sampler()
            require_no_unseen_spike(self.log_density, found.draws.at, int(found.draws.shares.argmax()))
        return found

    def _sampler(self) -> Importance | Chains:
        peaks = self._peaks
        sound = [each for each in peaks if each.converged or not self._target.is_far_out(each.point)]
        try:
            if len(sound) < len(peaks):
                # Importance sampling would miss the neck, and its weights would not show that.
                raise NotConvergedError(
                    "The density grows without bound, as in a funnel. Write such a parameter as "
                    "mu + tau * z, with z standard."
                )
            return Importance(self._target, peaks, self.effort)
        except NotConvergedError as error:
            # Chains cross neither between peaks nor between whole numbers.
            if len(sound) > 1 or self._target.is_counted:
                raise
            return Chains(self._target, (sound or peaks)[0], self.effort, str(error))

    @property
    def log_total(self) -> float:
        """The log of the mass: inf where the integral diverges."""
        return math.inf if self.divergence else self.sampler.log_total

    @property
    def error(self) -> float:
        """The relative standard error of the mass."""
        return 0.0 if self.divergence else self.sampler.error

    @cached_property
    def _tails(self) -> Tails:
        return tails_of(self.log_density, self.constraints, self.sampler.draws)

    def average(self, fs: Sequence[Value]) -> list[float]:
        """The expectations of scalar values under the normalised density. One that diverges is ±inf."""
        with np.errstate(all="ignore"):
            averages = [estimate(self.sampler.draws, self._tails, lower(f))[0] for f in fs]
        if np.isnan(averages).any():
            raise UndefinedError(
                "The average does not exist: its positive and negative parts are both infinite. "
                "Ask for a quantile, or for the average of a bounded function."
            )
        return averages

    def sample(self, size: int, rng: np.random.Generator) -> Points:
        """`size` independent draws of each variable."""
        with np.errstate(all="ignore"):
            return unweighted(self.sampler.more, self.sampler.draws, rng, size)

    def mode(self) -> tuple[Point, float]:
        """The highest point, and the log-density there."""
        target, draws = self._target, self.sampler.draws
        if target.is_counted:
            raise NotConvergedError(
                "The mode over whole and continuous variables cannot be simulated. Ask a marginal."
            )
        slope = Gradient(target.smooth_log - target.log_jacobian, target.coordinates)
        jacobian = Program([target.log_jacobian], target.coordinates)

        def height(points: Floats) -> Floats:
            return np.nan_to_num(
                target.height(points) - jacobian.first(*points.T), nan=-np.inf, posinf=-np.inf, neginf=-np.inf
            )

        with np.errstate(all="ignore"):
            top = climb(height, slope, np.array([each.point for each in self._peaks]))[0]
            pull = np.linalg.norm(slope(top.point)[1] @ top.frame)
            is_peak = top.converged and pull < 1e-3 and not target.has_endless_neck(height, top.point)
        if not is_peak or top.height < draws.values(self.log_density).max() - 1e-6:
            raise NotConvergedError(
                "The density has no smooth highest point: it peaks on an edge or a kink, or grows without "
                "bound. Ask for the mean, or for the mode of one number."
            )
        return {each: float(x[0]) for each, x in target.placed(top.point[None]).items()}, top.height


def tails_of(log_density: Value, constraints: Sequence[Value], draws: Draws) -> Tails:
    """Probes from typical draws, and from the extremes of each sign so that both tails are seen."""
    typical = np.searchsorted(np.cumsum(draws.shares), (np.arange(_PROBES) + 0.5) / _PROBES)
    points = {each: column[typical] for each, column in draws.at.items()}
    for each, column in points.items():
        if each.lo == -np.inf and each.hi == np.inf:
            column[_PROBES // 2 :] = -column[: _PROBES // 2]
    return Tails(log_density, constraints, points)


def estimate(draws: Draws, tails: Tails, value: Value, spelt: Any = None) -> tuple[float, float]:
    """An average, which is NaN where it is inf - inf, and its standard error.

    `spelt` gives the variables of the draws in those of the tails, where they differ.
    """
    if not is_traced(value):
        return float(value), 0.0
    record.note()
    infinite = tails.infinite_average(substitute(value, spelt or {}))
    return draws.estimate(value) if infinite is None else (infinite, 0.0)
