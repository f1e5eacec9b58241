"""A law's formula with its parameters folded in, run in place over a very large array."""

import math
from collections.abc import Callable

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.expr import Expr, Value, Variable, call_traced, expand_stable, rewrite
from measurekit.expr import primitives as p
from measurekit.expr.in_place import InPlace
from measurekit.numerics.blocks import BLOCK, blockwise, in_blocks
from measurekit.numerics.lookup.table_queries import SURVEYED, survey
from measurekit.pieces.direct import Direct

_FEWEST_POINTS = 200_000
_AGREEMENT = 1e-13
# With more functions like exp than this, the other routes are as quick.
_MOST_COSTLY_STEPS = {"logpdf": 3, "pdf": 4, "cdf": 2, "sf": 2, "quantile": 2}
_QUICK_STEPS = {p.EXP, p.LOG, p.EXPM1, p.LOG1P}
# Places in the survey, densest in its tails.
_TRIED = np.r_[:32, 32 : SURVEYED - 32 : 16, SURVEYED - 32 : SURVEYED]
_HIGH_LEVELS = 1 - np.geomspace(1e-3, 1e-15, 13)
# Steps this cheap need long blocks to outlast a handover of the GIL.
_STEP = 2 * BLOCK


def _quicker(node: Expr, args: list[Value]) -> Value:
    """A log-density needs only absolute accuracy near 0, and log and exp are the quickest functions."""
    if node.op is p.LOG1P:
        return np.log(1 + args[0])
    if node.op is p.LOGIT:
        return np.log(args[0]) - np.log(1 - args[0])
    if node.op is p.POWER and not isinstance(args[1], Expr) and args[1] % 0.5:
        return np.exp(args[1] * np.log(args[0]))
    return None


def _compiled(direct: Direct, query: str, lo: float, hi: float) -> tuple[InPlace | None, bool]:
    """The formula, and whether it is a textbook form, which may cancel beyond the points that were tried."""
    x, is_textbook = Variable("x", (), lo, hi), False
    try:
        if query in ("logpdf", "pdf"):
            terms = m.polynomial(call_traced(direct.law.log_density, x, *direct.parameters), m.textbook)
            log = m.expression(terms) + (0.0 if terms.keys() - {()} else 0 * x)
            value = rewrite(log if query == "logpdf" else np.exp(log), _quicker)
        else:
            formula = getattr(direct.law, f"exact_{query}", None)
            value = formula and call_traced(formula, x, *direct.parameters)
            if is_textbook := InPlace.of(value, x) is None:
                value = expand_stable(value)
    except (TypeError, ValueError):
        return None, False
    tape = InPlace.of(value, x)
    if tape is None or len(tape.costly_steps) > _MOST_COSTLY_STEPS[query]:
        return None, False
    is_lone = "pdf" not in query and len(tape.costly_steps) == 1
    return tape if is_lone or set(tape.costly_steps) <= _QUICK_STEPS else None, is_textbook


def _trusted(seen: np.ndarray, agrees: np.ndarray, lo: float, hi: float) -> tuple[float, float] | None:
    """The range in which to use the formula: all but the tails in which it nears disagreement."""
    failed, middle, margin = np.flatnonzero(~agrees), seen.size // 2, 8
    first, last = failed[failed < middle].max(initial=-1), failed[failed >= middle].min(initial=seen.size)
    if max(first + 1, seen.size - last) > seen.size // 8:
        return None
    return (
        lo if first < 0 else seen[min(first + margin, middle)],
        hi if last == seen.size else seen[max(last - margin, middle)],
    )


def streamlined(
    direct: Direct, query: str, x: np.ndarray, exact: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray | None:
    """`exact(x)`, or None where no short formula agrees with it on a survey of `x`."""
    if x.size < _FEWEST_POINTS or query not in _MOST_COSTLY_STEPS or direct.discrete:
        return None
    lo, hi = (0.0, 1.0) if query == "quantile" else (direct.lo, direct.hi)
    tape, is_textbook = _compiled(direct, query, lo, hi)
    if tape is None:
        return None
    seen = np.sort(np.append(survey(x)[_TRIED], _HIGH_LEVELS if query == "quantile" else []))
    if not (seen := seen[(lo < seen) & (seen < hi)]).size:
        return None
    want = exact(seen)
    allowed = _AGREEMENT * np.maximum(np.abs(want), query == "logpdf")
    agrees = np.abs(tape(seen, np.empty(seen.size)) - want) <= allowed
    if (ends := _trusted(seen, agrees, *(seen[[0, -1]] if is_textbook else (lo, hi)))) is None:
        return None
    (lo, hi), flat, doubted = ends, x.reshape(-1), []

    def write(block: slice, out: np.ndarray) -> None:
        part = flat[block]
        tape(part, out)
        is_inside = (lo == -np.inf or part.min() > lo) and (hi == np.inf or part.max() < hi)
        if not (is_inside and math.isfinite(np.einsum("i->", out))):
            doubted.append(block.start + np.flatnonzero(~((lo < part) & (part < hi) & np.isfinite(out))))

    result = in_blocks(write, x.size, _STEP)
    if doubted:
        places = np.concatenate(doubted)
        result[places] = blockwise(exact, flat[places])
    return result.reshape(x.shape)
