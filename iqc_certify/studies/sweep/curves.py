"""A sweep as curves along one input."""

import math
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from iqc_certify.present.figures import COLOURS, plain
from iqc_certify.sdp.solvers import Array
from iqc_certify.studies.sweep.arrays import (
    Parts,
    is_logarithmic,
    label_of,
    suits_log_scale,
    title_of,
)
from iqc_certify.studies.sweep.question import Plotted

LEGEND_ROWS = 20  # as many as fit beside the axes
DOTTED_POINTS = 25  # on a longer curve, dots would hide the line
RING_SPACING = 0.021  # of the axes' width: closer rings would merge into a band
# Styles that stay visible where all three lines coincide, as they do for a tight bound.
LINES: dict[str, dict[str, Any]] = {
    "dotted line": {"label": "proved", "zorder": 3},
    "band": {
        "label": r"lower bound on $\rho$",
        "linewidth": 5,
        "alpha": 0.22,
        "solid_capstyle": "butt",
    },
    "crossed dashes": {"linestyle": "--", "linewidth": 0.8, "marker": "+", "markersize": 7},
    "line": {"label": "proved bound", "linewidth": 2, "zorder": 3},
    "rings": {
        "label": "example",
        "linestyle": "",
        "marker": "o",
        "markersize": 6.5,
        "markerfacecolor": "none",
        "markeredgewidth": 0.9,
        "zorder": 5,
    },
    "dashes": {"linestyle": (0, (4, 3)), "linewidth": 0.7, "zorder": 4},
}
_MARK = {"linestyle": "", "markersize": 3.5, "markeredgewidth": 0.8}
MARKS: dict[str, dict[str, Any]] = {
    "undecided": {"label": "undecided", "marker": "o", "markerfacecolor": "white", **_MARK},
    "no-linear-rate": {"label": "no linear rate", "marker": "_", **_MARK},
    "does-not-converge": {"label": "does not converge", "marker": "x", **_MARK},
    "unbounded": {"label": "unbounded", "marker": "^", **_MARK},
    "converges-sublinearly": {"label": "sublinear rate", "marker": "s", **_MARK},
    "converges": {"label": "linear rate", "marker": "*", **_MARK},
}


def draw_curves(figure: Figure, parts: Parts, plotted: Plotted, count: int) -> None:
    axes, many = figure.subplots(), count > len(COLOURS)
    colours = iter(colormaps["turbo"](np.linspace(0.05, 0.95, count)) if many else COLOURS)
    positions, span = _horizontal_axis(axes, parts)
    logarithmic = is_logarithmic(plotted, parts)
    curves: list[Line2D] = []
    used: set[str] = set()
    kinds = _kinds(parts) if plotted.by_kind else {}
    for (block, view), position in zip(parts, positions, strict=True):
        data = {style: block.quantity(plotted, column) for column, style in plotted.lines.items()}
        if logarithmic and plotted.may_vanish:  # an example may, where the bound does not
            data = {style: np.where(array > 0, array, np.nan) for style, array in data.items()}
        marked = set(block.plan.question.unproved)
        if plotted.by_kind:  # each kind of bound has its own line
            heights, own = data.pop("dotted line"), block.kinds()
            data |= {kind: np.where(own == kind, heights, np.nan) for kind in kinds}
            marked = marked - {"converges-sublinearly"} | {"converges"}
        data |= {status: block.cells("status") == status for status in MARKS if status in marked}
        for steps in view.slices():
            # An algorithm that the input does not affect is a level line.
            x = span if position is None else view.cut(position, steps)
            order, colour = np.argsort(x), next(colours)
            cut = {k: np.broadcast_to(view.cut(v, steps), x.shape)[order] for k, v in data.items()}
            used |= _draw_curve(axes, x[order], cut, colour, level=len(curves) % 3)
            for kind, style in kinds.items():
                if np.isfinite(cut[kind]).any():
                    axes.plot(x[order], cut[kind], color=colour, **style)
            label = block.caption(steps)
            if len(parts) > 1:
                label = [title_of(block, parts), *label]
            curves.append(Line2D([], [], color=colour, label=", ".join(label)))

    axes.set_ylabel(label_of(plotted.label, parts))
    axes.set_title(_common(parts), fontsize="medium", pad=18 if used & MARKS.keys() else None)
    if logarithmic and (kinds or used & LINES.keys()):
        axes.set_yscale("log")
    if "rings" in used:
        _thin_rings(axes)
    if many:
        beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "fontsize": 8}
        axes.legend(handles=curves, ncols=math.ceil(count / LEGEND_ROWS), **beside)
    elif count > 1:
        axes.legend(handles=curves)
    colour = "0.25" if count > 1 else COLOURS[0]
    key = {k: Line2D([], [], color=colour, **v) for k, v in (LINES | MARKS).items() if k in used}
    if (reference := plotted.lines.get("reference")) in key:
        key[reference].set_label(_reference_label(parts))
    if "dashes" in key:
        key["dashes"].set_color(_darker(colour))
    key = {k: Line2D([], [], color=colour, label=k, **v) for k, v in kinds.items()} | key
    if key:
        columns = 2 if kinds or len(key) == 4 else 3
        figure.legend(handles=key.values(), loc="outside lower center", ncols=columns)


