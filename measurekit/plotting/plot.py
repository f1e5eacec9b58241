"""`plot`: reads its arguments and picks the picture."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from measurekit.bayes.posterior import Posterior
from measurekit.errors import InvalidParameterError, UnsupportedError
from measurekit.joint.joint import Joint
from measurekit.measures.arguments import quiet
from measurekit.measures.measure import Measure
from measurekit.plotting.axes import PLAIN, pyplot, shortened
from measurekit.plotting.corner import draw_corner
from measurekit.plotting.line import Series, draw_line
from measurekit.plotting.view import Span

MOST_SERIES = 30
_MARGINAL = re.compile(r"(\[[^][]*\])+$")
_MEMBER = re.compile(r"(?:Joint|posterior)\(.*\)\['([^']*)'\]", re.DOTALL)
_POSTERIOR = re.compile(r"posterior\(.*, model, <([\d,]+ rows?)>\)", re.DOTALL)


@quiet
def plot(
    *measures: Measure,
    kind: Literal["density", "cdf"] = "density",
    ax: Any = None,
    labels: Sequence[str] | str | None = None,
    xlim: Span | None = None,
) -> Any:
    """Draws one or more measures, and returns the Matplotlib axes.

    Atoms are stems on a probability axis of their own. A `Joint` or the law of a vector is drawn as
    marginals and pair contours, on a square array of axes. `labels` has a text for each measure, or for
    each member of a batch. `xlim` replaces the range that would be chosen for a measure on numbers.
    """
    if not isinstance(kind, str) or kind not in ("density", "cdf"):
        raise InvalidParameterError(f'kind must be "density" or "cdf", but is {kind!r:.40}.')
    series = _read_series(measures, labels)
    first = series[0].measure
    name = _name_of(measures)
    for each in series:
        first._check_space(each.measure)
    if isinstance(first, Joint) or first.event_shape:
        if xlim is not None:
            raise TypeError("xlim is for measures on numbers. Set the limits on the axes that are returned.")
        named = [
            each if isinstance(first, Joint) else Series(Joint(**{name or "x": each.measure}), each.label)
            for each in series
        ]
        return draw_corner(ax, named, kind)
    limits = _read_limits(xlim)
    if any(each.measure._labels for each in series) and any(
        each.measure.continuous.pieces for each in series
    ):
        raise UnsupportedError("A density and labels cannot share an axis. Plot them one by one.")
    if kind == "cdf":
        for each in series:
            each.measure._require_order()  # before a figure is opened that would stay empty
    if ax is None:
        ax = pyplot().subplots(figsize=(6.4, 4), layout="constrained")[1]
    elif not hasattr(ax, "twinx"):
        raise TypeError(f"ax must be one Matplotlib axes for a measure on numbers, not {ax!r:.60}.")
    draw_line(ax, series, kind, limits).legend()
    if name and not ax.get_xlabel():
        ax.set_xlabel(name, **PLAIN)
    return ax


def _name_of(measures: Sequence[Measure]) -> str | None:
    """The parameter, or the member of a `Joint`, that they are all about."""
    names = {each._problem.names[0] for each in measures if isinstance(each, Posterior)}
    names |= {found[1] for each in measures if (found := _MEMBER.fullmatch(repr(each)))}
    return names.pop() if len(names) == 1 else None


def _read_limits(xlim: Any) -> Span | None:
    if xlim is None:
        return None
    if np.shape(xlim) != (2,) or not -np.inf < xlim[0] < xlim[1] < np.inf:
        raise InvalidParameterError(f"xlim must be two finite numbers in rising order, but is {xlim!r:.60}.")
    return float(xlim[0]), float(xlim[1])


def _read_series(measures: Sequence[Any], labels: Sequence[str] | str | None) -> list[Series]:
    """Each member of each batch, with its label."""
    if not measures or not all(isinstance(each, Measure) for each in measures):
        raise TypeError(
            "plot takes one or more measures, as in plot(prior, post). For a list, write plot(*ms)."
        )
    if any(each._is_symbolic or each._is_traced for each in measures):
        raise UnsupportedError("A measure with unknown parameters cannot be drawn. Give them numbers.")
    count = sum(int(np.prod(each.batch_shape)) for each in measures)
    if not 0 < count <= MOST_SERIES:
        raise UnsupportedError(
            f"There are {count:,} measures, and from 1 to {MOST_SERIES} can be drawn together. "
            "Index a batch, as in m[:5]."
        )
    members = [(i, index) for i, each in enumerate(measures) for index in np.ndindex(each.batch_shape)]
    laws = [measures[i][index] if index else measures[i] for i, index in members]
    if labels is None:
        texts = [
            _text(law, measures[i], index, measures) if count > 1 else None
            for law, (i, index) in zip(laws, members, strict=True)
        ]
    elif len(given := [labels] if isinstance(labels, str) else list(map(str, labels))) == count:
        texts = list(given)
    elif len(given) == len(measures):
        texts = [given[i] + (str(list(index)) if index else "") for i, index in members]
    else:
        raise InvalidParameterError(
            f"labels must have one text for each of {count} measures, but has {len(given)}."
        )
    return list(map(Series, laws, texts))


def _text(law: Measure, source: Measure, index: tuple[int, ...], others: Sequence[Measure]) -> str:
    """The repr, unless its part in Bayes' rule tells it from the others. Marginals count too."""
    wholes = [_MARGINAL.sub("", repr(each)) for each in (law, *others)]
    posteriors = [each for each in wholes[1:] if _POSTERIOR.fullmatch(each)]
    if index:
        family = getattr(source, "params", None) and law.closed_form
        return shortened(repr(family)) if family else shortened(repr(source)) + str(list(index))
    if rows := _POSTERIOR.fullmatch(wholes[0]):
        return "posterior" + (f" ({rows[1]})" if len(posteriors) > 1 else "")
    if any(each.startswith(f"posterior({wholes[0]}, model") for each in posteriors):
        return "prior"
    return "predictive" if wholes[0].endswith(">).predictive()") else shortened(repr(law))
