"""Say which rows a model cannot explain."""

import numpy as np

from measurekit.analysis.probing import PROBES
from measurekit.analysis.ranges import bounds
from measurekit.bayes.account import Account
from measurekit.bayes.assignment import UNCLAIMED
from measurekit.bayes.claims import claims_of
from measurekit.bayes.data import Rows
from measurekit.bayes.moving import split_moving
from measurekit.charts.solution import interior_points
from measurekit.errors import ImpossibleDataError
from measurekit.pieces import density

_MOST_POINTS = 24


def impossible_rows(rows: Rows, chosen: np.ndarray) -> ImpossibleDataError:
    return ImpossibleDataError(
        f"The model gives no mass and no density to {rows.listed(chosen)}, whatever the parameters. Drop or "
        "correct those rows, widen the model or the prior, or pass atol= if they are rounded atoms."
    )


def diagnosis(accounts: list[Account]) -> ImpossibleDataError | None:
    """For one batch of data on every chart of the prior: the error that names its impossible rows, if any."""
    rows = accounts[0].rows
    if any(each.rows is not rows for each in accounts):
        return None
    for possible in (_claimed, _seen_at_probes):
        stranded = ~np.any([possible(each) | _near_moving_atom(each) for each in accounts], axis=0)
        if stranded.any():
            return impossible_rows(rows, stranded)
    return None


def _claimed(account: Account) -> np.ndarray:
    return account.dimensions != UNCLAIMED


def _near_moving_atom(account: Account) -> np.ndarray:
    reached = np.zeros(len(account.rows.values), bool)
    for atom in split_moving(account.pieces)[1]:
        lo, hi = bounds(atom.points)
        reached |= (np.min(lo) <= account.rows.values) & (account.rows.values <= np.max(hi))
    return reached


def _seen_at_probes(account: Account) -> np.ndarray:
    rows = account.rows
    seen = np.zeros(len(rows.values), bool)
    points = interior_points(account.chart).points(PROBES)
    for point in points[:: max(1, len(points) // _MOST_POINTS)]:
        pieces = [piece.substituted(point) for piece in split_moving(account.pieces)[0]]
        for claim in claims_of(
            [each for each in pieces if each.dimension == 0], rows, account.atol, account.chart
        ):
            seen |= claim.rows
        seen |= density.local([each for each in pieces if each.dimension != 0], rows.values)[1] > -np.inf
    return seen
