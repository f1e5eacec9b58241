"""Whether a density has finite mass near a point, from its expression."""

import math

from measurekit.analysis.asymptotics import Germ, apply_to_germs, germs, in_scalars
from measurekit.analysis.scales import LOG_LOG_T, LOG_T, Unknown
from measurekit.analysis.series import Series
from measurekit.expr import Expr, Value, Variable
from measurekit.expr import primitives as p


def converges(
    log_density: Value, variable: Variable, point: float, side: int, known: dict[Expr, Germ] | None = None
) -> bool | None:
    """Whether exp(log_density) has a finite integral above (`side` 1) or below (-1) `point`, close to it.

    At an infinite point the answer holds for the sum too. None means that the expression does not tell.
    `known` carries germs from one call for this approach to the next.
    """
    root = in_scalars(log_density)
    found = germs(root, variable, point, side, known)
    if known is not None:
        known.update(found)
    verdict = _is_integrable(found[root], point)
    if verdict is None and _is_integrable(_ceilings(found)[root], point):
        return True
    return verdict


def _is_integrable(log_density: Germ, point: float) -> bool | None:
    if log_density is None:
        return None
    if not isinstance(log_density, Series):
        return log_density == -math.inf or math.isfinite(log_density) and math.isfinite(point)
    # The log mass per unit of loglog t. If it falls at any rate that a series can hold, that is enough.
    jacobian = Series([(LOG_T, 1.0 if math.isinf(point) else -1.0, 1.0), (LOG_LOG_T, 1.0, 1.0)])
    log_mass = log_density + jacobian
    try:
        return not log_mass.is_bounded and log_mass.sign() < 0
    except Unknown:
        return None


def _ceilings(found: dict[Expr, Germ]) -> dict[Expr, Germ]:
    """Upper bounds up to a constant, which exist also where a density keeps touching 0: sin(x)**2 / x**2."""
    ceilings: dict[Expr, Germ] = {}
    for each, germ in found.items():
        ceilings[each] = germ if germ is not None or each.shape else _ceiling(each, found, ceilings)
    return ceilings


def _ceiling(at: Expr, found: dict[Expr, Germ], ceilings: dict[Expr, Germ]) -> Germ:
    exact, above = [found[arg] for arg in at.args], [ceilings[arg] for arg in at.args]
    if at.op in (p.LOG, p.LOG1P):
        size = exact[0] if at.op is p.LOG else apply_to_germs(p.ADD, exact[0], 1.0)
        return apply_to_germs(p.LOG, Series.of(1.0, size.leading()[0])) if isinstance(size, Series) else None
    if at.op in (p.ADD, p.MAXIMUM, p.MINIMUM, p.LOGADDEXP):
        return apply_to_germs(at.op, *above)
    if at.op is p.SUBTRACT:
        return apply_to_germs(at.op, above[0], exact[1])
    if at.op is p.MULTIPLY:
        for factor, other in zip(exact, reversed(above), strict=True):
            if isinstance(factor, float) and factor > 0:
                return apply_to_germs(at.op, factor, other)
    if at.op is p.WHERE:
        if exact[0] is None:
            return apply_to_germs(p.MAXIMUM, above[1], above[2])
        return above[1] if exact[0] else above[2]
    return None
