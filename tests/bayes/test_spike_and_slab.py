"""Regressions whose coefficients are each an atom or normal, against a sum over all the subsets."""

import inspect
import pickle

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from tests.bayes.subset_oracle import Subsets, design
from tests.compare import close

K = 6
X, Y = design(K)
NOISE = mk.InverseGamma(2, scale=1)
NOISE_NODES = [(np.exp(t), np.log(0.125) - 2 * t - np.exp(-t)) for t in np.arange(-3, 4, 0.125)]
SWITCHES = {"g": mk.Bernoulli(0.3).iid(K), "z": mk.Normal(0, 1.5).iid(K)}


def spiked(sd=1.5, p=0.3):
    return (1 - p) * mk.Dirac(0) + p * mk.Normal(0, sd)


def binomial(count):
    return count * np.log(0.3) + (K - count) * np.log(0.7)


def known(beta):
    return mk.Normal(X @ beta, 1)


def unknown(beta, v):
    return mk.Normal(X @ beta, var=v)


def of_names(names, function):
    def call(**values):
        return function(*[values[name] for name in names])

    call.__signature__ = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
    )
    return call


def separate_names():
    names = [f"b{i}" for i in range(K)]
    prior = mk.Joint(**dict.fromkeys(names, spiked()), beta=of_names(names, lambda *b: np.stack(b)))
    return prior, of_names(names, lambda *b: mk.Normal(sum(map(np.multiply, b, X.T)), 1))


def separate_switches():
    members = {}
    for i in range(K):
        product = of_names([f"g{i}", f"z{i}"], np.multiply)
        members |= {f"g{i}": mk.Bernoulli(0.3), f"z{i}": mk.Normal(0, 1.5), f"b{i}": product}
    return mk.Joint(**members, beta=of_names([f"b{i}" for i in range(K)], lambda *b: np.stack(b))), known


def check(post, oracle, rtol=1e-11):
    beta = post["beta"] if isinstance(post, mk.Joint) else post
    row = np.eye(len(oracle.mean))[2]
    close(post.log_evidence, oracle.log_evidence, rtol)
    close(beta.mean(), oracle.mean, rtol, atol=rtol)
    close(beta.cov(), oracle.cov, rtol, atol=rtol)
    close(beta[2].cdf([-0.2, 0, 0.3]), [oracle.cdf(row, x) for x in (-0.2, 0, 0.3)], 10 * rtol)


@pytest.mark.parametrize(
    "problem",
    [
        lambda: (spiked().iid(K), known),
        lambda: (mk.Joint(beta=spiked().iid(K)), known),
        lambda: (mk.Joint(beta=spiked(np.full(K, 1.5), np.full(K, 0.3))), known),
        lambda: (mk.Joint(**SWITCHES, beta=lambda g, z: g * z), known),
        lambda: (mk.Joint(**SWITCHES, beta=lambda g, z: np.where(g == 1, z, 0)), known),
        lambda: (mk.Joint(**SWITCHES, beta=lambda g, z: g * z), lambda g, z: mk.Normal((X * g) @ z, 1)),
        lambda: (mk.Joint(g=SWITCHES["g"], beta=lambda g: spiked(p=g)), known),
        separate_names,
        separate_switches,
    ],
)
def test_every_spelling_is_exact(problem):
    post = mk.posterior(*problem(), Y)
    assert post.method == "closed form"
    check(post, Subsets(X, Y, 2.25, binomial))


SD_PRIOR = mk.Lebesgue(mk.Positive).with_density(lambda s: s**-5 * np.exp(-1 / s**2))


@pytest.mark.parametrize(
    ("prior", "variance"),
    [(NOISE, lambda s: s), (mk.Gamma(2, rate=1), lambda s: 1 / s), (SD_PRIOR, np.square)],
)
def test_conjugate_noise(prior, variance):
    prior = mk.Joint(s=prior, beta=lambda s: spiked(1.5 * np.sqrt(variance(s))).iid(K))
    post = mk.posterior(prior, lambda beta, s: unknown(beta, variance(s)), Y)
    oracle = Subsets(X, Y, 2.25, binomial, inverse_gamma=(2, 1))
    check(post, oracle)
    below = oracle.shares @ stats.invgamma.cdf(0.8, oracle.df / 2, scale=oracle.v * oracle.df / 2)
    close(post.prob(lambda s: variance(s) < 0.8), below)


