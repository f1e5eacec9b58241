"""The measures that all others are built from."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from measurekit.charts import order
from measurekit.charts.charted import Charted
from measurekit.charts.evaluation import is_curved_surface
from measurekit.charts.vectors import Block, Product
from measurekit.errors import UndefinedError
from measurekit.expr import as_value, is_traced, shape_of, show
from measurekit.expr.symbols import SymbolsFound
from measurekit.measures.arguments import quiet, read_set, set_or_points
from measurekit.measures.batches import stacked
from measurekit.measures.core import Event
from measurekit.measures.measure import Measure
from measurekit.measures.sums import check_length
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.curve import uneven
from measurekit.pieces.law import Flat
from measurekit.pieces.piece import Piece, Pieces, batch_shape_of
from measurekit.pieces.requirements import require
from measurekit.pieces.run import Run
from measurekit.pieces.weight import ONE, Weight
from measurekit.sets import Cells, Integers, Points, Reals, Set, Surface, set_of
from measurekit.sets.point_lists import label_array, read_points


class Lebesgue(Measure):
    """Length on a set of numbers, or volume on a surface in the surface's stated coordinates."""

    @quiet
    def __init__(self, S: Any = Reals) -> None:
        if callable(S):
            whole = Lebesgue()
            super().__init__(whole._restricted(S), f"Lebesgue({whole._event_text(S)})")
            return
        if (region := read_set(S)).has_symbols:
            raise SymbolsFound
        text = (
            "Lebesgue()" if region is Reals or repr(region) == "Reals" else f"Lebesgue({_set_text(region)})"
        )
        super().__init__(order.lebesgue(region), text, region.batch_shape, region.event_shape)


def _set_text(region: Set) -> str:
    return f"{region!r}, in {region.coordinates_text}" if isinstance(region, Surface) else repr(region)


class Counting(Measure):
    """Mass 1 on each point of a countable set, or of a list of numbers, vectors or labels."""

    @quiet
    def __init__(self, S: Event | Iterable[Any]) -> None:
        if (region := set_or_points(S)).has_symbols:
            raise SymbolsFound
        if (
            isinstance(region, Points)
            or isinstance(region, Surface)
            and not region.dimension
            or region.cells is not None
            and region.cells.is_null
        ):
            pieces = order.counting(region)
        elif (bounds := region.within(Integers)) is not None:
            pieces = Run.of(Flat, (), -np.inf, np.inf).restricted(bounds)
        else:
            raise UndefinedError(
                f"Counting measure on {region!r} is not σ-finite, since the set is uncountable. "
                "Use Lebesgue for "
                "length, or give a countable set such as Integers & Interval(0, 10)."
            )
        text = repr(region)
        text = text[len("Points(") : -1] if text.startswith("Points(") else text
        super().__init__(pieces, f"Counting({text})", region.batch_shape, region.event_shape)


class Dirac(Measure):
    """Mass 1 at a number or a label.

    An array makes a batch; for one atom at a vector write `Dirac(v).product()`.
    """

    @quiet
    def __init__(self, x: Any) -> None:
        try:
            x = as_value(x, "x")
        except TypeError:
            if x is None or isinstance(x, list | np.ndarray | Measure):
                raise
            super().__init__(Atoms.of(label_array([x]), ONE), f"Dirac({x!r})")
            return
        if not is_traced(x):
            require(abs(x) < np.inf, x, "An atom must lie at a finite place, not at {}.")
        super().__init__(Atoms.single(x, ONE), f"Dirac({show(x)})", shape_of(x))


class Discrete(Measure):
    """Finitely many atoms on numbers, vectors or labels, from points and weights or from `{label: weight}`.

    The weights are taken as given. Their last axis runs over the points, and any others make a batch.
    """

    @quiet
    def __init__(self, points: Iterable[Any] | Mapping[Any, Any], weights: Any = None) -> None:
        if isinstance(points, Mapping) == (weights is not None):
            raise TypeError("Write Discrete(points, weights) or Discrete({point: weight}).")
        if isinstance(points, Mapping):
            columns = [as_value(weight, "weights") for weight in points.values()]
            are_numbers = all(type(each) is float for each in columns)
            weights = columns if are_numbers else np.stack(np.broadcast_arrays(*columns), axis=-1)
        places, weights = read_points(points), as_value(weights, "weights")
        check_length(weights, len(places), "points")
        finite = is_traced(weights) or weights < np.inf
        require((weights >= 0) & finite, weights, "Weights must be finite and not negative, but one is {}.")
        pieces = Atoms.of(places, Weight(weights), rank=places.ndim - 1)
        super().__init__(
            pieces, f"Discrete({show(places)}, {show(weights)})", shape_of(weights)[:-1], places.shape[1:]
        )


