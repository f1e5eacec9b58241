"""A chain of three laws, whose last marginal has no closed form."""

import numpy as np
from scipy import integrate, stats

import measurekit as mk

MU = stats.t(7, 0.3, (2 / 3.5) ** 0.5)


def chain():
    return mk.Joint(
        tau=mk.Gamma(3.5, rate=2),
        mu=lambda tau: mk.Normal(0.3, precision=tau),
        y=lambda mu: mk.Logistic(mu, 0.8),
    )


def over_mu(f, reach=np.inf):
    return integrate.quad(lambda mu: f(mu) * MU.pdf(mu), -reach, reach, epsabs=0, epsrel=1e-10, limit=2000)[0]


def test_the_density_is_the_same_on_each_call():
    j, tau, mu = chain(), np.array([0.5, 2.0, -1.0]), np.array([0.1, -3.0, 0.0])
    wanted = stats.gamma.logpdf(tau, 3.5, scale=0.5) + stats.norm.logpdf(mu, 0.3, np.abs(tau) ** -0.5)
    for y in (0.0, 7.0):
        found = j.logpdf(tau=tau, mu=mu, y=y)
        np.testing.assert_allclose(found, wanted + stats.logistic.logpdf(y, mu, 0.8), rtol=1e-12)


def test_the_variances_add_up():
    np.testing.assert_allclose(chain()["y"].var(), MU.var() + (0.8 * np.pi) ** 2 / 3, rtol=1e-10)


def test_the_average_of_a_wave():
    # The logistic law's characteristic function settles the inner integral.
    wanted = over_mu(
        lambda mu: np.cos(mu**2) * 0.8 * np.pi * mu / np.sinh(0.8 * np.pi * mu) if mu else 1.0, 20
    )
    np.testing.assert_allclose(chain().expect(lambda mu, y: np.cos(mu * y)), wanted, rtol=1e-8)


def test_the_last_marginal_at_many_points():
    y, x = chain()["y"], np.linspace(-12, 12, 20_001)
    for ours, given in ((y.pdf, stats.logistic.pdf), (y.cdf, stats.logistic.cdf)):
        wanted = [over_mu(lambda mu, at=at, given=given: given(at, mu, 0.8)) for at in x[::5000]]
        np.testing.assert_allclose(ours(x)[::5000], wanted, rtol=1e-8)
