"""Whether one σ-finite measure dominates a model for all its parameters."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from measurekit._threads import cached_property
from measurekit.bayes import models
from measurekit.bayes.envelope import envelope
from measurekit.bayes.models import Model, Signature, Traced
from measurekit.bayes.parameters import domain_of, free_parameters, names_using
from measurekit.charts.chart import Chart
from measurekit.charts.charted import Charted
from measurekit.charts.checking import check_requirements, witness
from measurekit.charts.settling import settled
from measurekit.charts.vectors import Block, Product
from measurekit.errors import MeasureError, UnsupportedError
from measurekit.expr import Value, Variable, derivative, elements, is_traced, show, variables_of
from measurekit.joint.joint import Joint
from measurekit.measures.arguments import quiet
from measurekit.measures.markup import verdict_html
from measurekit.measures.measure import Measure
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch


@dataclass(frozen=True, eq=False)
class Dominated:
    """One measure, `base`, dominates the model for all parameters, so a likelihood exists.

    `support_depends_on` names the parameters that move the support, as in `Uniform(0, theta)`.
    """

    support_depends_on: tuple[str, ...]
    _cases: list[tuple[Chart, Measure]] = field(repr=False)

    @cached_property
    @quiet
    def base(self) -> Measure:
        """The measure that the likelihood is relative to."""
        return functools.reduce(Measure.__add__, [envelope(*case) for case in self._cases]).base

    def __repr__(self) -> str:
        moving = (
            f"; the support moves with {', '.join(self.support_depends_on)}"
            if self.support_depends_on
            else ""
        )
        return f"Dominated: every law of the model has a density relative to {self.base!r}{moving}"

    def _repr_html_(self) -> str:
        try:
            return verdict_html(repr(self))
        except MeasureError:
            return verdict_html("Dominated: one σ-finite measure gives every law of the model a density")


@dataclass(frozen=True, eq=False)
class Undominated:
    """No likelihood exists: `parameters` move `atoms`, or a null set, through uncountably many places."""

    parameters: tuple[str, ...]
    atoms: tuple[Any, ...]
    """The places of the moving atoms, as expressions of the parameters."""

    def __repr__(self) -> str:
        places = " and ".join(map(show, self.atoms[:4]))
        what = (
            "a null set with positive mass moves"
            if not places
            else f"the atom at {places} moves"
            if len(self.atoms) == 1
            else f"the atoms at {places} move"
        )
        return (
            f"Undominated: {what} with {', '.join(self.parameters)}, through more places than one σ-finite "
            "measure can cover"
        )

    def _repr_html_(self) -> str:
        return verdict_html(repr(self))


@quiet
def domination(model: Model, prior: Measure | None = None) -> Dominated | Undominated:
    """Whether one σ-finite measure dominates all laws of the model, so that a likelihood exists.

    Parameters range over the support of `prior`, or over the model's open domain.

    >>> mk.domination(lambda w: 0.5 * mk.Dirac(w) + 0.5 * mk.Normal(0, 1)).parameters
    ('w',)
    """
    if prior is None:
        signature = Signature(model, None)
        return verdict(signature, [(domain_of(*each), each[1]) for each in free_parameters(signature)])
    signature = models.signature_for(prior, model, None)
    names = prior.names if isinstance(prior, Joint) else tuple(signature.names)
    traced = [each for chart in models.prior_charts(prior, names) for each in models.trace(chart, signature)]
    for chart, each in traced:
        check_requirements(chart, each.requirements)
    return verdict(signature, traced)


class _Named(Protocol):
    @property
    def names(self) -> Sequence[str]: ...


def verdict(signature: _Named, traced: list[tuple[Chart, Traced]]) -> Dominated | Undominated:
    cases = [
        (part, Measure(model.on(part), "", model.measure.batch_shape, model.measure.event_shape))
        for chart, model in traced
        for part in settled(chart)
    ]
    if not cases:
        raise UnsupportedError(
            "The model is defined, or of full rank, for no open set of parameters. Write it in free "
            "parameters."
        )
    movers: set[str] = set()
    atoms: dict[str, Value] = {}
    for chart, measure in cases:
        for place, is_atom in _null_places(measure.pieces):
            if variables := {each for each in chart.own(place) if _moves(chart, place, each)}:
                movers.update(names_using(chart, variables))
                moving = (
                    [each for each in elements(place) if is_traced(each)] if np.size(place) <= 64 else [place]
                )
                atoms |= {show(each): each for each in moving if is_atom}
    if movers:
        return Undominated(tuple(name for name in signature.names if name in movers), tuple(atoms.values()))
    shaping = {
        name
        for chart, measure in cases
        for name in names_using(chart, variables_of(*edges_of(measure.pieces)))
    }
    names = tuple(
        name for name in signature.names if name in shaping or _differs_by_value(cases, name, signature.names)
    )
    return Dominated(names, cases)


def _null_places(pieces: Pieces) -> list[tuple[Value, bool]]:
    """What fixes each null set that has mass, and whether it is the place of an atom."""
    found: list[tuple[Value, bool]] = []
    for piece in pieces:
        if isinstance(piece, Atoms):
            found.append((piece.points, True))
        elif isinstance(piece, Run):
            found += [(piece.point(k), True) for k in max(piece.variable().lo, 0.0) + np.arange(2.0)]
        elif isinstance(piece, Product):
            found += _null_places(piece.members)
        elif not isinstance(piece, Stretch) and (piece.dimension or 0) < np.prod(piece.event_shape):
            found += [(each, False) for each in _surface_places(piece)]
    return [each for each in found if is_traced(each[0])]


def _surface_places(piece: Piece) -> list[Value]:
    if isinstance(piece, Block):
        return [piece.surface.coordinates("x").point]
    return list(piece.chart.outputs.values()) if isinstance(piece, Charted) else []


def _moves(chart: Chart, place: Value, variable: Variable) -> bool:
    if variable.integer:
        return False
    slope = derivative(place, variable)
    return slope is None or witness(chart, np.abs(slope) > 0) is not None


def edges_of(pieces: Pieces) -> list[Value]:
    found = [place for place, _ in _null_places(pieces)]
    for piece in pieces:
        if isinstance(piece, Product):
            found += edges_of(piece.members)
        elif isinstance(piece, Stretch | Run):
            found += [piece.lo, piece.hi, *(piece.parameters if piece.has_gaps else ())]
    return found


def _differs_by_value(cases: list[tuple[Chart, Measure]], name: str, names: Sequence[str]) -> bool:
    """Whether the support differs between two cases that are alike but for the value of `name`."""
    seen: dict[Any, Measure] = {}
    for chart, measure in cases if len(cases) > 1 else []:
        if not is_traced(chart.outputs[name]):
            others = tuple(show(chart.outputs[each]) for each in names if each != name)
            base = envelope(chart, measure).base
            if seen.setdefault(others, base) != base:
                return True
    return False
