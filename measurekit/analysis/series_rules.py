"""Each smooth primitive of one argument, applied to an asymptotic series."""

import functools
import math
from collections.abc import Callable

import numpy as np

from measurekit.analysis.scales import ONE, ROUNDING, Unknown
from measurekit.analysis.series import TAYLOR_TERMS, Series
from measurekit.expr import Primitive, Program, Variable, derivative
from measurekit.expr import primitives as p

_LOG_TAU = math.log(math.tau)


def apply_smooth(op: Primitive, x: Series) -> Series:
    """`op(x)`: by Taylor's formula where `op` is smooth at the limit, and else by its own rule."""
    if op in _IDENTITIES:
        return _IDENTITIES[op](x)
    if op.partials is None:
        raise Unknown
    scale, centre, spread = x.leading()
    if scale < ONE:
        centre = spread = 0.0
    if scale <= ONE and not spread and (coefficients := _taylor_coefficients(op, centre)):
        return Series(x.terms[1:] if centre else x.terms, x.remainder).taylor(coefficients)
    if scale == ONE and spread and op.direction:
        return Series.between(float(op.function(centre - spread)), float(op.function(centre + spread)))
    if op not in _SINGULAR:
        raise Unknown
    return _SINGULAR[op](x)


@functools.lru_cache(maxsize=64)
def _derivatives(op: Primitive) -> Program:
    x = Variable("x")
    found = [op(x)]
    while len(found) <= TAYLOR_TERMS and (slope := derivative(found[-1], x)) is not None:
        found.append(slope)
    return Program(found, [x])


@functools.lru_cache(maxsize=1024)
def _taylor_coefficients(op: Primitive, centre: float) -> tuple[float, ...]:
    """Empty where `op` is singular, or is so within rounding of `centre`."""
    nudge = ROUNDING * abs(centre)
    values = np.array(_derivatives(op)([centre, centre - nudge, centre + nudge]), dtype=float)
    is_near_pole = np.ptp(values[0]) > 1e-3 * (abs(values[0, 0]) + 1) and op not in (p.SIN, p.COS)
    if not np.isfinite(values).all() or is_near_pole:
        return ()
    # What rounding of the centre could make zero is zero: cos(pi / 2).
    is_zero = values[:, 1] * np.sign(values[:, 2]) < 0
    numbers = np.where(is_zero, 0.0, values[:, 0])[:-1].tolist()
    # A function that underflows has no known first term.
    if not any(numbers):
        raise Unknown
    return tuple(number / math.factorial(n) for n, number in enumerate(numbers))


def log_add_exp(a: Series, b: Series) -> Series:
    gap = a - b
    if gap.is_bounded:
        return a - apply_smooth(p.LOG_EXPIT, gap)
    return (a if gap.sign() > 0 else b) + _log1p_exp(-abs(gap))


def _log1p_exp(x: Series) -> Series:
    """For x → -∞."""
    try:
        return (1 + x.exp()).log()
    except Unknown:
        return (1 / x).envelope()


def _at_infinity(rule: Callable[[Series], Series]) -> Callable[[Series], Series]:
    def checked(x: Series) -> Series:
        if math.isfinite(x.limit()):
            raise Unknown
        return rule(x)

    return checked


def _log_ndtr(x: Series) -> Series:
    if x.sign() > 0:
        return (1 - _log_ndtr(-x).exp()).log()
    return -0.5 * x * x - (-x).log() - _LOG_TAU / 2 + (x**-2.0).taylor([0.0, -1.0, 2.5])


def _ndtr(x: Series) -> Series:
    return 1 - _ndtr(-x) if x.sign() > 0 else _log_ndtr(x).exp()


def _ndtri(x: Series) -> Series:
    if abs(x.limit() - 1) <= ROUNDING:
        return -_ndtri(1 - x)
    if x.limit():
        raise Unknown
    depth = -2 * x.log()
    return -((depth - depth.log() - _LOG_TAU + (depth.log() / depth).envelope()) ** 0.5)


