"""A derivation as data, and its three renderings."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from measurekit.derivation.typesetting import COMMA, EQUALS, Code, as_latex, as_text

Line = Sequence[Any]
"""Words, `Code`, signs and SymPy expressions, one after another."""

MOST_LISTED = 8
_WIDTH = 84
_LONGEST_CODE = 400
_SPELT_VECTOR = re.compile(r"np\.hstack\(\[((\w+)\[0\](?:, \w+\[\d+\])*)\]\)(\[\[\[[\d\], \[]*\]\]\])?")


class Step(NamedTuple):
    """A sentence, the formulas displayed under it, and the smaller steps that it is made of."""

    words: Line
    formulas: Sequence[Line] = ()
    within: Sequence[Step] = ()


def _vector_name(match: re.Match[str]) -> str:
    """A traced vector is spelt entry by entry, and as a column where a matrix multiplies it."""
    name, places = match[2], range(match[1].count(",") + 1)
    if match[1] != ", ".join(f"{name}[{i}]" for i in places):
        return match[0]
    return name if match[3] in (None, f"[{[[i] for i in places]}]") else name + match[3]


def code(value: Any) -> Code:
    text = _SPELT_VECTOR.sub(_vector_name, value if isinstance(value, str) else repr(value))
    return Code(text if len(text) <= _LONGEST_CODE else f"{text[: _LONGEST_CODE - 100]} ... {text[-90:]}")


def joined(lines: Iterable[Line], between: Any = COMMA) -> list[Any]:
    return [each for line in lines for each in (between, *line)][1:]


def counted(count: Any, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def and_more(count: int, noun: str) -> list[Step]:
    """What follows the first `MOST_LISTED` of `count` things."""
    rest = count - MOST_LISTED
    return [Step([f"And {counted(rest, f'more {noun}')}, not shown."])] if rest > 0 else []


def information_steps(matrix: Any, densities: Sequence[Line], mass: Any) -> list[Step]:
    """For Jeffreys' prior. The matrix is None if it is not shown, and the mass if it was not divided by."""
    lines = [] if matrix is None else [["information", EQUALS, matrix[0] if len(matrix) == 1 else matrix]]
    last = Step(["No finite mass is found, so the prior is left as it is."])
    if mass is not None:
        last = Step(["Divide by the total mass."], [["mass", EQUALS, mass]])
    return [
        Step(["The Fisher information is the average of the score times its transpose."], lines),
        Step(["Take the root of its determinant."], densities),
        last,
    ]


@dataclass(frozen=True, repr=False)
class Derivation:
    """The steps behind a measure. Print it, show it in a notebook, or call `latex()`."""

    steps: tuple[Step, ...]

    def __repr__(self) -> str:
        lines = []
        for depth, label, step in _numbered(self.steps):
            lines.append(f"{'   ' * depth}{label}{''.join(map(as_text, step.words))}")
            lines += ["   " * (depth + 2) + "".join(map(as_text, each)) for each in step.formulas]
        return "\n".join(lines)

    def latex(self) -> str:
        """One `array` for math mode, without the dollars. It needs `amsmath` alone."""
        rows = []
        for depth, label, step in _numbered(self.steps):
            for place, line in enumerate(_wrapped([label, *step.words])):
                rows.append(r"\quad " * (depth + bool(place)) + _latex(line))
            rows += [r"\quad " * (depth + 2) + r"\displaystyle " + _latex(each) for each in step.formulas]
        return "\\begin{array}{l}\n" + " \\\\\n".join(rows) + "\n\\end{array}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def _repr_html_(self) -> str:
        return _html(self.steps, "ol")


def _numbered(steps: Sequence[Step], depth: int = 0) -> Iterator[tuple[int, str, Step]]:
    for place, step in enumerate(steps, 1):
        yield depth, "- " if depth else f"{place}. ", step
        yield from _numbered(step.within, depth + 1)


def _latex(line: Line) -> str:
    return " ".join(map(as_latex, line))


def _wrapped(words: Line) -> list[list[Any]]:
    """Math mode does not break lines by itself."""
    lines: list[list[Any]] = [[]]
    width = 0
    for fragment in words:
        is_text = isinstance(fragment, str)
        for word in map(type(fragment), re.findall(r"\S+\s*|\s+", fragment)) if is_text else [fragment]:
            length = len(as_text(word))
            if width + length > _WIDTH and lines[-1] and as_text(lines[-1][-1]).endswith(" "):
                lines.append([])
                width = 0
            width += length
            if is_text and lines[-1] and type(lines[-1][-1]) is type(word):
                word = type(word)(lines[-1].pop() + word)
            lines[-1].append(word)
    return lines


def _inline(fragment: Any) -> str:
    if not isinstance(fragment, str):
        return rf"\({html.escape(as_latex(fragment))}\)"
    # MathJax would take a label's dollars and backslashes for formulas, but it leaves code alone.
    is_code = isinstance(fragment, Code) or "$" in fragment or "\\" in fragment
    return f"<code>{html.escape(fragment)}</code>" if is_code else html.escape(fragment)


def _html(steps: Sequence[Step], tag: str) -> str:
    items = [
        "".join(map(_inline, step.words))
        + "".join(rf"<div>\[{html.escape(_latex(each))}\]</div>" for each in step.formulas)
        + (_html(step.within, "ul") if step.within else "")
        for step in steps
    ]
    return f"<{tag}>{''.join(f'<li>{each}</li>' for each in items)}</{tag}>"
