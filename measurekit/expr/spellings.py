"""The ufuncs that need no primitive, since they are spelt in others without loss."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from measurekit.expr.node import Value

SPELLINGS: dict[Any, Callable[..., Value]] = {
    np.positive: lambda x: x,
    np.conjugate: lambda x: x,
    np.fabs: np.abs,
    np.square: lambda x: x**2,
    np.sqrt: lambda x: x**0.5,
    np.reciprocal: lambda x: 1 / x,
    np.float_power: np.power,
    np.exp2: lambda x: 2.0**x,
    np.log2: lambda x: np.log(x) / math.log(2),
    np.log10: lambda x: np.log(x) / math.log(10),
    np.hypot: lambda a, b: (a**2 + b**2) ** 0.5,
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.ceil: lambda x: -np.floor(-x),
    np.trunc: lambda x: np.sign(x) * np.floor(np.abs(x)),
    np.fmax: np.maximum,
    np.fmin: np.minimum,
    np.heaviside: lambda x, at_zero: np.where(x == 0, at_zero, 1.0 * (x > 0)),
    np.greater: lambda a, b: np.less(b, a),
    np.greater_equal: lambda a, b: np.less_equal(b, a),
    np.not_equal: lambda a, b: ~np.equal(a, b),
    np.logical_xor: lambda a, b: np.logical_or(a, b) & ~np.logical_and(a, b),
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
    np.isfinite: lambda x: np.abs(x) < math.inf,
    np.isinf: lambda x: np.abs(x) == math.inf,
    special.erfc: lambda x: 2 * special.ndtr(-math.sqrt(2) * x),
    special.entr: lambda x: np.where(x < 0, -math.inf, -special.xlogy(x, x)),
    special.log1p: np.log1p,
    special.expm1: np.expm1,
    special.cbrt: np.cbrt,
    special.loggamma: special.gammaln,
    special.beta: lambda a, b: np.exp(special.betaln(a, b)),
}
