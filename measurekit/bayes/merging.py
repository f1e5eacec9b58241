"""Whether equal rows are worth merging, which takes a sort."""

import numpy as np

from measurekit.analysis.ranges import bounds
from measurekit.bayes.data import Data, Rows
from measurekit.bayes.row_sums import summed
from measurekit.bayes.table import Table
from measurekit.expr import walk
from measurekit.pieces.piece import Piece
from measurekit.pieces.stretch import Stretch

_FEWEST_UNSORTED = 1 << 17
_TRIAL_ROWS = 1024


def rows_for(models: list[list[Piece]], data: Data) -> Rows:
    """The rows for some models, each of which gives them all one law."""
    is_long = len(data.values) >= _FEWEST_UNSORTED and data.values.ndim == 1 and data.values.dtype != object
    # Atoms need the ties, and sums that keep every row need the order.
    if is_long and all(len(pieces) == 1 and _reduces(pieces[0], data.values) for pieces in models):
        return data.one_by_one
    return data.distinct


def _reduces(piece: Piece, y: np.ndarray) -> bool:
    """Whether it is a density that keeps only statistics of a trial sample, in which ties are few."""
    if not isinstance(piece, Stretch):
        return False
    trial = np.unique(np.append(y[:: len(y) // _TRIAL_ROWS], [y.min(), y.max()]))
    if len(trial) < _TRIAL_ROWS / 2 or trial[0] <= bounds(piece.lo)[0] or trial[-1] >= bounds(piece.hi)[1]:
        return False
    table = Table(slice(None), np.ones(len(trial)))
    log = table.by_row(piece.log_density(table.add(trial)))
    # A numerical routine costs far more for each tie than the sort does.
    if any(node.op.is_routine for node in walk(log)):
        return False
    return all(node.size < len(trial) for node in walk(summed(table, log)))