def base_on_line(continuous: Set, atomic: Set) -> Measure:
    """Lebesgue measure on one set of numbers plus counting measure on another. Either may be empty."""
    parts: list[Measure] = []
    if continuous.cells is not None and not continuous.cells.is_null:
        parts.append(Lebesgue(_plain_ends(continuous.cells)))
    if atomic.cells is None or not atomic.cells.is_empty or not parts:
        parts.append(Counting(atomic))
    return functools.reduce(Measure.__add__, parts)


def _plain_ends(cells: Cells) -> Set:
    """Ends are null sets, so a half-line reads as `Positive` and a bounded interval as a closed one."""
    is_half_line = cells.stretches() == [(0.0, np.inf)]
    return set_of(Cells(cells.cuts, cells.errors, np.full(cells.cuts.size, not is_half_line), cells.between))


def base_of(measure: Measure) -> Measure:
    if measure.batch_shape and not measure._is_traced:
        bases = [
            base_of(Measure(each, "", (), measure.event_shape))
            for each in measure._members(measure.batch_shape)
        ]
        if not bases:
            return measure
        if all(each == bases[0] for each in bases[1:]):
            return bases[0]
        return stacked(
            [each.pieces for each in bases], measure.batch_shape, measure, f"{measure._operand}.base"
        )
    pieces = order.live(measure._known("The base measure"))
    if uneven_runs := [each for each in pieces if isinstance(each, Run) and each.is_bent]:
        return _base_with_uneven([each for each in pieces if each not in uneven_runs], uneven_runs)
    if order.is_on_line(pieces) and not measure.event_shape:
        return base_on_line(order.carrier(pieces, 1), order.carrier(pieces, 0))
    references = order.base(pieces)
    texts = [_reference_text(piece) for piece in references]
    coordinates = "in the first coordinates that parametrise each part"
    if any(isinstance(piece, Charted) and is_curved_surface(piece.chart) for piece in pieces):
        coordinates = f"arc length or surface area where it is curved, and otherwise {coordinates}"
    text = " + ".join(texts) if texts and all(texts) else f"{measure._operand}.base, {coordinates}"
    return measure._like(references, text)


def _base_with_uneven(others: Pieces, runs: list[Run]) -> Measure:
    """Where unevenly spaced atoms share no range with another lattice, no point is counted twice."""
    ranges = sorted((each.lo, each.hi) for each in (*runs, *others) if isinstance(each, Run))
    if any(first[1] >= second[0] for first, second in itertools.pairwise(ranges)):
        raise uneven()
    flat: list[Piece] = [replace(Run.of(Flat, (), each.start, each.stop), frame=each.frame) for each in runs]
    rest = _base_measure(others).pieces if others else ()
    elsewhere = ~order.carrier(flat)
    parts = [
        part for each in rest for part in (each.restricted(elsewhere) if isinstance(each, Atoms) else [each])
    ]
    lebesgue = f"{base_on_line(order.carrier(others, 1), Points([]))!r} + " * any(
        each.dimension for each in others
    )
    return Measure(flat + parts, f"{lebesgue}Counting({order.carrier([*others, *runs], 0)!r})")


def _reference_text(piece: Piece) -> str:
    if isinstance(piece, Block):
        return repr((Lebesgue if piece.dimension else Counting)(piece.surface))
    if isinstance(piece, Atoms):
        return f"Counting({show(piece.points)})"
    if isinstance(piece, Product) and len(piece.shape) == 1 and not batch_shape_of(piece.members):
        return f"{_base_measure(piece.members)._operand}.iid({piece.shape[0]})"
    return ""


def _base_measure(pieces: Pieces) -> Measure:
    return base_of(Measure(pieces, "", (), pieces[0].event_shape))
