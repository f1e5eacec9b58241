"""Write formulas as MathML, which browsers draw with no script and no network."""

import re

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator


def _markup(node: nodes.Element, display: str) -> str:
    markup = convert(node.astext(), display=display)
    markup = markup.replace("<mi>&#x0007E;</mi>", "<mo>&#x0223C;</mo>")  # it sets \sim as a letter
    # The converter passes on what it does not know as text.
    if unknown := re.findall(r"\\[A-Za-z]+", markup):
        logging.getLogger(__name__).warning("No MathML for %s", ", ".join(unknown), location=node)
    return markup


def _inline(writer: HTML5Translator, node: nodes.math) -> None:
    writer.body.append(_markup(node, "inline"))
    raise nodes.SkipNode


def _block(writer: HTML5Translator, node: nodes.math_block) -> None:
    writer.body.append(f'<div class="formula">{_markup(node, "block")}</div>')
    raise nodes.SkipNode


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_html_math_renderer("mathml", (_inline, None), (_block, None))
    return {"parallel_read_safe": True}
