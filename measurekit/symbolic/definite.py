"""The integral of one term over an interval, where it can be brought to a known kernel."""

from contextvars import ContextVar
from typing import Any

import sympy as sp

from measurekit._threads import setting
from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.kernel_masses import by_family, diverges, elementary, in_a_power, infinite
from measurekit.symbolic.kernels import shape_of
from measurekit.symbolic.parts import between
from measurekit.symbolic.tidying import log_of
from measurekit.symbolic.windows import HIGHEST_DEGREE, degree_of

_NO_PLAIN_DERIVATIVE = (sp.lowergamma, sp.uppergamma, sp.betainc_regularized, sp.Piecewise, sp.Abs)

_assumed: ContextVar[list[Any] | None] = ContextVar("assumed", default=None)


def assuming_finite() -> setting[list[Any]]:
    """Gather the conditions under which a normaliser is finite, in place of branching on them."""
    return setting(_assumed, [])


def of_term(term: Any, v: Any, lo: Any, hi: Any, facts: Facts, inside: Facts) -> Any:
    """None if it is no known kernel. `inside` holds between the ends."""
    for route in (_of_kernel, _in_logs, _in_exponentials, _by_parts, _of_quadratic):
        if (value := route(term, v, lo, hi, facts, inside)) is not None:
            return value
    return None


def _of_kernel(term: Any, v: Any, lo: Any, hi: Any, facts: Facts, inside: Facts) -> Any:
    if (shape := shape_of(term, v, inside)) is None:
        return None
    found = (
        elementary(shape, lo, hi, facts)
        or by_family(shape, lo, hi, facts)
        or in_a_power(shape, lo, hi, facts)
    )
    if found is None:
        return None
    failures = [facts | [~each] for each in found[1] if each is not sp.true]
    is_sharp = all(diverges(shape, lo, hi, each) for each in failures)
    return with_conditions(*found, infinite(shape, facts) if is_sharp else unevaluated(term, v, lo, hi))


def _in_logs(term: Any, v: Any, lo: Any, hi: Any, facts: Facts, inside: Facts) -> Any:
    """A kernel times a power of log(u) is a derivative of the kernel times u**e."""
    for factor in sp.Mul.make_args(term):
        log, times = factor.as_base_exp()
        if isinstance(log, sp.log) and log.has(v) and times in (1, 2):
            kernel, e = term / factor, sp.Dummy("e", positive=True)
            plain, tilted = (shape_of(kernel * log.args[0] ** k, v, inside) for k in (0, e))
            if plain is None or tilted is None or diverges(plain, lo, hi, facts):
                return None
            whole, found = (
                by_family(each, lo, hi, facts) or in_a_power(each, lo, hi, facts) for each in (plain, tilted)
            )
            if whole and found and not found[0].has(*_NO_PLAIN_DERIVATIVE):
                value = found[0].diff(e, times).xreplace({e: sp.S.Zero})
                value = value.replace(sp.log, lambda u: log_of(u, facts))
                is_finite = not value.has(sp.zoo, sp.nan, sp.oo)
                return with_conditions(value, whole[1], unevaluated(term, v, lo, hi)) if is_finite else None
    return None


def _in_exponentials(term: Any, v: Any, lo: Any, hi: Any, facts: Facts, inside: Facts) -> Any:
    """By the substitution t = exp(v)."""
    t, ends = sp.Dummy("t", positive=True), (sp.exp(lo), sp.exp(hi))
    if v.is_positive or not term.has(sp.exp) or (moved := term.subs(v, sp.log(t))).has(sp.log(t)):
        return None
    return _of_kernel(moved / t, t, *ends, facts, facts | between(t, *ends))


def _polynomial_in(term: Any, v: Any) -> Any:
    return sp.Mul(*[each for each in sp.Mul.make_args(term) if degree_of(each, v) <= HIGHEST_DEGREE])


def _by_parts(term: Any, v: Any, lo: Any, hi: Any, facts: Facts, inside: Facts) -> Any:
    """A polynomial times a normal or an exponential kernel."""
    polynomial = _polynomial_in(term, v)
    shape = shape_of(kernel := term / polynomial, v, inside) if polynomial.has(v) else None
    if (
        shape is None
        or shape.roots
        or shape.quadratics
        or shape.log_square
        or not set(shape.powers) <= {1, 2}
    ):
        return None
    if not shape.powers or (value := by_family(shape, lo, hi, facts)) is None:
        return None
    a, b, coefficients = (
        shape.powers.get(2),
        shape.powers.get(1, 0),
        sp.Poly(polynomial, v).all_coeffs()[::-1],
    )

    def at_ends(k: int) -> Any:
        low, high = (0 if end.is_infinite else (v**k * kernel).xreplace({v: end}) for end in (lo, hi))
        return high - low

    moments = [value[0]]
    for k in range(len(coefficients) - 1):
        if a is None:
            moments.append((at_ends(k + 1) - (k + 1) * moments[k]) / b)
        else:
            moments.append((at_ends(k) - b * moments[k] - k * moments[k - 1]) / (2 * a))
    average = sp.Add(*[c * each for c, each in zip(coefficients, moments, strict=True)])
    return with_conditions(average, value[1], unevaluated(term, v, lo, hi))


def _of_quadratic(term: Any, v: Any, lo: Any, hi: Any, facts: Facts, inside: Facts) -> Any:
    """A polynomial times a power of a quadratic, over the whole line, by beta functions."""
    if not (lo.is_infinite and hi.is_infinite):
        return None
    polynomial = _polynomial_in(term, v)
    shape = shape_of(term / polynomial, v, inside)
    if shape is None or shape.powers or shape.roots or shape.log_square or not shape.quadratics:
        return None
    _, centre, width = shape.quadratics[0]
    if not all(is_zero(c - centre) and is_zero(w - width) for _, c, w in shape.quadratics):
        return None
    decay, half = -sum(each[0] for each in shape.quadratics), sp.S.Half
    coefficients = sp.Poly(polynomial.xreplace({v: v + centre}), v).all_coeffs()[::-1]
    if (converges := facts.decide(2 * decay > len(coefficients))) is sp.false:
        return None
    moments = [
        c * width ** (m + half) * sp.gamma(m + half) * sp.gamma(decay - m - half) / sp.gamma(decay)
        for m, c in enumerate(coefficients[::2])
    ]
    return with_conditions(shape.constant * sp.Add(*moments), (converges,), unevaluated(term, v, lo, hi))


def unevaluated(integrand: Any, v: Any, lo: Any, hi: Any) -> Any:
    """Over a variable of its own, which a later value for `v` leaves alone."""
    own = sp.Dummy(v.name, **v.assumptions0)
    return (sp.Sum if v.is_integer else sp.Integral)(integrand.xreplace({v: own}), (own, lo, hi))


def with_conditions(value: Any, conditions: tuple[Any, ...], otherwise: Any) -> Any:
    if (assumed := _assumed.get()) is not None and not any(each.atoms(sp.Dummy) for each in conditions):
        assumed += conditions
        return value
    return sp.Piecewise((value, sp.And(*conditions)), (otherwise, True))
