"""`explain`: check a certificate, shorten it if asked, and write out its argument."""

from dataclasses import replace
from functools import partial
from typing import Any

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.certificate import AnyCertificate, Certificate
from iqc_certify.core.checker import AnyClaim, verify
from iqc_certify.core.horizon.checker import BoundClaim
from iqc_certify.core.sublinear.checker import DecayClaim
from iqc_certify.core.theorems.checker import TheoremClaim
from iqc_certify.present.bound_result import BoundResult
from iqc_certify.present.decay_result import DecayResult
from iqc_certify.present.document import Document
from iqc_certify.present.explanation import write_explanation
from iqc_certify.present.horizon.explanation import write_bound_explanation
from iqc_certify.present.script.claims import (
    bound_script,
    decay_script,
    rate_script,
    theorem_script,
)
from iqc_certify.present.sublinear.explanation import write_decay_explanation
from iqc_certify.present.theorem import write_theorem
from iqc_certify.search.upper.shortening import COST, ONLY_RATES, shorten


def certificate_of(source: Any) -> AnyCertificate:
    """That of a result, a claim, a check or a theorem; or the one in a file."""
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        source = Certificate.load(source)
    certificate = getattr(source, "theorem", None) or getattr(source, "certificate", source)
    if certificate is None and isinstance(source, DecayResult):
        raise InputError(f"there is nothing to explain: {source.message}")
    if certificate is None:
        raise InputError("there is nothing to explain: neither a proof nor a witness was found")
    if not isinstance(certificate, AnyCertificate):
        raise InputError(f"{excerpt(source)} is not a result, a certificate or the path of one")
    return certificate


def explained(
    source: Any, cost: Any = None, exact: bool = False, title: str = ""
) -> tuple[AnyClaim, Document]:
    """With a cost, the proof is made short first."""
    certificate = certificate_of(source)
    if cost is not None and not isinstance(certificate, Certificate):
        raise InputError(ONLY_RATES)
    claim, script = verify(certificate), None
    notes = source.notes if isinstance(source, BoundResult | DecayResult) else ()
    if isinstance(claim, TheoremClaim):
        document, script = write_theorem(claim, exact, title), partial(theorem_script, claim)
    elif isinstance(claim, DecayClaim):
        document = write_decay_explanation(claim, exact, title, notes)
        script = partial(decay_script, claim)
    elif isinstance(claim, BoundClaim):
        document = write_bound_explanation(claim, exact, title, notes)
        script = None if claim.bound is None else partial(bound_script, claim)
    else:
        original = None if cost is None else claim
        claim = claim if cost is None else verify(shorten(claim.certificate, cost))
        document = write_explanation(claim, original, exact, title)
        script = None if claim.rho2 is None else partial(rate_script, claim)
    return claim, replace(document, script=script)


def explain(
    source: Any, *, short: bool = False, cost: Any = COST, exact: bool = False, title: str = ""
) -> Document:
    """Check a result, a certificate or its file, and write out the argument.

    The document prints as text, and has the attributes `text`, `markdown` and `latex`. Its
    `python` is a script that checks the proof without this package.

    Args:
        short: first seek a proof with few multipliers and small numbers. For linear rates only.
        cost: the share of the gap 1 - rho2 that a short proof may give up.
        exact: write every number in full, however long; and every stage of a long run.
    """
    return explained(source, cost if short else None, exact, title)[1]
