"""`iqc-certify verify`."""

from typing import Annotated, Any

from cyclopts import Parameter

from iqc_certify.base.errors import InvalidCertificate
from iqc_certify.core.checker import verify


def command(file: str, /, *, as_json: Annotated[bool, Parameter(name="--json")] = False) -> int:
    """Check a certificate in exact arithmetic, with no solver, and print what it proves.

    Parameters
    ----------
    file
        A certificate, as written by rate --save.
    as_json
        Print one JSON object and nothing else.
    """
    try:
        claim = verify(file)
    except InvalidCertificate as error:
        if not as_json:
            raise
        _print_json({"valid": False, "reason": str(error)})
        return 1
    if as_json:
        _print_json({"valid": True, **claim.to_dict(), "claim": str(claim)})
    else:
        print(f"valid: {claim.status}\n{claim}")
    return 0


def _print_json(data: dict[str, Any]) -> None:
    # Imported here, so that the plain command loads nothing but the trusted core.
    from iqc_certify.cli.arguments import print_json
    from iqc_certify.present.columns import with_usual_keys

    print_json(with_usual_keys(data))
