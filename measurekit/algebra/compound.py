"""The sum of a random number of independent terms."""

from typing import Any

import numpy as np

from measurekit.analysis.kernel import same
from measurekit.arithmetic.closed import spelling
from measurekit.arithmetic.random_sums import random_sum
from measurekit.charts import order
from measurekit.errors import InvalidParameterError, UnsupportedError
from measurekit.expr import is_traced
from measurekit.families.continuous.gamma import Gamma
from measurekit.families.discrete.poisson import Poisson
from measurekit.families.tweedie import Tweedie
from measurekit.measures.arguments import broadcast, quiet
from measurekit.measures.batches import stacked
from measurekit.measures.measure import Measure
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.piece import Pieces
from measurekit.pieces.run import Run

_MOST_MEMBERS = 1000


@quiet
def compound(count: Measure, severity: Measure) -> Measure:
    """The law of X1 + ... + XN, where N has the law `count` and each X, independently, the law `severity`.

    A count of 0 gives an atom at 0.
    """
    if not (isinstance(count, Measure) and isinstance(severity, Measure)):
        raise TypeError("compound takes two measures. For a fixed count n write Dirac(n).")
    if any(
        each.event_shape or each._labels or not order.is_on_line(each.pieces) for each in (count, severity)
    ):
        raise UnsupportedError("compound needs a count and a severity on numbers. Take a marginal.")
    shape = broadcast(count.batch_shape, severity.batch_shape, what="the count and the severity")
    if (tweedie := _tweedie(count._law, severity._law)) is not None:
        return tweedie
    if count._is_traced or severity._is_traced:
        raise UnsupportedError(
            "Inside a model, compound needs a Poisson count and a gamma severity. Otherwise give the "
            "parameters a short finite prior."
        )
    if np.prod(shape) > _MOST_MEMBERS:
        raise UnsupportedError(f"A batch of random sums is limited to {_MOST_MEMBERS:,}. Split the batch.")
    text = f"compound({count!r}, {severity!r})"
    members = zip(count._members(shape), severity._members(shape), strict=True)
    sums: list[Pieces] = [random_sum(_checked(own), other) for own, other in members]
    return Measure(stacked(sums, shape, severity, text).pieces if shape else sums[0], text, shape)


def _checked(count: Pieces) -> Pieces:
    for piece in count:
        numbers: Any = [0.5]
        if isinstance(piece, Atoms):
            numbers = piece.points
        elif isinstance(piece, Run) and not piece.is_bent:
            numbers = [piece.lo, abs(piece.frame.step)]
        if not np.all((np.greater_equal(numbers, 0)) & (np.rint(numbers) == numbers)):
            raise InvalidParameterError(
                "compound's count must live on 0, 1, 2, .... It comes first, and the severity second."
            )
    return count


def _tweedie(count: Pieces, severity: Pieces) -> Measure | None:
    if len(count) != 1 or len(severity) != 1:
        return None
    own, other = (spelling(each[0], "exact_convolve") for each in (count, severity))
    if not (own and other and own[0] is Poisson and other[0] is Gamma):
        return None
    if not all(same(each[2], 0.0) and same(each[3], 1.0) for each in (own, other)):
        return None
    (number,), (shape, rate) = own[1], other[1]
    # A power next to 1 or 2 has too few digits to give the shape back.
    if not is_traced(shape) and not np.all((shape > 1e-3) & (shape < 1e3)):
        return None
    mean, power = number * shape / rate, (shape + 2) / (shape + 1)
    return Tweedie.from_parameters(mean, mean ** (2 - power) / (number * (2 - power)), power)
