import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import measurekit as mk

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing")

Y = np.random.default_rng(0).normal(1, 1, 20)
RATE = mk.Gamma(2, rate=1)


def parts(post, *names):
    data = post.to_arviz(draws=50, chains=2)
    return data.log_likelihood["y"].values, *[data.posterior[name].values[..., None] for name in names]


def test_arviz_agrees_with_the_exact_summary_and_with_refitting():
    import arviz

    prior, model = mk.Normal(0, 3), lambda mu: mk.Normal(mu, 1)
    post = mk.posterior(prior, model, Y)
    data = post.to_arviz()
    row = arviz.summary(data, round_to="none").loc["mu"]
    assert_allclose([row["mean"], row["sd"], row["r_hat"]], [post.mean(), post.std(), 1], atol=0.015)
    left_out = [mk.posterior(prior, model, np.delete(Y, i)).log_evidence for i in range(len(Y))]
    loo = arviz.loo(data)
    elpd = loo.elpd_loo if arviz.__version__.startswith("0.") else loo.elpd
    assert elpd == pytest.approx(np.sum(post.log_evidence - np.array(left_out)), abs=0.1)


def test_quadrature_with_an_atom_in_single_precision():
    y = np.maximum(Y, 0.3)
    post = mk.posterior(mk.Cauchy(0, 1), lambda mu: mk.Normal(mu, 1).censor(lower=0.3), y.astype(np.float32))
    logs, mu = parts(post, "mu")
    assert_allclose(logs, np.where(y > 0.3, stats.norm.logpdf(y, mu), stats.norm.logcdf(0.3, mu)), rtol=1e-6)


def test_simulation_with_covariates():
    x = np.random.default_rng(1).normal(size=(20, 4))
    post = mk.posterior(
        mk.Normal(0, 1).iid(4), lambda b, x: mk.Bernoulli(logit=x @ b), Y > 1, {"x": x}, ess=400
    )
    logs, b = parts(post, "b")
    assert post.method == "monte carlo"
    assert_allclose(logs, stats.bernoulli.logpmf(Y > 1, stats.logistic.cdf(b[..., 0] @ x.T)))


def test_labels_and_atoms_in_the_prior():
    prior = mk.Joint(
        kind=mk.Discrete({"thin": 0.5, "fat": 0.5}), mu=0.5 * mk.Dirac(1) + 0.5 * mk.Normal(0, 1)
    )
    post = mk.posterior(prior, lambda kind, mu: (mk.Normal if kind == "thin" else mk.Laplace)(mu, 1), Y[:3])
    logs, kind, mu = parts(post, "kind", "mu")
    assert set(kind.flat) == {"thin", "fat"} and 0 < np.mean(mu == 1) < 1
    assert_allclose(
        logs, np.where(kind == "thin", stats.norm.logpdf(Y[:3], mu), stats.laplace.logpdf(Y[:3], mu))
    )


def test_rows_keep_their_order_through_intervals_and_updates():
    post = mk.posterior(RATE, lambda a: mk.Exponential(rate=a), mk.Between([1, 2], [np.inf, 2]))
    logs, a = parts(post.update(mk.Between([3, 4], [3, 5])).update([2], lambda a: mk.Poisson(a)), "a")
    window = np.log(np.exp(-4 * a) - np.exp(-5 * a))
    expected = [-a, np.log(a) - 2 * a, np.log(a) - 3 * a, window, stats.poisson.logpmf(2, a)]
    assert_allclose(logs, np.concatenate(expected, axis=-1))


@pytest.mark.parametrize(
    "model",
    [lambda mu: mk.Normal(mu, 1).iid(2), lambda mu: mk.MultivariateNormal(mu * np.ones(2), np.eye(2))],
)
def test_a_row_of_several_numbers_has_one_likelihood(model):
    logs, mu = parts(mk.posterior(mk.Normal(0, 1), model, Y.reshape(10, 2)), "mu")
    assert_allclose(logs, stats.norm.logpdf(Y, mu).reshape(2, 50, 10, 2).sum(axis=-1))


@pytest.mark.parametrize(
    ("model", "data", "reason"),
    [
        (lambda w: 0.3 * mk.Dirac(w) + 0.7 * mk.Exponential(rate=1).shift(w), [2.1, 3.4], "Undominated"),
        (lambda w: mk.Normal(w, 1), mk.NormalSummary(n=9, mean=1, var=1), "reduced to statistics"),
    ],
)
def test_no_likelihood_is_made_up(model, data, reason):
    post = mk.posterior(RATE, model, data)
    with pytest.warns(UserWarning, match=reason):
        found = post.to_arviz()
    assert list(found) == ["posterior"]
    assert found.posterior["w"].mean().item() == pytest.approx(post.mean(), abs=0.04)


def test_too_many_log_likelihoods_are_refused():
    post = mk.posterior(RATE, lambda a: mk.Poisson(a), np.ones(10**5))
    with pytest.raises(mk.UnsupportedError, match="log_likelihood=False"):
        post.to_arviz()


@pytest.mark.parametrize("extra", ["arviz", "pandas"])
def test_a_missing_extra_gives_its_install_command(monkeypatch, extra):
    monkeypatch.setitem(sys.modules, extra, None)
    post = mk.posterior(RATE, lambda a: mk.Poisson(a), [1])
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        post.to_arviz() if extra == "arviz" else post.summary().to_pandas()
