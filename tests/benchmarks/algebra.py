"""Sums, products and ratios beside OpenTURNS: `python -m tests.benchmarks.algebra`.

Each side builds the law and gives 1,000 cdf values between its 0.1% and 99.9% quantiles.
For the rows beside SPPL, set `SPPL_PYTHON` to a Python 3.8 interpreter that has `sppl` installed.
"""

import functools
import json
import operator
import os
import subprocess

import numpy as np
import openturns as ot
from scipy import special, stats

import measurekit as mk
from tests.algebra import references
from tests.benchmarks.timing import Row, best, print_table

ACCURACY = 1e-10


def of_two(operation, first, second):
    return mk.Joint(x=first, y=second).map(lambda x, y: operation(x, y))


def sum_of(laws):
    return functools.reduce(operator.add, laws)


CASES = {
    "Normal + uniform": (
        lambda: mk.convolve(mk.Normal(0, 1), mk.Uniform(0, 1)),
        lambda: ot.Normal(0, 1) + ot.Uniform(0, 1),
        references.averaged(lambda x, y: special.ndtr(x - y), stats.uniform()),
    ),
    "Gamma + lognormal": (
        lambda: mk.convolve(mk.Gamma(2, rate=1), mk.LogNormal(0, 0.5)),
        lambda: ot.Gamma(2, 1) + ot.LogNormal(0, 0.5),
        references.averaged(lambda x, y: stats.gamma.cdf(x - y, 2), stats.lognorm(0.5)),
    ),
    "Normal × gamma": (
        lambda: of_two(operator.mul, mk.Normal(1, 1), mk.Gamma(3, rate=1)),
        lambda: ot.Normal(1, 1) * ot.Gamma(3, 1),
        references.averaged(lambda x, y: special.ndtr(x / y - 1), stats.gamma(3)),
    ),
    "Gamma / uniform": (
        lambda: of_two(operator.truediv, mk.Gamma(3, rate=1), mk.Uniform(1, 2)),
        lambda: ot.Gamma(3, 1) / ot.Uniform(1, 2),
        references.averaged(lambda x, y: special.gammainc(3, x * y), stats.uniform(1, 1)),
    ),
    "Ten uniforms": (
        lambda: mk.convolve(*[mk.Uniform(0, 1)] * 10),
        lambda: sum_of([ot.Uniform(0, 1)] * 10),
        references.uniforms(10),
    ),
    "Ten lognormals": (
        lambda: mk.convolve(*[mk.LogNormal(0, 0.5)] * 10),
        lambda: sum_of([ot.LogNormal(0, 0.5)] * 10),
        references.lognormals(10, 0.5),
    ),
}


def indian_gpa():
    def grade(country):
        top = 4 if country == "usa" else 10
        return 0.01 * mk.Dirac(top) + 0.99 * mk.Uniform(0, top)

    return mk.posterior(mk.Discrete({"usa": 0.5, "india": 0.5}), grade, [3.0]).pdf("usa")


def cubic():
    def event(x):
        z = -(x**3) + x**2 + 6 * x
        return (z >= 0) & (z <= 2)

    return mk.Normal(0, 2).given(event).cdf(1)


SPPL_CASES = {
    "Indian GPA: build, observe a grade, ask the country": (indian_gpa, 3),
    "A normal given 0 ≤ cubic ≤ 2: build, condition, one `cdf` value": (cubic, 10),
}


def compared(work, ours, peer, reference):
    """The row, and each side's largest absolute error on every 27th point."""
    x = np.linspace(*ours().interval(0.998), 1000)
    calls = lambda: ours().cdf(x), lambda: np.ravel(peer().computeCDF(x[:, None]))
    wanted = reference(x[::27])
    own, other = (call()[::27] for call in calls)
    np.testing.assert_allclose(own, wanted, rtol=ACCURACY, err_msg=work)
    own_time, peer_time = best(*calls, slow=1.0)
    row = Row(f"{work}: build and 1,000 `cdf` values", own_time, "OpenTURNS", peer_time, 2)
    return row, [np.abs(each - wanted).max() for each in (own, other)]


def sppl_row(python, work, ours, goal):
    command = [python, "-m", "tests.benchmarks.sppl_side", ours.__name__]
    value, peer_time = json.loads(subprocess.check_output(command))
    np.testing.assert_allclose(ours(), value, rtol=ACCURACY, err_msg=work)
    return Row(work, *best(ours), "SPPL", peer_time, goal)


def main():
    ot.Log.Show(ot.Log.NONE)
    results = {work: compared(work, *sides) for work, sides in CASES.items()}
    rows = [row for row, _ in results.values()]
    if python := os.environ.get("SPPL_PYTHON"):
        rows += [sppl_row(python, work, *case) for work, case in SPPL_CASES.items()]
    print_table(rows)
    print("\n| Largest absolute error | measurekit | OpenTURNS |\n|---|---|---|")
    for work, (_, (own, other)) in results.items():
        print(f"| {work} | {own:.0e} | {other:.0e} |")
    if not python:
        print("\nSPPL's rows are skipped: set SPPL_PYTHON to a Python 3.8 that has sppl.")


if __name__ == "__main__":
    main()
