"""The best upper bound that one LMI gives."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from flint import fmpq

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.base.progress import doing, offer
from iqc_certify.core.checker import Contraction, ProofChecker
from iqc_certify.core.exact import ONE, ZERO, binary, round_down, round_significant
from iqc_certify.core.kernel import Fact
from iqc_certify.core.lmi.conditions import UNIT, Lmi, Unknowns
from iqc_certify.core.problem import Problem
from iqc_certify.sdp.driver import AIM, CLOSE, Driver, Found
from iqc_certify.sdp.pencil import Pencil, assemble, row_count
from iqc_certify.sdp.solvers import Solver
from iqc_certify.search.upper.banded import banded
from iqc_certify.search.upper.decrease_first import decrease_alone, with_positivity
from iqc_certify.search.upper.lyapunov_equation import lyapunov_solutions
from iqc_certify.search.upper.many_calls import RateProgram, has_many_calls, is_thin, near_facts

MAX_ROWS = 1600  # of the solver's problem; time grows with the cube of this
ALL_PAIRS, ALL_PAIRS_IF_FAR = 24, 40  # calls in a step, up to which all pairs are tried
SLOWEST = 1e12  # no rho2 is sought beyond this many times that of the witness
LEAST_GAP = 1e-6  # of the witness's, where only a positive gap can be proved
RETREAT = 16  # by which each failed trial of a plain bisection moves further from the witness


class Bound(NamedTuple):
    """Values of the unknowns that have passed the exact check at this gap."""

    gap: fmpq
    unknowns: Unknowns
    contraction: Contraction

    @property
    def drift(self) -> fmpq:
        return self.contraction.step.drift

    @property
    def floor(self) -> fmpq:
        return self.drift / self.gap


def require_solvable(lmi: Lmi) -> None:
    if row_count(lmi) > MAX_ROWS:
        raise InputError(
            f"this {lmi.family} LMI, with {len(lmi.decrease.basis.signals)} signals and "
            f"{len(lmi.scalars)} multipliers, is too large to solve (the limit is {MAX_ROWS} "
            f"rows). Use {'less history, ' if lmi.history else ''}fewer states, or fewer calls "
            "in a step or period."
        )


@dataclass
class LmiSearch:
    problem: Problem
    family: str
    history: int
    solver: Solver
    tol: float
    limit: float  # the gap of the slowest known witness, which no proof can exceed
    all_pairs: bool = False  # whether a step of many calls gets them however long that takes

    def __post_init__(self) -> None:
        self.checker = ProofChecker(self.problem, self.family, self.history)
        self.lmi = self.checker.lmi
        self.solver_failed = False  # whether the last search got no usable answer at all
        self._is_sparse = self.solver.is_default and has_many_calls(self.problem, self.lmi)
        if not (self.problem.is_linear or self._is_sparse):
            if self.problem.has_history and not self.history and row_count(self.lmi) > MAX_ROWS:
                self.lmi = banded(self.lmi, MAX_ROWS, widest=self.all_pairs)
            require_solvable(self.lmi)

    @cached_property
    def pencil(self) -> Pencil:
        if self._is_sparse:
            require_solvable(self.lmi)
        return assemble(self.lmi)

    def tolerance(self, gap: float) -> float:
        """Relative to the gap, or to rho2 where that is smaller, and never quite zero."""
        return self.tol * max(min(abs(gap), max(1 - gap, 1e-6)), 1e-6 * (abs(self.limit) or 1e-3))

    def checked(self, gap: fmpq, unknowns: Unknowns) -> Bound | None:
        try:
            bound = Bound(gap, unknowns, self.checker.check(self.lmi.proof(unknowns, 1 - gap)))
        except InvalidCertificate:
            return None
        offer(bound)
        return bound

    def _checked_small(self, gap: fmpq, unknowns: Unknowns) -> Bound | None:
        smaller = _shrunk(self.lmi, unknowns)
        return (smaller and self.checked(gap, smaller)) or self.checked(gap, unknowns)

    def driver(self, pencil: Pencil, shrinks: bool = True) -> Driver[Bound]:
        """A driver over the gap, for the LMI's pencil or a restriction of it."""

        def accept(gap: fmpq, x: list[fmpq]) -> Bound | None:
            return (self._checked_small if shrinks else self.checked)(gap, pencil.values(x))

        return Driver(pencil, self.solver, accept, self.tolerance)

    def fastest(
        self, guess: float | None = None, lowest: float | None = None
    ) -> Found[Bound] | None:
        """The smallest rho2, sought only above the gap `lowest`."""
        history = f" and the history {self.history}" if self.lmi.takes_history else ""
        doing(f"seeking a proof with the {self.family} LMI{history}")
        if self.problem.is_linear:
            return self._from_lyapunov_equation()
        if not self._is_sparse:
            return self._bisected(guess, lowest)
        found = self._with_many_calls()
        is_large = len(self.problem.system.calls) > ALL_PAIRS or row_count(self.lmi) > MAX_ROWS
        if is_large or (found and self._is_final(found)):
            return found
        both = filter(None, (self._bisected(guess, lowest), found))
        return max(both, key=lambda one: one.checked.gap, default=None)

    def _bisected(self, guess: float | None, lowest: float | None) -> Found[Bound] | None:
        if lowest is None:
            lowest = -SLOWEST * max(1.0, 1 - self.limit)
        if any((use.weight, use.rate) == (1, -1) for use in self.lmi.decrease.uses):
            # One multiplier is the gap, so a retreat must not leap over the positive ones.
            lowest = max(lowest, LEAST_GAP * self.limit)
        limit = self._limit_without_floor() if guess is None and self.lmi.has_floor else self.limit
        if self.problem.flow and self.pencil.forced_rows():
            return self._without_interior(limit, lowest)
        if (alone := decrease_alone(self.lmi)) is not None:
            pencil = assemble(alone)

            def completed(gap: fmpq, x: list[fmpq]) -> Bound | None:
                unknowns = with_positivity(self.lmi, pencil.values(x), self.solver)
                return self._checked_small(gap, unknowns) if unknowns else None

            relaxed = Driver(
                pencil, self.solver, lambda *at: partial(completed, *at), self.tolerance
            )
            if (best := relaxed.maximize(limit, guess, lowest)) is None and relaxed.was_answered:
                return None
            if best is not None and (bound := best.checked()) is not None:
                return Found(bound, best.boundary)
        driver = self.driver(self.pencil, shrinks=guess is None)  # a study of many shows no V
        found = driver.maximize(limit, guess, lowest)
        self.solver_failed = not driver.was_answered
        return found

    def _with_many_calls(self) -> Found[Bound] | None:
        """Near pairs of points; and then all, unless these meet the witness or are too many."""
        best = self._on_facts(near_facts(self.problem, self.lmi), None)
        gap = -math.inf if best is None else float(best.checked.gap)
        is_far = gap <= 0 or 1 - gap > 2 * (1 - self.limit)
        most = ALL_PAIRS_IF_FAR if is_far and self.limit > 0 else ALL_PAIRS
        is_affordable = self.all_pairs or len(self.problem.system.calls) <= most
        if is_affordable and self.limit - gap > self.tolerance(self.limit):
            return self._on_facts(self.lmi.decrease.facts, best and best.checked)
        return best

    def _is_final(self, found: Found[Bound]) -> bool:
        """Whether bisection, which is slower and more precise, has nothing to add to this."""
        if self.limit <= 0 or self.limit - float(found.checked.gap) <= self.tolerance(self.limit):
            return True
        return not (math.isnan(found.boundary) or is_thin(self.problem, self.limit))

    def _on_facts(self, facts: list[Fact], best: Bound | None) -> Found[Bound] | None:
        """The better of `best` and what these facts prove."""
        program = RateProgram(self.problem, self.lmi, facts, fmpq(abs(self.limit) < 0.5))
        for candidate in program.candidates():
            boundary = min(program.gap(candidate.limit), self.limit)
            tolerance = self.tolerance(boundary)
            if best is None or boundary - float(best.gap) > CLOSE * tolerance:
                if (solution := program.solution(candidate)) is None:
                    continue
                gap = round_down(solution[0], 1 - math.floor(math.log10(tolerance)))
                if best is None or gap > best.gap:
                    best = self.checked(gap, solution[1]) or best
            if best is not None and boundary - float(best.gap) <= CLOSE * tolerance:
                return Found(best, max(boundary, float(best.gap)))
        return best and Found(best, math.nan)

    def _without_interior(self, limit: float, lowest: float) -> Found[Bound] | None:
        """The unknowns must then meet equations that change with the gap, so bisect plainly."""

        def attempt(gap: float) -> Bound | None:
            exact = round_significant(binary(gap), 12)
            face = self.pencil.face_at(exact)
            return None if face is None else self.driver(face).attempt(exact)

        high, step, best = limit, AIM * self.tolerance(limit), None
        while best is None:
            if high <= lowest or step > max(1, abs(limit)):
                return None
            low, step = limit - step, step * RETREAT
            if (best := attempt(low)) is None:
                high = low
        while high - low > self.tolerance(low):
            if (bound := attempt(middle := (low + high) / 2)) is None:
                high = middle
            else:
                best, low = bound, middle
        return Found(best, low)

    def _limit_without_floor(self) -> float:
        """The best gap with sigma2 = 0. A constant variance leaves it as it is, but flattens the
        margin beyond it to zero, which would leave the driver nothing to follow."""
        if (quiet := self.problem.without_floor()) is self.problem:
            return self.limit
        search = replace(self, problem=quiet, tol=self.tol / 4)
        found = search.fastest()
        return self.limit if found is None or math.isnan(found.boundary) else found.boundary

    def _from_lyapunov_equation(self) -> Found[Bound] | None:
        """With no oracle the witness is exact, and just above its rate there is an explicit P."""
        check = self._checked_small if self.problem.is_random else self.checked
        for widening in (1, 1e3, 1e6):
            distance = AIM * self.tolerance(self.limit) * widening
            scale = fmpq(10) ** (1 - math.floor(math.log10(distance)))
            gap = math.floor((self.limit - distance) * float(scale)) / scale
            for P in lyapunov_solutions(self.problem, 1 - gap):
                unknowns = {"P": P, UNIT: ONE} if self.lmi.positivity else {"P": P / P[0, 0]}
                if (bound := check(gap, unknowns)) is not None:
                    return Found(bound, self.limit if widening == 1 else math.nan)
        return None


def _shrunk(lmi: Lmi, unknowns: Unknowns) -> Unknowns | None:
    """V divided by a power of two, as far as it can be while it stays above the measure.

    The solver has no reason to keep V small, but V[0] is the constant in the bound.
    """
    if lmi.positivity is None or not lmi.has_free_unit:
        return None
    room, measure, budgets, costs = lmi.positivity.room(unknowns)
    try:  # the trace bounds the largest generalized eigenvalue
        ratio = room.solve(measure)
        shares = [cost / budget for cost, budget in zip(costs, budgets, strict=True)]
        largest = max([sum((ratio[i, i] for i in range(ratio.nrows())), start=ZERO), *shares])
        factor = 2 ** (int((1 / largest).floor().bit_length()) - 1)
    except ZeroDivisionError:
        return None
    if factor < 2:
        return None
    return {name: value if name == UNIT else value / factor for name, value in unknowns.items()}
