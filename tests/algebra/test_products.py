"""Products and ratios of independent variables, against formulas."""

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from measurekit.arithmetic.products import divided, multiplied

UNIT, NORMAL = mk.Uniform(0, 1), mk.Normal(0, 1)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def law(operation, first, second):
    return mk.Measure(operation(first.pieces, second.pieces), "law")


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-9)


def test_a_product_of_normals():
    product = law(multiplied, NORMAL, NORMAL)
    close(product.pdf([1e-5, 1, -30]), special.k0([1e-5, 1, 30]) / np.pi)
    assert (product.mean(), product.var(), product.pdf(0)) == (0, 1, np.inf)


def test_a_ratio_of_normals():
    ratio = law(divided, NORMAL, NORMAL)
    close(ratio.cdf([-1e9, 3]), stats.cauchy.cdf([-1e9, 3]))
    with pytest.raises(mk.UndefinedError):
        ratio.mean()


def test_a_ratio_of_gammas_with_poles():
    ratio, x = law(divided, mk.Gamma(0.3, rate=1), mk.Gamma(0.6, rate=1)), [1e-12, 1, 1e9]
    close(ratio.pdf(x), stats.betaprime(0.3, 0.6).pdf(x))


def test_a_chain_of_products():
    product = UNIT
    for _ in range(9):
        product = law(multiplied, product, UNIT)
    close(product.cdf([1e-9, 0.01]), stats.gamma(10).sf(-np.log([1e-9, 0.01])))


def test_lognormals_stay_lognormal():
    assert law(divided, mk.LogNormal(1, 3), mk.LogNormal(2, 4)).closed_form == mk.LogNormal(-1, 5)


def test_an_atom_at_zero_absorbs_a_density():
    product, k = law(multiplied, mk.Poisson(3), NORMAL), np.arange(1, 60)
    close(product.pdf(0), np.exp(-3))
    close(product.sf(1), stats.poisson(3).pmf(k) @ special.ndtr(-1 / k))


def test_dividing_by_an_atom_at_zero_is_undefined():
    with pytest.raises(mk.UndefinedError, match="divisor"):
        law(divided, NORMAL, mk.Bernoulli(0.5))
