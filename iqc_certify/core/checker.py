"""The exact checker. It rebuilds the LMI from the stated problem and uses no solver."""

from dataclasses import dataclass
from typing import Any

from flint import arb, fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, InvalidCertificate, excerpt
from iqc_certify.base.files import PathLike
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.exact import is_semidefinite, outward, require_tractable, shape, sqrt_bounds
from iqc_certify.core.lmi.families import build, require_short_numbers
from iqc_certify.core.lmi.forms import Lmi, Values
from iqc_certify.core.noise import AnchoredSampling
from iqc_certify.core.precision import working_precision
from iqc_certify.core.problem import MEASURES, Problem
from iqc_certify.core.records import numbers_in
from iqc_certify.core.text import number, root_bound, significant


@dataclass(frozen=True)
class Claim:
    """What a certificate was found to prove."""

    certificate: Certificate
    floor: fmpq | None  # the limit of the bound, where there is noise and rho2 < 1

    valid = True  # an invalid certificate raises instead

    def __post_init__(self) -> None:
        if self.rho2 is not None and (self.rho2_lower or 0) > self.rho2:
            raise InvalidCertificate("the lower bound is above the upper bound")

    @property
    def rho2(self) -> fmpq | None:
        return self.certificate.rho2

    @property
    def rho2_lower(self) -> fmpq | None:
        witness = self.certificate.witness
        return None if witness is None else witness.rho**2

    @property
    def status(self) -> str:
        if self.rho2 is not None and self.rho2 < 1:
            return "converges"
        witness = self.certificate.witness
        if witness is None or witness.rho < 1:
            return "undecided"
        diverges = witness.diverges(self.certificate.problem)
        return "does-not-converge" if diverges else "no-linear-rate"

    def to_dict(self) -> dict[str, Any]:
        """The bounds as floats, rounded outward."""
        rho2, witness, proof = self.rho2, self.certificate.witness, self.certificate.proof
        return {
            "status": self.status,
            "rho": outward(rho2 and sqrt_bounds(rho2, 60)[1], upper=True),
            "rho2": outward(rho2, upper=True),
            "gap": outward(None if rho2 is None else 1 - rho2, upper=False),
            "rho_lower": outward(None if witness is None else witness.rho, upper=False),
            "floor": outward(self.floor, upper=True),
            "lmi": None if proof is None else proof.lmi,
        }

    def __str__(self) -> str:
        problem, witness = self.certificate.problem, self.certificate.witness
        lines = ["For the method and assumptions", *(f"    {line}" for line in problem.describe())]
        if self.rho2 is not None:
            measure = MEASURES[problem.measure]
            measure = f"E[{measure}]" if problem.is_random else measure
            floor = f" + {significant(self.floor, upper=True)}" if self.floor else ""
            growth = " (k + 1)" if problem.is_random and self.rho2 == 1 else ""
            lines += [
                "some c, set by the oracles and the start, gives in any dimension and for all k",
                f"    {measure} <= c{growth} rho^(2k){floor},",
                f"    with rho = {root_bound(self.rho2, upper=True)} (rho^2 = {self.rho2}).",
            ]
        if witness is not None:
            rho = root_bound(witness.rho**2, upper=False)
            scope = "Without the noise behind the floor, no" if self.floor else "No"
            member = witness.describe(problem)
            lines.append(f"{scope} rate below {rho} holds: the method is that slow on {member}.")
        elif problem.assumptions:
            lines.append("There is no witness, so nothing here shows that such oracles exist.")
        return "\n".join(lines)


