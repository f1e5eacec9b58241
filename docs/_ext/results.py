"""Run each page's pycon blocks in order, and show formulas and figures in place of their text."""

import base64
import contextlib
import doctest
import io
from collections.abc import Iterator
from typing import Any
from unittest import mock

import matplotlib.pyplot as plt
import sympy as sp
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.transforms import SphinxTransform

DOTS_PER_INCH = 160
PIXELS_PER_INCH = 96


def _value(example: doctest.Example, names: dict[str, Any]) -> Any:
    """What the prompt would echo. The tests, not the site, compare it with the page."""
    echoed = [None]
    expected = contextlib.suppress(Exception) if example.exc_msg else contextlib.nullcontext()
    with expected, mock.patch("sys.displayhook", echoed.append), contextlib.redirect_stdout(io.StringIO()):
        exec(compile(example.source, "<page>", "single"), names)
    return echoed[-1]


def _latex(value: Any) -> str | None:
    if isinstance(value, sp.Basic | sp.MatrixBase):
        return sp.latex(value)
    if isinstance(value, tuple) and value and all(parts := [_latex(each) for each in value]):
        return r",\qquad ".join(parts)
    return value.latex() if hasattr(value, "latex") else None


def _figures(description: str) -> Iterator[nodes.image]:
    for figure in map(plt.figure, plt.get_fignums()):
        figure.savefig(png := io.BytesIO(), format="png", dpi=DOTS_PER_INCH, bbox_inches="tight")
        yield nodes.image(
            uri=f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}",
            alt=description,
            width=f"{figure.get_tightbbox().width * PIXELS_PER_INCH:.0f}px",
            classes=["result", "no-scaled-link"],
        )
        plt.close(figure)


def _shown(block: str, names: dict[str, Any]) -> Iterator[nodes.Element]:
    text = ""
    for example in doctest.DocTestParser().get_examples(block):
        value = _value(example, names)
        text += ">>> " + example.source.rstrip().replace("\n", "\n... ") + "\n"
        if latex := _latex(value):
            yield nodes.literal_block(text, text, language="pycon")
            yield nodes.math_block(latex, latex, nowrap=False, number=None)
            text = ""
        elif "<Axes" not in example.want:
            text += example.want.replace("<BLANKLINE>", "")
    if text:
        yield nodes.literal_block(text, text, language="pycon")
    yield from _figures("The figure that the code above draws")


class Results(SphinxTransform):
    default_priority = 400  # before Sphinx collects the images

    def apply(self, **options: Any) -> None:
        names = {"__name__": "__main__"}
        for block in list(self.document.findall(nodes.literal_block)):
            if block.get("language") == "pycon":
                shown = list(_shown(block.astext(), names))
                for node in shown:
                    node.source, node.line = block.source, block.line
                block.replace_self(shown)


def setup(app: Sphinx) -> dict[str, bool]:
    plt.switch_backend("agg")
    app.add_transform(Results)
    return {"parallel_read_safe": True}
