"""Routes that skip work for small or plain inputs give the answers of the long way round."""

import functools
import pickle

import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

import measurekit as mk
from measurekit.analysis.ranges import decide
from measurekit.expr import Variable, argument_names
from measurekit.pieces.weight import Weight, total_of
from measurekit.sets.matching import find


@pytest.mark.parametrize("slack", [0.0, 1e-3, 0.4])
def test_atoms_are_found_among_many_sorted_values(slack):
    atoms = np.array([-1.0, 0.0, 0.5, 3.0])
    x = np.sort(np.concatenate([np.random.default_rng(0).uniform(-2, 2, 5000), atoms[:3], atoms[:3]]))
    gaps = np.abs(x[:, None] - atoms)
    wanted = np.where(gaps.min(axis=1) <= slack, gaps.argmin(axis=1), -1)
    np.testing.assert_array_equal(find(x, atoms, np.zeros(4), np.full(x.size, slack)), wanted)


def test_argument_names_follow_defaults_and_wrappers():
    def model(a, /, b, c=1, *rest, **named):
        local = a + b
        return local * local

    assert argument_names(model) == (["a", "b"], ["c"])
    assert argument_names(functools.wraps(model)(lambda *args: 0)) == (["a", "b"], ["c"])
    assert argument_names(lambda a, *, b, c=1: 0) == (["a", "b"], ["c"])


def test_a_sum_of_few_weights_keeps_its_scale_and_ignores_zeros():
    total = total_of([Weight(0.0, 900.0), Weight(2.0, -1000.0), Weight(3.0, -1001.0)])
    assert total.log == pytest.approx(np.log(2 + 3 / np.e) - 1000, rel=1e-15)


@pytest.mark.parametrize("copy", [lambda piece: piece, lambda piece: pickle.loads(pickle.dumps(piece))])
def test_a_changed_piece_forgets_what_was_cached(copy):
    (piece,) = mk.Normal(0, 1).pieces
    assert piece.total.value == 1 and piece.is_plain
    changed = copy(piece).changed(weight=Weight(np.array([2.0, 3.0])))
    assert changed.batch_shape == (2,) and changed.total.value.tolist() == [2, 3]


@np.errstate(all="ignore")
def test_a_sign_is_read_from_the_spelling_only_where_it_holds():
    x, y, k = Variable("x", lo=0.0), Variable("y"), Variable("k", lo=0.0, integer=True)
    assert decide(1 / (2 + x**2) > 0)
    assert not any(decide(each > 0) for each in (x * k, x + y, x * y**3, x + -1.0))


@pytest.mark.parametrize("z", [-9.0, -2.5, 0.0, 0.3, 7.0])
def test_the_normal_shortfall_is_right_to_rounding(z):
    with mpmath.workdps(40):
        wanted = float(2 * (z * mpmath.ncdf(z) + mpmath.npdf(z)))
    assert mk.Normal.exact_shortfall(1 + 2 * z, 1.0, 2.0) == pytest.approx(wanted, rel=1e-13, abs=0)


def test_moments_and_quantiles_of_a_gamma_mixture():
    law = mk.Joint(a=mk.LogNormal(1, 0.5), x=lambda a: mk.Gamma(a, rate=2))
    post = mk.posterior(law, lambda a: mk.Normal(a, 1), [2.0])["x"]

    def average(function):
        def terms(a):
            return stats.lognorm.pdf(a, 0.5, scale=np.e) * stats.norm.pdf(a, 2) * np.array([1, function(a)])

        mass, total = integrate.quad_vec(terms, 0, 15, epsrel=1e-12)[0]
        return total / mass

    mean = average(lambda a: a / 2)
    assert post.mean() == pytest.approx(mean, rel=1e-9)
    assert post.var() == pytest.approx(average(lambda a: a / 4 + (a / 2 - mean) ** 2), rel=1e-9)
    for level, x in zip([0.01, 0.9], post.quantile([0.01, 0.9]), strict=True):
        assert average(functools.partial(stats.gamma.cdf, 2 * x)) == pytest.approx(level, rel=1e-8)
