"""Drawing several variables: each marginal, and each pair below them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from measurekit.errors import UnsupportedError
from measurekit.joint.joint import Joint
from measurekit.plotting.axes import (
    GREY,
    NOTE,
    PLAIN,
    Panel,
    darker,
    pyplot,
    show_categories,
    show_view,
    write_legend,
)
from measurekit.plotting.line import Series, draw_line, is_whole
from measurekit.plotting.pairs import SHARES, Entry, Pair, Part, Surface, clouds_of, smoothed
from measurekit.plotting.slices import slices_of
from measurekit.plotting.view import View

MOST_ENTRIES = 10
_MOST_NOTES = 3


def draw_corner(ax: Any, series: Sequence[Series], kind: str) -> Any:
    joints: list[Any] = [each.measure for each in series]
    entries = _entries(joints)
    marginals = _marginals(series, entries)
    grid = _grid(ax, len(entries))
    panels = [
        draw_line(grid[i, i], each, "density" if any(law.measure._labels for law in each) else kind)
        for i, each in enumerate(marginals)
    ]
    pairs = list(itertools.combinations(range(len(entries)), 2))
    remarks: set[str] = set()
    for number, joint in enumerate(joints if pairs else []):
        if _is_improper(joint):
            remarks.add("An improper measure is shown by\nslices, each to its own scale.")
            continue
        clouds, colour = clouds_of(joint), f"C{panels[0].count - len(joints) + number}"
        for j, i in pairs if clouds else []:
            pair = Pair(clouds, (entries[j], entries[i]), [panels[j].categories, panels[i].categories])
            remarks |= _draw_pair(grid[i, j], pair, (_view(panels[j]), _view(panels[i])), colour)
    for j, i in pairs:
        for side, k in (("x", j), ("y", i)):
            if panels[k].categories:
                show_categories(grid[i, j], side, panels[k].categories)
            else:
                show_view(
                    grid[i, j], side, _view(panels[k]), all(is_whole(each.measure) for each in marginals[k])
                )
        grid[i, j].spines[["top", "right"]].set_visible(False)
        grid[i, j].tick_params(labelbottom=i == len(entries) - 1, labelleft=j == 0)
        grid[j, i].set_axis_off()
    for i, entry in enumerate(entries):
        for below in grid[[i, -1], i]:
            below.set_xlabel(str(entry), **PLAIN)
        if i:
            grid[i, 0].set_ylabel(str(entry), **PLAIN)
    _write_key(grid[0, -1], panels[0], remarks)
    return grid


def _is_improper(joint: Any) -> bool:
    return bool(joint._total.log == np.inf)


def _marginals(series: Sequence[Series], entries: list[Entry]) -> list[list[Series]]:
    """For each entry, its law under each measure."""
    laws = {
        i: [entry.of(each.measure) for entry in entries]
        for i, each in enumerate(series)
        if not _is_improper(each.measure)
    }
    series = list(series)
    for i, each in enumerate(series):
        if i not in laws:
            proper = zip(entries, next(iter(laws.values()), []), strict=False)
            typical = {
                entry: law.median() for entry, law in proper if abs(law.mass() - 1) < 0.1 and not law._labels
            }
            laws[i] = slices_of(each.measure, entries, typical)  # type: ignore[arg-type]
            series[i] = Series(each.measure, each.label and f"{each.label} (improper)")
    return [
        [Series(laws[i][k], each.label, True) for i, each in enumerate(series)] for k in range(len(entries))
    ]


def _entries(joints: list[Joint]) -> list[Entry]:
    shapes = joints[0]._shapes
    for other in joints[1:]:
        joints[0]._check_space(other)
    count = sum(int(np.prod(shape)) for shape in shapes.values())
    if count > MOST_ENTRIES:
        raise UnsupportedError(
            f"This measure has {count:,} numbers, and at most {MOST_ENTRIES} can be drawn in pairs. "
            'Plot a marginal, such as m["a", "b"] or m[:3].'
        )
    return [Entry(name, place) for name, shape in shapes.items() for place in np.ndindex(shape)]


def _grid(ax: Any, size: int) -> np.ndarray:
    if ax is None:
        side = min(1.5 + 2 * size, 16)
        return pyplot().subplots(
            size, size, figsize=(1.25 * side, side), layout="constrained", squeeze=False
        )[1]
    if np.shape(ax) == (size, size):
        return np.asarray(ax, dtype=object)
    if np.ndim(ax) or ax.get_subplotspec() is None:
        raise TypeError(f"ax must be one subplot, or a {size} by {size} array of axes.")
    if size == 1:
        return np.array([[ax]])
    ax.set_axis_off()
    return ax.get_subplotspec().subgridspec(size, size).subplots()


def _view(panel: Panel) -> View:
    return panel.view or View(((-0.6, len(panel.categories) - 0.4),))


def _write_key(ax: Any, first: Panel, remarks: set[str]) -> None:
    if ax is first.ax:
        first.legend()
        return
    if first.entries:
        write_legend(ax, first.entries, loc="upper left")
    ax.text(
        0.04, 0.04, "\n".join(sorted(remarks)), transform=ax.transAxes, color=GREY, in_layout=False, **NOTE
    )


def _draw_pair(ax: Any, pair: Pair, views: tuple[View, View], colour: str) -> set[str]:
    """Gives the lines of the key that explain what it drew."""
    remarks = set()
    if surface := pair.surface(views):
        _draw_contours(ax, surface, colour)
        remarks.add(
            f"Contours hold {', '.join(f'{each:.0%}' for each in SHARES[::-1])}\nof the spread-out mass."
        )
        remarks |= {"Contours with no formula are\nsmoothed from draws."} if surface.is_smoothed else set()
    solid = darker(colour)
    lines = [(side, part) for side, kind in enumerate(("level", "upright")) for part in pair.each(kind)]
    _draw_lines(ax, lines, views, solid)
    points = list(pair.each("points"))
    if points:
        masses = np.array([each.weights.sum() for each in points])
        places = np.array([[each.x[0], each.y[0]] for each in points]).T
        area = min(140, 6000 / len(points)) * masses / masses.max()
        ax.scatter(*places, s=area, color=solid, linewidths=0, zorder=4, gid="points")
        remarks.add("Dots are atoms, sized by mass.")
    curves = pair.whole("curves")
    if has_curves := curves.weights.sum() > 1e-3:
        ax.plot(*curves.scattered(4000), ".", color=solid, markersize=3, alpha=0.3, gid="curves")
    if (specks := pair.whole("specks")).weights.sum() > 1e-3:
        ax.plot(*specks.scattered(4000), ".", color=colour, markersize=2, alpha=0.3, gid="specks")
        remarks.add("Specks are draws from many\nsmall atoms or lines.")
    if lines or has_curves:
        remarks.add("Heavy lines carry mass of their own.")
    singular = [*[part for _, part in lines], *points, *[curves] * bool(has_curves)]
    for part in singular if len(singular) <= _MOST_NOTES else []:
        _note_mass(ax, part, views, solid)
    return remarks


def _draw_contours(ax: Any, surface: Surface, colour: str) -> None:
    from matplotlib.colors import to_rgba

    # A flat density has one level, which rounding must not split.
    levels = surface.levels[np.append(True, np.diff(surface.levels) > 1e-9 * surface.levels[1:])] * (1 - 1e-9)
    levels = levels[(levels > 0) & np.isfinite(5 * levels)]
    if len(levels):
        heights = np.minimum(np.nan_to_num(surface.heights), 4 * levels[-1])
        shades = [to_rgba(colour, alpha) for alpha in (0.12, 0.26, 0.45)[: len(levels)]]
        ax.contourf(surface.x, surface.y, heights, [*levels, 5 * levels[-1]], colors=shades)
        ax.contour(surface.x, surface.y, heights, levels, colors=colour, linewidths=0.8).set_gid("contours")


def _draw_lines(ax: Any, lines: list[tuple[int, Part]], views: tuple[View, View], colour: Any) -> None:
    """Each line is as thick as its mass is dense. `side` is the coordinate that varies along it."""
    shapes = []
    for side, part in lines:
        along = views[side].forward(part[side])
        inside = along[views[side].holds(np.asarray(part[side]))]
        if len(inside) > 1 and (lo := inside.min()) < (hi := inside.max()):
            density = smoothed([along], part.weights, [(lo, hi)])
            extent = views[side].forward(views[side].limits[1])
            shapes.append((side, part, np.linspace(lo, hi, len(density)), density * extent / (hi - lo)))
    for side, part, along, density in shapes:
        across, tallest = views[1 - side], max(each[3].max() for each in shapes)
        half = across.forward(across.limits[1]) * min(0.014, 0.3 / len(shapes)) * density / tallest
        centre = across.forward(np.asarray(part[1 - side])[0])
        fill = ax.fill_betweenx if side else ax.fill_between
        edges = across.inverse(centre - half), across.inverse(centre + half)
        is_held = density > 0.01 * density.max()
        fill(
            views[side].inverse(along),
            *edges,
            where=is_held,
            color=colour,
            linewidth=0.6,
            zorder=3,
            gid="line",
        )


def _note_mass(ax: Any, part: Part, views: tuple[View, View], colour: Any) -> None:
    share = part.weights.sum()
    seen = np.flatnonzero(views[0].holds(part.x) & views[1].holds(part.y))
    if not (0.005 < share < 0.995 and len(seen)):
        return
    # A line's note goes at the frame's edge, where little else is drawn.
    x, y = (view.share(each[seen]) for view, each in zip(views, (part.x, part.y), strict=True))
    if np.ptp(x) and np.ptp(y):
        place = x[(end := np.argsort(x)[int(0.98 * (len(x) - 1))])], y[end]
    else:
        place = 1.0 if np.ptp(x) else x[0], 1.0 if np.ptp(y) else y[0]
    right, high = place[0] > 0.7, place[1] > 0.85 or not np.ptp(x) and place[1] > 0.15
    ax.annotate(
        f"{'' if part.is_exact else '≈'}{share:.0%}",
        place,
        xycoords="axes fraction",
        xytext=(-5 if right else 5, -3 if high else 5),
        textcoords="offset points",
        ha="right" if right else "left",
        va="top" if high else "bottom",
        color=colour,
        fontweight="bold",
        **NOTE,
    )
