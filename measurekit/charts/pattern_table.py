"""A row for each pattern of a chart's gates, and the law of linear functions given the row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from measurekit.analysis import monomials as m
from measurekit.charts.chart import Conditional
from measurekit.charts.gated_blocks import gated_terms
from measurekit.charts.gated_gaussian import GatedGaussian
from measurekit.charts.gates import at_rows, is_normal
from measurekit.charts.scale_laws import gamma_of_power
from measurekit.engines.listed import Listing
from measurekit.expr import Value, Variable, is_traced, variables_of
from measurekit.pieces.stretch import Stretch
from measurekit.pieces.weight import ONE

_ENTRIES_AT_ONCE = 1 << 22


class Linear(NamedTuple):
    """In each row, the entries are `centres + roots @ z`, where z is standard normal or t."""

    centres: np.ndarray
    roots: np.ndarray
    df: np.ndarray

    @property
    def is_random(self) -> np.ndarray:
        return np.asarray(self.roots.any(axis=2))

    @property
    def means(self) -> np.ndarray:
        return np.where(self.is_random & (self.df[:, None] <= 1), np.nan, self.centres)

    @property
    def inflation(self) -> np.ndarray:
        """The variance of z."""
        return np.where(self.df > 2, 1 / (1 - 2 / self.df), np.inf)


@dataclass(frozen=True, eq=False)
class PatternTable:
    """The `Rows` of `listing`, which `conditionals` are given. They may be nodes of a continuous variable."""

    at: dict[Variable, np.ndarray]
    logs: np.ndarray
    is_last: np.ndarray
    conditionals: list[Conditional]
    listing: Listing

    @property
    def given(self) -> frozenset[Variable]:
        return frozenset(self.at)

    @property
    def gates(self) -> frozenset[Variable]:
        return frozenset(self.listing.at)

    def column(self, value: Value) -> np.ndarray:
        return np.broadcast_to(at_rows(value, self.at), self.logs.shape)

    def parts(self, entries: int) -> Iterator[PatternTable]:
        """Runs of rows that are short enough for the roots of so many entries."""
        size = sum(len(each.variables) for each in self.conditionals)
        step = max(_ENTRIES_AT_ONCE // (size * max(entries, size)), 1)
        for start in range(0, len(self.logs), step):
            rows = slice(start, start + step)
            yield replace(
                self,
                at={each: x[rows] for each, x in self.at.items()},
                logs=self.logs[rows],
                is_last=self.is_last[rows],
            )

    def _terms(self, value: Value, given: frozenset[Variable] | None = None) -> dict[m.Monomial, np.ndarray]:
        """Only a variance may follow the nodes: a narrow law that moved with them would come out ragged."""
        terms = gated_terms(value, given or self.gates)
        return {key: self.column(each) for key, each in terms.items()}

    def linear(self, values: Sequence[Value]) -> Linear | None:
        """Each variable is its conditional mean, which is affine in those taken out later, plus noise."""
        zero, entries = np.zeros(len(self.logs)), [self._terms(each) for each in values]
        roots: dict[m.Monomial, list[np.ndarray]] = {}
        for variables, _, law, _, _ in self.conditionals:
            keys = [((each, 1.0),) for each in variables]
            used = [i for i, key in enumerate(keys) if any(key in entry for entry in entries)]
            if not used:
                continue
            slopes = np.moveaxis(
                np.array([[each.pop(keys[i], zero) for i in used] for each in entries]), 2, 0
            )
            shifts: dict[m.Monomial, np.ndarray]
            if isinstance(law, GatedGaussian):
                centres, root = law.each(lambda leaf, _: at_rows(leaf, self.at)).entries(used)
                shifts = {(): np.einsum("nij,nj->ni", slopes, centres)}
                root, variance = slopes @ root, law.variance_factor
            elif is_normal(law):
                shifts = {key: x[:, None] * slopes[..., 0] for key, x in self._terms(law.mean()).items()}
                root, variance = slopes, law.variance()
            else:
                return None
            for key, shift in shifts.items():
                for entry, column in zip(entries, shift.T, strict=True):
                    entry[key] = entry.get(key, zero) + column
            for scale, size in self._terms(variance, self.given).items():
                roots.setdefault(scale, []).append(np.sqrt(size)[:, None, None] * root)
        if len(roots) > 1 or any(entry.keys() - {()} for entry in entries):
            return None
        scale, parts = next(iter(roots.items()), ((), [np.zeros((len(zero), len(values), 0))]))
        if (mixing := self._mixing(scale)) is None:
            return None
        centres = np.column_stack([entry.get((), zero) for entry in entries])
        return Linear(centres, np.concatenate(parts, axis=2) * mixing[1][:, None, None], mixing[0])

    def _own_law(self, variable: Value) -> Stretch | None:
        law = next((each.law for each in self.conditionals if each.point is variable), None)
        if not isinstance(law, Stretch) or is_traced(law.lo, law.hi) or is_normal(law):
            return None
        law = replace(law, weight=ONE)
        return law if variables_of(*[leaf for leaf, _ in law.leaves]) <= self.given else None

    def members(self, variable: Value) -> Stretch | None:
        """The law in each row of a variable such as the noise, which depends on the row alone."""
        law = self._own_law(variable)
        return law and law.each(lambda leaf, _: at_rows(leaf, self.at))

    def _mixing(self, scale: m.Monomial) -> tuple[np.ndarray, np.ndarray] | None:
        """The degrees of freedom and the spread of a normal whose variance is `scale`."""
        if not scale:
            return self.column(np.inf), self.column(1.0)
        x: Any = scale[0][0]
        law = self._own_law(x) if len(scale) == 1 else None
        if law is None or (law.lo, law.hi) != (0, np.inf):
            return None
        found = gamma_of_power(law.log_density(x), x, -scale[0][1])
        return found and (self.column(2 * found[0]), self.column(np.sqrt(found[1] / found[0])))
