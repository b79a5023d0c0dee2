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
from matplotlib.transforms import offset_copy

from iqc_certify.present.figures import COLOURS, RINGS, plain
from iqc_certify.sdp.solvers import Array
from iqc_certify.studies.sweep.arrays import (
    Parts,
    is_logarithmic,
    label_of,
    suits_log_scale,
    title_of,
)
from iqc_certify.studies.sweep.question import Plotted

QUADRATICS = "on quadratics only"  # in the label of a reference
LEGEND_ROWS = 20  # as many as fit beside the axes
DOTTED_POINTS = 25  # on a longer curve, dots would hide the line
RING_SPACING = 0.021  # of the axes' width: closer rings would merge into a band
LONG_CURVE_RINGS = 10  # on a curve of more than DOTTED_POINTS
RING_GROWTH, MOST_NESTED = 4, 2  # a ring around that of another curve is this many points wider
MARK_ROWS, MARK_HEIGHT = 7, 5  # above the top edge: their most rows, and one row in points
# All three stay visible where they coincide, as they do for a tight bound.
LINES: dict[str, dict[str, Any]] = {
    "proved": {"label": "proved", "linewidth": 2, "zorder": 3},
    "lower": {"label": "lower bound (an example)", **RINGS},
    "reference": {"linestyle": (0, (4, 3)), "linewidth": 0.9, "zorder": 4},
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
        columns = zip(LINES, plotted.lines, strict=False)
        data = {style: block.quantity(plotted, column) for style, column in columns}
        if logarithmic and plotted.may_vanish:  # an example may, where the bound does not
            data = {style: np.where(array > 0, array, np.nan) for style, array in data.items()}
        marked = set(block.plan.question.unproved)
        if plotted.by_kind:  # each kind of bound has its own line
            heights, own = data.pop("proved"), block.kinds()
            data |= {kind: np.where(own == kind, heights, np.nan) for kind in kinds}
            marked = marked - {"converges-sublinearly"} | {"converges"}
        data |= {status: block.cells("status") == status for status in MARKS if status in marked}
        for steps in view.slices():
            # An algorithm that the input does not affect is a level line.
            x = span if position is None else view.cut(position, steps)
            order, colour = np.argsort(x), next(colours)
            cut = {k: np.broadcast_to(view.cut(v, steps), x.shape)[order] for k, v in data.items()}
            used |= _draw_curve(axes, x[order], cut, colour, row=len(curves) % MARK_ROWS)
            for kind, style in kinds.items():
                if np.isfinite(cut[kind]).any():
                    axes.plot(x[order], cut[kind], color=colour, **style)
            label = block.caption(steps)
            if len(parts) > 1:
                label = [title_of(block, parts), *label]
            curves.append(Line2D([], [], color=colour, label=", ".join(label)))

    axes.set_ylabel(label_of(plotted.label, parts))
    pad = 8 + MARK_HEIGHT * min(count, MARK_ROWS) if used & MARKS.keys() else None
    axes.set_title(_common(parts), fontsize="medium", pad=pad)
    axes.autoscale()
    if logarithmic and (kinds or used & LINES.keys()):
        axes.set_yscale("log")
    if "lower" in used:
        _space_rings(axes, most_nested=0 if many else MOST_NESTED)
    if many:  # heavy lines and rings would fill the gaps between so many curves
        for line in (line for line in axes.lines if line.get_clip_on()):
            line.set(linewidth=line.get_linewidth() / 2, markersize=line.get_markersize() - 1.5)
    if count > 1:
        _name_curves(figure, axes, curves)
    _add_key(figure, parts, plotted, kinds, used, "0.25" if count > 1 else COLOURS[0])


def _name_curves(figure: Figure, axes: Axes, curves: list[Line2D]) -> None:
    """Beside the axes. The figure grows by the legend's width."""
    legend = axes.legend(
        handles=curves,
        loc="center left",
        bbox_to_anchor=(1.01, 0.5),
        ncols=math.ceil(len(curves) / LEGEND_ROWS),
        fontsize=8 if len(curves) > len(COLOURS) else None,
        labelspacing=0.2 if len(curves) > LEGEND_ROWS / 2 else None,
    )
    figure.set_figwidth(figure.get_figwidth() + legend.get_window_extent().width / figure.dpi)


def _add_key(
    figure: Figure, parts: Parts, plotted: Plotted, kinds: dict, used: set[str], colour: str
) -> None:
    """What each style means, below the axes."""
    key = {kind: Line2D([], [], color=colour, label=kind, **style) for kind, style in kinds.items()}
    key |= {k: Line2D([], [], color=colour, **v) for k, v in (LINES | MARKS).items() if k in used}
    if "reference" in key:
        key["reference"].set(label=_reference_label(parts), color=_darker(colour))
    if "lower" in key and plotted.larger_is_better:  # a lower bound on the rate lies above
        key["lower"].set_label("upper bound (an example)")
    if key:
        columns = 2 if kinds or len(key) > 3 else 3
        figure.legend(handles=key.values(), loc="outside lower center", ncols=columns)


def _kinds(parts: Parts) -> dict[str, dict[str, Any]]:
    """A style for each kind of sublinear bound."""
    kinds = dict.fromkeys(kind for block, _ in parts for kind in block.kinds().flat if kind)
    styles = zip(kinds, cycle(("-", "--", ":", "-.")), cycle("oDvP<"))
    return {k: {"linestyle": line, "marker": mark, "markersize": 3} for k, line, mark in styles}


def _draw_curve(axes: Axes, x: Array, data: dict[str, Any], colour: Any, row: int) -> set[str]:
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
            figure: Any = axes.figure
            above = offset_copy(
                axes.get_xaxis_transform(), figure, y=MARK_HEIGHT * (row + 1), units="points"
            )
            axes.plot(at, np.ones(len(at)), color=colour, transform=above, clip_on=False, **style)
            axes.update_datalim(np.c_[at, at], updatey=False)
    return used


def _draw_line(axes: Axes, x: Array, y: Array, style: str, colour: Any) -> None:
    shown = np.isfinite(y)
    alone = shown & ~np.pad(shown, 1)[2:] & ~np.pad(shown, 1)[:-2]  # a line would not show these
    (line,) = axes.plot(x, y, color=colour, **LINES[style])
    if style == "proved":
        line.set(marker="o", markersize=3, markevery=(alone | (len(x) <= DOTTED_POINTS)).tolist())
    elif style == "reference":  # in the curve's colour its dashes would vanish on a tight bound
        line.set(color=_darker(colour), marker="_", markersize=12, markevery=alone.tolist())


def _space_rings(axes: Axes, most_nested: int) -> None:
    """So that no ring touches the next, and those of two curves with one lower bound both show.

    Long curves take turns to have a ring. On short ones the later rings go round the earlier.
    """
    axes.autoscale_view()
    to_axes = axes.transData + axes.transAxes.inverted()
    shape = np.array([1, axes.bbox.height / axes.bbox.width])
    lines = [line for line in axes.lines if line.get_label() == LINES["lower"]["label"]]
    earlier: list[Array] = []
    for turn, line in enumerate(lines):
        places = to_axes.transform(line.get_xydata()) * shape
        shown = np.flatnonzero(np.isfinite(places).all(axis=1))[::-1]
        if len(shown) > DOTTED_POINTS:
            stride = max(len(shown) // LONG_CURVE_RINGS, min(len(lines), len(shown) // 3))
            shown = shown[turn * stride // len(lines) :: stride]
        kept: list[int] = []
        for i in shown.tolist():
            if not kept or math.dist(places[i], places[kept[-1]]) >= RING_SPACING:
                kept.append(i)
        nested = min(sum(_cover(other, places[kept]) for other in earlier), most_nested)
        line.set(markevery=kept, markersize=RINGS["markersize"] + RING_GROWTH * nested)
        earlier.append(places[kept])


def _cover(these: Array, those: Array) -> bool:
    """Whether most of one curve's rings lie on those of another."""
    distances = np.linalg.norm(these[:, None] - those, axis=2)
    return 2 * int((distances < RING_SPACING / 4).sum()) > min(len(these), len(those))


def _darker(colour: Any) -> tuple[float, float, float]:
    """Or lighter, if it is all but black."""
    red, green, blue = to_rgb(colour)
    if max(red, green, blue) < 0.1:
        return 0.65, 0.65, 0.65
    return 0.5 * red, 0.5 * green, 0.5 * blue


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
    if counts[-1] >= 1.5 * ticks[-1]:  # the last count has room for a label of its own
        ticks.append(int(counts[-1]))
    axes.set_xticks(ticks, map(str, ticks))
    axes.tick_params(axis="x", which="minor", labelbottom=False)


def _reference_label(parts: Parts) -> str:
    having = [block for block, _ in parts if np.isfinite(block.numbers("reference")).any()]
    labels = {block.grid.first.reference_label for block in having}
    if len(labels) == 1:
        return plain(labels.pop())
    # Such a rate is often the lowest line, even where the method diverges.
    grids = (block.grid for block in having)
    limited = dict.fromkeys(g.label for g in grids if QUADRATICS in g.first.reference_label)
    caveat = f"\n(for {plain(', '.join(limited))}, {QUADRATICS})" if limited else ""
    return parts[0][0].plan.question.any_reference + caveat


def _common(parts: Parts) -> str:
    """A title: what every curve or panel has in common."""
    first = parts[0][0]
    fixed = [text for text in first.fixed() if all(text in block.fixed() for block, _ in parts)]
    return ", ".join([title_of(first, parts), *fixed] if len(parts) == 1 else fixed)
