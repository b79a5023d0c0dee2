"""`iqc-certify explain`."""

import sys
from typing import Annotated

from cyclopts import Parameter

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import CERTIFICATE, DOCUMENT, check_outputs
from iqc_certify.cli.arguments import SearchFlags, ValueFlags, is_certificate, single_case
from iqc_certify.cli.documents import Output
from iqc_certify.cli.json_output import print_json, print_outcome
from iqc_certify.cli.questions import FurtherBoundFlags, posed_bound
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.checker import verify
from iqc_certify.core.horizon.certificate import BoundCertificate
from iqc_certify.core.horizon.checker import BoundClaim, verify_bound
from iqc_certify.core.sublinear.certificate import DecayCertificate
from iqc_certify.core.sublinear.checker import DecayClaim, verify_decay
from iqc_certify.core.text import number
from iqc_certify.present.bound_result import BoundResult
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.present.explanation import write_explanation
from iqc_certify.present.horizon.explanation import write_bound_explanation
from iqc_certify.present.sublinear.explanation import write_decay_explanation
from iqc_certify.present.summary import heading
from iqc_certify.search.certify import certify
from iqc_certify.search.explaining import certificate_of
from iqc_certify.search.horizon.bound import solve_bound
from iqc_certify.search.upper.shortening import COST, ONLY_RATES, shorten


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
    result, title, short = None, "", short or cost is not None
    if not is_certificate(target, values, search, question):
        spec = single_case(target, values, search)
        if question is not None or spec.horizon:
            if short:
                raise InputError(ONLY_RATES)
            found = solve_bound(posed_bound(target, values, search, question), progress=True)
            title = spec.title or found.heading()
            return _explain_bound(found, title, output, exact, save, as_json)
        rate = certify(spec)
        if isinstance(rate, DecayResult):
            if short:
                raise InputError(ONLY_RATES)
            return _explain_bound(rate, spec.title or rate.heading(), output, exact, save, as_json)
        result = rate
        title = spec.title or heading(result)
    certificate = certificate_of(result or target)
    if not isinstance(certificate, Certificate):
        if short:
            raise InputError(ONLY_RATES)
        return _explain_bound(certificate, title, output, exact, save, as_json)
    claim, original = verify(certificate), None
    if short:
        claim, original = verify(shorten(claim.certificate, cost or COST)), claim
    if save is not None:
        claim.certificate.save(save)
    document = write_explanation(claim, original, exact, title)
    if as_json:
        data = claim.to_dict() | {"explanation": document.render(output.format or "text")}
        if result is not None:
            data |= {"reference": result.reference, "parameters": result.parameters}
        print_outcome(data)
    else:
        output.write(document)
    asked = None if result is None else result.at_rho2
    if asked is not None and (claim.rho2 is None or claim.rho2 > asked):
        print(f"this does not prove the rate asked for, rho2 = {number(asked)}", file=sys.stderr)
        return 1
    return 0


def _explain_bound(
    source: BoundResult | DecayResult | BoundCertificate | DecayCertificate,
    title: str,
    output: Output,
    exact: bool,
    save: str | None,
    as_json: bool,
) -> int:
    """One after N steps, or one for every k."""
    certificate = certificate_of(source)
    result = source if isinstance(source, BoundResult | DecayResult) else None
    notes = result.notes if result else ()
    claim: BoundClaim | DecayClaim
    if isinstance(certificate, DecayCertificate):
        claim = verify_decay(certificate)
        document = write_decay_explanation(claim, exact, title, notes)
    else:
        assert isinstance(certificate, BoundCertificate)
        claim = verify_bound(certificate)
        document = write_bound_explanation(claim, exact, title, notes)
    if save is not None:
        certificate.save(save)
    if as_json:
        explanation = document.render(output.format or "text")
        print_json((result or claim).to_dict() | {"explanation": explanation})
    else:
        output.write(document)
    return 0
