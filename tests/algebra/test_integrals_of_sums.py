"""Integrals over tabulated sums, whose tails end before a quadrature's scan does."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import measurekit as mk

OTHER, PEER = mk.Logistic(1.0, 2.0), stats.logistic(1.0, 2.0)
COUNTS = np.arange(1, 200)
CHANCES = stats.nbinom(2, 0.6).pmf(COUNTS)
NODES, WEIGHTS = np.polynomial.legendre.leggauss(200)


def density_of_random_sum(x):
    return CHANCES @ stats.gamma.pdf(x, 2 * COUNTS)


def density_of_sum(x):
    y = x * (1 + NODES) / 2
    return x / 2 * WEIGHTS @ (stats.weibull_min.pdf(y, 3, scale=2) * stats.lognorm.pdf(x - y, 0.4))


def density_on_lattice(x):
    return stats.poisson.pmf(COUNTS - 1, 0.5) @ stats.gamma.pdf(x - 0.125 * (COUNTS - 1), 9, scale=0.25)


RANDOM_SUM = mk.compound(mk.NegativeBinomial(2, 0.6), mk.Gamma(2, rate=1))
SUM = mk.convolve(mk.Weibull(3, scale=2), mk.LogNormal(0, 0.4))
ON_LATTICE = mk.convolve(mk.Poisson(0.5).scale(0.125), mk.Gamma(9, scale=0.25))

# Each with its density and its mass at 0.
each_sum = pytest.mark.parametrize(
    ("m", "density", "atom"),
    [
        (RANDOM_SUM, density_of_random_sum, 0.36),
        (SUM, density_of_sum, 0.0),
        (ON_LATTICE, density_on_lattice, 0.0),
    ],
    ids=["random sum", "sum", "on a lattice"],
)


def integral(f, lo=0.0, hi=150.0):
    points = [each for each in (2, 6, 20) if lo < each < hi]
    return integrate.quad(f, lo, hi, points=points, epsabs=0, epsrel=1e-11)[0]


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-9)


@each_sum
def test_entropy(m, density, atom):
    close(m.entropy(), special.entr(atom) + integral(lambda x: special.entr(density(x))))


@each_sum
def test_a_limit_and_a_stop_loss(m, density, atom):
    limited = integral(lambda x: min(x, 2) * density(x))
    close(m.censor(upper=2).mean(), limited)
    close(m.censor(upper=2).var(), integral(lambda x: min(x, 2) ** 2 * density(x)) - limited**2)
    close(m.map(lambda x: np.maximum(x - 2, 0)).mean(), integral(lambda x: (x - 2) * density(x), 2))


@each_sum
def test_reweighting(m, density, atom):
    close(m.with_density(lambda x: 1 / (1 + x**2)).mass(), atom + integral(lambda x: density(x) / (1 + x**2)))


@each_sum
def test_relative_entropy(m, density, atom):
    wanted = integral(lambda x: special.rel_entr(density(x) / (1 - atom), PEER.pdf(x)))
    close(mk.kl(m.continuous.normalize(), OTHER), wanted)


@each_sum
def test_total_variation(m, density, atom):
    def gap(x):
        return density(x) - PEER.pdf(x)

    x = np.linspace(0.01, 60, 120)
    signs = np.sign([gap(each) for each in x])
    ends = [0.0, *[optimize.brentq(gap, x[i], x[i + 1]) for i in np.flatnonzero(np.diff(signs))], 150.0]
    parts = [integral(gap, lo, hi) for lo, hi in zip(ends, ends[1:], strict=False)]
    close(mk.total_variation(m, OTHER), atom + sum(each for each in parts if each > 0))


def test_wasserstein():
    def gap(x):
        return CHANCES @ special.gammaincc(2 * COUNTS, x) - np.exp(-x / 2)

    crossing = optimize.brentq(gap, 0.1, 10)
    wanted = integral(gap, crossing) - integral(gap, 0, crossing)
    close(mk.wasserstein(RANDOM_SUM, mk.Exponential(scale=2)), wanted)


def test_an_exponential_moment():
    close(RANDOM_SUM.expect(lambda x: np.exp(0.3 * x)), (0.6 / (1 - 0.4 / 0.7**2)) ** 2)


def test_an_exponential_overtakes_a_lognormal_tail_beyond_the_bulk():
    assert SUM.expect(lambda x: np.exp(0.01 * x)) == np.inf


def test_an_integral_that_lies_beyond_the_table_is_refused():
    with pytest.raises(mk.UnsupportedError):
        RANDOM_SUM.with_log_density(lambda x: -((x - 1e4) ** 2)).log_mass()


def test_moments_follow_from_the_cumulants():
    total = mk.compound(mk.Poisson(2.5), mk.LogNormal(0, 0.6))
    k1, k2, k3, k4 = 2.5 * np.exp(0.18 * np.arange(1, 5) ** 2)
    close(total.moment(3), k3 + 3 * k1 * k2 + k1**3)
    close(total.moment(4), k4 + 4 * k3 * k1 + 3 * k2**2 + 6 * k2 * k1**2 + k1**4)
