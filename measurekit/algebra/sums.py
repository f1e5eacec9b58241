"""The sum of independent variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from measurekit.arithmetic.atoms import paired
from measurekit.arithmetic.sums import added
from measurekit.charts import order
from measurekit.charts.projection import law_of
from measurekit.charts.vectors import charts_of
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.families.family import Family
from measurekit.measures.arguments import broadcast, quiet
from measurekit.measures.bases import Dirac
from measurekit.measures.measure import Measure
from measurekit.measures.origins import noted
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece


@quiet
def convolve(*measures: Measure) -> Measure:
    """The law of the sum of independent variables with these laws. Of one batch alone: that of its members.

    Masses multiply, and need only be finite. Several batches are added element by element.
    """
    if not measures or not all(isinstance(each, Measure) for each in measures):
        raise TypeError("convolve takes measures, as in convolve(m, n). For X + c write m.shift(c).")
    for each in measures:
        if each.event_shape or measures[0].event_shape:
            measures[0]._check_space(each)
        if each._labels:
            raise UndefinedError("Labels cannot be added. Map them to numbers first.")
        if each._has_names:
            raise TypeError("convolve takes no Joint. Write j.map(lambda x, y: x + y), or take marginals.")
    shown = measures if len(measures) <= 12 else (*measures[:3], "...", measures[-1])
    text = f"convolve({', '.join(map(str, shown))})"
    if len(measures) == 1:
        batch = measures[0]
        if not batch.batch_shape:
            return batch
        measures = tuple(batch[index] for index in np.ndindex(batch.batch_shape))
        if not measures:
            return Dirac(np.zeros(batch.event_shape))
    total = (
        _sum_of_two(measures[0], measures[1], text)
        if len(measures) == 2
        else _in_pairs(list(measures), _sum_of_two)
    )
    if not isinstance(total, Family) and repr(total) != text:
        total = Measure(total.pieces, text, total.batch_shape, total.event_shape)
    return noted(total, "convolve", measures)


def _in_pairs(terms: list[Measure], operation: Callable[[Measure, Measure], Measure]) -> Measure:
    """A balanced tree, in which equal pairs are added once. Terms of one family are neighbours."""
    kinds = list(dict.fromkeys(map(type, terms)))
    groups = [[each for each in terms if type(each) is kind] for kind in kinds]
    if 1 < len(groups) < len(terms):
        terms = [_in_pairs(group, operation) for group in groups]
    while len(terms) > 1:
        pairs = list(zip(terms[::2], terms[1::2], strict=False))
        distinct = {(id(first), id(second)): (first, second) for first, second in pairs}
        sums = {key: operation(*pair) for key, pair in distinct.items()}
        terms = [sums[id(first), id(second)] for first, second in pairs] + terms[2 * len(pairs) :]
    return terms[0]


def _sum_of_two(first: Measure, second: Measure, text: str = "") -> Measure:
    shape = broadcast(first.batch_shape, second.batch_shape, what="the measures in convolve")
    if (family := _closed(first, second)) is not None:
        return family
    if not first.event_shape and order.is_on_line([*first.pieces, *second.pieces]):
        return Measure(added(first.pieces, second.pieces), text, shape)
    return _of_vectors(first, second, shape)


def _closed(first: Any, second: Any) -> Measure | None:
    if isinstance(first, Family) and type(first) is type(second) and hasattr(first, "exact_convolve"):
        return first.exact_convolve(first.parameters, second.parameters)
    return None


def _of_vectors(first: Measure, second: Measure, shape: tuple[int, ...]) -> Measure:
    pieces = []
    for own in first.pieces:
        for other in second.pieces:
            if own.dimension == 0 and other.dimension == 0:
                pairs = [(a, b) for a in own.listed() for b in other.listed()]
                pieces += [part for a, b in pairs for part in paired(a, b, np.add)]  # type: ignore[arg-type]
                continue
            atoms, rest = (own, other) if isinstance(own, Atoms) else (other, own)
            if not (isinstance(atoms, Atoms) and atoms.is_plain):
                pieces += _through_charts(own, other)
                continue
            for place, point in enumerate(atoms.points):
                weight = atoms.weight.each(lambda part: part[place])  # noqa: B023
                pieces += [part.weighted(weight) for part in rest.moved(point, 1.0)]
    return Measure(pieces, "", shape, first.event_shape)


def _through_charts(first: Piece, second: Piece) -> list[Piece]:
    if not (first.is_plain and second.is_plain):
        raise UnsupportedError(
            "In a batch or a model, a sum of vectors needs a closed form or one term made of atoms. Index "
            "the batch, or write Joint(x=m, y=n).map(lambda x, y: x + y)."
        )
    charts = [a * b for a in charts_of([first], "x", "x") for b in charts_of([second], "y", "y")]
    return [piece for each in charts for piece in law_of(each, each.outputs["x"] + each.outputs["y"])]
