import pickle

import cloudpickle
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import measurekit as mk

N = 120
rng = np.random.default_rng(0)
X, GROUP = rng.normal(size=(N, 2)), np.arange(N) // 40
Y = X @ [1.0, -2.0] + rng.normal(size=N)
WAITS, COUNTS = rng.exponential(size=N), rng.poisson(2, N)
RATE, SHARE, WIDE = mk.Gamma(2, rate=1), mk.Beta(2, 2), mk.Normal(0, 10)
NOISE = mk.InverseGamma(3, scale=2)


def chunked(values, size=25):
    return da.from_array(np.asarray(values), chunks=size)


def poisson(rate):
    return mk.Poisson(rate)


PROBLEMS = {
    "counts": (RATE, poisson, COUNTS, None),
    "normal": (
        mk.Joint(v=NOISE, mu=lambda v: mk.Normal(0, var=v)),
        lambda mu, v: mk.Normal(mu, var=v),
        Y,
        None,
    ),
    "gamma": (RATE, lambda a: mk.Gamma(a, rate=1), WAITS, None),
    "atom": (
        mk.Joint(p=SHARE, a=RATE),
        lambda p, a: p * mk.Dirac(0) + (1 - p) * mk.Exponential(rate=a),
        WAITS * (COUNTS > 1),
        None,
    ),
    "censored": (RATE, lambda a: mk.Exponential(rate=a).censor(upper=1), np.minimum(WAITS, 1), None),
    "tobit": (WIDE, lambda mu: mk.Normal(mu, 2).censor(lower=0), np.maximum(Y, 0), None),
    "inflated": (SHARE, lambda p: p * mk.Dirac(0) + (1 - p) * mk.Poisson(2), COUNTS, None),
    "tallied": (RATE, lambda r: mk.NegativeBinomial(r, 0.5), COUNTS, None),
    "edge": (mk.Pareto(1, scale=1), lambda top: mk.Uniform(0, top), WAITS, None),
    "listed": (mk.Discrete([0, 0.1], [0.5, 0.5]), lambda mu: mk.Cauchy(mu, 1), Y, None),
    "labels": (SHARE, lambda p: mk.Discrete({"a": p, "b": 1 - p}), np.where(Y > 0, "a", "b"), None),
    "vectors": (WIDE.iid(2), lambda mu: mk.MultivariateNormal(mu, [[2, 1], [1, 2]]), X, None),
    "covariance": (mk.InverseWishart(4, np.eye(2)), lambda s: mk.MultivariateNormal([0, 0], s), X, None),
    "wide rows": (WIDE, lambda mu: mk.Normal(mu, 1).iid(2), X, None),
    "exposure": (RATE, lambda a, t: mk.Poisson(a * t), COUNTS, {"t": WAITS}),
    "regression": (
        mk.Joint(v=NOISE, b=lambda v: mk.Normal(0, var=v).iid(2)),
        lambda b, v, X: mk.Normal(X @ b, var=v),
        Y,
        {"X": X},
    ),
    "weighted": (
        mk.Joint(a=WIDE, b=WIDE),
        lambda a, b, x, s: mk.Normal(a + b * x, s),
        Y,
        {"x": X[:, 0], "s": 1 + WAITS},
    ),
    "group means": (WIDE.iid(3), lambda mu, g: mk.Normal(mu[g], 1), Y, {"g": GROUP}),
    "group rates": (RATE.iid(3), lambda a, g: mk.Poisson(a[g]), COUNTS, {"g": GROUP}),
}


def assert_same(post, expected):
    assert post.evidence_dimension == expected.evidence_dimension
    assert mk.log_bayes_factor(post, expected) == pytest.approx(0, abs=1e-8)
    for name in getattr(post, "names", [None]):
        own, other = (each[name] if name else each for each in (post, expected))
        assert_allclose([own.mean(), own.var()], [other.mean(), other.var()], rtol=1e-8)


@pytest.mark.parametrize("name", PROBLEMS)
def test_chunks_give_the_posterior_of_the_whole(name):
    prior, model, data, covariates = PROBLEMS[name]
    lazy = covariates and {key: chunked(each, 50) for key, each in covariates.items()}
    assert_same(mk.posterior(prior, model, chunked(data), lazy), mk.posterior(prior, model, data, covariates))


@pytest.mark.parametrize("name", ["normal", "regression", "covariance", "edge", "tallied"])
def test_tasks_and_results_survive_pickling(name):
    def apart(graph, keys, **_):
        def copied(value):
            return pickle.loads(cloudpickle.dumps(value))

        return copied(dask.get(copied(graph.__dask_graph__()), keys))

    prior, model, data, covariates = PROBLEMS[name]
    with dask.config.set(scheduler=apart):
        post = mk.posterior(prior, model, chunked(data), covariates)
    assert_same(pickle.loads(pickle.dumps(post)), mk.posterior(prior, model, data, covariates))


