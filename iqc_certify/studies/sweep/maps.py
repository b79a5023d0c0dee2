"""A sweep as a heat map over two inputs."""

from collections import Counter
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from iqc_certify.base.errors import InputError
from iqc_certify.sdp.solvers import Array
from iqc_certify.studies.sweep.arrays import (
    Parts,
    is_logarithmic,
    label_of,
    suits_log_scale,
    title_of,
)
from iqc_certify.studies.sweep.question import Plotted

REGIONS = {  # the colour of a map where nothing is proved
    "undecided": "#E69F00",
    "no-linear-rate": "#CC79A7",
    "does-not-converge": "#D0D0D0",
    "unbounded": "#D0D0D0",
    "converges-sublinearly": "#F0E442",
    "failed": "#FFFFFF",
}
# Where the heat shows one kind of sublinear bound: a linear rate, and then the other kinds.
LINEAR, OTHER_KINDS = "#000000", ("#F0E442", "#D55E00", "#8C510A", "#7B3294", "#FB9A99", "#666666")


def _main_kind(parts: Parts) -> tuple[str, list[str]]:
    """The commonest kind of sublinear bound, and the others."""
    counts = Counter(kind for block, _ in parts for kind in block.kinds().flat if kind)
    main, *others = [kind for kind, _ in counts.most_common()] or [""]
    return main, others


def draw_maps(figure: Figure, panels: list[Axes], parts: Parts, plotted: Plotted) -> None:
    values = [block.quantity(plotted) for block, _ in parts]
    labels, flat, caption = [block.cells("status") for block, _ in parts], dict(REGIONS), ""
    if plotted.by_kind:
        main, others = _main_kind(parts)
        kinds = [block.kinds() for block, _ in parts]
        values = [np.where(k == main, v, np.nan) for k, v in zip(kinds, values, strict=True)]
        labels = [np.where(k == "", s, k) for k, s in zip(kinds, labels, strict=True)]
        flat |= {"converges": LINEAR, **dict(zip(others, cycle(OTHER_KINDS)))}
        caption = f"\n{main}"
    proved = np.concatenate([a[np.isfinite(a) if plotted.may_vanish else a > 0] for a in values])
    limits = (proved.min(), plotted.top or proved.max()) if len(proved) else (0.5, 1)
    norm = (LogNorm if is_logarithmic(plotted, parts) else Normalize)(*limits)
    shades = colormaps["YlGnBu"](np.linspace(0.12, 1, 256))  # white is for failed points
    palette = ListedColormap(shades if plotted.larger_is_better else shades[::-1])
    present, remaining = set(), iter(panels)
    for (block, view), array, statuses in zip(parts, values, labels, strict=True):
        present |= set(statuses.flat)
        regions = np.select([statuses == status for status in flat], range(len(flat)), np.nan)
        coordinates = [block.coordinate(*drawn) for drawn in view.drawn]
        for steps in view.slices():
            axes = next(remaining)
            centres = [view.cut(coordinate.values, steps) for coordinate in coordinates]
            corners = []
            for centre, set_scale in zip(centres, (axes.set_xscale, axes.set_yscale), strict=True):
                logarithmic = suits_log_scale(centre) and bool((centre > 0).all())
                set_scale("log" if logarithmic else "linear")
                corners.append(
                    np.exp(_corners(np.log(centre))) if logarithmic else _corners(centre)
                )
            colours = ListedColormap(list(flat.values()))
            look: Any = {"cmap": colours, "vmin": -0.5, "vmax": len(flat) - 0.5}
            axes.pcolormesh(*corners, view.cut(regions, steps), rasterized=True, **look)
            mesh = axes.pcolormesh(
                *corners, view.cut(array, steps), cmap=palette, norm=norm, rasterized=True
            )
            axes.set(xlabel=coordinates[0].label, ylabel=coordinates[1].label)
            axes.grid(False)
            title = [title_of(block, parts), *block.fixed(), *block.caption(steps)]
            axes.set_title(", ".join(title), fontsize="medium")
    if len(proved):
        label = label_of(plotted.on_map or f"proved {plotted.label}", parts)
        figure.colorbar(mesh, ax=panels, label=label + caption, aspect=25)
    handles = [
        Patch(facecolor=colour, edgecolor="0.4", linewidth=0.5, label=_legend(status))
        for status, colour in flat.items()
        if status in present
    ]
    if handles:
        columns = min(2, len(handles)) if plotted.by_kind else len(handles)  # kinds are long
        figure.legend(handles=handles, loc="outside lower center", ncols=columns)


def _legend(region: str) -> str:
    if region == "converges":
        return "linear rate"
    return region.replace("-", " ") if region in REGIONS else region


def _corners(centres: Array) -> Array:
    """The corners of the cells around a grid of points, which need not be rectangular."""
    if not np.isfinite(centres).all():
        raise InputError("a map needs both inputs to have a value at every point: use kind lines")
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[1:, 1:] + padded[1:, :-1] + padded[:-1, 1:] + padded[:-1, :-1]) / 4
