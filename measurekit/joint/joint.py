"""`Joint`: a measure whose points are named values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, SupportsFloat, TypeVar, overload

import numpy as np

from measurekit._threads import cached_property
from measurekit.charts.chart import Chart
from measurekit.charts.charted import POINT, Charted
from measurekit.charts.evaluation import is_label
from measurekit.charts.marginals import EXACT_IMAGES
from measurekit.charts.projection import law_of
from measurekit.charts.variable_laws import parts_with
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.expr import (
    Expr,
    as_value,
    is_traced,
    shape_of,
    show,
    substitute,
)
from measurekit.joint.building import joint_charts, shapes_of
from measurekit.joint.disintegration import given_values, read_observed
from measurekit.joint.functions import text_of, traced
from measurekit.joint.normals import are_independent_normals, normal_image
from measurekit.measures.arguments import answer, broadcast, defined, quiet, read_rng, read_size
from measurekit.measures.chart_maps import JOINT_CONSTRUCTORS
from measurekit.measures.core import Event, LocalDensity, MeasureCore
from measurekit.measures.labelling import labelled
from measurekit.measures.measure import Measure
from measurekit.measures.origins import noted
from measurekit.measures.probability import Seed
from measurekit.measures.sums import Sum
from measurekit.numerics.special.elementwise import any_true
from measurekit.pieces import modes, moments, sampling
from measurekit.pieces.piece import Piece, Pieces, Shape
from measurekit.pieces.user_function import UserFunction, log_of_indicator
from measurekit.sets.point_lists import as_labels

_MOST_NOTED = 64

# With plain types in their place, mypy would give up on a lambda that matches both forms of `map`.
_Unnamed = TypeVar("_Unnamed", bound=SupportsFloat | Sequence[Any])
_Named = TypeVar("_Named", bound=Mapping[str, Any])


class Layout(NamedTuple):
    """The shape of each name, and the names that are functions of others."""

    shapes: dict[str, Shape]
    derived: frozenset[str]


class Joint(Measure):
    """Several variables, given in order as measures or as functions of earlier names.

    A function that returns a measure is a conditional law, and one that returns a value is a derived
    quantity. Functions passed to the methods take the names that they need.

    >>> j = mk.Joint(p=mk.Beta(2, 3), heads=lambda p: mk.Binomial(10, p))
    >>> j.given(heads=7)["p"].closed_form
    Beta(9, 6)
    """

    _has_names = True
    _layout: Layout

    if TYPE_CHECKING:  # these are inherited, and keep the names

        def __add__(self, other: Measure) -> Joint: ...
        def __radd__(self, other: Any) -> Joint: ...
        def __mul__(self, factor: Any) -> Joint: ...
        def __rmul__(self, factor: Any) -> Joint: ...
        def __truediv__(self, divisor: Any) -> Joint: ...
        def with_density(self, f: Callable[..., Any]) -> Joint: ...
        def with_log_density(self, f: Callable[..., Any]) -> Joint: ...
        def restrict(self, S: Event) -> Joint: ...
        def normalize(self) -> Joint: ...
        def decompose(self, other: Measure) -> tuple[Joint, Joint]: ...
        @property
        def atoms(self) -> Joint: ...
        @property
        def continuous(self) -> Joint: ...

    @quiet
    def __init__(self, /, **members: Measure | Callable[..., Any]) -> None:
        if not members:
            raise TypeError("A Joint needs at least one name, as in Joint(x=Normal(0, 1)).")
        charts, derived = joint_charts(members)
        shapes = shapes_of(charts, list(members))
        texts = [
            f"{name}={m!r}" if isinstance(m, Measure) else f"{name}={text_of(m, shapes)}"
            for name, m in members.items()
        ]
        self._fill(as_pieces(charts), f"Joint({', '.join(texts)})", Layout(shapes, derived))

    def _fill(self, pieces: Pieces, text: str, layout: Layout) -> None:
        Measure.__init__(self, pieces, text)
        self.__dict__["_layout"] = layout

    def _like(self, pieces: Pieces, text: str, batch_shape: Shape = ()) -> Joint:
        if batch_shape:
            raise TypeError("A Joint cannot be a batch. Put the arrays into its members.")
        return _joint(pieces, text, self._layout)

    def _plus(self, other: Measure) -> Measure:
        return JointSum(self, other)

    @property
    def _shapes(self) -> dict[str, Shape]:
        return self._layout.shapes

    @property
    def names(self) -> tuple[str, ...]:
        """The variables' names, in order."""
        return tuple(self._shapes)

    @property
    def _space(self) -> str:
        return "the names " + ", ".join(
            f"{name}{list(shape) or ''}" for name, shape in sorted(self._shapes.items())
        )

    @property
    def _charted(self) -> list[Charted]:
        return [piece for piece in self.pieces if isinstance(piece, Charted)]

    def _function_text(self, function: UserFunction) -> str:
        return text_of(function.function, self._shapes)

    def _check_names(self, names: Any, complete: bool = False) -> None:
        unknown = [name for name in names if not isinstance(name, str) or name not in self._shapes]
        if unknown or complete and len(names) < len(self._shapes):
            wrong = f"has no name {unknown[0]!r}" if unknown else "needs a value for every name"
            advice = "" if unknown else " For some of them, take the marginal first."
            raise (KeyError if unknown and not complete else TypeError)(
                f"This Joint {wrong}. Its names are {', '.join(self.names)}.{advice}"
            )

    def _read_point(self, x: Any, names: dict[str, Any]) -> tuple[Any, Shape, Any]:
        if not isinstance(x, Mapping):
            self._require_order()
        given = x
        self._check_names(given, complete=True)
        point, shapes, missing = {}, [], False
        outputs = [each.chart.outputs for each in self._charted]
        for name, shape in self._shapes.items():
            labels = [each[name] for each in outputs if is_label(each[name])]
            point[name] = value = as_labels(given[name], labels) if labels else as_value(given[name], name)
            own = shape_of(value)
            shapes.append(own[: len(own) - len(shape)])
            if shapes[-1] + shape != own:
                raise TypeError(f"{name} must end with the shape {shape}, but has the shape {own}.")
            if not labels and not is_traced(value) and any_true(value != value):
                missing = missing | np.isnan(value).any(axis=tuple(range(-len(shape), 0)))
        return point, broadcast(*shapes, what="the values"), missing

    def _require_order(self) -> NoReturn:
        raise UnsupportedError(
            f"A Joint has no cdf or quantiles. Take a marginal, as in j[{self.names[0]!r}], or use prob."
        )

    def _about(self, point: Any, names: dict[str, Any]) -> tuple[Joint, dict[str, Any]]:
        """The whole point, and the Joint without those of its derived quantities that it leaves out."""
        if point is not None and not isinstance(point, Mapping):
            spelling = ", ".join(f"{name}=..." for name in self.names)
            raise TypeError(f"A Joint takes its point by name: {spelling}.")
        given = {**(point or {}), **names}
        kept = [name for name in self.names if name in given or name not in self._layout.derived]
        return self[kept] if 0 < len(kept) < len(self.names) else self, given

    def logpdf(self, point: Any = None, /, wrt: Measure | None = None, **names: Any) -> Any:
        """The log-density at a point given by name, or as a dict. Derived quantities may be left out."""
        joint, given = self._about(point, names)
        return MeasureCore.logpdf(joint, given, wrt)

    def pdf(self, point: Any = None, /, wrt: Measure | None = None, **names: Any) -> Any:
        """The density at a point given by name, or as a dict."""
        joint, given = self._about(point, names)
        return MeasureCore.pdf(joint, given, wrt)

    def local_density(self, point: Any = None, /, **names: Any) -> LocalDensity:
        return Measure.local_density(*self._about(point, names))

    def _restricted(self, event: Event) -> list[Piece]:
        if not callable(event):
            raise TypeError("A Joint's events are predicates of its names, such as lambda x, y: x < y.")
        return [part for piece in self.pieces for part in piece.tilted(UserFunction(event, log_of_indicator))]

    @cached_property
    def _marginals(self) -> dict[str, Measure]:
        return {}

    @overload
    def __getitem__(self, key: str) -> Measure: ...
    @overload
    def __getitem__(self, key: tuple[str, ...] | list[str]) -> Joint: ...
    @quiet
    def __getitem__(self, key: str | tuple[str, ...] | list[str]) -> Measure:
        """The marginal of one name, or the `Joint` of several."""
        names = list(key) if isinstance(key, tuple | list) else [key]
        if not names:
            raise TypeError(f"A marginal needs at least one of the names {', '.join(self.names)}.")
        self._check_names(names)
        text = f"{self._operand}[{', '.join(map(repr, names))}]"
        if not isinstance(key, str):
            charts = [
                (each.weight, each.chart.with_outputs({n: each.chart.outputs[n] for n in names}))
                for each in self._charted
            ]
            layout = Layout({name: self._shapes[name] for name in names}, frozenset())
            joint = _joint([Charted(*each, True) for each in charts], text, layout)
            return noted(joint, "image", [repr(self)], None, ", ".join(names))
        if key not in self._marginals:
            marginal = Measure(marginal_pieces(self._charted, key), text, (), self._shapes[key])
            values = [each.chart.outputs[key] for each in self._charted]
            self._marginals[key] = self._as_image(marginal, values)
        return self._marginals[key]

    @overload
    def map(self, f: Callable[..., _Unnamed]) -> Measure: ...
    @overload
    def map(self, f: Callable[..., _Named]) -> Joint: ...
    @quiet
    def map(self, f: Callable[..., Any]) -> Measure:
        """The law of a function of some names. One that returns a dict gives a `Joint`."""
        image = super().map(f)
        if image._has_names or len(self._charted) > _MOST_NOTED:
            return image
        variables, body = traced(f, self._shapes)
        places = [{v: each.chart.outputs[v.name] for v in variables} for each in self._charted]
        if not isinstance(body, Expr) or any(is_label(x) for each in places for x in each.values()):
            return image
        return self._as_image(image, [substitute(body, each) for each in places])

    def _as_image(self, image: Measure, values: list[Any]) -> Measure:
        """It remembers the charts, each with its value as the one output."""
        pairs = zip(self._charted, values, strict=True)
        pieces = [Charted(each.weight, each.chart.with_outputs({POINT: value})) for each, value in pairs]
        return noted(image, "image", [repr(self)], pieces)

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        return iter(self.names)

    @quiet
    def given(self, S: Event | None = None, /, **values: Any) -> Joint:
        """Conditional on an event of positive mass, or on observed values of some names."""
        joint: Any = self if S is None else super().given(S)
        return joint._observing(values) if values else joint.normalize() if S is None else joint

    def _observing(self, values: dict[str, Any]) -> Measure:
        self._check_names(values)
        observed = {name: read_observed(name, value, self._shapes[name]) for name, value in values.items()}
        charts = given_values([each.chart.weighted(each.weight) for each in self._charted], observed)
        text = ", ".join(f"{name}={show(value)}" for name, value in observed.items())
        if not charts:
            raise UndefinedError(f"The measure has no mass or density at {text}. Give values in its support.")
        charts = [each.with_outputs({name: each.outputs[name] for name in self.names}) for each in charts]
        given = self._like(as_pieces(charts), "")._normalized(f"{self._operand}.given({text})", "")
        return noted(given, "given", [self], text)

    @labelled
    def _by_name(self, query: str) -> dict[str, Any]:
        self._law  # noqa: B018
        return {name: getattr(self[name], query)() for name in self.names}

    def mean(self) -> dict[str, Any]:
        """The mean of each name."""
        return self._by_name("mean")

    def var(self) -> dict[str, Any]:
        """The variance of each name."""
        return self._by_name("var")

    def moment(self, k: Any) -> dict[str, Any]:
        """The raw moment of each name."""
        self._law  # noqa: B018
        return {name: self[name].moment(k) for name in self.names}

    def std(self) -> dict[str, Any]:
        """The standard deviation of each name."""
        return self._by_name("std")

    @quiet
    @labelled
    def cov(self) -> np.ndarray:
        """The covariance matrix of all entries, in the order of the names."""
        return defined(moments.covariance(self._law), "The covariance")

    @quiet
    def mode(self) -> dict[str, Any]:
        """The highest point of the part of lowest dimension."""
        self._law  # noqa: B018
        law = [part for piece in self._charted for part in piece.lowest()]
        lowest = min(piece.dimension or 0 for piece in law)
        peaks = [modes.mode([piece]) for piece in law if (piece.dimension or 0) == lowest]
        best = max(peaks, key=self.logpdf) if len(peaks) > 1 else peaks[0]
        return {name: answer(best[name]) for name in self.names}

    @quiet
    def sample(self, size: int | tuple[int, ...] | None = None, rng: Seed = None) -> dict[str, Any]:
        """Independent draws: a dict with an array for each name."""
        draws = sampling.draw(self._law, read_rng(rng), read_size(size))
        for name in self.names:
            if (own := np.asarray(draws[name])).dtype.kind == "f" and np.isnan(own).any():
                raise UndefinedError(f"{name} is undefined (NaN) where there is mass. Restrict the measure.")
        return {name: answer(draws[name]) for name in self.names}

    @property
    @quiet
    def closed_form(self) -> Joint | None:
        """A `Joint` of named laws, where the names are independent."""
        if len(self.pieces) != 1 or not abs(self._total.value - 1) < 1e-9:
            return None
        chart = self._charted[0].chart
        owners = [set(chart.own(value)) for value in chart.outputs.values()]
        for part in parts_with(chart, list(set().union(*owners))):
            is_shared = sum(not own.isdisjoint(part.variables) for own in owners) > 1
            if is_shared and not are_independent_normals(chart):
                return None
        members = {name: law for name in self.names if (law := self[name].closed_form) is not None}
        return Joint(**members) if len(members) == len(self.names) else None

    def _same_members(self, other: Joint) -> bool:
        return all(self[name] == other[name] for name in self.names)

    def _moved(self, shift: Any, scale: Any, method: str) -> NoReturn:
        self._numeric(method)

    def _numeric(self, method: str) -> NoReturn:
        raise TypeError(f"{method} needs a measure on numbers or arrays. Apply it to a member of the Joint.")


class JointSum(Sum, Joint):
    """A sum of measures with the same names."""

    def __init__(self, *terms: Any) -> None:
        Sum.__init__(self, *terms)
        self.__dict__["_layout"] = terms[0]._layout


def as_pieces(charts: list[Chart]) -> list[Piece]:
    return [piece for chart in charts for piece in Charted.of(chart, is_named=True)]


def marginal_pieces(pieces: list[Charted], key: Any) -> list[Piece]:
    return [
        part.weighted(each.weight) for each in pieces for part in law_of(each.chart, each.chart.outputs[key])
    ]


def _joint(pieces: Pieces, text: str, layout: Layout) -> Joint:
    joint = object.__new__(Joint)
    joint._fill(pieces, text, layout)
    return joint


def _of_shapes(pieces: Pieces, text: str, shapes: dict[str, Shape]) -> Joint:
    return _joint(pieces, text, Layout(shapes, frozenset()))


JOINT_CONSTRUCTORS.append(_of_shapes)
EXACT_IMAGES.append(normal_image)
