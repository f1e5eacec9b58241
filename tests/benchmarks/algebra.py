"""Sums, products and ratios beside OpenTURNS: `python -m tests.benchmarks.algebra`.

Each side builds the law and gives 1,000 cdf values between its 0.1% and 99.9% quantiles.
"""

import functools
import operator

import numpy as np
import openturns as ot

import measurekit as mk
from tests.benchmarks.timing import Row, best, print_table

AGREEMENT = 1e-5  # the peer is the less accurate side


def of_two(operation, first, second):
    return mk.Joint(x=first, y=second).map(lambda x, y: operation(x, y))


def sum_of(laws):
    return functools.reduce(operator.add, laws)


CASES = {
    "Normal + uniform": (
        lambda: mk.convolve(mk.Normal(0, 1), mk.Uniform(0, 1)),
        lambda: ot.Normal(0, 1) + ot.Uniform(0, 1),
    ),
    "Gamma + lognormal": (
        lambda: mk.convolve(mk.Gamma(2, rate=1), mk.LogNormal(0, 0.5)),
        lambda: ot.Gamma(2, 1) + ot.LogNormal(0, 0.5),
    ),
    "Normal × gamma": (
        lambda: of_two(operator.mul, mk.Normal(1, 1), mk.Gamma(3, rate=1)),
        lambda: ot.Normal(1, 1) * ot.Gamma(3, 1),
    ),
    "Gamma / uniform": (
        lambda: of_two(operator.truediv, mk.Gamma(3, rate=1), mk.Uniform(1, 2)),
        lambda: ot.Gamma(3, 1) / ot.Uniform(1, 2),
    ),
    "Ten uniforms": (
        lambda: mk.convolve(*[mk.Uniform(0, 1)] * 10),
        lambda: sum_of([ot.Uniform(0, 1)] * 10),
    ),
    "Ten lognormals": (
        lambda: mk.convolve(*[mk.LogNormal(0, 0.5)] * 10),
        lambda: sum_of([ot.LogNormal(0, 0.5)] * 10),
    ),
}


def row(work, ours, peer):
    x = np.linspace(*ours().interval(0.998), 1000)
    calls = lambda: ours().cdf(x), lambda: np.ravel(peer().computeCDF(x[:, None]))
    np.testing.assert_allclose(*[call() for call in calls], atol=AGREEMENT, rtol=0, err_msg=work)
    own_time, peer_time = best(*calls, slow=1.0)
    return Row(f"{work}: build and 1,000 `cdf` values", own_time, "OpenTURNS", peer_time, 2)


if __name__ == "__main__":
    ot.Log.Show(ot.Log.NONE)
    print_table(row(work, *sides) for work, sides in CASES.items())
