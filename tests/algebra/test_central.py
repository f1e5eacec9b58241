"""Central probabilities of sums and products, which need no table, and the handover to the tails."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import measurekit as mk
from tests.algebra import references
from tests.compare import close

UNIT, NORMAL, GAMMA = mk.Uniform(0, 1), mk.Normal(0, 1), mk.Gamma(3, rate=1)


def ratio(x, y):
    return mk.Joint(x=x, y=y).map(lambda x, y: x / y)


def irwin_hall_mirrored(x):
    return references.uniforms(12)((x + 11) / 2)


@pytest.mark.parametrize(
    ("build", "x", "reference"),
    [
        (lambda: mk.convolve(*[UNIT] * 10), [2.5, 5, 7.25], references.uniforms(10)),
        (
            lambda: mk.convolve(mk.convolve(*[UNIT] * 6).scale(-2).shift(1), *[mk.Uniform(0, 2)] * 6),
            [-3, 0.5, 4],
            irwin_hall_mirrored,
        ),
        (lambda: mk.convolve(*[mk.LogNormal(0, 0.5)] * 10), [7, 11, 18], references.lognormals(10, 0.5)),
        (
            lambda: mk.convolve(NORMAL, UNIT),
            [-2.5, 0.2, 3.5],
            references.averaged(lambda x, y: special.ndtr(x - y), stats.uniform()),
        ),
        (
            lambda: mk.convolve(GAMMA.scale(-2).shift(1), mk.Uniform(1, 4)),
            [-14, -1, 2],
            references.averaged(lambda x, y: stats.gamma.sf((1 + y - x) / 2, 3), stats.uniform(1, 3)),
        ),
        (
            lambda: mk.convolve(UNIT.scale(-1), mk.LogNormal(0.2, 0.5)),
            [-0.4, 0.5, 4],
            references.averaged(
                lambda x, y: stats.lognorm.cdf(x - y, 0.5, 0, np.exp(0.2)), stats.uniform(-1)
            ),
        ),
        (
            lambda: mk.convolve(UNIT, mk.Exponential(rate=2)),
            [0.1, 1, 3],
            references.averaged(lambda x, y: stats.expon.cdf(2 * (x - y)), stats.uniform()),
        ),
        (
            lambda: mk.convolve(NORMAL, mk.Uniform(0, 1e-6)),
            [-2.5, 0.2, 3.5],
            lambda x: special.ndtr(x - 5e-7),
        ),
        (
            lambda: mk.convolve(NORMAL, NORMAL.given(mk.Interval(-0.5, 2))),
            [-2.5, 0.2, 3.5],
            references.averaged(lambda x, y: special.ndtr(x - y), stats.truncnorm(-0.5, 2)),
        ),
        (
            lambda: mk.convolve(NORMAL, mk.Gamma(0.7, rate=1)),
            [-2, 0.2, 5],
            references.averaged(lambda x, y: special.ndtr(x - y), stats.gamma(0.7)),
        ),
        (
            lambda: ratio(GAMMA, mk.Uniform(1, 2)),
            [0.2, 2, 8],
            references.averaged(lambda x, y: special.gammainc(3, x * y), stats.uniform(1, 1)),
        ),
        (lambda: ratio(GAMMA, mk.Gamma(4, rate=1)), [0.1, 1, 8], stats.betaprime(3, 4).cdf),
        (
            lambda: ratio(GAMMA, mk.Uniform(-2, -1)),
            [-8, -2, -0.2],
            references.averaged(lambda x, y: special.gammaincc(3, -x * y), stats.uniform(1, 1)),
        ),
    ],
)
def test_the_middle_is_right_without_a_table(build, x, reference):
    law, wanted = build(), reference(np.array(x, dtype=float))
    close(law.cdf(x), wanted, 1e-11)
    close(law.sf(x), 1 - wanted, 1e-11)
    assert not law.pieces[0].law._tables


def test_the_cdf_keeps_its_digits_and_rises_from_the_middle_into_the_tails():
    law, x = mk.convolve(*[UNIT] * 10), np.linspace(0.05, 9.95, 199)
    wanted = references.uniforms(10)(x)
    close(law.cdf(x), wanted, 1e-10)
    close(law.sf(10 - x), wanted, 1e-10)
    assert np.all(np.diff(law.cdf(np.linspace(0.5, 9, 3000))) > 0)
    np.testing.assert_array_equal(law.cdf([-np.inf, -1, np.nan, 11, np.inf]), [0, 0, np.nan, 1, 1])


def test_an_answer_does_not_depend_on_the_other_points():
    law, x = mk.convolve(NORMAL, UNIT), [-9.0, -1.0, 0.3, 2.0]
    assert law.cdf(x).tolist() == [mk.convolve(NORMAL, UNIT).cdf(each) for each in x]


def test_a_sum_far_from_zero_keeps_its_digits():
    x, far = np.array([-2.5, 0.25, 3.5]), 2.0**30
    wanted = references.averaged(lambda x, y: special.ndtr(x - y), stats.uniform())(x)
    close(mk.convolve(mk.Normal(far, 1), UNIT).cdf(far + x), wanted)
    close(mk.convolve(NORMAL.shift(far), UNIT).cdf(far + x), wanted)


SIZES = st.floats(0.3, 4)
TERMS = st.one_of(
    st.builds(mk.Normal, SIZES, SIZES),
    st.builds(mk.Uniform, st.just(0), SIZES),
    st.builds(mk.Gamma, SIZES, rate=SIZES),
    st.builds(mk.Beta, SIZES, SIZES),
    st.builds(mk.Laplace, SIZES, SIZES),
    st.builds(mk.Logistic, SIZES, SIZES),
    st.builds(mk.Weibull, SIZES, scale=SIZES),
)


@settings(max_examples=25)
@given(TERMS, TERMS, st.sampled_from([1, -1, 0.01]))
def test_the_series_agrees_with_the_table(first, second, scale):
    agrees_with_its_table(mk.convolve(NORMAL, first, second.scale(scale)))


@settings(max_examples=25)
@given(TERMS, SIZES, st.sampled_from([1, -1, 0.01, -30]))
def test_a_uniform_term_agrees_with_the_table(law, width, scale):
    agrees_with_its_table(mk.convolve(law.scale(scale), mk.Uniform(-1, width)))


def agrees_with_its_table(law):
    x = law.quantile([1e-6, 1e-4, 1e-3, 0.3, 0.9, 0.9999])
    close(law.cdf(x), np.exp(law.logcdf(x)), 1e-10)
