"""The likelihood function of a dominated model."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from measurekit.bayes import models, rounding
from measurekit.bayes.assignment import (
    UNCLAIMED,
    groups_of,
    log_likelihood,
    lowest_dimensions,
    support_conditions,
)
from measurekit.bayes.between import Between
from measurekit.bayes.chunks import Chunks
from measurekit.bayes.claims import claims_of
from measurekit.bayes.data import Data, read_array
from measurekit.bayes.domination import Dominated, Undominated, verdict
from measurekit.bayes.envelope import envelope
from measurekit.bayes.fitting import Fit, fit
from measurekit.bayes.impossible import impossible_rows
from measurekit.bayes.merging import rows_for
from measurekit.bayes.models import Model, Signature, Traced
from measurekit.bayes.normal_summary import NormalSummary
from measurekit.bayes.parameters import domain_of, free_parameters, on_simplices
from measurekit.bayes.posterior import read_atol
from measurekit.bayes.reducing import Reduction, Sorted, in_chunks
from measurekit.bayes.surfaces import Surface, are_proportional
from measurekit.charts.chart import Chart
from measurekit.charts.evaluation import is_label
from measurekit.charts.settling import settled
from measurekit.errors import ImpossibleDataError, InvalidParameterError, NotDominatedError, UnsupportedError
from measurekit.expr import Program, Value, as_value, elements, is_traced, shape_of, show, variables_of, walk
from measurekit.expr.node import frozen
from measurekit.measures.arguments import answer, broadcast, quiet
from measurekit.measures.measure import Measure
from measurekit.pieces.piece import Shape
from measurekit.sets.point_lists import as_labels


class _Case(NamedTuple):
    """The log-likelihood for one choice of the listed values."""

    chart: Chart
    traced: Traced
    log: Value


class Likelihood:
    """The density of the data relative to the model's common `base`, as a function of the parameters."""

    def __init__(
        self, signature: Signature, data: Any, over: Mapping[str, Any] | None, atol: float | None
    ) -> None:
        signature, data = in_chunks(signature, data)
        self._signature, self._over, self._atol = signature, over, atol
        traced = free_parameters(signature, over)
        self._verdict = _dominated(signature, traced)
        labels = [label for _, each in traced for label in each.measure._labels]
        is_read = isinstance(data, Between | NormalSummary | Chunks)
        self._data = data if is_read else frozen(np.array(read_array(data, labels)))
        self._shapes = {
            name: () if is_label(x) else shape_of(x)
            for name in signature.names
            for x in [traced[0][0].outputs[name]]
        }
        row, width = traced[0][1].measure.event_shape, getattr(self._data, "shape", ())[-1:]
        if row == (2,) and width > row and row in self._shapes.values():
            # Two is the least length of a vector, which a law of vectors leaves to its data.
            self._shapes = {name: width if each == row else each for name, each in self._shapes.items()}
            traced = free_parameters(signature, over, self._shapes)
            self._verdict = _dominated(signature, traced)
        self._cases: dict[tuple[Shape, ...], list[_Case]] = {}
        try:
            self._cases[tuple(self._shapes.values())] = self._reduced(traced)
        except ImpossibleDataError:
            # A vector whose length the model leaves open may yet be longer.
            if not any(self._shapes.values()):
                raise

    @property
    def base(self) -> Measure:
        """The measure that each row's density is relative to."""
        return self._verdict.base

    def __repr__(self) -> str:
        return f"<likelihood of {', '.join(self._signature.names)}, relative to {self.base!r}>"

    def _reduced(self, traced: list[tuple[Chart, Traced]]) -> list[_Case]:
        flat = [models.unwrapped(each) for _, each in traced]
        for chart, each in traced:
            if len(variables_of(each.measure._total.value)) <= 1:
                models.check_mass(domain_of(chart, each), each.measure)
        entries = [
            (domain_of(chart, each), model) for (chart, each), (model, _) in zip(traced, flat, strict=True)
        ]
        if isinstance(self._data, Chunks):
            cases = [(*entry, shape) for entry, (_, shape) in zip(entries, flat, strict=True)]
            reduced = Reduction(self._signature, cases, self._atol, _on_common_base, False).of(self._data)
            return [
                _Case(*pair, _where(each.totals.conditions, each.totals.log))
                for pair, each in zip(traced, reduced.outcomes, strict=True)
            ]
        data = models.read_for(flat, self._data)
        logs: list[Value] = [0.0] * len(traced)
        if len(data.values):
            found = [each.groups or [] for each in _on_common_base(entries, data, self._atol)]
            logs = [_where(support_conditions(groups), log_likelihood(groups)) for groups in found]
        return [
            _Case(
                *pair,
                sum(
                    (
                        w.log_likelihood(list(model.measure.pieces), model.measure.batch_shape)
                        for w in data.windows
                    ),
                    log,
                ),
            )
            for pair, (_, model), log in zip(traced, entries, logs, strict=True)
        ]

    @quiet
    def log(self, **params: Any) -> Any:
        """The log-likelihood. Arrays of parameters broadcast, and the edges of their domains are allowed."""
        names = self._signature.names
        if params.keys() != set(names):
            raise TypeError(
                f"The likelihood takes the parameters {', '.join(names)}, not {', '.join(params) or 'none'}."
            )
        listed = {
            name: [case.chart.outputs[name] for case in next(iter(self._cases.values()), [])]
            for name in names
        }
        values = {
            n: as_labels(params[n], listed[n]) if any(map(is_label, listed[n])) else as_value(params[n], n)
            for n in names
        }
        shapes = {
            name: shape_of(values[name])[-len(own) :] if own else () for name, own in self._shapes.items()
        }
        if (key := tuple(shapes.values())) not in self._cases:
            self._cases[key] = self._reduced(free_parameters(self._signature, self._over, shapes))
        shape = broadcast(
            *[shape_of(values[n])[: np.ndim(values[n]) - len(shapes[n])] for n in names],
            what="the parameters",
        )
        if 0 in shape:
            return np.empty(shape)
        values = {name: np.broadcast_to(values[name], shape + shapes[name]) for name in names}
        result, done = np.full(shape, np.nan), np.zeros(shape, bool)
        for name in names:
            done |= (
                False
                if values[name].dtype == object
                else np.isnan(values[name]).reshape(*shape, -1).any(axis=-1)
            )
        for case in self._cases[key]:
            if (chosen := ~done & _is_case(case.chart, values, shape)).any():
                picked = {name: value[chosen] for name, value in values.items()}
                result[chosen] = _evaluate(case, picked, functools.partial(self._by_value, shapes))
                done |= chosen
        if not done.all():
            given = ", ".join(f"{name} = {show(values[name][~done][0])}" for name in names)
            raise InvalidParameterError(f"The parameters {given} are not among the values listed in over=.")
        return answer(result)

    def _by_value(self, shapes: dict[str, Shape], point: dict[str, Any]) -> float:
        """The log-likelihood at one point, from the model built afresh with plain numbers."""
        usual = [(case.chart, case.traced) for case in self._cases[tuple(shapes.values())]]
        (own,) = free_parameters(self._signature, {name: [x] for name, x in point.items()}, shapes)
        dimensions = {piece.dimension for piece in own[1].measure.pieces}
        in_base = {piece.dimension for _, traced in usual for piece in traced.measure.pieces}
        if dimensions.isdisjoint(in_base):
            return -np.inf
        if not dimensions <= in_base:
            raise UnsupportedError(
                "On this edge a part of the law leaves the base measure. Ask just inside the edge."
            )
        return float(self._reduced([*usual, own])[-1].log)

    @quiet
    def proportional_to(self, other: Likelihood) -> bool:
        """Whether the two differ by a constant factor alone, so that every prior gives them one posterior."""
        if not isinstance(other, Likelihood):
            raise TypeError(f"proportional_to compares two likelihoods, and {other!r:.60} is not one.")
        return are_proportional(self._surfaces(), other._surfaces())

    @quiet
    def mle(self, **start: Any) -> Fit:
        """The maximum, with standard errors from the observed information.

        `start` sets the length of a vector that the model leaves open, and picks among equal maxima.
        """
        if unknown := [name for name in start if name not in self._shapes]:
            raise TypeError(f"The likelihood takes {', '.join(self._shapes)}, and not {unknown[0]}.")
        cases = next(iter(self._cases.values()), [])
        labelled = {name for name in start for case in cases if is_label(case.chart.outputs[name])}
        values = {name: x if name in labelled else as_value(x, name) for name, x in start.items()}
        return fit(self._surfaces({name: shape_of(x) for name, x in values.items()}), values)

    def _surfaces(self, shapes: Mapping[str, Shape] | None = None) -> list[Surface]:
        key = tuple((self._shapes | dict(shapes or {})).values())
        if key not in self._cases:
            known = dict(zip(self._shapes, key, strict=True))
            self._cases[key] = self._reduced(free_parameters(self._signature, self._over, known))
        return [
            Surface(on_simplices(domain_of(chart, traced), traced), self._signature.names, log)
            for chart, traced, log in self._cases[key]
        ]


