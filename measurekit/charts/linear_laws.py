"""The normal or t law of a linear function of variables that elimination found to be normal."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.matrices import Power, as_multiple, power_of
from measurekit.charts.chart import Chart, Conditional
from measurekit.charts.gaussian import Gaussian
from measurekit.charts.scale_laws import gamma_of_power
from measurekit.expr import Value, Variable, elements, is_traced, variables_of
from measurekit.pieces.piece import Piece
from measurekit.pieces.recognition import NAMED
from measurekit.pieces.stretch import Stretch
from measurekit.sets.factors import cholesky

_LEAST_EIGENVALUE = 1e-6
"""Of a correlation matrix. Below it the covariance holds too few digits of the narrowest direction."""


def linear_law(rest: Chart, conditionals: list[Conditional], point: Value) -> Piece | None:
    """`rest` and `conditionals` are what elimination gave."""
    if np.ndim(point) > 1 or not is_traced(point):
        return None
    entries = [m.polynomial(each) for each in elements(point)]
    spreads: dict[Any, np.ndarray] = defaultdict(lambda: np.zeros((len(entries),) * 2))
    for conditional in conditionals:
        used = variables_of(*[node for entry in entries for term in entry for node, _ in term])
        if used.isdisjoint(conditional.variables):
            continue
        if (normal := _as_normal(conditional)) is None:
            return None
        centres, scale, root = normal
        columns = [((each, 1.0),) for each in conditional.variables]
        slopes = np.array([[entry.pop(column, 0.0) for column in columns] for entry in entries])
        terms = [m.polynomial(each) for each in centres]
        entries = [
            m.add(
                [entry, *[m.multiply(m.constant(x), each) for x, each in zip(row, terms, strict=True) if x]]
            )
            for entry, row in zip(entries, slopes, strict=True)
        ]
        if isinstance(scale, Power):
            # Each of several vectors with one random covariance must be taken in the same way.
            key: Any = scale.base, scale.sign, slopes.tobytes(), slopes.shape
            spreads[key] += scale.factor
        else:
            spreads[scale] += (slopes @ root) @ (slopes @ root).T
    if len(spreads) != 1 or any(entry.keys() - {()} for entry in entries):
        return None
    ((key, spread),) = spreads.items()
    mixed = _by_matrix(conditionals, key, spread) if len(key) == 4 and isinstance(key[2], bytes) else None
    df, spread = mixed or _by_scale(rest, conditionals, key, spread)
    return _named(df, np.array([entry.get((), 0.0) for entry in entries]), spread, bool(point.shape))


def _as_normal(conditional: Conditional) -> tuple[list[Value], Any, Any] | None:
    """Its centres, and a scale and root: the covariance is `scale * root @ root.T`, or a matrix's `Power`."""
    law: Any = conditional.law
    family = getattr(law, "law", None)
    if isinstance(law, Gaussian) and law.is_spherical and not is_traced(law.root):
        centres, variance, root = list(law.centres), law.variances, law.root
    elif isinstance(law, Stretch) and family is NAMED["normal"].entry and law.formula("var"):
        centres, variance, root = [law.mean()], law.variance(), np.ones((1, 1))
    elif family is NAMED["normal"] and law.dimension == law.event_shape[0]:
        centres, covariance = elements(law.parameters[0]), law.parameters[1]
        if (multiple := as_multiple(covariance)) is None:
            return centres, power_of(covariance), None
        variance, root = multiple[0], cholesky(multiple[1])
    else:
        return None
    terms = m.polynomial(variance)
    if len(terms) != 1:
        return None
    ((scale, number),) = terms.items()
    return centres, scale, root * np.sqrt(number)


def _by_matrix(conditionals: list[Conditional], key: Any, factor: np.ndarray) -> tuple[float, Any]:
    base, sign, slopes, shape = key
    family = NAMED["inverse_wishart" if sign > 0 else "wishart"]
    for each in conditionals:
        law: Any = each.law
        if each.point is base and getattr(law, "law", None) is family and law.is_plain:
            df, scale = law.parameters[0] - shape[1] + 1, law.parameters[1]
            slopes = np.frombuffer(slopes).reshape(shape)
            return df, factor / df * (slopes @ (scale if sign > 0 else np.linalg.inv(scale)) @ slopes.T)
    return np.nan, factor


def _by_scale(
    rest: Chart, conditionals: list[Conditional], scale: m.Monomial, spread: np.ndarray
) -> tuple[float, Any]:
    """The degrees of freedom and the shape, where `1 / scale` has a gamma law. NaN if it has not."""
    if not scale:
        return np.inf, spread
    x, power = scale[0]
    if len(scale) > 1 or not isinstance(x, Variable) or x.integer or (x.lo, x.hi) != (0, np.inf):
        return np.nan, spread
    law = next((each.law for each in conditionals if x in set(each.variables)), None)
    if law is None and x not in variables_of(*rest.constraints):
        log = sum(each.log for each in rest.factors if x in variables_of(each.log))
    elif isinstance(law, Stretch) and law.is_plain and (law.lo, law.hi) == (0, np.inf):
        log = law.log_density(x)
    else:
        return np.nan, spread
    found = gamma_of_power(log, x, -power) if variables_of(log) == {x} else None
    return (np.nan, spread) if found is None else (2 * found[0], spread * (found[1] / found[0]))


def _named(df: float, centre: np.ndarray, spread: np.ndarray, is_vector: bool) -> Piece | None:
    sizes = np.sqrt(np.diagonal(spread))
    if not (df > 0 and np.all((sizes > 0) & (sizes < np.inf))):
        return None
    if np.linalg.eigvalsh(spread / np.outer(sizes, sizes))[0] < _LEAST_EIGENVALUE:
        return None
    family, own = (NAMED["normal"], ()) if df == np.inf else (NAMED["t"], (float(df),))
    if is_vector:
        return family.from_parameters(*own, centre, (spread + spread.T) / 2).pieces[0]
    return family.entry(*own, centre[0], sizes[0]).pieces[0]
