"""Every family beside SciPy: `python -m tests.benchmarks.families [NAME ...]`.

Each timed call builds its law. The peer is the quicker of SciPy's frozen and newer classes, row by row.
With no name it prints the ratios alone, a family a line.
"""

import itertools
import sys

import numpy as np
from scipy import special, stats

import measurekit as mk
from tests.benchmarks.timing import Row, best, print_table, times

N = 1_000_000
P5 = np.array([0.1, 0.2, 0.3, 0.25, 0.15])
COV = np.array([[2.0, 0.3, 0.1], [0.3, 1.0, -0.2], [0.1, -0.2, 1.5]])
ALPHA, SHARES = np.array([1.5, 2.5, 4.0]), np.array([0.2, 0.3, 0.5])

NATIVE = {
    "Normal": lambda: stats.Normal(mu=1.0, sigma=2.0),
    "Uniform": lambda: stats.Uniform(a=1.0, b=3.0),
    "Binomial": lambda: stats.Binomial(n=40, p=0.3),
}

# Ours, and SciPy's family with its shapes, location and scale.
SCALAR = {
    "Normal": (lambda: mk.Normal(1.0, 2.0), stats.norm, (), 1.0, 2.0),
    "LogNormal": (lambda: mk.LogNormal(0.0, 0.7), stats.lognorm, (0.7,), 0, 1),
    "StudentT": (lambda: mk.StudentT(4.5), stats.t, (4.5,), 0, 1),
    "Cauchy": (lambda: mk.Cauchy(1.0, 2.0), stats.cauchy, (), 1.0, 2.0),
    "Laplace": (lambda: mk.Laplace(1.0, 2.0), stats.laplace, (), 1.0, 2.0),
    "Logistic": (lambda: mk.Logistic(1.0, 2.0), stats.logistic, (), 1.0, 2.0),
    "Gumbel": (lambda: mk.Gumbel(1.0, 2.0), stats.gumbel_r, (), 1.0, 2.0),
    "HalfNormal": (lambda: mk.HalfNormal(2.0), stats.halfnorm, (), 0, 2.0),
    "HalfCauchy": (lambda: mk.HalfCauchy(2.0), stats.halfcauchy, (), 0, 2.0),
    "LogitNormal": (lambda: mk.LogitNormal(0.3, 1.2), stats.johnsonsb, (-0.3 / 1.2, 1 / 1.2), 0, 1),
    "Exponential": (lambda: mk.Exponential(scale=2.0), stats.expon, (), 0, 2.0),
    "Gamma": (lambda: mk.Gamma(2.7, rate=1.0), stats.gamma, (2.7,), 0, 1),
    "InverseGamma": (lambda: mk.InverseGamma(3.3, scale=1.0), stats.invgamma, (3.3,), 0, 1),
    "ChiSquared": (lambda: mk.ChiSquared(5.0), stats.chi2, (5.0,), 0, 1),
    "ScaledInverseChiSquared": (lambda: mk.ScaledInverseChiSquared(7.0, 2.0), stats.invgamma, (3.5,), 0, 7.0),
    "F": (lambda: mk.F(5.0, 11.0), stats.f, (5.0, 11.0), 0, 1),
    "Weibull": (lambda: mk.Weibull(1.7, scale=1.0), stats.weibull_min, (1.7,), 0, 1),
    "InverseGaussian": (lambda: mk.InverseGaussian(1.4, 1.0), stats.invgauss, (1.4,), 0, 1),
    "Pareto": (lambda: mk.Pareto(2.6, scale=1.0), stats.pareto, (2.6,), 0, 1),
    "Lomax": (lambda: mk.Lomax(2.6, scale=1.0), stats.lomax, (2.6,), 0, 1),
    "GeneralizedPareto": (lambda: mk.GeneralizedPareto(0.2), stats.genpareto, (0.2,), 0, 1),
    "GeneralizedExtremeValue": (lambda: mk.GeneralizedExtremeValue(0.2), stats.genextreme, (-0.2,), 0, 1),
    "Uniform": (lambda: mk.Uniform(1.0, 3.0), stats.uniform, (), 1.0, 2.0),
    "Triangular": (lambda: mk.Triangular(0.0, 0.3, 1.0), stats.triang, (0.3,), 0, 1),
    "Beta": (lambda: mk.Beta(2.3, 4.1), stats.beta, (2.3, 4.1), 0, 1),
    "BetaPrime": (lambda: mk.BetaPrime(2.3, 4.1), stats.betaprime, (2.3, 4.1), 0, 1),
    "Bernoulli": (lambda: mk.Bernoulli(0.3), stats.bernoulli, (0.3,), 0, 1),
    "Binomial": (lambda: mk.Binomial(40, 0.3), stats.binom, (40, 0.3), 0, 1),
    "BetaBinomial": (lambda: mk.BetaBinomial(40, 2.3, 4.1), stats.betabinom, (40, 2.3, 4.1), 0, 1),
    "Poisson": (lambda: mk.Poisson(7.5), stats.poisson, (7.5,), 0, 1),
    "Geometric": (lambda: mk.Geometric(0.3), stats.geom, (0.3,), -1, 1),
    "NegativeBinomial": (lambda: mk.NegativeBinomial(4, 0.3), stats.nbinom, (4, 0.3), 0, 1),
    "Hypergeometric": (lambda: mk.Hypergeometric(30, 50, 20), stats.hypergeom, (80, 30, 20), 0, 1),
    "DiscreteUniform": (lambda: mk.DiscreteUniform(1, 20), stats.randint, (1, 21), 0, 1),
}

