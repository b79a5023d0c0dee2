"""The picture of a worst case."""

from contextlib import suppress
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import PathLike
from iqc_certify.core.text import bound
from iqc_certify.present.figures import COLOURS, drawing
from iqc_certify.search.lower.response import Numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from iqc_certify.studies.worst_case import WorstCase

RAYS, RINGS = 96, 28  # of the grid on which the contours are found
MARKED_STEPS = 80  # a longer run is drawn without a dot at each step


def draw_worst_case(case: "WorstCase", path: PathLike | None) -> "Figure":
    witness = case.certificate.witness
    assert witness is not None
    with drawing(path, size=(8.4, 3.9)) as figure:
        left, right = figure.subplots(1, 2)
        run = case.run(_shown_steps(case))
        points = run.points[:, 0, :2]  # the first plane is the largest
        _draw_contours(left, case, points)
        marker = "o" if len(points) <= MARKED_STEPS else ""
        left.plot(*points.T, marker=marker, markersize=3, linewidth=1, color=COLOURS[1])
        left.plot(*points[0], "s", color=COLOURS[1], label="start")
        left.plot(0, 0, "*", color=COLOURS[6], markersize=9, label="solution")
        plane = f" in the first 2 of {case.dimension} dimensions" * (case.dimension > 2)
        left.set(aspect="equal", xlabel="$y_1$", ylabel="$y_2$", title=f"Query points{plane}")
        left.grid(False)
        left.legend(loc="upper right", frameon=True)

        steps = np.arange(len(run.distances))
        label = rf"$\rho^k$, $\rho$ = {bound(witness.rho, upper=False)}"
        right.semilogy(steps, run.distances / run.distances[0], linewidth=3, label="simulated")
        right.semilogy(steps, case.rho**steps, "--", color=COLOURS[6], linewidth=1, label=label)
        right.set(xlabel="step $k$", ylabel="distance, relative to the start")
        right.set_title(
            fill(
                f"On {witness.describe(case.certificate.problem)}",
                44,
                max_lines=3,
                placeholder=" ...",
            )
        )
        if case.rho == 1:
            right.set_ylim(0.1, 10)
        right.legend()
    return figure


def _shown_steps(case: "WorstCase") -> int:
    """Enough to go round a cycle a few times, to shrink 1000 times, or to grow 10 times."""
    if case.rho in (0, 1):
        return min(case.steps, max(12, 3 * (case.period or 0)))
    decades = np.log10(case.rho)
    return min(case.steps, max(3, int(max(-3 / decades, 1 / decades)) + 1))


def _draw_contours(axes: "Axes", case: "WorstCase", points: Numbers) -> None:
    """Of the objective on the plane through the solution. An operator has none."""
    reach = 1.15 * abs(points).max() or 1.0
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
    # The function is as detailed near the solution as far from it, so the grid is polar.
    radii = 1.42 * reach * np.linspace(0, 1, RINGS) ** 1.5
    grid = np.outer(radii, np.exp(2j * np.pi * np.linspace(0, 1, RAYS + 1)))
    rest = np.zeros(case.dimension - 2)
    with suppress(InputError):
        values = np.array([case.value([z.real, z.imag, *rest]) for z in grid.ravel()])
        heights = (np.sign(values) * np.sqrt(abs(values))).reshape(grid.shape)
        if np.ptp(heights) > 0:
            axes.contour(grid.real, grid.imag, heights, 18, colors="0.7", linewidths=0.6)
