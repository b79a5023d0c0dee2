"""The exact checker of theorems. It covers the domain by regions, and finds a case for each."""

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from flint import fmpq

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.exact import Scalar, is_zero
from iqc_certify.core.expressions import names_in
from iqc_certify.core.lmi.conditions import Lmi
from iqc_certify.core.lmi.families import build
from iqc_certify.core.problem import Problem
from iqc_certify.core.seal import SEAL, Checked
from iqc_certify.core.statements import measure_text, rate_statement
from iqc_certify.core.theorems.certificate import Case, TheoremCertificate
from iqc_certify.core.theorems.domain import Cover
from iqc_certify.core.theorems.formulas import Names
from iqc_certify.core.theorems.letters import Letters
from iqc_certify.core.theorems.pinned import with_pinned_values
from iqc_certify.core.theorems.polynomials import OrthantPoint, Undecided
from iqc_certify.core.theorems.quadratics import require_attained
from iqc_certify.core.theorems.regions import COUNTS, Region
from iqc_certify.core.theorems.signs import failing_point, is_positive
from iqc_certify.core.theorems.symbols import OutOfTime
from iqc_certify.core.theorems.two_functions import with_second_function

SAYS_NOTHING = re.compile(r", with(,? (\w+) = \2)+(?=;|$)")  # as in "with m = m, L = L"

SECONDS = 120  # of processor time: many times what `prove` allows itself by default
NO_RATE_OF_A_STEP = "a rate per epoch or per unit of time is not algebraic in the parameters"
NO_ONE_CASE = "a theorem has no one worst case: take that of `rate`, at some values"


def theorem_lmi(problem: Problem, family: str, history: int, share: Scalar | None) -> Lmi:
    if not rate_statement(problem).is_rate_of_lmi:
        raise Undecided(NO_RATE_OF_A_STEP)
    lmi = with_pinned_values(build(problem, family, history), problem)
    return lmi if share is None else with_second_function(lmi, share)


class Fails(InvalidCertificate):
    def __init__(self, region: Region, point: OrthantPoint, what: str) -> None:
        values = [f"{name} = {value}" for name, value in region.single(point).values.items()]
        super().__init__(f"{what} at or near {', '.join(values)}" if values else what)
        self.point = point


class Piece(NamedTuple):
    """A region on which a case holds."""

    region: Region
    case: Case
    parameters: dict[str, Scalar]
    lmi: Lmi
    contracts: bool  # whether rho2 < 1 is shown on it too


def parameters_on(region: Region, case: Case) -> dict[str, Scalar] | None:
    """Their values, unless the region is not within the case."""
    for part in (region.single({}), region):  # one point is enough to reject most
        own = {name: text for name, text in case.parameters.items() if name not in part.values}
        names = Names(part, part.values, own)
        try:
            found = {name: names[name] for name in case.parameters}
            names = Names(part, found, {})
            signs = [*found.values(), *(1 - found[name] for name in case.fractions)]
            signs += map(names.plainly, case.edges if part is region else ())
            if not all(is_zero(names.plainly(case.values[v]) - x) for v, x in part.values.items()):
                return None
            if any(part.negative_point(value) is not None for value in signs):
                return None
        except (InputError, Undecided):
            return None
    return found


def check_case(
    region: Region, problem: Problem, rho2: Scalar, floor: Scalar | None, case: Case
) -> Piece | None:
    """None if the region is not within the case. Raises an error if the case fails there."""
    if (parameters := parameters_on(region, case)) is None:
        return None
    names = Names(region, parameters, {})
    proof, share = case.proof_in(names), None if case.share is None else names.plainly(case.share)
    if not is_zero(proof.rho2 - rho2):
        raise InvalidCertificate("a proof is of another rate than the one stated")
    lmi = theorem_lmi(problem, proof.lmi, proof.history, share)
    if (point := failing_point(region, lmi, proof, floor)) is not None:
        raise Fails(region, point, "the proof fails")
    if case.slopes is not None:
        slopes = {f: None if h is None else names.plainly(h) for f, h in case.slopes.items()}
        require_attained(region, problem, slopes, rho2)
    return Piece(region, case, parameters, lmi, is_positive(1 - rho2))


def typical_point(region: Region) -> OrthantPoint:
    """One within its edges. It is not simple, so that it meets no coincidence."""
    for scale in (fmpq(10) ** (power * side) for power in range(12) for side in (1, -1)):
        point = {index: scale * fmpq(101 + 6 * index, 97) for index in range(len(region.names))}
        if all(edge(*point.values()) > 0 for edge in region.edges):
            return point
    return region.negative_point(fmpq(-1)) or {}


