"""Three Bayes updates on the log weekly wages and schooling of men in the 1980 US census.

    python examples/census_wages.py [FILE]

FILE is a UTF-8 table, gzipped or not, with the columns logwage and educ, such as the
extract of Angrist and Krueger (1991). Without it the wages are simulated.
"""

import contextlib
import csv
import fileinput
import math
import sys

import numpy as np

import measurekit as mk

COLUMNS = ("logwage", "educ")
# Yearly incomes of 10,005, 20,005, ... dollars, as log weekly wages.
HEAPS = np.log((10_000 * np.arange(1, 21) + 5) / 52)
ATOL = 1e-6  # the census extract has six decimals


def header_of(lines):
    """The number of the first line that names the columns, with its separator and its names."""
    for number, line in enumerate(lines, 1):
        for separator in ",;\t|":
            names = [name.strip(' "\r\n') for name in line.lower().split(separator)]
            if all(names.count(name) == 1 for name in COLUMNS):
                return number, separator, names
    raise ValueError(f"no line names the columns {' and '.join(COLUMNS)} once each")


def read(path):
    with fileinput.input(path, openhook=fileinput.hook_compressed, encoding="utf-8-sig") as file:
        lines = list(file)
    start, separator, names = header_of(lines)
    table = enumerate(csv.reader(lines[start:], delimiter=separator), start + 1)
    body = [(line, row) for line, row in table if "".join(row).strip()]
    if not body:
        raise ValueError("there are no rows under the header")
    for line, row in body:
        if len(row) != len(names):
            raise ValueError(
                f"line {line} is {separator.join(row)!r:.80}, but needs {len(names)} cells, as in the header"
            )
    places = {name: names.index(name) for name in COLUMNS}
    return [np.array([number(row[i], name, line) for line, row in body]) for name, i in places.items()]


def number(cell, column, line):
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(cell.replace(",", "."))):
            return value
    raise ValueError(
        f"line {line} has {cell!r:.40} for {column}. Write a number such as -5.95, or drop the row"
    )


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
    if np.all(logwage == logwage.round(5)):
        print("  The wages need six decimals to tell the heaps from their neighbours, and have fewer.")
        return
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
            logwage, educ = read(arguments[0])
        except UnicodeError:
            sys.exit(f"Cannot read {arguments[0]}: it is not UTF-8 text. Save it as CSV in UTF-8.")
        except (OSError, EOFError, ValueError, csv.Error) as error:
            sys.exit(f"Cannot read {arguments[0]}: {error}.")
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
