"""A year's loss to an insurance layer: its quantile and tail mean, beside a simulation.

Each claim is Pareto. The layer pays what exceeds a deductible, up to a limit, so one payment has an atom at
0, an atom at the limit and a density between. The year's total has an atom at every multiple of the limit.
"""

import numpy as np

import measurekit as mk

CLAIMS_A_YEAR, DEDUCTIBLE, LIMIT, LEVEL, YEARS = 20, 400, 1000, 0.99, 200_000


def payment(claim):
    return np.clip(claim - DEDUCTIBLE, 0, LIMIT)


def simulated(rng):
    counts = rng.poisson(CLAIMS_A_YEAR, YEARS)
    claims = 100 * (1 + rng.pareto(1.5, counts.sum()))
    return np.bincount(np.repeat(np.arange(YEARS), counts), payment(claims), YEARS)


def main():
    layer = mk.Pareto(1.5, scale=100).map(payment)
    total = mk.compound(mk.Poisson(CLAIMS_A_YEAR), layer)
    quantile, years = total.quantile(LEVEL), simulated(np.random.default_rng(0))
    print(f"One payment has atoms at {layer.atoms.points} with masses {layer.atoms.masses.round(4)}.")
    print(f"The {LEVEL:.0%} quantile of the year's loss is {quantile:.2f}.")
    rows = [
        ("No loss", total.pdf(0), years == 0),
        ("Exactly one limit", total.pdf(LIMIT), years == LIMIT),
        ("Mean", total.mean(), years),
        ("Above the quantile", total.sf(quantile), years > quantile),
        ("Tail mean", total.tail_mean(LEVEL), quantile + np.maximum(years - quantile, 0) / (1 - LEVEL)),
    ]
    for name, computed, draws in rows:
        error = draws.std() / YEARS**0.5
        print(f"{name:20} {computed:10.6g}   simulated {draws.mean():10.6g} ± {error:.2g}")
        assert abs(computed - draws.mean()) < 5 * error


if __name__ == "__main__":
    main()
