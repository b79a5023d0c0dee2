"""A sweep as curves along one input."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from iqc_certify.present.figures import COLOURS, plain
from iqc_certify.sdp.solvers import Array
from iqc_certify.studies.sweep.arrays import QUANTITIES, Parts, suits_log_scale

LEGEND_ROWS = 20  # as many as fit beside the axes
DOTTED_POINTS = 25  # on a longer curve, dots would hide the line
# Styles that stay visible where all three lines coincide, as they do for a tight bound.
LINES: dict[str, dict[str, Any]] = {
    "rho": {"label": "proved", "zorder": 3},
    "rho_lower": {
        "label": r"lower bound on $\rho$",
        "linewidth": 5,
        "alpha": 0.22,
        "solid_capstyle": "butt",
    },
    "reference": {"linestyle": "--", "linewidth": 0.8, "marker": "+", "markersize": 7},
}
_MARK = {"linestyle": "", "markersize": 3.5, "markeredgewidth": 0.8}
MARKS: dict[str, dict[str, Any]] = {
    "undecided": {"label": "undecided", "marker": "o", "markerfacecolor": "white", **_MARK},
    "no-linear-rate": {"label": "no linear rate", "marker": "_", **_MARK},
    "does-not-converge": {"label": "does not converge", "marker": "x", **_MARK},
}


def draw_curves(figure: Figure, parts: Parts, show: str, count: int) -> None:
    axes, many = figure.subplots(), count > len(COLOURS)
    colours = iter(colormaps["turbo"](np.linspace(0.05, 0.95, count)) if many else COLOURS)
    positions, span = _horizontal_axis(axes, parts)
    curves: list[Line2D] = []
    used: set[str] = set()
    for (block, view), position in zip(parts, positions, strict=True):
        data = {column: block.quantity(show, column) for column in LINES}
        data |= {status: block.cells("status") == status for status in MARKS}
        for steps in view.slices():
            # An algorithm that the input does not affect is a level line.
            x = span if position is None else view.cut(position, steps)
            order, colour = np.argsort(x), next(colours)
            cut = {k: np.broadcast_to(view.cut(v, steps), x.shape)[order] for k, v in data.items()}
            used |= _draw_curve(axes, x[order], cut, colour, level=len(curves) % 3)
            label = block.caption(steps)
            if len(parts) > 1:
                label = [plain(block.grid.title), *label]
            curves.append(Line2D([], [], color=colour, label=", ".join(label)))

    axes.set_ylabel(QUANTITIES[show].label)
    axes.set_title(_common(parts), fontsize="medium", pad=18 if used & MARKS.keys() else None)
    if QUANTITIES[show].logarithmic and used & LINES.keys():
        axes.set_yscale("log")
    if many:
        beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "fontsize": 8}
        axes.legend(handles=curves, ncols=math.ceil(count / LEGEND_ROWS), **beside)
    elif count > 1:
        axes.legend(handles=curves)
    colour = "0.25" if count > 1 else COLOURS[0]
    key = {k: Line2D([], [], color=colour, **v) for k, v in (LINES | MARKS).items() if k in used}
    if "reference" in key:
        key["reference"].set_label(_reference_label(parts))
    if key:
        figure.legend(
            handles=key.values(), loc="outside lower center", ncols=3 if len(key) != 4 else 2
        )


def _draw_curve(axes: Axes, x: Array, data: dict[str, Any], colour: Any, level: int) -> set[str]:
    """Returns the names of the lines and marks that it drew."""
    used = set()
    for column, style in LINES.items():
        shown = np.isfinite(data[column])
        if shown.any():
            used.add(column)
            (line,) = axes.plot(x, data[column], color=colour, **style)
            if column == "reference":
                line.set_markevery(math.ceil(len(x) / 12))
            elif column == "rho":  # a point without neighbours would be invisible
                alone = ~np.pad(shown, 1)[2:] & ~np.pad(shown, 1)[:-2]
                dotted = alone | (len(x) <= DOTTED_POINTS)
                line.set(marker="o", markersize=3, markevery=dotted.tolist())
    for status, style in MARKS.items():
        at = x[data[status]]
        if len(at):  # above the top edge, as these points have no rate to show
            used.add(status)
            height, edge = np.full(len(at), 1 + 0.025 * level), axes.get_xaxis_transform()
            axes.plot(at, height, color=colour, transform=edge, clip_on=False, **style)
    return used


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
    elif suits_log_scale(span):
        axes.set_xscale("log")
    return [found[i].values if i in found else None for i in range(len(parts))], span


def _reference_label(parts: Parts) -> str:
    specs = [b.grid.setup for b, _ in parts if np.isfinite(b.numbers("reference")).any()]
    labels = {"closed form" if s.reference else s.algorithm.traits.closed_form_label for s in specs}
    return plain(labels.pop()) if len(labels) == 1 else "closed form or textbook rate"


def _common(parts: Parts) -> str:
    """A title: what every curve or panel has in common."""
    first = parts[0][0]
    fixed = [text for text in first.fixed() if all(text in block.fixed() for block, _ in parts)]
    return ", ".join([plain(first.grid.title), *fixed] if len(parts) == 1 else fixed)