# Where SciPy's cdf and quantile are elementary, or one call of the normal's, the goal for them is 1.2.
NORMAL_TYPE = {
    *["Normal", "LogNormal", "LogitNormal", "HalfNormal", "Cauchy", "HalfCauchy", "Laplace", "Logistic"],
    *["Gumbel", "Exponential", "Weibull", "Pareto", "Lomax", "GeneralizedPareto", "GeneralizedExtremeValue"],
    *["Uniform", "Triangular", "Geometric", "DiscreteUniform"],
}

# SciPy loops in Python over the points of these, so it gets a hundredth of them and its time is scaled up.
LOOPED = {"BetaBinomial", "Hypergeometric"}

VECTOR = {
    "Dirichlet": (lambda: mk.Dirichlet(ALPHA), lambda: stats.dirichlet(ALPHA)),
    "Multinomial": (lambda: mk.Multinomial(12, SHARES), lambda: stats.multinomial(12, SHARES)),
    "DirichletMultinomial": (
        lambda: mk.DirichletMultinomial(12, ALPHA),
        lambda: stats.dirichlet_multinomial(ALPHA, 12),
    ),
    "MultivariateNormal": (
        lambda: mk.MultivariateNormal(ALPHA, COV),
        lambda: stats.multivariate_normal(ALPHA, COV),
    ),
    "MultivariateT": (lambda: mk.MultivariateT(5, ALPHA, COV), lambda: stats.multivariate_t(ALPHA, COV, 5)),
    "Wishart": (lambda: mk.Wishart(6, COV), lambda: stats.wishart(6, COV)),
    "InverseWishart": (lambda: mk.InverseWishart(6, COV), lambda: stats.invwishart(6, COV)),
}


def peers_of(name):
    """For each of SciPy's interfaces, its builder and its names for our four methods."""
    _, family, shapes, loc, scale = SCALAR[name]
    discrete = isinstance(family, stats.rv_discrete)
    density = "logpmf" if discrete else "logpdf"
    placing = {"loc": loc} if discrete else {"loc": loc, "scale": scale}
    peers = [(lambda: family(*shapes, **placing), (density, "cdf", "ppf", "rvs"))]
    if name in NATIVE:
        return [*peers, (NATIVE[name], (density, "cdf", "icdf", "sample"))]
    if name in LOOPED or discrete and loc:
        return peers
    made = stats.make_distribution(family)
    given = dict(zip((family.shapes or "").replace(",", " ").split(), shapes, strict=True))

    def newer():
        return made(**given) if (loc, scale) == (0, 1) else made(**given) * scale + loc

    return [*peers, (newer, (density, "cdf", "icdf", "sample"))]


def compared(work, ours, peers, goal, scale=1, check=True):
    if check:
        want = peers[0]()
        np.testing.assert_allclose(np.ravel(ours())[: np.size(want)], np.ravel(want), rtol=1e-7, atol=1e-12)
    mine, *theirs = best(ours, *peers, budget=0.1, least=3, slow=0.4)
    return Row(work, mine, "SciPy", scale * min(theirs), goal)


def scalar_rows(name):
    build, peers = SCALAR[name][0], peers_of(name)
    x, p = build().sample(N, rng=1), np.random.default_rng(2).random(N)
    discrete, plain = x.dtype.kind == "i", name in NORMAL_TYPE
    for place, (method, points, goal) in enumerate(
        [("logpdf", x, 3), ("cdf", x, 1.2 if plain else 3), ("quantile", p, 1.2 if plain else 20)]
    ):
        scale = 100 if name in LOOPED and place else 1
        yield compared(
            f"{name} {method}",
            lambda method=method, points=points: getattr(build(), method)(points),
            [
                lambda peer=peer, place=place, part=points[: N // scale]: getattr(peer[0](), peer[1][place])(
                    part
                )
                for peer in peers
            ],
            goal,
            scale,
        )
    samplers = [lambda peer=peer: draw_from(peer) for peer in peers]
    yield compared(
        f"{name} sample", lambda: build().sample(N, rng=0), samplers, 3 if discrete else 1, check=False
    )
    one = x[0].item()
    calls = [lambda peer=peer: getattr(peer[0](), peer[1][0])(one) for peer in peers]
    yield compared(f"{name} once", lambda: build().logpdf(one), calls, 2)