@pytest.fixture(scope="module")
def full():
    """An intercept that is always in, and unknown noise and inclusion probability."""
    prior = mk.Joint(
        p=mk.Beta(1, 2),
        v=NOISE,
        a=lambda v: mk.Normal(0, var=9 * v),
        beta=lambda v, p: spiked(1.5 * np.sqrt(v), p).iid(K),
    )
    post = mk.posterior(prior, lambda a, beta, v, X: mk.Normal(a + X @ beta, var=v), Y + 2, {"X": X})
    return post, Subsets(
        np.column_stack([np.ones(len(X)), X]),
        Y + 2,
        np.r_[9, np.full(K, 2.25)],
        lambda count: special.betaln(1 + count, 2 + K - count) - special.betaln(1, 2),
        inverse_gamma=(2, 1),
        always=1,
    )


def test_moments_of_all_the_parameters(full):
    post, oracle = full
    close(post.log_evidence, oracle.log_evidence, 1e-12)
    close(post.cov()[2:, 2:], oracle.cov, atol=1e-13)
    noise = oracle.v * oracle.df / (oracle.df - 2)
    close(post.cov()[1, 2:], (oracle.shares * noise) @ (oracle.centres - oracle.mean), atol=1e-13)
    close(post["p"].mean(), oracle.shares @ (1 + oracle.on.sum(axis=1)) / (3 + K))


def test_inclusion(full):
    post, oracle = full
    close(post.expect(lambda beta: beta != 0), oracle.shares @ oracle.on)
    close(post["beta"][3].pdf(0), oracle.shares @ (1 - oracle.on[:, 3]))
    close(post["beta"].atoms.mass(), oracle.shares[0])
    close(post.map(lambda beta: np.sum(beta != 0)).masses, np.bincount(oracle.on.sum(axis=1), oracle.shares))
    kept = oracle.shares * oracle.on[:, 2]
    close(post.given(lambda beta: beta[2] != 0)["a"].mean(), kept @ oracle.centres[:, 0] / kept.sum())


def test_summary(full):
    post, oracle = full
    row = pickle.loads(pickle.dumps(post)).summary().rows["beta[0]"]
    close([oracle.cdf(np.eye(K + 1)[1], row[name]) for name in ("2.5%", "50%")], [0.025, 0.5])
    assert post["beta"][4].median() == 0


def test_predictive(full):
    post, oracle = full
    rows = np.column_stack([np.ones(2), X[:2] + 0.5])
    new = post.predictive(covariates={"X": rows[:, 1:]})
    close(new[1].cdf(2.5), oracle.cdf(rows[1], 2.5, with_noise=True))
    close(new.mean(), rows @ oracle.mean)
    densities = [
        stats.multivariate_t(rows @ centre, rows @ shape @ rows.T + v * np.eye(2), oracle.df).pdf([2, 3])
        for centre, shape, v in zip(oracle.centres, oracle.shapes, oracle.v, strict=True)
    ]
    close(new.pdf([2, 3]), oracle.shares @ densities)


def test_an_event_of_two_coefficients_is_simulated_and_says_so(full):
    post, oracle = full

    def event(beta):
        return (beta[0] > 0) & (beta[1] < 0)

    with pytest.warns(Warning, match="simulated"):
        found = post.prob(event)
    assert abs(found - oracle.cdf(np.eye(K + 1)[2], -1e-300)) < 4 * post.mcse(event) < 0.04


def test_the_density_of_a_pattern_is_prior_times_likelihood():
    post = mk.posterior(spiked().iid(K), known, Y)
    beta = np.array([0.9, 0, 0.2, 0, 0, 0])
    log = binomial(2) + stats.norm.logpdf([0.9, 0.2], 0, 1.5).sum() + stats.norm.logpdf(Y, X @ beta).sum()
    close(post.local_density(beta), (2, log - post.log_evidence))


