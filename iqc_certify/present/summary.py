"""A result in words."""

from collections.abc import Mapping, Sequence
from html import escape

from flint import fmpq

from iqc_certify.base.tables import table_lines
from iqc_certify.core.programs.program import Program
from iqc_certify.core.statements import measure_text, rate_statement
from iqc_certify.core.text import bound, number, significant
from iqc_certify.present.columns import table_cells
from iqc_certify.present.outcome import Outcome

Rows = list[tuple[str, str]]  # a label and its text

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


def summary_rows(outcome: Outcome, extra: Sequence[tuple[str, str]] = ()) -> Rows:
    """The `extra` rows go before the notes."""
    problem, rho2, cells = outcome.problem, outcome.exact_rho2, table_cells(outcome.exact_row())
    rows = [("status", f"{outcome.status}: {outcome.message}")]
    if outcome.at_rho2 is not None and outcome.verdict is not None:
        asked = f"rho2 = {number(outcome.at_rho2)}"
        is_open = outcome.interrupted and outcome.verdict == "not-proved"
        reason = "the search did not get that far" if is_open else VERDICTS[outcome.verdict]
        rows.append(("verdict", f"{outcome.verdict} at {asked}: {reason}"))
    if cells["decay_rate"]:
        rows.append(
            ("proved rate", f"|x(t) - x*| <= c exp(-{cells['decay_rate']} t)".replace("--", ""))
        )
    elif rho2 is not None:
        rate = f"rho = {cells['rho']}"
        if problem.is_random:
            rate += ", in root mean square"
        if unit := rate_statement(problem).unit(problem):
            rate += f", per {unit}"
        squared, gap = bound(rho2, upper=True, extra=1), significant(1 - rho2, upper=False)
        rows.append(("proved rate", f"{rate}  (rho2 = {squared}, gap = {gap})"))
    if cells["rho_per_step"]:
        rows.append(("per step", f"rho^(1/{outcome.period}) = {cells['rho_per_step']}"))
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


def aligned(rows: Rows) -> list[str]:
    return table_lines(rows, "  ")


def as_text(outcome: Outcome, rows: Rows) -> str:
    return "\n".join([heading(outcome), *aligned(rows)])


def as_html(outcome: Outcome, rows: Rows) -> str:
    return html_table(heading(outcome), rows)


def html_table(caption: str, rows: Rows) -> str:
    cell = 'style="text-align:left"'
    body = "".join(
        f"<tr><th {cell}>{escape(label)}</th><td {cell}>{escape(text)}</td></tr>"
        for label, text in rows
    )
    return f"<table><caption {cell}>{escape(caption)}</caption>{body}</table>"
