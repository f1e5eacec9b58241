"""SciPy's distributions as measures."""

from typing import Any

import numpy as np
from scipy import stats

from measurekit.algebra.sums import convolve
from measurekit.errors import InvalidParameterError, UnsupportedError, UntraceableError
from measurekit.expr import Value, as_value, is_traced, show
from measurekit.families.continuous import Uniform
from measurekit.families.discrete import Bernoulli
from measurekit.families.domains import REAL, Domain
from measurekit.interop import equivalents, wrapped
from measurekit.measures.arguments import broadcast, quiet
from measurekit.measures.bases import Discrete
from measurekit.measures.measure import Measure
from measurekit.measures.sums import Mixture
from measurekit.pieces.run import Run
from measurekit.pieces.stretch import Stretch

_SCALE = Domain("a finite positive number", lo=0.0, lo_open=True)


@quiet
def from_scipy(d: Any) -> Measure:
    """The law of a frozen SciPy distribution, or of one of SciPy's random variables.

    It is a family where one is equal. Otherwise SciPy's own formulas are wrapped, and cannot be traced.

    >>> from scipy import stats
    >>> mk.from_scipy(stats.gamma(2, scale=3))
    Gamma(2, scale=3)
    """
    generators = stats.rv_continuous, stats.rv_discrete
    if isinstance(d, generators):
        if d.numargs:
            raise TypeError(f"d must be frozen: give {d.name} its parameters, as in {d.name}({d.shapes}).")
        d = d()
    if isinstance(getattr(d, "dist", None), generators):
        return _of_frozen(d)
    kinds = [each.__name__ for each in type(d).__mro__ if each.__module__.startswith("scipy.stats")]
    if isinstance(d, stats.Mixture):
        return Mixture([from_scipy(each) for each in d.components], d.weights)
    if "ContinuousDistribution" in kinds or "DiscreteDistribution" in kinds:
        return _of_random_variable(d, "DiscreteDistribution" in kinds)
    if kinds and kinds[0] in equivalents.MULTIVARIATE:
        return equivalents.MULTIVARIATE[kinds[0]](d)
    if "multi_rv_frozen" in kinds:
        known = ", ".join(each.removesuffix("_frozen") for each in equivalents.MULTIVARIATE)
        raise UnsupportedError(
            f"Of SciPy's multivariate laws, only {known} convert. Write this one as a subclass of Family."
        )
    raise TypeError(
        f"d must be a frozen SciPy distribution, such as stats.norm(0, 1), or a random variable, such as "
        f"stats.Normal(); not {d!r:.80}."
    )


def _of_frozen(frozen: Any) -> Measure:
    generator, name = frozen.dist, frozen.dist.name
    given, loc, scale = equivalents.arguments_of(frozen)
    shapes = [as_value(value, f"{name}'s {each}") for each, value in given.items()]
    loc, scale = REAL.read(loc, "loc", name), _SCALE.read(scale, "scale", name)
    # A user's subclass may have taken a known name.
    key = name if type(generator) is type(getattr(stats, name, None)) else None
    if key == "t" and not is_traced(shapes[0]) and np.isinf(shapes[0]).any():
        key, shapes = ("norm", []) if isinstance(shapes[0], float) and shapes[0] > 0 else (None, shapes)
    if key != "poisson_binom":
        broadcast(*map(np.shape, (*shapes, loc, scale)), what=f"{name}'s parameters")
    if key in equivalents.WITH_LOC_AND_SCALE:
        return equivalents.WITH_LOC_AND_SCALE[key](*shapes, loc, scale)
    if key in equivalents.WITH_SCALE:
        return _moved(equivalents.WITH_SCALE[key](*shapes, scale), loc, 1.0)
    if key in equivalents.STANDARD:
        return _moved(equivalents.STANDARD[key](*shapes), loc, scale)
    return _moved(_standard(generator, key, shapes), loc, scale)


def _standard(generator: Any, key: str | None, shapes: list[Value]) -> Measure:
    if isinstance(generator, stats.rv_discrete) and hasattr(generator, "xk"):
        return Discrete(generator.xk, generator.pk / np.sum(generator.pk))
    if isinstance(generator, stats.rv_histogram):
        edges = np.asarray(generator._histogram[1], dtype=float)
        masses = generator.pdf(edges[:-1]) * np.diff(edges)
        bins = np.flatnonzero(masses)
        return Mixture([Uniform(edges[i], edges[i + 1]) for i in bins], masses[bins])
    if key == "poisson_binom":
        return convolve(*[Bernoulli(shapes[0][..., i]) for i in range(np.shape(shapes[0])[-1])])
    if key == "vonmises":
        raise UnsupportedError(
            "vonmises repeats its density along the whole line, so it has no finite mass there. Use "
            "vonmises_line, which is one turn of it."
        )
    if is_traced(*shapes):
        raise UntraceableError(
            f"SciPy's {generator.name} cannot be traced, so its shapes cannot be parameters of a model. Give "
            "them a short finite prior, or write the law as a subclass of Family. Its loc and scale may vary."
        )
    text = f"{generator.name}({', '.join(map(show, shapes))})"
    law, is_discrete = wrapped.of_generator(generator), isinstance(generator, stats.rv_discrete)
    return _wrapping(law, tuple(shapes), generator.support(*shapes), is_discrete, text)


def _of_random_variable(variable: Any, is_discrete: bool) -> Measure:
    name = type(variable).__name__
    if name in equivalents.RANDOM_VARIABLES and type(variable).__module__.startswith("scipy.stats"):
        return equivalents.RANDOM_VARIABLES[name](variable)
    law, parameters = wrapped.of_random_variable(variable, is_discrete)
    return _wrapping(law, parameters, variable.support(), is_discrete, str(variable))


def _wrapping(law: Any, parameters: tuple[Value, ...], ends: Any, is_discrete: bool, text: str) -> Measure:
    lo, hi = (as_value(end, "support") for end in ends)
    if np.any(np.isnan(lo) | np.isnan(hi)):
        raise InvalidParameterError(f"SciPy does not allow the parameters of {text}. See its documentation.")
    return Measure([(Run if is_discrete else Stretch).of(law, parameters, lo, hi)], f"from_scipy({text})")


def _moved(law: Measure, loc: Value, scale: Value) -> Measure:
    law = law if isinstance(scale, float) and scale == 1 else law.scale(scale)
    return law if isinstance(loc, float) and loc == 0 else law.shift(loc)
