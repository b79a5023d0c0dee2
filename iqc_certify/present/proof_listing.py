"""The numbers of a proof, with as many digits as it takes for them to pass `check` as printed."""

from collections.abc import Sequence
from decimal import Context

from flint import fmpq, fmpq_mat

from iqc_certify.base.tables import table_lines
from iqc_certify.core import kernel
from iqc_certify.core.exact import rational, round_significant
from iqc_certify.core.lmi.conditions import Lmi, Proof, Unknowns
from iqc_certify.core.text import bound
from iqc_certify.present.outcome import Outcome

SHOWN_SIZE = 8  # more signals are printed only on request
DIGITS = (*range(6, 18), 24, 48, 120)


def proof_lines(outcome: Outcome, details: bool) -> list[str]:
    """The Lyapunov function and the multipliers, if they are asked for.

    A small linear system shows its P unasked: that is the whole proof, and has no multipliers.
    """
    lmi, proof = outcome.used_lmi, outcome.proof
    is_plain = outcome.problem.is_linear and len(lmi.decrease.basis.signals) <= SHOWN_SIZE
    if proof is None or not (details or (is_plain and outcome.status == "converges")):
        return []
    stated = rational(bound(proof.rho2, upper=True, extra=1))
    short, digits = _shortest(lmi, proof, stated) or _shortest(lmi, proof, proof.rho2) or (proof, 0)

    def text(value: fmpq, digits: int = digits) -> str:
        written = _decimal(value, digits) if digits else str(value)
        return written if value < 0 else f" {written}"

    lines, values, identities = [], lmi.lyapunov_values(short), lmi.identities(short)
    for unknown, signals in lmi.blocks.items():
        rows = [list(map(text, line)) for line in values[unknown].tolist()]
        lines += _matrix_lines(unknown, rows, signals)
    if weights := [(name, text(values[key])) for key, name in lmi.function_values.items()]:
        lines += ["function values in V", *table_lines(weights, "  ")]
    multipliers = [(fact.label, text(value)) for fact, value in identities[0].uses]
    if multipliers:
        if lmi.positivity is not None:
            unknowns = lmi.unknowns(short)
            multipliers += [(u.unknown, text(unknowns[u.unknown])) for u in lmi.positivity.uses]
        lines += ["multipliers", *table_lines(multipliers, "  ")]
    if details:
        M = -lmi.decrease.basis.matrix(identities[0].remainder())
        rows = [[text(entry, 6) for entry in line] for line in M.tolist()]
        lines += _matrix_lines("LMI matrix", rows, lmi.decrease.basis.signals)
    if short.rho2 != stated or proof.rho2 != outcome.exact_rho2:
        flow = outcome.problem.flow
        rate = f"decay_rate = {flow.decay_rate(short.rho2)}" if flow else f"rho2 = {short.rho2}"
        lines.append(f"These numbers are for the LMI at {rate}.")
    return lines


def _rounded(unknowns: Unknowns, digits: int) -> Unknowns:
    return {
        name: fmpq_mat([[round_significant(x, digits) for x in line] for line in value.tolist()])
        if isinstance(value, fmpq_mat)
        else round_significant(value, digits)
        for name, value in unknowns.items()
    }


def _shortest(lmi: Lmi, proof: Proof, rho2: fmpq) -> tuple[Proof, int] | None:
    unknowns = lmi.unknowns(proof)
    for digits in DIGITS:
        short = lmi.proof(_rounded(unknowns, digits), rho2)
        if all(map(kernel.holds, lmi.identities(short))):
            return short, digits
    return None


def _decimal(value: fmpq, digits: int) -> str:
    """As the format g writes a float, but exactly."""
    context = Context(prec=digits)
    rounded = context.normalize(context.divide(int(value.p), int(value.q)))
    return format(rounded, "f" if -5 < rounded.adjusted() < digits else "e")


def _matrix_lines(title: str, rows: list[list[str]], names: Sequence[str]) -> list[str]:
    named = [[name, *line] for name, line in zip(names, rows, strict=True)]
    return [title, *table_lines(named, "  ")]
