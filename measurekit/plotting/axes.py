"""Matplotlib's axes: making them, scaling them and writing on them."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from measurekit._extras import optional
from measurekit.plotting.view import View, width

PLAIN = {"parse_math": False, "usetex": False}
"""Keeps users' text from being read as mathematics."""
NOTE = {"fontsize": "small", **PLAIN}
GREY = "0.35"
_LONGEST_LABEL = 40


def pyplot() -> Any:
    return optional("matplotlib.pyplot", "plot")


def darker(colour: str) -> tuple[float, ...]:
    """For mass that is not a density, so that it stands out from its own measure's curve."""
    from matplotlib.colors import to_rgb

    return tuple(0.68 * each for each in to_rgb(colour))


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


@dataclass
class Panel:
    """What has been drawn on some axes, so that a later call can add to it."""

    ax: Any
    by_quantity: dict[str, Any] = field(default_factory=dict)
    tops: dict[str, float] = field(default_factory=dict)
    entries: list[tuple[Any, str]] = field(default_factory=list)
    categories: list[Any] = field(default_factory=list)
    notes: list[Any] = field(default_factory=list)
    view: View | None = None
    count: int = 0

    @staticmethod
    def on(ax: Any) -> Panel:
        known = getattr(ax, "_measurekit_panel", None)
        if known is None or not ax.has_data():
            ax._measurekit_panel = Panel(ax)
        return ax._measurekit_panel

    def next_colour(self) -> str:
        self.count += 1
        return f"C{self.count - 1}"

    def axes_for(self, quantity: str) -> Any:
        """A mass and a density never share a scale, so the second of them gets the right-hand side."""
        if quantity not in self.by_quantity:
            ax = self.ax.twinx() if self.by_quantity else self.ax
            ax.spines["top"].set_visible(False)
            ax.spines["right"].set_visible(ax is not self.ax)
            if ax is not self.ax:
                ax.grid(False)
                ax.spines[["left", "bottom"]].set_visible(False)
            is_beside = ax is not self.ax and quantity != "density"
            ax.set_ylabel(f"{quantity} of an atom" if is_beside else quantity)
            self.by_quantity[quantity] = ax
        return self.by_quantity[quantity]

    def name_for_atoms(self, wanted: str) -> str:
        """All stems share one scale, which is of probability only while every measure on it is."""
        if wanted == "mass" and (ax := self.by_quantity.get("probability")):
            ax.set_ylabel(ax.get_ylabel().replace("probability", "mass"))
        return next((each for each in ("probability", "mass") if each in self.by_quantity), wanted)

    def reach(self, quantity: str, top: float) -> None:
        self.tops[quantity] = top = max(top, self.tops.get(quantity, 0.0))
        if (ax := self.axes_for(quantity)).get_yscale() == "linear":
            ax.set_ylim(0, top or 1.0)

    def legend(self) -> None:
        if not self.entries:
            return
        if not self.tops:
            write_legend(self.ax, self.entries, loc="best")
            return
        # Matplotlib's own choice of a place would overlook what is drawn against the other scale.
        to_frame = self.ax.transAxes.inverted()
        box = write_legend(self.ax, self.entries, loc="upper right").get_window_extent().transformed(to_frame)
        lines = [line for ax in self.by_quantity.values() for line in ax.lines]
        x, y = to_frame.transform(np.vstack([a.get_transform().transform(a.get_xydata()) for a in lines])).T
        left, right = (np.nanmax(y[side], initial=0.0) for side in (x < 1.03 - box.x0, x > box.x0 - 0.03))
        write_legend(self.ax, self.entries, loc="upper left" if left < min(right, 1) - 0.1 else "upper right")
        if 1 < (growth := min(left, right) / max(box.y0 - 0.02, 0.1)) < 1.6:
            for quantity, top in list(self.tops.items()):
                self.reach(quantity, top * growth)


def write_legend(ax: Any, entries: list[tuple[Any, str]], **options: Any) -> Any:
    # Matplotlib may drop a label that starts with an underscore, so the texts are put in afterwards.
    legend = ax.legend([handle for handle, _ in entries], ["-"] * len(entries), frameon=False, **options)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **PLAIN)
    return legend


def _tick_labels(ticks: list[float]) -> list[str]:
    """With no rounding error on show, unless the ticks need those digits to differ."""
    for digits in range(12, 18):
        labels = [f"{tick + 0.0:.{digits}g}".replace("-", "−") for tick in ticks]
        if len(set(labels)) == len(labels):
            break
    return labels


def show_view(ax: Any, side: str, view: View, is_whole: bool = False) -> None:
    """Sets the limits of the side "x" or "y", and breaks the axis at each gap."""
    from matplotlib.ticker import MaxNLocator

    axis = getattr(ax, f"{side}axis")
    if len(view.spans) > 1:
        ax.set(**{f"{side}lim": view.limits})
        getattr(ax, f"set_{side}scale")("function", functions=(view.forward, view.inverse))
        ticks, size = [], width(view.spans)
        for lo, hi in view.spans:
            # Labels keep clear of the breaks, where they would run into each other.
            clear = min(size / 16, (hi - lo) / 3)
            lo, hi = lo + clear * (lo > view.limits[0]), hi - clear * (hi < view.limits[1])
            bins = max(1, round(ax.bbox.width / ax.figure.dpi * 2 * (hi - lo) / size))
            locator = MaxNLocator(
                bins, integer=is_whole, steps=[1, 2, 5, 10], min_n_ticks=1 + (hi - lo > size / 4)
            )
            ticks += [float(tick) for tick in locator.tick_values(lo, hi) if lo <= tick <= hi]
        axis.set_ticks(ticks, _tick_labels(ticks))
        for (_, lo), (hi, _) in itertools.pairwise(view.spans):
            place, at_foot = ([lo, hi], [0, 0]), getattr(ax, f"get_{side}axis_transform")()
            style = {"marker": (2, 0, -25), "markersize": 10, "color": "black", "clip_on": False}
            ax.plot(*place[:: 1 if side == "x" else -1], linestyle="", transform=at_foot, **style)
    elif is_whole and axis.get_scale() == "linear":
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set(**{f"{side}lim": view.limits})


def show_categories(ax: Any, side: str, categories: list[Any]) -> None:
    texts = [shortened(str(each)) for each in categories]
    is_crowded = side == "x" and len(texts) * max(map(len, texts)) > 9 * ax.bbox.width / ax.figure.dpi
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    getattr(ax, f"{side}axis").set_ticks(range(len(texts)), texts, **PLAIN, **slant)
    ax.set(**{f"{side}lim": (-0.6, len(texts) - 0.4)})
