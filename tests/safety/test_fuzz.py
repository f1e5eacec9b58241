"""Odd input ends in an answer or in a refusal of ours."""

import random

import numpy as np
import pytest
from scipy import special, stats

import measurekit as mk
from tests.safety import fuzz

# One for each kind of fault that the whole fuzz has met.
PINNED = """
normal.pdf([1, [2, 3]]); normal.pdf(np.ma.array([1, 2], mask=[0, 1])); count.cdf(10**400)
normal.sample(3, rng=-1); normal.sample(10**30); normal.iid(10**30); normal.expect(lambda x, y: x)
batch[0.5]; vector[0.5]; batch.moment([]); batch.tail_mean(5e-324); count / 5e-324; labels.moment(2)
labels.pdf({1, 2}); labels.map(lambda x: [x, x]); joint.cdf(1); joint[()]; joint[{1}]; mk.Dirac({1, 2})
mk.Normal(0, 10**400); mk.F(1e300, 5); mk.Tweedie(1, 5e-324, 1.5); mk.Multinomial(1e300, [0.5, 0.5])
mk.Simplex(None); mk.Interval(0, 1, {}); ['a', 'b'] in mk.Simplex(2); mk.Mixture(1, [1])
mk.jeffreys(model, 1); mk.posterior(normal, line, [1, 2], 1); mk.posterior(normal, line, [1, 2], {'t': 1e300})
post.update(10**400); post.update([1], np.ones(2)); mk.fisher_information(model, x=[])
mk.Normal([], 1).base; mk.posterior(mk.Normal([], 1), model, [1]); mk.Gamma(1e-300, rate=1).hdi(0.9)
mk.plot(mk.Pareto(1e-300, scale=1), ax=axes()); mk.total_variation(mk.Tweedie(1, 1e-300, 1.5), normal)
mk.Joint(x=mk.Normal(0, 1e300), y=lambda x: mk.Normal(x, 1)).mode()
vector.pdf([1, [2, 3]]); mk.Dirichlet(np.ones((0, 2))); joint.scale(0)
normal.with_log_density(lambda x: nan * x); mk.Joint(x=normal, y=lambda x: nan * x)
mk.posterior(normal, line, [1, 2], {'t': iter([1, 2])})
mk.likelihood(model, [1]).mle(x='a'); mk.posterior(post, model, [1], rng='a')
"""


def faults(cases):
    names = fuzz.namespace()
    return {case: fault for case in cases if (fault := fuzz.fault(case, names))}


def test_a_seeded_sample_of_the_fuzz():
    assert not faults(random.Random(0).sample(fuzz.cases(), 1200))


def test_past_faults_stay_mended():
    assert not faults(fuzz.listed(PINNED))


def test_the_fuzz_sees_a_traceback_a_warning_and_a_nan():
    assert len(faults(["np.stack([])", "normal.pieces[0].local('a')", "np.float64('NaN')"])) == 3


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("normal.sample(3, rng='a')", "rng"),
        ("normal.iid(2.5)", "n must"),
        ("normal.quantile([0.1, [0.2]])", "p must"),
        ("mk.Simplex(2.5)", "size k"),
        ("mk.posterior(normal, line, [1, 2], 1)", "covariates"),
        ("mk.jeffreys(model, mk.Positive)", "over"),
    ],
)
def test_a_type_error_names_the_argument(call, name):
    with pytest.raises(TypeError, match=name):
        eval(call, fuzz.namespace())


LAWS = [
    ("mk.Normal(c, c)", stats.norm(1, 1)),
    ("mk.Gamma(2, scale=c)", stats.gamma(2)),
    ("mk.Uniform(-c, 3 * c)", stats.uniform(-1, 4)),
    ("mk.StudentT(5).scale(c)", stats.t(5)),
    ("mk.Normal(0, c).given(mk.Positive)", stats.halfnorm()),
    ("mk.Laplace(0, c).map(np.abs)", stats.expon()),
    ("mk.order_statistic(mk.Uniform(0, c), 2, 3)", stats.beta(2, 2)),
    ("mk.convolve(mk.Uniform(0, c), mk.Uniform(0, c))", stats.triang(0.5, 0, 2)),
    ("mk.convolve(mk.Normal(0, 3 * c), mk.Normal(0, 4 * c))", stats.norm(0, 5)),
    (
        "mk.posterior(mk.Gamma(2, rate=1 / c), lambda r: mk.Exponential(rate=r), [1 / c])",
        stats.gamma(3, 0, 0.5),
    ),
]


@pytest.mark.parametrize("c", [1e-300, 1e300])
@pytest.mark.parametrize(("text", "unit"), LAWS, ids=[text for text, _ in LAWS])
def test_an_extreme_scale_is_right_or_refused(text, unit, c):
    try:
        m = eval(text, {"mk": mk, "np": np, "c": c})
        found = m.cdf(0.7 * c), m.pdf(0.7 * c) * c, m.quantile(0.3) / c, m.mean() / c, m.std() / c
    except mk.UnsupportedError as refusal:
        assert "units" in str(refusal)
    else:
        assert found == pytest.approx((unit.cdf(0.7), unit.pdf(0.7), unit.ppf(0.3), unit.mean(), unit.std()))


def test_a_sum_in_a_model_is_right_where_one_term_is_a_point():
    rows = np.array([1.5, 2.0])
    likelihood = mk.likelihood(lambda m, s, b: mk.convolve(mk.Logistic(m, s), mk.Gamma(2, scale=b)), rows)
    gammas = [stats.gamma(2, 1, b).logpdf(rows).sum() for b in (2, 1e300)]
    expected = [*gammas, stats.logistic(1).logpdf(rows).sum(), -np.inf]
    assert likelihood.log(m=1, s=[0, 0, 1, 0], b=[2, 1e300, 0, 0]) == pytest.approx(expected, rel=1e-12)


def test_a_tail_that_a_map_rounds_away_is_refused_for_that_reason():
    m = mk.Normal(0.5, 1).map(lambda x: np.tan(np.pi * (special.ndtr(x) - 0.5)))
    with pytest.raises(mk.NotConvergedError, match="rounds away"):
        m.sf(1e17)