def test_updates_mix_dask_and_memory():
    post = mk.posterior(RATE, poisson, [1, 2]).update(chunked([3, 4, 5], 2)).update([6])
    post = post.update(chunked([7]), poisson).update(chunked([]))
    assert post.closed_form == mk.Gamma(30, rate=8)
    assert "chunk by chunk" in str(mk.derive(post))
    assert_allclose(post.predictive().mean(), 30 / 8)


@pytest.mark.parametrize("dtype", ["int64", "Int64", "category"])
def test_a_filtered_series(dtype):
    series = dd.from_pandas(pd.Series([9, 9, 1, 2, 9, 3]), npartitions=3)
    assert mk.posterior(RATE, poisson, series[series < 9].astype(dtype)).closed_form == mk.Gamma(8, rate=4)


def test_a_likelihood_on_a_frame():
    frame = dd.from_pandas(pd.DataFrame({"y": Y, "x": X[:, 0]}), npartitions=4)
    like = mk.likelihood(lambda a, b, s, x: mk.Normal(a + b * x, s), frame["y"], frame)
    assert_allclose(like.log(a=1, b=2, s=3), stats.norm.logpdf(Y, 1 + 2 * X[:, 0], 3).sum())
    assert_allclose(like.mle().estimate["b"], np.polyfit(X[:, 0], Y, 1)[0], rtol=1e-6)


def test_a_likelihood_keeps_its_edge():
    like = mk.likelihood(lambda top: mk.Uniform(0, top), chunked([1.0, 3.0, 2.0], 1))
    assert_allclose(like.log(top=[2.9, 4]), [-np.inf, -3 * np.log(4)])


def test_a_large_offset_keeps_the_variance():
    y = 1e8 + Y
    prior = mk.Joint(mu=mk.Lebesgue(), v=mk.Lebesgue(mk.Positive).with_density(lambda v: 1 / v))
    post = mk.posterior(prior, lambda mu, v: mk.Normal(mu, var=v), chunked(y, 7))
    assert_allclose(post["v"].mean(), np.var(y - 1e8) * N / (N - 3), rtol=1e-8)


@pytest.mark.parametrize(
    ("bad", "error"),
    [(np.nan, mk.InvalidDataError), (np.inf, mk.InvalidDataError), (-1, mk.ImpossibleDataError)],
)
@pytest.mark.parametrize(
    "call", [lambda data: mk.posterior(RATE, poisson, data), lambda d: mk.likelihood(poisson, d)]
)
def test_a_bad_row_is_named_by_its_place_among_all(bad, error, call):
    with pytest.raises(error, match="row 77 "):
        call(chunked(np.where(np.arange(N) == 77, bad, COUNTS)))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (lambda mu: mk.Cauchy(mu, 1), "ties each row"),
        (lambda mu: 0.5 * mk.Dirac(mu) + 0.5 * mk.Normal(0, 1), "atom that moves"),
        (lambda mu, x: mk.Normal(mu * (x - x.mean()), 1), "mixes the covariates"),
        (lambda mu, x: mk.Normal(special.expit(mu * x), 1), "ties each row|more than"),
    ],
)
def test_a_model_that_does_not_reduce_is_refused(model, reason):
    with pytest.raises(mk.UnsupportedError, match=reason):
        mk.posterior(WIDE, model, chunked(Y), {"x": chunked(X[:, 0])})


@pytest.mark.parametrize("row", [77, N - 1])
def test_a_missing_covariate_is_named_by_its_row(row):
    x = chunked(np.where(np.arange(N) == row, np.nan, Y))
    with pytest.raises(mk.InvalidDataError, match=f"row {row} "):
        mk.posterior(WIDE, lambda b, x: mk.Normal(b * x, 1), Y, {"x": x})


def test_rows_are_never_gathered():
    with pytest.raises(mk.UnsupportedError, match="Dask"):
        mk.Between(chunked(Y), np.inf)
    with pytest.raises(mk.InvalidDataError, match="covariates="):
        mk.posterior(WIDE, lambda mu: mk.Normal(mu * X[:40, 0], 1), chunked(Y, 40))
    with pytest.raises(mk.UnsupportedError, match="in memory"):
        mk.predictive(WIDE, lambda mu, x: mk.Normal(mu * x, 1), {"x": chunked(Y)})
