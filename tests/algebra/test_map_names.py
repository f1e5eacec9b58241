"""Images that are named laws."""

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from tests.compare import close

UNIT, WAIT, GAMMA = mk.Uniform(0, 1), mk.Exponential(rate=2), mk.Gamma(2, rate=3)
UNITS = (np.arange(20_000) + 0.5) / 20_000


@pytest.mark.parametrize(
    ("source", "f", "family"),
    [
        (mk.Normal(0, 2), np.abs, mk.HalfNormal),
        (mk.Normal(1, 2), lambda x: 3 * np.sqrt((x - 1) ** 2), mk.HalfNormal),
        (mk.Cauchy(0, 2), np.abs, mk.HalfCauchy),
        (mk.Laplace(0, 2), np.abs, mk.Exponential),
        (mk.Cauchy(1, 2), lambda x: 3 / x, mk.Cauchy),
        (mk.HalfCauchy(2), lambda x: 1 / x, mk.HalfCauchy),
        (mk.Weibull(2, scale=3), lambda x: x**3, mk.Weibull),
        (mk.Weibull(2, scale=3), lambda x: -np.log(x), mk.Gumbel),
        (mk.Gumbel(1, 2), lambda x: np.exp(-x), mk.Weibull),
        (WAIT, np.sqrt, mk.Weibull),
        (WAIT, lambda x: 1 - 2 * np.log(x), mk.Gumbel),
        (WAIT, lambda x: np.floor(4 * x), mk.Geometric),
        (mk.LogNormal(1, 2), lambda x: x / (1 + x), mk.LogitNormal),
        (mk.LogitNormal(1, 2), lambda x: x / (1 - x), mk.LogNormal),
        (mk.Beta(2, 3), lambda x: x / (1 - x), mk.BetaPrime),
        (mk.BetaPrime(2, 3), lambda x: x / (x + 1), mk.Beta),
        (mk.BetaPrime(2, 3), lambda x: 1 / x, mk.BetaPrime),
        (mk.F(3, 4), lambda x: 1 / x, mk.F),
        (mk.StudentT(4), np.square, mk.F),
        (mk.Logistic(0, 1), special.expit, mk.Uniform),
        (mk.Logistic(2, 1), np.exp, mk.Lomax),
        (UNIT, lambda u: 2 * special.logit(u), mk.Logistic),
        (UNIT, lambda u: (-np.log(1 - u)) ** 0.3, mk.Weibull),
        (mk.Uniform(0, 3), lambda u: np.log(3) - np.log(u), mk.Exponential),
        (UNIT, lambda u: np.tan(np.pi * (u - 0.5)), mk.Cauchy),
        (UNIT, lambda u: np.floor(6 * u), mk.DiscreteUniform),
        (GAMMA, GAMMA.sf, mk.Uniform),
        (GAMMA, lambda x: special.ndtri(GAMMA.cdf(x)), mk.Normal),
        (mk.Normal(0, 1), lambda z: GAMMA.quantile(special.ndtr(z)), mk.Gamma),
        (UNIT, mk.Poisson(3).quantile, mk.Poisson),
    ],
)
def test_a_named_image_fits_the_mapped_quantiles(source, f, family):
    law, values = source.map(f).closed_form, f(source.quantile(UNITS))
    points = np.quantile(values, [0.1, 0.4, 0.8], method="lower")
    assert type(law) is family
    close(law.cdf(points), np.mean(values[:, None] <= points, axis=0), atol=2e-4)


def test_a_batch_is_named_only_if_every_member_is():
    assert mk.Normal(0, [1, 2]).map(np.abs).closed_form == mk.HalfNormal([1, 2])
    close(mk.Normal([0, 1], 1).map(np.abs).cdf(1), stats.foldnorm.cdf(1, [0, 1]))


def test_a_parameter_past_the_floats_leaves_the_image_unnamed():
    close(mk.Weibull(1, scale=1e40).map(lambda x: x**10).cdf(1e300), -np.expm1(-1e-10))


def test_a_map_that_names_no_law_for_one_member_of_a_family_may_for_another():
    assert mk.Gamma(2, rate=3).map(np.exp).closed_form is None
    assert mk.Gamma(1, rate=3).map(np.exp).closed_form == mk.Pareto(3, scale=1)
