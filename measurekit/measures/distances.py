"""How far one probability measure is from another."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from measurekit.charts import order
from measurekit.charts.vectors import Block, Product
from measurekit.errors import UnsupportedError
from measurekit.expr import Value
from measurekit.measures.arguments import answer, broadcast, computed, quiet
from measurekit.measures.entropy import expected_log_density, is_overlaid
from measurekit.measures.labelling import labelled
from measurekit.measures.measure import Measure
from measurekit.measures.naming import own_family
from measurekit.pieces import information, transport
from measurekit.pieces.atoms import consolidated, members_of
from measurekit.pieces.line import Line
from measurekit.pieces.overlay import as_probability
from measurekit.pieces.piece import Piece, Pieces, Shape, by_member

Distance = Callable[[Pieces, Pieces], float]


@quiet
@labelled
def kl(m: Measure, n: Measure) -> Any:
    """The Kullback-Leibler divergence E_m[log dm/dn]: `inf` unless `m << n`, and where it diverges."""
    shape = _shape_of_pair(m, n)
    exact = _exact("kl", m._law, n._law)
    return _by_pair(_kl, m, n) if exact is None else answer(exact, shape)


@quiet
@labelled
def total_variation(m: Measure, n: Measure) -> Any:
    """The largest difference between the probabilities that `m` and `n` give one set."""
    return _by_pair(_total_variation, m, n)


@quiet
def wasserstein(m: Measure, n: Measure) -> Any:
    """Wasserstein's distance of order 1 between laws on numbers: the area between their cdfs.

    It may be `inf`.
    """
    _shape_of_pair(m, n)
    for each in (m, n):
        each._require_order()
    return _by_pair(transport.wasserstein, m, n)


def _shape_of_pair(m: Measure, n: Measure) -> Shape:
    if not isinstance(m, Measure):
        raise TypeError(f"Expected a measure, not {m!r:.80}.")
    m._check_space(n)
    return broadcast(m.batch_shape, n.batch_shape, what="the two measures")


def _by_pair(distance: Distance, m: Measure, n: Measure) -> Any:
    shape = _shape_of_pair(m, n)
    query = functools.partial(_of_joined, distance, len(m._law))
    return answer(computed(by_member(query, [*m._law, *m._aligned(n)._law])), shape)


def _of_joined(distance: Distance, count: int, pieces: Pieces) -> float:
    return distance(as_probability(pieces[:count]), as_probability(pieces[count:]))


def _kl(first: Pieces, second: Pieces) -> float:
    if (exact := _exact("kl", first, second)) is not None:
        return float(exact)
    if is_overlaid([*first, *second]):
        return information.relative_entropy(first, second)
    own, other = first[0], second[0]
    if len(first) == len(second) == 1 and isinstance(own, Block) and isinstance(other, Block):
        reduced = getattr(own_family(own), "_reduced_kl", None)
        if reduced and (value := reduced(own_family(other))) is not None:
            return float(value)
    are_products = isinstance(own, Product) and isinstance(other, Product) and own.shape == other.shape
    if are_products and len(first) == len(second) == 1:
        assert isinstance(own, Product) and isinstance(other, Product)
        entries = zip(members_of(own.members, own.shape), members_of(other.members, own.shape), strict=True)
        return sum(_kl(as_probability(mine), as_probability(theirs)) for mine, theirs in entries)
    if order.live(order.decompose(first, second)[1]):
        return np.inf
    return max(expected_log_density(first, relative_to=second), 0.0)


def _listed(pieces: Pieces) -> Pieces:
    """The same measure, with each short law of vectors of counts spelt as its atoms."""
    parts = [each.listed() if isinstance(each, Block) and each.is_short else [each] for each in pieces]
    return consolidated([piece for part in parts for piece in part])


def _total_variation(first: Pieces, second: Pieces) -> float:
    first, second = _listed(first), _listed(second)
    if is_overlaid([*first, *second]):
        return information.total_variation(first, second)
    if (exact := _exact("total_variation", first, second)) is not None:
        return float(exact)
    shared, apart = map(order.live, order.decompose(first, second))
    if not shared:
        return 1.0
    if any(isinstance(each, Block) and not each.dimension for each in shared):
        raise UnsupportedError(
            "This law of counts has too many points to list. Compare marginals, or use kl."
        )
    excess = expected_log_density(shared, second, of=lambda ratio: -np.expm1(-np.maximum(ratio, 0.0)))
    return min(excess + sum(float(piece.total.value) for piece in apart), 1.0)


def _exact(name: str, first: Pieces, second: Pieces) -> Value:
    """By a family's formula for a distance, where both are whole laws of that family; else None."""
    if len(first) != 1 or len(second) != 1 or first[0].is_traced or second[0].is_traced:
        return None
    # One affine map applied to both laws changes nothing.
    in_place = not _share_frame(first[0], second[0])
    for own in _families(first[0], in_place):
        for other in _families(second[0], in_place):
            exact = getattr(own, f"exact_{name}", None) if type(own) is type(other) else None
            if exact and (value := exact(*own.parameters, *other.parameters)) is not None:
                return value
    return None


def _share_frame(first: Piece, second: Piece) -> bool:
    if not (isinstance(first, Line) and isinstance(second, Line)) or first.is_bent or second.is_bent:
        return False
    return bool(np.all((first.frame.origin == second.frame.origin) & (first.frame.step == second.frame.step)))


def _families(piece: Piece, in_place: bool) -> Iterator[Any]:
    """The named law of a piece, and then the same law in each wider family."""
    family: Any = own_family(piece, in_place) if isinstance(piece, Line | Block) else None
    while hasattr(family, "parameters"):
        yield family
        family = family.canonical and family.canonical(*family.parameters)
