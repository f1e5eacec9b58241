"""A law's formula with its parameters folded in, run in place over a very large array."""

import math
from collections.abc import Callable

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.expr import Expr, Value, Variable, call_traced, rewrite
from measurekit.expr import primitives as p
from measurekit.expr.in_place import InPlace
from measurekit.numerics.blocks import in_blocks
from measurekit.numerics.lookup.table_queries import SURVEYED, survey
from measurekit.pieces.direct import Direct

_FEWEST_POINTS = 200_000
_AGREEMENT = 1e-13
# With more functions like exp than this, the other routes are as quick.
_MOST_COSTLY_STEPS = {"logpdf": 3, "pdf": 4, "cdf": 1, "sf": 1, "quantile": 1}
_TRIED = np.r_[
    :32, 32 : SURVEYED - 32 : 16, SURVEYED - 32 : SURVEYED
]  # of the survey, and densest in its tails
_HIGH_LEVELS = 1 - np.geomspace(1e-15, 1e-3, 13)


def _quicker(node: Expr, args: list[Value]) -> Value:
    """A log-density needs only absolute accuracy near 0, and log and exp are the quickest functions."""
    if node.op is p.LOG1P:
        return np.log(1 + args[0])
    if node.op is p.POWER and not isinstance(args[1], Expr) and args[1] % 0.5:
        return np.exp(args[1] * np.log(args[0]))
    return None


def _compiled(direct: Direct, query: str, lo: float, hi: float) -> InPlace | None:
    x = Variable("x", (), lo, hi)
    try:
        if query in ("logpdf", "pdf"):
            log = m.expression(
                m.polynomial(call_traced(direct.law.log_density, x, *direct.parameters), m.textbook)
            )
            value = rewrite(log if query == "logpdf" else np.exp(log), _quicker)
        else:
            formula = getattr(direct.law, f"exact_{query}", None)
            value = formula and call_traced(formula, x, *direct.parameters)
    except (TypeError, ValueError):
        return None
    tape = InPlace.of(value, x)
    if tape is None or len(tape.costly_steps) > _MOST_COSTLY_STEPS[query]:
        return None
    return tape if "pdf" not in query or set(tape.costly_steps) <= {p.EXP, p.LOG} else None


def streamlined(
    direct: Direct, query: str, x: np.ndarray, exact: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray | None:
    """`exact(x)`, or None where no short formula agrees with it on a survey of `x`."""
    if x.size < _FEWEST_POINTS or query not in _MOST_COSTLY_STEPS or direct.discrete:
        return None
    lo, hi = (0.0, 1.0) if query == "quantile" else (direct.lo, direct.hi)
    if (tape := _compiled(direct, query, lo, hi)) is None:
        return None
    seen = np.append(survey(x)[_TRIED], _HIGH_LEVELS if query == "quantile" else [])
    seen = seen[(lo < seen) & (seen < hi)]
    want = exact(seen)
    allowed = _AGREEMENT * np.maximum(np.abs(want), query == "logpdf")
    if not np.all(np.abs(tape(seen, np.empty(seen.size)) - want) <= allowed):
        return None
    flat = x.reshape(-1)

    def write(block: slice, out: np.ndarray) -> None:
        part = flat[block]
        tape(part, out)
        if not (
            (lo == -np.inf or part.min() > lo)
            and (hi == np.inf or part.max() < hi)
            and math.isfinite(out.sum())
        ):
            unsure = ~((lo < part) & (part < hi) & np.isfinite(out))
            out[unsure] = exact(part[unsure])

    return in_blocks(write, x.size).reshape(x.shape)
