"""Three Bayes updates on the log weekly wages and schooling of men in the 1980 US census.

    python examples/census_wages.py [FILE]

FILE is a table with the columns logwage and educ, such as the extract of Angrist and Krueger (1991).
Without it the wages are simulated.
"""

import gzip
import re
import sys
from pathlib import Path

import numpy as np

import measurekit as mk

COLUMNS = ("logwage", "educ")
# Yearly incomes of 10,005, 20,005, ... dollars, as log weekly wages.
HEAPS = np.log((10_000 * np.arange(1, 21) + 5) / 52)
ATOL = 1e-6  # the census extract has six decimals


def read(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        lines = [line for line in file.read().lower().splitlines() if line.strip(',;|\t" ')]
    for start, header in enumerate(lines):
        separator = max(",;\t|", key=header.count)
        names = [name.strip(' "') for name in header.split(separator)]
        if set(COLUMNS) <= set(names):
            rows = lines[start + 1 :]
            break
    else:
        raise ValueError(f"no row names the columns {' and '.join(COLUMNS)}")
    if not rows:
        raise ValueError("there are no rows under the header")
    if separator != ",":
        rows = [re.sub(r"(?<=\d),(?=\d)", ".", row) for row in rows]
    table = np.loadtxt([header, *rows], str, delimiter=separator, quotechar='"', comments=None)[1:]
    return [numbers(table[:, names.index(name)].tolist(), name) for name in COLUMNS]


def numbers(cells, column):
    try:
        return np.array([float(cell) for cell in cells])
    except ValueError as error:
        raise ValueError(f"the column {column} holds more than numbers ({error})") from None


def simulate(n=329_509):
    rng = np.random.default_rng(1980)
    logwage = rng.normal(5.9, 0.68, n)
    heaped = rng.random(n) < 0.085
    logwage[heaped] = HEAPS[np.argmin(np.abs(logwage[heaped, None] - HEAPS), axis=1)]
    return logwage.round(6), np.where(rng.random(n) < 0.0018, 0, rng.integers(8, 21, n))


def no_schooling(educ):
    print("\nDiscrete data, continuous parameter: the share with no schooling")
    post = mk.posterior(mk.Uniform(0, 1), lambda p: mk.Bernoulli(p), educ == 0)
    print(f"  {np.sum(educ == 0):,} of {len(educ):,} men. A flat prior gives {post.closed_form},")
    print(f"  with mode {post.mode():.4%} and mean {post.mean():.4%}.")


def two_models(logwage):
    print("\nContinuous data, discrete parameter: exponential, or density a / (1 + a x)^2?")
    laws = {"exponential": lambda a: mk.Exponential(rate=a), "pareto": lambda a: mk.Lomax(1, scale=1 / a)}
    fixed = {"exponential": 0.1695, "pareto": 3.0634}
    post = mk.posterior(mk.Counting(list(laws)), lambda name: laws[name](fixed[name]), logwage)
    odds = post.logpdf("exponential") - post.logpdf("pareto")
    print(f"  With a fixed at 0.1695 and 3.0634, the log odds for the exponential are {odds:,.0f}.")
    fitted = [mk.posterior(mk.Exponential(rate=1), law, logwage) for law in laws.values()]
    print(f"  With a fitted in each model they are {mk.log_bayes_factor(*fitted):,.0f}.")
    print("  Odds like these say that the set of models is too narrow.")


def heaps(logwage):
    def model(q, a):
        return mk.Discrete(HEAPS, q[:20]) + q[20] * mk.Exponential(rate=a)

    print("\nHeaped wages: an atom at each round income, and an exponential for the rest")
    prior = mk.Joint(q=mk.Dirichlet(np.ones(21)), a=mk.Exponential(rate=1))
    post = mk.posterior(prior, model, logwage, atol=ATOL)
    counts, shares = post["q"].closed_form.params["alpha"] - 1, post["q"].mean()
    print(f"  The posterior is a Dirichlet times a gamma ({post.method}).")
    print("    income      men   posterior mean share")
    for i in np.flatnonzero(counts[:20]):
        print(f"  {10_000 * (i + 1) + 5:>8,} {counts[i]:>8,.0f}   {shares[i]:.4%}")
    print(f"  {'the rest':>8} {counts[20]:>8,.0f}   {shares[20]:.4%}")
    low, high = post["a"].interval(0.95)
    print(
        f"  The rate a has mean {post['a'].mean():.5f}, and lies in ({low:.5f}, {high:.5f}) with "
        "probability 0.95."
    )


def main(arguments):
    if arguments:
        try:
            logwage, educ = read(Path(arguments[0]))
        except (OSError, ValueError) as error:
            sys.exit(f"Cannot read {arguments[0]}: {error}")
        if not np.isfinite([logwage, educ]).all():
            sys.exit(f"Cannot use {arguments[0]}: some values are missing or infinite.")
        print(f"{len(educ):,} men, read from the file.")
    else:
        logwage, educ = simulate()
        print(f"{len(educ):,} SIMULATED men. Give the path of the census extract to use real wages.")
    no_schooling(educ)
    print(
        f"\nThe models below are for log wages of 0 or more, which leaves out {np.sum(logwage < 0):,} rows."
    )
    two_models(logwage[logwage >= 0])
    heaps(logwage[logwage >= 0])


if __name__ == "__main__":
    main(sys.argv[1:])
