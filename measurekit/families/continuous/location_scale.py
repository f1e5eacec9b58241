"""Families whose last two parameters shift and stretch a standard form."""

from typing import Any, ClassVar

import numpy as np

from measurekit.analysis.kernel import surely
from measurekit.expr import Value
from measurekit.families.family import Family
from measurekit.families.whole_moments import shifted_moment
from measurekit.measures.bases import Lebesgue


class LocationScale(Family):
    """The law of `loc + scale * Z`, with parameters `(*shapes, loc, scale)`.

    A subclass describes Z by the static methods below, which all take the shapes last.
    """

    reference = Lebesgue()
    example: ClassVar[tuple[float, ...]] = (0.0, 1.0)

    log_kernel: ClassVar[Any]
    """The log-density of Z, plus `log_normaliser`."""
    log_normaliser: ClassVar[Any] = staticmethod(lambda *shapes: 0.0)
    standard_logcdf: ClassVar[Any]
    standard_logsf: ClassVar[Any]
    standard_quantile: ClassVar[Any]
    standard_isf: ClassVar[Any]
    standard_mean: ClassVar[Any] = staticmethod(lambda *shapes: 0.0)
    standard_var: ClassVar[Any]
    standard_moment: ClassVar[Any]
    """Of a whole order, 0 or more; None where it takes quadrature."""
    standard_mode: ClassVar[Any] = staticmethod(lambda *shapes: 0.0)
    standard_entropy: ClassVar[Any]
    standard_sample: ClassVar[Any]

    @staticmethod
    def point_mass(*parameters: Value) -> tuple[Value, Value]:
        return parameters[-1] == 0, parameters[-2]

    @classmethod
    def log_density(cls, x: Value, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return cls.log_kernel((x - loc) / scale, *shapes) - (np.log(scale) + cls.log_normaliser(*shapes))

    @classmethod
    def exact_logcdf(cls, x: Value, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return cls.standard_logcdf((x - loc) / scale, *shapes)

    @classmethod
    def exact_logsf(cls, x: Value, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return cls.standard_logsf((x - loc) / scale, *shapes)

    @classmethod
    def exact_quantile(cls, p: Value, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return loc + scale * cls.standard_quantile(p, *shapes)

    @classmethod
    def exact_isf(cls, p: Value, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return loc + scale * cls.standard_isf(p, *shapes)

    @classmethod
    def exact_mean(cls, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return loc + scale * cls.standard_mean(*shapes)

    @classmethod
    def exact_var(cls, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return scale * (scale * cls.standard_var(*shapes))

    @classmethod
    def exact_moment(cls, k: Value, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return shifted_moment(k, loc, scale, lambda j: cls.standard_moment(j, *shapes))

    @classmethod
    def exact_mode(cls, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return loc + scale * cls.standard_mode(*shapes)

    @classmethod
    def exact_entropy(cls, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return np.log(scale) + cls.standard_entropy(*shapes)

    @classmethod
    def exact_sample(cls, rng: np.random.Generator, size: Any, *parameters: Value) -> Any:
        *shapes, loc, scale = parameters
        return cls.standard_sample(rng, size, *shapes) * scale + loc

    @classmethod
    def exact_affine(cls, shift: Value, factor: Value, *parameters: Value) -> Family | None:
        *shapes, loc, scale = parameters
        return (
            cls.from_parameters(*shapes, shift + factor * loc, factor * scale) if surely(factor > 0) else None
        )


class Symmetric(LocationScale):
    """A standard form that is even, so that its lower tail describes both."""

    @classmethod
    def exact_logsf(cls, x: Value, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return cls.standard_logcdf((loc - x) / scale, *shapes)

    @classmethod
    def exact_isf(cls, p: Value, *parameters: Value) -> Value:
        *shapes, loc, scale = parameters
        return loc - scale * cls.standard_quantile(p, *shapes)

    @classmethod
    def exact_affine(cls, shift: Value, factor: Value, *parameters: Value) -> Family | None:
        *shapes, loc, scale = parameters
        return cls.from_parameters(*shapes, shift + factor * loc, np.abs(factor) * scale)
