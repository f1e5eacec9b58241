"""The entry point: choose the steps by where a measure came from."""

from typing import Any

import numpy as np

from measurekit.bayes.posterior import Posterior
from measurekit.derivation.pieces import piece_steps
from measurekit.derivation.posteriors import posterior_steps
from measurekit.derivation.steps import Derivation, Step, code
from measurekit.measures.measure import Measure


def derive(m: Measure) -> Derivation:
    """The steps that the library took to reach a measure: `str()`, `.latex()`, or shown in a notebook."""
    if not isinstance(m, Measure):
        raise TypeError(f"derive takes a measure, such as a posterior or m.map(f); not {m!r:.80}.")
    with np.errstate(all="ignore"):
        return Derivation((*_steps(m), *_result(m)))


def _steps(m: Any) -> list[Step]:
    if m._is_symbolic:
        steps = [Step([text], [] if value is None else [[value]]) for text, value in m._form.steps]
        return steps or [Step(["The measure."], [[code(m)]])]
    if isinstance(m, Posterior):
        return posterior_steps(m)
    return [Step(["The measure."], [[code(m)]]), *piece_steps(m)]


def _result(m: Any) -> list[Step]:
    law = m.closed_form if m._is_symbolic or m.method == "closed form" else None
    return [] if law is None or law is m else [Step(["The result is a named law."], [[code(law)]])]
