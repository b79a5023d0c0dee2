"""The search for orbits: a cycle, which is quick, or the slowest spirals."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice

import numpy as np
from flint import fmpq

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.exact import binary, magnitude, round_significant
from iqc_certify.core.problem import Problem
from iqc_certify.core.witnesses.orbit import Orbit, can_interpolate, has_zero, obstacle
from iqc_certify.search.lower.mixtures import MAX_ENTRIES, MixtureSearch
from iqc_certify.search.lower.orbit_margins import Margins, Mixture
from iqc_certify.search.lower.spirals import regular_cycle, single_spiral

MIXED_PERIODS = (12, 20, 42)  # with their divisors, every period up to 7
QUICK_ENTRIES = 600_000  # of a quick search for a cycle: seconds, and enough for 16 calls a step
SLOW_TURNS = 2  # in units of 1 - rho
NEAR_ONE, ONLY_SLOW_TURNS = 1e-3, 1e-4  # |1 - rho| below which slow turns come first, and alone
UNRESOLVED = 1e-13  # |1 - rho| below which a spiral's turn is lost in 15 decimals
MAX_BISECTIONS = 60  # more than a float has bits
HEADROOM = 8  # without an upper bound, orbits are sought up to this many times the known rate
LEAST_SIZE = 1e-6  # the tolerance is relative to |1 - rho|, but to at least this share of the width
WIDTH_SHARE = 1e-3  # the search stops within this share of the bracket's remaining width


@contextmanager
def _floats_may_fail() -> Iterator[None]:
    """A suggestion that overflows or meets a pole is no suggestion."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, OverflowError):
        yield


def _holds(orbit: Orbit, problem: Problem) -> bool:
    try:
        orbit.check(problem)
    except InvalidCertificate:
        return False
    return True


def _views(problem: Problem) -> Iterator[Margins]:
    """With as few oracles active as can be, which is cheapest, and then with as many."""
    if obstacle(problem) is not None:
        return
    oracles = problem.system.oracles
    usable = [name for name in oracles if can_interpolate(problem, name)]
    needed = [n for n in oracles if len(oracles) == 1 or not has_zero(problem.assumptions[n])]
    if usable and set(needed) <= set(usable):
        fewest = needed or usable[:1]
        yield Margins(problem, fewest)
        if fewest != usable:
            yield Margins(problem, usable)


def has_orbits(problem: Problem) -> bool:
    """Whether the search for an orbit applies."""
    with _floats_may_fail():
        return any(_views(problem))
    return False


def find_cycle(problem: Problem, thorough: bool = False) -> Orbit | None:
    """A checked cycle. Polygons are tried first; other shapes take a linear program."""
    with _floats_may_fail():
        for margins in islice(_views(problem), None if thorough else 1):
            for at, mixture in _cycles(margins, thorough):
                if _holds(orbit := at.orbit(mixture), problem):
                    return orbit
    return None


def _cycles(margins: Margins, thorough: bool) -> Iterator[tuple[Margins, Mixture]]:
    if margins.calls == 1 and (polygon := regular_cycle(margins)) is not None:
        yield polygon
    if margins.calls == 1 and not thorough:
        return
    entries = MAX_ENTRIES if thorough else QUICK_ENTRIES
    for longest in MIXED_PERIODS:
        if MixtureSearch(most_entries=entries)(margins.at(fmpq(1), longest)) is not None:
            for period in (k for k in range(3, longest + 1) if longest % k == 0):
                at = margins.at(fmpq(1), period)
                if (mixture := MixtureSearch(most_entries=entries)(at)) is not None:
                    yield at, mixture
        if not thorough:
            return


def slowest_orbit(
    problem: Problem, low: fmpq, high: fmpq | None, tol: float, planar: bool = False
) -> Orbit | None:
    """The slowest checked orbit found with a rate above `low`. None is slower than `high`.

    Simple kinds come first, and a further one must gain more than the tolerance.
    """
    best, top = None, 1 - (HEADROOM * max(low, fmpq(1)) if high is None else high)
    with _floats_may_fail():
        views = _views(problem)
        for margins, search in ((v, s) for v in views for s in _searches(v, float(top), planar)):
            start = float(1 - (low if best is None else best.rho))
            for at, mixture in reversed(_climb(margins, search, start, float(top), tol)):
                if isinstance(search, MixtureSearch):
                    mixture = search.merged(at, mixture)
                if _holds(orbit := at.orbit(mixture), problem):
                    best = orbit
                    break
    return best


SpiralSearch = Callable[[Margins], Mixture | None]


def _searches(margins: Margins, distance: float, planar: bool) -> Iterator[SpiralSearch]:
    if margins.calls == 1:
        yield single_spiral
    if not planar:
        # Close to 1, a fast spiral winds so often that it needs a great many rows.
        if 0 < abs(distance) < NEAR_ONE:
            yield MixtureSearch(SLOW_TURNS * abs(distance))
        if not 0 < abs(distance) < ONLY_SLOW_TURNS:
            yield MixtureSearch()


def _climb(
    margins: Margins, search: SpiralSearch, reached: float, top: float, tol: float
) -> list[tuple[Margins, Mixture]]:
    """Bisect on 1 - rho, from `reached` down towards `top`. Returns each success, the best last."""
    found, failed = [], top
    for count in range(MAX_BISECTIONS):
        width = reached - top
        size = max(
            min(abs(reached), 1 - reached), abs(top) if top < 1 / 2 else 0, LEAST_SIZE * width
        )
        step = max(tol * size / 4, WIDTH_SHARE * width)
        if reached - failed <= (2 if count else 4) * step:
            break
        # There is often nothing to gain, and otherwise the upper bound is often the truth.
        trial = (reached - 3 * step, top + tol * size / 4, (reached + failed) / 2)[min(count, 2)]
        digits = 2 + magnitude(binary(trial)) - math.floor(math.log10(tol * size))
        distance = round_significant(binary(trial), max(digits, 1)) or binary(step / 2)
        at = margins.at(1 - distance)
        mixture = search(at) if abs(float(distance)) > UNRESOLVED else None
        if mixture is not None:
            found.append((at, mixture))
            reached = float(distance)
        elif count:
            failed = float(distance)
        elif search is not single_spiral:  # which is quick, and can miss at a rate close to 1
            break
    return found
