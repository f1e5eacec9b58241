"""Every exported family in every spelling, with arguments drawn from its declared domains."""

import inspect
from typing import NamedTuple

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

import measurekit as mk

LENGTH = 3
"""Of each axis of a vector or matrix argument."""


class Spelling(NamedTuple):
    family: type
    names: tuple[str, ...]

    def __str__(self):
        return f"{self.family.__name__}({','.join(self.names)})"

    def domain(self, name):
        return self.family._domains[name]


def _spellings(family):
    """A replacement stands in for the last of the other arguments."""
    usual = tuple(name for name in family.domains if name not in family.replacements)
    return [Spelling(family, usual), *[Spelling(family, (*usual[:-1], name)) for name in family.replacements]]


FAMILIES = sorted(
    {each for _, each in inspect.getmembers(mk) if isinstance(each, type) and issubclass(each, mk.Family)}
    - {mk.Family},
    key=lambda family: family.__name__,
)
SPELLINGS = [spelling for family in FAMILIES for spelling in _spellings(family)]


def _numbers(domain):
    """Ordinary values inside the domain. Extreme ones are for the accuracy tests."""
    if domain.integer:
        return st.integers(int(max(domain.lo + 1, -5)), int(min(domain.hi, 12))).map(float)
    if np.isfinite(domain.hi - domain.lo):
        return st.integers(2, 18).map(lambda step: domain.lo + (domain.hi - domain.lo) * step / 20)
    if np.isfinite(domain.lo):
        return st.integers(3, 30).map(lambda step: domain.lo + step / 5)
    return st.integers(-8, 8).map(lambda step: min(step / 5, domain.hi - 0.2))


def _arrays(numbers, rank):
    size = LENGTH**rank
    return st.lists(numbers, min_size=size, max_size=size).map(
        lambda flat: np.reshape(flat, (LENGTH,) * rank)
    )


def values(domain):
    if domain.rank == 2:
        roots = _arrays(st.integers(-4, 4), 2)
        return roots.map(lambda root: root @ root.T / 16 + np.eye(LENGTH))
    if domain.rank == 1:
        vectors = _arrays(_numbers(domain), 1)
        return vectors.map(lambda vector: vector / vector.sum()) if domain.hi == 1 else vectors
    return _numbers(domain)


def edges(domain):
    """The ends that belong to a domain of numbers: there a law may be a point mass."""
    ends = [(domain.lo, domain.lo_open), (domain.hi, domain.hi_open)]
    return [end for end, is_open in ends if np.isfinite(end) and not is_open and not domain.rank]


def is_valid(spelling, given):
    try:
        spelling.family(**given)
    except mk.InvalidParameterError:
        if spelling.family.check is None:
            raise
        return False
    return True


def _is_spread(spelling, given):
    family = spelling.family
    if not is_valid(spelling, given):
        return False
    return not (family.point_mass and family.point_mass(*family(**given).parameters)[0])


@st.composite
def arguments(draw, spelling):
    """Those of a law that is no point mass."""
    given = {name: draw(values(spelling.domain(name))) for name in spelling.names}
    if _is_spread(spelling, given):
        return given
    # What `check` asks for is an order among the numbers, or that one be large enough.
    numbers = [name for name in given if not spelling.domain(name).rank]
    rising = sorted(given[name] for name in numbers)
    for candidate in (
        rising,
        rising[::-1],
        [each + 1 for each in rising[1:]] + rising[:1],
        [each + LENGTH + i for i, each in enumerate(rising)],
    ):
        if _is_spread(spelling, mended := given | dict(zip(numbers, candidate, strict=True))):
            return mended
    return reject()


def light_tailed(spelling, given):
    """The law, with enough degrees of freedom for averages of draws to have standard errors."""
    return spelling.family(**given | ({"df": given["df"] + 20} if "df" in given else {}))


def at_edges(spelling, given):
    """`given` with one argument at a time moved to an end of its domain, and with ordered ones all equal."""
    moved = [given | {name: edge} for name in spelling.names for edge in edges(spelling.domain(name))]
    if len(spelling.names) > 1 and spelling.family.check and not any(map(np.ndim, given.values())):
        moved.append(dict.fromkeys(given, max(given.values())))
    return [each for each in moved if is_valid(spelling, each)]


def stripped(law):
    """The same log-density on the same support, with no closed form."""
    family, parameters = type(law), law.parameters

    class Stripped(mk.Family):
        domains = {}
        reference = law.base

        @staticmethod
        def log_density(x):
            return family.log_density(x, *parameters)

    return Stripped()
