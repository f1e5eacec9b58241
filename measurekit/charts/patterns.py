"""Questions about a chart with many gates, answered for all their patterns at once.

Given the pattern, a linear function of the normal variables has a normal or t law, or is a constant.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from measurekit.analysis import monomials as m
from measurekit.charts.cases import in_scalars
from measurekit.charts.chart import Chart
from measurekit.charts.comparisons import resolved
from measurekit.charts.elimination import reduced
from measurekit.charts.gated_blocks import gated_terms
from measurekit.charts.gates import FEWEST_GATES, MOST_GATES, is_binary
from measurekit.charts.listings import has_block, listing_of
from measurekit.charts.over_listing import over_listing
from measurekit.charts.pattern_table import Linear, PatternTable
from measurekit.charts.separation import as_differences, bottlenecks
from measurekit.engines.listed_line import ListedLine
from measurekit.expr import Value, Variable, is_traced, substitute, variables_of
from measurekit.numerics.least_squares import DEPENDENT, lengths, sorted_triangles
from measurekit.numerics.special.log_gamma import HALF_LOG_TWO_PI
from measurekit.numerics.special.logspace import log_sum_exp
from measurekit.numerics.subsets import mean_of
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.cumulative import total
from measurekit.pieces.density import lowest
from measurekit.pieces.piece import Piece
from measurekit.pieces.recognition import NAMED
from measurekit.pieces.user_function import UserFunction, log_of_indicator
from measurekit.pieces.weight import Weight
from measurekit.pieces.wide_mixture import mixed
from measurekit.sets.matching import EPSILON

_CUT_OFF = 1e-8
"""The most of a moment that may lie at the ends of a quadrature rule, beyond which it might diverge."""


def patterns_of(chart: Chart) -> Patterns | None:
    """None unless the chart has gates, and all its other variables have known laws given those."""
    if "patterns" not in chart.memory:
        chart.memory["patterns"] = _patterns(chart)
    return chart.memory["patterns"]


def has_gated_block(chart: Chart) -> bool:
    """Whether data tie the gated variables together, so that what `Patterns` cannot give is simulated."""
    return (patterns := patterns_of(chart)) is not None and has_block(patterns.conditionals)


def _patterns(chart: Chart) -> Patterns | None:
    gates = list(filter(is_binary, chart.variables))
    if not 0 < len(gates) <= MOST_GATES or len(chart.continuous) < FEWEST_GATES:
        return None
    reduction = reduced(chart)
    if len(gates) < FEWEST_GATES and not has_block(reduction.conditionals):
        return None
    if not set(gates) <= set(reduction.chart.variables):
        reduction = reduced(chart, frozenset(gates))
    if (listing := listing_of(reduction)) is None or not np.isfinite(listing.log_total):
        return None
    return Patterns(*listing.rows(), reduction.conditionals, listing)


def by_patterns(chart: Chart, question: str, value: Value) -> Any:
    """The answer of `Patterns` to a question about one number, or None."""
    if (patterns := patterns_of(chart)) is None or not is_traced(value := in_scalars(resolved(chart, value))):
        return None
    if (key := ("by patterns", question, value)) not in chart.memory:
        chart.memory[key] = getattr(patterns, question)(value)
    return chart.memory[key]


class Patterns(PatternTable):
    """Each question gives None where it has no formula. Laws have mass 1."""

    def _by_row(self, values: Sequence[Value], summary: Callable[[Linear], tuple]) -> list[np.ndarray] | None:
        found = []
        for part in self.parts(len(values)):
            if (linear := part.linear(values)) is None:
                return None
            found.append(summary(linear))
        return [np.concatenate(each) for each in zip(*found, strict=True)]

    def law(self, value: Value) -> list[Piece] | None:
        """Of a linear function, of a function of the gates, or of a variable such as the noise."""
        if isinstance(line := self.listing, ListedLine) and value is line.variable:
            moments = self.moments([value])
            return [over_listing(line, moments and (moments[0].item(), moments[1].item()))]
        if (members := self.members(value)) is not None:
            return mixed(members, self.logs)
        found = self._by_row([value], lambda x: (x.centres[:, 0], lengths(x.roots[:, 0].T), x.df))
        if found is None:
            return None
        centres, spreads, df = found
        flat, smooth = spreads == 0, spreads > 0
        pieces = Atoms.of(centres[flat] + 0.0, Weight(1.0, self.logs[flat])) if flat.any() else []
        if smooth.any():
            df = df[smooth]
            family, more = ("normal", []) if df[0] == np.inf else ("t", [df if np.ptp(df) else df[0]])
            members = NAMED[family].entry(*more, centres[smooth], spreads[smooth]).pieces[0]
            pieces += mixed(members, self.logs[smooth])
        return pieces

    def through_one(self, value: Value) -> tuple[list[Piece], UserFunction] | None:
        """The law of one number, and `value` as a function of it."""
        value = as_differences(value)
        ways = [*bottlenecks(value), *[(x, x, value) for x in value.variables if len(value.variables) == 1]]
        for inner, x, outer in ways:
            if variables_of(outer) <= {x} and not inner.op.boolean and (law := self.law(inner)):
                return law, UserFunction(functools.partial(_with_value, outer, x))
        return None

    def moments(self, values: Sequence[Value]) -> tuple[np.ndarray, np.ndarray] | None:
        """The means and the covariance matrix. Given the row, a noise is uncorrelated with all else."""
        own = {i: law for i, each in enumerate(values) if (law := self.members(each)) is not None}
        if len({values[i] for i in own}) < len(own) or not all(law.formula("var") for law in own.values()):
            return None
        nodes = [i for i, each in enumerate(values) if isinstance(each, Variable) and each in self.at]
        linear = [0.0 if i in own or i in nodes else each for i, each in enumerate(values)]
        within, at_ends, by_row = np.zeros((len(values),) * 2), 0.0, []
        for part in self.parts(len(values)):
            if (found := part.linear(linear)) is None:
                return None
            is_wild = found.inflation == np.inf
            sizes = np.sqrt(np.exp(part.logs) * np.where(is_wild, 0.0, found.inflation))
            roots, wild = found.roots * sizes[:, None, None], 1.0 * found.is_random[is_wild]
            # Two entries that share a scale with no mean have a product with no mean.
            spoilt = np.where(wild.T @ wild > 0, np.where(np.eye(len(values)), np.inf, np.nan), 0.0)
            within += np.tensordot(roots, roots, ((0, 2), (0, 2))) + spoilt
            at_ends += np.sum(roots[part.is_last] ** 2, axis=(0, 2))
            by_row.append(found.means)
        offsets = np.concatenate(by_row)
        for i in nodes:
            offsets[:, i] = self.column(values[i])
        for i, law in own.items():
            offsets[:, i], within[i, i] = law.mean(), mean_of(law.variance(), self.logs)
        means = np.array([mean_of(column, self.logs) for column in offsets.T])
        offsets -= means
        matrix = within + (np.exp(self.logs) * offsets.T) @ offsets
        np.fill_diagonal(matrix, np.where(np.isinf(means), np.inf, np.diagonal(matrix)))
        at_ends += np.exp(self.logs[self.is_last]) @ offsets[self.is_last] ** 2
        return None if np.any(at_ends > _CUT_OFF * np.diagonal(matrix)) else (means, matrix)

    def average(self, value: Value) -> float | None:
        if variables_of(value) <= self.gates:
            return mean_of(self.column(value), self.logs)
        if found := self.moments([value]):
            return float(found[0][0])
        terms = gated_terms(value, self.gates)
        if all(power in (1, 2) and sum(each[1] for each in term) <= 2 for term in terms for _, power in term):
            columns: list[Any] = [self._product_means(*term) for term in terms.items()]
            if all(each is not None for each in columns):
                sizes = np.abs(column := sum(columns)) * np.exp(self.logs)
                if not np.sum(sizes[self.is_last]) > _CUT_OFF * np.sum(sizes):
                    return mean_of(column, self.logs)
        if (way := self.through_one(value)) is not None:
            return float(sum(piece.integrate(way[1]) for piece in way[0]))
        return None

    def _product_means(self, term: m.Monomial, size: Value) -> np.ndarray | None:
        """For each row, the mean of `size` times up to two linear factors."""
        first, second, *_ = [*[node for node, power in term for _ in range(int(power))], 1.0, 1.0]

        def means(found: Linear) -> tuple[np.ndarray]:
            shared = np.einsum("ni,ni->n", found.roots[:, 0], found.roots[:, 1])
            tame = found.means.prod(axis=1) + np.where(shared == 0, 0.0, shared * found.inflation)
            is_wild = found.is_random.all(axis=1) & (found.df <= 2)
            return (np.where(is_wild, np.inf if first is second else np.nan, tame),)

        found, sizes = self._by_row([first, second], means), self.column(size)
        return None if found is None else np.where(sizes == 0, 0.0, sizes * found[0])

    def share(self, event: Value) -> Weight | None:
        """The probability of an event."""
        if variables_of(event) <= self.gates:
            return Weight(1.0, np.where(self.column(event), self.logs, -np.inf)).reduce()
        if (way := self.through_one(event)) is None:
            return None
        indicator = UserFunction(way[1].function, log_of_indicator)
        return total([part for piece in way[0] for part in piece.tilted(indicator)])

    def dimensions(self, values: Sequence[Value]) -> set[int] | None:
        """Those of the rows' laws of a vector."""
        found = self._by_row(values, lambda x: (x.is_random.sum(axis=1), _whitening(x)[1]))
        return set(found[0].tolist()) if found and np.isfinite(found[1]).all() else None

    def local(self, values: Sequence[Value], points: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The dimension and log-density of a vector at points, which lie along axis 0."""
        found = []
        for part in self.parts(len(values)):
            if (linear := part.linear(values)) is None:
                return None
            triangles, log_determinants = _whitening(linear)
            if not np.isfinite(log_determinants).all():
                return None
            inverses, is_random = np.linalg.inv(triangles), linear.is_random
            sizes, pairs = is_random.sum(axis=1), []
            for point in points:
                gaps = point - linear.centres
                held = np.all(is_random | (np.abs(gaps) <= 4 * EPSILON * np.abs(point)), axis=1)
                least = np.min(np.where(held, sizes, np.inf))
                rows = held & (sizes == least)
                white = np.einsum("ni,nij->nj", (gaps * is_random)[rows], inverses[rows])
                logs = _log_spherical(np.sum(white**2, axis=1), sizes[rows], linear.df[rows])
                pairs.append((least, log_sum_exp(logs + (part.logs - log_determinants)[rows])))
            found.append(tuple(np.reshape(pairs, (-1, 2)).T))
        return lowest(found)


def _with_value(value: Value, variable: Variable, x: Value) -> Value:
    return substitute(value, {variable: x})


def _whitening(found: Linear) -> tuple[np.ndarray, np.ndarray]:
    """Triangular roots, with 1 for constant entries, and their log determinants: -inf where singular."""
    padding = np.eye(found.centres.shape[1]) * ~found.is_random[:, None, :]
    triangles = sorted_triangles(np.concatenate([found.roots.swapaxes(1, 2), padding], axis=1))
    pivots = np.abs(np.einsum("nii->ni", triangles))
    is_regular = np.all(pivots > DEPENDENT * np.linalg.norm(triangles, axis=1), axis=1)
    return triangles, np.where(is_regular, np.log(pivots).sum(axis=1), -np.inf)


def _log_spherical(squares: np.ndarray, sizes: np.ndarray, df: np.ndarray) -> np.ndarray:
    """The standard normal or t log-density in `sizes` dimensions, at these squared distances."""
    if np.all(df == np.inf):
        return -squares / 2 - sizes * HALF_LOG_TWO_PI
    ratios = np.where(sizes > 0, special.gammaln(sizes / 2) - special.betaln(df / 2, sizes / 2), 0.0)
    return ratios - sizes / 2 * np.log(np.pi * df) - (df + sizes) / 2 * np.log1p(squares / df)
