"""The questions that only a probability measure answers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.charts import order
from measurekit.charts.standard_errors import standard_error
from measurekit.errors import NotNormalizedError, UndefinedError, UnsupportedError, UntraceableError
from measurekit.expr import Value, as_value, is_traced, shape_of
from measurekit.measures.arguments import (
    answer,
    broadcast,
    computed,
    defined,
    quiet,
    read_level,
    read_rng,
    read_size,
)
from measurekit.measures.core import Event, MeasureCore
from measurekit.measures.entropy import entropy, is_overlaid
from measurekit.measures.labelling import labelled
from measurekit.pieces import blur, cumulative, modes, moments, sampling
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.highest_density import highest_density_set
from measurekit.pieces.levels import Levels
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, Pieces, Shape, by_member
from measurekit.pieces.quantiles import LEAST_SHARE
from measurekit.pieces.requirements import require
from measurekit.pieces.tail_means import rescaled_std, tail_mean
from measurekit.pieces.underflow import require_seen_tail
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import Set, batch_of
from measurekit.sets.matching import LARGEST_WHOLE

MASS_TOLERANCE = 1e-10

Seed = int | np.random.Generator | None


def require_unit_mass(total: Weight, message: str) -> None:
    if total is ONE:
        return
    mass = total.value
    slack = (3 if total.is_simulated else 10) * total.error
    require(np.abs(mass - 1) <= MASS_TOLERANCE + slack, mass, message, NotNormalizedError)


class Probabilities(MeasureCore):
    """Each query raises `NotNormalizedError` unless the mass is 1."""

    @cached_property
    def _law(self) -> Pieces:
        """The pieces, once the mass is known to be 1."""
        require_unit_mass(
            self._total,
            "This needs a probability measure, but the mass is {}. Write m.normalize() to make it 1. "
            "Note that "
            "`+` and `*` add and scale mass: for a random variable, "
            "c X is m.scale(c) and X + Y is convolve(m, n).",
        )
        return self.pieces

    @quiet
    def prob(self, S: Event) -> Any:
        """The probability of a set, or that a predicate holds."""
        self._law  # noqa: B018
        weight, shape = self._labelled_mass(S)
        return answer(np.minimum((weight / self._total).value, 1.0), shape)

    @quiet
    def cdf(self, x: Any) -> Any:
        """The probability of `x` or less."""
        if self.event_shape:
            return self._at(lambda x: np.exp(self._log_orthant(x)), x)
        return self._at(lambda x: self._tail(x, upper=False), x)

    @quiet
    def sf(self, x: Any) -> Any:
        """The probability of more than `x`."""
        return self._at(lambda x: self._tail(x, upper=True), x)

    @quiet
    def logcdf(self, x: Any) -> Any:
        """The log of `cdf`, accurate in both tails."""
        return self._at(self._log_orthant if self.event_shape else lambda x: self._log_tail(x, False), x)

    @quiet
    def logsf(self, x: Any) -> Any:
        """The log of `sf`, accurate in both tails."""
        return self._at(lambda x: self._log_tail(x, upper=True), x)

    def _tail(self, x: Value, upper: bool) -> Value:
        tail = self._levels.tail(x, upper)
        if blur.chains(self.pieces) and not is_traced(tail):
            blur.require_sharp_mass(self.pieces, x, np.log(np.maximum(tail, LEAST_SHARE)))
        return tail

    def _log_orthant(self, x: Value) -> Value:
        """Of the probability that every entry is at or below its entry of `x`."""
        self._law  # noqa: B018
        if is_traced(x) or self.batch_shape:
            raise UnsupportedError(
                "The cdf of a vector needs one law and known points. Index a batch, or use prob."
            )
        corners = np.reshape(x, (-1, *self.event_shape))
        logs = [np.nan if np.isnan(corner).any() else self._log_below(corner) for corner in corners]
        return np.reshape(logs, x.shape[: -len(self.event_shape)])

    def _log_below(self, corner: np.ndarray) -> float:
        log = self.log_mass(lambda x: np.all(x <= corner)) - self._total.log
        return float(log if log < -0.1 else np.log1p(-self.prob(lambda x: np.any(x > corner))))

    def _log_tail(self, x: Value, upper: bool) -> Value:
        log = cumulative.log_tail(self._ordered, x, upper)
        if blur.chains(self.pieces) and not is_traced(log):
            blur.require_sharp_mass(self.pieces, x, log + np.log(np.maximum(-log, LEAST_SHARE)))
        require_seen_tail(self.pieces, x, upper, log)
        return log

    @property
    def _ordered(self) -> Pieces:
        """The pieces of a probability measure on numbers."""
        self._require_order()
        return self.pieces

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self._ordered)

    def _require_order(self) -> None:
        if self._labels or not all(
            isinstance(each, Line | Atoms) and not each.event_shape for each in self._law
        ):
            raise UnsupportedError(
                "Only numbers have quantiles and tails, and labels have no cdf either. Take a marginal, "
                "or use prob with a predicate."
            )

    def _quantile(self, level: Any, name: str, upper: bool) -> Any:
        level = read_level(level, name)
        broadcast(np.shape(level), self.batch_shape, what=f"{name} and the batch")
        x = computed(self._levels.quantile(level, upper), level != level)
        blur.require_sharp_quantile(self.pieces, x, level)
        return answer(x, self.batch_shape)

    @quiet
    def quantile(self, p: Any) -> Any:
        """The least x with `cdf(x) >= p`; the bottom of the support at 0."""
        return self._quantile(p, "p", upper=False)

    @quiet
    def isf(self, p: Any) -> Any:
        """The least x with `sf(x) <= p`."""
        return self._quantile(p, "p", upper=True)

    def median(self) -> Any:
        """`quantile(0.5)`."""
        return self.quantile(0.5)

    @quiet
    def interval(self, level: Any) -> tuple[Any, Any]:
        """The ends of the equal-tailed interval that holds at least `level` of the probability."""
        tail = (1 - read_level(level, "level")) / 2
        return self.quantile(tail), self.isf(tail)

    @quiet
    def hdi(self, level: Any) -> Set:
        """The smallest set with at least `level` of the probability: the heaviest atoms, then the
        highest density.

        Of tied points the least are taken. One interval comes as an `Interval`; `.intervals` lists several.
        """
        levels = read_level(level, "level")
        if self._is_traced or is_traced(levels):
            raise UntraceableError("hdi is not known while a function is traced. Use quantile.")
        require(~np.isnan(levels), levels, "level must lie between 0 and 1, but is {}.")
        if not is_overlaid(self._law):
            raise UnsupportedError(
                "hdi needs a law on numbers or labels, or finitely many atoms. Take a marginal."
            )
        shape = broadcast(np.shape(levels), self.batch_shape, what="level and the batch")
        cases = zip(self._members(shape), np.broadcast_to(levels, shape).flat, strict=True)
        return batch_of([highest_density_set(pieces, float(each)) for pieces, each in cases], shape)

    @quiet
    def tail_mean(self, level: Any) -> Any:
        """The average of the quantiles above `level`, which splits an atom that lies on it.

        It may be `inf`.
        """
        level = read_level(level, "level")
        broadcast(np.shape(level), self.batch_shape, what="level and the batch")
        return answer(by_member(tail_mean, self._ordered, level), self.batch_shape)

    def _of_members(self, query: Callable[[Pieces], Value], event_shape: Shape = ()) -> Value:
        return query(self._law)

    @quiet
    def entropy(self) -> Any:
        """The expectation of `-logpdf`, in nats and relative to `base`."""
        return defined(self._of_members(entropy), "The entropy", self.batch_shape)

    @quiet
    @labelled
    def mean(self) -> Any:
        """The mean: infinite where it diverges, and `UndefinedError` where it does not exist."""
        mean = self._of_members(moments.mean, self.event_shape)
        return defined(mean, "The mean", self.batch_shape + self.event_shape)

    @quiet
    @labelled
    def var(self) -> Any:
        """The variance; of a vector, entry by entry."""
        variance = self._of_members(moments.variance, self.event_shape)
        return defined(variance, "The variance", self.batch_shape + self.event_shape)

    @quiet
    def std(self) -> Any:
        """The standard deviation."""
        std = np.sqrt(self.var())
        if is_traced(std) or not order.is_on_line(self.pieces) or np.all((std > 1e-140) & (std < np.inf)):
            return answer(std)
        return answer(by_member(rescaled_std, self.pieces, std), self.batch_shape)

    @quiet
    @labelled
    def cov(self) -> Any:
        """The covariance matrix of a vector; the variance of a number."""
        if len(self.event_shape) > 1:
            raise UnsupportedError("The covariance of a matrix is not available. Use var, or expect.")
        if not self.event_shape:
            return self.var()
        return defined(
            moments.covariance(self._law), "The covariance", self.batch_shape + 2 * self.event_shape
        )

    @quiet
    def expect(self, f: Callable[..., Any]) -> Any:
        """The expectation of `f`."""
        self._law  # noqa: B018
        return answer(self.integrate(f) / self._total.value)

    @quiet
    @labelled
    def moment(self, k: Any) -> Any:
        """The raw moment E[X**k]."""
        power = as_value(k, "k")
        broadcast(shape_of(power), self.batch_shape, what="k and the batch")
        if self._labels:
            raise UndefinedError("Labels have no moments. Use expect of a function that gives numbers.")
        if isinstance(power, float) and power in (0, 1):
            return self.mean() if power else answer(1.0, self.batch_shape + self.event_shape)
        value = sum(_raw_moment(piece, power) for piece in self._law) / self._total.value
        return defined(value, "The moment", self.batch_shape)

    @quiet
    def mode(self) -> Any:
        """The heaviest atom or, with none, the highest point of the density; the least of several."""
        law = self._law
        if len(law) == 1 and isinstance(law[0], Line) and law[0].formula("mode"):
            return answer(law[0].mode(), self.batch_shape)
        if not self.event_shape and not self._labels:
            return answer(by_member(modes.mode, law), self.batch_shape)
        found = [modes.mode(member) for member in self._members(self.batch_shape)]
        return np.reshape(found, self.batch_shape + self.event_shape) if self.batch_shape else found[0]

    @quiet
    def mcse(self, f: Callable[..., Any]) -> Any:
        """The Monte Carlo standard error of `expect(f)`, or of `prob(f)`: 0 unless that is simulated."""
        return answer(standard_error(self._law, UserFunction(f)))

    @quiet
    def sample(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> Any:
        """Independent draws, of shape `size + batch_shape + event_shape`. Whole-number laws give integers."""
        draws = sampling.draw(self._law, read_rng(rng), read_size(size) + self.batch_shape)
        return self._delivered(np.asarray(draws, dtype=object if self._labels else None))

    def _delivered(self, draws: np.ndarray) -> Any:
        if draws.dtype != object and all(_is_whole(piece) for piece in self.pieces):
            fits = not draws.size or max(-draws.min(), draws.max()) <= LARGEST_WHOLE
            draws = draws.astype(np.int64, copy=False) if fits else draws
        elif draws.dtype != object:
            draws = computed(draws.astype(float, copy=False))
        return draws if draws.ndim else draws.item()


def _is_whole(piece: Piece) -> bool:
    if isinstance(piece, Line) and (piece.is_bent or not piece.discrete):
        return False
    numbers = (
        [piece.frame.origin, piece.frame.step]
        if isinstance(piece, Line)
        else [piece.points]
        if isinstance(piece, Atoms)
        else []
    )
    members = getattr(piece, "members", None)
    if members is not None:
        return all(map(_is_whole, members))
    is_counted = (bool(numbers) or hasattr(piece, "surface")) and piece.dimension == 0
    return is_counted and all(np.all(each == np.rint(each)) for each in numbers)


def _raw_moment(piece: Piece, power: Value) -> Value:
    if (
        isinstance(piece, Line)
        and not piece.is_bent
        and not is_traced(power, piece.frame.origin)
        and not np.any(piece.frame.origin)
    ):
        exact = piece.formula("moment")
        if exact and (value := exact(power)) is not None:
            term = piece.total.value * np.power(piece.frame.step, power) * value
            return term if is_traced(term) else np.where(piece.total.log > -np.inf, term, 0.0)
    if piece.event_shape or not np.ndim(power):
        return piece.integrate(UserFunction(lambda x: x**power))
    return by_member(_moments_of_powers, [piece], power)


def _moments_of_powers(pieces: Pieces, powers: Any) -> Any:
    return np.vectorize(lambda power: _raw_moment(pieces[0], float(power)), otypes=[float])(powers)
