"""Drawing measures on numbers or labels: densities, stems and cdfs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.measures.measure import Measure
from measurekit.measures.probability import _is_whole
from measurekit.plotting.axes import GREY, NOTE, Panel, darker, show_categories, show_view
from measurekit.plotting.outline import Outline
from measurekit.plotting.tracing import Trace, usual_height
from measurekit.plotting.view import Span, View, width

MOST_CATEGORIES = 100
_MOST_DOTS = 60
_NARROWEST, _WIDEST = 1e-280, 1e280
_HEADROOM = 1.12
_WORTH_A_NOTE = 0.01


class Series(NamedTuple):
    """A measure, and its text in the legend if it has any."""

    measure: Measure
    label: str | None
    is_explained: bool = False
    """Whether the label needs no remark on the measure's mass."""


def draw_line(ax: Any, series: Sequence[Series], kind: str, limits: Span | None = None) -> Panel:
    panel = Panel.on(ax)
    if any(each.measure._labels for each in series):
        _draw_labels(panel, series)
        return panel
    outlines = [Outline(each.measure) for each in series]
    panel.view = view = View((limits,)) if limits else _view_of(panel, outlines)
    colours = [panel.next_colour() for _ in series]
    labels = [each.label for each in series]
    if kind == "cdf":
        handles = [_draw_cdf(panel, *each, view) for each in zip(outlines, colours, strict=True)]
    else:
        handles, remarks = _draw_densities(panel, outlines, colours, view)
        labels = [
            each.label + remark if each.label and not each.is_explained else each.label
            for each, remark in zip(series, remarks, strict=True)
        ]
        _note_tails(panel, outlines, colours, view)
    panel.entries += [(handle, label) for handle, label in zip(handles, labels, strict=True) if label]
    if any(each.measure.method == "monte carlo" for each in series):
        ax.annotate(
            "simulated", (1, 1), xycoords="axes fraction", ha="right", va="bottom", color=GREY, **NOTE
        )
    show_view(ax, "x", view, all(is_whole(each.measure) for each in series))
    return panel


def is_whole(measure: Measure) -> bool:
    return not measure._labels and all(map(_is_whole, measure.pieces))


def _view_of(panel: Panel, outlines: list[Outline]) -> View:
    finite = [each.spans for each in outlines if each.spans and each.has_scale]
    groups = finite if any(map(width, finite)) else [each.own_spans for each in outlines]
    is_fresh = not panel.ax.has_data() and panel.ax.get_xscale() == "linear"
    view = View.of(groups, may_break=is_fresh)
    lo, hi = view.limits
    if not max(_NARROWEST, 1e-14 * abs(lo)) < hi - lo < _WIDEST:
        raise UnsupportedError(
            "The range is too wide or too narrow for an axis of floats. Shift or scale the measure first."
        )
    if is_fresh:
        return view
    if panel.ax.get_xscale() == "log":
        x = np.concatenate([each.positive_points for each in outlines])
        lo, hi = (x.min() / 1.5, x.max() * 1.5) if len(x) else (0.01, 100.0)
    if panel.ax.has_data():
        lo, hi = min(lo, *panel.ax.get_xlim()), max(hi, *panel.ax.get_xlim())
    return View(((lo, hi),))


def _quantity(measures: Sequence[Measure]) -> str:
    is_probability = all(abs(each._total.value - 1) <= 1e-9 + 10 * each.error for each in measures)
    return "probability" if is_probability else "mass"


