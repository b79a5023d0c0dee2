"""`iqc-certify prove`."""

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from iqc_certify.base.errors import InputError
from iqc_certify.base.files import CERTIFICATE, DOCUMENT, check_outputs
from iqc_certify.cli.arguments import ValueFlags, is_certificate
from iqc_certify.cli.documents import Output
from iqc_certify.cli.json_output import AsJson, print_outcome
from iqc_certify.cli.watching import or_best_so_far, remark
from iqc_certify.symbolic.proposal import Proposal
from iqc_certify.symbolic.proving import SECONDS, prove_proposal


def command(
    target: str,
    /,
    *,
    domain: str | None = None,
    rho: Annotated[str | None, Parameter(name="--rho")] = None,
    rho2: Annotated[str | None, Parameter(name="--rho2")] = None,
    find: bool = False,
    lmi: str | None = None,
    history: int | None = None,
    assume: str | None = None,
    measure: str | None = None,
    save: str | None = None,
    details: bool = False,
    seconds: str = str(SECONDS),
    output: Output | None = None,
    values: ValueFlags | None = None,
    as_json: AsJson = False,
) -> int:
    """Prove a rate for all values of its parameters, or refute it at a point.

    Parameters
    ----------
    target
        A catalogue name or a problem file. Without --find, gradient, nesterov, saga and sgd name
        shipped proofs.
    domain
        Conditions such as "0 < m <= L, 0 < alpha < 2/L", in place of the file's.
    rho
        The rate, as an expression such as "1 - m/L", in place of the file's.
    rho2
        The squared rate, in place of the file's.
    find
        Search for P and the multipliers, on 0 < m <= L by default. With no rate, propose one.
    lmi
        The LMI family, as for `rate`.
    history
        The steps of history in V, as for `rate`.
    assume
        The class of the first function, as for `rate`.
    measure
        The quantity that is to decay, as for `rate`.
    save
        Write the certificate of the theorem, or of the witness against it, to this file.
    details
        Show every sum of squares, however long.
    seconds
        Stop with "undecided" after this much processor time (default 20).
    """
    if as_json and output is not None:
        raise InputError("--json prints to standard output, so it takes no --format or --out")
    if is_certificate(target):
        raise InputError("prove takes a problem file with a [proof]; verify checks a certificate")
    check_outputs([(save, CERTIFICATE), (output.out if output else None, DOCUMENT)], [target])
    proposal = Proposal.read(target, shipped=not find)
    options = {"lmi": lmi, "history": history, "assume": assume, "measure": measure}
    proposal = replace(proposal, setup=proposal.setup.with_options(options))
    proposal = proposal.updated({"domain": domain, "rho": rho, "rho2": rho2})
    fixed = (values or ValueFlags()).as_dict()
    theorem = or_best_so_far(lambda: prove_proposal(proposal, fixed, seconds, find))
    if save is not None and (theorem.status == "proved" or theorem.witness is not None):
        theorem.save(save)
    elif save is not None:
        remark(f"{save} is not written: there is no certificate")
    if as_json:
        print_outcome(theorem.to_dict())
    else:
        (output or Output()).write(theorem.document(details))
    return 0 if theorem.status == "proved" else 1
