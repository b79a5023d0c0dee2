"""What tuning minimizes, and its sensitivities from the dual solutions.

A loss is negative where convergence is proved, and only its relative changes matter.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from flint import fmpq

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import binary, round_significant
from iqc_certify.core.problem import Problem
from iqc_certify.core.statements import rate_statement
from iqc_certify.sdp.driver import Found
from iqc_certify.sdp.pencil import Pencil
from iqc_certify.search.certify import solve
from iqc_certify.search.lower.linear import rate_on, slowest_linear
from iqc_certify.search.lower.rates import Linear
from iqc_certify.search.upper.averages import average_pencil, search_average
from iqc_certify.search.upper.bounds import Bound, LmiSearch
from iqc_certify.search.upper.floors import boundary_shift, search_floor
from iqc_certify.search.upper.selection import RateSearch
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.options import Options
from iqc_certify.spec.posing import Posed

SMALLEST_RHO2 = 1e-12  # the search resolves no faster rate
SMALLEST_FLOOR = 1e-150  # its square is still a float
FINER, FINEST_TOL = 10, 1e-10  # a trial is finer than the gains that tuning must tell apart
NO_CEILING = 50  # a loss, log rho2, beyond all that a search looks at
LEAST_SHARE = 0.01  # of the asked gap: a slower case is too far off to guide the search
FLOOR_JUMP = 10  # no floor is sought beyond this many times the lowest, with its penalty


class Trial(NamedTuple):
    loss: float
    # How the loss changes at a very near case, to first order and with no solve; NaN if unknown.
    change: Callable[[Any], float] | None = None
    admissible: bool = True  # False if it misses the rate at which a floor is sought


NO_PROOF = Trial(math.inf, admissible=False)


def rate_loss(gap: float) -> float:
    """log rho2."""
    return math.log1p(-min(gap, 1 - SMALLEST_RHO2))


def required_gap(options: Options) -> float:
    """The asked gap, and enough more for a search at the user's tolerance to prove it."""
    assert options.at_rho2 is not None
    gap = float(1 - options.at_rho2)
    return gap + 2 * options.tol * min(gap, 1 - gap)


class Fastest(NamedTuple):
    """One LMI's best rate."""

    search: LmiSearch
    found: Found[Bound]
    witness: Linear | None

    @property
    def is_tight(self) -> bool:
        """Whether the witness has this rate. It then gives the rate and its slopes exactly."""
        shortfall = self.search.limit - float(self.found.checked.gap)
        return self.witness is not None and shortfall <= self.search.tolerance(self.search.limit)

    @property
    def gap(self) -> float:
        if self.is_tight:
            return self.search.limit
        boundary = self.found.boundary
        return float(self.found.checked.gap) if math.isnan(boundary) else boundary

    def shift(self, near: Posed) -> float:
        """How far the gap moves at a very near case, to first order."""
        if self.witness is not None and self.is_tight:
            return witness_shift(self.witness, self.search.problem, near)
        if self.found.probe is None:  # no dual is at hand, and the pencil may be too large
            return math.nan
        return boundary_shift(self.found, pencil_of(near, self.search))


def pencil_of(near: Posed, search: LmiSearch) -> Pencil:
    return replace(search, problem=near.problem).pencil


def witness_shift(witness: Linear, problem: Problem, near: Posed) -> float:
    """How far the gap on the witness's oracles moves."""
    try:
        return float(rate_on(problem, witness) ** 2 - rate_on(near.problem, witness) ** 2)
    except InvalidCertificate:
        return math.nan


def has_dual_slopes(case: Posed) -> bool:
    """A rate per epoch comes from many solves, and no one dual gives its slopes."""
    return rate_statement(case.problem).is_rate_of_lmi


def _rates(case: Posed, witness: Linear | None) -> RateSearch:
    finer = replace(case.options, tol=max(case.options.tol / FINER, FINEST_TOL))
    return search_for(case.problem, finer, witness)


def rate_objective(case: Posed, ceiling: float) -> Trial:
    """log rho2 of the best LMI."""
    if case.problem.flow is not None:  # in one unit of time
        rate = solve(case).decay_rate
        return NO_PROOF if rate is None else Trial(-2 * rate)
    problem, witness = case.problem, slowest_linear(case.problem)
    limit = 1.0 if witness is None else float(1 - witness.rho**2)
    if rate_loss(limit) > ceiling:
        return NO_PROOF
    if witness is not None and problem.is_linear:  # the witness is exact
        return _rate_trial(limit, partial(witness_shift, witness, problem))
    if not has_dual_slopes(case):
        proved = solve(case).gap
        return NO_PROOF if proved is None else Trial(rate_loss(proved))
    lowest = None if ceiling > NO_CEILING else -math.expm1(ceiling)
    search, _, found = _rates(case, witness).fastest(None, lowest)
    if found is None:
        return NO_PROOF
    fastest = Fastest(search, found, witness)
    return _rate_trial(fastest.gap, fastest.shift)


def _rate_trial(gap: float, shift: Callable[[Posed], float]) -> Trial:
    return Trial(rate_loss(gap), lambda near: -shift(near) / max(1 - gap, SMALLEST_RHO2))


