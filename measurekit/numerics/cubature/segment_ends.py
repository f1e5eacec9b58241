"""What becomes of a density towards the ends of many segments: its tail mass, or its divergence."""

from typing import NamedTuple

import numpy as np

from measurekit.numerics.cubature.segment_survey import ROUGH, Segments, Summits
from measurekit.numerics.cubature.unbounded import coordinate, place
from measurekit.numerics.quadrature.panels import EPSILON, Flags, Floats

_LOG_DISTANCES = np.array([8.0, 16, 22, 28, 40, 64, 110, 200, 330, 500, 660])
_FIRST_DISTANCES = 3
_LAST_STEPS = np.array([6.0, 3, 0])
SWAMPED = -1e11
"""Below this log-density, rounding can pass for a tail that does not decay."""


class Ends(NamedTuple):
    """The coordinate at which quadrature stops, and the log mass past it with its relative error."""

    reach: Floats
    log_tail: Floats
    error: Floats
    rate: Floats
    """The decay of the mass past `reach`, per unit of log-distance."""


def ends(segments: Segments, peaks: Summits, side: int, farthest: float, tolerance: float) -> Ends:
    """Follow the density to the lower (-1) or upper (1) ends, by at most the factor exp(farthest).

    Past the last point at which it can be trusted it is continued as a power law, whose exponent
    settles whether the mass is finite.
    """
    found = _followed(segments, peaks, side, farthest, ROUGH)
    doubt = found.log_tail + np.log(found.error) - peaks.height - np.log(peaks.width)
    heavy = np.flatnonzero((doubt > np.log(tolerance / 10)) & (found.log_tail < np.inf) & (tolerance < ROUGH))
    if heavy.size:
        again = _followed(segments.only(heavy), peaks.only(heavy), side, farthest, tolerance / 10)
        for field, better in zip(found, again, strict=True):
            field[heavy] = better
    return found


def _followed(segments: Segments, peaks: Summits, side: int, farthest: float, tolerance: float) -> Ends:
    x, steps, log_slope = _approach(segments, peaks, side, farthest)
    is_first = np.arange(x.shape[1]) < _FIRST_DISTANCES
    logs, errors = segments.at(np.where(is_first, x, np.nan), tolerance)
    logs += log_slope
    floor = peaks.height + np.log(peaks.width) - 36
    before, last = logs[:, _FIRST_DISTANCES - 2], logs[:, _FIRST_DISTANCES - 1]
    is_spent = (last == -np.inf) | (last < np.minimum(floor, before - 0.1))
    later, later_errors = segments.at(np.where(is_first | is_spent[:, None], np.nan, x), tolerance)
    logs, errors = np.where(is_first, logs, later + log_slope), errors + later_errors

    # A density that drops from a level that matters to nothing, that far out, has overflowed.
    previous = np.roll(logs, 1, axis=1)
    overflows = (logs == -np.inf) & (np.abs(log_slope) > 80) & (previous > floor[:, None] - 1e3)
    rise = logs - floor[:, None]
    is_clear = (errors < 10 * ROUGH) | (rise < 0) & is_first | (rise > 1e3 * np.maximum(errors, 1))
    is_trusted = (logs < np.inf) & ~overflows & is_clear
    count = np.logical_and.accumulate(is_trusted, axis=1).sum(axis=1)
    picks = np.arange(len(x))[:, None], np.maximum(count[:, None] - np.array([3, 2, 1]), 0)
    spans = np.abs(np.diff(steps[picks]))
    earlier, rate = (-np.diff(logs[picks]) / spans).T
    last, noise = logs[picks][:, 2], errors[picks][:, 1:].sum(axis=1)
    noise += 16 * EPSILON * (np.abs(last) + 1)
    is_flat = _never_decays(earlier, rate, spans[:, 1], noise) & (last > SWAMPED)
    # A faint value among zeros is a flicker of underflow, and shows no trend.
    is_flat &= (logs[picks] > -np.inf).all(axis=1) | (last > floor)
    log_tail = np.where(is_flat, np.inf, last - np.log(np.fmax(rate, 1e-4)))
    error = np.fmin(np.abs(earlier / rate - 1) * 0.1 + noise, 1.0)
    reach = coordinate(segments.lo, segments.hi, x[picks][:, 2])
    # With no usable point the segment is a few floats wide, or its values are rounding noise.
    is_blind = (count == 0) | ~(side * (reach - peaks.centre) > 0)
    return Ends(
        np.where(is_blind, peaks.centre + side * 30 * peaks.width, reach),
        np.where(is_blind, -np.inf, log_tail),
        error,
        np.fmax(rate, 1e-4),
    )


def _never_decays(earlier: Floats, rate: Floats, span: Floats, noise: Floats) -> Flags:
    """Whether a tail is infinite, from its last two rates of decay and the stretch that gave the last."""
    fall, is_precise = rate * span, noise < 10 * ROUGH
    stays_up = np.where(is_precise, fall <= 1e-4 + 4 * noise, fall < -4 * noise)
    # A rise that dies away leads to a peak further on; a fall that dies away, to a plateau.
    is_cresting = (earlier < -0.01) & (rate > earlier / 2)
    is_settling = is_precise & (np.abs(rate) < 0.01) & (rate < earlier / 2)
    return (stays_up & ~is_cresting | is_settling) & (span > 0.4)


def _approach(
    segments: Segments, peaks: Summits, side: int, farthest: float
) -> tuple[Floats, Floats, Floats]:
    """Points ever nearer one end (NaN where floats run out), their logarithmic coordinate and log slope."""
    lo, hi, centre = segments.lo[:, None], segments.hi[:, None], peaks.centre[:, None]
    end = hi if side > 0 else lo
    is_line = segments.is_line[:, None]
    start = place(lo, hi, centre, np.zeros(1))[0]
    # Nearer a finite end than this, rounding the point changes a pole's value too much.
    gap, size = np.abs(end - start), np.abs(end)
    nearest = np.clip(1e-7 * gap, 4 * EPSILON * size + 1e-290, 2e-10 * size + 1e-290)
    room = np.where(np.isfinite(end), side * (coordinate(lo, hi, end - side * nearest) - centre), np.inf)
    steps = _LOG_DISTANCES[farthest >= _LOG_DISTANCES]
    is_cramped = room < steps[_FIRST_DISTANCES]
    packed = np.where(np.arange(len(steps)) < _FIRST_DISTANCES, 1 + (np.arange(len(steps)) - 2) / 8, np.nan)
    steps = np.where(is_cramped, room * packed, np.where(steps <= room, steps, np.nan))
    # A pole just outside the end passes for one on it until very near, so the last steps are taken there.
    is_short = ~is_cramped & (room < farthest) & (size > 0)
    steps = np.where(is_short & (steps > room - _LAST_STEPS[0] - 1), np.nan, steps)
    steps = np.sort(np.hstack([steps, np.where(is_short, room - _LAST_STEPS, np.nan)]), axis=1)
    x = place(lo, hi, centre, side * np.where(is_line, peaks.width[:, None] * np.exp(steps), steps))[0]
    x[~((np.abs(x) < 1e300) & (steps > 0))] = np.nan
    # Both are taken from the points as rounded, so that a pole's exponent comes out exactly.
    steps = np.where(is_line, np.log(np.abs(x - start)), coordinate(lo, hi, x))
    return x, steps, np.where(is_line, steps, place(lo, hi, steps, np.zeros(1))[1])
