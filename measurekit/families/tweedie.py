"""The Tweedie law: a Poisson number of gamma terms, with an atom at 0 where there are none."""

from typing import Any

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.expr import Value, is_traced, stable
from measurekit.families.continuous.gamma import Gamma
from measurekit.families.discrete.poisson import Poisson
from measurekit.families.domains import SPREAD, Domain
from measurekit.families.family import Family
from measurekit.families.special import log1mexp
from measurekit.measures.bases import Counting, Lebesgue
from measurekit.numerics.special import tweedie
from measurekit.numerics.special.tweedie import compound, expected_count
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece
from measurekit.pieces.requirements import require
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import Positive

_log_density = stable(tweedie.log_tweedie_density)
_log_cdf = stable(tweedie.log_tweedie_cdf)
_log_sf = stable(tweedie.log_tweedie_sf)

_POWER = Domain("between 1 and 2", lo=1.0, hi=2.0, advice=" For 0 write Normal, and for 3 InverseGaussian.")


def _log_positive(*parameters: Value) -> Value:
    return log1mexp(-expected_count(*parameters))


class PositiveTweedie:
    """The formulas of a Tweedie law with 1 < power < 2, given that it is not 0."""

    @staticmethod
    def log_density(x: Value, *parameters: Value) -> Value:
        return _log_density(x, *parameters) - _log_positive(*parameters)

    @staticmethod
    def exact_logcdf(x: Value, *parameters: Value) -> Value:
        return _log_cdf(x, *parameters) - _log_positive(*parameters)

    @staticmethod
    def exact_logsf(x: Value, *parameters: Value) -> Value:
        return _log_sf(x, *parameters) - _log_positive(*parameters)

    @staticmethod
    def exact_mean(mean: Value, dispersion: Value, power: Value) -> Value:
        return mean / -np.expm1(-expected_count(mean, dispersion, power))

    @staticmethod
    def exact_var(*parameters: Value) -> Value:
        count, shape, rate = compound(*parameters)
        return PositiveTweedie.exact_mean(*parameters) / rate * (1 + shape * (1 - count / np.expm1(count)))

    @staticmethod
    def exact_sample(rng: np.random.Generator, size: Any, *parameters: Value) -> Any:
        count, shape, rate = compound(*parameters)
        # The first term arrives at some time within the count; the others are Poisson in the time left.
        left = np.maximum(count + np.log1p(rng.random(size) * np.expm1(-count)), 0.0)
        draws = rng.standard_gamma((1 + Poisson.exact_sample(rng, size, left)) * shape, size) / rate
        # A draw that underflows must not pass for the atom.
        return np.maximum(draws, np.finfo(float).smallest_subnormal)


class Tweedie(Family):
    """`Tweedie(mean, dispersion, power)`, whose variance is `dispersion * mean**power`.

    For 1 < power < 2 it has an atom at 0 and a density. Power 1 is a scaled Poisson law, and 2 a gamma law.
    """

    domains = {"mean": SPREAD, "dispersion": SPREAD, "power": _POWER}
    reference = Lebesgue(Positive) + Counting([0])
    example = (1.0, 1.0, 1.5)

    def __init__(self, mean: Any, dispersion: Any, power: Any) -> None:
        self._bind({"mean": mean, "dispersion": dispersion, "power": power})

    @staticmethod
    def point_mass(mean: Value, dispersion: Value, power: Value) -> tuple[Value, Value]:
        return (mean == 0) | (dispersion == 0), mean

    @staticmethod
    def log_density(x: Value, mean: Value, dispersion: Value, power: Value) -> Value:
        """For 1 < power < 2."""
        at_zero = -expected_count(mean, dispersion, power)
        return np.where(x == 0, at_zero, _log_density(x, mean, dispersion, power))

    @classmethod
    def spread_pieces(cls, *parameters: Value) -> list[Piece]:
        mean, dispersion, power = parameters
        is_between = (power > 1) & (power < 2)
        if is_traced(power):
            message = "Tweedie changes its base measure at the power {}. Keep the power between 1 and 2."
            require(is_between, power, message, UnsupportedError, at_edge=True)
            return _atom_and_density(mean, dispersion, power)
        pieces: list[Piece] = []
        if np.any(is_between):
            inner = np.where(is_between, power, 1.5)[()]
            pieces += _kept(_atom_and_density(mean, dispersion, inner), is_between)
        if np.any(power == 1):
            (counts,) = Poisson.spread_pieces(mean / dispersion)
            pieces += _kept(counts.moved(0.0, dispersion), power == 1)
        if np.any(power == 2):
            pieces += _kept(Gamma.spread_pieces(1 / dispersion, 1 / (dispersion * mean)), power == 2)
        return pieces


def _atom_and_density(*parameters: Value) -> list[Piece]:
    density = Stretch.of(PositiveTweedie, parameters, 0.0, np.inf, Weight(1.0, _log_positive(*parameters)))
    return [*Atoms.single(0.0, Weight(1.0, -expected_count(*parameters))), density]


def _kept(pieces: list[Piece], members: Value) -> list[Piece]:
    return [piece.weighted(ONE.where(members)) for piece in pieces] if np.ndim(members) else pieces
