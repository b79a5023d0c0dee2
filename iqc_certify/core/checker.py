"""The exact checker. It rebuilds the LMI from the stated problem, and uses no solver.

A `Contraction`, an `Average`, a `Slowness` and a `Claim` each stand for a check that has passed, so
only this module can make one. A search asks for them as it goes, and `verify` for all at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar, overload

from flint import fmpq

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.base.files import PathLike
from iqc_certify.core import kernel
from iqc_certify.core.certificate import AnyCertificate, Certificate
from iqc_certify.core.exact import outward, require_tractable, sqrt_bounds
from iqc_certify.core.horizon.certificate import BoundCertificate
from iqc_certify.core.horizon.checker import BoundClaim, verify_bound
from iqc_certify.core.lmi.average import average_lmi
from iqc_certify.core.lmi.conditions import Lmi, Proof
from iqc_certify.core.lmi.families import build, require_short_numbers
from iqc_certify.core.problem import Problem
from iqc_certify.core.records import numbers_in
from iqc_certify.core.seal import SEAL, Checked
from iqc_certify.core.statements import Statement, Step, describe_average, rate_statement
from iqc_certify.core.sublinear.certificate import DecayCertificate
from iqc_certify.core.sublinear.checker import DecayClaim, verify_decay
from iqc_certify.core.theorems.certificate import TheoremCertificate
from iqc_certify.core.theorems.checker import TheoremClaim, verify_theorem
from iqc_certify.core.witnesses.witness import Witness

W = TypeVar("W", bound=Witness)
UPPER_BOUNDS = ("rho2", "decay_rate_upper")


@dataclass(frozen=True)
class Contraction(Checked):
    """A Lyapunov function whose identities have passed the kernel."""

    problem: Problem
    proof: Proof
    step: Step


@dataclass(frozen=True)
class Average(Checked):
    """A bound on the limit of the time average, whose identities have passed the kernel."""

    problem: Problem
    proof: Proof
    bound: fmpq


@dataclass(frozen=True)
class Slowness(Checked, Generic[W]):
    """A witness that has passed its check."""

    problem: Problem
    witness: W


class ProofChecker:
    """Checks proofs on one LMI of a problem. Raises `InputError` if that LMI does not apply."""

    def __init__(self, problem: Problem, family: str, history: int) -> None:
        self.problem, self.lmi = problem, build(problem, family, history)

    @cached_property
    def average_lmi(self) -> Lmi:
        return average_lmi(self.lmi)

    def check(self, proof: Proof) -> Contraction:
        if proof.rho2 <= 0:
            raise InvalidCertificate("rho2 must be positive")
        _check(self.lmi, proof)
        step = Step(proof.rho2, self.lmi.drift(proof), self.lmi.positivity is None)
        return Contraction(SEAL, self.problem, proof, step)

    def check_average(self, proof: Proof) -> Average:
        if proof.rho2 != 1:
            raise InvalidCertificate("the proof of an average has rho2 = 1")
        _check(self.average_lmi, proof)
        return Average(SEAL, self.problem, proof, self.average_lmi.drift(proof))


def _check(lmi: Lmi, proof: Proof) -> None:
    if (proof.lmi, proof.history) != (lmi.family, lmi.history):
        raise InvalidCertificate("the proof is for another LMI")
    if proof.unit != 1:
        raise InvalidCertificate(f"{lmi.unit} must be 1")
    for identity in lmi.identities(proof):
        kernel.check(identity)


def check_witness(problem: Problem, witness: W) -> Slowness[W]:
    witness.check(problem)
    return Slowness(SEAL, problem, witness)


@dataclass(frozen=True)
class Claim(Checked):
    """What a certificate was found to prove."""

    certificate: Certificate
    floor: fmpq | None  # the limit of the bound, where there is noise and rho2 < 1
    average: fmpq | None = None  # the limit of its time average, which is at most the floor

    valid = True  # an invalid certificate raises instead

    @property
    def rho2(self) -> fmpq | None:
        return self.certificate.rho2

    @property
    def rho2_lower(self) -> fmpq | None:
        witness = self.certificate.witness
        return None if witness is None else witness.rho2

    @cached_property
    def status(self) -> str:
        problem, witness = self.certificate.problem, self.certificate.witness
        if self.rho2 is not None and self.rho2 < 1:
            return "undecided" if self.hangs_on_repair else "converges"
        if witness is None or witness.rho < 1:
            return "undecided"
        return "does-not-converge" if witness.diverges(problem) else "no-linear-rate"

    @property
    def hangs_on_repair(self) -> bool:
        """Whether the mended method converges so slowly that the repair may be the cause."""
        problem, rho2 = self.certificate.problem, self.rho2
        return rho2 is not None and rho2 < 1 and problem.may_move(1 - rho2, problem.repair_size)

    def without_witness(self) -> "Claim | None":
        if self.rho2 is None:
            return None
        return Claim(SEAL, replace(self.certificate, witness=None), self.floor, self.average)

    def without_proof(self) -> "Claim | None":
        if self.certificate.witness is None:
            return None
        return Claim(SEAL, replace(self.certificate, rho2=None, proofs=(), average=None), None)

    @cached_property
    def rates(self) -> dict[str, fmpq | None]:
        """The exact bounds, by the names of a result's columns."""
        certificate = self.certificate
        return certificate.statement.rates(certificate.problem, self.rho2, certificate.witness)

    def to_dict(self) -> dict[str, Any]:
        """The bounds as floats, rounded outward."""
        rates, proof = self.rates, self.certificate.proof
        rho2 = rates["rho2"]
        return {
            "status": self.status,
            "rho": None if rho2 is None else outward(sqrt_bounds(rho2, 60)[1], upper=True),
            "gap": None if rho2 is None else outward(1 - rho2, upper=False),
            **{name: outward(rate, upper=name in UPPER_BOUNDS) for name, rate in rates.items()},
            "floor": outward(self.floor, upper=True),
            "average": outward(self.average, upper=True),
            "lmi": None if proof is None else proof.lmi,
        }

    def __repr__(self) -> str:
        problem, witness = self.certificate.problem, self.certificate.witness
        lines = ["For the method and assumptions", *(f"    {line}" for line in problem.describe())]
        if self.rho2 is not None:
            lines += self.certificate.statement.describe(problem, self.rho2, self.floor)
        if self.certificate.average is not None and self.average is not None:
            lines.append(describe_average(problem, self.average))
        if witness is not None:
            excluded = self.certificate.statement.excluded(problem, witness)
            scope = "Without the noise behind the floor, no" if self.floor else "No"
            member = witness.describe(problem)
            lines.append(f"{scope} {excluded} holds: the method is that slow on {member}.")
        elif problem.assumptions:
            lines.append("There is no witness, so nothing here shows that such oracles exist.")
        return "\n".join(lines)


