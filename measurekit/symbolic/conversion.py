"""Numeric measures, and families with symbols for parameters, as symbolic forms."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from measurekit.charts.chart import Chart
from measurekit.charts.vectors import charts_of
from measurekit.errors import InvalidParameterError, UnsupportedError
from measurekit.expr import Value, Variable, is_traced
from measurekit.expr.symbols import SymbolsFound
from measurekit.families.family import Family
from measurekit.families.multivariate.on_surface import SEMIDEFINITE
from measurekit.measures.measure import Measure
from measurekit.measures.sums import Sum
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.law import Flat
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, Pieces
from measurekit.pieces.requirements import collecting
from measurekit.pieces.weight import Weight
from measurekit.sets import WHOLE_NUMBERS
from measurekit.sets.point_lists import is_labels
from measurekit.symbolic.facts import Facts, is_zero
from measurekit.symbolic.form import Form, normalized
from measurekit.symbolic.laws import Law, Slots, entries, frozen
from measurekit.symbolic.parts import POINT, Part, between, variable
from measurekit.symbolic.translation import Names, each_of, to_sympy
from measurekit.symbolic.vocabulary import exp_of


def form_of(measure: Any) -> Form:
    if not isinstance(measure, Measure):
        raise TypeError(f"Expected a measure, not {measure!r:.80}.")
    if measure._is_symbolic:
        return measure._form  # type: ignore[attr-defined]
    if not isinstance(measure, Sum) and measure._is_traced:
        raise SymbolsFound
    if measure.batch_shape:
        raise no_batches()
    if isinstance(measure, Sum):
        first, *rest = map(form_of, measure._flat)
        return sum(rest, first)
    if isinstance(measure, Family) and not any(np.ndim(each) > 1 for each in measure.parameters):
        given = measure.__dict__.get("_given")
        family = type(measure)
        return form_of_law(
            Law.spelt(family, {k: to_sympy(v) for k, v in given.items()})
            if given
            else Law.of_numbers(family, measure.parameters)
        )
    from measurekit.symbolic.replay import replayed  # which is built on this module

    try:
        form = _of_pieces(measure)
    except UnsupportedError:
        if (again := replayed(measure)) is None:
            raise
        return _with_mass_of(measure, again)
    if _is_rounded(form):
        with contextlib.suppress(UnsupportedError):
            if (again := replayed(measure)) is not None and not _is_rounded(again):
                return _with_mass_of(measure, again)
    return form


def _is_rounded(form: Form) -> bool:
    for part in form.parts:
        parameters = [each for law in part.laws.values() for each in law.parameters]
        values = (part.density, *part.conditions, *part.outputs.values(), *parameters)
        if any(isinstance(each, sp.Basic) and each.has(sp.Float) for each in values):
            return True
    return False


def _with_mass_of(measure: Measure, form: Form) -> Form:
    return replace(form, is_probability=bool(abs(measure.mass() - 1) < 1e-10 + 10 * measure.error))


def _of_pieces(measure: Measure) -> Form:
    names = getattr(measure, "names", (POINT,))
    derived = measure._layout.derived if measure._has_names else frozenset()  # type: ignore[attr-defined]
    form = Form((), names=names, derived=derived).of(parts_of(measure.pieces, {}))
    if not abs(measure.mass() - 1) < 1e-10:
        return form
    if len(form.parts) == 1 and form.parts[0].density.has(sp.Float):
        # The constant of a truncation is found again, exactly.
        part = form.parts[0]
        own = part.density.as_independent(*part.variables, as_Add=False)[1]
        return normalized(form.of([replace(part, density=own)]), "")
    return replace(form, is_probability=True)


def no_batches() -> UnsupportedError:
    return UnsupportedError(
        "A batch cannot hold symbols. Take one member at a time; in a model, pass the columns in covariates=."
    )


def _is_singular(matrix: Any) -> bool:
    is_square = np.ndim(matrix) == 2 and len(matrix) == len(matrix.T)
    return is_square and is_zero(sp.Matrix(matrix).det(method="berkowitz"))


def form_of_arguments(family: Any, given: dict[str, Any]) -> Form:
    """A family whose arguments are assumed to lie in their domains, unless they are known not to."""
    values = {name: to_sympy(value) for name, value in given.items()}
    if any(family._domains[name] is SEMIDEFINITE and _is_singular(x) for name, x in values.items()):
        raise UnsupportedError(
            "With symbols, a covariance must be positive-definite. Map a law of fewer variables instead."
        )
    slots, facts = Slots(), Facts()
    with collecting() as pending:
        read = {
            name: family._domains[name].read(slots.of(x, name), name, family.__name__)
            for name, x in values.items()
        }
        if any(np.ndim(x) > family._domains[name].rank for name, x in read.items()):
            raise no_batches()
        if family.check is not None:
            family.check(*family.to_parameters(**read))
    for each in pending:
        condition = facts.decide(sp.And(*entries(to_sympy(each.condition, slots))))
        if condition is sp.false:
            raise InvalidParameterError(each.message.replace("{}", str(frozen(to_sympy(each.value, slots)))))
        facts |= [part for part in sp.And.make_args(condition) if not part.has(sp.Abs)]
    return form_of_law(Law.spelt(family, values), facts)


def form_of_law(law: Law, facts: Facts = Facts()) -> Form:  # noqa: B008
    family = law.family
    is_point, point = law.traced(family.point_mass) if family.point_mass else (sp.false, 0)
    if facts.decide(is_point) is sp.true:
        return Form((Part(outputs={POINT: point}),), facts, is_probability=True)
    slots = Slots()
    with collecting():
        pieces = family.spread_pieces(*map(slots.of, law.parameters))
    if any(piece.dimension for piece in pieces):
        # A symbol for a spread stands for a density.
        facts |= [sp.Gt(*each.args[::-1]) for each in _zero_spreads(is_point, facts)]
    return Form((), facts).of(parts_of(pieces, slots), is_probability=True, law=law)


def _zero_spreads(is_point: Any, facts: Facts) -> list[Any]:
    gaps = [each.lhs - each.rhs for each in sp.Or.make_args(is_point) if isinstance(each, sp.Eq)]
    signs = [(gap, facts.sign(gap)) for gap in gaps if not gap.has(sp.oo, -sp.oo)]
    return [sp.Lt(0, sign * gap, evaluate=False) for gap, sign in signs if sign]


def parts_of(pieces: Pieces, names: Names) -> list[Part]:
    parts = []
    for piece in pieces:
        if isinstance(piece, Atoms):
            points = piece.points if is_labels(piece.points) else to_sympy(piece.points, names)
            masses = np.broadcast_to(_weight(piece.weight, names), len(points))
            parts += [Part(mass, outputs={POINT: frozen(x)}) for x, mass in zip(points, masses, strict=True)]
        elif isinstance(piece, Line):
            parts.append(_of_line(piece, names))
        else:
            parts += [_of_chart(chart, names) for chart in charts_of([piece], "x", POINT)]
    return parts


def _weight(weight: Weight, names: Names) -> Any:
    factor, log = to_sympy(weight.factor, names), to_sympy(weight.exponent, names)
    if not is_traced(weight.factor, weight.exponent) and any(
        each.has(sp.Float) for each in entries(factor * log + factor)
    ):
        return to_sympy(weight.value) if np.all(weight.value > 1e-300) else factor * each_of(sp.exp, log)
    return factor * each_of(exp_of, log)


def _law_of(piece: Line, names: Names) -> Law | None:
    if not hasattr(piece.law, "from_parameters"):
        return None
    if not is_traced(*piece.parameters):
        return Law.of_numbers(piece.law, piece.parameters)
    return Law(piece.law, tuple(frozen(to_sympy(each, names)) for each in piece.parameters))


def _of_line(piece: Line, names: Names) -> Part:
    lo, hi = to_sympy(piece.start, names), to_sympy(piece.stop, names)
    v, u = variable("x", lo, piece.discrete), Variable("x")
    names, density, law = {**names, u: v}, _weight(piece.weight, names), _law_of(piece, names)
    if law is None and piece.law is not Flat:
        density *= exp_of(to_sympy(piece.law.log_density(u, *piece.parameters), names))
    return Part(
        density, (v,), between(v, lo, hi), {POINT: to_sympy(piece.point(u), names)}, {v: law} if law else {}
    )


def _is_in_place(piece: Piece) -> bool:
    return isinstance(piece, Line) and piece.frame is WHOLE_NUMBERS and hasattr(piece.law, "from_parameters")


def _of_chart(chart: Chart, names: Names) -> Part:
    chart = chart.freed([each for group in chart.simplices for each in group[:-1]])
    own = {each: variable(_subscripted(each.name), each.lo, each.integer) for each in chart.variables}
    names = {**names, **own}
    conditions = [c for each, v in own.items() for c in between(v, to_sympy(each.lo), to_sympy(each.hi))]
    conditions += [c for each in chart.constraints for c in entries(to_sympy(each, names))]
    density, laws = _weight(chart.weight, names), {}
    for log, conditional in chart.factors:
        if conditional and _is_in_place(piece := conditional.law) and conditional.point in own:
            density *= _weight(piece.weight, names)
            laws[own[conditional.point]] = _law_of(piece, names)  # type: ignore[arg-type]
        else:
            density *= exp_of(sp.Add(*entries(to_sympy(log, names))))
    outputs = {
        name: _output(value, names)
        for name, value in chart.outputs.items()
        if name is POINT or isinstance(name, str)
    }
    return Part(density, tuple(own.values()), tuple(conditions), outputs, laws)  # type: ignore[arg-type]


def _output(value: Value, names: Names) -> Any:
    is_number = is_traced(value) or np.asarray(value).dtype.kind in "biuf"
    return frozen(to_sympy(value, names)) if is_number else value


def _subscripted(name: str) -> str:
    return name.replace("[", "_").replace(", ", "_").removesuffix("]")