def _draw_densities(
    panel: Panel, outlines: list[Outline], colours: list[str], view: View
) -> tuple[list[Any], list[str]]:
    """Gives each measure's handle for the legend, and what to add to its label."""
    traces = {i: each.density(view) for i, each in enumerate(outlines) if each.stretches}
    stems = {i: each.atoms(view) for i, each in enumerate(outlines) if each.listed or each.runs}
    stems = {i: found for i, found in stems.items() if len(found[0]) or not traces}
    tops = {i: _top(trace, outlines[i], view) for i, trace in traces.items()}
    heights = {i: float(masses.max(initial=0.0)) for i, (_, masses) in stems.items()}
    typical = {i: _typical(trace) for i, trace in traces.items()}
    factors = [
        _factor(each, outlines, *((typical[i], tops) if i in tops else (heights.get(i, 0.0), heights)))
        for i, each in enumerate(outlines)
    ]
    tops |= {i: min(tops[i], 2 * typical[i]) for i in tops if _is_backdrop(outlines[i], outlines, tops)}
    handles: list[Any] = [None] * len(outlines)
    top = max((top * factors[i] for i, top in tops.items()), default=0.0)
    tallest = _HEADROOM * max((height * factors[i] for i, height in heights.items()), default=0.0)
    # A negligible atom beside a density must not fill the frame.
    mixed = [outlines[i].measure for i in stems if i in traces and not outlines[i].is_improper]
    tallest = max([tallest, *[0.01 * float(each._total.value) for each in mixed]])
    # Masses on whole numbers compare with a density. Other stems must not seem to share its scale.
    is_comparable = all(is_whole(outlines[i].measure) for i in stems) and top / 3 < tallest < 3 * top
    top, tallest = (max(top, tallest),) * 2 if is_comparable else (top * (1.25 if stems else 1), tallest)
    if traces or not stems:
        panel.reach("density", top)
    for i, (x, y) in traces.items():
        handles[i] = _draw_curve(panel, Trace(x, y * factors[i]), colours[i], outlines[i].is_improper)
    finite = [outlines[i].measure for i in stems if not outlines[i].is_improper]
    quantity = _quantity(finite) if finite else "mass"
    if stems:
        panel.reach(quantity := panel.name_for_atoms(quantity), tallest)
    for place, (i, (points, masses)) in enumerate(stems.items()):
        shift = place - (len(stems) - 1) / 2
        head = _draw_stems(
            panel,
            quantity,
            points,
            masses * factors[i],
            darker(colours[i]) if i in traces else colours[i],
            shift,
        )
        handles[i] = (handles[i], head) if handles[i] else head
    remarks = [
        "" if not each.is_improper else " (improper)" if factor == 1 else f" (improper, × {factor:g})"
        for each, factor in zip(outlines, factors, strict=True)
    ]
    empty = [
        panel.ax.plot([], [], color=c)[0] if h is None else h for h, c in zip(handles, colours, strict=True)
    ]
    return empty, remarks


def _top(trace: Trace, outline: Outline, view: View) -> float:
    """The height of the frame that a curve needs. A pole or a needle is left to run out of it."""
    usual = usual_height(trace, min(width(outline.spans) or np.inf, width(view.spans)))
    highest = float(np.nanmax(trace.y, initial=0.0))
    return _HEADROOM * highest if highest < 8 * usual or not usual and highest < np.inf else 1.4 * usual


def _typical(trace: Trace) -> float:
    """The height that the curve exceeds on half of its length."""
    return usual_height(trace, 25 * float(np.ptp(trace.x))) if len(trace.x) else 0.0


def _is_backdrop(outline: Outline, outlines: list[Outline], tops: dict[int, float]) -> bool:
    """Whether it is improper, and another measure sets the scale."""
    return outline.is_improper and any(top and not outlines[i].is_improper for i, top in tops.items())


def _factor(outline: Outline, outlines: list[Outline], height: float, tops: dict[int, float]) -> float:
    """An improper measure's scale is arbitrary, so a power of ten brings it to that of the others."""
    if not (height and _is_backdrop(outline, outlines, tops)):
        return 1.0
    ratio = height / max(top for i, top in tops.items() if not outlines[i].is_improper)
    return 1.0 if 0.05 < ratio < 1 else float(10 ** np.floor(np.log10(0.6 / ratio)))


def _draw_curve(panel: Panel, trace: Trace, colour: str, is_improper: bool) -> Any:
    ax, top = panel.axes_for("density"), panel.tops["density"]
    x, y = trace.x, np.where(trace.y > 1e4 * top, np.nan, trace.y)  # far past the frame, renderers overflow
    (curve,) = ax.plot(x, y, color=colour, linewidth=2, linestyle="--" if is_improper else "-", gid="density")
    if not is_improper:
        ax.fill_between(x, np.minimum(trace.y, 2 * top), color=colour, alpha=0.15, linewidth=0)
    if (highest := np.nanmax(trace.y, initial=0.0)) > top and not is_improper:
        i = int(np.nanargmax(trace.y))
        is_settled = not np.isnan(trace.y[max(i - 3, 0) : i + 4]).any()
        text = "↑ ∞" if highest == np.inf else f"↑ {highest:.3g}" if is_settled else "↑"
        at = {"xycoords": ax.get_xaxis_transform(), "xytext": (0, 2), "textcoords": "offset points"}
        for place in np.unique(x[trace.y == highest][[0, -1 if highest == np.inf else 0]]):
            ax.annotate(text, (place, 1), ha="center", va="bottom", color=colour, **at, **NOTE)
    return curve


