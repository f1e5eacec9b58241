"""Averages over the probability level, where every member of a batch has the same range."""

import numpy as np
from scipy import special

from measurekit.pieces import law as laws
from measurekit.pieces.stretch import Stretch


def tanh_sinh(steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The logits, nodes and weights of a rule on (0, 1), with `steps` nodes on each side of the middle."""
    step = 3.5 / steps
    t = np.arange(-steps, steps + 1) * step
    logits = np.pi * np.sinh(t)
    nodes = special.expit(logits)
    return logits, nodes, np.pi * step * np.cosh(t) * nodes * special.expit(-logits)


# Every other node makes a coarser rule.
_LOGITS, LEVELS, WEIGHTS = tanh_sinh(56)
# Halving the step squares the error, so this much agreement leaves about 1e-11.
_AGREEMENT = 1e-7


def averaged(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The averages of a smooth function's values at the `quantiles`, and whether each can be trusted."""
    terms = WEIGHTS[:, None] * values
    terms[np.isnan(terms) & (np.abs(_LOGITS) > 33)[:, None]] = 0.0
    fine, size = terms.sum(axis=0), np.abs(terms).sum(axis=0)
    is_settled = (np.abs(2 * terms[::2].sum(axis=0) - fine) <= _AGREEMENT * size) & (size < np.inf)
    return fine, is_settled & (np.abs(terms[[0, -1]]).sum(axis=0) <= 1e-12 * size)


def is_blurred(x: np.ndarray) -> np.ndarray:
    """Whether a member's `quantiles` lie so close that their rounding shows in an average."""
    low, high = x[np.searchsorted(_LOGITS, [-2.0, 2.0])]
    return np.abs(high - low) < 1e-6 * np.abs(high)


def quantiles(piece: Stretch) -> np.ndarray:
    """In the law's own coordinate. Next to a cut they lose digits, which a smooth function never misses."""
    mass = piece.unweighted_total().log
    left, right = (
        laws.log_tail(piece.law, piece.parameters, piece.ends, u, upper)
        for u, upper in ((piece.start, False), (piece.stop, True))
    )
    below = np.exp(np.logaddexp(left, special.log_expit(_LOGITS)[:, None] + mass))
    above = np.exp(np.logaddexp(right, special.log_expit(-_LOGITS)[:, None] + mass))
    below, above, *given = np.broadcast_arrays(below, above, *piece.parameters)
    u = np.full(below.shape, np.nan)
    for formula, level, is_near in (
        (piece.law.exact_quantile, below, below < above),
        (piece.law.exact_isf, above, above <= below),
    ):
        chosen = is_near & (level > 0)
        own = zip(given, piece.parameters, strict=True)
        u[chosen] = formula(level[chosen], *[wide[chosen] if np.ndim(each) else each for wide, each in own])
    return np.clip(u, piece.start, piece.stop)
