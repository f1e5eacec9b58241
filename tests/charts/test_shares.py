"""Functions of Dirichlet shares, with poles on the faces of the simplex too."""

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from tests.compare import close


@pytest.mark.parametrize("alpha", [0.01, 0.1, 0.5])
def test_each_share_is_as_likely_to_lead(alpha):
    close(mk.Dirichlet([alpha] * 3).prob(lambda p: (p[0] > p[1]) & (p[0] > p[2])), 1 / 3, 1e-8)


def test_events_beside_poles():
    law = mk.Dirichlet([0.1, 0.2, 0.3])
    close(law.prob(lambda p: np.log(p[0] / p[1]) > 1), stats.betaprime.sf(np.e, 0.1, 0.2), 1e-8)
    close(
        law.prob(lambda p: np.max(p) > 0.6), stats.beta.sf(0.6, [0.1, 0.2, 0.3], [0.5, 0.4, 0.3]).sum(), 1e-8
    )


def test_mean_entropy():
    found = mk.Dirichlet([0.2] * 3).expect(lambda p: -np.sum(p * np.log(p)))
    close(found, special.digamma(1.6) - special.digamma(1.2), 1e-8)


def test_a_share_is_independent_of_the_order_of_the_others():
    found = mk.Dirichlet([0.2] * 3).given(lambda p: p[0] > p[1])[2]
    close(found.pdf([0.3, 0.99]), stats.beta.pdf([0.3, 0.99], 0.2, 0.4), 1e-8)


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda p: p[:3].sum(), stats.beta(6, 49)),
        (lambda p: 1 - 2 * (p[0] + p[4]), stats.beta(49, 6, -1, 2)),
        (lambda p: p[0] / (p[0] + p[1]), stats.beta(1, 2)),
        (lambda p: (p[0] + p[1]) / (2 * p[3]), stats.betaprime(3, 4, scale=0.5)),
    ],
)
def test_sums_and_ratios_of_shares_have_closed_forms(function, wanted):
    law = mk.Dirichlet(np.arange(1, 11)).map(function)
    close(law.cdf(wanted.ppf([0.1, 0.7])), [0.1, 0.7], 1e-12)
