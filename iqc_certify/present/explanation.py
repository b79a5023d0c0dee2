"""A certificate as an argument that a person can follow and check."""

from collections.abc import Iterator

from flint import fmpq

from iqc_certify.core.checker import Claim
from iqc_certify.core.classes.base import SOLUTION, Assumption, Point
from iqc_certify.core.exact import identity, is_semidefinite, is_zero, magnitude, round_up
from iqc_certify.core.forms import constant, function_value, signal
from iqc_certify.core.kernel import Fact, Identity
from iqc_certify.core.lmi.conditions import Condition, Lmi, Proof
from iqc_certify.core.lmi.families import build
from iqc_certify.core.problem import Problem
from iqc_certify.core.run import MEAN, Basis, at
from iqc_certify.core.statements import Step, measure_text
from iqc_certify.core.text import root_bound, significant
from iqc_certify.present.document import Document
from iqc_certify.present.notation import Notation, write_method
from iqc_certify.present.squares import approximate_spectrum

LONGEST_NUMBER, LONGEST_IN_SHORT_PROOF = 25, 80  # in characters; a longer one is rounded
MAX_CONSTANT_SIZE = 60  # of a P whose largest eigenvalue is bounded
SPARE = fmpq(1001, 1000)  # covers the error of that eigenvalue, which is found in floats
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
    write_method(document, problem, notation, lmi is None or lmi.splits_errors)
    if problem.assumptions:
        document.heading("The assumptions")
        for line in problem.describe_assumptions():
            document.say("{line}.", item=True, line=line)
    if proof is not None and lmi is not None:
        _write_proof(document, problem, lmi, proof, notation)
        document.heading("Conclusion")
        _write_conclusion(document, claim, lmi, proof, notation)
        if original is not None:
            _write_cost(document, claim, original)
    if (witness := certificate.witness) is not None:
        document.heading("The lower bound")
        document.say(
            "{scope} rate below ${rho}$ holds, as the method shows on {member}. The checker has "
            "confirmed that this case meets the assumptions, and that the method is no faster on "
            "it.{diverges}",
            scope="Without the noise behind the floor, no" if claim.floor else "No",
            rho=root_bound(witness.rho**2, upper=False),
            member=witness.describe(problem),
            diverges=_CONCLUSIONS.get(claim.status, ""),
        )
    if notation.has_rounded:
        document.say(
            "A number behind $~$ is rounded for display: the identities were checked on the exact "
            "ones, which an exact explanation shows in full."
        )
    return document


def _expected(problem: Problem, quantity: str) -> str:
    return f"E({quantity})" if problem.is_random else quantity


def measure_bound(problem: Problem, lmi: Lmi) -> str:
    """What V is an upper bound of."""
    return lmi.bounded or _expected(problem, measure_text(problem))


def first_value(problem: Problem, lmi: Lmi) -> str:
    """With a history, V[0] holds the first steps, which may be random."""
    return _expected(problem, "V[0]") if lmi.history else "V[0]"


def write_lyapunov(document: Document, lmi: Lmi, proof: Proof, notation: Notation) -> None:
    terms, values = [], lmi.lyapunov_values(proof)
    for unknown, signals in lmi.blocks.items():
        terms += notation.quadratic_terms(values[unknown], signals)
    terms += [(values[unknown], name) for unknown, name in lmi.function_values.items()]
    document.formula(f"V[k] = {notation.sum(terms)}")


def used_facts(proved: Identity) -> list[tuple[Fact, fmpq]]:
    return [(fact, multiplier) for fact, multiplier in proved.uses if not is_zero(multiplier)]


