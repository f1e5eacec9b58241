"""Where a function of one number is negative and positive, with edges that may be batched or traced."""

import numpy as np

from measurekit.analysis.kernel import surely
from measurekit.analysis.solve import affine_in, depends
from measurekit.analysis.switches import form, is_stairs, is_switch, trigger
from measurekit.expr import Expr, Value, is_traced, rewrite, walk
from measurekit.expr import primitives as p
from measurekit.maps.bends import NeedsNumbersError, bend_of, cells_of, quadratic
from measurekit.maps.steps import Step
from measurekit.sets import Window


def first_switch(step: Step) -> Expr | None:
    """An innermost switch, stairs aside, that is affine or has parameters."""
    t = step.variable
    inner: set[Expr] = set()
    for node in walk(step.value):
        if not depends(node, t):
            continue
        if not inner.isdisjoint(node.args):
            inner.add(node)
        elif is_switch(node) or node.op in (p.REMAINDER, p.FMOD):
            inner.add(node)
            if is_switch(node) and not (is_stairs(node) or node.shape):
                test = trigger(node)
                if not is_traced(test) or test.variables != {t} or affine_in(test, t):
                    return node
    return None


def branches_of(step: Step, switch: Expr) -> list[tuple[Window, Step]]:
    """Disjoint windows that cover the line, each with the step as it reads there."""
    below, at, above = (form(switch, state) for state in (-1.0, 0.0, 1.0))
    if switch.op in (p.MAXIMUM, p.MINIMUM, p.ABS):
        # Both sides agree at the tie. On the flat one it joins the atom.
        at = above if depends(below, step.variable) else below
    joins_below, joins_above = _same(at, below), _same(at, above) and not _same(at, below)
    sides = [
        (Window(-np.inf, 0.0, True, joins_below), below),
        (Window(0.0, np.inf, joins_above, True), above),
    ]
    sides += [] if joins_below or joins_above else [(Window(0.0, 0.0), at)]
    test = step.spelt(trigger(switch))
    return [
        (window, step.spelt(_with(step.value, switch, reading)))
        for side, reading in sides
        for window in preimage(test, side)
    ]


def _same(a: Value, b: Value) -> bool:
    return a is b if is_traced(a, b) else bool(a == b)


def _with(value: Value, switch: Expr, reading: Value) -> Value:
    return rewrite(value, lambda node, args: reading if node is switch else None)


def preimage(step: Step, window: Window) -> list[Window]:
    """Disjoint windows of the step's variable, on which its value lies in `window`."""
    if is_traced(step.value) and step.value.op in (p.ADD, p.SUBTRACT):
        # A bound may be infinite, which would spoil the arithmetic of a line.
        first, second = step.value.args
        for own, other in ((first, second), (second, first)):
            if not depends(other, step.variable):
                offset = step.filled(other if other.variables else other.attr[()])
                if step.value.op is p.SUBTRACT and own is second:
                    return preimage(step.spelt(own), _pulled(window, lambda y: offset - y, False))  # noqa: B023
                sign = 1.0 if step.value.op is p.SUBTRACT else -1.0
                return preimage(step.spelt(own), _pulled(window, lambda y: y + sign * offset, True))  # noqa: B023
    return _through(step.chain(), step.variable.lo, step.variable.hi, window)


def _pulled(window: Window, inverse: Value, rises: Value) -> Window:
    """The window under a monotone map, which keeps an infinite end infinite."""
    lo, hi = (
        np.where(rises, end, -end) if not is_traced(end) and np.all(np.isinf(end)) else inverse(end)
        for end in window[:2]
    )
    fields = zip((lo, hi, *window[2:]), (hi, lo, window.hi_closed, window.lo_closed), strict=True)
    return Window(*[np.where(rises, kept, swapped)[()] for kept, swapped in fields])


def _through(steps: list[Step], lo: float, hi: float, window: Window) -> list[Window]:
    if not steps:
        return [window]
    step, rest = steps[0].between(lo, hi), steps[1:]
    if (line := step.line()) is not None:
        shift, scale = line
        if not surely(np.abs(scale) > 0):
            raise NeedsNumbersError
        rises = surely(scale > 0) or not surely(scale < 0) and scale > 0
        found = _through(rest, *step.reach(), window)
        return [_pulled(each, lambda y: (y - shift) / scale, rises) for each in found]
    if (apart := with_parameters_apart(step)) is not None:
        return _through([*apart.chain(), *rest], lo, hi, window)
    windows = []
    for cell in cells_of(step):
        if not cell.direction:
            raise NeedsNumbersError
        bend = bend_of(step, cell)
        own = Window(cell.lo, cell.hi, True, cell.hi == hi)
        for each in _through(rest, bend.backward.variable.lo, bend.backward.variable.hi, window):
            windows.append(_pulled(each, bend.reach, cell.direction > 0) & own)
    return windows


def with_parameters_apart(step: Step) -> Step | None:
    """A power or a quadratic with parameters, respelt so that they enter through affine steps alone."""
    value, t = step.value, step.variable
    if not step.slots:
        return None
    if value.op is p.POWER and value.args[0] is t and t.lo >= 0:
        return step.spelt(np.exp(value.args[1] * np.log(t)))
    if (terms := quadratic(value, t)) is not None:
        c, b, a = terms
        return step.spelt(a * (t + b / (2 * a)) ** 2 + (c - b * b / (4 * a)))
    return None
