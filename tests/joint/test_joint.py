import pickle

import numpy as np
import pytest
import sympy
from scipy import special, stats

import measurekit as mk
from tests.compare import close

UNIT = mk.Uniform(0, 1)
NORMAL_GAMMA = mk.Joint(
    tau=mk.Gamma(3, rate=2), mu=lambda tau: mk.Normal(0, precision=tau), sd=lambda tau: tau**-0.5
)
MIXED = mk.Joint(x=0.3 * mk.Dirac(0) + 0.7 * mk.Normal(0, 1), y=lambda x: mk.Normal(x, 1))


def test_marginals():
    assert NORMAL_GAMMA["tau"] == mk.Gamma(3, rate=2)
    close(NORMAL_GAMMA["mu"].cdf(1), stats.t(6, 0, (2 / 3) ** 0.5).cdf(1))
    close(NORMAL_GAMMA["sd"].cdf(1), special.gammaincc(3, 2))
    close(MIXED["y"].pdf(1), 0.3 * stats.norm.pdf(1) + 0.7 * stats.norm.pdf(1, 0, 2**0.5))


def test_a_density_may_leave_derived_quantities_out():
    want = stats.gamma.logpdf(4, 3, scale=0.5) + stats.norm.logpdf(1, 0, 0.5)
    close(NORMAL_GAMMA.logpdf(tau=4, mu=1), want, 1e-12)
    # With sd the points lie on a curved surface, whose area is the base. There sd's slope is -1/16.
    close(NORMAL_GAMMA.logpdf(tau=4, mu=1, sd=0.5), want - np.log(np.hypot(1, 1 / 16)), 1e-12)
    assert NORMAL_GAMMA.pdf(tau=4, mu=1, sd=0.6) == 0
    close(NORMAL_GAMMA["mu", "sd"].logpdf(mu=1, sd=0.5), want + np.log(16), 1e-12)


def test_the_dimension_follows_the_atoms():
    assert [MIXED.local_density(x=x, y=1).dimension for x in (0, 0.5)] == [1, 2]
    close(MIXED.pdf(x=0, y=1), 0.3 * stats.norm.pdf(1), 1e-12)


def test_expectations_and_probabilities():
    close(NORMAL_GAMMA.prob(lambda mu, sd: mu > sd), stats.norm.sf(1))
    close(MIXED.cov(), [[0.7, 0.7], [0.7, 1.7]])
    close(MIXED.prob(lambda x: x == 0), 0.3)


def test_conditioning_on_a_value_and_on_an_event():
    assert NORMAL_GAMMA.given(sd=0.5)["mu"].closed_form == mk.Normal(0, 0.5)
    assert MIXED.given(x=0)["y"].closed_form == mk.Normal(0, 1)
    triangle = mk.Joint(x=UNIT, y=lambda x: mk.Uniform(0, x))
    close(triangle.given(y=0.25)["x"].mean(), 0.75 / np.log(4))
    close(mk.Joint(x=UNIT, y=UNIT).given(lambda x, y: x < y)["x"].mean(), 1 / 3)


def test_borel_paradox():
    close(mk.Joint(x=UNIT, y=UNIT, d=lambda x, y: y - 2 * x).given(d=0)["x"].mean(), 1 / 4)
    close(mk.Joint(x=UNIT, y=UNIT, r=lambda x, y: y / x).given(r=2)["x"].mean(), 1 / 3)
    with pytest.raises(mk.UndefinedError, match="Borel"):
        mk.Joint(x=UNIT, y=UNIT).given(lambda x, y: y == 2 * x)


def test_a_joint_is_a_measure():
    plane = mk.Joint(x=mk.Lebesgue(), y=mk.Lebesgue())
    close([part.mass() for part in MIXED.decompose(plane)], [0.7, 0.3])
    assert plane << MIXED
    close((MIXED + 2 * MIXED).mass(), 3)
    close(MIXED.with_density(lambda y: y**2).mass(), 1.7)


def test_labels_are_passed_by_value():
    joint = mk.Joint(
        kind=mk.Discrete({"a": 0.25, "b": 0.75}), x=lambda kind: mk.Normal({"a": 0, "b": 4}[kind], 1)
    )
    close(joint["x"].mean(), 3)
    close(joint.given(x=2)["kind"].pdf("a"), 0.25)


def test_draws_follow_the_law():
    draws = pickle.loads(pickle.dumps(NORMAL_GAMMA)).sample(20_000, rng=0)
    close(draws["sd"], draws["tau"] ** -0.5, 1e-15)
    assert stats.kstest(draws["mu"] / draws["sd"], "norm").pvalue > 1e-3
    assert stats.kstest(draws["tau"], stats.gamma(3, scale=0.5).cdf).pvalue > 1e-3


def test_a_conditional_law_must_be_valid_wherever_there_is_mass():
    with pytest.raises(mk.InvalidParameterError, match="sd"):
        mk.Joint(s=mk.Normal(0, 1), x=lambda s: mk.Normal(0, s))


def test_the_repr_builds_the_joint():
    assert repr(MIXED) == "Joint(x=0.3 * Dirac(0) + 0.7 * Normal(0, 1), y=lambda x: Normal(x, 1))"


def test_a_scale_mixture_has_only_the_moments_that_its_tails_allow():
    def mixture(df):
        return mk.Joint(tau=mk.Gamma(df / 2, rate=df / 2), x=lambda tau: mk.Normal(3, precision=tau))

    close([mixture(5)["x"].mean(), mixture(5)["x"].var()], [3, 5 / 3])
    assert mixture(2)["x"].var() == np.inf
    with pytest.raises(mk.UndefinedError):
        mixture(1)["x"].mean()
    with pytest.raises(mk.UndefinedError):
        mixture(1).expect(lambda x: x)


def test_a_marginal_by_quadrature_says_so():
    joint = mk.Joint(m=mk.Gamma(2, rate=1), x=lambda m: mk.Normal(m, 1))
    assert (joint.method, joint["x"].method) == ("closed form", "quadrature")
    close([joint["x"].mean(), joint["x"].var()], [2, 3])


def test_a_mean_that_a_heavy_scale_destroys():
    with pytest.raises(mk.UndefinedError):
        mk.Joint(t=mk.HalfCauchy(1), m=lambda t: mk.Normal(0, t))["m"].mean()
    assert mk.Joint(t=mk.HalfCauchy(1), m=lambda t: mk.Normal(0, t)).expect(lambda m: np.abs(m)) == np.inf


def test_a_sawtooth_is_not_taken_for_a_line():
    close(mk.Joint(x=UNIT, y=UNIT).expect(lambda x, y: (x + y) % 1), 0.5, 1e-8)


@pytest.mark.parametrize(
    "inverse", [lambda x, y: 1 / (x * x + y * y), lambda x, y: 1 / ((x - 1) ** 2 + y**2)]
)
def test_an_average_that_diverges_at_one_point_of_the_plane(inverse):
    assert mk.Joint(x=mk.Normal(0, 1), y=mk.Normal(0, 1)).expect(inverse) == np.inf


@pytest.mark.parametrize("sd", [2.0, sympy.Symbol("s", positive=True)])
def test_moments_go_by_name(sd):
    assert mk.Joint(a=mk.Normal(0, sd)).moment(2) == {"a": sd**2}