def draw_from(peer):
    rng = np.random.default_rng(0)
    return peer[0]().rvs(size=N, random_state=rng) if peer[1][3] == "rvs" else peer[0]().sample(N, rng=rng)


def vector_rows(name):
    build, peer = VECTOR[name]
    count = N // 100 if "Wishart" in name else N
    x = build().sample(count, rng=1)
    method = "logpmf" if "Multinomial" in name else "logpdf"
    # SciPy wants the points along the last axis for these.
    theirs = np.moveaxis(x, 0, -1) if "Wishart" in name or name == "Dirichlet" else x
    yield compared(f"{name} logpdf", lambda: build().logpdf(x), [lambda: getattr(peer(), method)(theirs)], 3)
    if hasattr(peer(), "rvs"):
        sampler = [lambda: peer().rvs(count, random_state=np.random.default_rng(0))]
        yield compared(f"{name} sample", lambda: build().sample(count, rng=0), sampler, 1, check=False)
    yield compared(f"{name} once", lambda: build().logpdf(x[0]), [lambda: getattr(peer(), method)(x[0])], 2)


def categorical_rows():
    def peer():
        return stats.rv_discrete(values=(np.arange(5), P5))

    x, p = mk.Categorical(P5).sample(N, rng=1), np.random.default_rng(2).random(N)
    for ours, theirs, points, goal in [
        ("logpdf", "logpmf", x, 3),
        ("cdf", "cdf", x, 3),
        ("quantile", "ppf", p, 1.2),
    ]:
        yield compared(
            f"Categorical {ours}",
            lambda ours=ours, points=points: getattr(mk.Categorical(P5), ours)(points),
            [lambda theirs=theirs, points=points: getattr(peer(), theirs)(points)],
            goal,
        )
    sampler = [lambda: peer().rvs(size=N, random_state=np.random.default_rng(0))]
    yield compared("Categorical sample", lambda: mk.Categorical(P5).sample(N, rng=0), sampler, 3, check=False)
    yield compared("Categorical once", lambda: mk.Categorical(P5).logpdf(2), [lambda: peer().logpmf(2)], 2)


def mixture_rows():
    means, weights, p = (-2.0, 0.5, 4.0), [0.2, 0.5, 0.3], np.random.default_rng(2).random(N)
    yield compared(
        "Mixture quantile",
        lambda: mk.Mixture([mk.Normal(mean, 1) for mean in means], weights).quantile(p),
        [lambda: stats.Mixture([stats.Normal(mu=mean, sigma=1) for mean in means], weights=weights).icdf(p)],
        20,
    )


def tweedie_rows():
    """SciPy has no Tweedie law, but the density is one call of its Wright function."""
    x = mk.Tweedie(2.0, 1.0, 1.5).sample(N, rng=1)

    def peer(x):
        with np.errstate(all="ignore"):
            return np.where(x == 0, 0, special.log_wright_bessel(1, 0, 4 * x) - np.log(x)) - 2**0.5 * (x + 2)

    yield compared(
        "Tweedie logpdf", lambda: mk.Tweedie(2.0, 1.0, 1.5).logpdf(x), [lambda: peer(x[: N // 10])], 3, 10
    )


def rows(names):
    others = {"Categorical": categorical_rows, "Tweedie": tweedie_rows, "Mixture": mixture_rows}
    for name in names or [*SCALAR, *others, *VECTOR]:
        yield from (
            scalar_rows(name) if name in SCALAR else vector_rows(name) if name in VECTOR else others[name]()
        )


def print_ratios(rows):
    columns = ("logpdf", "cdf", "quantile", "sample", "once")
    print("| Family | `logpdf` | `cdf` | `quantile` | `sample` | Build and call once |")
    print("|---" * (1 + len(columns)) + "|")
    for name, own in itertools.groupby(rows, lambda row: row.work.split()[0]):
        cells = dict.fromkeys(columns, "")
        for row in own:
            ratio = times(row.ratio)
            cells[row.work.split()[1]] = ratio if row.ratio >= row.goal else f"**{ratio}** of {row.goal:g}×"
        print(f"| `{name}` | {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    (print_table if sys.argv[1:] else print_ratios)(rows(sys.argv[1:]))
