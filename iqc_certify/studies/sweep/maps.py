"""A sweep as a heat map over two inputs."""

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
    "failed": "#FFFFFF",
}


def draw_maps(figure: Figure, panels: list[Axes], parts: Parts, plotted: Plotted) -> None:
    values = [block.quantity(plotted) for block, _ in parts]
    proved = np.concatenate([a[np.isfinite(a) if plotted.may_vanish else a > 0] for a in values])
    limits = (proved.min(), plotted.top or proved.max()) if len(proved) else (0.5, 1)
    norm = (LogNorm if is_logarithmic(plotted, parts) else Normalize)(*limits)
    shades = colormaps["YlGnBu"](np.linspace(0.12, 1, 256))  # white is for failed points
    palette = ListedColormap(shades if plotted.larger_is_better else shades[::-1])
    present, remaining = set(), iter(panels)
    for (block, view), array in zip(parts, values, strict=True):
        statuses = block.cells("status")
        present |= set(statuses.flat)
        regions = np.select([statuses == status for status in REGIONS], range(len(REGIONS)), np.nan)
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
            colours = ListedColormap(list(REGIONS.values()))
            look: Any = {"cmap": colours, "vmin": -0.5, "vmax": len(REGIONS) - 0.5}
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
        figure.colorbar(mesh, ax=panels, label=label, aspect=25)
    handles = [
        Patch(facecolor=colour, edgecolor="0.4", linewidth=0.5, label=status.replace("-", " "))
        for status, colour in REGIONS.items()
        if status in present
    ]
    if handles:
        figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))


def _corners(centres: Array) -> Array:
    """The corners of the cells around a grid of points, which need not be rectangular."""
    if not np.isfinite(centres).all():
        raise InputError("a map needs both inputs to have a value at every point: use kind lines")
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    return (padded[1:, 1:] + padded[1:, :-1] + padded[:-1, 1:] + padded[:-1, :-1]) / 4
