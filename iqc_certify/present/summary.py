"""A result in words."""

import re
from collections.abc import Mapping, Sequence
from html import escape
from textwrap import wrap
from typing import Any

from flint import fmpq

from iqc_certify.base.tables import table_lines
from iqc_certify.core.problem import Problem
from iqc_certify.core.programs.program import Program
from iqc_certify.core.statements import measure_text, rate_statement
from iqc_certify.core.text import bound, number, significant
from iqc_certify.core.witnesses.orbit import Orbit
from iqc_certify.core.witnesses.witness import Witness
from iqc_certify.present.claim import ACCURACY, read_accuracy
from iqc_certify.present.columns import table_cells
from iqc_certify.present.outcome import Outcome

Rows = list[tuple[str, str]]  # a label and its text

PROSE, PROSE_WIDTH = ("claim", "witness"), 82
LONGEST_HEADING = 200
TIE = "\N{NO-BREAK SPACE}"
NO_CONVERGENCE = ", which limits growth and does not show convergence"
VERDICTS = {
    "proved": "it holds",
    "marginal": "it is this LMI's best rate, to within the tolerance or an input's rounding",
    "refuted": "the witness is slower",
    "not-proved": "this LMI does not reach it, and no witness is slower",
}


def titled(method: str, parameters: Mapping[str, fmpq]) -> str:
    return ", ".join([method, *(f"{name} = {number(value)}" for name, value in parameters.items())])


def heading(outcome: Outcome) -> str:
    return titled(outcome.posed.name, outcome.posed.parameters)


def summary_rows(
    outcome: Outcome, extra: Sequence[tuple[str, str]] = (), accuracy: Any = ACCURACY
) -> Rows:
    """The `extra` rows go before the notes."""
    problem, rho2, cells = outcome.problem, outcome.exact_rho2, table_cells(outcome.exact_row())
    rows = [("status", f"{outcome.status}: {outcome.message}")]
    if outcome.at_rho2 is not None and outcome.verdict is not None:
        asked = f"rho2 = {number(outcome.at_rho2)}"
        rows.append(("verdict", f"{outcome.verdict} at {asked}: {_reason(outcome)}"))
    if outcome.promise is not None:
        rows.append(("claim", outcome.promise.sentence()))
    label, caveat = ("proved rate", "") if outcome.promise else ("at worst", NO_CONVERGENCE)
    if cells["decay_rate"]:
        decay = f"|x(t) - x*| <= c exp(-{cells['decay_rate']} t)".replace("--", "")
        rows.append((label, decay + caveat))
    elif rho2 is not None:
        rate = f"rho = {cells['rho']}"
        if problem.is_random:
            rate += ", in root mean square"
        if unit := rate_statement(problem).unit(problem):
            rate += f", per {unit}"
        squared, gap = bound(rho2, upper=True, extra=1), significant(1 - rho2, upper=False)
        details = (
            f"  (rho2 = {squared}, gap = {gap})" if outcome.promise else f"  (rho2 = {squared})"
        )
        rows.append((label, rate + details + caveat))
    if cells["rho_per_step"]:
        rows.append(("per step", f"rho^(1/{outcome.period}) = {cells['rho_per_step']}"))
    if outcome.promise is not None:
        count = outcome.promise.count(read_accuracy(accuracy))
        rows.append(("iterations" if problem.flow is None else "time", count))
    if cells["floor"]:
        rows.append(("noise floor", cells["floor"]))
    if cells["average"]:
        rows.append(("average", f"{cells['average']}, a bound on the long-run time average"))
    if (witness := outcome.witness) is not None:
        if not problem.is_linear:
            source = f"on {witness.describe(problem)}"
        else:
            source = "the root-mean-square rate" if problem.is_random else "the spectral radius"
        if problem.flow is None:
            rows.append(("lower bound", f"rho >= {cells['rho_lower']}, {source}"))
        else:
            source = source if problem.system.calls else "by the rightmost eigenvalue"
            rows.append(("at best", f"the decay rate {cells['decay_rate_upper']}, {source}"))
        if (meaning := _as_function(problem, witness)) is not None:
            rows.append(("witness", meaning))
    if outcome.posed.options.tight and (width := outcome.exact_width) is not None:
        rows.append(("bracket", f"{significant(100 * width, upper=True, digits=2)}% of |1 - rho|"))
    if cells["reference"]:
        rows.append(("reference", f"rho = {cells['reference']}, {outcome.posed.reference_label}"))
    if problem.measure != "distance":
        rows.append(("measure", measure_text(problem)))
    if isinstance(problem.system, Program):
        rows += [("start", line) for line in problem.equilibrium.conditions()]
    history = f", history {outcome.history}" if outcome.used_lmi.takes_history else ""
    rows.append(("LMI", outcome.lmi + history))
    return [*rows, *extra, *(("note", note) for note in outcome.notes)]


def _reason(outcome: Outcome) -> str:
    if outcome.theorem is not None:
        return f"it holds by a theorem for all {', '.join(outcome.theorem.domain.conditions)}"
    if outcome.interrupted and outcome.verdict == "not-proved":
        return "the search did not get that far"
    return VERDICTS[outcome.verdict or ""]


def _as_function(problem: Problem, witness: Witness) -> str | None:
    """What function a witness stands for, if its description gives no formula."""
    if isinstance(witness, Orbit):
        return (
            "a function of the class through the points of that orbit, with their gradients; the "
            "command `witness`, or iqc_certify.worst_case, gives it"
        )
    if "of curvature" in witness.describe(problem):
        return "a component of curvature h is the function h x^2/2"
    return None


def _wrapped(sentence: str) -> list[str]:
    """With no break next to an operator."""
    tied = re.sub(r" ([-+]|[<>]?=) ", rf"{TIE}\1{TIE}", sentence)
    lines = wrap(tied, PROSE_WIDTH, break_long_words=False, break_on_hyphens=False)
    return [line.replace(TIE, " ") for line in lines]


def aligned(rows: Rows) -> list[str]:
    """Sentences are wrapped. Any other row stays one line, for a script that reads it."""
    lines = []
    for label, text in rows:
        first, *more = _wrapped(text) if label in PROSE else [text]
        lines += [(label, first), *(("", line) for line in more)]
    return table_lines(lines, "  ")


def as_text(outcome: Outcome, rows: Rows) -> str:
    title = heading(outcome)
    if len(title) > LONGEST_HEADING:  # as with the parameters of a long schedule
        title = "\n    ".join(_wrapped(title))
    return "\n".join([title, *aligned(rows)])


def as_html(outcome: Outcome, rows: Rows) -> str:
    return html_table(heading(outcome), rows)


def html_table(caption: str, rows: Rows) -> str:
    cell = 'style="text-align:left"'
    body = "".join(
        f"<tr><th {cell}>{escape(label)}</th><td {cell}>{escape(text)}</td></tr>"
        for label, text in rows
    )
    return f"<table><caption {cell}>{escape(caption)}</caption>{body}</table>"
