"""The families that are a function of another, where no kernel of plain statistics shows it."""

import math
from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import same, surely
from measurekit.expr import Value
from measurekit.expr import primitives as p
from measurekit.families import continuous as laws
from measurekit.families.discrete import DiscreteUniform, Geometric
from measurekit.maps.naming import IMAGES, RULES

IMAGES.update({laws.LogNormal: (laws.Normal, p.EXP), laws.LogitNormal: (laws.Normal, p.EXPIT)})


def _rule(family: Any, *spellings: Any) -> Any:
    def register(rule: Any) -> Any:
        RULES.setdefault(family, []).extend((spelling, rule) for spelling in spellings)
        return rule

    return register


def _odds(x: Value) -> Value:
    return x / (1 - x)


_SHARES = lambda x: x / (1 + x), lambda x: x / (x + 1)


def _when(holds: bool, family: Any, *parameters: Value) -> Any:
    """The law, if `holds` and no parameter has left the floats."""
    is_sound = all(
        np.all((np.abs(each) < 1e100) & ((each == 0) | (np.abs(each) > 1e-100))) for each in parameters
    )
    return family.from_parameters(*parameters) if holds and is_sound else None


@_rule(laws.Weibull, p.POWER)
def _weibull_power(k: float, shape: Value, scale: Value) -> Any:
    scale = np.power(scale, k)
    return _when(surely(scale > 0), laws.Weibull, shape / k, scale) if k > 0 else None


@_rule(laws.Weibull, np.log)
def _weibull_log(shape: Value, scale: Value) -> Any:
    return laws.Gumbel.from_parameters(-np.log(scale), 1 / shape).scale(-1)


_rule(laws.Exponential, p.POWER)(lambda k, rate: _weibull_power(k, 1.0, 1 / rate))
_rule(laws.Exponential, np.log)(lambda rate: _weibull_log(1.0, 1 / rate))
_rule(laws.Exponential, np.floor)(
    lambda rate: _when(surely(rate < 200), Geometric, -np.expm1(-rate), np.exp(-rate))
)
_rule(laws.Gumbel, lambda x: np.exp(-x))(
    lambda loc, scale: _when(surely(loc < 200), laws.Weibull, 1 / scale, np.exp(-loc))
)

_rule(laws.Normal, np.abs)(lambda mean, sd: _when(same(mean, 0.0), laws.HalfNormal, sd))
_rule(laws.Cauchy, np.abs)(lambda loc, scale: _when(same(loc, 0.0), laws.HalfCauchy, scale))
_rule(laws.Laplace, np.abs)(lambda loc, scale: _when(same(loc, 0.0), laws.Exponential, 1 / scale))
_rule(laws.HalfCauchy, p.POWER)(lambda k, scale: _when(k == -1, laws.HalfCauchy, 1 / scale))
_rule(laws.LogNormal, *_SHARES)(laws.LogitNormal.from_parameters)
_rule(laws.LogitNormal, _odds)(laws.LogNormal.from_parameters)
_rule(laws.Beta, _odds)(laws.BetaPrime.from_parameters)
_rule(laws.BetaPrime, *_SHARES)(laws.Beta.from_parameters)
_rule(laws.BetaPrime, p.POWER)(lambda k, a, b: _when(k == -1, laws.BetaPrime, b, a))
_rule(laws.F, p.POWER)(lambda k, df1, df2: _when(k == -1, laws.F, df2, df1))


@_rule(laws.Cauchy, p.POWER)
def _cauchy_reciprocal(k: float, loc: Value, scale: Value) -> Any:
    size = np.hypot(loc, scale)
    return _when(k == -1, laws.Cauchy, loc / size / size, scale / size / size)


@_rule(laws.StudentT, p.POWER)
def _student_square(k: float, df: Value, loc: Value, scale: Value) -> Any:
    return _when(k == 2 and same(loc, 0.0) and same(scale, 1.0), laws.F, 1.0, df)


@_rule(laws.Logistic, special.expit)
def _logistic_share(loc: Value, scale: Value) -> Any:
    return _when(same(loc, 0.0) and same(scale, 1.0), laws.Uniform, 0.0, 1.0)


@_rule(laws.Logistic, np.exp)
def _logistic_odds(loc: Value, scale: Value) -> Any:
    return _when(same(scale, 1.0) and surely(loc > -200), laws.Lomax, 1.0, np.exp(loc))


@_rule(laws.Uniform, special.logit)
def _uniform_logit(lo: Value, hi: Value) -> Any:
    return _when(same(lo, 0.0) and same(hi, 1.0), laws.Logistic, 0.0, 1.0)


@_rule(laws.Uniform, np.log)
def _uniform_log(lo: Value, hi: Value) -> Any:
    return laws.Exponential.from_parameters(1.0).scale(-1).shift(np.log(hi)) if same(lo, 0.0) else None


@_rule(laws.Uniform, np.tan)
def _uniform_tangent(lo: Value, hi: Value) -> Any:
    return _when(same(hi - lo, math.pi) or same(hi - lo, math.tau), laws.Cauchy, 0.0, 1.0)


@_rule(laws.Uniform, np.floor)
def _uniform_floor(lo: Value, hi: Value) -> Any:
    is_whole = same(lo, np.floor(lo)) and same(hi, np.floor(hi))
    return _when(is_whole and surely(np.maximum(-lo, hi) < 1e15), DiscreteUniform, lo, hi - 1)
