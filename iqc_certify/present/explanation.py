"""A certificate as an argument that a person can follow and check."""

from collections.abc import Iterator
from typing import Any

from flint import fmpq, fmpq_mat

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.checker import Claim, verify
from iqc_certify.core.classes.assumptions import Assumption, Point
from iqc_certify.core.exact import (
    identity,
    is_semidefinite,
    magnitude,
    round_up,
)
from iqc_certify.core.jumps import TableSystem
from iqc_certify.core.lmi.families import build
from iqc_certify.core.lmi.forms import Basis, Condition, Fact, Lmi, Values
from iqc_certify.core.noise import AnchoredSampling
from iqc_certify.core.problem import MEASURES, Problem
from iqc_certify.core.run import at
from iqc_certify.core.text import root_bound, significant
from iqc_certify.present.document import Document
from iqc_certify.present.notation import Notation, write_method
from iqc_certify.present.squares import approximate_spectrum, has_free_unit
from iqc_certify.search.upper.shortening import COST, shorten

_CONCLUSIONS = {
    "no-linear-rate": " So there is no linear rate, though the method may still converge.",
    "does-not-converge": " On it the iterates approach no solution.",
}


def certificate_of(source: Any) -> Certificate:
    """That of a result, a claim or a check; or the one in a file."""
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        return Certificate.load(source)
    certificate = getattr(source, "certificate", source)
    if certificate is None:
        raise InputError("there is nothing to explain: neither a proof nor a witness was found")
    if not isinstance(certificate, Certificate):
        raise InputError(f"{excerpt(source)} is not a result, a certificate or the path of one")
    return certificate


def explain(
    source: Any, *, short: bool = False, cost: Any = COST, exact: bool = False, title: str = ""
) -> Document:
    """Check a result, a certificate or its file, and write out the argument.

    The document prints as text, and has the attributes `text`, `markdown` and `latex`.

    Args:
        short: first seek a proof with few multipliers and small numbers.
        cost: the share of the gap 1 - rho2 that a short proof may give up.
        exact: write every number in full, however long.
    """
    original = verify(certificate_of(source))
    claim = verify(shorten(original.certificate, cost)) if short else original
    return write_explanation(claim, original if short else None, exact, title)


def write_explanation(
    claim: Claim, original: Claim | None = None, exact: bool = False, title: str = ""
) -> Document:
    """`original` is the claim that this one was shortened from."""
    certificate, document = claim.certificate, Document()
    notation = Notation(None if exact else 25 if original is None else 80)
    problem, proof = certificate.problem, certificate.proof
    document.heading(title or ("A proof of a rate" if proof else "A lower bound on a rate"), 1)
    document.heading("The method")
    write_method(document, problem, proof.lmi if proof else None, notation)
    if problem.assumptions:
        document.heading("The assumptions")
        for line in problem.describe()[len(problem.system.describe()) :]:
            document.say("{line}.", item=True, line=line)
    if proof is not None:
        lmi = build(problem, proof.lmi, proof.history)
        _write_proof(document, claim, lmi, notation)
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


def measure_bound(problem: Problem, family: str) -> str:
    """What V is an upper bound of."""
    states = problem.system.states
    if family == "dissipativity":
        return f"{problem.system.calls[0]}({states[0]}[k]) - {problem.system.calls[0]}*"
    measure = MEASURES[problem.measure]
    return f"E({measure})" if problem.is_random else measure


def first_value(problem: Problem, history: int) -> str:
    """With a history, V[0] holds the first steps, which may be random."""
    return "E(V[0])" if problem.is_random and history else "V[0]"


def write_lyapunov(document: Document, lmi: Lmi, values: Values, notation: Notation) -> None:
    terms = []
    for unknown, signals in lmi.lyapunov:
        if unknown in lmi.matrices:
            terms += notation.form_terms(values[unknown], Basis(fmpq_mat, signals))
        else:
            terms.append((values[unknown], signals[0]))
    document.formula(f"V[k] = {notation.sum(terms)}")


