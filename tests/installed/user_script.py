"""A user's program, for `mypy --strict` against the installed package. It also runs.

`assert_type` fails where a type has degraded to `Any`. Each `type: ignore` marks a mistake that must be
caught, since strict mode reports an unused one.
"""

from collections.abc import Mapping
from typing import Any, assert_type

import numpy as np
from hypothesis import given, settings
from hypothesis.strategies import SearchStrategy
from numpy.typing import NDArray

import measurekit as mk
from measurekit import testing

Floats = NDArray[np.float64]


def wages(w: float, a: float) -> mk.Measure:
    return 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w)


def normal(mu: float, sd: float) -> mk.Normal:
    return mk.Normal(mu, sd)


def ratio(mu: Floats, sd: Floats) -> Floats:
    return mu / sd


class Rayleigh(mk.Family):
    domains = {"rate": mk.Positive}
    reference = mk.Lebesgue(mk.Positive)

    @staticmethod
    def log_density(x: Floats, rate: float) -> Floats:
        return np.log(2 * rate * x) - rate * x**2


def sets() -> None:
    unit = mk.Interval(0, 1, closed="left")
    assert_type((unit | mk.Points([2, 3])) & mk.Positive - ~mk.Reals, mk.Set)
    assert 0.5 in unit and 0 in mk.Naturals and mk.Integers != mk.Naturals
    assert np.eye(2) in mk.PositiveDefinite(2) and [0.5, 0.5] in mk.Simplex(2)


def building() -> None:
    m, n = mk.Normal(0, var=4), mk.Gamma(2, rate=1)
    built = [
        m + n,
        np.float64(0.5) * m,
        m / 2,
        sum([m, n], 0 * m),
        mk.Mixture([m, n], [0.5, 0.5]),
        mk.Discrete({"a": 0.5, "b": 0.5}),
        mk.Discrete([1, 2], np.array([0.5, 0.5])),
        mk.Counting([0, 1]) + mk.Lebesgue(),
        m.with_density(lambda x: x**2).normalize(),
        m.with_log_density(np.negative).restrict(mk.Positive),
        m.given(lambda x: x > 0).map(np.log).shift(1).scale(2).censor(lower=0),
        m.iid(3)[0],
        mk.Poisson([1, 2]).product(),
        mk.convolve(m, m, m),
        mk.compound(mk.Poisson(2), n),
        mk.order_statistic(m, 1, 3),
        mk.predictive(n, mk.Poisson),
        mk.Dirichlet([1, 2, 3]),
        mk.MultivariateNormal([0, 0], np.eye(2)),
        mk.Tweedie(1, 1, 1.5),
        mk.Binomial(10, logit=0.0),
        Rayleigh(rate=1),
    ]
    assert_type(built, list[mk.Measure])
    assert_type(mk.from_scipy(mk.to_scipy(m)), mk.Measure)
    assert_type(n.params, Mapping[str, Any])
    total = sum([0.5 * m, 0.5 * n])
    assert total and total.mass() == 1


def asking() -> None:
    m, n = wages(2, 1), mk.Exponential(scale=1)
    assert_type(m.base, mk.Measure)
    assert_type(m.support, mk.Set)
    assert_type(m.hdi(0.5), mk.Set)
    assert_type(m.closed_form, mk.Measure | None)
    assert_type(m.decompose(n), tuple[mk.Measure, mk.Measure])
    assert_type(m.error, float)
    assert_type(m.batch_shape, tuple[int, ...])
    dimension, log = m.local_density(2)
    low, high = m.interval(0.9)
    numbers: list[float] = [dimension, log, low, high, m.pdf(2, wrt=m.base), m.prob(mk.Interval(2, 3))]
    numbers += [m.mean(), m.quantile(0.5), m.expect(lambda x: x**2), mk.kl(m, n), mk.wasserstein(m, n)]
    assert m.atoms.points.tolist() == [2] and m.continuous << n and mk.singular(m.atoms, n)
    assert m.method == "closed form" and m.sample((2, 3), rng=np.random.default_rng(0)).shape == (2, 3)


def several_variables() -> mk.Joint:
    j = mk.Joint(
        tau=mk.Gamma(3, rate=2), mu=lambda tau: mk.Normal(0, precision=tau), sd=lambda tau: tau**-0.5
    )
    assert_type(j["mu"], mk.Measure)
    assert_type(j["mu", "sd"], mk.Joint)
    assert_type(j.map(ratio), mk.Measure)
    assert_type(j.map(lambda mu, sd: mu / sd), mk.Measure)
    assert_type(j.map(lambda mu, sd: {"z": mu / sd}), mk.Joint)
    assert_type(j.given(lambda mu: mu > 0), mk.Joint)
    assert_type(j.given(sd=0.5), mk.Joint)
    assert_type(0.5 * j + j * 0.25 + j / 4, mk.Joint)
    assert_type(j.restrict(lambda mu: mu > 0).with_density(lambda tau: tau).normalize(), mk.Joint)
    assert_type(j.sample(9, rng=0), dict[str, Any])
    assert_type(list(j), list[str])
    assert j.logpdf(tau=1.0, mu=0.0) < 0
    return j


