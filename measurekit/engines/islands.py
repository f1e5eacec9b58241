"""Where conditions may leave mass between the whole numbers that a sum has tried."""

from collections.abc import Sequence

import numpy as np

from measurekit.analysis.ranges import Enclosure
from measurekit.engines.cells import Columns
from measurekit.engines.envelope import STAIRS
from measurekit.engines.periodic import periodic_tests
from measurekit.expr import Expr, Value, Variable, rewrite, variables_of, walk
from measurekit.expr import primitives as p
from measurekit.numerics.quadrature.panels import Flags, Floats


class Islands:
    """The conditions that involve `whole` variables. A term that they zero says nothing of its neighbours.

    Without them, `envelope` under the `others` is about as large as the terms nearby can be.
    `given` are the variables that are not integrated, in the order in which they get values.
    """

    def __init__(
        self,
        log_density: Value,
        constraints: Sequence[Value],
        whole: Sequence[Variable],
        given: Sequence[Variable],
    ) -> None:
        def relaxed(node: Expr, args: list[Value]) -> Value:
            if node.op not in (p.INDICATOR, p.WHERE) or node.shape:
                return None
            test = node.args[0]
            if len(test.variables) < 2 and not periodic_tests(test) or test.variables.isdisjoint(whole):
                return None
            return 0.5 if node.op is p.INDICATOR else np.fmax(*args[1:])

        self.given, self.envelope = given, rewrite(log_density, relaxed) if whole else log_density
        own = [each for each in constraints if not variables_of(each).isdisjoint(whole)]
        own += [] if self.envelope is log_density else [log_density > -np.inf]
        self.tests = [Enclosure(np.all(each)) for each in own]
        self.is_comb = any(
            (node.op in STAIRS or node.op in (p.REMAINDER, p.FMOD) or node.op.period)
            and all(each.integer for each in node.variables)
            and not node.variables.isdisjoint(whole)
            for node in walk(*own)
        )
        """Whether the conditions recur, so that no term at all says anything of its neighbours."""
        self.others = [each for each in constraints if variables_of(each).isdisjoint(whole)]

    def may_lie(self, columns: Columns, lo: Floats, hi: Floats) -> Flags:
        """With the first variables at `columns`, the next from `lo` to `hi`, and the rest anywhere."""
        known = dict(zip(self.given, [*zip(columns, columns, strict=True), (lo, hi)], strict=False))
        may = np.ones(len(lo), bool)
        for test in self.tests:
            may &= test({each: known.get(each, (each.lo, each.hi)) for each in test.value.variables}).hi > 0
        return may