def _write_proof(
    document: Document, problem: Problem, lmi: Lmi, proof: Proof, notation: Notation
) -> None:
    with_values = any(condition.basis.values for condition in lmi.conditions)
    document.heading("The Lyapunov function")
    if problem.system.calls:
        conventions = (
            "From here on each signal stands for its difference from its value at the solution "
            "$x*$; the update equations are the same for these differences."
        )
        if with_values:
            conventions += " A function value stands for its excess over the tangent at $x*$."
        document.say(conventions)
    if lmi.remark:
        document.say(lmi.remark)
    document.say("Define")
    write_lyapunov(document, lmi, proof, notation)
    document.formula(f"rho2 = {notation.number(proof.rho2)}")
    if lmi.bounded is None:
        _write_measure(document, problem, lmi)

    identities = lmi.identities(proof)
    facts = [fact for proved in identities for fact, _ in used_facts(proved)]
    _write_sources(document, problem, facts, with_values, notation)
    first = 1
    for condition, proved in zip(lmi.conditions, identities, strict=True):
        _write_identity(document, problem, lmi, condition, proved, first, notation)
        first += len(used_facts(proved))


def _write_identity(
    document: Document,
    problem: Problem,
    lmi: Lmi,
    condition: Condition,
    proved: Identity,
    first: int,
    notation: Notation,
) -> None:
    """Its facts are labelled from H_`first` on."""
    if condition is lmi.decrease:
        document.heading("V decreases")
        branches = problem.system.tables or len(problem.system.modes) > 1
        left = "rho2 V[k] - E(V[k+1])" if branches else "rho2 V[k] - V[k+1]"
        reason = "By the update equations,"
    else:
        document.heading("V is large enough")
        fixed = [part.signals[0] for part in lmi.lyapunov if part.unknown == lmi.unit]
        left = " - ".join(["V[k]", *(fixed or ["measure[k]"])])
        reason = "By the definition of $V$,"
    weighted = []
    if used := used_facts(proved):
        sense = ", in expectation" if problem.is_random else ""
        document.say("The assumptions give the following{sense}.", sense=sense)
    for index, (fact, multiplier) in enumerate(used, start=first):
        template = "{name}, with the multiplier ${value}$:"
        document.say(template, item=True, name=fact.label, value=notation.number(multiplier))
        relation = "=" if fact.is_equality else ">="
        document.formula(f"H_{index} = {notation.form(fact.form, condition.basis)} {relation} 0")
        weighted.append((multiplier, f"H_{index}"))
    drift = proved.target.constant
    document.say(reason)
    document.formula(f"{left} = {notation.form(proved.target - constant(drift), condition.basis)}")
    document.say("Expanding shows that this is")
    document.formula(f"{left} = {notation.sum([*weighted, (-drift, ''), (fmpq(1), 'S')])}")
    document.say("where $S$ is a sum of squares, and so is not negative:")
    document.formula(f"S = {notation.squares(proved.remainder(), condition.basis)}")


def _write_measure(document: Document, problem: Problem, lmi: Lmi) -> None:
    measure = measure_text(problem)
    document.formula(f"measure[k] = {measure}")
    if "state" in measure:
        document.formula(f"state = ({', '.join(problem.system.states)})")
        if len(lmi.matrices) > 1:
            document.say("A table counts there with the mean of its squared entries.")


def _write_sources(
    document: Document, problem: Problem, facts: list[Fact], with_values: bool, notation: Notation
) -> None:
    """The general form of each inequality of a class that the proof uses."""
    classes = {**problem.assumptions, MEAN: problem.mean}
    used = {(fact.name.rule, fact.name.subject) for fact in facts if len(fact.name.places) == 2}
    written: dict[str, tuple[str, str]] = {}
    for subject, kind in classes.items():
        if kind is None:
            continue
        oracle = "f" if subject == MEAN else subject
        for rule, pair, formula in _general_forms(kind, oracle, with_values, notation):
            if (rule, subject) in used:
                written.setdefault(formula, (rule + pair, oracle))
    if written:
        document.heading("The inequalities")
        document.say(
            "Let $u(p)$ be what the oracle returns at $p$, and let * be the solution, at which "
            "every signal is zero. The proof uses these properties of the class."
        )
    for formula, (name, oracle) in written.items():
        document.say("{name}, for ${f}$:", item=True, name=name, f=oracle)
        document.formula(formula)


