import mpmath as mp
import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

import measurekit as mk
from measurekit.measures.distances import kl, total_variation, wasserstein
from measurekit.pieces.information import relative_entropy

NORMAL = mk.Normal(0, 1)
SPIKED = 0.3 * mk.Dirac(0) + 0.7 * NORMAL


def near(value, rel=1e-8):
    return pytest.approx(value, rel=rel, abs=0)


def test_across_an_atom():
    assert kl(SPIKED, NORMAL) == np.inf
    assert kl(NORMAL, SPIKED) == near(-np.log(0.7))
    assert total_variation(SPIKED, NORMAL) == near(0.3)
    assert wasserstein(SPIKED, NORMAL) == near(0.3 * np.sqrt(2 / np.pi))


def test_labels():
    m, n = mk.Discrete({"a": 0.5, "b": 0.5}), mk.Discrete({"b": 0.25, "a": 0.5, "c": 0.25})
    assert [kl(m, n), kl(n, m), total_variation(m, n)] == near([np.log(2) / 2, np.inf, 0.25])


@pytest.mark.parametrize(
    ("m", "n"),
    [
        (NORMAL, mk.Normal(1, 2)),
        (NORMAL, mk.Normal(1e-5, 1)),
        (mk.LogNormal(0, 1), mk.LogNormal(1, 0.5)),
        (mk.Exponential(rate=2), mk.Gamma(3, rate=1)),
        (mk.Exponential(rate=2), mk.Exponential(rate=5)),
        (mk.Beta(1, 1), mk.Beta(2, 5)),
        (mk.Uniform(0, 1), mk.Uniform(-1, 2)),
        (mk.Laplace(0, 1), mk.Laplace(1, 2)),
        (mk.Cauchy(0, 1), mk.Cauchy(1, 2)),
        (mk.Poisson(3), mk.Poisson(3.0001)),
        (mk.Binomial(9, 0.2), mk.Binomial(9, 0.7)),
    ],
    ids=repr,
)
def test_formulas_agree_with_quadrature(m, n):
    with np.errstate(all="ignore"):
        assert kl(m, n) == near(relative_entropy(m.pieces, n.pieces))


SHAPES = [(2, 3, 2 + 1e-9, 3), (1e9, 2, 1e9 + 5, 2), (1e-3, 1, 1e6, 7), (40, 31, 35, 30)]


@pytest.mark.parametrize("parameters", SHAPES)
@mp.workdps(80)
def test_gamma_formula_keeps_its_digits(parameters):
    a, b, c, d = map(mp.mpf, parameters)
    exact = mp.loggamma(c) - mp.loggamma(a) + (a - c) * mp.digamma(a) + c * mp.log(b / d) + a * (d - b) / b
    assert kl(mk.Gamma(float(a), rate=float(b)), mk.Gamma(float(c), rate=float(d))) == near(
        float(exact), 1e-12
    )


@pytest.mark.parametrize("parameters", SHAPES)
@mp.workdps(80)
def test_beta_formula_keeps_its_digits(parameters):
    a, b, c, d = map(mp.mpf, parameters)
    slopes = (a - c) * mp.digamma(a) + (b - d) * mp.digamma(b) - (a + b - c - d) * mp.digamma(a + b)
    exact = mp.log(mp.beta(c, d) / mp.beta(a, b)) + slopes
    assert kl(mk.Beta(*parameters[:2]), mk.Beta(*parameters[2:])) == near(float(exact), 1e-12)


def test_kl_diverges_against_a_lighter_tail():
    assert kl(mk.Cauchy(0, 1), NORMAL) == np.inf


def test_kl_of_products_adds():
    assert kl(NORMAL.iid(3), mk.Normal([1, 2, 0], 1).product()) == near(2.5, 1e-12)


def test_total_variation_of_a_batch():
    assert total_variation(NORMAL, mk.Normal([1, 4], 1)) == near(2 * ndtr([0.5, 2]) - 1, 1e-12)


def test_total_variation_of_interleaved_lattices():
    m, k = mk.Poisson(3), np.arange(200)
    assert total_variation(m, m.scale(2)) == near(np.abs(m.pdf(k) - m.pdf(k / 2)).sum() / 2)


def test_wasserstein_where_the_cdfs_cross():
    assert wasserstein(NORMAL, mk.Normal(0, 3)) == near(2 * np.sqrt(2 / np.pi))


def test_wasserstein_without_means():
    heavy = mk.Lomax(0.5, scale=1)
    assert wasserstein(heavy, heavy.shift(1)) == near(1)
    assert wasserstein(mk.Cauchy(0, 1), mk.Cauchy(2, 1)) == near(2)
    assert wasserstein(mk.Cauchy(0, 1), mk.Cauchy(0, 2)) == np.inf
    assert wasserstein(mk.Cauchy(0, 1), NORMAL) == np.inf


@pytest.mark.parametrize(
    "law",
    [lambda k: mk.Beta(1, k / 100), lambda k: mk.Beta(k * 1e-4, 1), lambda k: mk.Pareto(k * 1e-4, scale=1)],
)
def test_total_variation_with_a_crossing_beyond_floats(law):
    assert total_variation(law(1), law(2)) == near(0.25)


def test_a_crossing_beyond_floats_needs_power_laws():
    with pytest.raises(mk.NotConvergedError, match="last float"):
        total_variation(0.5 * mk.Beta(1e-4, 1) + 0.5 * mk.Beta(5e-4, 1), mk.Beta(2e-4, 1))


