"""Averages of named laws on fixed nodes, and the cases in which those must give way."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from measurekit.engines.line import LineDensity


@pytest.fixture
def no_engine(monkeypatch):
    monkeypatch.delattr(LineDensity, "average")


@pytest.mark.parametrize(
    ("m", "f", "expected"),
    [
        (mk.Gamma(4.3, scale=0.6), np.cos, ((1 - 0.6j) ** -4.3).real),
        (mk.Gamma(900, rate=3), np.log, special.digamma(900) - np.log(3)),
        (mk.Normal(0.4, 1.7), lambda x: np.exp(2 * x), np.exp(0.8 + 2 * 1.7**2)),
        (mk.Beta(2.5, 4), lambda x: 1 / x, 5.5 / 1.5),
        (mk.StudentT(7), lambda x: x**4, 3 * 49 / 15),
        (mk.Poisson(2e4), lambda k: k**3, 8e12 + 3 * 4e8 + 2e4),
        (
            mk.NegativeBinomial(6.5, 0.12),
            lambda k: np.exp(-k / 3),
            (0.12 / (1 - 0.88 / np.exp(1 / 3))) ** 6.5,
        ),
        (mk.Exponential(rate=2).given(mk.Interval(7, np.inf)), lambda x: x**2, 7.5**2 + 0.25),
    ],
)
def test_smooth_averages(no_engine, m, f, expected):
    assert m.expect(f) == pytest.approx(expected, rel=1e-11)


def test_entropies(no_engine):
    assert mk.Poisson(3.5).entropy() == pytest.approx(
        special.entr(stats.poisson.pmf(np.arange(80), 3.5)).sum(), rel=1e-12
    )
    cut = mk.Normal(1, 2).given(mk.Interval(0, 4)).scale(-3)
    assert cut.entropy() == pytest.approx(stats.truncnorm(-0.5, 1.5, 1, 6).entropy(), rel=1e-12)

    def term(x):
        density = 0.3 * mpmath.npdf(x, -1, 0.6) + 0.5 * mpmath.npdf(x, 2, 1.5)
        return -density * mpmath.log(density)

    m = 0.3 * mk.Normal(-1, 0.6) + 0.5 * mk.Normal(2, 1.5) + 0.2 * mk.Dirac(0)
    expected = float(mpmath.quad(term, [-20, -4, -1, 2, 20])) - 0.2 * np.log(0.2)
    assert m.entropy() == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("m", "f"),
    [
        (mk.Normal(1000, 1).given(mk.Positive), lambda x: 1 / x),
        (mk.Normal(0, 1).given(mk.Interval(-np.inf, 40)), lambda x: 1 / (40 - x)),
        (mk.Normal(50, 1), lambda x: x**-2.0),
        (mk.Poisson(2), lambda k: (k - 500.0) ** -2),
        (mk.Weibull(0.9, scale=1), lambda x: np.exp(1e-6 * x)),
        (mk.StudentT(8), lambda x: x**8),
        (mk.InverseGamma(8, scale=1), lambda x: x**8),
    ],
)
def test_faint_divergences_are_seen(m, f):
    assert m.expect(f) == np.inf
