"""Densities and the normal cdf beside jitted JAX: `python -m tests.benchmarks.jitted`.

JAX's compilation is left out, and its points are on its device already. The goal is only to come near.
"""

import jax
import numpy as np
from jax.scipy import stats

import measurekit as mk
from tests.benchmarks.timing import Row, best, print_table

CASES = {
    "Normal logpdf": (lambda: mk.Normal(1.0, 2.0), lambda x: stats.norm.logpdf(x, 1.0, 2.0)),
    "Normal cdf": (lambda: mk.Normal(1.0, 2.0), lambda x: stats.norm.cdf(x, 1.0, 2.0)),
    "Gamma logpdf": (lambda: mk.Gamma(2.7, rate=1.0), lambda x: stats.gamma.logpdf(x, 2.7)),
    "Gamma cdf": (lambda: mk.Gamma(2.7, rate=1.0), lambda x: stats.gamma.cdf(x, 2.7)),
    "Beta logpdf": (lambda: mk.Beta(2.3, 4.1), lambda x: stats.beta.logpdf(x, 2.3, 4.1)),
    "Poisson logpdf": (lambda: mk.Poisson(7.5), lambda x: stats.poisson.logpmf(x, 7.5)),
}


def row(work, build, peer):
    x, method, compiled = build().sample(1_000_000, rng=1), work.split()[-1], jax.jit(peer)
    placed = jax.device_put(x)
    calls = lambda: getattr(build(), method)(x), lambda: compiled(placed).block_until_ready()
    np.testing.assert_allclose(*[call() for call in calls], rtol=1e-9, atol=1e-12, err_msg=work)
    ours, theirs = best(*calls)
    return Row(f"{work}, a million points", ours, "JAX", theirs, None)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    print_table(row(work, *sides) for work, sides in CASES.items())
