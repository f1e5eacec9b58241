"""The measures and the posteriors that `wide` times, with their counterparts in SciPy and NumPyro."""

import numpy as np
from scipy import special, stats

import measurekit as mk

GAMMA, LOGISTIC = stats.make_distribution(stats.gamma), stats.make_distribution(stats.logistic)
MEANS, SDS, WEIGHTS = (-1.0, 0.7, 5.0), (0.6, 1.3, 2.0), [0.25, 0.45, 0.3]


class Rayleigh(mk.Family):
    domains = {"spread": mk.Positive}
    reference = mk.Lebesgue(mk.Positive)

    @staticmethod
    def log_density(x, spread):
        return np.log(x / spread**2) - (x / spread) ** 2 / 2


class RayleighOfSciPy(stats.rv_continuous):
    def _pdf(self, x, spread):
        return x / spread**2 * np.exp(-((x / spread) ** 2) / 2)


class RayleighFormula:
    __make_distribution_version__ = "1.16.0"
    parameters = {"spread": {"endpoints": (0, np.inf)}}
    support = {"endpoints": (0, np.inf)}

    def pdf(self, x, spread):
        return x / spread**2 * np.exp(-((x / spread) ** 2) / 2)


OLD_RAYLEIGH, NEW_RAYLEIGH = RayleighOfSciPy(a=0), stats.make_distribution(RayleighFormula())

# A builder of ours, and those of SciPy's counterparts.
LAWS = {
    "family": (
        lambda: mk.Gamma(4.3, scale=0.6),
        lambda: stats.gamma(4.3, scale=0.6),
        lambda: GAMMA(a=4.3) * 0.6,
    ),
    "normal": (
        lambda: mk.Normal(0.4, 1.7),
        lambda: stats.norm(0.4, 1.7),
        lambda: stats.Normal(mu=0.4, sigma=1.7),
    ),
    "count family": (lambda: mk.NegativeBinomial(6.5, 0.12), lambda: stats.nbinom(6.5, 0.12)),
    "user's family": (lambda: Rayleigh(1.8), lambda: OLD_RAYLEIGH(1.8), lambda: NEW_RAYLEIGH(spread=1.8)),
    "mixture": (
        lambda: mk.Mixture(list(map(mk.Normal, MEANS, SDS)), WEIGHTS),
        lambda: stats.Mixture(
            [stats.Normal(mu=mean, sigma=sd) for mean, sd in zip(MEANS, SDS, strict=True)], weights=WEIGHTS
        ),
    ),
    "mixture with an atom": (lambda: 0.2 * mk.Dirac(0) + 0.8 * mk.Weibull(1.4, scale=3.0),),
    "truncated normal": (
        lambda: mk.Normal(1.0, 2.0).given(mk.Interval(0.0, 4.0)),
        lambda: stats.truncnorm(-0.5, 1.5, 1.0, 2.0),
        lambda: stats.truncate(stats.Normal(mu=1.0, sigma=2.0), 0.0, 4.0),
    ),
    "truncated gamma": (
        lambda: mk.Gamma(2.2, rate=1).given(mk.Interval(0.8, 7.0)),
        lambda: stats.truncate(GAMMA(a=2.2), 0.8, 7.0),
    ),
    "monotone pushforward": (
        lambda: mk.Gamma(3.4, rate=1).map(np.log),
        lambda: stats.loggamma(3.4),
        lambda: stats.log(GAMMA(a=3.4)),
    ),
    "folded pushforward": (
        lambda: mk.Normal(0.8, 1.0).map(np.abs),
        lambda: stats.foldnorm(0.8),
        lambda: stats.abs(stats.Normal(mu=0.8, sigma=1.0)),
    ),
    "cubic pushforward": (lambda: mk.Logistic(0.2, 0.4).map(lambda x: x**3 - 2 * x),),
    "order statistic": (
        lambda: mk.order_statistic(mk.Gamma(2.2, rate=1), 3, 8),
        lambda: stats.order_statistic(GAMMA(a=2.2), r=3, n=8),
    ),
    "sum": (lambda: mk.convolve(mk.Weibull(1.6, scale=2.0), mk.LogNormal(0.1, 0.5)),),
    "random sum": (lambda: mk.compound(mk.Poisson(2.5), mk.LogNormal(0.0, 0.6)),),
    "wrapped SciPy law": (lambda: mk.from_scipy(stats.rice(1.3)), lambda: stats.rice(1.3)),
}

# From an array of numbers between 0 and 1, a batch with a member for each.
BATCHES = {
    "batch of gammas": (
        lambda u: mk.Gamma(1 + 5 * u, scale=0.6),
        lambda u: stats.gamma(1 + 5 * u, scale=0.6),
        lambda u: GAMMA(a=1 + 5 * u) * 0.6,
    ),
    "batch of normals": (
        lambda u: mk.Normal(u, 1 + u),
        lambda u: stats.norm(u, 1 + u),
        lambda u: stats.Normal(mu=u, sigma=1 + u),
    ),
    "batch of counts": (lambda u: mk.Poisson(1 + 20 * u), lambda u: stats.poisson(1 + 20 * u)),
    "batch of truncations": (
        lambda u: mk.Normal(u, 1.0).given(mk.Interval(0.0, 3.0)),
        lambda u: stats.truncnorm(-u, 3 - u, u),
        lambda u: stats.truncate(stats.Normal(mu=u, sigma=1.0), 0.0, 3.0),
    ),
    "batch of censored normals": (lambda u: mk.Normal(u, 1.0).censor(lower=0),),
}