def conclude(
    problem: Problem,
    statement: Statement,
    rho2: fmpq | None,
    contractions: Sequence[Contraction],
    slowness: Slowness[W] | None,
    average: Average | None = None,
) -> Claim:
    """The claim that follows from what has been checked."""
    if statement != rate_statement(problem):
        raise InvalidCertificate(f"the statement {statement.kind} does not fit the problem")
    about = [(c.problem, statement.problem_of(problem, i)) for i, c in enumerate(contractions)]
    if slowness is not None:
        about.append((slowness.problem, problem))
    if average is not None:
        if rho2 is None or statement.unit(problem) is not None:
            raise InvalidCertificate("an average goes with a rate per step")
        about.append((average.problem, problem))
    if any(checked is not stated and checked != stated for checked, stated in about):
        raise InvalidCertificate("a proof or the witness is about another problem")
    proofs = tuple(contraction.proof for contraction in contractions)
    witness = None if slowness is None else slowness.witness
    averaged = None if average is None else average.proof
    certificate = Certificate(problem, statement, rho2, proofs, witness, averaged)
    if rho2 is None:
        return Claim(SEAL, certificate, None)
    floor = statement.floor(problem, rho2, [contraction.step for contraction in contractions])
    if witness is not None and witness.rho2 > rho2:
        raise InvalidCertificate("the lower bound is above the upper bound")
    bounds = (floor, None if average is None else average.bound)
    least = min((bound for bound in bounds if bound is not None), default=None)
    return Claim(SEAL, certificate, floor, least)


AnyClaim = Claim | BoundClaim | DecayClaim | TheoremClaim


@overload
def verify(certificate: Certificate) -> Claim: ...
@overload
def verify(certificate: BoundCertificate) -> BoundClaim: ...
@overload
def verify(certificate: DecayCertificate) -> DecayClaim: ...
@overload
def verify(certificate: TheoremCertificate) -> TheoremClaim: ...
@overload
def verify(certificate: AnyCertificate | PathLike) -> AnyClaim: ...
def verify(certificate: AnyCertificate | PathLike) -> AnyClaim:
    """Check a certificate, or its file, and return what it proves.

    Raises `InvalidCertificate` if it does not hold, and `InputError` if it cannot be read.
    """
    if hasattr(type(certificate), "certificate"):
        raise InputError("verify takes a certificate or its file: give it result.certificate")
    if not isinstance(certificate, AnyCertificate):
        certificate = Certificate.load(certificate)
    if isinstance(certificate, BoundCertificate):
        return verify_bound(certificate)
    if isinstance(certificate, DecayCertificate):
        return verify_decay(certificate)
    if isinstance(certificate, TheoremCertificate):
        return verify_theorem(certificate)
    problem, statement, witness = certificate.problem, certificate.statement, certificate.witness
    require_short_numbers(problem, 0)
    contractions = []
    for number, proof in enumerate(certificate.proofs):
        checker = _checker(statement.problem_of(problem, number), proof)
        numbers, size = [*numbers_in((certificate.rho2, proof))], checker.lmi.decrease.basis.size
        if problem.is_linear:  # a chain of states needs a sparse P with long entries
            size = min(size, math.isqrt(sum(map(bool, numbers))) + 1)
        require_tractable(numbers, size)
        contractions.append(checker.check(proof))
    average = None
    if certificate.average is not None:
        checker = _checker(problem, certificate.average)
        require_tractable(numbers_in(certificate.average), checker.lmi.decrease.basis.size)
        average = checker.check_average(certificate.average)
    slowness = None
    if witness is not None:
        size = len(problem.system.states) + 4 * len(problem.system.calls)
        require_tractable(numbers_in(witness), size)
        slowness = check_witness(problem, witness)
    return conclude(problem, statement, certificate.rho2, contractions, slowness, average)


def _checker(problem: Problem, proof: Proof) -> ProofChecker:
    """For a proof from a file, which may name any LMI."""
    require_short_numbers(problem, proof.history)
    try:
        return ProofChecker(problem, proof.lmi, proof.history)
    except InputError as error:
        raise InvalidCertificate(f"the proof does not fit the problem: {error}") from None
