"""Find an infinite mass that lies too far below the peak for an engine to meet it.

Where the data stop caring about a parameter, as about a dispersion that tends to infinity or a spread
between groups that tends to 0, the density levels off. Under an improper prior that plateau has an infinite
mass, however low it is.
"""

import functools

import numpy as np

from measurekit.analysis.probing import ordered, probes
from measurekit.analysis.solve import affine_in
from measurekit.charts.chart import Chart, Factor, in_range
from measurekit.engines.region_line import approaching
from measurekit.expr import Program, Value, Variable, is_traced, substitute, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE

_LOG_DISTANCES = np.array([27.0, 32.0, 46.0, 69.0, 92.0])
_SHRINKING = np.array([1.0, 1.0, 1e-3, 1e-3, 1e-8, 1e-8])
"""One for each probe. Whatever the units of the covariates, coefficients near 0 give a modest likelihood."""
_LEAST_DECAY = 1e-8


def plateau(chart: Chart, on_lines: bool = False) -> str | None:
    """Where the mass is infinite along one variable of an improper law. None proves nothing.

    A slice with an infinite mass at generic values of the others settles it, by Tonelli's theorem. A variable
    with no end, whose flat directions an engine does meet, is followed only `on_lines`.
    """
    proper = {
        variable
        for _, conditional in chart.factors
        if conditional and (conditional.law.is_traced or conditional.law.total.log < np.inf)
        for variable in conditional.variables
    }
    free = chart.freed(group[0] for group in chart.simplices)
    scales = _log_scales(free.log_density)
    for variable in free.continuous:
        if variable not in proper and (paths := _paths(variable, scales, on_lines)):
            places, lengths = map(np.array, zip(*paths.values(), strict=True))
            is_level = _never_falls(_uncentred(free, variable), variable, places, lengths)
            for end in np.array(list(paths))[is_level]:
                return approaching(variable.name, end)
    return None


def _log_scales(log: Value) -> dict[Variable, float]:
    """The variables that are logarithms of something, each with its factor in the exponent."""
    found = {}
    for node in walk(log):
        if node.op is p.EXP and not node.shape and len(node.variables) == 1:
            (variable,) = node.variables
            if (line := affine_in(node.args[0], variable)) and not is_traced(line[1]) and line[1]:
                found[variable] = abs(float(line[1]))
    return found


def _paths(
    variable: Variable, scales: dict[Variable, float], on_lines: bool
) -> dict[float, tuple[np.ndarray, np.ndarray]]:
    """For each end that floats can approach, points towards it and the logs of the lengths they stand for."""
    ends = {-1: variable.lo, 1: variable.hi}
    if variable in scales:
        steps = _LOG_DISTANCES / scales[variable]
        return {end: (side * steps, 0 * steps) for side, end in ends.items() if np.isinf(end)}
    if np.isinf([variable.lo, variable.hi]).all():
        return {
            end: (side * np.exp(_LOG_DISTANCES), _LOG_DISTANCES) for side, end in ends.items() if on_lines
        }
    paths = {}
    for side, end in ends.items():
        if np.isinf(end):
            paths[end] = ends[-side] + side * np.exp(_LOG_DISTANCES), _LOG_DISTANCES
        elif end == 0:
            paths[end] = -side * np.exp(-_LOG_DISTANCES), -_LOG_DISTANCES
    return paths


def _uncentred(chart: Chart, parent: Variable) -> Chart:
    """The same mass, with the variables whose laws depend on `parent` as quantiles, which move with it."""
    quantiles: dict[Variable, Value] = {}
    factors, constraints = [], list(chart.constraints)
    for factor in chart.factors:
        own = factor.conditional
        is_child = own and own.point is not parent and variables_of(factor.log) & {parent, *quantiles}
        if own and is_child and isinstance(own.law, Stretch) and own.law.formula("quantile"):
            law, (child,) = own.law.substituted(quantiles), own.variables
            quantiles[child] = quantile([law.weighted(ONE / law.total)], Variable("level", (), 0.0, 1.0))
            constraints += in_range(child, child)
            factor = Factor(law.total.log)
        factors.append(factor)
    return Chart(
        factors=tuple(Factor(substitute(each.log, quantiles)) for each in factors),
        constraints=tuple(substitute(each, quantiles) for each in constraints),
    )


def _never_falls(chart: Chart, variable: Variable, places: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """For each path, whether the mass for each step along it is a steady power that does not decay."""
    log = np.where(functools.reduce(np.logical_and, chart.constraints, True), chart.log_density, -np.inf)
    others = ordered(variables_of(log) - {variable})
    columns = [
        column[: len(_SHRINKING)] * (_SHRINKING if each.lo == -each.hi and not each.integer else 1.0)
        for each, column in probes(others, 32).items()
    ]
    logs = Program([log], [variable, *others]).first(places[..., None], *columns) + lengths[..., None]
    rates = np.diff(logs, axis=1) / np.diff(_LOG_DISTANCES)[:, None]
    is_steady = (np.abs(rates - rates[:, -1:]) < 1e-2).all(axis=1) & (np.abs(logs) < 1e9).all(axis=1)
    holds = is_steady & (rates[:, -1] > -_LEAST_DECAY) & (rates[:, -1] > rates[:, -2] - 1e-6)
    return holds.sum(axis=1) >= min(2, holds.shape[1])
