"""Fit panels to an integrand, with error estimates, in one call of it."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from measurekit.numerics.quadrature.panels import (
    DEGREE,
    EPSILON,
    NODES,
    TO_COEFFICIENTS,
    TO_VALUES,
    WEIGHTS,
    Flags,
    Floats,
    Function,
    Panels,
    advance,
    cap_geometry,
    evaluate,
    is_regular,
    length,
    pivot_of,
    resolution,
)
from measurekit.numerics.special.logspace import log_sum_exp

# A cap is fitted over at least this range of log-distance.
LEAST_REACH = 4.0
# Noise sets the accuracy only where the values are of one size; elsewhere splitting still helps.
LEVEL = 1e-2
_CAP_NODES = np.linspace(0, 1, DEGREE + 1) ** 3
# A slower law cannot be told from divergence; a faster one would hide the mass before the second node.
_LEAST_RATE, _GREATEST_RATE = 1e-7, 1e3
_LOG_ABSURD = 230.0
_NARROW_DEGREE = 5


class Integrand(NamedTuple):
    """The function sign(x) * exp(log_abs(x)); positive without `sign`."""

    log_abs: Function
    sign: Function | None = None

    def signs(self, x: Floats) -> Floats:
        return np.ones(x.shape) if self.sign is None else evaluate(self.sign, x)


def fit(integrand: Integrand, left: Floats, right: Floats, anchor: Floats, is_cap: Flags) -> Panels:
    """The panels with these edges, from left to right."""
    plain = left[~is_cap], right[~is_cap], anchor[~is_cap]
    caps = left[is_cap], right[is_cap], anchor[is_cap]
    x = np.concatenate([polynomial_nodes(*plain), _cap_nodes(*caps)])
    logs = evaluate(integrand.log_abs, x)
    logs = np.where(logs == np.inf, np.nan, logs)
    signs = integrand.signs(x)
    if integrand.sign is not None:
        logs = np.where(np.isnan(signs) & (logs != -np.inf), np.nan, np.where(signs == 0, -np.inf, logs))
        signs = np.nan_to_num(signs)
    count = len(plain[0])
    panels = _fit_polynomials(*plain, x[:count], logs[:count], signs[:count])
    if count == len(x):
        return panels
    return panels.merged(_fit_caps(*caps, x[count:], logs[count:], signs[count:]))


def polynomial_nodes(left: Floats, right: Floats, anchor: Floats) -> Floats:
    pivot = pivot_of(left, right, anchor, np.zeros(len(left), bool))[:, None]
    left, right = left[:, None], right[:, None]
    x = advance(
        np.where(NODES < 0.5, left, right), length(left, right, pivot) * (NODES - (NODES >= 0.5)), pivot
    )
    # The value exactly at an edge may belong to the other side of a jump.
    has_room = right - left > 4 * resolution(left)
    return np.clip(x, left + has_room * resolution(left), right - has_room * resolution(right))


def _fit_polynomials(
    left: Floats, right: Floats, anchor: Floats, x: Floats, raw: Floats, signs: Floats
) -> Panels:
    is_cap = np.zeros(len(left), bool)
    pivot = pivot_of(left, right, anchor, is_cap)
    span = length(left, right, pivot)
    is_broken = np.isnan(raw)
    log_f = np.where(is_broken, -np.inf, raw)
    log_distance = np.log(np.abs(x - anchor[:, None]))
    # The greatest value is taken out first, so that a large constant in log_f adds no more rounding.
    base = np.nan_to_num(log_f.max(axis=1), neginf=0.0)
    logs = log_f - base[:, None] + np.where(np.isnan(pivot)[:, None], 0, log_distance)
    top = logs.max(axis=1)
    logs -= np.nan_to_num(top, neginf=0.0)[:, None]
    places = length(left[:, None], x, pivot[:, None]) / span[:, None]
    values, misfit = _at_exact_nodes(places, logs, signs)

    roughness = np.maximum(np.abs(values @ TO_COEFFICIENTS[:, -3:]).max(axis=1), misfit) + EPSILON
    log_scale = base + top + np.log(span)
    log_error = log_scale + np.log(roughness)
    # An unresolved panel may hold as much as its higher node allows between each pair of nodes.
    bound = (np.maximum(log_f[:, 1:], log_f[:, :-1]) + np.log(np.abs(np.diff(x)))).max(axis=1)
    log_error = np.where(roughness > 1e-4, np.maximum(log_error, bound), log_error)
    # Where the integrand turns NaN, it is taken as zero only if it had become negligible.
    is_beside = is_broken[:, 1:] != is_broken[:, :-1]
    lost = np.where(
        is_beside, np.maximum((log_f + log_distance)[:, 1:], (log_f + log_distance)[:, :-1]), -np.inf
    )
    lost[:, 0] = np.where(is_broken[:, 0] & (left == anchor), -np.inf, lost[:, 0])
    lost[:, -1] = np.where(is_broken[:, -1] & (right == anchor), -np.inf, lost[:, -1])
    log_error = np.maximum(log_error, lost.max(axis=1))

    least = np.abs(values).min(axis=1)
    noise = 2 * EPSILON * (np.abs(base) + np.abs(top) + 4)
    is_settled = (roughness <= noise) & ((least > LEVEL) | (noise > 1))
    is_settled |= right - left <= 4 * resolution(left)
    log_mass = log_scale + np.log(np.abs(values) @ WEIGHTS)
    rate = np.full(len(left), np.nan)
    fitted = log_scale, values, rate, log_mass, log_error, roughness, roughness / least, is_settled
    return Panels(left, right, anchor, is_cap, *fitted, is_broken.sum(axis=1) > DEGREE)


def _at_exact_nodes(places: Floats, logs: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """Values at NODES from those at the floats `places` nearest them, and any error that this adds."""
    values = signs * np.exp(logs)
    misfit = np.zeros(len(values))
    shift = np.abs(places - NODES).max(axis=1)
    is_narrow = shift > NODES[1] / 2
    rows = (shift > 1e-14) & ~is_narrow
    if rows.any():
        basis = chebyshev.chebvander(2 * places[rows] - 1, DEGREE)
        values[rows] = np.linalg.solve(basis, values[rows][..., None])[..., 0] @ TO_VALUES
    # With so few floats that nodes coincide, a low-degree fit of the logarithm fills in between them.
    rows = is_narrow & (logs.min(axis=1) > -100) & (signs == signs[:, :1]).all(axis=1)
    if rows.any():
        basis = chebyshev.chebvander(2 * places[rows] - 1, _NARROW_DEGREE)
        distinct = 1 + (np.diff(places[rows]) > 0).sum(axis=1)
        basis = basis * (np.arange(_NARROW_DEGREE + 1) < distinct[:, None, None])
        coefficients = np.linalg.pinv(basis) @ logs[rows][..., None]
        misfit[rows] = np.abs((basis @ coefficients)[..., 0] - logs[rows]).max(axis=1)
        smooth = coefficients[..., 0] @ TO_VALUES[: _NARROW_DEGREE + 1]
        values[rows] = signs[rows] * np.exp(np.minimum(smooth, 5))
    return values, misfit


def _cap_nodes(left: Floats, right: Floats, anchor: Floats) -> Floats:
    edge, direction, reach = cap_geometry(left, right, anchor)
    first = np.minimum(reach - LEAST_REACH, 0)[:, None]
    steps = first + (reach[:, None] - first) * _CAP_NODES
    return advance(edge[:, None], direction[:, None] * steps, anchor[:, None])


def _fit_caps(left: Floats, right: Floats, anchor: Floats, x: Floats, raw: Floats, signs: Floats) -> Panels:
    """Power laws, each checked against the integrand all the way to the last float."""
    edge, _, reach = cap_geometry(left, right, anchor)
    distance = np.abs(x - anchor[:, None])
    log_distance = np.log(distance)
    steps = np.abs(log_distance - log_distance[:, :1])
    logs = raw + log_distance
    first = np.where(np.isnan(logs[:, 0]), -np.inf, logs[:, 0])
    # A sudden zero at an absurd distance is overflow inside the integrand.
    is_tail = (np.isinf(left) | np.isinf(right))[:, None]
    is_absurd = np.where(is_tail, log_distance, -log_distance) > _LOG_ABSURD
    is_known = ~np.isnan(raw) & ~((raw == -np.inf) & is_absurd)
    logs = np.where(is_known, logs, -np.inf)
    rate = _best_rate(first, logs, steps, is_known)

    model = first[:, None] - rate[:, None] * steps
    larger = np.maximum(logs, model)
    misfit = np.abs(signs * np.exp(logs - larger) - signs[:, :1] * np.exp(model - larger))
    misfit = np.where(is_known & (larger > -np.inf), misfit, 0)
    graininess = 2 * np.abs(1 - rate[:, None]) * (np.spacing(np.abs(x)) / distance)
    # The nodes next to the first vouch for the law, however little mass is left by then.
    doubt = np.where(is_known, misfit, 1)[:, :4].max(axis=1)
    misfit, is_best = _discount_rounding(misfit, graininess)
    # A pole that is a float away from its anchor biases the exponent without showing as misfit.
    doubt = np.maximum(doubt, is_best * graininess[:, 0])

    gaps = np.diff(steps, append=steps[:, -1:])
    is_last = is_known & (np.cumsum(is_known[:, ::-1], axis=1)[:, ::-1] == 1)
    beyond = 4 * (1 + 1 / (rate[:, None] * np.maximum(steps, 1e-3))) / rate[:, None]
    log_weights = np.log(np.maximum(gaps, np.diff(steps, prepend=0)) + is_last * beyond)
    # Far above the law, the density might keep its height up to the next node further from the anchor.
    log_weights += np.where(logs > model + 1, np.where(is_tail, gaps, np.diff(steps, prepend=0)), 0)
    log_error = log_sum_exp(np.fmax(larger + np.log(misfit) + log_weights, -np.inf), axis=1)

    lead = length(x[:, 0], edge, anchor)
    log_mass = first - rate * lead - np.log(rate)
    doubt *= 1 + 1 / (LEAST_REACH * rate)
    log_error = np.logaddexp(log_error, log_mass + np.log(doubt))
    roughness = misfit.max(axis=1) + doubt + EPSILON
    is_settled = (is_best | (reach < LEAST_REACH + 1)) & ~is_regular(rate, left, right)
    is_settled |= roughness <= 2 * EPSILON * np.abs(np.nan_to_num(first, neginf=0.0))
    values = np.repeat(signs[:, :1], DEGREE + 1, axis=1)
    fitted = log_mass, values, rate, log_mass, log_error, roughness, roughness, is_settled
    return Panels(left, right, anchor, np.ones(len(left), bool), *fitted, np.isnan(raw).sum(axis=1) > DEGREE)


def _discount_rounding(misfit: Floats, graininess: Floats) -> tuple[Floats, Flags]:
    """Near a pole, a formula such as 1 - x / 3 rounds badly, and the law from further off is the better.

    `graininess` is the misfit that an error of two floats in x would cause. Returns the misfit that this
    does not explain, and whether going nearer would only do harm.
    """
    is_noisy = ((misfit > 3e-3 * graininess) & (graininess > 1e4 * graininess[:, :1])).any(axis=1)
    is_noisy &= graininess[:, 0] < 1e-5
    rest = np.where(is_noisy[:, None], np.maximum(misfit - graininess, 0), misfit)
    return rest, is_noisy & (rest.max(axis=1) <= 10 * graininess[:, 0])


def _best_rate(first: Floats, logs: Floats, steps: Floats, is_known: Flags) -> Floats:
    """Of the laws through the first node and one other, that which misses the least mass; else rate 1."""
    fall = first[:, None] - logs
    rates = fall / steps
    model = np.exp(-rates[:, :, None] * steps[:, None, :])
    weights = (np.gradient(steps, axis=1) * is_known)[:, None, :]
    missed = (np.abs(model - np.exp(-np.maximum(fall, -300))[:, None, :]) * weights).sum(axis=2)
    # Among laws that fit equally, the longest baseline has the least rounding.
    missed = np.where((rates > _LEAST_RATE) & (rates < _GREATEST_RATE), missed + 1e-13 / steps, np.inf)
    best = missed.argmin(axis=1)
    rows = np.arange(len(first))
    return np.where(np.isfinite(missed[rows, best]), rates[rows, best], 1.0)
