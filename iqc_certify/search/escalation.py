"""What a search that ended undecided tries next: larger LMIs, and runs that grow.

The effort is limited by the size of each attempt and never by time, so a status does not depend on
the machine.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from iqc_certify.base.errors import InputError
from iqc_certify.base.progress import doing, offer, trying
from iqc_certify.core.exact import ONE, sqrt_bounds
from iqc_certify.core.lmi.families import WITH_HISTORY
from iqc_certify.core.programs.program import Program
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.sdp.pencil import row_count
from iqc_certify.search.lower.instances import PLANAR, instance_slowness
from iqc_certify.search.lower.orbits import find_cycle, slowest_orbit
from iqc_certify.search.upper.selection import Best, RateSearch, UpperBound
from iqc_certify.search.upper.statements import search_for

# Each history, with the rows of an LMI up to which it is tried. These take a second or two.
SHORT, LONG = {0: 700, 1: 700, 2: 400}, {4: 300, 8: 300}
MAX_CALLS = 4  # of a step, up to which the search for an orbit takes a second or so
LOOSE = 0.1  # the tolerance of a search that has only the sign of the gap to find
LEAST_SHARE = 1e-3  # of the witness's gap: to rule out a smaller gap takes many more solves
ORBIT_TOLERANCE = 0.02  # an orbit is missed if it grows by less than this share of the LMI's excess


class Proved(NamedTuple):
    best: Best
    upper: UpperBound


def escalated(rates: RateSearch, best: Best) -> Proved | Witness | None:
    """A proof of convergence, or a witness against it. An LMI that the user chose is kept to."""
    options, tried = rates.options, {row_count(search.lmi) for search in rates.searches()}
    if options.lmi is None and options.history is None:
        return _proof(rates, SHORT, tried) or _divergence(best) or _proof(rates, LONG, tried)
    if not _families(rates):  # no inequality relates two points, so no other LMI is stronger
        return _divergence(best)
    if options.lmi is None and options.history in SHORT:  # the family was left open
        return _proof(rates, {options.history: SHORT[options.history]}, tried)
    return None


def _families(rates: RateSearch) -> list[str]:
    """Those of the default search that take history. Probes only add to what an LMI can prove."""
    default = replace(rates, options=replace(rates.options, lmi=None, history=None))
    families = [family for family, _ in default.choices() if family in WITH_HISTORY]
    system = rates.problem.system
    can_probe = isinstance(system, Program) and system.sampled and system.epoch is None
    return ["probed"] if can_probe else list(dict.fromkeys(families))


def _proof(rates: RateSearch, limits: dict[int, int], tried: set[int]) -> Proved | None:
    """`tried` has the sizes of the LMIs so far: one of such a size has nothing new."""
    for family in _families(rates):
        for larger in _affordable(rates, family, limits, tried):
            if _contracts(larger) and (best := larger.best()).bound is not None:
                upper = larger.upper_bound(best.bound)
                if upper is not None and upper.rho2 < 1:
                    return Proved(best, upper)
    return None


def _affordable(
    rates: RateSearch, family: str, limits: dict[int, int], tried: set[int]
) -> Iterator[RateSearch]:
    known = [history for own, history in rates.choices() if own == family]
    for history, limit in limits.items():
        if history <= max(known, default=-1):
            continue
        if family != "probed" and max(tried) > limit:  # so it need not be built
            return
        larger = replace(rates, options=replace(rates.options, lmi=family, history=history))
        try:
            rows = row_count(next(larger.searches()).lmi)
        except InputError:  # too large, or it does not apply
            return
        is_new = rows not in tried
        tried.add(rows)
        if rows > limit:
            return
        if is_new:
            doing(f"trying the {family} LMI with history {history}")
            yield larger


def _contracts(rates: RateSearch) -> bool:
    """Whether it proves any rate below 1 without the floor. That is much quicker to find out."""
    loose = replace(rates.options, tol=LOOSE, at_rho2=None)
    with trying("seeking any rate below 1"):
        try:
            quiet = search_for(rates.problem.without_floor(), loose, rates.witness)
            bound = quiet.fastest(lowest=LEAST_SHARE * max(quiet.limit(), 0)).bound
        except InputError:
            return False
    return bound is not None and bound.gap > 0


def _divergence(best: Best) -> Witness | None:
    problem = best.search.problem
    doing("seeking a run that grows")
    if isinstance(problem.system, Program):
        found = instance_slowness(problem, PLANAR)
        return found.witness if found and found.witness.rho >= 1 else None
    if len(problem.system.calls) > MAX_CALLS:
        return None
    high = None if best.bound is None else sqrt_bounds(1 - best.bound.gap, 60)[1]
    orbit = slowest_orbit(problem, ONE, high, ORBIT_TOLERANCE) or find_cycle(problem, thorough=True)
    offer(orbit)
    return orbit
