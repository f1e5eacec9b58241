"""Give the image of a piece its family's formulas, where it is a named law."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from measurekit.analysis.kernel import kernel_of
from measurekit.analysis.monomials import polynomial, product, textbook, tidy
from measurekit.analysis.solve import depends
from measurekit.errors import UntraceableError
from measurekit.expr import Primitive, Value, Variable, call_traced, is_traced, shape_of, substitute
from measurekit.expr import primitives as p
from measurekit.maps.bends import primitive_bend
from measurekit.maps.steps import Step, range_of
from measurekit.pieces.curve import Bend, Curve
from measurekit.pieces.law import Flat
from measurekit.pieces.levels import Level, Quantile
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece
from measurekit.pieces.recognition import recognise
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE, total_of
from measurekit.sets import WHOLE_NUMBERS, Lattice

IMAGES: dict[Any, tuple[Any, Primitive]] = {}
"""Filled by the families: those that are a rising primitive of another family, with the same parameters."""

RULES: dict[Any, list[tuple[Any, Callable[..., Any]]]] = {}
"""Filled by the families: functions as they are spelt, each with what gives the image from the parameters.

That gives a measure or None. For `POWER` it takes the exponent first.
"""

_MOST_NAMED = 4
_SHARE = Variable("x", (), 0.0, 1.0)


def as_image(piece: Stretch) -> Stretch:
    """Such a family as its source on a curve, which the next step may then undo exactly."""
    if piece.law not in IMAGES or any(piece.cut):
        return piece
    source, op = IMAGES[piece.law]
    bend = primitive_bend(op, -np.inf, np.inf)
    frame = Curve.of(bend, piece.frame)
    return replace(piece, law=source, ends=(-np.inf, np.inf), start=-np.inf, stop=np.inf, frame=frame)


def image_family(piece: Line) -> Any:
    """The family of `IMAGES` that a whole piece on a curve is, or None."""
    assert isinstance(piece.frame, Curve)
    *before, bend = piece.frame.stages
    if not isinstance(bend, Bend) or not isinstance(frame := Curve.of(*before), Lattice):
        return None
    for family, (source, op) in IMAGES.items():
        if piece.law is source and bend.forward.body is op(bend.forward.variable):
            return family.from_parameters(*source.exact_affine(*frame[:2], *piece.parameters).parameters)
    return None


def by_rule(piece: Stretch, step: Step) -> list[Piece] | None:
    """The image of a whole named law, where one of `RULES` names it."""
    frame, t, value = piece.frame, step.variable, step.value
    if piece.law not in RULES or isinstance(frame, Curve) or any(piece.cut) or piece.is_traced or step.slots:
        return None
    for sign in (1.0, -1.0):
        own = _family_at(piece, sign * frame.origin, sign * frame.step)
        for spelling, rule in RULES.get(type(own), ()):
            if spelling is p.POWER:
                power = _exponent(value, t) if sign > 0 else None
                found = power and (law := rule(power[1], *own.parameters)) and law.scale(power[0])
            else:
                found = rule(*own.parameters) if spelling(t if sign > 0 else -t) is value else None
            if found:
                return [each.weighted(piece.weight) for each in found.pieces]
    return None


def _family_at(piece: Stretch, origin: Value, step: Value) -> Any:
    if np.all((origin == 0) & (step == 1)):
        return piece.law.from_parameters(*piece.parameters)
    return (affine := piece.formula("affine")) and affine(origin, step)


def _exponent(value: Value, t: Variable) -> tuple[float, float] | None:
    """`(c, k)` if `value` is c * t**k."""
    if value.op is p.POWER and value.args[0] is t and not value.args[1].variables:
        return 1.0, float(value.args[1].attr)
    if value.op is p.DIVIDE and value.args[1] is t and not value.args[0].variables:
        return float(value.args[0].attr), -1.0
    return None


def by_levels(piece: Stretch, step: Step) -> list[Piece] | None:
    """A law's own cdf makes it uniform, and its quantiles make a uniform law into it."""
    op, uniform = step.value.op, Stretch.of(Flat, (), 0.0, 1.0, piece.total)
    if not isinstance(op, Level | Quantile) or step.value.args[-1] is not step.variable:
        return None
    if isinstance(op, Level) and op.is_log:
        return None
    pieces = op.levels.pieces if isinstance(op, Level) else op.pieces
    (piece,) = named([piece])  # type: ignore[assignment]
    if isinstance(op, Quantile) or op.is_quantile:
        is_unit = piece.is_plain and (piece.lo, piece.hi) == (0, 1) and not piece.is_bent
        is_flat = is_unit and (piece.law is Flat or not depends(tidy(piece.log_density(_SHARE)), _SHARE))
        return [each.weighted(piece.total) for each in pieces] if is_flat else None
    is_own = len(pieces) == 1 and (piece is pieces[0] or not any(piece.cut) and _are_alike(piece, pieces[0]))
    return [uniform] if is_own else None


