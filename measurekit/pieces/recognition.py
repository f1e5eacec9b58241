"""Recognise a log-density as a named law, from its statistics and its range."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from measurekit.analysis.kernel import Kernel, kernel_of
from measurekit.analysis.monomials import tidy
from measurekit.errors import UnsupportedError
from measurekit.expr import Expr, Value, Variable, rewrite, shape_of
from measurekit.expr import primitives as p
from measurekit.pieces.weight import Weight

if TYPE_CHECKING:
    from measurekit.pieces.piece import Piece
    from measurekit.pieces.stretch import Stretch

_FARTHEST_CUT = -1e6

RECOGNISERS: list[Callable[[Kernel], tuple[Any, Value] | None]] = []
"""Filled by the families. Each gives its law and the log of the kernel's integral over that law's support."""

SIMPLEX_RECOGNISERS: list[Callable[[Value], tuple[Any, Value] | None]] = []
"""The same for a kernel on a simplex, given the vector of the exponents of its shares."""

NAMED: dict[str, Any] = {}
"""Filled by the families of vectors: those that lower layers build or look for."""


def recognise_count(log_mass: Value, variable: Variable, log_total: float) -> "Piece | None":
    """The piece with this log mass on the variable's range, if it is a multiple of a named law."""
    kernel = kernel_of(log_mass, variable, variable.lo, variable.hi, is_count=True)
    if kernel is None:
        return None
    kernel.log_total = log_total
    for recogniser in RECOGNISERS:
        if (found := recogniser(kernel)) and not (piece := found[0].pieces[0]).dimension:
            weight = Weight(1.0, found[1] + kernel.constant)
            return piece.narrowed(variable.lo, variable.hi).weighted(weight)
    return None


def _with_gathered_shapes(node: Expr, args: list[Value]) -> Value:
    """An exponent of a - 1 gives the shape (a - 1) + 1, which is 0 in floats for a small a."""
    return node.op(*map(tidy, args)) if node.op in (p.GAMMALN, p.BETALN) or node.op.textbook else None


def recognise(log_density: Value, variable: Variable, lo: Value, hi: Value) -> "Stretch | None":
    """The piece with this log-density from `lo` to `hi`, if it is a multiple of a named law, perhaps cut."""
    kernel = None if shape_of(log_density) else kernel_of(log_density, variable, lo, hi)
    if kernel is None:
        return None
    cut = None
    for recogniser in RECOGNISERS:
        if found := recogniser(kernel):
            law, log_integral = found[0], rewrite(found[1], _with_gathered_shapes)
            if not law.pieces[0].dimension:
                raise UnsupportedError(
                    "The spread of this law is past the range of floats. Change the units of the data."
                )
            piece = law.pieces[0].within(lo, hi).weighted(Weight(1.0, np.add(log_integral, kernel.constant)))
            if not any(piece.cut):
                return piece
            # A law that is cut this far out has lost digits that the kernel itself still has.
            if not (piece.is_plain and -np.inf < piece.unweighted_total().log < _FARTHEST_CUT):
                cut = cut or piece
    return cut
