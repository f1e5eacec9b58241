"""Measures as SciPy's frozen distributions."""

from typing import Any

import numpy as np
from scipy import stats

from measurekit.charts import order
from measurekit.errors import UndefinedError, UnsupportedError
from measurekit.families.family import Family
from measurekit.interop.equivalents import IN_SCIPY, arguments_of
from measurekit.measures.arguments import quiet
from measurekit.measures.measure import Measure
from measurekit.measures.naming import own_family
from measurekit.pieces.atoms import Atoms, consolidated
from measurekit.pieces.line import Line
from measurekit.pieces.run import Run
from measurekit.sets import Integers
from measurekit.sets.lattice import Lattice


@quiet
def to_scipy(m: Measure) -> Any:
    """A frozen distribution: SciPy's own where one is equal, and otherwise one that asks `m`.

    A measure with both atoms and a density is refused, since SciPy has no such kind.

    >>> float(mk.to_scipy(mk.Gamma(2, rate=4)).mean())
    0.5
    """
    if not isinstance(m, Measure):
        raise TypeError(f"m must be a measure, not {m!r:.80}.")
    if m._is_symbolic or m._has_names or m._labels or m._is_traced:
        raise UnsupportedError(
            "SciPy's distributions are laws of numbers with known parameters. Take a marginal of a Joint, "
            "map labels to numbers, and give symbols their values."
        )
    pieces = consolidated(m._law) if m.batch_shape else order.live(m._law)
    line = pieces[0] if len(pieces) == 1 and isinstance(pieces[0], Line) else None
    named = m.closed_form if isinstance(m, Family) or not m.batch_shape else line and own_family(line)
    # SciPy takes no zero spread, and no batch of vectors.
    is_plain = not any(isinstance(each, Atoms) for each in pieces) and not (m.batch_shape and m.event_shape)
    is_known = type(named) in IN_SCIPY and is_plain
    if isinstance(named, Family) and is_known and named.batch_shape == m.batch_shape:
        return IN_SCIPY[type(named)](named.params)
    if line is not None and (moved := _moved_family(line, m.batch_shape)) is not None:
        return moved
    if m.batch_shape or m.event_shape:
        raise UnsupportedError(
            "A batch or vector converts only if it is a family that SciPy has too, within the reach of its "
            "loc and scale. Index it, as in m[0]."
        )
    atoms, densities = order.split_atoms(pieces)
    if atoms and densities:
        raise UnsupportedError(
            "This measure has both atoms and a density, and a SciPy distribution has only one or the other. "
            "Convert m.atoms.normalize() and m.continuous.normalize(), whose weights are m.atoms.mass() and "
            "m.continuous.mass(); or pass m.cdf or m.sample where a function will do."
        )
    lo, hi = m.quantile(0), m.quantile(1)
    if densities:
        return _Continuous(m, a=lo, b=hi, name="measure")()
    if m._delivered(np.zeros(1)).dtype.kind == "i" or m.mass(~Integers) == 0:
        return _Discrete(m, a=lo, b=hi, name="measure")()
    if not np.isfinite(hi - lo):
        raise UnsupportedError(
            "SciPy takes infinitely many atoms only on whole numbers. Shift and scale the measure onto them."
        )
    return stats.rv_discrete(values=(m.points, m.masses))()


def _moved_family(piece: Line, batch_shape: tuple[int, ...]) -> Any:
    """SciPy's own law with a loc and a scale, or None. It mirrors no law, and only shifts a count."""
    frame = piece.frame
    if piece.law not in IN_SCIPY or not isinstance(frame, Lattice) or not np.all(frame.rises):
        return None
    if not isinstance(family := own_family(piece, in_place=False), Family):
        return None
    frozen = IN_SCIPY[type(family)](family.params)
    shapes, loc, scale = arguments_of(frozen)
    loc = np.broadcast_to(frame.place(loc), batch_shape)[()]
    if not isinstance(piece, Run):
        return frozen.dist(**shapes, loc=loc, scale=frame.step * scale)
    # SciPy's draws of a count are integers, whatever its loc.
    return frozen.dist(**shapes, loc=loc) if np.all((frame.step == 1) & (loc % 1 == 0)) else None


class _Asking:
    """The hooks that both of SciPy's kinds have, answered by a measure."""

    def __init__(self, measure: Measure, **options: Any) -> None:
        self.measure = measure
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, Any]:
        """Freezing builds a copy from these."""
        return super()._updated_ctor_param() | {"measure": self.measure}  # type: ignore[misc]

    def _cdf(self, x: Any) -> Any:
        return self.measure.cdf(x)

    def _sf(self, x: Any) -> Any:
        return self.measure.sf(x)

    def _logcdf(self, x: Any) -> Any:
        return self.measure.logcdf(x)

    def _logsf(self, x: Any) -> Any:
        return self.measure.logsf(x)

    def _ppf(self, p: Any) -> Any:
        return self.measure.quantile(p)

    def _isf(self, p: Any) -> Any:
        return self.measure.isf(p)

    def _entropy(self) -> Any:
        return self.measure.entropy()

    def _munp(self, n: Any) -> Any:
        try:
            return self.measure.moment(n)
        except UndefinedError:
            return np.nan

    def _stats(self, moments: str = "mv") -> tuple[Any, ...]:
        """Central moments, which raw ones would lose far from 0. NaN is SciPy's mark for none."""
        found = dict.fromkeys("mvsk", np.nan)
        try:
            found["m"] = mean = self.measure.mean()
            found["v"] = variance = self.measure.var() if moments != "m" else np.nan
            for key, power, normal in (("s", 3, 0), ("k", 4, 3)):
                if key in moments and 0 < variance < np.inf:
                    found[key] = self.measure.shift(-mean).moment(power) / variance ** (power / 2) - normal
        except UndefinedError:
            pass
        return tuple(found.values())

    def _rvs(self, size: Any = None, random_state: Any = None) -> Any:
        if isinstance(random_state, np.random.RandomState):
            random_state = np.random.default_rng(random_state.randint(2**31, size=4))
        return np.asarray(self.measure.sample(size, random_state))


class _Continuous(_Asking, stats.rv_continuous):
    def _pdf(self, x: Any) -> Any:
        return self.measure.pdf(x)

    def _logpdf(self, x: Any) -> Any:
        return self.measure.logpdf(x)


class _Discrete(_Asking, stats.rv_discrete):
    def __new__(cls, *args: Any, **options: Any) -> "_Discrete":
        return object.__new__(cls)

    def _pmf(self, k: Any) -> Any:
        return self.measure.pdf(k)

    def _logpmf(self, k: Any) -> Any:
        return self.measure.logpdf(k)
