"""`iqc-certify witness`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from cyclopts import Parameter

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import CERTIFICATE, RUN, check_outputs, write_whole
from iqc_certify.base.progress import best_so_far, doing, searching
from iqc_certify.cli.arguments import (
    SearchFlags,
    ValueFlags,
    is_certificate,
    single_case,
)
from iqc_certify.cli.json_output import AsJson, print_json
from iqc_certify.cli.questions import FurtherBoundFlags, posed_bound
from iqc_certify.cli.watching import or_best_so_far
from iqc_certify.cli.witness_reports import Source, report_of
from iqc_certify.core.checker import verify
from iqc_certify.core.horizon.checker import BoundClaim
from iqc_certify.core.sublinear.checker import DecayClaim
from iqc_certify.core.theorems.checker import NO_ONE_CASE, TheoremClaim
from iqc_certify.present.figures import image_kind
from iqc_certify.search.certify import solve
from iqc_certify.search.horizon.bound import solve_bound
from iqc_certify.search.result import Result
from iqc_certify.spec.horizon.posing import PosedBound
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.worst_case import PLANAR_IS_FOR_RATES, worst_case


@Parameter(name="*", group="After N steps")
@dataclass(kw_only=True)
class Question(FurtherBoundFlags):
    steps: Annotated[str | None, Parameter(parse=False)] = None  # a rate has --steps too


def command(
    target: str,
    /,
    *,
    values: ValueFlags | None = None,
    search: SearchFlags | None = None,
    question: Question | None = None,
    bound: bool = False,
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
    bound
        Seek the worst case after --steps steps (implied by a table [bound], or by no --m).
    planar
        For a rate: keep to two dimensions, so that the plot shows the whole run.
    steps
        How many steps to run.
    plot
        Draw the run on the function or its contours, as .png, .svg or .pdf.
    out
        Write each point of the run, with its gradient, to this CSV file.
    save
        Write the certificate to this file; iqc_certify.worst_case reads it.
    """
    saved = is_certificate(target, values, search, question)
    spec = None if saved else single_case(target, values, search)
    inputs = [target] if spec is None else [target, *spec.algorithm.source.files]
    figures = [] if plot is None else [(plot, image_kind(plot))]
    check_outputs([*figures, (out, RUN), (save, CERTIFICATE)], inputs)
    source: Source
    if spec is None:
        if isinstance(claim := verify(target), DecayClaim):
            raise InputError(f"{target} holds for every k, so it has no one worst case")
        if isinstance(claim, TheoremClaim):
            raise InputError(NO_ONE_CASE)
        source = claim
        if bound and not isinstance(source, BoundClaim):
            raise InputError(f"{target} is the certificate of a rate, so it takes no --bound")
    else:
        asked = replace(question or Question(), steps=None if steps is None else str(steps))
        pose = partial(posed_bound, target, values, search, asked)
        is_bound = bound or question is not None or bool(spec.horizon)
        posed = pose() if is_bound else None
        if not is_bound and steps is not None:
            posed = _unless_a_rate(spec, pose)
        if posed is not None and planar:
            raise InputError(PLANAR_IS_FOR_RATES)
        source = or_best_so_far(lambda: _searched(spec) if posed is None else solve_bound(posed))
    doing("running the method on the witness")
    case = worst_case(source, steps=steps, planar=planar)
    report = report_of(case, source)
    if save is not None:
        case.certificate.save(save)
    if out is not None:
        write_whole(out, report.csv(), RUN)
    if plot is not None:
        case.plot(plot)
    if as_json:
        print_json(report.data)
    else:
        print("\n".join(report.lines))
    return 0


def _unless_a_rate(spec: Spec, pose: Callable[[], PosedBound]) -> PosedBound | None:
    """--steps alone asks for a bound only where the problem states no rate."""
    try:
        spec.pose()
    except InputError as as_rate:
        try:
            return pose()
        except InputError as as_bound:
            if str(as_rate) in str(as_bound):
                raise as_rate from None
            raise InputError(f"{as_rate}\nand as a bound after N steps: {as_bound}") from None
    return None


def _searched(spec: Spec) -> Result:
    """The slowest witness, unless a cycle or a quadratic already shows that the method fails."""
    result = solve(spec.pose())
    if result.posed.options.tight or result.status == "does-not-converge":
        return result

    def so_far(within: KeyboardInterrupt) -> Result:
        both = (replace(result, interrupted=True), best_so_far(within))
        return max(filter(None, both), key=lambda found: found.rho_lower or 0)

    with searching(so_far):
        return solve(spec.with_options({"tight": True}).pose())
