"""The search for a linear rate: which LMIs to try, and which of their bounds to keep."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.core.checker import Average, Contraction
from iqc_certify.core.classes.functions import Quadratic
from iqc_certify.core.jumps import TableSystem
from iqc_certify.core.lmi.families import WITH_HISTORY
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.program import Program
from iqc_certify.core.statements import Step, rate_statement
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.sdp.driver import Found
from iqc_certify.sdp.pencil import row_count
from iqc_certify.sdp.solvers import find_solver
from iqc_certify.search.lower.linear import has_many_solutions
from iqc_certify.search.upper.averages import lowest_average
from iqc_certify.search.upper.bounds import Bound, LmiSearch
from iqc_certify.search.upper.floors import lowest_floor, lowest_floor_at
from iqc_certify.spec.options import Options

HISTORY_HANDICAP = 10  # in tolerances: by how much each step of history must lower a floor
SEVERAL_CALLS = 4  # in one step, from which history 0 is tried first
MANY, MANY_WITH_FLOOR = 7, 4  # points in one step, from which history 1 takes seconds
COSTLY = 300  # rows, beyond which an LMI takes seconds
MAX_FOR_AVERAGE = 50  # multipliers, beyond which an average gets no further step of history


class Best(NamedTuple):
    search: LmiSearch
    bound: Bound | None = None  # the one that is kept; it may give up rate for a lower floor
    fastest: Found[Bound] | None = None

    @property
    def boundary(self) -> float:
        """An estimate of the LMI's best gap; NaN if unknown."""
        return math.nan if self.fastest is None else self.fastest.boundary


class UpperBound(NamedTuple):
    rho2: fmpq
    contractions: list[Contraction]
    average: Average | None = None


