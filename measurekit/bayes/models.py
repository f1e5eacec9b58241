"""Tracing a model on a prior, and laying it out against the data."""

from __future__ import annotations

import copy
import functools
import math
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from measurekit._threads import cached_property
from measurekit.bayes.between import Between
from measurekit.bayes.chunks import is_chunked
from measurekit.bayes.data import Data, Rows, read_array, read_data
from measurekit.bayes.merging import rows_for
from measurekit.bayes.normal_summary import NormalSummary
from measurekit.bayes.row_conditions import scalar_tests
from measurekit.charts.chart import Chart
from measurekit.charts.checking import where_text
from measurekit.charts.settling import settled
from measurekit.charts.solution import evaluate, interior_points
from measurekit.charts.vectors import Product, gated_charts_of
from measurekit.errors import (
    InvalidDataError,
    InvalidParameterError,
    NotNormalizedError,
    UndefinedError,
    UnsupportedError,
)
from measurekit.expr import Expr, Variable, argument_names, is_traced, show, walk
from measurekit.expr.node import CONSTANT
from measurekit.families.family import Family
from measurekit.joint.building import traced_on
from measurekit.joint.joint import Joint
from measurekit.measures.measure import Measure
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, Shape
from measurekit.pieces.requirements import Requirement
from measurekit.pieces.weight import ONE

Model = Callable[..., Measure]

_MASS_TOLERANCE = 1e-8
_MASS_PROBES, _MASS_POINTS = 64, 3


class Signature:
    """Which arguments of a model are parameters, and which are filled by covariates."""

    def __init__(self, model: Model, covariates: Any, known: tuple[str, ...] | None = None) -> None:
        if not callable(model):
            raise TypeError(
                "The model must be a function from parameters to a measure, such as lambda a: "
                f"Exponential(rate=a); not {model!r:.80}."
            )
        needed, optional = argument_names(model)
        if isinstance(model, type) and issubclass(model, Family) and not needed + optional:
            needed = list(model.domains)
        if not (covariates is None or hasattr(covariates, "keys") or hasattr(covariates, "columns")):
            raise TypeError(f"covariates must be a dict of columns or a data frame, not {covariates!r:.80}.")
        columns = [] if covariates is None else list(getattr(covariates, "columns", covariates))
        self.model = model
        self.fixed = {name: _column(covariates[name]) for name in (*needed, *optional) if name in columns}
        self.names = self.arguments = [name for name in needed if name not in self.fixed]
        if known is None:
            self.names += [] if self.names else [name for name in optional if name not in self.fixed][:1]
            return
        if both := [name for name in self.fixed if name in known]:
            raise TypeError(f"{both[0]} is both a parameter of the prior and a covariate. Rename one.")
        if unknown := [name for name in self.names if name not in known]:
            raise TypeError(
                f"The model takes {', '.join(unknown)}, but the prior's names are {', '.join(known)}. "
                "Add it to the Joint, or pass it in covariates=."
            )
        self.names += [name for name in optional if name in known]

    def __getstate__(self) -> bytes:
        import cloudpickle  # the model may be a lambda

        return bytes(cloudpickle.dumps(self.__dict__))

    def __setstate__(self, state: bytes) -> None:
        self.__dict__.update(pickle.loads(state))

    def renamed(self, names: tuple[str, ...]) -> Signature:
        """For a prior of one parameter, which a later model may call by another name."""
        if len(names) == 1 and self.names:
            self.names = list(names)
        return self

    def with_columns(self, columns: dict[str, Any], first_row: int = 0) -> Signature:
        """For some of the rows."""
        other = copy.copy(self)
        other.fixed = self.fixed | {name: _column(each, first_row) for name, each in columns.items()}
        return other

    def __call__(self, **parameters: Any) -> Measure:
        if any(map(is_chunked, self.fixed.values())):
            raise UnsupportedError("These covariates must be in memory. Call .compute() on them.")
        measure = self.model(**dict(zip(self.arguments, parameters.values(), strict=True)), **self.fixed)
        if not isinstance(measure, Measure):
            raise TypeError(
                f"The model must return a measure, such as Normal(mu, 1), but returned {measure!r:.80}."
            )
        if isinstance(measure, Joint):
            raise UnsupportedError(
                "A model must be a law of numbers, labels or arrays, not a Joint. Use a vector law."
            )
        _require_finite_parameters(measure, self.fixed)
        return measure


