"""Every public function and method, as calls to time. Each call on a law builds that law."""

import functools
import importlib.util
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

import measurekit as mk
from tests.benchmarks import wide_subjects as subjects

SIZES = (1, 1000, 1_000_000)


class Case(NamedTuple):
    """`calls(size)` gives our call, then each peer's. The size counts points or rows, if there are any."""

    name: str
    calls: Callable[[int], list]
    sizes: tuple = (None,)
    peer_name: str = "SciPy"
    agree: float | None = None
    """The relative tolerance within which the answers must agree."""
    input_bytes: int = 8
    """For each point or row."""


def levels(size):
    return 0.37 if size == 1 else np.random.default_rng(2).random(size)


def points(law, size):
    return law.quantile(0.37) if size == 1 else law.sample(size, rng=1)


def is_frozen(peer):
    return hasattr(peer, "ppf")


def scipy_name(peer, method):
    if is_frozen(peer):
        return {"quantile": "ppf"}.get(
            method, method.replace("pdf", "pdf" if hasattr(peer, "pdf") else "pmf")
        )
    renamed = {"sf": "ccdf", "logsf": "logccdf", "quantile": "icdf", "isf": "iccdf"}
    return (renamed | {"var": "variance", "std": "standard_deviation"}).get(method, method)


def asked(peer, method, *args):
    return getattr(peer, scipy_name(peer, method))(*args)


def drawn(peer, size):
    rng = np.random.default_rng(0)
    return peer.rvs(size, random_state=rng) if is_frozen(peer) else peer.sample(size or (), rng=rng)


def is_mixed(m):
    return m.atoms.mass() > 0 and m.continuous.mass() > 0


def plotted(*measures):
    from matplotlib import pyplot

    mk.plot(*measures)
    pyplot.close("all")


POINTWISE = ("logpdf", "pdf", "cdf", "sf", "logcdf", "logsf", "quantile", "isf")
WINDOW = mk.Interval(0.9, 2.5)
OTHER = mk.Logistic(1.0, 2.0)

# Ours, and SciPy's where it has one. A peer that lacks the method gives None.
WHOLE = {
    **{
        name: (lambda m, name=name: getattr(m, name)(), lambda d, name=name: asked(d, name))
        for name in ("mean", "var", "std", "median", "entropy")
    },
    "mode": (lambda m: m.mode(), lambda d: None if is_frozen(d) else d.mode()),
    "moment": (lambda m: m.moment(3), lambda d: d.moment(3)),
    "interval": (
        lambda m: m.interval(0.9),
        lambda d: d.interval(0.9) if is_frozen(d) else (d.icdf(0.05), d.icdf(0.95)),
    ),
    "expect": (lambda m: m.expect(np.cos), lambda d: d.expect(np.cos) if is_frozen(d) else None),
    "prob": (lambda m: m.prob(WINDOW), lambda d: d.cdf(2.5) - d.cdf(0.9)),
    "tail_mean": (
        lambda m: m.tail_mean(0.95),
        lambda d: d.expect(lb=d.ppf(0.95), conditional=True) if is_frozen(d) and hasattr(d, "pdf") else None,
    ),
}

OURS_ALONE = {
    "cov": lambda m: m.cov(),
    "hdi": lambda m: m.hdi(0.9),
    "prob of a predicate": lambda m: m.prob(lambda x: (x > 1) & (x**2 < 7)),
    "mass, log_mass": lambda m: (m.mass(), m.log_mass(WINDOW)),
    "integrate": lambda m: m.integrate(np.tanh),
    "base, support": lambda m: (m.base, m.support),
    "atoms, continuous": lambda m: (m.atoms, m.continuous),
    "closed_form, method, error, mcse": lambda m: (m.closed_form, m.method, m.error, m.mcse(np.tanh)),
    "decompose, singular": lambda m: (m.decompose(OTHER), mk.singular(m, OTHER), m << OTHER),
    "kl": lambda m: mk.kl(m, OTHER),
    "total_variation": lambda m: mk.total_variation(m, OTHER),
    "wasserstein": lambda m: mk.wasserstein(m, OTHER),
    "shift, scale": lambda m: m.shift(1).scale(2).cdf(5.0),
    "censor": lambda m: m.censor(upper=2.0).mean(),
    "map": lambda m: m.map(np.tanh).cdf(0.9),
    "given": lambda m: m.given(WINDOW).mean(),
    "restrict, normalize": lambda m: m.restrict(WINDOW).normalize().median(),
    "with_density": lambda m: m.with_density(lambda x: 1 / (1 + x**2)).mass(),
    "with_log_density": lambda m: m.with_log_density(lambda x: -(x**2)).log_mass(),
    "iid": lambda m: m.iid(5).logpdf(np.full(5, 2.0)),
    "convolve": lambda m: mk.convolve(m, OTHER).cdf(2.0),
    "order_statistic": lambda m: mk.order_statistic(m, 2, 5).cdf(2.0),
    "to_scipy": lambda m: mk.to_scipy(m.continuous.normalize() if is_mixed(m) else m).cdf(2.0),
    "plot": plotted,
}


