"""A result in words."""

import math
from typing import TYPE_CHECKING

from flint import fmpq

from iqc_certify.core.checker import Claim
from iqc_certify.core.exact import binary, magnitude, sqrt_bounds
from iqc_certify.core.lmi.families import MAX_HISTORY, WITH_HISTORY
from iqc_certify.core.noise import AnchoredSampling
from iqc_certify.core.problem import MEASURES, Problem
from iqc_certify.core.system import System
from iqc_certify.core.text import bound, number, root_bound, significant, table_lines

if TYPE_CHECKING:
    from iqc_certify.search.result import Result

VERDICTS = {
    "proved": "it holds",
    "marginal": "it is this LMI's best rate, to within the tolerance or an input's rounding",
    "refuted": "the witness is slower",
    "not-proved": "this LMI does not reach it, and no witness is slower",
}


def heading(result: "Result") -> str:
    values = (f"{name} = {number(value)}" for name, value in result.posed.parameters.items())
    return ", ".join([result.posed.name, *values])


def bracket_width(claim: Claim | None) -> fmpq | None:
    """An upper bound on (rho - rho_lower)/|1 - rho|."""
    if claim is None or claim.rho2 in (None, 1) or claim.certificate.witness is None:
        return None
    rho = sqrt_bounds(claim.rho2, 30 - magnitude(1 - claim.rho2))
    return (rho[1] - claim.certificate.witness.rho) / min(abs(1 - end) for end in rho)


HANGS_ON_ROUNDING = (
    "the rate is so close to 1 that the verdict hangs on how an input was rounded; give exact "
    'values, such as "1/3"'
)


def message(result: "Result") -> str:
    if result.hangs_on_rounding == "status":
        return HANGS_ON_ROUNDING
    witness = None if result.certificate is None else result.certificate.witness
    if result.status == "converges":
        if witness is None and result.problem.assumptions:
            return "proved, but vacuous if nothing meets the assumptions: no such oracle was found"
        if math.isnan(result.boundary):
            return "proved, though the search stopped short of this LMI's best rate"
        return "proved in exact arithmetic"
    if result.status == "does-not-converge" and witness is not None:
        return f"the iterates approach no solution on {witness.describe(result.problem)}"
    if result.status == "no-linear-rate" and witness is not None:
        reason = (
            "there is no rate below 1, as the method has many fixed points on "
            f"{witness.describe(result.problem)}; it may still converge"
        )
        if _is_extensible(result.problem) and result.problem.noise is None:
            return f"{reason}, so try the measure residual or value"
        return reason
    found = "no rate" if result.rho is None else "no rate below 1"
    return f"the {result.lmi} LMI gives {found}, and no witness shows divergence{_advice(result)}"


def _is_extensible(problem: Problem) -> bool:
    """Whether history and the other measures apply."""
    in_epochs = isinstance(problem.noise, AnchoredSampling)
    return isinstance(problem.system, System) and bool(problem.system.calls) and not in_epochs


def _advice(result: "Result") -> str:
    if not _is_extensible(result.problem):
        return ""
    if result.lmi == "increments" and result.problem.measure in ("distance", "output"):
        return "; it cannot bound a distance, so try the measure residual or value"
    steps = []
    if result.lmi not in WITH_HISTORY:
        steps.append("the interpolation LMI")
    elif result.history < MAX_HISTORY and not result.tight:
        steps.append(f"history {result.history + 1}")
    steps += ["tight"] * (not result.tight)
    return f"; try {', or '.join(steps)}" if steps else ""


def summary_rows(result: "Result") -> list[tuple[str, str]]:
    problem, claim, rho2 = result.problem, result.claim, result.exact_rho2
    rows = [("status", f"{result.status}: {result.message}")]
    if result.at_rho2 is not None and result.verdict is not None:
        asked = f"rho2 = {number(result.at_rho2)}"
        rows.append(("verdict", f"{result.verdict} at {asked}: {VERDICTS[result.verdict]}"))
    if rho2 is not None:
        kind = ", in root mean square" * problem.is_random
        kind += ", per epoch" * isinstance(problem.noise, AnchoredSampling)
        kind += f", per period of {result.period} steps" * (result.period > 1)
        detail = (
            f"rho2 = {bound(rho2, upper=True, extra=1)}, gap = {significant(1 - rho2, upper=False)}"
        )
        rows.append(("proved rate", f"rho = {root_bound(rho2, upper=True)}{kind}  ({detail})"))
    if result.period > 1 and (per_step := result.rho_per_step) is not None:
        rows.append(
            ("per step", f"rho^(1/{result.period}) = {bound(binary(per_step), upper=True)}")
        )
    if claim is not None and claim.floor is not None:
        rows.append(("noise floor", significant(claim.floor, upper=True, digits=6)))
    if claim is not None and (witness := claim.certificate.witness) is not None:
        lower = bound(witness.rho, upper=False)
        if problem.system.calls:
            rows.append(("lower bound", f"rho >= {lower}, on {witness.describe(problem)}"))
        else:
            radius = "root-mean-square rate" if problem.is_random else "spectral radius"
            rows.append(("lower bound", f"rho >= {lower}, the {radius}"))
    width = bracket_width(claim)
    if width is not None and result.tight:
        rows.append(("bracket", f"{significant(100 * width, upper=True, digits=2)}% of |1 - rho|"))
    if (reference := result.posed.reference) is not None:
        shown = bound(reference, upper=True)
        rows.append(("reference", f"rho = {shown}, {result.posed.reference_label}"))
    if problem.measure != "distance":
        rows.append(("measure", MEASURES[problem.measure]))
    history = f", history {result.history}" if result.lmi in WITH_HISTORY else ""
    rows.append(("LMI", result.lmi + history))
    rows += result.structure.rows(result.at_rho2 is not None) if result.structure else []
    return rows + [("note", note) for note in result.notes]


def aligned(rows: list[tuple[str, str]]) -> list[str]:
    return table_lines(rows, "  ")


def as_text(result: "Result") -> str:
    return "\n".join([heading(result), *aligned(summary_rows(result))])
