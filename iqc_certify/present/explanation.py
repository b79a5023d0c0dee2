"""A certificate as an argument that a person can follow and check."""

from flint import fmpq

from iqc_certify.core.checker import Claim
from iqc_certify.core.lmi.average import average_lmi
from iqc_certify.core.lmi.conditions import Lmi, Proof
from iqc_certify.core.lmi.families import build
from iqc_certify.core.problem import Problem
from iqc_certify.core.statements import Step, growth
from iqc_certify.core.text import root_bound, significant
from iqc_certify.present.claim import start_constant
from iqc_certify.present.counterexample import write_counterexample
from iqc_certify.present.document import Document
from iqc_certify.present.flow import write_decay, write_flow
from iqc_certify.present.notation import (
    Notation,
    grouped,
    write_assumptions,
    write_measure,
    write_method,
)
from iqc_certify.present.proof import ProofWriter, expected, write_conventions

LONGEST_NUMBER, LONGEST_IN_SHORT_PROOF = 25, 80  # in characters; a longer one is rounded
BY_HAND = 3  # signals and values, up to which each term is shown expanded too
_CONCLUSIONS = {
    "no-linear-rate": " So there is no linear rate, though the method may still converge.",
    "does-not-converge": " On it the iterates approach no solution.",
}


def write_explanation(
    claim: Claim, original: Claim | None = None, exact: bool = False, title: str = ""
) -> Document:
    """`original` is the claim that this one was shortened from."""
    certificate, document = claim.certificate, Document()
    longest = LONGEST_NUMBER if original is None else LONGEST_IN_SHORT_PROOF
    notation = Notation(None if exact else longest)
    problem, proof = certificate.problem, certificate.proof
    lmi = None if proof is None else build(problem, proof.lmi, proof.history)
    document.heading(title or ("A proof of a rate" if proof else "A lower bound on a rate"), 1)
    document.heading("The method")
    if problem.flow is None:
        write_method(document, problem, notation, lmi is None or lmi.splits_errors)
    else:
        write_flow(document, problem, problem.flow, notation)
    if problem.assumptions:
        document.heading("The assumptions")
        write_assumptions(document, problem, notation)
    if proof is not None and lmi is not None and problem.flow is not None:
        write_decay(document, claim, lmi, proof, notation)
    elif proof is not None and lmi is not None:
        _write_claim(document, claim, notation)
        writer = ProofWriter(document, problem, lmi, proof, notation)
        document.heading("Proof")
        write_conventions(document, problem, lmi)
        writer.write_functions()
        document.say("Its rate is")
        document.formula(f"rho2 = {notation.number(proof.rho2)}")
        writer.write_identities()
        document.heading("Conclusion", 3)
        _write_conclusion(document, claim, lmi, proof, notation)
        if certificate.average is not None:
            _write_average(document, problem, certificate.average, notation)
        if exact or lmi.decrease.basis.size <= BY_HAND:
            document.heading("The terms of the rate's proof, expanded")
            writer.write_expansions()
        if original is not None:
            _write_cost(document, claim, original)
    if (witness := certificate.witness) is not None:
        document.heading("The lower bound")
        scope = "Without the noise behind the floor, no" if claim.floor else "No"
        excluded = f"rate below {root_bound(witness.rho**2, upper=False)}"
        if problem.flow is not None:
            excluded = certificate.statement.excluded(problem, witness)
        document.tell(
            f"{scope} {excluded} holds, as the method "
            f"shows on {witness.describe(problem)}. The checker has confirmed that this case meets "
            "the assumptions, and that the method is no faster on it."
            + _CONCLUSIONS.get(claim.status, "")
        )
        write_counterexample(document, claim, exact)
    if notation.has_rounded:
        document.say(
            "A number behind $~$ is rounded for display: the identities were checked on the exact "
            "ones, which an exact explanation shows in full."
        )
    return document


def _write_claim(document: Document, claim: Claim, notation: Notation) -> None:
    problem, rho2 = claim.certificate.problem, claim.rho2
    assert rho2 is not None
    document.heading("Theorem")
    document.say("Let $rho = {rho}$, and", rho=root_bound(rho2, upper=True))
    write_measure(document, problem, notation)
    unit = claim.certificate.statement.unit(problem)
    document.say(
        "Then in any dimension, from any start, there is a constant $C$ such that for all "
        "$k${unit},",
        unit=f", which counts each {unit}" if unit else "",
    )
    bound = f"C {growth(problem, rho2)}rho^(2*k)"
    floor = "" if claim.floor is None else f" + {significant(claim.floor, upper=True)}"
    document.formula(f"{expected(problem, 'measure[k]')} <= {bound}{floor}")


