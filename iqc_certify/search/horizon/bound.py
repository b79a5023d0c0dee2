"""From a question about N steps to a checked result."""

from inspect import cleandoc
from typing import Any

import numpy as np

from iqc_certify.base.errors import InputError, unknown_name
from iqc_certify.base.progress import Underway, searching
from iqc_certify.core.exact import rational
from iqc_certify.core.horizon.programs.run import ProgramRun
from iqc_certify.core.noise import Noise
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.expressions import Scope
from iqc_certify.present.bound_result import BoundResult
from iqc_certify.search.horizon.bracket import MOST, Bracket
from iqc_certify.search.horizon.programs.bracket import NOTICEABLE, ProgramBracket
from iqc_certify.spec.horizon.posing import PosedBound, pose_bound, with_bound_options
from iqc_certify.spec.options import BOUND_OPTIONS, Options
from iqc_certify.spec.spec import Spec
from iqc_certify.spec.written.run import WrittenRun


def bound(
    method: Algorithm | str | Spec | WrittenRun,
    *assumptions: Any,
    noise: Noise | None = None,
    **options: Any,
) -> BoundResult:
    """Prove how large a measure can be after N steps, and find an example that comes close.

    Args:
        method: an algorithm, a problem from `load_problem`, or a `WrittenRun`.
        assumptions: a class for each oracle. For a written run, the scalar that is to be bounded;
            or a list of scalars, of which the least counts.
        noise: a `RelativeError` or a `GradientNoise` of each explicit call.

    Options:
        tight: go on to all pairs of points, however long that takes.
        tol: the width of the bracket, relative to the bound, at which to stop (default 1e-6).
    """
    if not isinstance(method, WrittenRun):
        spec = with_bound_options(Spec.of(method, assumptions, noise), options)
        return solve_bound(pose_bound(spec))
    if unknown := options.keys() - {"tight", "tol"}:
        raise unknown_name("option for a written run", min(unknown), ["tight", "tol"])
    if len(assumptions) != 1 or noise is not None:
        raise InputError("a written run takes one measure, as in bound(run, f(x) - f(x_star))")
    given = {name: value for name, value in options.items() if value is not None}
    return solve_bound(method.posed(assumptions[0], Options.read(given, Scope({}))))


bound.__doc__ = cleandoc(bound.__doc__ or "") + "".join(
    f"\n    {name}: {help}" for name, help in BOUND_OPTIONS.items()
)


def solve_bound(posed: PosedBound) -> BoundResult:
    problem, tolerance = posed.problem, posed.options.tol
    bracket = (
        ProgramBracket(problem, tolerance)
        if isinstance(problem, ProgramRun)
        else Bracket(problem, tolerance, wants_example=not posed.is_relaxed)
    )

    def best() -> str | None:
        return f"best bound {float(bracket.upper.bound):.7g}" if bracket.upper else None

    def so_far(_: KeyboardInterrupt) -> BoundResult:
        return BoundResult(posed, bracket.claim(), bracket.source, None, interrupted=True)

    with searching(so_far, Underway("seeking an example", best)):
        try:
            with np.errstate(all="ignore"):  # floats only suggest, and may overflow on the way
                bracket.narrow(posed.options.tight)
        except OverflowError:
            raise InputError(
                "the problem's numbers are too large or too small for the search"
            ) from None
        advice = bracket.advice if isinstance(bracket, ProgramBracket) else _advice(bracket, posed)
        return BoundResult(posed, bracket.claim(), bracket.source, advice)


def _advice(bracket: Bracket, posed: PosedBound) -> str | None:
    claim, tolerance = bracket.claim(), NOTICEABLE * bracket.tolerance
    if claim is not None and (
        claim.status == "unbounded"
        or (claim.width is not None and claim.width <= rational(tolerance))
    ):
        return None
    if bracket.is_past_floats:
        return "the worst case is beyond 1e300"
    if not bracket.has_tried:
        more = ": try tight" if bracket.next_work <= MOST and not posed.options.tight else ""
        return f"the run is too long for the pairs of points that it needs{more}"
    if bracket.upper is None:
        return "does the start bound everything that the measure depends on?"
    bound = float(bracket.upper.bound)
    if bound - bracket.limit <= tolerance * abs(bound):
        return (
            "floats suggest that these inequalities prove no better bound, but points that "
            "satisfy them need not be a real run"
        )
    known = posed.reference if posed.reference_label == "closed form" else None
    if known is not None and abs(bracket.upper.bound - known) <= rational(tolerance * abs(bound)):
        return "the bound meets the closed form, though no example was found that does"
    if bracket.is_exhausted:
        return "the proof may use all pairs of points, and no example was found that meets it"
    if posed.options.tight or not bracket.has_more:
        return "the bound may not be the least, as the run is too long to try all pairs of points"
    return "a proof from more distant pairs may be lower: try tight"