def bayes() -> None:
    prior = mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Exponential(rate=1))
    post = mk.posterior(prior, wages, [2.1, 3.4, 2.7], atol=0, ess=1000, rng=0)
    assert_type(post, mk.JointPosterior)
    assert_type(post["w"], mk.Measure)
    assert_type(post.update([5.0])["w", "a"], mk.Joint)
    assert_type(post.given(a=1.0).names, tuple[str, ...])
    assert_type(post.mean(), dict[str, Any])
    assert_type(post.log_evidence, float)
    assert_type(post.evidence_dimension, int)

    plain = mk.posterior(mk.Gamma(2, rate=1), Rayleigh, mk.Between([0, 1], [1, np.inf]))
    assert_type(plain.update([1.0]), mk.Posterior)
    assert_type(plain.predictive(), mk.Measure)
    assert_type(plain.summary(), mk.Summary)
    assert_type(mk.log_bayes_factor(plain, plain), float)
    assert_type(mk.derive(plain).latex(), str)
    mk.posterior(mk.Lebesgue(), lambda mu: mk.Normal(mu, 1), mk.NormalSummary(n=5, mean=0.0, var=1.0))

    verdict = mk.domination(wages, prior)
    if isinstance(verdict, mk.Undominated):
        assert_type(verdict.parameters, tuple[str, ...])
    else:
        assert_type(verdict.base, mk.Measure)
    try:
        mk.likelihood(wages, [2.1])
    except mk.NotDominatedError as error:
        assert error.domination.parameters == ("w",)

    likelihood = mk.likelihood(normal, [1.0, 2.0, 4.0], over={"sd": mk.Positive})
    assert_type(likelihood.proportional_to(likelihood), bool)
    assert_type(likelihood.mle().estimate, dict[str, Any])
    assert_type(likelihood.mle().log_likelihood, float)
    assert mk.fisher_information(normal, mu=0, sd=1).shape == (2, 2)
    assert_type(mk.jeffreys(mk.Poisson), mk.Measure)


@settings(max_examples=3, deadline=None, derandomize=True)
@given(testing.probability_measures(), testing.sets())
def a_law(m: mk.Measure, region: mk.Set) -> None:
    assert 0 <= m.prob(region) <= 1


def checks() -> None:
    def sampler(data: Floats, size: int, rng: np.random.Generator) -> Floats:
        return rng.beta(1 + data.sum(), 1 + len(data) - data.sum(), size)

    assert_type(testing.measures(), SearchStrategy[mk.Measure])
    testing.check_measure(m := wages(2, 1))
    testing.check_sampler(m.sample(100, rng=0), m, false_alarm=1e-9)
    testing.check_posterior(mk.Beta(1, 1), mk.Bernoulli, sampler, rows=3, rng=0)


def pictures(m: mk.Measure) -> None:
    mk.plot(m, m, kind="cdf").set_title("Wages")


def mistakes(m: mk.Measure, j: mk.Joint) -> None:
    mk.Gaussian(0, 1)  # type: ignore[attr-defined]
    mk.Normal(0, sigma=1)  # type: ignore[call-arg]
    mk.Gamma(2, 3)  # type: ignore[arg-type]
    mk.Interval(0, 1, closed="open")  # type: ignore[arg-type]
    mk.plot(m, kind="pdf")  # type: ignore[arg-type]
    mk.Between(0, 1, closed="open")  # type: ignore[arg-type]
    mk.posterior(j, wages, [1.0], tolerance=0)  # type: ignore[call-overload]
    mk.posterior(j, wages, [1.0]).update([2.0])["w"].ppf(0.5)  # type: ignore[attr-defined]
    j.map(lambda w: w**2).rvs()  # type: ignore[attr-defined]
    m.censor(low=0)  # type: ignore[call-arg]
    m.sample(3, seed=0)  # type: ignore[call-arg]
    m.given(w=1)  # type: ignore[call-arg]
    testing.check_law(m)  # type: ignore[attr-defined]
    m + 1.0  # type: ignore[operator]


if __name__ == "__main__":
    sets()
    building()
    asking()
    several_variables()
    bayes()
    a_law()
    checks()
