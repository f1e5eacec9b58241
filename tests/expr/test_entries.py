"""Sums that take equal entries once."""

import numpy as np
import pytest

from measurekit.expr import Program, Variable
from measurekit.expr.entries import merged

ROWS = 3000
RNG = np.random.default_rng(0)
GROUP, OTHER, SIGN = RNG.integers(5, size=ROWS), RNG.integers(3, size=ROWS), RNG.choice([-1.0, 1.0], ROWS)
DUMMIES = 1.0 * RNG.integers(2, size=(ROWS, 5))
SPREAD = RNG.normal(size=ROWS)


@pytest.mark.parametrize(
    ("formula", "distinct"),
    [
        (lambda b: np.exp(b[GROUP]), 5),
        (lambda b: np.exp(SIGN * b[GROUP]), 10),
        (lambda b: np.sin(b[GROUP] * np.exp(b)[OTHER] + b[0]), 15),
        (lambda b: np.exp(SIGN * (DUMMIES @ b)), 64),
        (lambda b: np.exp(DUMMIES @ b)[::-1] * b[OTHER], 96),
        (lambda b: np.exp(b[GROUP] * SPREAD), ROWS),
        (lambda b: np.sin(np.cumsum(b[GROUP])), ROWS),
    ],
)
def test_merging_keeps_a_weighted_sum(formula, distinct):
    b, weights, at = Variable("b", (5,)), np.cos(np.arange(ROWS)) + 0.5, np.linspace(-0.7, 0.9, 5)
    terms, totals = merged(formula(b), weights)
    assert len(totals) == distinct
    assert Program([terms], [b]).first(at) @ totals == pytest.approx(formula(at) @ weights, rel=1e-11)
