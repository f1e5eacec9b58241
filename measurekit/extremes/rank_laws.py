"""The law of an order statistic: a beta law, read through the cdf of one draw."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy import special

from measurekit._threads import cached_property
from measurekit.analysis.kernel import same
from measurekit.expr import Value, is_traced, stable
from measurekit.extremes.segments import Split, log_sum
from measurekit.extremes.sources import Group, Sourced, split_of
from measurekit.numerics.lookup.tables import tabulated
from measurekit.numerics.special import ranks
from measurekit.numerics.special.elementwise import patch
from measurekit.numerics.special.incomplete_beta import beta_cdf, beta_quantile, log_beta_cdf
from measurekit.numerics.special.log_densities import log_beta_density
from measurekit.numerics.special.tail_iterations import FAINT
from measurekit.pieces import level_rule
from measurekit.pieces.direct import Direct, direct_of
from measurekit.pieces.law import log_tail
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.stretch import Stretch

_QUANTILE_COST = 300.0  # rough nanoseconds
_AGREEMENT = 1e-11  # so close that a kink in one draw's density cannot hide in it

_log_density = stable(
    ranks.log_rank_density,
    lambda a, b, below, above: (
        (0.0 if same(a, 1.0) else (a - 1) * below)
        + (0.0 if same(b, 1.0) else (b - 1) * above)
        - special.betaln(a, b)
    ),
)
_log_cdf = stable(ranks.log_rank_cdf)
log_rank_mass = stable(ranks.log_rank_mass)


@dataclass(frozen=True, eq=False)
class Ranked(Sourced):
    """On one segment. The parameters are the beta law's shapes, and one draw's log masses on its sides."""

    def _one_draw(self, x: Value, parameters: tuple[Value, ...]) -> Split:
        below, at, above = split_of(self.filled(parameters)[0], x)
        return Split(log_sum(parameters[2], below), at, log_sum(parameters[3], above))

    def split(self, x: Value, *parameters: Value) -> Split:
        draw = self._one_draw(x, parameters)
        return Split(
            self._below(draw, *parameters), self._at(draw, *parameters), self._above(draw, *parameters)
        )

    def log_density(self, x: Value, *parameters: Value) -> Value:
        return self._at(self._one_draw(x, parameters), *parameters)

    def exact_logcdf(self, x: Value, *parameters: Value) -> Value:
        return _log_cdf(*parameters[:2], *self._tails(x, parameters))

    def exact_logsf(self, x: Value, *parameters: Value) -> Value:
        return _log_cdf(*parameters[1::-1], *self._tails(x, parameters)[::-1])

    def _tails(self, x: Value, parameters: tuple[Value, ...]) -> tuple[Value, Value]:
        """One draw's log masses up to `x` and above it."""
        below, at, above = self._one_draw(x, parameters)
        return log_sum(below, at) if self.discrete else below, above

    def for_moments(self, a: Value, b: Value, *_: Value) -> Ranked:
        """The density of a rank among n draws is at most n times that of one draw."""
        if self._varying or self.discrete:
            return self
        group = tuple(cast("Stretch", each).for_moments(a + b - 1) for each in self.groups[0])
        return self if group == self.groups[0] else replace(self, groups=(group,))

    def _at(self, draw: Split, a: Value, b: Value, *_: Value) -> Value:
        if self.discrete:
            return log_rank_mass(a, b, *draw)
        return draw.at + _log_density(a, b, draw.below, draw.above)

    def _below(self, draw: Split, a: Value, b: Value, *_: Value) -> Value:
        return _log_cdf(a, b, draw.below, log_sum(draw.at, draw.above) if self.discrete else draw.above)

    def _above(self, draw: Split, a: Value, b: Value, *_: Value) -> Value:
        return self._below(Split(*draw[::-1]), b, a)


class WholeRank(Ranked):
    """Of densities that hold all the mass. Quantiles and draws are the beta law's, through one draw's."""

    picks_its_tail = has_sharp_logs = True

    def _point(self, below: Any, above: Any, parameters: tuple[Value, ...]) -> Any:
        """Where one draw has these masses on its sides. The smaller is the one that has the digits."""
        group, is_low = self.filled(parameters)[0], below < above
        low, high = np.where(is_low, below, np.nan), np.where(is_low, np.nan, above)
        return np.where(is_low, quantile(group, low), quantile(group, high, upper=True))

    def exact_quantile(self, p: Any, a: Value, b: Value, *rest: Value) -> Any:
        return self._point(*beta_quantile(a, b, p), (a, b, *rest))

    def exact_isf(self, p: Any, a: Value, b: Value, *rest: Value) -> Any:
        return self._point(*beta_quantile(b, a, p)[::-1], (a, b, *rest))

    def exact_sample(self, rng: np.random.Generator, size: Any, a: Value, b: Value, *rest: Value) -> Any:
        below, above = rng.standard_gamma(a, size), rng.standard_gamma(b, size)
        return self._point(below / (below + above), above / (below + above), (a, b, *rest))


