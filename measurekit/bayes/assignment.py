"""The log-likelihood of rows, once each has been given the dimension at which it is explained."""

import functools
from typing import NamedTuple

import numpy as np

from measurekit.bayes.claims import Claim, Term
from measurekit.bayes.data import Rows
from measurekit.bayes.row_sums import summed
from measurekit.bayes.table import Omission, Table
from measurekit.errors import InvalidDataError
from measurekit.expr import Value, is_traced
from measurekit.pieces.density import add_logs

UNCLAIMED = np.iinfo(np.int16).max
LEFT_OUT = -1


def lowest_dimensions(claims: list[Claim], count: int, above: np.ndarray | None = None) -> np.ndarray:
    """For each row, the least dimension greater than `above` at which a piece claims it."""
    dimensions = np.empty(count, np.int16)
    dimensions.fill(UNCLAIMED)
    for claim in sorted(claims, key=lambda claim: -claim.dimension):
        dimensions[claim.rows if above is None else claim.rows & (claim.dimension > above)] = claim.dimension
    return dimensions


class Group(NamedTuple):
    """Rows that the same pieces explain, with their terms."""

    table: Table
    terms: list[Term]


def groups_of(
    claims: list[Claim], rows: Rows, dimensions: np.ndarray, omission: Omission | None = None
) -> list[Group]:
    cells: list[tuple[np.ndarray, list[Claim]]] = [(dimensions != LEFT_OUT, [])]
    for claim in claims:
        held = claim.rows & (dimensions == claim.dimension)
        if (count := np.count_nonzero(held)) == len(held):
            cells = [(mask, [*own, claim]) for mask, own in cells]
        elif count:
            split = [((mask & held, [*own, claim]), (mask & ~held, own)) for mask, own in cells]
            cells = [cell for pair in split for cell in pair if np.count_nonzero(cell[0])]
    groups = []
    for mask, own in cells:
        first, count = int(mask.argmax()), np.count_nonzero(mask)
        if not count:
            continue
        # Sorted rows mostly come in one run, which needs no copy.
        run = slice(first, first + count)
        chosen = run if np.count_nonzero(mask[run]) == count else np.flatnonzero(mask)
        table = Table(chosen, rows.counts, omission and _within(omission, mask))
        groups.append(Group(table, [claim.term(table) for claim in own]))
    return groups


def _within(omission: Omission, mask: np.ndarray) -> Omission:
    if mask.all():
        return omission
    return omission._replace(rows=np.where(mask, np.cumsum(mask) - 1, -1)[omission.rows])


def support_conditions(groups: list[Group]) -> list[Value]:
    """What the parameters must meet for the rows to lie in the support."""
    return [table.all_hold(*limit) for table, terms in groups if len(terms) == 1 for limit in terms[0].limits]


def row_log(terms: list[Term]) -> Value:
    """The log of the summed densities, each where its limits hold."""
    masked = [
        np.where(functools.reduce(np.logical_and, [low <= high for low, high in limits], True), log, -np.inf)[
            ()
        ]
        for log, limits in terms
    ]
    return functools.reduce(add_logs, masked, -np.inf)


def _sum_of(table: Table, terms: list[Term]) -> Value:
    log = terms[0].log if len(terms) == 1 else row_log(terms)
    is_shared = isinstance(log, float) and table.omission is None
    return log * table.counts.sum() if is_shared else summed(table, log)


def log_likelihood(groups: list[Group]) -> Value:
    """Valid where the `support_conditions` hold."""
    total = sum(_sum_of(*group) for group in groups)
    if not is_traced(total) and not total < np.inf:
        raise InvalidDataError(
            "The model's density is infinite at some rows. Give it an atom there, or drop them."
        )
    return total
