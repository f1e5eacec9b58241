"""Integrals over several variables whose values are known in closed form."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from measurekit.expr import Variable
from measurekit.expr.structure import take

x, y, z = Variable("x"), Variable("y"), Variable("z")
a, b, c = (Variable(name, lo=0.0) for name in "abc")
p, q, r = (Variable(name, lo=0.0, hi=1.0) for name in "pqr")
n = Variable("n", lo=0, integer=True)
k = Variable("k", lo=0, hi=3, integer=True)
index = Variable("index", lo=0, hi=99_999, integer=True)

LOG_TAU = math.log(math.tau)
TABLE = np.random.default_rng(0).normal(0, 30, 100_000)
COUNTS = np.random.default_rng(2).negative_binomial(3, 0.3, 50) * 1.0
ROWS = np.random.default_rng(1).normal(3, 2, 30)


class Case(NamedTuple):
    log_density: object
    variables: list
    constraints: list
    log_total: float


def normal(value, mean=0.0, sd=1.0):
    return -(((value - mean) / sd) ** 2) / 2 - np.log(sd) - LOG_TAU / 2


def gamma(value, shape, rate=1.0):
    return (shape - 1) * np.log(value) - rate * value + shape * np.log(rate) - special.gammaln(shape)


def beta(value, first, second):
    return (first - 1) * np.log(value) + (second - 1) * np.log1p(-value) - special.betaln(first, second)


def cauchy(value):
    return -np.log1p(value**2) - math.log(math.pi)


def _laplace_rows():
    """The integral over x of exp(-sum|row - x|), which is exponential between neighbouring rows."""
    rows = np.sort(ROWS)
    heights = np.exp(-np.abs(rows[:, None] - rows).sum(axis=1))
    slopes = len(rows) - 2.0 * np.arange(1, len(rows))
    inner = heights[:-1] * np.diff(rows) * special.exprel(slopes * np.diff(rows))
    return math.log(inner.sum() + (heights[0] + heights[-1]) / len(rows))


def _labels(first, second):
    return normal(first, -3, 0.1) + normal(second, 4, 0.2)


with np.errstate(all="ignore"):
    FINITE = {
        "normal and gamma": Case(gamma(a, 5, 2) + normal(x, 1, a**-0.5), [x, a], [], 0),
        "funnel": Case(gamma(a, 0.6) + normal(x, 0, a**-0.5), [x, a], [], 0),
        "narrow and far": Case(normal(x, 1e4, 1e-4) + gamma(a, 1e4, 1e-3) - 1e6, [x, a], [], -1e6),
        "narrow and positive": Case(normal(a, 1e4, 1e-4) + normal(p, 0.3, 1e-6), [a, p], [], 0),
        "ridge": Case(normal(x, 50, 100) + normal(y, 3 * x, 1e-3), [x, y], [], 0),
        "banana": Case(normal(x) + normal(y, x**2, 0.01), [x, y], [], 0),
        "heavy tails": Case(cauchy(x) + cauchy(y - 5), [x, y], [], 0),
        "very heavy tail": Case(math.log(0.05) - 1.05 * np.log1p(a) + normal(x), [a, x], [], 0),
        "poles": Case(beta(p, 0.5, 0.5) + gamma(a, 0.01), [p, a], [], 0),
        "interior pole": Case(gamma(np.abs(x - y), 0.5) + normal(x), [x, y], [], math.log(2)),
        "kink": Case(-np.abs(x - y) + normal(y, 2), [x, y], [], math.log(2)),
        "many kinks": Case(-np.sum(np.abs(ROWS - x)) + normal(y, x), [x, y], [], _laplace_rows()),
        "two labels": Case(np.logaddexp(_labels(x, y), _labels(y, x)), [x, y], [], math.log(2)),
        "triangle": Case(0.0, [p, q], [p + q < 1], math.log(0.5)),
        "Dirichlet": Case(-0.5 * (np.log(p) + np.log(q) + np.log(1 - p - q)), [p, q], [p + q < 1], LOG_TAU),
        "half plane": Case(normal(x) + normal(y), [x, y], [x - y <= 1.2], special.log_ndtr(1.2 / 2**0.5)),
        "far half plane": Case(normal(x) + normal(y), [x, y], [x - y > 50], special.log_ndtr(-50 / 2**0.5)),
        "hyperbola": Case(-a - b, [a, b], [a * b > 2], math.log(8**0.5 * special.k1(8**0.5))),
        "disc": Case(0.0, [x, y], [(x - 30) ** 2 + y**2 < 1], math.log(math.pi)),
        "union": Case(0.0, [p, q], [(p < 0.2) | ~(q < 0.7)], math.log(0.44)),
        "diamond": Case(0.0, [x, y], [np.abs(x) + np.abs(y) < 1], math.log(2)),
        "unsolved edge": Case(0.0, [p, q], [p * np.exp(p) < q * np.exp(q)], math.log(0.5)),
        "vast cell": Case(normal(x) + gamma(a, 3), [x, a], [1e-200 * a < x], math.log(0.5)),
        "empty": Case(0.0, [p, q], [p + q > 3], -math.inf),
        "three smooth": Case(gamma(a, 40) + beta(p, 30, 70) + normal(x, a * p, a**-0.5), [x, a, p], [], 0),
        "three ordered": Case(-a - b - c, [a, b, c], [a < b, b < c], -math.log(6)),
        "ball": Case(0.0, [x, y, z], [x**2 + y**2 + z**2 < 1], math.log(4 * math.pi / 3)),
        "three labels": Case(
            np.logaddexp(_labels(x, y) + beta(p, 30, 70), _labels(y, x) + beta(p, 70, 30)),
            [x, y, p], [], math.log(2),
        ),
        "Poisson index": Case(n * math.log(900) - special.gammaln(n + 1) + normal(x, n), [n, x], [], 900),
        "heavy index": Case(-2 * np.log(n + 1) + normal(x, 0, n + 1), [n, x], [], math.log(math.pi**2 / 6)),
        "two indices": Case(-n * (k + 1.0), [k, n], [], math.log(sum(-1 / np.expm1(-np.arange(1, 5))))),
        "table": Case(
            normal(take(TABLE, index), 100, 0.5) + normal(x, take(TABLE, index)),
            [index, x], [], special.logsumexp(normal(TABLE, 100, 0.5)),
        ),
        "table alone": Case(take(TABLE, index), [index], [], special.logsumexp(TABLE)),
        "one variable": Case(normal(x), [x], [x**2 > 1], math.log(2 * special.ndtr(-1))),
        "one index": Case(-n, [n], [n >= 2], -2 - math.log1p(-math.exp(-1))),
    }  # fmt: skip

    INFINITE = {
        "pole": (-np.log(a) - a + normal(x), [a, x], "as a → 0"),
        "inner pole": (-np.log1p(-p) + normal(x), [x, p], "as p → 1"),
        "flat direction": (normal(x + y, 2), [x, y], "as x → "),
        "slow tail": (-np.log1p(a) + normal(x), [x, a], "as a → ∞"),
        "low plateau": (np.logaddexp(normal(a, 5, 0.1), -500.0) + normal(x), [x, a], "as a → ∞"),
        "separated logit": (
            np.sum(special.log_expit(np.array([-1, -1, 1, 1]) * (x + y * np.array([-2, -1, 1, 2])))),
            [x, y], "→",
        ),
        "noisy plateau": (
            np.sum(special.gammaln(COUNTS + a) - special.gammaln(a) + a * np.log(p) + COUNTS * np.log1p(-p)),
            [a, p], "as a → ∞",
        ),
        "partly": (-a * np.log1p(b) - a, [a, b], "as b → ∞"),
        "harmonic": (-np.log(n + 1) + normal(x), [n, x], "as n → ∞"),
        "one row": (normal(x, 1, a) - np.log(a), [x, a], "→"),
        "three": (normal(x + y) + normal(z), [x, y, z], "→"),
    }  # fmt: skip