@dataclass(frozen=True)
class TheoremClaim(Checked):
    """What the certificate of a theorem was found to prove."""

    certificate: TheoremCertificate
    pieces: Sequence[Piece]

    valid = True  # an invalid certificate raises instead
    status = "proved"

    @property
    def converges(self) -> bool:
        """Whether rho2 < 1 is proved on the whole domain as well."""
        return all(piece.contracts for piece in self.pieces)

    @property
    def tight(self) -> bool:
        """Whether quadratics attain the rate, on the whole domain."""
        return self.bounded is None and all(p.case.slopes is not None for p in self.pieces)

    @property
    def first(self) -> int:
        """The bound is a constant times rho2^(k - first), from k = first on."""
        return int(any(piece.case.share is not None for piece in self.pieces))

    @property
    def bounded(self) -> str | None:
        """What decays, if that is not the problem's measure."""
        return self.pieces[0].lmi.bounded

    @property
    def has_drift(self) -> bool:
        return any(piece.lmi.has_floor for piece in self.pieces)

    def in_letters(self) -> tuple[Problem, Letters]:
        """The problem as its file has it, with a symbol for each name."""
        certificate, letters = self.certificate, Letters()
        region = max((piece.region for piece in self.pieces), key=lambda r: len(r.parameters))
        names, point = certificate.names_in(region), typical_point(region)
        for name in names_within(certificate.problem, {*names.given, *names.definitions}):
            letters.values[name] = letters.symbol(name, region.at(names[name], point))
        return certificate.problem_in(Names(letters, letters.values, {})), letters

    def to_dict(self) -> dict[str, Any]:
        certificate = self.certificate
        return {
            "status": self.status,
            "converges": self.converges,
            "tight": self.tight,
            "variables": list(certificate.domain.variables),
            "domain": list(certificate.domain.conditions),
            "rho2": certificate.rho2,
            "floor": certificate.floor,
            "has_drift": self.has_drift,
        }

    def __repr__(self) -> str:
        certificate, (problem, _) = self.certificate, self.in_letters()
        domain = certificate.domain
        whole = [f"{name} is a whole number from 1" for name in COUNTS if name in domain.variables]
        defined = [f"{name} = {formula}" for name, formula in certificate.definitions.items()]
        measure = self.bounded or measure_text(problem)
        measure = f"E[{measure}]" if problem.is_random else measure
        c = certificate.unused("c")
        bound = f"{c} rho2^(k - 1)" if self.first else f"{c} rho2^k"
        if certificate.floor is not None:
            bound += f" + {certificate.floor_term}"
        elif self.has_drift:
            bound += f" + {c} (1 + rho2 + ... + rho2^k)"
        lines = [
            f"For all {', '.join(domain.variables) or 'values'} such that",
            *(f"    {' '.join(line.split())}" for line in (*domain.conditions, *whole, *defined)),
            "and for the method and assumptions",
            *(f"    {SAYS_NOTHING.sub('', line)}" for line in problem.describe()),
            f"some {c}, set by the oracles and the start, gives in any dimension and for all "
            f"k >= {self.first}",
            f"    {measure} <= {bound},",
            f"    with rho2 = {' '.join(certificate.rho2.split())}.",
            "That rate is below 1." if self.converges else "It is not shown that rho2 < 1.",
        ]
        if unit := rate_statement(problem).unit(problem):
            lines.append(f"Here k counts each {unit}, at its start.")
        if self.tight:
            lines.append(
                "It is tight: for all these values, a quadratic makes the method that slow."
            )
        return "\n".join(lines)


def names_within(data: Any, names: Collection[str]) -> list[str]:
    """Those of the names that some text in the data may refer to."""
    if isinstance(data, dict | list):
        items = data.values() if isinstance(data, dict) else data
        return list(dict.fromkeys(name for item in items for name in names_within(item, names)))
    try:
        mentioned = names_in(data) if isinstance(data, str) else ()
    except InputError:  # it is a label
        return []
    return [name for name in mentioned if name in names]


def verify_theorem(certificate: TheoremCertificate, seconds: float = SECONDS) -> TheoremClaim:
    cover, pieces = Cover(certificate.domain, certificate.names_in), []

    def settle(region: Region) -> None:
        names, complaint = certificate.names_in(region), None
        problem, rho2 = certificate.problem_in(names), names.evaluate(certificate.rho2)
        floor = None if certificate.floor is None else names.evaluate(certificate.floor)
        for case in certificate.cases:
            try:
                if (piece := check_case(region, problem, rho2, floor, case)) is not None:
                    pieces.append(piece)
                    return
            except (InvalidCertificate, InputError, Undecided) as error:
                complaint = complaint or error
        cover.require_whole(region, getattr(complaint, "point", {}))
        raise complaint or Fails(region, {}, "no case covers the domain")

    try:
        cover.run(settle, time.process_time() + seconds)
    except OutOfTime:
        raise InputError(f"checking the theorem takes over {seconds:g} seconds") from None
    except (InputError, Undecided, TypeError, AttributeError) as error:
        raise InvalidCertificate(f"the theorem is not shown: {error}") from None
    if not pieces:
        raise InvalidCertificate("the domain is empty")
    if len({piece.lmi.bounded for piece in pieces}) > 1:
        raise InvalidCertificate("the cases do not bound the same quantity")
    for piece in pieces:
        piece.region.deadline = float("inf")
    return TheoremClaim(SEAL, certificate, pieces)
