import numpy as np
import pytest
from scipy import stats

import measurekit as mk
from measurekit.testing import check_sampler
from measurekit.testing.counts import Intervals

N = 5000
SPIKE = 0.3 * mk.Dirac(0) + 0.7 * mk.Normal(0, 1)
LABELS = mk.Discrete({"a": 0.2, "b": 0.8})
PAIR = mk.MultivariateNormal([0, 0], [[1, 0.5], [0.5, 1]])
STICKY = mk.Joint(x=mk.Normal(0, 1), y=lambda x: 0.1 * mk.Dirac(x) + 0.9 * mk.Normal(0, 1))


def spike(rng, n=N, share=0.3, place=0.0):
    return np.where(rng.random(n) < share, place, rng.normal(size=n))


def pair(rng, n=N, correlation=0.5):
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n)


def sticky(rng, n=N, gap=0.0):
    x = rng.normal(size=n)
    return {"x": x, "y": np.where(rng.random(n) < 0.1, x + gap, rng.normal(size=n))}


def labels(rng, n=N, share=0.2):
    return rng.choice(["a", "b"], n, p=[share, 1 - share])


def fails(draws, m, false_alarm):
    try:
        check_sampler(draws, m, false_alarm)
    except AssertionError:
        return True
    return False


@pytest.mark.parametrize(
    ("m", "draw", "runs"),
    [
        (SPIKE, spike, 60),
        (LABELS, labels, 200),
        (PAIR, pair, 20),
        (mk.Poisson(2), lambda r, n: r.poisson(2, n), 60),
    ],
)
def test_false_alarms_keep_to_their_rate(m, draw, runs):
    alarms = sum(fails(draw(np.random.default_rng(seed), 3 + 10 * seed), m, 0.1) for seed in range(runs))
    assert alarms <= stats.binom.isf(0.01, runs, 0.1)


@pytest.mark.parametrize("size", [1, 7, 40])
def test_the_exact_chance_of_a_false_alarm_on_a_coin_is_below_the_rate(size):
    intervals, counts = Intervals(np.array([0.0, 1.0]), np.array([True, True]), 1e-9), np.arange(size + 1)
    draws = [1.0 * (np.arange(size) < k) for k in counts]
    alarms = [intervals.against_cdf(each, stats.bernoulli(0.1).cdf, 0.05) is not None for each in draws]
    assert stats.binom.pmf(counts, size, 0.1) @ alarms <= 0.05
    assert alarms[-1] or size == 1


RIGHT = {
    "an atom reached by other arithmetic": (
        0.3 * mk.Dirac(0.3) + 0.7 * mk.Normal(0, 1),
        lambda r: spike(r, place=0.1 + 0.2),
    ),
    "single precision": (
        0.3 * mk.Dirac(0.1) + 0.7 * mk.Normal(0, 1),
        lambda r: spike(r, place=0.1).astype("f4"),
    ),
    "a pole that floats round onto": (mk.Gamma(0.02, rate=1).shift(1), lambda r: 1 + r.gamma(0.02, size=N)),
    "draws that underflow": (mk.Gamma(0.001, rate=1), lambda r: r.gamma(0.001, size=N)),
    "draws that overflow": (mk.Lomax(0.005, scale=1), lambda r: r.pareto(0.005, N)),
    "a moved lattice": (mk.Poisson(3).scale(0.1).shift(-0.3), lambda r: (r.poisson(3, N) - 3) / 10),
    "booleans in a list": (mk.Bernoulli(0.3), lambda r: (r.random(N) < 0.3).tolist()),
    "a simplex": (mk.Dirichlet([1, 2, 0.1]), lambda r: r.dirichlet([1, 2, 0.1], N)),
    "a matrix": (mk.Wishart(3, np.eye(2)), lambda r: stats.wishart(3, np.eye(2)).rvs(N, r)),
    "a batch": (mk.Poisson([1, 5]), lambda r: r.poisson([1, 5], (N, 2))),
    "mass on a line": (STICKY, sticky),
}


@pytest.mark.parametrize("case", RIGHT)
def test_right_draws_from_another_source_pass(case):
    m, draw = RIGHT[case]
    assert not fails(draw(np.random.default_rng(0)), m, 1e-3)


WRONG = {
    "a shift of 0.15 sd": (mk.Normal(0, 1), lambda r: r.normal(0.15, 1, N), "cdf"),
    "a spread 15% too wide": (mk.Normal(0, 1), lambda r: r.normal(0, 1.15, N), "cdf"),
    "light tails": (mk.StudentT(5), lambda r: r.normal(0, 1.1, N), "cdf"),
    "one outlier": (mk.Normal(0, 1), lambda r: np.append(r.normal(size=N), 9), "tail of mass"),
    "one infinity": (mk.Normal(0, 1), lambda r: np.append(r.normal(size=N), np.inf), "tail of mass"),
    "one NaN": (mk.Normal(0, 1), lambda r: np.append(r.normal(size=N), np.nan), "NaN"),
    "one draw off a lattice": (mk.Poisson(3), lambda r: np.append(r.poisson(3, N), 2.5), "support"),
    "a heavy atom": (SPIKE, lambda r: spike(r, share=0.35), "atom"),
    "an atom out of place": (SPIKE, lambda r: spike(r, place=1e-9), "atom"),
    "a light atom left out": (
        0.005 * mk.Dirac(1) + 0.995 * mk.Normal(0, 1),
        lambda r: r.normal(size=N),
        "atom",
    ),
    "a light atom too many": (mk.Normal(0, 1), lambda r: spike(r, share=0.002), "repeatedly"),
    "the shares of labels": (LABELS, lambda r: labels(r, share=0.25), "atom"),
    "a strange label": (LABELS, lambda r: np.append(labels(r), "c"), "support"),
    "a correlation": (PAIR, lambda r: pair(r, correlation=0.35), "depend"),
    "one member of a batch": (mk.Poisson([1, 5]), lambda r: r.poisson([1, 5.5], (N, 2)), r"x\[1\]"),
    "a batch that shares its noise": (mk.Normal([0, 0], 1), lambda r: pair(r, correlation=0.2), "depend"),
    "just off a simplex": (mk.Dirichlet([2, 2, 2]), lambda r: r.dirichlet([2, 2, 2], N) * 0.99999, "depend"),
    "just off a line": (STICKY, lambda r: sticky(r, gap=1e-6), "depend"),
    "a matrix": (mk.Wishart(3, np.eye(2)), lambda r: stats.wishart(3.5, np.eye(2)).rvs(N, r), "cdf"),
}


@pytest.mark.parametrize("case", WRONG)
def test_wrong_draws_fail_and_the_law_is_named(case):
    m, draw, law = WRONG[case]
    with pytest.raises(AssertionError, match=f"Broken law: .*{law}"):
        check_sampler(draw(np.random.default_rng(0)), m)


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        (([], SPIKE), mk.InvalidDataError, "shape"),
        (([1.0, 2.0], PAIR), mk.InvalidDataError, r"\(n, 2\)"),
        (({"x": [1.0]}, STICKY), TypeError, "lack y"),
        (([1.0], stats.norm()), TypeError, "m must be a measure"),
        (([1.0], 2 * SPIKE), mk.NotNormalizedError, "normalize"),
        (([1.0], SPIKE, 0), mk.InvalidParameterError, "false_alarm"),
    ],
)
def test_a_misuse_is_no_verdict_on_the_sampler(arguments, error, text):
    with pytest.raises(error, match=text):
        check_sampler(*arguments)
