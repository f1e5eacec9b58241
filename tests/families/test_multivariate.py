"""The laws of vectors and matrices, against textbook formulas in mpmath, enumeration and SciPy."""

import itertools
import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import measurekit as mk
from measurekit.expr import Program, Variable

S = np.array([[2.0, 0.3, -0.4], [0.3, 1.0, 0.2], [-0.4, 0.2, 0.7]])
X = np.array([[1.5, -0.2, 0.1], [-0.2, 0.8, 0.3], [0.1, 0.3, 1.1]])
MEAN, POINT, P = np.array([1.0, -2.0, 0.5]), np.array([0.3, 0.1, 2.0]), np.array([0.125, 0.375, 0.5])
SIZES = [1e-3, 0.7, 30.0, 1e4, 1e9]
CASES = [
    (mk.MultivariateNormal, (MEAN, S), POINT),
    (mk.MultivariateT, (9.0, MEAN, S), POINT),
    (mk.Dirichlet, (10 * P,), P),
    (mk.Multinomial, (6.0, P), np.array([1.0, 2, 3])),
    (mk.DirichletMultinomial, (6.0, 10 * P), np.array([1.0, 2, 3])),
    (mk.Wishart, (6.0, S), X),
    (mk.InverseWishart, (14.0, S), X),
]
each_case = pytest.mark.parametrize("family, parameters, x", CASES, ids=[each[0].__name__ for each in CASES])


@pytest.fixture(autouse=True)
def digits():
    with mp.workdps(50):
        yield


def close(got, wanted, rtol=1e-12):
    assert_allclose(got, np.array(wanted, dtype=float), rtol=rtol)


def kl(first, second):
    return first.exact_kl(*first.parameters, *second.parameters)


def exact(array):
    return mp.matrix(np.asarray(array).tolist())


def trace(matrix):
    return sum(matrix[i, i] for i in range(matrix.rows))


def log_gamma_3(a):
    return 1.5 * mp.log(mp.pi) + sum(mp.loggamma(a - mp.mpf(i) / 2) for i in range(3))


def digamma_3(a):
    return sum(mp.digamma(a - mp.mpf(i) / 2) for i in range(3))


def log_beta(alpha):
    return sum(map(mp.loggamma, alpha)) - mp.loggamma(sum(alpha))


@pytest.mark.parametrize("df", SIZES)
def test_t_density_and_entropy(df):
    v, offset, law = mp.mpf(df), exact(POINT) - exact(MEAN), mk.MultivariateT(df, MEAN, S)
    peak = mp.loggamma((v + 3) / 2) - mp.loggamma(v / 2) - mp.log((v * mp.pi) ** 3 * mp.det(exact(S))) / 2
    close(law.logpdf(POINT), peak - (v + 3) / 2 * mp.log1p((offset.T * exact(S) ** -1 * offset)[0] / v))
    close(law.entropy(), (v + 3) / 2 * (mp.digamma((v + 3) / 2) - mp.digamma(v / 2)) - peak)
    far = mp.mpf(1e200) ** 2 * (exact(S) ** -1)[0, 0]
    close(law.logpdf([1e200, 0, 0]), peak - (v + 3) / 2 * mp.log1p(far / v))


@pytest.mark.parametrize("df", [2 + size for size in SIZES])
def test_wishart_densities(df):
    v, s = mp.mpf(df), exact(S)
    constant = -1.5 * v * mp.log(2) - log_gamma_3(v / 2)
    near = S + X / np.sqrt(df)
    # Rounding a matrix moves its log-density by about sqrt(df) ulps.
    rtol = 1e-12 + 2e-16 * np.sqrt(df)
    x = exact(df * near)
    wanted = constant + (v - 4) / 2 * mp.log(mp.det(x)) - v / 2 * mp.log(mp.det(s)) - trace(s**-1 * x) / 2
    close(mk.Wishart(df, S).logpdf(df * near), wanted, rtol)
    x = exact(near / df)
    wanted = constant - (v + 4) / 2 * mp.log(mp.det(x)) + v / 2 * mp.log(mp.det(s)) - trace(s * x**-1) / 2
    close(mk.InverseWishart(df, S).logpdf(near / df), wanted, rtol)


@pytest.mark.parametrize("df", [2 + size for size in SIZES])
def test_wishart_entropies_and_divergence(df):
    v, s, log_det = mp.mpf(df), exact(S), mp.log(mp.det(exact(S)))
    shared = 2 * log_det + log_gamma_3(v / 2) + 1.5 * v
    close(mk.Wishart(df, S).entropy(), shared + 6 * mp.log(2) - (v - 4) / 2 * digamma_3(v / 2))
    close(mk.InverseWishart(df, S).entropy(), shared - 6 * mp.log(2) - (v + 4) / 2 * digamma_3(v / 2))
    w, ratio = mp.mpf(df + 3), exact(X) ** -1 * s
    wanted = v / 2 * (trace(ratio) - 3) - w / 2 * mp.log(mp.det(ratio)) + (v - w) / 2 * digamma_3(v / 2)
    close(kl(mk.Wishart(df, S), mk.Wishart(df + 3, X)), wanted + log_gamma_3(w / 2) - log_gamma_3(v / 2))


