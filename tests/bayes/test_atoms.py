"""Fixed and moving atoms: the least dimension wins."""

import numpy as np
import pytest
from scipy import stats

import measurekit as mk
from tests.compare import close

NORMAL = mk.Normal(0, 1)
PHI = stats.norm.pdf


def spiked(place):
    return lambda t: 0.4 * mk.Dirac(place(t)) + 0.6 * NORMAL


def test_an_atom_outweighs_any_density():
    def grade(country):
        top = 4 if country == "usa" else 10
        return 1e-9 * mk.Dirac(top) + (1 - 1e-9) * mk.Uniform(0, top)

    prior = mk.Discrete({"usa": 0.01, "india": 0.99})
    assert mk.posterior(prior, grade, [4.0]).pdf("usa") == 1
    close(mk.posterior(prior, grade, [3.0]).pdf("usa"), 0.01 / 4 / (0.01 / 4 + 0.99 / 10))


def test_the_bayes_factor_is_infinite_across_dimensions():
    with_atom = mk.posterior(mk.Beta(1, 9), lambda q: q * mk.Dirac(0) + (1 - q) * NORMAL, [0, 1])
    plain, wide = (mk.posterior(mk.Normal(0, sd), lambda m: mk.Normal(m, 1), [0, 1]) for sd in (1, 3))
    assert (mk.log_bayes_factor(with_atom, plain), mk.log_bayes_factor(plain, with_atom)) == (np.inf, -np.inf)
    logs = [stats.multivariate_normal([0, 0], np.eye(2) + sd**2).logpdf([0, 1]) for sd in (1, 3)]
    close(mk.log_bayes_factor(plain, wide), logs[0] - logs[1], 1e-12)


def test_atoms_that_exclude_each_other_leave_a_row_to_the_density():
    def model(t):
        return np.maximum(t, 0) * mk.Dirac(0) + np.maximum(-t, 0) * mk.Dirac(1) + (1 - np.abs(t)) * NORMAL

    post = mk.posterior(mk.Uniform(-1, 1), model, [0, 1])
    assert post.evidence_dimension == 1
    close(post.sf(0), PHI(1) / (PHI(0) + PHI(1)))


def test_every_root_has_its_jacobian():
    post = mk.posterior(mk.Normal(1, 1), spiked(np.square), [4.0])
    weights = 0.4 * PHI([-3, 1]) / 4
    close(post.atoms.points, [-2, 2])
    close(post.atoms.masses, weights / (weights.sum() + 0.6 * PHI(4)))


def test_a_place_with_no_closed_inverse():
    post = mk.posterior(NORMAL, spiked(lambda t: t + np.exp(t)), [1.0])
    close(post.atoms.points, [0], atol=1e-15)
    close(post.atoms.masses, [0.2 * PHI(0) / (0.2 * PHI(0) + 0.6 * PHI(1))])


def test_a_flat_piece_costs_no_dimension():
    post = mk.posterior(NORMAL, spiked(lambda t: np.maximum(t, 0)), [0, 1.5])
    assert (post.cdf(0), post.evidence_dimension) == (1, 1)


def test_countably_many_places():
    assert mk.posterior(mk.Poisson(2), spiked(lambda k: k), [3.0, 0.4]).pdf(3) == 1
    assert mk.posterior(NORMAL, spiked(np.floor), [0.5, 1.0]).support == mk.Interval(1, 2)


def test_a_critical_root_is_refused():
    with pytest.raises(mk.UnsupportedError, match="slope is zero"):
        mk.posterior(NORMAL, spiked(np.square), [0, 1])


def test_every_row_is_a_candidate_where_the_support_is_fixed():
    y = np.array([0.3, 1.0, 1.5, 2.2])
    post = mk.posterior(
        mk.Joint(w=NORMAL, m=NORMAL), lambda w, m: 0.2 * mk.Dirac(w) + 0.8 * mk.Normal(m, 1), y
    )

    def marginal(rows):
        return 0.8 ** len(rows) * stats.multivariate_normal(0 * rows, np.eye(len(rows)) + 1).pdf(rows)

    weights = np.array([0.2 * PHI(y[j]) * marginal(np.delete(y, j)) for j in range(4)])
    evidence = weights.sum() + marginal(y)
    close(post["w"].atoms.masses, weights / evidence)
    close(post["m"].mean(), (weights @ (y.sum() - y) / 4 + marginal(y) * y.sum() / 5) / evidence)


def test_an_atom_outside_its_own_density():
    post = mk.posterior(NORMAL, lambda w: 0.5 * mk.Dirac(w) + 0.5 * mk.Uniform(w + 1, w + 2), [0.0, 1.2, 1.9])
    assert post.closed_form == mk.Dirac(0)


def test_mass_on_a_line():
    prior = mk.Joint(a=NORMAL, b=mk.Normal(0, 2))
    post = mk.posterior(prior, lambda a, b: 0.4 * mk.Dirac(a + b) + 0.6 * NORMAL, [1.5])
    share = 0.4 * PHI(1.5, 0, 5**0.5) / (0.4 * PHI(1.5, 0, 5**0.5) + 0.6 * PHI(1.5))
    close([post.prob(lambda a, b: a + b == 1.5), post["a"].mean()], [share, share * 0.3])


def test_a_prior_atom_on_the_data_wins_outright():
    post = mk.posterior(0.5 * mk.Dirac(1) + 0.5 * NORMAL, spiked(lambda t: t), [1.0, 0.2])
    assert post.closed_form == mk.Dirac(1)


def test_a_jump_of_the_prior_at_the_atom_is_read_from_the_right():
    prior = 0.2 * mk.Uniform(0, 1) + 0.8 * mk.Uniform(1, 2)
    close(np.exp(mk.posterior(prior, lambda w: mk.Dirac(w), [1.0]).log_evidence), 0.8)


def test_values_a_rounding_apart_are_a_tie():
    assert mk.posterior(NORMAL, spiked(lambda t: t), [0.1 + 0.2, 0.3, 2.0]).evidence_dimension == 2


@pytest.mark.parametrize(
    "data", [[1.0, 1.0, 2.0, 2.0, 0.3], np.array([1, 1, 2, 3]), np.float16([*np.linspace(0, 2, 200), 2.0])]
)
def test_a_tie_that_rounding_may_have_made_is_refused(data):
    with pytest.raises(mk.AmbiguousDataError, match=r"Between\(y - h, y \+ h\)"):
        mk.posterior(NORMAL, spiked(lambda t: t), data)
    close(mk.posterior(NORMAL, spiked(lambda t: t), data, atol=0).atoms.mass(), 1)