def _column(values: Any, first_row: int = 0) -> Any:
    """Numbers in 64 bits, so that the model's arithmetic cannot overflow; booleans and text as they are."""
    if is_chunked(values):
        return values
    try:
        array = np.array(values)
    except ValueError:
        raise InvalidDataError("The rows of a covariate must all have one length.") from None
    if isinstance(values, Iterator):
        raise TypeError("The covariates must be lists or arrays, and one is an iterator. Write list(...).")
    if array.dtype.kind in "biu":
        return array if array.dtype.kind == "b" else array.astype(np.int64)
    if all(isinstance(each, str) for each in array.flat):
        return array
    if array.dtype.kind == "f" and np.isinf(array).any() and not np.isnan(array).any():
        return array.astype(float)
    numbers = read_data(read_array(values, [], first_row), array.shape[1:], False, first_row)[0].values
    # The model may write to its columns.
    return array if array.dtype == float else numbers.reshape(array.shape).copy()


def _require_finite_parameters(measure: Measure, columns: dict[str, np.ndarray]) -> None:
    """A covariate may be infinite as a bound, such as a policy with no limit, but not inside a law."""
    endless = [each for each in columns.values() if each.dtype.kind == "f" and np.isinf(each).any()]
    if not endless:
        return
    lines = [piece for piece in measure.pieces if isinstance(piece, Line)]
    parts = [part for each in lines for part in (*each.parameters, each.point(1.0))]
    if any(node.op is CONSTANT and np.isinf(node.attr).any() for node in walk(*parts)):
        read_data(endless[0], endless[0].shape[1:], False)


def signature_for(prior: Any, model: Model, covariates: Any) -> Signature:
    if not isinstance(prior, Measure):
        raise TypeError(f"The prior must be a measure, or a Joint for several parameters; not {prior!r:.80}.")
    signature = Signature(model, covariates, prior.names if isinstance(prior, Joint) else None)
    if not isinstance(prior, Joint) and len(signature.names) != 1:
        raise TypeError(
            "A plain prior needs a model of one parameter, and this one takes "
            f"{', '.join(signature.names) or 'none'}. Name the parameters in a Joint, and pass data columns "
            "in covariates=."
        )
    return signature


def prior_charts(prior: Measure, names: tuple[str, ...]) -> list[Chart]:
    """The prior as charts whose outputs have these names."""
    if isinstance(prior, Joint):
        charts = [piece.chart.weighted(piece.weight) for piece in prior._charted]
    else:
        charts = [part for chart in gated_charts_of(prior.pieces, names[0]) for part in settled(chart)]
    if not charts:
        raise UndefinedError("The prior has mass 0. Check its weights and the sets that it is restricted to.")
    return charts


@dataclass(frozen=True, eq=False)
class Traced:
    """A model on one chart of the prior. Outputs keyed by variables say what became of those since."""

    measure: Measure
    requirements: list[Requirement]

    @cached_property
    def tests(self) -> list[Expr]:
        """The scalar conditions that mark out the domain of the parameters."""
        conditions = [each.condition for each in self.requirements if each.error is InvalidParameterError]
        return [test for each in conditions for test in scalar_tests(each)]

    def on(self, chart: Chart) -> list[Piece]:
        changed = {
            key: value
            for key, value in chart.outputs.items()
            if isinstance(key, Variable) and value is not key
        }
        return [piece.substituted(changed) if changed else piece for piece in self.measure.pieces]


