import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import measurekit as mk

RATE = mk.Gamma(2, rate=1)
NUMBERS = {
    **{
        kind: lambda values, kind=kind: pd.Series(values, index=[7, 3, 5], dtype=kind)
        for kind in ("Int64", "Float32", "category", "object", "int64[pyarrow]")
    },
    "array": lambda values: pd.array(values, dtype="Int64"),
    "polars": pl.Series,
    "decimal": lambda values: pl.Series(values).cast(pl.Decimal(10, 2)),
}


def exposed(rate, t):
    return mk.Poisson(rate * t)


@pytest.mark.parametrize("kind", NUMBERS)
def test_a_column_serves_as_data_covariate_parameter_and_point(kind):
    column = NUMBERS[kind]([1, 2, 3])
    assert mk.posterior(RATE, exposed, column, {"t": column}).closed_form == mk.Gamma(8, rate=7)
    assert_allclose(mk.Exponential(rate=column).sf(column), np.exp([-1, -4, -9]))


@pytest.mark.parametrize("kind", NUMBERS)
def test_a_null_is_refused_but_as_a_point(kind):
    column = NUMBERS[kind]([1, None, 3])
    assert_allclose(mk.Exponential(rate=1).sf(column), np.exp([-1, np.nan, -3]))
    for data, t in (column, [1, 1, 1]), ([1, 1, 1], column):
        with pytest.raises(mk.InvalidDataError, match="missing: row 1"):
            mk.posterior(RATE, exposed, data, {"t": t})
    with pytest.raises(mk.InvalidParameterError):
        mk.Normal(column, 1)


@pytest.mark.parametrize(
    "column",
    [pd.Series(list("aba"), dtype=kind) for kind in ("category", "string")]
    + [pl.Series(list("aba"), dtype=kind) for kind in (pl.Categorical, pl.Enum(["b", "a"]))],
)
def test_a_column_of_labels(column):
    post = mk.posterior(mk.Beta(1, 1), lambda p: mk.Discrete({"a": p, "b": 1 - p}), column)
    assert post.closed_form == mk.Beta(3, 2)
    post = mk.posterior(RATE, lambda r, g: mk.Poisson(np.where(g == "a", r, 1)), [1, 2, 3], {"g": column})
    assert_allclose(post.mean(), 6 / 3)


@pytest.mark.parametrize("build", [lambda columns: pd.DataFrame(columns).convert_dtypes(), pl.DataFrame])
def test_a_frame_of_mixed_types(build):
    frame, rows = build({"t": [1, 2], "on": [True, False]}), np.array([[1, 1], [2, 0]])
    assert mk.posterior(RATE, exposed, [1, 2], frame).closed_form == mk.Gamma(5, rate=4)
    post = mk.posterior(mk.Normal(0, 1).iid(2), lambda mu: mk.MultivariateNormal(mu, np.eye(2)), frame)
    assert_allclose(post.mean(), rows.sum(axis=0) / 3)
    points = build({"t": [1, None], "on": [True, False]})
    assert_allclose(mk.Exponential(rate=1).iid(2).logpdf(points), [-2, np.nan])
