"""A law's formula with its parameters folded in, run in place over a very large array."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.expr import Expr, Value, Variable, call_traced, expand_stable, rewrite
from measurekit.expr import primitives as p
from measurekit.expr.in_place import InPlace
from measurekit.numerics.blocks import BLOCK, blockwise, in_blocks
from measurekit.numerics.lookup.table_queries import SURVEYED, survey
from measurekit.pieces.direct import Direct
from measurekit.pieces.requirements import collecting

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


class _Formula(NamedTuple):
    tape: InPlace
    is_textbook: bool
    """Whether it may cancel beyond the points at which it was tried."""


def _quicker(node: Expr, args: list[Value]) -> Value:
    """A log-density needs only absolute accuracy near 0, and log and exp are the quickest functions."""
    if node.op is p.LOG1P:
        return np.log(1 + args[0])
    if node.op is p.LOGIT:
        return np.log(args[0]) - np.log(1 - args[0])
    if node.op is p.POWER and (isinstance(args[1], Expr) or args[1] % 0.5):
        return np.exp(args[1] * np.log(args[0]))
    return None


def _gathered(log: Value, x: Variable) -> Value:
    """A log-density with each of its functions of `x` once, times a coefficient."""
    coefficients: dict[m.Monomial, m.Polynomial] = {}
    terms = m.polynomial(log, lambda node: m.textbook(node) if x in node.variables else node)
    terms = m.add(_opened(monomial, number, x) for monomial, number in terms.items())
    for monomial, number in terms.items():
        own = tuple(each for each in monomial if x in each[0].variables)
        fixed = tuple(each for each in monomial if x not in each[0].variables)
        coefficients.setdefault(own, {})[fixed] = number
    parts = [m.product(own, m.expression(coefficient)) for own, coefficient in coefficients.items()]
    total, *rest = sorted(parts, key=_is_negated) or [0.0]
    for part in rest:
        total = total - part.args[0] if _is_negated(part) else total + part
    return rewrite(total, _quicker, lambda node: x in node.variables)


def _opened(monomial: m.Monomial, number: float, x: Variable) -> m.Polynomial:
    """A multiple of log x less a constant, multiplied out so that the constants can meet."""
    own = [each for each in monomial if x in each[0].variables]
    is_shifted_log = len(own) == 1 and own[0][1] == 1 and any(arg is np.log(x) for arg in own[0][0].args)
    opened = m.multiplied_out(monomial, number, lambda node: x in node.variables) if is_shifted_log else None
    return opened or {monomial: number}


def _is_negated(value: Value) -> bool:
    return isinstance(value, Expr) and value.op is p.NEGATIVE


def _compiled(law: Any, query: str, x: Variable, parameters: Sequence[Value]) -> _Formula | None:
    unknown, is_textbook = [each for each in parameters if isinstance(each, Variable)], False
    try:
        with collecting():
            if query in ("logpdf", "pdf"):
                log = _gathered(call_traced(law.log_density, x, *parameters), x)
                value = log if query == "logpdf" else np.exp(log)
            else:
                formula = getattr(law, f"exact_{query}", None)
                value = formula and call_traced(formula, x, *parameters)
                if is_textbook := InPlace.of(value, x, unknown) is None:
                    value = expand_stable(value)
    except (TypeError, ValueError):
        return None
    tape = InPlace.of(value, x, unknown)
    if tape is None or len(tape.costly_steps) > _MOST_COSTLY_STEPS[query]:
        return None
    is_lone = "pdf" not in query and len(tape.costly_steps) == 1
    return _Formula(tape, is_textbook) if is_lone or set(tape.costly_steps) <= _QUICK_STEPS else None


@functools.lru_cache(maxsize=256)
def _of_family(law: type, query: str, count: int, is_positive: bool, is_small: bool) -> _Formula | None:
    """One formula for all the members, since tracing costs as much as several passes over the array."""
    x = Variable("x", (), 0.0 if is_positive else -np.inf, 1.0 if is_small else np.inf)
    try:
        return _compiled(law, query, x, [Variable("parameter") for _ in range(count)])
    except (ArithmeticError, AttributeError, LookupError):
        return None  # a user's formula that needs its parameters as numbers


def _formulas(
    direct: Direct, query: str, lo: float, hi: float
) -> Iterator[tuple[_Formula | None, Sequence[float]]]:
    """The family's formula, and then this member's, in which more may cancel. Each has its arguments."""
    law, parameters = direct.law, direct.parameters
    if isinstance(law, type) and all(isinstance(each, float) for each in parameters):
        yield _of_family(law, query, len(parameters), lo >= 0, hi <= 1), parameters
    yield _compiled(law, query, Variable("x", (), lo, hi), parameters), ()


def _trusted(seen: np.ndarray, agrees: np.ndarray, lo: float, hi: float) -> tuple[float, float] | None:
    """The range in which to use the formula: all but the tails in which it nears disagreement."""
    if agrees.all():
        return lo, hi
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
    seen = want = None
    for formula, parameters in _formulas(direct, query, lo, hi):
        if formula is None:
            continue
        if seen is None or want is None:
            seen = survey(x)[_TRIED]
            seen = np.sort(np.append(seen, _HIGH_LEVELS)) if query == "quantile" else seen
            if not (seen := seen[(lo < seen) & (seen < hi)]).size:
                return None
            want = exact(seen)
        run, allowed = (
            formula.tape.given(*parameters),
            _AGREEMENT * np.maximum(np.abs(want), query == "logpdf"),
        )
        agrees = np.abs(run(seen, np.empty(seen.size)) - want) <= allowed
        if ends := _trusted(seen, agrees, *(seen[[0, -1]] if formula.is_textbook else (lo, hi))):
            return _streamed(formula.tape, run, x, exact, *ends)
    return None


def _streamed(
    tape: InPlace,
    run: Callable[[np.ndarray, np.ndarray], np.ndarray],
    x: np.ndarray,
    exact: Callable[[np.ndarray], np.ndarray],
    lo: float,
    hi: float,
) -> np.ndarray:
    """`run` between `lo` and `hi` where its answer is finite, and `exact` elsewhere."""
    flat, doubted = x.reshape(-1), []
    # NumPy's own functions flag any overflow or NaN that they make, which spares passes over the block.
    is_flagged = set(tape.costly_steps) <= _QUICK_STEPS
    is_open_below = lo == -np.inf or lo == 0 and tape.takes_log

    def write(block: slice, out: np.ndarray) -> None:
        part, flags = flat[block], []
        with np.errstate(all="call", under="ignore", call=lambda *flag: flags.append(flag)):
            run(part, out)
        is_inside = (is_open_below or part.min() > lo) and (hi == np.inf or part.max() < hi)
        if flags or not is_inside or not (is_flagged or math.isfinite(np.einsum("i->", out))):
            is_sure = (lo < part) & (part < hi) & np.isfinite(out)
            # An overflow on the way can turn a small answer into 0.
            doubted.append(block.start + np.flatnonzero(~(is_sure & (out != 0) if flags else is_sure)))

    result = in_blocks(write, x.size, _STEP)
    if doubted:
        places = np.concatenate(doubted)
        result[places] = blockwise(exact, flat[places])
    return result.reshape(x.shape)
