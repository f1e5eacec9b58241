"""HTML for notebooks. It shows what is known already, and never integrates."""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from measurekit.pieces import law as laws
from measurekit.pieces.atoms import Atoms
from measurekit.pieces.line import Line
from measurekit.pieces.piece import Piece

if TYPE_CHECKING:
    from measurekit.measures.measure import Measure

_MOST_ROWS = 12


def code(text: str) -> str:
    """Users' text. Notebooks look for `$` mathematics everywhere but in code."""
    return f"<code>{html.escape(text)}</code>"


def table(head: Sequence[str], rows: Iterable[Sequence[str]], caption: str = "") -> str:
    """The first cell of each row is users' text."""
    lines = ["".join(f"<th>{html.escape(cell)}</th>" for cell in head)]
    lines += [
        f"<th>{code(name)}</th>" + "".join(f"<td>{html.escape(cell)}</td>" for cell in cells)
        for name, *cells in rows
    ]
    title = f"<caption>{html.escape(caption)}</caption>" if caption else ""
    return f"<table>{title}{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def verdict_html(text: str) -> str:
    """A sentence that starts with its conclusion and a colon."""
    conclusion, _, reason = text.partition(": ")
    return f"<p><strong>{html.escape(conclusion)}</strong>: {code(reason)}</p>"


def measure_html(measure: Measure) -> str:
    """The repr and, for a measure on the line that is more than a named law, a table of its parts."""
    text = f"<p>{code(repr(measure))}</p>"
    if measure._is_symbolic:
        return text
    if measure._has_names:
        shapes = measure._shapes.items()  # type: ignore[attr-defined]
        names = ", ".join(code(name + str(list(shape) or "")) for name, shape in shapes)
        return f"{text}<p>A joint measure of {names}.</p>"
    if measure.batch_shape or measure.event_shape:
        batch = f"A batch of shape {measure.batch_shape}. " if measure.batch_shape else ""
        event = f"On arrays of shape {measure.event_shape}." if measure.event_shape else ""
        return f"{text}<p>{batch}{event}</p>"
    pieces = () if hasattr(type(measure), "from_parameters") else measure.pieces
    if not pieces or not all(isinstance(each, Atoms | Line) and each.is_plain for each in pieces):
        return text
    in_order = sorted(pieces, key=lambda each: each.dimension or 0)
    with np.errstate(all="ignore"):
        rows = list(itertools.islice(itertools.chain.from_iterable(map(_rows, in_order)), _MOST_ROWS))
    count = sum(each.count if isinstance(each, Atoms) else 1 for each in pieces)
    rows += [("…", f"{count - len(rows):,} more", "")] if count > len(rows) else []
    columns = 3 if any(mass for _, _, mass in rows) else 2
    return text + table(("where", "part", "mass")[:columns], [row[:columns] for row in rows])


def _rows(piece: Any) -> Iterator[tuple[str, str, str]]:
    if isinstance(piece, Atoms):
        weight = piece.weight.each(lambda part: part[:_MOST_ROWS])
        for point, log in zip(piece.points[:_MOST_ROWS], weight.log, strict=True):
            yield _place(point) if isinstance(point, float) else str(point), "atom", _mass(piece, log)
    else:
        mass = _mass(piece, piece.total.log) if _has_known_mass(piece) else ""
        yield (
            f"{_place(piece.lo)} to {_place(piece.hi)}",
            "atoms" if piece.discrete else "density",
            mass,
        )


def _place(x: float) -> str:
    """Enough digits to tell neighbours apart, and too few to show a rounding error."""
    return f"{float(x) + 0.0:.15g}"


def _mass(piece: Piece, log: float) -> str:
    """One that is past the floats is not shown as 0 or infinite."""
    digits = 2 if piece.weight.is_simulated else 4
    text = f"exp({log:.7g})" if 700 < abs(log) < np.inf else f"{np.exp(log):.{digits}g}"
    return f"≈{text} (simulated)" if piece.weight.is_simulated else text


def _has_known_mass(piece: Line) -> bool:
    if "total" in piece.__dict__ or piece.law is laws.Flat:
        return True
    if any(piece.cut):
        return piece.has_tails and hasattr(piece.law, "from_parameters")
    return piece.has_tails or laws.formula(piece.law, "mean") is not None