def _kinds(parts: Parts) -> dict[str, dict[str, Any]]:
    """A style for each kind of sublinear bound."""
    kinds = dict.fromkeys(kind for block, _ in parts for kind in block.kinds().flat if kind)
    styles = zip(kinds, cycle(("-", "--", ":", "-.")), cycle("oDvP<"))
    return {k: {"linestyle": line, "marker": mark, "markersize": 3} for k, line, mark in styles}


def _draw_curve(axes: Axes, x: Array, data: dict[str, Any], colour: Any, level: int) -> set[str]:
    """Returns the names of the lines and marks that it drew."""
    used = set()
    for name in (name for name in data if name in LINES):
        if np.isfinite(data[name]).any():
            used.add(name)
            _draw_line(axes, x, data[name], name, colour)
    for status in (name for name in data if name in MARKS):
        at, style = x[data[status]], MARKS[status]
        if len(at):  # above the top edge, as these points have no value to show
            used.add(status)
            height, edge = np.full(len(at), 1 + 0.025 * level), axes.get_xaxis_transform()
            axes.plot(at, height, color=colour, transform=edge, clip_on=False, **style)
    return used


def _draw_line(axes: Axes, x: Array, y: Array, style: str, colour: Any) -> None:
    shown = np.isfinite(y)
    alone = shown & ~np.pad(shown, 1)[2:] & ~np.pad(shown, 1)[:-2]  # a line would not show these
    (line,) = axes.plot(x, y, color=colour, **LINES[style])
    if style == "dotted line":
        line.set(marker="o", markersize=3, markevery=(alone | (len(x) <= DOTTED_POINTS)).tolist())
    elif style == "line":
        line.set(marker="o", markersize=3, markevery=alone.tolist())
    elif style == "crossed dashes":
        line.set_markevery(math.ceil(len(x) / 12))
    elif style == "dashes":  # in the curve's colour they would vanish on a tight bound
        line.set(color=_darker(colour), marker="_", markersize=12, markevery=alone.tolist())


def _thin_rings(axes: Axes) -> None:
    """Leave out each ring that would overlap the last one drawn, from the right end on."""
    axes.autoscale_view()
    to_axes = axes.transData + axes.transAxes.inverted()
    shape = np.array([1, axes.bbox.height / axes.bbox.width])
    for line in axes.lines:
        if line.get_label() == LINES["rings"]["label"]:
            places = to_axes.transform(line.get_xydata()) * shape
            kept: list[int] = []
            for i in np.flatnonzero(np.isfinite(places).all(axis=1))[::-1].tolist():
                if not kept or math.dist(places[i], places[kept[-1]]) >= RING_SPACING:
                    kept.append(i)
            line.set_markevery(kept)


def _darker(colour: Any) -> tuple[float, float, float]:
    """Or lighter, if it is all but black."""
    red, green, blue = to_rgb(colour)
    if max(red, green, blue) < 0.1:
        return 0.65, 0.65, 0.65
    return 0.35 * red, 0.35 * green, 0.35 * blue


def _horizontal_axis(axes: Axes, parts: Parts) -> tuple[list[Array | None], Array]:
    """Label and scale the axis. Returns the places of each block's points, and of all."""
    drawn = {i: (block, *view.drawn[0]) for i, (block, view) in enumerate(parts) if view.drawn}
    found = {i: block.coordinate(along, name) for i, (block, along, name) in drawn.items()}
    if len({coordinate.label for coordinate in found.values()}) > 1:
        found = {i: block.as_given(name) for i, (block, _, name) in drawn.items()}
    everywhere = np.concatenate([coordinate.values.ravel() for coordinate in found.values()])
    span = np.unique(everywhere[np.isfinite(everywhere)])
    block, along, name = drawn[min(drawn)]
    axes.set_xlabel(found[min(drawn)].label)
    if name in block.plan.words:
        axis = block.grid.axes[along]
        words = [plain(str(step[axis.names.index(name)])) for step in axis.steps]
        axes.set_xticks(range(len(words)), words)
    elif name in block.plan.question.step_counts and len(span):
        _count_axis(axes, span)
    elif suits_log_scale(span):
        axes.set_xscale("log")
    return [found[i].values if i in found else None for i in range(len(parts))], span


def _count_axis(axes: Axes, counts: Array) -> None:
    """A logarithmic axis of whole numbers, which makes room for 0."""
    axes.set_xlabel("steps $N$")
    if counts[0] > 0:
        axes.set_xscale("log")
    else:
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    ticks = [digit * 10**power for power in range(4) for digit in (1, 2, 5)]
    ticks = [tick for tick in (0, *ticks) if counts[0] <= tick <= counts[-1]]
    if len(ticks) < 3:
        ticks = np.unique(np.linspace(counts[0], counts[-1], 6).round()).astype(int).tolist()
    axes.set_xticks(ticks, map(str, ticks))
    axes.tick_params(axis="x", which="minor", labelbottom=False)


def _reference_label(parts: Parts) -> str:
    having = [block for block, _ in parts if np.isfinite(block.numbers("reference")).any()]
    labels = {block.grid.first.reference_label for block in having}
    return plain(labels.pop()) if len(labels) == 1 else parts[0][0].plan.question.any_reference


def _common(parts: Parts) -> str:
    """A title: what every curve or panel has in common."""
    first = parts[0][0]
    fixed = [text for text in first.fixed() if all(text in block.fixed() for block, _ in parts)]
    return ", ".join([title_of(first, parts), *fixed] if len(parts) == 1 else fixed)
