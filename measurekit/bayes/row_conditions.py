"""A model's conditions on whole columns, as few scalar conditions on its parameters."""

import numpy as np

from measurekit.analysis.ranges import decide
from measurekit.charts.comparisons import conjuncts
from measurekit.expr import Expr, Value, is_traced, lower
from measurekit.expr import primitives as p


@np.errstate(all="ignore")
def scalar_tests(condition: Value) -> list[Expr]:
    """What must hold, but for a null set. Each costs an analysis, so the rows are split only at need."""
    if not is_traced(condition):
        return []
    if condition.size > 1:
        if decide(condition):
            return []
        if condition.op in (p.LESS, p.LESS_EQUAL):
            low, high = map(lower, condition.args)
            if not is_traced(low) and not np.any(low):
                condition = condition.op(0.0, _signed_part(high))
    return [part for part in conjuncts(condition) if is_traced(part)]


def _signed_part(value: Value) -> Value:
    """Without the factors that are positive in every row: `rate`, for `rate * exposure`."""
    if not np.shape(value):
        return value
    if is_traced(value) and value.op in (p.MULTIPLY, p.DIVIDE):
        return value.op(*[_signed_part(lower(arg)) for arg in value.args])
    is_finite = is_traced(value) or np.isfinite(value).all()
    return 1.0 if is_finite and decide(value > 0) else value
