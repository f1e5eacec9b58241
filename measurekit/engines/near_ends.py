"""Integrals in the log of the distance from a finite end, where floats are too coarse for a strong pole."""

import math

import numpy as np

from measurekit.analysis.monomials import tidy
from measurekit.analysis.probing import inside
from measurekit.expr import Expr, Value, Variable, expand_stable, rewrite, substitute
from measurekit.expr import primitives as p


def _simplified_log(node: Expr, args: list[Value]) -> Value:
    """With x = 1 - exp(t), this turns log(1 - x) into t."""
    if node.op in (p.ADD, p.SUBTRACT) and not node.shape:
        return tidy(node.op(*args))
    if node.op not in (p.LOG, p.LOG1P) or node.shape:
        return None
    return tidy(np.log(args[0] if node.op is p.LOG else 1 + args[0]))


def halves(
    log_density: Value, f: Value, x: Variable, lo: float, hi: float
) -> list[tuple[Value, Value, Variable]]:
    """The log-density and `f` on each half of (lo, hi), in a variable that runs to -inf at a finite end."""
    middle, found = inside(lo, hi), []
    for end, side in ((lo, 1.0), (hi, -1.0)):
        if math.isinf(end):
            t = Variable(x.name, (), min(middle, end), max(middle, end))
            found.append((substitute(log_density, {x: t}), substitute(f, {x: t}), t))
        else:
            t = Variable("t", (), -math.inf, math.log(abs(middle - end)))
            log, value = (
                rewrite(substitute(expand_stable(each), {x: end + side * np.exp(t)}), _simplified_log)
                for each in (log_density, f)
            )
            found.append((log + t, value, t))
    return found
