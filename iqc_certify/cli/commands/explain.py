"""`iqc-certify explain`."""

from functools import partial
from typing import Annotated

from cyclopts import Parameter

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import CERTIFICATE, DOCUMENT, check_outputs
from iqc_certify.base.progress import doing, searching
from iqc_certify.cli.arguments import SearchFlags, ValueFlags, is_certificate, single_case
from iqc_certify.cli.documents import Output
from iqc_certify.cli.json_output import print_json, print_outcome
from iqc_certify.cli.questions import FurtherBoundFlags, posed_bound
from iqc_certify.cli.watching import or_best_so_far, remark, was_interrupted
from iqc_certify.core.checker import AnyClaim, Claim
from iqc_certify.core.text import number
from iqc_certify.core.theorems.checker import TheoremClaim
from iqc_certify.present.bound_result import BoundResult
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.present.document import Document
from iqc_certify.present.summary import heading
from iqc_certify.search.explaining import explained
from iqc_certify.search.horizon.bound import solve_bound
from iqc_certify.search.result import Result
from iqc_certify.search.upper.shortening import COST, ONLY_RATES
from iqc_certify.symbolic.boundary import certify


def command(
    target: str,
    /,
    *,
    output: Output | None = None,
    short: bool = False,
    cost: str | None = None,
    exact: bool = False,
    save: str | None = None,
    question: FurtherBoundFlags | None = None,
    values: ValueFlags | None = None,
    search: SearchFlags | None = None,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> int:
    """Write out a proof for a person to read.

    With --steps or a table [bound] it is that of a bound, and --measure is as for `bound`.

    Parameters
    ----------
    target
        A certificate; or a catalogue name or a problem file, which is certified first.
    short
        Seek a proof with few multipliers and small numbers, at a small cost in rate.
    cost
        The share of 1 - rho2 that a short proof may give up (default 0.01). Implies --short.
    exact
        Write every number in full, however long, and every stage of a long run.
    save
        Write the certificate that is explained to this file.
    as_json
        Print one JSON object, with the document as its `explanation`.
    """
    output = output or Output()
    check_outputs([(save, CERTIFICATE), (output.out, DOCUMENT)], [target])
    if as_json and output.out is not None:
        raise InputError("--json prints to standard output, so it takes no --out")
    result: Result | BoundResult | DecayResult | None = None
    title, share = "", cost or (COST if short else None)
    if not is_certificate(target, values, search, question):
        spec = single_case(target, values, search)
        if question is None and not spec.horizon:
            result = or_best_so_far(lambda: certify(spec))
        elif share is None:
            posed = posed_bound(target, values, search, question)
            result = or_best_so_far(lambda: solve_bound(posed))
        else:
            raise InputError(ONLY_RATES)
        title = spec.title or (heading(result) if isinstance(result, Result) else result.heading())
    as_found = partial(explained, result or target, None, exact, title)

    def shortened() -> tuple[AnyClaim, Document]:
        with searching(lambda _: as_found()):
            doing("seeking a short proof")
            return explained(result or target, share, exact, title)

    doing("writing out the proof")
    is_short = share is not None and not was_interrupted()
    claim, document = or_best_so_far(shortened) if is_short else as_found()
    content = document.render(output.format or "text")
    if save is not None:
        claim.certificate.save(save)
    if not as_json:
        output.write(document)
    elif isinstance(result, Result):
        further = {"reference": result.reference, "parameters": result.parameters}
        print_outcome(claim.to_dict() | {"explanation": content} | further)
    else:
        show = print_outcome if isinstance(claim, Claim | TheoremClaim) else print_json
        show((result or claim).to_dict() | {"explanation": content})
    asked = result.at_rho2 if isinstance(result, Result) else None
    if (
        asked is not None
        and isinstance(claim, Claim)
        and (claim.rho2 is None or claim.rho2 > asked)
    ):
        remark(f"this does not prove the rate asked for, rho2 = {number(asked)}")
        return 1
    return 0