def _write_proof(document: Document, claim: Claim, lmi: Lmi, notation: Notation) -> None:
    certificate = claim.certificate
    problem, proof, rho2 = certificate.problem, certificate.proof, certificate.lmi_rho2
    assert proof is not None and rho2 is not None
    document.heading("The Lyapunov function")
    _write_conventions(document, problem, lmi, proof.lmi)
    write_lyapunov(document, lmi, proof.values, notation)
    document.formula(f"rho2 = {notation.number(rho2)}")
    if proof.lmi != "dissipativity":
        _write_measure(document, problem, lmi)

    evaluations = [condition.evaluate(proof.values, rho2) for condition in lmi.conditions]
    used = [[(fact, value) for fact, value in pairs if value] for _, pairs in evaluations]
    with_values = any(condition.basis.values for condition in lmi.conditions)
    _write_sources(
        document, problem, [f for pairs in used for f, _ in pairs], with_values, notation
    )
    drift, first = fmpq(0), 1
    for condition, (remainder, _), pairs in zip(lmi.conditions, evaluations, used, strict=True):
        is_decrease = condition is lmi.conditions[0]
        document.heading("V decreases" if is_decrease else "V is large enough")
        labelled = [(f"H_{i}", fact, value) for i, (fact, value) in enumerate(pairs, first)]
        first += len(pairs)
        _write_facts(document, condition, labelled, problem.is_random, notation)
        added = sum((value * fact.constant for fact, value in pairs), start=fmpq(0))
        drift += added
        left = _left_side(problem, lmi, is_decrease)
        total = notation.form_terms(condition.total(proof.values, rho2), condition.basis)
        step = "By the update equations" if is_decrease else "By the definition of $V$"
        document.say(step + ",")
        document.formula(f"{left} = {notation.sum(total)}")
        document.say("Expanding shows that this is")
        weighted = [*((value, label) for label, _, value in labelled), (-added, "")]
        document.formula(f"{left} = {notation.sum([*weighted, (1, 'S')])}")
        document.say("where $S$ is a sum of squares, and so is not negative:")
        document.formula(f"S = {notation.squares(remainder, condition.basis)}")
    document.heading("Conclusion")
    _write_conclusion(document, claim, lmi, drift, notation)


def _averages_tables(problem: Problem, lmi: Lmi) -> bool:
    return isinstance(problem.system, TableSystem) and len(lmi.matrices) > 1


def _write_conventions(document: Document, problem: Problem, lmi: Lmi, family: str) -> None:
    if problem.system.calls:
        document.say(
            "From here on each signal stands for its difference from its value at the solution "
            "$x*$; the update equations are the same for these differences."
            + " A function value stands for its excess over the tangent at $x*$."
            * any(condition.basis.values for condition in lmi.conditions)
        )
    if family == "off-by-one":
        document.say(
            "Here $F[k] = (L - m) (f(y[k]) - m |y[k]|^2/2) - |u[k] - m y[k]|^2/2$. At $k = 0$, "
            "take the solution as the previous point, so that its signals and $F[-1]$ are zero."
        )
    if _averages_tables(problem, lmi):
        document.say("A term with the index $i$ stands for its mean over $i$.")
    if family == "second-moment":
        document.say(
            "The first constraint below bounds $E(|u|^2)$: split $u$ into the change of the drawn "
            "gradient from $x*$ and its value at $x*$, and use $|a + b|^2 <= 2 |a|^2 + 2 |b|^2$. "
            "The second is the strong convexity of $f$ about $x*$."
        )
    document.say("Define")


def _write_measure(document: Document, problem: Problem, lmi: Lmi) -> None:
    measure = MEASURES[problem.measure]
    document.formula(f"measure[k] = {measure}")
    if "state" in measure:
        document.formula(f"state = ({', '.join(problem.system.states)})")
        if _averages_tables(problem, lmi):
            document.say("A table counts there with the mean of its squared entries.")


def _left_side(problem: Problem, lmi: Lmi, is_decrease: bool) -> str:
    if is_decrease:
        jumps = isinstance(problem.system, TableSystem) or len(problem.system.modes) > 1
        return "rho2 V[k] - E(V[k+1])" if jumps else "rho2 V[k] - V[k+1]"
    if has_free_unit(lmi):
        return "V[k] - measure[k]"
    return "V[k] - " + " - ".join(p.signals[0] for p in lmi.lyapunov if p.unknown == lmi.unit)


def _write_facts(
    document: Document,
    condition: Condition,
    labelled: list[tuple[str, Fact, fmpq]],
    is_random: bool,
    notation: Notation,
) -> None:
    if labelled:
        sense = ", in expectation" * is_random
        document.say("The assumptions give the following{sense}.", sense=sense)
    for label, fact, value in labelled:
        template = "{name}, with the multiplier ${value}$:"
        document.say(template, item=True, name=fact.name, value=notation.number(value))
        terms = [*notation.form_terms(fact.form, condition.basis), (fact.constant, "")]
        document.formula(f"{label} = {notation.sum(terms)} {'=' if fact.equality else '>='} 0")


def _write_sources(
    document: Document, problem: Problem, facts: list[Fact], with_values: bool, notation: Notation
) -> None:
    """The general form of each inequality of a class that the proof uses."""
    classes = {**problem.assumptions, **({"f": problem.mean} if problem.mean else {})}
    written: dict[str, tuple[str, str]] = {}
    for oracle, kind in classes.items():
        label = f" of {oracle}" if len(classes) > 1 else ""
        for name, formula in _general_forms(kind, oracle, with_values, notation):
            if any(fact.name.startswith(f"{name}{label}(") for fact in facts):
                written.setdefault(formula, (name, oracle))
    if written:
        document.heading("The inequalities")
        document.say(
            "Let $u(p)$ be what the oracle returns at $p$, and let * be the solution, at which "
            "every signal is zero. The proof uses these properties of the class."
        )
    for formula, (name, oracle) in written.items():
        pair = "(p, q)" if "q" in formula.replace(oracle + "(p", "") else "(p, *)"
        document.say("{name}{pair}, for ${f}$:", item=True, name=name, pair=pair, f=oracle)
        document.formula(formula)