def named(pieces: list[Piece]) -> list[Piece]:
    """With whole named laws in place of bent densities, and equal ones joined."""
    if len(pieces) > _MOST_NAMED:
        return pieces
    kept: list[Piece] = []
    for piece in pieces:
        found = _recognised(piece) if isinstance(piece, Stretch) and piece.is_bent else None
        twins = [place for place, other in enumerate(kept) if found and _are_alike(found, other)]
        if found and twins:
            kept[twins[0]] = replace(found, weight=total_of([found.weight, kept[twins[0]].weight]))
        else:
            kept.append(found or piece)
    return kept


def _are_alike(piece: Stretch, other: Piece) -> bool:
    if not isinstance(other, Stretch) or other.law is not piece.law or other.is_bent or any(other.cut):
        return False
    if piece.is_bent:
        return False
    pairs = zip((*piece.parameters, *piece.frame), (*other.parameters, *other.frame), strict=True)
    return all(a is b if is_traced(a, b) else np.allclose(a, b, rtol=1e-15, atol=0) for a, b in pairs)


def _recognised(piece: Stretch) -> Stretch | None:
    assert isinstance(piece.frame, Curve)
    if piece.has_gaps or not hasattr(piece.law, "from_parameters") or _is_unnameable(piece):
        return None
    if not piece.frame.has_formulas:
        return None
    filling: dict[Variable, Value] = {}

    def slot(leaf: Value, rank: int) -> Value:
        if not shape_of(leaf):
            return leaf
        lo, hi = range_of(leaf)
        if lo == hi:
            return lo
        filling[variable := Variable("parameter", (), lo, hi)] = leaf
        return variable

    one = piece.changed(weight=ONE)
    one = one if piece.is_plain else one.each(slot)
    x = Variable("x", (), range_of(one.lo)[0], range_of(one.hi)[1])
    if not x.lo < x.hi or is_traced(one.lo, one.hi):
        return None
    found = recognise(one.log_density(x), x, one.lo, one.hi)
    if found is None or any(found.cut):
        return None
    found = replace(found, weight=ONE).each(lambda leaf, _: substitute(leaf, filling))
    return replace(found, weight=piece.total) if found.is_traced or _agree(found, piece) else None


def _is_unnameable(piece: Stretch) -> bool:
    """A quick sign, for a family with positive parameters that went through one primitive."""
    assert isinstance(piece.frame, Curve)
    bend, *others = piece.frame.stages
    if (
        others
        or not isinstance(bend, Bend)
        or not all(type(each) is float and each > 0 for each in piece.parameters)
    ):
        return False
    op, args = bend.forward.body.op, bend.forward.body.args
    is_primitive = op.direction and not op.is_routine and len(args) == 1 and args[0] is bend.forward.variable
    return bool(is_primitive) and _has_foreign_term(piece.law, len(piece.parameters), op)


@functools.lru_cache(maxsize=256)
def _has_foreign_term(law: Any, count: int, op: Primitive) -> bool:
    """Whether the image's log-density has a term that no kernel holds and no positive parameters remove."""
    bend, parameters = primitive_bend(op, *op.domain), [Variable("parameter", (), 0.0) for _ in range(count)]
    u, log_slope = bend.undone(x := Variable("x", (), *sorted(bend.limits)))
    try:
        terms = polynomial(call_traced(law.log_density, u, *parameters) - log_slope, textbook)
    except UntraceableError:
        return False
    own = [product(each for each in term if x in each[0].variables) for term in terms]
    if any(is_traced(each) and each.variables != {x} for each in own):
        return False
    return any(
        sum(part is other for other in own) == 1
        and all(x in node.variables or not node.args for node, _ in term)
        and kernel_of(part, x, x.lo, x.hi) is None
        for part, term in zip(own, terms, strict=True)
    )


def _agree(found: Stretch, piece: Stretch) -> bool:
    """Textbook forms can overflow or cancel, so the named law must put its median in the right place."""
    half = -np.log(2)
    own = piece.quantile(half, half)
    return bool(np.all(np.abs(found.quantile(half, half) - own) <= 1e-11 * np.abs(own) + 1e-15))


def rebased(piece: Stretch) -> Stretch:
    """A law that was moved next to 0, as its moved family, which has all the digits of the floats there."""
    frame = piece.frame
    if isinstance(frame, Curve) or frame is WHOLE_NUMBERS or piece.is_traced or not np.any(frame.origin):
        return piece
    affine = getattr(piece.law, "exact_affine", None)
    moved = affine and affine(frame.origin, frame.step, *piece.parameters)
    if moved is None or len(moved.pieces) != 1 or not isinstance(whole := moved.pieces[0], Stretch):
        return piece
    part = whole.within(piece.lo, piece.hi) if any(piece.cut) else whole
    return replace(part, weight=piece.weight, end_errors=piece.end_errors)