def _write_average(document: Document, problem: Problem, proof: Proof, notation: Notation) -> None:
    lmi = average_lmi(build(problem, proof.lmi, proof.history))
    writer = ProofWriter(document, problem, lmi, proof, notation)
    document.heading("The time average")
    document.say("This needs no rate, and has symbols of its own.")
    writer.write_functions()
    writer.write_identities()
    document.say("Summing the first identity over $k < N$, and using $V >= 0$,")
    total = f"({expected(problem, 'measure[0]')} + ... + {expected(problem, 'measure[N-1]')})/N"
    drift = significant(lmi.drift(proof), upper=True, digits=10)
    document.formula(f"{total} <= {drift} + {expected(problem, 'V[0]')}/N")


def _write_conclusion(
    document: Document, claim: Claim, lmi: Lmi, proof: Proof, notation: Notation
) -> None:
    certificate, rho2, drift = claim.certificate, proof.rho2, lmi.drift(proof)
    problem, own_floor = certificate.problem, Step(rho2, drift, False).floor
    assert claim.rho2 is not None
    now, after = expected(problem, "V[k]"), expected(problem, "V[k+1]")
    measure, rate = (
        lmi.bounded or expected(problem, "measure[k]"),
        root_bound(claim.rho2, upper=True),
    )
    if lmi.decrease.left:  # V falls within an epoch, and the rate is that of the whole
        document.say(certificate.statement.argument(problem, claim.rho2, None, notation.number))
        document.formula(f"{measure} <= {rate}^(2*k) measure[0]")
        return
    document.say(
        "So ${decrease}$, and ${positivity}$.",
        decrease=f"{after} <= {notation.sum([(fmpq(1), f'rho2 {now}'), (drift, '')])}",
        positivity=f"{now} >= {lmi.bounded or expected(problem, 'measure[k]')}",
    )
    if not certificate.statement.is_rate_of_lmi:
        document.say(
            certificate.statement.argument(problem, claim.rho2, own_floor, notation.number)
        )
        document.formula(f"{measure} <= {rate}^(2*k) measure[0]")
        return
    tail, first = "", expected(problem, "V[0]") if lmi.history else "V[0]"
    if own_floor is not None:
        tail = f" + {significant(own_floor, upper=True, digits=10)}"
    elif drift:
        tail = " + " + notation.sum([(drift, "k" if rho2 == 1 else "(rho^(2*k) - 1)/(rho2 - 1)")])
    document.say("By induction, for every $k$ and in any dimension,")
    document.formula(f"{measure} <= rho^(2*k) {first}{tail}")
    if (c := start_constant(problem, lmi, proof)) is not None:
        start = "measure[0]"
        if problem.measure != "distance":
            start = grouped(" + ".join(f"|{x}[0]|^2" for x in problem.system.states))
        document.say("Since $V[0] <= {c}$,", c=notation.sum([(c, start)]))
        document.formula(f"{measure} <= {notation.sum([(c, f'rho^(2*k) {start}')])}{tail}")
    if lmi.bounded is not None:
        document.say("By strong convexity, $m |x - x*|^2/2$ is at most the left side.")
    if argument := certificate.statement.argument(
        problem, claim.rho2, claim.floor, notation.number
    ):
        document.say(argument)
    floor = f", and the floor is at most {significant(claim.floor, True)}" if claim.floor else ""
    outcome = "." if claim.rho2 < 1 else ". That is not below 1, so it does not prove convergence."
    document.say("The rate is at most $rho = {rate}${rest}", rate=rate, rest=floor + outcome)


def _write_cost(document: Document, claim: Claim, original: Claim) -> None:
    assert claim.rho2 is not None and original.rho2 is not None
    document.heading("The price of a short proof")
    if claim.certificate is original.certificate:
        document.say("No shorter proof was found within the cost allowed. This is the original.")
        return
    before, lost = root_bound(original.rho2, upper=True), claim.rho2 - original.rho2
    if lost <= 0 or original.rho2 == 1:
        document.say("None in rate: the original proof gives $rho = {rho}$.", rho=before)
    else:
        share = significant(100 * lost / abs(1 - original.rho2), upper=True, digits=2)
        template = (
            "The original proof gives $rho = {rho}$. This one gives up {share}% of $1 - rho2$."
        )
        document.say(template, rho=before, share=share)
    if original.floor is not None:
        document.say("The original floor is {floor}.", floor=significant(original.floor, True))
