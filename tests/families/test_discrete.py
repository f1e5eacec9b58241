"""What is particular to the laws of counts, and to Tweedie: edges, ties, huge counts and traced forms."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import measurekit as mk
from measurekit.expr import Program, Variable, expand_stable, walk
from measurekit.numerics.special.smooth_sums import log_smooth_sum


@pytest.mark.parametrize(
    ("law", "point"),
    [
        (mk.Bernoulli(0), 0),
        (mk.Bernoulli(1), 1),
        (mk.Binomial(5, 1), 5),
        (mk.Binomial(0, 0.3), 0),
        (mk.Poisson(0), 0),
        (mk.Geometric(1), 0),
        (mk.NegativeBinomial(2.5, mean=0), 0),
        (mk.BetaBinomial(0, 2, 3), 0),
        (mk.Hypergeometric(0, 0, 0), 0),
        (mk.Hypergeometric(4, 0, 3), 3),
        (mk.Hypergeometric(4, 2, 6), 4),
        (mk.DiscreteUniform(-2, -2), -2),
        (mk.Categorical([0, 1, 0]), 1),
        (mk.Tweedie(0, 1, 1.5), 0),
        (mk.Tweedie(2.5, 0, 1.5), 2.5),
    ],
    ids=repr,
)
def test_a_degenerate_law_is_a_point_mass(law, point):
    assert law == mk.Dirac(point)
    assert (law.mean(), law.var(), law.sample(rng=0)) == (point, 0, point)


@pytest.mark.parametrize(
    "family",
    [
        lambda t: mk.Bernoulli(t),
        lambda t: mk.Binomial(3, 1 - t),
        lambda t: mk.Binomial(t, 0.3),
        lambda t: mk.Poisson(t),
        lambda t: mk.Geometric(mean=t),
        lambda t: mk.NegativeBinomial(2, 1 - t),
        lambda t: mk.BetaBinomial(t, 2, 3),
        lambda t: mk.Hypergeometric(t, t, t),
        lambda t: mk.Hypergeometric(300, 400, t),
        lambda t: mk.DiscreteUniform(0, t),
        lambda t: mk.Categorical(np.stack([t, 1 - t])),
    ],
)
def test_a_traced_law_reaches_its_point_mass(family):
    t, k = Variable("t"), np.arange(-1.0, 5)
    for query, args in [("logpdf", [k]), ("cdf", [k]), ("sf", [k]), ("mean", []), ("var", [])]:
        with np.errstate(all="ignore"):
            actual = Program([getattr(family(t), query)(*args)], [t]).first(0.0)
        assert_allclose(actual, getattr(family(0.0), query)(*args), 1e-14, err_msg=query)


def test_tiny_chances_keep_their_logs():
    assert mk.Bernoulli(1e-20).logpdf(0) == -1e-20
    assert mk.Bernoulli(logit=[-1e4, 1e4]).logpdf([1, 0]).tolist() == [-1e4, -1e4]
    assert mk.Binomial(3, logit=1e4).support == mk.Points([0, 1, 2, 3])
    assert_allclose(mk.BetaBinomial(2, 1e-3, 1e9).logpdf(0), -1e-12 - 1e-3 / (1e9 + 1), 1e-12)
    assert_allclose(mk.Hypergeometric(1, 1e9 - 1, 1).logpdf(0), np.log1p(-1e-9), 1e-12)


@pytest.mark.parametrize("spell", [lambda t: {"logit": t}, lambda t: {"p": special.expit(t)}])
def test_a_traced_logit_stays_in_logs(spell):
    t = Variable("t")
    textbook = expand_stable(mk.Binomial(5, **spell(t)).logpdf(2))
    assert "log_expit" in {node.op.name for node in walk(textbook)}
    assert_allclose(Program([textbook], [t]).first(1e4), np.log(10) - 3e4, 1e-14)


@pytest.mark.parametrize(
    ("prior", "model", "count", "posterior"),
    [
        (mk.Beta(2, 3), mk.Bernoulli, 0, mk.Beta(2, 4)),
        (mk.Beta(2, 3), lambda p: mk.Binomial(10, p), 4, mk.Beta(6, 9)),
        (mk.Beta(2, 3), mk.Geometric, 4, mk.Beta(3, 7)),
        (mk.Beta(2, 3), lambda p: mk.NegativeBinomial(2.5, p), 4, mk.Beta(4.5, 7)),
        (mk.Gamma(2, rate=3), mk.Poisson, 4, mk.Gamma(6, rate=4)),
    ],
)
def test_traced_densities_show_their_conjugacy(prior, model, count, posterior):
    tilted = prior.with_log_density(lambda theta: model(theta).logpdf(count))
    assert tilted.normalize().closed_form == posterior


@pytest.mark.parametrize(
    ("law", "mode"),
    [
        (mk.Bernoulli(0.5), 0),
        (mk.Binomial(99, 0.07), 6),
        (mk.Binomial(4, logit=1e4), 4),
        (mk.Poisson(3), 2),
        (mk.NegativeBinomial(3, 0.5), 1),
        (mk.BetaBinomial(5, 1, 1), 0),
        (mk.BetaBinomial(5, 0.5, 0.5), 0),
        (mk.BetaBinomial(5, 0.5, 0.4), 5),
        (mk.BetaBinomial(5, 3, 3), 2),
        (mk.Hypergeometric(4, 4, 3), 1),
        (mk.Categorical([0.2, 0.4, 0.4]), 1),
    ],
    ids=repr,
)
def test_the_mode_is_the_least_of_ties(law, mode):
    assert law.mode() == mode


@pytest.mark.parametrize(
    "law",
    [
        mk.Poisson(1e15),
        mk.Poisson(1e20),
        mk.Binomial(1e9, 0.3),
        mk.Binomial(1e20, 3e-20),
        mk.Binomial(1e15, logit=33),
        mk.Geometric(1e-20),
        mk.NegativeBinomial(2.5, mean=1e20),
        mk.BetaBinomial(1e12, 1e-3, 2e-3),
        mk.Hypergeometric(2e9, 3e9, 1e9),
        mk.Hypergeometric(5, 1e12, 4e11),
        mk.DiscreteUniform(-1e20, 1e20),
        mk.Tweedie(1e9, 1e-8, 1.5),
    ],
    ids=repr,
)
def test_draws_of_huge_counts_fit_the_cdf(law):
    draws = law.sample(20_000, rng=0)
    x = np.quantile(draws, np.linspace(0.02, 0.98, 15), method="lower")
    assert_allclose(np.mean(draws[:, None] <= x, axis=0), law.cdf(x), atol=0.019)


def test_a_draw_beyond_the_floats_is_infinite():
    assert np.all(mk.NegativeBinomial(300, 1e-308).sample(5, rng=0) == np.inf)


def test_the_cdf_at_the_centre_of_a_huge_symmetric_law():
    n = 10**9
    with mp.workdps(40):
        middle = mp.binomial(n, n // 2)
        masses = (
            middle**2 / mp.binomial(2 * n, n),
            middle * mp.beta(n // 2 + n, n // 2 + n) / mp.beta(n, n),
            middle / mp.mpf(2) ** n,
        )
    laws = mk.Hypergeometric(n, n, n), mk.BetaBinomial(n, n, n), mk.Binomial(n, 0.5)
    assert_allclose([law.cdf(n // 2) for law in laws], [float(1 + mass) / 2 for mass in masses], 1e-12)


def test_small_and_huge_counts_are_drawn_in_one_batch():
    draws = mk.Poisson([0, 0.5, 1e12]).sample(20_000, rng=0)
    assert_allclose([draws.mean(axis=0), draws.var(axis=0)], [[0, 0.5, 1e12]] * 2, 0.06)


def test_a_traced_categorical_adds_its_count_to_a_dirichlet():
    tilted = mk.Dirichlet([1, 2, 3]).with_log_density(lambda p: mk.Categorical(p).logpdf(1)).normalize()
    assert tilted.method == "closed form"
    assert_allclose(tilted.mean(), np.array([1, 3, 3]) / 7, 1e-12)


def test_a_categorical_place_with_no_chance_is_outside_the_support():
    assert mk.Categorical([0.2, 0, 0.8]).support == mk.Points([0, 2])


def test_tweedie_at_the_ends_of_its_powers():
    assert mk.Tweedie(3, 0.5, 1) == mk.Poisson(6).scale(0.5)
    assert mk.Tweedie(3, 0.5, 2) == mk.Gamma(2, scale=1.5)
    assert mk.Tweedie(3, 0.5, 1.5).base == mk.Lebesgue(mk.Positive) + mk.Counting([0])


@given(st.floats(1e-3, 1e6), st.floats(1e-2, 1e2), st.floats(1, 2))
def test_tweedie_has_its_variance_function(mean, dispersion, power):
    law = mk.Tweedie(mean, dispersion, power)
    assert_allclose([law.mean(), law.var()], [mean, dispersion * mean**power], 1e-12)


@pytest.mark.parametrize(
    "build",
    [
        lambda: mk.Hypergeometric(2, 3, 6),
        lambda: mk.DiscreteUniform(3, 2),
        lambda: mk.Categorical([0.5, 0.6]),
        lambda: mk.Geometric(0),
        lambda: mk.Tweedie(1, 1, 3),
    ],
)
def test_parameters_that_give_no_law_are_refused(build):
    with pytest.raises(mk.InvalidParameterError):
        build()


@given(st.lists(st.integers(1, 600) | st.integers(1, 10**12), min_size=1, max_size=5))
def test_smooth_sums_agree_with_harmonic_numbers(lengths):
    n = np.array(lengths, dtype=float)
    expected = 2 * (special.digamma(n + 1) + np.euler_gamma) / (n + 1)
    assert_allclose(np.exp(log_smooth_sum(lambda k, n: -np.log(k * (n + 1 - k)), 1.0, n, n)), expected, 1e-13)


@pytest.mark.parametrize("k", [2, 3, 7])
@pytest.mark.parametrize(
    "law",
    [
        mk.Poisson([0.0, 1e-8, 30.0]),
        mk.Binomial([0, 2, 40], [0.5, 1.0, 0.3]),
        mk.NegativeBinomial([0.1, 6.5, 2.0], [0.3, 0.12, 1.0]),
        mk.Geometric([0.1, 0.9, 1.0]),
    ],
    ids=repr,
)
def test_whole_moments_are_sums_over_the_masses(law, k):
    counts = np.arange(3000.0)[:, None]
    assert_allclose(law.moment(k), np.sum(counts**k * law.pdf(counts), axis=0), rtol=1e-12)