def joint():
    return mk.Joint(
        tau=mk.Gamma(3.5, rate=2),
        mu=lambda tau: mk.Normal(0.3, precision=tau),
        y=lambda mu: mk.Logistic(mu, 0.8),
    )


def joint_of_numpyro():
    import numpyro
    from numpyro import distributions as d

    tau = numpyro.sample("tau", d.Gamma(3.5, 2.0))
    numpyro.sample("y", d.Logistic(numpyro.sample("mu", d.Normal(0.3, tau**-0.5)), 0.8))


def _design(rng, n):
    return np.column_stack([np.ones(n), rng.normal(size=(n, 5))])


SLOPES = np.array([0.5, 0.3, -0.2, 0.1, 0.0, 0.25])


def _counts(rng, n):
    X = _design(rng, n)
    return rng.poisson(np.exp(X @ SLOPES)), {"X": X}


def _responses(rng, n):
    X = _design(rng, n)
    return rng.normal(X @ SLOPES, 1.4), {"X": X}


# A problem for each engine. The first name is asked about. `peer` takes `numpyro.distributions` and
# `jax.numpy`, and gives the priors and the model.
POSTERIORS = {
    "conjugate": {
        "prior": lambda: mk.Joint(rate=mk.Gamma(2, rate=0.5)),
        "model": lambda rate: mk.Poisson(rate),
        "data": lambda rng, n: (rng.poisson(3.7, n), None),
        "peer": lambda d, jnp: ({"rate": d.Gamma(2.0, 0.5)}, lambda rate: d.Poisson(rate)),
    },
    "conjugate regression": {
        "prior": lambda: mk.Joint(
            v=mk.InverseGamma(3, scale=2), beta=lambda v: mk.Normal(0, var=4 * v).iid(6)
        ),
        "model": lambda beta, v, X: mk.Normal(X @ beta, var=v),
        "data": _responses,
    },
    "sum over a count": {
        "prior": lambda: mk.Joint(n=mk.Poisson(30).shift(25)),
        "model": lambda n: mk.Binomial(n, 0.1),
        "data": lambda rng, n: (rng.binomial(50, 0.1, n), None),
    },
    "quadrature in one": {
        "prior": lambda: mk.Joint(m=mk.Normal(0, 5)),
        "model": lambda m: mk.Logistic(m, 1.2),
        "data": lambda rng, n: (rng.logistic(0.7, 1.2, n), None),
        "peer": lambda d, jnp: ({"m": d.Normal(0.0, 5.0)}, lambda m: d.Logistic(m, 1.2)),
    },
    "quadrature in two": {
        "prior": lambda: mk.Joint(k=mk.LogNormal(0, 0.7), s=mk.LogNormal(0.5, 1)),
        "model": lambda k, s: mk.Weibull(k, scale=s),
        "data": lambda rng, n: (2.5 * rng.weibull(1.6, n), None),
        "peer": lambda d, jnp: (
            {"k": d.LogNormal(0.0, 0.7), "s": d.LogNormal(0.5, 1.0)},
            lambda k, s: d.Weibull(s, k),
        ),
    },
    "quadrature in three": {
        "prior": lambda: mk.Joint(m=mk.Normal(0, 3), s=mk.LogNormal(0, 0.6), df=mk.Gamma(4, rate=0.5)),
        "model": lambda m, s, df: mk.StudentT(df, m, s),
        "data": lambda rng, n: (0.5 + 1.3 * rng.standard_t(6, n), None),
        "peer": lambda d, jnp: (
            {"m": d.Normal(0.0, 3.0), "s": d.LogNormal(0.0, 0.6), "df": d.Gamma(4.0, 0.5)},
            lambda m, s, df: d.StudentT(df, m, s),
        ),
    },
    "importance sampling": {
        "prior": lambda: mk.Joint(beta=mk.Normal(0, 1).iid(6)),
        "model": lambda beta, X: mk.Poisson(np.exp(X @ beta)),
        "data": _counts,
        "peer": lambda d, jnp: (
            {"beta": d.Normal(jnp.zeros(6), 1.0)},
            lambda beta, X: d.Poisson(jnp.exp(X @ beta)),
        ),
    },
    "moving atom": {
        "prior": lambda: mk.Joint(w=mk.Gamma(3, rate=1), a=mk.Gamma(2, rate=2)),
        "model": lambda w, a: 0.2 * mk.Dirac(w) + 0.8 * mk.Exponential(rate=a).shift(w),
        "data": lambda rng, n: (3 + rng.exponential(0.8, n) * (rng.random(n) > 0.2), None),
    },
    "chains": {
        "prior": lambda: mk.Joint(
            spread=mk.HalfNormal(1), effect=lambda spread: mk.Normal(0, spread).iid(40)
        ),
        "model": lambda effect, group: mk.Bernoulli(logit=effect[group]),
        "data": lambda rng, n: (
            rng.random(n) < special.expit(rng.normal(size=40)[np.arange(n) % 40]),
            {"group": np.arange(n) % 40},
        ),
        "peer": lambda d, jnp: (
            {"spread": d.HalfNormal(1.0), "z": d.Normal(jnp.zeros(40), 1.0)},
            lambda spread, z, group: d.Bernoulli(logits=(spread * z)[group]),
        ),
    },
}
