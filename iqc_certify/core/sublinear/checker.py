"""The exact checker of bounds for every k. It decides the kernel's obligations for all t >= 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flint import fmpq, fmpq_poly

from iqc_certify.base.errors import InputError, InvalidCertificate
from iqc_certify.core.exact import identity, is_zero, shape
from iqc_certify.core.horizon.transcript import vectors_in
from iqc_certify.core.kernel import (
    FactName,
    Identity,
    Nonnegative,
    Obligation,
    Semidefinite,
    obligations,
)
from iqc_certify.core.seal import SEAL, Checked
from iqc_certify.core.sublinear.certificate import DecayCertificate, DecayProof
from iqc_certify.core.sublinear.conditions import Condition, Conditions, Decay
from iqc_certify.core.sublinear.functions import (
    T,
    composed,
    is_nonnegative,
    parts,
    polynomial_text,
    ratio,
    reciprocal_text,
)
from iqc_certify.core.sublinear.mapped import AnyEndless
from iqc_certify.core.sublinear.matrices import is_always_semidefinite
from iqc_certify.core.text import number, significant


@dataclass(frozen=True)
class DecayClaim(Checked):
    """What the certificate of a bound for every k was found to prove."""

    certificate: DecayCertificate

    valid = True  # an invalid certificate raises instead
    status = "converges-sublinearly"

    @property
    def order(self) -> int | float:
        order = self.certificate.decay.order
        return int(order.p) if order.q == 1 else float(order)

    @property
    def first(self) -> int:
        """The bound holds from this k on."""
        problem = self.certificate.problem
        return self.certificate.decay.first(problem.lag, problem.opening.count)

    @property
    def decay(self) -> str:
        """An expression in k that SymPy can read: the measure is at most this times the start."""
        decay, problem = self.certificate.decay, self.certificate.problem
        text, first = reciprocal_text(decay.inverse(problem.lag)), problem.opening.count
        base = f"((k + 1)/{first + 1})" if first else "(k + 1)"
        return f"{base}**({decay.loss})*{text}" if decay.loss else text

    @property
    def early(self) -> dict[int, fmpq]:
        """At a few first k, further bounds on the last iterate, as multiples of the start."""
        decay, lag = self.certificate.decay, self.certificate.problem.lag
        return {} if decay.is_sum else {k: 1 / c for k, c in enumerate(decay.early, lag) if c}

    def early_text(self) -> str:
        return ", ".join(f"{significant(c, True, 5)} at k = {k}" for k, c in self.early.items())

    @property
    def is_about_average(self) -> bool:
        """Whether the bound also holds at the average of the iterates, by Jensen's inequality."""
        decay, problem = self.certificate.decay, self.certificate.problem
        return decay.is_average(problem.lag) and problem.opening.has_convex_measure

    def measure_text(self) -> str:
        decay, problem = self.certificate.decay, self.certificate.problem
        opening, steps = problem.opening, f"j = {problem.lag}, ..., k"
        if not decay.is_sum:
            return opening.measured("k")
        if not self.is_about_average:
            return f"the least over {steps} of {opening.measured('j')}"
        w = fmpq_poly(list(decay.weight))
        weights = f", with the weights {polynomial_text(w, 'j', number)}" if w.degree() else ""
        return f"{opening.measured('mean')}, where [mean] is the average over {steps}{weights}"

    def start_text(self) -> str:
        problem = self.certificate.problem
        text = problem.opening.text(problem.opening.start, "0")
        return f"max({text}, {number(problem.opening.size)})" if problem.has_floor else text

    def bound_text(self) -> str:
        start, quantity = self.start_text(), self.certificate.problem.opening.start
        is_term = self.certificate.problem.has_floor or not (
            quantity.values or len(quantity.readings) + len(quantity.gap) > 1
        )
        return f"{self.decay} times {start if is_term else f'({start})'}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "order": self.order,
            "decay": self.decay,
            "first": self.first,
        }

    def __repr__(self) -> str:
        lines = [f"    {line}" for line in self.certificate.problem.describe()]
        return "\n".join(
            [
                "For the method and assumptions",
                *lines,
                f"in any dimension, from any x0 and for every k >= {self.first},",
                f"    {self.measure_text()}",
                f"is at most {self.bound_text()}.",
                *([f"The factor is also at most {self.early_text()}."] if self.early else []),
            ]
        )


def _holds_for_all_t(obligation: Obligation) -> bool:
    if isinstance(obligation, Semidefinite):
        M, span = obligation
        return is_always_semidefinite(M, identity(M.nrows()) if span is None else span)
    if isinstance(obligation, Nonnegative):
        return is_nonnegative(parts(obligation.value)[0])
    return is_zero(obligation.value)


def identity_of(condition: Condition, decay: Decay, proof: DecayProof) -> Identity:
    title, window = condition.name, condition.window

    def uses(facts: Sequence[Any], given: Mapping[str, Mapping[FactName, Any]]) -> list[Any]:
        by_name, multipliers = {fact.name: fact for fact in facts}, given.get(title, {})
        if multipliers.keys() - by_name.keys():
            raise InvalidCertificate(f"the {title} of the proof uses a fact that is none")
        return [(by_name[name], multiplier) for name, multiplier in multipliers.items()]

    matrix_uses = uses(window.matrix_facts, proof.matrices)
    for fact, Z in matrix_uses:
        is_sized = shape(Z) == (len(fact.entries),) * 2
        if not (is_sized and all(map(is_zero, (Z - Z.transpose()).entries()))):
            raise InvalidCertificate(f"{fact.label} needs a symmetric multiplier of its own size")
    target = condition.target(proof.V, proof.history, decay)
    return Identity(title, target, uses(window.facts, proof.multipliers), matrix_uses, window.span)


class DecayChecker:
    def __init__(self, problem: AnyEndless) -> None:
        self.problem, self.conditions = problem, Conditions(problem)

    def check(self, decay: Decay, proof: DecayProof) -> DecayClaim:
        """Raises `InputError` too, for a proof that cannot be one of this problem."""
        conditions = self.conditions.of_claim(decay, proof.history, proof.recursion)
        if decay.is_sum and len(decay.early) != self.problem.opening.count + proof.history:
            raise InvalidCertificate("the proof does not fit its history and its early weights")
        vectors, values = conditions[0].window.slots(0, proof.history)
        has_slots = vectors_in(proof.V) <= {*range(len(vectors))} and {*proof.V.values} <= {
            *range(len(values))
        }
        if not has_slots or not is_zero(proof.V.constant):
            raise InvalidCertificate("V refers to something that the steps do not have")
        if proof.recursion is not None:
            w = composed(ratio(fmpq_poly(list(decay.weight))), T + self.problem.lag)
            proof.recursion.run(decay.loss).require_below(w)
        for condition in conditions:
            for obligation in obligations(identity_of(condition, decay, proof)):
                if not _holds_for_all_t(obligation):
                    reason = obligation.complaint()
                    raise InvalidCertificate(f"the {condition.name} fails for some k: {reason}")
        return DecayClaim(SEAL, DecayCertificate(self.problem, decay, proof))


def verify_decay(certificate: DecayCertificate) -> DecayClaim:
    try:
        return DecayChecker(certificate.problem).check(certificate.decay, certificate.proof)
    except InputError as error:
        raise InvalidCertificate(f"the proof does not fit the problem: {error}") from None