class DirectRank(WholeRank):
    """Of one whole law with known numbers and a formula for its quantiles."""

    @staticmethod
    def fits(group: Group, shapes: tuple[Value, Value]) -> bool:
        is_single = all(isinstance(each, float) for each in shapes)
        direct = direct_of(group) if is_single and hasattr(group[0].law, "exact_quantile") else None
        # The formulas of a cut or moved law give NaN where they are unsure, and cannot be traced.
        return direct is not None and direct.law is group[0].law

    @cached_property
    def _draw(self) -> Direct:
        return cast("Direct", direct_of(self.groups[0]))

    def _tails(self, x: Value, parameters: tuple[Value, ...]) -> tuple[Value, Value]:
        law, given, lo, hi, _ = self._draw
        x = x if is_traced(x) else np.minimum(np.maximum(x, lo), hi)
        return log_tail(law, given, (lo, hi), x, False), log_tail(law, given, (lo, hi), x, True)

    def _one_draw(self, x: Value, parameters: tuple[Value, ...]) -> Split:
        below, above = self._tails(x, parameters)
        return Split(below, cast("Stretch", self.groups[0][0]).log_density(x), above)

    def _share(self, query: str, x: Any) -> Any:
        """One draw's `cdf` or `sf`."""

        def from_logs(x: Any) -> Any:
            return np.exp(self._tails(x, ())[query == "sf"])

        if np.ndim(x):
            return self._draw.on_arrays(query, from_logs)(x)
        return np.float64(self._draw.at_number(query, x) or from_logs(x))

    def _shares(self, x: Any) -> tuple[Any, Any]:
        """Both. The second needs its own formula only where it is small."""
        below = self._share("cdf", x)
        return below, patch(1 - below, below > 0.75, lambda x: self._share("sf", x), x)

    def _from_shares(
        self, quick: Callable[..., Any], from_logs: Callable[..., Value], *given: Value
    ) -> Value:
        """`quick(a, b, below, above)`, and `from_logs(x, a, b, ...)` where one draw's tail may underflow."""
        if is_traced(*given):
            return from_logs(*given)
        below, above = self._shares(given[0])
        return patch(quick(*given[1:3], below, above), (below < FAINT) | (above < FAINT), from_logs, *given)

    def log_density(self, x: Value, *parameters: Value) -> Value:
        def quick(a: Any, b: Any, below: Any, above: Any) -> Any:
            return self._draw.law.log_density(x, *self._draw.parameters) + log_beta_density(
                below, above, a, b
            )

        return self._from_shares(quick, super().log_density, x, *parameters)

    def exact_logcdf(self, x: Value, *parameters: Value) -> Value:
        return self._from_shares(log_beta_cdf, super().exact_logcdf, x, *parameters)

    def exact_logsf(self, x: Value, *parameters: Value) -> Value:
        return self._from_shares(
            lambda a, b, below, above: log_beta_cdf(b, a, above, below), super().exact_logsf, x, *parameters
        )

    def exact_cdf(self, x: Any, a: float, b: float, *_: Value) -> Any:
        return beta_cdf(a, b, *self._shares(x))

    def exact_sf(self, x: Any, a: float, b: float, *_: Value) -> Any:
        return beta_cdf(b, a, *self._shares(x)[::-1])

    def _point(self, below: Any, above: Any, parameters: tuple[Value, ...]) -> Any:
        law, given = self._draw[:2]
        if not np.ndim(below):
            return law.exact_quantile(below, *given) if below < above else law.exact_isf(above, *given)
        x, is_low = np.empty(below.shape), below < above
        for formula, level, chosen in ((law.exact_quantile, below, is_low), (law.exact_isf, above, ~is_low)):
            x[chosen] = tabulated(lambda p, f=formula: f(p, *given), level[chosen], 0.0, 1.0, _QUANTILE_COST)  # type: ignore[misc]
        return x

    def _at_levels(self, a: float, b: float) -> np.ndarray:
        """The quantiles at the nodes of the level rule, which are symmetric."""
        lower = level_rule.LEVELS[: len(level_rule.LEVELS) // 2 + 1]
        shares = beta_quantile(a, b, lower), beta_quantile(b, a, lower[-2::-1])[::-1]
        below, above = np.concatenate(shares, axis=1)
        return self._point(below, above, ())[:, None]

    def _by_quadrature(self, *parameters: Value) -> Stretch:
        return Stretch.of(WholeRank(self.groups, False), parameters, self._draw.lo, self._draw.hi)

    def exact_moment(self, k: Value, a: float, b: float, *_: Value) -> float | None:
        return _averaged(self._at_levels(a, b) ** k) if isinstance(k, float) and k > 0 else None

    def exact_mean(self, a: float, b: float, *rest: Value) -> Value:
        mean = self.exact_moment(1.0, a, b)
        return self._by_quadrature(a, b, *rest).mean() if mean is None else mean

    def exact_var(self, a: float, b: float, *rest: Value) -> Value:
        mean = _averaged(x := self._at_levels(a, b))
        variance = None if mean is None or level_rule.is_blurred(x) else _averaged((x - mean) ** 2)
        return self._by_quadrature(a, b, *rest).variance() if variance is None else variance


def _averaged(values: np.ndarray) -> float | None:
    # With alternating signs, the rule gives its own distance from the coarser one.
    signs = (-1.0) ** np.arange(len(values))[:, None]
    (found, gap, size), is_sound = level_rule.averaged(np.hstack([values, signs * values, np.abs(values)]))
    return (
        float(found) if is_sound[0] and abs(gap) <= _AGREEMENT * size and not np.isnan(values).any() else None
    )