def _on_common_base(entries: list[tuple[Chart, Traced]], data: Data, atol: float | None) -> list[Sorted]:
    """The rows on each chart. A row that is an atom on any is one on all, even at weight zero."""
    is_batch = any(model.measure.batch_shape for _, model in entries)
    rows = data.one_by_one if is_batch else rows_for([list(each.measure.pieces) for _, each in entries], data)
    dimensions, claims = lowest_dimensions([], len(rows.values)), []
    for chart, model in entries:
        shape, event_shape = model.measure.batch_shape, model.measure.event_shape
        for part in settled(chart):
            cover = envelope(part, Measure(model.on(part), "", shape, event_shape))
            covering = claims_of(models.aligned(list(cover.pieces), shape, data), rows, atol, part)
            dimensions = np.minimum(dimensions, lowest_dimensions(covering, len(rows.values)))
    for chart, model in entries:
        pieces = models.aligned(list(model.measure.pieces), model.measure.batch_shape, data)
        if atol is None:
            rounding.check_missed_atoms(pieces, rows, dimensions > 0)
        claims.append(claims_of(pieces, rows, atol, chart))
    if np.any(dimensions == UNCLAIMED):
        raise impossible_rows(rows, dimensions == UNCLAIMED)
    return [Sorted(groups_of(each, rows, dimensions)) for each in claims]


