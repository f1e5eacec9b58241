"""Integrate out a positive-definite matrix with a Wishart or inverse Wishart kernel, and a mean with it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from measurekit.analysis import matrices
from measurekit.analysis import monomials as m
from measurekit.charts.chart import Chart, Conditional, Factor
from measurekit.charts.comparisons import conjuncts
from measurekit.expr import Expr, Value, Variable, assembled, elements, is_traced, variables_of, walk
from measurekit.expr.structure import MATRIX
from measurekit.pieces.recognition import NAMED
from measurekit.sets.surfaces import is_definite, leading_minors


@dataclass
class _Kernel:
    """Of a precision P: `(count * log det P - trace(P @ scatter) - sum of n * offset @ P @ offset) / 2`."""

    scatter: np.ndarray
    count: float = 0.0
    forms: list[tuple[float, Value]] = field(default_factory=list)
    signs: set[int] = field(default_factory=set)
    """The powers of the matrix that serve as P."""
    others: list[Factor] = field(default_factory=list)


def take_matrix(chart: Chart, keep: frozenset[Variable]) -> tuple[Chart, list[Conditional]] | None:
    nodes = [node for node in walk(*[each.log for each in chart.factors]) if node.op is MATRIX]
    for base in dict.fromkeys(matrices.power_of(node.args[0]).base for node in nodes):
        if _fills_cone(chart, base) and keep.isdisjoint(base.variables):
            kernel = _kernel(chart, base)
            if kernel is not None and (step := _without(chart, base, kernel, keep)):
                return step
    return None


def _fills_cone(chart: Chart, matrix: Expr) -> bool:
    k = matrix.shape[-1]
    if matrix.ndim != 2 or len(chart.own(matrix)) != k * (k + 1) // 2:
        return False
    entries = elements(matrix)
    for i, j in np.ndindex(k, k):
        entry = entries[i * k + j]
        if not isinstance(entry, Variable) or entry is not entries[j * k + i] or entry.integer:
            return False
        if (entry.lo, entry.hi) != (0.0 if i == j else -np.inf, np.inf):
            return False
    cone = {part for minor in leading_minors(matrix)[1:] for part in conjuncts(minor > 0)}
    return cone == {each for each in chart.constraints if not each.variables.isdisjoint(matrix.variables)}


def _kernel(chart: Chart, base: Expr) -> _Kernel | None:
    kernel = _Kernel(np.zeros(base.shape))

    def spelling(node: Expr) -> Value:
        # A sum over a few known numbers, as in a normaliser, has been carried out already.
        return m.textbook(node) if not node.variables.isdisjoint(base.variables) else node

    for factor in chart.factors:
        if base.variables.isdisjoint(variables_of(factor.log)):
            kernel.others.append(factor)
            continue
        for monomial, number in m.polynomial(factor.log, spelling).items():
            if base.variables.isdisjoint(variables_of(*[node for node, _ in monomial])):
                kernel.others.append(Factor(m.product(monomial, number)))
            elif (
                len(monomial) > 1 or monomial[0][1] != 1 or not _absorb(kernel, monomial[0][0], number, base)
            ):
                return None
    return kernel if len(kernel.signs) == 1 else None


def _absorb(kernel: _Kernel, node: Expr, number: float, base: Expr) -> bool:
    if (matrix := matrices.determinant_part(node)) is not None:
        power = matrices.power_of(matrix)
        kernel.count += 2 * number * power.sign
        kernel.others.append(Factor(number * base.shape[0] * np.log(power.factor)))
    elif (traced := matrices.trace_parts(node)) is not None:
        power = matrices.power_of(traced[0])
        kernel.scatter -= 2 * number * power.factor * traced[1]
        kernel.signs.add(power.sign)
    elif (
        (form := matrices.form_parts(node))
        and number < 0
        and base.variables.isdisjoint(variables_of(form[0]))
    ):
        power = matrices.power_of(form[1])
        kernel.forms.append((-2 * number / power.factor, form[0]))
        kernel.signs.add(-power.sign)
    else:
        return False
    return power.base is base


def _without(
    chart: Chart, base: Value, kernel: _Kernel, keep: frozenset[Variable]
) -> tuple[Chart, list[Conditional]] | None:
    (sign,), k = kernel.signs, base.shape[0]
    count, scatter, forms = sign * kernel.count, kernel.scatter, kernel.forms
    conditionals, logs = [], []
    if (found := _mean(chart, kernel, keep)) is not None:
        mean, centres = found
        sizes = np.array([size for size, offset in forms if is_traced(offset)])
        centre = sizes @ centres / sizes.sum()
        forms = [
            *zip(sizes, centres - centre, strict=True),
            *[each for each in forms if not is_traced(each[1])],
        ]
        covariance = (base if sign < 0 else np.linalg.inv(base)) / sizes.sum()
        law = NAMED["normal"].from_parameters(centre, covariance).pieces[0]
        conditionals.append(Conditional(mean, assembled(mean), law))
        logs.append(k / 2 * np.log(2 * np.pi / sizes.sum()))
        count -= 1
    df = count + sign * (k + 1)
    known = sum((size * np.outer(x, x) for size, x in forms if not is_traced(x)), scatter)
    if not (df > k - 1 and is_definite(known)):
        return None
    scale = sum((size * x[:, None] * x[None, :] for size, x in forms if is_traced(x)), known)
    log_gamma = np.sum(special.gammaln((df - np.arange(k)) / 2)) + k * (k - 1) / 4 * np.log(np.pi)
    logs.append(log_gamma + df / 2 * (k * np.log(2) - np.linalg.slogdet(scale)[1]))
    if sign > 0:
        scale = np.linalg.inv(scale)
        scale = (scale + scale.T) / 2
    law = NAMED["wishart" if sign > 0 else "inverse_wishart"].from_parameters(float(df), scale).pieces[0]
    conditionals.append(Conditional(tuple(chart.own(base)), base, law))
    gone = {variable for each in conditionals for variable in each.variables}
    rest = replace(
        chart,
        variables=tuple(each for each in chart.variables if each not in gone),
        factors=tuple(kernel.others),
        constraints=tuple(each for each in chart.constraints if gone.isdisjoint(each.variables)),
    )
    return rest.times(*logs), conditionals


def _mean(
    chart: Chart, kernel: _Kernel, keep: frozenset[Variable]
) -> tuple[tuple[Variable, ...], np.ndarray] | None:
    """A vector of variables that enters only as the forms' distance from known centres, and those centres."""
    means, centres = set(), []
    for offset in [offset for _, offset in kernel.forms if is_traced(offset)]:
        entries = elements(offset)
        if any(len(chart.own(each)) != 1 for each in entries):
            return None
        mean = tuple(chart.own(each)[0] for each in entries)
        for sign in (1, -1):
            centre = [m.tidy(x - sign * each) for x, each in zip(mean, entries, strict=True)]
            if not is_traced(*centre):
                break
        else:
            return None
        means.add(tuple(map(id, mean)))
        centres.append(centre)
    if len(means) != 1 or len(set(mean)) < len(mean):
        return None
    bound = keep | variables_of(*chart.constraints, *[each.log for each in kernel.others])
    is_free = all(x not in bound and not x.integer and (x.lo, x.hi) == (-np.inf, np.inf) for x in mean)
    return (mean, np.array(centres)) if is_free else None
