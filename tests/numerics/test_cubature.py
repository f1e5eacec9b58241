"""The trapezoid rule in several dimensions, and draws from its grids."""

import numpy as np
import pytest

from measurekit.numerics.cubature.grid_draws import draw_from_grid
from measurekit.numerics.cubature.trapezoid import trapezoid

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def skewed(rows, points):
    """Log-gamma variables of shapes 3, 4 and 5, of which the later ones follow the first."""
    x = points - 0.3 * np.sin(points[:, :1]) * np.arange(points.shape[1])
    shapes = 3.0 + np.arange(points.shape[1])
    return (shapes**0.5 * x - shapes * np.exp(x / shapes**0.5)).sum(axis=1)


def draws(field, grid, squeezes):
    counts = []

    def counted(rows, points):
        counts.append(len(rows))
        return field(rows, points)

    return draw_from_grid(counted, grid, np.zeros(50_000, int), np.random.default_rng(1), squeezes), sum(
        counts
    )


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_a_squeeze_spares_most_evaluations_and_changes_no_draw(dimension):
    (grid,) = trapezoid(skewed, dimension, np.array([1e-7]), True)[2]
    (plain, every), (squeezed, some) = (draws(skewed, grid, each) for each in (False, True))
    assert np.array_equal(plain, squeezed)
    assert some < every / 10


def test_a_squeeze_is_dropped_for_a_field_that_its_nodes_misjudge():
    (grid,) = trapezoid(skewed, 1, np.array([1e-7]), True)[2]

    def phase(points):
        return np.sin(np.pi * 3 * np.arcsinh(points[:, 0] / 3) / grid.step[0]) ** 2

    found, _ = draws(lambda rows, points: skewed(rows, points) + np.log1p(-phase(points) / 2), grid, True)
    assert phase(found).mean() == pytest.approx((1 / 2 - 3 / 16) / (3 / 4), abs=0.01)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_only_the_axis_that_needs_it_is_refined(axis):
    def field(rows, points):
        return np.log1p(np.exp(-8 * points[:, axis] ** 2)) - (points**2).sum(axis=1) / 2

    (total,), _, (grid,) = trapezoid(field, 3, np.array([1e-7]), True)
    assert total == pytest.approx(1.5 * np.log(2 * np.pi) + np.log1p(17**-0.5), rel=0, abs=1e-10)
    assert grid.step[axis] < np.delete(grid.step, axis).min()
