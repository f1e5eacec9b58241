"""Signed integrals and sums, a numerical test of divergence, and a rule for narrow windows."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from measurekit.numerics.quadrature.mesh import cover
from measurekit.numerics.quadrature.panel_fit import Integrand
from measurekit.numerics.quadrature.panels import EPSILON, WEIGHTS, Floats, Function, evaluate, resolution
from measurekit.numerics.quadrature.scan import scan
from measurekit.numerics.quadrature.summation import check_smooth, lay_out, spread
from measurekit.numerics.special.logspace import log_sum_exp

_WINDOW_NODES, _WINDOW_WEIGHTS = legendre.leggauss(12)
_FALL = 40.0


class Integral(NamedTuple):
    """The number value * exp(log_scale); `error` is relative to the integral of the absolute value."""

    log_scale: float
    value: float
    error: float


_ZERO = Integral(-np.inf, 0.0, 0.0)


def integral(
    log_abs: Function, sign: Function, lo: float, hi: float, landmarks: ArrayLike = (), discrete: bool = False
) -> Integral:
    """The integral of sign(x) * exp(log_abs(x)) over (lo, hi), or its sum over the whole numbers in [lo, hi].

    The scale is the integral of the absolute value, roughly so where the sign changes.
    """
    if discrete:
        return _sum(Integrand(log_abs, sign), float(np.ceil(lo)), float(np.floor(hi)), landmarks)
    return _integrate(Integrand(log_abs, sign), float(lo), float(hi), landmarks)


def _integrate(integrand: Integrand, lo: float, hi: float, landmarks: ArrayLike) -> Integral:
    if not lo < hi:
        return _ZERO
    panels, log_total, error = cover(integrand, lo, hi, scan(integrand.log_abs, lo, hi, landmarks))
    if log_total == -np.inf:
        return _ZERO
    return Integral(log_total, float(np.exp(panels.log_scale - log_total) @ (panels.values @ WEIGHTS)), error)


def _sum(integrand: Integrand, lo: float, hi: float, landmarks: ArrayLike) -> Integral:
    if not lo <= hi:
        return _ZERO
    seen = scan(integrand.log_abs, lo, hi, landmarks, integer=True)
    layout = lay_out(integrand.log_abs, lo, hi, seen)
    smooth = _ZERO
    if layout.starts.size:
        check_smooth(integrand, layout, seen)
        density = Integrand(
            partial(spread, integrand, layout), partial(spread, integrand, layout, signed=True)
        )
        edges = np.append(layout.starts - 0.5, layout.stops + 0.5)
        smooth = _integrate(density, edges[0], edges[-1], np.append(edges, seen.knots))
    has_mass = layout.log_terms > -np.inf
    logs = np.append(layout.log_terms[has_mass], smooth.log_scale)
    log_total = float(log_sum_exp(logs, axis=0))
    if log_total == -np.inf:
        return _ZERO
    signs = np.append(integrand.signs(layout.points[has_mass]), smooth.value)
    value = float(np.sum(signs * np.exp(logs - log_total)))
    return Integral(log_total, value, smooth.error + EPSILON * (abs(log_total) + 16))


def diverges(log_f: Function, end: float, inner: float, discrete: bool = False) -> bool | None:
    """Whether the integral of exp(log_f), or its sum, diverges at `end`, coming from `inner`.

    It is judged from how the mass per unit of log-distance changes over the last stretch on which
    `log_f` can be evaluated. None means too close to call, as for 1 / (x log x).
    """
    if discrete and np.isfinite(end):
        return False
    steps, logs = _approach(log_f, float(end), float(inner), discrete)
    usable = np.flatnonzero(np.isfinite(logs))
    if 1 < len(usable) < 8 and np.isinf(end) and not discrete and (logs == np.inf).any():
        # A factor overflows early, so the stretch before that is looked at more closely.
        steps, logs = _approach(log_f, float(end), float(inner), discrete, np.exp(steps[usable[-1]]))
        # Only a steady fall, to below the rounding of the total, shows that it is finite.
        is_steady = np.isfinite(logs).all() and (np.diff(logs[-24:]) < 0).all()
        return not (is_steady and logs[-1] < logs.max() - _FALL)
    if len(usable) < 8:
        return True if (logs == np.inf).any() else False if (logs[-8:] == -np.inf).all() else None
    after = logs[usable[-1] + 1 :]
    # A zero at a modest distance is the end of the support; further out it may be overflow.
    is_cut_off = after.size > 0 and bool((after == -np.inf).all())
    if is_cut_off and abs(steps[usable[-1]]) < 80:
        return False
    # The last values before an overflow are the least trustworthy.
    usable = usable[:-1] if after.size else usable
    quarter = max(len(usable) // 4, 2)
    picks = usable[[-2 * quarter - 1, -quarter - 1, -1]]
    earlier, later = np.diff(logs[picks]) / np.abs(np.diff(steps[picks]))
    last = logs[usable[-quarter - 1 :]]
    noise = 1e-9 + 16 * EPSILON * np.abs(last).max() / np.ptp(steps[picks[1:]])
    if abs(later) <= noise and np.ptp(last) < 1e-6:
        return True
    if later > noise and later > earlier / 2:
        return True
    # A power of the logarithm flattens out as the distance grows; a true power law does not.
    is_steady = later < earlier + 1e-3 * abs(later) or later * abs(steps[picks[-1]]) < -4
    return False if later < -noise and is_steady and last[-1] <= last.min() + 1 else None


def _approach(
    log_f: Function, end: float, inner: float, discrete: bool, reach: float = 1e305
) -> tuple[Floats, Floats]:
    """Log-distances on the way to `end`, and the log mass per unit of log-distance at each."""
    if np.isinf(end):
        origin = inner if np.isfinite(inner) else 0.0
        nearest = max(abs(origin), 1.0)
        distances = np.exp(np.linspace(0, 1, 96) ** 2 * (np.log(reach) - np.log(nearest))) * nearest
        x = origin + np.sign(end) * distances
        x = np.round(x) if discrete else x
    else:
        origin = end
        nearest = float(resolution(np.array(end))) * 1024
        farthest = min(abs(inner - end) / 2, max(abs(end), 1.0))
        x = end + np.sign(inner - end) * np.geomspace(farthest, min(nearest, farthest / 1024), 96)
    steps = np.log(np.abs(x - origin))
    return steps, evaluate(log_f, x) + steps


def log_window(log_f: Function, a: ArrayLike, b: ArrayLike) -> Floats:
    """The log integral over each (a, b) by one Gauss rule, for windows in which the density changes little.

    `log_f` gets an array of shape (nodes,) + the broadcast shape of a and b.
    """
    a, b = np.broadcast_arrays(np.asarray(a, dtype=float), np.asarray(b, dtype=float))
    shape = (-1,) + (1,) * a.ndim
    x = a + (b - a) * ((_WINDOW_NODES + 1) / 2).reshape(shape)
    mean = log_sum_exp(log_f(x) + np.log(_WINDOW_WEIGHTS / 2).reshape(shape), axis=0)
    return np.where(b <= a, -np.inf, mean + np.log(b - a))
