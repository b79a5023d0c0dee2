"""Narrow the bracket on a worst case: cheap examples first, then ever larger proofs."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.base.progress import doing
from iqc_certify.core.exact import LARGEST_FLOAT
from iqc_certify.core.horizon.chain import Outline
from iqc_certify.core.horizon.checker import BoundClaim, CheckedExample, ProvedBound, conclude
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.core.horizon.members import can_replay
from iqc_certify.core.horizon.table import MAX_VISITS
from iqc_certify.core.horizon.transcript import Finite
from iqc_certify.search.horizon.growing import growing_example
from iqc_certify.search.horizon.members import worst_members
from iqc_certify.search.horizon.noisy import noisy_member
from iqc_certify.search.horizon.plans import WHOLE, Plan, near_plan, reaches, whole_plan
from iqc_certify.search.horizon.tables import standing_still, tables_of
from iqc_certify.search.horizon.trials import Trials
from iqc_certify.search.horizon.upper import PlanSearch, outline_of

# In the units of `work_on`. One block of 40 vectors, which takes about a second, is 1e9.
QUICK, WITHOUT_PROOF, MOST = 1.5e9, 8e9, 2e11
STALLED = 3  # times less work is spent after a plan that gained nothing
SMALL = 16  # free vectors, up to which a chain that needs facial reduction saves nothing


def work_on(size: int) -> float:
    """The solver factors a dense matrix on a block's entries, and first has to form it."""
    entries = size * (size + 1) / 2
    return entries**3 + 700 * entries**2


def work_of(outline: Outline) -> float:
    lines, carried, total = outline.run.vectors, 0, 0.0
    for old, new in zip(outline.old, outline.new, strict=True):
        carried = min(carried, len(old)) + sum(lines[number].terms is None for number in new)
        total += work_on(carried)
    return total


@dataclass
class Bracket:
    """It always holds the best that has been checked, so a search can be interrupted."""

    problem: Finite
    tolerance: float
    wants_example: bool = True
    upper: ProvedBound | None = None
    lower: CheckedExample | None = None
    limit: float = -np.inf  # in floats: no proof from the facts can be below it
    source: str | None = None  # the pairs behind the proof
    has_tried: bool = False  # whether any plan was cheap enough
    has_stalled: bool = False  # whether the latest plan gained nothing
    is_gaining: bool = False  # whether it lowered the bound of an earlier one
    is_exhausted: bool = False  # whether every fact was tried
    next_work: float = np.inf  # of the cheapest plan that was too costly

    @property
    def has_more(self) -> bool:
        """Whether a tight search would get to all pairs, or go on widening a plan that gains."""
        whole = work_on(len(self.problem.transcript.free))
        return whole <= MOST or (self.is_gaining and self.next_work <= MOST)

    def claim(self) -> BoundClaim | None:
        if self.upper is None and self.lower is None:
            return None
        return conclude(self.problem, self.upper, self.lower)

    @property
    def is_past_floats(self) -> bool:
        """Whether an example is so large that no bound could be found, or shown."""
        return self.limit >= float(LARGEST_FLOAT)

    def is_enough(self, bound: fmpq) -> bool:
        return float(bound) - self.limit <= self.tolerance * abs(float(bound))

    @property
    def is_closed(self) -> bool:
        if self.lower is not None and self.lower.attained.is_ray:
            return True
        return self.upper is not None and self.is_enough(self.upper.bound)

    def _offer(self, example: CheckedExample | None) -> None:
        if example is not None and self.wants_example:
            found = example.attained
            if self.lower is None or found.is_ray or found.lower > self.lower.attained.lower:
                self.lower = example
                self.limit = max(self.limit, float(min(found.lower, LARGEST_FLOAT)))

    def _prove(self, found: ProvedBound | None, plan: Plan) -> None:
        if found is not None and self.upper is not None:
            gain = float(self.upper.bound - found.bound)
            self.has_stalled = gain <= self.tolerance * abs(float(found.bound))
            self.is_gaining = not self.has_stalled
        if found is not None and (self.upper is None or found.bound < self.upper.bound):
            self.upper, self.source = found, plan.text

    def _take(self, tables: Iterable[tuple[float, Callable[[], CheckedExample | None]]]) -> None:
        for measure, check in tables:
            if measure > self.limit + self.tolerance / 4 * abs(measure):
                if self.wants_example and self.problem.is_interpolable:
                    self._offer(check())
                else:
                    self.limit = measure
            if self.is_closed:
                return

    def narrow(self, tight: bool) -> None:
        run = self.problem.transcript
        facts, trials = Facts(run), Trials(self.problem) if can_replay(run) else None
        members = iter(()) if trials is None else worst_members(trials)
        self._offer(next(members, None))
        self._offer(noisy_member(trials) if trials is not None else None)
        pilot = None if trials is None else trials.pilot
        skips_chain = len(run.free) <= SMALL and pilot is None
        is_over = self.is_closed or self.is_past_floats
        with suppress(InvalidCertificate):  # a plan is past a limit of the checker
            for plan, outline in () if is_over else self._plans(facts, tight, skips_chain):
                doing(f"seeking a proof from {plan.text}")
                search = PlanSearch(self.problem, facts, plan, outline, pilot)
                self._try(search, facts, trials, members)
        if self.lower is None:
            self._offer(standing_still(self.problem))

    def _try(
        self,
        search: PlanSearch,
        facts: Facts,
        trials: Trials | None,
        members: Iterator[CheckedExample],
    ) -> None:
        """Seek a proof on this plan, and then examples for as long as they fall short of it."""
        self.has_tried = True
        try:
            found, run = search.search(self.is_enough, self.tolerance), facts.run
        finally:  # an interrupted search may have a bound too
            self._prove(search.best, search.plan)
        doing("seeking an example")
        self.is_exhausted = search.plan.reach == WHOLE
        if found is None and trials is not None:
            members = chain(worst_members(trials, from_solution=True), members)
        while not self.is_closed and (member := next(members, None)):
            self._offer(member)
        if self.upper is None and not self.is_closed and self.wants_example:
            self._offer(growing_example(facts, trials or Trials(self.problem)))
        if not self.is_closed and len(run.visits) <= MAX_VISITS and run.free and not run.draws:
            with suppress(InvalidCertificate):  # a class's matrix is too large
                self._take(tables_of(self.problem, facts, search, trials, self.tolerance))

    def _plans(
        self, facts: Facts, tight: bool, skips_chain: bool
    ) -> Iterator[tuple[Plan, Outline]]:
        """Those that are cheaper than all pairs, and then all pairs, as far as work allows."""
        whole = work_on(len(facts.run.free))

        def allowed() -> float:
            quick = QUICK / STALLED if self.has_stalled else QUICK
            return MOST if tight else quick if self.upper else WITHOUT_PROOF

        for reach in () if skips_chain else reaches(facts.run):
            plan = near_plan(facts, reach)
            try:
                outline = outline_of(facts, plan)
            except InvalidCertificate:  # it is too large to check
                break
            if work_of(outline) > min(whole, allowed()):
                self.next_work = work_of(outline)
                break
            yield plan, outline
            if self.is_closed:
                return
        self.next_work = min(self.next_work, whole)
        if whole <= allowed():
            plan = whole_plan(facts)
            yield plan, outline_of(facts, plan)
