"""The quick routes agree with the general one, which a batch of one always takes."""

import numpy as np
import pytest
from scipy import stats

import measurekit as mk
from tests.benchmarks.families import SCALAR
from tests.compare import close

SIZE = 210_000
LAWS = {name: case[0]() for name, case in SCALAR.items()} | {
    "huge Poisson": mk.Poisson(1e7),
    "Categorical": mk.Categorical([0.7, 0, 0.1, 0.2]),
    "Tweedie": mk.Tweedie(2, 1, 1.5),
    "atoms on a density": 0.2 * mk.Dirac(0.3) + 0.3 * mk.Poisson(2).scale(0.1) + 0.5 * mk.Normal(0, 1),
    "a gap": mk.Mixture([mk.Uniform(0, 1), mk.Beta(2, 3).shift(2)], [0.5, 0.5]),
    "three bells": mk.Mixture([mk.Normal(-2, 1), mk.Normal(0.5, 1), mk.Cauchy(4, 1)], [0.2, 0.5, 0.3]),
    "far apart": mk.Mixture([mk.Normal(-30, 1), mk.Normal(30, 2)], [0.7, 0.3]),
    "truncated": mk.Gamma(2, rate=1).given(mk.Interval(1, 4)),
    "by quadrature": mk.Lebesgue().with_log_density(lambda x: -(x**4)).normalize(),
}
CHECKED = np.r_[:9, 9:SIZE:1997]


def general(law):
    return np.ones(1) * law


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize("query", ["logpdf", "pdf", "cdf", "sf", "logsf"])
def test_points(name, query):
    law = LAWS[name]
    x = law.sample(SIZE, rng=0).astype(float)
    x[:9] = [np.nan, np.inf, -np.inf, -1, 0, 0.5, 1, 3, 1e6]
    want = getattr(general(law), query)(x[CHECKED])
    np.testing.assert_allclose(
        getattr(law, query)(x)[CHECKED], want, rtol=1e-11, atol=1e-13 * (query == "logpdf")
    )
    np.testing.assert_allclose([getattr(law, query)(each) for each in x[:12]][:9], want[:9], rtol=1e-11)


@pytest.mark.parametrize("name", [name for name in LAWS if name != "Tweedie"])
@pytest.mark.parametrize("query", ["quantile", "isf"])
def test_levels(name, query):
    law, p = LAWS[name], np.random.default_rng(0).random(SIZE)
    p[:9] = [np.nan, 0, 1, 0.5, 0.7, 0.8, 1e-30, 1 - 1e-12, 0.3]
    want = getattr(general(law), query)(p[CHECKED])
    np.testing.assert_allclose(getattr(law, query)(p)[CHECKED], want, rtol=1e-11, atol=1e-14)
    np.testing.assert_allclose(
        [getattr(law, query)(each) for each in p[:9]], want[:9], rtol=1e-11, atol=1e-14
    )


@pytest.mark.parametrize("name", ["Gamma", "StudentT", "Poisson", "atoms on a density"])
def test_a_table_keeps_quantiles_in_order(name):
    assert np.all(np.diff(LAWS[name].quantile(np.linspace(0.001, 0.999, SIZE))) >= 0)


def test_a_quantile_on_an_atom_is_that_atom():
    law = LAWS["atoms on a density"]
    p = np.linspace(law.cdf(0.2999) + 1e-3, law.cdf(0.3), SIZE)
    close(law.pdf(law.quantile(p)), 0.2 + 0.3 * stats.poisson.pmf(3, 2))


@pytest.mark.parametrize("name", LAWS)
def test_large_samples_fit_the_cdf_and_repeat(name):
    law = LAWS[name]
    draws = law.sample((3, SIZE), rng=1)
    assert np.array_equal(draws, law.sample((3, SIZE), rng=1))
    assert draws.dtype == law.sample(2, rng=1).dtype
    x = law.quantile([0.001, 0.2, 0.5, 0.9])
    # Dvoretzky, Kiefer and Wolfowitz's bound at a false-alarm rate of 1e-6.
    assert np.max(np.abs(np.mean(draws.reshape(-1, 1) <= x, axis=0) - law.cdf(x))) < np.sqrt(7.3 / draws.size)