@pytest.mark.parametrize("size", SIZES)
def test_dirichlet_entropy_and_divergence(size):
    law, other = mk.Dirichlet(size * P), mk.Dirichlet(2 * size * P[::-1])
    a, b = ([*map(mp.mpf, each.params["alpha"])] for each in (law, other))
    logs = [mp.digamma(each) - mp.digamma(sum(a)) for each in a]
    close(law.entropy(), log_beta(a) - mp.fdot([each - 1 for each in a], logs))
    close(kl(law, other), log_beta(b) - log_beta(a) + mp.fdot(a, logs) - mp.fdot(b, logs))


@pytest.mark.parametrize("n, size", list(itertools.product([8, 8000, 10**9], SIZES)))
def test_count_masses(n, size):
    x, a = [int(each) for each in n * P + [1, 0, -1]], [*map(mp.mpf, size * P)]
    ways = mp.loggamma(n + 1) - sum(mp.loggamma(each + 1) for each in x)
    close(mk.Multinomial(n, P).logpdf(x), ways + mp.fdot(x, map(mp.log, P)))
    wanted = ways + log_beta([i + j for i, j in zip(x, a, strict=True)]) - log_beta(a)
    close(mk.DirichletMultinomial(n, size * P).logpdf(x), wanted)


@pytest.mark.parametrize(
    "law",
    [mk.Multinomial(7, p) for p in ([0.2, 0.3, 0.5], [0.5, 0, 0.5])]
    + [mk.DirichletMultinomial(7, alpha) for alpha in ([2, 0.5, 4], [0.3, 0.6, 0.2])],
    ids=repr,
)
def test_counts_against_enumeration(law):
    points = np.array([each for each in itertools.product(range(8), repeat=3) if law.pdf(each) > 0])
    masses = law.pdf(points)
    close(law.points, points)
    close(law.masses, masses)
    close(law.mean(), masses @ points)
    assert_allclose(law.cov(), np.cov(points.T, aweights=masses, ddof=0), atol=1e-13)
    close(law.entropy(), -masses @ np.log(masses))
    close(law.mode(), points[np.argmax(masses > masses.max() * (1 - 1e-13))])
    close(law[2].pdf(3), masses[points[:, 2] == 3].sum())
    close(law[:2].pdf(points[3, :2]), masses[3])


def test_entropy_of_many_trials_nears_the_normal_one():
    close(mk.Multinomial(1e12, P).entropy(), np.log(2 * np.pi * np.e * 1e12) + np.log(P).sum() / 2)


def test_normal_formulas():
    law, peer = mk.MultivariateNormal(MEAN, S), stats.multivariate_normal(MEAN, S)
    close([law.logpdf(POINT), law.entropy()], [peer.logpdf(POINT), peer.entropy()])
    ratio, gap = np.linalg.solve(X, S), POINT - MEAN
    wanted = np.trace(ratio) - 3 - np.log(np.linalg.det(ratio)) + gap @ np.linalg.solve(X, gap)
    close(kl(law, mk.MultivariateNormal(POINT, X)), wanted / 2)


@each_case
def test_draws_have_the_stated_moments(family, parameters, x):
    law = pickle.loads(pickle.dumps(family(*parameters)))
    draws = law.sample(40_000, rng=0)
    assert law.support.contains(draws).all()
    assert np.all(np.abs(draws.mean(axis=0) - law.mean()) < 5 * law.std() / 200)
    close(draws.var(axis=0), law.var(), 0.1)
    first = (0,) * x.ndim
    close([law[first].mean(), law[first].var()], [law.mean()[first], law.var()[first]])


@each_case
def test_tracers_give_the_same_density(family, parameters, x):
    values = [*parameters, x]
    for chosen in itertools.product([False, True], repeat=len(values)):
        if not any(chosen):
            continue
        args = [Variable("v", np.shape(v)) if c else v for v, c in zip(values, chosen, strict=True)]
        program = Program([family(*args[:-1]).logpdf(args[-1])], list(itertools.compress(args, chosen)))
        got = program.first(*[np.asarray(v)[None] for v in itertools.compress(values, chosen)])
        close(got, family(*parameters).logpdf(x))


@each_case
def test_a_batch_answers_member_by_member(family, parameters, x):
    for place, value in enumerate(parameters):
        other = 2 * value if value is not P else P[::-1]
        laws = [
            family(*parameters[:place], v, *parameters[place + 1 :]) for v in (value, other, [value, other])
        ]
        for query in (lambda m: m.logpdf(x), family.mean, family.var, family.mode, family.entropy):
            close(query(laws[2]), [query(laws[0]), query(laws[1])])
        assert laws[2][1] == laws[1]
        assert np.isfinite(laws[2].logpdf(laws[2].sample(5, rng=0))).all()


def test_rank_does_not_depend_on_units():
    assert mk.MultivariateNormal([0, 0], np.diag([1e-20, 1e20])).local_density([0, 0]).dimension == 2
    rng = np.random.default_rng(0)
    for _ in range(100):
        k, rank = rng.integers(4, 9), rng.integers(1, 4)
        factor = rng.normal(size=(k, rank)) * 10.0 ** rng.integers(-9, 9, (k, 1))
        law = mk.MultivariateNormal(rng.normal(size=k), factor @ factor.T)
        assert np.all(law.local_density(law.sample(200, rng=0)).dimension == rank)