def _where(conditions: list[Value], log: Value) -> Value:
    return np.where(functools.reduce(np.logical_and, conditions, True), log, -np.inf)[()]


def _is_case(chart: Chart, values: dict[str, np.ndarray], shape: Shape) -> np.ndarray:
    chosen = np.ones(shape, bool)
    for name, given in values.items():
        if is_label(own := chart.outputs[name]):
            chosen &= np.fromiter((each == own for each in given.flat), bool).reshape(shape)
        elif not is_traced(own):
            chosen &= (given == own).reshape(*shape, -1).all(axis=-1)
    return chosen


def _evaluate(
    case: _Case, values: dict[str, np.ndarray], by_value: Callable[[dict[str, Any]], float]
) -> np.ndarray:
    at: dict[Any, np.ndarray] = {}
    for name, given in values.items():
        if is_traced(point := case.chart.outputs[name]):
            at |= dict(zip(elements(point), given.reshape(len(given), -1).T, strict=True))

    def at_values(*expressions: Value) -> list[np.ndarray]:
        return Program(expressions, list(at))(*at.values())

    on_edge: Any = False
    for each in case.traced.requirements:
        if each.condition.variables <= at.keys():
            allowed, inside, value = at_values(
                each.condition if each.at_edge is None else each.at_edge, each.condition, each.value
            )
            if not allowed.all():
                raise each.failure(allowed, value)
            on_edge = on_edge | ~inside.reshape(len(inside), -1).all(axis=1)
    if np.any(on_edge) and any(each.op.is_routine for each in walk(case.log)):
        # A numerical routine, such as a convolution, was laid out for laws that are no point masses.
        log = np.empty(len(on_edge))
        if not on_edge.all():
            log[~on_edge] = _evaluate(case, {name: x[~on_edge] for name, x in values.items()}, by_value)
        for place in np.flatnonzero(on_edge):
            log[place] = by_value({name: x[place] for name, x in values.items()})
        return log
    log, mass = at_values(case.log, case.traced.measure._total.value)
    models.require_mass_one(mass[~on_edge] if np.any(on_edge) else mass, lambda: " at these parameters")
    # On an edge the law has left the base measure's reach, and the formulas give inf - inf.
    if np.any(np.isnan(log) & np.logical_not(on_edge)):
        raise UnsupportedError(
            "The log-likelihood overflows at these parameters. Change the units of the data."
        )
    return np.where(np.isnan(log), -np.inf, log)


def _dominated(signature: Signature, traced: list[tuple[Chart, Traced]]) -> Dominated:
    found = verdict(signature, [(domain_of(chart, each), each) for chart, each in traced])
    if isinstance(found, Undominated):
        raise NotDominatedError(
            f"No likelihood function exists. {found!r}. The posterior exists all the same: call posterior. "
            "Or list the places that the atom may take in over=.",
            found,
        )
    return found


@quiet
def likelihood(
    model: Model,
    data: Any,
    covariates: Any = None,
    over: Mapping[str, Any] | None = None,
    atol: float | None = None,
) -> Likelihood:
    """The likelihood function, or `NotDominatedError` where none exists.

    `over` gives a parameter's domain, as a set or a list of values. The rest is as for `posterior`.

    >>> round(mk.likelihood(lambda rate: mk.Poisson(rate), [1, 2, 6]).mle().estimate["rate"], 5)
    3.0
    """
    return Likelihood(Signature(model, covariates), data, over, read_atol(atol))
