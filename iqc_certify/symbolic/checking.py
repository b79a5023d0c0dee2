"""Someone's own numbers in an LMI: valid, or which condition fails and by how much."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core import kernel
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.checker import Claim, Contraction, ProofChecker, conclude
from iqc_certify.core.exact import (
    ROUNDED_DIGITS,
    magnitude,
    outward,
    require_tractable,
    round_significant,
    round_up,
)
from iqc_certify.core.lmi.conditions import Condition, Proof
from iqc_certify.core.noise import Noise
from iqc_certify.core.precision import working_precision
from iqc_certify.core.records import numbers_in
from iqc_certify.core.statements import rate_statement
from iqc_certify.core.text import bound, number, root_bound, significant
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.present.document import Document
from iqc_certify.present.outcome import HANGS_ON_ROUNDING
from iqc_certify.present.squares import approximate_spectrum
from iqc_certify.search.certify import search_as_posed
from iqc_certify.search.robustness import status_hangs_on_rounding
from iqc_certify.spec.options import OPTIONS
from iqc_certify.spec.spec import Spec
from iqc_certify.symbolic.proposal import Instance, Proposal

NEGLIGIBLE = 1e-5  # relative to the largest entry, or eigenvalue
EXACT_SPECTRUM = 16  # up to this size, eigenvalues come from the characteristic polynomial
SHOWN_SIZE, SHOWN_ENTRIES = 48, 6  # the widest matrix whose signs, and whose entries, fit a line
# The shares of the gap that are given up in turn, to find a rate at which failed numbers hold.
SLOWER = (*(fmpq(1, 10**k) for k in (20, 12, 9, 7, 6, 5, 4, 3, 2, 1)), fmpq(1, 2))


def _digits(value: fmpq, digits: int = 4) -> str:
    return number(round_significant(value, digits))


def _spectrum(M: fmpq_mat) -> list[fmpq]:
    """Approximate eigenvalues, in ascending order."""
    if M.nrows() > EXACT_SPECTRUM:
        return approximate_spectrum(M)
    with working_precision(64):  # floats would lose the small ones, which matter most
        roots: list[Any] = M.charpoly().complex_roots()  # each with its multiplicity
    return sorted(root.real.mid().fmpq() for root, count in roots for _ in range(count))


class MatrixSummary(NamedTuple):
    """What a symmetric matrix looks like. Only `rank` is exact."""

    signals: tuple[str, ...]
    matrix: fmpq_mat
    rank: int
    eigenvalues: list[fmpq]  # ascending

    @classmethod
    def of(cls, M: fmpq_mat, signals: tuple[str, ...]) -> "MatrixSummary":
        return cls(signals, M, M.rank(), _spectrum(M))

    @property
    def numerical_rank(self) -> int:
        largest = max(map(abs, self.eigenvalues))
        return sum(float(abs(value) / largest) > NEGLIGIBLE for value in self.eigenvalues if value)

    @property
    def pattern(self) -> list[str]:
        """A row of +, -, 0 and, for a negligible entry, a point."""
        largest = max(map(abs, self.matrix.entries()))

        def mark(entry: fmpq) -> str:
            if not entry:
                return "0"
            if float(abs(entry) / largest) <= NEGLIGIBLE:
                return "."
            return "+" if entry > 0 else "-"

        return ["".join(map(mark, line)) for line in self.matrix.tolist()]


class Failure(NamedTuple):
    condition: str
    amount: fmpq  # how far it is from holding; approximate if it is an eigenvalue
    message: str


def _failure(condition: Condition, obligation: kernel.Obligation) -> Failure:
    if not isinstance(obligation, kernel.Semidefinite):
        shown = obligation._replace(value=round_significant(obligation.value, 4))
        return Failure(
            condition.name, abs(obligation.value), f"{condition.name}: {shown.complaint()}"
        )
    spectrum = _spectrum(obligation.matrix)
    least, largest = abs(spectrum[0]), max(map(abs, spectrum))
    text = (
        f"{condition.name}: {condition.meaning} fails. Its matrix has an eigenvalue of the wrong "
        f"sign, of size {_digits(least)}, where the largest is {_digits(largest)}"
    )
    if least * 10 ** (ROUNDED_DIGITS - 4) < largest:
        text += (
            f". Roots are rounded to {ROUNDED_DIGITS} digits here, which can be the whole cause; "
            "`prove` keeps them exact"
        )
    return Failure(condition.name, least, text)


@dataclass(frozen=True, repr=False)
class Check:
    """The verdict on numbers. `valid` is the exact checker's; the rest explains it."""

    instance: Instance
    parameters: Mapping[str, fmpq] = field(default_factory=dict)  # a certificate has none
    hangs_on_rounding: bool = False  # whether the convergence that the numbers show does

    def __post_init__(self) -> None:
        require_tractable(numbers_in(self.instance.proof), self.instance.lmi.decrease.basis.size)

    @property
    def rho2(self) -> fmpq:
        return self.instance.proof.rho2

    @cached_property
    def _contraction(self) -> Contraction | None:
        """None unless the LMI holds."""
        return self._checked(self.instance.proof)

    def _checked(self, proof: Proof) -> Contraction | None:
        if proof.unit <= 0:
            return None
        try:
            return self.instance.checker.check(proof.normalized())
        except InvalidCertificate:
            return None

    @cached_property
    def _claim(self) -> Claim | None:
        """None unless the one proof is all that the method's rate needs."""
        problem = self.instance.problem
        statement = rate_statement(problem)
        if self._contraction is None or not self.valid or not statement.is_rate_of_lmi:
            return None
        try:
            return conclude(problem, statement, self.rho2, [self._contraction], None)
        except InvalidCertificate:
            return None

    @property
    def floor(self) -> fmpq | None:
        return None if self._contraction is None else self._contraction.step.floor

    @property
    def valid(self) -> bool:
        claimed = self.instance.floor
        if self._contraction is None or self.hangs_on_rounding:
            return False
        return claimed is None or (self.rho2 < 1 and (self.floor or 0) <= claimed)

    @cached_property
    def structures(self) -> dict[str, MatrixSummary]:
        """Of each matrix of V, and of the LMI matrix, which must be negative semidefinite."""
        lmi, matrices = self.instance.lmi, self.instance.proof.matrices
        found = {name: MatrixSummary.of(matrices[name], rows) for name, rows in lmi.blocks.items()}
        basis, remainder = lmi.decrease.basis, self.instance.identities[0].remainder()
        return found | {"LMI": MatrixSummary.of(-basis.matrix(remainder), basis.signals)}

    @cached_property
    def failures(self) -> list[Failure]:
        instance, found = self.instance, []
        for name, value in (("rho2", self.rho2), (instance.lmi.unit, instance.proof.unit)):
            if value <= 0:
                found.append(Failure(name, -value, f"{name} is {number(value)}, not positive"))
        for condition, identity in zip(instance.lmi.conditions, instance.identities, strict=True):
            unmet = (one for one in kernel.obligations(identity) if not one.holds())
            for failure in (_failure(condition, obligation) for obligation in unmet):
                if missing := instance.left_out.get(condition.name):
                    note = f". That is without {missing}, which you did not give: the rate may hold"
                    failure = failure._replace(message=failure.message + note)
                found.append(failure)
        if self.hangs_on_rounding:
            found.append(Failure("rounding", 1 - self.rho2, HANGS_ON_ROUNDING))
        elif self._contraction is not None and not self.valid:
            found.append(self._floor_failure())
        return found

    def _floor_failure(self) -> Failure:
        rho2, claimed, floor = self.rho2, self.instance.floor or 0, self.floor or fmpq(0)
        if rho2 >= 1:
            return Failure("floor", rho2 - 1, f"a floor needs rho2 < 1, not {number(rho2)}")
        text = f"the floor that follows, {number(floor)}, exceeds the one claimed by "
        return Failure("floor", floor - claimed, text + _digits(floor - claimed))

    @cached_property
    def nearest_rho2(self) -> fmpq | None:
        """If the LMI fails: a slower rate, below 1, at which the same numbers do hold."""
        rho2 = self.rho2
        if self._contraction is not None or not 0 < rho2 < 1:
            return None
        lmi = self.instance.lmi
        unknowns = lmi.unknowns(self.instance.proof)
        for step in (share * (1 - rho2) for share in SLOWER):
            candidate = round_up(rho2 + step, -magnitude(step))
            if candidate < 1 and self._checked(lmi.proof(unknowns, candidate)) is not None:
                return candidate
        return None

    @property
    def certificate(self) -> Certificate:
        """Valid numbers as a certificate, which `verify` and `explain` take."""
        if self._claim is None:
            raise InputError("these numbers give no certificate: they do not prove a rate")
        return self._claim.certificate

    def to_dict(self) -> dict[str, Any]:
        """`rho2` is the rate that was checked. `rho` and `gap` are given if it is the method's."""
        proved = {"status": "undecided", "rho": None, "gap": None, "floor": None}
        return {
            "valid": self.valid,
            **(proved if self._claim is None else self._claim.to_dict()),
            "lmi": self.instance.lmi.family,
            "rho2": outward(self.rho2, upper=True),
            "parameters": {name: float(value) for name, value in self.parameters.items()} or None,
            "failures": [
                {"condition": name, "amount": outward(amount, upper=True), "message": message}
                for name, amount, message in self.failures
            ],
            "nearest_rho2": outward(self.nearest_rho2, upper=True),
            "matrices": {
                name: {
                    "signals": list(shape.signals),
                    "rank": shape.rank,
                    "numerical_rank": shape.numerical_rank,
                    "eigenvalues": [outward(value, upper=True) for value in shape.eigenvalues],
                    "pattern": shape.pattern,
                }
                for name, shape in self.structures.items()
            },
        }

    def __repr__(self) -> str:
        document, problem = Document(), self.instance.problem
        where = f"the {self.instance.lmi.family} LMI at rho2 = {number(self.rho2)}"
        if not rate_statement(problem).is_rate_of_lmi:
            where += " a step"
        elif unit := rate_statement(problem).unit(problem):
            where += f", at the start of each {unit}"
        if self.valid:
            proved = f"rho = {root_bound(self.rho2, upper=True)}"
            if self.floor:
                proved += f", floor = {significant(self.floor, upper=True)}"
            if self.rho2 >= 1:
                proved += ", which is not convergence"
            document.say("valid: the numbers satisfy {w}, exactly: {p}", w=where, p=proved)
        else:
            document.say("invalid: the numbers do not satisfy {where}", where=where)
        for failure in self.failures:
            document.say("{message}", item=True, message=failure.message)
        if self.nearest_rho2 is not None:
            nearest = bound(self.nearest_rho2, upper=True, extra=20)
            document.say("The same numbers are valid at rho2 = {rho2}.", rho2=nearest)
        lines = [repr(document)]
        for name, shape in self.structures.items():
            lines += ["", *_structure_lines("LMI matrix" if name == "LMI" else name, shape)]
        return "\n".join(lines)


