"""Where rows of data make a density jump along one variable, whatever the others are."""

import numpy as np
from scipy.special import softmax

from measurekit.analysis.solve import invert
from measurekit.analysis.switches import trigger
from measurekit.errors import NotConvergedError
from measurekit.expr import Expr, Program, Value, Variable, is_traced, walk
from measurekit.expr import primitives as p
from measurekit.numerics.quadrature.panels import Floats

_SPIKE = 3.0
_MOST_UNSEEN = 0.005


def row_jumps(log: Value, variable: Variable) -> dict[Expr, Floats]:
    """The comparisons of the variable alone with rows of data, and the places where each changes."""
    found = {}
    for node in walk(log):
        if node.op in (p.LESS, p.LESS_EQUAL) and node.shape and node.variables == {variable}:
            places = invert(trigger(node), variable, 0.0)
            if places is not None and not is_traced(places):
                found[node] = np.ravel(places)
    return found


def edges_from(places: list[Floats], variable: Variable) -> Floats:
    """The sorted ends of the cells into which the places cut the variable's range."""
    inner = np.unique(np.concatenate(places))
    edges = np.concatenate(
        [[variable.lo], inner[(variable.lo < inner) & (inner < variable.hi)], [variable.hi]]
    )
    # Edges that differ by their rounding alone, as y + h and the next y - h do, bound no cell.
    is_apart = np.diff(edges) > 4 * np.spacing(np.minimum(np.abs(edges[1:]), np.abs(edges[:-1])))
    return np.append(edges[:-1][is_apart], variable.hi)


def has_windows(jumps: dict[Expr, Floats]) -> bool:
    """Whether rows switch on at some places and off at others, which makes spikes as narrow as the gaps."""
    places = [np.unique(each[np.isfinite(each)]) for each in jumps.values()]
    return len(places) > 1 and np.unique(np.concatenate(places)).size > max(map(len, places))


def require_no_unseen_spike(log: Value, draws: dict[Variable, Floats], typical: int) -> None:
    """Refuse draws that all miss a narrow cell with mass, on the slices through the draw `typical`."""
    compared = [each for each in walk(log) if each.op in (p.LESS, p.LESS_EQUAL) and each.shape]
    for variable in dict.fromkeys(v for each in compared if len(each.variables) == 1 for v in each.variables):
        if not has_windows(jumps := row_jumps(log, variable)):
            continue
        edges = edges_from(list(jumps.values()), variable)
        edges = np.unique(np.r_[edges[np.isfinite(edges)], draws[variable].min(), draws[variable].max()])
        middles = edges[:-1] / 2 + edges[1:] / 2
        at = [middles if each is variable else column[typical] for each, column in draws.items()]
        heights = np.fmax(Program([log], list(draws)).first(*at), -np.inf)
        beside = np.pad(heights, 1, constant_values=np.inf)
        is_spike = heights > np.minimum(beside[:-2], beside[2:]) + _SPIKE
        is_unseen = is_spike & (np.histogram(draws[variable], edges)[0] == 0)
        shares = softmax(heights + np.log(np.diff(edges))) * is_unseen
        if shares.sum() > _MOST_UNSEEN:
            raise NotConvergedError(
                f"No draw reached the narrow spike at {variable.name} = {middles[shares.argmax()]:.6g}. "
                f"Narrow the prior of {variable.name}, or fix other parameters until three are left."
            )
