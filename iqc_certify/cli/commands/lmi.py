"""`iqc-certify lmi`."""

from iqc_certify.base.errors import InputError
from iqc_certify.cli.arguments import SearchFlags, ValueFlags, is_certificate, spec_of
from iqc_certify.cli.documents import Output
from iqc_certify.symbolic.proposal import Proposal
from iqc_certify.symbolic.symbolic_lmi import lmi_of


def command(
    target: str,
    /,
    *,
    show: str | None = None,
    output: Output | None = None,
    values: ValueFlags | None = None,
    search: SearchFlags | None = None,
) -> int:
    """Show an LMI and its parts, with a symbol for each parameter that has no value.

    Parameters
    ----------
    target
        A catalogue name or a TOML problem file.
    show
        Show only the inequality of this name, such as X1.
    """
    if is_certificate(target):
        raise InputError("lmi takes an algorithm or a problem file; explain shows a certificate")
    proposal = Proposal.read(spec_of(target, values, search))
    (output or Output()).write(lmi_of(proposal.updated({"show": show})).document())
    return 0