def _structure_lines(name: str, shape: MatrixSummary) -> list[str]:
    size, rank = len(shape.signals), f"rank {shape.rank}"
    if shape.numerical_rank != shape.rank:
        rank += f" exactly, {shape.numerical_rank} but for eigenvalues below {NEGLIGIBLE} of the"
        rank += " largest"
    shown = [_digits(value) for value in shape.eigenvalues]
    shown = shown if size <= 8 else [*shown[:4], "...", *shown[-4:]]
    lines = [f"{name}: {size} x {size}, {rank}", f"  eigenvalues  {', '.join(shown)}"]
    if size > SHOWN_SIZE:
        return lines
    width = max(map(len, shape.signals))
    for signal, marks, line in zip(
        shape.signals, shape.pattern, shape.matrix.tolist(), strict=True
    ):
        entries = "".join(f"{_digits(x, 6):>14}" for x in line) if size <= SHOWN_ENTRIES else ""
        lines.append(f"  {signal:<{width}}  {' '.join(marks)}{entries}")
    return lines


def check_certificate(certificate: Certificate) -> Check:
    """The LMI part of a certificate, which need not be valid."""
    proof = certificate.proof
    if proof is None or certificate.rho2 is None:
        raise InputError("there is no P to check: the certificate has only a witness")
    if certificate.statement.is_rate_of_lmi:  # the stated rate is the one to be checked
        proof = replace(proof, rho2=min(proof.rho2, certificate.rho2))
    return Check(Instance(ProofChecker(certificate.problem, proof.lmi, proof.history), proof))


