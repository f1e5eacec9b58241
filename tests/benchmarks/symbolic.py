"""Symbolic densities beside `sympy.stats`: `python -m tests.benchmarks.symbolic`.

SymPy remembers its results, so every call gets symbols that no call has seen.
"""

import itertools

import numpy as np
import sympy as sp
from scipy import special
from sympy import stats

import measurekit as mk
from tests.benchmarks.timing import Row, best, print_table

CASES = {
    "X² of a normal": (
        lambda a, b, x: mk.Normal(a, b).map(np.square).pdf(x),
        lambda a, b, x: stats.density(stats.Normal("X", a, b) ** 2)(x),
    ),
    "exp X of a normal": (
        lambda a, b, x: mk.Normal(a, b).map(np.exp).pdf(x),
        lambda a, b, x: stats.density(sp.exp(stats.Normal("X", a, b)))(x),
    ),
    "the logit of a beta": (
        lambda a, b, x: mk.Beta(a, b).map(special.logit).pdf(x),
        lambda a, b, x: stats.density(sp.log((p := stats.Beta("X", a, b)) / (1 - p)))(x),
    ),
}
SERIALS = itertools.count()


def fresh():
    serial = next(SERIALS)
    return [sp.Symbol(f"{name}{serial}", positive=True) for name in "abx"]


def row(work, *sides):
    symbols = fresh()
    values = [float(side(*symbols).subs(zip(symbols, (1.5, 2.5, 0.7), strict=True))) for side in sides]
    np.testing.assert_allclose(*values, rtol=1e-12, err_msg=work)
    ours, peer = best(*[lambda side=side: side(*fresh()) for side in sides], budget=1.5)
    return Row(f"Symbolic density of {work}", ours, "`sympy.stats`", peer, 2)


if __name__ == "__main__":
    print_table(row(work, *sides) for work, sides in CASES.items())
