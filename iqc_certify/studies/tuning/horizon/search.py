"""The search of a family for the least bound, which has kinks and many local minima.

A descent is sequential linearization in a trust region. It starts from the given method; from the
best schedules of one step fewer, with a step put in at each place; and from random changes of the
best point so far. The random numbers are seeded, and nothing depends on the clock.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

import numpy as np

from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import doing
from iqc_certify.core.exact import binary, magnitude
from iqc_certify.sdp.solvers import Array
from iqc_certify.spec.horizon.posing import pose_bound
from iqc_certify.studies.tuning.choice import Tuned, to_places
from iqc_certify.studies.tuning.horizon.program import FloatProgram, Trial

FIRST_RADIUS, LARGEST_RADIUS, SMALLEST_RADIUS = 0.3, 1.0, 1e-6  # of the trust region, in scales
POOR, GOOD = 0.25, 0.7  # shares of its promise that a step keeps: the region shrinks, or grows
ROUGH = 1e-4  # the relative gain at which a descent ends, while minima are compared
FINER, FINEST = 100, 1e-9  # a solve is finer than the gains that it must tell apart
MAX_ITERATIONS, LAST_ITERATIONS = 60, 300  # of a descent among many, and of the last one
USUAL_DESCENT = 15  # evaluations, by which the budget is shared out
KEPT = 2  # schedules of each length that are lengthened
GROWTH, EXPLORATION = 0.7, 0.9  # shares of the budget: to lengthen schedules, and before the end
AGREEMENT = 4  # random changes in a row that lead back to the best bound: there is one minimum
SHRINKING, MAX_SHRINKINGS = 4, 20  # of a start whose steps are much too long
ROUNDING, MOST_DIGITS = 10, 13  # in tolerances: what short numbers may add to the bound
REORDERING = 2 / 3  # of the random changes of a schedule: its minima differ mostly in order
SPREAD = 0.5  # of a random change, in scales


class _Spent(Exception):
    pass


class DesignSearch:
    """`best` is the best point so far."""

    def __init__(self, program: FloatProgram, budget: int) -> None:
        self.program, self.budget = program, budget
        self.tolerance = program.family.given.options.tol
        self.best = Trial(program.family.start)
        self.evaluations = 0
        self.was_cut_short = False  # whether the budget ended a part of the search
        self._allowed = EXPLORATION * budget
        self._random = np.random.default_rng(0)

    def run(self) -> None:
        with self._within(EXPLORATION):
            self.program = self._opening(self.program)
            self._descend(self.program, self.program.origin, "from the given method")
            if self.program.family.has_schedule:
                self._grow()
            self._hop()
        with self._within(1):
            self._polish()

    def shortest(self) -> Tuned:
        """The best point, with as few digits as keep its bound."""
        program, family, lowest = self.program, self.program.family, self.best.bound
        best = family.exact(np.where(program.matter, self.best.point, family.start))
        ceiling = lowest + ROUNDING * self.tolerance * abs(lowest)
        sizes = [magnitude(binary(scale)) for scale in program.scales.tolist()]
        for digits in range(MOST_DIGITS if lowest < math.inf else 0):
            pairs = zip(best, sizes, strict=True)
            point = family.clip([to_places(value, digits - size) for value, size in pairs])
            trial = program.trial(np.array(point, dtype=float), _accuracy(self.tolerance))
            with suppress(InputError):
                if trial.bound <= ceiling:
                    pose_bound(family.spec_at(point))
                    return point
        return family.clip(best)

    @contextmanager
    def _within(self, share: float) -> Iterator[None]:
        self._allowed = share * self.budget
        try:
            yield
        except _Spent:
            self.was_cut_short = True

    def _opening(self, program: FloatProgram) -> FloatProgram:
        """Where the given steps are far too long, the worst run is huge, and is no guide."""
        origin, least = program.origin, self._trial(program, program.origin, _accuracy(ROUGH)).bound
        for count in range(1, MAX_SHRINKINGS):
            point = np.clip(origin / SHRINKING**count, *program.family.limits)
            with suppress(InputError):
                shrunk = FloatProgram(program.weights, point)
                if (bound := self._trial(shrunk, point, _accuracy(ROUGH)).bound) < least / 2:
                    program, least = shrunk, bound
                    continue
            if least < math.inf:
                break
        return program

    def _polish(self) -> None:
        """Descend for the last digits. A finer solve may correct the best bound upward."""
        point, tolerance = self.best.point, self.tolerance
        if (finer := self._trial(self.program, point, _accuracy(tolerance))).bound < math.inf:
            self.best = finer
            self._descend(self.program, point, "for the last digits", tolerance, LAST_ITERATIONS)

    def _trial(self, program: FloatProgram, point: Array, accuracy: float) -> Trial:
        if self.evaluations >= self._allowed:
            raise _Spent
        self.evaluations += 1
        trial = program.trial(point, accuracy)
        if program is self.program and trial.bound < self.best.bound:
            self.best = trial
        return trial

    def _descend(
        self,
        program: FloatProgram,
        point: Array,
        where: str,
        tolerance: float = ROUGH,
        iterations: int = MAX_ITERATIONS,
    ) -> Trial:
        accuracy, radius = _accuracy(tolerance), FIRST_RADIUS
        at = self._trial(program, point, accuracy)
        for _ in range(iterations):
            if at.bound == math.inf or radius < SMALLEST_RADIUS:
                break
            doing(f"searching {where}")
            units = np.maximum(program.scales, abs(at.point))
            if (step := program.step(at, radius * units, accuracy)) is None:
                radius /= 4
                continue
            point, promised = step[0], at.bound - step[1]
            # In a small region, a small gain may only be the start of a long slope.
            if promised <= tolerance * abs(at.bound) * max(radius, 0.1):
                break
            trial = self._trial(program, point, accuracy)
            gain = at.bound - trial.bound
            if gain < POOR * promised:
                radius = float(abs((point - at.point) / units).max()) / 3
            elif gain > GOOD * promised:
                radius = min(2 * radius, LARGEST_RADIUS)
            at = trial if gain > 0 else at
        return at

    def _grow(self) -> None:
        """Good schedules are made of good shorter ones, so find those of each length in turn."""
        family = self.program.family
        tables: list[Array] = []
        for steps in range(1, family.steps + 1):
            left = GROWTH * self.budget - self.evaluations
            if (descents := int(left / USUAL_DESCENT / (family.steps + 1 - steps))) <= 0:
                return
            found, program = [], self.program
            with suppress(InputError):  # the question may have no meaning for fewer steps
                if steps < family.steps:
                    program = self._opening(FloatProgram.of(family.shortened(steps)))
                starts = [*map(program.family.point, self._lengthened(tables))] or [program.origin]
                where = f"with {steps} of {family.steps} steps"
                found = [self._descend(program, start, where) for start in starts[:descents]]
            tables = [program.family.table(one.point) for one in islice(_distinct(found), KEPT)]

    def _lengthened(self, tables: list[Array]) -> Iterator[Array]:
        for table in tables:
            for place in self._random.permutation(len(table) + 1):
                yield np.insert(table, place, np.median(table, axis=0), axis=0)

    def _hop(self) -> None:
        """Descend from random changes of the best point, until many in a row gain nothing."""
        patience = AGREEMENT + 2 * self.program.family.steps
        failures = agreements = 0
        while failures < patience and agreements < AGREEMENT:
            before = self.best.bound
            found = self._descend(self.program, self._changed(self.best.point), "near the best")
            has_gained = found.bound < before and not _is_same(found.bound, before)
            failures = 0 if has_gained else failures + 1
            agreements = agreements + 1 if _is_same(found.bound, before) else 0

    def _changed(self, point: Array) -> Array:
        """Reverse or rotate a stretch of the schedule, or else disturb every value."""
        family, random = self.program.family, self._random
        if family.has_schedule and random.random() < REORDERING:
            table = family.table(point)
            first, last = sorted(random.choice(len(table), 2, replace=False))
            part = table[first : last + 1]
            turned = np.roll(part, random.choice([-1, 1]), axis=0)
            part[:] = part[::-1] if random.random() < 1 / 2 else turned
            return family.point(table)
        # The changes of one step share the spread, or together they would make it unstable.
        spread = SPREAD / math.sqrt(max(1, len(point) / family.steps))
        change = spread * random.normal(size=len(point)) * self.program.matter
        return np.clip(point + change * self.program.scales, *self.program.limits)


def _accuracy(tolerance: float) -> float:
    return max(tolerance / FINER, FINEST)


def _is_same(bound: float, other: float) -> bool:
    return math.isclose(bound, other, rel_tol=ROUGH)


def _distinct(trials: list[Trial]) -> Iterator[Trial]:
    """One for each bound, from the lowest."""
    last = math.inf
    for trial in sorted(trials, key=lambda trial: trial.bound):
        if trial.bound < math.inf and not _is_same(trial.bound, last):
            yield trial
            last = trial.bound