def first_valid(instances: list[Instance], parameters: Mapping[str, fmpq]) -> Check:
    """The check of the first that holds, or else of the first."""
    checks = [Check(instance, parameters) for instance in instances]
    return next((check for check in checks if check.valid), checks[0])


def check(
    algorithm: Algorithm | str | Spec, *assumptions: Any, noise: Noise | None = None, **given: Any
) -> Check:
    """Check your own numbers exactly, on the problem that `certify` poses from these arguments.

    Besides its options, give `rho2` (or `rho`), `P`, and `multipliers` as a list or by name; where
    the LMI has them, also `P_spread` and the `weights` of the function values in V. V may have any
    scale. These replace the entries of a loaded problem's [proof], whose domain plays no part.
    """
    options = {name: given.pop(name) for name in OPTIONS if name in given}
    spec = Spec.of(algorithm, assumptions, noise, **options)
    proposal = Proposal.read(spec).updated(given)
    posed = replace(spec, overridden=(*spec.overridden, *proposal.domain)).pose()
    checked = first_valid(proposal.instances(posed), posed.parameters)
    if checked.valid and checked.rho2 < 1:
        hangs = status_hangs_on_rounding(posed, "converges", 1 - checked.rho2, search_as_posed)
        return replace(checked, hangs_on_rounding=hangs) if hangs else checked
    return checked
