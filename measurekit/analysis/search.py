"""Find roots by interval subdivision, where no algebra applies."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis import floats
from measurekit.analysis.ranges import Enclosure
from measurekit.expr import Expr, Program, Variable, derivative, spans
from measurekit.numerics.roots import first_reaching

ROUNDING = 2 * floats.EPSILON
"""The share of its result by which one step of an evaluation may be off."""

_BOXES_A_ROUND = 256  # fewer would cost as much, since NumPy's overhead dominates
_MOST_ENTRIES = 1 << 22
_OFF_CENTRE = 0.4871  # so that a probe is not a round number, where roots like to be
_UNDERFLOW = 1e-300
_WIDEST_BLUR = 1e-2
_MOST_BLURS = 200
_BOXES_IN_A_BLUR = 2_000
_HIGHEST_MULTIPLICITY = 6

Stretch = tuple[float, float]
Evaluate = Callable[[Any], np.ndarray]


class Findings(NamedTuple):
    """Roots, the stretches that floats cannot represent the values on, and those otherwise undecided."""

    roots: list[float]
    out_of_range: list[Stretch]
    undecided: list[Stretch]


class Search:
    """Splits boxes until each is free of roots, monotone, or indistinguishable from 0."""

    def __init__(
        self, value: Expr, variable: Variable, budget: int, multiplicity: int = 1, horizon: float = np.inf
    ) -> None:
        """Past `horizon`, the place where overflow or underflow sets in is not pinned down."""
        self.horizon = horizon
        self.value, self.variable, self.multiplicity = value, variable, multiplicity
        self.values = Enclosure(value, ROUNDING)
        self.slope = derivative(self.values.value, variable)
        self.slopes = None if self.slope is None else Enclosure(self.slope, 0.0)
        size = max(each.size for each in self.values.nodes)
        self.budget = min(budget, max(_MOST_ENTRIES // size, 256))
        self.batch = max(_MOST_ENTRIES // 16 // size, 1)

    def __call__(self, lo: float, hi: float) -> Findings:
        starts, ends = floats.first_boxes(lo, hi)
        settled, spent = [], 0
        while starts.size and spent + starts.size <= self.budget:
            spent += starts.size
            batches = [slice(i, i + self.batch) for i in range(0, starts.size, self.batch)]
            kinds = np.hstack([self._classify(starts[each], ends[each]) for each in batches])
            settled.append(np.vstack([starts, ends, kinds]))
            is_open = kinds[0] > 0
            parts = min(_BOXES_A_ROUND, self.batch) // max(is_open.sum(), 1)
            starts, ends = floats.split(starts[is_open], ends[is_open], min(max(parts, 2), 32))
        # Each blur costs a search of its own, which is wasted once the answer is incomplete.
        most_blurs = 0 if starts.size else _MOST_BLURS if self.multiplicity == 1 else 1
        found = self._gather(np.hstack(settled), most_blurs)
        return found._replace(undecided=found.undecided + floats.merged(starts, ends))

    def _classify(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Rows of flags: open, crossed, blurred, out of range, 0 at the start, 0 at the end, monotone."""
        middles = np.clip(starts + (ends - starts) * _OFF_CENTRE, starts, ends)
        lows, highs = np.hstack([starts, starts, middles, ends]), np.hstack([ends, starts, middles, ends])
        fields = np.reshape(self.values({self.variable: (lows, highs)}), (4, 4, -1))
        whole, first, middle, last = (spans.Span(*fields[:, row]) for row in range(4))
        is_smooth, is_least = whole.flaw == spans.CONTINUOUS, floats.is_indivisible(starts, ends)
        lo, hi, is_monotone = whole.lo, whole.hi, is_smooth & is_least
        if self.slopes is not None:
            slope = self.slopes({self.variable: (starts, ends)})
            is_steady = (slope.sign != 0) | ((slope.lo >= 0) != (slope.hi <= 0))
            is_monotone |= is_smooth & is_steady & (slope.flaw < spans.MAY_BE_UNDEFINED)
            change = np.maximum(-slope.lo, slope.hi) * np.maximum(ends - middles, middles - starts)
            change = np.where(is_smooth, change, np.inf)
            lo, hi = np.fmax(lo, middle.lo - change), np.fmin(hi, middle.hi + change)
        is_live = (whole.sign == 0) & (lo <= 0) & (hi >= 0) & (whole.flaw < spans.UNDEFINED)
        is_lost = is_live & _is_lost(first) & _is_lost(middle) & _is_lost(last) & _is_lost(whole)
        is_lost &= is_smooth | (np.minimum(np.minimum(first.flaw, last.flaw), middle.flaw) == whole.flaw)
        is_wide = ends - starts > _WIDEST_BLUR * np.maximum(np.abs(middles), 1.0)
        is_unsigned = (fields[2, 1:] == 0) & (fields[3, 1:] < spans.UNDEFINED)
        is_lost |= is_live & is_wide & is_unsigned.all(axis=0) & ~is_monotone
        is_live &= ~is_lost
        is_monotone &= is_live & (is_least | ~(_is_lost(first) | _is_lost(last)))
        at_start, at_end = _is_zero(first), _is_zero(last)
        is_faint = (at_start | at_end | _is_zero(middle)) & (hi - lo <= 4 * (middle.hi - middle.lo))
        is_faint &= is_live & np.isfinite(hi - lo)
        is_blurred = is_monotone & at_start & at_end | is_faint & ~is_monotone
        is_open = is_live & ~(is_monotone | is_blurred | is_least)
        is_far = np.minimum(np.abs(starts), np.abs(ends)) > np.maximum(self.horizon, (ends - starts) / 1e4)
        is_brink = is_open & is_far & (first.sign * last.sign == 0) & (_is_lost(first) | _is_lost(last))
        is_lost, is_live, is_open = is_lost | is_brink, is_live & ~is_brink, is_open & ~is_brink
        is_crossed, is_done = is_monotone & (first.sign * last.sign < 0), is_live & ~is_open
        flags = is_open, is_crossed, is_blurred, is_lost, is_done & at_start, is_done & at_end, is_monotone
        return np.array(flags, dtype=float)

    def _gather(self, table: np.ndarray, most_blurs: int) -> Findings:
        starts, ends = table[:2]
        _, is_crossed, is_blurred, is_lost, at_start, at_end, is_monotone = table[2:] > 0
        evaluate = Program([self.value], [self.variable]).first
        roots = _bisected(evaluate, starts[is_crossed], ends[is_crossed]).tolist()
        points = np.hstack([starts[at_start], ends[at_end]])
        blurs = floats.merged(np.hstack([starts[is_blurred], points]), np.hstack([ends[is_blurred], points]))
        undecided = []
        for lo, hi in blurs:
            is_near = (ends >= lo) & (starts <= hi) & (is_monotone | is_blurred)
            is_steady = is_monotone[is_near].all()
            if max(-lo, hi) == floats.LARGEST and is_steady:
                continue  # a limit at infinity, which is never reached
            most_blurs -= lo < hi
            is_all = self.multiplicity == 1 and not is_steady and (lo, hi) == (starts.min(), ends.max())
            if lo < hi and (most_blurs < 0 or is_all) or hi - lo > _WIDEST_BLUR * max(-lo, hi, 1.0):
                undecided.append((lo, hi))
            else:
                around = starts[is_near].min(initial=lo), ends[is_near].max(initial=hi)
                roots.append(self._centre(evaluate, (lo, hi), around))
        return Findings(roots, floats.merged(starts[is_lost], ends[is_lost]), undecided)

    def _centre(self, evaluate: Evaluate, blur: Stretch, around: Stretch) -> float:
        """The one root in a stretch where rounding hides the sign: a multiple root is the slope's too."""
        lo, hi = blur
        simplest = min(max(0.0, lo), hi)
        if (lo == hi or simplest == 0) and evaluate(simplest) == 0:
            return simplest
        is_wide = hi - lo > 64 * floats.EPSILON * abs(hi)
        if is_wide and isinstance(self.slope, Expr) and self.multiplicity < _HIGHEST_MULTIPLICITY:
            turns = Search(self.slope, self.variable, _BOXES_IN_A_BLUR, self.multiplicity + 1)(lo, hi).roots
            if turns:
                return turns[len(turns) // 2]
        ends = np.array(around)
        if np.prod(np.sign(evaluate(ends))) < 0:
            return float(_bisected(evaluate, ends[:1], ends[1:])[0])
        return lo / 2 + hi / 2


def _is_lost(span: spans.Span) -> np.ndarray:
    """Whether underflow or overflow has left nothing of the value."""
    size = np.maximum(-span.lo, span.hi)
    is_lost = (size > 0) & (size < _UNDERFLOW) | (size == np.inf) & (span.flaw == spans.CONTINUOUS)
    return is_lost & (span.sign == 0)


def _is_zero(span: spans.Span) -> np.ndarray:
    return (span.sign == 0) & (span.flaw < spans.UNDEFINED) & np.isfinite(span.hi - span.lo) & ~_is_lost(span)


def _bisected(evaluate: Evaluate, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    if not starts.size:
        return starts
    first, last = evaluate(np.array([starts, ends]))
    direction = np.where(np.isnan(last) | (last == 0), -np.sign(first), np.sign(last))
    after = first_reaching(lambda x: direction * evaluate(x), 0.0, starts, ends)
    # Rounding may give several floats the value 0, of which the shortest is the likeliest root.
    nearby = after + np.abs(np.spacing(after)) * np.arange(-1, 4)[:, None]
    nearby = np.clip(nearby, starts, ends)
    bits = np.abs(nearby).view(np.int64)
    best = np.lexsort((-(bits & -bits), np.abs(evaluate(nearby))), axis=0)[0]
    return nearby[best, np.arange(after.size)]
