"""A posterior from 1e8 rows on a local Dask cluster whose workers may use 1 GB each.

Run it on Linux with the `dask` extra and `distributed`, with the argument `censored` or `regression`.
"""

import argparse
import resource

import dask.array as da
from distributed import Client

import measurekit as mk

CHUNK = 2 * 10**6


def censored(rng, rows):
    waits = da.minimum(rng.exponential(0.5, rows, chunks=CHUNK), 1.0)
    post = mk.posterior(mk.Gamma(2, rate=1), lambda rate: mk.Exponential(rate=rate).censor(upper=1), waits)
    print("Rate (true: 2):", post.mean(), "±", post.std())


def regression(rng, rows):
    X = rng.uniform(-1, 1, size=(rows, 2), chunks=(CHUNK, 2))
    y = X[:, 0] - 2 * X[:, 1] + rng.normal(size=rows, chunks=CHUNK)
    prior = mk.Joint(v=mk.InverseGamma(2, scale=1), beta=lambda v: mk.Normal(0, var=100 * v).iid(2))
    post = mk.posterior(prior, lambda beta, v, X: mk.Normal(X @ beta, var=v), y, covariates={"X": X})
    print("Slopes (true: 1, -2):", post["beta"].mean(), "Variance (true: 1):", post["v"].mean())


def peak_memory():
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


if __name__ == "__main__":
    problems = {"censored": censored, "regression": regression}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=problems)
    parser.add_argument("--rows", type=float, default=1e8)
    arguments = parser.parse_args()
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB"}
    with Client(host="127.0.0.1", dashboard_address=None, **workers) as client:
        problems[arguments.problem](da.random.default_rng(0), int(arguments.rows))
        print("Peak MiB:", list(client.run(peak_memory).values()), "in the workers,", peak_memory(), "here")
