"""Images of several variables: in as many dimensions, in fewer, and on surfaces."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from tests.compare import close

NORMAL, UNIT, WAIT = mk.Normal(0, 1), mk.Uniform(0, 1), mk.Exponential(rate=1)
NORMALS, SQUARE, WAITS = (mk.Joint(x=each, y=each) for each in (NORMAL, UNIT, WAIT))
phi = stats.norm.pdf


def box_muller(x, y):
    radius = np.sqrt(-2 * np.log(x))
    return radius * np.cos(2 * np.pi * y), radius * np.sin(2 * np.pi * y)


@pytest.mark.parametrize(
    ("joint", "f", "points", "want"),
    [
        (SQUARE, lambda x, y: (x + y, x - y), [[1, 0.2], [0.2, 1]], [0.5, 0]),
        (SQUARE, lambda x, y: (x + y, x * y), [1, 0.21], 5),
        (SQUARE, box_muller, [[0.3, -1], [0, 0.5], [0.5, 0]], phi([0.3, 0, 0.5]) * phi([1, 0.5, 0])),
        (NORMALS, lambda x, y: (x * y, x / y), [[2, 0.5], [2, -1]], [2 * phi(1) * phi(2), 0]),
        (NORMALS, lambda x, y: (np.minimum(x, y), np.maximum(x, y)), [0, 1], 2 * phi(0) * phi(1)),
        (NORMALS, lambda x, y: [x**2, y], [2, 1], stats.chi2(1).pdf(2) * phi(1)),
        (NORMALS, lambda x, y: (x + y, x**2 + y**2), [1, 1], phi(0) * phi(1)),
        (NORMALS, lambda x, y: (np.maximum(x, 0), y), [[0, 1], [1, 1]], [phi(1) / 2, phi(1) ** 2]),
    ],
)
def test_the_jacobian_covers_every_branch(joint, f, points, want):
    close(joint.map(f).pdf(points), want)


def test_polar_coordinates_count_each_axis_once():
    polar = NORMALS.map(lambda x, y: {"r": np.hypot(x, y), "angle": np.arctan2(y, x)})
    angles = np.array([0, 0.3, np.pi / 2, 2, -2, -np.pi / 2])
    close(pickle.loads(pickle.dumps(polar)).pdf(r=1, angle=angles), np.exp(-0.5) / (2 * np.pi))
    close(polar["angle"].pdf(angles), 1 / (2 * np.pi))
    assert polar.pdf(r=1, angle=4) == 0


@pytest.mark.parametrize(
    ("joint", "f", "points", "want"),
    [
        (SQUARE, lambda x, y: x / (x + y), [0.25, 2], [8 / 9, 0]),
        (SQUARE, lambda x, y: x * y + x, [0.5, 1.5], np.log([2, 4 / 3])),
        (NORMALS, lambda x, y: x**2 + x * y + y**2, 1, np.exp(-2 / 3) * special.i0(1 / 3) / np.sqrt(3)),
        (SQUARE, lambda x, y: abs(x - y), 0.3, 1.4),
        (SQUARE, lambda x, y: np.clip(x + y, 0, 1), [1, 0.4], [0.5, 0.4]),
        (SQUARE, lambda x, y: np.where(x > y, x, 0), [0, 0.4], [0.5, 0.4]),
        (SQUARE, lambda x, y: np.maximum(x, y) - x, [0, 0.2], [0.5, 0.8]),
        (WAITS, lambda x, y: np.floor(x + y), 2, 3 * np.exp(-2) - 4 * np.exp(-3)),
        (WAITS, lambda x, y: x > 2 * y, 1, 1 / 3),
        (mk.Joint(x=WAIT, k=lambda x: mk.Poisson(x)), lambda x, k: x * k, 0, 0.5),
        (mk.Joint(n=mk.Poisson(2), k=lambda n: mk.Binomial(n, 0.5)), lambda n, k: n - k, 1, np.exp(-1)),
    ],
)
def test_one_number_from_two(joint, f, points, want):
    close(joint.map(f).pdf(points), want, 1e-8)


def test_a_flat_keeps_its_first_coordinates():
    close(WAITS.map(lambda x, y: (x / (x + y), y / (x + y))).pdf([[0.3, 0.7], [0.3, 0.6]]), [1, 0])


def test_a_curve_has_arc_length_as_its_base():
    circle = mk.Joint(t=mk.Uniform(0, 2 * np.pi)).map(lambda t: (2 * np.cos(t), 2 * np.sin(t)))
    close(circle.pdf([[2, 0], [0, 2], [-2, 0], [1.2, -1.6], [1, 1]]), [1 / (4 * np.pi)] * 4 + [0])
    close(circle.base.mass(), 4 * np.pi)
    assert "arc length" in repr(circle.base)


def test_a_curve_that_winds_adds_up_its_turns():
    wound = mk.Joint(t=mk.Normal(0, 3)).map(lambda t: (np.cos(t), np.sin(t)))
    want = phi(np.arctan2(4, 3) + 2 * np.pi * np.arange(-9, 10), scale=3).sum()
    close(wound.pdf([0.6, 0.8]), want)


def test_a_saddle_has_area_as_its_base():
    close(NORMALS.map(lambda x, y: (x, y, x * y)).pdf([1, 2, 2]), phi(1) * phi(2) / np.sqrt(6))


def test_affine_images_of_normals_are_named():
    chain = mk.Joint(x=NORMAL, y=lambda x: mk.Normal(2 * x + 1, 1))
    assert chain.map(lambda x, y: x + y).closed_form == mk.Normal(1, var=10)
    assert chain.map(lambda x, y: (x, y - x)).closed_form == mk.MultivariateNormal([0, 1], [[1, 1], [1, 2]])


def test_vector_members():
    shares = mk.Joint(p=mk.Dirichlet([2, 3, 4]))
    close(shares.map(lambda p: p[0] + p[1]).pdf(0.4), stats.beta(5, 4).pdf(0.4))
    want = stats.dirichlet([2, 3, 4]).pdf([1 / 3] * 3) / 27
    close(shares.map(lambda p: np.log(p[:2] / p[2])).pdf([0, 0]), want)
    tied = mk.Joint(x=mk.MultivariateNormal([0, 0], [[1, 1], [1, 1]]))
    close(tied.map(lambda x: x[0] + x[1]).var(), 4)


def test_uncorrelated_entries():
    close(SQUARE.map(lambda x, y: (x + y, x - y)).cov(), np.eye(2) / 6, atol=1e-12)


def test_labels_come_from_values():
    close(mk.Joint(k=mk.Bernoulli(0.3), x=NORMAL).map(lambda k: "yes" if k else "no").pdf("yes"), 0.3)


def test_a_map_must_be_defined_where_there_is_mass():
    with pytest.raises(mk.UndefinedError, match="restrict"):
        NORMALS.map(lambda x, y: np.log(x + y))
    close(NORMALS.map(lambda x, y: np.where(x > y, np.sqrt(x - y), 0)).pdf(0), 0.5)


def test_extremes_of_many_entries_are_not_simulated():
    many = mk.Joint(x=UNIT.iid(6))
    close([many.map(lambda x: np.max(x)).cdf(0.5), many.prob(lambda x: np.max(x) < 0.5)], 0.5**6)
    close(many.expect(lambda x: np.min(x)), 1 / 7)


def test_independent_parts_are_combined_without_simulation():
    total = mk.Joint(x=UNIT.iid(10)).map(lambda x: np.sum(x))
    close(total.cdf(3), (3**10 - 10 * 2**10 + 45) / special.factorial(10), 1e-8)
    four = mk.Joint(x=WAIT, y=WAIT, z=UNIT, w=WAIT)
    # P(w > s) = exp(-s), whose mean over (x + y) z is the integral of 1 / (1 + z)².
    close(four.map(lambda x, y, z, w: (x + y) * z - w).cdf(0), 0.5, 1e-8)
    close(four.prob(lambda x, y, z, w: (x + y) * z < w), 0.5, 1e-8)
    close(four.expect(lambda x, y, z, w: np.exp(-(x + y + w)) * z), 1 / 16, 1e-8)


def test_a_share_of_many_needs_two_dimensions():
    close(WAIT.iid(5).map(lambda x: x[0] / np.sum(x)).cdf(0.3), 1 - 0.7**4, 1e-8)


def test_all_and_any_of_many_entries():
    many = UNIT.iid(5)
    close([many.prob(lambda x: np.all(x < 0.5)), many.prob(lambda x: np.any(x < 0.5))], [1 / 32, 31 / 32])


def test_a_seam_takes_the_density_from_the_right():
    close(NORMALS.map(lambda x, y: (np.where(x > 0, 2 * x, x), y)).pdf([0, 0]), phi(0) ** 2 / 2)


def test_a_product_has_its_density_at_zero():
    close(NORMALS.map(lambda x, y: (x * y, y)).pdf([0, 1]), phi(0) * phi(1))


def test_uncorrelated_normals_are_a_joint_of_named_laws():
    turned = NORMALS.map(lambda x, y: {"a": x + y, "b": x - y}).closed_form
    close([turned["a"].var(), turned["b"].var()], 2)


def test_both_layers_of_a_fold_count_on_its_edge():
    pair = mk.Joint(x=mk.Exponential(rate=1), y=mk.Exponential(rate=1))
    ordered = pair.map(lambda x, y: {"a": np.minimum(x, y), "b": np.maximum(x, y)})
    np.testing.assert_allclose(ordered.logpdf(a=1, b=[0.5, 1, 2]), np.log(2) - np.array([np.inf, 2, 3]))


def test_one_side_of_a_crease_counts_on_it():
    pair = mk.Joint(x=mk.Exponential(rate=1), y=mk.Exponential(rate=1))
    creased = pair.map(lambda x, y: {"a": x, "b": np.maximum(y, 2 * y - x)})
    np.testing.assert_allclose(creased.logpdf(a=1, b=1), -2 - np.log(2))


@pytest.mark.parametrize("a, b", [(0.5, 3), (3, 0.5)])
def test_a_marginal_by_quadrature_keeps_its_poles(a, b):
    share = mk.Joint(x=mk.Gamma(a, rate=1), y=mk.Gamma(b, rate=2)).map(lambda x, y: x / (x + y))
    assert share.pdf([0, 1]).tolist() == [np.inf if shape < 1 else 0 for shape in (a, b)]
