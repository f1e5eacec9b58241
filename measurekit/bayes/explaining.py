"""The explanations of data: each moving atom is put on each observed value in turn, or on none."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from measurekit.analysis.kernel import same
from measurekit.analysis.ranges import bounds
from measurekit.bayes import rounding
from measurekit.bayes.account import Account, with_fixed_atoms
from measurekit.bayes.assignment import (
    LEFT_OUT,
    UNCLAIMED,
    groups_of,
    log_likelihood,
    support_conditions,
)
from measurekit.bayes.by_row import RowAtom
from measurekit.bayes.moving import (
    MOST_PLACINGS,
    Candidates,
    is_stepwise,
    place_of,
    split_moving,
    tied_values,
    too_many_placings,
)
from measurekit.bayes.table import Omission
from measurekit.charts.chart import Chart
from measurekit.charts.pinning import smooth_parts
from measurekit.charts.settling import settled
from measurekit.errors import UnsupportedError
from measurekit.expr import Value, Variable, is_traced
from measurekit.expr.structure import take
from measurekit.joint.disintegration import Explanation, at_value, near, require_regular
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Piece

_PLACE, _CANDIDATE = ("place",), ("candidate",)


def explain(account: Account) -> list[Explanation]:
    fixed, moving = split_moving(account.pieces)
    account = replace(account, movers=len(moving)) if len(moving) > account.movers else account
    if account.atol is None:
        rounding.check_missed_atoms(fixed, account.rows, account.dimensions > 0)
    return _placing(account) if moving else with_fixed_atoms(account, account.dimensions)


def _placing(account: Account) -> list[Explanation]:
    """Put the first moving atom on each observed value in turn, or on none."""
    fixed, moving = split_moving(account.pieces)
    place = place_of(moving[0])
    if place is None:
        rest = replace(account, pieces=[*fixed, *moving[1:]])
        return RowAtom(rest, moving[0], explain, has_rivals=len(moving) > 1).explanations()
    together = [each for each in moving if (own := place_of(each)) is not None and same(own, place)]
    others = fixed + [each for each in moving if not any(each is one for one in together)]
    chart = account.tracking()
    chart = chart.with_outputs(chart.outputs | {_PLACE: place})
    found: list[Explanation] = []
    for part in (
        [chart]
        if is_stepwise(chart, place)
        else [p for each in smooth_parts(chart, _PLACE) for p in settled(each)]
    ):
        here, atoms = account.on(part, others), account.on(part, together).pieces
        if not is_traced(part.outputs[_PLACE]):
            found += explain(replace(here, pieces=here.pieces + _at(atoms, part.outputs[_PLACE])))
        elif is_stepwise(part, part.outputs[_PLACE]):
            found += _on_countable_places(here, atoms)
        else:
            found += explain(here) + _on_any_place(here, atoms)
    return found


def _at(atoms: list[Piece], place: float) -> list[Piece]:
    return [
        replace(each, points=np.array([place]), errors=np.array([2 * np.spacing(abs(place))]))
        for each in atoms
        if isinstance(each, Atoms)
    ]


def _within_reach(account: Account) -> np.ndarray:
    y, (lo, hi) = account.rows.values, bounds(account.chart.outputs[_PLACE])
    if lo <= y.min() and y.max() <= hi:
        return np.ones(len(y), bool)
    return near(np.clip(y, lo, hi), y, account.slack)


def _on_countable_places(account: Account, atoms: list[Piece]) -> list[Explanation]:
    """The atom is at an observed value with positive probability, so placing it there costs no dimension."""
    chart, rows = account.tracking(), account.rows
    place = chart.outputs[_PLACE]

    def there(value: float, slack: float) -> Iterator[Explanation]:
        for part in settled(chart.times(where=[near(place, value, slack)])):
            yield from explain(account.on(part, account.pieces + _at(atoms, value)))

    chosen = _within_reach(account)
    values, first = np.unique(rows.values[chosen], return_index=True)
    slack, is_atom = account.slack[chosen][first], account.dimensions[chosen][first] == 0
    elsewhere = chart.times(
        where=[~near(place, *each) for each in zip(values[is_atom], slack[is_atom], strict=True)]
    )
    found = [each for part in settled(elsewhere) for each in explain(account.on(part, account.pieces))]
    counts = np.bincount(
        np.searchsorted(values, rows.values[chosen]), rows.counts[chosen] * (account.dimensions[chosen] > 0)
    )
    for value, room, count in zip(values, slack, counts, strict=True):
        found.append(Explanation(_floor(account, count), expand=functools.partial(there, value, room)))
    return found


def _floor(account: Account, count: float) -> int:
    """A lower bound on the dimension once a moving atom has taken `count` rows from the densities."""
    if split_moving(account.pieces)[1]:
        return account.dimension
    return account.size(np.minimum(account.dimensions, 1)) - int(count)


def _on_any_place(account: Account, atoms: list[Piece]) -> list[Explanation]:
    """Placing the atom on an observed value costs one dimension, and saves one for each row there."""
    rows, several = account.rows, len(split_moving(account.pieces)[1])
    free = account.dimensions > 0
    stranded = account.dimensions == UNCLAIMED
    chosen = free & _within_reach(account)
    if stranded.any() and not several:
        chosen &= near(rows.values, rows.values[np.argmax(stranded)], account.slack)
    found = []
    for candidates in tied_values(rows, chosen, free, account.slack):
        one_by_one = several or rows is not rows.data.distinct or not candidates.are_exact or stranded.any()
        if several and len(candidates.rows) ** (1 + several) > MOST_PLACINGS:
            raise too_many_placings()
        expand = functools.partial(_one_by_one if one_by_one else _all_at_once, account, atoms, candidates)
        value = rows.values[candidates.rows[0]]
        doubt = (
            rounding.doubtful_tie(rows, free, value, candidates.ties, account.movers)
            if account.atol is None
            else None
        )
        found.append(Explanation(_floor(account, candidates.ties) + 1, expand=expand, doubt=doubt))
    return found


def _one_by_one(account: Account, atoms: list[Piece], candidates: Candidates) -> Iterator[Explanation]:
    if len(candidates.rows) > MOST_PLACINGS:
        raise too_many_placings()
    chart = account.tracking()
    for value in account.rows.values[candidates.rows]:
        for part in settled(at_value(chart, _PLACE, value)):
            before = account.on(part, account.pieces, cost=1)
            if np.any((before.dimensions == 0) & (account.dimensions > 0)):
                raise UnsupportedError(
                    f"Placing one moving atom on {value} puts another on the data too, and the result would "
                    "depend on how the data were rounded. Give the atoms separate parameters."
                )
            placed = account.on(
                require_regular(part, chart.outputs[_PLACE]), account.pieces + _at(atoms, value), cost=1
            )
            yield from explain(placed)


def _all_at_once(account: Account, atoms: list[Piece], candidates: Candidates) -> Iterator[Explanation]:
    """One chart for all candidates, with an index that picks the row to leave out of the densities' sums."""
    rows, chart = account.rows, account.tracking()
    index = Variable("row", (), 0.0, len(candidates.rows) - 1.0, integer=True)
    chart = chart * Chart((index,), outputs={_CANDIDATE: index})
    dimension = account.size(account.dimensions) - int(candidates.ties) + 1

    # The support usually rules out most candidates, so it goes first.
    groups = groups_of(account.claims, rows, account.dimensions, Omission(index, candidates.rows))
    chart = chart.times(where=support_conditions(groups))
    for part in settled(at_value(chart, _PLACE, take(rows.values[candidates.rows], index))):
        placed = account.on(require_regular(part, chart.outputs[_PLACE]), account.pieces + atoms)
        weight: Value = functools.reduce(
            np.logaddexp, [each.total.log for each in placed.pieces[len(account.pieces) :]]
        )
        placed = replace(placed, pieces=placed.pieces[: len(account.pieces)])
        left_out, dimensions = part.outputs[_CANDIDATE], account.dimensions
        if not is_traced(left_out):
            dimensions = dimensions.copy()
            dimensions[candidates.rows[int(left_out)]] = LEFT_OUT
        omission = Omission(left_out, candidates.rows) if is_traced(left_out) else None
        log = log_likelihood(groups_of(placed.claims, rows, dimensions, omission)) + candidates.ties * weight
        yield from (account.then(each, dimension) for each in settled(placed.chart.times(log)))
