"""The import, and the posteriors that no peer can solve: `python -m tests.benchmarks.posteriors`."""

import tracemalloc

import numpy as np

import measurekit as mk
from tests.benchmarks.timing import Row, best, fresh_process, print_table

HEAPS = np.log((10_000 * np.arange(1, 21) + 5) / 52)
CENSUS_ROWS = 329_314


def census_like(n):
    """Six decimals, 8.5% on heaps and about one distinct value in twelve, as in the census."""
    rng = np.random.default_rng(0)
    spread = rng.choice(rng.normal(5.9, 0.68, n // 12), n)
    return np.where(rng.random(n) < 0.085, rng.choice(HEAPS[:7], n), spread).round(6)


def heaped(data):
    prior = mk.Joint(q=mk.Dirichlet(np.ones(21)), a=mk.Exponential(rate=1))
    post = mk.posterior(
        prior, lambda q, a: mk.Discrete(HEAPS, q[:20]) + q[20] * mk.Exponential(rate=a), data, atol=1e-6
    )
    return post["a"].mean()


def wages_above_two(n):
    return 2 + np.random.default_rng(0).exponential(1.5, n)


def minimum_wage(data):
    prior = mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Exponential(rate=1))
    post = mk.posterior(prior, lambda w, a: 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w), data)
    return post["w"].atoms.masses


def against_a_sort():
    """There is no peer, so the baseline is one sort: a ratio of 0.2 is within five times its time."""
    for name, solve, make, n, goal in [
        ("Heaped wages", heaped, census_like, CENSUS_ROWS, 0.2),
        ("Minimum wage", minimum_wage, wages_above_two, 1_000_000, 0.1),
    ]:
        for data in (make(n), make(10 * n)):
            solve(data)  # so that the memory of the modules that load at first use is not counted
            tracemalloc.start()
            solve(data)
            peak = tracemalloc.get_traced_memory()[1] / data.nbytes
            tracemalloc.stop()
            ours, sort = best(lambda: solve(data), lambda: np.sort(data), budget=1)  # noqa: B023
            yield Row(
                f"{name}, {len(data):,} rows (memory {peak:.1f}× the data)", ours, "`np.sort`", sort, goal
            )


def rows():
    ours, peer = best(fresh_process("import measurekit"), fresh_process("import scipy.stats"), least=7)
    yield Row("`import measurekit`", ours, "`import scipy.stats`", peer, 2)
    (first,) = best(fresh_process("import measurekit; measurekit.Normal(0, 1).cdf(0)"), least=7)
    yield Row("`import measurekit` and a first query", first, "`import scipy.stats`", peer, 1)
    yield from against_a_sort()


if __name__ == "__main__":
    print_table(rows())
