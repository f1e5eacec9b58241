"""Data as people bring them, and the refusals that name a cause."""

import pickle
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import measurekit as mk

GAMMA = mk.Gamma(2, rate=1)


def update(data):
    return mk.posterior(GAMMA, lambda rate: mk.Poisson(rate), data)


@pytest.mark.parametrize(
    "data",
    [
        (1.0, 2, True + 2),
        range(1, 4),
        [Decimal(1), Decimal(2), Decimal(3)],
        np.uint8([1, 2, 3]),
        np.float32([[1], [2], [3]]),
        np.array([[1, 2, 3]]),
        np.array([1, 2, 3], dtype=object),
        np.ma.array([1, 2, 3]),
        pd.Series([1, 2, 3], index=[9, 5, 7], dtype="Int64"),
        pd.Series([1, 2, 3], dtype="category"),
        pd.DataFrame({"n": [1, 2, 3]}),
        pl.Series([1, 2, 3]),
        pl.DataFrame({"n": [1, 2, 3]}),
    ],
)
def test_any_container_gives_the_same_posterior(data):
    assert update(data).closed_form == mk.Gamma(8, rate=4)


def test_a_lone_row_a_generator_and_no_rows():
    assert update(3).closed_form == mk.Gamma(5, rate=2)
    assert update(k for k in (1, 2)).closed_form == mk.Gamma(5, rate=3)
    assert update([]).closed_form == GAMMA


def test_an_atom_is_matched_in_the_dtype_of_the_data():
    post = mk.posterior(
        mk.Uniform(0, 1), lambda q: q * mk.Dirac(0.1) + (1 - q) * GAMMA, np.float32([0.1, 0.7])
    )
    assert post.closed_form == mk.Beta(2, 2)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([1, np.nan], r"missing: row 1 \(nan\)"),
        ([1, None], "missing: row 1"),
        (pd.Series([1, None], dtype="Int64"), "missing: row 1"),
        (pl.Series([1, None]), "missing: row 1"),
        (np.ma.array([1, 2], mask=[0, 1]), "Row 1 .* masked"),
        (["1,5", "2"], "not numbers: row 0"),
        ([1, np.inf], "infinite: row 1"),
        ([[1, 2], [3]], "different lengths"),
        ([[1, 2], [3, 4]], "iid"),
    ],
)
def test_bad_data_are_refused_with_the_row(data, cause):
    with pytest.raises(mk.InvalidDataError, match=cause):
        update(data)


@pytest.mark.parametrize(
    ("prior", "model", "data", "error", "cause"),
    [
        (GAMMA, lambda r: mk.Poisson(r), [1, 2.5], mk.ImpossibleDataError, r"row 1 \(2.5\)"),
        (mk.Uniform(0, 1), lambda u: mk.Uniform(0, u), [0.5, 2], mk.ImpossibleDataError, r"row 1 \(2\)"),
        (GAMMA, lambda s: mk.LogNormal(0, s), [1, 0], mk.ImpossibleDataError, "row 1"),
        (GAMMA, lambda w: mk.Dirac(w), [1, 2], mk.ImpossibleDataError, "together"),
        (GAMMA, lambda k: mk.Gamma(k, rate=1), [1, 0], mk.InvalidDataError, "infinite.*row 1"),
        (mk.Normal(5, 1), lambda s: mk.Normal(0, s), [1], mk.InvalidParameterError, "sd must be.*prior"),
        (mk.Uniform(0, 1), lambda q: q * mk.Dirac(0) + GAMMA, [1], mk.NotNormalizedError, "mass is 1"),
        (GAMMA, lambda s: mk.Normal(0, s if s > 1 else 1), [1], mk.UntraceableError, "np.where"),
        (GAMMA, lambda m, s: mk.Normal(m, s), [1], TypeError, "Joint"),
        (mk.Joint(m=GAMMA), lambda m, s: mk.Normal(m, s), [1], TypeError, "takes s"),
    ],
)
def test_a_faulty_problem_names_its_cause(prior, model, data, error, cause):
    with pytest.raises(error, match=cause):
        mk.posterior(prior, model, data)


def test_a_posterior_pickles_with_its_model():
    assert pickle.loads(pickle.dumps(update([1, 2]))).update([3]).closed_form == mk.Gamma(8, rate=4)


def test_later_changes_to_arrays_have_no_effect():
    data, exposure = np.array([1.0, 2.0]), np.array(2.0)
    post = mk.posterior(GAMMA, lambda r: mk.Poisson(r * exposure), data)
    data[:], exposure[...] = 9, 9
    assert post.update([3]).closed_form == mk.Gamma(8, rate=7)


def test_old_covariates_are_not_reused():
    post = mk.posterior(GAMMA, lambda r, t: mk.Poisson(r * t), [1, 2], covariates={"t": [1, 2]})
    with pytest.raises(mk.InvalidDataError, match="covariates"):
        post.update([3, 4])
    assert post.update([3], lambda r, t: mk.Poisson(r * t), {"t": [4]}).closed_form == mk.Gamma(8, rate=8)


def test_many_atoms_need_no_array_of_rows_by_atoms():
    rng, heaps = np.random.default_rng(0), np.arange(1.0, 21)
    data = np.where(
        rng.random(300_000) < 0.1, rng.choice(heaps, 300_000), rng.exponential(6, 300_000).round(3)
    )
    prior = mk.Joint(q=mk.Dirichlet(np.ones(21)), a=mk.Exponential(rate=1))
    tracemalloc.start()
    mk.posterior(prior, lambda q, a: mk.Discrete(heaps, q[:20]) + q[20] * mk.Exponential(rate=a), data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * data.nbytes


def test_narrow_covariates_do_not_overflow():
    post = mk.posterior(GAMMA, lambda r, x: mk.Poisson(r * (x * x)), [0, 2], {"x": np.uint8([20, 30])})
    assert post.closed_form == mk.Gamma(4, rate=1301)


def test_text_covariates_and_zero_exposure():
    post = mk.posterior(
        GAMMA, lambda r, g: mk.Poisson(r * np.where(g == "a", 0, 2)), [0, 2], {"g": ["a", "b"]}
    )
    assert post.closed_form == mk.Gamma(4, rate=3)


def test_between_matches_atoms_in_its_own_dtype():
    def model(q):
        return q * mk.Dirac(0.1) + (1 - q) * mk.Uniform(2, 3)

    exact = np.float32([0.1, 0.1, 2.3])
    assert mk.posterior(mk.Uniform(0, 1), model, mk.Between(exact, exact)).closed_form == mk.Beta(3, 2)
    assert mk.posterior(mk.Uniform(0, 1), model, mk.Between(0, 0.3 - 0.2)).closed_form == mk.Beta(2, 1)


def test_a_datum_on_an_edge_is_there_in_any_dtype():
    post = mk.posterior(GAMMA, lambda a: mk.Pareto(a, scale=0.7), np.float32([0.7]))
    assert post.closed_form == mk.Gamma(3, rate=1)


def test_data_whose_squares_overflow_are_refused():
    with pytest.raises(mk.UnsupportedError, match="units"):
        mk.likelihood(lambda m, s: mk.Normal(m, s), [1e-155, 3e-155])


def test_a_bayes_factor_needs_the_same_data():
    assert mk.log_bayes_factor(update([1, 2, 3]), update([3, 1]).update([2])) == pytest.approx(0, abs=1e-12)
    with pytest.raises(mk.InvalidDataError, match="different data"):
        mk.log_bayes_factor(update([1, 2, 3]), update([1, 2]))
