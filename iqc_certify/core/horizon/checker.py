"""The exact checker of bounds after N steps. It rebuilds the facts from the stated problem."""

from dataclasses import dataclass
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core import kernel
from iqc_certify.core.exact import LARGEST_FLOAT, outward
from iqc_certify.core.horizon.certificate import BoundCertificate
from iqc_certify.core.horizon.chain import PLAIN, Chain, ChainProof, Outline, Preference
from iqc_certify.core.horizon.example import Attained, Example
from iqc_certify.core.horizon.facts import Facts
from iqc_certify.core.horizon.programs.chain import LinkChain, LyapunovChain
from iqc_certify.core.horizon.programs.run import ProgramRun
from iqc_certify.core.horizon.transcript import Finite
from iqc_certify.core.seal import SEAL, Checked
from iqc_certify.core.text import significant


@dataclass(frozen=True)
class ProvedBound(Checked):
    """A chain whose identities have passed the kernel."""

    problem: Finite
    bound: fmpq
    proof: ChainProof | LyapunovChain


@dataclass(frozen=True)
class CheckedExample(Checked):
    problem: Finite
    example: Example
    attained: Attained


class ChainChecker:
    """Checks proofs that have one outline."""

    def __init__(self, problem: Finite, outline: Outline, prefer: Preference = PLAIN) -> None:
        if outline.run is not problem.transcript:
            raise InvalidCertificate("the proof is about another problem")
        self.problem, self.chain = problem, Chain(outline, prefer)

    def check(self, proof: ChainProof, bound: fmpq) -> ProvedBound:
        for identity in self.chain.identities(proof, bound):
            kernel.check(identity)
        return ProvedBound(SEAL, self.problem, bound, proof)


def checker_of(problem: Finite, proof: ChainProof) -> ChainChecker:
    names = [*proof.multipliers, *proof.matrices]
    outline = Outline(Facts(problem.transcript), proof.cuts, names, proof.potentials)
    return ChainChecker(problem, outline)


def check_links(chain: LinkChain, proof: LyapunovChain, bound: fmpq) -> ProvedBound:
    for identity in chain.identities(proof, bound):
        kernel.check(identity)
    return ProvedBound(SEAL, chain.question, bound, proof)


def check_example(problem: Finite, example: Example) -> CheckedExample:
    return CheckedExample(SEAL, problem, example, example.check(problem))


@dataclass(frozen=True)
class BoundClaim(Checked):
    """What a certificate of a bound was found to prove."""

    certificate: BoundCertificate
    attained: Attained | None

    valid = True  # an invalid certificate raises instead

    @property
    def bound(self) -> fmpq | None:
        return self.certificate.bound

    @property
    def bound_lower(self) -> fmpq | None:
        return None if self.attained is None else min(self.attained.lower, LARGEST_FLOAT / 2)

    @property
    def status(self) -> str:
        if self.bound is not None:
            return "proved"
        return "unbounded" if self.attained is not None and self.attained.is_ray else "undecided"

    @property
    def width(self) -> fmpq | None:
        """Of the bracket, relative to its larger end."""
        upper, lower = self.bound, self.bound_lower
        if upper is None or lower is None:
            return None
        return (upper - lower) / (max(abs(upper), abs(lower)) or 1)

    def to_dict(self) -> dict[str, Any]:
        """The bounds as floats, rounded outward."""
        return {
            "status": self.status,
            "bound": outward(self.bound, upper=True),
            "bound_lower": outward(self.bound_lower, upper=False),
            "width": outward(self.width, upper=True),
        }

    def upper_text(self) -> str:
        """The question, and what the proof says of it."""
        problem = self.certificate.problem
        lines = ["For the run and assumptions", *(f"    {line}" for line in problem.describe())]
        lines += ["in any dimension, the measure", f"    {problem.measure_text()}"]
        if self.bound is not None:
            lines.append(f"is at most {significant(self.bound, upper=True)}.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        problem, example = self.certificate.problem, self.certificate.witness
        lines = [self.upper_text()]
        if example is None or self.attained is None:
            lines.append("There is no example, so nothing here shows that such a run exists.")
        elif self.attained.is_ray:
            lines.append(f"has no bound: take {example.enlarged} {example.describe(problem)}.")
        else:
            subject = "is" if self.bound is None else "It is"
            lower = significant(min(self.attained.lower, LARGEST_FLOAT), upper=False)
            lines.append(f"{subject} at least {lower} on {example.describe(problem)}.")
        return "\n".join(lines)


def conclude(
    problem: Finite, upper: ProvedBound | None, lower: CheckedExample | None
) -> BoundClaim:
    if any(part is not None and part.problem is not problem for part in (upper, lower)):
        raise InvalidCertificate("the proof or the example is about another problem")
    if upper and lower and (lower.attained.is_ray or lower.attained.lower > upper.bound):
        raise InvalidCertificate("the lower bound is above the upper bound")
    bound, proof = (None, None) if upper is None else (upper.bound, upper.proof)
    certificate = BoundCertificate(problem, bound, proof, lower.example if lower else None)
    return BoundClaim(SEAL, certificate, lower.attained if lower else None)


def verify_bound(certificate: BoundCertificate) -> BoundClaim:
    problem, proof, upper, lower = certificate.problem, certificate.proof, None, None
    if isinstance(proof, LyapunovChain) and certificate.bound is not None:
        assert isinstance(problem, ProgramRun)
        upper = check_links(LinkChain(problem, proof.history), proof, certificate.bound)
    if isinstance(proof, ChainProof) and certificate.bound is not None:
        upper = checker_of(problem, proof).check(proof, certificate.bound)
    if certificate.witness is not None:
        lower = check_example(problem, certificate.witness)
    return conclude(problem, upper, lower)