def _on_whole(name, ours, theirs, build, peers, *given):
    def calls(size):
        args = [make(size) for make in given]
        able = [peer for peer in peers if _has(theirs, peer, *[make(1) for make in given])]
        return [lambda: ours(build(*args)), *[lambda peer=peer: theirs(peer(*args)) for peer in able]]

    return Case(name, calls, SIZES[1:] if given else (None,), agree=1e-6)


def _has(question, peer, *args):
    try:
        return question(peer(*args)) is not None
    except NotImplementedError:
        return False


def law_cases(build, *peers):
    def pointwise(method, size):
        x = levels(size) if method in ("quantile", "isf") else points(build(), size)
        return [lambda: getattr(build(), method)(x), *[lambda p=p: asked(p(), method, x) for p in peers]]

    def sampling(size):
        size = None if size == 1 else size
        return [lambda: build().sample(size, rng=0), *[lambda p=p: drawn(p(), size) for p in peers]]

    def at_points(question, size):
        x = points(build(), size)
        return [lambda: question(build(), x)]

    for method in POINTWISE:
        yield Case(method, functools.partial(pointwise, method), SIZES, agree=1e-5)
    yield Case("sample", sampling, SIZES)
    yield Case("local_density", functools.partial(at_points, lambda m, x: m.local_density(x)), SIZES)
    yield Case("logpdf with wrt", functools.partial(at_points, lambda m, x: m.logpdf(x, m + OTHER)), SIZES)
    for name, (ours, theirs) in WHOLE.items():
        yield _on_whole(name, ours, theirs, build, peers)
    for name, question in OURS_ALONE.items():
        yield Case(name, lambda size, question=question: [lambda: question(build())])


def batch_cases(build, *peers):
    def pointwise(method, size):
        u = levels(size)
        x = u[::-1].copy() if method in ("quantile", "isf") else build(u).sample(rng=1)
        return [lambda: getattr(build(u), method)(x), *[lambda p=p: asked(p(u), method, x) for p in peers]]

    def sampling(size):
        u = levels(size)
        return [lambda: build(u).sample(rng=0), *[lambda p=p: drawn(p(u), None) for p in peers]]

    def product(size):
        x = build(u := levels(size)).sample(rng=1)
        return [lambda: build(u).product().logpdf(x)]

    for method in POINTWISE:
        yield Case(method, functools.partial(pointwise, method), SIZES[1:], agree=1e-5, input_bytes=16)
    yield Case("sample", sampling, SIZES[1:])
    yield Case("product", product, SIZES[1:], input_bytes=16)
    for name in ("mean", "var", "median", "entropy", "prob"):
        yield _on_whole(name, *WHOLE[name], build, peers, levels)


def _jax():
    """None unless NumPyro is installed."""
    if importlib.util.find_spec("numpyro") is None:
        return None
    import jax

    jax.config.update("jax_enable_x64", True)
    return jax


