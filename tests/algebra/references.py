"""Distribution functions of sums and products, by routes that the library does not take."""

import math
from fractions import Fraction

import numpy as np
from scipy import integrate, special, stats


def averaged(cdf, law):
    """The mean of `cdf(x, y)` over y from a SciPy law, as a function of x."""
    edges = np.r_[law.ppf([0, 1e-6, 0.01, 0.1, 0.5]), law.isf([0.1, 0.01, 1e-6, 0])]

    def at(x):
        parts = integrate.tanhsinh(lambda y: cdf(x, y) * law.pdf(y), *_cut(edges, x), minlevel=5, atol=1e-17)
        return parts.integral.sum()

    return np.vectorize(at)


def _cut(edges, x):
    """Also at x, where the integrand of a sum of positive terms has a kink."""
    edges = np.unique(np.append(edges, np.clip(x, edges[0], edges[-1])))
    return edges[:-1], edges[1:]


def uniforms(count):
    """Irwin and Hall's formula, in exact arithmetic."""

    def at(x):
        terms = [(-1) ** k * math.comb(count, k) * (Fraction(x) - k) ** count for k in range(int(x) + 1)]
        return float(sum(terms) / math.factorial(count))

    return np.vectorize(at)


def lognormals(count, sigma):
    """By trapezoid rules, which converge fast as the density is smooth at 0."""

    def cdf(x):
        step = 0.005
        y = np.arange(0, np.max(x), step)
        one = rest = stats.lognorm(sigma).pdf(y) * step
        for _ in range(count - 2):
            rest = np.convolve(rest, one)[: y.size]
        return special.ndtr(np.log(np.maximum(x[:, None] - y, 1e-300)) / sigma) @ rest

    return cdf
