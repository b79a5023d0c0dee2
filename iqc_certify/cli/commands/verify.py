"""`iqc-certify verify`."""

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.base.progress import doing
from iqc_certify.cli.json_output import AsJson, print_outcome
from iqc_certify.core.checker import verify


def command(file: str, /, *, as_json: AsJson = False) -> int:
    """Check a certificate in exact arithmetic, with no solver, and print what it proves.

    Parameters
    ----------
    file
        A certificate, as written by rate, bound or prove with --save.
    """
    doing("checking the certificate")
    try:
        claim = verify(file)
    except InvalidCertificate as error:
        if not as_json:
            raise
        print_outcome({"valid": False, "reason": str(error)})
        return 1
    if as_json:
        print_outcome({"valid": True, **claim.to_dict(), "claim": str(claim)})
    else:
        print(f"valid: {claim.status}\n{claim}")
    return 0