def joint_cases():
    jax, build, model = _jax(), subjects.joint, subjects.joint_of_numpyro
    built = build()  # for the calls whose peer is compiled beforehand
    if jax:
        from numpyro import infer

    def density(size):
        at = built.sample(size, rng=1)
        peer = jax and jax.jit(jax.vmap(lambda at: infer.util.log_density(model, (), {}, at)[0]))
        return [lambda: built.logpdf(**at), *([lambda: np.asarray(peer(at))] if jax else [])]

    def sampling(size):
        peer = jax and jax.jit(infer.Predictive(model, num_samples=size))
        theirs = [lambda: jax.block_until_ready(peer(jax.random.key(0)))] if jax else []
        return [lambda: built.sample(size, rng=0), *theirs]

    def marginal(name, method, size):
        x = levels(size)
        return [lambda: getattr(build()[name], method)(x)]

    yield Case("logpdf", density, SIZES, "NumPyro", 1e-9, 24)
    yield Case("sample", sampling, SIZES, "NumPyro")
    for name in ("mu", "y"):
        for method in ("logpdf", "cdf", "quantile"):
            yield Case(f"{method} of {name}", functools.partial(marginal, name, method), SIZES)
    for name, question in {
        "mean": lambda j: j.mean(),
        "var, cov": lambda j: (j.var(), j.cov()),
        "expect": lambda j: j.expect(lambda mu, y: np.cos(mu * y)),
        "prob": lambda j: j.prob(lambda mu, y: y > 2 * mu),
        "entropy": lambda j: j.entropy(),
        "mode": lambda j: j.mode(),
        "given a value": lambda j: j.given(y=1.0)["mu"].mean(),
        "given an event": lambda j: j.given(lambda y: y > 1)["tau"].mean(),
        "map": lambda j: j.map(lambda mu, tau: mu * tau).cdf(0.5),
        "with_density": lambda j: j.with_density(lambda mu: 1 / (1 + mu**2)).mass(),
        "base, support": lambda j: (j.base, j.support, j << j),
        "derive": lambda j: str(mk.derive(j["mu"])),
        "plot": plotted,
    }.items():
        yield Case(name, lambda size, question=question: [lambda: question(build())])


def _sampler(problem, y, covariates):
    """NumPyro's whole run under one `jit`, for 4,000 draws."""
    import numpyro
    from numpyro import distributions, infer

    jax = _jax()
    priors, law = problem["peer"](distributions, jax.numpy)

    def model():
        named = {name: numpyro.sample(name, prior) for name, prior in priors.items()}
        numpyro.sample("y", law(**named, **covariates or {}), obs=y * 1.0)

    @jax.jit
    def run(key):
        chain = infer.MCMC(infer.NUTS(model), num_warmup=500, num_samples=4000, progress_bar=False)
        chain.run(key)
        return chain.get_samples()

    compiled = run.lower(key := jax.random.key(0)).compile()
    return lambda: jax.block_until_ready(compiled(key))


def posterior_cases(problem):
    """Each call builds the posterior and then asks. The peer only draws: the rest would cost it little."""
    first = problem["prior"]().names[0]
    data = functools.cache(lambda size: problem["data"](np.random.default_rng(3), size))
    peer = functools.cache(lambda size: _sampler(problem, *data(size)))
    later, covariates = problem["data"](np.random.default_rng(4), 1)
    row_bytes = 8 * sum(np.size(each) for each in (later, *(covariates or {}).values()))

    def calls(question, size):
        y, covariates = data(size)
        has_peer = (
            "peer" in problem and size < SIZES[-1] and _jax()
        )  # at a million rows it takes many minutes
        return [
            lambda: question(mk.posterior(problem["prior"](), problem["model"], y, covariates, rng=0)),
            *([peer(size)] if has_peer else []),
        ]

    def one(post):
        return post[first][0] if post[first].event_shape else post[first]

    def coming(post):
        return post.predictive(covariates=covariates)[0] if covariates else post.predictive()

    for name, question in {
        "mean": lambda post: post.mean(),
        "summary": lambda post: str(post.summary()),
        "log_evidence, log_bayes_factor": lambda post: (post.log_evidence, mk.log_bayes_factor(post, post)),
        "quantile": lambda post: one(post).quantile([0.05, 0.5, 0.95]),
        "1,000 quantiles": lambda post: one(post).quantile(levels(1000)),
        "hdi": lambda post: one(post).hdi(0.9),
        "4,000 draws": lambda post: post.sample(4000, rng=0),
        "predictive mean": lambda post: coming(post).mean(),
        "predictive quantile": lambda post: coming(post).quantile([0.05, 0.95]),
        "predictive draws": lambda post: coming(post).sample(4000, rng=0),
        "update": lambda post: post.update(later, covariates=covariates).mean(),
        "plot": lambda post: plotted(one(post)),
    }.items():
        yield Case(name, functools.partial(calls, question), SIZES, "NumPyro", input_bytes=row_bytes)

    # These are of a size that does not grow with the rows, or that is rows × draws by definition.
    for name, question in {
        "a million cdf values": lambda post: one(post).cdf(one(post).mean() * (0.5 + levels(SIZES[-1]))),
        "a million quantiles": lambda post: one(post).quantile(levels(SIZES[-1])),
        "a million draws": lambda post: post.sample(SIZES[-1], rng=0),
        "plot of all": plotted,
        "to_arviz": lambda post: post.to_arviz(),
        "derive": lambda post: str(mk.derive(post)),
    }.items():
        yield Case(name, lambda size, question=question: calls(question, 1000)[:1])


