"""What a search that ended undecided tries next: larger LMIs, and runs that grow.

The effort is limited by the size of each attempt and never by time, so a status does not depend on
the machine.
"""

from collections import defaultdict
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
HISTORIES = {0: 700, 1: 700, 2: 400, 4: 300, 8: 300}
OTHER_ROWS = 350  # of the LMIs that take no history
IF_TIGHT = 3  # times as many rows, which can take half a minute
SHORT = 2  # a longer history is slower to rule out than an orbit, and so comes after it
MAX_CALLS = 4  # of a step, up to which the search for an orbit takes a second or so
LOOSE = 0.1  # the tolerance of a search that has only the sign of the gap to find
LEAST_SHARE = 1e-3  # of the witness's gap: to rule out a smaller gap takes many more solves
ORBIT_TOLERANCE = 0.02  # an orbit is missed if it grows by less than this share of the LMI's excess


class Proved(NamedTuple):
    best: Best
    upper: UpperBound


class Attempt(NamedTuple):
    family: str
    history: int
    rows: int  # the most that its LMI may have


def escalated(rates: RateSearch, best: Best) -> Proved | Witness | None:
    """A proof of convergence, or a witness against it. What the user chose of an LMI is kept to."""
    options, attempts = rates.options, list(_attempts(rates))
    if options.lmi is None and options.history is None:
        short = [one for one in attempts if one.history <= SHORT]
        long = [one for one in attempts if one.history > SHORT]
        tried = _sizes(rates)
        return _proof(rates, short, tried) or _divergence(best) or _proof(rates, long, tried)
    if not attempts:  # no other LMI is stronger, so there is an orbit
        return _divergence(best)
    if options.lmi is None:
        same = [
            one for one in attempts if one.history == options.history and one.family == "probed"
        ]
        return _proof(rates, same, _sizes(rates))
    return None


def _attempts(rates: RateSearch) -> Iterator[Attempt]:
    """The families of the default search that take history; or for a finite sum, richer ones."""
    system = rates.problem.system
    default = replace(rates, options=replace(rates.options, lmi=None, history=None))
    longest = {family: history for family, history in default.choices() if family in WITH_HISTORY}
    if isinstance(system, Program) and system.sampled and system.epoch is None:
        longest = {"probed": -1}
    for family, known in longest.items():
        yield from (Attempt(family, *pair) for pair in HISTORIES.items() if pair[0] > known)
    if system.tables:
        yield Attempt("by-component", 0, OTHER_ROWS)
    elif longest and not rates.problem.has_history:
        yield Attempt("two-step", 0, OTHER_ROWS)


def _sizes(rates: RateSearch) -> dict[str, set[int]]:
    """The rows of the LMIs so far, by family."""
    sizes: dict[str, set[int]] = defaultdict(set)
    for search in rates.searches():
        sizes[search.family].add(row_count(search.lmi))
    return sizes


def _proof(rates: RateSearch, attempts: list[Attempt], tried: dict[str, set[int]]) -> Proved | None:
    for family, history, usual in attempts:
        most = usual * IF_TIGHT if rates.options.tight else usual
        if max(tried[family], default=0) > most:  # so it need not be built
            continue
        larger = replace(rates, options=replace(rates.options, lmi=family, history=history))
        try:
            rows = row_count(next(larger.searches()).lmi)
        except InputError:  # it does not apply, or is far too large; and so is a longer one
            rows = most + 1
        # More history or probes often add no fact at all.
        is_new = family not in WITH_HISTORY or not any(rows in own for own in tried.values())
        tried[family].add(rows)
        if is_new and rows <= most:
            doing(f"trying the {family} LMI with history {history}")
            if _contracts(larger) and (best := larger.best()).bound is not None:
                upper = larger.upper_bound(best.bound)
                if upper is not None and upper.rho2 < 1:
                    return Proved(best, upper)
    return None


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
