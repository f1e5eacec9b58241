"""The laws that both SciPy and measurekit have a name for, each in the other's conventions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from measurekit.families import continuous as c
from measurekit.families import discrete as d
from measurekit.families import multivariate as v
from measurekit.measures.measure import Measure
from measurekit.sets import Interval

Builder = Callable[..., Measure]

WITH_LOC_AND_SCALE: dict[str, Builder] = {
    "norm": c.Normal,
    "t": c.StudentT,
    "cauchy": c.Cauchy,
    "laplace": c.Laplace,
    "logistic": c.Logistic,
    "gumbel_r": c.Gumbel,
    "gumbel_l": lambda loc, scale: c.Gumbel(-loc, scale).scale(-1),
    "uniform": lambda loc, scale: c.Uniform(loc, loc + scale),
    "triang": lambda peak, loc, scale: c.Triangular(loc, loc + peak * scale, loc + scale),
    "genpareto": c.GeneralizedPareto,
    "genextreme": lambda shape, loc, scale: c.GeneralizedExtremeValue(0.0 - shape, loc, scale),
    "invweibull": lambda a, loc, scale: c.GeneralizedExtremeValue(1 / a, loc + scale, scale / a),
    "truncnorm": lambda a, b, loc, scale: c.Normal(loc, scale).given(
        Interval(loc + a * scale, loc + b * scale)
    ),
}
"""By SciPy's name, from its shapes, loc and scale."""

WITH_SCALE: dict[str, Builder] = {
    "expon": lambda scale: c.Exponential(scale=scale),
    "gamma": lambda a, scale: c.Gamma(a, scale=scale),
    "erlang": lambda a, scale: c.Gamma(a, scale=scale),
    "invgamma": lambda a, scale: c.InverseGamma(a, scale=scale),
    "levy": lambda scale: c.InverseGamma(0.5, scale=scale / 2),
    "lognorm": lambda s, scale: c.LogNormal(np.log(scale), s),
    "gibrat": lambda scale: c.LogNormal(np.log(scale), 1),
    "halfnorm": c.HalfNormal,
    "halfcauchy": c.HalfCauchy,
    "weibull_min": lambda shape, scale: c.Weibull(shape, scale=scale),
    "weibull_max": lambda shape, scale: c.Weibull(shape, scale=scale).scale(-1),
    "rayleigh": lambda scale: c.Weibull(2, scale=np.sqrt(2) * scale),
    "invgauss": lambda mu, scale: c.InverseGaussian(mu * scale, scale),
    "wald": lambda scale: c.InverseGaussian(scale, scale),
    "pareto": lambda b, scale: c.Pareto(b, scale=scale),
    "lomax": lambda shape, scale: c.Lomax(shape, scale=scale),
}
"""From its shapes and scale."""

STANDARD: dict[str, Builder] = {
    "chi2": c.ChiSquared,
    "f": c.F,
    "beta": c.Beta,
    "arcsine": lambda: c.Beta(0.5, 0.5),
    "powerlaw": lambda a: c.Beta(a, 1),
    "betaprime": c.BetaPrime,
    "bernoulli": d.Bernoulli,
    "binom": d.Binomial,
    "betabinom": d.BetaBinomial,
    "poisson": d.Poisson,
    "geom": lambda p: d.Geometric(p).shift(1),
    "nbinom": d.NegativeBinomial,
    "hypergeom": lambda total, good, draws: d.Hypergeometric(good, total - good, draws),
    "randint": lambda low, high: d.DiscreteUniform(low, high - 1),
}
"""From its shapes alone."""

MULTIVARIATE: dict[str, Builder] = {
    "multivariate_normal_frozen": lambda x: v.MultivariateNormal(x.mean, x.cov),
    "multivariate_t_frozen": lambda x: (
        v.MultivariateNormal(x.loc, x.shape) if x.df == np.inf else v.MultivariateT(x.df, x.loc, x.shape)
    ),
    "dirichlet_frozen": lambda x: v.Dirichlet(x.alpha),
    "multinomial_frozen": lambda x: v.Multinomial(x.n, x.p),
    "dirichlet_multinomial_frozen": lambda x: v.DirichletMultinomial(x.n, x.alpha),
    "wishart_frozen": lambda x: v.Wishart(x.df, x.scale),
    "invwishart_frozen": lambda x: v.InverseWishart(x.df, x.scale),
}
"""By the name of the frozen class, which SciPy does not export."""

RANDOM_VARIABLES: dict[str, Builder] = {
    "StandardNormal": lambda x: c.Normal(0, 1),
    "Normal": lambda x: c.Normal(x.mu, x.sigma),
    "Uniform": lambda x: c.Uniform(x.a, x.b),
    "Logistic": lambda x: c.Logistic(0, 1),
    "Binomial": lambda x: d.Binomial(x.n, x.p),
}

