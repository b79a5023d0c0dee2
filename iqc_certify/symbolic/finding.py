"""A proof of a rate on a whole domain, with no P given: one case for each region that needs one."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, repeat
from operator import itemgetter

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.checker import Claim
from iqc_certify.core.exact import ZERO, Scalar, is_zero
from iqc_certify.core.lmi.conditions import Lmi, Proof
from iqc_certify.core.problem import Problem
from iqc_certify.core.text import root_bound
from iqc_certify.core.theorems.certificate import Case
from iqc_certify.core.theorems.checker import TheoremClaim, check_case, theorem_lmi, verify_theorem
from iqc_certify.core.theorems.polynomials import Undecided
from iqc_certify.core.theorems.quadratics import Slopes, determinant, stein_matrix
from iqc_certify.core.theorems.regions import Region, Split
from iqc_certify.search.theorems.columns import Columns
from iqc_certify.search.theorems.modes import extreme_loops, tight_modes
from iqc_certify.search.theorems.program import Idle
from iqc_certify.search.theorems.scaling import tidiest
from iqc_certify.search.theorems.search import Search, idle_parts
from iqc_certify.symbolic.chart import Chart
from iqc_certify.symbolic.question import Question
from iqc_certify.symbolic.sampling import Choice, Sample, samples, spread_points, suspect_points

Shared = tuple[Proof, Scalar | None]  # a proof, and its share if it has two functions
HISTORY_HANDICAP = 2  # on the size of a program, for each step of history: it makes a proof long
SMALLEST = 100  # about the size of the first program with history


class Counterexample(Exception):
    def __init__(self, sample: Sample, witness: Claim) -> None:
        self.sample, self.witness = sample, witness

    @property
    def reason(self) -> str:
        witness = self.witness.certificate.witness
        assert witness is not None
        member = witness.describe(self.sample.problem)
        if not self.sample.question.proposal.has_rate:
            diverges = self.witness.status == "does-not-converge"
            failure = "does not converge" if diverges else "has no linear rate"
            return f"the method {failure} on {member}"
        rho2 = self.sample.rho2
        claimed, found = root_bound(max(rho2, ZERO), upper=False), root_bound(witness.rho**2, False)
        if claimed == found:
            return (
                f"the method is slower than the claimed rho = {claimed}, by a little, on {member}"
            )
        return f"the claim is rho = {claimed}, but no rate below {found} holds on {member}"


def point_text(single: Region) -> str:
    return ", ".join(f"{name} = {value}" for name, value in single.values.items()) or "these values"


def _seek_witness(points: Iterable[Sample], thorough: bool = False) -> None:
    for sample in points:
        if (witness := sample.refutation(thorough)) is not None:
            raise Counterexample(sample, witness)


def seek_divergence(points: Iterable[Sample], thorough: bool = False) -> None:
    """Raises `Counterexample` at a point where the method has no rate at all."""
    for sample in points:
        if (witness := sample.without_rate(thorough)) is not None:
            raise Counterexample(sample, witness)


def regions_of(question: Question, deadline: float) -> list[Region]:
    """Those on which the problem and its rate have one form, the largest first."""
    regions = []

    def settle(region: Region) -> None:
        try:
            posed = question.posed(region)
        except InputError as error:
            point = point_text(region.single({}))
            raise InputError(f"at {point}, which is in the domain: {error}") from None
        if question.proposal.has_rate:
            try:
                question.rho2(posed)
            except Undecided:  # what cannot be proved may still be refuted
                _seek_witness(samples(question, region, suspect_points(question, region)))
                raise
        for kind in posed.problem.assumptions.values():
            kind.inequalities()  # they are others at m = L
        regions.append(region)

    try:
        question.cover().run(settle, deadline)
    except (TypeError, AttributeError) as error:
        raise Undecided(f"this problem cannot be built on symbols ({error})") from None
    if not regions:
        raise question.empty()
    return sorted(regions, key=lambda region: -len(region.parameters))


def chart_of(question: Question, region: Region) -> Chart:
    source = question.proposal.setup.algorithm.source
    taken = {*question.definitions, *source.states, *source.oracles}
    with suppress(Undecided):
        return Chart(region, taken)
    return Chart(region, taken, keeps_scale=False)


def holds_on(question: Question, region: Region, case: Case) -> bool:
    posed, floor = question.posed(region), question.proposal.table.get("floor")
    floor = None if floor is None else question.proposal.scope_for(posed).evaluate(floor, "floor")
    with suppress(InvalidCertificate, InputError, Undecided, Split):
        return check_case(region, posed.problem, question.rho2(posed), floor, case) is not None
    return False


def attaining(problem: Problem, rho2: Scalar) -> Slopes | None:
    """Quadratics on which the method has just this rate."""
    for slopes, loop in extreme_loops(problem):
        if is_zero(determinant(stein_matrix(loop.step, rho2))):
            return slopes
    return None


def found_theorem(question: Question, deadline: float) -> TheoremClaim:
    """Raises `Counterexample` if the rate is false, and `Undecided` if no proof is found."""
    regions = regions_of(question, deadline)
    finders = [_Finder(question, region) for region in regions]
    for finder in finders:
        finder.seek_slower_quadratic()
    cases: list[Case] = []
    for finder in finders:
        if not any(holds_on(question, finder.region, case) for case in cases):
            cases.append(finder.case())
    try:
        return verify_theorem(question.certificate(regions, cases))
    except InvalidCertificate as error:
        raise Undecided(f"the proofs that were found do not cover the domain: {error}") from None


class _Finder:
    def __init__(self, question: Question, region: Region) -> None:
        self.question, self.region, self.chart = question, region, chart_of(question, region)
        posed = question.posed(self.chart.space)
        self.problem, self.rho2 = posed.problem, question.rho2(posed)
        self.slopes = attaining(self.problem, self.rho2)
        self.is_a_point = self.chart.indices == self.chart.scales
        self.samples = list(samples(question, region, spread_points(region, self.chart.scales)))

    def seek_slower_quadratic(self) -> None:
        suspects = samples(self.question, self.region, suspect_points(self.question, self.region))
        _seek_witness(chain(self.samples, suspects))

    def case(self) -> Case:
        """From the smallest program that gives one, of any LMI and any degree."""
        if not self.samples:
            raise Undecided("no simple point was found in a part of the domain")
        choices = self.samples[0].choices()
        for _, proofs in heapq.merge(*map(self._attempts, choices), key=itemgetter(0)):
            for proof, share in proofs:
                for slopes in (self.slopes, None)[self.slopes is None :]:
                    case = self.chart.case(tidiest(proof, self.chart.space), share, slopes)
                    if holds_on(self.question, self.region, case):
                        return case
        slow = [sample for sample in self.samples if not any(map(sample.may_reach, choices))]
        _seek_witness(slow, thorough=True)
        point = point_text((slow or self.samples)[0].single)
        if slow:
            raise Undecided(f"no LMI tried reaches this rate at {point}, and no witness refutes it")
        raise Undecided(f"no proof of low degree was found on the part of the domain with {point}")

    def _is_promising(self, choice: Choice) -> bool:
        """Whether the LMI reaches the rate at each sample, and no smaller one like it does."""
        if (
            choice == ("interpolation", 0)
            and not self.is_a_point
            and ("sector", 0) in self.samples[0].choices()
        ):
            return not self._is_promising(("sector", 0)) and self._reaches(choice)
        return self._reaches(choice)

    def _reaches(self, choice: Choice) -> bool:
        # With no parameter the program is no larger than the one that would try the point.
        return self.is_a_point or all(sample.may_reach(choice) for sample in self.samples)

    def _attempts(self, choice: Choice) -> Iterator[tuple[int, Iterable[Shared]]]:
        """Each with its price. The first is empty, so that nothing is built before its turn."""
        handicap = HISTORY_HANDICAP ** choice[1]
        yield (price := SMALLEST * (handicap - 1)), ()
        if self._is_promising(choice) and (found := self._search(choice)) is not None:
            search, share = found
            for size, degree in search.degrees():
                yield max(price, size * handicap), zip(search.proofs(degree), repeat(share))

    def _search(self, choice: Choice) -> tuple[Search, Scalar | None] | None:
        """With one function; or with two and their share, which only a tight rate can need."""
        chart, is_tight = self.chart, self.slopes is not None
        for has_two in (False, True)[: 1 + is_tight]:
            try:
                share, lmi = self._lmi(choice, has_two)
            except InputError:
                return None
            # A tight LMI may have no solution even where its best rate is the one claimed.
            idle = self._at_a_point.idle(choice, has_two) if is_tight else Idle()
            if idle is not None:
                columns = Columns(lmi, self.rho2, chart.space, chart.unbounded)
                modes = tight_modes(self.problem, lmi, self.rho2)
                return Search(columns, chart.sides, chart.edges, modes, idle), share
        return None

    def _lmi(self, choice: Choice, has_two: bool) -> tuple[Scalar | None, Lmi]:
        rho = self.chart.space.rational_root(self.rho2) if self.rho2 else self.rho2
        share = (self.rho2 if rho is None else rho) if has_two else None
        return share, theorem_lmi(self.problem, *choice, share)

    @cached_property
    def _at_a_point(self) -> "_Finder":
        single = self.samples[0].single
        return _Finder(self.question, Region(single.names, single.deadline, single.values))

    def idle(self, choice: Choice, has_two: bool) -> Idle | None:
        _, lmi = self._lmi(choice, has_two)
        columns = Columns(lmi, self.rho2, self.chart.space, ())
        return idle_parts(columns, tight_modes(self.problem, lmi, self.rho2))
