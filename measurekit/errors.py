"""The error types. Each message names the cause and the way out."""

import typing


class MeasureError(ValueError):
    """The base of every error that measurekit raises about a measure, a model or data."""


class InvalidParameterError(MeasureError):
    """An argument lies outside its domain, or a prior puts mass there."""


class InvalidDataError(MeasureError):
    """The data are missing, textual, misshapen, or sit at a pole of the model."""


class ImpossibleDataError(MeasureError):
    """No piece of the model can explain some rows."""


class AmbiguousDataError(MeasureError):
    """Rounding leaves it open whether rows sit on an atom."""


class NotNormalizedError(MeasureError):
    """A probability measure is needed, and the mass is not 1."""


class NotAbsolutelyContinuousError(MeasureError):
    """The reference measure does not dominate the measure, so no density exists."""


class NotDominatedError(MeasureError):
    """No one measure dominates the model, so no likelihood exists. `domination` holds the verdict."""

    def __init__(self, message: str, domination: typing.Any = None) -> None:
        super().__init__(message)
        self.domination = domination


class ImproperPosteriorError(MeasureError):
    """The posterior's normaliser is infinite."""


class NotRegularError(MeasureError):
    """The model has no Fisher information, or a singular one."""


class NotConvergedError(MeasureError):
    """A numerical method could not reach its stated accuracy."""


class UndefinedError(MeasureError):
    """What was asked for does not exist."""


class UntraceableError(MeasureError):
    """A user's function does something that cannot be traced."""


class UnsupportedError(MeasureError):
    """What was asked for is well defined, but past a stated limit."""