IN_SCIPY: dict[type, Callable[[Any], Any]] = {
    c.Normal: lambda p: stats.norm(p["mean"], p["sd"]),
    c.LogNormal: lambda p: stats.lognorm(p["sigma"], scale=np.exp(p["mu"])),
    c.StudentT: lambda p: stats.t(p["df"], p["loc"], p["scale"]),
    c.Cauchy: lambda p: stats.cauchy(p["loc"], p["scale"]),
    c.Laplace: lambda p: stats.laplace(p["loc"], p["scale"]),
    c.Logistic: lambda p: stats.logistic(p["loc"], p["scale"]),
    c.Gumbel: lambda p: stats.gumbel_r(p["loc"], p["scale"]),
    c.HalfNormal: lambda p: stats.halfnorm(scale=p["scale"]),
    c.HalfCauchy: lambda p: stats.halfcauchy(scale=p["scale"]),
    c.Exponential: lambda p: stats.expon(scale=p["scale"]),
    c.Gamma: lambda p: stats.gamma(p["shape"], scale=p["scale"]),
    c.InverseGamma: lambda p: stats.invgamma(p["shape"], scale=p["scale"]),
    c.ChiSquared: lambda p: stats.chi2(p["df"]),
    c.ScaledInverseChiSquared: lambda p: stats.invgamma(p["df"] / 2, scale=p["df"] * p["variance"] / 2),
    c.F: lambda p: stats.f(p["df1"], p["df2"]),
    c.Weibull: lambda p: stats.weibull_min(p["shape"], scale=p["scale"]),
    c.InverseGaussian: lambda p: stats.invgauss(p["mean"] / p["shape"], scale=p["shape"]),
    c.Pareto: lambda p: stats.pareto(p["shape"], scale=p["scale"]),
    c.Lomax: lambda p: stats.lomax(p["shape"], scale=p["scale"]),
    c.GeneralizedPareto: lambda p: stats.genpareto(p["shape"], p["loc"], p["scale"]),
    c.GeneralizedExtremeValue: lambda p: stats.genextreme(-p["shape"], p["loc"], p["scale"]),
    c.Uniform: lambda p: stats.uniform(p["lo"], p["hi"] - p["lo"]),
    c.Triangular: lambda p: stats.triang(
        (p["mode"] - p["lo"]) / (p["hi"] - p["lo"]), p["lo"], p["hi"] - p["lo"]
    ),
    c.Beta: lambda p: stats.beta(p["a"], p["b"]),
    c.BetaPrime: lambda p: stats.betaprime(p["a"], p["b"]),
    d.Bernoulli: lambda p: stats.bernoulli(p["p"]),
    d.Binomial: lambda p: stats.binom(_whole(p["n"]), p["p"]),
    d.BetaBinomial: lambda p: stats.betabinom(_whole(p["n"]), p["a"], p["b"]),
    d.Poisson: lambda p: stats.poisson(p["rate"]),
    d.Geometric: lambda p: stats.geom(p["p"], loc=-1),
    d.NegativeBinomial: lambda p: stats.nbinom(p["r"], p["p"]),
    d.Hypergeometric: lambda p: stats.hypergeom(*map(_whole, (p["good"] + p["bad"], p["good"], p["draws"]))),
    d.DiscreteUniform: lambda p: stats.randint(_whole(p["lo"]), _whole(p["hi"]) + 1),
    v.MultivariateNormal: lambda p: stats.multivariate_normal(p["mean"], p["cov"], allow_singular=True),
    v.MultivariateT: lambda p: stats.multivariate_t(p["loc"], p["shape"], p["df"]),
    v.Dirichlet: lambda p: stats.dirichlet(np.array(p["alpha"])),
    v.Multinomial: lambda p: stats.multinomial(_whole(p["n"]), np.array(p["p"])),
    v.DirichletMultinomial: lambda p: stats.dirichlet_multinomial(p["alpha"], _whole(p["n"])),
    v.Wishart: lambda p: stats.wishart(p["df"], p["scale"]),
    v.InverseWishart: lambda p: stats.invwishart(p["df"], p["scale"]),
}
"""From a family's `params`."""


def arguments_of(frozen: Any) -> tuple[dict[str, Any], Any, Any]:
    """The shapes by name, the loc and the scale of a frozen distribution, however they were passed."""
    names = (frozen.dist.shapes or "").replace(",", " ").split()
    given = dict(zip([*names, "loc", "scale"], frozen.args, strict=False)) | frozen.kwds
    return {name: given[name] for name in names}, given.get("loc", 0.0), given.get("scale", 1.0)


def _whole(value: Any) -> Any:
    """SciPy's samplers refuse a count that is a float."""
    return np.asarray(value).astype(np.int64)[()]
