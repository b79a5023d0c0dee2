"""The picture of a worst case."""

from collections.abc import Callable
from contextlib import suppress
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import PathLike
from iqc_certify.core.text import bound
from iqc_certify.present.figures import COLOURS, drawing
from iqc_certify.search.lower.response import Numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

RAYS, RINGS = 96, 28  # of the grid on which the contours are found
MARKED_STEPS = 80  # a longer run is drawn without a dot at each step


def draw_run(
    points: Numbers,
    distances: Numbers,
    objective: Callable[[list[float]], float],
    rho: fmpq,
    member: str,
    path: PathLike | None,
) -> "Figure":
    """The query points on the objective's contours, and the distances beside rho^k."""
    with drawing(path, size=(8.4, 3.9)) as figure:
        left, right = figure.subplots(1, 2)
        _draw_contours(left, objective, points)
        dimension, plane = points.shape[1], points[:, :2]  # the first plane is the largest
        marker = "o" if len(points) <= MARKED_STEPS else ""
        left.plot(*plane.T, marker=marker, markersize=3, linewidth=1, color=COLOURS[1])
        left.plot(*plane[0], "s", color=COLOURS[1], label="start")
        left.plot(0, 0, "*", color=COLOURS[6], markersize=9, label="solution")
        where = f" in the first 2 of {dimension} dimensions" if dimension > 2 else ""
        left.set(aspect="equal", xlabel="$y_1$", ylabel="$y_2$", title=f"Query points{where}")
        left.grid(False)
        left.legend(loc="upper right", frameon=True)

        steps = np.arange(len(distances))
        label = rf"$\rho^k$, $\rho$ = {bound(rho, upper=False)}"
        right.semilogy(steps, distances / distances[0], linewidth=3, label="simulated")
        right.semilogy(steps, float(rho) ** steps, "--", color=COLOURS[6], linewidth=1, label=label)
        right.set(xlabel="step $k$", ylabel="distance, relative to the start")
        right.set_title(fill(f"On {member}", 44, max_lines=3, placeholder=" ..."))
        if float(rho) == 1:
            right.set_ylim(0.1, 10)
        right.legend()
    return figure


def shown_steps(rho: float, period: int | None) -> int:
    """Enough to go round a cycle a few times, to shrink 1000 times, or to grow 10 times."""
    if rho in (0, 1):
        return max(12, 3 * (period or 0))
    decades = np.log10(rho)
    return max(3, int(max(-3 / decades, 1 / decades)) + 1)


def _draw_contours(
    axes: "Axes", objective: Callable[[list[float]], float], points: Numbers
) -> None:
    """Of the objective on the first plane. An operator has none."""
    reach = 1.15 * abs(points[:, :2]).max() or 1.0
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
    # The function is as detailed near the solution as far from it, so the grid is polar.
    radii = 1.42 * reach * np.linspace(0, 1, RINGS) ** 1.5
    grid = np.outer(radii, np.exp(2j * np.pi * np.linspace(0, 1, RAYS + 1)))
    rest = np.zeros(points.shape[1] - 2)
    with suppress(InputError):
        values = np.array([objective([z.real, z.imag, *rest]) for z in grid.ravel()])
        heights = (np.sign(values) * np.sqrt(abs(values))).reshape(grid.shape)
        if np.ptp(heights) > 0:
            axes.contour(grid.real, grid.imag, heights, 18, colors="0.7", linewidths=0.6)
