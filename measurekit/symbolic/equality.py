"""Whether two symbolic measures have one normal form."""

from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from measurekit.errors import UnsupportedError
from measurekit.symbolic.densities import general_point, local
from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.form import Form
from measurekit.symbolic.laws import entries, thawed
from measurekit.symbolic.tidying import tidy


def are_equal(first: Form, second: Form) -> bool:
    """True where the densities at a general point have one normal form."""
    if set(first.names) != set(second.names) or not (first.parts and second.parts):
        return not (first.parts or second.parts)
    if first.law is not None and second.law is not None and first.law.family is second.law.family:
        pairs = zip(
            *[[x for each in law.parameters for x in entries(each)] for law in (first.law, second.law)],
            strict=False,
        )
        shapes = [[np.shape(thawed(each)) for each in law.parameters] for law in (first.law, second.law)]
        return shapes[0] == shapes[1] and all(
            is_zero(tidy(a - b, first.facts | second.facts)) for a, b in pairs
        )
    facts = first.facts | second.facts
    try:
        point = {name: general_point(first, name) for name in first.names}
        own, other = (local(replace(each, facts=facts), point) for each in (first, second))
    except (TypeError, UnsupportedError):
        return False
    return [each[::2] for each in own] == [each[::2] for each in other] and all(
        _agree(a[1], b[1], facts | [a[2]]) for a, b in zip(own, other, strict=True)
    )


def _agree(a: Any, b: Any, facts: Facts) -> bool:
    if (
        isinstance(a, sp.Piecewise)
        and isinstance(b, sp.Piecewise)
        and [x.cond for x in a.args] == [x.cond for x in b.args]
    ):
        return all(_agree(x.expr, y.expr, facts | [x.cond]) for x, y in zip(a.args, b.args, strict=True))
    return bool(a == b or b != 0 and tidy(a / b, facts) == 1 or is_zero(a - b))
