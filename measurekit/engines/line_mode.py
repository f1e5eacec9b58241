"""The highest point of a log-density of one variable."""

import numpy as np
from numpy.polynomial import Chebyshev

from measurekit.analysis.asymptotics import limit
from measurekit.engines.formula import Formula, beside
from measurekit.expr import derivative
from measurekit.numerics.quadrature.panels import EPSILON, Floats, Function
from measurekit.numerics.quadrature.scan import Scan, highest, scan
from measurekit.numerics.roots import first_reaching

_MOST_CANDIDATES = 64
# A scan comes at least this close to the top of every peak that it sees.
_HILL_DROP = 0.25
_FIT_NODES = np.cos(np.linspace(0, np.pi, 41))
_FIT_DEGREE = 10
# A polynomial is fitted where the log-density is within this of its top.
_FIT_DROP = 0.01


def least_highest(x: Floats, heights: Floats) -> tuple[float, float]:
    """Of the points that are highest up to rounding, the least, with its height."""
    heights = np.fmax(heights, -np.inf)
    top = heights.max()
    tied = np.flatnonzero(heights >= (top - _rounding(top) if np.isfinite(top) else top))
    best = tied[np.argmin(x[tied])]
    return float(x[best]), float(heights[best])


def _rounding(height: Floats) -> Floats:
    return 1e-12 + 16 * EPSILON * np.abs(height)


def lattice_mode(formula: Formula, edges: Floats) -> tuple[float, float]:
    """The mode on the whole numbers between the first and last of `edges`, which hold the landmarks."""
    lo, hi = edges[0], edges[-1]
    seen = scan(formula.filled, lo, hi, edges, integer=True)
    centres = np.append(seen.knots, _summits(formula.filled, _without_overflow(seen), integer=True))
    x = np.unique(np.clip(centres[:, None] + np.arange(-2, 3), lo, hi))
    x, heights = np.append(x, [lo, hi]), np.append(formula.filled(x), _far_heights(formula, edges))
    return least_highest(x, heights)


def line_mode(formula: Formula, edges: Floats) -> tuple[float, float]:
    """The mode between the first and last of `edges`, which hold the landmarks."""
    seen = _without_overflow(scan(formula, edges[0], edges[-1], edges))
    marks = edges[np.isfinite(edges)]
    heights, right = _edge_heights(formula, marks, edges[0], edges[-1])
    slope = derivative(formula.value, formula.variable)
    if slope is None:
        peaks = np.array([_fitted_peak(formula, x, edges) for x in _summits(formula, seen)])
    else:
        slope = Formula(slope, formula.variable, edges[-1])
        peaks = _turning_points(slope, seen)
        # An edge from which the density goes on rising must not tie with a peak that is close by.
        rises = (slope(beside(marks, 1)[0]) > 0) & (right >= heights - _rounding(heights))
        heights = np.where(rises, -np.inf, heights)
    # A peak that is an edge up to rounding is that edge.
    nearest = np.abs(peaks[:, None] - marks) <= 4 * np.abs(np.spacing(marks)) + 1e-100
    peaks = peaks[~(nearest & (heights > -np.inf)).any(axis=1)]
    x = np.concatenate([marks, peaks, edges[[0, -1]]])
    return least_highest(x, np.concatenate([heights, formula.filled(peaks), _far_heights(formula, edges)]))


def _without_overflow(seen: Scan) -> Scan:
    return seen._replace(log_f=np.where(seen.log_f == np.inf, -np.inf, seen.log_f))


def _summits(log_f: Function, seen: Scan, integer: bool = False) -> list[float]:
    """The highest point of each hill that comes close to the top of the scan, from the left."""
    is_high = np.concatenate([[False], seen.log_f >= seen.log_f.max() - _HILL_DROP, [False]])
    hills = np.flatnonzero(np.diff(is_high)).reshape(-1, 2)[:_MOST_CANDIDATES]
    spans = [slice(max(start - 1, 0), stop + 1) for start, stop in hills]
    return [highest(log_f, Scan(seen.x[span], seen.log_f[span], seen.knots), integer) for span in spans]


def _far_heights(formula: Formula, edges: Floats) -> Floats:
    """The limits at the two ends, where those are infinite."""
    return np.array([formula.filled(end) if np.isinf(end) else -np.inf for end in edges[[0, -1]]])


def _edge_heights(formula: Formula, marks: Floats, lo: float, hi: float) -> tuple[Floats, Floats]:
    """The greater of the one-sided limits at each mark, and the limit from the right."""
    at = formula.filled(marks)
    sides = []
    for side, end in ((-1, lo), (1, hi)):
        near, far = formula(beside(marks, side))
        heights = np.where(np.abs(near - at) <= np.abs(near - far) + _rounding(near), at, near)
        heights = np.where(np.isinf(at) & np.isfinite(near) | (far == -np.inf), near, heights)
        climbing = np.flatnonzero(((near > far + _rounding(near)) | (at == np.inf)) & (marks != end))
        for index in climbing[np.argsort((far - near)[climbing])[:_MOST_CANDIDATES]]:
            found = limit(formula.value, formula.variable, float(marks[index]), side)
            if found == np.inf or found is None and (at[index] == np.inf or near[index] > far[index] + 1):
                heights[index] = np.inf
        sides.append(np.where(marks == end, -np.inf, heights))
    return np.fmax(*sides), sides[1]


def _turning_points(slope: Function, seen: Scan) -> Floats:
    """Where the slope turns from positive to negative, close to the top of the scan."""
    slopes = slope(seen.x)
    signed = np.flatnonzero((np.abs(slopes) > 0) & (seen.log_f > -np.inf))
    before, after = signed[:-1], signed[1:]
    turns = np.flatnonzero((slopes[before] > 0) & (slopes[after] < 0))
    if not turns.size:
        return np.empty(0)
    return first_reaching(lambda x: -slope(x), 0.0, seen.x[before[turns]], seen.x[after[turns]])


def _fitted_peak(log_f: Function, x: float, edges: Floats) -> float:
    """The peak near x, which a polynomial places better than rounding lets a search."""
    top = log_f(np.array([x]))
    room = min(x - edges[0], edges[-1] - x, 1e100)
    widths = np.geomspace(max(room / 2, 1e-100), max(abs(x) * 1e-12, 1e-100), 400)
    is_level = (top - log_f(x + np.outer([-1, 1], widths)) < _FIT_DROP).all(axis=0)
    for width in np.outer(widths[is_level][:1], [1.0, 0.1, 0.01]).flat:
        points = x + width * _FIT_NODES
        heights = log_f(points) - top
        if not np.isfinite(heights).all() or np.ptp(heights) <= _rounding(top):
            break
        fit, (_, rank, *_) = Chebyshev.fit(points - x, heights, _FIT_DEGREE, full=True)
        if rank <= _FIT_DEGREE:  # too few floats lie this close to x
            break
        if np.abs(fit(points - x) - heights).max() <= _rounding(top):
            roots = fit.deriv().roots()
            roots = roots[(roots.imag == 0) & (np.abs(roots) < width)].real
            return x + float(roots[np.argmax(fit(roots))]) if roots.size else x
    return x
