"""A model's parameters where no prior is given: over stated sets, or wherever the model is defined."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from measurekit.analysis.kernel import same
from measurekit.bayes import models
from measurekit.bayes.models import Signature, Traced
from measurekit.charts.chart import Chart
from measurekit.charts.settling import capped
from measurekit.errors import InvalidParameterError
from measurekit.expr import ShapeError, Variable, assembled, elements, is_traced
from measurekit.expr import primitives as p
from measurekit.maps.bends import NeedsNumbersError
from measurekit.measures.arguments import set_or_points
from measurekit.pieces.piece import Shape
from measurekit.pieces.requirements import Requirement
from measurekit.sets import Integers, Points, PositiveDefinite, Set

_MOST_GUESSES = 300


def _cases(name: str, domain: Set | None, shape: Shape, is_whole: bool, is_bounded: bool) -> list[Chart]:
    if isinstance(domain, Points):
        return [Chart(outputs={name: value}) for value in domain.points]
    shape = domain.event_shape or shape if domain is not None else shape
    is_whole = (
        is_whole or domain is not None and domain.cells is not None and (domain - Integers) == Points([])
    )
    ends = _hull(domain) if is_bounded else (-np.inf, np.inf)
    variables = tuple(
        Variable(name + (str(list(i)) if i else ""), (), *ends, integer=is_whole) for i in np.ndindex(shape)
    )
    point = assembled(variables, shape)
    if isinstance(domain, PositiveDefinite):
        places = np.arange(len(variables)).reshape(shape)
        point = assembled([variables[i] for i in np.maximum(places, places.T).flat], shape)
        variables = tuple(variables[i] for i in places[np.tril_indices(shape[0])])
    return [Chart(variables, outputs={name: point})]


def _hull(domain: Set | None) -> tuple[float, float]:
    stretches = [] if domain is None or domain.cells is None else domain.windows()
    lo = min((float(each.lo) for each in stretches), default=-np.inf)
    return lo, max((float(each.hi) for each in stretches), default=np.inf)


def free_parameters(
    signature: Signature, over: Mapping[str, Any] | None = None, shapes: Mapping[str, Shape] | None = None
) -> list[tuple[Chart, Traced]]:
    """The model traced on unbounded variables, or on listed values. `over`'s sets join its requirements.

    A parameter that the model uses as a vector gets the least length that fits.
    """
    if not (over is None or isinstance(over, Mapping)):
        raise TypeError(f"over must be a dict of domains, such as {{'rate': Positive}}; not {over!r:.80}.")
    over = {name: set_or_points(each) for name, each in (over or {}).items() if each is not None}
    shapes = dict(shapes or {})
    if unknown := [name for name in over if name not in signature.names]:
        raise TypeError(
            f"over names {unknown[0]}, but the model's parameters are {', '.join(signature.names)}."
        )
    if empty := [name for name, shape in shapes.items() if 0 in shape]:
        raise InvalidParameterError(f"{empty[0]} is empty. Give a number, or a vector of numbers.")
    whole: set[str] = set()
    is_bounded = False
    for _ in range(_MOST_GUESSES):
        charts = [Chart()]
        for name in signature.names:
            cases = _cases(name, over.get(name), shapes.get(name, ()), name in whole, is_bounded)
            charts = capped([chart * case for chart in charts for case in cases])
        try:
            traced = [each for chart in charts for each in models.trace(chart, signature)]
        except NeedsNumbersError:
            # The shape of a map may be settled by the stated sets.
            if is_bounded:
                raise
            is_bounded = True
            continue
        except ShapeError as error:
            failure = error
            if not (names := names_using(charts[0], error.variables)):
                raise
            if len(shapes.get(names[0], ())) > 1 or "matrix" in str(error):
                raise TypeError(
                    f"{error} Give its domain, as in over={{'{names[0]}': PositiveDefinite(2)}}."
                ) from None
            shapes[names[0]] = (max(error.length, sum(shapes.get(names[0], ())) + 1),)
            continue
        if not (counted := {name for chart, model in traced for name in _counts(chart, model)} - whole):
            return [(chart, _with_sets(chart, model, over)) for chart, model in traced]
        whole |= counted
    raise failure


def names_using(chart: Chart, variables: Any) -> list[str]:
    return [
        name
        for name, value in chart.outputs.items()
        if isinstance(name, str) and is_traced(value) and value.variables & variables
    ]


def _counts(chart: Chart, traced: Traced) -> list[str]:
    """The parameters that the model requires to be whole numbers."""
    floors = [
        side.args[0]
        for test in traced.tests
        if test.op is p.EQUAL
        for side in test.args
        if side.op is p.FLOOR
    ]
    return names_using(chart, {each for each in floors if isinstance(each, Variable)})


def _with_sets(chart: Chart, traced: Traced, over: Mapping[str, Any]) -> Traced:
    stated = [
        Requirement(
            domain.holds(value),
            value,
            f"{name} must be in {domain!r}, but is {{}}.",
            at_edge=_closure(domain, value),
        )
        for name, domain in over.items()
        if is_traced(value := chart.outputs[name])
    ]
    return Traced(traced.measure, traced.requirements + stated) if stated else traced


def _closure(domain: Set, value: Any) -> Any:
    if domain.cells is None:
        return np.all(domain.holds(value))
    return domain.holds(value) | Points(domain.cells.cuts).holds(value)


def domain_of(chart: Chart, traced: Traced) -> Chart:
    """The chart, cut down to where the model is defined. Equations, such as a sum of 1, are left out."""
    own = set(chart.variables)
    return chart.times(
        where=[each for each in traced.tests if each.variables <= own and not _is_equation(each)]
    )


def on_simplices(chart: Chart, traced: Traced) -> Chart:
    """With each group of variables that the model requires to add up to 1 as the shares of a simplex."""
    for test in traced.tests:
        if test.op is p.LESS_EQUAL and _is_equation(test) and test.variables <= set(chart.variables):
            shares = chart.own(test)
            if same(elements(test.args[0].args[0])[0], sum(shares) - 1):
                bounded = {each: Variable(each.name, (), 0.0, 1.0) for each in shares}
                chart = replace(chart, simplices=(*chart.simplices, tuple(shares))).substituted(bounded)
    return chart


def _is_equation(condition: Any) -> bool:
    return (
        condition.op is p.EQUAL
        or condition.op is p.LESS_EQUAL
        and condition.args[0].op is p.ABS
        and len(condition.variables) > 1
    )
