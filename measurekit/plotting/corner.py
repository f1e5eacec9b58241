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
from measurekit.plotting.view import View

MOST_ENTRIES = 10
_MOST_LINES = 60
_MOST_POINTS = 2000
_MOST_NOTES = 3


def draw_corner(ax: Any, series: Sequence[Series], kind: str) -> Any:
    joints: list[Any] = [each.measure for each in series]
    entries = _entries(joints)
    grid = _grid(ax, len(entries))
    panels = []
    for i, entry in enumerate(entries):
        marginals = [Series(entry.of(each.measure), each.label) for each in series]
        is_labelled = any(each.measure._labels for each in marginals)
        panels.append(draw_line(grid[i, i], marginals, "density" if is_labelled else kind))
    wholes = [all(is_whole(entry.of(joint)) for joint in joints) for entry in entries]
    remarks: set[str] = set()
    for number, joint in enumerate(joints if len(entries) > 1 else []):
        clouds, colour = clouds_of(joint), f"C{panels[0].count - len(joints) + number}"
        for j, i in itertools.combinations(range(len(entries)), 2):
            pair = Pair(clouds, (entries[j], entries[i]), [panels[j].categories, panels[i].categories])
            remarks |= _draw_pair(grid[i, j], pair, (_view(panels[j]), _view(panels[i])), colour)
    for j, i in itertools.combinations(range(len(entries)), 2):
        for side, k in (("x", j), ("y", i)):
            if panels[k].categories:
                show_categories(grid[i, j], side, panels[k].categories)
            else:
                show_view(grid[i, j], side, _view(panels[k]), wholes[k])
        grid[i, j].spines[["top", "right"]].set_visible(False)
        grid[i, j].tick_params(labelbottom=i == len(entries) - 1, labelleft=j == 0)
        grid[j, i].set_axis_off()
    for i, entry in enumerate(entries):
        grid[-1, i].set_xlabel(str(entry), **PLAIN)
        if i:
            grid[i, 0].set_ylabel(str(entry), **PLAIN)
        if i < len(entries) - 1:
            grid[i, i].set_xlabel(str(entry), **PLAIN)
    _write_key(grid[0, -1], panels[0], remarks)
    return grid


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
        remarks |= {"Some are smoothed from draws."} if surface.is_smoothed else set()
    solid = darker(colour)
    lines = [
        (side, part)
        for side, kind in enumerate(("level", "upright"))
        for part in pair.each(kind, _MOST_LINES)
    ]
    _draw_lines(ax, lines, views, solid)
    points = list(pair.each("points", _MOST_POINTS))
    if points:
        masses = np.array([each.weights.sum() for each in points])
        places = np.array([[each.x[0], each.y[0]] for each in points]).T
        area = min(140, 6000 / len(points)) * masses / masses.max()
        ax.scatter(*places, s=area, color=solid, linewidths=0, zorder=4, gid="points")
        remarks.add("Dots are atoms, sized by mass.")
    curves = pair.whole("curves")
    if has_curves := curves.weights.sum() > 1e-3:
        ax.plot(curves.x[:3000], curves.y[:3000], ".", color=solid, markersize=3, alpha=0.3, gid="curves")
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
    levels = levels[levels > 0]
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
        is_held = density > 1e-3 * tallest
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
    along = part.x if np.ptp(part.x) else part.y
    end = seen[np.argsort(along[seen])[int(0.998 * (len(seen) - 1))]]
    right, high = (view.share(x[end]) > 0.6 for view, x in zip(views, (part.x, part.y), strict=True))
    ax.annotate(
        f"{'' if part.is_exact else '≈'}{share:.0%}",
        (part.x[end], part.y[end]),
        xytext=(-6 if right else 6, -2 if high else 6),
        textcoords="offset points",
        ha="right" if right else "left",
        color=colour,
        fontweight="bold",
        **NOTE,
    )
