"""Entropy relative to the base measure, for pieces of any kind."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.analysis.monomials import tidy
from measurekit.charts import order
from measurekit.charts.charted import Charted
from measurekit.charts.order import apart
from measurekit.charts.vectors import Block, Product
from measurekit.expr import Value
from measurekit.pieces import density, information
from measurekit.pieces import law as laws
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.member_entropy import entropies
from measurekit.pieces.member_rules import is_known_batch
from measurekit.pieces.overlay import as_probability
from measurekit.pieces.piece import Piece, Pieces, by_member, completed
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import UserFunction


def is_overlaid(pieces: Pieces) -> bool:
    """Whether `overlay` takes these pieces."""
    return order.is_on_line(pieces) or all(isinstance(piece, Atoms) for piece in pieces)


def entropy(pieces: Pieces) -> Value:
    """Of the pieces scaled to mass 1."""
    exact = _exact_entropy(pieces[0]) if len(pieces) == 1 else None
    if exact is not None:
        return exact
    alone = functools.partial(by_member, _plain_entropy)
    return completed(entropies(pieces), pieces, alone) if is_known_batch(pieces) else alone(pieces)


def _exact_entropy(piece: Piece) -> Value:
    if isinstance(piece, Product):
        entries = entropy(piece.members)
        entries = np.broadcast_to(entries, np.broadcast_shapes(np.shape(entries), piece.shape))
        return np.sum(entries, axis=tuple(range(-len(piece.shape), 0)))
    if isinstance(piece, Block):
        exact = laws.formula(piece.law, "entropy")
        return exact(*piece.parameters) if exact else None
    return information.exact_entropy(piece)


def _plain_entropy(pieces: Pieces) -> float:
    if not is_overlaid(pieces):
        return -expected_log_density(as_probability(pieces))
    return information.entropy([each.in_bulk() if isinstance(each, Stretch) else each for each in pieces])


def expected_log_density(
    pieces: Pieces, relative_to: Pieces = (), of: Callable[[Value], Value] = np.positive
) -> float:
    """The integral `of` the pieces' own log-density, less that of other pieces which dominate them."""
    pieces, relative_to = apart(pieces), apart(relative_to)

    def log_ratio(x: Any) -> Value:
        own = density.local(pieces, x)[1]
        return of(tidy(own - density.local(relative_to, x)[1]) if relative_to else own)

    first = pieces[0]
    is_named = isinstance(first, Charted) and first.is_named
    function = _of_names(log_ratio, first) if is_named else log_ratio
    return float(sum(piece.integrate(UserFunction(function)) for piece in pieces))


def _of_names(function: Callable[[Any], Value], piece: Any) -> Callable[..., Value]:
    """A function of a dict of a chart's outputs, as one that takes them by name."""

    def by_name(**point: Any) -> Value:
        return function(point)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    names = [inspect.Parameter(name, kind) for name in piece.chart.outputs if isinstance(name, str)]
    by_name.__dict__["__signature__"] = inspect.Signature(names)
    return by_name
