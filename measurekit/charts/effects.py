"""Find the effects of a hierarchy: the variables whose laws have a spread that other variables set."""

import numpy as np
from scipy import special

from measurekit.analysis.ranges import bounds
from measurekit.charts.chart import Chart, Factor
from measurekit.engines.simulation.hierarchy import Effect, Hierarchy
from measurekit.errors import UndefinedError
from measurekit.expr import Expr, Value, Variable, elements, is_traced, lower, walk
from measurekit.expr import primitives as p
from measurekit.expr.structure import GATHER, JOIN
from measurekit.pieces.quantiles import quantile
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE

_FEWEST_MULTIPLIED = 3
_LONGEST_VECTOR = 6
_FREE = {(-np.inf, np.inf): lambda x: x, (0.0, np.inf): np.log, (0.0, 1.0): special.logit}
"""The coordinate that a simulation gives a variable with these ends."""


def effects_in(chart: Chart) -> list[list[Effect]]:
    """For each factor, the effects whose law it is."""
    units = _units(chart)
    return [_of_law(each) or _non_centred(each, units) for each in chart.factors]


def _units(chart: Chart) -> dict[Variable, Value]:
    """The positive number, such as tau in mu + tau * z, that multiplies each of several variables."""
    multiplied: dict[Expr, set[Variable]] = {}
    for node in walk(*[each.log for each in chart.factors if not each.conditional]):
        if node.op is p.MULTIPLY:
            for unit, other in (node.args, node.args[::-1]):
                if unit.variables and not unit.shape and _is_bare(other):
                    multiplied.setdefault(unit, set()).update(other.variables - unit.variables)
    return {
        each: unit
        for unit, variables in multiplied.items()
        if len(variables) >= _FEWEST_MULTIPLIED and bounds(unit)[0] >= 0
        for each in variables
    }


def _is_real(variable: Variable) -> bool:
    return not variable.integer and variable.lo == -np.inf and variable.hi == np.inf


def _is_bare(node: Expr) -> bool:
    """Whether its entries are variables."""
    return isinstance(node, Variable) or node.op in (GATHER, JOIN) and all(map(_is_bare, node.args))


def _non_centred(factor: Factor, units: dict[Variable, Value]) -> list[Effect]:
    own = factor.conditional
    if own is None or not (isinstance(own.law, Stretch) and own.law.is_plain and own.law.formula("quantile")):
        return []
    (variable,) = own.variables
    if variable not in units or not _is_real(variable):
        return []
    low, centre, high = quantile([own.law.weighted(ONE / own.law.total)], special.ndtr([-1.0, 0.0, 1.0]))
    unit = units[variable]
    return [Effect(variable, centre * unit if centre else 0.0, (high - low) / 2 * unit, unit)]


def _of_law(factor: Factor) -> list[Effect]:
    """One for each variable of a law of location and scale, where the scale is traced."""
    own = factor.conditional
    if own is None or not own.law.is_traced:
        return []
    if not np.shape(own.point):
        return _of_number(own.variables[0], factor.log)
    is_short = np.ndim(own.point) == 1 and len(own.variables) <= _LONGEST_VECTOR
    if not (is_short and all(map(_is_real, own.variables)) and tuple(elements(own.point)) == own.variables):
        return []
    # Heavy tails may leave a law with no covariance.
    try:
        covariance = own.law.covariance()
    except UndefinedError:
        return []
    if not is_traced(covariance):
        return []
    centres, rest, effects = list(own.law.mean()), [list(row) for row in covariance], []
    # Each entry given those before it, as if the law were normal.
    for i, variable in enumerate(own.variables):
        effects.append(Effect(variable, centres[i], np.sqrt(rest[i][i])))
        for j in range(i + 1, len(rest)):
            slope = rest[j][i] / rest[i][i]
            centres[j] = centres[j] + slope * (variable - centres[i])
            rest[j] = [own_term - slope * term for own_term, term in zip(rest[j], rest[i], strict=True)]
    return effects


def _of_number(variable: Variable, log: Value) -> list[Effect]:
    """Such a law's formula holds (x - centre) / spread."""
    if variable.integer or (variable.lo, variable.hi) not in _FREE:
        return []
    x = _FREE[variable.lo, variable.hi](variable)
    for node in walk(log):
        if node.op is p.DIVIDE and node.args[1].variables and variable not in node.args[1].variables:
            gap, spread = node.args
            if gap is x:
                return [Effect(variable, 0.0, spread)]
            if gap.op is p.SUBTRACT and gap.args[0] is x and variable not in gap.args[1].variables:
                return [Effect(variable, lower(gap.args[1]), spread)]
    return []


def hierarchy_of(chart: Chart) -> Hierarchy:
    found = effects_in(chart)
    rest = tuple(factor for factor, effects in zip(chart.factors, found, strict=True) if not effects)
    return Hierarchy(tuple(each for effects in found for each in effects), Chart(factors=rest).log_density)
