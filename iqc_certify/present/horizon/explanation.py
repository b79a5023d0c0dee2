"""The certificate of a bound after N steps, as an argument that a person can follow and check."""

from collections.abc import Sequence

from iqc_certify.core.horizon.chain import ChainProof
from iqc_certify.core.horizon.checker import BoundClaim
from iqc_certify.core.horizon.growing import GrowingTable
from iqc_certify.core.horizon.method import SHOWN_STEPS, Horizon
from iqc_certify.core.horizon.table import Table
from iqc_certify.core.horizon.transcript import Condition, Transcript, Visit
from iqc_certify.core.text import listed, significant
from iqc_certify.present.document import Document
from iqc_certify.present.horizon.names import MEASURE, Names, quantity_text
from iqc_certify.present.horizon.page import LONGEST_NUMBER, Page, Rounding
from iqc_certify.present.horizon.points import FloatRun, in_floats
from iqc_certify.present.horizon.setting import (
    write_assumptions,
    write_classes,
    write_conventions,
    write_preface,
    write_step,
)
from iqc_certify.present.horizon.stages import ProofWriter

FIRST_LINES, LAST_LINES = 8, 4  # of a list that grows with the run
SHOWN_COORDINATES = 4
TITLES = {
    "proved": "A proof of a bound",
    "unbounded": "A measure that has no bound",
    "undecided": "A lower bound on a worst case",
}


def write_bound_explanation(
    claim: BoundClaim, exact: bool = False, title: str = "", notes: Sequence[str] = ()
) -> Document:
    certificate = claim.certificate
    problem, document = certificate.problem, Document()
    page = Page(document, Names.of(problem), Rounding(None if exact else LONGEST_NUMBER))
    document.heading(title or TITLES[claim.status], 1)
    write_preface(page, notes)
    if isinstance(problem, Horizon):
        _write_method(page, problem)
        write_assumptions(page, problem)
        document.say(
            "The start is any with ${start} <= {size}$.",
            item=True,
            start=quantity_text(problem, problem.start, "0"),
            size=page.notation.number(problem.size),
        )
    else:
        _write_run(page, problem.transcript)
    _write_claim(page, claim)
    if isinstance(problem, Horizon):
        write_conventions(page, problem)
    if isinstance(certificate.proof, ChainProof) and certificate.bound is not None:
        ProofWriter(page, problem, certificate.proof, certificate.bound).write()
    _write_example(page, claim)
    return document


def _write_method(page: Page, horizon: Horizon) -> None:
    document, period = page.document, len(horizon.steps)

    def write(k: int) -> None:
        if period == 1:
            document.say("Step $k$ is")
        elif period < horizon.count:
            document.say("For $k = {k}$, and again every {period} steps,", k=k, period=period)
        else:
            document.say("For $k = {k}$,", k=k)
        write_step(page, horizon, horizon.steps[k])

    document.heading("The method")
    page.write_ends(range(period), write, "steps", SHOWN_STEPS, 1)


def _write_run(page: Page, run: Transcript) -> None:
    document, names = page.document, page.names

    def write_visit(visit: Visit) -> None:
        is_function = run.assumptions[visit.oracle].is_function
        says = [] if visit.role == "probe" else ["can return ${u}$"]
        says += ["has the value ${value}$"] if is_function else []
        document.say(
            "At {solution}${y}$, ${f}$ " + " and ".join(says) + ".",
            item=True,
            solution="the solution " if visit.role == "solution" else "",
            y=names.point(visit),
            f=visit.oracle,
            u=names.vectors[visit.u],
            value=0 if visit.value is None else names.scalars[visit.value],
        )

    def write_condition(condition: Condition) -> None:
        document.say("{label}:", item=True, label=condition.label)
        document.formula(f"{page.form(condition.form)} {'=' if condition.is_equality else '>='} 0")

    document.heading("The run")
    if defined := [number for number, line in enumerate(run.vectors) if line.terms]:
        document.say("Each vector is free, unless it is defined here.")
        page.write_ends(defined, page.write_definition, "definitions", FIRST_LINES, LAST_LINES)
    else:
        document.say("All its vectors are free.")
    if run.visits:
        document.say("The oracles are asked at these points.")
        page.write_ends(run.visits, write_visit, "points", FIRST_LINES, LAST_LINES)
    document.heading("The assumptions")
    write_classes(page)
    page.write_ends(run.conditions, write_condition, "conditions", FIRST_LINES, LAST_LINES)
    for index, (label, entries) in enumerate(run.matrices, start=1):
        template = "{label}: the symmetric part of $G_{index}$ is semidefinite."
        document.say(template, item=True, label=label, index=index)
        page.write_matrix(f"G_{index}", entries, page.form)


