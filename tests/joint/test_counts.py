"""Events that tie several counts together, and so leave their mass on islands."""

import numpy as np
import pytest
from scipy import stats

import measurekit as mk
from tests.compare import close

PAIR = mk.Joint(x=mk.Geometric(0.05), y=mk.Geometric(0.04))
X, Y = np.ogrid[:900, :900]
MASSES = stats.nbinom.pmf(X, 1, 0.05) * stats.nbinom.pmf(Y, 1, 0.04)
EVENTS = {
    "tie": lambda x, y: x == y,
    "greater": lambda x, y: x > y,
    "total": lambda x, y: x + y == 100,
    "sparse line": lambda x, y: 2 * x == 3 * y + 1,
    "band": lambda x, y: np.abs(x - y) <= 2,
    "product": lambda x, y: x * y == 360,
    "disc": lambda x, y: (x - 100) ** 2 + (y - 90) ** 2 < 50,
    "two lines": lambda x, y: (x == y) | (x == 2 * y),
}


@pytest.mark.parametrize("event", EVENTS.values(), ids=EVENTS)
def test_probability_equals_the_sum_over_a_grid(event):
    close(PAIR.prob(event), MASSES[event(X, Y)].sum())


def test_given_a_tie():
    close(PAIR.given(lambda x, y: x == y)["x"].mean(), 0.95 * 0.96 / (1 - 0.95 * 0.96))


def test_large_counts():
    pair = mk.Joint(x=mk.Poisson(3000), y=mk.Poisson(3010))
    difference = stats.skellam(3000, 3010)
    close(pair.prob(lambda x, y: x == y), difference.pmf(0))
    close(pair.prob(lambda x, y: np.abs(x - y) <= 1), difference.pmf([-1, 0, 1]).sum())


def test_thinning_keeps_everything():
    thinned = mk.Joint(x=mk.Poisson(500), y=lambda x: mk.Binomial(x, 0.99))
    close(thinned.prob(lambda x, y: x == y), np.exp(-5))


def test_an_equation_with_no_whole_solution():
    assert mk.Joint(x=mk.Poisson(9), y=mk.Poisson(9)).prob(lambda x, y: x * x == 2 * y * y + 3) == 0


def test_average_of_a_rare_indicator():
    pair = mk.Joint(x=mk.Poisson(100), y=mk.Poisson(100))
    close(pair.expect(lambda x, y: 1.0 * (x == y + 150)), stats.skellam.pmf(150, 100, 100))


def test_masses_of_sum_and_difference():
    image = mk.Joint(x=mk.Poisson(100), y=mk.Poisson(100)).map(lambda x, y: {"s": x + y, "d": x - y})
    close(image.logpdf(s=200, d=[10, 11]), [stats.poisson.logpmf([105, 95], 100).sum(), -np.inf])


def test_dividing_by_an_atom_at_zero_is_refused():
    with pytest.raises(mk.UndefinedError, match="undefined"):
        mk.Joint(x=mk.Normal(0, 1), y=mk.Exponential(rate=1).censor(lower=1).shift(-1)).map(
            lambda x, y: x / y
        )


def test_factors_of_an_observed_product():
    pair = mk.Joint(x=mk.Poisson(100), y=mk.Poisson(100), product=lambda x, y: x * y)
    factor = pair.given(product=97 * 103)["x"]
    close([factor.mean(), factor.pdf(97), factor.cdf(100)], [100, 0.5, 0.5])


def test_remainders_of_a_total():
    pair = mk.Joint(x=mk.Poisson(3000), y=mk.Poisson(1))
    close(pair.prob(lambda x, y: (x + y) % 100 == 7), stats.poisson.pmf(np.arange(7, 9000, 100), 3001).sum())


def test_the_mean_of_a_rounded_total():
    pair = mk.Joint(x=mk.Uniform(0, 100), y=mk.Uniform(0, 100))
    close(pair.expect(lambda x, y: np.floor(x + y)), 99.5, 1e-8)
