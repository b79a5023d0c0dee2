"""Which sublinear bound to seek: the measure, the order, and how much the proof may remember."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import Underway, doing, searching
from iqc_certify.core.sublinear.checker import DecayChecker, DecayClaim
from iqc_certify.core.sublinear.mapped import AnyEndless
from iqc_certify.core.sublinear.problem import Endless
from iqc_certify.methods.nudges import nudged_pairs
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.present.outcome import Outcome
from iqc_certify.sdp.sparse.faces import reduced
from iqc_certify.search.sublinear.constants import Constants, with_early_weights
from iqc_certify.search.sublinear.examples import SAMPLES, Examples
from iqc_certify.search.sublinear.linear_members import LinearMembers
from iqc_certify.search.sublinear.program import DecayProgram, Goal, Shape
from iqc_certify.search.sublinear.recursions import RecursionSearch
from iqc_certify.spec.horizon.endless import BadStep, EndlessQuestion
from iqc_certify.spec.horizon.posing import ROUNDED
from iqc_certify.spec.spec import Spec

# Of the leading coefficient that the examples allow: no larger shape is tried from here.
NEAR_BEST = 0.998
GAIN = 1.005  # by which a larger shape must do better
AFFORDABLE = 650  # unknowns of a program that may only improve on a bound, unless `tight`
ROOM = 0.3  # by which the examples must fall faster than a proved order, for a higher to be sought
LOSSES = [fmpq(n, 6) for n in (2, 3, 4, 8, 9, 10)]  # of the order 2
HANGS = "the proof hangs on how an irrational constant is rounded"

CHEAPEST = Shape(0, 1)
LARGER = (Shape(4, 1), Shape(0, 2))  # may improve on it
LARGER_IN_K = (Shape(2, 1), Shape(0, 2))
RESORTS = (Shape(0, 2, with_extra=True), Shape(2, 2))  # may succeed where it fails
RESORTS_IN_K = (Shape(4, 1), Shape(0, 1, is_rational=True), *RESORTS)
FRACTIONAL = Shape(1, 1)


class Found(NamedTuple):
    claim: DecayClaim
    goal: Goal | None  # None for a recursion
    shape: Shape = CHEAPEST

    @property
    def rank(self) -> tuple[fmpq, fmpq]:
        """The order, and the inverse of the bound after a good many steps."""
        decay, problem = self.claim.certificate.decay, self.claim.certificate.problem
        return decay.order, decay.inverse(problem.lag)(SAMPLES[-1])


def decay_of(spec: Spec, linear: Outcome | None) -> DecayResult | None:
    """None if nothing is to be added to the linear result, or to why there is none."""
    try:
        question = EndlessQuestion(spec)
    except BadStep:
        raise
    except InputError:
        return None
    if linear is None:
        if question.varies or question.names_other_measure:
            return answer(question)
        if not question.is_beyond_linear:
            return None
    with suppress(InputError):
        found = answer(question, linear)
        return found if found.succeeded or linear is None else None
    return None


def answer(question: EndlessQuestion, linear: Outcome | None = None) -> DecayResult:
    searches = [_Search(question, measure) for measure in question.measures()]
    name, parameters = question.algorithm.name, question.parameters

    def so_far(_: KeyboardInterrupt) -> DecayResult:
        with np.errstate(all="ignore"):
            held = (one.so_far for one in searches if one.so_far and one.is_robust(one.so_far))
            claim = next((found.claim for found in held), None)
        return DecayResult(name, parameters, question.notes, claim, {}, linear, interrupted=True)

    def best() -> str | None:
        return next((f"best order {one.so_far.rank[0]}" for one in searches if one.so_far), None)

    progress = searching(so_far, Underway(best=best))
    with progress, np.errstate(all="ignore"), suppress(OverflowError):  # floats only suggest
        for search in searches:
            doing(f"seeking a bound on the {search.measure} for every k")
            if (found := search.best()) is not None and search.is_robust(found):
                claim, attained = search.completed(found), search.examples.shares(found.claim)
                return DecayResult(name, parameters, question.notes, claim, attained, linear)
    obstacle = searches[0].obstacle if searches else "no measure suggests itself: name one"
    notes = tuple(note for note in question.notes if note != ROUNDED)  # it is about a certificate
    return DecayResult(name, parameters, notes, None, {}, linear, obstacle)


class _Search:
    """For one measure."""

    def __init__(self, question: EndlessQuestion, measure: str) -> None:
        self.question, self.measure = question, measure
        self.is_convex = question.horizon(measure, 0).has_convex_measure
        self.examples = Examples(question, measure)
        self.obstacle: str | None = None  # why no proof could be sought
        self.so_far: Found | None = None  # the best that has been checked
        self._near_misses = Counter[Goal]()  # programs that only floats could solve
        self._checkers: dict[tuple[int, bool], DecayChecker | None] = {}

    def best(self) -> Found | None:
        """The last iterate comes first, and of its bounds that of the highest order."""
        question = self.question
        problem = checker.problem if (checker := self._checker(CHEAPEST)) else None
        if isinstance(problem, Endless) and LinearMembers(problem).diverge:
            self.obstacle = "floats suggest that it diverges on a quadratic"
            return None
        if question.has_floor:
            return self._recursion()
        found = None if question.iterate != "last" else self._last_iterate()
        if found is None:
            iterate = "average" if self.is_convex and question.iterate != "best" else "best"
            found = self._over_shapes(Goal(iterate, 0))
            if found and self.examples.slope("best") > 1 + ROOM:
                found = self._better(found, self._proved(Goal(iterate, 2), found.shape, found))
        if found is None and self.obstacle is None and self.examples.slope("last") < 1e-9:
            self.obstacle = f"examples get no better from {SAMPLES[0]} to {SAMPLES[-1]} steps"
        return found

    def _last_iterate(self) -> Found | None:
        # V needs the degree 2 for the best constant of 1/k. With a linear map that costs too much.
        found = self._over_shapes(Goal("last", 1 if self.question.has_map else 2))
        order = found.rank[0] if found else fmpq(0)
        if order == 2 and found and self.examples.slope("last") > 2 + 2 * ROOM:
            return self._better(found, self._proved(Goal("last", 3), found.shape, found))
        if order == 2 or not self.question.varies or self.examples.slope("last") <= float(order):
            return found
        if (contracting := self._recursion()) is not None:
            return self._better(found, contracting)
        goals = (Goal("last", 2, loss) for loss in LOSSES if 2 - loss > order)
        return next(filter(None, (self._proved(goal, FRACTIONAL) for goal in goals)), found)

    @staticmethod
    def _better(found: Found | None, other: Found | None) -> Found | None:
        return max(filter(None, (found, other)), key=lambda one: one.rank, default=None)

    def _over_shapes(self, goal: Goal) -> Found | None:
        if (found := self._proved(goal, CHEAPEST)) is None:
            return self._by_resorts(goal)
        for shape in LARGER_IN_K if self.question.varies else LARGER:
            if found and not self._is_final(found):
                found = self._better(found, self._proved(goal, shape, found))
        return found

    def _by_resorts(self, goal: Goal) -> Found | None:
        """A goal that is missed by less than floats can see would fail slowly in every shape."""
        patience = 1 if ROUNDED in self.question.notes else 2
        may_fall = cache(partial(self._may_fall, goal, Shape(0, 2)))
        for shape in RESORTS_IN_K if self.question.varies else RESORTS:
            if self._near_misses[goal] >= patience:
                break
            has_extra = shape.with_extra and self.question.extra_points()
            if not (self.question.varies or has_extra or may_fall()):
                break
            if (found := self._proved(goal, shape)) is not None:
                return found
        return None

    def _may_fall(self, goal: Goal, shape: Shape) -> bool:
        """With constant coefficients, no opening helps unless some V falls in the later steps."""
        if (checker := self._checker(shape)) is not None:
            with suppress(InputError):
                program = DecayProgram(checker, goal, shape, with_start=False)
                return reduced(program.sdp, needed=program.gain) is not None
        return True

    def _is_final(self, found: Found) -> bool:
        decay, lag = found.claim.certificate.decay, found.claim.certificate.problem.lag
        if decay.is_sum:
            return not self.question.setting.options.tight
        allowed = self.examples.allowed(len(decay.weight) - 1)
        return bool(decay.weight[0] or lag) and float(decay.weight[-1]) >= NEAR_BEST * allowed > 0

    def _proved(self, goal: Goal, shape: Shape, rival: Found | None = None) -> Found | None:
        """Nothing, unless it promises to beat the rival."""
        if (checker := self._checker(shape)) is None:
            return None
        try:
            program = DecayProgram(checker, goal, shape)
        except InputError:  # this shape is past a limit of the checker
            return None
        to_beat = (0, 0.0)
        if rival is not None:
            if program.sdp.count > AFFORDABLE and not self.question.setting.options.tight:
                return None
            # A bound that is infinite at k = 0 may gain there from a longer opening.
            weight = rival.claim.certificate.decay.weight
            to_beat = len(weight) - 1, float(weight[-1]) * (GAIN if weight[0] else 1 / GAIN)
        constants = Constants(program)
        if (constants.degree, constants.leading) <= to_beat:
            return None
        if (claim := constants.proved()) is None:
            self._near_misses[goal] += 1
            return None
        found = Found(claim, goal, shape)
        self.so_far = self._better(self.so_far, found)
        return found

    def _recursion(self) -> Found | None:
        if self.question.iterate != "last":
            self.obstacle = "under noise only the last iterate is bounded"
        elif (checker := self._checker(CHEAPEST)) is not None and checker.problem.pace is None:
            search = RecursionSearch(checker)
            claim, self.obstacle = search.claim(), search.obstacle
            return None if claim is None else Found(claim, None)
        return None

    def _checker(self, shape: Shape) -> DecayChecker | None:
        key = shape.first, shape.with_extra and bool(self.question.extra_points())
        if key not in self._checkers:
            try:
                self._checkers[key] = _first_checker(self.question.problems(self.measure, *key))
                self.obstacle = None
            except InputError as error:
                if not any(self._checkers.values()):
                    self.obstacle = self.obstacle or str(error)
                self._checkers[key] = None
        return self._checkers[key]

    def completed(self, found: Found) -> DecayClaim:
        checker = self._checker(found.shape)
        return found.claim if checker is None else with_early_weights(checker, found.claim)

    def is_robust(self, found: Found) -> bool:
        """Whether the order is proved too when each irrational constant is nudged either way."""
        for nudge in (one for pair in nudged_pairs()[:2] for one in pair):
            if ROUNDED not in self.question.notes:
                break
            with suppress(InputError):  # m <= L, say, may rule out one direction
                other = _Search(EndlessQuestion(self.question.spec, nudge), self.measure)
                goal = found.goal
                again = other._recursion() if goal is None else other._proved(goal, found.shape)
                if again is None or again.rank[0] < found.rank[0]:
                    self.obstacle = HANGS
                    return False
        return True


def _first_checker(problems: Iterator[AnyEndless]) -> DecayChecker:
    """For the first lag at which the measure can be read."""
    *others, last = map(DecayChecker, problems)
    for checker in others:
        with suppress(InputError):
            checker.conditions.of(1, is_sum=False)
            return checker
    last.conditions.of(1, is_sum=False)
    return last