@pytest.mark.parametrize("frequency", [20, 200])
def test_total_variation_with_many_crossings(frequency):
    assert total_variation(NORMAL, NORMAL.with_density(lambda x: 1 + np.sin(frequency * x))) == near(
        1 / np.pi
    )


def test_hdi_and_wasserstein_with_many_crossings():
    flat = mk.Uniform(0, 1)
    wavy = flat.with_density(lambda x: 1 + np.sin(600 * np.pi * x))
    assert np.diff(wavy.hdi(0.5 + 1 / np.pi).intervals).ravel() == near(np.full(300, 1 / 600))
    assert wasserstein(flat, flat.with_density(lambda x: 1 + np.cos(600 * np.pi * x))) == near(
        2 / (600 * np.pi**2)
    )


CAUCHY = mk.Cauchy(0, 1)


@pytest.mark.parametrize("twin", [CAUCHY, mk.StudentT(1)], ids=repr)
@pytest.mark.parametrize("part", [mk.Dirac(0), NORMAL, mk.Discrete([0, 100], [0.5, 0.5])], ids=repr)
def test_wasserstein_past_a_shared_heavy_part(twin, part):
    assert wasserstein(0.5 * CAUCHY + 0.5 * part, 0.5 * twin + 0.5 * part.shift(1)) == near(0.5)


def test_wasserstein_with_unequal_shares_of_a_heavy_part():
    assert wasserstein(0.5 * CAUCHY + 0.5 * NORMAL, 0.4 * CAUCHY + 0.6 * NORMAL) == np.inf
    assert wasserstein(CAUCHY, CAUCHY) == 0


def test_multinomials_add_up_their_trials():
    p, q = np.array([0.2, 0.3, 0.1, 0.4]), np.array([0.3, 0.3, 0.2, 0.2])
    assert kl(mk.Multinomial(3000, p), mk.Multinomial(3000, q)) == near(3000 * p @ np.log(p / q), 1e-12)
    edge, even = mk.Multinomial(3, [1, 0]), mk.Multinomial(3, [0.5, 0.5])
    assert kl(edge, even) == near(np.log(8), 1e-12)
    assert kl(even, edge) == kl(even, mk.Multinomial(4, [0.5, 0.5])) == np.inf


def test_inverse_wisharts_are_as_far_apart_as_their_inverses():
    own, other = np.array([[2, 0.3], [0.3, 1]]), np.array([[1, -0.6], [-0.6, 3]])
    want = kl(mk.Wishart(4, np.linalg.inv(own)), mk.Wishart(7, np.linalg.inv(other)))
    assert kl(mk.InverseWishart(4, own), mk.InverseWishart(7, other)) == near(want, 1e-12)


@pytest.mark.parametrize(
    ("m", "n"),
    [
        (mk.InverseGamma(3, scale=2), mk.InverseGamma(5, scale=0.7)),
        (mk.LogitNormal(0, 0.5), mk.LogitNormal(1, 2)),
        (mk.HalfNormal(2), mk.HalfNormal(3)),
    ],
    ids=repr,
)
def test_borrowed_divergences_match_quadrature(m, n):
    with np.errstate(all="ignore"):
        assert kl(m, n) == near(relative_entropy(m.pieces, n.pieces))


def test_total_variation_of_vectors_of_counts():
    first, second = mk.Multinomial(3, [0.5, 0.5]), mk.Multinomial(3, [0.4, 0.6])
    assert total_variation(first, second) == near((0.432 - 0.375) + (0.216 - 0.125), 1e-12)


def test_total_variation_of_normal_vectors_with_one_covariance():
    first, second = (mk.MultivariateNormal(mean, np.diag([1.0, 4.0])) for mean in ([0, 0], [0.6, 1.6]))
    assert total_variation(first, second) == near(ndtr(0.5) - ndtr(-0.5), 1e-12)


@pytest.mark.parametrize("urn_first", [True, False])
def test_divergences_between_vectors_of_counts(urn_first):
    n, alpha, p = 300, [0.5, 2.0, 3.0], [0.2, 0.3, 0.5]
    x = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
    order = 1 if urn_first else -1
    own, other = [stats.dirichlet_multinomial.logpmf(x, alpha, n), stats.multinomial.logpmf(x, n, p)][::order]
    laws = [mk.DirichletMultinomial(n, alpha), mk.Multinomial(n, p)][::order]
    assert kl(*laws) == near(np.exp(own) @ (own - other), 1e-10)


@pytest.mark.parametrize(
    ("df", "other_df"), [(5, 7), (0.5, 30), (1e6, 1), (np.inf, 3), (3, np.inf), (2, np.inf)]
)
def test_divergences_between_t_vectors_of_one_entry(df, other_df):
    def laws(df, loc, scale):
        if df == np.inf:
            return mk.MultivariateNormal([loc], [[scale**2]]), mk.Normal(loc, scale)
        return mk.MultivariateT(df, [loc], [[scale**2]]), mk.StudentT(df, loc, scale)

    vectors, numbers = zip(laws(df, 1.0, 2.0), laws(other_df, -3.0, 0.5), strict=True)
    assert kl(*vectors) == near(kl(*numbers))


def test_a_t_vector_of_huge_df_diverges_as_a_normal_one():
    shape, other = np.array([[2, 0.3, 0.1], [0.3, 1, -0.2], [0.1, -0.2, 1.5]]), np.diag([1.0, 9.0, 0.1])
    want = kl(mk.MultivariateNormal([1, 2, 3], shape), mk.MultivariateNormal([0, 0, 1], other))
    assert kl(mk.MultivariateT(1e13, [1, 2, 3], shape), mk.MultivariateT(1e13, [0, 0, 1], other)) == near(
        want
    )
