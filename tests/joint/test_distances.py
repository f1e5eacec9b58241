"""Distances between laws of several variables, against the laws of their sufficient statistics."""

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk

N = mk.Normal(0, 1)


def noisy_count(rate):
    return mk.Joint(k=mk.Poisson(rate), y=lambda k: mk.Normal(k, 1))


COUNTS = np.arange(60)
PAIRS = {
    "shifted": (mk.Joint(a=N, b=N), mk.Joint(b=N.shift(1), a=N.shift(1)), special.erf(0.5)),
    "scaled": (N.iid(2), N.scale(2).iid(2), 4 ** (-1 / 3) - 4 ** (-4 / 3)),
    "an atom": (mk.Joint(a=0.3 * mk.Dirac(0) + 0.7 * N, b=N), mk.Joint(a=N, b=N), 0.3),
    "nested squares": (mk.Uniform(0, 1).iid(2), mk.Uniform(0, 2).iid(2), 0.75),
    "shares": (mk.Dirichlet([1, 1, 1]), mk.Dirichlet([2, 1, 1]), 8 / 27),
    "a count": (
        noisy_count(2),
        noisy_count(3),
        np.abs(stats.poisson.pmf(COUNTS, 2) - stats.poisson.pmf(COUNTS, 3)).sum() / 2,
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_total_variation_is_right_in_both_orders(name):
    m, n, expected = PAIRS[name]
    assert [mk.total_variation(m, n), mk.total_variation(n, m)] == pytest.approx([expected] * 2, rel=1e-8)


def test_a_law_on_a_curved_surface_is_at_no_distance_from_itself():
    j = mk.Joint(t=mk.Gamma(3, rate=2), mu=lambda t: mk.Normal(0, precision=t), sd=lambda t: t**-0.5)
    assert mk.total_variation(j, j) == 0


def test_kl_over_an_endless_count_is_that_of_the_counts():
    assert mk.kl(m=noisy_count(2), n=noisy_count(3)) == pytest.approx(2 * np.log(2 / 3) + 1, rel=1e-8)


def test_a_simulated_distance_says_so():
    with pytest.warns(mk.MonteCarloWarning):
        found = mk.total_variation(N.iid(5), mk.Logistic(0, 0.3).iid(5))
    x = np.random.default_rng(0).normal(size=(200_000, 5))
    ratio = (stats.logistic.logpdf(x, 0, 0.3) - stats.norm.logpdf(x)).sum(axis=1)
    assert found == pytest.approx(np.maximum(1 - np.exp(ratio), 0).mean(), abs=0.03)


def test_rounding_never_makes_a_bounded_average_infinite():
    def excess(a, b):
        return -np.expm1(-np.maximum(((a - 1e-7) ** 2 + b**2) / 2 - (a**2 + b**2) / 2, 0))

    with pytest.raises(mk.NotConvergedError, match="cancel"):
        mk.Joint(a=N, b=N).expect(excess)


def test_counts_with_too_many_points_are_refused():
    with pytest.raises(mk.UnsupportedError, match="too many points"):
        mk.total_variation(mk.Multinomial(1000, [0.2, 0.3, 0.2, 0.3]), mk.Multinomial(1000, [0.25] * 4))


ON_A_LINE = mk.Joint(x=N, y=lambda x: 2 * x)
FROM_ITS_OTHER_NAME = mk.Joint(y=mk.Normal(2, 2), x=lambda y: y / 2)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (mk.kl, 0.5),
        (lambda m, n: mk.kl(n, m), 0.5),
        (mk.total_variation, special.erf(8**-0.5)),
        (lambda m, n: m.pdf(x=1, y=2, wrt=n), np.exp(-0.5)),
        (lambda m, n: m.pdf(x=1, y=2, wrt=n.base), stats.norm.pdf(2, 0, 2)),
        (lambda m, n: (m + n).pdf(x=1, y=2), stats.norm.pdf([0, 1]).sum()),
        (lambda m, n: (n + m).pdf(x=1, y=2), stats.norm.pdf([0, 1]).sum() / 2),
        (lambda m, n: (n + (m + n)).pdf(x=1, y=2), stats.norm.pdf([0, 0, 1]).sum() / 2),
    ],
)
def test_laws_on_one_line_whose_names_come_in_different_orders(query, expected):
    assert query(ON_A_LINE, FROM_ITS_OTHER_NAME) == pytest.approx(expected, rel=1e-8)


def test_a_map_whose_branches_give_their_names_in_different_orders():
    joint = mk.Joint(c=mk.Bernoulli(0.5), t=N)
    image = joint.map(lambda c, t: {"x": t, "y": 2 * t} if c else {"y": 2 * t, "x": t})
    assert image.pdf({image.names[0]: 0, image.names[1]: 0}) == pytest.approx(image[image.names[0]].pdf(0))
