"""Masses, quantiles and averages of a traced log-density of one variable."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from measurekit._threads import cached_property
from measurekit.analysis.growth import growth
from measurekit.analysis.landmarks import rough_places
from measurekit.analysis.plainness import is_mild
from measurekit.engines.divergences import Divergence, find_divergences
from measurekit.engines.horizon import within_horizons
from measurekit.engines.line_survey import LineSurvey
from measurekit.engines.near_ends import halves
from measurekit.engines.periodic import Sieve, sieve_of
from measurekit.engines.progress import quadrature
from measurekit.engines.weighted import Weighted
from measurekit.errors import NotConvergedError, UndefinedError
from measurekit.expr import Expr, Program, Value, Variable, lift
from measurekit.numerics.quadrature.integral import integral
from measurekit.numerics.quadrature.lattice_profile import LatticeProfile
from measurekit.numerics.quadrature.panels import Floats, Function
from measurekit.numerics.quadrature.profile import Profile, over_windows
from measurekit.numerics.quadrature.rule import Rule

# A log mass this far below its profile's total has lost digits to it.
_DWARFED = 1e3
# A share this far below 1, in logs, is less than any normal float.
_UNDERFLOW = 709.0
_MOST_OWN_PROFILES = 16
_FINENESS = 1, 3, 9


class LineDensity(LineSurvey):
    """The unnormalised density exp(log_density) on (lo, hi), or on the whole numbers lo..hi if `discrete`.

    Nothing is computed until it is asked for, and then only once.
    """

    def __init__(
        self, log_density: Value, variable: Variable, lo: float, hi: float, discrete: bool = False
    ) -> None:
        super().__init__(log_density, variable, lo, hi, discrete)
        self._rules: dict[int, Rule | None] = {}
        self._moments: dict[int, bool] = {}

    @property
    def divergences(self) -> tuple[float, ...]:
        """The points, ±inf among them, near which the mass is infinite."""
        return tuple(dict.fromkeys(each.point for each in self._divergences))

    @property
    def log_total(self) -> float:
        return math.inf if self._divergences else self._profile.log_total

    @property
    def error(self) -> float:
        """The estimated relative error of the total."""
        return 0.0 if self._divergences else self._profile.error

    @quadrature
    def log_between(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """The log mass of (a, b), or of a..b inclusive on a lattice; inf where it touches a divergence."""
        if self._sieve is not None:
            return self._log_between_sieved(self._sieve, *np.broadcast_arrays(a, b))
        if not self._divergences:
            return self._log_between_profiled(self._profile, a, b)
        if self.discrete:
            a, b = np.ceil(a), np.floor(b)
        holds = np.less_equal if self.discrete else np.less
        return over_windows(self._log_between_divergences, a, b, self.lo, self.hi, holds)

    @quadrature
    def locate(self, log_below: ArrayLike, log_above: ArrayLike) -> Floats:
        """The least x with mass exp(log_below) up to it; exp(log_above) is the rest of the mass."""
        self._check_finite("quantiles")
        return self._profile.locate(log_below, log_above)

    def average(self, f: Value, divide: bool = True) -> float:
        """The integral of `f` against the density, over the total mass if `divide`. It may be ±inf."""
        if divide:
            self._check_finite("averages")
            if self.log_total == -math.inf:
                raise UndefinedError("The mass is 0, so there are no averages. Check the density's support.")
            if self.is_gentle(f) and (quick := self._average_by_rule(f)) is not None:
                return quick
        try:
            log_scale, value = self._integrate(Weighted(f, self.formula, self.hi, self.discrete))
        except NotConvergedError:
            if (found := self._integrate_by_halves(f)) is None:
                raise
            log_scale, value = found
        if not value or math.isinf(value):
            return value
        log_scale -= self.log_total if divide else 0.0
        return float(np.copysign(np.exp(log_scale + math.log(abs(value))), value))

    def mean_log(self) -> float:
        """The average of the log-density, whose constant is set aside since the error would grow with it."""
        f = self.formula.value - self.log_total
        quick = self._average_by_rule(f)
        return self.log_total + (self.average(f) if quick is None else quick)

    def rules(self) -> Iterator[Rule]:
        """Ever finer fixed nodes for the normalised density. There are none where it is too wild."""
        if self.discrete or self._divergences or self._sieve is not None:
            return
        for parts in _FINENESS:
            if parts not in self._rules:
                self._rules[parts] = self._profile.rule(parts)  # type: ignore[union-attr]
            if (rule := self._rules[parts]) is None:
                return
            yield rule

    def is_gentle(self, f: Value, known: dict[Expr, Any] | None = None) -> bool:
        """Whether `f` adds no landmarks to the density's, and grows so slowly that its average exists."""
        order = None if self.discrete else growth(f, self.variable, self.lo >= 0, known)
        return order is not None and (
            order <= 0 or order <= 2 and self._has_moment(2) or self._has_moment(order)
        )

    def _average_by_rule(self, f: Value) -> float | None:
        program = Program([f], [self.variable])
        for rule in self.rules():
            found = rule.average(*rule.split(program.first(rule.points) * 1.0))
            if not np.isnan(found):
                return float(found)
        return None

    def _has_moment(self, order: float) -> bool:
        """True only where the expression proves it."""
        if (whole := math.ceil(order)) not in self._moments:
            ends = [(end, side) for end, side in ((self.lo, 1), (self.hi, -1)) if math.isinf(end)]
            self._moments[whole] = all(self.formula.converges(*end, whole) for end in ends)
        return self._moments[whole]

    def _check_finite(self, wanted: str) -> None:
        if self._divergences:
            raise UndefinedError(
                f"The mass is infinite near {self.divergences[0]:g}, so there are no {wanted}. "
                "Restrict the density to a range of finite mass."
            )

    @cached_property
    def _sieve(self) -> Sieve | None:
        return self._sieve_of(self.formula.value)

    def _sieve_of(self, log: Value) -> Sieve | None:
        if self._is_short or self._is_empty:
            return None
        return sieve_of(log, self.variable, self.lo, self.hi, self.discrete, LineDensity)

    @cached_property
    @quadrature
    def _divergences(self) -> list[Divergence]:
        if self._is_empty or self._sieve is not None:
            return []
        return find_divergences(self.formula, self._log_f, self._edges, *self._probed, self.discrete)

    @cached_property
    @quadrature
    def _profile(self) -> Profile | LatticeProfile:
        if self._is_empty:
            return self._profile_on(self._log_f, self.lo, self.hi)
        if (sieve := self._sieve) is not None:
            profile: Profile | LatticeProfile = (
                LatticeProfile(self._log_f, sieve.lo, sieve.hi, every_term=True)
                if self.discrete
                else Profile(self._log_f, sieve.lo, sieve.hi, np.union1d(self._edges[1:-1], sieve.marks))
            )
            sieve.trusted(profile.log_total)
            return profile
        return self._profile_on(within_horizons(self._log_f, self.formula, self._edges), self.lo, self.hi)

    def _profile_on(self, log_f: Function, lo: float, hi: float) -> Profile | LatticeProfile:
        marks = () if self._is_empty else self._edges[1:-1]
        return (LatticeProfile if self.discrete else Profile)(log_f, lo, hi, marks)

    def _log_between_profiled(self, profile: Profile | LatticeProfile, a: ArrayLike, b: ArrayLike) -> Floats:
        """The kinks of many rows are marked only near the peak, so a far window may need its own marks."""
        try:
            return profile.log_between(a, b)
        except NotConvergedError:
            if self.discrete or np.broadcast(a, b).size > _MOST_OWN_PROFILES:
                raise
        return over_windows(np.vectorize(self._log_alone), a, b, self.lo, self.hi, np.less)

    def _log_alone(self, a: float, b: float) -> float:
        return LineDensity(self.formula.value, self.variable, a, b, self.discrete).log_total

    def _log_between_sieved(self, sieve: Sieve, a: Floats, b: Floats) -> Floats:
        """A window whose mass may lie mostly outside the sieve gets one of its own."""
        a, b = np.maximum(a, self.lo), np.minimum(b, self.hi)
        logs = np.array(self._profile.log_between(a, b))
        for index in map(tuple, np.argwhere(sieve.doubts(logs) & ((a < sieve.lo) | (b > sieve.hi)))):
            logs[index] = self._log_alone(a[index], b[index])
        return logs

    def _log_between_divergences(self, a: Floats, b: Floats) -> Floats:
        """Windows that lie between the same two divergences share a profile."""
        passed = np.searchsorted(np.sort([each.right for each in self._divergences]), a, side="right")
        reached = np.searchsorted(np.sort([each.left for each in self._divergences]), b, side="left")
        logs = np.full(len(a), np.inf)
        for stretch in np.unique(passed[passed >= reached]):
            chosen = (passed == stretch) & (passed >= reached)
            logs[chosen] = self._log_between_afresh(a[chosen], b[chosen])
        return logs

    def _log_between_afresh(self, a: Floats, b: Floats) -> Floats:
        profile = self._profile_on(self._log_f, a.min(), b.max())
        if len(a) == 1:
            return np.array([profile.log_total])
        logs = profile.log_between(a, b)
        dwarfed = np.flatnonzero(profile.log_total > _DWARFED + 16 * np.abs(logs))
        for half in np.array_split(dwarfed[np.argsort(b[dwarfed])], 2):
            if half.size:
                logs[half] = self._log_between_afresh(a[half], b[half])
        return logs

    def _integrate_by_halves(self, f: Value) -> tuple[float, float] | None:
        """None where rounding still gets in: it then loses mass, or makes a finite integral infinite."""
        has_middle = math.nextafter(self.lo, math.inf) < self.hi
        if self.discrete or math.isinf(self.lo) and math.isinf(self.hi) or not has_middle:
            return None
        parts, log_mass = [], -math.inf
        for log, value, t in halves(self.formula.value, f, self.variable, self.lo, self.hi):
            half = LineDensity(log, t, t.lo, t.hi)
            parts.append(half._integrate(Weighted(value, half.formula, t.hi, False)))
            log_mass = np.logaddexp(log_mass, half.log_total)
        top = max(log_scale for log_scale, _ in parts)
        total = sum(value * math.exp(log_scale - top) for log_scale, value in parts)
        return (top, total) if math.isfinite(total) and abs(log_mass - self.log_total) < 1e-8 else None

    @quadrature
    def _integrate(self, weighted: Weighted) -> tuple[float, float]:
        """The integral, as a log scale and a multiple of it."""
        if self._is_empty:
            return 0.0, 0.0
        if is_mild(lift(weighted.f), lift(self.formula.value)):
            edges = np.union1d(self._edges, self._edges_of(weighted.f, rough_places))
        else:
            edges = np.union1d(self._edges, self._edges_of(weighted.log_product))
        if (sieve := self._sieve_of(weighted.log_product)) is not None:
            log_scale, value = (
                _added(weighted, np.arange(sieve.lo, sieve.hi + 1))
                if self.discrete
                else integral(
                    weighted.log_abs, weighted.sign, sieve.lo, sieve.hi, np.union1d(edges[1:-1], sieve.marks)
                )[:2]
            )
            is_nothing = not value and sieve.log_outside < min(self.log_total, 0.0) - _UNDERFLOW
            return (0.0, 0.0) if is_nothing else (sieve.trusted(log_scale), value)
        x = np.union1d(self._probed[0], self._probes(edges))
        logs = weighted.log_abs(x)
        weighted.check_defined(x, logs)
        divergences = find_divergences(weighted.formula, weighted.log_abs, edges, x, logs, self.discrete)
        if divergences:
            return 0.0, weighted.infinity(divergences)
        if self._is_short and (logs < np.inf).all():
            return _added(weighted, x)
        log_abs = within_horizons(weighted.log_abs, weighted.formula, edges)
        return integral(log_abs, weighted.sign, self.lo, self.hi, edges[1:-1], self.discrete)[:2]


def _added(weighted: Weighted, k: Floats) -> tuple[float, float]:
    logs = weighted.log_abs(k)
    weighted.check_defined(k, logs)
    k, logs = k[logs > -np.inf], logs[logs > -np.inf]
    top = float(logs.max(initial=-np.inf))
    return top, float(np.sum(weighted.sign(k) * np.exp(logs - top)))