def _draw_stems(
    panel: Panel, quantity: str, points: np.ndarray, masses: np.ndarray, colour: Any, shift: float
) -> Any:
    """`shift` moves them aside on the page, not in the data, so that one measure does not hide another."""
    from matplotlib.transforms import ScaledTranslation

    ax = panel.axes_for(quantity)
    panel.reach(quantity, _HEADROOM * float(masses.max(initial=0.0)))
    is_sparse = len(points) <= _MOST_DOTS
    aside = ax.transData + ScaledTranslation(shift * is_sparse * 3 / 72, 0, ax.figure.dpi_scale_trans)
    style = {"color": colour, "transform": aside, "gid": "atoms"}
    ax.vlines(
        points, 0, masses, linewidth=2 if len(points) < 25 else 1, alpha=1 if is_sparse else 0.6, **style
    )
    size = 6 if len(points) < 25 else 4 if is_sparse else 1.5
    return ax.plot(points, masses, "o", markersize=size, clip_on=False, in_layout=False, **style)[0]


def _note_tails(panel: Panel, outlines: list[Outline], colours: list[str], view: View) -> None:
    """Says how much of each measure lies outside the frame."""
    while panel.notes:
        panel.notes.pop().remove()
    shares = np.array([each.beyond(view) for each in outlines])
    for side, (text, align) in enumerate([("← {:.0%} beyond", "left"), ("{:.0%} beyond →", "right")]):
        for row, i in enumerate(np.flatnonzero(shares[:, side] >= _WORTH_A_NOTE)):
            at = {
                "xycoords": "axes fraction",
                "xytext": (4 - 8 * side, 12 * row),
                "textcoords": "offset points",
            }
            words = text.format(shares[i, side]).replace("100%", ">99%")
            panel.notes.append(
                panel.ax.annotate(words, (side, 0.12), ha=align, color=colours[i], **at, **NOTE)
            )


def _draw_cdf(panel: Panel, outline: Outline, colour: str, view: View) -> Any:
    trace, points, before, after = outline.cdf(view)
    ax = panel.axes_for("cumulative probability")
    (curve,) = ax.plot(*trace, color=colour, linewidth=2, gid="cdf")
    seen = after - before > (1e-3 if len(points) <= _MOST_DOTS else 1 / _MOST_DOTS)
    dots = {"color": colour, "markersize": 6 if seen.sum() < 25 else 4, "markeredgewidth": 1.3, "zorder": 3}
    if seen.any():
        ax.plot(points[seen], before[seen], "o", markerfacecolor=ax.get_facecolor(), gid="open", **dots)
        ax.plot(points[seen], after[seen], "o", gid="closed", **dots)
    ax.set_ylim(-0.04, 1.04)
    return curve


def _draw_labels(panel: Panel, series: Sequence[Series]) -> None:
    laws = [dict(zip(each.measure.points.tolist(), each.measure.masses, strict=True)) for each in series]
    panel.categories = list(dict.fromkeys([*panel.categories, *[label for law in laws for label in law]]))
    if len(panel.categories) > MOST_CATEGORIES:
        raise UnsupportedError(
            f"There are {len(panel.categories):,} labels, and at most {MOST_CATEGORIES} can be drawn. "
            "Restrict the measure to some of them."
        )
    quantity = panel.name_for_atoms(_quantity([each.measure for each in series]))
    for i, (each, law) in enumerate(zip(series, laws, strict=True)):
        places = np.array([panel.categories.index(label) for label in law], dtype=float)
        shift = 3 * (i - (len(series) - 1) / 2)
        head = _draw_stems(panel, quantity, places, np.array(list(law.values())), panel.next_colour(), shift)
        panel.entries += [(head, each.label)] if each.label else []
    show_categories(panel.ax, "x", panel.categories)
