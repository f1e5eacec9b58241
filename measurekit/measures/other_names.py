"""Names that users know from other libraries, and ours for the same thing."""

from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

Class = TypeVar("Class", bound=type)

_OUR_NAMES = {
    "ppf": "quantile",
    "icdf": "quantile",
    "inverse_cdf": "quantile",
    "iccdf": "isf",
    "ccdf": "sf",
    "logccdf": "logsf",
    "rvs": "sample",
    "draw": "sample",
    "random": "sample",
    "pmf": "pdf",
    "density": "pdf",
    "logpmf": "logpdf",
    "log_prob": "logpdf",
    "logp": "logpdf",
    "truncate": "given",
    "truncated": "given",
    "condition": "given",
    "variance": "var",
    "stddev": "std",
    "sd": "std",
    "standard_deviation": "std",
    "expectation": "expect",
    "normalise": "normalize",
}


@dataclass(frozen=True)
class _Signpost:
    theirs: str

    def __get__(self, instance: Any, owner: type) -> NoReturn:
        raise AttributeError(f"A measure has no {self.theirs}. Here it is called {_OUR_NAMES[self.theirs]}.")


def explains_other_names(cls: Class) -> Class:
    """Unlike `__getattr__`, this leaves type checkers able to catch a misspelt name."""
    for name in _OUR_NAMES:
        setattr(cls, name, _Signpost(name))
    return cls
