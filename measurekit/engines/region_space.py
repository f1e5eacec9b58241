"""A region of several variables: averages, draws and the mode, from the terms of its total."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from measurekit._threads import cached_property
from measurekit.engines.batch import Batch
from measurekit.engines.cells import Point
from measurekit.engines.overflow import log_size
from measurekit.engines.peak_rule import Nodes
from measurekit.engines.region_mode import highest_point
from measurekit.engines.slices import Slices, slices_of
from measurekit.engines.summed import Integrand, Summed
from measurekit.engines.switches import switches_of
from measurekit.errors import UnsupportedError
from measurekit.expr import Program, Value, Variable
from measurekit.numerics.cubature.groups import draw_by
from measurekit.numerics.quadrature.lattice_profile import LatticeProfile
from measurekit.numerics.quadrature.panels import Floats
from measurekit.numerics.special.logspace import log_pair

_FINER = 1e-3
_UNSEEN = 45.0
_RIDGE = 0.9
"""The least square of a correlation that makes one."""
_TAIL_LAYERS = 10
"""What lies past the outermost nodes is taken to weigh at most this many times as much as they do."""


class SpaceRegion:
    """Answers for `Region`, which checks that the mass is finite and positive before asking for more."""

    def __init__(self, integrand: Integrand, accuracy: float) -> None:
        self.integrand, self.accuracy, self.tolerance = integrand, accuracy, accuracy / 4
        self.variables = integrand.whole + integrand.cells.variables
        self._summed = Summed(integrand, [], 1, self.tolerance)
        self.log_total, self.error = float(self._summed.log_total[0]), float(self._summed.error[0])

    def divergence(self) -> str:
        return self._divergence

    @cached_property
    def _divergence(self) -> str:
        return self._summed.divergence()

    def confirm_divergence(self) -> None:
        """Refuse an infinite total that may come of floats running out, as they do at any end but 0."""
        for level in self.integrand.cells.levels[-1:]:
            if level.cuts or any(0 < abs(end) < math.inf for end in (level.variable.lo, level.variable.hi)):
                self.divergence()

    def peaks(self) -> list[Point]:
        """The continuous variables at the peaks of the largest term."""
        batch = max(self._summed.batches, key=lambda batch: batch.log_total.max())
        found = batch.rule.hints(np.array([batch.log_total.argmax()]))[0] if batch.rule else []
        return [dict(zip(batch.cells.variables, values, strict=True)) for values in found]

    def bulk(self, spared: float) -> Floats | None:
        """The values of a lone whole-number variable that hold all but the share `spared`, if few."""
        batches = self._summed.batches
        if len(self.integrand.whole) != 1 or not self.integrand.cells.levels or self._summed.has_tail:
            return None
        values, places = np.unique(np.concatenate([each.given[0] for each in batches]), return_index=True)
        logs = np.fmax(np.concatenate([each.log_total for each in batches]), -np.inf)[places]
        order = np.argsort(logs)
        kept = np.sort(values[order][np.cumsum(np.exp(logs[order] - self.log_total)) > spared])
        return kept if 2 * len(kept) < len(values) else None

    def slices(self, variable: Variable) -> list[Slices] | None:
        """None unless the peak rule gave every term."""
        batches = self._summed.batches
        if self._summed.has_tail or len(self.integrand.cells.levels) < 2:
            return None
        if any(np.any(each.log_total[each.hard] > self.log_total - _UNSEEN) for each in batches):
            return None
        return slices_of(
            [each.rule for each in batches if each.rule], variable, self.log_total, self.tolerance
        )

    def ridge(self, variable: Variable) -> dict[Variable, Value]:
        """Each unbounded variable that closely follows this one, as itself plus its regression on it."""
        cells = self.integrand.cells
        if (
            self.integrand.whole
            or not (cells.is_smooth and self._nodes)
            or any(x.count > 1 for x in cells.levels)
        ):
            return {}
        columns = np.hstack([part.columns for part in self._nodes])
        weights = np.exp(np.hstack([part.log_weights for part in self._nodes]) - self.log_total)
        place, cov = (
            [each is variable for each in self.variables].index(True),
            np.cov(columns, aweights=weights),
        )
        offset = variable - float(np.average(columns[place], weights=weights))
        return {
            each: each + float(cov[i, place] / cov[place, place]) * offset
            for i, each in enumerate(self.variables)
            if i != place
            and np.isinf([each.lo, each.hi]).all()
            and cov[i, place] ** 2 > _RIDGE * cov[i, i] * cov[place, place]
        }

    def averages(self, fs: Sequence[Value]) -> list[float | None]:
        """The averages that the total's own nodes can give; None for one that needs nodes of its own."""
        return [self._average(f) for f in fs]

    def _average(self, f: Value) -> float | None:
        if any(switches_of([f], self.integrand.cells.variables)):
            return None
        program = Program([f], self.variables)
        found = self._by_nodes(program, self._summed, self._nodes) if self._nodes else None
        if found is None and self._nodes and self._finer[1]:
            return self._by_nodes(program, *self._finer)
        return found

    @cached_property
    def _nodes(self) -> list[Nodes]:
        return _nodes_of(self._summed)

    @cached_property
    def _finer(self) -> tuple[Summed, list[Nodes]]:
        summed = Summed(self.integrand, [], 1, self.tolerance * _FINER, floor=math.inf)
        return summed, _nodes_of(summed)

    def _by_nodes(self, program: Program, summed: Summed, nodes: list[Nodes]) -> float | None:
        mass = total = size = change = frontier = 0.0
        for part in nodes:
            weights = np.exp(part.log_weights - self.log_total)
            terms = weights * program.first(*part.columns)
            mass, total, size = mass + weights.sum(), total + terms.sum(), size + np.abs(terms).sum()
            change += terms @ part.doubt
            frontier += np.abs(terms[part.is_frontier]).sum()
        # In logs, since a function that overflows far out is the likeliest to diverge.
        sizes = Program([log_size(program.outputs[0])], self.variables)
        rules = [batch.rule for batch in summed.batches if batch.rule is not None]
        is_sure = 0 < size < math.inf and abs(change) + _TAIL_LAYERS * frontier <= self.accuracy / 2 * size
        if is_sure and not any(rule.may_diverge(lambda at: sizes.first(*at)) for rule in rules):
            return float(total / mass)
        return None

    def sample(self, size: int, rng: np.random.Generator) -> dict[Variable, Floats]:
        summed, keys, wanted = self._summed, None, np.zeros(size, np.intp)
        if summed.has_tail:
            keys, wanted = np.unique(self._leading_draws(size, rng), return_inverse=True)
            summed = Summed(self.integrand, [keys], len(keys), self.tolerance)
            if summed.has_tail:
                raise UnsupportedError(
                    "Draws need all but one whole-number variable to have light tails. Bound the others."
                )
        batches = summed.batches
        logs = np.concatenate([batch.log_total for batch in batches])
        groups = np.zeros(len(logs), np.intp)
        if keys is not None:
            groups = np.searchsorted(keys, np.concatenate([batch.given[0] for batch in batches]))
        rows = draw_by(groups, logs, wanted, rng)
        draws, start = np.empty((len(self.variables), size)), 0
        for batch in batches:
            chosen = np.flatnonzero((rows >= start) & (rows < start + len(batch.log_total)))
            if chosen.size:
                own = rows[chosen] - start
                draws[:, chosen] = [column[own] for column in batch.given] + list(batch.draw(own, rng).T)
            start += len(batch.log_total)
        return dict(zip(self.variables, draws, strict=True))

    def _leading_draws(self, size: int, rng: np.random.Generator) -> Floats:
        """Draws of the first whole-number variable, whose tail is too long to list."""
        variable = self.variables[0]
        profile = LatticeProfile(self._log_marginal, variable.lo, variable.hi)
        below = rng.random(size) + 2.0**-54
        return profile.locate(*[profile.log_total + log for log in log_pair(below, 1 - below)])

    def _log_marginal(self, values: Floats) -> Floats:
        return self.integrand.log_totals([values], self.tolerance)

    def mode(self) -> tuple[dict[Variable, float], float]:
        point, height = highest_point(self.integrand.cells, self._summed)
        return dict(zip(self.variables, map(float, point), strict=True)), height


def _nodes_of(summed: Summed) -> list[Nodes]:
    """The nodes of all the terms; none where they do not make up the total."""
    if summed.has_tail or any(batch.hard.size for batch in summed.batches):
        return []
    return [nodes for batch in summed.batches for nodes in _batch_nodes(batch, summed.log_total[0])]


def _batch_nodes(batch: Batch, log_total: float) -> Iterator[Nodes]:
    if batch.rule is None:
        kept = batch.log_total > -np.inf
        logs = batch.log_total[kept]
        yield Nodes(
            [column[kept] for column in batch.given], logs, np.zeros(len(logs)), logs < log_total - 36
        )
    else:
        for nodes in batch.rule.nodes():
            yield nodes._replace(is_frontier=nodes.is_frontier | (nodes.log_weights < log_total - 40))