def _general_forms(
    kind: Assumption, oracle: str, with_values: bool, notation: Notation
) -> Iterator[tuple[str, str, str]]:
    """Each inequality's name, its points and its formula."""
    values = (f"{oracle}(p)", f"{oracle}(q)")
    for inequality in kind.inequalities() if with_values else kind.sector_inequalities():
        if inequality.pairs == "solution":
            pair, basis, q = "(p, *)", Basis(("p", "u(p)"), values), SOLUTION
        else:
            pair, basis = "(p, q)", Basis(("p - q", "u(p) - u(q)", "q", "u(q)"), values)
            q = Point(signal(2), signal(3), function_value(1))
        p = Point(signal(0) + q.y, signal(1) + q.u, function_value(0))
        yield inequality.name, pair, f"{notation.form(inequality.form(p, q), basis)} >= 0"


def _write_conclusion(
    document: Document, claim: Claim, lmi: Lmi, proof: Proof, notation: Notation
) -> None:
    certificate, rho2, drift = claim.certificate, proof.rho2, lmi.drift(proof)
    problem, own_floor = certificate.problem, Step(rho2, drift, False).floor
    assert claim.rho2 is not None
    now, after = _expected(problem, "V[k]"), _expected(problem, "V[k+1]")
    measure, rate = measure_bound(problem, lmi), root_bound(claim.rho2, upper=True)
    document.say(
        "So ${decrease}$, and ${positivity}$.",
        decrease=f"{after} <= {notation.sum([(fmpq(1), f'rho2 {now}'), (drift, '')])}",
        positivity=f"{now} >= {lmi.bounded or _expected(problem, 'measure[k]')}",
    )
    if not certificate.statement.is_rate_of_lmi:
        document.say(
            certificate.statement.argument(problem, claim.rho2, own_floor, notation.number)
        )
        document.formula(f"{measure} <= {rate}^(2k) |state[0] - state*|^2")
        return
    tail = ""
    if own_floor is not None:
        tail = f" + {significant(own_floor, upper=True, digits=10)}"
    elif drift:
        tail = " + " + notation.sum([(drift, "k" if rho2 == 1 else "(rho2^k - 1)/(rho2 - 1)")])
    document.say("By induction, for every $k$ and in any dimension,")
    document.formula(f"{measure} <= rho2^k {first_value(problem, lmi)}{tail}")
    if (c := _constant(problem, lmi, proof)) is not None:
        document.say("Since $V[0] <= {c}$,", c=notation.sum([(c, "|state[0] - state*|^2")]))
        document.formula(
            f"{measure} <= {notation.sum([(c, 'rho2^k |state[0] - state*|^2')])}{tail}"
        )
    if lmi.bounded is not None:
        document.say("By strong convexity, $m |x - x*|^2/2$ is at most the left side.")
    if argument := certificate.statement.argument(
        problem, claim.rho2, claim.floor, notation.number
    ):
        document.say(argument)
    floor = f", and the floor is at most {significant(claim.floor, True)}" if claim.floor else ""
    outcome = "." if claim.rho2 < 1 else ". That is not below 1, so it does not prove convergence."
    document.say("The rate is at most $rho = {rate}${rest}", rate=rate, rest=floor + outcome)


def _constant(problem: Problem, lmi: Lmi, proof: Proof) -> fmpq | None:
    """A checked c with V <= c |state|^2, if V is a quadratic form in the state alone."""
    system = problem.system
    names = [signal for part in lmi.lyapunov for signal in part.signals]
    if system.tables:
        on_state = len(names) == len(system.states) + len(system.tables)
    else:
        on_state = names == [at(x, 0) for x in system.states]
    if not on_state or len(names) > MAX_CONSTANT_SIZE:
        return None
    largest = max(approximate_spectrum(P)[-1] for P in proof.matrices.values())
    for guess in (largest, largest * SPARE):
        c = round_up(guess, 2 - magnitude(guess))
        if all(is_semidefinite(c * identity(P.nrows()) - P) for P in proof.matrices.values()):
            return c
    return None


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
