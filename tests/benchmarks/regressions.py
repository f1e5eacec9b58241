"""Posteriors beside NumPyro and PyMC: `python -m tests.benchmarks.regressions [hurdle tobit ...]`.

A warm row gives the time for 4,000 effective draws of the means, counted from their spread over seeds and
pooled over the parameters. A quadrature has no spread, and is credited with 4,000 for its whole run.
So is a run with `summary()`, since stratified draws help quantiles less than they help means.
"""

import argparse
import importlib.util
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.benchmarks import regression_problems as problems
from tests.benchmarks.timing import Row, best, fresh_process, print_table

WORK = {
    "gamma": ("Gamma rate, 1,000 rows", 5),
    "hurdle": ("Hurdle gamma, 300,000 rows", 50),
    "tobit": ("Tobit, 753 rows", 2),
    "logistic": ("Logistic, 3,000 rows", 3),
    "schools": ("Eight schools", 2),
}
COLD_GOAL = 5
EFFECTIVE = 4000


class Setting(NamedTuple):
    """Seeds are tried until there are `most_seeds`, or `least_seeds` and `seconds` have passed."""

    warm_up: int = 500
    draws: int = 4000
    least_seeds: int = 3
    most_seeds: int = 40
    seconds: float = 5.0


QUICK = Setting(warm_up=150, draws=200, least_seeds=2, most_seeds=2)


def flat(by_name):
    return np.concatenate([np.ravel(each) for each in by_name.values()])


def measurekit(name, data, setting):
    return lambda seed: flat(getattr(problems, name)(seed, **data).mean())


def density(name, data):
    import jax

    jax.config.update("jax_enable_x64", True)
    return getattr(problems, f"{name}_density")(**data)


def numpyro(name, data, setting):
    """The whole run under one `jit`."""
    import jax
    from numpyro import infer

    size, log_density, parameters = density(name, data)

    @jax.jit
    def run(key):
        kernel = infer.NUTS(potential_fn=lambda u: -log_density(u))
        chain = infer.MCMC(kernel, num_warmup=setting.warm_up, num_samples=setting.draws, progress_bar=False)
        chain.run(key, init_params=jax.numpy.zeros(size))
        return chain.get_samples()

    return lambda seed: parameters(np.asarray(run(jax.random.key(seed)))).mean(axis=0)


def pymc(name, data, setting):
    """Compiled once, and sampled by nutpie in two chains at once."""
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        parameters = getattr(problems, f"{name}_pymc")(pm, **data)
    compiled = nutpie.compile_pymc_model(model)
    options = {"tune": setting.warm_up, "draws": setting.draws // 2, "chains": 2, "progress_bar": False}

    def run(seed):
        draws = nutpie.sample(compiled, seed=seed + 1, **options).posterior.data_vars
        return parameters({key: np.concatenate(each.values) for key, each in draws.items()}).mean(axis=0)

    return run


PEERS = {"NumPyro": numpyro, "PyMC with nutpie": pymc}


def over_seeds(run, setting):
    """The means from each seed, and the best time. The first run pays for compiling, so it is never best."""
    means, times = [], []
    while (
        len(means) < setting.least_seeds
        or len(means) < setting.most_seeds
        and sum(times[1:]) < setting.seconds
    ):
        start = time.perf_counter()
        means.append(run(len(means)))
        times.append(time.perf_counter() - start)
    return np.array(means), min(times)


def effective_draws(means, sds):
    spread = np.mean((means.std(axis=0, ddof=1) / sds) ** 2)
    return 1 / spread if spread > 1e-12 else EFFECTIVE


def warm_rows(name, data, peers, setting):
    work, goal = WORK[name]
    solve = getattr(problems, name)
    sds = flat(solve(0, **data).std())
    means, seconds = over_seeds(measurekit(name, data, setting), setting)
    runs = EFFECTIVE / effective_draws(means, sds)
    (summarised,) = best(lambda: solve(0, **data).summary())
    for label, peer in peers.items():
        theirs, their_seconds = over_seeds(peer(name, data, setting), setting)
        gaps = np.abs(theirs.mean(axis=0) - means.mean(axis=0)) / sds
        assert gaps.max() < 0.03 + 8 / np.sqrt(setting.draws * len(theirs)), (name, label, gaps)
        draws = effective_draws(theirs, sds)
        label = f"{label} ({draws:,.0f} effective a run, {len(theirs)} seeds)"
        peer_cost = label, their_seconds * EFFECTIVE / draws, goal
        yield Row(f"{work}, means ({EFFECTIVE / runs:,.0f} effective a run)", seconds * runs, *peer_cost)
        yield Row(f"{work}, a whole run with `summary()`", summarised * max(runs, 1), *peer_cost)


def cold_rows(name, data, peers, setting):
    """One run each, from reading the data to the means."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "data.npz"), **data)
        scripts = [
            "import numpy as np\nfrom tests.benchmarks import regressions\n"
            f"regressions.{each.__name__}({name!r}, dict(np.load({str(path)!r})), regressions.{setting})(0)"
            for each in (measurekit, *peers.values())
        ]
        ours, *theirs = best(*map(fresh_process, scripts), slow=1.5)
    for label, seconds in zip(peers, theirs, strict=True):
        yield Row(f"{WORK[name][0]}, cold", ours, label, seconds, COLD_GOAL)


def rows(names, kinds, setting):
    peers = {label: peer for label, peer in PEERS.items() if importlib.util.find_spec(peer.__name__)}
    for name in names:
        data = getattr(problems, f"{name}_data")()
        for kind in kinds:
            yield from {"warm": warm_rows, "cold": cold_rows}[kind](name, data, peers, setting)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(WORK)}; all by default")
    parser.add_argument("--only", choices=["warm", "cold"])
    parser.add_argument("--quick", action="store_true", help="short chains, to check that it runs")
    given = parser.parse_args()
    if unknown := set(given.names) - set(WORK):
        parser.error(f"no such rows: {', '.join(sorted(unknown))}")
    kinds = [given.only] if given.only else ["warm", "cold"]
    print_table(rows(given.names or WORK, kinds, QUICK if given.quick else Setting()))