def verify(certificate: Certificate | PathLike) -> Claim:
    """Check a certificate, or its file, and return what it proves.

    Raises `InvalidCertificate` if it does not hold, and `InputError` if it cannot be read.
    """
    if not isinstance(certificate, Certificate):
        certificate = Certificate.load(certificate)
    problem, proof, witness, lmi = certificate.problem, certificate.proof, certificate.witness, None
    require_short_numbers(problem, 0 if proof is None else proof.history)
    if proof is not None:
        try:
            lmi = build(problem, proof.lmi, proof.history)
        except InputError as error:
            raise InvalidCertificate(f"the proof does not fit the problem: {error}") from None
        require_tractable(numbers_in((certificate.rho2, proof)), lmi.conditions[0].basis.size)
    if witness is not None:
        require_tractable(
            numbers_in(witness), len(problem.system.states) + 4 * len(problem.system.calls)
        )
        witness.check(problem)
    return Claim(certificate, None if lmi is None else check_proof(certificate, lmi))


def check_proof(certificate: Certificate, lmi: Lmi) -> fmpq | None:
    """Check the upper bound on `lmi`, as built from the certificate. Returns the noise floor."""
    problem, proof, rho2 = certificate.problem, certificate.proof, certificate.lmi_rho2
    if proof is None or rho2 is None or certificate.rho2 is None:
        raise InvalidCertificate("the certificate has no proof")
    drift = check_lmi(lmi, proof.values, rho2)
    floor = drift / (1 - rho2) if drift and rho2 < 1 else None
    if not isinstance(problem.noise, AnchoredSampling):
        if proof.step_rho2 is not None:
            raise InvalidCertificate("only a method in epochs has a separate rate per step")
        return floor
    # V is |x - x*|^2 itself, so the next epoch starts from the bound that this one ends with.
    if lmi.unit != "P" or rho2 >= 1 or epoch_factor(problem, rho2, floor) > certificate.rho2:
        raise InvalidCertificate("the bound for one step does not give the rate per epoch")
    return None


def epoch_factor(problem: Problem, rho2: fmpq, floor: fmpq | None) -> fmpq:
    """An upper bound on rho2^steps + floor (1 - rho2^steps)."""
    assert isinstance(problem.noise, AnchoredSampling)
    with working_precision(128):
        decay = arb(rho2) ** problem.noise.steps
        factor = decay + arb(floor or 0) * (1 - decay)
        return (factor + arb(2) ** -1000).upper().fmpq()  # the offset keeps the fraction short


def check_lmi(lmi: Lmi, values: Values, rho2: fmpq) -> fmpq:
    """Check every condition exactly. Returns the drift: V[k+1] <= rho2 V[k] + drift."""
    if rho2 <= 0:
        raise InvalidCertificate("rho2 must be positive")
    _check_unknowns(lmi, values)
    drift = fmpq(0)
    for condition in lmi.conditions:
        remainder, multipliers = condition.evaluate(values, rho2)
        for fact, multiplier in multipliers:
            if multiplier < 0 and not fact.equality:
                raise InvalidCertificate(
                    f"in the {condition.name} condition, the multiplier of {fact.name} is "
                    f"negative: {number(multiplier)}"
                )
            drift += multiplier * fact.constant
        if not is_semidefinite(remainder):
            raise InvalidCertificate(
                f"the {condition.name} condition, {condition.statement}, fails: its matrix is not "
                "semidefinite"
            )
    return drift


def _check_unknowns(lmi: Lmi, values: Values) -> None:
    scalars = lmi.scalars
    for name in values.keys() ^ {*scalars, *lmi.matrices}:
        state = "is not an unknown of this LMI" if name in values else "has no value"
        raise InvalidCertificate(f"{excerpt(name)} {state}")
    for name in scalars:
        if not isinstance(values[name], fmpq):
            raise InvalidCertificate(f"{name} must be a number")
    for name, size in lmi.matrices.items():
        P = values[name]
        if not isinstance(P, fmpq_mat) or shape(P) != (size, size) or P.transpose() != P:
            raise InvalidCertificate(f"{name} must be a symmetric {size} x {size} matrix")
    unit = values[lmi.unit]
    if (unit[0, 0] if lmi.unit in lmi.matrices else unit) != 1:
        raise InvalidCertificate(f"{lmi.unit} must be 1")
