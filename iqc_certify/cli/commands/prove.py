"""`iqc-certify prove`."""

from typing import Annotated

from cyclopts import Parameter

from iqc_certify.base.errors import InputError
from iqc_certify.cli.arguments import ValueFlags, is_certificate
from iqc_certify.cli.documents import Output
from iqc_certify.cli.json_output import AsJson, print_outcome
from iqc_certify.symbolic.proposal import Proposal
from iqc_certify.symbolic.proving import SECONDS, prove_proposal


def command(
    target: str,
    /,
    *,
    domain: str | None = None,
    rho2: Annotated[str | None, Parameter(name="--rho2")] = None,
    details: bool = False,
    seconds: str = str(SECONDS),
    output: Output | None = None,
    values: ValueFlags | None = None,
    as_json: AsJson = False,
) -> int:
    """Prove an LMI for all values of its parameters, or refute it at a point.

    Parameters
    ----------
    target
        A problem file with a [proof]; or gradient, nesterov, saga or sgd for a shipped proof.
    domain
        Conditions such as "0 < m <= L, 0 < alpha < 2/L", in place of the file's.
    rho2
        The squared rate, in place of the file's.
    details
        Show the multipliers and the sum of squares on each region of the domain.
    seconds
        Stop with "undecided" after this much processor time (default 20).
    """
    if as_json and output is not None:
        raise InputError("--json prints to standard output, so it takes no --format or --out")
    if is_certificate(target):
        raise InputError("prove takes a problem file with a [proof]; verify checks a certificate")
    proposal = Proposal.read(target, shipped=True).updated({"domain": domain, "rho2": rho2})
    theorem = prove_proposal(proposal, (values or ValueFlags()).as_dict(), seconds)
    if as_json:
        print_outcome(theorem.to_dict())
    else:
        (output or Output()).write(theorem.document(details))
    return 0 if theorem.status == "proved" else 1