def _arccos(x: Series) -> Series:
    if x.limit() < 0:
        return math.pi - _arccos(-x)
    return 2 * apply_smooth(p.ARCSIN, (0.5 - 0.5 * x) ** 0.5)


def _sin_pi(x: Series) -> Series:
    return apply_smooth(p.SIN, math.pi * x)


def _is_left(x: Series) -> bool:
    """Whether a gamma function must be reflected; otherwise its argument tends to +∞."""
    if 0.5 < x.limit() < math.inf:
        raise Unknown
    return x.limit() <= 0.5


def _gammaln(x: Series) -> Series:
    if _is_left(x):
        return math.log(math.pi) - abs(_sin_pi(x)).log() - apply_smooth(p.GAMMALN, 1 - x)
    return (x - 0.5) * x.log() - x + _LOG_TAU / 2 + (1 / x).taylor([0.0, 1 / 12, 0.0])


def _gamma(x: Series) -> Series:
    return math.pi / (_sin_pi(x) * apply_smooth(p.GAMMA, 1 - x)) if _is_left(x) else _gammaln(x).exp()


def _digamma(x: Series) -> Series:
    if _is_left(x):
        return apply_smooth(p.DIGAMMA, 1 - x) - math.pi * apply_smooth(p.COS, math.pi * x) / _sin_pi(x)
    return x.log() + (1 / x).taylor([0.0, -0.5, -1 / 12, 0.0])


def _arcsinh(x: Series) -> Series:
    return x.sign() * (abs(x) + (x * x + 1) ** 0.5).log()


_IDENTITIES: dict[Primitive, Callable[[Series], Series]] = {
    p.NEGATIVE: Series.__neg__,
    p.ABS: abs,
    p.EXP: Series.exp,
    p.LOG: Series.log,
    p.EXPM1: lambda x: x.exp() - 1,
    p.LOG1P: lambda x: (1 + x).log(),
    p.CBRT: lambda x: x.sign() * abs(x) ** (1 / 3),
    p.SINH: lambda x: 0.5 * (x.exp() - (-x).exp()),
    p.COSH: lambda x: 0.5 * (x.exp() + (-x).exp()),
    p.TAN: lambda x: apply_smooth(p.SIN, x) / apply_smooth(p.COS, x),
    p.ARCCOSH: lambda x: (x + (x * x - 1) ** 0.5).log(),
    p.ARCTANH: lambda x: 0.5 * ((1 + x).log() - (1 - x).log()),
    p.LOGIT: lambda x: x.log() - (1 - x).log(),
}

# For an argument that has no finite limit, or tends to a point where the function is not smooth.
_SINGULAR: dict[Primitive, Callable[[Series], Series]] = {
    p.SIN: lambda x: Series.between(-1.0, 1.0),
    p.COS: lambda x: Series.between(-1.0, 1.0),
    p.TANH: _at_infinity(lambda x: x.sign() * (2 / (1 + (-2 * abs(x)).exp()) - 1)),
    p.ARCTAN: _at_infinity(lambda x: x.sign() * math.pi / 2 - apply_smooth(p.ARCTAN, 1 / x)),
    p.ARCSINH: _arcsinh,
    p.ARCCOS: _arccos,
    p.ARCSIN: lambda x: math.pi / 2 - _arccos(x),
    p.EXPIT: _at_infinity(lambda x: _SINGULAR[p.LOG_EXPIT](x).exp()),
    p.LOG_EXPIT: _at_infinity(lambda x: -log_add_exp(Series(), -x)),
    p.NDTR: _at_infinity(_ndtr),
    p.LOG_NDTR: _at_infinity(_log_ndtr),
    p.ERF: _at_infinity(lambda x: 2 * _ndtr(math.sqrt(2) * x) - 1),
    p.NDTRI: _ndtri,
    p.GAMMALN: _gammaln,
    p.GAMMA: _gamma,
    p.DIGAMMA: _digamma,
}
