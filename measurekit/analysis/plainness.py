"""Tell from its spelling that a function has no peak that a scan at every scale could step over.

Kinks, jumps, poles and the roots of the bases of powers are taken to be marked for that scan.
"""

from collections.abc import Iterable

from measurekit.analysis.broadness import PLAIN_SIZES
from measurekit.expr import Expr, Variable, walk
from measurekit.expr import primitives as p
from measurekit.expr.node import topological

_STEEPEST = 8.0
_MOST_GAMMAS = 4
_HIGHEST_DEGREE = 16
_CORNERS = (p.EXP, p.LOG_EXPIT, p.LOG_NDTR)


def is_plain(log_density: Expr) -> bool:
    """Whether it is a line plus a few logs, low powers and log-gammas of lines, or a mixture of such.

    So few terms leave no room for two peaks between neighbouring marks, and a scan climbs to a lone one.
    A mixture's parts hide one another, so their own peaks must be marked.
    """
    terms = _bent_terms(log_density)
    pending = [log_density]
    while pending:
        node = pending.pop()
        if node in terms:
            ops = [term.op for term in terms[node]]
            gammas = ops.count(p.GAMMALN)
            # Two corners can make a step or a tent, or overflow on both sides of the peak.
            if gammas > _MOST_GAMMAS or len(ops) - gammas > 2 or sum(op in _CORNERS for op in ops) > 1:
                return False
        elif node.shape:
            return False
        elif node.op in (p.LOGADDEXP, p.WHERE):
            pending += node.args[-2:]
        elif node.op is p.ADD and not all(arg.variables for arg in node.args):
            pending += node.args
        elif node.op is p.SUBTRACT and not node.args[1].variables:
            pending.append(node.args[0])
        else:
            return False
    return True


def is_mild(f: Expr, log_density: Expr) -> bool:
    """Whether it is a low polynomial in logs, powers, log-gammas, waves and the log-density.

    Such a factor makes no narrow peak of its own, and moves those of the density but little.
    """
    terms = _bent_terms(f)
    degrees = {log_density: 1.0}
    for node in topological([f], lambda node: node not in degrees):
        if node.shape:
            return False
        if node in degrees:
            continue
        if node in terms and not any(term.op in _CORNERS for term in terms[node]):
            degrees[node] = float(bool(node.variables))
        else:
            degrees[node] = _degree(node, [degrees[arg] for arg in node.args])
    return degrees[f] <= _HIGHEST_DEGREE


def is_line(value: Expr) -> bool:
    """Whether it is a + b x, with a and b of modest sizes."""
    return _bent_terms(value).get(value) == frozenset()


def _degree(node: Expr, args: list[float]) -> float:
    op = node.op
    if op in (p.ADD, p.SUBTRACT, p.NEGATIVE, p.SIN, p.COS) or _is_scaling(node):
        return max(args)
    if op is p.MULTIPLY:
        return sum(args)
    if op is p.POWER and not node.args[1].variables and float(node.args[1].attr) in range(1, _HIGHEST_DEGREE):
        return args[0] * float(node.args[1].attr)
    return float("inf")


def _is_scaling(node: Expr) -> bool:
    factors = node.args if node.op is p.MULTIPLY else node.args[1:] if node.op is p.DIVIDE else ()
    return not all(factor.variables for factor in factors)


def _bent_terms(root: Expr) -> dict[Expr, frozenset[Expr]]:
    """For each node that is a line plus multiples of simple functions of lines, those functions."""
    found: dict[Expr, frozenset[Expr]] = {}
    for node in walk(root):
        if node.shape:
            continue
        if isinstance(node, Variable) or not node.variables and _is_modest(abs(float(node.attr))):
            found[node] = frozenset()
        elif node.args and all(arg in found for arg in node.args):
            inner = found[node.args[0]] | found[node.args[-1]]
            if node.op in (p.ADD, p.SUBTRACT, p.NEGATIVE) or _is_scaling(node):
                found[node] = inner
            elif _is_simple(node, inner):
                found[node] = frozenset([node])
    return found


def _is_modest(size: float) -> bool:
    return size in (0.0, float("inf")) or PLAIN_SIZES[0] < size < PLAIN_SIZES[1]


def _is_simple(node: Expr, inner: Iterable[Expr]) -> bool:
    ops = [term.op for term in inner]
    if node.op is p.POWER and not node.args[1].variables:
        exponent = float(node.args[1].attr)
        return abs(exponent) <= _STEEPEST if not ops else exponent == 2 and ops == [p.LOG]
    is_reciprocal = node.op is p.DIVIDE and not node.args[0].variables
    return not ops and (is_reciprocal or node.op in (p.LOG, p.LOG1P, p.GAMMALN, p.ABS, *_CORNERS))