def test_a_singular_normal_is_measured_in_its_first_free_coordinate():
    line = mk.MultivariateNormal([5, 1, 2], [[0, 0, 0], [0, 4, 6], [0, 6, 9]])
    close(line.pdf([[5, 3, 5], [5, 3, 5.001]]), [stats.norm(1, 2).pdf(3), 0])
    assert "x[1]" in repr(line.base)


def test_divergence_is_finite_only_on_one_flat():
    line = mk.MultivariateNormal([0, 0], np.ones((2, 2)))
    others = mk.MultivariateNormal([[1, 1], [0, 1], [0, 0]], [np.ones((2, 2)), np.ones((2, 2)), np.eye(2)])
    with np.errstate(all="ignore"):
        close(kl(line, others), [0.5, np.inf, np.inf])


def test_a_scale_whose_square_leaves_the_floats():
    law = mk.MultivariateNormal(np.zeros(3), S)
    close(law.scale(1e-200).local_density(np.zeros(3)), [3, law.logpdf(np.zeros(3)) + 600 * np.log(10)])


def test_a_batch_may_mix_ranks():
    laws = mk.MultivariateNormal([1, 1], [np.zeros((2, 2)), np.ones((2, 2)), np.eye(2)])
    close(laws.local_density([1, 1]).dimension, [0, 1, 2])
    close(laws.pdf([1, 1]), (2 * np.pi) ** -np.array([0, 0.5, 1]))
    close(laws.local_density(laws.sample(rng=0)).dimension, [0, 1, 2])


def test_shift_and_scale_keep_the_family():
    moved = mk.MultivariateT(3, MEAN, S).scale(POINT).shift([MEAN, POINT])
    assert moved.closed_form == mk.MultivariateT(3, MEAN * POINT + [MEAN, POINT], S * np.outer(POINT, POINT))
    assert mk.MultivariateNormal(MEAN, S).scale([1, 0, 1]).local_density([0, 0, 0]).dimension == 2
    assert mk.Wishart(4, S).scale(2).closed_form == mk.Wishart(4, 2 * S)
    assert mk.InverseWishart(6, S)[:2, :2] == mk.InverseWishart(5, S[:2, :2])


def test_divergent_and_undefined_moments():
    assert np.all(mk.MultivariateT(2, MEAN, S).var() == np.inf)
    assert np.all(mk.InverseWishart(5, S).var() == np.inf)
    for query in (mk.MultivariateT(1, MEAN, S).mean, mk.InverseWishart(4, S).mean, mk.Wishart(3, S).mode):
        with pytest.raises(mk.UndefinedError):
            query()


def test_the_cone_holds_draws_that_are_nearly_singular_and_nothing_else():
    for law in (mk.Wishart(2.001, S), mk.InverseWishart(2.2, S)):
        assert np.isfinite(law.logpdf(law.sample(2000, rng=0))).all()
        close(law.pdf([-X, np.triu(X), 0 * X]), [0, 0, 0])


def test_one_share_is_a_point_mass():
    law = mk.Dirichlet([0.5])
    close([law.pdf([1]), law.entropy(), *law.mode(), *law.masses, law[0].mean()], [1, 0, 1, 1, 1])


@pytest.mark.parametrize(
    "family, parameters, name",
    [
        (mk.MultivariateNormal, ([0, 0], S), "mean"),
        (mk.MultivariateNormal, ([0, 0], [[1, 0.5], [0.2, 1]]), "cov"),
        (mk.MultivariateNormal, ([0, 0], [[1e-20, 2], [2, 1e20]]), "cov"),
        (mk.MultivariateNormal, ([0, 0], [[0, 1e-30], [1e-30, 1]]), "cov"),
        (mk.MultivariateNormal, ([0, 0], [[-1, 0], [0, 1]]), "cov"),
        (mk.MultivariateT, (3, [0, 0], S[:2]), "shape"),
        (mk.Wishart, (2, S), "df"),
        (mk.InverseWishart, (5, np.ones((2, 2))), "scale"),
        (mk.Multinomial, (3, [0.5, 0.6]), "p"),
        (mk.DirichletMultinomial, (3, []), "alpha"),
    ],
)
def test_invalid_parameters_are_named(family, parameters, name):
    with pytest.raises(mk.InvalidParameterError, match=f"'s {name} must be"):
        family(*parameters)


@pytest.mark.parametrize("rows", [(), (1,)])
def test_a_wishart_point_whose_ratio_to_the_scale_underflows(rows):
    x = np.broadcast_to(1e-200 * np.eye(2), (*rows, 2, 2))
    # With df = k + 1 and no trace to speak of, only the normaliser is left.
    want = -3 * np.log(2e200) - np.log(np.pi / 2)
    np.testing.assert_allclose(mk.Wishart(3, 1e200 * np.eye(2)).logpdf(x), want, rtol=1e-12)