def model_cases():
    def gamma(k, s):
        return mk.Gamma(k, scale=s)

    def weibull(k, s):
        return mk.Weibull(k, scale=s)

    def fitting(model, peer, size):
        y = peer.rvs(2.4, scale=1.5, size=size, random_state=0)
        return [
            lambda: list(mk.likelihood(model, y).mle().estimate.values()),
            lambda: list(peer.fit(y, floc=0)[::2]),
        ]

    def censored(size):
        y = 1.5 * np.random.default_rng(0).weibull(2.4, size)
        lo, hi = np.minimum(y, 2.0), np.where(y > 2, np.inf, y)
        return [
            lambda: list(mk.likelihood(weibull, mk.Between(lo, hi)).mle().estimate.values()),
            lambda: list(stats.weibull_min.fit(stats.CensoredData.right_censored(lo, y > 2), floc=0)[::2]),
        ]

    def at_parameters(size):
        y = stats.weibull_min.rvs(2.4, size=size, random_state=0)
        return [
            lambda: mk.likelihood(weibull, y).log(k=2.0, s=1.1),
            lambda: stats.weibull_min.logpdf(y, 2.0, scale=1.1).sum(),
        ]

    def listed(size):
        x, weights = np.arange(size) * 0.5, np.full(size, 1 / size)
        return [
            lambda: mk.Discrete(x, weights).quantile(0.3712345),
            lambda: stats.rv_discrete(values=(x, weights)).ppf(0.3712345),
        ]

    def membership(size):
        x = levels(size)
        return [lambda: (mk.Interval(0.1, 0.4) | mk.Points([0.5, 0.7]) - mk.Integers).contains(x)]

    yield Case("mle of a gamma", functools.partial(fitting, gamma, stats.gamma), SIZES[1:], agree=1e-3)
    yield Case(
        "mle of a Weibull", functools.partial(fitting, weibull, stats.weibull_min), SIZES[1:], agree=1e-3
    )
    yield Case("mle with Between", censored, SIZES[1:], agree=1e-3, input_bytes=16)
    yield Case("likelihood, log", at_parameters, SIZES, agree=1e-9)
    yield Case("Discrete", listed, SIZES, agree=1e-9, input_bytes=16)
    yield Case("contains", membership, SIZES)
    prior = mk.Joint(m=mk.Normal(0, 2), v=mk.InverseGamma(3, scale=2))
    for name, call in {
        "proportional_to": lambda: mk.likelihood(gamma, [1, 2]).proportional_to(mk.likelihood(gamma, [2, 1])),
        "domination": lambda: mk.domination(subjects.POSTERIORS["moving atom"]["model"]),
        "fisher_information": lambda: mk.fisher_information(weibull, k=2.0, s=1.5),
        "jeffreys": lambda: mk.jeffreys(lambda p: mk.Binomial(12, p)).cdf(0.3),
        "predictive": lambda: mk.predictive(mk.LogNormal(0, 0.5), lambda s: mk.Laplace(0, s)).cdf(1.0),
        "NormalSummary": lambda: mk.posterior(
            prior, lambda m, v: mk.Normal(m, var=v), mk.NormalSummary(n=40, mean=1.2, var=2.0)
        ).mean(),
    }.items():
        yield Case(name, lambda size, call=call: [call])


SUBJECTS = {
    **{name: functools.partial(law_cases, *each) for name, each in subjects.LAWS.items()},
    **{name: functools.partial(batch_cases, *each) for name, each in subjects.BATCHES.items()},
    "joint": joint_cases,
    "models": model_cases,
    **{name: functools.partial(posterior_cases, each) for name, each in subjects.POSTERIORS.items()},
}