@dataclass(frozen=True)
class RateSearch:
    """For a rate per step. The search for another statement overrides what differs."""

    problem: Problem
    options: Options
    witness: Witness | None = None  # no proof is sought beyond its rate

    def choices(self) -> Iterator[tuple[str, int]]:
        """The (family, history) pairs to try, smallest first."""
        problem, system = self.problem, self.problem.system
        family, history = self.options.lmi, self.options.history
        if family is not None or history is not None:
            family = family or ("increments" if self._needs_increments() else "interpolation")
            takes_history = family in WITH_HISTORY and problem.epoch is None
            yield family, int(takes_history) if history is None else history
        elif isinstance(system, Program):
            yield "interpolation", 0
            if system.epoch is None:
                yield "interpolation", 1
        elif not system.calls:
            yield "lyapunov", 0
        elif system.tables and system.draws != 1:
            yield "reduced", 0
            yield "reduced-values", 0
        elif system.is_random:
            yield "sector" if problem.mean is None else "full", 0
            if problem.mean is None and not system.tables:
                yield "interpolation", 1
        elif self._needs_increments():
            yield "increments", 1
        else:
            every = [one for kind in problem.assumptions.values() for one in kind.inequalities()]
            relates_steps = any(one.pairs != "solution" or one.uses_values for one in every)
            needs_history = problem.measure == "value"
            if relates_steps and not needs_history and len(system.calls) >= SEVERAL_CALLS:
                yield "interpolation", 0
            elif not needs_history and (len(system.states) == 1 or not relates_steps):
                yield "sector", 0
            if relates_steps or needs_history:
                yield "interpolation", 1
            if problem.measure in ("value", "residual"):
                yield "increments", 1
            if any(isinstance(kind, Quadratic) for kind in problem.assumptions.values()):
                yield "matrix", 1

    def _needs_increments(self) -> bool:
        """With many solutions, no V that refers to one can decay. Values are for one oracle."""
        problem = self.problem
        if not problem.has_history:
            return False
        measures = ("residual", "value") if len(problem.assumptions) == 1 else ("residual",)
        return problem.measure in measures and problem.noise is None and has_many_solutions(problem)

    def limit(self) -> float:
        """The gap of the witness, in the LMI's steps."""
        return 1.0 if self.witness is None else float(1 - self.witness.step_rho(self.problem) ** 2)

    def search(self, family: str, history: int) -> LmiSearch:
        """Raises `InputError` if this LMI does not apply, or is too large."""
        if (family, history) not in self._built:
            solver, tol = find_solver(self.options.solver), self.options.tol
            all_pairs = self.options.tight or self.options.history is not None
            search = LmiSearch(self.problem, family, history, solver, tol, self.limit(), all_pairs)
            self._built[family, history] = search
        return self._built[family, history]

    @cached_property
    def _built(self) -> dict[tuple[str, int], LmiSearch]:
        return {}

    def searches(self) -> Iterator[LmiSearch]:
        """A search for each of the `choices`. The first must apply, and the others may."""
        choices = self.choices()
        yield self.search(*next(choices))
        for choice in choices:
            try:
                search = self.search(*choice)
            except InputError:
                continue
            yield search

    def fastest(self, guess: float | None = None, lowest: float | None = None) -> Best:
        """The best rate of any LMI, whatever its floor, sought only above the gap `lowest`."""
        return self._fastest(self.searches(), guess, lowest)

    def _fastest(
        self, searches: Iterator[LmiSearch], guess: float | None, lowest: float | None
    ) -> Best:
        best = None
        for search in searches:
            if best is not None and self._is_costly(search):
                if search.limit <= 0:
                    break
                lowest = max(lowest or 0, 0)
            found = search.fastest(guess, lowest)
            best = best or Best(search)
            if found is not None and (best.bound is None or found.checked.gap > best.bound.gap):
                best = Best(search, found.checked, found)
            if best.bound is not None:
                gap = float(best.bound.gap)
                if self._is_settled(search, gap):
                    break
                lowest = gap + search.tolerance(gap)
        assert best is not None
        return best

    def _is_costly(self, search: LmiSearch) -> bool:
        """Whether it is worth solving only for a proof of convergence, not to limit growth."""
        return not self.options.tight and row_count(search.lmi) > COSTLY

    def _is_settled(self, search: LmiSearch, gap: float) -> bool:
        """Whether, with this gap in hand, the LMIs after `search` need not be tried."""
        if (gap > 0 or search.limit <= 0) and self._is_enough(search):
            return True
        return search.limit - gap <= search.tolerance(search.limit)

    def _is_enough(self, search: LmiSearch) -> bool:
        """Whether any proof of convergence on this LMI will do, as the next costs far more."""
        if self.options.tight:
            return False
        if isinstance(self.problem.system, TableSystem):
            return True  # function values are for the table methods with no proof without them
        points = len(search.lmi.decrease.basis.values)
        if self.problem.has_history:  # an operator has no function values
            points = len(self.problem.system.calls)
        return search.history == 0 and points >= (MANY_WITH_FLOOR if search.lmi.has_floor else MANY)

    def best(self, guess: float | None = None) -> Best:
        """The bound that the options ask for. The guess estimates the best gap."""
        searches = self.searches()
        first = next(searches)
        if not first.lmi.has_floor:
            return self._fastest(chain([first], searches), guess, None)
        tried: list[Best] = []
        for search in chain([first], searches):
            if tried and search.limit <= 0 and self._is_costly(search):
                break
            tried.append(best := self._with_floor(search))
            if best.bound is not None and best.bound.gap > 0 and self._is_enough(search):
                break
        return min(tried, key=self.cost)

    def _with_floor(self, search: LmiSearch) -> Best:
        found = search.fastest()
        if found is None:
            return Best(search)
        contracts = found.checked.gap > 0
        return Best(
            search, self.traded(search, found.checked) if contracts else found.checked, found
        )

    def traded(self, search: LmiSearch, fastest: Bound) -> Bound:
        """The point between the fastest rate and the lowest floor that the options ask for."""
        asked = self.options.at_rho2
        if asked is None and self.options.prefer == "floor":
            return lowest_floor(search, fastest)
        if asked is not None and 1 - asked <= fastest.gap:
            return lowest_floor(search, fastest, least_gap=1 - asked)
        return lowest_floor_at(search, fastest.gap, fastest) or fastest

    def cost(self, best: Best) -> tuple[int, float]:
        """Orders bounds that have floors. A larger LMI must win by more than the tolerance."""
        bound, options = best.bound, self.options
        if bound is None:
            return 2, 0
        handicap = HISTORY_HANDICAP * options.tol * best.search.history
        if options.at_rho2 is None:
            floor_counts = options.prefer == "floor"
        else:
            floor_counts = 1 - bound.gap <= options.at_rho2
        if bound.gap > 0 and floor_counts:
            return 0, float(bound.floor) * (1 + handicap)
        return 1, -float(bound.gap) + handicap * abs(float(bound.gap))

    def average(self, bound: Bound) -> Average | None:
        """A bound on the time average that is below the floor, if there is one."""
        if bound.contraction.step.floor is None or rate_statement(self.problem).unit(self.problem):
            return None
        proof = bound.contraction.proof
        tried = max([(proof.lmi, proof.history), *self._built], key=lambda choice: choice[1])
        return lowest_average(
            self.for_average(self.search(*tried)), bound.floor, self.options.prefer == "average"
        )

    def for_average(self, search: LmiSearch) -> Iterator[LmiSearch]:
        """This LMI and longer ones, each of which holds all that those before it do."""
        yield search
        is_free = self.options.history is None and len(self.problem.system.states) > 1
        while is_free and search.lmi.takes_history and len(search.lmi.scalars) < MAX_FOR_AVERAGE:
            try:
                search = self.search(search.family, search.history + 1)
            except InputError:
                return
            yield search

    def stated_rho2(self, step: Step) -> fmpq | None:
        """The statement's rate that follows from one checked step, if any does."""
        return step.rho2

    def upper_bound(self, bound: Bound) -> UpperBound | None:
        """All the proofs that the statement needs, given the first."""
        rho2 = self.stated_rho2(bound.contraction.step)
        return None if rho2 is None else UpperBound(rho2, [bound.contraction], self.average(bound))
