"""The base of all named laws."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from measurekit._threads import cached_property
from measurekit.charts.vectors import Block
from measurekit.errors import NotNormalizedError, UnsupportedError
from measurekit.expr import Value, is_traced, shape_of, show
from measurekit.expr.symbols import SymbolsFound
from measurekit.families.declarations import read_domains, read_reference, settle_formulas
from measurekit.families.domains import Domain
from measurekit.families.memberwise import MemberwiseBlock
from measurekit.measures.arguments import broadcast, in_symbols, picked_shape, quiet
from measurekit.measures.measure import Measure
from measurekit.measures.shortcuts import Shortcuts
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.direct import Direct
from measurekit.pieces.law import Flat
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece, Pieces, Shape, batch_part
from measurekit.pieces.recognition import RECOGNISERS, SIMPLEX_RECOGNISERS
from measurekit.pieces.requirements import require
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.user_function import UserFunction
from measurekit.pieces.weight import ONE
from measurekit.sets import WHOLE_NUMBERS
from measurekit.sets.matching import EPSILON


def _read_only(value: Value) -> Value:
    if is_traced(value):
        return value
    return np.broadcast_to(value, np.shape(value)) if np.ndim(value) else float(value)


def agree(own: Value, other: Value) -> bool:
    """Whether two parameters are one number but for rounding, in every member of a batch."""
    if is_traced(own, other):
        return own is other
    return bool(np.all(np.abs(own - other) <= 4 * EPSILON * np.abs(own)))


class Family(Measure):
    """A named law. A subclass states three things, and every query and conjugacy follow:

    - `domains`: each argument's name, with the set that it lies in;
    - `reference`: its base measure, or a static method that gives it from the parameters;
    - `log_density(x, *parameters)`: a static method in plain NumPy.

    A static method takes the parameters in the order of `domains`, or any of them under their own names.

    Optional static methods, all with the parameters last, replace quadrature by formulas:
    `exact_logcdf(x)` with `exact_logsf(x)`, `exact_quantile(p)` with `exact_isf(p)`, `exact_mean()`,
    `exact_var()`, `exact_cov()`, `exact_moment(k)`, `exact_mode()`, `exact_entropy()`,
    `exact_sample(rng, size)` and `exact_affine(shift, scale)`. `exact_cdf(x)` and `exact_sf(x)` are quicker
    routes to the tails, for points inside the support. NaN from a moment means that it does not exist.
    `exact_shortfall(x)`, the integral of the cdf up to `x`, speeds a built-in law's sum with a uniform one.
    `exact_cut_moments(lo, hi)` gives a built-in law's mean and variance on a window, or NaN where unsure.
    The mass is checked to be 1, unless a formula for the mean or the tails is given.

    Optional class methods give a named law, or None: `exact_convolve(own, other)` for the sum of two members
    with those tuples of parameters, `exact_product(own, other, power)` for one times the other to the power
    1 or -1, and `exact_thinned(kept, lost, *parameters)` for a count whose items are kept with that chance.
    """

    domains: ClassVar[Mapping[str, Any]]
    reference: ClassVar[Any]
    log_density: ClassVar[Any]

    ranks: ClassVar[tuple[int, ...]] = ()
    """How many trailing axes each parameter has, where any has some. Taken from `domains` unless stated."""
    keywords: ClassVar[tuple[str, ...]] = ()
    """The arguments that are always spelt by name."""
    replacements: ClassVar[tuple[str, ...]] = ()
    """The arguments that may be given in place of another."""
    example: ClassVar[tuple[float, ...]] = ()
    """Ordinary parameters, which stand in for those members of a batch that are point masses."""
    to_parameters: ClassVar[Any] = staticmethod(lambda **given: tuple(given.values()))
    """Static: the parameters that the formulas take, from the arguments as they were spelt."""
    spellings: ClassVar[Any] = classmethod(lambda cls, *values: dict(zip(cls.domains, values, strict=True)))
    """The value of every argument in `domains`, from the parameters."""
    ends: ClassVar[Any] = None
    """Static: the least and greatest point of the support, where `reference` is wider."""
    point_mass: ClassVar[Any] = None
    """Static: where the law is a point mass, and that point."""
    check: ClassVar[Any] = None
    """Static: calls `require` on conditions that tie parameters together."""
    canonical: ClassVar[Any] = None
    """Static: the same law in a wider family, or None. It makes `Exponential(rate=2) == Gamma(1, rate=2)`."""

    _domains: ClassVar[dict[str, Domain]]
    _line: ClassVar[Line | None]
    _given: dict[str, Value]
    _are_numbers = False
    _answer = Shortcuts._answer  # a family has no tables to deepen
    parameters: tuple[Value, ...]

    def __init_subclass__(cls) -> None:
        if "domains" in cls.__dict__:
            cls._domains = read_domains(cls)
            if "ranks" not in cls.__dict__ and any(domain.rank for domain in cls._domains.values()):
                cls.ranks = tuple(domain.rank for domain in cls._domains.values())
        as_spelt = hasattr(cls, "domains") and cls.to_parameters is Family.to_parameters
        settle_formulas(cls, list(cls.domains) if as_spelt and cls.__init__ is Family.__init__ else None)
        cls._line = _line_of(cls)
        for name, recognisers in (("from_kernel", RECOGNISERS), ("from_exponents", SIMPLEX_RECOGNISERS)):
            if name in cls.__dict__:
                recognisers.append(getattr(cls, name))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if missing := [name for name in ("domains", "reference", "log_density") if not hasattr(self, name)]:
            raise TypeError(f"The family {type(self).__name__} must define {', '.join(missing)}.")
        given = dict(zip(self.domains, args, strict=False)) | kwargs
        if len(args) + len(kwargs) != len(self.domains) or given.keys() != self.domains.keys():
            raise TypeError(f"{type(self).__name__} takes the arguments {', '.join(self.domains)}.")
        self._bind({name: given[name] for name in self.domains})

    def _bind(self, given: dict[str, Any], unnamed: tuple[Any, ...] = (), **one_of: Any) -> None:
        """Read the arguments. Exactly one of `one_of` must be given, and by keyword."""
        owner, count = type(self).__name__, len(given)
        for name, value in one_of.items():
            if value is not None:
                given[name] = value
        if one_of and (unnamed or len(given) != count + 1):
            spellings = " or ".join(f"{name}=" for name in one_of)
            wanted = "exactly one of" if len(one_of) > 1 else f"its {next(iter(one_of))} given by name, as"
            raise TypeError(f"{owner} needs {wanted} {spellings}, since conventions differ.")
        domains, are_numbers, is_batch = self._domains, True, False
        try:
            for name, value in given.items():
                given[name] = value = domains[name].read(value, name, owner)
                if type(value) is not float:
                    are_numbers, is_batch = False, is_batch or value.ndim > domains[name].rank
        except SymbolsFound:
            in_symbols("Family._bind", self, given)
            return
        fields = self.__dict__
        fields["_given"], fields["_are_numbers"], fields["batch_shape"] = given, are_numbers, ()
        if is_batch:
            shapes = [batch_part(value, domains[name].rank) for name, value in given.items()]
            fields["batch_shape"] = broadcast(*shapes, what=f"{owner}'s parameters")
        fields["parameters"] = parameters = self.to_parameters(**given)
        if self.check is not None:
            self.check(*parameters)
        if not are_numbers and self.point_mass is not None and is_traced(*parameters):
            self.pieces  # noqa: B018  (its requirements must reach the trace that is running)

    def _direct(self) -> Direct | None:
        """Without building the pieces, which would cost more than one query."""
        line, parameters = self._line, self.parameters
        if line is None or not self._are_numbers or self.point_mass and self.point_mass(*parameters)[0]:
            return super()._direct()
        return self._direct_on(line)

    def _direct_of_batch(self) -> Direct | None:
        line, parameters = self._line, self.parameters
        if line is None or any(self.ranks) or is_traced(*parameters):
            return super()._direct_of_batch()
        has_points = self.point_mass and np.count_nonzero(self.point_mass(*parameters)[0])
        return None if has_points else self._direct_on(line)

    def _direct_on(self, line: Line) -> Direct:
        parameters = self.parameters
        lo, hi = self.ends(*parameters) if self.ends else (line.start, line.stop)
        return Direct(type(self), parameters, lo, hi, line.discrete)

    @classmethod
    def from_parameters(cls, *parameters: Value) -> Self:
        """The law with parameters that are known to be valid."""
        law = object.__new__(cls)
        ranks = cls.ranks or (0,) * len(parameters)
        shape = np.broadcast_shapes(*map(batch_part, parameters, ranks))
        are_numbers = all(isinstance(each, float) for each in parameters)
        law.__dict__.update(parameters=parameters, batch_shape=shape, _are_numbers=are_numbers)
        return law

    @property
    @quiet
    def params(self) -> Mapping[str, Any]:
        """The parameters by name, in every spelling that the family takes."""
        values = self.spellings(*self.parameters) | self.__dict__.get("_given", {})
        return MappingProxyType({name: _read_only(value) for name, value in values.items()})

    def __repr__(self) -> str:
        given = self.__dict__.get("_given") or {
            k: v for k, v in self.params.items() if k not in self.replacements
        }
        named = (*self.keywords, *self.replacements)
        arguments = [
            f"{name}={show(value)}" if name in named else show(value) for name, value in given.items()
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"

    @classmethod
    def _reference(cls, parameters: tuple[Value, ...]) -> Measure:
        is_function = callable(cls.reference) and not isinstance(cls.reference, Measure)
        return read_reference(cls, cls.reference(*parameters) if is_function else cls.reference)

    @cached_property
    def event_shape(self) -> Shape:  # type: ignore[override]
        return () if self._line else self._reference(self.parameters).event_shape

    @cached_property
    @quiet
    def pieces(self) -> tuple[Piece, ...]:  # type: ignore[override]
        parameters, pieces, weight = self.parameters, [], ONE
        is_point, point = self.point_mass(*parameters) if self.point_mass else (False, 0.0)
        if is_traced(is_point):
            if any(piece.dimension for piece in self._reference(parameters).pieces):
                message = (
                    f"{type(self).__name__} is a point mass for some parameters. "
                    "Give those a short finite prior."
                )
                require(~is_point, 0.0, message, UnsupportedError, at_edge=True)
        elif is_point is not False and np.any(is_point):
            pieces = Atoms.single(
                point if is_traced(point) else np.where(is_point, point, 0.0), ONE.where(is_point)
            )
            if np.all(is_point):
                return Measure(pieces, "", self.batch_shape).pieces
            weight = ONE.where(~is_point)
            parameters = tuple(
                np.where(is_point, safe, own) for safe, own in zip(self.example, parameters, strict=True)
            )
        pieces += [
            piece if weight is ONE else piece.weighted(weight) for piece in self.spread_pieces(*parameters)
        ]
        return Measure(pieces, "", self.batch_shape).pieces if len(pieces) > 1 else tuple(pieces)

    @classmethod
    def spread_pieces(cls, *parameters: Value) -> list[Piece]:
        """The pieces for parameters at which the law is no point mass."""
        reference = (cls._line,) if cls._line else cls._reference(parameters).pieces
        is_bare = cls._line or _is_bare(reference)
        if is_bare and isinstance(piece := reference[0], Block):
            kind = Block if hasattr(cls, "exact_sample") else MemberwiseBlock
            return [kind(ONE, cls, parameters, piece.surface)]
        if is_bare and isinstance(line := reference[0], (Stretch, Run)):
            ends = cls.ends(*parameters) if cls.ends else (line.start, line.stop)
            return [line.of(cls, parameters, *ends)]
        log_density = UserFunction(lambda x: cls.log_density(x, *parameters))
        return [part for piece in reference for part in piece.tilted(log_density)]

    @cached_property
    def _law(self) -> Pieces:
        try:
            return super()._law
        except NotNormalizedError:
            raise NotNormalizedError(
                f"The mass of {self!r} is {show(self.mass())}, not 1. Its log_density must include the "
                "normalising constant, and its reference must cover the support and no more. For a density "
                "known up to a factor, write Lebesgue(...).with_log_density(f).normalize()."
            ) from None

    @property
    def closed_form(self) -> Measure | None:
        return self

    @property
    def _normal_form(self) -> tuple[type, tuple[Value, ...]]:
        wider = self.canonical and self.canonical(*self.parameters)
        return (type(self), self.parameters) if wider is None else wider._normal_form

    def __getitem__(self, key: Any) -> Measure:
        if not self.batch_shape:
            return super().__getitem__(key)
        picked_shape(self.batch_shape, key)
        places = np.unravel_index(
            np.arange(np.prod(self.batch_shape)).reshape(self.batch_shape)[key], self.batch_shape
        )
        ranks = self.ranks or (0,) * len(self.parameters)
        own = [
            shape_of(value)[len(batch_part(value, rank)) :]
            for value, rank in zip(self.parameters, ranks, strict=True)
        ]
        picked = [
            np.broadcast_to(value, self.batch_shape + shape)[places]
            for value, shape in zip(self.parameters, own, strict=True)
        ]
        return self.from_parameters(
            *[float(each) if isinstance(each, np.floating) else each for each in picked]
        )


def _line_of(family: type[Family]) -> Line | None:
    """The one piece of a family's reference, where the family is that piece with its own formulas."""
    reference = getattr(family, "reference", None)
    has_own_pieces = any("spread_pieces" in vars(each) for each in family.__mro__ if each is not Family)
    pieces = reference.pieces if isinstance(reference, Measure) and not has_own_pieces else ()
    return pieces[0] if _is_bare(pieces) and isinstance(pieces[0], Line) else None


def _is_bare(pieces: Pieces) -> bool:
    """Whether a reference is Lebesgue or counting measure on one carrier, neither weighted nor moved."""
    if len(pieces) != 1 or getattr(pieces[0], "law", None) is not Flat or pieces[0].weight is not ONE:
        return False
    return getattr(pieces[0], "frame", WHOLE_NUMBERS) is WHOLE_NUMBERS
