"""Keep quadrature out of tails in which a log-density is the small difference of huge terms."""

from functools import partial

import numpy as np

from measurekit.engines.formula import Formula
from measurekit.expr import Program, walk
from measurekit.expr import primitives as p
from measurekit.numerics.convolution.depth import scanning
from measurekit.numerics.quadrature.panels import Floats, Function

# Terms past this size round by more than an integral may err.
_HUGE_TERM = 1e8
_CANCELLED = 1e-4
_REACHES = 10.0 ** np.concatenate([np.arange(0.5, 12, 0.5), [16, 24, 40, 70]])


def within_horizons(log_f: Function, formula: Formula, edges: Floats) -> Function:
    """`log_f`, made NaN where rounding has swamped `formula`, so that the tail is extrapolated or refused."""
    sums = [each for each in walk(formula.value) if each.op in (p.ADD, p.SUBTRACT) and not each.shape]
    sums = [each for each in sums if all(arg.variables for arg in each.args)]
    if not sums or np.isfinite(edges[[0, -1]]).all():
        return log_f
    program = Program([formula.value, *sums, *[each.args[0] for each in sums]], [formula.variable])
    reaches = _REACHES * np.abs(edges[np.isfinite(edges)]).max(initial=1.0)
    lo, hi = (
        _horizon(program, np.copysign(reaches, end)) if np.isinf(end) else end for end in edges[[0, -1]]
    )
    return log_f if (lo, hi) == (edges[0], edges[-1]) else partial(_masked, log_f, lo, hi)


def _horizon(program: Program, x: Floats) -> float:
    """The first of the points x from which on the digits are lost; infinite if they are not."""
    with scanning():
        sizes = np.abs(program(x))
    sums, terms = np.split(sizes[1:], 2)
    is_lost = ((terms > _HUGE_TERM) & (np.fmax(sums, sizes[0]) < _CANCELLED * terms)).any(axis=0)
    is_sound = ~is_lost & np.isfinite(sizes[0])
    beyond = x[is_lost & (np.cumsum(is_sound[::-1])[::-1] == 0)]
    return float(beyond[0] if beyond.size else x[0] * np.inf)


def _masked(log_f: Function, lo: float, hi: float, x: Floats) -> Floats:
    return np.where((x < lo) | (x > hi), np.nan, log_f(np.clip(x, lo, hi)))
