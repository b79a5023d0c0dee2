"""Single points of a domain: how fast each LMI is there, and whether a witness refutes the rate."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice, product

from flint import fmpq

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.checker import Claim, check_witness, conclude
from iqc_certify.core.exact import sqrt_bounds
from iqc_certify.core.lmi.families import build
from iqc_certify.core.statements import rate_statement
from iqc_certify.core.theorems.polynomials import OrthantPoint, Undecided, cell_points, value_at
from iqc_certify.core.theorems.quadratics import determinant, stein_matrix
from iqc_certify.core.theorems.regions import Region, Split
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.search.lower.linear import slowest_linear
from iqc_certify.search.lower.orbits import find_cycle, slowest_orbit
from iqc_certify.search.theorems.modes import extreme_loops
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.options import Options
from iqc_certify.symbolic.question import Question

Choice = tuple[str, int]  # an LMI's family and history
SPREAD = (fmpq(2), fmpq(99), fmpq(1, 49))  # the values of each parameter at which LMIs are tried
FAR = (-6, 6, 10, 14)  # powers of ten
MAX_POINTS = 40
TOLERANCE = 1e-5  # of the search for a rate, as a share of the gap
SHORTFALL = 1e-3  # of the gap: an LMI that misses a rate by less may still reach it
LONGEST_HISTORY = 2


class Sample:
    """The question at one point."""

    def __init__(self, question: Question, region: Region, point: OrthantPoint) -> None:
        self.question, self.single = question, region.single(point)
        self.posed = question.posed(self.single)
        self.problem, self._gaps = self.posed.problem, dict[Choice, float]()

    @cached_property
    def rho2(self) -> fmpq:
        return self.question.rho2(self.posed)

    @cached_property
    def linear(self) -> Witness | None:
        with suppress(InputError, OverflowError):
            return slowest_linear(self.problem)
        return None

    def choices(self) -> list[Choice]:
        """The LMIs to try, smallest first: the one that the problem names, if it does."""
        options = self.posed.options
        usual = list(search_for(self.problem, options).choices())
        is_named = options.lmi is not None or options.history is not None
        if is_named:
            build(self.problem, *usual[0])  # one that does not apply is refused, and by name
        if is_named or not self.problem.has_history:
            return usual
        general = [("sector", 0), *(("interpolation", h) for h in range(LONGEST_HISTORY + 1))]
        return sorted(dict.fromkeys([*general, *usual]), key=lambda choice: choice[1])

    def gap(self, choice: Choice, tolerance: float = TOLERANCE) -> float:
        """About the largest 1 - rho2 that this LMI proves; -inf if it proves nothing."""
        if choice not in self._gaps or tolerance < TOLERANCE:
            self.single.tick()
            self._gaps[choice] = -float("inf")
            options = Options(lmi=choice[0], history=choice[1], tol=tolerance)
            with suppress(InputError, OverflowError):
                best = search_for(self.problem, options, self.linear).fastest()
                if best.bound is not None:
                    self._gaps[choice] = float(best.bound.gap)
        return self._gaps[choice]

    def may_reach(self, choice: Choice) -> bool:
        wanted = float(1 - self.rho2)
        return self.gap(choice) >= wanted - SHORTFALL * abs(wanted)

    def refutation(self, thorough: bool = False) -> Claim | None:
        """A checked witness that is slower than the rate. If `thorough`, it may be no quadratic."""
        above = sqrt_bounds(max(self.rho2, fmpq(0)), 60)[1] * (1 + fmpq(1, 10**50))
        for witness in self._witnesses(above) if thorough else [self.linear]:
            if witness is not None:
                with suppress(InvalidCertificate, InputError):
                    slower = replace(witness, rho=max(witness.rho, above))  # type: ignore[type-var]
                    if slower.rho**2 > self.rho2:
                        return self._claim(slower)
        return None

    def without_rate(self, thorough: bool = False) -> Claim | None:
        """A checked witness that no rate below 1 holds. If `thorough`, it may be a cycle."""
        self.single.tick()
        with suppress(InvalidCertificate, InputError, OverflowError):
            witness = find_cycle(self.problem) if thorough else self.linear
            if witness is not None and witness.rho >= 1:
                return self._claim(witness)
        return None

    def _claim(self, witness: Witness) -> Claim:
        slowness = check_witness(self.problem, witness)
        return conclude(self.problem, rate_statement(self.problem), None, [], slowness)

    def _witnesses(self, rho: fmpq) -> Iterator[Witness | None]:
        gap = max(self._gaps.values(), default=-1.0)
        if gap <= 0:
            yield find_cycle(self.problem)
        self.single.tick()
        high = sqrt_bounds(1 - fmpq(int(gap * 2**50), 2**50))[1] if gap > 0 else None
        yield slowest_orbit(self.problem, rho, high, TOLERANCE)


def samples(question: Question, region: Region, points: Iterator[OrthantPoint]) -> Iterator[Sample]:
    """At those of the points that are in the domain."""
    cover = question.cover()
    for point in islice(points, MAX_POINTS):
        with suppress(InputError, Undecided):
            if cover.contains(region.single(point)):
                yield Sample(question, region, point)


def spread_points(region: Region, scales: list[int]) -> Iterator[OrthantPoint]:
    """A few, apart from the parameters that only set a scale."""
    others = [index for index in region.parameters if index not in scales]
    for values in product(SPREAD, repeat=len(others)):
        point = dict(zip(others, values, strict=True))
        if all(value_at(edge, point) > 0 for edge in region.edges):
            yield point
    if region.edges:
        yield region.negative_point(fmpq(-1)) or {}


def suspect_points(question: Question, region: Region) -> Iterator[OrthantPoint]:
    """One in each part of the region where no extreme quadratic has exactly the rate.

    So if one of them is slower anywhere, however far out, it is slower at one of these. A few far
    points follow, for the other linear members.
    """
    with suppress(Undecided, Split):
        posed = question.posed(region)
        for _, loop in extreme_loops(posed.problem):
            crossing = determinant(stein_matrix(loop.step, question.rho2(posed)))
            yield from cell_points([*region.terms(crossing), *region.edges], region.tick)
    for index in region.parameters[1:]:
        yield from ({index: fmpq(10) ** power} for power in FAR)
