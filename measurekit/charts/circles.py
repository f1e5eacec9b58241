"""Two outputs r cos(w) and r sin(w), which are pinned together through r and w."""

from collections.abc import Hashable

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.analysis.ranges import bounds, decide
from measurekit.charts.chart import Chart
from measurekit.charts.pinning import pinnings, smooth_parts
from measurekit.charts.solving import Root, repeated
from measurekit.expr import Value, is_traced
from measurekit.expr import primitives as p


def _polar_form(first: Value, second: Value) -> tuple[Value, Value] | None:
    """r and w, if the values are r cos(w) and r sin(w) for a positive r."""
    terms = m.polynomial(first)
    for node, power in next(iter(terms)) if len(terms) == 1 else ():
        if node.op is p.COS and power == 1:
            radius, angle = m.tidy(first / node), node.args[0]
            is_match = is_traced(radius) and not m.polynomial(second - radius * np.sin(angle))
            if is_match and radius.variables.isdisjoint(angle.variables) and decide(radius > 0):
                return radius, angle
    return None


def on_circles(
    chart: Chart, keys: tuple[Hashable, Hashable], targets: dict[Hashable, Value]
) -> list[Chart] | None:
    """The density of two outputs at their targets. One at a time, they would give 0 / 0 on an axis."""
    if not all(is_traced(chart.outputs[key]) for key in keys):
        return None
    for across, up in (keys, keys[::-1]):
        form = _polar_form(chart.outputs[across], chart.outputs[up])
        if form is None or not all(set(chart.continuous) >= each.variables for each in form):
            continue
        radius = np.hypot(targets[across], targets[up])
        first = Root(np.arctan2(targets[up], targets[across]))
        start = chart.with_outputs(chart.outputs | {across: form[0], up: form[1]}).times(-np.log(radius))
        found = []
        for angle in repeated(first, 2 * np.pi, form[1]):
            # A whole turn starts and ends on the same ray, which counts once.
            turn = start * Chart(angle.counters, constraints=(angle.value < bounds(form[1])[1],))
            for part in _pinned(turn, across, radius):
                found += _pinned(part, up, angle.value)
        return [each.with_outputs(each.outputs | {key: targets[key] for key in keys}) for each in found]
    return None


def _pinned(chart: Chart, key: Hashable, target: Value) -> list[Chart]:
    return [each for part in smooth_parts(chart, key) for each in pinnings(part, key, target)]
