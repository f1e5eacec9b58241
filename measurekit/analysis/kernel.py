"""The statistics of one variable that a log-density is linear in."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from measurekit._threads import setting
from measurekit.analysis import monomials as m
from measurekit.analysis.ranges import decide
from measurekit.analysis.solve import affine_in
from measurekit.expr import Expr, Value, Variable, is_traced, lower, structure, substitute
from measurekit.expr import primitives as p

_MOST_TERMS = 2000
# No law has such a term, and opening a long recursion takes one walk over it for each degree.
_HIGHEST_DEGREE = 8
_judge: ContextVar[Callable[[Value], bool | None]] = ContextVar("judge", default=decide)


@dataclass
class Kernel:
    """A log-density of x on (lo, hi), as `constant` plus

    - `powers[a] * x**a`,
    - `c * log|x - root|` for each `(c, root)` of `logs`,
    - `c * (x - centre)**2` for each of `squares`, and `c * (log x - centre)**2` for each of `log_squares`,
    - `c * log(1 + (x - centre)**2 / width)` for each `(c, centre, width)` of `log_quadratics`,
    - for a count, `c * log(gamma(sign * x + offset))` for each `(c, sign, offset)` of `gammas`.

    Squares keep their centres, since multiplying them out would lose digits.
    """

    lo: Value
    hi: Value
    constant: Value = 0.0
    powers: dict[float, Value] = field(default_factory=dict)
    logs: list[tuple[Value, Value]] = field(default_factory=list)
    squares: list[tuple[Value, Value]] = field(default_factory=list)
    log_squares: list[tuple[Value, Value]] = field(default_factory=list)
    log_quadratics: list[tuple[Value, Value, Value]] = field(default_factory=list)
    gammas: list[tuple[float, float, float]] = field(default_factory=list)
    is_count: bool = False
    log_total: float = np.nan
    """The log of its mass, where that is known beforehand."""

    def has_only(
        self,
        *,
        powers: tuple[float, ...] = (),
        logs: int = 0,
        squares: bool = False,
        log_squares: bool = False,
        log_quadratics: int = 0,
        gammas: bool = False,
    ) -> bool:
        """Whether it has no other powers, no more roots, and squares only where allowed.

        `gammas` asks for the kernel of a count, and its absence for that of a density.
        """
        if gammas != self.is_count or len(self.log_quadratics) > log_quadratics:
            return False
        allowed = (squares or not self.squares) and (log_squares or not self.log_squares)
        return allowed and self.powers.keys() <= set(powers) and len(self.logs) <= logs

    def power(self, exponent: float) -> Value:
        return self.powers.get(exponent, 0.0)

    def rising(self, sign: float, offset: float) -> float | None:
        """The `a` for which `gammas` of this sign are `gamma(sign * x + a) / gamma(sign * x + offset)`."""
        own = sorted((c, at) for c, each, at in self.gammas if each == sign)
        if not own:
            return offset
        return own[1][1] if len(own) == 2 and own[0] == (-1, offset) and own[1][0] == 1 else None

    def log_at(self, root: Value) -> Value | None:
        """The coefficient of the only log, which must have this root; 0 if there is no log."""
        if not self.logs:
            return 0.0
        return self.logs[0][0] if len(self.logs) == 1 and same(self.logs[0][1], root) else None


def same(a: Value, b: Value) -> bool:
    """True only where the two are known to be equal."""
    if not is_traced(a, b):
        return bool(a == b if isinstance(a, float) and isinstance(b, float) else np.all(a == b))
    return a is b or np.shape(a) == np.shape(b) == () and not m.polynomial(a - b)


def surely(*conditions: Value) -> bool:
    """Whether all hold for almost every value of the other variables."""
    judge = _judge.get()
    return all(judge(each) is True if is_traced(each) else bool(np.all(each)) for each in conditions)


def judged_by(judge: Callable[[Value], bool]) -> setting[object]:
    """Let `surely` ask something that knows more about the variables than their ranges."""
    return setting(_judge, judge)


def completed_square(squares: list[tuple[Value, Value]], slope: Value) -> tuple[Value, Value, Value]:
    """The squares plus `slope * x`, as the three numbers of `curvature * (x - centre)**2 + height`."""
    curvature = m.tidy(sum(c for c, _ in squares))
    centre = m.expression(
        m.multiplied_through(m.tidy(sum(c * at for c, at in squares) - slope / 2) / curvature)
    )
    return curvature, centre, m.tidy(sum(c * m.tidy(centre - at) ** 2 for c, at in squares) + slope * centre)


def in_gammas(node: Expr) -> Value:
    """The textbook form, with a beta function spelt in gamma functions."""
    if len(node.args) == 2 and node is special.betaln(*node.args):
        a, b = map(lower, node.args)
        return special.gammaln(a) + special.gammaln(b) - special.gammaln(m.tidy(a + b))
    return m.textbook(node)


def kernel_of(
    log_density: Value, variable: Variable, lo: Value, hi: Value, is_count: bool = False
) -> Kernel | None:
    """None where the log-density has a statistic of another kind."""
    kernel = Kernel(lo, hi, is_count=is_count)
    pending, constants = list(m.polynomial(log_density, in_gammas if is_count else m.textbook).items()), []
    for _ in range(_MOST_TERMS):
        if not pending:
            break
        monomial, number = pending.pop()
        own = [(node, power) for node, power in monomial if variable in node.variables]
        coefficient = m.product([each for each in monomial if variable not in each[0].variables], number)
        if not own:
            constants.append(coefficient)
        elif len(own) == 1 and (left := _absorb(kernel, *own[0], coefficient, variable)) is not None:
            constants.append(left)
        elif sum(abs(power) for _, power in own) > _HIGHEST_DEGREE:
            return None
        elif (
            opened := m.multiplied_out(monomial, number, lambda node: variable in node.variables)
        ) is not None:
            pending += opened.items()
        else:
            return None
    if pending:
        return None
    kernel.constant = m.tidy(sum(constants, 0.0))
    kernel.powers = {a: c for a, total in kernel.powers.items() if not same(c := m.tidy(total), 0.0)}
    kernel.logs = [(c, root) for total, root in kernel.logs if not same(c := m.tidy(total), 0.0)]
    return kernel


def is_foreign(term: m.Polynomial, variable: Variable) -> bool:
    """A quick sign that no kernel holds a term of a textbook form.

    The variable is then inside a sum of rows, or a sum that divides.
    """
    return any(
        (node.op is structure.REDUCE and power == 1 or node.op is p.ADD and power < 0)
        and variable in node.variables
        for monomial in term
        for node, power in monomial
    )


def _line(value: Value, variable: Variable) -> tuple[Value, Value] | None:
    """The slope and root of an affine expression whose slope is not zero."""
    found = affine_in(value, variable)
    if found is None or not surely(np.abs(slope := m.tidy(found[1])) > 0):
        return None
    return slope, m.tidy(-found[0] / slope)


def _absorb(kernel: Kernel, node: Expr, power: float, coefficient: Value, variable: Variable) -> Value | None:
    """Put `coefficient * node**power` into the kernel. Gives the constant left over, or None if unfit."""
    if node is variable and power != 2:
        kernel.powers[power] = kernel.power(power) + coefficient
        return 0.0
    if power == 1 and node.op in (p.LOG, p.LOG1P):
        argument = node.args[0].args[0] if node.op is p.LOG and node.args[0].op is p.ABS else node.args[0]
        if (line := _line(argument + (1.0 if node.op is p.LOG1P else 0.0), variable)) is None:
            return _absorb_quadratic(kernel, argument, node.op is p.LOG1P, coefficient, variable)
        place = next((i for i, (_, root) in enumerate(kernel.logs) if same(root, line[1])), len(kernel.logs))
        kernel.logs[place : place + 1] = [
            (sum(c for c, _ in kernel.logs[place : place + 1]) + coefficient, line[1])
        ]
        return coefficient * np.log(np.abs(line[0]))
    if power == 1 and kernel.is_count and node.args and node is special.gammaln(node.args[0]):
        return _absorb_gamma(kernel, node.args[0], coefficient, variable)
    if power == 2:
        log = Variable("log")
        for squares, line in (
            (kernel.squares, _line(node, variable)),
            (kernel.log_squares, _line(m.tidy(substitute(node, {variable: np.exp(log)})), log)),
        ):
            if line is not None:
                squares.append((coefficient * line[0] ** 2, line[1]))
                return 0.0
    return None


def _absorb_quadratic(
    kernel: Kernel, argument: Value, plus_one: bool, coefficient: Value, variable: Variable
) -> Value | None:
    # Only the last variable's law is looked for: a t law would hide its neighbours' kernels.
    if argument.variables != {variable} or kernel.log_quadratics:
        return None
    inner = kernel_of(argument, variable, kernel.lo, kernel.hi)
    if inner is None or not (inner.squares and inner.has_only(powers=(1,), squares=True)):
        return None
    if not sum(c for c, _ in inner.squares) > 0:
        return None
    curvature, centre, height = completed_square(inner.squares, inner.power(1))
    least = height + inner.constant + plus_one
    if not least > 0:
        return None
    kernel.log_quadratics.append((coefficient, centre, least / curvature))
    return coefficient * np.log(least)


def _absorb_gamma(kernel: Kernel, argument: Value, coefficient: Value, variable: Variable) -> Value | None:
    line = affine_in(argument, variable)
    if line is None or is_traced(coefficient, *line):
        return None
    key = float(line[1]), float(line[0])
    total = coefficient + sum(each[0] for each in kernel.gammas if each[1:] == key)
    if not key[0]:
        return coefficient * special.gammaln(key[1])
    kernel.gammas = [each for each in kernel.gammas if each[1:] != key] + [(total, *key)] * bool(total)
    return 0.0 if abs(key[0]) == 1 else None