@pytest.mark.parametrize("other", [mk.Dirac(3), mk.Binomial(4, 0.5), mk.Dirac(2.7).shift(0.3)])
def test_every_float_for_a_shared_atom_has_all_its_mass(other):
    law = 0.5 * other + 0.5 * mk.Poisson(30).scale(0.1)
    draws = law.sample(500, rng=0)
    close(law.pdf(draws[np.abs(draws - 3) < 0.01]), 0.5 * other.pdf(3) + 0.5 * stats.poisson.pmf(30, 30))


@pytest.mark.parametrize(
    "law", [mk.Poisson(7.5), mk.DiscreteUniform(-5, 90).scale(2), mk.Normal(3, 2)], ids=repr
)
def test_integers_are_looked_up(law):
    k = np.random.default_rng(0).integers(-9, 120, (3, 5000), dtype=np.int8)
    close([law.logpdf(k), law.cdf(k)], [general(law).logpdf(k), general(law).cdf(k)], 1e-12)


@pytest.mark.parametrize("law", [mk.Normal(1e9, 1e-3), mk.Gamma(1e7, rate=3), mk.Beta(2e6, 3e6)], ids=repr)
def test_a_textbook_form_that_cancels_is_not_used(law):
    x = law.sample(SIZE, rng=0)
    close(law.logpdf(x)[CHECKED], general(law).logpdf(x[CHECKED]), 1e-12, atol=1e-12)


@pytest.mark.parametrize("name", ["Uniform", "Gamma", "Poisson", "three bells", "atoms on a density"])
@pytest.mark.parametrize("bad", [-1e-300, 1 + 1e-15, np.inf])
def test_one_bad_level_among_many_is_refused(name, bad):
    p = np.random.default_rng(0).random(SIZE)
    p[-7] = bad
    with pytest.raises(mk.InvalidParameterError, match="between 0 and 1"):
        LAWS[name].quantile(p)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 0.0, -1.0, 1e300])
@pytest.mark.parametrize("name", ["Normal", "StudentT", "Exponential", "InverseGamma", "Uniform"])
def test_one_odd_point_among_many(name, odd):
    x = np.linspace(1.5, 2.5, SIZE)
    x[-7] = odd
    for query in ("logpdf", "pdf"):
        want = getattr(general(LAWS[name]), query)(odd)
        np.testing.assert_allclose(getattr(LAWS[name], query)(x)[-7], want[0], rtol=1e-12)


SPREADS = np.array([[2.0, 0.3], [0.3, 1.0]])
VECTOR_LAWS = [
    mk.Dirichlet([1, 2, 3]),
    mk.Multinomial(9, [0.2, 0.3, 0.5]),
    mk.DirichletMultinomial(9, [0.5, 2, 3]),
    mk.MultivariateNormal([1, 2], SPREADS),
    mk.MultivariateNormal([1, 2], [[1, 2], [2, 4]]),
    mk.MultivariateT(7, [1, 2], SPREADS),
]


@pytest.mark.parametrize(
    "law", [*VECTOR_LAWS, mk.Wishart(3, SPREADS), mk.InverseWishart(3, SPREADS)], ids=repr
)
def test_one_vector(law):
    x = law.sample(5, rng=0).astype(float)
    x[1] += 0.5
    x[2] *= -1
    x[3].flat[0] = np.nan
    np.testing.assert_allclose([law.logpdf(each) for each in x], general(law).logpdf(x), rtol=1e-13)


def test_a_matrix_changed_by_its_owner_is_read_again():
    law, x = mk.Wishart(3, SPREADS), np.eye(2)
    law.logpdf(x)
    x[0, 0] = 5.0
    close(law.logpdf(x), stats.wishart(3, SPREADS).logpdf(x), 1e-12)


@pytest.mark.parametrize("law", VECTOR_LAWS, ids=repr)
def test_many_vectors(law):
    x = law.sample(SIZE, rng=0)
    assert np.all(np.abs(x.mean(axis=0) - law.mean()) < 5 * law.std() / SIZE**0.5)
    close(law.logpdf(x)[CHECKED], general(law).logpdf(x[CHECKED]), 1e-13, atol=1e-14)


def test_one_point_at_which_a_users_formula_overflows():
    class LogLogistic(mk.Family):
        domains = {"b": mk.Positive}
        reference = mk.Lebesgue(mk.Positive)

        @staticmethod
        def log_density(x, b):
            return np.log(b) + (b - 1) * np.log(x) - 2 * np.log(1 + x**b)

    close(LogLogistic(3).logpdf(1e200), np.log(3) - 4 * np.log(1e200))
