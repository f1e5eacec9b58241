"""The elementwise primitives, one record each. A record is all that a new one needs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from measurekit.expr import spans
from measurekit.expr.node import Expr, Primitive, SympyForm, Value, register

BY_UFUNC: dict[Any, Primitive] = {}

_POSITIVE, _UNIT, _SIGNED_UNIT = (0.0, math.inf), (0.0, 1.0), (-1.0, 1.0)
_LEAST_GAMMA_AT = 1.4616321449683623
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


def _define(name: str, function: Any, partials: Callable[..., Any] | None = None, **facts: Any) -> Primitive:
    BY_UFUNC[function] = primitive = register(Primitive(name, function, partials, **facts))
    return primitive


def _rising(name: str, function: Any, slope: Callable[..., Value], inverse: Any, **facts: Any) -> Primitive:
    return _define(name, function, lambda y, x: (slope(y, x),), direction=1, inverse=inverse, **facts)


def _flat(y: Value, *args: Value) -> tuple[Value, ...]:
    return (0.0,) * len(args)


def _power_partials(y: Value, base: Value, exponent: Value) -> tuple[Value, Value]:
    # The slope of x**0 is 0 at 0 too.
    lowered = exponent - 1 if isinstance(exponent, Expr) else np.where(exponent == 0, 0.0, exponent - 1)
    is_fixed = isinstance(base, Expr) and not isinstance(exponent, Expr)
    return exponent * base**lowered, 0.0 if is_fixed else special.xlogy(y, base)


def _power_edges(base: Value, exponent: Value) -> tuple[Value, ...]:
    is_smooth = not isinstance(exponent, Expr) and np.all((exponent >= 0) & (exponent % 1 == 0))
    return () if is_smooth else (base,)


def _gamma_edges(x: Value) -> tuple[Value, ...]:
    return x, np.where(x < -0.5, np.sin(math.pi * x), -1.0)


def _gamma_like(name: str, function: Any, partials: Any, bottom: float, sympy: SympyForm) -> Primitive:
    return _define(
        name, function, partials, span=spans.valley(function, bottom, 0.0), edges=_gamma_edges, sympy=sympy
    )


def _trigamma(x: Any) -> Any:
    return special.zeta(2.0, x)


def _wave(name: str, function: Any, partials: Any, crest: float, preimages: Any, sympy: str) -> Primitive:
    span = spans.wave(function, crest)
    return _define(name, function, partials, span=span, preimages=preimages, period=math.tau, sympy=sympy)


def _both_signs(x: Any) -> tuple[Any, Any]:
    return -x, x


def _on_floats(ufunc: np.ufunc) -> Callable[..., Any]:
    """NumPy adds booleans as `or` and refuses to subtract them; an indicator must count as 0 or 1."""
    return lambda *args: ufunc(*args, dtype=float)


def _expit(s: Any, x: Any) -> Any:
    return 1 / (1 + s.exp(-x)) if x.could_extract_minus_sign() else s.exp(x) / (1 + s.exp(x))


def normal_cdf(s: Any, x: Any) -> Any:
    return (1 + s.erf(x / s.sqrt(2))) / 2


def logged(form: Callable[..., Any]) -> SympyForm:
    return lambda s, *args: s.log_of(form(s, *args))


ADD = _define("add", np.add, lambda y, a, b: (1.0, 1.0), span=spans.add, sympy=lambda s, a, b: a + b)
SUBTRACT = _define(
    "subtract", np.subtract, lambda y, a, b: (1.0, -1.0), span=spans.subtract, sympy=lambda s, a, b: a - b
)
MULTIPLY = _define(
    "multiply", np.multiply, lambda y, a, b: (b, a), span=spans.multiply, sympy=lambda s, a, b: a * b
)
DIVIDE = _define(
    "divide",
    np.divide,
    lambda y, a, b: (1 / b, -y / b),
    span=spans.divide,
    edges=lambda a, b: (b,),
    sympy=lambda s, a, b: a / b,
)
POWER = _define(
    "power", np.power, _power_partials, span=spans.power, edges=_power_edges, sympy=lambda s, a, b: a**b
)
NEGATIVE = _define(
    "negative",
    np.negative,
    lambda y, x: (-1.0,),
    direction=-1,
    inverse=np.negative,
    span=spans.negative,
    sympy=lambda s, x: -x,
)
INDICATOR = register(
    Primitive("indicator", _on_floats(np.positive), _flat, span=lambda x: x, sympy="indicator")
)

ABS = _define(
    "abs",
    np.abs,
    lambda y, x: (np.sign(x),),
    span=spans.absolute,
    preimages=lambda y: _both_signs(np.where(y < 0, np.nan, y)),
    sympy="Abs",
)
SIGN = _define("sign", np.sign, _flat, span=spans.signum, sympy="sign")
FLOOR = _define("floor", np.floor, _flat, span=spans.stairs(np.floor), sympy="floor")
RINT = _define(
    "rint",
    np.rint,
    _flat,
    span=spans.stairs(np.rint),
    sympy=lambda s, x: s.floor(x + s.S.Half) - s.indicator(s.Eq(s.Mod(x, 2), s.S.Half)),
)
MAXIMUM = _define("maximum", np.maximum, span=spans.maximum, sympy="Max")
MINIMUM = _define("minimum", np.minimum, span=spans.minimum, sympy="Min")
WHERE = _define(
    "where", np.where, span=spans.where, sympy=lambda s, test, yes, no: s.Piecewise((yes, test), (no, True))
)

LESS = _define("less", np.less, _flat, span=spans.less, boolean=True, sympy="Lt")
LESS_EQUAL = _define("less_equal", np.less_equal, _flat, span=spans.less_equal, boolean=True, sympy="Le")
EQUAL = _define("equal", np.equal, _flat, span=spans.equal, boolean=True, sympy="Eq")
AND = _define("logical_and", np.logical_and, _flat, span=spans.both, boolean=True, sympy="And")
OR = _define("logical_or", np.logical_or, _flat, span=spans.either, boolean=True, sympy="Or")
NOT = _define("logical_not", np.logical_not, _flat, span=spans.opposite, boolean=True, sympy="Not")

EXP = _rising("exp", np.exp, lambda y, x: y, np.log, sympy="exp_of")
EXPM1 = _rising("expm1", np.expm1, lambda y, x: np.exp(x), np.log1p, sympy=lambda s, x: s.exp(x) - 1)
LOG = _rising("log", np.log, lambda y, x: 1 / x, np.exp, domain=_POSITIVE, sympy="log_of")
LOG1P = _rising(
    "log1p",
    np.log1p,
    lambda y, x: 1 / (1 + x),
    np.expm1,
    domain=(-1.0, math.inf),
    sympy=lambda s, x: s.log_of(1 + x),
)
CBRT = _rising(
    "cbrt",
    np.cbrt,
    lambda y, x: 1 / (3 * y**2),
    lambda y: y**3,
    sympy=lambda s, x: s.sign(x) * s.Abs(x) ** s.Rational(1, 3),
)
LOGADDEXP = _define(
    "logaddexp",
    np.logaddexp,
    lambda y, a, b: (special.expit(a - b), special.expit(b - a)),
    span=spans.rising(np.logaddexp),
    sympy=lambda s, a, b: s.log(s.exp_of(a) + s.exp_of(b)),
)

SIN = _wave(
    "sin",
    np.sin,
    lambda y, x: (np.cos(x),),
    math.pi / 2,
    lambda y: (np.arcsin(y), math.pi - np.arcsin(y)),
    sympy="sin",
)
COS = _wave("cos", np.cos, lambda y, x: (-np.sin(x),), 0.0, lambda y: _both_signs(np.arccos(y)), sympy="cos")
TAN = _define(
    "tan",
    np.tan,
    lambda y, x: (1 + y**2,),
    span=spans.tangent,
    edges=lambda x: (np.cos(x),),
    preimages=lambda y: (np.arctan(y),),
    period=math.pi,
    sympy="tan",
)
COSH = _define(
    "cosh",
    np.cosh,
    lambda y, x: (np.sinh(x),),
    span=spans.valley(np.cosh, 0.0),
    preimages=lambda y: _both_signs(np.arccosh(y)),
    sympy="cosh",
)
SINH = _rising("sinh", np.sinh, lambda y, x: np.cosh(x), np.arcsinh, sympy="sinh")
TANH = _rising("tanh", np.tanh, lambda y, x: np.cosh(x) ** -2, np.arctanh, sympy="tanh")
ARCSIN = _rising(
    "arcsin", np.arcsin, lambda y, x: (1 - x**2) ** -0.5, np.sin, domain=_SIGNED_UNIT, sympy="asin"
)
ARCTAN = _rising("arctan", np.arctan, lambda y, x: 1 / (1 + x**2), np.tan, sympy="atan")
ARCSINH = _rising("arcsinh", np.arcsinh, lambda y, x: (1 + x**2) ** -0.5, np.sinh, sympy="asinh")
ARCCOSH = _rising(
    "arccosh", np.arccosh, lambda y, x: (x**2 - 1) ** -0.5, np.cosh, domain=(1.0, math.inf), sympy="acosh"
)
ARCTANH = _rising(
    "arctanh", np.arctanh, lambda y, x: 1 / (1 - x**2), np.tanh, domain=_SIGNED_UNIT, sympy="atanh"
)
ARCCOS = _define(
    "arccos",
    np.arccos,
    lambda y, x: (-((1 - x**2) ** -0.5),),
    direction=-1,
    inverse=np.cos,
    domain=_SIGNED_UNIT,
    sympy="acos",
)

EXPIT = _rising("expit", special.expit, lambda y, x: y * special.expit(-x), special.logit, sympy=_expit)
LOGIT = _rising(
    "logit",
    special.logit,
    lambda y, x: 1 / (x * (1 - x)),
    special.expit,
    domain=_UNIT,
    sympy=lambda s, p: s.log_of(p / (1 - p)),
)
LOG_EXPIT = _rising(
    "log_expit",
    special.log_expit,
    lambda y, x: special.expit(-x),
    lambda y: y - np.log(-np.expm1(y)),
    sympy=logged(_expit),
)
NDTR = _rising(
    "ndtr", special.ndtr, lambda y, x: np.exp(-0.5 * x**2 - _LOG_ROOT_TAU), special.ndtri, sympy=normal_cdf
)
NDTRI = _rising(
    "ndtri",
    special.ndtri,
    lambda y, x: np.exp(0.5 * y**2 + _LOG_ROOT_TAU),
    special.ndtr,
    domain=_UNIT,
    sympy=lambda s, p: s.sqrt(2) * s.erfinv(2 * p - 1),
)
LOG_NDTR = _rising(
    "log_ndtr",
    special.log_ndtr,
    lambda y, x: np.exp(-0.5 * x**2 - _LOG_ROOT_TAU - y),
    special.ndtri_exp,
    sympy=logged(normal_cdf),
)
NDTRI_EXP = _rising(
    "ndtri_exp",
    special.ndtri_exp,
    lambda y, x: np.exp(x + 0.5 * y**2 + _LOG_ROOT_TAU),
    special.log_ndtr,
    domain=(-math.inf, 0.0),
    sympy=lambda s, log: s.sqrt(2) * s.erfinv(2 * s.exp_of(log) - 1),
)
ERF = _rising(
    "erf", special.erf, lambda y, x: 2 / math.sqrt(math.pi) * np.exp(-(x**2)), special.erfinv, sympy="erf"
)
ERFINV = _rising(
    "erfinv",
    special.erfinv,
    lambda y, x: math.sqrt(math.pi) / 2 * np.exp(y**2),
    special.erf,
    domain=_SIGNED_UNIT,
    sympy="erfinv",
)
GAMMALN = _gamma_like(
    "gammaln",
    special.gammaln,
    lambda y, x: (special.digamma(x),),
    _LEAST_GAMMA_AT,
    sympy=lambda s, x: s.log_of(s.LargeGamma(x)),
)
GAMMA = _gamma_like(
    "gamma", special.gamma, lambda y, x: (y * special.digamma(x),), _LEAST_GAMMA_AT, sympy="LargeGamma"
)
TRIGAMMA = _gamma_like("trigamma", _trigamma, None, math.inf, sympy=lambda s, x: s.polygamma(1, x))
DIGAMMA = _gamma_like(
    "digamma", special.digamma, lambda y, x: (TRIGAMMA(x),), 0.0, sympy=lambda s, x: s.polygamma(0, x)
)

XLOGY = _define(
    "xlogy", special.xlogy, lambda y, a, b: (np.log(b), a / b), textbook=lambda a, b: a * np.log(b)
)
XLOG1PY = _define(
    "xlog1py",
    special.xlog1py,
    lambda y, a, b: (np.log1p(b), a / (1 + b)),
    textbook=lambda a, b: a * np.log1p(b),
)
BETALN = _define(
    "betaln",
    special.betaln,
    textbook=lambda a, b: special.gammaln(a) + special.gammaln(b) - special.gammaln(a + b),
)


# NumPy divides exactly here, where the textbook rounds a / b first.
FLOOR_DIVIDE = _define(
    "floor_divide", np.floor_divide, span=spans.floor_divide, textbook=lambda a, b: np.floor(a / b)
)
REMAINDER = _define(
    "remainder", np.remainder, span=spans.remainder, textbook=lambda a, b: a - b * np.floor(a / b)
)
FMOD = _define("fmod", np.fmod, textbook=lambda a, b: a - b * np.trunc(a / b))


def _angle(y: Value, x: Value) -> Value:
    return np.arctan(y / x) + np.where(x >= 0, 0.0, np.where(y >= 0, math.pi, -math.pi))


ARCTAN2 = _define(
    "arctan2",
    np.arctan2,
    lambda _, y, x: (x / (x**2 + y**2), -y / (x**2 + y**2)),
    textbook=_angle,
    span=spans.angle,
)
