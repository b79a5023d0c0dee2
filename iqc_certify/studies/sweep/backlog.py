"""Cutting the points that remain into tasks, along the grid's longest axis."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from flint import fmpq

from iqc_certify.studies.sweep.axes import Axis
from iqc_certify.studies.sweep.plan import SweepPlan, TargetGrid
from iqc_certify.studies.sweep.points import TRAIL, Finished, GridPoint, Task, Trail, extend

LONGEST_TASK = 200  # points; about what a worker does before it hands back its rows
TASKS_PER_WORKER = 2  # more would balance better, but each task starts without neighbours


class Backlog:
    def __init__(
        self, plan: SweepPlan, done: Sequence[bool], with_certificates: bool, tol_factor: float = 1
    ) -> None:
        self.plan, self.settings = plan, (with_certificates, tol_factor)  # the last of a `Task`
        self.done = np.array(done, dtype=bool)
        self.boundaries = np.full(plan.size, math.nan)

    @property
    def remaining(self) -> int:
        return int((~self.done).sum())

    def record(self, finished: Sequence[Finished]) -> None:
        numbers = [point.number for point in finished]
        self.done[numbers] = True
        self.boundaries[numbers] = [point.boundary for point in finished]

    def tasks(self, workers: int) -> Iterator[Task]:
        """A task for every point that remains. What they leave undone is for another round."""
        count = TASKS_PER_WORKER * workers if workers > 1 else 1
        size = min(LONGEST_TASK, math.ceil(self.remaining / count))
        for grid, start in zip(self.plan.grids, self.plan.starts, strict=False):
            yield from self._tasks_of(grid, start, size)

    def _tasks_of(self, grid: TargetGrid, start: int, size: int) -> Iterator[Task]:
        plan, order, positions = self.plan, np.arange(grid.size), [0.0]
        if grid.axes:
            along = int(np.argmax(grid.shape))
            order = np.moveaxis(order.reshape(grid.shape), along, -1).ravel()
            positions = _positions(grid.axes[along])
        waiting = np.flatnonzero(~self.done[start + order])
        for first in range(0, len(waiting), size):
            places = waiting[first : first + size].tolist()
            points = []
            for before, place in zip([places[0] - 1, *places], places, strict=False):
                index, step = int(order[place]), place % len(positions)
                follows = step > 0 and before == place - 1
                points.append(
                    GridPoint(start + index, grid.inputs(index), positions[step], follows)
                )
            trail: Trail = []
            for place in range(places[0] - min(TRAIL, places[0] % len(positions)), places[0]):
                gap = float(self.boundaries[start + order[place]])
                extend(trail, positions[place % len(positions)], gap)
            layout = plan.columns, plan.inputs, plan.words
            yield Task(
                plan.question, grid.label, grid.setup, points, trail, *layout, *self.settings
            )


def _positions(axis: Axis) -> list[float]:
    """A coordinate along the axis in which the rate is likely to be smooth."""
    evenly = [float(step) for step in range(len(axis.steps))]
    if axis.is_range:
        return evenly
    for values in zip(*axis.steps, strict=True):
        fits_floats = all(isinstance(v, fmpq) and v.height_bits() < 1000 for v in values)
        if fits_floats and len(set(values)) == len(values):
            floats = [float(value) for value in values]
            return [math.log(value) for value in floats] if min(floats) > 0 else floats
    return evenly
