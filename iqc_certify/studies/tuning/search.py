"""The search of a parameter space for the least loss."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Generic

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import trying
from iqc_certify.core.exact import binary, magnitude, round_significant
from iqc_certify.sdp.solvers import Array
from iqc_certify.studies.tuning.choice import Case, Tuned, to_places
from iqc_certify.studies.tuning.descent import LARGEST_COST, quasi_newton, simplex
from iqc_certify.studies.tuning.objective import NO_PROOF, Trial
from iqc_certify.studies.tuning.space import Space

DIGITS = 15  # of a trial value, so that it survives as a float
# In scales: the step for a slope from the dual, and for one from two losses.
DUAL_STEP, DIFFERENCE_STEP = fmpq(1, 10**10), fmpq(1, 10**6)
KICK = 1e-3  # in scales: a given point often lies on a kink, or where the method has fewer states
GUESSES_TRIED = 12  # each costs a search, and the ranking on linear oracles is good
NOTICEABLE = 10  # in tolerances: a smaller change of the loss may be the solver's error
POINT_DRIFT, LOSS_DRIFT = 16, 3  # a point or a loss that is this far from its unit needs a new one


class _Finished(Exception):
    pass


class TuningSearch(Generic[Case]):
    """Remembers the best points that it has tried. It stops at a loss of `enough`.

    The objective takes a case, and a loss above which the exact value is of no interest.
    """

    def __init__(
        self,
        space: Space[Case],
        objective: Callable[[Case, float], Trial],
        budget: int,
        enough: float,
    ) -> None:
        self.space, self.objective, self.tol = space, objective, space.tol
        self.budget, self.enough = budget, enough
        self.evaluations = 0
        self.lowest: tuple[float, Tuned] = (math.inf, ())
        self.best: tuple[float, Tuned] = (math.inf, ())  # the lowest that is admissible
        self._last: tuple[Tuned, Trial] = ((), NO_PROOF)
        self._scales: Array = np.ones(len(space.names))
        self._unit = 1.0
        self._met_no_value = False  # in this round: slopes cannot follow the edge of such a region
        self._random = np.random.default_rng(0)

    def trial(self, point: Tuned, ceiling: float = math.inf) -> Trial:
        self.evaluations += 1
        try:
            with trying(f"trial {self.evaluations}"):
                trial = self.objective(self.space.case(point), ceiling)
        except (InputError, OverflowError):
            trial = NO_PROOF
        if trial.loss < self.lowest[0]:
            self.lowest = trial.loss, point
        if trial.admissible and trial.loss < self.best[0]:
            self.best = trial.loss, point
        return trial

    def try_guesses(self) -> None:
        for point in islice(self.space.guesses(), GUESSES_TRIED):
            self.trial(point, self.lowest[0])

    def descend(self) -> None:
        """Improve on the lowest point in rounds, each on fresh scales, until none can gain."""
        leap, has_slopes = np.zeros(len(self._scales)), self.space.has_slopes
        with suppress(_Finished):
            while self.lowest[0] < math.inf:
                before, origin = self.lowest[0], self._rescale()
                x = (origin + leap) / self._scales + KICK * self._random.normal(size=len(origin))
                self._met_no_value = False
                end = quasi_newton(self, x, self.tol) if has_slopes else "stalled"
                if end == "stationary" and self._ended_at_lowest():
                    return
                if self._has_gained(before) and end == "crawling":
                    # Along a narrow curved ridge: leap ahead, and descend onto it again.
                    leap = 2 * (np.array(self.lowest[1], dtype=float) - origin)
                elif self._has_gained(before) or leap.any():
                    leap = np.zeros_like(leap)
                else:
                    if self._met_no_value or not has_slopes:
                        simplex(self, origin / self._scales, self.tol)
                    if not self._has_gained(before):
                        return

    def _rescale(self) -> Array:
        """Take the units of the parameters and of the loss from the lowest point, and return it."""
        loss, point = self.lowest
        self._scales, self._unit = np.array(self.space.scales(point)), abs(loss) or 1e-9
        return np.array(point, dtype=float)

    def _ended_at_lowest(self) -> bool:
        """Whether the round ended at the lowest loss, in units that still suit that point."""
        (loss, point), last = self.lowest, self._last[1].loss
        within = abs(np.array(point, dtype=float) / self._scales).max() < POINT_DRIFT
        is_lowest = last <= loss + NOTICEABLE * self.tol * abs(loss)
        return within and is_lowest and self._unit < LOSS_DRIFT * abs(loss)

    def _has_gained(self, before: float) -> bool:
        return before - self.lowest[0] > NOTICEABLE * self.tol * self._unit

    def shortest(self) -> Tuned:
        """The best point, with as few digits as keep its loss."""
        loss, point = self.best
        ceiling = loss + self.tol * abs(loss)
        sizes = [magnitude(binary(float(scale))) for scale in self._scales]
        for digits in range(DIGITS):
            rounded = list(point)
            for index, (size, span) in enumerate(zip(sizes, self.space.intervals, strict=True)):
                if point[index] not in (span.low, span.high):
                    rounded[index] = to_places(point[index], digits - size)
            short = self.space.clip(rounded)
            if short == point:
                break
            trial = self.trial(short, ceiling)
            if trial.admissible and trial.loss <= ceiling:
                return short
        return point

    def _inside(self, x: Array) -> tuple[Tuned, Array]:
        """The point within the bounds that is nearest to x, and how far x lies outside them."""
        values = x * self._scales
        low, high = np.array([span.floats for span in self.space.intervals]).T
        exact = [round_significant(binary(value), DIGITS) for value in values.tolist()]
        return self.space.clip(exact), (values - np.clip(values, low, high)) / self._scales

    def cost(self, x: Array, ceiling: float) -> float:
        """The loss on a scale that turns logarithmic, plus the distance from the bounds."""
        if self.evaluations >= self.budget or self.best[0] <= self.enough:
            raise _Finished
        if not np.isfinite(x * self._scales).all():
            return math.inf
        point, excess = self._inside(x)
        outside = float(abs(excess).sum())
        if point != self._last[0] or self._last[1] is NO_PROOF:
            room = max(ceiling - outside, -LARGEST_COST)
            highest = math.inf if ceiling > LARGEST_COST else math.sinh(room)
            self._last = point, self.trial(point, highest * self._unit)
            self._met_no_value |= self._last[1] is NO_PROOF and ceiling == math.inf
        return math.asinh(self._last[1].loss / self._unit) + outside

    def slope(self, x: Array, direction: Array) -> float:
        (point, trial), (_, excess) = self._last, self._inside(x)
        free, outward = np.where(excess, 0.0, direction), float(np.sign(excess) @ direction)
        if not (length := float(np.linalg.norm(free))):
            return outward
        derivative = self._derivative(point, trial, free / length * self._scales)
        return outward + length * derivative / math.hypot(self._unit, trial.loss)

    def _derivative(self, point: Tuned, trial: Trial, change: Array) -> float:
        """Of the loss along a change of the parameters; zero if no neighbour has a loss."""
        exact = [round_significant(binary(part), 8) for part in change.tolist()]

        def neighbours(size: fmpq) -> Iterator[tuple[float, Tuned]]:
            for step in (size, -size):
                near = tuple(value + step * part for value, part in zip(point, exact, strict=True))
                if self.space.clip(near) == near:
                    yield float(step), near

        if trial.change is not None and (first := next(neighbours(DUAL_STEP), None)):
            step, near = first
            with suppress(InputError):
                if math.isfinite(rise := trial.change(self.space.case(near))):
                    return rise / step
        for step, near in neighbours(DIFFERENCE_STEP):
            if math.isfinite(loss := self.trial(near).loss):
                return (loss - trial.loss) / step
        return 0.0
