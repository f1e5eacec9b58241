"""Words and SymPy formulas as plain text and as LaTeX. No name or label is ever taken for markup."""

import re
import unicodedata
from typing import Any, NamedTuple

import sympy as sp
from sympy.printing.latex import LatexPrinter, greek_letters_set, tex_greek_dictionary
from sympy.printing.str import StrPrinter


class Code(str):
    """Text as it would be typed in Python."""


class Sign(NamedTuple):
    text: str
    latex: str


EQUALS, PROPORTIONAL, FOLLOWS = Sign(" = ", "="), Sign(" ∝ ", r"\propto"), Sign(" ~ ", r"\sim")
COMMA, GAP = Sign(", ", r",\;"), Sign(",   ", r",\qquad")
SUM = Sign("sum of ", r"\sum_i")
LESS, AT_MOST = Sign(" < ", "<"), Sign(" <= ", r"\leq")

# These are set in math mode, where LaTeX, MathJax and MathML converters agree on them.
_SPECIAL = {
    **{each: "\\" + each for each in "_%&#${}"},
    **{each: f"{{{each}}}" for each in "<>|"},
    "\\": r"\backslash ",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "∞": r"\infty ",
    "→": r"\to ",
    "ς": r"\varsigma ",
    "±": r"\pm ",
}
_ORDINARY_NAME = re.compile(r"([A-Za-z][A-Za-z0-9]*(?:_(?:[0-9]+|[A-Za-z]))*)('*)")


def _command(character: str) -> str | None:
    if match := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, "")):
        name = match[2].lower().replace("lamda", "lambda")
        name = name if match[1] == "SMALL" else name.title()
        if name.lower() in greek_letters_set:
            return tex_greek_dictionary.get(name, "\\" + name) + " "
    return _SPECIAL.get(character)


def escaped(text: str, font: str = "text") -> str:
    """For math mode."""
    found, run = [], ""
    for character in text:
        if (command := _command(character)) is None:
            run += character if character.isprintable() else " "
        else:
            found += [f"\\{font}{{{run}}}"] * bool(run) + [command]
            run = ""
    return "".join(found + [f"\\{font}{{{run}}}"] * bool(run))


def _digits(number: Any) -> tuple[str, str]:
    """Seven significant digits, and the power of ten. Three decimals stay even beside a large offset."""
    places = len(str(int(abs(number)))) if 1e4 <= abs(number) < 1e15 else 0
    rounded = sp.Float(number, min(max(7, places + 3), 15))
    mantissa, _, power = sp.sstr(rounded, full_prec=False, min=-5, max=15).partition("e")
    return mantissa.removesuffix(".0").removesuffix("."), power.lstrip("+")


def _is_indicator(value: Any) -> bool:
    return [each.expr for each in value.args] == [1, 0]


class _Text(StrPrinter):
    def _print_Float(self, number: Any) -> str:  # noqa: N802
        return "e".join(filter(None, _digits(number)))

    def _print_Equality(self, test: Any) -> str:  # noqa: N802
        return f"{self._print(test.lhs)} == {self._print(test.rhs)}"

    def _print_Relational(self, test: Any) -> str:  # noqa: N802
        return f"{self._print(test.lhs)} {test.rel_op} {self._print(test.rhs)}"

    def _print_Abs(self, value: Any) -> str:  # noqa: N802
        return f"|{self._print(value.args[0])}|"

    def _print_Derivative(self, value: Any) -> str:  # noqa: N802
        return f"d{self._print(value.expr)}/d{self._print(value.variables[0])}"

    def _print_MatrixBase(self, matrix: Any) -> str:  # noqa: N802
        return self._print(list(matrix) if matrix.cols == 1 else matrix.tolist())

    def _print_Piecewise(self, value: Any) -> str:  # noqa: N802
        return f"[{self._print(value.args[0].cond)}]" if _is_indicator(value) else self._print_Function(value)


class _Latex(LatexPrinter):
    def _print_Float(self, number: Any) -> str:  # noqa: N802
        mantissa, power = _digits(number)
        return rf"{mantissa} \cdot 10^{{{power}}}" if power else mantissa

    def _print_Derivative(self, value: Any) -> str:  # noqa: N802
        return rf"\frac{{d {self._print(value.expr)}}}{{d {self._print(value.variables[0])}}}"

    def _print_Piecewise(self, value: Any) -> str:  # noqa: N802
        if _is_indicator(value):
            return rf"\left[{self._print(value.args[0].cond)}\right]"
        return super()._print_Piecewise(value)

    def _deal_with_super_sub(self, name: str, style: str = "plain") -> str:
        name = name[1:] if name[:1] == "\\" and name[1:].lower() in greek_letters_set else name
        if (match := _ORDINARY_NAME.fullmatch(name)) is None:
            return f"{{{escaped(name)}}}"
        spelt = super()._deal_with_super_sub(match[1], style)
        spelt = re.sub(r"^[A-Za-z]{2,}", lambda word: rf"\mathrm{{{word[0]}}}", spelt)
        return f"{{{spelt}{match[2]}}}" if match[2] else spelt


def as_text(fragment: Any) -> str:
    if isinstance(fragment, Sign):
        return fragment.text
    return fragment if isinstance(fragment, str) else _Text().doprint(fragment)


def as_latex(fragment: Any) -> str:
    if isinstance(fragment, Sign):
        return f" {fragment.latex} "
    if isinstance(fragment, str):
        return escaped(fragment, "texttt" if isinstance(fragment, Code) else "text")
    return _Latex({"mat_str": "matrix"}).doprint(fragment)