class FloorObjective:
    """-1/floor at the asked rate. A case that misses this rate has the floor at its own best
    rate, times the ratio of the two gaps to the power `penalty`."""

    def __init__(self, penalty: float) -> None:
        self.penalty = penalty
        self._floor = math.inf  # the last one found: a warm start
        self._lowest = math.inf  # the least of all floors with their penalties

    def __call__(self, case: Posed, ceiling: float) -> Trial:
        witness = slowest_linear(case.problem)
        if witness is not None and witness.rho >= 1:
            return NO_PROOF
        best = NO_PROOF
        for search in _rates(case, witness).searches():
            trial = self._with(search, witness, case.options, min(ceiling, best.loss))
            best = trial if trial.loss < best.loss else best
        return best

    def _with(
        self, search: LmiSearch, witness: Linear | None, options: Options, ceiling: float
    ) -> Trial:
        reached, fastest, bound = required_gap(options), None, None
        if reached < search.limit:
            bound = search.driver(search.pencil).attempt(round_significant(binary(reached), 15))
        if bound is None:
            if (best := search.fastest(None, LEAST_SHARE * reached)) is None:
                return NO_PROOF
            fastest = Fastest(search, best, witness)
            reached, bound = fastest.gap, best.checked
        share, gap = _reached(reached, options)
        known = float(bound.drift / gap)
        # Next to the fastest rate the floor often has a pole, which is slow and useless to resolve.
        useful = min(known, FLOOR_JUMP * self._lowest)
        if ceiling < 0:
            useful = min(useful, share**self.penalty / -ceiling)
        found = None
        if useful > SMALLEST_FLOOR:  # the search goes up to twice the floor that it is given
            found = search_floor(search, gap, useful / 2, min(self._floor, useful))
        if found is None or math.isnan(found.boundary):
            if found is None and useful < known:
                return NO_PROOF
            floor = known if found is None else float(found.checked.floor)
            return Trial(self._loss(floor, share), None, share == 1)
        floor = self._floor = -found.boundary
        loss = self._loss(floor, share)
        self._lowest = _lower(self._lowest, loss)

        def change(near: Posed) -> float:
            best_gap = math.inf if fastest is None else fastest.gap + fastest.shift(near)
            if not best_gap > 0:
                return math.nan
            new_share, new_gap = _reached(best_gap, near.options)
            shift = boundary_shift(found, pencil_of(near, search).floor_at(new_gap))
            return math.nan if math.isnan(shift) else self._loss(floor - shift, new_share) - loss

        return Trial(loss, change, share == 1)

    def _loss(self, floor: float, share: float) -> float:
        return -(share**self.penalty) / max(floor, SMALLEST_FLOOR)


class AverageObjective:
    """-1/average. A case that misses the asked rate has that, times the ratio of the two gaps to
    the power `penalty`. The two bounds have proofs of their own."""

    def __init__(self, penalty: float, with_history: bool = False) -> None:
        self.penalty, self.with_history = penalty, with_history
        self._average: float | None = None  # the last one found: a warm start
        self._lowest = math.inf  # the least of all averages with their penalties

    def __call__(self, case: Posed, ceiling: float) -> Trial:
        witness = slowest_linear(quiet := case.problem.without_floor())
        if witness is not None and witness.rho >= 1:
            return NO_PROOF
        lowest = LEAST_SHARE * required_gap(case.options)
        search, _, best = _rates(replace(case, problem=quiet), witness).fastest(None, lowest)
        if best is None:
            return NO_PROOF
        fastest, rates = Fastest(search, best, witness), _rates(case, witness)
        *_, longest = rates.searches()
        if self.with_history:
            *_, longest = rates.for_average(longest)
        known = self._average or solve(case).average or math.inf
        useful = FLOOR_JUMP * (known if self._lowest == math.inf else self._lowest)
        found = None if known == math.inf else search_average(longest, useful, min(known, useful))
        if found is None or math.isnan(found.boundary):
            return NO_PROOF
        average = self._average = -found.boundary

        def loss(gap: float, average: float, options: Options) -> float:
            return -(min(1, gap / required_gap(options)) ** self.penalty) / max(
                average, SMALLEST_FLOOR
            )

        def change(near: Posed) -> float:
            gap = fastest.gap + fastest.shift(replace(near, problem=near.problem.without_floor()))
            moved = boundary_shift(found, average_pencil(replace(longest, problem=near.problem)))
            if not gap > 0 or math.isnan(moved):
                return math.nan
            return loss(gap, average - moved, near.options) - here

        here = loss(fastest.gap, average, case.options)
        self._lowest = _lower(self._lowest, here)
        return Trial(here, change, fastest.gap >= required_gap(case.options))


def _lower(lowest: float, loss: float) -> float:
    """The lesser of this bound and the one that the loss stands for."""
    return -1 / loss if loss * lowest < -1 else lowest


def _reached(best_gap: float, options: Options) -> tuple[float, fmpq]:
    """The share of the asked gap that is safely reached, and that share of the gap itself."""
    assert options.at_rho2 is not None
    share = min(1.0, best_gap / required_gap(options))
    return share, (1 - options.at_rho2) * round_significant(binary(share), 16)