@pytest.fixture(scope="module")
def independent():
    """The slab does not scale with the noise."""
    post = mk.posterior(mk.Joint(v=NOISE, beta=spiked().iid(K)), unknown, Y)
    return post, Subsets(X, Y, lambda v: 2.25 / v, binomial, NOISE_NODES)


def test_noise_that_is_not_conjugate(independent):
    post, oracle = independent
    assert post.method == "quadrature"
    check(post, oracle, 1e-9)
    close(post["v"].mean(), oracle.shares @ oracle.v, 1e-8)


def test_draws(independent):
    post, oracle = independent
    draws = post.sample(20_000, rng=0)
    noise_variance = oracle.shares @ oracle.v**2 - (oracle.shares @ oracle.v) ** 2
    errors = np.r_[draws["beta"].mean(axis=0) - oracle.mean, draws["v"].mean() - oracle.shares @ oracle.v]
    assert np.all(np.abs(errors) < 4.5 * np.sqrt(np.r_[np.diag(oracle.cov), noise_variance] / 20_000))
    close(np.mean(draws["beta"] != 0, axis=0), oracle.shares @ oracle.on, atol=0.015)
    close(draws["beta"].var(axis=0)[:3], np.diag(oracle.cov)[:3], 0.1)


def test_fifteen_orthogonal_columns_are_fifteen_separate_problems():
    Q = np.linalg.qr(design(15)[0])[0]
    y = Q @ np.linspace(-4, 4, 15)
    post = mk.posterior(spiked().iid(15), lambda beta: mk.Normal(Q @ beta, 1), y)
    slab, spike = 0.3 * stats.norm.pdf(Q.T @ y, 0, np.sqrt(3.25)), 0.7 * stats.norm.pdf(Q.T @ y)
    close(post.mean(), slab / (slab + spike) * (Q.T @ y) * 2.25 / 3.25, atol=1e-12)
    close(post[3].atoms.mass(), (spike / (slab + spike))[3])


def test_an_improper_posterior_is_refused():
    flat = mk.Lebesgue()
    prior = mk.Joint(a=flat, b=flat, beta=spiked().iid(K))
    with pytest.raises(mk.ImproperPosteriorError, match="flat direction"):
        mk.posterior(prior, lambda a, b, beta: mk.Normal(a + b + X @ beta, 1), Y)


def test_sixteen_coefficients_are_refused_with_the_limit():
    wide, y = design(16)
    with pytest.raises(mk.UnsupportedError, match="limit is 15"):
        mk.posterior(spiked().iid(16), lambda beta: mk.Normal(wide @ beta, 1), y)


def test_observing_a_member_of_a_joint_gives_the_same_posterior():
    post = mk.Joint(beta=spiked().iid(K), y=known).given(y=Y)
    close(post["beta"].mean(), Subsets(X, Y, 2.25, binomial).mean, atol=1e-12)


def test_a_noise_with_a_few_values():
    post = mk.posterior(mk.Joint(v=mk.Discrete([0.5, 1], [0.25, 0.75]), beta=spiked().iid(K)), unknown, Y)
    check(post, Subsets(X, Y, lambda v: 2.25 / v, binomial, [(0.5, np.log(0.25)), (1, np.log(0.75))]))


def test_units_that_differ_by_twelve_orders():
    units = np.logspace(-6, 6, K)
    post = mk.posterior(spiked(1.5 * units), lambda beta: known(beta / units), Y)
    close(post.mean() / units, Subsets(X, Y, 2.25, binomial).mean, atol=1e-12)


def test_an_event_too_rare_for_the_draws():
    Q = np.linalg.qr(X[:, :5])[0]
    post = mk.posterior(spiked().iid(5), lambda beta: mk.Normal(Q @ beta, 1), Y)
    close(post.prob(lambda beta: (beta[3] > 3) & (beta[4] > 3)), post[3].sf(3) * post[4].sf(3), 1e-7)