def _write_measure(page: Page, claim: BoundClaim) -> None:
    document, problem = page.document, claim.certificate.problem
    if isinstance(problem, Horizon):
        opening, time = {
            "last": ("After $N = {N}$ steps, the measure is", str(problem.count)),
            "best": ("The measure is the least, over $k = 0, ..., {N}$, of", "k"),
            "average": ("Let mean mark the average over $k = 1, ..., {N}$. The measure is", "mean"),
        }[problem.iterate]
        document.say(opening, N=problem.count)
        text = quantity_text(problem, problem.measure, time)
        document.formula(f"E({text})" if problem.is_random else text)
        return
    forms = page.run.measures
    document.say("The measure is" if len(forms) == 1 else "The measure is the least of")
    page.write_ends(
        forms, lambda form: document.formula(page.form(form)), "more", FIRST_LINES, LAST_LINES
    )


def _write_claim(page: Page, claim: BoundClaim) -> None:
    document = page.document
    document.heading("The claim")
    _write_measure(page, claim)
    if claim.status == "unbounded":
        document.say("It has no bound: there are runs on which it is as large as one likes.")
        return
    if claim.bound is None:
        document.say("No upper bound on it is proved here.")
    else:
        upper = significant(claim.bound, upper=True)
        document.say("On every run, in any dimension, it is at most ${upper}$.", upper=upper)
    if claim.bound_lower is not None:
        lower = significant(claim.bound_lower, upper=False)
        document.say("On one run it is at least ${lower}$.", lower=lower)


def _write_example(page: Page, claim: BoundClaim) -> None:
    document, certificate = page.document, claim.certificate
    document.heading("The example")
    if (example := certificate.witness) is None or claim.bound_lower is None:
        document.say("There is none, so nothing here shows how close a run comes to the bound.")
        return
    document.tell(f"Take {example.describe(certificate.problem)}.")
    if isinstance(example, Table):
        document.say(
            "The checker has confirmed every assumption on it, and the inequalities at all pairs "
            "of its points. For these classes, points that pass lie on members of the class."
        )
    else:
        document.say(
            "The checker has confirmed that this meets the assumptions, and has replayed the run."
        )
    if (floats := in_floats(page.run, example)).is_in_range:
        _write_points(page, floats)
    lower = claim.bound_lower
    document.say("On this run")
    document.formula(f"{MEASURE} >= {significant(lower, upper=False)}")
    if isinstance(example, GrowingTable):
        document.say(
            "That is the table at $t = 0$. The certificate has its vectors as linear functions of "
            "$t$, and its values as quadratic ones. The checker has confirmed the same for every "
            "$t >= 0$, and that the measure tends to infinity, so no bound holds."
        )
    elif claim.status == "unbounded":
        document.say(
            "Multiply every vector by $t >= 1$, and every value by $t^2$. That is a run on members "
            "of the same classes, and it still meets the assumptions. Its measure grows as $t^2$ "
            "does, so no bound holds."
        )
    elif claim.width is not None:
        width = significant(claim.width, upper=True, digits=2)
        template = "The worst case lies between the two bounds, whose relative gap is ${width}$."
        document.say(template, width=width)


def _write_points(page: Page, floats: FloatRun) -> None:
    document, names, run = page.document, page.names, page.run
    dimension, shown = floats.vectors.shape[1], min(floats.main_dimension, SHOWN_COORDINATES)

    def rounded(number: int) -> str:
        entries = [f"{entry + 0.0:.4g}" for entry in floats.vectors[number, :shown]]
        return entries[0] if shown == 1 else f"({', '.join(entries)})"

    def write_visit(visit: Visit) -> None:
        parts = [(names.point(visit), rounded(visit.y))]
        if visit.role != "probe" and visit.u:
            parts.append((names.vectors[visit.u], rounded(visit.u)))
        if visit.value is not None:
            parts.append((names.scalars[visit.value], f"{floats.scalars[visit.value] + 0.0:.4g}"))
        document.formula(", ".join(f"{name} = {text}" for name, text in parts))

    def write_free(number: int) -> None:
        document.formula(f"{names.vectors[number]} = {rounded(number)}")

    remarks = ["to four digits"]
    if shown < dimension:
        remarks.append(f"in {shown} of its {dimension} principal coordinates, the largest first")
    if floats.main_dimension < dimension:
        document.say(
            "Only {main} of its dimensions {matter}: it is thin in the others.",
            main=floats.main_dimension,
            matter="matters" if floats.main_dimension == 1 else "matter",
        )
    document.say("Here it is, {remarks}.", remarks=listed(remarks))
    if run.visits:
        asked = [visit for visit in run.visits if visit.y or visit.u]
        page.write_ends(asked, write_visit, "points", FIRST_LINES, LAST_LINES)
    else:
        page.write_ends(run.free, write_free, "vectors", FIRST_LINES, LAST_LINES)
