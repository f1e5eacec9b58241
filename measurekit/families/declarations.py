"""Checks on how a subclass of `Family` is written, made when the class is defined."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from measurekit.families.domains import Domain
from measurekit.measures.measure import Measure
from measurekit.sets import Set

# How many arguments a formula takes before the parameters, where it takes any.
_LEADING = {
    **dict.fromkeys(("log_density", "exact_logcdf", "exact_logsf", "exact_cdf", "exact_sf"), 1),
    **dict.fromkeys(("exact_quantile", "exact_isf", "exact_moment", "exact_marginal"), 1),
    **dict.fromkeys(("exact_sample", "exact_affine"), 2),
    **dict.fromkeys(("reference", "ends", "point_mass", "check", "canonical"), 0),
    **dict.fromkeys(("exact_mean", "exact_var", "exact_cov", "exact_mode", "exact_entropy"), 0),
}
_PAIRS = (("exact_logcdf", "exact_logsf"), ("exact_quantile", "exact_isf"))


def read_domains(family: Any) -> dict[str, Domain]:
    domains = family.domains
    if not hasattr(domains, "items") or not all(isinstance(each, Domain | Set) for each in domains.values()):
        raise TypeError(
            f"{family.__name__}.domains must give a set for each parameter's name, as in "
            f"{{'rate': Positive, 'p': Interval(0, 1)}}, but is {domains!r:.80}."
        )
    return {name: Domain.of(domain) for name, domain in domains.items()}


def read_reference(family: Any, reference: Any) -> Measure:
    if not isinstance(reference, Measure):
        raise TypeError(
            f"{family.__name__}.reference must be a measure, such as Lebesgue(Positive) or "
            f"Counting(Naturals), or a static method that returns one; not {reference!r:.80}."
        )
    return reference


def settle_formulas(family: Any, names: list[str] | None) -> None:
    """Make the class's own formulas static and positional. `names` are the parameters', where known."""
    for name, leading in _LEADING.items():
        written = family.__dict__.get(name)
        function = written.__func__ if isinstance(written, staticmethod) else written
        if not inspect.isfunction(function):
            continue
        title = f"{family.__name__}.{name}"
        arguments = inspect.signature(function).parameters
        if next(iter(arguments), None) in ("self", "cls"):
            raise TypeError(
                f"{title} must be a @staticmethod, with no self: it gets the parameters as arguments."
            )
        if names is not None:
            function = _positional(function, list(arguments.values()), leading, names, title)
        setattr(family, name, staticmethod(function))
    for pair in _PAIRS:
        if sum(getattr(family, name, None) is not None for name in pair) == 1:
            raise TypeError(f"{family.__name__} must define both or neither of {' and '.join(pair)}.")


def _positional(
    function: Callable[..., Any],
    arguments: list[inspect.Parameter],
    leading: int,
    names: list[str],
    title: str,
) -> Callable[..., Any]:
    """`function`, taking all the parameters in the order of `names`."""
    own = [each for each in arguments[leading:] if each.name in names or each.default is each.empty]
    taken = [each.name for each in own]
    if any(each.kind is each.VAR_POSITIONAL for each in arguments):
        return function
    is_in_order = len(own) == len(names) and all(
        each.kind <= each.POSITIONAL_OR_KEYWORD and (each.name == name or each.name not in names)
        for each, name in zip(own, names, strict=True)
    )
    has_leading = len(arguments) >= leading and not any(each.name in names for each in arguments[:leading])
    if is_in_order and has_leading:
        return function
    if any(each.kind is each.VAR_KEYWORD for each in own):
        taken = names
    if not (has_leading and set(taken) <= set(names)):
        wanted = ", ".join([*(["x"] if leading == 1 else ["..."] * leading), *names])
        given = ", ".join(each.name for each in arguments)
        raise TypeError(f"{title} must take ({wanted}), as named in domains, but takes ({given}).")

    @functools.wraps(function)
    def by_name(*values: Any) -> Any:
        parameters = dict(zip(names, values[leading:], strict=True))
        return function(*values[:leading], **{name: parameters[name] for name in taken})

    return by_name
