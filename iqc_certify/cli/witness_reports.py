"""What `witness` prints and writes, for a rate and for a bound after N steps."""

import csv
import io
import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from iqc_certify.base.tables import table_lines
from iqc_certify.core.checker import Claim
from iqc_certify.core.exact import outward
from iqc_certify.core.horizon.checker import BoundClaim
from iqc_certify.core.text import significant
from iqc_certify.core.witnesses.orbit import Orbit
from iqc_certify.present.bound_result import BoundResult
from iqc_certify.present.columns import with_usual_keys
from iqc_certify.search.lower.response import Numbers
from iqc_certify.search.result import Result
from iqc_certify.studies.bound_case import BoundCase, BoundRun
from iqc_certify.studies.interpolants import MoreauInterpolant
from iqc_certify.studies.sweep.formats import ESCAPED
from iqc_certify.studies.worst_case import Trajectory, WorstCase

Source: TypeAlias = Result | BoundResult | Claim | BoundClaim
FIRST_ROWS, LAST_ROWS = 12, 4  # of a long run
SHOWN_COORDINATES = 4
SHOWN_STEPS = 6  # of an orbit


class Report(NamedTuple):
    lines: list[str]
    data: dict[str, Any]
    csv: Callable[[], str]


def report_of(case: WorstCase | BoundCase, source: Source) -> Report:
    bounds = source.to_dict(with_proof=False) if isinstance(source, Result) else source.to_dict()
    shared = {
        "witness": case.description,
        "dimension": case.dimension,
        "steps": case.steps,
        "start": {name: vector.tolist() for name, vector in case.start.items()},
    }
    if isinstance(case, BoundCase):
        return _of_bound(case, bounds | shared)
    run = case.run()
    lines = [
        repr(case),
        f"simulated in floating point: rate {run.rate:.10g} over {case.steps} steps",
        "start, with the solution at zero",
        *_vector_lines(case.start),
        *_function_lines(case, run),
    ]
    if isinstance(source, Result) and source.period > 1:
        lines.append(f"each step here is one period of {source.period} steps of the method")
    own = {
        "rho_lower": outward(case.witness.rho, upper=False),
        "period": case.period,  # of a cycle
        "simulated_rate": run.rate,
    }
    return Report(lines, with_usual_keys(bounds | shared | own), lambda: _run_csv(run))


def _function_lines(case: WorstCase, run: Trajectory) -> list[str]:
    """An orbit's functions: their first points, and the formula that passes through them all."""
    if not isinstance(case.witness, Orbit):
        return []
    problem, lines = case.certificate.problem, []
    steps = min(case.period or SHOWN_STEPS, SHOWN_STEPS, case.steps)

    def text(vector: Numbers) -> str:
        shown = [f"{round(x, 12) + 0.0:.6g}" for x in vector[:SHOWN_COORDINATES]]
        return f"({', '.join(shown + ['...'] * (len(vector) > SHOWN_COORDINATES))})"

    for name, function in case.functions.items():
        is_function = problem.assumptions[name].is_function
        calls = [i for i, oracle in enumerate(problem.system.calls) if oracle == name]
        rows = [["k", "y", "u", f"{name}(y)" if is_function else ""]]
        for k, call in product(range(steps), calls):
            y, u = run.points[k, call], run.gradients[k, call]
            rows.append(
                [str(k), text(y), text(u), f"{function.value(y):.6g}" if is_function else ""]
            )
        what = "gradient" if is_function else "value"
        more = "" if steps == case.period else "; the run goes on alike"
        lines += [f"{name} has the {what} u at each point y{more}", *table_lines(rows, "  ")]
        if is_function and isinstance(function, MoreauInterpolant):
            lines += ["and at any other point", *(f"  {line}" for line in function.formula(name))]
    return lines


def _vector_lines(vectors: Mapping[str, Numbers]) -> list[str]:
    rows = [
        [name, *(f"{round(x, 15) + 0.0: .15g}" for x in vector)] for name, vector in vectors.items()
    ]
    return table_lines(rows, "  ")


def _run_csv(run: Trajectory) -> str:
    steps, calls, dimension = run.points.shape
    lines = [["step", "call", *(f"{letter}{i + 1}" for letter in "yu" for i in range(dimension))]]
    for k, call in product(range(steps), range(calls)):
        numbers = [k, call, *run.points[k, call].tolist(), *run.gradients[k, call].tolist()]
        lines.append(list(map(repr, numbers)))
    return "".join(",".join(line) + "\n" for line in lines)


def _of_bound(case: BoundCase, data: dict[str, Any]) -> Report:
    run, problem, bound = case.run(), case.certificate.problem, case.claim.bound
    proved = "" if bound is None else f", and is proved to be at most {significant(bound, True)}"
    lines = [
        repr(case),
        f"the measure is {problem.measure_text()}",
        f"in floating point it is {run.attained:.10g}{proved}",
        *_run_lines(case, run),
    ]
    own = {
        "main_dimension": case.main_dimension,
        "attained": run.attained,
        "measures": [value if math.isfinite(value) else None for value in run.measures.tolist()],
        "solution": None if case.solution is None else case.solution.tolist(),
    }
    return Report(lines, data | own, lambda: _points_csv(case))


def _run_lines(case: BoundCase, run: BoundRun) -> list[str]:
    """A row for each step; or, of a written run, for each free vector."""
    shown = min(case.main_dimension, SHOWN_COORDINATES)

    def cells(vectors: Numbers) -> list[str]:
        return [f"{entry + 0.0: .6g}" for entry in vectors[..., :shown].ravel()]

    blanks = [""] * (shown - 1)
    if case.steps is None:
        header = ["free vector", " value", *blanks]
        rows = [[name, *cells(vector)] for name, vector in case.start.items()]
    else:
        header = ["k", "measure", *(text for name in case.start for text in (f" {name}", *blanks))]
        rows = [
            [str(k), "" if math.isnan(measure) else f"{measure:.7g}", *cells(states)]
            for k, (states, measure) in enumerate(zip(run.states, run.measures, strict=True))
        ]
    if len(rows) > FIRST_ROWS + LAST_ROWS + 1:
        rows[FIRST_ROWS:-LAST_ROWS] = [["...", *[""] * (len(header) - 1)]]
    lines = table_lines([header, *rows], "  ")
    if shown < case.dimension:
        lines.append(f"each vector is cut to {shown} of its {case.dimension} coordinates")
    return lines


def _points_csv(case: BoundCase) -> str:
    def text(name: str) -> str:
        return f"'{name}" if name.startswith(ESCAPED) else name

    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    coordinates = (f"{letter}{i + 1}" for letter in "yu" for i in range(case.dimension))
    writer.writerow(["oracle", "point", "f", *coordinates])
    for name, (labels, y, u, f) in case.points.items():
        for i, label in enumerate(labels):
            value = "" if f is None else float(f[i])
            writer.writerow([text(name), text(label), value, *y[i].tolist(), *u[i].tolist()])
    if not case.points:  # a written run with no oracle has only its free vectors
        for name, vector in case.start.items():
            writer.writerow(["", text(name), "", *vector.tolist(), *[""] * case.dimension])
    return content.getvalue()
