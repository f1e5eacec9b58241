"""Mixed discrete and continuous data, each against its formula."""

import numpy as np
import pytest
from scipy import integrate, special

import measurekit as mk
from tests.compare import close

HEAPS = np.log((10_000 * np.arange(1, 21) + 5) / 52)


def gamma_rate(a):
    return mk.Gamma(2, rate=a)


def heaped(q, a):
    return mk.Discrete(HEAPS, q[:20]) + q[20] * mk.Exponential(rate=a)


def minimum_wage(w, a):
    return 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=a).shift(w)


WAGE_PRIOR = mk.Joint(w=mk.Gamma(2, rate=1), a=mk.Exponential(rate=1))
HEAP_PRIOR = mk.Joint(q=mk.Dirichlet(np.ones(21)), a=mk.Exponential(rate=1))


def test_a_gamma_rate_is_recognised():
    post = mk.posterior(mk.Exponential(rate=1), gamma_rate, [0.7, 3.1])
    assert post.closed_form == mk.Gamma(5, rate=4.8)
    close(post.expect(lambda a: 2 / a), 4.8 / 2)
    close(post.log_evidence, np.log(0.7 * 3.1 * 24 / 4.8**5), 1e-12)


def test_a_flat_prior_is_the_limit_of_exponentials():
    flat = mk.posterior(mk.Lebesgue(mk.Positive), gamma_rate, [0.7, 3.1])
    assert flat.closed_form == mk.Gamma(5, rate=3.8)
    close(flat.expect(lambda a: 2 / a), np.mean([0.7, 3.1]))
    close(mk.posterior(mk.Exponential(rate=1e-10), gamma_rate, [0.7, 3.1]).cdf(1), flat.cdf(1))


def test_the_share_of_men_with_no_schooling():
    post = mk.posterior(mk.Uniform(0, 1), lambda p: mk.Bernoulli(p), np.arange(329_509) < 598)
    assert post.closed_form == mk.Beta(599, 328_912)
    close([post.mode(), post.mean()], [598 / 329_509, 599 / 329_511], 1e-12)


def test_odds_of_hundreds_of_thousands_in_logs():
    x = np.random.default_rng(0).normal(5.9, 0.6, 300_000)
    laws = {"exponential": mk.Exponential(rate=0.1695), "pareto": mk.Lomax(1, scale=1 / 3.0634)}
    post = mk.posterior(mk.Discrete({"exponential": 0.5, "pareto": 0.5}), lambda name: laws[name], x)
    odds = np.sum(np.log(3.0634 / (1 + 3.0634 * x) ** 2) - np.log(0.1695) + 0.1695 * x)
    assert odds < -500_000
    close(post.logpdf("pareto"), odds, 1e-12)
    assert post.mode() == "exponential"


def heaped_wages(rng, n):
    return np.where(rng.random(n) < 0.1, rng.choice(HEAPS[:7], n), rng.exponential(6, n))


def test_heaps_give_a_dirichlet_and_a_gamma():
    x = heaped_wages(np.random.default_rng(1), 20_000)
    counts, rest = np.sum(x[:, None] == HEAPS, axis=0), x[~np.isin(x, HEAPS)]
    alpha = 1 + np.append(counts, rest.size)
    post = mk.posterior(HEAP_PRIOR, heaped, x)
    assert post.closed_form == mk.Joint(q=mk.Dirichlet(alpha), a=mk.Gamma(1 + rest.size, rate=1 + rest.sum()))
    log_q = special.gammaln(21) + special.gammaln(alpha).sum() - special.gammaln(alpha.sum())
    log_a = special.gammaln(1 + rest.size) - (1 + rest.size) * np.log(1 + rest.sum())
    close(post.log_evidence, log_q + log_a, 1e-12)
    assert (post.method, post.evidence_dimension) == ("closed form", rest.size)


@pytest.mark.parametrize("rounded", [lambda x: np.round(x, 5), np.vectorize(lambda x: float(f"{x:.6g}"))])
def test_rounded_heaps_are_refused_until_atol_is_given(rounded):
    x = heaped_wages(np.random.default_rng(2), 2000)
    with pytest.raises(mk.AmbiguousDataError, match="atol=5e-06"):
        mk.posterior(HEAP_PRIOR, heaped, rounded(x))
    assert mk.posterior(HEAP_PRIOR, heaped, rounded(x), atol=5e-6).evidence_dimension == np.sum(
        ~np.isin(x, HEAPS)
    )
    assert mk.posterior(HEAP_PRIOR, heaped, rounded(x), atol=0).evidence_dimension == 2000


@pytest.mark.parametrize("n", [1, 5, 400])
def test_a_minimum_wage_has_an_atom_and_a_density(n):
    y = 2 + np.random.default_rng(n).exponential(1.5, n)
    least, total = y.min(), y.sum()
    spread = 1 + total - n * least
    atom = 0.3 * least * np.exp(-least)

    def density(w):
        """With `a` integrated out, on the scale of `atom`."""
        return 0.7 * w * np.exp(-w) * n / spread * (spread / (1 + total - n * w)) ** (n + 1)

    rest = integrate.quad(density, 0, least, points=[least * (1 - 1 / n)], epsrel=1e-12)[0]
    post = mk.posterior(WAGE_PRIOR, minimum_wage, y)
    close(post["w"].atoms.points, [least])
    close(post["w"].atoms.masses, [atom / (atom + rest)])
    close(post["w"].pdf(least * 0.999), density(least * 0.999) / (atom + rest))
    scale = (n - 1) * np.log(0.7) + special.gammaln(n) - n * np.log(spread)
    close(post.log_evidence, scale + np.log(atom + rest))
    assert post.evidence_dimension == n


def test_a_tie_settles_the_minimum_wage():
    post = mk.posterior(WAGE_PRIOR, minimum_wage, [3.4, 2.1, 2.7, 2.1])
    assert post.closed_form == mk.Joint(w=mk.Dirac(2.1), a=mk.Gamma(3, rate=2.9))
    assert post.evidence_dimension == 3


def test_no_likelihood_exists_for_a_minimum_wage():
    with pytest.raises(mk.NotDominatedError, match="atom at w") as caught:
        mk.likelihood(minimum_wage, [2.1, 3.4])
    assert caught.value.domination.parameters == ("w",)


def test_a_moving_support_is_dominated():
    post = mk.posterior(mk.Exponential(rate=1), lambda u: mk.Uniform(0, u), [0.5, 1.2, 2])
    close(np.exp(post.log_evidence), special.expn(3, 2) / 4)
    close(post.mean(), 2 * special.expn(2, 2) / special.expn(3, 2))
