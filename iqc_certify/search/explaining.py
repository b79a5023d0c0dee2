"""`explain`: check a certificate, shorten it if asked, and write out its argument."""

from typing import Any

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.certificate import Certificate
from iqc_certify.core.checker import verify
from iqc_certify.core.horizon.certificate import BoundCertificate
from iqc_certify.core.horizon.checker import verify_bound
from iqc_certify.core.sublinear.certificate import DecayCertificate
from iqc_certify.core.sublinear.checker import verify_decay
from iqc_certify.present.bound_result import BoundResult
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.present.document import Document
from iqc_certify.present.explanation import write_explanation
from iqc_certify.present.horizon.explanation import write_bound_explanation
from iqc_certify.present.sublinear.explanation import write_decay_explanation
from iqc_certify.search.upper.shortening import COST, ONLY_RATES, shorten


def certificate_of(source: Any) -> Certificate | BoundCertificate | DecayCertificate:
    """That of a result, a claim or a check; or the one in a file."""
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        source = Certificate.load(source)
    certificate = getattr(source, "certificate", source)
    if certificate is None and isinstance(source, DecayResult):
        raise InputError(f"there is nothing to explain: {source.message}")
    if certificate is None:
        raise InputError("there is nothing to explain: neither a proof nor a witness was found")
    if not isinstance(certificate, Certificate | BoundCertificate | DecayCertificate):
        raise InputError(f"{excerpt(source)} is not a result, a certificate or the path of one")
    return certificate


def explain(
    source: Any, *, short: bool = False, cost: Any = COST, exact: bool = False, title: str = ""
) -> Document:
    """Check a result, a certificate or its file, and write out the argument.

    The document prints as text, and has the attributes `text`, `markdown` and `latex`.

    Args:
        short: first seek a proof with few multipliers and small numbers. For linear rates only.
        cost: the share of the gap 1 - rho2 that a short proof may give up.
        exact: write every number in full, however long; and every stage of a long run.
    """
    certificate = certificate_of(source)
    if short and not isinstance(certificate, Certificate):
        raise InputError(ONLY_RATES)
    notes = source.notes if isinstance(source, BoundResult | DecayResult) else ()
    if isinstance(certificate, DecayCertificate):
        return write_decay_explanation(verify_decay(certificate), exact, title, notes)
    if isinstance(certificate, BoundCertificate):
        return write_bound_explanation(verify_bound(certificate), exact, title, notes)
    original = verify(certificate)
    claim = verify(shorten(original.certificate, cost)) if short else original
    return write_explanation(claim, original if short else None, exact, title)
