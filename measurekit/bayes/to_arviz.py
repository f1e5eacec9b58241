"""A posterior in ArviZ's format."""

import warnings
from typing import Any

import numpy as np

from measurekit._extras import optional
from measurekit.bayes import pointwise
from measurekit.bayes.problem import Problem
from measurekit.charts.chart import Chart
from measurekit.errors import UndefinedError, UnsupportedError

_MOST_ENTRIES = 10**8


def inference_data(
    problem: Problem,
    charts: list[Chart],
    shape: tuple[int, ...],
    rng: np.random.Generator,
    log_likelihood: bool,
    attrs: dict[str, Any],
) -> Any:
    """`shape` is the number of chains and of draws in each."""
    arviz, count = optional("arviz", "arviz"), shape[0] * shape[1]
    draws = list(pointwise.drawn(charts, count, rng))
    order = rng.permutation(count)  # the draws come chart by chart

    def in_chains(values: np.ndarray) -> np.ndarray:
        return values[order].reshape(shape + values.shape[1:])

    named = {name: np.concatenate([outputs[name] for _, outputs in draws]) for name in problem.names}
    groups = {"posterior": {name: in_chains(each) for name, each in named.items()}}
    name = "y"
    while name in named:
        name += "_observed"
    if log_likelihood and (observations := sum(batch.count for batch in problem.batches)):
        try:
            pointwise.require_rows(problem)
            if observations * count > _MOST_ENTRIES:
                raise UnsupportedError(
                    f"{count:,} draws of {observations:,} observations make more than {_MOST_ENTRIES:,} "
                    "log-likelihoods. Lower draws, or pass log_likelihood=False."
                )
            groups["log_likelihood"] = {name: in_chains(pointwise.log_likelihoods(problem, draws))}
        except UndefinedError as reason:
            attrs = attrs | {"no_log_likelihood": str(reason)}
            warnings.warn(
                f"{reason} The result has draws but no log_likelihood group, so loo and waic do not apply. "
                "Pass log_likelihood=False to ask for that.",
                stacklevel=5,
            )
    dims = {name: ["row"]}
    # ArviZ 1 takes the groups as one dict, but cannot be installed on Python 3.11.
    is_early = arviz.__version__.startswith("0.")
    data = arviz.from_dict(**groups, dims=dims) if is_early else arviz.from_dict(groups, dims=dims)
    data.posterior.attrs.update(attrs, inference_library="measurekit")
    return data
