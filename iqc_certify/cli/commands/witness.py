"""`iqc-certify witness`."""

from itertools import product
from typing import Any

from iqc_certify.base.files import CERTIFICATE, RUN, check_outputs, write_whole
from iqc_certify.base.tables import table_lines
from iqc_certify.cli.arguments import (
    SearchFlags,
    ValueFlags,
    is_certificate,
    single_case,
)
from iqc_certify.cli.json_output import AsJson, print_outcome
from iqc_certify.core.checker import verify
from iqc_certify.core.exact import outward
from iqc_certify.present.figures import image_kind
from iqc_certify.search.certify import certify
from iqc_certify.search.result import Result
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.worst_case import Trajectory, WorstCase, worst_case


def command(
    target: str,
    /,
    *,
    values: ValueFlags | None = None,
    search: SearchFlags | None = None,
    planar: bool = False,
    steps: int | None = None,
    plot: str | None = None,
    out: str | None = None,
    save: str | None = None,
    as_json: AsJson = False,
) -> int:
    """Find a function on which a method is slow or cycles, and run the method on it.

    Parameters
    ----------
    target
        A catalogue name, a TOML problem file, or a certificate.
    planar
        Keep to two dimensions, so that the plot shows the whole run.
    steps
        How many steps to run.
    plot
        Draw the run on the function's contours, as .png, .svg or .pdf.
    out
        Write each point of the run, with its gradient, to this CSV file.
    save
        Write the certificate to this file; iqc_certify.worst_case reads it.
    """
    saved = is_certificate(target, values, search)
    spec = None if saved else single_case(target, values, search)
    inputs = [target] if spec is None else [target, *spec.algorithm.source.files]
    figures = [] if plot is None else [(plot, image_kind(plot))]
    check_outputs([*figures, (out, RUN), (save, CERTIFICATE)], inputs)
    result = None if spec is None else _searched(spec)
    case = worst_case(result or target, steps=steps, planar=planar)
    run = case.run()
    if save is not None:
        case.certificate.save(save)
    if out is not None:
        write_whole(out, _csv(run), RUN)
    if plot is not None:
        case.plot(plot)
    if as_json:
        bounds = result.to_dict(with_proof=False) if result else verify(target).to_dict()
        print_outcome(bounds | _data(case, run))
    else:
        print("\n".join(_lines(case, run)))
        if result is not None and result.period > 1:
            print(f"each step here is one period of {result.period} steps of the method")
    return 0


def _searched(spec: Spec) -> Result:
    """The slowest witness, unless a cycle or a quadratic already shows that the method fails."""
    result = certify(spec)
    if result.posed.options.tight or result.status == "does-not-converge":
        return result
    return certify(spec.with_options({"tight": True}))


def _data(case: WorstCase, run: Trajectory) -> dict[str, Any]:
    return {
        "rho_lower": outward(case.witness.rho, upper=False),
        "witness": case.description,
        "period": case.period,  # of a cycle
        "dimension": case.dimension,
        "steps": case.steps,
        "simulated_rate": run.rate,
        "start": {name: vector.tolist() for name, vector in case.start.items()},
    }


def _lines(case: WorstCase, run: Trajectory) -> list[str]:
    start = [
        [name, *(f"{round(x, 15) + 0.0: .15g}" for x in vector)]
        for name, vector in case.start.items()
    ]
    return [
        repr(case),
        f"simulated in floating point: rate {run.rate:.10g} over {case.steps} steps",
        "start, with the solution at zero",
        *table_lines(start, "  "),
    ]


def _csv(run: Trajectory) -> str:
    steps, calls, dimension = run.points.shape
    lines = [["step", "call", *(f"{letter}{i + 1}" for letter in "yu" for i in range(dimension))]]
    for k, call in product(range(steps), range(calls)):
        numbers = [k, call, *run.points[k, call].tolist(), *run.gradients[k, call].tolist()]
        lines.append(list(map(repr, numbers)))
    return "".join(",".join(line) + "\n" for line in lines)
