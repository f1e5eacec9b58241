"""A measure that holds symbols. Its answers are SymPy expressions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp

from measurekit.errors import InvalidParameterError, UnsupportedError
from measurekit.expr import show
from measurekit.expr.symbols import SymbolsFound
from measurekit.joint.joint import Joint
from measurekit.measures.arguments import read_size
from measurekit.measures.measure import Measure
from measurekit.measures.origins import noted
from measurekit.pieces.user_function import UserFunction
from measurekit.symbolic import conditioning, relations
from measurekit.symbolic.calling import called, number, point, read
from measurekit.symbolic.carriers import base_on, carriers
from measurekit.symbolic.conversion import form_of, form_of_law, no_batches
from measurekit.symbolic.equality import are_equal
from measurekit.symbolic.form import Form, combined, independent, normalized
from measurekit.symbolic.integration import integrated
from measurekit.symbolic.laws import Law, entries, frozen, thawed
from measurekit.symbolic.naming import law_of
from measurekit.symbolic.parts import POINT, Part
from measurekit.symbolic.summaries import Summaries
from measurekit.symbolic.tidying import tidy
from measurekit.symbolic.translation import each_of
from measurekit.symbolic.vocabulary import exp_of


def scalar(value: Any) -> Any:
    if isinstance(value := read(value), sp.NDimArray):
        raise no_batches()
    return number(value)


def at_least_zero(value: Any, what: str, form: Form) -> list[Any]:
    if (fact := form.facts.decide(value >= 0)) is sp.false:
        raise InvalidParameterError(f"{what} cannot be negative, but is {value}.")
    return [fact]


class Symbolic(Summaries, Measure):
    _is_symbolic = True
    batch_shape = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return object.__new__(cls)

    @property
    def pieces(self) -> Any:  # type: ignore[override]
        raise SymbolsFound

    @property
    def _layout(self) -> Any:
        raise SymbolsFound

    @property
    def event_shape(self) -> Any:  # type: ignore[override]
        parts = () if self._has_names else self._form.parts
        return np.shape(thawed(parts[0].outputs[POINT])) if parts else ()

    @property
    def names(self) -> tuple[str, ...]:
        if not self._has_names:
            raise AttributeError("Only a Joint has names.")
        return self._form.names

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (type(self).__bases__, self.__dict__)

    def _then(self, form: Form, call: str, operation: str = "", *details: Any) -> Any:
        result = wrapped(form, f"{self._operand}{call}")
        return noted(result, operation, [self], *details) if operation else result

    def _as_source(self) -> Any:
        # A posterior holds its model, which is a user's function.
        return wrapped(self._form, self._text) if "_latest" in self.__dict__ else self

    def _spelt(self, f: Any) -> str:
        if not callable(f):
            return repr(f)
        names = (
            UserFunction(f).names_among(list(self.names)) if self._has_names else [UserFunction(f).argument]
        )
        try:
            symbols = [sp.Symbol(name) for name in names]
            result = called(
                f, Part(outputs=dict(zip(names if self._has_names else [POINT], symbols, strict=True)))
            )
        except Exception:  # A function of labels or vectors may fail on a plain symbol in any way.
            result = "..."
        return f"lambda {', '.join(names)}: {result}"

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Measure):
            return Measure.__add__(self, other)
        if (
            set(self._form.names) != set((form := form_of(other)).names)
            or self.event_shape != other.event_shape
        ):
            raise TypeError("These measures live on different spaces.")
        return wrapped(self._form + form, f"{self!r} + {other!r}")

    def __radd__(self, other: Any) -> Any:
        return symbolic(other) + self if isinstance(other, Measure) else Measure.__radd__(self, other)

    def __mul__(self, factor: Any) -> Any:
        if isinstance(factor, Measure):
            return Measure.__mul__(self, factor)
        factor = scalar(factor)
        form = self._form.times(factor, at_least_zero(factor, "A measure's weight", self._form))
        return wrapped(form, f"{f'({factor})' if factor.is_Add else factor} * {self._operand}")

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Any:
        return self * (1 / scalar(divisor))

    def _tilted_by(self, f: Any, finish: Callable[[Any], Any], method: str) -> Any:
        parts, facts = [], self._form.facts
        for part in self._form.parts:
            relations.require_real(value := number(called(f, part)), part, facts)
            if relations.is_ever_negative(factor := finish(value), part, facts):
                raise InvalidParameterError(
                    "A density cannot be negative where there is mass. Restrict first."
                )
            parts.append(part.times(factor))
        text = self._spelt(f)
        return self._then(self._form.of(parts, is_probability=False), f".{method}({text})", method, text)

    def with_density(self, f: Any) -> Any:
        return self._tilted_by(f, lambda value: value, "with_density")

    def with_log_density(self, f: Any) -> Any:
        return self._tilted_by(f, exp_of, "with_log_density")

    def restrict(self, S: Any) -> Any:
        return self._then(self._cut(S), f".restrict({(text := self._spelt(S))})", "restrict", text)

    def normalize(self) -> Any:
        return self._then(
            normalized(self._form, "The mass is 0, so it cannot be scaled to 1."), ".normalize()", "normalize"
        )

    def given(self, S: Any = None, /, **values: Any) -> Any:
        if_zero = "The event has mass 0, so conditioning on it is not defined. Name the observed quantity."
        form = (
            self._form
            if S is None and values
            else normalized(self._form if S is None else self._cut(S), if_zero)
        )
        if unknown := [name for name in values if name not in form.names]:
            raise TypeError(f"This measure has no name {unknown[0]!r}.")
        form = conditioning.given(form, read(values)) if values else form
        spelt = [self._spelt(S)] * (S is not None) + [
            f"{name}={show(value)}" for name, value in values.items()
        ]
        return self._then(form, f".given({', '.join(spelt)})", "given", ", ".join(spelt))

    def _image(self, function: Callable[[Part], Any], call: str) -> Any:
        def outputs(part: Part) -> dict[Any, Any]:
            value = function(part)
            return (
                {k: point(x) for k, x in value.items()} if isinstance(value, dict) else {POINT: point(value)}
            )

        names = outputs(self._form.parts[0]) if self._form.parts else [POINT]
        image = self._form.with_outputs(outputs, names)
        for part in image.parts:
            for value in part.outputs.values():
                relations.require_real(value, part, image.facts)
        return self._then(image, call, "map")

    def map(self, f: Any) -> Any:
        return self._image(functools.partial(called, f), f".map({self._spelt(f)})")

    def _entrywise(self, function: Callable[..., Any], call: str, *arguments: Any) -> Any:
        if self._has_names:
            raise TypeError("This needs a measure on numbers or arrays. Apply it to a member of the Joint.")
        values = [thawed(read(each) if self.event_shape else scalar(each)) for each in arguments]
        return self._image(lambda part: frozen(each_of(function, thawed(part.outputs[POINT]), *values)), call)

    def shift(self, c: Any) -> Any:
        return self._entrywise(sp.Add, f".shift({show(c)})", c)

    def scale(self, c: Any) -> Any:
        return self._entrywise(sp.Mul, f".scale({show(c)})", c)

    def censor(self, lower: Any = None, upper: Any = None) -> Any:
        def clipped(x: Any, lo: Any, hi: Any) -> Any:
            return sp.Piecewise(
                (lo, lo is not -sp.oo and x <= lo), (hi, hi is not sp.oo and x >= hi), (x, True)
            )

        ends = -np.inf if lower is None else lower, np.inf if upper is None else upper
        own = self
        if not (self.event_shape or lower is None or upper is None):
            facts = at_least_zero(scalar(upper) - scalar(lower), "censor's upper - lower", self._form)
            own = wrapped(self._form.of(self._form.parts, facts), self._text)
        spelt = ", ".join(f"{k}={show(x)}" for k, x in (("lower", lower), ("upper", upper)) if x is not None)
        return own._entrywise(clipped, f".censor({spelt})", *ends)

    def iid(self, n: Any) -> Any:
        if isinstance(n, sp.Expr) and not n.is_number:
            raise UnsupportedError(
                "A vector's length must be a number. For n rows, pass a count or a NormalSummary."
            )
        return self._then(combined([self._form] * read_size([n])[0], list), f".iid({n})")

    def product(self) -> Any:
        return self

    def __getitem__(self, key: Any) -> Any:
        if not self._has_names:
            if not self.event_shape:
                raise TypeError("Only the law of a vector or a Joint can be indexed.")
            return self._marginal(
                lambda part: {POINT: frozen(thawed(part.outputs[POINT])[key])}, [POINT], key
            )
        names = [key] if isinstance(key, str) else list(key)
        if unknown := [name for name in names if name not in self.names]:
            raise KeyError(f"This Joint has no name {unknown[0]!r}. Its names are {', '.join(self.names)}.")
        keys = [POINT] if isinstance(key, str) else names
        return self._marginal(
            lambda part: {k: part.outputs[n] for k, n in zip(keys, names, strict=True)}, keys, key
        )

    def _marginal(self, outputs: Callable[[Part], Any], names: list[Any], key: Any) -> Any:
        form = self._form.with_outputs(outputs, names)
        parts = []
        for part in form.parts:
            kept = [v for value in part.outputs.values() for v in part.own(value)]
            if any(v not in kept for v in part.variables):
                reduced = integrated(part, form.facts, kept)
                is_closed = all(
                    each.density.atoms(sp.Integral, sp.Sum) <= part.density.atoms(sp.Integral, sp.Sum)
                    for each in reduced
                )
                parts += reduced if is_closed else [part]
            else:
                parts.append(part)
        result = self._then(form.of(parts), f"[{key!r}]", "image", form)
        result.__dict__["_unreduced"] = form
        return result

    def __iter__(self) -> Any:
        return iter(self.names) if self._has_names else Measure.__iter__(self)

    def _of_kind(self, is_atomic: bool, call: str) -> Any:
        parts = [p for p in self._form.parts if is_atomic != any(p.is_spread(x) for x in p.outputs.values())]
        return self._then(self._form.of(parts, is_probability=False), call)

    @property
    def atoms(self) -> Any:
        return self._of_kind(True, ".atoms")

    @property
    def continuous(self) -> Any:
        return self._of_kind(False, ".continuous")

    @property
    def base(self) -> Any:
        return base_on(*carriers(self._form))

    def decompose(self, other: Any) -> Any:
        base = form_of(other)
        sides = [
            self._form.of(each, base.facts, is_probability=False)
            for each in relations.decomposed(self._form, base)
        ]
        return tuple(self._then(side, f".decompose({other!r})[{i}]") for i, side in enumerate(sides))

    @property
    def params(self) -> Mapping[str, Any]:
        if self._form.law is None:
            raise AttributeError("Only a family has params. See closed_form.")
        values = self._form.law.arguments | self.__dict__.get("_arguments", {})
        return MappingProxyType({name: self._delivered_form(value) for name, value in values.items()})

    @property
    def closed_form(self) -> Any:
        form = self._form
        if form.law is not None:
            return self
        if not self._has_unit_mass:
            return None
        if self._has_names:
            members = {name: self[name].closed_form for name in self.names}
            if any(each is None for each in members.values()):
                return None
            product = independent({name: each._form for name, each in members.items()})
            text = ", ".join(f"{name}={each!r}" for name, each in members.items())
            return wrapped(product, f"Joint({text})") if are_equal(product, form) else None
        place, *others = {each.outputs[POINT] for each in form.parts}
        if not (others or form.parts[0].own(place)):
            return wrapped(
                Form((Part(outputs={POINT: place}),), form.facts, is_probability=True), f"Dirac({place})"
            )
        law = law_of(form)
        return law and of_law(law, form_of_law(law, form.facts))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Measure):
            return NotImplemented
        try:
            return self is other or are_equal(self._form, form_of(other))
        except UnsupportedError:
            return False

    def __hash__(self) -> int:
        return hash(((), self.event_shape))


@functools.lru_cache(maxsize=1024)
def _class_for(*bases: Any) -> type:
    """So that a symbolic `Gamma` is a `Gamma`."""
    return type(bases[-1].__name__, bases, {"__module__": __name__, "__hash__": Symbolic.__hash__})


def _restored(bases: tuple[type, ...], fields: dict[str, Any]) -> Any:
    result: Any = object.__new__(_class_for(*bases))
    result.__dict__.update(fields)
    return result


def become(measure: Any, form: Form, text: str, **fields: Any) -> None:
    """For a constructor that has met a symbol."""
    measure.__dict__.clear()
    object.__setattr__(measure, "__class__", _class_for(Symbolic, measure.__class__))
    measure.__dict__.update(fields, _form=form, _text=text)


def wrapped(form: Form, text: str) -> Any:
    return _restored((Symbolic, Measure if form.names == (POINT,) else Joint), {"_form": form, "_text": text})


def symbolic(measure: Any) -> Any:
    return measure if getattr(measure, "_is_symbolic", False) else wrapped(form_of(measure), repr(measure))


def family_text(family: Any, arguments: Mapping[str, Any]) -> str:
    by_name = (*family.keywords, *family.replacements)
    shown = {name: entries(x) if np.ndim(thawed(x)) == 1 else frozen(x) for name, x in arguments.items()}
    return f"{family.__name__}({', '.join(f'{k}={x}' if k in by_name else str(x) for k, x in shown.items())})"


def of_law(law: Law, form: Form) -> Any:
    arguments = {
        k: each_of(lambda x: tidy(x, form.facts), x)
        for k, x in law.arguments.items()
        if k not in law.family.replacements
    }
    return _restored((Symbolic, law.family), {"_form": form, "_text": family_text(law.family, arguments)})
