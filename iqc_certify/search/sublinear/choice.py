"""Which sublinear bound to seek: the measure, the order, and how much the proof may remember."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.exact import LARGEST_FLOAT, ZERO, binary
from iqc_certify.core.horizon.members import can_replay
from iqc_certify.core.sublinear.checker import DecayChecker, DecayClaim
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.present.outcome import Outcome
from iqc_certify.search.horizon.members import worst_members
from iqc_certify.search.horizon.trials import Trials
from iqc_certify.search.sublinear.constants import Constants
from iqc_certify.search.sublinear.program import DecayProgram
from iqc_certify.spec.horizon.endless import EndlessQuestion
from iqc_certify.spec.horizon.posing import ROUNDED
from iqc_certify.spec.spec import Spec

SAMPLES = (30, 60, 90)  # steps after which examples show how fast the measure can fall at best
# Of the leading coefficient that the examples allow: no larger shape is tried from here.
NEAR_BEST = 0.998
GROWTH = 10  # of the examples, at which no proof is sought
AFFORDABLE = 800  # unknowns, up to which a longer history, or a gain in the constant, is sought
GAIN = 1.005  # by which a larger shape must do better


LOSSES = {2: (fmpq(1, 3), fmpq(1, 2), fmpq(2, 3)), 1: (fmpq(4, 3), fmpq(3, 2), fmpq(5, 3))}


class Shape(NamedTuple):
    first: int  # the steps of the opening
    history: int
    with_extra: bool = False


class Goal(NamedTuple):
    is_sum: bool
    order: int
    loss: fmpq = ZERO


USUAL = (Shape(0, 1), Shape(4, 1), Shape(0, 2))  # from the cheapest on
LAST_RESORTS = (Shape(0, 2, with_extra=True), Shape(2, 2))
FRACTIONAL = (Shape(1, 1),)


def decay_of(spec: Spec, linear: Outcome | None) -> DecayResult | None:
    """None if nothing is to be added to the linear result, or to why there is none."""
    try:
        question = EndlessQuestion(spec)
    except InputError:
        return None
    if linear is None and not question.is_beyond_linear:
        return None
    try:
        searches = [_Search(question, measure) for measure in question.measures()]
    except InputError:
        if linear is None and question.varies:
            raise
        return None
    name, parameters = spec.algorithm.name, question.parameters
    with np.errstate(all="ignore"), suppress(OverflowError):  # floats only suggest
        for search in searches:
            if (claim := search.claim()) is not None:
                attained = search.attained(claim)
                return DecayResult(name, parameters, question.notes, claim, attained, linear)
    if linear is not None:
        return None
    obstacle = searches[0].obstacle if searches else "no measure suggests itself: name one"
    notes = tuple(note for note in question.notes if note != ROUNDED)  # it is about a certificate
    return DecayResult(name, parameters, notes, None, {}, None, obstacle)


def _strength(claim: DecayClaim) -> fmpq:
    """The inverse of the bound, after a good many steps."""
    return claim.certificate.decay.inverse(claim.certificate.problem.lag)(SAMPLES[-1])


class _Search:
    """For one measure."""

    def __init__(self, question: EndlessQuestion, measure: str) -> None:
        self.question, self.measure = question, measure
        question.horizon(measure, 0)  # refuses a measure that makes no sense here
        self.obstacle: str | None = None  # why no proof could be sought
        self._checkers: dict[tuple[Shape, bool, fmpq], DecayChecker | None] = {}

    def _example(self, count: int, iterate: str = "last") -> fmpq:
        """A checked lower bound on the measure after so many steps, from a start of 1."""
        with suppress(InputError):
            problem = self.question.horizon(self.measure, count, iterate)
            if can_replay(problem.transcript) and (
                found := next(worst_members(Trials(problem)), None)
            ):
                return max(min(found.attained.lower, LARGEST_FLOAT), fmpq(0))
        return fmpq(0)

    @cached_property
    def examples(self) -> list[fmpq]:
        return list(map(self._example, SAMPLES))

    def _goals(self) -> Iterator[Goal]:
        """From the best on. Examples rule some out, and a search the rest."""
        first, _, last = examples = list(map(float, self.examples))
        slope = math.log(max(examples) / last, SAMPLES[-1] / SAMPLES[0]) if last else 2.0
        if last > GROWTH * first > 0 or (self.measure == "distance" and slope < 1e-9):
            self.obstacle = f"examples get no better from {SAMPLES[0]} to {SAMPLES[-1]} steps"
            return
        # A slope well below 1 may only be the slow beginning of a run with short steps.
        highest = 1 if 0.8 < slope < 1.3 else 3 if slope > 2.5 else 2
        for order in range(highest, 0, -1):
            yield Goal(False, order)
            if self.question.varies:  # those between this order and the next
                yield from (Goal(False, 2, loss) for loss in LOSSES.get(order, ()))
        yield from (Goal(True, order) for order in range(3 if highest > 1 else 1, 0, -1))

    def _allowed(self, order: int) -> float:
        """An estimate of the largest leading coefficient, by differences of 1/measure."""
        if order >= len(SAMPLES) or not all(self.examples):
            return math.inf
        differences = np.diff([1 / float(example) for example in self.examples], order)
        return float(differences[-1]) / (math.factorial(order) * SAMPLES[0] ** order)

    def _checker(self, shape: Shape, goal: Goal) -> DecayChecker | None:
        key = shape, goal.is_sum, goal.loss
        if key not in self._checkers:
            try:
                self._checkers[key] = self._first_checker(shape, goal)
            except InputError as error:
                self._checkers[key], self.obstacle = None, str(error)
        if any(self._checkers.values()):
            self.obstacle = None
        return self._checkers[key]

    def _first_checker(self, shape: Shape, goal: Goal) -> DecayChecker:
        *others, last = self.question.problems(self.measure, shape.first, shape.with_extra)
        for problem in others:
            with suppress(InputError):  # the next lag may do
                return DecayChecker(problem, shape.history, goal.is_sum, goal.loss)
        return DecayChecker(last, shape.history, goal.is_sum, goal.loss)

    def _best(self, goal: Goal) -> DecayClaim | None:
        best, degree = None, goal.order - 1 if goal.is_sum else max(goal.order, 2)
        for shape in FRACTIONAL if goal.loss else USUAL + LAST_RESORTS:
            if best and shape in LAST_RESORTS:
                break
            has_point = not shape.with_extra or self.question.extra_points()
            if not has_point or (checker := self._checker(shape, goal)) is None:
                continue
            program = DecayProgram(checker, goal.order, degree)
            weight = [0.0] if best is None else list(map(float, best.certificate.decay.weight))
            if program.sdp.count > AFFORDABLE and (shape.history > 1 or weight[0]):
                continue
            is_unlikely = goal.order > 1 and not (best or self.question.varies)
            if is_unlikely and shape != USUAL[0] and program.sdp.count > AFFORDABLE / 2:
                break  # constant coefficients seldom give more than 1/k
            constants = Constants(program)
            # A bound that is infinite at k = 0 may gain there from a longer opening.
            to_beat = weight[-1] * (GAIN if weight[0] else 1 / GAIN)
            if constants.leading > to_beat and (claim := constants.proved()) is not None:
                best = claim if best is None else max(best, claim, key=_strength)
            if best is not None and self._is_final(best):
                break
        return best

    def _is_final(self, claim: DecayClaim) -> bool:
        decay, lag = claim.certificate.decay, claim.certificate.problem.lag
        if decay.is_sum or decay.loss:
            return True
        allowed = self._allowed(len(decay.weight) - 1)
        return bool(decay.weight[0] or lag) and float(decay.weight[-1]) >= NEAR_BEST * allowed > 0

    def claim(self) -> DecayClaim | None:
        return next(filter(None, map(self._best, self._goals())), None)

    def attained(self, claim: DecayClaim) -> dict[int, fmpq]:
        """By k: the share of the bound that a checked example reaches."""
        decay, lag = claim.certificate.decay, claim.certificate.problem.lag
        examples = self.examples
        if decay.is_sum:  # leaving out k = 0 only makes the best iterate worse
            examples = [self._example(count, "best") for count in SAMPLES]
        shares = {
            k: found * decay.inverse(lag)(k) for k, found in zip(SAMPLES, examples, strict=True)
        }
        for k in shares if decay.loss else ():  # in floats, and so rounded down a little
            factor = ((claim.certificate.problem.opening.count + 1) / (k + 1)) ** float(decay.loss)
            shares[k] *= binary(factor * (1 - 1e-12))
        return {k: share for k, share in shares.items() if share}
