"""A measure from each engine, by name, and questions to compare them by."""

import numpy as np

import measurekit as mk

ROWS = [2.1, 3.4, 2.7, 5.0, 4.2]


def _wages(w, a):
    return 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w)


def _logit():
    covariates = np.random.default_rng(0).normal(size=(30, 4))
    prior = mk.Joint(b=mk.Normal(0, 1).iid(4))
    return mk.posterior(prior, lambda b: mk.Bernoulli(logit=covariates @ b), np.arange(30) % 2, ess=500)


BUILDERS = {
    "family": lambda: mk.Gamma(2, rate=3),
    "censored": lambda: mk.Normal(0, 1).censor(lower=0),
    "map": lambda: mk.Normal(0, 1).map(lambda x: x**3 + np.tanh(x)),
    "quadrature": lambda: mk.Lebesgue().with_log_density(lambda x: -(x**4)).normalize(),
    "table": lambda: mk.convolve(mk.LogNormal(0, 1), mk.Uniform(0, 1)),
    "lattice": lambda: mk.convolve(mk.Poisson(2), mk.Geometric(0.4)),
    "compound": lambda: mk.compound(mk.Poisson(2), mk.Binomial(3, 0.4)),
    "rank": lambda: mk.order_statistic(mk.Normal(0, 1), 2, 5),
    "conjugate": lambda: mk.posterior(mk.Gamma(2, rate=1), lambda r: mk.Poisson(r), [1, 2]),
    "line": lambda: mk.posterior(mk.Cauchy(0, 1), lambda m: mk.Logistic(m, 1), ROWS),
    "region": lambda: mk.posterior(
        mk.Joint(m=mk.Normal(0, 5), s=mk.LogNormal(0, 1)), lambda m, s: mk.Logistic(m, s), ROWS
    ),
    "moving atom": lambda: mk.posterior(
        mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Exponential(rate=1)), _wages, ROWS
    ),
    "slabs": lambda: mk.posterior(
        mk.Joint(b=(0.5 * mk.Dirac(0) + 0.5 * mk.Normal(0, 2)).iid(5)), lambda b: mk.Normal(b, 1), ROWS
    ),
    "simulated": _logit,
}


def answers(m):
    m = m[m.names[0]] if isinstance(m, mk.Joint) else m
    m = m[0] if m.event_shape else m
    return [m.mean(), m.cdf(1.5), m.quantile(0.3), *m.sample(2, rng=0)]
