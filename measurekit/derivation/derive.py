"""The entry point: choose the steps by where a measure came from."""

from typing import Any

import numpy as np

from measurekit.bayes.posterior import Posterior
from measurekit.derivation import in_symbols, maps, marginals, posteriors, symbolic_lines
from measurekit.derivation.formulas import amount, free_letter, symbol
from measurekit.derivation.pieces import piece_steps
from measurekit.derivation.steps import MOST_LISTED, Derivation, Line, Step, code, counted
from measurekit.derivation.typesetting import EQUALS, FOLLOWS
from measurekit.expr import Variable, show
from measurekit.families.family import Family
from measurekit.measures.measure import Measure
from measurekit.measures.sums import Sum
from measurekit.pieces.line import Line as OnLine

_SENTENCES = {
    "weight": "Multiply its mass by ",
    "restrict": "Keep the part on ",
    "with_density": "Multiply by the density ",
    "with_log_density": "Multiply by the exponential of ",
    "given": "Keep the explanations of least dimension, and scale them to mass 1, given ",
}
_OF_ONE_SOURCE = {*_SENTENCES, "normalize", "shift", "scale", "map"}


def derive(m: Measure) -> Derivation:
    """The steps that the library took to reach a measure: `str()`, `.latex()`, or shown in a notebook.

    >>> "Beta(3, 2)" in str(mk.derive(mk.posterior(mk.Beta(1, 1), lambda p: mk.Bernoulli(p), [1, 1, 0])))
    True
    """
    if not isinstance(m, Measure):
        raise TypeError(f"derive takes a measure, such as a posterior or m.map(f); not {m!r:.80}.")
    if not m._is_symbolic and m._is_traced:
        m._known("A derivation")
    with np.errstate(all="ignore"):
        steps = _steps(m, MOST_LISTED) + _result(m)
        return Derivation(tuple(in_symbols.with_plain_symbols(steps) if m._is_symbolic else steps))


def _start(source: Any, words: str = "Start from") -> Step:
    return Step([f"{words}:"], [[code(source)]])


def _steps(m: Any, depth: int) -> list[Step]:
    """`depth` is how many operations back to go."""
    if isinstance(m, Posterior):
        return in_symbols.posterior_steps(m) if m._is_symbolic else posteriors.posterior_steps(m)
    if isinstance(m, Sum):
        return [_start(m, f"Add the masses of {counted(len(m._flat), 'measure')}")]
    if isinstance(m, str) or m._origin is None or not depth:
        return [_start(m)]
    operation, sources, details, _ = m._origin
    if operation in _OF_ONE_SOURCE:
        steps = _steps(sources[0], depth - 1) + _operation(m, operation, sources[0], details)
        if m._is_symbolic and operation in ("normalize", "given") and not isinstance(sources[0], str):
            steps += in_symbols.assumptions(sources[0]._form, m._form)
        return steps
    texts: list[Line] = [[code(each)] for each in sources[:MOST_LISTED]]
    texts += [[code("...")]] * (len(sources) > MOST_LISTED)
    if operation == "mixture":
        return [Step(["Add these laws, with the weights ", code(show(details[0])), "."], texts)]
    if operation == "convolve":
        return [Step(["Add independent variables with these laws."], texts), *_convolution(m)]
    if operation == "jeffreys":
        model = _start(symbolic_lines.spelt(sources[0]) if m._is_symbolic else sources[0], "The model")
        return [model, *(in_symbols if m._is_symbolic else marginals).jeffreys_steps(*details)]
    steps = [_start(sources[0], "The law of the parameters" if operation == "predictive" else "Start from")]
    if operation == "predictive":
        lines = (
            symbolic_lines.model_lines(details[1])
            if m._is_symbolic
            else [[symbol("y"), FOLLOWS, *x] for x in texts[1:]]
        )
        steps.append(
            Step(["Multiply by the model of a new observation, and average over the parameters."], lines)
        )
    if m._is_symbolic:
        return steps + in_symbols.projection_steps(details[0])
    if details[0] is None:
        return [*steps, Step(["Take the law of ", code(details[1]), "."])]
    return steps + marginals.projection_steps(m, details[0])


def _operation(m: Any, operation: str, source: Any, details: tuple[Any, ...]) -> list[Step]:
    if operation in _SENTENCES:
        return [
            Step(
                [
                    _SENTENCES[operation],
                    code(details[0] if isinstance(details[0], str) else show(details[0])),
                    ".",
                ]
            )
        ]
    if operation == "normalize":
        if isinstance(source, str):
            return [Step(["Divide by the total mass."])]
        mass = source._form.mass if source._is_symbolic else amount(source._total)
        return [Step(["Divide by the total mass."], [["mass", EQUALS, mass]])]
    if m._is_symbolic:
        return in_symbols.map_steps(m)
    if operation == "map" and len(details) == 2:
        return maps.map_steps(source, *details)
    if operation == "map":
        return [Step(["Push it through the map."], [[code(details[0])]])]
    if m.event_shape:
        return [Step([f"{operation.title()} each entry by ", code(show(details[0])), "."])]
    x = Variable("x")
    return maps.map_steps(source, x, x + details[0] if operation == "shift" else details[0] * x)


def _convolution(m: Any) -> list[Step]:
    if m._is_symbolic:
        return in_symbols.map_steps(m)
    if isinstance(m, Family):
        return [Step(["The family is closed under such sums."])]
    words = "Pair each piece of one with each of the other: masses multiply, and an atom shifts its partner."
    laws = [each.law for each in m.pieces if isinstance(each, OnLine)]
    is_numeric = any(not hasattr(each, "from_parameters") for each in laws)
    return [Step([words + " A pair with no named sum is convolved numerically." * is_numeric])]


def _result(m: Any) -> list[Step]:
    is_posterior = isinstance(m, Posterior)
    law = m.closed_form if m._is_symbolic or not m.batch_shape and m.method == "closed form" else None
    is_new = law is not None and (is_posterior or m._origin is not None) and not hasattr(law, "components")
    steps = [Step(["The result is a named law."], [[code(law)]])] if is_new else []
    if is_posterior or is_new and not m._is_symbolic and (m._has_names or not isinstance(law, Family)):
        return steps
    if not (m._is_symbolic or m.pieces):
        return [Step(["It has no mass."])]
    operation = m._origin and m._origin.operation
    if operation == "jeffreys":
        return steps
    letter = "y" if operation in ("map", "shift", "scale", "convolve", "predictive") else "x"
    if operation == "map" and isinstance(
        argument := m._origin.details[0] if m._origin.details else None, Variable
    ):
        letter = free_letter(letter, [argument.name])
    if m._is_symbolic:
        return [
            Step(["The result." if operation else "Its pieces."], symbolic_lines.law_lines(m._form, letter)),
            *steps,
        ]
    return steps or [
        Step(
            ["The result is made of:" if operation else "It is made of:"],
            (),
            piece_steps(m, letter, pools_branches=operation == "map"),
        )
    ]