def trace(chart: Chart, signature: Signature) -> list[tuple[Chart, Traced]]:
    return [
        (
            part.with_outputs(part.outputs | {each: each for each in part.variables}),
            Traced(measure, requirements),
        )
        for part, measure, requirements in traced_on(chart, signature.names, signature)
    ]


def check_mass(chart: Chart, measure: Measure) -> None:
    mass = measure._total.value
    if not is_traced(mass):
        require_mass_one(mass, lambda: "")
        return
    sample = interior_points(chart, _MASS_PROBES)
    masses = evaluate([mass], {each: values[:_MASS_POINTS] for each, values in sample.at.items()})[0]
    for point, each in zip(sample.points(_MASS_POINTS), masses, strict=False):
        require_mass_one(each, functools.partial(lambda point: f" at {where_text(chart, point)}", point))


def require_mass_one(mass: Any, where: Callable[[], str]) -> None:
    if np.count_nonzero(wrong := abs(mass - 1) > _MASS_TOLERANCE):
        raise NotNormalizedError(
            f"A model must be a probability measure, but its mass is {show(np.asarray(mass)[wrong].flat[0])}"
            f"{where()}. Make its weights add up to 1, write given for restrict, or end it with .normalize()."
        )


def unwrapped(traced: Traced) -> tuple[Traced, Shape]:
    """A product as the batch of its entries, with the shape that they come in."""
    measure, shape = traced.measure, traced.measure.batch_shape
    while len(measure.pieces) == 1 and isinstance(product := measure.pieces[0], Product):
        shape += product.shape
        members = Measure(product.members, "", (), product.members[0].event_shape)
        measure = (
            members if not members.batch_shape else Measure(members.pieces, "", shape, members.event_shape)
        )
        measure = measure if product.weight is ONE else measure.normalize()
    return Traced(measure, traced.requirements), shape


def read_for(models: list[tuple[Traced, Shape]], data: Any, first_row: int = 0) -> Data:
    """The data, checked against the shapes of the model on each chart."""
    if isinstance(data, NormalSummary):
        return data.rows_for([traced.measure for traced, _ in models], [shape for _, shape in models])
    labels = [label for traced, _ in models for label in traced.measure._labels]
    event_shape = models[0][0].measure.event_shape
    if isinstance(data, Between) and (labels or event_shape):
        raise InvalidDataError("Between needs a model of numbers, not of labels or vectors.")
    array = data.exact_values() if isinstance(data, Between) else read_array(data, labels, first_row)
    observations, layout = read_data(array, event_shape, bool(labels), first_row)
    for _, shape in models:
        expected = tuple(length for length in shape if length != 1)
        if observations.values.size and expected not in (layout, layout[1:]):
            advice = (
                "Give it one member for each row."
                if expected
                else "Pass one column, or write .iid(k) in the model for rows of k numbers."
            )
            raise InvalidDataError(f"The data are laid out as {layout}, but the model as {shape}. {advice}")
    return observations.only_exact(data) if isinstance(data, Between) else observations


def against(pieces: list[Piece], batch_shape: Shape, data: Data) -> tuple[list[Piece], Rows]:
    """The `aligned` pieces, and the rows to set them against."""
    pieces = aligned(pieces, batch_shape, data)
    return pieces, rows_for([pieces], data) if math.prod(batch_shape) == 1 else data.one_by_one


def aligned(pieces: list[Piece], batch_shape: Shape, data: Data) -> list[Piece]:
    """Pieces with one member for each observation, or with none if one law serves them all."""
    size, count = math.prod(batch_shape), len(data.values)
    if size == 1:
        return [
            piece.member(batch_shape, (0,) * len(batch_shape)) if batch_shape else piece for piece in pieces
        ]
    if batch_shape == (count,):
        return pieces
    index = np.unravel_index((np.arange(count) if data.places is None else data.places) % size, batch_shape)
    return [piece.at(batch_shape, index) for piece in pieces]
