"""Closing the bracket: orbits raise the lower bound, and history lowers the upper one."""

import math
from dataclasses import replace

from flint import fmpq

from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import doing, offer
from iqc_certify.core.exact import sqrt_bounds
from iqc_certify.core.lmi.families import MAX_HISTORY, WITH_HISTORY
from iqc_certify.core.programs.program import Program
from iqc_certify.core.witnesses.components import components_of
from iqc_certify.core.witnesses.orbit import Orbit
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.search.lower.instances import MODERATE, instance_slowness
from iqc_certify.search.lower.linear import slowest_linear
from iqc_certify.search.lower.orbits import WIDTH_SHARE, find_cycle, slowest_orbit
from iqc_certify.search.upper.selection import Best
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.options import Options

PATIENCE = 2  # one more step of history can gain nothing where two gain much
PROGRESS = 0.01  # the share of the bracket, or of the noise floor, that counts as a gain
MAX_MULTIPLIERS, MAX_WITH_FLOOR = 220, 80  # a noise floor takes many more solves


def with_divergence(best: Best, witness: Witness | None, thorough: bool = False) -> Witness | None:
    """The witness; or, if neither bound settles convergence, a slower finite sum or a cycle."""
    witness = _with_slower_instance(best, witness)
    if best.bound is not None and best.bound.gap > 0:
        return witness
    doing("seeking a function on which it does not converge")
    if not _diverges(best, witness):
        witness = _with_slower_sum(best, witness)
    if not _diverges(best, witness):
        witness = find_cycle(best.search.problem, thorough) or witness
    return witness


def tightened(
    best: Best,
    witness: Witness | None,
    options: Options,
) -> tuple[Best, Witness | None]:
    """The bracket, once it has stopped closing."""
    problem, tol = best.search.problem, options.tol
    witness = _with_orbit(best, with_divergence(best, _with_slower_sum(best, witness)), tol)
    sought_within = _room(best, witness)
    rates = search_for(problem, options)
    growing = {family: history for family, history in rates.choices() if family in WITH_HISTORY}
    floored = best.search.lmi.has_floor  # history may lower a floor at any rate
    for family, history in growing.items():
        idle, last = 0, best
        while floored or not _is_closed(best, witness):
            history = history + 1 if idle < PATIENCE else _next_winding(witness, history)
            if history > MAX_HISTORY or _is_too_large(last, history):
                break
            longer = replace(options, lmi=family, history=history)
            try:
                last = search_for(problem, longer, witness).best()
            except InputError:  # too large, or the family does not apply
                break
            if floored:
                better = rates.cost(last) < rates.cost(best)
            else:
                better = _gains(last, best, witness, 0)
            idle = 0 if better and _gains(last, best, witness, PROGRESS) else idle + 1
            best = last if better else best
            # An orbit is sought only as finely as the bracket of the moment deserves.
            if _room(best, witness) < 10 * WIDTH_SHARE * sought_within:
                witness = _with_orbit(best, witness, tol)
                sought_within = _room(best, witness)
    return best, with_divergence(best, witness, thorough=True)


def _next_winding(witness: Witness | None, history: int) -> int:
    """The next history that spans one winding of a spiral, which is what can rule that one out."""
    turns = [s.turn for s in witness.spirals if s.turn] if isinstance(witness, Orbit) else []
    windings = (int((1 / turn).ceil()) for turn in turns)
    return min((steps for steps in windings if steps > history), default=MAX_HISTORY + 1)


def _is_too_large(last: Best, history: int) -> bool:
    """There is a multiplier for each pair of points. A history of 2 is always tried."""
    search = last.search
    multipliers = len(search.lmi.scalars) * ((history + 1) / (search.history + 1)) ** 2
    return history > 2 and multipliers > (
        MAX_WITH_FLOOR if search.lmi.has_floor else MAX_MULTIPLIERS
    )


def _rate(witness: Witness | None) -> fmpq:
    return fmpq(0) if witness is None else witness.rho


def _diverges(best: Best, witness: Witness | None) -> bool:
    return witness is not None and witness.diverges(best.search.problem)


def _with_slower_sum(best: Best, witness: Witness | None) -> Witness | None:
    problem = best.search.problem
    has_more = isinstance(problem.system, Program) or components_of(problem) is not None
    if not has_more or _is_closed(best, witness):
        return witness
    found = slowest_linear(problem, thorough=True)
    return found if found and (found.rho > _rate(witness) or _diverges(best, found)) else witness


def _with_slower_instance(best: Best, witness: Witness | None) -> Witness | None:
    """The corners leave out much that is cheap to try, such as a W that turns the disagreement."""
    fastest = best._replace(bound=best.fastest.checked) if best.fastest else best
    if not isinstance(best.search.problem.system, Program) or _is_closed(fastest, witness):
        return witness
    found = instance_slowness(best.search.problem, MODERATE)
    return found.witness if found and found.witness.rho > _rate(witness) else witness


def _with_orbit(best: Best, witness: Witness | None, tol: float) -> Witness | None:
    if _is_closed(best, witness) or (best.bound is None and _diverges(best, witness)):
        return witness
    high = None if best.bound is None else sqrt_bounds(1 - best.bound.gap, 60)[1]
    doing("seeking a slower function")
    offer(orbit := slowest_orbit(best.search.problem, _rate(witness), high, tol))
    return orbit or witness


def _room(best: Best, witness: Witness | None) -> float:
    """The bracket's width in rho2."""
    return math.inf if best.bound is None else float(1 - _rate(witness) ** 2 - best.bound.gap)


def _is_closed(best: Best, witness: Witness | None) -> bool:
    """Whether the width is within a few tolerances, which is as well as each end is found."""
    bound = best.bound
    return bound is not None and _room(best, witness) <= 10 * best.search.tolerance(
        float(bound.gap)
    )


def _gains(new: Best, old: Best, witness: Witness | None, share: float) -> bool:
    """Whether the rate falls by more than the tolerance and this share, or the floor by it."""
    if new.bound is None or old.bound is None:
        return new.bound is not None
    least = max(old.search.tolerance(float(old.bound.gap)), share * _room(old, witness))
    if float(new.bound.gap - old.bound.gap) > least:
        return True
    floors = old.search.lmi.has_floor and min(new.bound.gap, old.bound.gap) > 0
    return floors and float(new.bound.floor) < (1 - share) * float(old.bound.floor)
