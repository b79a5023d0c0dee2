"""`explain`: check a certificate, shorten it if asked, and write out its argument."""

from typing import Any

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.certificate import Certificate, of_a_rate
from iqc_certify.core.checker import verify
from iqc_certify.present.document import Document
from iqc_certify.present.explanation import write_explanation
from iqc_certify.search.upper.shortening import COST, shorten


def certificate_of(source: Any) -> Certificate:
    """That of a result, a claim or a check; or the one in a file."""
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        return of_a_rate(Certificate.load(source), "explain")
    certificate = getattr(source, "certificate", source)
    if certificate is None:
        raise InputError("there is nothing to explain: neither a proof nor a witness was found")
    if not isinstance(certificate, Certificate):
        raise InputError(f"{excerpt(source)} is not a result, a certificate or the path of one")
    return certificate


def explain(
    source: Any, *, short: bool = False, cost: Any = COST, exact: bool = False, title: str = ""
) -> Document:
    """Check a result, a certificate or its file, and write out the argument.

    The document prints as text, and has the attributes `text`, `markdown` and `latex`.

    Args:
        short: first seek a proof with few multipliers and small numbers.
        cost: the share of the gap 1 - rho2 that a short proof may give up.
        exact: write every number in full, however long.
    """
    original = verify(certificate_of(source))
    claim = verify(shorten(original.certificate, cost)) if short else original
    return write_explanation(claim, original if short else None, exact, title)
