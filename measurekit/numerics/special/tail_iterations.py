"""The two iterations behind the incomplete gamma and beta functions and their inverses."""

from collections.abc import Callable

import numpy as np

from measurekit.errors import NotConvergedError
from measurekit.numerics.special.elementwise import Values, any_true, patch

# Below this, SciPy's tail probabilities are near enough to underflow that their factors may have done so.
FAINT = 1e-200
# Past this many standard deviations from the centre, a tail's continued fraction is short.
FAR = 4.0

_MAX_TERMS = 1000
_MAX_STEPS = 200


def continued_fraction(first: Values, term: Callable[[int], tuple[Values, Values]]) -> Values:
    """first + a1 / (b1 + a2 / (b2 + ...)), where term(m) = (am, bm), by Lentz's method."""
    value, upper, lower, unsettled = first, first, 0.0, np.True_
    for index in range(1, _MAX_TERMS):
        numerator, denominator = term(index)
        lower = 1 / (denominator + numerator * lower)
        upper = denominator + numerator / upper
        factor = upper * lower
        value = value * factor
        unsettled = unsettled & (abs(factor - 1) > 5e-16)
        if not any_true(unsettled):
            return value
    raise NotConvergedError(
        "A tail probability's continued fraction did not settle. Keep shape parameters above 1e-100."
    )


def refine(start: Values, log_step: Callable[..., Values], *parameters: Values) -> Values:
    """Newton's method on the logarithm of a positive root, which is held as it is to keep its digits.

    `log_step(root, *parameters)` gives the step, and the error in the equation that prompted it.
    A root within a few powers of ten of under- or overflow is left as it stands.
    """
    root, *columns = (np.array(value, dtype=float) for value in np.broadcast_arrays(start, *parameters))
    shape, root = root.shape, root.reshape(-1)
    columns = [column.reshape(-1) for column in columns]
    active = np.arange(root.size)
    for _ in range(_MAX_STEPS):
        active = active[(root[active] > 1e-305) & (root[active] < 1e305)]
        if active.size == 0:
            return root.reshape(shape)[()]
        # NumPy's scalars are several times quicker than its arrays of one element.
        chosen = active[0] if active.size == 1 else active
        step, error = log_step(root[chosen], *(column[chosen] for column in columns))
        root[chosen] *= np.exp(step)
        # The next step would be about step * (step + error).
        active = active[np.atleast_1d(abs(step) * (abs(step) + abs(error)) > 1e-15)]
    raise NotConvergedError("A quantile did not settle. Keep shape parameters between 1e-100 and 1e15.")


def log_probability(
    tail: Callable[..., Values],
    other_tail: Callable[..., Values],
    log_faint_tail: Callable[..., Values],
    *arguments: Values,
) -> Values:
    """The log of `tail(*arguments)`, relatively accurate also where the tail underflows or nears 1."""
    value = tail(*arguments)
    result = patch(np.log(value), value < FAINT, log_faint_tail, *arguments)
    return patch(result, value > 0.9, lambda *chosen: np.log1p(-other_tail(*chosen)), *arguments)