def _general_forms(
    kind: Assumption, oracle: str, with_values: bool, notation: Notation
) -> Iterator[tuple[str, str]]:
    values = (f"{oracle}(p)", f"{oracle}(q)")
    for inequality in kind.inequalities() if with_values else kind.sector_inequalities():
        if inequality.pairs == "solution":
            basis = Basis(fmpq_mat, ("p", "u(p)"), values)
            q = Point(basis.zero(1), basis.zero(1), basis.zero())
        else:
            basis = Basis(fmpq_mat, ("p - q", "u(p) - u(q)", "q", "u(q)"), values)
            q = Point(basis.rows(2), basis.rows(3), basis.value(1))
        p = Point(basis.rows(0) + q.y, basis.rows(1) + q.u, basis.value(0))
        terms = [*notation.form_terms(inequality.form(p, q), basis), (inequality.constant, "")]
        yield inequality.name, f"{notation.sum(terms)} >= 0"


def _write_conclusion(
    document: Document, claim: Claim, lmi: Lmi, drift: fmpq, notation: Notation
) -> None:
    certificate = claim.certificate
    problem, proof, rho2 = certificate.problem, certificate.proof, certificate.lmi_rho2
    assert proof is not None and rho2 is not None and claim.rho2 is not None
    now, after = ("E(V[k])", "E(V[k+1])") if problem.is_random else ("V[k]", "V[k+1]")
    start = first_value(problem, proof.history)
    step = notation.sum([(1, f"rho2 {now}"), (drift, "")])
    measure, rate = measure_bound(problem, proof.lmi), root_bound(claim.rho2, upper=True)
    least = measure if proof.lmi == "dissipativity" else "measure[k]"
    least = f"E({least})" if problem.is_random else least  # as the facts hold in expectation
    document.say("So ${a}$, and ${b}$.", a=f"{after} <= {step}", b=f"{now} >= {least}")
    if isinstance(problem.noise, AnchoredSampling):
        document.say(
            "That is one step of an epoch, with $V$ in units of the anchor's squared distance. "
            "An epoch starts from $V[0] = 1$, so its ${steps}$ steps multiply that distance by at "
            "most $rho2^({steps}) + {floor} (1 - rho2^({steps})) <= {factor}$. After $k$ epochs,",
            steps=problem.noise.steps,
            floor=notation.number(drift / (1 - rho2)),
            factor=significant(claim.rho2, upper=True),
        )
        document.formula(f"{measure} <= {rate}^(2k) |state[0] - state*|^2")
        return
    tail = ""
    if drift:
        total = "k" if rho2 == 1 else "(rho2^k - 1)/(rho2 - 1)"
        floor = significant(claim.floor, upper=True, digits=10) if claim.floor else ""
        tail = " + " + (floor or notation.sum([(drift, total)]))
    document.say("By induction, for every $k$ and in any dimension,")
    document.formula(f"{measure} <= rho2^k {start}{tail}")
    if (constant := _constant(problem, lmi, proof.values)) is not None:
        document.say("Since $V[0] <= {c}$,", c=notation.sum([(constant, "|state[0] - state*|^2")]))
        scaled = notation.sum([(constant, "rho2^k |state[0] - state*|^2")])
        document.formula(f"{measure} <= {scaled}{tail}")
    if proof.lmi == "dissipativity":
        document.say("By strong convexity, $m |x - x*|^2/2$ is at most the left side.")
    floor = f", and the floor is at most {significant(claim.floor, True)}" if claim.floor else ""
    outcome = "." if rho2 < 1 else ". That is not below 1, so it does not prove convergence."
    document.say("The rate is at most $rho = {rate}${rest}", rate=rate, rest=floor + outcome)


def _constant(problem: Problem, lmi: Lmi, values: Values) -> fmpq | None:
    """A checked c with V <= c |state|^2, if V is a quadratic form in the state alone."""
    system = problem.system
    size = len(system.states) + len(getattr(system, "tables", ()))
    names = {signal for part in lmi.lyapunov for signal in part.signals}
    if len(lmi.lyapunov) > len(lmi.matrices) or len(names) != size or len(names) > 60:
        return None
    if not isinstance(system, TableSystem) and lmi.lyapunov[0].signals != tuple(
        at(x, 0) for x in system.states
    ):
        return None
    blocks = [values[name] for name in lmi.matrices]
    largest = max(approximate_spectrum(P)[-1] for P in blocks)
    for guess in (largest, largest * fmpq(1001, 1000)):
        c = round_up(guess, 2 - magnitude(guess))
        if all(is_semidefinite(c * identity(P.nrows()) - P) for P in blocks):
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
