"""A normal variable plus or minus an exponential one, whose density in a model needs no table."""

import math
from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis.kernel import same
from measurekit.arithmetic.closed import spelling
from measurekit.arithmetic.deferred import DeferredSum
from measurekit.expr import Value, stable
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI
from measurekit.pieces.piece import Pieces
from measurekit.pieces.recognition import NAMED


def _log_smoothed_decay(gap: Any, sd: Any, scale: Any) -> Any:
    """The log-density at `gap` from the normal's mean. `scale` is the exponential's, with its sign."""
    z, k = np.copysign(1.0, scale) * gap / sd, sd / np.abs(scale)
    beyond = k * k / 2 - gap / scale + special.log_ndtr(z - k)
    before = np.log(special.erfcx((k - z) / math.sqrt(2)) / 2) - z * z / 2
    logs = np.where(z > k, beyond, before) - np.log(np.abs(scale))
    # Here erfcx is its first term, and the scale cancels on paper, even if it is 0.
    narrow = -z * z / 2 - HALF_LOG_TWO_PI - np.log(sd - z * np.abs(scale))
    return np.where((k - z > 1e8) & np.isfinite(z), narrow, logs)


# With no textbook form, which cancels as the exponential narrows.
_log_density = stable(_log_smoothed_decay)


def _numbers(terms: Pieces) -> tuple[Value, Value, Value] | None:
    """The sum's shift, the normal's sd and the exponential's signed scale."""
    laws = {found[0]: found[1:] for each in terms if (found := spelling(each, "exact_convolve"))}
    normal, gamma = laws.get(NAMED["normal"].entry), laws.get(NAMED["gamma"])
    if not (normal and gamma and same(gamma[0][0], 1.0)):
        return None
    ((mean, sd), shift, step), ((_, rate), start, unit) = normal, gamma
    return shift + step * mean + start, np.abs(step) * sd, unit / rate


class NormalExponential(DeferredSum):
    @staticmethod
    def fits(terms: Pieces) -> bool:
        return _numbers(terms) is not None

    def log_density(self, x: Value, *parameters: Value) -> Value:
        if (numbers := _numbers(self.terms(parameters))) is None:
            return super().log_density(x, *parameters)
        return _log_density(x - numbers[0], *numbers[1:])
